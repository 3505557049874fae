//! A statement's payload, and the pointers that go into it as addresses.

use std::fmt::{self, Write};
use std::ptr::NonNull;

use arrayvec::ArrayVec;

use crate::schema::ValueOutput;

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
        payload.put(&thread.to_le_bytes());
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

impl ValueOutput for Payload {
    #[inline(always)]
    fn write(&mut self, bytes: &[u8]) {
        self.put(bytes);
    }

    #[inline(always)]
    fn write_run(&mut self, bytes: &[u8]) {
        match bytes.len() {
            _ if self.stack.remaining_capacity() < 16 => self.put(bytes),
            4..=8 => self.put_short::<4>(bytes),
            9..=16 => self.put_short::<8>(bytes),
            _ => self.put(bytes),
        }
    }
}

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
