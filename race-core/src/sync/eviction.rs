//! Drops finished parts from the page cache once they are durable, so that a log which nobody
//! reads does not push its host's data out.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use race_logfile::{CacheHold, Directory, StatusFile, part_name};

/// A follower that is further behind than this reads from the disk, as one that is stuck would.
const LONGEST_HOLD: Duration = Duration::from_secs(60);
/// Dropping this much delays a sync by a fraction of a millisecond.
const STEP_BYTES: u64 = 4 << 20;

pub struct Evictor {
    dir: Directory,
    status: StatusFile,
    /// The parts to drop, oldest first, and since when each has been durable.
    waiting: VecDeque<(u32, Instant)>,
    /// How much of the first is dropped already.
    dropped_bytes: u64,
    /// The first part that is not yet finished and durable.
    unfinished: u32,
}

impl Evictor {
    pub fn new(dir: Directory, status: StatusFile, first_part: u32) -> Self {
        Self { dir, status, waiting: VecDeque::new(), dropped_bytes: 0, unfinished: first_part }
    }

    /// The log is durable into `part`. Where steps have not kept up, whole parts go at once.
    pub fn note_durable(&mut self, part: u32) {
        while self.unfinished < part {
            self.drop_next(u64::MAX);
            self.waiting.push_back((self.unfinished, Instant::now()));
            self.unfinished += 1;
        }
    }

    /// Drops a little. Returns false if there was nothing that may go.
    pub fn step(&mut self) -> bool {
        self.drop_next(STEP_BYTES)
    }

    fn drop_next(&mut self, most_bytes: u64) -> bool {
        let Some(&(part, since)) = self.waiting.front() else { return false };
        if since.elapsed() < LONGEST_HOLD && CacheHold::is_held(&self.status, part) {
            return false;
        }
        let range = self.dropped_bytes..self.dropped_bytes.saturating_add(most_bytes);
        self.dropped_bytes = range.end;
        if !self.dir.uncache(&part_name(part), range) {
            self.waiting.pop_front();
            self.dropped_bytes = 0;
        }
        true
    }
}
