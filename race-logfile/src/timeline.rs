//! A log's line of descent.
//!
//! Any copy of a log can go its own way, and then both sides have other entries at the same offsets.
//! So each open for writing begins a timeline. An index or a cursor names the one that it last saw,
//! and the log's ancestry says how far it shares the log's history.
//!
//! The status has room for the latest timelines. Before it drops one, `race.timelines` gets them all.

use std::{collections::HashSet, fmt};

use zerocopy::{FromBytes, Immutable, IntoBytes};

use crate::{Directory, LogId, Offset, Result};
use crate::{crc::Crc, file_header::FileHeader, layout::TIMELINES_NAME};

const FIRST_TIMELINE_BYTE: u64 = 64;

/// The random name of one writer's run. Zero if it is unknown, as all of format 1 are.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, FromBytes, IntoBytes, Immutable)]
#[repr(transparent)]
pub struct TimelineId(pub u64);

impl fmt::Display for TimelineId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:016x}", self.0)
    }
}

/// One writer's run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
struct Timeline {
    id: TimelineId,
    /// Where the log ended when the writer opened it.
    start: Offset,
}

#[derive(FromBytes, IntoBytes, Immutable)]
#[repr(C)]
struct TimelinesHeader {
    id: LogId,
    count: u32,
    checksum: u32,
}

impl FileHeader for TimelinesHeader {
    const MAGIC: [u8; 8] = *b"RACEtime";
}

/// A log's timelines, oldest first. Damage can make it forget the older ones, or all.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Ancestry(Vec<Timeline>);

impl Ancestry {
    /// How many timelines the status has room for.
    pub const IN_STATUS: usize = 127;

    /// The inverse of [`encode`](Self::encode).
    pub fn decode(bytes: &[u8]) -> Self {
        let timelines = bytes.chunks(size_of::<Timeline>()).flat_map(Timeline::read_from_bytes);
        Self(timelines.collect())
    }

    /// Each timeline's id and start.
    pub fn encode(&self) -> &[u8] {
        self.0.as_bytes()
    }

    /// Those that belong in the status.
    pub(crate) fn encode_latest(&self) -> &[u8] {
        self.0[self.0.len().saturating_sub(Self::IN_STATUS)..].as_bytes()
    }

    /// Completes the timelines from the status of the log in `dir` with those that it has dropped.
    pub fn with_older(self, dir: &Directory) -> Result<Self> {
        if self.0.len() < Self::IN_STATUS {
            return Ok(self);
        }
        // A timeline has the same ancestors in every copy, so it does not matter whose file this is.
        let mut all = Self::read_file(dir)?.0;
        all.truncate(all.iter().rposition(|timeline| *timeline == self.0[0]).unwrap_or(0));
        all.extend(self.0);
        Ok(Self(all))
    }

    /// Makes those durable that the status of the log `id` has no room for.
    pub fn save_older(&self, dir: &Directory, id: LogId) -> Result<()> {
        let dropped = self.0.len().saturating_sub(Self::IN_STATUS);
        if dropped == 0 {
            return Ok(());
        }
        if Self::read_file(dir)?.0.starts_with(&self.0[..=dropped]) {
            // Whoever gave the file its name may have died before that was durable.
            return dir.sync();
        }
        let (count, checksum) = (self.0.len() as u32, Crc::of(self.encode()).value());
        let bytes = [&TimelinesHeader { id, count, checksum }.encode(), self.encode()].concat();
        dir.replace(TIMELINES_NAME, |file| file.write_at(&bytes, 0))
    }

    fn read_file(dir: &Directory) -> Result<Self> {
        let Some(file) = dir.open(TIMELINES_NAME)? else { return Ok(Self::default()) };
        let Some(header) = TimelinesHeader::read(&file)? else { return Ok(Self::default()) };
        let most = file.info()?.size_bytes as usize / size_of::<Timeline>();
        let mut all = vec![Timeline::default(); most.min(header.count as usize)];
        file.read_at(all.as_mut_bytes(), FIRST_TIMELINE_BYTE)?;
        Ok(Self(if Crc::of(all.as_bytes()).value() == header.checksum { all } else { vec![] }))
    }

    /// Adds a new timeline, for a log that ends at `end`.
    pub fn begin(&mut self, end: Offset) -> Result<TimelineId> {
        let id = TimelineId(LogId::random()?.seed() | 1);
        self.0.retain(|timeline| timeline.start <= end);
        self.0.push(Timeline { id, start: end });
        Ok(id)
    }

    /// The newest timeline. It stands for the whole ancestry.
    pub fn latest(&self) -> TimelineId {
        self.0.last().map(|latest| latest.id).unwrap_or_default()
    }

    /// The offset before which no timeline is known.
    pub fn start(&self) -> Offset {
        self.0.first().map_or(Offset::MAX, |first| first.start)
    }

    /// The timeline that wrote the last byte before `end`.
    pub fn at(&self, end: Offset) -> TimelineId {
        let before = &self.0[..self.0.partition_point(|timeline| timeline.start < end)];
        before.last().map(|found| found.id).unwrap_or_default()
    }

    /// The timeline that wrote the entry at `offset`.
    pub fn of_entry(&self, offset: Offset) -> TimelineId {
        self.at(offset.plus(1))
    }

    /// Whether the log has had this timeline.
    pub fn contains(&self, id: TimelineId) -> bool {
        self.0.iter().rev().any(|timeline| timeline.id == id)
    }

    /// The offset up to which this log shares the history of the timeline `seen`: the start of the
    /// next one. An unknown timeline is taken to be older than all that the log remembers.
    pub fn shared_with(&self, seen: TimelineId) -> Offset {
        let next = self.0.iter().rposition(|timeline| timeline.id == seen).map_or(0, |at| at + 1);
        self.0.get(next).map_or(Offset::MAX, |next| next.start)
    }

    /// The offset up to which two copies have one history, if they have any timeline in common.
    pub fn common_end(&self, other: &Self) -> Option<Offset> {
        let theirs: HashSet<_> = other.0.iter().map(|timeline| timeline.id).collect();
        let last = self.0.iter().rfind(|timeline| theirs.contains(&timeline.id))?;
        Some(self.shared_with(last.id).min(other.shared_with(last.id)))
    }
}
