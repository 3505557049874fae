//! How long a wait may still go on.

use std::time::{Duration, Instant};

/// The usual sleep between two looks at what is awaited.
pub const SLICE: Duration = Duration::from_millis(20);

/// Measures a wait, leaving out time in which the whole process was stopped.
pub struct Timeout {
    left: Duration,
    last: Instant,
}

impl Timeout {
    pub fn new(timeout: Duration) -> Self {
        Self { left: timeout, last: Instant::now() }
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
