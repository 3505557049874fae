//! Carries out a conversion. What fails here depends on the value, and not only on its shape.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use smallvec::SmallVec;

use super::{Converted, Mismatch};
use crate::{Array, Count, Fields, Shape, Ticks, Value};

pub enum Converter {
    /// Of a shape that converts only to itself.
    Same,
    /// Of an integer, a decimal or a count of ticks.
    Integer {
        factor: i128,
        size: IntegerSize,
    },
    ToF32,
    ToF64,
    /// To text or bytes.
    Counted,
    /// To an array of so many characters.
    Chars(u32),
    /// `numbers` has the wanted number for each stored one whose name is still known, and `None`
    /// for the other numbers that have a name now.
    Enum {
        numbers: BTreeMap<i64, Option<i64>>,
        keeps_unnamed: bool,
        size_bytes: usize,
    },
    Optional(Box<Converter>),
    /// From an optional within an optional: see [`Value::Null`].
    OnlyElement(Box<Converter>),
    /// To an array of `count`, or to a list.
    Elements {
        each: Box<Converter>,
        count: Option<u32>,
    },
    /// For each wanted field, unless the entry lacks it.
    Fields(Vec<Option<FieldConverter>>),
}

pub struct FieldConverter {
    pub name: String,
    /// Its place among the stored fields.
    pub place: usize,
    pub conversion: Converter,
}

pub struct IntegerSize {
    pub range: RangeInclusive<i128>,
    bytes: usize,
}

impl IntegerSize {
    pub fn of(shape: &Shape) -> Option<Self> {
        let range = if *shape == Shape::U128 { 0..=i128::MAX } else { shape.range()? };
        Some(Self { range, bytes: shape.fixed_bytes()? })
    }
}

type Applied = Result<(), Mismatch>;

impl Converter {
    pub fn apply(&self, value: Value<'_>, out: &mut Converted) -> Applied {
        match (self, value) {
            (Self::Optional(_), Value::Null) => out.push(0),
            (Self::Optional(inner), _) => {
                out.push(1);
                inner.apply(value, out)?;
            }
            (_, Value::Null) => return Err(Mismatch::new("it has no value, and is not optional")),
            (Self::Same, _) => same(value, out),
            (Self::Integer { factor, size }, _) => {
                let product = units(value).and_then(|units| units.checked_mul(*factor));
                let product = product.filter(|product| size.range.contains(product));
                let product = product.ok_or_else(|| refuse(value, "is out of range"))?;
                out.extend_from_slice(&product.to_le_bytes()[..size.bytes]);
            }
            (Self::ToF32, _) => out.extend_from_slice(&(float(value) as f32).to_le_bytes()),
            (Self::ToF64, _) => out.extend_from_slice(&float(value).to_le_bytes()),
            (Self::Counted, Value::Text(bytes) | Value::Bytes(bytes)) => {
                out.extend_from_slice(&(bytes.len() as u32).to_le_bytes());
                out.extend_from_slice(bytes);
            }
            (&Self::Chars(room), Value::Text(text)) => {
                if text.len() > room as usize || text.contains(&0) {
                    let why = format!("its {} bytes are no string for char[{room}]", text.len());
                    return Err(Mismatch::new(why));
                }
                out.extend_from_slice(text);
                out.resize(out.len() + room as usize - text.len(), 0);
            }
            (Self::Enum { numbers, keeps_unnamed, size_bytes }, Value::Enum(stored)) => {
                let stored = stored.number as i64;
                let number =
                    numbers.get(&stored).copied().unwrap_or(keeps_unnamed.then_some(stored));
                let number = number.ok_or_else(|| refuse(value, "is none of its variants"))?;
                out.extend_from_slice(&number.to_le_bytes()[..*size_bytes]);
            }
            (Self::OnlyElement(inner), Value::Array(array)) => {
                array.iter().try_for_each(|only| inner.apply(only, out))?;
            }
            (Self::Elements { each, count }, Value::Array(array)) => {
                each.map(array, *count, out)?
            }
            (Self::Elements { each, count }, Value::Bytes(bytes)) => {
                each.map(Array::of_bytes(bytes), *count, out)?;
            }
            (Self::Fields(wanted), Value::Record(stored)) => fields(stored, wanted, out)?,
            _ => unreachable!("a conversion is planned for the shape of its values"),
        }
        Ok(())
    }

    fn map(&self, array: Array<'_>, wanted_count: Option<u32>, out: &mut Converted) -> Applied {
        match (array.count, wanted_count) {
            (count, None) => out.extend_from_slice(&count.to_le_bytes()),
            (count, Some(wanted)) if count == wanted => {}
            (count, Some(wanted)) => {
                return Err(Mismatch::new(format_args!("it has {count} elements, not {wanted}")));
            }
        }
        array.iter().try_for_each(|element| self.apply(element, out))
    }
}

fn fields(stored: Fields<'_>, wanted: &[Option<FieldConverter>], out: &mut Converted) -> Applied {
    let mut values = SmallVec::<[Value<'_>; 16]>::new();
    values.extend(stored.iter().map(|(_, value)| value));
    wanted.iter().try_for_each(|field| {
        out.push(field.is_some().into());
        let Some(FieldConverter { name, place, conversion }) = field else { return Ok(()) };
        conversion.apply(values[*place], out).map_err(|mismatch| mismatch.within(name))
    })
}

fn same(value: Value<'_>, out: &mut Converted) {
    match value {
        Value::Bool(truth) => out.push(truth.into()),
        Value::Text(byte) => out.extend_from_slice(byte),
        Value::Char(character) => out.extend_from_slice(&u32::from(character).to_le_bytes()),
        Value::Address(address) => out.extend_from_slice(&address.to_le_bytes()),
        Value::U128(number) => out.extend_from_slice(&number.to_le_bytes()),
        Value::F32(number) => out.extend_from_slice(&number.to_le_bytes()),
        _ => out.extend_from_slice(&float(value).to_le_bytes()),
    }
}

fn units(value: Value<'_>) -> Option<i128> {
    match value {
        Value::Decimal { units, .. }
        | Value::Duration(Ticks { count: Count::Integer(units), .. })
        | Value::Time(Ticks { count: Count::Integer(units), .. }) => Some(units),
        _ => value.integer(),
    }
}

fn float(value: Value<'_>) -> f64 {
    match value {
        Value::F32(number) => number.into(),
        Value::F64(number)
        | Value::Duration(Ticks { count: Count::Float(number), .. })
        | Value::Time(Ticks { count: Count::Float(number), .. }) => number,
        _ => value.integer().map_or(f64::NAN, |small| small as f64),
    }
}

fn refuse(value: Value<'_>, why: &str) -> Mismatch {
    Mismatch::new(format_args!("{value} {why}"))
}
