//! An entry as a line for people.
//!
//! ```text
//! TIME OFFSET TYPE [key=KEY] [deleted] [misfit] [hex]: PAYLOAD
//! ```
//!
//! The marks come before the colon, where no payload can imitate them.

use std::io::{self, Write};

use racelog::Entry;
use racelog::schema::{Decoded, Fields, Level, Message, Statement, Value};

use super::escape::{write_hex, write_quoted, write_text, write_word};
use super::{Content, write_integer, write_offset, write_time};
use crate::unnamed::{self, looks_like_text};

pub fn write_entry(out: &mut impl Write, entry: Entry<'_>, room: &mut Vec<u8>) -> io::Result<()> {
    write_head(out, entry)?;
    let payload = entry.payload();
    let guess = || {
        if looks_like_text(payload) { Decoded::Text(payload) } else { Decoded::Bytes(payload) }
    };
    let decoded = match Content::of(entry) {
        Content::Nothing => return Ok(()),
        Content::Undeclared => guess(),
        Content::Fits(_) if entry.declaration().is_some_and(unnamed::is_undeclared) => guess(),
        Content::Misfit => {
            out.write_all(b" misfit")?;
            Decoded::Bytes(payload)
        }
        Content::Fits(decoded) => decoded,
    };
    out.write_all(if matches!(decoded, Decoded::Bytes(_)) { b" hex: " } else { b": " })?;
    match decoded {
        Decoded::Bytes(_) => write_hex(out, payload),
        Decoded::Json(_)
            if let Some(event) = entry.declaration().and_then(|it| it.read_event(payload)) =>
        {
            write_origin(out, event.level, event.thread, event.file.as_bytes(), event.line)?;
            write_sentence(out, event.category.as_bytes(), event.text.as_bytes())
        }
        Decoded::Statement(statement) => write_statement(out, statement, room),
        Decoded::Text(_) | Decoded::Json(_) => write_text(out, payload),
        Decoded::Packet(packet) => {
            write!(out, "{} of {} bytes ", packet.data.len(), packet.original_bytes)?;
            write_hex(out, packet.data)
        }
        Decoded::Message(message) => write_message(out, message),
        Decoded::Struct(fields) => write_fields(out, fields),
    }
}

fn write_head(out: &mut impl Write, entry: Entry<'_>) -> io::Result<()> {
    write_time(out, entry.time())?;
    out.write_all(b" ")?;
    match entry.offset() {
        Some(offset) => write_offset(out, offset)?,
        None => out.write_all(b"-")?,
    }
    out.write_all(b" ")?;
    match entry.declaration().filter(|declaration| unnamed::has_name(declaration)) {
        Some(declaration) => write_word(out, declaration.name().as_bytes())?,
        None => write_integer(out, entry.kind().0)?,
    }
    if let Some(key) = entry.key() {
        out.write_all(b" key=")?;
        write_word(out, key)?;
    }
    if entry.is_delete() {
        out.write_all(b" deleted")?;
    }
    Ok(())
}

fn write_message(out: &mut impl Write, message: Message<'_>) -> io::Result<()> {
    write!(out, "{} [{}/{}] ", message.level, message.pid, message.thread)?;
    write_sentence(out, message.category, message.text)
}

fn write_statement(
    out: &mut impl Write,
    statement: Statement<'_>,
    room: &mut Vec<u8>,
) -> io::Result<()> {
    let Statement { site, thread, left_out, .. } = statement;
    write_origin(out, site.level, thread, &site.file, site.line)?;
    if left_out > 0 {
        write!(out, "({left_out} left out) ")?;
    }
    room.clear();
    statement.render(room);
    write_sentence(out, &site.category, room)
}

/// `INFO [4711] main.cpp:42 `. The file's directories are left to jsonl.
fn write_origin(
    out: &mut impl Write,
    level: Level,
    thread: u32,
    file: &[u8],
    line: u32,
) -> io::Result<()> {
    match level.name() {
        Some(name) => out.write_all(name.as_bytes())?,
        None => write_integer(out, level.0)?,
    }
    out.write_all(b" [")?;
    write_integer(out, thread)?;
    out.write_all(b"] ")?;
    if let Some(name) = file.rsplit(|&byte| byte == b'/').next().filter(|name| !name.is_empty()) {
        write_word(out, name)?;
        out.write_all(b":")?;
        write_integer(out, line)?;
        out.write_all(b" ")?;
    }
    Ok(())
}

fn write_sentence(out: &mut impl Write, category: &[u8], text: &[u8]) -> io::Result<()> {
    if !category.is_empty() {
        write_word(out, category)?;
        out.write_all(b": ")?;
    }
    // Programs end their messages with a newline, which here would only be noise.
    write_text(out, text.strip_suffix(b"\n").unwrap_or(text))
}

fn write_fields(out: &mut impl Write, fields: Fields<'_>) -> io::Result<()> {
    for (index, (field, value)) in fields.iter().enumerate() {
        if index > 0 {
            out.write_all(b" ")?;
        }
        write_word(out, field.name.as_bytes())?;
        out.write_all(b"=")?;
        write_value(out, value)?;
    }
    Ok(())
}

fn write_value(out: &mut impl Write, value: Value<'_>) -> io::Result<()> {
    match value {
        Value::Signed(number) => write_integer(out, number),
        Value::Unsigned(number) => write_integer(out, number),
        Value::Text(text) => write_quoted(out, text),
        _ => write!(out, "{value}"),
    }
}
