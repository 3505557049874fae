//! Payloads as text for people: what `race cat` prints after an entry's colon, and what a search's `grep` looks at.

pub mod escape;
mod sentence;
pub mod unnamed;

use std::io::{self, Write};

use serde::de::IgnoredAny;

use crate::Entry;
use crate::schema::{Decoded, EnumValue, Fields, TracingEvent, Value};
use escape::{write_hex, write_quoted, write_text, write_word};
pub use sentence::is_imported;
pub(crate) use sentence::without_newline;
use sentence::{SiteLabels, write_event_labels, write_message_labels};

/// What an entry's declaration makes of its payload.
pub enum Content<'a> {
    /// A delete, which has no payload.
    Nothing,
    /// Its type has no declaration.
    Undeclared,
    /// It does not fit the declaration.
    Misfit,
    /// It fits.
    Fits(Decoded<'a>),
}

impl<'a> Content<'a> {
    /// Decodes the payload.
    #[inline]
    pub fn of(entry: Entry<'a>) -> Self {
        if entry.is_delete() {
            return Self::Nothing;
        }
        match entry.declaration().map(|declaration| declaration.read(entry.payload())) {
            None => Self::Undeclared,
            Some(None) => Self::Misfit,
            Some(Some(Decoded::Json(text)))
                if serde_json::from_str::<IgnoredAny>(text).is_err() =>
            {
                Self::Misfit
            }
            Some(Some(decoded)) => Self::Fits(decoded),
        }
    }
}

/// What a payload is shown as.
pub enum Shown<'a> {
    /// A delete, which has no payload.
    Nothing,
    /// Hex, since it does not fit its declaration.
    Misfit(&'a [u8]),
    /// An event of `tracing`.
    Event(TracingEvent<'a>),
    /// As its declaration says. Without one it is text or bytes, by its looks.
    Payload(Decoded<'a>),
}

impl<'a> Shown<'a> {
    /// Decodes the payload.
    #[inline]
    pub fn of(entry: Entry<'a>) -> Self {
        let payload = entry.payload();
        let guess = || match unnamed::looks_like_text(payload) {
            true => Self::Payload(Decoded::Text(payload)),
            false => Self::Payload(Decoded::Bytes(payload)),
        };
        match Content::of(entry) {
            Content::Nothing => Self::Nothing,
            Content::Misfit => Self::Misfit(payload),
            Content::Undeclared => guess(),
            Content::Fits(Decoded::Text(_))
                if entry.declaration().is_some_and(unnamed::is_undeclared) =>
            {
                guess()
            }
            Content::Fits(Decoded::Json(_))
                if let Some(event) = entry.declaration().and_then(|it| it.read_event(payload)) =>
            {
                Self::Event(event)
            }
            Content::Fits(decoded) => Self::Payload(decoded),
        }
    }
}

/// Writes payloads, escaped so that each takes one line.
#[derive(Clone, Default)]
pub struct TextRenderer {
    sites: SiteLabels,
    rendered: Vec<u8>,
}

impl TextRenderer {
    /// The [labels](Self::write_labels), and then the [body](Self::write_body).
    pub fn write(&mut self, out: &mut impl Write, shown: &Shown<'_>) -> io::Result<()> {
        self.write_labels(out, shown)?;
        self.write_body(out, shown)
    }

    /// The level, thread, place and category of a statement, an event or a message. Others have none.
    pub fn write_labels(&mut self, out: &mut impl Write, shown: &Shown<'_>) -> io::Result<()> {
        match shown {
            Shown::Event(event) => write_event_labels(out, event),
            Shown::Payload(Decoded::Statement(statement)) => self.sites.write(out, statement),
            Shown::Payload(Decoded::Message(message)) => write_message_labels(out, message),
            _ => Ok(()),
        }
    }

    /// The text that [`write_body`](Self::write_body) has just escaped, if the body is one.
    pub(crate) fn unescaped<'a>(&'a self, shown: &'a Shown<'_>) -> Option<&'a [u8]> {
        match shown {
            Shown::Event(event) => Some(event.text.as_bytes()),
            Shown::Payload(Decoded::Statement(_)) => Some(&self.rendered),
            Shown::Payload(Decoded::Message(message)) => Some(message.text),
            Shown::Payload(Decoded::Text(text)) => Some(text),
            Shown::Payload(Decoded::Json(text)) => Some(text.as_bytes()),
            _ => None,
        }
    }

    /// All that follows the labels.
    pub fn write_body(&mut self, out: &mut impl Write, shown: &Shown<'_>) -> io::Result<()> {
        match *shown {
            Shown::Nothing => Ok(()),
            Shown::Misfit(bytes) | Shown::Payload(Decoded::Bytes(bytes)) => write_hex(out, bytes),
            Shown::Event(ref event) => write_text(out, without_newline(event.text.as_bytes())),
            Shown::Payload(Decoded::Statement(statement)) => {
                self.rendered.clear();
                statement.render(&mut self.rendered);
                write_text(out, without_newline(&self.rendered))
            }
            Shown::Payload(Decoded::Message(message)) => {
                write_text(out, without_newline(message.text))
            }
            Shown::Payload(Decoded::Text(text)) => write_text(out, text),
            Shown::Payload(Decoded::Json(text)) => write_text(out, text.as_bytes()),
            Shown::Payload(Decoded::Packet(packet)) => {
                write!(out, "{} of {} bytes ", packet.data.len(), packet.original_bytes)?;
                write_hex(out, packet.data)
            }
            Shown::Payload(Decoded::Struct(fields)) => write_fields(out, fields),
        }
    }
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

/// What `Display` would print, at a fraction of its cost.
fn write_integer(out: &mut impl Write, number: impl itoa::Integer) -> io::Result<()> {
    out.write_all(itoa::Buffer::new().format(number).as_bytes())
}
