//! What the index knows of a range of the log.

use race_logfile::{Offset, RawEntry, Salt, TimeSpan, Type, crc::Crc};
use zerocopy::{FromBytes, Immutable, IntoBytes};

const DECLARES: u32 = 1;
const HAS_GAP: u32 = 2;

/// A block of the log, or sixteen neighbouring records of the level below taken together.
#[derive(Clone, Copy, Debug, PartialEq, Eq, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub struct Block {
    /// The end of the block before.
    pub start: Offset,
    /// The end of its last entry.
    pub end: Offset,
    /// The stamps of the application's entries, and of those that its gaps stand for.
    pub times: TimeSpan,
    /// The stamps of its puts and deletes, and of those that its gaps may stand for.
    pub keyed_times: TimeSpan,
    /// The last whole snapshot before its end, or zero.
    pub snapshot: Offset,
    flags: u32,
    checksum: u32,
}

impl Block {
    pub(crate) const FIRST: Self = Self {
        start: Offset::ZERO,
        end: Offset::ZERO,
        times: TimeSpan::EMPTY,
        keyed_times: TimeSpan::EMPTY,
        snapshot: Offset::ZERO,
        flags: 0,
        checksum: 0,
    };

    /// Whether it may hold a declaration.
    pub fn declares(&self) -> bool {
        self.flags & DECLARES != 0
    }

    /// Whether it may hold a gap that is not damage, and so does not count among its keyed stamps.
    pub fn has_gap(&self) -> bool {
        self.flags & HAS_GAP != 0
    }

    /// Whether the block says all that it should of an entry within it.
    pub fn accounts_for(&self, offset: Offset, entry: RawEntry<'_>) -> bool {
        let mut with = *self;
        with.add(offset, entry);
        Self { end: self.end, snapshot: with.snapshot.max(self.snapshot), ..with } == *self
    }

    /// The empty block that follows this one.
    pub(crate) fn next(&self) -> Self {
        Self { start: self.end, end: self.end, snapshot: self.snapshot, ..Self::FIRST }
    }

    #[inline(always)]
    pub(crate) fn add(&mut self, offset: Offset, entry: RawEntry<'_>) {
        self.end = Offset::new(offset.part, offset.byte.wrapping_add(entry.header.size_bytes()));
        if entry.header.kind.is_own() {
            return self.add_own(offset, entry.header.kind, entry.payload);
        }
        self.times.cover(TimeSpan::at(entry.header.time));
        if entry.header.is_keyed() {
            self.keyed_times.cover(TimeSpan::at(entry.header.time));
        }
    }

    #[cold]
    fn add_own(&mut self, offset: Offset, kind: Type, payload: &[u8]) {
        match kind {
            Type::DECLARATION => self.flags |= DECLARES,
            Type::WHOLE_SNAPSHOT => self.snapshot = offset,
            Type::GAP => match race_logfile::Gap::decode(payload, None) {
                gap if gap.is_damage() => self.add_unknown(self.end),
                gap => {
                    self.times.cover(gap.span());
                    self.keyed_times.cover(if gap.casts_doubt() {
                        gap.span()
                    } else {
                        TimeSpan::EMPTY
                    });
                    self.flags |= HAS_GAP;
                }
            },
            _ => {}
        }
    }

    /// Takes in bytes that could have held anything, so that no reader passes them by.
    pub(crate) fn add_unknown(&mut self, end: Offset) {
        (self.end, self.times, self.keyed_times) = (end, TimeSpan::ALL, TimeSpan::ALL);
        self.flags |= DECLARES;
    }

    pub(crate) fn joined(mut self, next: &Self) -> Self {
        self.times.cover(next.times);
        self.keyed_times.cover(next.keyed_times);
        Self { end: next.end, snapshot: next.snapshot, flags: self.flags | next.flags, ..self }
    }

    /// The record for a slot of one log's index. It is valid nowhere else.
    pub(crate) fn sealed(self, salt: Salt, slot: u64) -> Self {
        let unsealed = Self { checksum: 0, ..self };
        let checksum = Crc::of(unsealed.as_bytes()).value() ^ (salt.0 ^ slot) as u32;
        Self { checksum, ..self }
    }
}
