//! What a column of a Parquet file holds: cells, lists, or groups of further columns.

use std::collections::HashMap;

use racelog::schema::{CountKind, Shape, TickUnit};

use super::cell::Cell;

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
            |signed| Cell::Integer { signed, bits: 8 * shape.fixed_bytes().unwrap_or(8) as i8 };
        Self::Cell(match shape {
            Bool => Cell::Bool,
            I8 | I16 | I32 | I64 => integer(true),
            U8 | U16 | U32 | U64 | Address => integer(false),
            F32 => Cell::F32,
            F64 => Cell::F64,
            Char | CodePoint | Text | Formatted | I128 | U128 | Enum(_) => Cell::Text,
            Array(element, _) if **element == Char => Cell::Text,
            Bytes => Cell::Binary,
            Duration(_) => Cell::I64,
            Time(unit) if is_in_microseconds(unit) => Cell::Microseconds,
            Time(_) => finest,
            Decimal { units, scale } => {
                let digits = units.range().map_or(0, |range| range.end().ilog10() as u8 + 1);
                Cell::Decimal { digits: digits.clamp(*scale, Cell::MAX_DIGITS), scale: *scale }
            }
            // Every column can be null. One within another is a list, as it is to all readers.
            Optional(inner) if !matches!(**inner, Optional(_)) => return Self::of(inner, finest),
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
                let mut merged = fields.clone();
                for (name, other) in others {
                    match places.get(name) {
                        Some(&place) => merged[place].1 = fields[place].1.merge(other)?,
                        None => merged.push((name.clone(), other.clone())),
                    }
                }
                Some(Self::Group(merged))
            }
            _ => None,
        }
    }
}

fn is_in_microseconds(&TickUnit { count, numerator, denominator }: &TickUnit) -> bool {
    count != CountKind::F64
        && (u128::from(numerator) * 1_000_000).is_multiple_of(denominator.into())
}
