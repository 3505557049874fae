//! A bank in memory that logs what each transaction changed in its pages, and is whole again after `kill -9`.
//!
//!     cargo run --example pages DIR 1000000
//!
//! It restores its memory from DIR, and goes on until that many transactions are done in all.

use std::error::Error;
use std::hash::{DefaultHasher, Hash, Hasher};

use racelog::{Entry, Log, Logger, Semantic, Type};

/// The payload is a list of diffs: the place in memory (u32), the length (u32), and the new bytes.
const TRANSACTION: Type = Type(1);
const IMAGE: Type = Type(2);
const TRANSACTIONS_PER_IMAGE: i64 = 10_000;

const PAGE_BYTES: usize = 4096;
/// Memory is a row of 8-byte cells: the number of transactions, and then each account's balance.
const CELLS: usize = 16 * PAGE_BYTES / 8;

struct Bank {
    bytes: Vec<u8>,
    /// Each page that the open transaction has touched, as it was before.
    before: Vec<(usize, Vec<u8>)>,
}

impl Bank {
    fn get(&self, cell: usize) -> i64 {
        i64::from_le_bytes(self.bytes.as_chunks().0[cell])
    }

    fn add(&mut self, cell: usize, amount: i64) {
        let page = cell * 8 / PAGE_BYTES * PAGE_BYTES;
        if self.before.iter().all(|(touched, _)| *touched != page) {
            self.before.push((page, self.bytes[page..][..PAGE_BYTES].to_vec()));
        }
        self.bytes.as_chunks_mut().0[cell] = (self.get(cell) + amount).to_le_bytes();
    }

    /// All diffs go into one entry, so that a crash leaves the whole transaction or none of it.
    fn commit(&mut self, logger: &Logger) -> racelog::Result<()> {
        let mut diffs = Vec::new();
        for (page, old) in self.before.drain(..) {
            let new = &self.bytes[page..][..PAGE_BYTES];
            let changed = |at: &usize| old[*at] != new[*at];
            if let (Some(first), Some(last)) =
                ((0..PAGE_BYTES).find(changed), (0..PAGE_BYTES).rfind(changed))
            {
                diffs.extend(((page + first) as u32).to_le_bytes());
                diffs.extend(((last + 1 - first) as u32).to_le_bytes());
                diffs.extend(&new[first..=last]);
            }
        }
        // To survive a power cut as well, pass the ticket that this returns to `wait_durable`.
        logger.append(TRANSACTION, &diffs)?;
        Ok(())
    }

    fn describe(&self) -> String {
        let mut hasher = DefaultHasher::new();
        self.bytes.hash(&mut hasher);
        let sum: i64 = (1..CELLS).map(|cell| self.get(cell)).sum();
        format!("{} transactions, sum {sum}, hash {:x}", self.get(0), hasher.finish())
    }
}

/// Recovery gives the newest image, and then the transactions since.
impl Semantic for Bank {
    fn supplied(&mut self, _: Type, image: &[u8]) -> racelog::Result<()> {
        self.bytes = image.to_vec();
        Ok(())
    }

    fn entry(&mut self, entry: Entry<'_>) -> racelog::Result<()> {
        let mut diffs = entry.payload();
        while let Some((&[a, b, c, d, e, f, g, h], rest)) = diffs.split_first_chunk() {
            let (place, length) =
                (u32::from_le_bytes([a, b, c, d]), u32::from_le_bytes([e, f, g, h]));
            let new;
            (new, diffs) = rest.split_at(length as usize);
            self.bytes[place as usize..][..new.len()].copy_from_slice(new);
        }
        Ok(())
    }
}

fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<String> = std::env::args().collect();
    let [_, dir, goal] = &arguments[..] else { return Err("usage: pages DIR TRANSACTIONS".into()) };

    // The logger comes first: it takes the lock, and writes out what a crash left in the queue.
    let logger = Logger::open(dir)?;
    let mut memory = Bank { bytes: vec![0; CELLS * 8], before: Vec::new() };
    Log::open(dir)?.recover(&mut memory)?;
    println!("restored {}", memory.describe());

    for number in memory.get(0) + 1..=goal.parse()? {
        let account = |step: usize| 1 + number as usize * step % (CELLS - 1);
        memory.add(account(31), -(number % 100));
        memory.add(account(4099), number % 100);
        memory.add(0, 1);
        memory.commit(&logger)?;
        if number % TRANSACTIONS_PER_IMAGE == 0 {
            logger
                .snapshot_with(&[IMAGE])?
                .into_iter()
                .try_for_each(|promise| promise.supply(&memory.bytes))?;
        }
        if number % 1001 == 0 {
            println!("committed {number}");
        }
    }
    println!("ended with {}", memory.describe());
    Ok(logger.close()?)
}
