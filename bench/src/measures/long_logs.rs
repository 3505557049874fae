//! What must not grow with the log: the same work on 10 GB and on 1 GB.

use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};
use racelog::{At, Filter, Item, Log, Logger, Query, Time};

use super::keys::{HEADER_BYTES, KEY_BYTES, key, over_keys};
use crate::contender::Process;
use crate::figure::Goal::{AtMost, Under};
use crate::figure::{Figure, Series};
use crate::job::{Job, Readings};
use crate::readback::scan_race;
use crate::scratch::{LongLog, LongLogs, MIB};
use crate::suite::Suite;

pub const LONG: &str = "10 GB";
pub const SHORT: &str = "1 GB";
pub const KEYS: u64 = 10_000;
const PAYLOAD_BYTES: u64 = 128;
const MOMENTS: i64 = 25;

impl LongLog {
    fn write(suite: &Suite, size_bytes: u64) -> Result<Self> {
        let entries = suite.scaled(size_bytes) / (HEADER_BYTES + KEY_BYTES + PAYLOAD_BYTES);
        let job = over_keys(Job::rate(entries, PAYLOAD_BYTES, 1), KEYS).with("then", "close");
        let dir = suite.scratch.dir()?;
        let writer = suite.contender("race")?.run(&job, dir.path())?;
        let first = first_time(dir.path(), &Query::default())?.0;
        let last = first_time(dir.path(), &Query { tail: Some(1), ..Query::default() })?.0;
        let moments =
            (1..=MOMENTS).map(|step| Time(first + (last - first) / MOMENTS * step)).collect();
        Ok(Self { dir, writer, moments })
    }

    /// The mean over all moments, since the cost depends on how far back the last snapshot or index record lies.
    pub fn mean_milliseconds(&self, look_up: fn(&Path, Time) -> Result<()>) -> Result<f64> {
        let all = || self.moments.iter().try_for_each(|&moment| look_up(self.dir.path(), moment));
        Ok(milliseconds(all)? / MOMENTS as f64)
    }
}

pub fn logs(suite: &Suite) -> Result<&LongLogs> {
    if let Some(logs) = suite.long_logs.get() {
        return Ok(logs);
    }
    let logs = [
        (LONG, LongLog::write(suite, 10_000_000_000)?),
        (SHORT, LongLog::write(suite, 1_000_000_000)?),
    ];
    Ok(suite.long_logs.get_or_init(|| logs))
}

pub fn writer_memory(suite: &Suite) -> Result<Vec<Figure>> {
    let figure = |(size, log): &(&str, LongLog)| {
        let series =
            Series::new("race", vec![log.writer.get("resident_bytes")? / MIB as f64], false);
        let figure =
            Figure::new(&format!("Peak memory of a writer of {size}"), "MiB", "race", vec![series]);
        Ok(figure.target("race", Under(log.writer.get("queue_bytes")? / MIB as f64 + 16.0)))
    };
    logs(suite)?.iter().rev().map(figure).collect()
}

pub fn lookups(suite: &Suite) -> Result<Vec<Figure>> {
    const SCAN: &str = "full scan";
    let logs = logs(suite)?;
    let (long, short) = (&logs[0].1, &logs[1].1);
    let cases = [(LONG, Some(long)), (SHORT, Some(short)), (SCAN, None)];
    let trials = suite.interleave(&cases, 3, |log| {
        let [seek, state] = match log {
            Some(log) => [log.mean_milliseconds(seek)?, log.mean_milliseconds(state)?],
            None => [milliseconds(|| scan_race(long.dir.path()))?; 2],
        };
        Ok(Readings::of("seek", seek).with("state", state))
    })?;
    let figure = |name, title| -> Result<Figure> {
        Ok(trials
            .figure_of(name, title, "ms")?
            .target(SHORT, AtMost(2.0))
            .target(SCAN, Under(0.01)))
    };
    let reopens = suite.interleave(logs, 5, |log| {
        Ok(Readings::of("open", milliseconds(|| Ok(Logger::open(log.dir.path())?))?))
    })?;
    Ok(vec![
        figure("seek", "Time seek in 10 GB")?,
        figure("state", "State of one key at a time in 10 GB")?,
        reopens.figure_of("open", "Reopening 10 GB", "ms")?.target(SHORT, AtMost(1.5)),
    ])
}

