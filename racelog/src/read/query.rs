//! What to read.

use race_logfile::{RawEntry, Survey, TimeSpan};
use race_snapshot::Selection;

use super::Wanted;
use crate::{Offset, Time, Type};

/// The moment that a state is wanted for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum At {
    /// After the last entry.
    End,
    /// For each key, the last entry in log order among those stamped then or earlier.
    Time(Time),
    /// After the entry at this offset, and the rest of its batch.
    Offset(Offset),
    /// Before the entry at this offset. An offset inside a batch means the batch's end.
    Before(Offset),
}

/// Narrows a read or a state to some types, or to one key.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Filter {
    /// The types, or none for all.
    pub types: Vec<Type>,
    /// One key, or all entries.
    pub key: Option<Vec<u8>>,
}

impl Filter {
    pub(super) fn selection(&self, until: Time) -> Selection<'_> {
        Selection { kinds: &self.types, key: self.key.as_deref(), until }
    }
}

/// How far a read goes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Reach {
    /// To the end, and then through the entries that a dead writer left in its queue.
    #[default]
    All,
    /// Through all entries that have an offset. Followers and cursors need this or the next.
    Written,
    /// Through all entries that a power cut cannot take back.
    Durable,
}

impl Reach {
    /// Where a read of `log` ends.
    pub(super) fn end(self, log: &Survey) -> Offset {
        match self {
            Self::All => Offset::MAX,
            Self::Written => log.end(),
            Self::Durable => log.durable(),
        }
    }
}

/// Which entries to read. The default is all of them.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Query {
    /// Only these types or this key.
    pub filter: Filter,
    /// Only entries stamped then or later.
    pub since: Option<Time>,
    /// Only entries stamped then or earlier.
    pub until: Option<Time>,
    /// Only entries at this offset or after it. An offset inside a batch means the batch's end.
    pub from: Option<Offset>,
    /// Only the last so many of the entries that match, and more if that would split a batch.
    pub tail: Option<u64>,
    /// How far to go.
    pub reach: Reach,
}

impl Query {
    #[inline(always)]
    pub(super) fn span(&self) -> TimeSpan {
        TimeSpan { first: self.since.unwrap_or(Time::MIN), last: self.until.unwrap_or(Time::MAX) }
    }

    /// Whether `since` alone says where its entries begin.
    pub(super) fn starts_by_time(&self) -> bool {
        self.since.is_some() && self.from.is_none() && self.tail.is_none()
    }

    /// What a scan for it must not miss.
    pub(super) fn wanted(&self) -> Wanted {
        match (&self.filter.key, self.span()) {
            (Some(_), span) => Wanted::KeyedStamps(span),
            (None, TimeSpan::ALL) => Wanted::Everything,
            (None, span) => Wanted::Stamps(span),
        }
    }

    /// Whether one of the application's entries can fail to match.
    pub(super) fn is_selective(&self) -> bool {
        self.filter != Filter::default() || self.span() != TimeSpan::ALL
    }

    #[inline(always)]
    pub(super) fn matches(&self, entry: RawEntry<'_>) -> bool {
        entry.header.time >= self.span().first && self.filter.selection(self.span().last).has(entry)
    }
}
