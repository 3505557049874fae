//! The queue's bytes: a producer's claimed slot, and the consumer's view of committed records.
//! The protocol is in [`crate::ring`]; this module turns its guarantees into references.
#![allow(unsafe_code)]

use std::sync::atomic::Ordering::{Relaxed, Release};
use std::sync::atomic::{AtomicU64, compiler_fence};
use std::{mem::ManuallyDrop, slice};

use race_logfile::file_header::FileHeader as _;
use race_logfile::{
    Binding, Error, HEADER_BYTES, Header, LogId, Offset, PageCache, Result, Salt, crc::Crc,
    crc::CrcInstruction,
};

use crate::mapping::{Mapping, VACANT_BYTE};
use crate::parcel_ring::ParcelRing;
use crate::queue_file::{BOOKMARK_WORDS, Bookmark, DISCARD_WORD, QueueHeader, QueuePath};
use crate::ring::{Memory, Record, Refusal, Ring};
use crate::{MAX_QUEUE_BYTES, MIN_QUEUE_BYTES, cpu, discards::Discards, words};

/// How far ahead of its own record a producer fetches the ring.
const PREFETCH_BYTES: u64 = 2048;
/// The pause instructions that follow a lost claim.
const PAUSES: u32 = 16;
/// With more than this in the queue, the logger thread is several batches behind.
const BACKLOG_BYTES: u64 = 2 << 20;

pub struct Queue {
    pub ring: Ring<Mapping>,
    pub salt: Salt,
    pub parcels: ParcelRing,
}

impl Queue {
    /// Creates the queue of a log that ends at `end`. Its blocks are allocated, so that a full
    /// disk is no `SIGBUS` later.
    pub fn create(path: &QueuePath, id: LogId, wanted_bytes: u64, end: Offset) -> Result<Self> {
        let ring_start = rustix::param::page_size() as u64;
        let least = MIN_QUEUE_BYTES.max(ring_start);
        let capacity = wanted_bytes.clamp(least, MAX_QUEUE_BYTES).next_power_of_two();
        let salt = LogId::random()?.seed();
        let PageCache { boot_id, booted, noted, device, attachment } = path.dir.page_cache();
        let file = path.dir.recreate(&path.name)?;
        let build = || {
            let header = QueueHeader {
                id,
                salt,
                boot_id,
                ring_start,
                capacity,
                vacant: Mapping::VACANT,
                booted,
                noted,
                device,
                attachment,
                inode: file.info()?.inode,
            };
            file.avoid_copy_on_write();
            file.resize(ring_start + capacity)?;
            file.write_at(&header.encode(), 0)?;
            let mapping = (file.descriptor().ok_or(std::io::ErrorKind::Unsupported.into()))
                .and_then(|file| Mapping::new(file, capacity as usize))
                .map_err(|cause| Error::io("map", file.path(), cause))?;
            let parcels = ParcelRing::new(capacity as usize)
                .map_err(|cause| Error::io("reserve memory for", file.path(), cause))?;
            let queue = Self { ring: Ring::new(mapping), salt: header.salt(), parcels };
            queue.discards().reset();
            queue.store_bookmark(&Bookmark::at(end));
            Ok(queue)
        };
        build().inspect_err(|_| drop(path.dir.remove(&path.name)))
    }

    #[inline(always)]
    pub fn capacity(&self) -> u64 {
        self.ring.memory().capacity()
    }