/// What `work` returns is dropped after the clock has stopped.
fn milliseconds<T>(work: impl FnOnce() -> Result<T>) -> Result<f64> {
    let start = Instant::now();
    let _result = work()?;
    Ok(start.elapsed().as_secs_f64() * 1e3)
}

fn first_time(dir: &Path, query: &Query) -> Result<Time> {
    match Log::open(dir)?.read(query)?.next()? {
        Some(Item::Entry(entry)) => Ok(entry.time()),
        _ => bail!("the query found no entry"),
    }
}

pub fn seek(dir: &Path, moment: Time) -> Result<()> {
    let found = first_time(dir, &Query { since: Some(moment), ..Query::default() })?;
    ensure!(found >= moment, "a seek to {moment} found an entry of {found}");
    Ok(())
}

pub fn state(dir: &Path, moment: Time) -> Result<()> {
    let wanted = key(moment.0.unsigned_abs() % KEYS);
    let mut state = Log::open(dir)?
        .state(At::Time(moment), &Filter { key: Some(wanted.clone()), ..Filter::default() })?;
    match state.next()? {
        Some(Item::Entry(entry)) if entry.key() == Some(&wanted) && entry.time() <= moment => {
            Ok(())
        }
        _ => bail!("the state at {moment} lacks the key"),
    }
}

pub fn tool_memory(suite: &Suite) -> Result<Vec<Figure>> {
    let tools = [
        ("race cat", "cat", None),
        ("race export to Parquet", "export", Some("copy.parquet")),
        ("race export to a log", "export", Some("copy")),
    ];
    let figure = |(title, subcommand, output): (&str, &str, Option<&str>)| {
        let trials = suite.interleave(logs(suite)?, 1, |log| {
            let outputs = suite.scratch.dir()?;
            let mut command = Command::new(&suite.race_command);
            command.arg(subcommand).arg(log.dir.path()).stdout(Stdio::null());
            command.args(output.map(|name| outputs.path().join(name)));
            Ok(Readings::of("peak", peak_resident_bytes(&mut command)? / MIB as f64))
        })?;
        let title = format!("Peak memory of {title}, 10 GB");
        Ok(trials.figure_of("peak", &title, "MiB")?.target(SHORT, AtMost(1.25)))
    };
    let mut figures = tools.into_iter().map(figure).collect::<Result<Vec<_>>>()?;
    let python = suite.contender("race-pyarrow")?;
    if !python.is_missing() {
        let trials = suite.interleave(logs(suite)?, 1, |log| {
            python.run(
                &Job::rate(log.writer.get("entries")? as u64, PAYLOAD_BYTES, 1),
                log.dir.path(),
            )
        })?;
        let figure =
            trials.figure_of("peak_mib", "Peak memory of Python's Arrow stream, 10 GB", "MiB")?;
        figures.push(figure.target(SHORT, AtMost(1.25)));
    }
    Ok(figures)
}

/// Polls the kernel's high-water mark. The one that `wait4` gives would include this process's own.
pub fn peak_resident_bytes(command: &mut Command) -> Result<f64> {
    let mut process = Process::start(command)?;
    let mut peak_kib = 0.0;
    while process.is_running()? {
        let status = fs::read_to_string(process.proc_dir().join("status")).unwrap_or_default();
        if let Some(mark) =
            status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.strip_suffix("kB"))
        {
            peak_kib = mark.trim().parse()?;
        }
        thread::sleep(Duration::from_millis(2));
    }
    process.finish()?;
    Ok(peak_kib * 1024.0)
}
