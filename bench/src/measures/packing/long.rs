//! What must not grow with a packed log: the same work on 10 GB and on 1 GB.

use std::process::{Command, Stdio};

use anyhow::Result;
use racelog::{Logger, Time, Type};

use super::link_log;
use super::samples::{KIND, Sample};
use crate::figure::Figure;
use crate::figure::Goal::{AtMost, Under};
use crate::job::Readings;
use crate::measures::keys::{HEADER_BYTES, KEY_BYTES, key};
use crate::measures::long_logs::{KEYS, LONG, SHORT, peak_resident_bytes, seek, state};
use crate::scratch::{LongLog, MIB};
use crate::suite::Suite;

const MOMENTS: u64 = 25;

/// Each GB begins with 128 MB of puts of lines over 10,000 keys, and the lookups go to the second half
/// of those: the time between two snapshots. The rest is large entries, which are quick to write and pack.
fn write(suite: &Suite, lines: &Sample, gigabytes: u64) -> Result<LongLog> {
    let dir = suite.scratch.dir()?;
    let (logger, keys) = (Logger::open(dir.path())?, Vec::from_iter((0..KEYS).map(key)));
    let scattered = (0..keys.len()).map(|turn| &keys[turn * 7919 % keys.len()]).cycle();
    let (mut puts, mut moments) = (lines.entries().cycle().zip(scattered), Vec::new());
    let put_bytes = lines.payload_bytes() / lines.count() + HEADER_BYTES + KEY_BYTES + 4;
    let puts_in_a_step = suite.scaled(64_000_000) / MOMENTS / put_bytes;
    let filler = vec![b'x'; 100_000];
    for gigabyte in 0..gigabytes {
        for step in 0..2 * MOMENTS {
            if step >= MOMENTS && step % gigabytes == gigabyte {
                moments.push(Time::now());
            }
            for ((_, line), key) in puts.by_ref().take(puts_in_a_step as usize) {
                logger.put(KIND, key, line)?;
            }
        }
        (0..suite.scaled(8720)).try_for_each(|_| logger.append(Type(2), &filler).map(drop))?;
    }
    logger.close()?;
    Ok(LongLog { dir, writer: Readings::default(), moments })
}

pub fn long_logs(suite: &Suite) -> Result<Vec<Figure>> {
    const PLAIN: &str = "1 GB, plain";
    let lines = Sample::lines(100_000)?;
    let (long, plain) = (write(suite, &lines, 10)?, write(suite, &lines, 1)?);
    let short = LongLog {
        dir: suite.scratch.dir()?,
        writer: Readings::default(),
        moments: plain.moments.clone(),
    };
    link_log(plain.dir.path(), short.dir.path())?;

    let memory = |subcommand: &str| {
        let trials = suite.interleave(&[(LONG, &long), (SHORT, &short)], 1, |log| {
            let mut command = Command::new(&suite.race_command);
            command.arg(subcommand).arg(log.dir.path()).stdout(Stdio::null());
            Ok(Readings::of("peak", peak_resident_bytes(&mut command)? / MIB as f64))
        })?;
        let title = format!("Peak memory of race {subcommand}, 10 GB packed");
        trials.figure_of("peak", &title, "MiB").map(|it| it.target(SHORT, AtMost(1.25)))
    };
    let mut figures = vec![memory("pack")?, memory("verify")?];
    let lookups =
        suite.interleave(&[(LONG, &long), (SHORT, &short), (PLAIN, &plain)], 5, |log| {
            Ok(Readings::of("seek", log.mean_milliseconds(seek)?)
                .with("state", log.mean_milliseconds(state)?))
        })?;
    figures.extend([
        lookups.figure_of("seek", "Time seek in 10 GB packed", "ms")?.target(LONG, Under(2.0)),
        lookups
            .figure_of("state", "State of one key at a time in 10 GB packed", "ms")?
            .target(PLAIN, AtMost(2.0)),
    ]);
    Ok(figures)
}
