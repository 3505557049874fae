//! The waits for the logger thread and the sync thread. Each ends if its thread makes no progress.

use race_logfile::{Error, ErrorKind, Offset, Result};

use super::{FAST_SYNC, Mark, Progress, ProgressState, Stage, sleep};
use crate::sys::timeout::{LEAST_TIMEOUT, Timeout};
use crate::{AppendError, sys::atomic::Ordering::Relaxed};

impl Progress {
    /// Waits until `goal` has reached `stage`. Calls `wake_logger` if it is not yet written.
    pub fn wait(&self, goal: Mark, stage: Stage, wake_logger: impl FnOnce()) -> Result<()> {
        let (failures, spin_at) = self.request(goal, stage, wake_logger)?;
        if let Some(syncs) = spin_at {
            self.spin(FAST_SYNC, || self.syncs.load(Relaxed) != syncs);
        }
        self.wait_until(stage, goal, |state| state.verdict(&goal, stage, failures))
    }

    /// Sees to it that `goal` will reach `stage`. Returns how many writes have failed so far, and
    /// how many syncs have ended, if the next is worth spinning for.
    pub fn request(
        &self,
        goal: Mark,
        stage: Stage,
        wake_logger: impl FnOnce(),
    ) -> Result<(u64, Option<u32>)> {
        let mut state = self.lock();
        if goal.offset.part > state.current_part {
            let message = format!("{} is not written yet", goal.offset);
            return Err(Error::new(ErrorKind::InvalidArgument, message));
        }
        let is_written = state.written.covers(&goal);
        let needs_sync = stage == Stage::Durable && !state.durable.covers(&goal);
        state.wanted_settled = state.wanted_settled.max(goal.settled);
        if needs_sync {
            state.wanted.extend(&goal);
            state.commits.request();
            if is_written {
                self.work.notify_one();
            }
        }
        let (failures, syncs) = (state.write_failures, self.syncs.load(Relaxed));
        let spins = needs_sync && state.commits.should_spin();
        drop(state);
        if !is_written {
            wake_logger();
        }
        Ok((failures, spins.then_some(syncs)))
    }

    /// Waits until a part may have this `number`, which it mostly may at once.
    pub fn wait_for_part(&self, number: u32, is_abandoned: impl Fn() -> bool) -> Result<()> {
        self.wait_until(Stage::Durable, Mark::default(), |state| {
            if state.reserved_part >= number {
                Some(Ok(()))
            } else if is_abandoned() {
                Some(Err(AppendError::Closed.into()))
            } else {
                state.reserve_error.clone().map(Err)
            }
        })
    }

    /// Waits until both threads have ended. Calls `abandon` if the logger thread is stuck.
    pub fn wait_for_end(&self, abandon: impl FnOnce()) -> Result<()> {
        let unreachable = Mark { offset: Offset::MAX, ..Mark::default() };
        let has_ended = |state: &ProgressState| state.writing_outcome.as_ref().map(|_| Ok(()));
        let written = self.wait_until(Stage::Written, unreachable, has_ended);
        if written.is_err() {
            let is_stalled = !self.lock().is_behind_claim;
            abandon();
            if is_stalled {
                return written;
            }
        }
        let has_ended = |state: &ProgressState| state.syncing_outcome.clone();
        written.and(self.wait_until(Stage::Durable, Mark::default(), has_ended))
    }

    /// Waits until `verdict` gives one, or until nothing has moved for too long: the logger thread
    /// while `goal` is not written, and from then on the sync thread.
    fn wait_until(
        &self,
        stage: Stage,
        goal: Mark,
        verdict: impl Fn(&ProgressState) -> Option<Result<()>>,
    ) -> Result<()> {
        let (mut state, mut watch) = (self.lock(), None);
        loop {
            if let Some(verdict) = verdict(&state) {
                return verdict;
            }
            let awaits_sync = state.written.covers(&goal);
            let is_behind_claim = state.is_behind_claim && !awaits_sync;
            let (cause, limit) = match is_behind_claim {
                true => (
                    "a claim in its queue was neither committed nor dropped",
                    self.config.full_timeout.max(LEAST_TIMEOUT),
                ),
                false => ("its disk or a callback made no progress", self.config.stall_timeout),
            };
            watch.take_if(|(seen, _)| *seen != is_behind_claim);
            let (_, timeout) = watch.get_or_insert_with(|| (is_behind_claim, Timeout::new(limit)));
            let writes = (!awaits_sync).then_some(state.written);
            timeout.notice((writes, (!is_behind_claim).then_some(state.files_synced)));
            let Some(time) = timeout.next_sleep() else {
                let path = self.path.display();
                let message = format!("gave up waiting for {path}: {cause} for {limit:?}");
                return Err(Error::new(ErrorKind::TimedOut, message));
            };
            state.waiters[stage as usize] += 1;
            state = sleep(&self.news[stage as usize], state, time);
            state.waiters[stage as usize] -= 1;
        }
    }
}

impl ProgressState {
    /// How a wait ends now, if it does. There had been `failures` of writes when it began.
    fn verdict(&self, goal: &Mark, stage: Stage, failures: u64) -> Option<Result<()>> {
        let reached = if stage == Stage::Written { self.written } else { self.durable };
        if self.removal.is_some() {
            self.removal.clone().map(Err)
        } else if reached.covers(goal) {
            Some(Ok(()))
        } else if stage == Stage::Durable && self.sync_error.is_some() {
            self.sync_error.clone().map(Err)
        } else if self.written.covers(goal) {
            self.syncing_outcome.clone().filter(Result::is_err)
        } else if let Some(outcome) = &self.writing_outcome {
            Some(outcome.clone().and(Err(AppendError::Closed.into())))
        } else {
            // Only an attempt that began after this wait did says that there is no room now.
            self.write_error.clone().filter(|_| self.write_failures >= failures + 2).map(Err)
        }
    }
}
