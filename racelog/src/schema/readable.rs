//! Reading an entry by name into the program's own types.

use std::any::TypeId;
use std::collections::VecDeque;
use std::time::{Duration, SystemTime};
use std::{borrow::Cow, rc::Rc, sync::Arc};

use arrayvec::ArrayVec;

use super::{Converted, Declaration, Mismatch, ShapeId, Shaped};
use crate::{Entry, Error, ErrorKind, Result, Time};

/// A type that entries can be [read](Entry::read) into. `#[derive(Record)]` implements it for a
/// type that borrows nothing, and [`record!`](crate::record) for one that has a `Default`.
pub trait Readable: Shaped + Sized {
    /// Takes a value off the front of what has been [converted](Declaration::convert) to its shape.
    fn take(converted: &mut &[u8]) -> Result<Self, Mismatch>;

    /// The same for a payload.
    fn from_payload(declaration: &Declaration, payload: &[u8]) -> Result<Self>
    where
        Self: 'static,
    {
        let mut converted = Converted::new();
        declaration
            .convert(payload, ShapeId::Type(TypeId::of::<Self>()), Self::shape, &mut converted)
            .and_then(|()| Self::take(&mut &converted[..]))
            .map_err(|mismatch| mismatch.into_error(declaration))
    }
}

impl Entry<'_> {
    /// The payload as a `T`, whichever version of the program wrote it. Fields are found by name, in
    /// any order. Unknown ones are skipped, a missing one takes its default, and a number may widen.
    /// Any other difference is an error that names the field.
    pub fn read<T: Readable + 'static>(&self) -> Result<T> {
        T::from_payload(self.declaration_to_read_by()?, self.payload())
    }

    fn declaration_to_read_by(&self) -> Result<&Declaration> {
        self.declaration().filter(|_| !self.is_delete()).ok_or_else(|| {
            let why = if self.is_delete() { "it is a delete" } else { "its type is not declared" };
            let message = format!("cannot read an entry of type {} by name: {why}", self.kind().0);
            Error::new(ErrorKind::InvalidArgument, message)
        })
    }
}

#[inline]
pub(super) fn take_bytes<const N: usize>(converted: &mut &[u8]) -> [u8; N] {
    let (bytes, rest) = converted.split_first_chunk().expect("it was converted to this shape");
    *converted = rest;
    *bytes
}

macro_rules! readable {
    ($([$($generics:tt)*] $type:ty: |$converted:ident| $take:expr;)+) => {$(
        impl<$($generics)*> Readable for $type {
            #[inline]
            fn take($converted: &mut &[u8]) -> Result<Self, Mismatch> {
                $take
            }
        }
    )+};
}

macro_rules! numbers {
    ($($number:ty),+) => { readable!($([] $number: |from| Ok(Self::from_le_bytes(take_bytes(from)));)+); };
}

numbers!(i8, i16, i32, i64, i128, u8, u16, u32, u64, u128, f32, f64);

readable! {
    [] isize: |from| i64::take(from)?.try_into().map_err(Mismatch::new);
    [] usize: |from| u64::take(from)?.try_into().map_err(Mismatch::new);
    [] bool: |from| Ok(u8::take(from)? != 0);
    [] char: |from| u32::take(from)?.try_into().map_err(Mismatch::new);
    [] Time: |from| i64::take(from).map(Time);
    [] Duration: |from| duration(i128::take(from)?).ok_or_else(out_of_range);
    [] SystemTime: |from| {
        let nanoseconds = i128::take(from)?;
        let go = if nanoseconds < 0 { SystemTime::checked_sub } else { SystemTime::checked_add };
        let time = duration(nanoseconds.saturating_abs()).and_then(|far| go(&Self::UNIX_EPOCH, far));
        time.ok_or_else(out_of_range)
    };
    [] String: |from| {
        let length = u32::take(from)? as usize;
        let bytes = from.split_off(..length).expect("it was converted to this shape");
        str::from_utf8(bytes).map(Self::from).map_err(Mismatch::new)
    };
    [] Box<str>: |from| String::take(from).map(Self::from);
    [] Arc<str>: |from| String::take(from).map(Self::from);
    [] Cow<'_, str>: |from| String::take(from).map(Self::from);

    [T: Readable] Option<T>: |from| bool::take(from)?.then(|| T::take(from)).transpose();
    [T: Readable] Vec<T>: |from| {
        let count = u32::take(from)? as usize;
        let mut all = Self::with_capacity(count);
        (0..count).try_for_each(|_| T::take(from).map(|element| all.push(element))).map(|()| all)
    };
    [T: Readable] VecDeque<T>: |from| Vec::take(from).map(Self::from);
    [T: Readable] Box<[T]>: |from| Vec::take(from).map(Self::from);
    [T: Readable, const N: usize] [T; N]: |from| {
        if N == 0 && u32::take(from)? > 0 {
            return Err(Mismatch::new("it has elements, and the array has none"));
        }
        let all: ArrayVec<T, N> = (0..N).map(|_| T::take(from)).collect::<Result<_, _>>()?;
        Ok(all.into_inner().ok().expect("it is full"))
    };
    [T: Readable] Box<T>: |from| T::take(from).map(Self::new);
    [T: Readable] Rc<T>: |from| T::take(from).map(Self::new);
    [T: Readable] Arc<T>: |from| T::take(from).map(Self::new);
}

fn duration(nanoseconds: i128) -> Option<Duration> {
    let nanoseconds = u128::try_from(nanoseconds).ok()?;
    (nanoseconds <= Duration::MAX.as_nanos()).then(|| Duration::from_nanos_u128(nanoseconds))
}

fn out_of_range() -> Mismatch {
    Mismatch::new("it is out of range")
}
