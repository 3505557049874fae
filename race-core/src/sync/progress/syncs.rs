//! What the sync thread is to do next, and what it reports.

use std::time::{Duration, Instant};

use race_logfile::{Error, LogFile, Offset, Result};

use super::{Mark, Progress, ProgressState, Stage, sleep};
use crate::sys::atomic::Ordering::SeqCst;
use crate::sys::timeout::SLICE;

/// How many part numbers are reserved beyond the current one. A crash skips them.
pub const RESERVED_AHEAD: u32 = 16;
/// The logger thread gets no further ahead of the disk than this many parts, all of them open.
pub const MOST_UNSYNCED_PARTS: u32 = 64;
const STICKS: &str = "nothing more is reported durable until the log is reopened";

pub enum Task {
    Sync(Pass),
    /// Nothing yet.
    Wait,
    /// All is synced, and the logger thread has ended like this.
    End(Result<()>),
}

/// One sync of all that has been written.
pub struct Pass {
    pub parts: Vec<LogFile>,
    /// The file of declarations, if it has grown.
    pub types: Option<LogFile>,
    pub from: Offset,
    pub goal: Mark,
    is_wanted: bool,
    began: Instant,
}

impl Progress {
    /// Begins a sync if one is due. Otherwise it sleeps for at most `most`, or until that may be so.
    pub fn next_task(&self, most: Duration) -> Task {
        let mut state = self.lock();
        let is_wanted = state.sync_error.is_none() && !state.durable.covers(&state.wanted);
        let mut wait = if state.next_reservation().is_some() { most.min(SLICE) } else { most };
        if state.written != state.synced {
            let waited = state.unsynced_since.get_or_insert_with(Instant::now).elapsed();
            if is_wanted
                || waited >= self.config.sync_interval
                || state.writing_outcome.is_some()
                || state.unsynced_bytes >= self.config.sync_bytes
                || state.unsynced.len() as u32 > MOST_UNSYNCED_PARTS / 2
            {
                return Task::Sync(state.begin_pass(is_wanted));
            }
            wait = wait.min(self.config.sync_interval - waited);
        } else if let Some(outcome) = &state.writing_outcome {
            return Task::End(outcome.clone());
        }
        drop(sleep(&self.work, state, wait));
        Task::Wait
    }

    pub fn note_file_synced(&self) {
        self.lock().files_synced += 1;
    }

    /// Wakes the waiters, and spins briefly so that those who commit again share the next sync.
    pub fn end_pass(&self, pass: Pass, outcome: Result<()>) {
        let mut state = self.lock();
        (state.synced, state.is_syncing) = (pass.goal, false);
        state.commits.end_sync(pass.began, pass.is_wanted, pass.from, pass.goal.offset);
        state.sync_error = state.sync_error.take().or(outcome.err().map(|error| error.and(STICKS)));
        if state.sync_error.is_none() {
            state.durable = pass.goal;
        }
        let next_group = state.commits.next_group();
        self.announce(state, Stage::Durable);
        if let Some((group, most)) = next_group {
            self.spin(most, || {
                let state = self.lock();
                state.commits.has_requests(group) && state.written.covers(&state.wanted)
            });
        }
    }

    /// If few reserved part numbers are left, reserves more. `make_durable` stores the highest.
    pub fn reserve_parts(&self, make_durable: impl FnOnce(u32) -> Result<()>) {
        let Some(wanted) = self.lock().next_reservation() else { return };
        let outcome = make_durable(wanted);
        let mut state = self.lock();
        if outcome.is_ok() {
            state.reserved_part = wanted;
        }
        state.reserve_error = outcome.err();
        self.announce(state, Stage::Durable);
    }

    /// The part that is being written and its end, unless it has only just begun.
    pub fn current_part(&self) -> Option<(LogFile, Offset)> {
        let state = self.lock();
        let end = state.written.offset;
        Some((state.unsynced.last().filter(|_| state.current_part == end.part)?.clone(), end))
    }

    /// Keeps further entries out of a part that another program has deleted or cut.
    pub fn give_up_part(&self, part: u32) {
        self.harmed_part.store(part, SeqCst);
    }

    /// Also fails all waits for a sync.
    pub fn report_harm(&self, part: u32, harm: Error) {
        self.give_up_part(part);
        self.announce_to_all(|state| _ = state.sync_error.get_or_insert(harm.and(STICKS)));
    }

    /// Another program has deleted the log. Returns the first such report.
    pub fn report_removal(&self, removal: Error) -> Error {
        let first = self.lock().removal.get_or_insert(removal).clone();
        self.announce_to_all(|_| ());
        first
    }

    /// After a panic the logger thread is still writing. It and all waiters are told that no sync
    /// will come, and this waits until it has ended.
    pub fn give_up_syncing(&self, error: &Error) {
        let mut state = self.lock();
        if state.writing_outcome.is_none() {
            state.sync_error.get_or_insert_with(|| error.clone());
            state.reserve_error = Some(error.clone());
            self.news[Stage::Durable as usize].notify_all();
        }
        while state.writing_outcome.is_none() {
            state = sleep(&self.work, state, Duration::MAX);
        }
    }

    pub fn end_syncing(&self, outcome: Result<()>) {
        self.announce_to_all(|state| {
            (state.unsynced, state.unsynced_types) = (vec![], None);
            state.syncing_outcome = Some(outcome);
        });
    }
}

impl ProgressState {
    fn begin_pass(&mut self, is_wanted: bool) -> Pass {
        let (from, goal, mut parts) =
            (self.synced.offset, self.written, std::mem::take(&mut self.unsynced));
        self.unsynced.extend(parts.last().cloned());
        parts.pop_if(|_| goal.offset == from);
        (self.unsynced_bytes, self.unsynced_since, self.is_syncing) = (0, None, true);
        self.commits.begin_sync();
        Pass {
            parts,
            types: self.unsynced_types.take(),
            from,
            goal,
            is_wanted,
            began: Instant::now(),
        }
    }

    fn next_reservation(&self) -> Option<u32> {
        let furthest = self.synced.offset.part.saturating_add(MOST_UNSYNCED_PARTS);
        let wanted = self.current_part.saturating_add(RESERVED_AHEAD).min(furthest);
        let is_low = self.reserved_part - self.current_part <= RESERVED_AHEAD / 2;
        (is_low && wanted > self.reserved_part && self.writing_outcome.is_none()).then_some(wanted)
    }
}
