//! Where the fields of a struct lie.

use std::collections::HashSet;

use race_logfile::MAX_PAYLOAD_BYTES;

use crate::check_name;

/// The most fields in a layout. An array is one field.
pub const MAX_FIELDS: usize = 1024;

/// The layout of a struct. It need not name every field, and fields may overlap, as in a union.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "json", derive(serde::Serialize, serde::Deserialize))]
pub struct Layout {
    /// The size of the struct, padding included. A payload of any other size does not fit.
    pub size_bytes: u32,
    /// The byte order of its numbers.
    pub byte_order: ByteOrder,
    /// The fields, in the order in which readers show them.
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

/// One field of a struct.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "json", derive(serde::Serialize, serde::Deserialize))]
pub struct Field {
    /// Its name, which no other field of the struct has.
    pub name: String,
    /// Its kind, or that of its elements.
    pub kind: FieldKind,
    /// Its distance in bytes from the start of the struct. It need not be aligned.
    pub offset: u32,
    /// The number of elements, if it is an array.
    #[cfg_attr(feature = "json", serde(default, skip_serializing_if = "Option::is_none"))]
    pub count: Option<u32>,
}

/// The kind of a field. The numbers are part of the log's format.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(
    feature = "json",
    derive(serde::Serialize, serde::Deserialize),
    serde(rename_all = "lowercase")
)]
#[repr(u8)]
#[allow(missing_docs, reason = "the numeric kinds are Rust's types of the same names")]
pub enum FieldKind {
    /// One byte: true unless it is zero.
    Bool = 1,
    I8 = 2,
    I16 = 3,
    I32 = 4,
    I64 = 5,
    U8 = 6,
    U16 = 7,
    U32 = 8,
    U64 = 9,
    F32 = 10,
    F64 = 11,
    /// A byte of text. An array of them is a string, which ends at its first zero byte or with the array.
    Char = 12,
}

impl FieldKind {
    /// The kind that has this number.
    pub fn from_code(code: u8) -> Option<Self> {
        use FieldKind::*;
        [Bool, I8, I16, I32, I64, U8, U16, U32, U64, F32, F64, Char]
            .into_iter()
            .find(|kind| *kind as u8 == code)
    }

    /// The size of one value.
    pub const fn size_bytes(self) -> usize {
        match self {
            Self::Bool | Self::I8 | Self::U8 | Self::Char => 1,
            Self::I16 | Self::U16 => 2,
            Self::I32 | Self::U32 | Self::F32 => 4,
            Self::I64 | Self::U64 | Self::F64 => 8,
        }
    }
}

impl Field {
    /// The size of the whole field.
    pub fn size_bytes(&self) -> u64 {
        self.kind.size_bytes() as u64 * u64::from(self.count.unwrap_or(1))
    }

    fn check(&self, struct_bytes: u32) -> Result<(), String> {
        check_name(&self.name)?;
        let end = u64::from(self.offset) + self.size_bytes();
        if self.count == Some(0) {
            Err("an array needs at least one element".into())
        } else if end > struct_bytes.into() {
            Err(format!("it ends at byte {end} of a struct of {struct_bytes} bytes"))
        } else {
            Ok(())
        }
    }
}

impl Layout {
    pub(crate) fn check(&self) -> Result<(), String> {
        if self.size_bytes as usize > MAX_PAYLOAD_BYTES {
            return Err(format!(
                "a struct has at most {MAX_PAYLOAD_BYTES} bytes, not {}",
                self.size_bytes
            ));
        }
        if self.fields.is_empty() || self.fields.len() > MAX_FIELDS {
            return Err(format!(
                "a struct has 1 to {MAX_FIELDS} fields, not {}",
                self.fields.len()
            ));
        }
        let mut names = HashSet::new();
        for field in &self.fields {
            field.check(self.size_bytes).map_err(|why| format!("field {:?}: {why}", field.name))?;
            if !names.insert(&field.name) {
                return Err(format!("two fields are named {:?}", field.name));
            }
        }
        Ok(())
    }
}
