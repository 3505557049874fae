//! The shapes that have fields: records, which are packed, and structs, which lie as they do in memory.

use crate::Shape;

/// The most fields in one record or struct. An array is one field.
pub const MAX_FIELDS: usize = 1024;

/// A record: its fields follow one another, without padding.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(
    feature = "json",
    derive(serde::Serialize, serde::Deserialize),
    serde(from = "crate::json_shapes::JsonRecord", into = "crate::json_shapes::JsonRecord")
)]
pub struct RecordShape {
    /// What the program calls its type. It may be empty.
    pub name: String,
    /// The fields, in the order in which they are stored.
    pub fields: Vec<Field>,
}

/// The layout of a struct. It need not name every field, and fields may overlap, as in a union.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "json", derive(serde::Serialize, serde::Deserialize))]
pub struct Layout {
    /// The size of the struct, padding included. A payload of any other size does not fit.
    pub size_bytes: u32,
    /// The byte order of its numbers.
    pub byte_order: ByteOrder,
    /// The fields, in the order in which readers show them. Each is of a fixed size.
    pub fields: Vec<Field>,
}

/// The order of the bytes of a number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(
    feature = "json",
    derive(serde::Serialize, serde::Deserialize),
    serde(rename_all = "lowercase")
)]
pub enum ByteOrder {
    /// Least significant first.
    Little,
    /// Most significant first, as on the network.
    Big,
}

impl ByteOrder {
    /// This machine's order.
    pub const NATIVE: Self = if cfg!(target_endian = "big") { Self::Big } else { Self::Little };
}

/// One field of a record or a struct.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(
    feature = "json",
    derive(serde::Serialize, serde::Deserialize),
    serde(from = "crate::json_shapes::JsonField", into = "crate::json_shapes::JsonField")
)]
pub struct Field {
    /// Its name, which none of its neighbours has.
    pub name: String,
    /// What it holds.
    pub shape: Shape,
    /// In a struct, its distance in bytes from the start. It need not be aligned. In a record, zero.
    pub offset: u32,
    /// The names under which it is looked for in entries that lack its own.
    pub former_names: FormerNames,
}

/// What a field was called in earlier versions of a program. These names only guide reading: a log
/// does not store them, and shapes that differ in nothing else are equal.
#[derive(Clone, Debug, Default, Eq)]
pub struct FormerNames(pub Vec<String>);

impl PartialEq for FormerNames {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl std::hash::Hash for FormerNames {
    fn hash<H: std::hash::Hasher>(&self, _: &mut H) {}
}

impl Field {
    /// A field of a record.
    pub fn new(name: impl Into<String>, shape: Shape) -> Self {
        Self { name: name.into(), shape, offset: 0, former_names: FormerNames::default() }
    }

    /// The same as a field of a struct.
    pub fn at(self, offset: u32) -> Self {
        Self { offset, ..self }
    }

    /// Adds a former name.
    pub fn was(mut self, name: impl Into<String>) -> Self {
        self.former_names.0.push(name.into());
        self
    }

    /// The size of a field of a struct.
    pub fn size_bytes(&self) -> u64 {
        self.shape.fixed_bytes().map_or(u64::MAX, |bytes| bytes as u64)
    }
}
