//! The values of one of Parquet's leaf columns, and what they are stored as.

use parquet::basic::{LogicalType, Repetition, TimeUnit, Type as Physical};
use parquet::data_type::{BoolType, ByteArray, ByteArrayType, DoubleType, FixedLenByteArray};
use parquet::data_type::{FixedLenByteArrayType, FloatType, Int32Type, Int64Type};
use parquet::errors::Result;
use parquet::file::writer::SerializedColumnWriter;
use parquet::schema::types::Type;
use racelog::schema::Value;

/// What a column's cells hold.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Cell {
    Bool,
    Integer { signed: bool, bits: i8 },
    F32,
    F64,
    Decimal { digits: u8, scale: u8 },
    Microseconds,
    Nanoseconds,
    Text,
    Binary,
}

impl Cell {
    pub const I32: Self = Self::Integer { signed: true, bits: 32 };
    pub const I64: Self = Self::Integer { signed: true, bits: 64 };
    pub const U32: Self = Self::Integer { signed: false, bits: 32 };
    /// The most digits that the readers of Parquet take.
    pub const MAX_DIGITS: u8 = 38;

    /// The cell that holds the values of both, if they differ at most in width.
    pub fn merge(self, other: Self) -> Option<Self> {
        match (self, other) {
            (Self::Integer { signed, bits }, Self::Integer { signed: too, bits: more })
                if signed == too =>
            {
                Some(Self::Integer { signed, bits: bits.max(more) })
            }
            (Self::Decimal { digits, scale }, Self::Decimal { digits: more, scale: finer }) => {
                let (whole, scale) = ((digits - scale).max(more - finer), scale.max(finer));
                (whole + scale <= Self::MAX_DIGITS)
                    .then_some(Self::Decimal { digits: whole + scale, scale })
            }
            (Self::F32, Self::F64) | (Self::F64, Self::F32) => Some(Self::F64),
            _ => (self == other).then_some(self),
        }
    }
}

enum Values {
    Bool(Vec<bool>),
    I32(Vec<i32>),
    I64(Vec<i64>),
    I128(Vec<FixedLenByteArray>),
    F32(Vec<f32>),
    F64(Vec<f64>),
    Bytes(Vec<ByteArray>),
}

/// A leaf column's share of the row group that is being gathered.
pub struct Cells {
    cell: Cell,
    values: Values,
    /// For each value or null: how many of the optionals and lists around it are there.
    pub definitions: Vec<i16>,
    /// Which of the lists around it the value is a further element of, or 0 if it begins a row.
    /// `None` if it is in no list.
    pub repetitions: Option<Vec<i16>>,
}

impl Cells {
    pub fn new(cell: Cell, is_in_list: bool) -> Self {
        let values = match cell {
            Cell::Bool => Values::Bool(Vec::new()),
            Cell::Integer { bits: ..=32, .. } => Values::I32(Vec::new()),
            Cell::Integer { .. } | Cell::Microseconds | Cell::Nanoseconds => {
                Values::I64(Vec::new())
            }
            Cell::Decimal { .. } => Values::I128(Vec::new()),
            Cell::F32 => Values::F32(Vec::new()),
            Cell::F64 => Values::F64(Vec::new()),
            Cell::Text | Cell::Binary => Values::Bytes(Vec::new()),
        };
        Self { cell, values, definitions: Vec::new(), repetitions: is_in_list.then(Vec::new) }
    }

