//! What the write path can be told, and the two strategies that users can replace.

use std::{path::PathBuf, sync::Arc, time::Duration};

use race_logfile::Time;

/// The settings of one logger.
#[derive(Clone)]
pub struct Config {
    /// The queue's size. It is rounded up to a power of two.
    pub queue_bytes: u64,
    /// Where the queue's file goes, if not beside the parts.
    pub queue_dir: Option<PathBuf>,
    /// How long an append waits for a queue that does not drain, and any call for an open claim.
    pub full_timeout: Duration,
    /// How long a flush, sync or close waits for a disk that makes no progress.
    pub stall_timeout: Duration,
    /// How long written entries may stay unsynced.
    pub sync_interval: Duration,
    /// With this much unsynced, a sync does not wait for the interval's end. It is more than a
    /// burst, which writing back would slow, and about what a fast disk takes in a second.
    pub sync_bytes: u64,
    /// How many bytes Dumpables may hold.
    pub reference_budget_bytes: u64,
    /// Under load, writes end on multiples of this: a power of two, 4096 or more.
    pub round_bytes: u32,
    /// When the queue counts as full, and what follows.
    pub queue_strategy: Arc<dyn QueueStrategy>,
    /// When a part ends.
    pub switch_strategy: Arc<dyn SwitchStrategy>,
    /// When it ends sooner, by the clock.
    pub part_times: PartTimes,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            queue_bytes: 16 << 20,
            queue_dir: None,
            full_timeout: Duration::from_secs(5),
            stall_timeout: Duration::from_secs(60),
            sync_interval: Duration::from_secs(1),
            sync_bytes: 1 << 30,
            reference_budget_bytes: 256 << 20,
            round_bytes: 256 << 10,
            queue_strategy: Arc::new(Reaction::FailFast),
            switch_strategy: Arc::new(PartLimits::DEFAULT),
            part_times: PartTimes::default(),
        }
    }
}

/// Decides when the queue is too full for an entry, and what follows a wait in vain.
pub trait QueueStrategy: Send + Sync + 'static {
    /// Asked at open, once for the queue and once for the reference budget, so that no append
    /// pays for a call. Whatever the answer, a sixteenth of the queue is kept for callbacks.
    fn levels(&self, capacity_bytes: u64) -> Levels {
        Levels { discard_bytes: capacity_bytes / 4 * 3, full_bytes: capacity_bytes }
    }

    /// Called on the thread whose append has just timed out. That append fails in any case.
    fn on_timeout(&self) -> Reaction;
}

/// How full is too full.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Levels {
    /// Above this, discardable entries are dropped.
    pub discard_bytes: u64,
    /// Above this, other entries wait.
    pub full_bytes: u64,
}

/// What follows a timeout. Each is also a strategy, with the default levels.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Reaction {
    /// Appends fail at once until the queue drains again.
    #[default]
    FailFast,
    /// Each later append waits again.
    KeepWaiting,
    /// All later appends fail. What was accepted is still written.
    Stop,
}

impl QueueStrategy for Reaction {
    fn on_timeout(&self) -> Reaction {
        *self
    }
}

/// Decides where a part ends.
pub trait SwitchStrategy: Send + Sync + 'static {
    /// Asked on the logger thread before each write, so the limits may change as the part ages.
    fn limits(&self, part: &PartProgress) -> PartLimits;
}

/// The part that is being written.
#[derive(Clone, Copy, Debug)]
pub struct PartProgress {
    /// Its number.
    pub number: u32,
    /// Its length so far.
    pub size_bytes: u64,
    /// When it was begun.
    pub created: Time,
}

/// Two sizes of a part. They are also a strategy, which always gives them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PartLimits {
    /// From here on a snapshot is requested, and the part ends with it.
    pub soft_bytes: u64,
    /// No entry goes past this, unless it has the part to itself. At most 2 GiB counts.
    pub hard_bytes: u64,
}

impl PartLimits {
    /// 256 MiB and 512 MiB.
    pub const DEFAULT: Self = Self { soft_bytes: 256 << 20, hard_bytes: 512 << 20 };
}

impl SwitchStrategy for PartLimits {
    fn limits(&self, _: &PartProgress) -> PartLimits {
        *self
    }
}

/// When a part that has entries ends, whatever its size.
#[derive(Clone, Copy, Debug, Default)]
pub struct PartTimes {
    /// At the next multiple of this since the epoch.
    pub every: Option<Duration>,
    /// This long after its first entry.
    pub age: Option<Duration>,
}

impl PartTimes {
    /// The end of a part that gets its first entry at that time, which is asked only if it matters.
    pub(crate) fn deadline(self, first_entry: impl FnOnce() -> Time) -> Option<Time> {
        self.every.or(self.age)?;
        let first = first_entry().0;
        let nanos = |duration: Duration| i64::try_from(duration.as_nanos()).unwrap_or(i64::MAX);
        let to_multiple = |every: i64| every - first.rem_euclid(every.max(1));
        let waits = self.every.map(nanos).map(to_multiple).into_iter().chain(self.age.map(nanos));
        waits.min().map(|wait| Time(first.saturating_add(wait)))
    }
}
