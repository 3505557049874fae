//! The sync thread: it makes parts durable, reserves part numbers ahead of the logger thread,
//! watches over the files, and at the end marks the log clean.

use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use race_logfile::{Condition, Error, LogFile, Result};

use crate::progress::{Mark, Progress, SMALL_SYNC_BYTES, Stage, spin};
use crate::tampering::{Inspector, lost_part};
use crate::{queue_file::QueuePath, ring::STOPPED, shared::Shared, threads};

/// How many part numbers are reserved beyond the current one. A crash skips them.
pub const RESERVED_AHEAD: u32 = 16;
/// The logger thread gets no further ahead of the disk than this many parts, all of them open.
pub const MOST_UNSYNCED_PARTS: u32 = 64;
const RETRY: Duration = Duration::from_millis(20);
pub const STICKS: &str = "nothing more is reported durable until the log is reopened";

pub struct Syncer {
    shared: Arc<Shared>,
    queue_path: QueuePath,
    /// What the last pass covered, whether or not it succeeded.
    synced: Mark,
    /// A sync has failed. The kernel has dropped the pages, so a second attempt would prove nothing.
    has_failed: bool,
    inspector: Inspector,
}

impl Syncer {
    pub fn new(shared: Arc<Shared>, queue_path: QueuePath) -> Self {
        let synced = shared.busy.board.lock().durable;
        Self { shared, queue_path, synced, has_failed: false, inspector: Inspector::new() }
    }

    pub fn run(mut self, lock: impl Send) {
        let outcome = threads::catch("sync", || self.sync_until_closed());
        let board = &self.shared.busy.board;
        if let Err(error) = &outcome {
            self.give_up(error);
        }
        drop(lock);
        let mut progress = board.lock();
        progress.unsynced.clear();
        progress.finished = Some(outcome);
        drop(progress);
        board.announce_to_all();
    }

    fn sync_until_closed(&mut self) -> Result<()> {
        let shared = Arc::clone(&self.shared);
        let board = &shared.busy.board;
        let mut dirty_since = None;
        let drained = loop {
            self.reserve();
            if self.inspector.time_left().is_zero() {
                self.inspect();
            }
            let progress = board.lock();
            let is_dirty = progress.written != self.synced;
            let is_wanted =
                progress.sync_error.is_none() && !progress.durable.covers(&progress.wanted);
            let wait = if is_dirty {
                let waited = dirty_since.get_or_insert_with(Instant::now).elapsed();
                let is_urgent = is_wanted
                    || progress.drained.is_some()
                    || progress.unsynced_bytes >= shared.config.sync_bytes
                    || progress.unsynced.len() as u32 > MOST_UNSYNCED_PARTS / 2;
                if is_urgent {
                    Duration::ZERO
                } else {
                    shared.config.sync_interval.saturating_sub(waited)
                }
            } else if let Some(drained) = &progress.drained {
                break drained.clone();
            } else {
                Duration::MAX
            };
            if wait.is_zero() {
                dirty_since = None;
                self.sync(progress, is_wanted);
                self.await_group();
            } else {
                let wait =
                    if self.next_reservation(&progress).is_some() { wait.min(RETRY) } else { wait };
                let wait = wait.min(self.inspector.time_left());
                drop(
                    board.work.wait_timeout(progress, wait).unwrap_or_else(PoisonError::into_inner),
                );
            }
        };
        self.inspect();
        let [removal, synced] = {
            let progress = board.lock();
            [&progress.removal, &progress.sync_error].map(|error| error.clone().map_or(Ok(()), Err))
        };
        let drained = drained.map_err(|error| error.and(self.fate_of_queue()));
        removal.and(drained).and(synced).and_then(|()| self.mark_clean())
    }

    /// After a panic the logger thread is still writing. It and all waiters are told that no sync
    /// will come, and the log stays locked until it has ended.
    fn give_up(&self, error: &Error) {
        let board = &self.shared.busy.board;
        let mut progress = board.lock();
        if progress.drained.is_none() {
            progress.sync_error.get_or_insert_with(|| error.clone());
            progress.reserve_error = Some(error.clone());
            board.announce(progress, Stage::Durable);
            drop(board.work.wait_while(board.lock(), |progress| progress.drained.is_none()));
        }
    }

    /// Stops the logging if the log has been deleted, and gives up a part that has been harmed.
    fn inspect(&mut self) {
        let (dir, busy) = (&self.shared.dir, &self.shared.busy);
        if let Err(removal) = self.inspector.check_log(dir, busy.status_file.file()) {
            self.shared.queue.ring.raise(STOPPED);
            busy.board.lock().removal.get_or_insert(removal);
            return busy.board.announce_to_all();
        }
        let progress = busy.board.lock();
        let end = progress.written.offset;
        let part = progress.unsynced.last().filter(|_| progress.current_part == end.part).cloned();
        drop(progress);
        if let Some(Err(harm)) = part.map(|part| self.inspector.check_part(dir, &part, end)) {
            self.give_up_part(end.part);
            busy.board.lock().sync_error.get_or_insert(harm.and(STICKS));
            busy.board.announce_to_all();
        }
    }

