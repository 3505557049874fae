//! Moves a cursor only past the entries that the consumer of the output has read.

use std::collections::VecDeque;
use std::ops::Range;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::Result;
use racelog::{Cursor, Offset};

use crate::print::Printer;

/// How often a cursor is committed while it moves. A commit waits for the disk.
const COMMIT_INTERVAL: Duration = Duration::from_secs(1);
/// The kernel has no event for a pipe that has become empty.
const DRAIN_INTERVAL: Duration = Duration::from_millis(5);

pub struct Receipts {
    cursor: Cursor,
    /// Where to resume once the consumer has read so many bytes. Both rise.
    pending: VecDeque<(u64, Offset)>,
    /// Where to resume now.
    taken: Option<Offset>,
    committed: Instant,
}

impl Receipts {
    pub fn new(cursor: Cursor) -> Self {
        Self { cursor, pending: VecDeque::new(), taken: None, committed: Instant::now() }
    }

    /// Notes that all before `position` has been given to `printer`.
    pub fn expect(&mut self, position: Offset, printer: &Printer) {
        let bytes = printer.printed_bytes();
        let skips_between = self.pending.len() > 1 && !printer.outlet().shows_progress();
        self.pending.pop_back_if(|&mut (last, _)| last == bytes || skips_between);
        self.pending.push_back((bytes, position));
    }

    /// Notes a gap, for those who wait for the cursor.
    pub fn skip(&mut self, range: Range<Offset>) {
        self.cursor.skip(range);
    }

    /// Looks how far the consumer has got, and commits that now and then.
    pub fn collect(&mut self, printer: &Printer) -> Result<()> {
        let taken_bytes = printer.outlet().taken_bytes()?;
        while let Some((_, position)) =
            self.pending.pop_front_if(|&mut (bytes, _)| bytes <= taken_bytes)
        {
            self.taken = Some(position);
        }
        if self.committed.elapsed() >= COMMIT_INTERVAL { self.commit() } else { Ok(()) }
    }

    /// Waits until the consumer has read all or has gone, or until `gives_up`, and commits.
    pub fn settle(&mut self, printer: &Printer, mut gives_up: impl FnMut() -> bool) -> Result<()> {
        loop {
            let is_last_look = printer.outlet().is_abandoned() || gives_up();
            self.collect(printer)?;
            if is_last_look || self.pending.is_empty() {
                return self.commit();
            }
            thread::sleep(DRAIN_INTERVAL);
        }
    }

    fn commit(&mut self) -> Result<()> {
        if let Some(position) = self.taken {
            self.cursor.commit(position)?;
        }
        self.committed = Instant::now();
        Ok(())
    }
}
