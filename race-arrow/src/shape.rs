//! What a column holds: cells, lists, or groups of further columns.

use std::collections::HashMap;

use arrow_schema::{DataType, Field, TimeUnit};
use racelog::schema::{CountKind, Shape, TickUnit};

use crate::TableForm;

/// An `f64` holds every integer of this many bits.
pub const EXACT_BITS: u8 = f64::MANTISSA_DIGITS as u8;
/// The most digits that the readers of Parquet take.
const MAX_DIGITS: u8 = 38;

/// What the cells of a leaf column hold.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Cell {
    Bool,
    /// `is_optional` says that it can be null although the list or group around it is not.
    Integer {
        is_signed: bool,
        bits: u8,
        is_optional: bool,
    },
    F32,
    F64,
    Decimal {
        digits: u8,
        scale: u8,
    },
    Microseconds,
    Nanoseconds,
    Text,
    Binary,
}

impl Cell {
    pub const I32: Self = Self::integer(true, 32);
    pub const I64: Self = Self::integer(true, 64);
    pub const U32: Self = Self::integer(false, 32);

    pub const fn integer(is_signed: bool, bits: u8) -> Self {
        Self::Integer { is_signed, bits, is_optional: false }
    }

    /// The cell that holds the values of both, if they differ at most in width.
    fn merge(self, other: Self) -> Option<Self> {
        match (self, other) {
            (
                Self::Integer { is_signed, bits, is_optional },
                Self::Integer { is_signed: too, bits: more, is_optional: either },
            ) if is_signed == too => {
                let (bits, is_optional) = (bits.max(more), is_optional || either);
                Some(Self::Integer { is_signed, bits, is_optional })
            }
            (Self::Decimal { digits, scale }, Self::Decimal { digits: more, scale: finer }) => {
                let (whole, scale) = ((digits - scale).max(more - finer), scale.max(finer));
                (whole + scale <= MAX_DIGITS)
                    .then_some(Self::Decimal { digits: whole + scale, scale })
            }
            (Self::F32, Self::F64) | (Self::F64, Self::F32) => Some(Self::F64),
            _ => (self == other).then_some(self),
        }
    }

    /// A signed integer gets 64 bits, so that a sum in polars does not wrap.
    pub fn widened(self) -> Self {
        match self {
            Self::Integer { is_signed: true, bits, .. } => {
                Self::integer(true, bits.max(EXACT_BITS))
            }
            other => other,
        }
    }

    /// The cell that holds both exactly, if they are numbers of different kinds.
    pub fn common_number(self, other: Self) -> Option<Self> {
        let joined = |narrow, wide| match (narrow, wide) {
            (Self::Integer { bits: ..=EXACT_BITS, .. }, Self::F32 | Self::F64) => Some(Self::F64),
            (
                Self::Integer { is_signed: false, bits: ..=32, .. },
                Self::Integer { is_signed: true, .. },
            ) => Some(wide.widened()),
            _ => None,
        };
        joined(self, other).or(joined(other, self))
    }

    fn data_type(self, form: TableForm) -> DataType {
        use DataType::*;
        let either = |is_signed, signed, unsigned| if is_signed { signed } else { unsigned };
        match self {
            Self::Bool => Boolean,
            Self::Integer { is_signed, bits: ..=8, .. } => either(is_signed, Int8, UInt8),
            Self::Integer { is_signed, bits: ..=16, .. } => either(is_signed, Int16, UInt16),
            Self::Integer { is_signed, bits: ..=32, .. } => either(is_signed, Int32, UInt32),
            Self::Integer { is_signed, .. } => either(is_signed, Int64, UInt64),
            Self::F32 => Float32,
            Self::F64 => Float64,
            Self::Decimal { digits, scale } => Decimal128(digits, scale as i8),
            Self::Microseconds => Timestamp(TimeUnit::Microsecond, Some("UTC".into())),
            Self::Nanoseconds => Timestamp(TimeUnit::Nanosecond, Some("UTC".into())),
            Self::Text if form == TableForm::Whole => Utf8View,
            Self::Binary if form == TableForm::Whole => BinaryView,
            Self::Text => Utf8,
            Self::Binary => Binary,
        }
    }
}

#[derive(Clone, PartialEq, Eq)]
pub enum ColumnShape {
    Cell(Cell),
    List(Box<ColumnShape>),
    Group(Vec<(String, ColumnShape)>),
}

