//! Searching with `race cat`: against ripgrep, against a bare scan, backwards, and in many logs at once.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Instant;

use anyhow::{Result, ensure};
use racelog::schema::{Declaration, Encoding, Level, Message};
use racelog::search::Search;
use racelog::{Log, Logger, Time, Type};
use tempfile::TempDir;

use super::long_logs::{SHORT, logs, peak_resident_bytes};
use crate::contender::Process;
use crate::figure::Figure;
use crate::figure::Goal::{AtLeast, AtMost};
use crate::job::Readings;
use crate::readback::scan_race;
use crate::scratch::MIB;
use crate::suite::Suite;

const GB: u64 = 1_000_000_000;
const ROUNDS: usize = 5;
/// One line or statement in so many is an error, and one in so many has a high price.
const RARITY: u32 = 1000;

/// A line such as a storage server writes, of about 130 bytes, and whether it tells of an error.
fn line(random: &mut fastrand::Rng, number: u64) -> (String, bool) {
    let (block, host, is_error) = (random.i64(..), random.u16(..), random.u32(..RARITY) == 0);
    let (clock, host) = (number / 1000, format!("10.251.{}.{}", host >> 8, host & 255));
    let head = format!(
        "2026-03-01 {:02}:{:02}:{:02},{:03}",
        clock / 3600 % 24,
        clock / 60 % 60,
        clock % 60,
        number % 1000
    );
    let text = match random.u8(..3) {
        _ if is_error => format!(
            "ERROR dfs.DataNode: blk_{block} from /{host} timed out after {} ms",
            random.u16(..)
        ),
        0 => format!(
            "INFO dfs.DataNode$PacketResponder: Received block blk_{block} of size {} from /{host}",
            random.u32(..1 << 26)
        ),
        1 => format!(
            "INFO dfs.FSNamesystem: addStoredBlock: blockMap updated: {host}:50010 is added to blk_{block}"
        ),
        _ => format!(
            "INFO dfs.DataNode$DataXceiver: Receiving block blk_{block} src: /{host}:{}",
            random.u16(..)
        ),
    };
    (format!("{head} {text}"), is_error)
}

/// The time that a command takes, and how many lines it prints.
fn run(command: &mut Command) -> Result<Readings> {
    let start = Instant::now();
    let output = Process::start(command.stdout(Stdio::piped()))?.finish()?;
    Ok(Readings::of("ms", start.elapsed().as_secs_f64() * 1e3)
        .with("lines", output.lines().count() as f64))
}

fn cat(suite: &Suite, dirs: &[&Path], arguments: &[&str]) -> Command {
    let mut command = Command::new(&suite.race_command);
    command.arg("cat").args(dirs).args(arguments);
    command
}

