//! Holds parcels' values on their way to the logger thread, in memory that no other process can
//! write. It is a second ring with cursors of its own, so nothing in the queue's file can make two
//! values overlap, or have one read twice or from the middle.
//!
//! A value takes as many bytes here as its record does in the queue. It comes after that record is
//! claimed and goes before it is released, so a ring of the queue's size has room.

use std::collections::VecDeque;
use std::sync::{Arc, atomic::AtomicU64};
use std::{io, ops::Range, ptr::null_mut, slice};

use crossbeam_utils::CachePadded;
use race_logfile::Header;
use rustix::mm::{self, Advice, MapFlags, ProtFlags};

use super::ring::{Cursors, FirstWord, Memory, Position, Refusal, Ring};
use super::{Queue, parcel::Parcel};
use crate::sys::threads::shielded;

/// Follows a record's first word, which is its size. The key and the closure come next.
#[derive(Clone, Copy)]
struct Prefix {
    position: Position,
    entry: Header,
    has_entry: bool,
    key_bytes: u16,
    unpack: unsafe fn(*const u8) -> Parcel,
}

/// What a record takes besides its key and its closure.
pub const OVERHEAD_BYTES: usize = 8 + size_of::<Prefix>();

/// Anonymous memory of twice the capacity: a record runs on past the end instead of wrapping. A
/// page is resident only once a parcel has used it.
struct Private {
    base: *mut u8,
    capacity: usize,
    cursors: CachePadded<Cursors>,
}

// SAFETY: the memory is reached under the ring's protocol, and the values in it are `Send`.
unsafe impl Send for Private {}
// SAFETY: as above.
unsafe impl Sync for Private {}

impl Private {
    fn address(&self, position: Position) -> *mut u8 {
        self.base.wrapping_add(position.0 as usize & (self.capacity - 8))
    }
}

impl Memory for Private {
    fn capacity(&self) -> u64 {
        self.capacity as u64
    }

    fn cursors(&self) -> &Cursors {
        &self.cursors
    }

    fn word(&self, position: Position) -> &AtomicU64 {
        // SAFETY: the address is mapped for as long as `self` lives, and aligned by the mask.
        unsafe { &*self.address(position).cast() }
    }
}

impl Drop for Private {
    fn drop(&mut self) {
        // SAFETY: the range is ours, and every reference into it borrowed `self`.
        let _ = unsafe { mm::munmap(self.base.cast(), 2 * self.capacity) };
    }
}

/// The producers' end of the ring.
pub struct ParcelRing {
    ring: Arc<Ring<Private>>,
}

impl ParcelRing {
    /// `capacity` is the queue's.
    pub fn new(capacity: usize) -> io::Result<(Self, Inbox)> {
        let access = ProtFlags::READ | ProtFlags::WRITE;
        let flags = MapFlags::PRIVATE | MapFlags::NORESERVE;
        // SAFETY: the kernel picks an address that is free.
        let base = unsafe { mm::mmap_anonymous(null_mut(), 2 * capacity, access, flags) }?;
        // SAFETY: the advice changes no byte. It keeps a single parcel from costing 2 MiB.
        let _ = unsafe { mm::madvise(base, 2 * capacity, Advice::LinuxNoHugepage) };
        let memory = Private { base: base.cast(), capacity, cursors: CachePadded::default() };
        let ring = Arc::new(Ring::new(memory));
        let inbox = Inbox { ring: Arc::clone(&ring), head: Position(0), sorted: VecDeque::new() };
        Ok((Self { ring }, inbox))
    }

    /// Stores the value of the queue's `record`. There is no room, and the answer is false, only
    /// if a scribble has led the logger thread past parcels.
    pub fn push<F>(
        &self,
        record: Range<Position>,
        entry: Option<Header>,
        key: &[u8],
        make: F,
    ) -> bool
    where
        F: FnOnce() -> Parcel + Send + 'static,
    {
        /// # Safety
        /// `bytes` holds an `F`, which the caller gives up.
        unsafe fn unpack<F: FnOnce() -> Parcel>(bytes: *const u8) -> Parcel {
            // SAFETY: as the caller promises.
            unsafe { bytes.cast::<F>().read_unaligned()() }
        }
        let size = record.end - record.start;
        assert!(OVERHEAD_BYTES + key.len() + size_of::<F>() <= size as usize);
        let prefix = Prefix {
            position: record.start,
            entry: entry.unwrap_or_default(),
            has_entry: entry.is_some(),
            key_bytes: key.len() as u16,
            unpack: unpack::<F>,
        };
        let at = loop {
            match self.ring.claim(size, 0, 0) {
                Ok(at) => break at,
                Err(Refusal::Raced) => std::hint::spin_loop(),
                Err(Refusal::Blocked(_)) => return false,
            }
        };
        let start = self.ring.memory().address(at);
        // SAFETY: the claim is ours, aligned to 8, and has room for all three.
        unsafe {
            start.add(8).cast::<Prefix>().write(prefix);
            let rest = start.add(OVERHEAD_BYTES);
            rest.copy_from_nonoverlapping(key.as_ptr(), key.len());
            rest.add(prefix.key_bytes.into()).cast::<F>().write_unaligned(make);
        }
        self.ring.commit(at, size);
        true
    }
}

