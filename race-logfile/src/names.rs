//! The values that name a log, a place in it, a type of entry and a moment.

use std::{fmt, path::Path, str::FromStr};

use rustix::time::{ClockId, clock_gettime};
use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout};

use crate::{Error, ErrorKind, Result};

/// A place in a log, written `part:byte`. Offsets order as the log does, and none is used twice.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[derive(FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C)]
pub struct Offset {
    /// The part's number, from 1.
    pub part: u32,
    /// The distance from the start of the part's file.
    pub byte: u32,
}

impl Offset {
    /// Before every entry. As a link, it means "none".
    pub const ZERO: Self = Self::new(0, 0);
    /// After every entry.
    pub const MAX: Self = Self::new(u32::MAX, u32::MAX);

    /// The offset `part:byte`.
    pub const fn new(part: u32, byte: u32) -> Self {
        Self { part, byte }
    }

    /// One number that orders as the offset does.
    #[inline]
    pub const fn to_bits(self) -> u64 {
        (self.part as u64) << 32 | self.byte as u64
    }

    /// The inverse of [`to_bits`](Self::to_bits).
    #[inline]
    pub const fn from_bits(bits: u64) -> Self {
        Self::new((bits >> 32) as u32, bits as u32)
    }

    /// The offset `bytes` further on in the same part.
    #[inline]
    #[must_use]
    pub const fn plus(self, bytes: u32) -> Self {
        Self::new(self.part, self.byte.saturating_add(bytes))
    }

    /// Stands in for the offset of item number `index` in a dead writer's queue, which has none
    /// yet. It lies in a part that no log can have, so it orders after all that is written.
    pub const fn in_queue(index: usize) -> Self {
        Self::new(u32::MAX, 8 * index as u32)
    }

    /// The inverse of [`in_queue`](Self::in_queue).
    #[inline]
    pub fn queue_index(self) -> Option<usize> {
        (self.part == u32::MAX).then_some(self.byte as usize / 8)
    }

    /// The offset, unless it only stands in for one.
    #[inline]
    pub fn written(self) -> Option<Self> {
        self.queue_index().is_none().then_some(self)
    }

    /// Reads the offset as a link, in which zero means "none".
    pub fn link(self) -> Option<Self> {
        (self != Self::ZERO).then_some(self)
    }
}

impl fmt::Display for Offset {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.part, self.byte)
    }
}

impl fmt::Debug for Offset {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl FromStr for Offset {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let numbers = text.trim().split_once(':');
        numbers
            .and_then(|(part, byte)| Some(Self::new(part.parse().ok()?, byte.parse().ok()?)))
            .ok_or_else(|| {
                let message = format!("{text:?} is not an offset: write part:byte, as in 3:4096");
                Error::new(ErrorKind::InvalidArgument, message)
            })
    }
}

/// An entry's type. Applications use the lower half of the range.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[derive(FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(transparent)]
pub struct Type(pub u32);

/// The bits of a type that tell call sites apart.
const SITE_BITS: u32 = (1 << 29) - 1;

impl Type {
    /// Stands for entries that the log lacks.
    pub const GAP: Self = Self(0x8000_0001);
    /// Gives a type its name and encoding.
    pub const DECLARATION: Self = Self(0x8000_0002);
    /// A slice of a sorted run of keys.
    pub const FRAGMENT: Self = Self(0x8000_0003);
    /// One type's keyed snapshot: a run, and a link to the runs beneath it.
    pub const KEYED_SNAPSHOT: Self = Self(0x8000_0004);
    /// Links the snapshots of all types at one cut.
    pub const WHOLE_SNAPSHOT: Self = Self(0x8000_0005);
    /// A snapshot that the application supplied.
    pub const SUPPLIED_SNAPSHOT: Self = Self(0x8000_0006);
    /// No entry has this type. Its declaration holds the edges of a log that is a window of another.
    pub const EDGES: Self = Self(0x8000_0007);
    /// All statements, to a reader. In the log, each call site has its own type above this one.
    pub const STATEMENT: Self = Self(0xC000_0000);

