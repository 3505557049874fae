//! A writer and a follower in two processes.

use std::fs;
use std::process::{Command, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use racelog::{Item, Log, Logger, Query, Reach, Time};
use tempfile::TempDir;

use crate::contender::Process;
use crate::figure::Figure;
use crate::figure::Goal::Under;
use crate::job::{Job, Readings};
use crate::suite::Suite;

pub fn delay(suite: &Suite) -> Result<Vec<Figure>> {
    let job = Job::trickle(suite.scaled(1000), size_of::<i64>() as u64, 2_000_000)
        .with("mode", "stamped");
    let trials = suite.contest(&["race"], 3, |race| {
        let dir = empty_log(suite)?;
        let mut reader =
            Log::open(dir.path())?.read(&Query { reach: Reach::Written, ..Query::default() })?;
        let writer = race.start(&job, dir.path())?;
        let mut delays_ns = Vec::new();
        while (delays_ns.len() as u64) < job.entries {
            match reader.next()? {
                Some(Item::Entry(entry)) => {
                    delays_ns.push(Time::now().0 - i64::from_ne_bytes(entry.payload().try_into()?));
                }
                Some(Item::Gap(gap)) => bail!("the follower met a gap: {gap}"),
                None => ensure!(
                    reader.wait(Duration::from_secs(10))?,
                    "the follower got nothing for 10 s"
                ),
            }
        }
        delays_ns.sort_unstable();
        let milliseconds = |percent: usize| delays_ns[delays_ns.len() * percent / 100] as f64 / 1e6;
        let readings = race.finish(writer, &job, dir.path())?;
        Ok(readings.with("p50", milliseconds(50)).with("p99", milliseconds(99)))
    })?;
    let figure = |name| trials.figure_of(name, &format!("Append to follower, {name}"), "ms");
    Ok(vec![figure("p50")?, figure("p99")?.target("race", Under(2.0))])
}

pub fn idle(suite: &Suite) -> Result<Vec<Figure>> {
    /// Long enough for the one entry to be synced.
    const SETTLE: Duration = Duration::from_secs(2);
    const WATCH: Duration = Duration::from_secs(3);
    let job = Job::trickle(1, 32, (10 * (SETTLE + WATCH)).as_nanos() as u64);
    let trials = suite.contest(&["race"], 1, |race| {
        let dir = empty_log(suite)?;
        let mut follow = Command::new(&suite.race_command);
        follow.args(["cat", "--follow"]).arg(dir.path()).stdout(Stdio::null());
        let mut pair = [Process::start(&mut follow)?, race.start(&job, dir.path())?];
        thread::sleep(SETTLE);
        let (start, before) = (Instant::now(), processor_time(&mut pair)?);
        thread::sleep(WATCH);
        let used = processor_time(&mut pair)?
            .checked_sub(before)
            .context("a thread ended while it was watched")?;
        Ok(Readings::of("percent", 100.0 * used.div_duration_f64(start.elapsed())))
    })?;
    let figure = trials.figure_of("percent", "Idle writer and follower, share of a core", "%")?;
    Ok(vec![figure.target("race", Under(0.1))])
}

/// So that the follower can be waiting before the writer starts.
fn empty_log(suite: &Suite) -> Result<TempDir> {
    let dir = suite.scratch.dir()?;
    Logger::open(dir.path())?.close()?;
    Ok(dir)
}

/// From the scheduler's own account, since clock ticks are too coarse.
fn processor_time(processes: &mut [Process]) -> Result<Duration> {
    let mut total = Duration::ZERO;
    for process in processes {
        ensure!(process.is_running()?, "the writer or the follower ended early");
        for thread in fs::read_dir(process.proc_dir().join("task"))? {
            let account = fs::read_to_string(thread?.path().join("schedstat"))?;
            total += Duration::from_nanos(account.split(' ').next().unwrap_or_default().parse()?);
        }
    }
    Ok(total)
}
