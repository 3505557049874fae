//! `race mirror`, on one disk and through a real sshd on loopback.

#[path = "../../../race-cli/tests/mirror/sshd.rs"]
mod sshd;

use std::fs::{self, File};
use std::io::{Read, Write};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use racelog::{Log, Logger, Type};
use tempfile::TempDir;

use self::sshd::{HOST, Sshd};
use super::long_logs::{SHORT, logs, peak_resident_bytes};
use crate::contender::Process;
use crate::figure::Figure;
use crate::figure::Goal::{AtLeast, AtMost};
use crate::job::{Job, Readings};
use crate::scratch::MIB;
use crate::suite::Suite;

const WAITS: usize = 1000;
const PATIENCE: Duration = Duration::from_secs(20);

fn start_sshd(suite: &Suite) -> Result<(Sshd, TempDir)> {
    let (home, bin) = (suite.scratch.dir()?, suite.race_command.parent().context("no directory")?);
    Ok((Sshd::start(home.path(), bin), home))
}

fn remote(dir: &Path) -> String {
    format!("{HOST}:{}", dir.display())
}

fn mirror(suite: &Suite, source: &Path, target: &Path, through: Option<&Sshd>) -> Command {
    let mut command = Command::new(&suite.race_command);
    command.arg("mirror").arg(source).stderr(Stdio::null());
    match through {
        Some(sshd) => command.arg(remote(target)).args(["--rsh", &sshd.rsh()]),
        None => command.arg(target),
    };
    command
}

fn seconds(work: impl FnOnce() -> Result<()>) -> Result<f64> {
    let start = Instant::now();
    work().map(|()| start.elapsed().as_secs_f64())
}

fn run(command: &mut Command) -> Result<()> {
    Process::start(command)?.finish().map(drop)
}

/// Each copy is timed until it is on the disk.
pub fn catch_up(suite: &Suite) -> Result<Vec<Figure>> {
    let job = Job::rate(suite.scaled(7_000_000), 128, 1).with("then", "close");
    let (source, (sshd, _home)) = (suite.scratch.dir()?, start_sshd(suite)?);
    suite.contender("race")?.run(&job, source.path())?;
    let log = Log::open(&source)?;
    let gigabytes = log.bytes_between(log.start(), log.end()) as f64 / 1e9;
    let copy = |through: Option<&Sshd>, is_race: bool| {
        let target = suite.scratch.warm_dir(&job)?;
        let (from, to) = (source.path().join("."), target.path());
        let mut command = Command::new(if through.is_some() { "rsync" } else { "cp" });
        match through {
            _ if is_race => command = mirror(suite, source.path(), to, through),
            Some(sshd) => _ = command.args(["-r", "-e", &sshd.rsh()]).arg(from).arg(remote(to)),
            None => _ = command.args(["-r", "--reflink=never"]).arg(from).arg(to),
        }
        // The source's own writer may have left it out of the page cache.
        run(Command::new("sh").args(["-c", "cat \"$0\"/*.log >/dev/null"]).arg(source.path()))?;
        let time = seconds(|| run(&mut command).and(Ok(rustix::fs::syncfs(File::open(to)?)?)))?;
        ensure!(Log::open(to)?.end() == log.end(), "the copy is short");
        Ok(Readings::of("rate", gigabytes / time))
    };
    let figure = |title, through, rival, least| -> Result<Figure> {
        let trials =
            suite.interleave(&[("race", true), (rival, false)], 5, |&it| copy(through, it))?;
        Ok(trials.figure_of("rate", title, "GB/s")?.target(rival, AtLeast(least)))
    };
    Ok(vec![
        figure("A mirror catches up, on one machine", None, "cp and sync", 0.8)?,
        figure("A mirror catches up, through ssh", Some(&sshd), "rsync and sync", 1.0)?,
    ])
}

fn median_microseconds(mut once: impl FnMut() -> Result<()>) -> Result<f64> {
    let mut times = (0..WAITS).map(|_| seconds(&mut once)).collect::<Result<Vec<_>>>()?;
    times.sort_by(f64::total_cmp);
    Ok(times[WAITS / 2] * 1e6)
}

/// One byte, there and back.
fn round_trip(through: Option<&Sshd>) -> Result<f64> {
    let line = through.map_or("exec cat".into(), |sshd| format!("exec {} {HOST} cat", sshd.rsh()));
    let mut command = Command::new("sh");
    let mut echo =
        command.args(["-c", &line]).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
    let (mut there, mut back) = echo.stdin.take().zip(echo.stdout.take()).context("no pipes")?;
    let time = median_microseconds(|| Ok(there.write_all(b".").and(back.read_exact(&mut [0]))?));
    drop(there);
    echo.wait()?;
    time
}

