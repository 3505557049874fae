//! Appending flat out.

use anyhow::Result;

use crate::figure::Figure;
use crate::figure::Goal::AtLeast;
use crate::job::{Job, Readings};
use crate::suite::{Suite, Trials};

const LOGGERS: [&str; 9] =
    ["race", "aeron", "bufwriter", "chronicle", "quill", "quill-bounded", "mcap", "spdlog", "ace"];
const ROUNDS: usize = 5;

pub fn tiny(suite: &Suite, threads: u64) -> Result<Vec<Figure>> {
    let figure = entries(suite, 10_000_000, 32, threads, if threads == 1 { 1.4 } else { 1.1 })?;
    Ok(vec![figure.target("bufwriter", AtLeast(3.0)).target("quill", AtLeast(8.0))])
}

pub fn small(suite: &Suite, threads: u64) -> Result<Vec<Figure>> {
    let figure = entries(suite, 4_000_000, 128, threads, 1.5)?;
    Ok(vec![figure.target("bufwriter", AtLeast(1.8)).target("quill", AtLeast(4.0))])
}

/// `lead` is how many times as fast as the best peers RACE is to be.
fn entries(
    suite: &Suite,
    count: u64,
    payload_bytes: u64,
    threads: u64,
    lead: f64,
) -> Result<Figure> {
    let job = Job::rate(suite.scaled(count), payload_bytes, threads);
    let title = format!("Entries at {payload_bytes} B, {}", on(threads));
    let figure =
        race(suite, &suite.and_outsiders(&LOGGERS), &job)?.figure(&title, "M/s", millions)?;
    let figure = figure.target("aeron", AtLeast(lead)).target("chronicle", AtLeast(lead));
    Ok(figure.target_for_outsiders(AtLeast(lead)).charted(payload_bytes == 32 || threads == 1))
}

pub fn copied(suite: &Suite) -> Result<Vec<Figure>> {
    let job = Job::rate(suite.scaled(600_000), 1 << 10, 1);
    let names = suite.and_outsiders(&[&LOGGERS[..], &["write", "write-each"]].concat());
    let figure = bytes(&race(suite, &names, &job)?, "Bytes at 1 KiB, copied", &job)?;
    Ok(vec![figure.target("write", AtLeast(0.85)).target_for_outsiders(AtLeast(1.0))])
}

pub fn by_reference(suite: &Suite) -> Result<Vec<Figure>> {
    let job = Job::rate(suite.scaled(768), 1 << 20, 1).with("mode", "reference");
    let figure =
        bytes(&race(suite, &["race", "write"], &job)?, "Bytes at 1 MiB, by reference", &job)?;
    Ok(vec![figure.target("write", AtLeast(0.85))])
}

pub fn sustained(suite: &Suite) -> Result<Vec<Figure>> {
    let job = Job::rate(suite.scaled(4 << 20), 1 << 10, 1).with("until", "durable");
    let trials =
        suite.contest(&["race", "write"], ROUNDS, |contender| suite.run(contender, &job))?;
    Ok(vec![
        bytes(&trials, "4 GiB at 1 KiB, with the final sync", &job)?.target("write", AtLeast(0.9)),
    ])
}

pub fn crowded(suite: &Suite) -> Result<Vec<Figure>> {
    let race = suite.contender("race")?;
    let trials = suite.interleave(&[("64 threads", 64), ("4 threads", 4)], ROUNDS, |&threads| {
        suite.run(race, &Job::rate(suite.scaled(10_000_000), 32, threads))
    })?;
    let figure = trials.figure("Entries at 32 B, 64 threads", "M/s", millions)?;
    Ok(vec![figure.target("4 threads", AtLeast(0.7))])
}

pub fn commits(suite: &Suite, threads: u64, least_ratio: f64) -> Result<Vec<Figure>> {
    let job = Job::rate(suite.scaled(1000 * threads), 128, threads).with("mode", "commit");
    let title = format!("Durable commits at 128 B, {}", on(threads));
    // The runs are short, and the disk's pace changes from one to the next.
    let trials = suite.contest(&["race", "okaywal"], 15, |contender| suite.run(contender, &job))?;
    let figure = trials.figure(&title, "/s", Readings::entries_per_second)?;
    Ok(vec![figure.target("okaywal", AtLeast(least_ratio)).charted(threads > 1)])
}

fn race(suite: &Suite, names: &[&str], job: &Job) -> Result<Trials> {
    suite.contest(names, ROUNDS, |contender| {
        suite.run(contender, &job.shortened(contender.slowness))
    })
}

pub fn millions(readings: &Readings) -> Result<f64> {
    Ok(readings.entries_per_second()? / 1e6)
}

fn bytes(trials: &Trials, title: &str, job: &Job) -> Result<Figure> {
    trials.figure(title, "GB/s", |readings| {
        Ok(readings.entries_per_second()? * job.payload_bytes as f64 / 1e9)
    })
}

fn on(threads: u64) -> String {
    format!("{threads} thread{}", if threads == 1 { "" } else { "s" })
}
