//! What many producers can reach on one queue, by the model in docs/performance.md and in fact.

use std::hint::spin_loop;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::thread;
use std::time::Instant;

use anyhow::{Result, ensure};
use rustix::thread::{CpuSet, sched_getaffinity, sched_setaffinity};

use super::rate::millions;
use crate::figure::{Figure, Series};
use crate::job::{Job, Readings};
use crate::suite::Suite;

const ROUNDS: usize = 5;
/// The pause instructions of a producer that has lost a claim while there is a backlog.
const PAUSES: u32 = 256;

pub fn model(suite: &Suite) -> Result<Vec<Figure>> {
    let allowed = sched_getaffinity(None)?;
    let cores: Vec<_> = (0..CpuSet::MAX_CPU).filter(|&core| allowed.is_set(core)).collect();
    ensure!(cores.len() > 1, "moving a cache line needs two cores");
    let (race, producers) = (suite.contender("race")?, cores.len() as u64);
    let rate =
        |threads| millions(&suite.run(race, &Job::rate(suite.scaled(10_000_000), 32, threads))?);

    let mut others = cores[1..].iter().rev().cycle();
    let trials = suite.interleave(&[("this machine", ())], ROUNDS, |()| {
        let costs = Costs {
            move_ns: move_ns([cores[0], *others.next().expect("there is another core")])?,
            pause_ns: pause_ns(),
            entry_ns: 1e3 / rate(1)?,
        };
        Ok(Readings::of("move", costs.move_ns)
            .with("pause", costs.pause_ns)
            .with("measured", rate(producers)?)
            .with("predicted", costs.predict(producers))
            .with("predicted for 8", costs.predict(8))
            .with("predicted for 64", costs.predict(64)))
    })?;

    let mut rates = Vec::new();
    for name in ["measured", "predicted", "predicted for 8", "predicted for 64"] {
        let series = trials.figure_of(name, name, "")?.series;
        rates.extend(series.into_iter().map(|series| Series::new(name, series.values, false)));
    }
    Ok(vec![
        trials.figure_of("move", "Moving a cache line", "ns")?,
        trials.figure_of("pause", "A producer's long pause", "ns")?,
        Figure::new(&format!("Entries at 32 B, {producers} producers"), "M/s", "measured", rates),
    ])
}

struct Costs {
    move_ns: f64,
    pause_ns: f64,
    entry_ns: f64,
}

impl Costs {
    /// Millions of entries a second.
    fn predict(&self, producers: u64) -> f64 {
        // The tail's line moves to be read and again to be written, and then the last record's line.
        let hand_over_ns = 3.0 * self.move_ns;
        let lost_share = (producers - 1) as f64 * hand_over_ns / (self.pause_ns + hand_over_ns);
        1e3 * ((1.0 - lost_share) / self.entry_ns).max(1.0 / (self.entry_ns + hand_over_ns))
    }
}

/// Two threads take turns to add one to a word.
fn move_ns(cores: [usize; 2]) -> Result<f64> {
    const MOVES: u64 = 1_000_000;
    let word = AtomicU64::new(0);
    let play = |first: u64| {
        let mut own = CpuSet::new();
        own.set(cores[first as usize]);
        // The other thread needs its partner even if this fails.
        let pinned = sched_setaffinity(None, &own);
        for turn in (first..MOVES).step_by(2) {
            while word.compare_exchange(turn, turn + 1, SeqCst, SeqCst).is_err() {}
        }
        pinned
    };
    let start = Instant::now();
    thread::scope(|scope| {
        let players = [0, 1].map(|first| scope.spawn(move || play(first)));
        players.into_iter().try_for_each(|player| player.join().expect("a player panicked"))
    })?;
    Ok(start.elapsed().as_nanos() as f64 / MOVES as f64)
}

fn pause_ns() -> f64 {
    const TIMES: u32 = 1000;
    let start = Instant::now();
    (0..TIMES * PAUSES).for_each(|_| spin_loop());
    start.elapsed().as_nanos() as f64 / f64::from(TIMES)
}
