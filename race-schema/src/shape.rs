//! The shapes of values that are packed one after another, as a statement's arguments are.

use crate::wire::Input;
use crate::{Count, CountKind, TickUnit, Ticks, Value};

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
}

/// The shapes without a unit, in the order of their codes, which begin at 1.
const PLAIN: [Shape; 19] = {
    use Shape::*;
    [
        Bool, I8, I16, I32, I64, U8, U16, U32, U64, F32, F64, Char, I128, U128, CodePoint, Text,
        Bytes, Formatted, Address,
    ]
};

impl Shape {
    /// The code of [`Duration`](Self::Duration).
    pub const DURATION_CODE: u8 = 20;
    /// The code of [`Time`](Self::Time).
    pub const TIME_CODE: u8 = 21;

    /// Its number in the log's format. Those that a [`FieldKind`](crate::FieldKind) has too are the same.
    pub fn code(&self) -> u8 {
        match self {
            Self::Duration(_) => Self::DURATION_CODE,
            Self::Time(_) => Self::TIME_CODE,
            plain => 1 + PLAIN.iter().take_while(|each| *each != plain).count() as u8,
        }
    }

    /// The shape that has this number, if it needs no unit.
    pub fn from_code(code: u8) -> Option<Self> {
        PLAIN.get(usize::from(code).checked_sub(1)?).cloned()
    }

    /// The size of every value of this shape, if they are all alike.
    pub fn fixed_bytes(&self) -> Option<usize> {
        match self {
            Self::Bool | Self::I8 | Self::U8 | Self::Char => Some(1),
            Self::I16 | Self::U16 => Some(2),
            Self::I32 | Self::U32 | Self::F32 | Self::CodePoint => Some(4),
            Self::I64 | Self::U64 | Self::F64 | Self::Address => Some(8),
            Self::I128 | Self::U128 => Some(16),
            Self::Duration(unit) | Self::Time(unit) => unit.count.shape().fixed_bytes(),
            Self::Text | Self::Bytes | Self::Formatted => None,
        }
    }

    /// Gives `take` the next value. `None` if the bytes hold none of this shape.
    ///
    /// A value that was returned would be put together in memory and then copied, which stalls.
    #[inline(always)]
    pub(crate) fn read<'a, T>(
        &'a self,
        input: &mut Input<'a>,
        take: impl FnOnce(Value<'a>) -> T,
    ) -> Option<T> {
        Some(match self {
            Self::Bool => take(Value::Bool(input.u8()? != 0)),
            Self::I8 => take(Value::Signed(i8::from_le_bytes(input.array()?).into())),
            Self::I16 => take(Value::Signed(i16::from_le_bytes(input.array()?).into())),
            Self::I32 => take(Value::Signed(i32::from_le_bytes(input.array()?).into())),
            Self::I64 => take(Value::Signed(i64::from_le_bytes(input.array()?))),
            Self::U8 => take(Value::Unsigned(input.u8()?.into())),
            Self::U16 => take(Value::Unsigned(input.u16()?.into())),
            Self::U32 => take(Value::Unsigned(input.u32()?.into())),
            Self::U64 => take(Value::Unsigned(input.u64()?)),
            Self::F32 => take(Value::F32(f32::from_le_bytes(input.array()?))),
            Self::F64 => take(Value::F64(f64::from_le_bytes(input.array()?))),
            Self::Char => take(Value::Text(input.bytes(1_u8)?)),
            Self::I128 => take(Value::I128(i128::from_le_bytes(input.array()?))),
            Self::U128 => take(Value::U128(u128::from_le_bytes(input.array()?))),
            Self::CodePoint => take(Value::Char(char::from_u32(input.u32()?)?)),
            Self::Text | Self::Formatted => take(counted(input)?.map_or(Value::Null, Value::Text)),
            Self::Bytes => take(counted(input)?.map_or(Value::Null, Value::Bytes)),
            Self::Address => take(Value::Address(input.u64()?)),
            Self::Duration(unit) => take(Value::Duration(ticks(input, unit)?)),
            Self::Time(unit) => take(Value::Time(ticks(input, unit)?)),
        })
    }
}

/// The inner `None` is a null string.
#[inline(always)]
fn counted<'a>(input: &mut Input<'a>) -> Option<Option<&'a [u8]>> {
    match input.u32()? {
        NULL_LENGTH => Some(None),
        length => input.bytes(length as usize).map(Some),
    }
}

fn ticks<'a>(input: &mut Input<'_>, unit: &'a TickUnit) -> Option<Ticks<'a>> {
    let count = match unit.count {
        CountKind::I64 => Count::Integer(i64::from_le_bytes(input.array()?).into()),
        CountKind::I128 => Count::Integer(i128::from_le_bytes(input.array()?)),
        CountKind::F64 => Count::Float(f64::from_le_bytes(input.array()?)),
    };
    Some(Ticks { count, unit })
}
