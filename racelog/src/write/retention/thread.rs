//! The retention thread, which keeps folding and deleting off the logger thread.

use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use race_core::Appender;
use race_core::threads::{self, Thread, lock};

use super::policy::{Needs, Retention, StepOutcome};
use crate::{Offset, Result};

/// The least pause after a step that failed.
const RETRY: Duration = Duration::from_millis(200);
/// Age is by the system clock, which may step.
const LONGEST_SLEEP: Duration = Duration::from_secs(60);

/// Whoever writes the log: a logger, or a mirror.
pub trait RetentionHost: Send + 'static {
    /// Waits until the log is on the disk up to `offset`, which has been written.
    fn make_durable(&self, offset: Offset) -> Result<()>;
    /// Tells readers why more is kept than was asked for.
    fn note_problem(&self, text: &str) -> Result<()>;
}

impl RetentionHost for Appender {
    fn make_durable(&self, offset: Offset) -> Result<()> {
        self.wait_durable_offset(offset)
    }

    fn note_problem(&self, text: &str) -> Result<()> {
        self.set_retention_note(text)
    }
}

/// What the logger thread has told. A change calls for a step.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
struct LoggerFacts {
    /// The part that is being written.
    part: u32,
    /// What this logger had written to earlier parts by then.
    finished_bytes: u64,
    needs: Needs,
}

#[derive(Default)]
struct RetainerState {
    facts: LoggerFacts,
    /// The end of what is written, and the bytes of all parts that this logger has finished.
    end: Offset,
    finished_bytes: u64,
    /// Once it has finished more than this, the logger waits for retention.
    hold_above_bytes: Option<u64>,
    is_wanted: bool,
    is_working: bool,
    is_last: bool,
    has_ended: bool,
    start: Offset,
    problem: Option<String>,
    thread: Option<Thread>,
}

pub struct Retainer {
    state: Mutex<RetainerState>,
    changed: Condvar,
    /// How far retention may fall behind, and how long the logger thread then waits at each part.
    slack_bytes: u64,
    timeout: Duration,
}

impl Retainer {
    pub fn new(slack_bytes: u64, timeout: Duration) -> Self {
        let state = RetainerState { hold_above_bytes: Some(slack_bytes), ..Default::default() };
        Self { state: state.into(), changed: Condvar::new(), slack_bytes, timeout }
    }

    pub fn start(
        self: &Arc<Self>,
        mut retention: Retention,
        host: impl RetentionHost,
        share: impl Send + 'static,
    ) -> Result<()> {
        let this = Arc::clone(self);
        let thread = Thread::spawn(c"race-retention", move || {
            this.run(&mut retention, &host);
            drop(share);
            this.update(|state| state.has_ended = true);
        })?;
        lock(&self.state).thread = Some(thread);
        Ok(())
    }

    fn run(&self, retention: &mut Retention, host: &impl RetentionHost) {
        let make_durable = |offset| host.make_durable(offset).map(|()| true);
        let (mut sleep, mut has_failed) = (Duration::MAX, false);
        loop {
            let mut state =
                self.wait(sleep, |state| state.is_wanted && !has_failed || state.is_last);
            (state.is_wanted, state.is_working) = (false, true);
            let (facts, is_last, began) = (state.facts, state.is_last, Instant::now());
            drop(state);

            let step = || retention.step(facts.part, facts.needs, is_last, &make_durable);
            let outcome = threads::catch("retention", step);
            has_failed = outcome.is_err();
            let has_acted = outcome.as_ref().is_ok_and(|outcome| outcome.has_acted);
            sleep = match &outcome {
                Ok(_) if has_acted => Duration::ZERO,
                Ok(outcome) => {
                    outcome.next_expiry.map_or(Duration::MAX, |left| left.min(LONGEST_SLEEP))
                }
                // Each attempt may read the whole base.
                Err(_) => (4 * began.elapsed()).clamp(RETRY, LONGEST_SLEEP),
            };
            self.publish(facts, outcome, host);
            if is_last && !has_acted {
                return;
            }
        }
    }

    fn publish(&self, facts: LoggerFacts, outcome: Result<StepOutcome>, host: &impl RetentionHost) {
        let old_problem = self.problem();
        let problem = match &outcome {
            Ok(outcome) if outcome.has_acted => old_problem.clone(),
            Ok(outcome) => outcome.problem.clone(),
            Err(error) => Some(error.to_string()),
        };
        if problem != old_problem {
            // The application can still ask for it.
            let _ = host.note_problem(problem.as_deref().unwrap_or(""));
        }
        self.update(|state| {
            let outcome = outcome.ok();
            let most_bytes = facts.finished_bytes.saturating_add(self.slack_bytes);
            // Waiting for steps that fail would free nothing.
            state.hold_above_bytes = outcome
                .as_ref()
                .map(|outcome| most_bytes.saturating_sub_signed(outcome.excess_bytes));
            state.is_working = outcome.as_ref().is_some_and(|outcome| outcome.has_acted);
            state.start = outcome.map_or(state.start, |outcome| outcome.start);
            state.problem = problem;
        });
    }

    /// Called after each write.
    pub fn inform(&self, end: Offset, needs: Needs) {
        let mut state = lock(&self.state);
        state.end = end;
        let facts = LoggerFacts { part: end.part, finished_bytes: state.finished_bytes, needs };
        if std::mem::replace(&mut state.facts, facts) != facts {
            state.is_wanted = true;
            self.changed.notify_all();
        }
    }

    /// Called when a part has ended. Holds the logger thread back, for a while, if retention is so
    /// far behind that a fast writer could fill the disk. Returns the start of the log.
    pub fn keep_pace(&self) -> Offset {
        let mut state = lock(&self.state);
        state.finished_bytes += u64::from(state.end.byte);
        drop(state);
        let may_go_on = |state: &RetainerState| {
            state.hold_above_bytes.is_none_or(|most| state.finished_bytes <= most)
                || !state.is_wanted && !state.is_working
        };
        self.wait(self.timeout, may_go_on).start
    }

    /// Asks for the last steps.
    pub fn wind_down(&self) {
        self.update(|state| state.is_last = true);
    }

    /// Waits for the last steps, unless the disk holds them up for longer than `timeout`.
    pub fn finish(&self, timeout: Duration) {
        let mut state = self.wait(timeout, |state| state.has_ended);
        let thread = state.thread.take().filter(|_| state.has_ended);
        drop(state);
        thread.into_iter().for_each(Thread::join);
    }

    pub fn problem(&self) -> Option<String> {
        lock(&self.state).problem.clone()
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
