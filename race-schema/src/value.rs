//! The values of a struct's fields and of a statement's arguments.

use std::fmt;

use crate::{ByteOrder, Field, FieldKind, Layout, Ticks};

/// A payload and the layout that it fits.
#[derive(Clone, Copy, Debug)]
pub struct Fields<'a> {
    layout: &'a Layout,
    payload: &'a [u8],
}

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
    /// An array of anything but characters.
    Array(Array<'a>),
    /// A signed integer of 128 bits.
    I128(i128),
    /// An unsigned integer of 128 bits.
    U128(u128),
    /// A Unicode character.
    Char(char),
    /// Bytes that are not text.
    Bytes(&'a [u8]),
    /// A null pointer in the place of a string.
    Null,
    /// A pointer's value.
    Address(u64),
    /// A duration.
    Duration(Ticks<'a>),
    /// A point in time.
    Time(Ticks<'a>),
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
            Self::Array(array) => {
                for (index, element) in array.iter().enumerate() {
                    write!(f, "{}{element}", if index == 0 { '[' } else { ',' })?;
                }
                f.write_str("]")
            }
        }
    }
}

/// The elements of a field that is an array.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Array<'a> {
    kind: FieldKind,
    byte_order: ByteOrder,
    bytes: &'a [u8],
}

impl<'a> Fields<'a> {
    /// The layout must be a declaration's, so that every field lies within its size.
    pub(crate) fn new(layout: &'a Layout, payload: &'a [u8]) -> Option<Self> {
        (payload.len() == layout.size_bytes as usize).then_some(Self { layout, payload })
    }

    /// Each field with its value, in the layout's order.
    pub fn iter(self) -> impl ExactSizeIterator<Item = (&'a Field, Value<'a>)> {
        self.layout.fields.iter().map(move |field| (field, self.value(field)))
    }

    /// The value of the field that has this name.
    pub fn get(self, name: &str) -> Option<Value<'a>> {
        self.layout.fields.iter().find(|field| field.name == name).map(|field| self.value(field))
    }

    fn value(self, field: &Field) -> Value<'a> {
        let bytes = &self.payload[field.offset as usize..][..field.size_bytes() as usize];
        let (kind, byte_order) = (field.kind, self.layout.byte_order);
        if field.count.is_some() && kind != FieldKind::Char {
            Value::Array(Array { kind, byte_order, bytes })
        } else {
            scalar(kind, byte_order, bytes)
        }
    }
}

impl<'a> Array<'a> {
    /// The elements.
    pub fn iter(self) -> impl ExactSizeIterator<Item = Value<'a>> {
        self.bytes
            .chunks_exact(self.kind.size_bytes())
            .map(move |bytes| scalar(self.kind, self.byte_order, bytes))
    }
}

fn scalar(kind: FieldKind, byte_order: ByteOrder, bytes: &[u8]) -> Value<'_> {
    let shift_in = |bits: u64, byte: &u8| bits << 8 | u64::from(*byte);
    let bits = || match byte_order {
        ByteOrder::Little => bytes.iter().rev().fold(0, shift_in),
        ByteOrder::Big => bytes.iter().fold(0, shift_in),
    };
    match kind {
        FieldKind::Bool => Value::Bool(bits() != 0),
        FieldKind::I8 => Value::Signed((bits() as i8).into()),
        FieldKind::I16 => Value::Signed((bits() as i16).into()),
        FieldKind::I32 => Value::Signed((bits() as i32).into()),
        FieldKind::I64 => Value::Signed(bits() as i64),
        FieldKind::U8 | FieldKind::U16 | FieldKind::U32 | FieldKind::U64 => Value::Unsigned(bits()),
        FieldKind::F32 => Value::F32(f32::from_bits(bits() as u32)),
        FieldKind::F64 => Value::F64(f64::from_bits(bits())),
        FieldKind::Char => {
            Value::Text(&bytes[..bytes.iter().position(|byte| *byte == 0).unwrap_or(bytes.len())])
        }
    }
}
