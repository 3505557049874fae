//! How long the calling thread is held up.

use std::fs::{self, File};
use std::path::Path;
use std::thread;
use std::time::Duration;

use anyhow::Result;

use crate::figure::Figure;
use crate::figure::Goal::AtMost;
use crate::job::Job;
use crate::suite::{Suite, Trials};

const ROUNDS: usize = 7;

pub fn bursts(suite: &Suite, payload_bytes: u64) -> Result<Vec<Figure>> {
    let job = Job::calls(suite.scaled(200_000), payload_bytes, 20, 100_000);
    let names = suite.and_outsiders(&["race", "quill", "spdlog", "clock_gettime"]);
    let trials = suite.contest(&names, ROUNDS, |contender| suite.run(contender, &job))?;
    let title = format!("Call time at {payload_bytes} B in bursts");
    let mut median = percentile(&trials, &title, "p50")?
        .target("quill", AtMost(0.75))
        .target_for_outsiders(AtMost(0.75));
    if payload_bytes == 32 {
        median = median.target("clock_gettime", AtMost(1.2)).charted(true);
    }
    let tail = |name| percentile(&trials, &title, name).map(|it| it.target("quill", AtMost(1.0)));
    Ok(vec![median, tail("p99")?, tail("p99.9")?])
}

pub fn alone(suite: &Suite) -> Result<Vec<Figure>> {
    let job = Job::calls(suite.scaled(30_000), 32, 1, 100_000);
    let trials = suite.contest(&suite.and_outsiders(&["race", "quill"]), ROUNDS, |contender| {
        let dir = suite.scratch.warm_dir(&job)?;
        let mut driver = contender.start(&job, dir.path())?;
        // At 0.3 s, as the timed calls begin, and every 2 s from then on.
        for tick in 0.. {
            thread::sleep(Duration::from_millis(100));
            if !driver.is_running()? {
                break;
            } else if tick % 20 == 2 {
                write_back(dir.path())?;
            }
        }
        contender.finish(driver, &job, dir.path())
    })?;
    let figure = |name| percentile(&trials, "Call time at 32 B, alone, under write-back", name);
    Ok(vec![
        figure("p99")?.target("quill", AtMost(1.0)),
        figure("p99.9")?.target("quill", AtMost(1.0)),
    ])
}

/// Does what the kernel does on its own schedule. A mapped page that has been written back faults on the next store.
fn write_back(dir: &Path) -> Result<()> {
    fs::read_dir(dir)?.try_for_each(|file| Ok(File::open(file?.path())?.sync_data()?))
}

fn percentile(trials: &Trials, title: &str, name: &str) -> Result<Figure> {
    let figure = trials.figure_of(&format!("{name}_ns"), &format!("{title}, {name}"), "ns")?;
    Ok(figure.target_for_outsiders(AtMost(1.0)))
}
