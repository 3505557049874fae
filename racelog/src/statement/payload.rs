//! A statement's payload, and the Rust types that go into it unformatted.

use std::borrow::Cow;
use std::fmt::{self, Write};
use std::time::{Duration, SystemTime};
use std::{ptr::NonNull, rc::Rc, sync::Arc};

use arrayvec::ArrayVec;
use zerocopy::{Immutable, IntoBytes};

use crate::schema::{Shape, TickUnit};

const STACK_BYTES: usize = 1024;

/// A payload that is being put together. Only one of over 1 KiB allocates.
pub struct Payload {
    stack: ArrayVec<u8, STACK_BYTES>,
    /// All the bytes, once the stack has been too small. That is then kept full.
    heap: Vec<u8>,
}

impl Payload {
    /// Begins a statement of the calling thread's.
    #[inline(always)]
    pub fn new(logger: &crate::Logger) -> Self {
        let thread = logger.thread_id();
        let mut payload = Self { stack: ArrayVec::new(), heap: Vec::new() };
        thread.put(&mut payload);
        payload
    }

    /// Adds bytes.
    #[inline(always)]
    pub fn put(&mut self, bytes: &[u8]) {
        if self.stack.try_extend_from_slice(bytes).is_err() {
            self.put_on_heap(bytes);
        }
    }

    #[cold]
    fn put_on_heap(&mut self, bytes: &[u8]) {
        if self.heap.is_empty() {
            self.heap.extend_from_slice(&self.stack);
            self.stack.extend(std::iter::repeat_n(0, self.stack.remaining_capacity()));
        }
        self.heap.extend_from_slice(bytes);
    }

    /// A length of over 32 bits is cut, but no append takes such a payload.
    #[inline(always)]
    fn put_counted(&mut self, bytes: &[u8]) {
        self.put(&(bytes.len() as u32).to_le_bytes());
        match bytes.len() {
            _ if self.stack.remaining_capacity() < 16 => self.put(bytes),
            4..=8 => self.put_short::<4>(bytes),
            9..=16 => self.put_short::<8>(bytes),
            _ => self.put(bytes),
        }
    }

    /// Copies `N` to twice `N` bytes in two moves that overlap, which is much cheaper than a call.
    #[inline(always)]
    fn put_short<const N: usize>(&mut self, bytes: &[u8]) {
        let overlap = self.stack.len() + bytes.len() - N;
        _ = self.stack.try_extend_from_slice(&bytes[..N]);
        self.stack.truncate(overlap);
        _ = self.stack.try_extend_from_slice(&bytes[bytes.len() - N..][..N]);
    }

    /// Formats a value on the spot. If its formatter fails, what it wrote until then is kept.
    pub fn put_formatted(&mut self, value: fmt::Arguments<'_>) {
        self.put(&[0; size_of::<u32>()]);
        let start = self.bytes().len();
        _ = self.write_fmt(value);
        let (before, text) = self.bytes().split_at_mut(start);
        before[start - size_of::<u32>()..].copy_from_slice(&(text.len() as u32).to_le_bytes());
    }

    #[inline(always)]
    pub(super) fn bytes(&mut self) -> &mut [u8] {
        if self.heap.is_empty() { &mut self.stack } else { &mut self.heap }
    }
}

impl Write for Payload {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.put(text.as_bytes());
        Ok(())
    }
}

/// A type whose values are recorded as they are, for readers to format.
pub trait Deferred {
    /// With [`Shape::Formatted`], the type is formatted on the spot after all.
    const SHAPE: &'static Shape;

    /// Adds the value, as its shape is stored.
    fn put(&self, payload: &mut Payload);
}

macro_rules! deferred {
    ($([$($generics:tt)*] $type:ty: $shape:expr, |$value:ident, $payload:ident| $put:expr;)+) => {$(
        impl<$($generics)*> Deferred for $type {
            const SHAPE: &'static Shape = $shape;

            #[inline(always)]
            fn put(&self, $payload: &mut Payload) {
                let $value = self;
                $put
            }
        }
    )+};
}