    pub fn discards(&self) -> Discards<'_> {
        Discards::new(&self.ring.memory().header()[DISCARD_WORD..], self.salt)
    }

    /// Later stores to the queue stay behind it, should the process die between them.
    pub fn store_bookmark(&self, bookmark: &Bookmark) {
        let slot = &self.ring.memory().header()[BOOKMARK_WORDS[bookmark.serial as usize % 2]..];
        slot.iter().zip(bookmark.seal(self.salt)).for_each(|(at, word)| at.store(word, Release));
        compiler_fence(Release);
    }

    /// See [`Ring::claim`]. `size` is a multiple of 8, and at least a header.
    #[inline(always)]
    pub fn claim(&self, size: u64, spare: u64, despite: u64) -> Result<Slot<'_>, u64> {
        assert!(size >= HEADER_BYTES as u64 && size.is_multiple_of(8));
        let position = loop {
            match self.ring.claim(size, spare, despite) {
                Ok(position) => break position,
                Err(Refusal::Raced) => back_off(PAUSES),
                Err(Refusal::Blocked(flags)) => return Err(flags),
            }
        };
        compiler_fence(Release);
        fetch_ahead(self.ring.memory().address(position), size);
        Ok(Slot { queue: self, position, size })
    }

    /// What a short append does when it first loses the tail. With a backlog, throughput matters
    /// more than latency, so it pauses longer. Further losses cost only the short pause.
    #[cold]
    pub fn give_way(&self) {
        back_off(if self.ring.level() > BACKLOG_BYTES { 16 * PAUSES } else { PAUSES });
    }

    /// Starts to fetch the cursors for writing. A plain load would leave the CAS a second miss.
    #[inline(always)]
    pub fn fetch_cursors(&self) {
        cpu::prefetch(std::ptr::from_ref(self.ring.memory().cursors()).cast());
    }

    /// Claims, fills and commits in one go: the common case, of an entry of a few
    /// words and nothing in the way. Returns the position after it.
    #[inline(always)]
    pub fn try_append(
        &self,
        unit: CrcInstruction,
        header: impl FnOnce() -> Header,
        payload: &[u8],
        key: &[u8],
        spare: u64,
    ) -> Result<u64, Refusal> {
        let size = ((HEADER_BYTES + payload.len() + key.len() + 7) & !7) as u64;
        let position = self.ring.claim(size, spare, 0)?;
        compiler_fence(Release);
        let record = self.ring.memory().address(position).cast::<u64>();
        fetch_ahead(record.cast(), size);
        let (mut next, mut sum) = (record.wrapping_add(HEADER_BYTES / 8), Crc::NEW);
        words::for_each(payload, key, |word| {
            // SAFETY: the claim is ours, and has room for as many words as payload and key make.
            unsafe { next.write(word) };
            (next, sum) = (next.wrapping_add(1), unit.add(sum, word));
        });
        let [first, second, third] = header().seal_with(Some(unit), sum, self.binding(position));
        // SAFETY: the claim is ours and aligned, and others read only its first word until commit.
        unsafe { record.add(1).cast::<[u64; 2]>().write([second, third]) };
        self.ring.commit(position, first);
        Ok(position + size)
    }

    /// What the record at `position` is, if it can be believed. It lies below `tail`.
    #[inline(always)]
    pub fn inspect(&self, position: u64, tail: u64) -> Found {
        let word = |index: u64| self.ring.memory().word(position + 8 * index).load(Relaxed);
        let (found, size) = match self.ring.peek(position) {
            Record::Committed(first) => {
                let header = Header::from_words([first, word(1), word(2)]);
                let size =
                    if header.is_plausible() { header.size_bytes().into() } else { u64::MAX };
                (Found::Entry(header), size)
            }
            Record::Blank => return Found::Pending(None),
            Record::Claimed(size) => (Found::Pending(Some(size)), size),
            Record::Abandoned(size) => (Found::Abandoned(size), size),
        };
        if size <= tail - position { found } else { Found::Scribble }
    }

    /// The binding that a producer gave the record at `position`.
    #[inline(always)]
    pub fn binding(&self, position: u64) -> Binding {
        self.salt.bind(position)
    }

    /// Binds the committed entry at `position` to its offset, without reading its payload.
    #[inline(always)]
    pub fn rebind(&self, position: u64, to: Binding) {
        let word: &AtomicU64 = self.ring.memory().word(position + 16);
        word.store(self.binding(position).rebind(word.load(Relaxed), to), Relaxed);
    }

    /// The bytes of committed records.
    ///
    /// # Safety
    /// The caller is the consumer, has found every record in the range committed, and neither
    /// rebinds nor clears them while it holds the slice.
    #[inline(always)]
    pub unsafe fn bytes(&self, position: u64, size: usize) -> &[u8] {
        // SAFETY: the range is mapped, and producers have finished with it.
        unsafe { slice::from_raw_parts(self.ring.memory().address(position), size) }
    }

    /// Clears records that are done with.
    ///
    /// # Safety
    /// The caller is the consumer, the records are committed or abandoned and not yet released,
    /// and nobody looks at them any more.
    pub unsafe fn clear(&self, position: u64, size: u64) {
        // SAFETY: the range is mapped, and the caller's alone.
        unsafe { self.ring.memory().address(position).write_bytes(VACANT_BYTE, size as usize) };
    }
}

