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

mod check;
mod convert;
mod decode;
mod enumeration;
#[cfg(feature = "json")]
mod event;
#[cfg(feature = "json")]
mod json;
#[cfg(feature = "json")]
mod json_shapes;
mod key;
mod layout;
mod level;
mod payload;
mod render;
mod shape;
mod shape_wire;
mod site;
mod statement;
#[cfg(test)]
mod tests;
mod ticks;
mod value;
mod wire;

pub use check::{MAX_DEPTH, MAX_SCALE, MAX_SHAPES};
pub use convert::{Converted, Mismatch, ShapeId};
pub use enumeration::{EnumValue, Enumeration, Variant};
#[cfg(feature = "json")]
pub use event::{EVENT_NAME, TracingEvent};
#[cfg(feature = "json")]
pub use json::to_json;
pub use key::{KeyShape, NumberKey};
pub use layout::{ByteOrder, Field, FormerNames, Layout, MAX_FIELDS, RecordShape};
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

use check::Checker;
use convert::ConverterCache;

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
    #[cfg_attr(feature = "json", serde(skip_serializing_if = "Option::is_none"))]
    key: Option<KeyShape>,
    #[cfg_attr(feature = "json", serde(skip))]
    id: u64,
    #[cfg_attr(feature = "json", serde(skip))]
    conversions: ConverterCache,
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
    /// The fields of a record.
    Record(RecordShape),
    /// The [`Statement`]s of one call site.
    Statement(Site),
}

impl Declaration {
    /// Checks the name and, for a struct or a record, the shape.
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
        match &encoding {
            Encoding::Struct(layout) => Checker::default().layout(layout).map_err(refuse)?,
            Encoding::Record(record) => Checker::default().record(record).map_err(refuse)?,
            _ => {}
        }
        Ok(Self::unchecked(name, encoding))
    }

    fn unchecked(name: String, encoding: Encoding) -> Self {
        Self { name, encoding, key: None, id: 0, conversions: ConverterCache::default() }.hashed()
    }

    fn hashed(self) -> Self {
        Self { id: xxhash_rust::xxh3::xxh3_64(&self.encode()), ..self }
    }

    /// The same for a type whose keys are numbers of this shape or, with `None`, bytes.
    pub fn with_key(self, key: Option<KeyShape>) -> Self {
        if key == self.key { self } else { Self { key, ..self }.hashed() }
    }

    /// A hash of all that it says, by which a reader can look up what it has worked out for it.
    #[inline]
    pub fn id(&self) -> u64 {
        self.id
    }

    /// The shape of the type's keys, if they are numbers.
    pub fn key(&self) -> Option<KeyShape> {
        self.key
    }

    /// The type's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The encoding of the type's payloads.
    #[inline]
    pub fn encoding(&self) -> &Encoding {
        &self.encoding
    }
}

impl Shape {
    /// Whether it is within the limits that a declaration has.
    pub fn check(&self) -> Result<()> {
        Checker::default().shape(self).map_err(|why| Error::new(ErrorKind::InvalidArgument, why))
    }
}

impl Encoding {
    /// The encoding of payloads that are one record or struct of this shape.
    pub fn of(shape: Shape) -> Option<Self> {
        match shape {
            Shape::Struct(layout) => Some(Self::Struct(*layout)),
            Shape::Record(record) => Some(Self::Record(*record)),
            _ => None,
        }
    }

    /// The encoding's name, in lower case.
    pub fn as_str(&self) -> &'static str {
        match self {
            Self::Bytes => "bytes",
            Self::Text => "text",
            Self::Json => "json",
            Self::Packet { .. } => "packet",
            Self::Message => "message",
            Self::Struct(_) => "struct",
            Self::Record(_) => "record",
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
