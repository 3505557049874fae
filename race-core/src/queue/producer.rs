//! The end of the queue that any thread appends to.

use std::ops::{Deref, Range};
use std::sync::atomic::Ordering::{Relaxed, Release};
use std::sync::{Arc, atomic::compiler_fence};
use std::{mem, mem::ManuallyDrop, slice};

use race_logfile::crc::{Crc, CrcInstruction};
use race_logfile::{HEADER_BYTES, Header, Time};
use zerocopy::IntoBytes;

use super::ring::{Memory, Position, Refusal, SLEEPING};
use super::{Queue, words};
use crate::sys::cpu;

/// How far ahead of its own record a producer fetches the ring.
const PREFETCH_BYTES: u64 = 2048;
/// The pause instructions that follow a lost claim.
const PAUSES: u32 = 16;
/// With more than this in the queue, the logger thread is several rounds behind.
const BACKLOG_BYTES: u64 = 2 << 20;

/// See [`Slot::commit_batch`]. No sum is negative.
pub const UNSUMMED: Time = Time(-1);

#[derive(Clone)]
pub struct Producer(pub(super) Arc<Queue>);

impl Deref for Producer {
    type Target = Queue;

    #[inline(always)]
    fn deref(&self) -> &Queue {
        &self.0
    }
}

impl Producer {
    /// Claims `size` bytes, a multiple of 8 and at least a header, if `spare` bytes stay free and no
    /// flag is set other than those in `despite`. Otherwise it gives the flags in the way.
    #[inline(always)]
    pub fn claim(&self, size: u64, spare: u64, despite: u64) -> Result<Slot<'_>, u64> {
        assert!((HEADER_BYTES as u64..1 << 31).contains(&size) && size.is_multiple_of(8));
        let position = loop {
            match self.ring.claim(size, spare, despite) {
                Ok(position) => break position,
                Err(Refusal::Raced) => back_off(PAUSES),
                Err(Refusal::Blocked(flags)) if flags & SLEEPING != 0 => self.end_sleep(),
                Err(Refusal::Blocked(flags)) => return Err(flags),
            }
        };
        compiler_fence(Release);
        fetch_ahead(self.ring.memory().address(position), size);
        Ok(Slot { queue: self, position, size })
    }

    #[cold]
    #[inline(never)]
    fn end_sleep(&self) {
        if self.ring.lower(SLEEPING) {
            self.wake_consumer();
        }
    }

    pub fn count_refusals(&self, entries: u64) {
        self.refused.fetch_add(entries, Relaxed);
    }
}

/// The short path. It is not the `Producer`'s, whose pointer would be loaded again before the CAS.
impl Queue {
    /// What a short append does when it first loses the tail. Further losses cost only the short pause.
    ///
    /// With a backlog, throughput matters more than latency, so it pauses longer. With half the queue
    /// full it offers its processor, unless it `is_hurried`: the logger thread may lack one, or a producer that was
    /// preempted in the middle of its entry.
    #[cold]
    pub fn give_way(&self, is_hurried: bool) {
        match self.ring.level() {
            ..=BACKLOG_BYTES => back_off(PAUSES),
            level if is_hurried || level <= self.capacity() / 2 => back_off(16 * PAUSES),
            _ => std::thread::yield_now(),
        }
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
    ) -> Result<Position, Refusal> {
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
        let header = header();
        assert!(u64::from(header.size_bytes()) == size);
        let [first, second, third] = header.seal_with(Some(unit), sum, self.salt.bind(position.0));
        // SAFETY: the claim is ours and aligned, and others read only its first word until commit.
        unsafe { record.add(1).cast::<[u64; 2]>().write([second, third]) };
        self.ring.commit(position, first);
        Ok(position + size)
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

/// A claimed record. Dropping it abandons it, so that it hides nothing behind it.
pub struct Slot<'a> {
    pub(super) queue: &'a Queue,
    position: Position,
    size: u64,
}

impl Slot<'_> {
    #[inline(always)]
    pub fn range(&self) -> Range<Position> {
        self.position..self.position + self.size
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
        assert!(u64::from(header.size_bytes()) == self.size);
        let mut this = ManuallyDrop::new(self);
        this.body_mut()[header.length as usize - HEADER_BYTES..]
            .iter_mut()
            .take(7)
            .for_each(|byte| *byte = 0);
        let words = header.seal(Crc::of(this.body()), this.queue.salt.bind(this.position.0));
        this.publish(words);
    }

    /// Fills the slot with `entries`, and publishes them as one batch. Their headers are unsealed, and
    /// in the place of a stamp each has the sum of its body, or [`UNSUMMED`].
    /// Until the first word is stored, the claim's announcement hides them all.
    #[inline(always)]
    pub fn commit_batch(self, entries: &[u64], time: Time) {
        let mut this = ManuallyDrop::new(self);
        this.body_mut().copy_from_slice(&entries.as_bytes()[HEADER_BYTES..]);
        let (queue, unit) = (this.queue, CrcInstruction::detect());
        let (mut rest, mut position, mut first) = (entries, this.position, [0; 3]);
        while let Some(&head) = rest.first_chunk() {
            let (mut header, entry) = (Header::from_words(head), rest);
            let (size, continues) = (header.size_bytes() as usize, position != this.position);
            rest = &entry[size / 8..];
            let sum = match mem::replace(&mut header.time, time) {
                UNSUMMED => Crc::of(&entry.as_bytes()[HEADER_BYTES..size]),
                Time(value) => Crc::with_value(value as u32),
            };
            let header = header.batched(continues, !rest.is_empty());
            let words = header.seal_with(unit, sum, queue.salt.bind(position.0));
            if continues {
                let at = (position - this.position) as usize;
                this.body_mut()[at - HEADER_BYTES..at].copy_from_slice(words.as_bytes());
            } else {
                first = words;
            }
            position = position + size as u64;
        }
        this.publish(first);
    }

    #[inline(always)]
    fn publish(&self, words: [u64; 3]) {
        let memory = self.queue.ring.memory();
        memory.word(self.position + 8).store(words[1], Relaxed);
        memory.word(self.position + 16).store(words[2], Relaxed);
        self.queue.ring.commit(self.position, words[0]);
    }
}

impl Drop for Slot<'_> {
    fn drop(&mut self) {
        // In a forked child the slot is still the parent's.
        if !self.queue.is_forked() {
            self.queue.ring.abandon(self.position, self.size);
        }
    }
}
