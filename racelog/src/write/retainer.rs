//! The retention thread, which keeps folding and deleting off the logger thread.

use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use race_core::Appender;
use race_core::threads::{self, Thread, lock};

use super::retention::{Needs, PassOutcome, Retention};
use crate::{Offset, Result};

/// The pause after a pass that failed, and the least between two that wait for a part's age.
const RETRY: Duration = Duration::from_millis(200);
/// Age is by the system clock, which may step.
const LONGEST_SLEEP: Duration = Duration::from_secs(60);

#[derive(Default)]
struct RetainerState {
    /// The part that is being written, and what must be kept. A change calls for a pass.
    facts: (u32, Needs),
    is_wanted: bool,
    is_working: bool,
    is_last: bool,
    has_ended: bool,
    outcome: PassOutcome,
    thread: Option<Thread>,
}

pub struct Retainer {
    state: Mutex<RetainerState>,
    changed: Condvar,
    /// How long the logger thread may wait for a pass.
    timeout: Duration,
}

impl Retainer {
    pub fn new(timeout: Duration) -> Self {
        Self { state: Mutex::default(), changed: Condvar::new(), timeout }
    }

    pub fn start(
        self: &Arc<Self>,
        retention: Retention,
        appender: Appender,
        share: impl Send + 'static,
    ) -> Result<()> {
        let this = Arc::clone(self);
        let thread = Thread::spawn(c"race-retention", move || {
            this.run(&retention, &appender);
            drop(share);
            this.update(|state| state.has_ended = true);
        })?;
        lock(&self.state).thread = Some(thread);
        Ok(())
    }

    fn run(&self, retention: &Retention, appender: &Appender) {
        loop {
            let sleep = lock(&self.state)
                .outcome
                .next_expiry
                .map_or(Duration::MAX, |left| left.clamp(RETRY, LONGEST_SLEEP));
            let mut state = self.wait(sleep, |state| state.is_wanted || state.is_last);
            (state.is_wanted, state.is_working) = (false, true);
            let ((part, needs), is_last) = (state.facts, state.is_last);
            let (start, old_problem) = (state.outcome.start, state.outcome.problem.clone());
            drop(state);

            let pass = || retention.pass_beside_writer(part, &needs, appender);
            let outcome = threads::catch("retention", pass).unwrap_or_else(|error| PassOutcome {
                start,
                next_expiry: Some(RETRY),
                problem: Some(error.to_string()),
            });
            if outcome.problem != old_problem {
                // The application can still ask for it.
                let _ = appender.set_retention_note(outcome.problem.as_deref().unwrap_or(""));
            }
            self.update(|state| (state.outcome, state.is_working) = (outcome, false));
            if is_last {
                return;
            }
        }
    }

    /// Called after each write.
    pub fn inform(&self, part: u32, needs: Needs) {
        let mut state = lock(&self.state);
        if std::mem::replace(&mut state.facts, (part, needs)) != (part, needs) {
            state.is_wanted = true;
            self.changed.notify_all();
        }
    }

    /// Holds the logger thread back, for a while, if retention is a whole part behind: otherwise
    /// a fast writer could fill the disk. Returns the start of the log.
    pub fn keep_pace(&self) -> Offset {
        self.wait(self.timeout, |state| !state.is_wanted && !state.is_working).outcome.start
    }

    /// Asks for one last pass.
    pub fn wind_down(&self) {
        self.update(|state| state.is_last = true);
    }

    /// Waits for the last pass, unless the disk holds it up for longer than `timeout`.
    pub fn finish(&self, timeout: Duration) {
        let mut state = self.wait(timeout, |state| state.has_ended);
        let thread = state.thread.take().filter(|_| state.has_ended);
        drop(state);
        thread.into_iter().for_each(Thread::join);
    }

    pub fn problem(&self) -> Option<String> {
        lock(&self.state).outcome.problem.clone()
    }

    fn update(&self, change: impl FnOnce(&mut RetainerState)) {
        change(&mut lock(&self.state));
        self.changed.notify_all();
    }

    fn wait(
        &self,
        timeout: Duration,
        until: impl Fn(&RetainerState) -> bool,
    ) -> MutexGuard<'_, RetainerState> {
        let waited =
            self.changed.wait_timeout_while(lock(&self.state), timeout, |state| !until(state));
        waited.unwrap_or_else(PoisonError::into_inner).0
    }
}
