//! The retention thread, which keeps folding and deleting off the logger thread.

use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use race_core::Appender;
use race_core::threads::{self, Thread, lock};

use super::retention::{Needs, Outlook, Retention};
use crate::{Offset, Result};

/// The pause after a pass that failed, and the least between two that wait for a part's age.
const RETRY: Duration = Duration::from_millis(200);
/// Age is by the system clock, which may step.
const LONGEST_SLEEP: Duration = Duration::from_secs(60);

#[derive(Default)]
struct Desk {
    /// The part that is being written, and what must be kept. A change calls for a pass.
    facts: (u32, Needs),
    is_wanted: bool,
    is_working: bool,
    is_last: bool,
    has_ended: bool,
    outlook: Outlook,
    thread: Option<Thread>,
}

pub struct Retainer {
    desk: Mutex<Desk>,
    changed: Condvar,
    /// How long the logger thread may wait for a pass.
    patience: Duration,
}

impl Retainer {
    pub fn new(patience: Duration) -> Self {
        Self { desk: Mutex::default(), changed: Condvar::new(), patience }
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
            this.update(|desk| desk.has_ended = true);
        })?;
        lock(&self.desk).thread = Some(thread);
        Ok(())
    }

    fn run(&self, retention: &Retention, appender: &Appender) {
        loop {
            let sleep = lock(&self.desk)
                .outlook
                .next_expiry
                .map_or(Duration::MAX, |left| left.clamp(RETRY, LONGEST_SLEEP));
            let mut desk = self.wait(sleep, |desk| desk.is_wanted || desk.is_last);
            (desk.is_wanted, desk.is_working) = (false, true);
            let ((part, needs), is_last) = (desk.facts, desk.is_last);
            let (start, old_problem) = (desk.outlook.start, desk.outlook.problem.clone());
            drop(desk);

            let pass = || retention.pass_beside_writer(part, &needs, appender);
            let outlook = threads::catch("retention", pass).unwrap_or_else(|error| Outlook {
                start,
                next_expiry: Some(RETRY),
                problem: Some(error.to_string()),
            });
            if outlook.problem != old_problem {
                // The application can still ask for it.
                let _ = appender.set_retention_note(outlook.problem.as_deref().unwrap_or(""));
            }
            self.update(|desk| (desk.outlook, desk.is_working) = (outlook, false));
            if is_last {
                return;
            }
        }
    }

    /// Called after each write.
    pub fn inform(&self, part: u32, needs: Needs) {
        let mut desk = lock(&self.desk);
        if std::mem::replace(&mut desk.facts, (part, needs)) != (part, needs) {
            desk.is_wanted = true;
            self.changed.notify_all();
        }
    }

    /// Holds the logger thread back, for a while, if retention is a whole part behind: otherwise
    /// a fast writer could fill the disk. Returns the start of the log.
    pub fn keep_pace(&self) -> Offset {
        self.wait(self.patience, |desk| !desk.is_wanted && !desk.is_working).outlook.start
    }

    /// Asks for one last pass.
    pub fn wind_down(&self) {
        self.update(|desk| desk.is_last = true);
    }

    /// Waits for the last pass, unless the disk holds it up for longer than `timeout`.
    pub fn finish(&self, timeout: Duration) {
        let mut desk = self.wait(timeout, |desk| desk.has_ended);
        let thread = desk.thread.take().filter(|_| desk.has_ended);
        drop(desk);
        thread.into_iter().for_each(Thread::join);
    }

    pub fn problem(&self) -> Option<String> {
        lock(&self.desk).outlook.problem.clone()
    }

    fn update(&self, change: impl FnOnce(&mut Desk)) {
        change(&mut lock(&self.desk));
        self.changed.notify_all();
    }

    fn wait(&self, timeout: Duration, until: impl Fn(&Desk) -> bool) -> MutexGuard<'_, Desk> {
        let waited =
            self.changed.wait_timeout_while(lock(&self.desk), timeout, |desk| !until(desk));
        waited.unwrap_or_else(PoisonError::into_inner).0
    }
}
