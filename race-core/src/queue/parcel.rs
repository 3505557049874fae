//! Values that travel through the queue in place of bytes: Dumpables, callbacks and messages.
//!
//! A parcel has a record of type [`PARCEL`] or [`DUMPABLE`] in the queue, which holds its place in
//! the order and tells recovery what it stood for. Other processes may be able to write that file,
//! so the value itself goes through [`super::parcel_ring`]. Sending one allocates nothing.

use std::{any::Any, sync::Arc};

use race_logfile::{HEADER_BYTES, Header, Offset, Time, Type};
use zerocopy::IntoBytes;

use super::{Slot, parcel_ring::OVERHEAD_BYTES};
use crate::AppendError;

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

/// What a parcel's record takes besides room for its key and its value.
const BASE_BYTES: usize = 56;
const _: () = assert!(BASE_BYTES >= 2 * HEADER_BYTES && BASE_BYTES >= OVERHEAD_BYTES);

/// The size of the record that stands for `value`.
pub fn size_bytes<T>(value: &T) -> u64 {
    (BASE_BYTES + size_of_val(value)).next_multiple_of(8) as u64
}

pub fn is_parcel(header: &Header) -> bool {
    header.kind >= PARCEL
}

/// Whether a record stands for an accepted entry of the application's.
pub fn is_counted(header: &Header) -> bool {
    !header.kind.is_own() || header.kind == DUMPABLE
}

/// The header of the entry that a parcel stands for. The record's payload begins with its three
/// words, unsealed, or with zeros if there is none.
pub fn entry_of(payload: &[u8]) -> Option<Header> {
    Header::words(payload).map(Header::from_words).filter(Header::is_plausible)
}

pub enum Parcel {
    Dumpable(Box<dyn Dumpable>),
    /// Wants the offset of the entry that follows it.
    Callback(Callback),
    Message(Box<dyn Any + Send>),
    /// Holds the place of the loan with this serial number.
    Loan(u64, Option<Callback>),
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
        let payload_bytes = BASE_BYTES - HEADER_BYTES + size_of::<F>() + key.len();
        let header = Header::new(kind, Time(0), payload_bytes, None);
        Self { header, entry, key, make }
    }

    pub fn size(&self) -> u64 {
        self.header.size_bytes().into()
    }

    pub fn commit(self, mut slot: Slot<'_>) -> Result<(), AppendError> {
        if !slot.queue.parcels.push(slot.range(), self.entry, self.key, self.make) {
            return Err(AppendError::Stopped);
        }
        let entry = self.entry.map(|header| header.unsealed()).unwrap_or_default();
        slot.body_mut()[..HEADER_BYTES].copy_from_slice(entry.as_bytes());
        slot.commit(&self.header);
        Ok(())
    }
}
