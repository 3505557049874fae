//! What keys and their snapshots cost.

use std::{thread, time::Duration};

use anyhow::{Result, ensure};
use racelog::{Log, Logger, Type};

use super::rate::millions;
use crate::figure::Figure;
use crate::figure::Goal::{AtLeast, AtMost, Under};
use crate::job::{Job, Readings};
use crate::scratch::MIB;
use crate::suite::Suite;

pub const KEY_BYTES: u64 = 16;
pub const HEADER_BYTES: u64 = 24;

/// As in drivers/race.cpp.
pub fn key(number: u64) -> Vec<u8> {
    [*b"sensor/\0", number.to_ne_bytes()].concat()
}

pub fn over_keys(job: Job, keys: u64) -> Job {
    job.with("mode", "put").with("keys", keys)
}

pub fn puts(suite: &Suite) -> Result<Vec<Figure>> {
    let (race, appends) = (suite.contender("race")?, Job::rate(suite.scaled(4_000_000), 128, 1));
    let random = appends.clone().with("mode", "random-put").with("keys", 100_000);
    let cases = [
        ("puts", over_keys(appends.clone(), 100_000)),
        ("random keys", random),
        ("appends", appends),
    ];
    let trials = suite.interleave(&cases, 5, |job| suite.run(race, job))?;
    let figure = trials.figure("Puts over 100,000 keys at 128 B", "M/s", millions)?;
    Ok(vec![figure.target("appends", AtLeast(0.5))])
}

pub fn batches(suite: &Suite) -> Result<Vec<Figure>> {
    let race = suite.contender("race")?;
    let compare = |job: Job| {
        let batched = job.clone().with("mode", "batched-put").with("keys", 100_000);
        let cases = [("batches", batched), ("puts", over_keys(job, 100_000))];
        suite.interleave(&cases, 7, |job| suite.run(race, job))
    };
    let calls = compare(Job::calls(suite.scaled(210_000), 32, 21, 100_000))?;
    let rates = compare(Job::rate(suite.scaled(6_000_000), 32, 1))?;
    let three_puts = |readings: &Readings| Ok(3.0 * readings.get("p50_ns")?);
    Ok(vec![
        calls
            .figure("Call time of a batch of three puts at 32 B, p50", "ns", three_puts)?
            .target("puts", AtMost(1.0)),
        rates
            .figure("Puts in batches of three at 32 B", "M/s", millions)?
            .target("puts", AtLeast(1.0)),
    ])
}

pub fn snapshot_size(suite: &Suite) -> Result<Vec<Figure>> {
    const SNAPSHOTS: u64 = 100;
    const PAYLOAD: [u8; 8] = [7; 8];
    let (keys, changes) = (suite.scaled(1_000_000), suite.scaled(1000));
    let trials = suite.interleave(&[("race", ())], 1, |()| {
        let dir = suite.scratch.dir()?;
        let logger = Logger::open(dir.path())?;
        let mut numbers = (0..).map(|turn: u64| turn * 2_654_435_761 % keys);
        // All that the log grows by beyond the puts themselves, so merges and links count.
        let mut snapshot_bytes = |snapshots: u64, puts: u64| -> Result<f64> {
            let before = Log::open(dir.path())?.end();
            for _ in 0..snapshots {
                for number in numbers.by_ref().take(puts as usize) {
                    logger.put(Type(1), &key(number), &PAYLOAD)?;
                }
                logger.snapshot()?;
                logger.flush()?;
            }
            let log = Log::open(dir.path())?;
            let put_bytes = snapshots * puts * (HEADER_BYTES + KEY_BYTES + PAYLOAD.len() as u64);
            Ok((log.bytes_between(before, log.end()) - put_bytes) as f64 / snapshots as f64)
        };
        let full_bytes = snapshot_bytes(1, keys)?;
        ensure!(logger.snapshot_progress().begun == 1, "the full snapshot was not the only one");
        Ok(Readings::of("percent", 100.0 * snapshot_bytes(SNAPSHOTS, changes)? / full_bytes))
    })?;
    let title = "Snapshot of 1,000 changes, of a full one of 1 M keys";
    Ok(vec![trials.figure_of("percent", title, "%")?.target("race", Under(2.0))])
}

pub fn memory(suite: &Suite) -> Result<Vec<Figure>> {
    let (race, keys) = (suite.contender("race")?, suite.scaled(1_000_000));
    let resident_bytes = |live_keys| {
        race.run(&over_keys(Job::rate(5 * keys, 32, 1), live_keys), suite.scratch.dir()?.path())?
            .get("resident_bytes")
    };
    let trials = suite.interleave(&[("race", ())], 1, |()| {
        let bytes_a_key = (resident_bytes(keys)? - resident_bytes(1)?) / keys as f64;
        Ok(Readings::of("bytes", bytes_a_key - KEY_BYTES as f64))
    })?;
    let title = "Peak memory for each of 1 M keys, beyond the key";
    Ok(vec![trials.figure_of("bytes", title, "B")?.target("race", Under(100.0))])
}

pub fn waits(suite: &Suite) -> Result<Vec<Figure>> {
    let keys = suite.scaled(1_000_000);
    let job = Job::calls(4 * keys, 128, 10, 10_000).with("mode", "counted-put").with("keys", keys);
    let trials = suite.contest(&["race"], 5, |race| {
        let dir = suite.scratch.dir()?;
        suite.scratch.warm(2048 * MIB)?;
        suite.scratch.free(256 * MIB)?;
        let mut driver = race.start(&job, dir.path())?;
        while driver.is_running()? {
            thread::sleep(Duration::from_millis(100));
            suite.scratch.free(40 * MIB)?;
        }
        race.finish(driver, &job, dir.path())
    })?;
    let waited =
        trials.figure_of("waited", "Puts that wait, at 1 M a second over 1 M keys", "puts")?;
    let snapshots = trials.figure_of("snapshots", "Snapshots taken meanwhile", "snapshots")?;
    Ok(vec![waited.target("race", AtMost(0.0)), snapshots.target("race", AtLeast(1.0))])
}
