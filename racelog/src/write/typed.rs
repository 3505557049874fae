//! Appending records, under keys that may be numbers.

use std::ops::Deref;

use crate::schema::{KeyShape, NumberKey, Record};
use crate::{AppendError, Logger, Ticket, Type};

/// What a key can be given as: an integer, or a reference to text or bytes.
pub trait IntoKey {
    /// The key as it is stored.
    type Bytes: Deref<Target = [u8]>;

    /// The integer that it is, if any.
    fn integer_shape(&self) -> Option<KeyShape>;

    /// The key, for a type whose keys have this shape, if any.
    fn into_key(self, declared: Option<KeyShape>) -> Result<Self::Bytes, AppendError>;
}

/// An integer that the keys of a type can be declared as.
pub trait IntegerKey: IntoKey + TryFrom<i128> {
    /// Its shape.
    const SHAPE: KeyShape;
}

impl<'a, T: AsRef<[u8]> + ?Sized> IntoKey for &'a T {
    type Bytes = &'a [u8];

    #[inline(always)]
    fn integer_shape(&self) -> Option<KeyShape> {
        None
    }

    #[inline(always)]
    fn into_key(self, _: Option<KeyShape>) -> Result<&'a [u8], AppendError> {
        Ok(self.as_ref())
    }
}

impl IntoKey for NumberKey {
    type Bytes = Self;

    #[inline(always)]
    fn integer_shape(&self) -> Option<KeyShape> {
        Some(self.shape())
    }

    #[inline(always)]
    fn into_key(self, declared: Option<KeyShape>) -> Result<Self, AppendError> {
        declared.map_or(Some(self), |it| it.encode(self.number())).ok_or(AppendError::KeyMisfit)
    }
}

macro_rules! integers {
    ($($integer:ty),+) => {$(
        impl IntegerKey for $integer {
            const SHAPE: KeyShape = KeyShape::new(Self::MIN != 0, size_of::<Self>()).unwrap();
        }

        impl IntoKey for $integer {
            type Bytes = NumberKey;

            #[inline(always)]
            fn integer_shape(&self) -> Option<KeyShape> {
                Some(Self::SHAPE)
            }

            #[inline(always)]
            fn into_key(self, declared: Option<KeyShape>) -> Result<NumberKey, AppendError> {
                declared.unwrap_or(Self::SHAPE).encode(self as i128).ok_or(AppendError::KeyMisfit)
            }
        }
    )+};
}

integers!(i8, i16, i32, i64, isize, u8, u16, u32, u64, usize);

impl Logger {
    /// Appends a record.
    #[inline(always)]
    pub fn append_record(&self, kind: Type, record: &impl Record) -> Result<Ticket, AppendError> {
        record.append(self.entry(kind))
    }

    /// Appends a record that becomes the value of `key` in the state.
    #[inline(always)]
    pub fn put_record(
        &self,
        kind: Type,
        key: impl IntoKey,
        record: &impl Record,
    ) -> Result<Ticket, AppendError> {
        record.append(self.entry(kind).key(&self.key(kind, key)?))
    }

    /// Like [`delete`](Self::delete), for a key that may be a number.
    #[inline]
    pub fn delete_record(&self, kind: Type, key: impl IntoKey) -> Result<Ticket, AppendError> {
        self.delete(kind, &self.key(kind, key)?)
    }

    /// A key as the other calls take it. An integer is converted to the one that the type has
    /// [declared](Self::declare_key), if its value fits. Otherwise it is its own little-endian bytes.
    #[inline(always)]
    pub fn key<K: IntoKey>(&self, kind: Type, key: K) -> Result<K::Bytes, AppendError> {
        key.into_key(self.key_shape(kind))
    }

    /// The shape of a type's keys, if they are numbers.
    #[inline(always)]
    pub fn key_shape(&self, kind: Type) -> Option<KeyShape> {
        let (is_signed, size_bytes) = self.core.key_sizes().get(kind)?;
        KeyShape::new(is_signed, size_bytes)
    }
}
