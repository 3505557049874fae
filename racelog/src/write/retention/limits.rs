//! `retain-size` and `retain-age`, and all that follows from them.

use std::{sync::Arc, time::Duration};

use crate::{PartLimits, PartProgress, SwitchStrategy};

/// The smallest size that parts and runs are cut to.
const LEAST_BYTES: u64 = 1 << 10;
/// Runs grow beyond this only with the base.
const USUAL_RUN_BYTES: u64 = 64 << 20;

/// What the user asked to keep.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct RetentionLimits {
    pub age: Option<Duration>,
    pub size_bytes: Option<u64>,
}

impl RetentionLimits {
    pub fn is_off(self) -> bool {
        self == Self::default()
    }

    /// A part ends this long after its first entry.
    pub fn part_age(self) -> Option<Duration> {
        self.age.map(|age| age / 8)
    }

    /// `strategy`, with parts that are small enough to expire one by one.
    pub fn cap(self, strategy: Arc<dyn SwitchStrategy>) -> Arc<dyn SwitchStrategy> {
        match self.size_bytes {
            Some(size_bytes) => Arc::new(CappedParts(strategy, (size_bytes / 8).max(LEAST_BYTES))),
            None => strategy,
        }
    }

    /// How much stays history, however large the state.
    pub fn least_history_bytes(self) -> u64 {
        self.size_bytes.map_or(0, |size_bytes| size_bytes / 4)
    }

    /// The size of a full run. It bounds the room that one rewrite needs, and the number of runs.
    pub fn run_bytes(self, base_bytes: u64) -> u64 {
        let eighth = self.size_bytes.map_or(u64::MAX, |size_bytes| size_bytes / 8);
        eighth.clamp(LEAST_BYTES, USUAL_RUN_BYTES).max(base_bytes / 8)
    }

    /// How far retention may fall behind before the logger waits for it. The queue's size says
    /// what bursts the application expects.
    pub fn slack_bytes(self, queue_bytes: u64) -> u64 {
        self.size_bytes.map_or(u64::MAX, |size_bytes| (size_bytes / 4).max(4 * queue_bytes))
    }
}

/// A strategy, and the greatest soft limit that it may give. The hard one is twice that.
struct CappedParts(Arc<dyn SwitchStrategy>, u64);

impl SwitchStrategy for CappedParts {
    fn limits(&self, part: &PartProgress) -> PartLimits {
        let PartLimits { soft_bytes, hard_bytes } = self.0.limits(part);
        PartLimits { soft_bytes: soft_bytes.min(self.1), hard_bytes: hard_bytes.min(2 * self.1) }
    }
}
