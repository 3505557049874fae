//! The JSON lines of a batch, which are recorded once its last has come.

use anyhow::{Result, ensure};
use racelog::{Batch, Logger, Time};
use serde::Deserialize;

use super::recorder::outlast_stalls;

pub const WAY_OUT: &str = "without \"batch\", lines are recorded one by one";

/// The member `batch` of a line.
#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum BatchRole {
    First,
    Middle,
    Last,
}

#[derive(Default)]
pub struct PendingBatch {
    pub entries: Batch,
    time: Option<Time>,
}

impl PendingBatch {
    pub fn is_open(&self) -> bool {
        !self.entries.is_empty()
    }

    /// Fails unless a line in this role can come next.
    pub fn expect(&self, role: Option<BatchRole>) -> Result<()> {
        let continues = matches!(role, Some(BatchRole::Middle | BatchRole::Last));
        ensure!(continues || !self.is_open(), "the batch before has no last line; {WAY_OUT}");
        ensure!(!continues || self.is_open(), "this batch has no first line; {WAY_OUT}");
        Ok(())
    }

    /// The first line gives the time. The others may repeat it.
    pub fn stamp(&mut self, time: Option<Time>) -> Result<()> {
        if !self.is_open() {
            self.time = time;
        }
        ensure!(time.is_none() || time == self.time, "a batch has one time; {WAY_OUT}");
        Ok(())
    }

    pub fn commit(&mut self, logger: &Logger) -> Result<()> {
        self.time.inspect(|&time| self.entries.set_time(time));
        outlast_stalls(|| Ok(logger.commit(&mut self.entries).map(drop)?))
    }
}
