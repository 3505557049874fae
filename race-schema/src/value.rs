//! The values of a struct's fields.

use crate::{ByteOrder, Field, FieldKind, Layout};

/// A payload and the layout that it fits.
#[derive(Clone, Copy, Debug)]
pub struct Fields<'a> {
    layout: &'a Layout,
    payload: &'a [u8],
}

/// The value of a field, or of an element of an array.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Value<'a> {
    /// A truth value.
    Bool(bool),
    /// A signed integer of any width.
    Signed(i64),
    /// An unsigned integer of any width.
    Unsigned(u64),
    /// A `float`.
    F32(f32),
    /// A `double`.
    F64(f64),
    /// Characters, up to the first zero byte.
    Text(&'a [u8]),
    /// An array of anything but characters.
    Array(Array<'a>),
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
