//! The types whose keys are numbers. Every keyed append looks here, so looking takes no lock.

use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};

use race_logfile::Type;

/// The most types of one log whose keys are numbers.
pub const MAX_NUMBER_KEYED_TYPES: usize = 1024;
const SLOTS: usize = 4 * MAX_NUMBER_KEYED_TYPES;

// A slot is zero, or a type in its upper half and these in its lower.
const TAKEN: u64 = 1 << 9;
const SIGNED: u64 = 1 << 8;
const SIZE: u64 = 0xff;

/// A hash table from which no type is ever removed. It is never over a quarter full, so a type that is
/// not in it nearly always costs one load.
pub struct KeySizes {
    slots: [AtomicU64; SLOTS],
    taken: AtomicUsize,
}

impl KeySizes {
    pub(super) fn new() -> Self {
        Self { slots: [const { AtomicU64::new(0) }; SLOTS], taken: AtomicUsize::new(0) }
    }

    /// Whether no type has ever had keys that are numbers.
    #[inline(always)]
    pub(super) fn is_empty(&self) -> bool {
        self.taken.load(Relaxed) == 0
    }

    /// The type's slot, or the free one that it would take, and what that holds.
    #[inline(always)]
    fn find(&self, kind: Type) -> (&AtomicU64, u64) {
        let mut place = (kind.0.wrapping_mul(0x9e37_79b9) >> (u32::BITS - SLOTS.ilog2())) as usize;
        loop {
            let slot = &self.slots[place % SLOTS];
            match slot.load(Relaxed) {
                word if word == 0 || word >> 32 == kind.0.into() => return (slot, word),
                _ => place += 1,
            }
        }
    }

    /// Whether a key of this length may be appended. The empty key of a collection always may.
    #[inline(always)]
    pub fn admits(&self, kind: Type, key_bytes: usize) -> bool {
        if self.is_empty() {
            return true;
        }
        let size_bytes = (self.find(kind).1 & SIZE) as usize;
        size_bytes == 0 || key_bytes == size_bytes || key_bytes == 0
    }

    /// Whether the type's keys are signed, and their size, if they are numbers.
    #[inline(always)]
    pub fn get(&self, kind: Type) -> Option<(bool, usize)> {
        let word = self.find(kind).1;
        (word & SIZE != 0).then_some((word & SIGNED != 0, (word & SIZE) as usize))
    }

    /// Sets what [`get`](Self::get) gives. False if the table is full.
    #[must_use]
    pub fn set(&self, kind: Type, integer: Option<(bool, u8)>) -> bool {
        let bits =
            integer.map_or(0, |(is_signed, size)| SIGNED * u64::from(is_signed) + u64::from(size));
        loop {
            let (slot, old) = self.find(kind);
            if old == 0 && (integer.is_none() || self.taken.load(Relaxed) >= MAX_NUMBER_KEYED_TYPES)
            {
                return integer.is_none();
            }
            let new = u64::from(kind.0) << 32 | TAKEN | bits;
            if slot.compare_exchange(old, new, Relaxed, Relaxed).is_ok() {
                self.taken.fetch_add((old == 0).into(), Relaxed);
                return true;
            }
        }
    }
}
