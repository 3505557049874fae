//! How long a wait may still go on.

use std::time::{Duration, Instant};

/// The usual sleep between two looks at what is awaited.
pub const SLICE: Duration = Duration::from_millis(20);

/// The least timeout of a wait for another thread's append, however short `full-timeout` is. That
/// thread may merely be descheduled.
pub const LEAST_TIMEOUT: Duration = Duration::from_millis(500);

/// Measures how long a wait has gone without a sign of progress, which is an `S`. It leaves out
/// time in which the whole process was stopped.
pub struct Timeout<S = ()> {
    whole: Duration,
    left: Duration,
    last: Instant,
    sign: Option<S>,
}

impl<S: PartialEq> Timeout<S> {
    pub fn new(timeout: Duration) -> Self {
        Self { whole: timeout, left: timeout, last: Instant::now(), sign: None }
    }

    /// Begins anew, unless `sign` is the same as last time.
    pub fn notice(&mut self, sign: S) {
        if self.sign.as_ref() != Some(&sign) {
            *self = Self { sign: Some(sign), ..Self::new(self.whole) };
        }
    }

    /// The time that is left. A pause of over ten slices between two calls counts as ten.
    pub fn left(&mut self) -> Option<Duration> {
        let before = std::mem::replace(&mut self.last, Instant::now());
        self.left = self.left.saturating_sub((self.last - before).min(10 * SLICE));
        (!self.left.is_zero()).then_some(self.left)
    }

    /// How long to sleep next, or `None` once the time is up.
    pub fn next_sleep(&mut self) -> Option<Duration> {
        self.left().map(|left| left.min(SLICE))
    }
}
