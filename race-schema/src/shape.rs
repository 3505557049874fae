//! The shapes of values: of the fields of records and structs, and of the arguments of statements.

use std::{fmt, ops::RangeInclusive};

use crate::{Enumeration, Field, Layout, RecordShape, TickUnit};

/// The length that stands for a null string.
pub const NULL_LENGTH: u32 = u32::MAX;

/// What a value is, and so how it is stored: little-endian, and without padding.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(
    feature = "json",
    derive(serde::Serialize, serde::Deserialize),
    serde(rename_all = "snake_case")
)]
#[allow(missing_docs, reason = "the numeric shapes are Rust's types of the same names")]
pub enum Shape {
    /// One byte: true unless it is zero.
    Bool,
    I8,
    I16,
    I32,
    I64,
    U8,
    U16,
    U32,
    U64,
    F32,
    F64,
    /// One byte of text: C's `char`.
    Char,
    I128,
    U128,
    /// A Unicode scalar value in four bytes: Rust's `char`.
    CodePoint,
    /// A length u32 and so many bytes, normally UTF-8; or only [`NULL_LENGTH`].
    Text,
    /// Stored as [`Text`](Self::Text) is.
    Bytes,
    /// Text that the program has formatted itself. Readers print it as it is.
    Formatted,
    /// A pointer's value, in eight bytes.
    Address,
    /// A count of ticks.
    Duration(TickUnit),
    /// A count of ticks since 1970, in UTC.
    Time(TickUnit),
    /// An integer whose values have names.
    Enum(Box<Enumeration>),
    /// A fixed-point number: so many `units`, an integer, of ten to the power of minus `scale`.
    Decimal {
        units: Box<Shape>,
        scale: u8,
    },
    /// The byte 0; or the byte 1, and a value.
    Optional(Box<Shape>),
    /// A count u32, and so many values.
    List(Box<Shape>),
    /// A fixed number of values. One of [`Char`](Self::Char) is text, up to its first zero byte.
    Array(Box<Shape>, u32),
    /// Fields, one after another.
    Record(Box<RecordShape>),
    /// Fields at their offsets, in the layout's own byte order.
    Struct(Box<Layout>),
}

impl Shape {
    /// The integer of this size, if there is one.
    pub fn integer(is_signed: bool, size_bytes: usize) -> Option<Self> {
        use Shape::*;
        let all = if is_signed { [I8, I16, I32, I64, I128] } else { [U8, U16, U32, U64, U128] };
        all.into_iter().find(|shape| shape.fixed_bytes() == Some(size_bytes))
    }

    /// An array of `count` of these, or without a count the shape itself.
    pub fn times(self, count: Option<u32>) -> Self {
        match count {
            Some(count) => Self::Array(self.into(), count),
            None => self,
        }
    }

    /// The size of every value of this shape, if they are all alike. It saturates.
    pub fn fixed_bytes(&self) -> Option<usize> {
        match self {
            Self::Bool | Self::I8 | Self::U8 | Self::Char => Some(1),
            Self::I16 | Self::U16 => Some(2),
            Self::I32 | Self::U32 | Self::F32 | Self::CodePoint => Some(4),
            Self::I64 | Self::U64 | Self::F64 | Self::Address => Some(8),
            Self::I128 | Self::U128 => Some(16),
            Self::Duration(unit) | Self::Time(unit) => unit.count.shape().fixed_bytes(),
            Self::Enum(enumeration) => enumeration.number().fixed_bytes(),
            Self::Decimal { units, .. } => units.fixed_bytes(),
            Self::Array(element, count) => {
                Some(element.fixed_bytes()?.saturating_mul(*count as usize))
            }
            Self::Record(record) => record
                .fields
                .iter()
                .try_fold(0, |total, field| Some(field.shape.fixed_bytes()?.saturating_add(total))),
            Self::Struct(layout) => Some(layout.size_bytes as usize),
            Self::Text | Self::Bytes | Self::Formatted | Self::Optional(_) | Self::List(_) => None,
        }
    }

    /// The values of an integer, unless it is a `u128`.
    pub fn range(&self) -> Option<RangeInclusive<i128>> {
        let unused_bits = || Some(128 - 8 * self.fixed_bytes()?);
        match self {
            Self::I8 | Self::I16 | Self::I32 | Self::I64 | Self::I128 => {
                unused_bits().map(|bits| i128::MIN >> bits..=i128::MAX >> bits)
            }
            Self::U8 | Self::U16 | Self::U32 | Self::U64 => {
                unused_bits().map(|bits| 0..=i128::MAX >> (bits - 1))
            }
            _ => None,
        }
    }

    /// The fields of a record or a struct.
    pub fn fields(&self) -> Option<&[Field]> {
        match self {
            Self::Record(record) => Some(&record.fields),
            Self::Struct(layout) => Some(&layout.fields),
            _ => None,
        }
    }
}

/// For messages: `u32`, `list of text`, `decimal(i64, 4)`.
impl fmt::Display for Shape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Duration(unit) | Self::Time(unit) => {
                let name = if matches!(self, Self::Time(_)) { "time" } else { "duration" };
                write!(
                    f,
                    "{name}({}, {}/{} s)",
                    unit.count.shape(),
                    unit.numerator,
                    unit.denominator
                )
            }
            Self::Enum(_) => f.write_str("enum"),
            Self::Decimal { units, scale } => write!(f, "decimal({units}, {scale})"),
            Self::Optional(inner) => write!(f, "optional {inner}"),
            Self::List(element) => write!(f, "list of {element}"),
            Self::Array(element, count) => write!(f, "{element}[{count}]"),
            Self::Record(_) => f.write_str("record"),
            Self::Struct(_) => f.write_str("struct"),
            plain => f.write_str(&format!("{plain:?}").to_lowercase()),
        }
    }
}
