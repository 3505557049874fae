//! How far the log is written and durable. Three parties meet here, each through its own file:
//! the logger thread ([`writes`]), the sync thread ([`syncs`]) and callers who wait ([`waits`]).

mod group_commit;
mod landmarks;
mod syncs;
mod waits;
mod writes;

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use race_logfile::{Error, LogFile, Offset, Result};

use self::group_commit::FAST_SYNC;
pub use self::syncs::{MOST_UNSYNCED_PARTS, Pass, RESERVED_AHEAD, Task};
use crate::sys::atomic::{AtomicI32, AtomicU32, Ordering::Relaxed};
use crate::sys::{Condvar, Mutex, MutexGuard, lock};
use crate::{Config, queue::Position};

/// How far the logger thread has got: in the queue, in the log, and in entries.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Mark {
    /// Records before this position.
    pub position: Position,
    /// Those from here on lie in the log just as they did in the queue.
    pub plain_from: Position,
    /// Records before this position, and all the entries of RACE's own that they gave rise to.
    pub settled: Position,
    /// The discards that gaps account for.
    pub discards: u64,
    pub offset: Offset,
    /// The application's entries so far.
    pub entries: u64,
}

impl Mark {
    fn covers(&self, goal: &Self) -> bool {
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

/// How far a wait goes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Stage {
    Written,
    Durable,
}

#[derive(Default)]
struct ProgressState {
    written: Mark,
    landmarks: landmarks::Landmarks,
    /// What the last sync covered, whether or not it succeeded.
    synced: Mark,
    durable: Mark,
    /// What waiters need to be durable.
    wanted: Mark,
    /// What waiters need to be settled, whether written or durable.
    wanted_settled: Position,
    /// How many threads wait for each [`Stage`].
    waiters: [u32; 2],
    commits: group_commit::GroupCommit,

    /// The parts that may have unsynced bytes. The last is being written.
    unsynced: Vec<LogFile>,
    unsynced_types: Option<LogFile>,
    /// What has been written since the last sync began, and when the sync thread first saw it.
    unsynced_bytes: u64,
    unsynced_since: Option<Instant>,
    is_syncing: bool,
    /// Counts the syncs of single files, so that a long pass shows signs of life.
    files_synced: u64,
    /// The number of the part that is being written, and the highest number that is reserved.
    current_part: u32,
    reserved_part: u32,

    /// The logger thread is held up by a claim.
    is_behind_claim: bool,
    /// Why the last attempt to write failed. The logger thread keeps trying.
    write_error: Option<Error>,
    write_failures: u64,
    /// Why the last attempt to reserve part numbers failed.
    reserve_error: Option<Error>,
    /// Why nothing more will be reported durable.
    sync_error: Option<Error>,
    /// The log has been deleted, so that nothing more is reported written either.
    removal: Option<Error>,
    /// How the two threads ended.
    writing_outcome: Option<Result<()>>,
    syncing_outcome: Option<Result<()>>,
}

#[derive(Default)]
pub struct Progress {
    state: Mutex<ProgressState>,
    /// Wakes those who wait for each [`Stage`].
    news: [Condvar; 2],
    /// Wakes the sync thread.
    work: Condvar,
    /// Counts the announcements of syncs, for a waiter that spins.
    syncs: AtomicU32,
    /// The `errno` of `write_error`, for appends, which take no lock.
    write_errno: AtomicI32,
    /// The number of a part that another program harmed while it was being written.
    harmed_part: AtomicU32,
    config: Config,
    path: PathBuf,
}

impl Progress {
    /// The progress of the log at `path`, which is durable up to its `end`.
    pub fn new(config: &Config, path: &Path, end: Offset, reserved_part: u32) -> Self {
        let written = Mark { offset: end, ..Mark::default() };
        let state = ProgressState {
            written,
            landmarks: landmarks::Landmarks::new(end),
            synced: written,
            durable: written,
            reserved_part,
            ..ProgressState::default()
        };
        Self {
            state: Mutex::new(state),
            config: config.clone(),
            path: path.into(),
            ..Self::default()
        }
    }

    /// What is written, and what is durable.
    pub fn marks(&self) -> [Mark; 2] {
        let state = self.lock();
        [state.written, state.durable]
    }

    /// Why writes fail, if they do. Async-signal-safe.
    pub fn write_errno(&self) -> Option<i32> {
        Some(self.write_errno.load(Relaxed)).filter(|&errno| errno != 0)
    }

    /// How many attempts to write have failed.
    pub fn write_failures(&self) -> u64 {
        self.lock().write_failures
    }

    pub fn sync_error(&self) -> Option<Error> {
        self.lock().sync_error.clone()
    }

    /// What has gone wrong for good.
    pub fn failure(&self) -> Option<Error> {
        let state = self.lock();
        let failure = state.removal.clone().or_else(|| state.sync_error.clone());
        failure.or_else(|| state.writing_outcome.clone()?.err())
    }

    pub fn has_writing_ended(&self) -> bool {
        self.lock().writing_outcome.is_some()
    }

    pub fn has_syncing_ended(&self) -> bool {
        self.lock().syncing_outcome.is_some()
    }

    fn lock(&self) -> MutexGuard<'_, ProgressState> {
        lock(&self.state)
    }

    /// Gives the processor to whoever wants it, until `is_done` or the time is up.
    fn spin(&self, most: Duration, mut is_done: impl FnMut() -> bool) {
        let start = Instant::now();
        while !is_done() && start.elapsed() < most {
            std::thread::yield_now();
        }
        let taken = start.elapsed();
        // A thread of high priority keeps its processor, and so can be what the others wait for.
        if taken > 2 * FAST_SYNC || taken >= FAST_SYNC && !is_done() {
            self.lock().commits.note_crowding(taken, start + taken);
        }
    }

    /// Wakes those who wait for `stage`.
    fn announce(&self, state: MutexGuard<'_, ProgressState>, stage: Stage) {
        let is_awaited = state.waiters[stage as usize] > 0;
        drop(state);
        if stage == Stage::Durable {
            self.syncs.fetch_add(1, Relaxed);
        }
        if is_awaited {
            self.news[stage as usize].notify_all();
        }
    }

    /// Notes a failure or an end, and wakes everybody.
    fn announce_to_all(&self, change: impl FnOnce(&mut ProgressState)) {
        change(&mut self.lock());
        self.news.iter().chain([&self.work]).for_each(Condvar::notify_all);
    }
}

fn sleep<'a>(
    on: &Condvar,
    state: MutexGuard<'a, ProgressState>,
    most: Duration,
) -> MutexGuard<'a, ProgressState> {
    on.wait_timeout(state, most).unwrap_or_else(std::sync::PoisonError::into_inner).0
}
