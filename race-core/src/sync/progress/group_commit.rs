//! Notices an application that commits entry by entry, and keeps its threads together.
//!
//! All who wait when a sync begins share it. On a fast disk, waking a thread is much of the cost of
//! a commit, so there threads spin where they would sleep.

use std::time::{Duration, Instant};

use race_logfile::Offset;

/// After this many small syncs in a row, the application is taken to commit entry by entry.
const SMALL_SYNCS: u32 = 4;
const SMALL_SYNC_BYTES: u32 = 32 << 10;
/// A disk that syncs within this time is fast. No spin takes longer.
pub const FAST_SYNC: Duration = Duration::from_micros(500);

/// How the application is committing.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Pace {
    /// Not entry by entry, or not on a fast disk.
    Slow,
    /// From one thread. It and the logger thread spin for each other.
    Lone,
    /// From several. They share their wake-ups, and the processors are better left to them.
    Group,
}

#[derive(Default)]
pub struct GroupCommit {
    /// How many syncs in a row were asked for, each for a few bytes.
    small_syncs: u32,
    /// How long the last sync took, and when it ended.
    last_sync: Option<(Duration, Instant)>,
    /// How many waits the last sync served, and how many have begun since it did.
    group: u32,
    requests: u32,
}

impl GroupCommit {
    pub fn request(&mut self) {
        self.requests += 1;
    }

    /// The log is now written up to `end`, and synced up to `durable`. Returns the number of small
    /// syncs in a row, if the application commits entry by entry.
    pub fn note_write(&mut self, durable: Offset, end: Offset) -> Option<u32> {
        if end > durable.plus(SMALL_SYNC_BYTES) {
            self.small_syncs = 0;
        }
        Some(self.small_syncs).filter(|&count| count >= SMALL_SYNCS)
    }

    pub fn begin_sync(&mut self) {
        self.group = std::mem::take(&mut self.requests);
    }

    /// A sync that `began` then has covered the log from `from` to `to`.
    pub fn end_sync(&mut self, began: Instant, is_wanted: bool, from: Offset, to: Offset) {
        let is_small = is_wanted && to < from.plus(SMALL_SYNC_BYTES);
        self.small_syncs = if is_small { self.small_syncs.saturating_add(1) } else { 0 };
        self.last_sync = Some((began.elapsed(), Instant::now()));
    }

    pub fn pace(&self) -> Pace {
        let is_fast = |(time, end): (_, Instant)| time < FAST_SYNC && end.elapsed() < FAST_SYNC;
        if self.small_syncs < SMALL_SYNCS || !self.last_sync.is_some_and(is_fast) {
            Pace::Slow
        } else if self.group == 1 && self.requests <= 1 {
            Pace::Lone
        } else {
            Pace::Group
        }
    }

    /// The threads that waited for the last sync are about to commit again. Says how many requests
    /// the next sync should wait for, and how long, so that one sync serves them all again.
    pub fn next_group(&self) -> Option<(u32, Duration)> {
        let (sync_time, _) = self.last_sync.filter(|_| self.pace() != Pace::Slow)?;
        Some((self.group + self.requests, sync_time))
    }

    pub fn has_requests(&self, count: u32) -> bool {
        self.requests >= count
    }
}
