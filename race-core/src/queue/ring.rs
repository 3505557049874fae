//! The queue's protocol: many producers, one consumer, one ring of bytes.
//!
//! A producer claims a record by moving the tail with one CAS, which gives all entries their one
//! order. It fills the record, and publishes it with a release store of its first word. The
//! consumer takes records in order, clears them, and only then moves the limit, so a producer
//! always finds its record vacant.
//!
//! A record's first word is one of:
//!
//! | Low half | High half | Meaning |
//! |---|---|---|
//! | vacant | vacant | unclaimed, or claimed a moment ago |
//! | `CLAIMED` + size | a tag of the position | being filled |
//! | `CLAIMED` + size + 1 | the same | abandoned |
//! | an entry's length | its type | committed |
//!
//! The tail's top bits are flags. Any of them makes the tail too great to pass the one comparison
//! of the fast path, and setting one is ordered with every claim.

use std::hint::cold_path;
use std::ops::{Add, Sub};

use zerocopy::{FromBytes, Immutable, IntoBytes};

use crate::sys::atomic::AtomicU64;
use crate::sys::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};

/// The consumer sleeps until somebody wakes it.
pub const SLEEPING: u64 = 1 << 59;
/// The room is kept for the producers that wait for it.
pub const RESERVED: u64 = 1 << 58;
/// Appends fail at once until the queue drains again.
pub const FAILING_FAST: u64 = 1 << 60;
/// The logging has stopped, by the queue-level strategy's choice or after a fault.
pub const STOPPED: u64 = 1 << 61;
/// The logger is closing.
pub const CLOSED: u64 = 1 << 62;
const FLAGS: u64 = SLEEPING | RESERVED | FAILING_FAST | STOPPED | CLOSED;

const CLAIMED: u32 = 1 << 31;
const ABANDONED: u32 = 1;

/// A place in the queue: the bytes that have gone through it since it began.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[derive(FromBytes, IntoBytes, Immutable)]
#[repr(transparent)]
pub struct Position(pub u64);

impl Add<u64> for Position {
    type Output = Self;

    fn add(self, bytes: u64) -> Self {
        Self(self.0 + bytes)
    }
}

impl Sub for Position {
    type Output = u64;

    fn sub(self, earlier: Self) -> u64 {
        self.0 - earlier.0
    }
}

/// The two words that producers and consumer share. All zeros is a ring that takes nothing.
///
/// They lie in one cache line. The consumer has to read the tail for each round anyway, and a
/// producer then has one line to fetch back, not two.
#[derive(Default)]
pub struct Cursors {
    tail: AtomicU64,
    /// The position up to which the ring is cleared.
    limit: AtomicU64,
}

/// Where a ring lives.
pub trait Memory {
    /// What each word of its free room holds.
    const VACANT: u64 = 0;
    /// The ring's size, a power of two.
    fn capacity(&self) -> u64;
    /// The cursors, zero at first.
    fn cursors(&self) -> &Cursors;
    /// The word at a position that is a multiple of 8.
    fn word(&self, position: Position) -> &AtomicU64;
}

/// What a record's first word says.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FirstWord {
    /// Nothing yet.
    Blank,
    /// A producer is filling this many bytes.
    Claimed(u64),
    /// A producer has given up this many bytes.
    Abandoned(u64),
    /// The first word of an entry.
    Committed(u64),
}

impl FirstWord {
    /// Interprets the word at `position`. What is none of the others passes for committed, and
    /// fails as an entry.
    #[inline(always)]
    pub fn read(word: u64, position: Position, vacant: u64) -> Self {
        let low = word as u32;
        let size = u64::from(low & !CLAIMED & !7);
        if word == vacant {
            Self::Blank
        } else if low & CLAIMED == 0 || size == 0 {
            Self::Committed(word)
        } else if word == announcement(position, size) {
            Self::Claimed(size)
        } else if word == announcement(position, size) | u64::from(ABANDONED) {
            Self::Abandoned(size)
        } else {
            Self::Committed(word)
        }
    }
}

#[inline(always)]
fn announcement(position: Position, size: u64) -> u64 {
    // A position is a multiple of 8, so this leaves the low half to the size.
    (position.0 << 29 | size) ^ (u64::MAX << 31)
}

