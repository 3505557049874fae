//! One column of a Parquet file, and its share of the row group that is being gathered.

use std::sync::Arc;

use parquet::basic::{LogicalType, Repetition, TimeUnit, Type as Physical};
use parquet::data_type::{
    BoolType, ByteArray, ByteArrayType, DoubleType, FloatType, Int32Type, Int64Type,
};
use parquet::errors::Result;
use parquet::file::writer::SerializedColumnWriter;
use parquet::schema::types::{Type, TypePtr};
use racelog::schema::{Field, FieldKind, Shape, Value};

/// What a column's cells, or the elements of its lists, hold.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Cell {
    Bool,
    Integer { signed: bool, bits: i8 },
    F32,
    F64,
    Microseconds,
    Text,
    Binary,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct ColumnShape {
    pub cell: Cell,
    pub is_list: bool,
}

impl Cell {
    pub const I32: Self = Self::Integer { signed: true, bits: 32 };
    pub const I64: Self = Self::Integer { signed: true, bits: 64 };
    pub const U32: Self = Self::Integer { signed: false, bits: 32 };

    pub fn of(shape: &Shape) -> Self {
        use Shape::*;
        let integer =
            |signed| Self::Integer { signed, bits: 8 * shape.fixed_bytes().unwrap_or(8) as i8 };
        match shape {
            Bool => Self::Bool,
            I8 | I16 | I32 | I64 => integer(true),
            U8 | U16 | U32 | U64 | Address => integer(false),
            F32 => Self::F32,
            F64 => Self::F64,
            Char | CodePoint | Text | Formatted | I128 | U128 => Self::Text,
            Bytes => Self::Binary,
            Duration(_) => Self::I64,
            Time(_) => Self::Microseconds,
        }
    }

    pub const fn alone(self) -> ColumnShape {
        ColumnShape { cell: self, is_list: false }
    }
}

impl ColumnShape {
    pub fn of(field: &Field) -> Self {
        let shape = Shape::from_code(field.kind as u8).expect("each kind is a shape too");
        Self {
            cell: Cell::of(&shape),
            is_list: field.count.is_some() && field.kind != FieldKind::Char,
        }
    }

    /// The shape that holds the values of both, if they differ at most in width.
    pub fn merge(self, other: Self) -> Option<Self> {
        let cell = match (self.cell, other.cell) {
            _ if self.is_list != other.is_list => return None,
            (Cell::Integer { signed, bits }, Cell::Integer { signed: too, bits: more })
                if signed == too =>
            {
                Cell::Integer { signed, bits: bits.max(more) }
            }
            (Cell::F32, Cell::F64) | (Cell::F64, Cell::F32) => Cell::F64,
            (cell, same) if cell == same => cell,
            _ => return None,
        };
        Some(Self { cell, ..self })
    }
}

enum Values {
    Bool(Vec<bool>),
    I32(Vec<i32>),
    I64(Vec<i64>),
    F32(Vec<f32>),
    F64(Vec<f64>),
    Bytes(Vec<ByteArray>),
}

pub struct Column {
    name: String,
    shape: ColumnShape,
    values: Values,
    /// Parquet's definition levels: 0 for a null, 1 for a value, 2 for an element of a list.
    definitions: Vec<i16>,
    /// Its repetition levels, for lists only: 1 for an element that is not its list's first.
    repetitions: Vec<i16>,
    rows: usize,
}

impl Column {
    pub fn new(name: String, shape: ColumnShape) -> Self {
        let values = match shape.cell {
            Cell::Bool => Values::Bool(Vec::new()),
            Cell::Integer { bits: ..=32, .. } => Values::I32(Vec::new()),
            Cell::Integer { .. } | Cell::Microseconds => Values::I64(Vec::new()),
            Cell::F32 => Values::F32(Vec::new()),
            Cell::F64 => Values::F64(Vec::new()),
            Cell::Text | Cell::Binary => Values::Bytes(Vec::new()),
        };
        Self { name, shape, values, definitions: Vec::new(), repetitions: Vec::new(), rows: 0 }
    }

    pub fn schema(&self) -> Result<TypePtr> {
        let physical = match self.values {
            Values::Bool(_) => Physical::BOOLEAN,
            Values::I32(_) => Physical::INT32,
            Values::I64(_) => Physical::INT64,
            Values::F32(_) => Physical::FLOAT,
            Values::F64(_) => Physical::DOUBLE,
            Values::Bytes(_) => Physical::BYTE_ARRAY,
        };
        let logical = match self.shape.cell {
            Cell::Integer { signed, bits } => Some(LogicalType::integer(bits, signed)),
            Cell::Microseconds => Some(LogicalType::timestamp(true, TimeUnit::MICROS)),
            Cell::Text => Some(LogicalType::String),
            Cell::Bool | Cell::F32 | Cell::F64 | Cell::Binary => None,
        };
        let leaf = |name, repetition| {
            Type::primitive_type_builder(name, physical)
                .with_logical_type(logical)
                .with_repetition(repetition)
                .build()
        };
        if !self.shape.is_list {
            return leaf(&self.name, Repetition::OPTIONAL).map(Arc::new);
        }
        let group = |name, repetition, only: Type| {
            Type::group_type_builder(name)
                .with_repetition(repetition)
                .with_fields(vec![Arc::new(only)])
        };
        let list =
            group("list", Repetition::REPEATED, leaf("element", Repetition::REQUIRED)?).build()?;
        group(&self.name, Repetition::OPTIONAL, list)
            .with_logical_type(Some(LogicalType::List))
            .build()
            .map(Arc::new)
    }

