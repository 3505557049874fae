//! What retention costs, which must grow neither with the state nor with the number of parts.

use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};
use std::{fs, thread};

use anyhow::{Context, Result, ensure};
use racelog::{AppendError, Log, Logger, Options, PartLimits, PartProgress, SwitchStrategy, Type};
use rustix::time::{ClockId, clock_gettime};

use crate::figure::Figure;
use crate::figure::Goal::{AtMost, Under};
use crate::job::Readings;
use crate::scratch::{MIB, Scratch};
use crate::suite::Suite;

const PAYLOAD: [u8; 100] = [7; 100];
/// With its header, a key of 16 bytes, and padding.
const ENTRY_BYTES: u64 = 144;
const PUTS_PER_MILLISECOND: u64 = 1000;

fn processor_ns(clock: ClockId) -> u64 {
    let time = clock_gettime(clock);
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}

/// The bytes that this process has passed to `write` and its like.
fn written_bytes() -> Result<u64> {
    let io = fs::read_to_string("/proc/self/io")?;
    Ok(io.lines().find_map(|line| line.strip_prefix("wchar: ")).context("no wchar")?.parse()?)
}

/// The blocks that a directory's files take. One that goes meanwhile counts for nothing.
fn disk_bytes(dir: &Path) -> u64 {
    let files = fs::read_dir(dir).into_iter().flatten().flatten();
    files.flat_map(|file| file.metadata()).map(|file| 512 * file.blocks()).sum()
}

/// The logger asks its strategy before each step, so that can time the steps.
#[derive(Clone, Default)]
struct StepTimer(Arc<[AtomicU64; 2]>);

impl SwitchStrategy for StepTimer {
    fn limits(&self, _: &PartProgress) -> PartLimits {
        let ([last_ns, longest_ns], now) = (&*self.0, processor_ns(ClockId::ThreadCPUTime));
        longest_ns.fetch_max(now.saturating_sub(last_ns.swap(now, Relaxed)), Relaxed);
        PartLimits::DEFAULT
    }
}

/// Puts each key once, and then keys at random.
struct Putter<'a> {
    logger: &'a Logger,
    keys: u64,
    puts: u64,
    waits: u64,
    dice: fastrand::Rng,
}

impl Putter<'_> {
    fn put_at_a_million_a_second(&mut self, count: u64) -> Result<()> {
        let mut due = Instant::now();
        for _ in 0..count.div_ceil(PUTS_PER_MILLISECOND) {
            for _ in 0..PUTS_PER_MILLISECOND {
                let number =
                    if self.puts < self.keys { self.puts } else { self.dice.u64(..self.keys) };
                let key = u128::from(number).to_le_bytes();
                match self.logger.entry(Type(1)).key(&key).no_wait().copy(&PAYLOAD) {
                    Err(AppendError::Full) => {
                        self.waits += 1;
                        self.logger.put(Type(1), &key, &PAYLOAD)?
                    }
                    outcome => outcome?,
                };
                self.puts += 1;
            }
            due += Duration::from_millis(1);
            thread::sleep(due.saturating_duration_since(Instant::now()));
        }
        Ok(())
    }
}

/// The limit is twice the state. The figures of the steady state are taken once the log has been
/// filled twice over.
fn steady_state(scratch: &Scratch, keys: u64, measured_puts: u64) -> Result<Readings> {
    let dir = scratch.dir()?;
    let dir = dir.path();
    let (limit, timer, is_done) = (300 * keys, StepTimer::default(), AtomicBool::new(false));
    scratch.warm(3 * limit)?;
    scratch.free(256 * MIB)?;
    let mut options = Options::new();
    options.set("retain-size", &limit.to_string())?.switch_strategy(timer.clone());
    let logger = options.open(dir)?;
    let queue_bytes = disk_bytes(dir);
    let mut putter =
        Putter { logger: &logger, keys, puts: 0, waits: 0, dice: fastrand::Rng::with_seed(1) };
    thread::scope(|scope| {
        let watcher = scope.spawn(|| {
            let mut peak_bytes = 0;
            while !is_done.load(Relaxed) {
                peak_bytes = peak_bytes.max(disk_bytes(dir));
                scratch.free(3 * MIB)?;
                thread::sleep(Duration::from_millis(10));
            }
            anyhow::Ok(peak_bytes)
        });
        let mut run = || -> Result<_> {
            putter.put_at_a_million_a_second(2 * limit / ENTRY_BYTES)?;
            let before = (written_bytes()?, processor_ns(ClockId::ProcessCPUTime), putter.puts);
            putter.put_at_a_million_a_second(measured_puts)?;
            let puts = (putter.puts - before.2) as f64;
            let times_written = (written_bytes()? - before.0) as f64 / (puts * ENTRY_BYTES as f64);
            let put_ns = (processor_ns(ClockId::ProcessCPUTime) - before.1) as f64 / puts;
            Ok(Readings::of("written", times_written).with("put_ns", put_ns))
        };
        let readings = run();
        is_done.store(true, Relaxed);
        let peak_bytes = watcher.join().expect("the watcher does not panic")? - queue_bytes;
        Ok(readings?
            .with("peak", peak_bytes as f64 / limit as f64)
            .with("waits", putter.waits as f64)
            .with("step_ms", timer.0[1].load(Relaxed) as f64 / 1e6))
    })
}

