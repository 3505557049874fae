//! Records video frames by reference, with no copy. When the disk falls behind, key frames wait and the rest are dropped.
//!
//!     cargo run --example frames DIR

use std::error::Error;
use std::sync::{Arc, mpsc};

use racelog::{AppendError, Dumpable, Item, Log, Offset, Options, Query, Type};

const FRAME: Type = Type(1);
const FRAMES: u32 = 3000;
const KEY_FRAME_EVERY: u32 = 50;

struct Frame {
    number: [u8; 4],
    /// Shared with whatever else shows or encodes the picture. RACE drops its reference once it has written it.
    pixels: Arc<[u8]>,
    /// A key frame reports its offset, for a table to seek by.
    seek_table: Option<mpsc::Sender<Offset>>,
}

impl Dumpable for Frame {
    fn fragment(&self, index: usize) -> Option<&[u8]> {
        [&self.number[..], &self.pixels].get(index).copied()
    }

    fn inform_offset(&mut self, offset: Offset) {
        if let Some(table) = &self.seek_table {
            table.send(offset).expect("the table outlives the logger");
        }
    }
}

fn main() -> Result<(), Box<dyn Error>> {
    let dir = std::env::args().nth(1).ok_or("usage: frames DIR")?;
    let (seek_table, key_frames) = mpsc::channel();
    let logger = Options::new().set("reference-budget", "4MiB")?.open(&dir)?;

    // A camera far faster than any disk.
    let picture: Arc<[u8]> = (0..640 * 480).map(|pixel| (pixel % 640 / 3) as u8).collect();
    for number in 0..FRAMES {
        let is_key = number % KEY_FRAME_EVERY == 0;
        let frame = Frame {
            number: number.to_le_bytes(),
            pixels: picture.clone(),
            seek_table: is_key.then(|| seek_table.clone()),
        };
        let entry = if is_key { logger.entry(FRAME) } else { logger.entry(FRAME).discardable() };
        match entry.dump(frame) {
            Ok(_) | Err(AppendError::Discarded) => {}
            Err(error) => return Err(error.into()),
        }
    }
    logger.close()?;
    let key_frames: Vec<Offset> = key_frames.try_iter().collect();
    println!(
        "{} key frames, {} pictures still held",
        key_frames.len(),
        Arc::strong_count(&picture) - 1
    );

    // Plays from the first key frame of this run. The log says how many frames it lacks, and where.
    let mut reader =
        Log::open(&dir)?.read(&Query { from: key_frames.first().copied(), ..Query::default() })?;
    let (mut whole, mut discarded) = (0, 0);
    while let Some(item) = reader.next()? {
        match item {
            Item::Entry(frame) => whole += u64::from(frame.payload().ends_with(&picture)),
            Item::Gap(gap) => discarded += gap.entries.unwrap_or(0),
        }
    }
    println!("{} frames: {whole} recorded, {discarded} discarded", whole + discarded);
    Ok(())
}
