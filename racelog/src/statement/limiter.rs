//! Keeps a call site from flooding the log.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use rustix::time::{ClockId, clock_gettime};

/// The state of a call site that leaves statements out. It is all zeros at first.
///
/// Both methods let the first statement through. For one that is to be recorded, they give the
/// number that were left out since the one before.
#[derive(Debug, Default)]
#[repr(C)]
pub struct Limiter {
    count: AtomicU64,
    /// The monotonic clock's nanoseconds before which nothing is recorded.
    quiet_until: AtomicU64,
}

impl Limiter {
    /// A limiter that has seen no statement.
    pub const fn new() -> Self {
        Self { count: AtomicU64::new(0), quiet_until: AtomicU64::new(0) }
    }

    /// Lets every `nth` statement through. Zero counts as one.
    #[inline]
    pub fn every(&self, nth: u64) -> Option<u64> {
        // The count is of the statements since the last that was recorded, that one included.
        let is_due = |count| count == 0 || count >= nth;
        let before = self.count.update(Relaxed, Relaxed, |it| if is_due(it) { 1 } else { it + 1 });
        is_due(before).then(|| before.saturating_sub(1))
    }

    /// Lets a statement through unless one was within the last `interval`.
    pub fn interval(&self, interval: Duration) -> Option<u64> {
        let nanoseconds = |span: Duration| u64::try_from(span.as_nanos()).unwrap_or(u64::MAX);
        let renew = |until| {
            let now = nanoseconds(clock_gettime(ClockId::Monotonic).try_into().unwrap_or_default());
            (now >= until).then(|| now.saturating_add(nanoseconds(interval)))
        };
        if self.quiet_until.try_update(Relaxed, Relaxed, renew).is_ok() {
            return Some(self.count.swap(0, Relaxed));
        }
        self.count.fetch_add(1, Relaxed);
        None
    }
}
