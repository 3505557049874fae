//! The Rust types that have a shape, and so can be fields of records and arguments of statements.

use std::borrow::Cow;
use std::collections::VecDeque;
use std::time::{Duration, SystemTime};
use std::{rc::Rc, sync::Arc};

use zerocopy::IntoBytes;

use super::{Shape, TickUnit};
use crate::Time;

/// Where values are stored, one after another.
pub trait ValueOutput {
    /// Adds bytes.
    fn write(&mut self, bytes: &[u8]);

    /// The same for bytes whose length the compiler does not know, and which are often few.
    #[inline(always)]
    fn write_run(&mut self, bytes: &[u8]) {
        self.write(bytes);
    }
}

/// It is filled from the front, and must have room.
impl ValueOutput for &mut [u8] {
    #[inline(always)]
    fn write(&mut self, bytes: &[u8]) {
        let (filled, rest) = std::mem::take(self).split_at_mut(bytes.len());
        filled.copy_from_slice(bytes);
        *self = rest;
    }
}

/// It only counts the bytes.
impl ValueOutput for usize {
    #[inline(always)]
    fn write(&mut self, bytes: &[u8]) {
        *self += bytes.len();
    }
}

/// A type whose values are recorded as they are, for readers to decode. `#[derive(Record)]`
/// implements it.
pub trait Shaped {
    /// The size of every value as it is stored, if they are all alike.
    const FIXED_BYTES: Option<usize>;
    /// How many records, lists and options lie within one another in it.
    const DEPTH: usize = 0;
    /// Whether its formats other than `Debug` are the program's own, which readers cannot follow.
    const HAS_OWN_FORMATS: bool = false;

    /// Its shape.
    fn shape() -> Shape;

    /// Adds the value, as its shape is stored.
    fn store(&self, out: &mut impl ValueOutput);

    #[doc(hidden)]
    fn list_shape() -> Shape {
        Shape::List(Self::shape().into())
    }

    #[doc(hidden)]
    #[inline(always)]
    fn store_each(all: &[Self], out: &mut impl ValueOutput)
    where
        Self: Sized,
    {
        all.iter().for_each(|each| each.store(out));
    }
}

macro_rules! numbers {
    ($($number:ty as $stored:ty: $shape:ident $(or $list:ident)?),+) => {$(
        impl Shaped for $number {
            const FIXED_BYTES: Option<usize> = Some(size_of::<$stored>());

            fn shape() -> Shape {
                Shape::$shape
            }

            $(fn list_shape() -> Shape {
                Shape::$list
            })?

            #[inline(always)]
            fn store(&self, out: &mut impl ValueOutput) {
                out.write(&(*self as $stored).to_le_bytes());
            }

            #[inline(always)]
            fn store_each(all: &[Self], out: &mut impl ValueOutput) {
                if cfg!(target_endian = "little") && size_of::<Self>() == size_of::<$stored>() {
                    out.write_run(all.as_bytes());
                } else {
                    all.iter().for_each(|each| each.store(out));
                }
            }
        }
    )+};
}

numbers!(i8 as i8: I8, i16 as i16: I16, i32 as i32: I32, i64 as i64: I64, i128 as i128: I128);
numbers!(u16 as u16: U16, u32 as u32: U32, u64 as u64: U64, u128 as u128: U128);
numbers!(isize as i64: I64, usize as u64: U64, f32 as f32: F32, f64 as f64: F64);
numbers!(u8 as u8: U8 or Bytes, bool as u8: Bool, char as u32: CodePoint);

macro_rules! shaped {
    ($([$($generics:tt)*] $type:ty: $fixed_bytes:expr, $depth:expr, $shape:expr, |$value:ident, $out:ident| $store:expr;)+) => {$(
        impl<$($generics)*> Shaped for $type {
            const FIXED_BYTES: Option<usize> = $fixed_bytes;
            const DEPTH: usize = $depth;

            fn shape() -> Shape {
                $shape
            }

            #[inline(always)]
            fn store(&self, $out: &mut impl ValueOutput) {
                let $value = self;
                $store
            }
        }
    )+};
}

const WIDE: TickUnit = TickUnit::WIDE_NANOSECONDS;

shaped! {
    [] str: None, 0, Shape::Text, |it, out| it.as_bytes().store(out);
    [] String: None, 0, Shape::Text, |it, out| it.as_bytes().store(out);
    [] Duration: Some(16), 0, Shape::Duration(WIDE), |it, out| it.as_nanos().store(out);
    [] SystemTime: Some(16), 0, Shape::Time(WIDE), |it, out| since_1970(it).store(out);
    [] Time: Some(8), 0, Shape::Time(TickUnit::NANOSECONDS), |it, out| it.0.store(out);

    [T: Shaped] Vec<T>: None, T::DEPTH + 1, T::list_shape(), |it, out| it[..].store(out);
    [T: Shaped] [T]: None, T::DEPTH + 1, T::list_shape(), |it, out| {
        store_count(it.len(), out);
        T::store_each(it, out);
    };
    [T: Shaped] VecDeque<T>: None, T::DEPTH + 1, T::list_shape(), |it, out| {
        store_count(it.len(), out);
        <[_; 2]>::from(it.as_slices()).iter().for_each(|half| T::store_each(half, out));
    };
    // No shape has a size of zero, so an array without elements is an empty list.
    [T: Shaped, const N: usize] [T; N]:
        match T::FIXED_BYTES { Some(each) if N > 0 => Some(N * each), _ => None },
        T::DEPTH + 1,
        if N > 0 { Shape::Array(T::shape().into(), N as u32) } else { T::list_shape() },
        |it, out| if N > 0 { T::store_each(it, out) } else { it[..].store(out) };
    [T: Shaped] Option<T>: None, T::DEPTH + 1, Shape::Optional(T::shape().into()), |it, out| {
        it.is_some().store(out);
        it.iter().for_each(|value| value.store(out));
    };
}

/// A count of over 32 bits is cut, but no append takes such a payload.
#[inline(always)]
fn store_count(count: usize, out: &mut impl ValueOutput) {
    (count as u32).store(out);
}

fn since_1970(time: &SystemTime) -> i128 {
    match time.duration_since(SystemTime::UNIX_EPOCH) {
        Ok(after) => after.as_nanos() as i128,
        Err(before) => -(before.duration().as_nanos() as i128),
    }
}

/// These pointers are followed. A raw one has no shape.
macro_rules! followed {
    ($($pointer:ty $(: $bound:ident)?),+) => {$(
        impl<T: Shaped + ?Sized $(+ $bound)?> Shaped for $pointer {
            const FIXED_BYTES: Option<usize> = T::FIXED_BYTES;
            const DEPTH: usize = T::DEPTH;
            const HAS_OWN_FORMATS: bool = T::HAS_OWN_FORMATS;

            fn shape() -> Shape {
                T::shape()
            }

            #[inline(always)]
            fn store(&self, out: &mut impl ValueOutput) {
                T::store(self, out);
            }
        }
    )+};
}

followed!(&T, &mut T, Box<T>, Rc<T>, Arc<T>, Cow<'_, T>: ToOwned);
