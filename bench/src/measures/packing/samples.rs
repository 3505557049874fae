//! The entries that the measures of packing record. They are seeded, and come at random intervals.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::BufWriter;
use std::ops::ControlFlow;
use std::path::Path;

use anyhow::{Result, ensure};
use fastrand::Rng;
use racelog::schema::{Decimal, Encoding, Record};
use racelog::{Declaration, Logger, PackReport, Packer, Time, Type};

pub const KIND: Type = Type(1);
const INSTRUMENTS: usize = 50;
const VENUES: [&str; 4] = ["XNAS", "XNYS", "BATS", "ARCX"];

/// An update of a market, in 32 bytes.
struct MarketUpdate {
    id: u64,
    price: Decimal<4>,
    /// When the exchange sent it.
    at: Time,
    lots: i32,
    instrument: u32,
}
racelog::record!(MarketUpdate { id, price, at, lots, instrument });

/// Payloads of one type, and their stamps.
pub struct Sample {
    declaration: Declaration,
    payloads: Vec<u8>,
    /// Each entry's stamp, and the end of its payload.
    entries: Vec<(Time, usize)>,
}

/// An exponentially distributed number.
fn around(dice: &mut Rng, mean: f64) -> i64 {
    (-mean * (1.0 - dice.f64()).ln()) as i64
}

fn round_lots(dice: &mut Rng) -> i32 {
    100 * (1 + around(dice, 2.0) as i32)
}

impl Sample {
    fn new(
        encoding: Encoding,
        count: u64,
        mean_gap_ns: f64,
        mut fill: impl FnMut(&mut Rng, Time, &mut Vec<u8>),
    ) -> Result<Self> {
        let (mut dice, mut time) = (Rng::with_seed(1), Time(1_790_000_000_000_000_000));
        let (mut payloads, mut entries) = (Vec::new(), Vec::new());
        for _ in 0..count {
            time.0 += around(&mut dice, mean_gap_ns);
            fill(&mut dice, time, &mut payloads);
            entries.push((time, payloads.len()));
        }
        Ok(Self { declaration: Declaration::new("sample", encoding)?, payloads, entries })
    }

    /// Some instruments are far busier than others, and each one's price walks in cents.
    pub fn market(count: u64) -> Result<Self> {
        let (mut dice, mut id) = (Rng::with_seed(2), 1_000_000_000);
        let mut cents = [(); INSTRUMENTS].map(|()| dice.i64(1000..50_000));
        Self::new(MarketUpdate::encoding(), count, 20e3, |dice, time, out| {
            let instrument = (dice.f64().powi(3) * INSTRUMENTS as f64) as usize;
            cents[instrument] += [-1, 0, 0, 1][dice.usize(..4)];
            id += 1;
            let (price, at) =
                (Decimal(100 * cents[instrument]), Time(time.0 - 30_000 - around(dice, 2e3)));
            let update = MarketUpdate {
                id,
                price,
                at,
                lots: round_lots(dice),
                instrument: instrument as u32,
            };
            out.extend(update.to_payload());
        })
    }

    pub fn random(count: u64) -> Result<Self> {
        Self::new(Encoding::Bytes, count, 1e6, |dice, _, out| {
            out.extend(std::iter::repeat_with(|| dice.u8(..)).take(1024));
        })
    }

    /// The lines of a file.
    pub fn lines_of(path: &Path) -> Result<Self> {
        let text = fs::read(path)?;
        let mut lines = text.strip_suffix(b"\n").unwrap_or(&text).split(|&byte| byte == b'\n');
        let count = lines.clone().count() as u64;
        Self::new(Encoding::Text, count, 1e6, |_, _, out| {
            out.extend(lines.next().unwrap_or_default())
        })
    }

