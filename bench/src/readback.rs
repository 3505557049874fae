//! A run counts only if its log holds what was appended.

use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::path::Path;

use anyhow::{Result, bail, ensure};
use racelog::{Item, Log, Query, Reach};

use crate::job::Job;

#[derive(Clone, Copy)]
pub enum Check {
    /// The parts hold as many valid entries and payload bytes, and no gap.
    RaceLog,
    /// The file `log` has a line for each entry.
    Lines,
    /// The files are no smaller than the payloads.
    Size,
    /// The contender keeps no log, recycles it, or has read it back itself.
    Nothing,
}

impl Check {
    pub fn run(self, job: &Job, dir: &Path) -> Result<()> {
        let (entries, least) = (job.entries, job.total_payload_bytes());
        match self {
            Self::RaceLog => scan_race(dir)?.expect(job)?,
            Self::Lines => {
                let lines = count_lines(&dir.join("log"))?;
                ensure!(lines == entries, "the log has {lines} lines for {entries} entries");
            }
            Self::Size => {
                let sizes = fs::read_dir(dir)?.map(|file| Ok(file?.metadata()?.len()));
                let bytes = sizes.sum::<Result<u64>>()?;
                ensure!(bytes >= least, "the log has {bytes} bytes for {least} bytes of payload");
            }
            Self::Nothing => {}
        }
        Ok(())
    }
}

/// What a scan found.
#[derive(Debug, Default, PartialEq)]
pub struct Scanned {
    pub entries: u64,
    payload_bytes: u64,
}

impl Scanned {
    pub fn add(&mut self, payload: &[u8]) {
        self.entries += 1;
        self.payload_bytes += payload.len() as u64;
    }

    pub fn expect(self, job: &Job) -> Result<()> {
        let appended = Self { entries: job.entries, payload_bytes: job.total_payload_bytes() };
        ensure!(self == appended, "read back {self:?} after appending {appended:?}");
        Ok(())
    }
}

/// Entries that a driver left in the queue do not count: they were not written in the time that it reported.
pub fn scan_race(dir: &Path) -> Result<Scanned> {
    let mut reader = Log::open(dir)?.read(&Query { reach: Reach::Written, ..Query::default() })?;
    let mut tally = Scanned::default();
    while let Some(item) = reader.next()? {
        match item {
            Item::Entry(entry) => tally.add(entry.payload()),
            Item::Gap(gap) => bail!("the log has a gap: {gap}"),
        }
    }
    Ok(tally)
}

fn count_lines(path: &Path) -> Result<u64> {
    let mut file = BufReader::with_capacity(1 << 18, File::open(path)?);
    let mut lines = 0;
    while file.skip_until(b'\n')? > 0 {
        lines += 1;
    }
    Ok(lines)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_log_that_lacks_an_entry_fails_its_check() {
        let (race, text) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
        let logger = racelog::Logger::open(race.path()).unwrap();
        for _ in 0..2 {
            logger.append(racelog::Type(1), b"abcd").unwrap();
        }
        logger.close().unwrap();
        fs::write(text.path().join("log"), "abcd\nabcd\n").unwrap();

        for (check, dir) in [(Check::RaceLog, &race), (Check::Lines, &text), (Check::Size, &text)] {
            check.run(&Job::rate(2, 4, 1), dir.path()).unwrap();
            assert!(check.run(&Job::rate(3, 4, 1), dir.path()).is_err());
        }
    }
}