/// Why a claim failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Refusal {
    /// Somebody else moved the tail first.
    Raced,
    /// These flags are set or, if there are none, there is no room.
    Blocked(u64),
}

pub struct Ring<M>(M);

impl<M: Memory> Ring<M> {
    /// Opens a ring in vacant memory.
    pub fn new(memory: M) -> Self {
        memory.cursors().limit.store(memory.capacity(), Release);
        Self(memory)
    }

    #[inline(always)]
    pub fn memory(&self) -> &M {
        &self.0
    }

    /// Tries once to claim `size` bytes, if `spare` bytes stay free and no flag is set other than
    /// those in `despite`. Returns their position.
    #[inline(always)]
    pub fn claim(&self, size: u64, spare: u64, despite: u64) -> Result<Position, Refusal> {
        let cursors = self.0.cursors();
        let tail = cursors.tail.load(Relaxed);
        let position = Position(tail & !(despite & FLAGS));
        // Acquire: the consumer's clearing comes before our filling.
        if position.0 + size + u64::from(spare as u32) > cursors.limit.load(Acquire) {
            cold_path();
            return Err(Refusal::Blocked(position.0 & FLAGS));
        }
        let first_word = self.0.word(position);
        if cursors.tail.compare_exchange(tail, tail + size, AcqRel, Relaxed).is_err() {
            cold_path();
            return Err(Refusal::Raced);
        }
        // Tells recovery how far to step, should this thread die before it commits.
        first_word.store(announcement(position, size), Relaxed);
        Ok(position)
    }

    /// Publishes a filled record.
    #[inline(always)]
    pub fn commit(&self, position: Position, first_word: u64) {
        self.0.word(position).store(first_word, Release);
    }

    /// Gives a claim up. The consumer steps over it.
    pub fn abandon(&self, position: Position, size: u64) {
        self.commit(position, announcement(position, size) | u64::from(ABANDONED));
    }

    /// Looks at the record at `position`, which lies below a tail that the caller has read.
    #[inline(always)]
    pub fn peek(&self, position: Position) -> FirstWord {
        FirstWord::read(self.0.word(position).load(Acquire), position, M::VACANT)
    }

    /// Hands back to the producers all before `position`, which the consumer has cleared.
    pub fn release(&self, position: Position) {
        self.0.cursors().limit.store(position.0 + self.0.capacity(), Release);
    }

    /// The position up to which there is room. It moves whenever the ring drains.
    pub fn limit(&self) -> Position {
        Position(self.0.cursors().limit.load(Acquire))
    }

    /// Where the next claim will be.
    pub fn tail(&self) -> Position {
        Position(self.0.cursors().tail.load(Acquire) & !FLAGS)
    }

    /// The flags that are set.
    pub fn flags(&self) -> u64 {
        self.0.cursors().tail.load(Acquire) & FLAGS
    }

    /// The bytes that are claimed and not yet released.
    pub fn level(&self) -> u64 {
        let limit = self.limit();
        (self.tail().0 + self.0.capacity()).saturating_sub(limit.0).min(self.0.capacity())
    }

    /// Whether the cursors have been wiped, as they are in a forked child.
    pub fn is_wiped(&self) -> bool {
        self.0.cursors().limit.load(Relaxed) == 0
    }

    pub fn raise(&self, flag: u64) {
        self.0.cursors().tail.fetch_or(flag & FLAGS, AcqRel);
    }

    /// Clears a flag, and says whether it was set.
    pub fn lower(&self, flag: u64) -> bool {
        self.0.cursors().tail.fetch_and(!flag, AcqRel) & flag != 0
    }

    /// Raises [`SLEEPING`] unless there are claims beyond `position`. After that, no claim
    /// succeeds until a producer has lowered the flag and so taken on waking the consumer.
    pub fn try_sleep(&self, position: Position) -> bool {
        let sleep = |tail| (tail & !FLAGS == position.0).then_some(tail | SLEEPING);
        self.0.cursors().tail.fetch_update(AcqRel, Acquire, sleep).is_ok()
    }
}
