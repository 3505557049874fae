//! Ends a part by the clock. A part without entries never ends so, or an idle log would grow.

use std::time::Duration;

use race_logfile::Time;

use crate::PartTimes;

/// The system clock may step while the logger sleeps.
const LONGEST_SLEEP: Duration = Duration::from_secs(60);

pub struct PartTimer {
    times: PartTimes,
    deadline: Option<Time>,
    /// The application's entries in earlier parts, until this one is seen to have any.
    entries_before: Option<u64>,
}

impl PartTimer {
    /// `resumed` is when the first part was begun, if it holds anything already.
    pub fn new(times: PartTimes, resumed: Option<Time>) -> Self {
        let deadline = resumed.and_then(|created| times.deadline(|| created));
        Self { times, deadline, entries_before: resumed.is_none().then_some(0) }
    }

    /// Begins the next part. `entries` have been written so far.
    pub fn restart(&mut self, entries: u64) {
        (self.deadline, self.entries_before) = (None, Some(entries));
    }

    /// Asked before each round, so the time is that of the round with the part's first entry.
    pub fn has_run_out(&mut self, entries: u64) -> bool {
        self.entries_before.take_if(|before| entries > *before);
        if self.entries_before.is_some() {
            self.deadline = self.times.deadline(Time::now);
        }
        self.time_left() == Some(Duration::ZERO)
    }

    /// How long an idle logger may sleep.
    pub fn time_left(&self) -> Option<Duration> {
        let deadline = self.deadline.filter(|_| self.entries_before.is_none())?;
        let left_ns = deadline.0.saturating_sub(Time::now().0).max(0);
        Some(Duration::from_nanos(left_ns as u64).min(LONGEST_SLEEP))
    }
}
