//! How far the log is written and durable, and the waits for both.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use race_logfile::{Error, ErrorKind, LogFile, Offset, Result};

use crate::{AppendError, shared::Shared, threads::lock, timeout::Timeout};

/// A short `full-timeout` is meant for appends. A producer that is merely descheduled in the middle
/// of one must not fail a flush.
pub const LEAST_TIMEOUT: Duration = Duration::from_millis(500);

/// A point in the logger's work, in all its measures.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Mark {
    /// Records before this position.
    pub position: u64,
    /// Records before this position, and all the entries of RACE's own that they gave rise to.
    pub settled: u64,
    /// The discards that gaps account for.
    pub discards: u64,
    pub offset: Offset,
    /// The application's entries so far.
    pub entries: u64,
}

impl Mark {
    pub fn covers(&self, goal: &Self) -> bool {
        self.position >= goal.position
            && self.settled >= goal.settled
            && self.discards >= goal.discards
            && self.offset >= goal.offset
    }

    fn extend(&mut self, goal: &Self) {
        self.position = self.position.max(goal.position);
        self.settled = self.settled.max(goal.settled);
        self.discards = self.discards.max(goal.discards);
        self.offset = self.offset.max(goal.offset);
    }
}

#[derive(Default)]
pub struct Progress {
    pub written: Mark,
    pub durable: Mark,
    /// What waiters need to be durable.
    pub wanted: Mark,
    /// What waiters need to be settled, whether written or durable.
    wanted_settled: u64,
    /// The parts that may have unsynced bytes. The last is being written.
    pub unsynced: Vec<LogFile>,
    /// What has been written since the last sync began.
    pub unsynced_bytes: u64,
    /// The highest number that a part may have now.
    pub reserved_part: u32,
    /// The highest number that a part has.
    pub current_part: u32,
    /// How many syncs in a row were asked for, each for a few bytes.
    pub small_syncs: u32,
    /// The sync thread is in a pass over the unsynced parts.
    pub is_syncing: bool,
    /// How long the last sync took, and when it ended.
    pub sync_time: Duration,
    pub synced_at: Option<Instant>,
    /// The waits for a sync that have begun since the last one did.
    pub requests: u32,
    /// How many waits the last sync served.
    pub group: u32,
    /// Counts the syncs of single files, so that a long pass shows signs of life.
    pub files_synced: u64,
    /// Why the last attempt to write failed. The logger thread keeps trying.
    pub write_error: Option<Error>,
    pub write_failures: u64,
    /// Why the last attempt to reserve part numbers failed.
    pub reserve_error: Option<Error>,
    /// Why nothing more will be reported durable.
    pub sync_error: Option<Error>,
    /// The log has been deleted, so that nothing more is reported written either.
    pub removal: Option<Error>,
    /// The logger thread is held up by a claim.
    pub behind_claim: bool,
    /// How the logger thread ended.
    pub drained: Option<Result<()>>,
    /// How the sync thread ended.
    pub finished: Option<Result<()>>,
    /// How many threads wait for a write, and how many for a sync.
    waiters: [u32; 2],
}

impl Progress {
    /// Whether a flush or a sync needs RACE's own entries to be written.
    pub fn awaits_own_entries(&self) -> bool {
        self.wanted_settled > self.written.settled
    }

    /// Whether the application commits entry by entry, on a disk so fast that waking a thread
    /// would be a large part of each commit.
    pub fn is_committing(&self) -> bool {
        self.small_syncs >= SMALL_SYNCS
            && self.sync_time < FAST_SYNC
            && self.synced_at.is_some_and(|at| at.elapsed() < FAST_SYNC)
    }

    /// Whether one thread does so. It and the logger thread then spin where they would sleep. With
    /// more, the wake-ups are shared, and the processors are better left to them.
    pub fn has_lone_committer(&self) -> bool {
        self.is_committing() && self.group == 1 && self.requests <= 1
    }
}

/// This many small syncs in a row are a habit.
pub const SMALL_SYNCS: u32 = 4;
pub const SMALL_SYNC_BYTES: u32 = 32 << 10;
pub const FAST_SYNC: Duration = Duration::from_micros(500);

/// Gives the processor to whoever wants it, until `is_done` or the time is up.
pub fn spin(most: Duration, mut is_done: impl FnMut() -> bool) {
    let start = Instant::now();
    while !is_done() && start.elapsed() < most {
        std::thread::yield_now();
    }
}

#[derive(Default)]
pub struct Board {
    progress: Mutex<Progress>,
    /// Wakes those who wait for a write, and those who wait for a sync.
    news: [Condvar; 2],
    /// Wakes the sync thread.
    pub work: Condvar,
    /// Counts the announcements of syncs, for a waiter that spins.
    syncs: AtomicU32,
}