/// A parcel that has reached the logger thread.
pub struct Delivery {
    /// Its record in the queue.
    pub record: Range<Position>,
    /// The header and the key of the entry that it stands for.
    pub entry: Option<Header>,
    pub key: Vec<u8>,
    pub parcel: Parcel,
}

impl Delivery {
    /// Drops a parcel that will not be written.
    pub fn release(self, queue: &Queue) {
        match (self.parcel, self.entry) {
            (Parcel::Dumpable(value), Some(header)) => queue.release_dumpable(&header, value),
            (other, _) => shielded(|| drop(other)),
        }
    }
}

/// Why there is no parcel to be had.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Missing {
    /// A producer is still storing the next one.
    Pending,
    /// The ring is empty.
    Absent,
}

/// The logger thread's end of the ring. Producers may store their values in another order than
/// they claimed their records, so it sorts them.
pub struct Inbox {
    ring: Arc<Ring<Private>>,
    head: Position,
    sorted: VecDeque<Delivery>,
}

impl Inbox {
    /// Receives parcels until the earliest is at or before `position`, and shows that one.
    pub fn seek(&mut self, position: Position) -> Result<&Delivery, Missing> {
        while self.sorted.front().is_none_or(|first| first.record.start > position) {
            self.receive()?;
        }
        Ok(&self.sorted[0])
    }

    /// Takes the earliest parcel that has been received.
    pub fn take(&mut self) -> Option<Delivery> {
        self.sorted.pop_front()
    }

    /// Moves one parcel out of the ring.
    pub fn receive(&mut self) -> Result<(), Missing> {
        let ring = &self.ring;
        if self.head == ring.tail() {
            return Err(Missing::Absent);
        }
        let FirstWord::Committed(size) = ring.peek(self.head) else { return Err(Missing::Pending) };
        let start = ring.memory().address(self.head);
        // SAFETY: `push` committed this record, and it is read this once.
        let delivery = unsafe {
            let prefix = start.add(8).cast::<Prefix>().read();
            let (rest, key_bytes) = (start.add(OVERHEAD_BYTES), prefix.key_bytes.into());
            Delivery {
                record: prefix.position..prefix.position + size,
                entry: prefix.has_entry.then_some(prefix.entry),
                key: slice::from_raw_parts(rest, key_bytes).to_vec(),
                parcel: (prefix.unpack)(rest.add(key_bytes)),
            }
        };
        // SAFETY: the record is ours until it is released.
        unsafe { start.write_bytes(0, size as usize) };
        self.head = self.head + size;
        ring.release(self.head);
        let index = self.sorted.partition_point(|other| other.record.start < delivery.record.start);
        self.sorted.insert(index, delivery);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::thread;

    use super::*;

    const SIZE: u64 = 120;

    /// Has room for four parcels, and is mapped without the hints that Miri does not know.
    fn small() -> (ParcelRing, Inbox) {
        let (capacity, access) = (512, ProtFlags::READ | ProtFlags::WRITE);
        // SAFETY: the kernel picks an address that is free.
        let base =
            unsafe { mm::mmap_anonymous(null_mut(), 2 * capacity, access, MapFlags::PRIVATE) };
        let memory = Private { base: base.unwrap().cast(), capacity, cursors: Default::default() };
        let ring = Arc::new(Ring::new(memory));
        let inbox = Inbox { ring: Arc::clone(&ring), head: Position(0), sorted: VecDeque::new() };
        (ParcelRing { ring }, inbox)
    }

    /// A key of any length leaves the value after it unaligned.
    fn key(number: u64) -> Vec<u8> {
        vec![number as u8; number as usize % 9]
    }

    #[test]
    fn values_from_two_threads_arrive_whole_and_once_as_the_ring_wraps() {
        let ((ring, mut inbox), owner) = (small(), Arc::new(()));
        let push = |number: u64| {
            let (start, value) =
                (Position(number * SIZE), (u128::from(number), Arc::clone(&owner)));
            ring.push(start..start + SIZE, None, &key(number), || Parcel::Message(Box::new(value)))
        };
        for first in (0..20).step_by(4) {
            thread::scope(|scope| {
                scope.spawn(|| assert!(push(first + 3) && push(first)));
                scope.spawn(|| assert!(push(first + 2) && push(first + 1)));
                for number in first..first + 4 {
                    while inbox.seek(Position(number * SIZE)).is_err() {
                        thread::yield_now();
                    }
                    let delivery = inbox.take().unwrap();
                    let Parcel::Message(value) = delivery.parcel else { panic!("not a message") };
                    assert_eq!(value.downcast::<(u128, Arc<()>)>().unwrap().0, number.into());
                    assert_eq!(delivery.key, key(number));
                }
            });
        }
        assert!(inbox.receive() == Err(Missing::Absent));
        assert_eq!(Arc::strong_count(&owner), 1);
    }
}
