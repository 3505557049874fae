//! Reports the logger's failure as it happens, and only once.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use anyhow::Result;
use racelog::Logger;

use crate::interrupt::Interrupt;
use crate::report::{Outcome, warn};

const INTERVAL: Duration = Duration::from_millis(200);

#[derive(Default)]
pub struct Failures {
    reported: Option<racelog::Error>,
    has_stopped: bool,
}

impl Failures {
    /// Watches from another thread, since `work` may wait for hours on its input. If the logger stops, as it does
    /// when its log is removed, `work` is told to stop too.
    pub fn watch<T>(
        &mut self,
        logger: &Logger,
        interrupt: &Interrupt,
        work: impl FnOnce() -> T,
    ) -> T {
        thread::scope(|scope| {
            let (_working, done) = mpsc::channel::<()>();
            scope.spawn(move || {
                let mut is_working = true;
                while is_working && !self.has_stopped {
                    is_working = done.recv_timeout(INTERVAL) == Err(RecvTimeoutError::Timeout);
                    self.look(logger);
                }
                if self.has_stopped {
                    interrupt.abandon();
                }
            });
            work()
        })
    }

    /// Reports what else has gone wrong.
    pub fn conclude(
        self,
        recorded: Result<Outcome>,
        closed: racelog::Result<()>,
    ) -> Result<Outcome> {
        if self.has_stopped {
            // All other errors follow from that.
            return Ok(Outcome::Failed);
        }
        if closed.is_ok() && self.reported.is_none() {
            return recorded;
        }
        if let Err(error) = recorded {
            warn(format_args!("{error:#}"));
        }
        match closed {
            Err(error) if self.is_news(&error) => Err(error.into()),
            _ => Ok(Outcome::Failed),
        }
    }

    fn look(&mut self, logger: &Logger) {
        self.has_stopped = logger.has_stopped();
        if let Some(failure) = logger.failure().filter(|failure| self.is_news(failure)) {
            warn(&failure);
            self.reported = Some(failure);
        }
    }

    fn is_news(&self, error: &racelog::Error) -> bool {
        self.reported.as_ref().is_none_or(|old| !error.to_string().starts_with(&old.to_string()))
    }
}
