//! Reading a whole log from the page cache, with its checksums checked.

use std::collections::HashMap;
use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::time::Instant;

use anyhow::Result;
use mcap::records::op;
use mcap::sans_io::{LinearReadEvent, LinearReader, LinearReaderOptions};

use super::rate::millions;
use crate::figure::Figure;
use crate::figure::Goal::AtLeast;
use crate::job::{Job, Readings};
use crate::readback::{Scanned, scan_race};
use crate::suite::Suite;

pub fn checked(suite: &Suite) -> Result<Vec<Figure>> {
    let job = Job::rate(suite.scaled(4_000_000), 128, 1).with("then", "close");
    let mut logs = HashMap::new();
    for name in ["race", "mcap"] {
        let dir = suite.scratch.dir()?;
        suite.contender(name)?.run(&job, dir.path())?;
        logs.insert(name, dir);
    }
    let trials = suite.contest(&["race", "mcap"], 5, |contender| {
        let scan = if contender.name == "race" { scan_race } else { scan_mcap };
        let start = Instant::now();
        scan(logs[contender.name.as_str()].path())?.expect(&job)?;
        Ok(Readings::of("seconds", start.elapsed().as_secs_f64())
            .with("entries", job.entries as f64))
    })?;
    Ok(vec![trials.figure("Checked scan at 128 B", "M/s", millions)?.target("mcap", AtLeast(2.0))])
}

/// mcap's fastest way with CRCs: the reader that lends its records, checking a whole chunk at a time,
/// with no parsing of message headers. Its indexed reader checks no CRC, and the others copy each message.
pub fn scan_mcap(dir: &Path) -> Result<Scanned> {
    const READ_BYTES: usize = 128 << 10;
    const MESSAGE_HEADER_BYTES: usize = 22;
    let mut file = File::open(dir.join("log"))?;
    let mut reader = LinearReader::new_with_options(
        LinearReaderOptions::default().with_prevalidate_chunk_crcs(true),
    );
    let mut tally = Scanned::default();
    while let Some(event) = reader.next_event() {
        match event? {
            LinearReadEvent::ReadRequest(need_bytes) => {
                let read_bytes = file.read(reader.insert(need_bytes.max(READ_BYTES)))?;
                reader.notify_read(read_bytes);
            }
            LinearReadEvent::Record { opcode: op::MESSAGE, data } => {
                tally.add(&data[MESSAGE_HEADER_BYTES..])
            }
            LinearReadEvent::Record { .. } => {}
        }
    }
    Ok(tally)
}
