//! Finds where the reading for a query begins.

use race_index::Positioner;
use race_logfile::Step;

use super::Scan;
use crate::{Log, Offset, Query, Reader, Result};

impl Log {
    /// Reads the entries that `query` selects.
    pub fn read(&self, query: &Query) -> Result<Reader> {
        Ok(Reader::new(self, query, self.first_offset(query)?, Offset::MAX))
    }

    /// Where the reading for `query` begins.
    pub(super) fn first_offset(&self, query: &Query) -> Result<Offset> {
        let from = query.from.map_or(Ok(Offset::ZERO), |from| self.align(from))?;
        query.tail.map_or(Ok(from), |count| self.start_of_tail(query, from, count))
    }

    /// Moves an offset that somebody typed from the middle of an entry to the next.
    fn align(&self, from: Offset) -> Result<Offset> {
        if from.queue_index().is_some_and(|index| self.file.queued(index).is_some()) {
            return Ok(from);
        }
        let from = if from.part == 0 { Offset::ZERO } else { from.max(Scan::start_of(from.part)) };
        let from = from.min(Offset::from_bits(Offset::in_queue(0).to_bits() - 1));
        let mut reader = self.file.reader();
        if from == Offset::ZERO || from >= self.end() || reader.follow_link(from)? {
            return Ok(from);
        }
        let block = Positioner::of(&self.file)?.block_at(from);
        reader.seek(
            Scan::start_of(from.part).max(block.map_or(Offset::ZERO, |block| block.start))..from,
        );
        loop {
            match reader.advance()? {
                Step::Entry if reader.position() >= from && reader.offset() < from => {
                    return Ok(reader.position());
                }
                Step::End => return Ok(from),
                _ => {}
            }
        }
    }

    /// Counts back from the end in ever longer strides, so that the work suits the tail's length.
    fn start_of_tail(&self, query: &Query, from: Offset, count: u64) -> Result<Offset> {
        let mut positioner = Positioner::of(&self.file)?;
        let blocks = positioner.blocks().unwrap_or(0);
        let strides = (0..u64::BITS).map_while(|power| blocks.checked_sub(1 << power));
        let starts = strides.filter_map(|number| positioner.block(number)).map(|block| block.start);
        let (mut until, mut wanted) = (Offset::MAX, count);
        for start in starts.filter(|&start| from < start && start < self.end()).chain([from]) {
            let (mut reader, mut found) = (Reader::new(self, query, start, until), 0);
            while reader.next_entry()?.is_some() {
                found += 1;
            }
            if wanted == 0 {
                return Ok(reader.scan.chain.position());
            }
            if found >= wanted {
                let mut reader = Reader::new(self, query, start, until);
                let first = (wanted..=found).try_fold(None, |_, _| reader.next_entry())?;
                return Ok(first.unwrap_or(start));
            }
            (until, wanted) = (start, wanted - found);
        }
        Ok(from)
    }
}
