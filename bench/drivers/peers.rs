//! The driver of the contenders that are written in Rust. It times the `rate` workload as harness.hpp does.

mod arguments;

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::Path;
use std::sync::{Barrier, Mutex, MutexGuard};
use std::thread;
use std::time::{Instant, SystemTime, UNIX_EPOCH};

use anyhow::{Result, bail, ensure};

use crate::arguments::argument;

/// Far above the default of 8 KiB, which would handicap the peers with system calls.
const BUFFER_BYTES: usize = 256 << 10;

trait Peer: Sync {
    fn append(&self, payload: &[u8]) -> Result<()>;
    /// Returns once the kernel has every entry.
    fn finish(&self) -> Result<()>;
}

/// What one would write by hand: length, type and time, then the payload.
struct Buffered(Mutex<BufWriter<File>>);

impl Peer for Buffered {
    fn append(&self, payload: &[u8]) -> Result<()> {
        let mut header = [0; 16];
        header[..4].copy_from_slice(&u32::try_from(payload.len())?.to_le_bytes());
        header[4..8].copy_from_slice(&1u32.to_le_bytes());
        header[8..].copy_from_slice(&now_ns()?.to_le_bytes());
        let mut file = lock(&self.0);
        file.write_all(&header)?;
        Ok(file.write_all(payload)?)
    }

    fn finish(&self) -> Result<()> {
        Ok(lock(&self.0).flush()?)
    }
}

struct Mcap {
    writer: Mutex<mcap::Writer<BufWriter<File>>>,
    channel_id: u16,
}

impl Mcap {
    fn create(dir: &Path) -> Result<Self> {
        let mut writer =
            mcap::WriteOptions::new().compression(None).create(create_buffered(dir)?)?;
        let channel_id = writer.add_channel(0, "bench", "", &BTreeMap::new())?;
        Ok(Self { writer: Mutex::new(writer), channel_id })
    }
}

impl Peer for Mcap {
    fn append(&self, payload: &[u8]) -> Result<()> {
        let (channel_id, time) = (self.channel_id, now_ns()?);
        let header = mcap::records::MessageHeader {
            channel_id,
            sequence: 0,
            log_time: time,
            publish_time: time,
        };
        Ok(lock(&self.writer).write_to_known_channel(&header, payload)?)
    }

    fn finish(&self) -> Result<()> {
        lock(&self.writer).finish()?;
        Ok(())
    }
}

/// Each append is a durable commit.
impl Peer for okaywal::WriteAheadLog {
    fn append(&self, payload: &[u8]) -> Result<()> {
        let mut entry = self.begin_entry()?;
        entry.write_chunk(payload)?;
        entry.commit()?;
        Ok(())
    }

    fn finish(&self) -> Result<()> {
        Ok(())
    }
}

fn create_buffered(dir: &Path) -> Result<BufWriter<File>> {
    Ok(BufWriter::with_capacity(BUFFER_BYTES, File::create_new(dir.join("log"))?))
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().expect("another thread panicked")
}

fn now_ns() -> Result<u64> {
    Ok(SystemTime::now().duration_since(UNIX_EPOCH)?.as_nanos() as u64)
}

fn rate(recorder: impl Peer) -> Result<()> {
    let thread_count: usize = argument("threads")?.parse()?;
    let share = argument("entries")?.parse::<usize>()? / thread_count;
    let payload: Vec<u8> = (b'a'..=b'z').cycle().take(argument("bytes")?.parse()?).collect();
    let (started, released) = (Barrier::new(thread_count + 1), Barrier::new(thread_count + 1));
    let append_share = || {
        started.wait();
        released.wait();
        (0..share).try_for_each(|_| recorder.append(&payload))
    };
    thread::scope(|scope| {
        let threads: Vec<_> = (0..thread_count).map(|_| scope.spawn(append_share)).collect();
        started.wait();
        let start = Instant::now();
        released.wait();
        threads.into_iter().try_for_each(|thread| thread.join().expect("a thread panicked"))?;
        recorder.finish()?;
        println!("seconds {}", start.elapsed().as_secs_f64());
        // Without destructors, so that what `finish` left unwritten is missed.
        std::process::exit(0)
    })
}

fn main() -> Result<()> {
    ensure!(argument("workload")? == "rate", "this driver has only the rate workload");
    let dir = argument("dir")?;
    match argument("as")?.as_str() {
        "bufwriter" => rate(Buffered(Mutex::new(create_buffered(dir.as_ref())?))),
        "mcap" => rate(Mcap::create(dir.as_ref())?),
        "okaywal" => rate(okaywal::WriteAheadLog::recover(dir, okaywal::LogVoid)?),
        other => bail!("unknown peer {other}"),
    }
}
