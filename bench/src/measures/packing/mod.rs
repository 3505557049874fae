//! Packed parts: their size, and how fast they are made and read.

mod long;
mod samples;

use std::fs;
use std::path::Path;
use std::time::Instant;

use anyhow::{Result, ensure};
use racelog::{Log, Logger, Options};
use rustix::time::{ClockId, clock_gettime};

pub use self::long::long_logs;
use self::samples::{Sample, pack, record_statements};
use super::long_logs::seek;
use super::rate::millions;
use super::scan::scan_mcap;
use crate::figure::Goal::{AtLeast, AtMost, Under};
use crate::figure::{Figure, Goal, Series};
use crate::job::{Job, Readings};
use crate::readback::scan_race;
use crate::scratch::LongLog;
use crate::suite::Suite;

/// What NanoLog stores for the statement: see docs/performance.md.
const NANOLOG_BYTES: f64 = 24.2;

/// The files that `--lines` names, and their lines.
fn real_lines(suite: &Suite) -> Result<Vec<(String, Sample)>> {
    let read = |path: &Path| {
        Ok((path.file_name().unwrap_or_default().display().to_string(), Sample::lines_of(path)?))
    };
    suite.line_files().iter().map(|path| read(path)).collect()
}

pub fn sizes(suite: &Suite) -> Result<Vec<Figure>> {
    type Recorder<'a> = &'a dyn Fn(&Logger) -> Result<()>;
    let figure = |title: &str,
                  count: u64,
                  record: Recorder<'_>,
                  (peer, peer_bytes): (&str, f64),
                  most|
     -> Result<_> {
        let dir = suite.scratch.dir()?;
        record(&Logger::open(dir.path())?)?;
        let report = pack(dir.path())?;
        let sizes = [("packed", report.packed_bytes as f64), (peer, peer_bytes)];
        let series =
            sizes.map(|(name, bytes)| Series::new(name, vec![bytes / count as f64], false));
        Ok(Figure::new(title, "B", "packed", series.into()).target(peer, AtMost(most)))
    };
    let of_sample = |title: &str, sample: &Sample, (peer, peer_bytes): (&str, u64), most| {
        figure(
            title,
            sample.count(),
            &|logger| sample.record(logger),
            (peer, peer_bytes as f64),
            most,
        )
    };
    let mut figures = Vec::new();
    let made_up = ("a made-up service".to_owned(), Sample::lines(suite.scaled(100_000))?);
    for (name, lines) in real_lines(suite)?.into_iter().chain([made_up]) {
        figures.push(of_sample(
            &format!("A line of {name}"),
            &lines,
            ("zstd -3", lines.zstd_bytes()?),
            0.9,
        )?);
    }
    let (market, random) =
        (Sample::market(suite.scaled(1_000_000))?, Sample::random(suite.scaled(20_000))?);
    let mcap_bytes = market.record_mcap(suite.scratch.dir()?.path())?;
    let count = suite.scaled(1_000_000);
    figures.extend([
        of_sample("A market update of 32 B", &market, ("mcap with zstd", mcap_bytes), 0.25)?,
        figure(
            "A statement",
            count,
            &|it| record_statements(it, count),
            ("NanoLog", NANOLOG_BYTES * count as f64),
            0.5,
        )?,
        of_sample(
            "A random payload of 1 KiB",
            &random,
            ("its payload", random.payload_bytes()),
            1.01,
        )?,
    ]);
    Ok(figures)
}

/// The time that `work` takes on this thread's core, which leaves out any wait for the disk.
fn core_seconds(work: impl FnOnce() -> Result<()>) -> Result<f64> {
    let start = clock_gettime(ClockId::ThreadCPUTime);
    work()?;
    let spent = clock_gettime(ClockId::ThreadCPUTime) - start;
    Ok(spent.tv_sec as f64 + spent.tv_nsec as f64 / 1e9)
}

/// A log whose files are links to those in `from`. Packing it leaves those as they are.
fn link_log(from: &Path, to: &Path) -> Result<()> {
    fs::read_dir(from)?.try_for_each(|file| {
        let file = file?;
        Ok(fs::hard_link(file.path(), to.join(file.file_name()))?)
    })
}