    pub fn schema(&self, name: &str) -> Result<Type> {
        let builder = |physical| Type::primitive_type_builder(name, physical);
        let builder = match self.values {
            Values::Bool(_) => builder(Physical::BOOLEAN),
            Values::I32(_) => builder(Physical::INT32),
            Values::I64(_) => builder(Physical::INT64),
            Values::I128(_) => builder(Physical::FIXED_LEN_BYTE_ARRAY).with_length(16),
            Values::F32(_) => builder(Physical::FLOAT),
            Values::F64(_) => builder(Physical::DOUBLE),
            Values::Bytes(_) => builder(Physical::BYTE_ARRAY),
        };
        let builder = builder.with_repetition(Repetition::OPTIONAL);
        let (logical, builder) = match self.cell {
            Cell::Integer { signed, bits } => (LogicalType::integer(bits, signed), builder),
            Cell::Decimal { digits, scale } => (
                LogicalType::decimal(scale.into(), digits.into()),
                builder.with_precision(digits.into()).with_scale(scale.into()),
            ),
            Cell::Microseconds => (LogicalType::timestamp(true, TimeUnit::MICROS), builder),
            Cell::Nanoseconds => (LogicalType::timestamp(true, TimeUnit::NANOS), builder),
            Cell::Text => (LogicalType::String, builder),
            Cell::Bool | Cell::F32 | Cell::F64 | Cell::Binary => return builder.build(),
        };
        builder.with_logical_type(Some(logical)).build()
    }

    /// Adds a value, and returns about how much memory that took. `None` for one that is null, or
    /// beyond what the column can hold.
    pub fn push(&mut self, value: Value<'_>) -> Option<usize> {
        let cell = self.cell;
        match (&mut self.values, value) {
            (_, Value::Null) => return None,
            (Values::Bool(values), Value::Bool(value)) => values.push(value),
            (Values::I32(values), _) => values.push(integer(cell, value)? as i32),
            (Values::I64(values), _) => values.push(integer(cell, value)?),
            (Values::F32(values), Value::F32(value)) => values.push(value),
            (Values::F64(values), Value::F32(value)) => values.push(value.into()),
            (Values::F64(values), Value::F64(value)) => values.push(value),
            (Values::I128(values), Value::Decimal { units, scale })
                if let Cell::Decimal { digits, scale: finer } = cell =>
            {
                let units = units.checked_mul(10_i128.pow((finer - scale).into()));
                let units = units.filter(|it| it.unsigned_abs() < 10_u128.pow(digits.into()))?;
                values.push(units.to_be_bytes().to_vec().into());
                return Some(3 * size_of::<ByteArray>());
            }
            (Values::Bytes(values), _) => {
                let owned = match value {
                    Value::Text(text) if cell == Cell::Text => {
                        String::from_utf8_lossy(text).into_owned().into()
                    }
                    Value::Text(bytes) | Value::Bytes(bytes) => bytes.to_vec(),
                    Value::Char(character) => character.to_string().into(),
                    _ => value.to_string().into(),
                };
                let bytes = owned.len() + 2 * size_of::<ByteArray>();
                values.push(ByteArray::from(owned));
                return Some(bytes);
            }
            _ => unreachable!("a column's shape is made from the fields that feed it"),
        }
        Some(size_of::<i64>())
    }

    /// Writes what it has, and starts anew.
    pub fn write(&mut self, mut writer: SerializedColumnWriter<'_>) -> Result<()> {
        let (definitions, repetitions) = (Some(&self.definitions[..]), self.repetitions.as_deref());
        macro_rules! write_as {
            ($($variant:ident => $type:ty),+) => {
                match &self.values {
                    $(Values::$variant(values) => writer.typed::<$type>().write_batch(values, definitions, repetitions)?),+
                }
            };
        }
        write_as!(
            Bool => BoolType, I32 => Int32Type, I64 => Int64Type, I128 => FixedLenByteArrayType,
            F32 => FloatType, F64 => DoubleType, Bytes => ByteArrayType
        );
        *self = Self::new(self.cell, self.repetitions.is_some());
        writer.close()
    }
}

/// Parquet keeps an unsigned number in the bits of a signed one.
fn integer(cell: Cell, value: Value<'_>) -> Option<i64> {
    match value {
        Value::Signed(number) => Some(number),
        Value::Unsigned(number) | Value::Address(number) => Some(number.cast_signed()),
        Value::Time(ticks) if cell == Cell::Microseconds => {
            ticks.nanoseconds().div_euclid(1000).try_into().ok()
        }
        Value::Time(ticks) | Value::Duration(ticks) => ticks.nanoseconds().try_into().ok(),
        _ => unreachable!("a column's shape is made from the fields that feed it"),
    }
}