pub fn grep(suite: &Suite) -> Result<Vec<Figure>> {
    let (files, log) = (suite.scratch.dir()?, suite.scratch.dir()?);
    let text = files.path().join("lines");
    let (mut out, mut random) = (BufWriter::new(File::create(&text)?), fastrand::Rng::with_seed(1));
    let (mut size_bytes, mut errors) = (0, 0);
    for number in 0.. {
        let (line, is_error) = line(&mut random, number);
        writeln!(out, "{line}")?;
        (size_bytes, errors) = (size_bytes + line.len() as u64 + 1, errors + u64::from(is_error));
        if size_bytes >= suite.scaled(GB) {
            break;
        }
    }
    out.into_inner()?.sync_all()?;
    run(Command::new(&suite.race_command).arg("write").arg(log.path()).arg(&text))?;

    let contest = |title: &str, pattern: &str, (peer, script): (&str, &str), bound| {
        scan_race(log.path())?;
        let trials =
            suite.interleave(&[("race", None), (peer, Some(script))], ROUNDS, |script| {
                let readings = match script {
                    None => {
                        run(&mut cat(suite, &[log.path()], &["--format", "raw", "--grep", pattern]))
                    }
                    Some(script) => {
                        run(Command::new("sh").args(["-c", script, "sh", pattern]).arg(&text))
                    }
                }?;
                ensure!(
                    readings.get("lines")? == errors as f64,
                    "it did not find the {errors} lines"
                );
                Ok(readings)
            })?;
        anyhow::Ok(trials.figure_of("ms", title, "ms")?.target(peer, AtMost(bound)))
    };
    let (words, regex, ripgrep) =
        ("timed out", r"blk_-?\d+ from \S+ (timed|failed)", ("ripgrep", r#"rg "$1" "$2""#));
    let mut figures = vec![
        contest("--grep for words in 1 GB of lines", words, ripgrep, 1.5)?,
        contest("--grep for a pattern in 1 GB of lines", regex, ripgrep, 1.5)?,
    ];
    run(Command::new(&suite.race_command).arg("pack").arg(log.path()).stderr(Stdio::null()))?;
    run(Command::new("zstd").args(["-q", "-T0", "--rm"]).arg(&text))?;
    let pipeline = ("zstdcat, ripgrep", r#"zstdcat "$2.zst" | rg "$1""#);
    figures.push(contest("--grep for words in the same, packed", words, pipeline, 1.0)?);
    Ok(figures)
}

/// Statements and imported lines by turns, and how many of them are errors and have a high price.
fn mixed_log(suite: &Suite) -> Result<(TempDir, [u64; 2])> {
    let (dir, mut random) = (suite.scratch.dir()?, fastrand::Rng::with_seed(1));
    let logger = Logger::open(dir.path())?;
    logger.declare(Type(1), &Declaration::new("line", Encoding::Message)?)?;
    let (mut size_bytes, mut errors, mut dear) = (0, 0, 0);
    for id in 0_u64.. {
        let (line, is_error) = line(&mut random, id);
        let level = if is_error { Level::ERROR } else { Level::INFO };
        let header = Message { pid: 0, thread: 0, level, category: b"", text: b"" }.header();
        logger.append(Type(1), &[&header.unwrap_or_default(), line.as_bytes()].concat())?;
        let (venue, lots, price) =
            ("XNAS", random.u32(..500), f64::from(random.u32(..RARITY)) + 0.25);
        match id % 3 {
            _ if is_error => {
                racelog::error!(logger, "order {id} was refused on {venue} at {price}")
            }
            0 => racelog::info!(logger, "order {id} filled {lots} @ {price:.2} on {venue}"),
            1 => racelog::info!(logger, "{venue} quotes {price} for {lots}"),
            _ => racelog::warn!(logger, "order {id} at {price} is late"),
        }
        (errors, dear) = (errors + 2 * u64::from(is_error), dear + u64::from(price > 999.0));
        size_bytes += line.len() as u64 + 92;
        if size_bytes >= suite.scaled(GB) {
            break;
        }
    }
    logger.close()?;
    Ok((dir, [errors, dear]))
}

pub fn filters(suite: &Suite) -> Result<Vec<Figure>> {
    const SCAN: &str = "bare scan";
    let (dir, [errors, dear]) = mixed_log(suite)?;
    let entries = scan_race(dir.path())?.entries as f64;
    let timed = |work: &dyn Fn() -> Result<()>| {
        let start = Instant::now();
        work().map(|()| Readings::of("ms", start.elapsed().as_secs_f64() * 1e3))
    };
    let contest = |arguments: &[&str; 2], search: Search, wanted: u64| {
        let command = || {
            let lines = run(&mut cat(suite, &[dir.path()], arguments))?.get("lines")?;
            ensure!(lines == wanted as f64, "it found {lines} entries of {wanted}");
            Ok(())
        };
        let one_thread = || {
            let mut matches =
                Search { threads: Some(0), ..search.clone() }.run(&[Log::open(dir.path())?])?;
            while matches.next()?.is_some() {}
            Ok(())
        };
        let scan = || scan_race(dir.path()).map(drop);
        let cases: [(_, &dyn Fn() -> Result<()>); 3] =
            [("race", &command), ("one thread", &one_thread), (SCAN, &scan)];
        let trials = suite.interleave(&cases, ROUNDS, |work| timed(*work))?;
        let title = format!("{} in 1 GB of statements and lines", arguments.join(" "));
        let figure =
            trials.figure(&title, "M/s", |readings| Ok(entries / readings.get("ms")? / 1e3))?;
        anyhow::Ok(figure.target(SCAN, AtLeast(0.7)))
    };
    Ok(vec![
        contest(
            &["--level", "error"],
            Search { level: Some(Level::ERROR), ..Search::default() },
            errors,
        )?,
        contest(
            &["--where", "price>999"],
            Search { conditions: vec!["price>999".into()], ..Search::default() },
            dear,
        )?,
    ])
}

pub fn reverse(suite: &Suite) -> Result<Vec<Figure>> {
    let trials = suite.interleave(logs(suite)?, 15, |log| {
        let readings = run(&mut cat(suite, &[log.dir.path()], &["--reverse", "-n", "100"]))?;
        ensure!(readings.get("lines")? == 100.0, "it did not print 100 entries");
        Ok(readings)
    })?;
    Ok(vec![trials.figure_of("ms", "--reverse -n 100 in 10 GB", "ms")?.target(SHORT, AtMost(1.25))])
}

pub fn merge(suite: &Suite) -> Result<Vec<Figure>> {
    const LOGS: i64 = 100;
    const SMALL: &str = "0.5 GB";
    let write = |size_bytes| {
        let dir = suite.scratch.dir()?;
        for log in 0..LOGS {
            let logger = racelog::Options::new()
                .set("queue-size", "1MiB")?
                .open(dir.path().join(log.to_string()))?;
            for number in 0..(suite.scaled(size_bytes) / 152) as i64 / LOGS {
                logger.entry(Type(1)).time(Time(number * LOGS + log)).copy(&[b'x'; 128])?;
            }
            logger.close()?;
        }
        anyhow::Ok(dir)
    };
    let cases = [("2 GB", write(2 * GB)?), (SMALL, write(GB / 2)?)];
    let figure = |(title, arguments): (&str, &[&str])| {
        let trials = suite.interleave(&cases, 1, |dir| {
            let mut command = cat(suite, &[], arguments);
            command
                .args((0..LOGS).map(|log| dir.path().join(log.to_string())))
                .stdout(Stdio::null());
            Ok(Readings::of("peak", peak_resident_bytes(&mut command)? / MIB as f64))
        })?;
        Ok(trials.figure_of("peak", title, "MiB")?.target(SMALL, AtMost(1.25)))
    };
    let ways: [(_, &[_]); 2] =
        [("Peak memory of a merge of 100 logs", &[]), ("The same with --reverse", &["--reverse"])];
    ways.into_iter().map(figure).collect()
}