macro_rules! numbers {
    ($($number:ty as $stored:ty: $shape:ident),+) => {
        deferred!($([] $number: &Shape::$shape, |it, to| to.put(&(*it as $stored).to_le_bytes());)+);
    };
}

numbers!(i8 as i8: I8, i16 as i16: I16, i32 as i32: I32, i64 as i64: I64, i128 as i128: I128);
numbers!(u8 as u8: U8, u16 as u16: U16, u32 as u32: U32, u64 as u64: U64, u128 as u128: U128);
numbers!(isize as i64: I64, usize as u64: U64, f32 as f32: F32, f64 as f64: F64);
numbers!(bool as u8: Bool, char as u32: CodePoint);

const NANOSECONDS: TickUnit = TickUnit::WIDE_NANOSECONDS;

deferred! {
    [] str: &Shape::Text, |it, to| to.put_counted(it.as_bytes());
    [] String: &Shape::Text, |it, to| to.put_counted(it.as_bytes());
    [] Duration: &Shape::Duration(NANOSECONDS), |it, to| it.as_nanos().put(to);
    [] SystemTime: &Shape::Time(NANOSECONDS), |it, to| since_1970(it).put(to);

    [T: Element] [T]: T::SHAPE_OF_MANY, |it, to| to.put_counted(it.as_bytes());
    [T: Element] Vec<T>: T::SHAPE_OF_MANY, |it, to| it[..].put(to);
    [T: Element, const N: usize] [T; N]: T::SHAPE_OF_MANY, |it, to| it[..].put(to);

    [T] *const T: &Shape::Address, |it, to| it.addr().put(to);
    [T] *mut T: &Shape::Address, |it, to| it.addr().put(to);
    [T] NonNull<T>: &Shape::Address, |it, to| it.as_ptr().put(to);

    [T: Deferred + ?Sized] &T: T::SHAPE, |it, to| T::put(it, to);
    [T: Deferred + ?Sized] &mut T: T::SHAPE, |it, to| T::put(it, to);
    [T: Deferred + ?Sized] Box<T>: T::SHAPE, |it, to| T::put(it, to);
    [T: Deferred + ?Sized] Rc<T>: T::SHAPE, |it, to| T::put(it, to);
    [T: Deferred + ?Sized] Arc<T>: T::SHAPE, |it, to| T::put(it, to);
    [] Cow<'_, str>: &Shape::Text, |it, to| str::put(it, to);
}

fn since_1970(time: &SystemTime) -> i128 {
    match time.duration_since(SystemTime::UNIX_EPOCH) {
        Ok(after) => after.as_nanos() as i128,
        Err(before) => -(before.duration().as_nanos() as i128),
    }
}

/// An element of a slice. Only bytes are deferred, but were `u8` the only type to have this trait,
/// the compiler would conclude from a statement that `vec![1, 2]` holds bytes.
pub trait Element: IntoBytes + Immutable {
    const SHAPE_OF_MANY: &'static Shape = &Shape::Formatted;
}

impl Element for u8 {
    const SHAPE_OF_MANY: &'static Shape = &Shape::Bytes;
}

macro_rules! elements {
    ($($integer:ty),+) => { $(impl Element for $integer {})+ };
}

elements!(i8, i16, i32, i64, i128, isize, u16, u32, u64, u128, usize);

/// A type whose `{:p}` is one address.
pub trait Thin {
    fn address(&self) -> usize;
}

macro_rules! thin {
    ($($pointer:ty: |$value:ident| $address:expr;)+) => {$(
        impl<T> Thin for $pointer {
            #[inline(always)]
            fn address(&self) -> usize {
                let $value = self;
                $address
            }
        }
    )+};
}

thin! {
    *const T: |it| it.addr();
    *mut T: |it| it.addr();
    NonNull<T>: |it| it.addr().get();
    &T: |it| std::ptr::from_ref::<T>(it).addr();
}
