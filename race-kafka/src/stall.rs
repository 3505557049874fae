//! When to say that Kafka is not answering, and when to give up.

use std::time::{Duration, Instant};

const FIRST_COMPLAINT: Duration = Duration::from_secs(3);
const COMPLAINT_INTERVAL: Duration = Duration::from_secs(60);

/// What to do about a wait, which has lasted for the time given.
#[derive(Debug, PartialEq, Eq)]
pub(crate) enum StallAction {
    Wait(Duration),
    Complain(Duration),
    GiveUp(Duration),
}

/// Measures the time since the shipper began to wait without progress.
pub(crate) struct StallTimer {
    timeout: Option<Duration>,
    since: Option<Instant>,
    complain_at: Duration,
}

impl StallTimer {
    pub fn new(timeout: Option<Duration>) -> Self {
        Self { timeout, since: None, complain_at: FIRST_COMPLAINT }
    }

    pub fn waiting(&mut self, now: Instant) -> StallAction {
        let waited = now - *self.since.get_or_insert(now);
        if self.timeout.is_some_and(|timeout| waited >= timeout) {
            StallAction::GiveUp(waited)
        } else if waited >= self.complain_at {
            self.complain_at = waited + COMPLAINT_INTERVAL;
            StallAction::Complain(waited)
        } else {
            StallAction::Wait(waited)
        }
    }

    /// Ends the wait. Returns whether there was a complaint, which deserves a word that it is over.
    pub fn progress(&mut self) -> bool {
        let complained = self.complain_at > FIRST_COMPLAINT;
        *self = Self::new(self.timeout);
        complained
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_complains_early_then_once_a_minute_and_gives_up_at_the_timeout() {
        let (start, seconds) = (Instant::now(), Duration::from_secs);
        let mut stall = StallTimer::new(Some(seconds(100)));
        let verdicts = [0, 3, 4, 63, 100].map(|at| stall.waiting(start + seconds(at)));
        use StallAction::*;
        let expected = [
            Wait(seconds(0)),
            Complain(seconds(3)),
            Wait(seconds(4)),
            Complain(seconds(63)),
            GiveUp(seconds(100)),
        ];
        assert_eq!(verdicts, expected);

        assert!(stall.progress());
        assert_eq!(stall.waiting(start + seconds(500)), Wait(seconds(0)));
        assert!(!stall.progress());
    }
}
