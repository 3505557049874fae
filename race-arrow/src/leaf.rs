//! The cells of a column that has no columns within it.

use std::mem;

use arrow_buffer::{BooleanBufferBuilder, Buffer};
use arrow_schema::{DataType, TimeUnit};
use racelog::schema::{EnumValue, Value};

use crate::strings::Strings;

/// Numbers are kept as their bits, so integers, floats and times of one width are alike.
pub enum Leaf {
    Bits(BooleanBufferBuilder),
    One(Vec<u8>),
    Two(Vec<u16>),
    Four(Vec<u32>),
    Eight(Vec<u64>),
    Sixteen(Vec<i128>),
    Strings(Strings),
}

impl Leaf {
    pub fn new(data_type: &DataType) -> Self {
        use DataType::*;
        match (data_type, data_type.primitive_width()) {
            (Boolean, _) => Self::Bits(BooleanBufferBuilder::new(0)),
            (_, Some(1)) => Self::One(Vec::new()),
            (_, Some(2)) => Self::Two(Vec::new()),
            (_, Some(4)) => Self::Four(Vec::new()),
            (_, Some(8)) => Self::Eight(Vec::new()),
            (_, Some(_)) => Self::Sixteen(Vec::new()),
            (_, None) => Self::Strings(Strings::new(
                matches!(data_type, Utf8 | Utf8View),
                matches!(data_type, Utf8View | BinaryView),
            )),
        }
    }

    /// Adds a value, unless it is null or beyond what `data_type` can hold.
    pub fn push(&mut self, data_type: &DataType, value: Value<'_>) -> Option<()> {
        match (self, value) {
            (_, Value::Null) => return None,
            (Self::Bits(bits), _) => bits.append(value == Value::Bool(true)),
            (Self::Four(cells), Value::F32(number)) => cells.push(number.to_bits()),
            (Self::Eight(cells), Value::F32(number)) => cells.push(f64::from(number).to_bits()),
            (Self::Eight(cells), Value::F64(number)) => cells.push(number.to_bits()),
            (Self::Eight(cells), _) if matches!(data_type, DataType::Float64) => {
                cells.push((integer(data_type, value)? as f64).to_bits());
            }
            (Self::One(cells), _) => cells.push(integer(data_type, value)? as u8),
            (Self::Two(cells), _) => cells.push(integer(data_type, value)? as u16),
            (Self::Four(cells), _) => cells.push(integer(data_type, value)? as u32),
            (Self::Eight(cells), _) => cells.push(integer(data_type, value)? as u64),
            (Self::Sixteen(cells), _) => cells.push(decimal(data_type, value)?),
            (Self::Strings(cells), Value::Text(bytes) | Value::Bytes(bytes)) => {
                cells.push(bytes)?
            }
            (Self::Strings(cells), Value::Enum(EnumValue { name: Some(name), .. })) => {
                cells.push(name.as_bytes())?;
            }
            (Self::Strings(cells), Value::Char(it)) => cells.push(it.to_string().as_bytes())?,
            (Self::Strings(cells), _) => cells.push(value.to_string().as_bytes())?,
        }
        Some(())
    }

    /// Adds zeros or empty strings, up to `rows` in all.
    pub fn pad(&mut self, rows: usize) {
        match self {
            Self::Bits(bits) => bits.resize(rows),
            Self::One(cells) => pad_with_zeros(cells, rows),
            Self::Two(cells) => pad_with_zeros(cells, rows),
            Self::Four(cells) => pad_with_zeros(cells, rows),
            Self::Eight(cells) => pad_with_zeros(cells, rows),
            Self::Sixteen(cells) => pad_with_zeros(cells, rows),
            Self::Strings(cells) => cells.pad(rows),
        }
    }

    /// The buffers of an array of all the cells, which are then gone.
    pub fn take(&mut self) -> Vec<Buffer> {
        vec![match self {
            Self::Bits(bits) => bits.finish().into_inner(),
            Self::One(cells) => Buffer::from_vec(mem::take(cells)),
            Self::Two(cells) => Buffer::from_vec(mem::take(cells)),
            Self::Four(cells) => Buffer::from_vec(mem::take(cells)),
            Self::Eight(cells) => Buffer::from_vec(mem::take(cells)),
            Self::Sixteen(cells) => Buffer::from_vec(mem::take(cells)),
            Self::Strings(cells) => return cells.take(),
        }]
    }
}

/// A large column that is all null gets pages that are never touched, and so takes no memory.
pub fn pad_with_zeros<T: Clone + Default>(cells: &mut Vec<T>, rows: usize) {
    if cells.is_empty() {
        *cells = vec![T::default(); rows];
    } else {
        cells.resize(rows, T::default());
    }
}

fn integer(data_type: &DataType, value: Value<'_>) -> Option<i128> {
    let nanoseconds = match value {
        Value::Address(number) => return Some(number.into()),
        Value::Time(ticks) | Value::Duration(ticks) => ticks.nanoseconds(),
        _ => return value.integer(),
    };
    let count = match data_type {
        DataType::Timestamp(TimeUnit::Microsecond, _) => nanoseconds.div_euclid(1000),
        _ => nanoseconds,
    };
    i64::try_from(count).ok().map(i128::from)
}

fn decimal(data_type: &DataType, value: Value<'_>) -> Option<i128> {
    let &DataType::Decimal128(digits, finer) = data_type else { return None };
    let (units, scale) = match value {
        Value::Decimal { units, scale } => (units, scale),
        _ => (integer(data_type, value)?, 0),
    };
    let factor = 10_i128.pow(finer.cast_unsigned().checked_sub(scale)?.into());
    units.checked_mul(factor).filter(|it| it.unsigned_abs() < 10_u128.pow(digits.into()))
}