    fn give_up_part(&self, number: u32) {
        self.shared.busy.deleted_part.store(number, SeqCst);
        self.shared.busy.bell.ring();
    }

    fn fate_of_queue(&self) -> &'static str {
        match self.queue_path.dir.examine(&self.queue_path.name) {
            Ok(None) => "the queue's file has been deleted, so what it held is lost",
            _ => "what was accepted is in the queue's file, and the next open recovers it",
        }
    }

    /// Those whom the last sync let go are about to come back. The next one waits a moment for them,
    /// or they would split into groups that each need a sync of their own.
    fn await_group(&self) {
        let board = &self.shared.busy.board;
        let (group, sync_time) = {
            let progress = board.lock();
            if !progress.is_committing() {
                return;
            }
            (progress.group + progress.requests, progress.sync_time)
        };
        spin(sync_time, || {
            let progress = board.lock();
            progress.requests >= group && progress.written.covers(&progress.wanted)
        });
    }

    fn sync(&mut self, mut progress: MutexGuard<'_, Progress>, is_wanted: bool) {
        let (goal, mut parts) = (progress.written, std::mem::take(&mut progress.unsynced));
        progress.unsynced.extend(parts.last().cloned());
        progress.group = std::mem::take(&mut progress.requests);
        (progress.unsynced_bytes, progress.is_syncing) = (0, true);
        drop(progress);
        if goal.offset == self.synced.offset {
            parts.truncate(parts.len() - 1);
        }

        let start = Instant::now();
        let failure = self.sync_files(&parts, goal).err();
        let is_small = goal.offset < self.synced.offset.plus(SMALL_SYNC_BYTES);
        self.synced = goal;
        let board = &self.shared.busy.board;
        let mut progress = board.lock();
        progress.is_syncing = false;
        progress.small_syncs =
            if is_wanted && is_small { progress.small_syncs.saturating_add(1) } else { 0 };
        (progress.sync_time, progress.synced_at) = (start.elapsed(), Some(Instant::now()));
        progress.sync_error = progress.sync_error.take().or(failure);
        if progress.sync_error.is_none() {
            progress.durable = goal;
        }
        board.announce(progress, Stage::Durable);
    }

    fn sync_files(&mut self, parts: &[LogFile], goal: Mark) -> Result<()> {
        let mut outcome = Ok(());
        let mut deleted = Ok(());
        for (index, part) in parts.iter().enumerate() {
            if index > 0 {
                self.reserve();
            }
            outcome = outcome.and(part.sync());
            if part.info().is_ok_and(|info| !info.linked) {
                deleted = Err(lost_part(part));
                if index + 1 == parts.len() {
                    self.give_up_part(goal.offset.part);
                }
            }
            self.shared.busy.board.lock().files_synced += 1;
        }
        if goal.offset.part != self.synced.offset.part {
            outcome = outcome.and(self.sync_dir());
        }
        self.has_failed |= outcome.is_err();
        // After a deletion the offset still moves on, so that readers see damage and not a torn tail.
        let published = self.shared.update_status(|status| {
            status.durable = if self.has_failed { status.durable } else { goal.offset };
            status.written = status.written.max(status.durable);
        });
        outcome.and(deleted).and(published).map_err(|error| error.and(STICKS))
    }

    /// A host that is out of descriptors for a moment has not had a sync fail.
    fn sync_dir(&self) -> Result<()> {
        loop {
            match self.shared.dir.sync() {
                Err(error) if matches!(error.os_error(), Some(libc::EMFILE | libc::ENFILE)) => {
                    std::thread::sleep(RETRY)
                }
                outcome => return outcome,
            }
        }
    }

    fn next_reservation(&self, progress: &Progress) -> Option<u32> {
        let furthest = self.synced.offset.part.saturating_add(MOST_UNSYNCED_PARTS);
        let wanted = progress.current_part.saturating_add(RESERVED_AHEAD).min(furthest);
        let is_low = progress.reserved_part - progress.current_part <= RESERVED_AHEAD / 2;
        (is_low && wanted > progress.reserved_part && progress.drained.is_none()).then_some(wanted)
    }

    /// Offsets are revealed as soon as they are written, and a power cut can take back a whole
    /// part. So a part's number is on the disk before the part exists, and is never used again.
    fn reserve(&self) {
        let board = &self.shared.busy.board;
        let Some(wanted) = self.next_reservation(&board.lock()) else { return };
        let outcome = self.shared.update_status(|status| status.reserved_part = wanted);
        let outcome = outcome.and_then(|()| self.shared.busy.status_file.file().sync());
        let mut progress = board.lock();
        if outcome.is_ok() {
            progress.reserved_part = wanted;
        }
        progress.reserve_error = outcome.err();
        board.announce(progress, Stage::Durable);
    }

    fn mark_clean(&self) -> Result<()> {
        self.shared.update_status(|status| {
            status.condition = Condition::CLEAN;
            status.reserved_part = status.durable.part;
        })?;
        self.shared.busy.status_file.file().sync()?;
        self.queue_path.dir.remove(&self.queue_path.name)
    }
}
