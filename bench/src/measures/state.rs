//! What a large state costs, to keep and to read.

use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};
use race_logfile::{Change, HEADER_BYTES, RawEntry};
use race_snapshot::{Collector, Request};
use racelog::{At, Entry, Filter, Item, Log, LogId, Offset, Options, Semantic, Time, Type};

use super::keys::{key, over_keys};
use crate::figure::Figure;
use crate::figure::Goal::{AtMost, Under};
use crate::job::{Job, Readings};
use crate::readback::{Scanned, scan_race};
use crate::suite::Suite;

const SIZES: [(&str, u64); 2] = [("5 M keys", 5_000_000), ("500,000 keys", 500_000)];
const PAYLOAD: [u8; 100] = [7; 100];

/// Each key is put once, so the state has as many entries as the log.
pub fn whole(suite: &Suite) -> Result<Vec<Figure>> {
    type Read = fn(&Path) -> Result<Scanned>;
    let ways: [(&str, Read); 3] =
        [("state", read_state), ("recover", recover), ("scan", scan_race)];
    let (mut figures, mut logs) = (Vec::new(), Vec::new());
    for (size, keys) in SIZES.map(|(size, keys)| (size, suite.scaled(keys))) {
        let job = over_keys(Job::rate(keys, PAYLOAD.len() as u64, 1), keys).with("then", "close");
        let dir = suite.scratch.dir()?;
        suite.contender("race")?.run(&job, dir.path())?;
        let trials = suite.interleave(&ways, 5, |&read| time_each(read, dir.path(), &job))?;
        let figure = trials.figure_of("ns", &format!("Whole state of {size}, for each"), "ns")?;
        figures.push(figure.target("scan", AtMost(3.0)));
        logs.push((size, (dir, job)));
    }
    let trials = suite.interleave(&logs, 5, |(dir, job)| time_each(read_state, dir.path(), job))?;
    let figure = trials.figure_of("ns", "A key of the whole state at 5 M keys", "ns")?;
    figures.push(figure.target(SIZES[1].0, Under(1.5)));
    Ok(figures)
}

fn time_each(read: fn(&Path) -> Result<Scanned>, dir: &Path, job: &Job) -> Result<Readings> {
    let start = Instant::now();
    read(dir)?.expect(job)?;
    Ok(Readings::of("ns", start.elapsed().as_nanos() as f64 / job.entries as f64))
}

fn read_state(dir: &Path) -> Result<Scanned> {
    state_at(dir, At::End)
}

fn state_at(dir: &Path, at: At) -> Result<Scanned> {
    let (mut state, mut found) =
        (Log::open(dir)?.state(at, &Filter::default())?, Scanned::default());
    while let Some(item) = state.next()? {
        match item {
            Item::Entry(entry) => found.add(entry.payload()),
            Item::Gap(gap) => bail!("the state has a gap: {gap}"),
        }
    }
    Ok(found)
}

impl Semantic for Scanned {
    fn entry(&mut self, entry: Entry<'_>) -> racelog::Result<()> {
        self.add(entry.payload());
        Ok(())
    }

    fn needs_only_keys(&self) -> bool {
        true
    }
}

fn recover(dir: &Path) -> Result<Scanned> {
    let mut found = Scanned::default();
    Log::open(dir)?.recover(&mut found)?;
    Ok(found)
}

/// The same log twice, but for one early put with a stamp far ahead.
pub fn after_late_stamp(suite: &Suite) -> Result<Vec<Figure>> {
    const KEYS: u64 = 10_000;
    let puts = suite.scaled(8_000_000).max(2 * KEYS);
    let write = |stamp: Option<Time>| -> Result<_> {
        let dir = suite.scratch.dir()?;
        let logger = Options::new().set("full-timeout", "1m")?.open(dir.path())?;
        if let Some(stamp) = stamp {
            logger.entry(Type(1)).key(b"clock").time(stamp).copy(&PAYLOAD)?;
        }
        for number in 0..puts {
            let time = Time(number as i64);
            logger.entry(Type(1)).key(&key(number % KEYS)).time(time).copy(&PAYLOAD)?;
        }
        logger.close()?;
        Ok(dir)
    };
    let logs =
        [("one stamp far ahead", write(Some(Time::MAX))?), ("stamps in order", write(None)?)];
    let moments = [90, 93, 96, 99].map(|percent| Time((puts * percent / 100) as i64));
    let state = Job::rate(KEYS, PAYLOAD.len() as u64, 1);
    let trials = suite.interleave(&logs, 5, |dir| {
        let start = Instant::now();
        moments
            .iter()
            .try_for_each(|&time| state_at(dir.path(), At::Time(time))?.expect(&state))?;
        Ok(Readings::of("ms", start.elapsed().as_secs_f64() * 1e3 / moments.len() as f64))
    })?;
    let figure = trials.figure_of("ms", "State at a time, 1 GB after a stamp far ahead", "ms")?;
    Ok(vec![figure.target(logs[1].0, Under(2.0))])
}

/// The logger thread's work on keys, without its writes: a millisecond's puts, or a step of a snapshot.
pub fn longest_step(suite: &Suite) -> Result<Vec<Figure>> {
    let sizes = SIZES.map(|(size, keys)| (size, suite.scaled(keys)));
    let trials = suite.interleave(&sizes, 5, |&keys| {
        suite.scratch.warm(0)?;
        suite.scratch.free(u64::MAX)?;
        follow_keys(keys)
    })?;
    let longest =
        trials.figure_of("longest", "Longest step of the logger, up to 5 M keys", "ms")?;
    let each = trials.figure_of("each", "A new key in the logger, up to 5 M keys", "ns")?;
    Ok(vec![longest.target(SIZES[0].0, Under(5.0)), each.target(SIZES[1].0, Under(1.5))])
}

/// Puts every key and takes a snapshot, and then another of a few changes.
fn follow_keys(keys: u64) -> Result<Readings> {
    const PUTS_PER_STEP: u64 = 1000;
    let (mut collector, mut end) = (Collector::new(LogId::random()?), Offset::new(1, 64));
    let (mut longest, mut putting) = (Duration::ZERO, Duration::ZERO);
    let mut step = |work: &mut dyn FnMut()| {
        let start = Instant::now();
        work();
        longest = longest.max(start.elapsed());
        start.elapsed()
    };
    for puts in [keys, PUTS_PER_STEP] {
        for first in (0..puts).step_by(PUTS_PER_STEP as usize) {
            let keys: Vec<_> = (first..puts.min(first + PUTS_PER_STEP)).map(key).collect();
            let changes = keys.iter().map(|key| {
                end = end.plus(HEADER_BYTES as u32);
                Change { kind: Type(1), key, offset: end, is_delete: false }
            });
            let changes: Vec<_> = changes.collect();
            putting += step(&mut || collector.observe_changes(&changes));
        }
        end = Offset::new(end.part + 1, 64);
        step(&mut || collector.begin(end, Request::default()));
        while collector.has_output() {
            step(&mut || {
                if let Some(own) = collector.next_entry() {
                    end = end.plus(8);
                    collector.observe(end, RawEntry::new(own.kind, Time(0), &own.payload));
                }
            });
        }
    }
    ensure!(collector.progress().settled == 2, "the snapshots were not written");
    let each = putting.as_nanos() as f64 / keys as f64;
    Ok(Readings::of("longest", longest.as_secs_f64() * 1e3).with("each", each))
}
