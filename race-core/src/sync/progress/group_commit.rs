//! Notices an application that commits entry by entry, and keeps its threads together.
//!
//! All who wait when a sync begins share it. On a fast disk, waking a thread is much of the cost of
//! a commit, so there threads spin where they would sleep. That pays only while the processors are
//! free: a thread that yields to other work is gone for a whole time slice, where a sleeper that is
//! woken runs at once.

use std::time::{Duration, Instant};

use race_logfile::Offset;

/// After this many small syncs in a row, the application is taken to commit entry by entry.
const SMALL_SYNCS: u32 = 4;
const SMALL_SYNC_BYTES: u32 = 32 << 10;
/// A disk that syncs within this time is fast. No spin is meant to take longer.
pub const FAST_SYNC: Duration = Duration::from_micros(500);
/// Spinning that has gone well for this long wipes the slate.
const CALM: Duration = Duration::from_millis(20);
const LONGEST_BAN: Duration = Duration::from_secs(1);

#[derive(Default)]
pub struct GroupCommit {
    /// How many syncs in a row were asked for, each for a few bytes.
    small_syncs: u32,
    /// How long the last sync took, and when it ended.
    last_sync: Option<(Duration, Instant)>,
    /// How many waits the last sync served, and how many have begun since it did.
    group: u32,
    requests: u32,
    /// The length and the end of the last ban on spinning.
    ban: Option<(Duration, Instant)>,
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

    /// Whether the application is committing entry by entry, on a fast disk.
    pub fn is_brisk(&self) -> bool {
        let is_fast = |(time, end): (_, Instant)| time < FAST_SYNC && end.elapsed() < FAST_SYNC;
        self.small_syncs >= SMALL_SYNCS && self.last_sync.is_some_and(is_fast)
    }

    pub fn should_spin(&self) -> bool {
        self.is_brisk() && self.ban.is_none_or(|(_, end)| end <= Instant::now())
    }

    /// A spin has ended `now`, after wasting the time `lost`. Nobody spins
    /// for as long again, and for ever longer if that keeps happening.
    pub fn note_crowding(&mut self, lost: Duration, now: Instant) {
        let length = match self.ban {
            Some((_, end)) if now < end => return,
            Some((length, end)) if now < end + lost + CALM => 4 * length,
            _ => lost,
        };
        let length = length.min(LONGEST_BAN);
        self.ban = Some((length, now + length));
    }

    /// The threads that waited for the last sync are about to commit again. Says how many requests
    /// the next sync should wait for, and how long, so that one sync serves them all again.
    pub fn next_group(&self) -> Option<(u32, Duration)> {
        let (sync_time, _) = self.last_sync.filter(|_| self.should_spin())?;
        Some((self.group + self.requests, sync_time))
    }

    pub fn has_requests(&self, count: u32) -> bool {
        self.requests >= count
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_ban_on_spinning_grows_while_the_processors_stay_busy_and_shrinks_after() {
        // Times that lie ahead stay recent, however slowly this test runs.
        let start = Instant::now() + Duration::from_secs(3600);
        let last_sync = Some((FAST_SYNC / 5, start));
        let mut commits = GroupCommit { small_syncs: SMALL_SYNCS, last_sync, ..Default::default() };
        assert!(commits.should_spin() && commits.next_group().is_some());

        let bans_ms = [0, 1, 6, 21, 72, 267, 1038, 3000].map(|at_ms| {
            commits.note_crowding(Duration::from_millis(3), start + Duration::from_millis(at_ms));
            commits.ban.unwrap().0.as_millis()
        });
        assert_eq!(bans_ms, [3, 3, 12, 48, 192, 768, 1000, 3]);
        assert!(!commits.should_spin() && commits.next_group().is_none());
    }
}
