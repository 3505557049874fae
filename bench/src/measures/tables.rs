//! Structs as the rows of a table: in Python, and in a Parquet file.

use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Instant;

use anyhow::Result;
use racelog::schema::{ByteOrder, Chars, Encoding, Field, Layout, Record, Shape};
use racelog::{Declaration, Logger, Type};

use super::long_logs::peak_resident_bytes;
use super::rate::millions;
use crate::contender::Process;
use crate::figure::Figure;
use crate::figure::Goal::{AtLeast, AtMost};
use crate::job::{Job, Readings};
use crate::scratch::MIB;
use crate::suite::Suite;

const MCAP: &str = "mcap-polars";

struct MarketTrade {
    id: u64,
    price: f64,
    symbol: Chars<8>,
    lots: i32,
    venue: u32,
}

racelog::record!(MarketTrade { id, price, symbol, lots, venue });

fn write_trades(dir: &Path, entries: u64) -> Result<()> {
    const SYMBOLS: [&[u8; 8]; 4] =
        [b"F\0\0\0\0\0\0\0", b"IBM\0\0\0\0\0", b"ACME\0\0\0\0", b"EURUSD\0\0"];
    let (logger, mut dice, mut cents) =
        (Logger::open(dir)?, fastrand::Rng::with_seed(1), 1_000_000);
    logger.declare(Type(1), &MarketTrade::declaration("trade")?)?;
    for id in 0..entries {
        cents += dice.i32(-2..=2);
        let (price, symbol) =
            (f64::from(cents) / 100.0, Chars(*SYMBOLS[dice.usize(..SYMBOLS.len())]));
        let trade =
            MarketTrade { id, price, symbol, lots: dice.i32(1..1000), venue: dice.u32(..8) };
        logger.append_record(Type(1), &trade)?;
    }
    Ok(logger.close()?)
}

fn export(suite: &Suite, log: &Path, into: &Path) -> Command {
    let mut command = Command::new(&suite.race_command);
    command.arg("export").arg(log).arg(into.join("out.parquet"));
    command
}

pub fn rates(suite: &Suite) -> Result<Vec<Figure>> {
    let job = Job::rate(suite.scaled(5_000_000), size_of::<MarketTrade>() as u64, 1)
        .with("then", "close");
    let (log, mcap) = (suite.scratch.dir()?, suite.scratch.dir()?);
    write_trades(log.path(), job.entries)?;
    suite.contender("mcap")?.run(&job.shortened(suite.contender(MCAP)?.slowness), mcap.path())?;
    let python = suite.contest(&["race-polars", "race-pyarrow", MCAP], 5, |contender| {
        let dir = if contender.name == MCAP { &mcap } else { &log };
        contender.run(&job.shortened(contender.slowness), dir.path())
    })?;
    let parquet = suite.interleave(&[("race", ())], 3, |()| {
        let (out, start) = (suite.scratch.dir()?, Instant::now());
        Process::start(&mut export(suite, log.path(), out.path()))?.finish()?;
        Ok(Readings::of("seconds", start.elapsed().as_secs_f64())
            .with("entries", job.entries as f64))
    })?;
    Ok(vec![
        (python.figure("Structs into polars", "M/s", millions)?)
            .target("race-polars", AtLeast(20.0))
            .target(MCAP, AtLeast(50.0)),
        parquet.figure("Structs into Parquet", "M/s", millions)?.target("race", AtLeast(5.0)),
    ])
}

/// The types take turns, and no two have a field in common. 300 already fill the most columns that a table has.
pub fn types(suite: &Suite) -> Result<Vec<Figure>> {
    let trials = suite.interleave(
        &[("3,000 types", 3000), ("300 types", 300), ("1 type", 1)],
        1,
        |&types: &u32| {
            let (log, out) = (suite.scratch.dir()?, suite.scratch.dir()?);
            let logger = Logger::open(log.path())?;
            for kind in 0..types {
                let field = |index: u32| {
                    Field::new(format!("field_{kind}_{index}"), Shape::U64).at(8 * index)
                };
                let layout = Layout {
                    size_bytes: 32,
                    byte_order: ByteOrder::Little,
                    fields: (0..4).map(field).collect(),
                };
                logger.declare(
                    Type(kind),
                    &Declaration::new(format!("type_{kind}"), Encoding::Struct(layout))?,
                )?;
            }
            for number in 0..suite.scaled(600_000) {
                logger.append(
                    Type(number as u32 % types),
                    [number.to_le_bytes(); 4].as_flattened(),
                )?;
            }
            logger.close()?;
            let peak_bytes =
                peak_resident_bytes(export(suite, log.path(), out.path()).stderr(Stdio::null()))?;
            Ok(Readings::of("peak", peak_bytes / MIB as f64))
        },
    )?;
    let figure = trials.figure_of("peak", "Peak memory of an export of 3,000 types", "MiB")?;
    Ok(vec![figure.target("300 types", AtMost(1.25))])
}
