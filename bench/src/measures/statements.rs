//! The statement `order {} filled {} @ {} on {}`, from each language.

use std::process::{Command, Stdio};
use std::time::Instant;

use anyhow::Result;

use super::rate::millions;
use crate::contender::Process;
use crate::figure::Figure;
use crate::figure::Goal::{AtLeast, AtMost, Under};
use crate::job::{Job, Readings};
use crate::suite::{Suite, Trials};

/// What RACE records of it: the thread, a u64, an int, a double, and a string of four bytes.
const PAYLOAD_BYTES: u64 = 32;
/// Each contender, its language, and by what factor it may miss the goals.
const LANGUAGES: [(&str, &str, f64); 3] =
    [("race-cpp", "C++", 1.0), ("race-c", "C", 1.2), ("race-rust", "Rust", 1.0)];

fn flat_out(entries: u64) -> Job {
    Job::rate(entries, PAYLOAD_BYTES, 1).with("statement", "order")
}

fn against<'a>(suite: &'a Suite, peers: &[&'a str]) -> Vec<&'a str> {
    suite.and_outsiders(&[&LANGUAGES.map(|(name, ..)| name)[..], peers].concat())
}

/// A figure for each language, in which `aim` sets the goals, given the language's factor.
fn by_language(
    trials: &Trials,
    (title, unit): (&str, &str),
    value: impl Fn(&Readings) -> Result<f64>,
    aim: impl Fn(Figure, f64) -> Figure,
) -> Result<Vec<Figure>> {
    let figure = |(name, language, slack): (&str, &str, f64)| {
        let mut figure = trials.figure(&format!("{title}, from {language}"), unit, &value)?;
        let is_other = |each: &str| each != name && LANGUAGES.iter().any(|other| other.0 == each);
        figure.series.retain(|series| !is_other(&series.name));
        figure.subject = name.to_owned();
        Ok(aim(figure, slack))
    };
    LANGUAGES.into_iter().map(figure).collect()
}

pub fn calls(suite: &Suite) -> Result<Vec<Figure>> {
    let job =
        Job::calls(suite.scaled(200_000), PAYLOAD_BYTES, 20, 100_000).with("statement", "order");
    let trials = suite.contest(&against(suite, &["quill", "race"]), 7, |it| suite.run(it, &job))?;
    let mut figures = Vec::new();
    for (percentile, most) in [("p50", 0.9), ("p99", 1.0)] {
        figures.extend(by_language(
            &trials,
            (&format!("Statement's call time in bursts, {percentile}"), "ns"),
            |readings| readings.get(&format!("{percentile}_ns")),
            |figure, slack| figure.target("quill", AtMost(hundredths(most * slack))),
        )?);
    }
    Ok(figures)
}

pub fn rate(suite: &Suite) -> Result<Vec<Figure>> {
    let job = flat_out(suite.scaled(10_000_000));
    let trials = suite.contest(&against(suite, &["race", "quill"]), 5, |contender| {
        suite.run(contender, &job.shortened(contender.slowness))
    })?;
    by_language(&trials, ("Statements", "M/s"), millions, |figure, slack| {
        let least = |ratio: f64| AtLeast(hundredths(ratio / slack));
        figure.target("race", least(0.9)).target_for_outsiders(least(1.1))
    })
}

pub fn disabled(suite: &Suite) -> Result<Vec<Figure>> {
    let job = flat_out(suite.scaled(500_000_000)).with("option.level", "warn");
    let trials = suite.contest(&against(suite, &[])[..LANGUAGES.len()], 5, |contender| {
        let dir = suite.scratch.dir()?;
        contender.finish(contender.start(&job, dir.path())?, &flat_out(0), dir.path())
    })?;
    let nanoseconds = |readings: &Readings| Ok(readings.get("seconds")? * 1e9 / job.entries as f64);
    by_language(&trials, ("A disabled statement", "ns"), nanoseconds, |figure, _| {
        let subject = figure.subject.clone();
        figure.target(&subject, Under(1.0))
    })
}

pub fn cat(suite: &Suite) -> Result<Vec<Figure>> {
    let job = flat_out(suite.scaled(4_000_000));
    let trials = suite.contest(&against(suite, &[])[..LANGUAGES.len()], 5, |contender| {
        let dir = suite.scratch.dir()?;
        let written = contender.run(&job, dir.path())?;
        let (mut cat, start) = (Command::new(&suite.race_command), Instant::now());
        Process::start(cat.arg("cat").arg(dir.path()).stdout(Stdio::null()))?.finish()?;
        Ok(written.with("seconds", start.elapsed().as_secs_f64()))
    })?;
    by_language(&trials, ("Statements that race cat renders", "M/s"), millions, |figure, _| {
        let subject = figure.subject.clone();
        figure.target(&subject, AtLeast(5.0))
    })
}

fn hundredths(ratio: f64) -> f64 {
    (ratio * 100.0).round() / 100.0
}
