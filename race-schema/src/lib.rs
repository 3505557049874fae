//! Declared types: a name and an encoding that travel in the log, so that any reader can decode a payload.
//!
//! ```
//! use race_schema::{Declaration, Decoded, Encoding};
//!
//! let declaration = Declaration::new("note", Encoding::Text)?;
//! assert!(matches!(declaration.read(b"hello"), Some(Decoded::Text(b"hello"))));
//! # Ok::<(), race_logfile::Error>(())
//! ```
#![forbid(unsafe_code)]

#[cfg(feature = "json")]
mod event;
mod field_type;
#[cfg(feature = "json")]
mod json;
mod layout;
mod level;
mod payload;
mod render;
mod shape;
mod site;
mod statement;
#[cfg(test)]
mod tests;
mod ticks;
mod value;
mod wire;

#[cfg(feature = "json")]
pub use event::{EVENT_NAME, TracingEvent};
pub use field_type::{Chars, FieldType, Scalar};
#[cfg(feature = "json")]
pub use json::to_json;
pub use layout::{ByteOrder, Field, FieldKind, Layout, MAX_FIELDS};
pub use level::Level;
pub use payload::{Decoded, Message, Packet};
pub use render::{Directive, Extent, LengthModifier, names_in_fmt_format};
pub use shape::{NULL_LENGTH, Shape};
pub use site::{
    Argument, CallSite, MAX_ARGUMENTS, MAX_SITE_TEXT_BYTES, STATEMENT_NAME, Site, Syntax,
};
pub use statement::Statement;
pub use ticks::{Count, CountKind, TickUnit, Ticks};
pub use value::{Array, Fields, Value};

use race_logfile::{Error, ErrorKind, Result};

/// The longest name of a type or a field.
pub const MAX_NAME_BYTES: usize = 255;

/// A type's name and the encoding of its payloads. It is valid by construction.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(
    feature = "json",
    derive(serde::Serialize, serde::Deserialize),
    serde(try_from = "json::Unchecked")
)]
pub struct Declaration {
    name: String,
    #[cfg_attr(feature = "json", serde(flatten))]
    encoding: Encoding,
}

/// What the payloads of a type hold.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(
    feature = "json",
    derive(serde::Serialize, serde::Deserialize),
    serde(tag = "encoding", rename_all = "lowercase")
)]
pub enum Encoding {
    /// Anything. Readers show it as hex.
    Bytes,
    /// Text, normally UTF-8.
    Text,
    /// One JSON value.
    Json,
    /// A captured [`Packet`].
    Packet {
        /// The capture's `LINKTYPE_` number: 1 is Ethernet.
        link_type: u32,
        /// The most that the capture keeps of a packet, or 0 if there is no such limit.
        snap_bytes: u32,
    },
    /// A line of a program's log: a [`Message`].
    Message,
    /// The bytes of a struct.
    Struct(Layout),
    /// The [`Statement`]s of one call site.
    Statement(Site),
}

impl Declaration {
    /// Checks the name and, for a struct, the layout.
    pub fn new(name: impl Into<String>, encoding: Encoding) -> Result<Self> {
        let name = name.into();
        let refuse = |why| {
            let shown: String = name.chars().take(MAX_NAME_BYTES).collect();
            Error::new(
                ErrorKind::InvalidArgument,
                format!("cannot declare the type {shown:?}: {why}"),
            )
        };
        check_name(&name).map_err(refuse)?;
        if name.bytes().all(|byte| byte.is_ascii_digit()) {
            return Err(refuse("its name would be taken for a type's number".into()));
        }
        if let Encoding::Struct(layout) = &encoding {
            layout.check().map_err(refuse)?;
        }
        Ok(Self { name, encoding })
    }

    /// The type's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The encoding of the type's payloads.
    pub fn encoding(&self) -> &Encoding {
        &self.encoding
    }
}

impl Encoding {
    /// The encoding's name, in lower case.
    pub fn as_str(&self) -> &'static str {
        match self {
            Self::Bytes => "bytes",
            Self::Text => "text",
            Self::Json => "json",
            Self::Packet { .. } => "packet",
            Self::Message => "message",
            Self::Struct(_) => "struct",
            Self::Statement(_) => "statement",
        }
    }
}

fn check_name(name: &str) -> Result<(), String> {
    if name.is_empty() || name.len() > MAX_NAME_BYTES {
        Err(format!("a name has 1 to {MAX_NAME_BYTES} bytes, not {}", name.len()))
    } else if name.contains(char::is_control) {
        Err("a name cannot hold a control character".into())
    } else {
        Ok(())
    }
}