    /// The lines of a made-up service, of about 130 bytes.
    pub fn lines(count: u64) -> Result<Self> {
        Self::new(Encoding::Text, count, 1e6, |dice, time, out| {
            let (host, request) = (dice.u8(..40), dice.u64(..));
            let event = match dice.u8(..4) {
                0 => format!(
                    "GET /orders/{} answered 200 with {} bytes",
                    dice.u32(..99_999),
                    around(dice, 900.0)
                ),
                1 => format!("connection from 10.0.{}.{host} closed by the peer", dice.u8(..4)),
                2 => format!("query on shard {} took {} us", dice.u8(..16), around(dice, 300.0)),
                _ => format!(
                    "order sent to {} for {} lots",
                    VENUES[dice.usize(..4)],
                    round_lots(dice)
                ),
            };
            let second = &time.to_string()[..19];
            out.extend(format!("{second} INFO [worker-{host}] shop.gateway.Handler: request {request:016x}: {event}").bytes());
        })
    }

    /// All entries of `samples` in a row, `times` over, each time later than the last.
    pub fn repeated(samples: &[Self], times: u64) -> Result<Self> {
        let count = times * samples.iter().map(Self::count).sum::<u64>();
        let mut entries = (0..times).flat_map(|_| samples).flat_map(Self::entries);
        Self::new(Encoding::Text, count, 1e6, |_, _, out| {
            out.extend(entries.next().unwrap_or_default().1)
        })
    }

    pub fn count(&self) -> u64 {
        self.entries.len() as u64
    }

    pub fn payload_bytes(&self) -> u64 {
        self.payloads.len() as u64
    }

    pub fn entries(&self) -> impl Iterator<Item = (Time, &[u8])> + Clone {
        self.entries.iter().scan(0, |start, &(time, end)| {
            Some((time, &self.payloads[std::mem::replace(start, end)..end]))
        })
    }

    pub fn record(&self, logger: &Logger) -> Result<()> {
        logger.declare(KIND, &self.declaration)?;
        for (time, payload) in self.entries() {
            logger.entry(KIND).time(time).copy(payload)?;
        }
        Ok(logger.close()?)
    }

    /// Writes the file `log` with mcap's defaults, which compress with zstd. Returns its size.
    pub fn record_mcap(&self, dir: &Path) -> Result<u64> {
        let path = dir.join("log");
        let options = mcap::WriteOptions::new().compression(Some(mcap::Compression::Zstd));
        let mut writer = options.create(BufWriter::new(File::create_new(&path)?))?;
        let channel_id = writer.add_channel(0, "bench", "", &BTreeMap::new())?;
        for (Time(time), payload) in self.entries() {
            let (log_time, publish_time) = (time as u64, time as u64);
            let header =
                mcap::records::MessageHeader { channel_id, sequence: 0, log_time, publish_time };
            writer.write_to_known_channel(&header, payload)?;
        }
        writer.finish()?;
        drop(writer);
        Ok(fs::metadata(path)?.len())
    }

    /// What `zstd -3` makes of the lines, each after its stamp in nanoseconds.
    pub fn zstd_bytes(&self) -> Result<u64> {
        let line =
            |(time, line): (Time, _)| [format!("{} ", time.0).as_bytes(), line, b"\n"].concat();
        Ok(zstd::bulk::compress(&self.entries().flat_map(line).collect::<Vec<_>>(), 3)?.len()
            as u64)
    }
}

/// The statement of the other measures, but with values that vary, and with the clock's own stamps.
pub fn record_statements(logger: &Logger, count: u64) -> Result<()> {
    let (mut dice, mut cents) = (Rng::with_seed(1), 10_125);
    for id in 1_000_000_000..1_000_000_000 + count {
        cents += dice.i32(-2..=2);
        let (lots, price, venue) =
            (round_lots(&mut dice), f64::from(cents) / 100.0, VENUES[dice.usize(..4)]);
        // Work of a varying length, so that the stamps are not evenly spaced.
        (0..around(&mut dice, 500.0)).for_each(|turn| _ = std::hint::black_box(turn));
        racelog::info!(logger, "order {} filled {} @ {} on {}", id, lots, price, venue);
    }
    Ok(logger.close()?)
}

pub fn pack(dir: &Path) -> Result<PackReport> {
    let report = Packer::open(dir)?.pack(|_, _| ControlFlow::Continue(()))?;
    ensure!(report.parts > 0 && report.refusals.is_empty(), "the packer reports {report:?}");
    Ok(report)
}
