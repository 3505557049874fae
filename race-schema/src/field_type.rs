//! The Rust types that a struct's fields can have.

use crate::{Field, FieldKind};

/// What a field of a recorded struct can be: a [`Scalar`], an array of them, or [`Chars`].
pub trait FieldType: Copy {
    /// Its kind, or that of its elements.
    const KIND: FieldKind;
    /// The number of elements, if it is an array.
    const COUNT: Option<u32>;

    /// Writes the value at the start of `bytes`, in this machine's byte order.
    fn store(self, bytes: &mut [u8]);
}

/// A number or a `bool`.
pub trait Scalar: FieldType {}

/// A string of fixed size, like C's `char[N]`. Zero bytes fill what the text leaves.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(transparent)]
pub struct Chars<const N: usize>(pub [u8; N]);

impl<const N: usize> Chars<N> {
    /// `None` if the text is longer than `N` bytes.
    pub fn new(text: &str) -> Option<Self> {
        let mut bytes = [0; N];
        bytes.get_mut(..text.len())?.copy_from_slice(text.as_bytes());
        Some(Self(bytes))
    }
}

impl Field {
    /// The field that `get` reads. `get` is not called: it lets a macro name the field's type.
    #[doc(hidden)]
    pub fn of<R, T: FieldType>(name: &str, offset: u32, _get: fn(&R) -> T) -> Self {
        Self { name: name.into(), kind: T::KIND, offset, count: T::COUNT }
    }
}

macro_rules! numbers {
    ($($number:ty => $kind:expr),+) => {$(
        impl Scalar for $number {}

        impl FieldType for $number {
            const KIND: FieldKind = { use FieldKind::*; $kind };
            const COUNT: Option<u32> = None;

            #[inline]
            fn store(self, bytes: &mut [u8]) {
                bytes[..size_of::<Self>()].copy_from_slice(&self.to_ne_bytes());
            }
        }
    )+};
}

numbers!(i8 => I8, i16 => I16, i32 => I32, i64 => I64, isize => if isize::BITS == 64 { I64 } else { I32 });
numbers!(u8 => U8, u16 => U16, u32 => U32, u64 => U64, usize => if usize::BITS == 64 { U64 } else { U32 });
numbers!(f32 => F32, f64 => F64);

impl Scalar for bool {}

impl FieldType for bool {
    const KIND: FieldKind = FieldKind::Bool;
    const COUNT: Option<u32> = None;

    #[inline]
    fn store(self, bytes: &mut [u8]) {
        bytes[0] = self.into();
    }
}

impl<T: Scalar, const N: usize> FieldType for [T; N] {
    const KIND: FieldKind = T::KIND;
    const COUNT: Option<u32> = Some(N as u32);

    fn store(self, bytes: &mut [u8]) {
        for (element, place) in self.into_iter().zip(bytes.chunks_exact_mut(size_of::<T>())) {
            element.store(place);
        }
    }
}

impl<const N: usize> FieldType for Chars<N> {
    const KIND: FieldKind = FieldKind::Char;
    const COUNT: Option<u32> = Some(N as u32);

    fn store(self, bytes: &mut [u8]) {
        bytes[..N].copy_from_slice(&self.0);
    }
}
