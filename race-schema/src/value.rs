//! The values of fields, and of a statement's arguments.

use std::fmt;

use crate::wire::Input;
use crate::{ByteOrder, EnumValue, Field, Layout, Shape, Ticks};

/// The value of a field, an argument, or an element of an array.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Value<'a> {
    /// A truth value.
    Bool(bool),
    /// A signed integer of up to 64 bits.
    Signed(i64),
    /// An unsigned integer of up to 64 bits.
    Unsigned(u64),
    /// A `float`.
    F32(f32),
    /// A `double`.
    F64(f64),
    /// Text, normally UTF-8. A struct's ends before its first zero byte.
    Text(&'a [u8]),
    /// A list, or an array of anything but characters.
    Array(Array<'a>),
    /// A signed integer of 128 bits.
    I128(i128),
    /// An unsigned integer of 128 bits.
    U128(u128),
    /// A Unicode character.
    Char(char),
    /// Bytes that are not text.
    Bytes(&'a [u8]),
    /// An optional that is empty, or a null pointer in the place of a string. An optional that has a
    /// value is that value. But if that is optional too, it is wrapped in an [`Array`] of one.
    Null,
    /// A pointer's value.
    Address(u64),
    /// A duration.
    Duration(Ticks<'a>),
    /// A point in time.
    Time(Ticks<'a>),
    /// A value of an enum.
    Enum(EnumValue<'a>),
    /// A fixed-point number.
    Decimal {
        /// The number without its point.
        units: i128,
        /// How many of its digits come after the point.
        scale: u8,
    },
    /// A record or a struct.
    Record(Fields<'a>),
}

impl Value<'_> {
    /// The value of an integer, unless it is a `u128`.
    pub fn integer(self) -> Option<i128> {
        match self {
            Self::Signed(number) => Some(number.into()),
            Self::Unsigned(number) => Some(number.into()),
            Self::I128(number) => Some(number),
            _ => None,
        }
    }
}

/// For people. Text is in quotes, with its control characters escaped.
impl fmt::Display for Value<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Bool(truth) => write!(f, "{truth}"),
            Self::Signed(number) => write!(f, "{number}"),
            Self::Unsigned(number) => write!(f, "{number}"),
            Self::I128(number) => write!(f, "{number}"),
            Self::U128(number) => write!(f, "{number}"),
            // Unlike `Display`, `Debug` does not spell out the zeros of 1e300.
            Self::F32(number) => write!(f, "{number:?}"),
            Self::F64(number) => write!(f, "{number:?}"),
            Self::Text(text) => write!(f, "{:?}", String::from_utf8_lossy(text)),
            Self::Char(character) => write!(f, "{character:?}"),
            Self::Bytes(bytes) => bytes.iter().try_for_each(|byte| write!(f, "{byte:02x}")),
            Self::Null => f.write_str("null"),
            Self::Address(address) => write!(f, "{address:#x}"),
            Self::Time(ticks) if let Some(time) = ticks.time() => write!(f, "{time}"),
            Self::Duration(ticks) | Self::Time(ticks) => write!(f, "{}ns", ticks.nanoseconds()),
            Self::Enum(EnumValue { name: Some(name), .. }) => f.write_str(name),
            Self::Enum(EnumValue { number, .. }) => write!(f, "{number}"),
            Self::Decimal { units, scale: 0 } => write!(f, "{units}"),
            Self::Decimal { units, scale } => {
                let (sign, scale) = (if units < 0 { "-" } else { "" }, usize::from(scale));
                let digits = format!("{:01$}", units.unsigned_abs(), scale + 1);
                let (whole, fraction) = digits.split_at(digits.len() - scale);
                write!(f, "{sign}{whole}.{fraction}")
            }
            Self::Array(array) => {
                f.write_str("[")?;
                for (index, element) in array.iter().enumerate() {
                    write!(f, "{}{element}", if index == 0 { "" } else { "," })?;
                }
                f.write_str("]")
            }
            Self::Record(fields) => {
                for (index, (field, value)) in fields.iter().enumerate() {
                    write!(f, "{}{}={value}", if index == 0 { '{' } else { ' ' }, field.name)?;
                }
                f.write_str("}")
            }
        }
    }
}

/// The elements of a list or an array.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Array<'a> {
    pub(crate) element: &'a Shape,
    pub(crate) count: u32,
    pub(crate) order: ByteOrder,
    pub(crate) bytes: &'a [u8],
}

impl<'a> Array<'a> {
    pub(crate) fn of_bytes(bytes: &'a [u8]) -> Self {
        Self { element: &Shape::U8, count: bytes.len() as u32, order: ByteOrder::Little, bytes }
    }

    /// The shape of each element.
    pub fn element(self) -> &'a Shape {
        self.element
    }

    /// The elements.
    pub fn iter(mut self) -> impl ExactSizeIterator<Item = Value<'a>> {
        (0..self.count).map(move |_| self.pop_first().unwrap_or(Value::Null))
    }

    /// Takes the first element off.
    pub fn pop_first(&mut self) -> Option<Value<'a>> {
        let mut input = Input(self.bytes);
        let value = self.element.read_nested(self.order, &mut input)?;
        (self.count, self.bytes) = (self.count - 1, input.0);
        Some(value)
    }
}

/// The fields of a record or a struct, and bytes that fit them.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Fields<'a> {
    pub(crate) fields: &'a [Field],
    pub(crate) order: ByteOrder,
    pub(crate) is_packed: bool,
    pub(crate) bytes: &'a [u8],
}

impl<'a> Fields<'a> {
    pub(crate) fn of_struct(layout: &'a Layout, bytes: &'a [u8]) -> Option<Self> {
        let &Layout { size_bytes, byte_order: order, ref fields } = layout;
        (bytes.len() == size_bytes as usize).then_some(Self {
            fields,
            order,
            is_packed: false,
            bytes,
        })
    }

    /// Each field with its value, in the declaration's order.
    pub fn iter(mut self) -> impl ExactSizeIterator<Item = (&'a Field, Value<'a>)> {
        self.fields.iter().map(move |field| (field, self.take(field)))
    }

    /// The value of the field that has this name.
    pub fn get(self, name: &str) -> Option<Value<'a>> {
        self.iter().find_map(|(field, value)| (field.name == name).then_some(value))
    }

    /// Takes the first field off.
    pub fn pop_first(&mut self) -> Option<(&'a Field, Value<'a>)> {
        let field = self.fields.split_off_first()?;
        Some((field, self.take(field)))
    }

    /// Only its size makes a struct fit, so a character in it that is not one reads as null.
    fn take(&mut self, field: &'a Field) -> Value<'a> {
        let mut input = Input(self.bytes.get(field.offset as usize..).unwrap_or_default());
        let value = field.shape.read_nested(self.order, &mut input);
        if self.is_packed {
            self.bytes = input.0;
        }
        value.unwrap_or(Value::Null)
    }
}