    /// Whether entries of the type make up snapshots, and so say nothing that the log does not.
    pub fn is_of_snapshot(self) -> bool {
        (Self::FRAGMENT..=Self::SUPPLIED_SNAPSHOT).contains(&self)
    }

    /// Whether the type is one of RACE's own, whose entries readers do not show.
    #[inline]
    pub const fn is_own(self) -> bool {
        self.is_reserved() && !self.is_statement()
    }

    /// Whether an application may not choose the type.
    #[inline]
    pub const fn is_reserved(self) -> bool {
        self.0 >= 1 << 31
    }

    /// The type of a call site, from its hash.
    pub const fn of_site(hash: u64) -> Self {
        Self(Self::STATEMENT.0 + 1 + (hash % SITE_BITS as u64) as u32)
    }

    /// Whether the type is that of a call site.
    #[inline]
    pub const fn is_statement(self) -> bool {
        self.0 & !SITE_BITS == Self::STATEMENT.0
    }

    /// The type as readers show it and filter by it: all call sites are one.
    #[inline]
    pub const fn shown(self) -> Self {
        if self.is_statement() { Self::STATEMENT } else { self }
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// Nanoseconds since the Unix epoch. It displays as RFC 3339, in UTC.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[derive(FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(transparent)]
pub struct Time(pub i64);

impl Time {
    /// The earliest time, in 1677.
    pub const MIN: Self = Self(i64::MIN);
    /// The latest time, in 2262.
    pub const MAX: Self = Self(i64::MAX);

    /// Reads the system clock. Async-signal-safe.
    #[inline]
    pub fn now() -> Self {
        let now = clock_gettime(ClockId::Realtime);
        Self(now.tv_sec.saturating_mul(1_000_000_000).saturating_add(now.tv_nsec))
    }
}

impl fmt::Display for Time {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let time = jiff::Timestamp::from_nanosecond(self.0.into()).map_err(|_| fmt::Error)?;
        write!(f, "{time:.9}")
    }
}

/// The least and the greatest of some times, both included.
#[derive(Clone, Copy, Debug, PartialEq, Eq, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C)]
pub struct TimeSpan {
    /// The least time.
    pub first: Time,
    /// The greatest time.
    pub last: Time,
}

impl TimeSpan {
    /// The span of no times at all.
    pub const EMPTY: Self = Self { first: Time::MAX, last: Time::MIN };
    /// The span of all times.
    pub const ALL: Self = Self { first: Time::MIN, last: Time::MAX };

    /// The span of one time.
    #[inline]
    pub const fn at(time: Time) -> Self {
        Self { first: time, last: time }
    }

    /// Widens the span to hold `other`.
    #[inline]
    pub fn cover(&mut self, other: Self) {
        self.first = self.first.min(other.first);
        self.last = self.last.max(other.last);
    }

    /// Whether some time is in both spans.
    #[inline]
    pub fn meets(self, other: Self) -> bool {
        self.first.max(other.first) <= self.last.min(other.last)
    }

    /// Both ends, unless the span is empty.
    pub fn ends(self) -> Option<(Time, Time)> {
        (self.first <= self.last).then_some((self.first, self.last))
    }
}

/// The random name that all files of one log share.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[derive(FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(transparent)]
pub struct LogId(pub [u8; 16]);

impl LogId {
    /// Draws a new id from the kernel.
    pub fn random() -> Result<Self> {
        let mut id = [0; 16];
        getrandom::fill(&mut id)
            .map_err(|cause| Error::io("draw an id from", Path::new("the kernel"), cause.into()))?;
        Ok(Self(id))
    }

    /// The id's two little-endian halves, XORed: the seed of all that is bound to the log.
    pub fn seed(self) -> u64 {
        let bits = u128::from_le_bytes(self.0);
        bits as u64 ^ (bits >> 64) as u64
    }
}

impl fmt::Display for LogId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:032x}", u128::from_be_bytes(self.0))
    }
}
