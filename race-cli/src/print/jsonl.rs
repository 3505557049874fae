//! An entry as a JSON object. `write/jsonl.rs` reads it back.

use std::io::{self, Write};

use base64::prelude::BASE64_STANDARD;
use base64::write::EncoderWriter;
use racelog::Entry;
use racelog::schema::{Declaration, Decoded};
use racelog::text::Content;
use racelog::text::escape::{is_harmful, is_plain};
use serde::Serialize;
use serde_json::ser::{Formatter, Serializer};

use super::{Clock, site_of, write_integer, write_offset};

/// A member that speaks of the log, and not of the entry whose line bears it.
pub type Remark = (&'static str, serde_json::Value);

/// Writes one object, without a newline. `announce` is a declaration that the output has not had yet.
pub fn write_entry(
    out: &mut impl Write,
    entry: Entry<'_>,
    source: Option<&str>,
    clock: &mut Clock,
    announce: Option<&Declaration>,
    remarks: Vec<Remark>,
) -> io::Result<()> {
    match entry.offset() {
        Some(offset) => {
            out.write_all(b"{\"offset\":\"")?;
            write_offset(out, offset)?;
            out.write_all(b"\",\"time\":\"")?;
        }
        None => out.write_all(b"{\"offset\":null,\"time\":\"")?,
    }
    clock.write(out, entry.time())?;
    out.write_all(b"\",\"type\":")?;
    write_integer(out, entry.kind().0)?;
    if let Some(declaration) = entry.declaration() {
        write_member(out, "type_name", declaration.name())?;
    }
    if let Some(source) = source {
        write_member(out, "source", source)?;
    }
    if let Some(site) = site_of(entry) {
        write!(out, r#","site":"{:016x}""#, site.id())?;
    }
    if let Some(number) = entry.key_number() {
        write_member(out, "key", number)?;
    } else if let Some(key) = entry.key() {
        write_bytes(out, ["key", "key_base64"], key)?;
    }
    if entry.is_delete() {
        write_member(out, "deleted", true)?;
    }
    match (entry.begins_batch(), entry.ends_batch()) {
        (true, true) => {}
        (true, false) => write_member(out, "batch", "first")?,
        (false, false) => write_member(out, "batch", "middle")?,
        (false, true) => write_member(out, "batch", "last")?,
    }
    write_content(out, entry)?;
    if let Some(declaration) = announce {
        write_member(out, "declaration", declaration)?;
    }
    for (name, value) in remarks {
        write_member(out, name, value)?;
    }
    out.write_all(b"}")
}

/// Writes a value for people to read, over several lines.
pub fn write_pretty(out: &mut impl Write, value: &serde_json::Value) -> io::Result<()> {
    // All but the line ends that is harmful lies within strings, where an escape means the same.
    for line in format!("{value:#}").lines() {
        EscapingFormatter.write_string_fragment(out, line)?;
        out.write_all(b"\n")?;
    }
    Ok(())
}

fn write_content(out: &mut impl Write, entry: Entry<'_>) -> io::Result<()> {
    match Content::of(entry) {
        Content::Nothing => return Ok(()),
        Content::Misfit => write_member(out, "misfit", true)?,
        Content::Fits(
            decoded @ (Decoded::Struct(_) | Decoded::Message(_) | Decoded::Statement(_)),
        ) => write_member(out, "fields", decoded)?,
        Content::Fits(Decoded::Json(text)) => {
            // Copied, not parsed, so that big numbers keep their digits. In valid JSON, these are only spacing.
            write_name(out, "fields")?;
            text.split(['\n', '\r', '\t'])
                .try_for_each(|piece| EscapingFormatter.write_string_fragment(out, piece))?;
        }
        Content::Fits(Decoded::Packet(packet)) => {
            write!(
                out,
                r#","fields":{{"original_bytes":{},"captured_bytes":{}}}"#,
                packet.original_bytes,
                packet.data.len()
            )?;
        }
        Content::Fits(Decoded::Bytes(_) | Decoded::Text(_)) | Content::Undeclared => {}
    }
    write_bytes(out, ["data", "data_base64"], entry.payload())
}

fn write_name(out: &mut impl Write, name: &str) -> io::Result<()> {
    [",\"", name, "\":"].into_iter().try_for_each(|piece| out.write_all(piece.as_bytes()))
}

fn write_member(out: &mut impl Write, name: &str, value: impl Serialize) -> io::Result<()> {
    write_name(out, name)?;
    Ok(value.serialize(&mut Serializer::with_formatter(out, EscapingFormatter))?)
}

fn write_bytes(
    out: &mut impl Write,
    [name, name_in_base64]: [&str; 2],
    bytes: &[u8],
) -> io::Result<()> {
    if let Ok(text) = str::from_utf8(bytes) {
        return write_member(out, name, text);
    }
    write_name(out, name_in_base64)?;
    out.write_all(b"\"")?;
    let mut encoder = EncoderWriter::new(out, &BASE64_STANDARD);
    encoder.write_all(bytes)?;
    encoder.finish()?.write_all(b"\"")
}

/// Also escapes the harmful characters that JSON allows in a string.
struct EscapingFormatter;

impl Formatter for EscapingFormatter {
    fn write_string_fragment<W: Write + ?Sized>(
        &mut self,
        out: &mut W,
        mut text: &str,
    ) -> io::Result<()> {
        if !is_plain(text.as_bytes(), b'\\') {
            while let Some((place, character)) =
                text.char_indices().find(|(_, character)| is_harmful(*character))
            {
                write!(out, "{}\\u{:04x}", &text[..place], u32::from(character))?;
                text = &text[place + character.len_utf8()..];
            }
        }
        out.write_all(text.as_bytes())
    }
}