pub fn speeds(suite: &Suite) -> Result<Vec<Figure>> {
    let real: Vec<_> = real_lines(suite)?.into_iter().map(|(_, lines)| lines).collect();
    let lines = match real.iter().map(Sample::payload_bytes).sum() {
        0 => Sample::lines(suite.scaled(500_000))?,
        size_bytes => Sample::repeated(&real, suite.scaled(64_000_000).div_ceil(size_bytes))?,
    };
    let megabytes = |it: &Readings| Ok(it.get("bytes")? / it.get("seconds")? / 1e6);
    let market = Sample::market(suite.scaled(2_000_000))?;
    let mut figures =
        speeds_of(suite, ("market updates", &market), ("M/s", AtLeast(10.0)), millions)?;
    figures.extend(speeds_of(suite, ("lines", &lines), ("MB/s", AtLeast(200.0)), megabytes)?);
    Ok(figures)
}

fn speeds_of(
    suite: &Suite,
    (name, sample): (&str, &Sample),
    (unit, goal): (&str, Goal),
    rate: fn(&Readings) -> Result<f64>,
) -> Result<Vec<Figure>> {
    let readings = |seconds| {
        Readings::of("seconds", seconds)
            .with("entries", sample.count() as f64)
            .with("bytes", sample.payload_bytes() as f64)
    };
    let [plain, packed, mcap] = [suite.scratch.dir()?, suite.scratch.dir()?, suite.scratch.dir()?];
    sample.record(&Logger::open(plain.path())?)?;
    sample.record_mcap(mcap.path())?;
    link_log(plain.path(), packed.path())?;
    pack(packed.path())?;
    let packing = suite.interleave(&[("race", ())], 5, |()| {
        let dir = suite.scratch.dir()?;
        link_log(plain.path(), dir.path())?;
        Ok(readings(core_seconds(|| pack(dir.path()).map(drop))?))
    })?;
    let all = scan_race(plain.path())?;
    let cases = [
        ("packed", (&packed, true)),
        ("mcap with zstd", (&mcap, false)),
        ("plain", (&plain, true)),
    ];
    let scans = suite.interleave(&cases, 5, |&(dir, is_race)| {
        let (scan, start) = (if is_race { scan_race } else { scan_mcap }, Instant::now());
        ensure!(scan(dir.path())? == all, "a scan found other entries");
        Ok(readings(start.elapsed().as_secs_f64()))
    })?;
    let moments = sample.entries().step_by(sample.count().div_ceil(25) as usize).map(|it| it.0);
    let log = LongLog { dir: packed, writer: Readings::default(), moments: moments.collect() };
    let seeks = suite.interleave(&[("race", ())], 5, |()| {
        Ok(Readings::of("seek", log.mean_milliseconds(seek)?))
    })?;
    Ok(vec![
        seeks
            .figure_of("seek", &format!("Time seek in packed {name}"), "ms")?
            .target("race", Under(2.0)),
        packing.figure(&format!("Packing {name} on one core"), unit, rate)?.target("race", goal),
        scans
            .figure(&format!("Checked scan of packed {name}"), unit, rate)?
            .target("mcap with zstd", AtLeast(2.0)),
    ])
}

/// The writer finds so many finished parts that its packer works throughout.
pub fn calls(suite: &Suite) -> Result<Vec<Figure>> {
    let (backlog, calls) = (Sample::market(suite.scaled(10_000_000))?, suite.scaled(100_000));
    let original = suite.scratch.dir()?;
    backlog.record(&Options::new().set("part-soft-limit", "16MiB")?.open(original.path())?)?;
    let contender = suite.contender("race-rust")?;
    let trials = suite.interleave(&[("pack=on", "on"), ("pack=off", "off")], 7, |&setting| {
        let job =
            Job::calls(calls, 32, 20, 100_000).with("record", "plain").with("option.pack", setting);
        let dir = suite.scratch.warm_dir(&job)?;
        // Without a status the writer begins a new part, and so changes none of the shared ones.
        let parts = Log::open(original.path())?.end().part;
        for name in (1..=parts).map(race_logfile::part_name) {
            fs::hard_link(original.path().join(&name), dir.path().join(name))?;
        }
        let whole = Job::rate(backlog.count() + job.entries, 32, 1);
        let readings = contender.finish(contender.start(&job, dir.path())?, &whole, dir.path())?;
        let log = race_logfile::Directory::on_disk(dir.path())?;
        let is_packed = |part| {
            Ok::<_, racelog::Error>(log.open_part(part)?.is_some_and(|it| it.packed().is_some()))
        };
        ensure!(
            is_packed(1)? == (setting == "on") && !is_packed(parts)?,
            "the packer did not work throughout"
        );
        Ok(readings)
    })?;
    let figure = |name| {
        trials.figure_of(
            &format!("{name}_ns"),
            &format!("Call time at 32 B beside a packer, {name}"),
            "ns",
        )
    };
    Ok(vec![figure("p50")?, figure("p99")?.target("pack=off", AtMost(1.1))])
}
