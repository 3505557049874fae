//! The logger's inner loop: it rebinds neighbouring entries of the application's, and sums them up
//! for the observer.

use std::slice;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed};

use arrayvec::ArrayVec;
use race_logfile::{Change, HEADER_BYTES, Header, Offset, Salt, Stretch, TimeSpan, Type};

use super::{Place, Queue};
use crate::sys::cpu;

/// How far ahead the ring is fetched. Behind a backlog it has left the caches.
const PREFETCH_BYTES: u64 = 4096;
/// Enough for the observer to overlap its cache misses, and few enough for the stack.
const MOST_CHANGES: usize = 512;
/// In a first word: the bits of a claim, and of a length above the queue's.
const NOT_ORDINARY: u64 = 0xC000_0000;

/// Takes committed entries from `start` on, until it meets anything else, a type whose declaration
/// `is_owed` or the ring's end, or has `enough_bytes`. It takes no more than `most_bytes`, and a batch
/// whole or not at all. If there were any, it shows them to `observe` and returns the places before and
/// after the last entry or batch.
///
/// # Safety
/// The caller is the consumer, and both counts of bytes end at or below a tail that it has read.
#[inline(always)]
pub unsafe fn sweep(
    queue: &Queue,
    start: Place,
    salt: Salt,
    limits @ [_, most_bytes]: [u64; 2],
    is_owed: impl Fn(Type) -> bool,
    observe: impl FnOnce(&Stretch<'_>),
) -> Option<(Place, Place)> {
    let base = queue.ring.memory().address(start.position);
    // SAFETY: the caller's promise.
    unsafe {
        match Header::from_words(words_at(base, 0, most_bytes, &is_owed)?.0).is_batched() {
            true => sweep_with::<true>(queue, start, salt, limits, is_owed, observe),
            false => sweep_with::<false>(queue, start, salt, limits, is_owed, observe),
        }
    }
}

/// Without `BATCHES` it stops at the first, and so keeps its state in registers.
///
/// # Safety
/// As for [`sweep`].
#[inline(never)]
unsafe fn sweep_with<const BATCHES: bool>(
    queue: &Queue,
    start: Place,
    salt: Salt,
    [enough_bytes, most_bytes]: [u64; 2],
    is_owed: impl Fn(Type) -> bool,
    observe: impl FnOnce(&Stretch<'_>),
) -> Option<(Place, Place)> {
    let (base, queue_salt) = (queue.ring.memory().address(start.position), queue.salt);
    // Past the ring's end, a first word would be acquired at another address than it was released at.
    let capacity = queue.capacity();
    let enough_bytes = enough_bytes.min(capacity - (start.position.0 & (capacity - 1)));
    let mut changes = ArrayVec::<Change<'_>, MOST_CHANGES>::new();
    let (mut times, mut keyed_times) = (TimeSpan::EMPTY, TimeSpan::EMPTY);
    // Where the batch ends that begins there, if all of it may be taken.
    let end_of_batch = |at: u64, mut header: Header, mut room: usize| {
        let mut end = (!header.continues()).then_some(at)?;
        loop {
            room = room.checked_sub(header.is_keyed().into())?;
            end += u64::from(header.size_bytes());
            if !header.has_more() {
                return Some(end);
            }
            // SAFETY: the caller's promise, and `end` is the end of a record.
            let (words, _) = unsafe { words_at(base, end, most_bytes, &is_owed) }?;
            header = Some(Header::from_words(words)).filter(Header::continues)?;
        }
    };
    let (mut taken, mut entries, mut fetched) = (0, 0, 0);
    let (mut before_last, mut batch_end) = ((0, 0), 0);
    while BATCHES && taken < batch_end || taken < enough_bytes && !changes.is_full() {
        // SAFETY: the caller's promise, and `taken` is the end of a record, or zero.
        let found = unsafe { words_at(base, taken, most_bytes, &is_owed) };
        let Some((words, third)) = found else { break };
        let (header, offset) = (Header::from_words(words), start.offset.to_bits() + taken);
        if !BATCHES || taken >= batch_end {
            if header.is_batched() {
                let room = changes.remaining_capacity();
                let end = BATCHES.then(|| end_of_batch(taken, header, room)).flatten();
                let Some(end) = end else { break };
                batch_end = end;
            }
            before_last = (taken, entries);
        }
        if header.is_keyed() {
            let key_start = HEADER_BYTES + header.payload_bytes();
            // SAFETY: a plausible header puts the key within the record, which only we would clear.
            let key = unsafe {
                let key_bytes = header.length as usize - key_start;
                slice::from_raw_parts(base.add(taken as usize + key_start), key_bytes)
            };
            let offset = Offset::from_bits(offset);
            changes.push(Change { kind: header.kind, key, offset, is_delete: header.is_delete() });
            keyed_times.cover(TimeSpan::at(header.time));
        } else {
            times.cover(TimeSpan::at(header.time));
        }
        third.store(
            queue_salt.bind(start.position.0 + taken).rebind(words[2], salt.bind(offset)),
            Relaxed,
        );
        (taken, entries) = (taken + u64::from(header.size_bytes()), entries + 1);

        // The kernel copies whole lines much faster from this core's cache, and we clear them faster.
        // Stopping at the tail takes no line from a producer.
        while fetched < most_bytes.min(taken + PREFETCH_BYTES) {
            cpu::prefetch(base.wrapping_add(fetched as usize));
            fetched += 64;
        }
    }
    times.cover(keyed_times);
    let after = |bytes: u64, entries: u64| Place {
        position: start.position + bytes,
        offset: start.offset.plus(bytes as u32),
        entries: start.entries + entries,
    };
    let end = after(taken, entries);
    (entries > 0).then(|| {
        observe(&Stretch {
            range: start.offset..end.offset,
            times,
            keyed_times,
            changes: &changes,
        });
        (after(before_last.0, before_last.1), end)
    })
}

/// The header of the record `at` bytes after `base`, and the place of its third word, if it is an entry
/// that may be taken.
///
/// # Safety
/// The caller is the consumer, `base` is in a ring that outlives `'a`, `at` is a multiple of 8, and
/// `most_bytes` end at or below a tail that the caller has read.
#[inline(always)]
unsafe fn words_at<'a>(
    base: *mut u8,
    at: u64,
    most_bytes: u64,
    is_owed: &impl Fn(Type) -> bool,
) -> Option<([u64; 3], &'a AtomicU64)> {
    let record = (at < most_bytes).then(|| base.wrapping_add(at as usize))?;
    // SAFETY: the record lies below the tail, so within a ring's worth of `base`, and is aligned.
    let first = unsafe { AtomicU64::from_ptr(record.cast()) }.load(Acquire);
    let (size, kind) = ((u64::from(first as u32) + 7) & !7, Type((first >> 32) as u32));
    if first & NOT_ORDINARY != 0 || size < HEADER_BYTES as u64 || size > most_bytes - at {
        return None;
    }
    // SAFETY: as in `Ring::peek`, that load found the record committed, and it ends by the tail.
    let [second, third] = unsafe { &*record.add(8).cast::<[AtomicU64; 2]>() };
    let words = [first, second.load(Relaxed), third.load(Relaxed)];
    let is_plausible = Header::is_keyless(words) || Header::from_words(words).is_plausible();
    (is_plausible && !kind.is_own() && !is_owed(kind)).then_some((words, third))
}
