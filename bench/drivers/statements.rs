//! RACE's statements and records from Rust, on one thread. It times `rate` and `calls` as harness.hpp does.

mod arguments;
mod records;

use std::hint::black_box;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use racelog::{Logger, Options, Type};
use rustix::thread::{CpuSet, Pid, sched_getaffinity, sched_setaffinity};

use crate::arguments::argument;

/// The values are those of order.hpp.
struct Statements {
    logger: Logger,
    id: u64,
    lots: i32,
    price: f64,
    venue: String,
}

impl Statements {
    fn open() -> Result<Self> {
        let mut options = Options::new();
        for given in std::env::args() {
            if let Some((name, value)) =
                given.strip_prefix("option.").and_then(|it| it.split_once('='))
            {
                options.set(name, value)?;
            }
        }
        let logger = options.open(argument("dir")?)?;
        Ok(Self { logger, id: 1_000_000_000, lots: 300, price: 101.25, venue: "XNAS".into() })
    }

    #[inline(always)]
    fn append(&mut self) {
        let Self { logger, id, lots, price, venue } = self;
        racelog::info!(
            logger,
            "order {} filled {} @ {} on {}",
            {
                *id += 1;
                *id
            },
            lots,
            price,
            venue
        );
    }
}

fn number(name: &str) -> Result<u64> {
    Ok(argument(name)?.parse()?)
}

fn rate(statements: &mut Statements, mut append: impl FnMut(&mut Statements)) -> Result<()> {
    ensure!(number("threads")? == 1, "this driver has one thread");
    let (entries, start) = (number("entries")?, Instant::now());
    (0..entries).for_each(|_| append(statements));
    statements.logger.flush()?;
    println!("seconds {}", start.elapsed().as_secs_f64());
    Ok(())
}

fn take_a_core() -> Result<()> {
    let (mut others, mut own) = (sched_getaffinity(None)?, CpuSet::new());
    ensure!(others.count() >= 2, "timing calls needs two cores");
    let core = (0..CpuSet::MAX_CPU).find(|&core| others.is_set(core)).context("no core")?;
    others.unset(core);
    own.set(core);
    for task in std::fs::read_dir("/proc/self/task")? {
        let thread = Pid::from_raw(task?.file_name().to_string_lossy().parse()?);
        match sched_setaffinity(thread, &others) {
            Err(rustix::io::Errno::SRCH) => {}
            moved => moved?,
        }
    }
    Ok(sched_setaffinity(None, &own)?)
}

fn calls(statements: &mut Statements, mut append: impl FnMut(&mut Statements)) -> Result<()> {
    let (burst, period) = (number("burst")?, Duration::from_nanos(number("period_ns")?));
    let mut times = vec![Duration::MAX; (number("entries")? / burst) as usize];
    take_a_core()?;
    let mut due = Instant::now();
    for time in &mut times {
        due += period;
        while Instant::now() < due {}
        let start = Instant::now();
        (0..burst).for_each(|_| append(statements));
        *time = start.elapsed();
    }
    statements.logger.flush()?;

    times.drain(..times.len().min((number("warm")? / burst) as usize));
    ensure!(!times.is_empty(), "warm= leaves no call to time");
    times.sort();
    for (name, per_mille) in [("p50_ns", 500), ("p99_ns", 990), ("p99.9_ns", 999)] {
        let time = times[times.len() * per_mille / 1000];
        println!("{name} {}", time.as_nanos() as f64 / burst as f64);
    }
    Ok(())
}

fn drive(append: impl FnMut(&mut Statements)) -> Result<()> {
    let mut statements = Statements::open()?;
    match argument("workload")?.as_str() {
        "rate" => rate(black_box(&mut statements), append)?,
        "calls" => calls(black_box(&mut statements), append)?,
        other => bail!("unknown workload {other}"),
    }
    // Without destructors, so that what the flush left unwritten is missed.
    std::process::exit(0)
}

/// An append that fails is missed when the log is read back.
fn main() -> Result<()> {
    let (mut samples, payload) = (records::samples(), vec![b'a'; number("bytes")? as usize]);
    let (quote, order) = black_box(&mut samples);
    match argument("record").ok().as_deref() {
        Some("plain") => drive(|it| _ = it.logger.append(Type(1), &payload)),
        Some("fixed") => drive(|it| {
            quote.id += 1;
            _ = it.logger.append_record(Type(1), quote);
        }),
        Some("order") => drive(|it| {
            order.id += 1;
            _ = it.logger.append_record(Type(1), order);
        }),
        // A statement that is disabled would otherwise be timed with a call around it.
        _ => drive(
            #[inline(always)]
            |it| it.append(),
        ),
    }
}
