//! A log's line of descent.
//!
//! Any copy of a log can go its own way, and then both sides have other entries at the same offsets.
//! So each open for writing begins a timeline. An index or a cursor names the one that it last saw,
//! and the log's ancestry says how far it shares the log's history.

use zerocopy::{FromBytes, Immutable, IntoBytes};

use crate::{LogId, Offset, Result};

/// The random name of one writer's run. Zero if it is unknown, as all of format 1 are.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, FromBytes, IntoBytes, Immutable)]
#[repr(transparent)]
pub struct TimelineId(pub u64);

/// One writer's run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
struct Timeline {
    id: TimelineId,
    /// Where the log ended when the writer opened it.
    start: Offset,
}

/// A log's latest timelines, oldest first. It is empty if the log has forgotten them.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Ancestry(Vec<Timeline>);

impl Ancestry {
    /// How many timelines a log remembers.
    pub const CAPACITY: usize = 127;

    pub(crate) fn decode(bytes: &[u8]) -> Self {
        let timelines = bytes.chunks(size_of::<Timeline>()).flat_map(Timeline::read_from_bytes);
        Self(timelines.collect())
    }

    pub(crate) fn encode(&self) -> &[u8] {
        self.0.as_bytes()
    }

    /// Adds a new timeline, for a log that ends at `end`.
    pub fn begin(&mut self, end: Offset) -> Result<TimelineId> {
        let id = TimelineId(LogId::random()?.seed() | 1);
        self.0.retain(|timeline| timeline.start <= end);
        self.0.push(Timeline { id, start: end });
        self.0.drain(..self.0.len().saturating_sub(Self::CAPACITY));
        Ok(id)
    }

    /// The timeline that wrote the last byte before `end`.
    pub fn at(&self, end: Offset) -> TimelineId {
        self.0
            .iter()
            .rfind(|timeline| timeline.start < end)
            .map(|found| found.id)
            .unwrap_or_default()
    }

    /// Whether the log has had this timeline.
    pub fn contains(&self, id: TimelineId) -> bool {
        self.0.iter().any(|timeline| timeline.id == id)
    }

    /// The offset up to which this log shares the history of the timeline `seen`: the start of the
    /// next one. An unknown timeline is taken to be older than all that the log remembers.
    pub fn shared_with(&self, seen: TimelineId) -> Offset {
        let next = self.0.iter().position(|timeline| timeline.id == seen).map_or(0, |at| at + 1);
        self.0.get(next).map_or(Offset::MAX, |next| next.start)
    }
}