impl ColumnShape {
    /// `finest` is the cell for times that are not in whole microseconds.
    pub fn of(shape: &Shape, finest: Cell) -> Self {
        use Shape::*;
        let integer =
            |is_signed| Cell::integer(is_signed, 8 * shape.fixed_bytes().unwrap_or(8) as u8);
        Self::Cell(match shape {
            Bool => Cell::Bool,
            I8 | I16 | I32 | I64 => integer(true),
            U8 | U16 | U32 | U64 | Address => integer(false),
            F32 => Cell::F32,
            F64 => Cell::F64,
            Char | CodePoint | Text | Formatted | I128 | U128 | Enum(_) => Cell::Text,
            Array(element, _) if **element == Char => Cell::Text,
            Bytes => Cell::Binary,
            Duration(TickUnit::NANOSECONDS) => Cell::I64,
            // It is null if it overflows, but hardly ever that long.
            Duration(_) => Cell::integer(true, EXACT_BITS),
            Time(unit) if is_in_microseconds(unit) => Cell::Microseconds,
            Time(_) => finest,
            Decimal { units, scale } => {
                let digits = units.range().map_or(0, |range| range.end().ilog10() as u8 + 1);
                Cell::Decimal { digits: digits.clamp(*scale, MAX_DIGITS), scale: *scale }
            }
            // One optional within another is a list, as it is to all readers.
            Optional(inner) if !matches!(**inner, Optional(_)) => {
                return Self::of(inner, finest).optional();
            }
            Optional(element) | List(element) | Array(element, _) => {
                return Self::List(Self::of(element, finest).into());
            }
            Record(_) | Struct(_) => {
                let fields = shape.fields().unwrap_or_default().iter();
                return Self::Group(
                    fields.map(|it| (it.name.clone(), Self::of(&it.shape, finest))).collect(),
                );
            }
        })
    }

    pub fn optional(mut self) -> Self {
        if let Self::Cell(Cell::Integer { is_optional, .. }) = &mut self {
            *is_optional = true;
        }
        self
    }

    /// The shape that holds the values of both, if they differ at most in widths and in which fields they have.
    pub fn merge(&self, other: &Self) -> Option<Self> {
        match (self, other) {
            (Self::Cell(cell), Self::Cell(other)) => cell.merge(*other).map(Self::Cell),
            (Self::List(element), Self::List(other)) => {
                Some(Self::List(element.merge(other)?.into()))
            }
            (Self::Group(fields), Self::Group(others)) => {
                let places: HashMap<_, usize> =
                    fields.iter().map(|(name, _)| name).zip(0..).collect();
                let alone = |(name, it): &(String, Self)| (name.clone(), it.clone().optional());
                let mut merged: Vec<_> = fields.iter().map(alone).collect();
                for other in others {
                    match places.get(&other.0) {
                        Some(&place) => merged[place].1 = fields[place].1.merge(&other.1)?,
                        None => merged.push(alone(other)),
                    }
                }
                Some(Self::Group(merged))
            }
            _ => None,
        }
    }

    /// How many columns of cells it has.
    pub fn leaves(&self) -> usize {
        match self {
            Self::Cell(_) => 1,
            Self::List(element) => element.leaves(),
            Self::Group(fields) => fields.iter().map(|(_, it)| it.leaves()).sum(),
        }
    }

    pub fn data_type(&self, form: TableForm) -> DataType {
        match self {
            Self::Cell(cell) => cell.data_type(form),
            Self::List(element) => {
                let element = element.nested_field("element", form).with_nullable(true).into();
                match form {
                    TableForm::Pieces => DataType::List(element),
                    TableForm::Whole => DataType::LargeList(element),
                }
            }
            Self::Group(fields) => DataType::Struct(
                fields.iter().map(|(name, it)| it.nested_field(name, form)).collect(),
            ),
        }
    }

    /// pandas turns a nested integer into a float if its column has any null. So one that a float
    /// would round is never null, or else it is a decimal.
    fn nested_field(&self, name: &str, form: TableForm) -> Field {
        match *self {
            Self::Cell(Cell::Integer { bits, is_optional, .. }) if bits > EXACT_BITS => {
                let digits = u64::MAX.ilog10() as u8 + 1;
                let data_type = if is_optional {
                    DataType::Decimal128(digits, 0)
                } else {
                    self.data_type(form)
                };
                Field::new(name, data_type, is_optional)
            }
            _ => Field::new(name, self.data_type(form), true),
        }
    }
}

fn is_in_microseconds(&TickUnit { count, numerator, denominator }: &TickUnit) -> bool {
    count != CountKind::F64
        && (u128::from(numerator) * 1_000_000).is_multiple_of(denominator.into())
}
