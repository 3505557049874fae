//! What the logger thread reports, and what it asks.

use race_logfile::{Error, LogFile, Result};

use super::{FAST_SYNC, Mark, Progress, Stage};
use crate::sys::atomic::Ordering::{Relaxed, SeqCst};

impl Progress {
    /// Reports how far the log is written, and whether a claim is next in the queue. Returns the
    /// number of small syncs in a row, if [there are many](super::group_commit) and more was written.
    pub fn publish(&self, written: Mark, is_behind_claim: bool) -> Option<u32> {
        let mut state = self.lock();
        let before = std::mem::replace(&mut state.written, written);
        state.is_behind_claim = is_behind_claim;
        if state.write_error.take().is_some() {
            self.write_errno.store(0, Relaxed);
        }
        if written == before {
            return None;
        }
        state.landmarks.note(&written);
        if written.offset.part == before.offset.part {
            state.unsynced_bytes += u64::from(written.offset.byte - before.offset.byte);
        }
        // The sync thread sets no timer for a sync while there is nothing to sync.
        let has_work = !state.durable.covers(&state.wanted)
            || before == state.durable
            || state.unsynced_bytes >= self.config.sync_bytes;
        let durable = state.durable.offset;
        let small_syncs = state.commits.note_write(durable, written.offset);
        self.announce(state, Stage::Written);
        if has_work {
            self.work.notify_one();
        }
        small_syncs
    }

    /// The claim that was next has been committed. If the write is slow, waiters must not blame it.
    pub fn pass_claim(&self) {
        self.lock().is_behind_claim = false;
    }

    /// A write has failed, and will be tried again.
    pub fn fail_write(&self, error: Error) {
        self.write_errno.store(error.os_error().unwrap_or(libc::EIO), Relaxed);
        self.announce_to_all(|state| {
            state.write_error = Some(error.and("accepted entries wait in the queue"));
            state.write_failures += 1;
        });
    }

    pub fn add_part(&self, number: u32, file: LogFile) {
        let mut state = self.lock();
        state.unsynced.push(file);
        state.current_part = number;
        self.work.notify_one();
    }

    /// The next sync is to cover this file too. The part that follows makes sure that there is one.
    pub fn add_types_file(&self, file: LogFile) {
        self.lock().unsynced_types = Some(file);
    }

    pub fn end_writing(&self, outcome: Result<()>) {
        self.announce_to_all(|state| state.writing_outcome = Some(outcome));
    }

    /// Whether a part must take no more entries, since it has been deleted or cut.
    pub fn is_harmed(&self, part: u32) -> bool {
        self.harmed_part.load(SeqCst) == part
    }

    pub fn is_syncing(&self) -> bool {
        self.lock().is_syncing
    }

    pub fn has_brisk_commits(&self) -> bool {
        self.lock().commits.is_brisk()
    }

    /// Spins until the next commit `has_come`, if that pays. Says whether it did.
    pub fn spin_for_commit(&self, has_come: impl FnMut() -> bool) -> bool {
        let should_spin = self.lock().commits.should_spin();
        should_spin.then(|| self.spin(FAST_SYNC, has_come)).is_some()
    }

    /// Whether a flush or a sync needs RACE's own entries to be written.
    pub fn awaits_own_entries(&self) -> bool {
        let state = self.lock();
        state.wanted_settled > state.written.settled
    }
}
