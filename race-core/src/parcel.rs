//! Values that travel through the queue in place of bytes: Dumpables, callbacks and messages.
//!
//! A parcel is a record of type [`PARCEL`] or [`DUMPABLE`], whose payload is a [`Label`] and then
//! the bytes of a closure. So sending one allocates nothing. The logger thread checks the record's
//! sum before it trusts the label's pointer, and recovery never follows it.
#![allow(unsafe_code)]

use std::{any::Any, sync::Arc};

use race_logfile::{Entry, HEADER_BYTES, Header, Offset, Time, Type};
use zerocopy::{FromBytes, Immutable, IntoBytes};

use crate::queue::{Queue, Slot};

/// A parcel whose loss in a crash loses nothing that was accepted.
pub const PARCEL: Type = Type(0xFFFF_FF00);
/// A parcel that holds an accepted entry.
pub const DUMPABLE: Type = Type(0xFFFF_FF01);

/// A large entity that is logged by reference: its fragments reach `writev` without a copy.
///
/// The value moves into the queue, and dropping it is its release. That happens exactly once: on
/// the logger thread after it is written or when the logger gives up, and on the caller's thread if
/// it is discarded or refused. To share the bytes meanwhile, hold them in an `Arc`.
pub trait Dumpable: Send + 'static {
    /// The payload's fragment number `index`, or `None` after the last. The answers must not change.
    fn fragment(&self, index: usize) -> Option<&[u8]>;

    /// Called on the logger thread once the entry is written. From then on it survives a crash.
    fn inform_offset(&mut self, offset: Offset) {
        let _ = offset;
    }
}

impl Dumpable for Vec<u8> {
    fn fragment(&self, index: usize) -> Option<&[u8]> {
        (index == 0).then_some(self)
    }
}

impl Dumpable for Arc<[u8]> {
    fn fragment(&self, index: usize) -> Option<&[u8]> {
        (index == 0).then_some(self)
    }
}

pub fn fragments(dumpable: &dyn Dumpable) -> impl Iterator<Item = &[u8]> + Clone {
    (0..).map_while(|index| dumpable.fragment(index))
}

pub type Callback = Box<dyn FnOnce(Offset) + Send>;

/// The size of the record that carries `value`.
pub fn size_bytes<T>(value: &T) -> u64 {
    (HEADER_BYTES + size_of::<Label>() + size_of_val(value)).next_multiple_of(8) as u64
}

pub enum Parcel {
    Dumpable(Box<dyn Dumpable>),
    /// Wants the offset of the entry that follows it.
    Callback(Callback),
    Message(Box<dyn Any + Send>),
    /// Holds the place of the loan with this serial number.
    Loan(u64, Option<Callback>),
}

/// What a parcel says of itself.
#[derive(Clone, Copy, Default, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub struct Label {
    /// The three words, unsealed, of the header of the entry that it stands for. Zeros if none.
    entry: [u64; 3],
    unpack: u64,
}

impl Label {
    pub fn of(payload: &[u8]) -> Self {
        Self::read_from_prefix(payload).map(|(label, _)| label).unwrap_or_default()
    }

    /// The header of the entry that the parcel stands for.
    pub fn entry(&self) -> Option<Header> {
        Some(Header::from_words(self.entry)).filter(Header::is_plausible)
    }
}

/// A parcel that is ready to be packed. `F` makes the [`Parcel`], on the logger thread.
pub struct Packing<'a, F> {
    header: Header,
    entry: Option<Header>,
    key: &'a [u8],
    make: F,
}

impl<'a, F: FnOnce() -> Parcel + Send + 'static> Packing<'a, F> {
    pub fn new(kind: Type, entry: Option<Header>, key: &'a [u8], make: F) -> Self {
        let header =
            Header::new(kind, Time(0), size_of::<Label>() + size_of::<F>(), Some(key.len()));
        Self { header, entry, key, make }
    }

    pub fn size(&self) -> u64 {
        self.header.size_bytes().into()
    }

    pub fn commit(self, mut slot: Slot<'_>) {
        /// # Safety
        /// `bytes` holds an `F`, which the caller gives up.
        unsafe fn unpack<F: FnOnce() -> Parcel>(bytes: *const u8) -> Parcel {
            // SAFETY: as the caller promises.
            unsafe { bytes.cast::<F>().read_unaligned()() }
        }
        let unpack: unsafe fn(*const u8) -> Parcel = unpack::<F>;
        let entry = self.entry.map(|header| header.unsealed()).unwrap_or_default();
        let (label, rest) = slot.body_mut().split_at_mut(size_of::<Label>());
        let (value, key) = rest.split_at_mut(size_of::<F>());
        label.copy_from_slice(Label { entry, unpack: unpack as usize as u64 }.as_bytes());
        key[..self.key.len()].copy_from_slice(self.key);
        // SAFETY: `value` has room for an `F`, and its padding is not read until it is frozen.
        unsafe {
            value.as_mut_ptr().cast::<F>().write_unaligned(self.make);
            crate::cpu::freeze(value.as_mut_ptr(), size_of::<F>());
        }
        slot.commit(&self.header);
    }
}

/// A parcel's record, once its sum has been checked.
pub struct Sealed<'a>(Entry<'a>);

impl<'a> Sealed<'a> {
    pub fn is_parcel(header: &Header) -> bool {
        header.kind.0 >= PARCEL.0
    }

    /// # Safety
    /// As for [`Queue::bytes`], of the record at `position` under `header`.
    pub unsafe fn check(queue: &'a Queue, position: u64, header: &Header) -> Option<Self> {
        // SAFETY: as the caller promises.
        let bytes = unsafe { queue.bytes(position, header.size_bytes() as usize) };
        let is_labelled = bytes.len() >= HEADER_BYTES + size_of::<Label>();
        Entry::parse(bytes, queue.binding(position)).filter(|_| is_labelled).map(Self)
    }

    pub fn entry(&self) -> Option<Header> {
        Label::of(self.0.payload).entry()
    }

    pub fn key(&self) -> &'a [u8] {
        self.0.key.unwrap_or_default()
    }

    /// # Safety
    /// No record is opened twice.
    pub unsafe fn open(&self) -> Parcel {
        let address =
            std::ptr::with_exposed_provenance::<()>(Label::of(self.0.payload).unpack as usize);
        // SAFETY: only `Packing::commit` makes records of these types, and this one's sum holds.
        // So the address is that of the `unpack` for the closure that follows the label.
        unsafe {
            let unpack = std::mem::transmute::<*const (), unsafe fn(*const u8) -> Parcel>(address);
            unpack(self.0.payload[size_of::<Label>()..].as_ptr())
        }
    }
}