    /// Sets this column's cell in a row, later than any that it has. Returns about how much memory that took.
    pub fn set(&mut self, row: usize, value: Value<'_>) -> usize {
        let text;
        let value = match value {
            Value::Address(address) => Value::Unsigned(address),
            Value::Bytes(bytes) => Value::Text(bytes),
            Value::Char(character) => {
                text = character.to_string();
                Value::Text(text.as_bytes())
            }
            Value::I128(_) | Value::U128(_) => {
                text = value.to_string();
                Value::Text(text.as_bytes())
            }
            Value::Duration(ticks) if let Ok(count) = ticks.nanoseconds().try_into() => {
                Value::Signed(count)
            }
            Value::Time(ticks)
                if let Ok(count) = ticks.nanoseconds().div_euclid(1000).try_into() =>
            {
                Value::Signed(count)
            }
            Value::Null | Value::Duration(_) | Value::Time(_) => return 0,
            other => other,
        };
        self.fill_with_nulls(row);
        self.rows += 1;
        let Value::Array(array) = value else {
            self.definitions.push(1);
            return self.push(value);
        };
        let mut bytes = 0;
        for (index, element) in array.iter().enumerate() {
            self.definitions.push(2);
            self.repetitions.push((index > 0).into());
            bytes += self.push(element) + 2 * size_of::<i16>();
        }
        bytes
    }

    fn push(&mut self, value: Value<'_>) -> usize {
        // Parquet keeps an unsigned number in the bits of a signed one.
        match (&mut self.values, value) {
            (Values::Bool(values), Value::Bool(value)) => values.push(value),
            (Values::I32(values), Value::Signed(value)) => values.push(value as i32),
            (Values::I32(values), Value::Unsigned(value)) => values.push(value as i32),
            (Values::I64(values), Value::Signed(value)) => values.push(value),
            (Values::I64(values), Value::Unsigned(value)) => values.push(value as i64),
            (Values::F32(values), Value::F32(value)) => values.push(value),
            (Values::F64(values), Value::F32(value)) => values.push(value.into()),
            (Values::F64(values), Value::F64(value)) => values.push(value),
            (Values::Bytes(values), Value::Text(bytes)) => {
                let is_text = self.shape.cell == Cell::Text;
                let owned = if is_text {
                    String::from_utf8_lossy(bytes).into_owned().into()
                } else {
                    bytes.to_vec()
                };
                values.push(ByteArray::from(owned));
                return bytes.len() + 2 * size_of::<ByteArray>();
            }
            _ => unreachable!("a column's shape is made from the fields that feed it"),
        }
        size_of::<i64>()
    }

    fn fill_with_nulls(&mut self, rows: usize) {
        let levels = self.definitions.len() + rows - self.rows;
        self.definitions.resize(levels, 0);
        if self.shape.is_list {
            self.repetitions.resize(levels, 0);
        }
        self.rows = rows;
    }

    /// Writes the column's part of a row group, and starts anew.
    pub fn write(&mut self, rows: usize, mut writer: SerializedColumnWriter<'_>) -> Result<()> {
        self.fill_with_nulls(rows);
        let (definitions, repetitions) =
            (Some(&self.definitions[..]), self.shape.is_list.then_some(&self.repetitions[..]));
        match &self.values {
            Values::Bool(values) => {
                writer.typed::<BoolType>().write_batch(values, definitions, repetitions)
            }
            Values::I32(values) => {
                writer.typed::<Int32Type>().write_batch(values, definitions, repetitions)
            }
            Values::I64(values) => {
                writer.typed::<Int64Type>().write_batch(values, definitions, repetitions)
            }
            Values::F32(values) => {
                writer.typed::<FloatType>().write_batch(values, definitions, repetitions)
            }
            Values::F64(values) => {
                writer.typed::<DoubleType>().write_batch(values, definitions, repetitions)
            }
            Values::Bytes(values) => {
                writer.typed::<ByteArrayType>().write_batch(values, definitions, repetitions)
            }
        }?;
        *self = Self::new(std::mem::take(&mut self.name), self.shape);
        writer.close()
    }
}