/// Starts to fetch as much of the ring as a record takes, some way ahead of it. The lines were last
/// written by the logger thread, and the next claim would wait for any store that misses them.
#[inline(always)]
fn fetch_ahead(record: *const u8, size: u64) {
    let ahead = record.wrapping_add(PREFETCH_BYTES as usize);
    cpu::prefetch(ahead);
    let mut line = 64;
    while line < size.min(PREFETCH_BYTES) {
        cpu::prefetch(ahead.wrapping_add(line as usize));
        line += 64;
    }
}

/// A producer that has lost the tail to another stands back, so that the winner gets a run of
/// claims out of the cache line before it moves again.
#[cold]
fn back_off(pauses: u32) {
    (0..pauses).for_each(|_| std::hint::spin_loop());
}

/// What the consumer finds at a position.
#[derive(Clone, Copy, Debug)]
pub enum Found {
    Entry(Header),
    /// A claim, with its size once the producer has announced it.
    Pending(Option<u64>),
    Abandoned(u64),
    /// Something that no producer wrote.
    Scribble,
}

/// A claimed record. Dropping it abandons it, so that it hides nothing behind it.
pub struct Slot<'a> {
    queue: &'a Queue,
    position: u64,
    size: u64,
}

impl Slot<'_> {
    /// The position just past the slot.
    #[inline(always)]
    pub fn end(&self) -> u64 {
        self.position + self.size
    }

    /// All that follows the header, aligned to 8.
    #[inline(always)]
    pub fn body(&self) -> &[u8] {
        // SAFETY: the claim made the range ours until commit, and `claim` saw to its size.
        unsafe { slice::from_raw_parts(self.body_address(), self.size as usize - HEADER_BYTES) }
    }

    #[inline(always)]
    pub fn body_mut(&mut self) -> &mut [u8] {
        // SAFETY: as above.
        unsafe { slice::from_raw_parts_mut(self.body_address(), self.size as usize - HEADER_BYTES) }
    }

    #[inline(always)]
    fn body_address(&self) -> *mut u8 {
        self.queue.ring.memory().address(self.position).wrapping_add(HEADER_BYTES)
    }

    /// Cuts the slot in two. Until the first half is committed, its announcement covers both.
    pub fn split(self, first_size: u64) -> (Self, Self) {
        let least = HEADER_BYTES as u64;
        assert!(first_size.is_multiple_of(8) && (least..=self.size - least).contains(&first_size));
        let Self { queue, position, size } = *ManuallyDrop::new(self);
        let second = Self { queue, position: position + first_size, size: size - first_size };
        (Self { queue, position, size: first_size }, second)
    }

    /// Pads and sums the body, and publishes it under `header`, whose size is the slot's.
    #[inline(always)]
    pub fn commit(self, header: &Header) {
        debug_assert_eq!(u64::from(header.size_bytes()), self.size);
        let mut this = ManuallyDrop::new(self);
        this.body_mut()[header.length as usize - HEADER_BYTES..]
            .iter_mut()
            .take(7)
            .for_each(|byte| *byte = 0);
        let words = header.seal(Crc::of(this.body()), this.queue.binding(this.position));
        let memory = this.queue.ring.memory();
        memory.word(this.position + 8).store(words[1], Relaxed);
        memory.word(this.position + 16).store(words[2], Relaxed);
        this.queue.ring.commit(this.position, words[0]);
    }
}

impl Drop for Slot<'_> {
    fn drop(&mut self) {
        // In a forked child the slot is still the parent's.
        if !self.queue.ring.is_wiped() {
            self.queue.ring.abandon(self.position, self.size);
        }
    }
}