/// How far a wait goes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Stage {
    Written,
    Durable,
}

impl Board {
    pub fn lock(&self) -> MutexGuard<'_, Progress> {
        lock(&self.progress)
    }

    /// Wakes those who wait for `stage`.
    pub fn announce(&self, progress: MutexGuard<'_, Progress>, stage: Stage) {
        let is_awaited = progress.waiters[stage as usize] > 0;
        drop(progress);
        if stage == Stage::Durable {
            self.syncs.fetch_add(1, Relaxed);
        }
        if is_awaited {
            self.news[stage as usize].notify_all();
        }
    }

    /// Wakes everybody, after a failure or at the end.
    pub fn announce_to_all(&self) {
        self.news.iter().chain([&self.work]).for_each(Condvar::notify_all);
    }
}

impl Shared {
    /// The goal of a flush: all that has been appended, requested or discarded so far.
    pub fn everything(&self) -> Mark {
        let (tail, discards) = (self.queue.ring.tail(), self.queue.discards().total());
        Mark { position: tail, settled: tail, discards, ..Mark::default() }
    }

    pub fn wait_for(&self, goal: Mark, stage: Stage) -> Result<()> {
        self.check_may_wait()?;
        let mut progress = self.busy.board.lock();
        let is_written = progress.written.covers(&goal);
        progress.wanted_settled = progress.wanted_settled.max(goal.settled);
        if stage == Stage::Durable && !progress.durable.covers(&goal) {
            progress.wanted.extend(&goal);
            progress.requests += 1;
            if is_written {
                self.busy.board.work.notify_one();
            }
        }
        let failures = progress.write_failures;
        let syncs = &self.busy.board.syncs;
        let syncs_before = syncs.load(Relaxed);
        let spins = stage == Stage::Durable
            && progress.has_lone_committer()
            && !progress.durable.covers(&goal);
        drop(progress);
        if !is_written {
            self.busy.bell.ring();
        }
        if spins {
            spin(FAST_SYNC, || syncs.load(Relaxed) != syncs_before);
        }
        self.wait_until(stage, goal, |progress| {
            if progress.removal.is_some() {
                return progress.removal.clone().map(Err);
            }
            let reached = if stage == Stage::Written { progress.written } else { progress.durable };
            if reached.covers(&goal) {
                return Some(Ok(()));
            }
            if stage == Stage::Durable && progress.sync_error.is_some() {
                return progress.sync_error.clone().map(Err);
            }
            if progress.written.covers(&goal) {
                return progress.finished.clone().filter(Result::is_err);
            }
            match &progress.drained {
                Some(ended) => Some(ended.clone().and(Err(AppendError::Closed.into()))),
                // Only an attempt that began after this wait did says that there is no room now.
                None if progress.write_failures >= failures + 2 => {
                    progress.write_error.clone().map(Err)
                }
                None => None,
            }
        })
    }

    /// Waits until `verdict` gives one, or until nothing has moved for too long: the logger thread
    /// while `goal` is not written, and from then on the sync thread.
    pub fn wait_until(
        &self,
        stage: Stage,
        goal: Mark,
        verdict: impl Fn(&Progress) -> Option<Result<()>>,
    ) -> Result<()> {
        let board = &self.busy.board;
        let mut progress = board.lock();
        let mut watch: Option<(_, Timeout)> = None;
        loop {
            if let Some(verdict) = verdict(&progress) {
                return verdict;
            }
            let awaits_sync = progress.written.covers(&goal);
            let behind_claim = progress.behind_claim && !awaits_sync;
            let writes = if awaits_sync { Mark::default() } else { progress.written };
            let syncs = if behind_claim { 0 } else { progress.files_synced };
            let signs = (writes, syncs, behind_claim);
            watch.take_if(|(seen, _)| *seen != signs);
            let timeout = match behind_claim {
                true => self.config.full_timeout.max(LEAST_TIMEOUT),
                false => self.config.stall_timeout,
            };
            let (_, wait) = watch.get_or_insert_with(|| (signs, Timeout::new(timeout)));
            let Some(sleep) = wait.next_sleep() else {
                let cause = match behind_claim {
                    true => "a claim in its queue was neither committed nor dropped",
                    false => "its disk or a callback made no progress",
                };
                let path = self.dir.path().display();
                let message = format!("gave up waiting for {path}: {cause} for {timeout:?}");
                return Err(Error::new(ErrorKind::TimedOut, message));
            };
            progress.waiters[stage as usize] += 1;
            let woken = board.news[stage as usize].wait_timeout(progress, sleep);
            progress = woken.unwrap_or_else(PoisonError::into_inner).0;
            progress.waiters[stage as usize] -= 1;
        }
    }
}
