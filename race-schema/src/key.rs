//! Keys that are numbers.

use std::ops::Deref;

use crate::Shape;

/// The integer that the keys of a type are. It is stored little-endian.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(
    feature = "json",
    derive(serde::Serialize, serde::Deserialize),
    serde(rename_all = "lowercase")
)]
#[repr(u8)]
#[allow(missing_docs, reason = "they are Rust's types of the same names")]
pub enum KeyShape {
    I8 = 0x81,
    I16 = 0x82,
    I32 = 0x84,
    I64 = 0x88,
    U8 = 1,
    U16 = 2,
    U32 = 4,
    U64 = 8,
}

/// The bit of a [`KeyShape`] that says that it is signed. The others are its size.
const SIGNED: u8 = 0x80;

impl KeyShape {
    /// The key of this size, if there is one.
    #[inline]
    pub const fn new(is_signed: bool, size_bytes: usize) -> Option<Self> {
        Some(match (is_signed, size_bytes) {
            (true, 1) => Self::I8,
            (true, 2) => Self::I16,
            (true, 4) => Self::I32,
            (true, 8) => Self::I64,
            (false, 1) => Self::U8,
            (false, 2) => Self::U16,
            (false, 4) => Self::U32,
            (false, 8) => Self::U64,
            _ => return None,
        })
    }

    pub(crate) fn of(shape: &Shape) -> Option<Self> {
        Self::new(*shape.range()?.start() < 0, shape.fixed_bytes()?)
    }

    /// The same as the shape of a value.
    pub fn shape(self) -> Shape {
        Shape::integer(self.is_signed(), self.size_bytes()).expect("each key is an integer")
    }

    /// Whether it can be negative.
    #[inline]
    pub const fn is_signed(self) -> bool {
        self as u8 & SIGNED != 0
    }

    /// The length of each key.
    #[inline]
    pub const fn size_bytes(self) -> usize {
        (self as u8 & !SIGNED) as usize
    }

    /// The key that stands for a number, if the number is in range.
    #[inline]
    pub fn encode(self, number: i128) -> Option<NumberKey> {
        let key = NumberKey { bytes: (number as u64).to_le_bytes(), shape: self };
        (self.extend(number as u64) == number).then_some(key)
    }

    /// The number that a key stands for, if it has the right length.
    pub fn decode(self, key: &[u8]) -> Option<i128> {
        let bits = || key.iter().rfold(0, |bits, &byte| bits << 8 | u64::from(byte));
        (key.len() == self.size_bytes()).then(|| self.extend(bits()))
    }

    /// A key of this shape, if it has the right length.
    pub fn number_key(self, key: &[u8]) -> Option<NumberKey> {
        self.encode(self.decode(key)?)
    }

    /// The number in as many of the low bits as a key has.
    #[inline]
    fn extend(self, bits: u64) -> i128 {
        let unused = 64 - 8 * self.size_bytes();
        match self.is_signed() {
            true => ((bits << unused).cast_signed() >> unused).into(),
            false => (bits << unused >> unused).into(),
        }
    }
}

/// A number as the bytes of a key.
#[derive(Clone, Copy, Debug)]
pub struct NumberKey {
    bytes: [u8; 8],
    shape: KeyShape,
}

impl NumberKey {
    /// The integer that it is.
    #[inline]
    pub fn shape(self) -> KeyShape {
        self.shape
    }

    /// Its value.
    #[inline]
    pub fn number(self) -> i128 {
        self.shape.extend(u64::from_le_bytes(self.bytes))
    }
}

impl Deref for NumberKey {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        &self.bytes[..self.shape.size_bytes()]
    }
}
