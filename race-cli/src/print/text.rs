//! An entry as a line for people.
//!
//! ```text
//! TIME OFFSET TYPE [key=KEY] [deleted] [misfit] [hex]: PAYLOAD
//! ```
//!
//! The marks come before the colon, where no payload can imitate them.

use std::collections::HashMap;
use std::io::{self, Write};

use racelog::schema::{Decoded, EnumValue, Fields, KeyShape, STATEMENT_NAME, Value};
use racelog::{Entry, Type};

use super::escape::{write_hex, write_quoted, write_text, write_word};
use super::sentence::{StatementPrinter, write_event, write_message};
use super::{Content, write_integer, write_offset, write_time};
use crate::unnamed::{self, looks_like_text};

#[derive(Default)]
pub struct TextStyle {
    statements: StatementPrinter,
    /// Shapes of keys that hold also for entries from before their declaration.
    pub key_shapes: HashMap<Type, KeyShape>,
}

pub fn write_entry(
    out: &mut impl Write,
    entry: Entry<'_>,
    style: &mut TextStyle,
) -> io::Result<()> {
    let TextStyle { statements, key_shapes } = style;
    write_head(out, entry, key_shapes)?;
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
            write_event(out, &event)
        }
        Decoded::Statement(statement) => statements.write(out, statement),
        Decoded::Text(_) | Decoded::Json(_) => write_text(out, payload),
        Decoded::Packet(packet) => {
            write!(out, "{} of {} bytes ", packet.data.len(), packet.original_bytes)?;
            write_hex(out, packet.data)
        }
        Decoded::Message(message) => write_message(out, message),
        Decoded::Struct(fields) => write_fields(out, fields),
    }
}

fn write_head(
    out: &mut impl Write,
    entry: Entry<'_>,
    key_shapes: &HashMap<Type, KeyShape>,
) -> io::Result<()> {
    write_time(out, entry.time())?;
    out.write_all(b" ")?;
    match entry.offset() {
        Some(offset) => write_offset(out, offset)?,
        None => out.write_all(b"-")?,
    }
    out.write_all(b" ")?;
    match entry.declaration().filter(|declaration| unnamed::has_name(declaration)) {
        Some(declaration) if declaration.name() == STATEMENT_NAME => {
            out.write_all(STATEMENT_NAME.as_bytes())?
        }
        Some(declaration) => write_word(out, declaration.name().as_bytes())?,
        None => write_integer(out, entry.kind().0)?,
    }
    if let Some(key) = entry.key() {
        out.write_all(b" key=")?;
        match entry.key_number().or_else(|| key_shapes.get(&entry.kind())?.decode(key)) {
            Some(number) => write_integer(out, number)?,
            None => write_word(out, key)?,
        }
    }
    if entry.is_delete() {
        out.write_all(b" deleted")?;
    }
    Ok(())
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
        Value::Enum(EnumValue { name: Some(name), .. }) => write_word(out, name.as_bytes()),
        Value::Array(array) => {
            out.write_all(b"[")?;
            for (index, element) in array.iter().enumerate() {
                out.write_all(if index == 0 { b"" } else { b"," })?;
                write_value(out, element)?;
            }
            out.write_all(b"]")
        }
        Value::Record(fields) => {
            out.write_all(b"{")?;
            write_fields(out, fields)?;
            out.write_all(b"}")
        }
        _ => write!(out, "{value}"),
    }
}
