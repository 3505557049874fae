//! Holds puts and deletes back until there are enough to look their keys up together. Among millions
//! of keys each lookup waits for memory, and this way the waits overlap.

use race_logfile::{Header, RawEntry};

use super::versions::Versions;
use crate::{Offset, Result};

const MOST_ENTRIES: usize = 128;
/// Beside a larger entry the wait is nothing, and it is not worth a copy.
const LARGE_BYTES: u32 = 4 << 10;

/// Passes entries on to `take`. All but the application's keyless ones stay in order.
pub struct Lookahead<'a, T, F> {
    pub taker: &'a mut T,
    take: F,
    /// Each entry that is held back, and where its payload and key begin in `bodies`.
    held: Vec<(Offset, Header, usize)>,
    bodies: Vec<u8>,
}

impl<'a, T, F> Lookahead<'a, T, F>
where
    T: AsRef<Versions>,
    F: FnMut(&mut T, Offset, RawEntry<'_>) -> Result<()>,
{
    pub fn new(taker: &'a mut T, take: F) -> Self {
        Self { taker, take, held: Vec::new(), bodies: Vec::new() }
    }

    pub fn push(&mut self, offset: Offset, entry: RawEntry<'_>) -> Result<()> {
        let header = entry.header;
        if !header.changes_state() || header.length > LARGE_BYTES {
            if header.is_keyed() || header.kind.is_own() {
                self.flush()?;
            }
            return (self.take)(self.taker, offset, entry);
        }
        self.held.push((offset, header, self.bodies.len()));
        self.bodies.extend_from_slice(entry.payload);
        self.bodies.extend_from_slice(entry.key.unwrap_or_default());
        if self.held.len() < MOST_ENTRIES { Ok(()) } else { self.flush() }
    }

    pub fn flush(&mut self) -> Result<()> {
        let entries = self.held.iter().map(|&(offset, header, start)| {
            (offset, RawEntry::split(header, &self.bodies[start..]))
        });
        self.taker.as_ref().warm(entries.clone().map(|(_, entry)| entry));
        for (offset, entry) in entries {
            (self.take)(self.taker, offset, entry)?;
        }
        self.held.clear();
        self.bodies.clear();
        Ok(())
    }
}