pub fn keys(suite: &Suite) -> Result<Vec<Figure>> {
    const MANY: &str = "5 M keys";
    const FEW: &str = "500,000 keys";
    let cases = [(MANY, suite.scaled(5_000_000)), (FEW, suite.scaled(500_000))];
    let trials = suite.interleave(&cases, 1, |&keys| {
        steady_state(&suite.scratch, keys, suite.scaled(12_000_000))
    })?;
    let figure = |title, unit, name| trials.figure(title, unit, |readings| readings.get(name));
    Ok(vec![
        figure("Bytes written under retention, to the entries'", "×", "written")?
            .target(MANY, AtMost(4.0)),
        figure("Peak on the disk beside the queue, to retain-size", "×", "peak")?
            .target(MANY, AtMost(1.75)),
        figure("Processor time for a put under retention", "ns", "put_ns")?.target(FEW, Under(1.5)),
        figure("Puts that wait under retention, at 1 M a second", "puts", "waits")?
            .target(MANY, AtMost(0.0)),
        figure("The logger's longest step meanwhile", "ms", "step_ms")?.target(MANY, AtMost(5.0)),
    ])
}

/// Each put fills a part, which its snapshot brings to about 4,500 bytes, and makes one expire.
fn switches(dir: &Path, parts: u64, count: u64) -> Result<Readings> {
    const PART: [u8; 4096] = [7; 4096];
    let mut options = Options::new();
    options.set("retain-size", &(parts * 4500).to_string())?;
    let logger = options.set("part-soft-limit", "4KiB")?.open(dir)?;
    let switch = |count: u64, pause: Duration| -> Result<f64> {
        let before = processor_ns(ClockId::ProcessCPUTime);
        for number in 0..count {
            logger.put(Type(1), &[number as u8 % 16], &PART)?;
            thread::sleep(pause);
        }
        logger.sync()?;
        Ok((processor_ns(ClockId::ProcessCPUTime) - before) as f64 / 1e3 / count as f64)
    };
    switch(parts, Duration::ZERO)?;
    let began = Instant::now();
    switch(count, Duration::ZERO)?;
    let flat_out_us = began.elapsed().as_secs_f64() * 1e6 / count as f64;
    thread::sleep(Duration::from_millis(500));
    let paced_us = switch(count / 2, Duration::from_millis(3))?;
    logger.close()?;
    let kept = Log::open(dir)?.summary(|_, _| {})?.parts.len() as u64;
    ensure!(kept.abs_diff(parts) < parts / 10 + 64, "{kept} parts are kept, not {parts}");
    Ok(Readings::of("flat out", flat_out_us).with("paced", paced_us))
}

pub fn parts(suite: &Suite) -> Result<Vec<Figure>> {
    const FEW: &str = "1,000 parts";
    let cases = [("10,000 parts", suite.scaled(10_000)), (FEW, suite.scaled(1000))];
    let trials = suite.interleave(&cases, 1, |&parts| {
        switches(suite.scratch.dir()?.path(), parts, suite.scaled(3000))
    })?;
    let figure = |title, name| -> Result<Figure> {
        Ok(trials.figure(title, "µs", |readings| readings.get(name))?.target(FEW, Under(1.5)))
    };
    Ok(vec![
        figure("A part switch under retention, flat out", "flat out")?,
        figure("Processor time for a switch and its fold, one each 3 ms", "paced")?,
    ])
}
