//! Where the logs go, and a like start for every run.

use std::fs::{self, File};
use std::io::{Read, Seek, SeekFrom};
use std::path::PathBuf;

use anyhow::{Context, Result};
use racelog::Time;
use tempfile::TempDir;

use crate::job::{Job, Readings};

pub const MIB: u64 = 1 << 20;

/// What the longest of the short runs needs.
const RESERVE_BYTES: u64 = 1536 * MIB;

/// The logs that several measures share, the long one first.
pub type LongLogs = [(&'static str, LongLog); 2];

pub struct LongLog {
    pub dir: TempDir,
    pub writer: Readings,
    /// Times spread evenly over the log.
    pub moments: Vec<Time>,
}

pub struct Scratch {
    dir: PathBuf,
    /// A file of holes, whose cached pages hold the warm memory that the current run has no use for.
    reserve: File,
}

impl Scratch {
    pub fn new(dir: PathBuf) -> Result<Self> {
        fs::create_dir_all(&dir).with_context(|| format!("cannot create {}", dir.display()))?;
        Ok(Self { reserve: tempfile::tempfile_in(&dir)?, dir })
    }

    /// An empty directory, deleted on drop. Earlier writes and deletions reach the disk first, and not during the run.
    pub fn dir(&self) -> Result<TempDir> {
        let dir = tempfile::Builder::new().prefix("race-bench-").tempdir_in(&self.dir)?;
        rustix::fs::syncfs(File::open(dir.path())?)?;
        Ok(dir)
    }

    /// The same, just after the memory that `job` will fill has been touched and freed.
    ///
    /// A virtual machine hands free memory back to its host within seconds, and the next touch of it is up to ten
    /// times slower. Reading the holes of a file touches the page cache's free pages with no disk and no risk of
    /// running out. The spare covers queues that grow, and what is handed back during the run.
    pub fn warm_dir(&self, job: &Job) -> Result<TempDir> {
        const FRAME_BYTES: u64 = 32;
        let dir = self.dir()?;
        let log_bytes = job.entries * (job.payload_bytes + FRAME_BYTES);
        let spare_bytes = (log_bytes + 256 * MIB).min(2560 * MIB);
        self.warm(log_bytes + spare_bytes)?;
        self.free(log_bytes + spare_bytes)?;
        Ok(dir)
    }

    /// Touches memory and holds it. A run that lasts for seconds must [`free`](Self::free) it as it goes.
    pub fn warm(&self, least_bytes: u64) -> Result<()> {
        let mut reserve = &self.reserve;
        reserve.seek(SeekFrom::End(0))?;
        reserve.set_len(RESERVE_BYTES.max(least_bytes))?;
        let mut buffer = vec![0; 1 << 18];
        while reserve.read(&mut buffer)? > 0 {}
        Ok(())
    }

    pub fn free(&self, bytes: u64) -> Result<()> {
        Ok(self.reserve.set_len(self.reserve.metadata()?.len().saturating_sub(bytes))?)
    }
}