pub fn wait(suite: &Suite) -> Result<Vec<Figure>> {
    const BUDGET: &str = "2 commits and 2 round trips";
    let (sshd, _home) = start_sshd(suite)?;
    let time = |through: Option<&Sshd>, is_mirrored: bool| {
        let (source, target) = (suite.scratch.dir()?, suite.scratch.dir()?);
        let logger = Logger::open(&source)?;
        let append = || logger.append(Type(1), &[0; 128]);
        if !is_mirrored {
            let commit = median_microseconds(|| Ok(logger.wait_durable(append()?)?))?;
            return Ok(Readings::of("time", 2.0 * (commit + round_trip(through)?)));
        }
        let mut command = mirror(suite, source.path(), target.path(), through);
        let _mirror = Process::start(command.args(["--follow", "--cursor", "standby"]))?;
        let wait = || Ok(logger.wait_cursor("standby", append()?, PATIENCE)?);
        Ok(Readings::of("time", median_microseconds(wait)?))
    };
    let figure = |title, through| -> Result<Figure> {
        let trials =
            suite.interleave(&[("race", true), (BUDGET, false)], 5, |&it| time(through, it))?;
        Ok(trials.figure_of("time", title, "µs")?.target(BUDGET, AtMost(1.0)))
    };
    Ok(vec![
        figure("An append and its wait for a mirror, on one machine", None)?,
        figure("An append and its wait for a mirror, through ssh", Some(&sshd))?,
    ])
}

pub fn calls(suite: &Suite) -> Result<Vec<Figure>> {
    const ALONE: &str = "no mirror";
    let job = Job::calls(suite.scaled(500_000), 32, 20, 100_000);
    let trials = suite.interleave(&[("race", true), (ALONE, false)], 5, |&is_mirrored| {
        let (source, target) = (suite.scratch.warm_dir(&job)?, suite.scratch.dir()?);
        Logger::open(&source)?.close()?;
        let mut command = mirror(suite, source.path(), target.path(), None);
        command.args(["--follow", "--cursor", "standby"]);
        let _mirror = is_mirrored.then(|| Process::start(&mut command)).transpose()?;
        suite.contender("race")?.run(&job, source.path())
    })?;
    let figure = |name| {
        let title = format!("Call time at 32 B in bursts beside a mirror, {name}");
        trials.figure_of(&format!("{name}_ns"), &title, "ns")
    };
    Ok(vec![figure("p50")?.target(ALONE, AtMost(1.1)), figure("p99.9")?])
}

/// A mirror of the log in `source`, made without the room for one: it shares the finished parts.
fn linked_mirror(suite: &Suite, source: &Path) -> Result<TempDir> {
    let (target, last) =
        (suite.scratch.dir()?, race_logfile::part_name(Log::open(source)?.end().part));
    for file in fs::read_dir(source)? {
        let name = file?.file_name();
        let (from, to) = (source.join(&name), target.path().join(&name));
        let is_finished = from.extension().is_some_and(|it| it == "log") && name != *last;
        if is_finished { fs::hard_link(from, to)? } else { _ = fs::copy(from, to)? }
    }
    run(&mut mirror(suite, source, target.path(), None)).map(|()| target)
}

pub fn long(suite: &Suite) -> Result<Vec<Figure>> {
    let mut pairs = Vec::new();
    for (size, log) in logs(suite)? {
        pairs.push((size, (log.dir.path(), linked_mirror(suite, log.dir.path())?)));
    }
    let resumes = suite.interleave(&pairs, 15, |(source, target)| {
        Logger::open(source)?.append(Type(9), b"one more")?;
        let time = seconds(|| run(&mut mirror(suite, source, target.path(), None)))?;
        Ok(Readings::of("time", time * 1e3))
    })?;
    let memory = suite.interleave(logs(suite)?, 1, |log| {
        let target = suite.scratch.dir()?;
        let mut command = mirror(suite, log.dir.path(), target.path(), None);
        let peak = peak_resident_bytes(command.args(["-o", "retain-size=256MiB"]))?;
        Ok(Readings::of("peak", peak / MIB as f64))
    })?;
    Ok(vec![
        resumes.figure_of("time", "Resuming a mirror of 10 GB", "ms")?.target(SHORT, AtMost(1.25)),
        memory
            .figure_of("peak", "Peak memory of race mirror, 10 GB", "MiB")?
            .target(SHORT, AtMost(1.25)),
    ])
}
