//! What operators count on: a quick health check, and a log that leaves the page cache to its host.

use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use racelog::{Log, Logger, Options, Query, Reach, Type};

use crate::figure::Figure;
use crate::figure::Goal::{AtLeast, AtMost};
use crate::job::{Job, Readings};
use crate::scratch::MIB;
use crate::suite::Suite;

/// A closed log with a cursor at its first entry.
fn write_parts(dir: &Path, parts: u64) -> Result<()> {
    let logger = Options::new().set("part-hard-limit", "8KiB")?.open(dir)?;
    logger.append(Type(1), b"first")?;
    logger.flush()?;
    let log = Log::open(dir)?;
    log.cursor("slow")?.commit(log.end())?;
    (1..parts).try_for_each(|_| logger.append(Type(1), &[7; 4096]).map(drop))?;
    Ok(logger.close()?)
}

pub fn status(suite: &Suite) -> Result<Vec<Figure>> {
    const ONE: &str = "1 part";
    let logs = [("10,000 parts", suite.scratch.dir()?), (ONE, suite.scratch.dir()?)];
    write_parts(logs[0].1.path(), suite.scaled(10_000))?;
    write_parts(logs[1].1.path(), 1)?;
    let trials = suite.interleave(&logs, 51, |dir| {
        let (mut command, began) = (Command::new(&suite.race_command), Instant::now());
        let outcome = command.arg("status").arg(dir.path()).stdout(Stdio::null()).status()?;
        ensure!(outcome.success(), "race status has ended with {outcome}");
        Ok(Readings::of("time", began.elapsed().as_secs_f64() * 1e3))
    })?;
    Ok(vec![trials.figure_of("time", "race status", "ms")?.target(ONE, AtMost(1.5))])
}

fn cached_bytes(dir: &Path) -> Result<f64> {
    let files = dir.read_dir()?.map(|file| Ok(file?.path())).collect::<Result<Vec<_>>>()?;
    let output = Command::new("fincore")
        .args(["--bytes", "--noheadings", "--output=RES"])
        .args(files)
        .output()?;
    ensure!(output.status.success(), "fincore has ended with {}", output.status);
    String::from_utf8(output.stdout)?
        .split_whitespace()
        .map(|bytes| Ok(bytes.parse::<f64>()?))
        .sum()
}

pub fn page_cache(suite: &Suite) -> Result<Vec<Figure>> {
    const KEPT: &str = "kept cached";
    let job = Job::rate(suite.scaled(4 << 20), 1 << 10, 1);
    let trials = suite.interleave(&[("unread", false), (KEPT, true)], 2, |&is_followed| {
        let dir = suite.scratch.warm_dir(&job)?;
        let logger = Logger::open(&dir)?;
        // A follower that has waited once, and then reads nothing, keeps all parts in the cache.
        let query = Query { reach: Reach::Written, ..Query::default() };
        let mut follower = Log::open(&dir)?.read(&query)?;
        if is_followed {
            while follower.next()?.is_some() {}
            follower.wait(Duration::ZERO)?;
        }
        let began = Instant::now();
        (0..job.entries).try_for_each(|_| logger.append(Type(1), &[7; 1 << 10]).map(drop))?;
        logger.sync()?;
        let rate = (job.entries << 10) as f64 / 1e6 / began.elapsed().as_secs_f64();
        logger.close()?;
        Ok(Readings::of("rate", rate).with("cached", cached_bytes(dir.path())? / MIB as f64))
    })?;
    Ok(vec![
        trials
            .figure_of("cached", "Page cache after 4 GiB", "MiB")?
            .target("unread", AtMost(512.0)),
        trials
            .figure_of("rate", "Those 4 GiB, with the final sync", "MB/s")?
            .target(KEPT, AtLeast(1.0)),
    ])
}
