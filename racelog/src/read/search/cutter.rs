//! Cuts a range of a log into pieces that can be read apart: between the index's blocks, and between parts.

use std::ops::Range;

use race_index::Positioner;
use race_logfile::Survey;

use crate::read::{Scan, Wanted};
use crate::{Offset, Result};

pub struct Cutter {
    log: Survey,
    positioner: Positioner,
    wanted: Wanted,
    /// What has not been cut off yet.
    left: Option<Range<Offset>>,
}

impl Cutter {
    pub fn new(log: &Survey, wanted: Wanted, range: Range<Offset>) -> Result<Self> {
        Ok(Self { log: log.clone(), positioner: Positioner::of(log)?, wanted, left: Some(range) })
    }

    pub fn has_index(&self) -> bool {
        self.positioner.blocks().is_some_and(|blocks| blocks > 0)
    }

    /// The first piece, of about `size_bytes` where there is an index.
    pub fn cut_first(&mut self, size_bytes: u32) -> Option<Range<Offset>> {
        let Range { start, end } = self.left.take().filter(|left| !left.is_empty())?;
        let start = self.next_wanted(start).min(end);
        let next_part = self.log.part_after(start.part).map(Scan::start_of);
        let is_there = self.log.parts().binary_search(&start.part).is_ok();
        let block = self.positioner.block_at(start.plus(size_bytes)).filter(|_| is_there);
        let cut = next_part.into_iter().chain(block.map(|block| block.end)).fold(end, Offset::min);
        self.left = Some(cut..end);
        Some(start..cut)
    }

    /// The last piece. One that begins where the whole range does always comes, though it may be empty.
    pub fn cut_last(&mut self, size_bytes: u32) -> Option<Range<Offset>> {
        let Range { start, mut end } = self.left.take()?;
        let mut cut = self.cut_before(end, size_bytes).max(start);
        if cut > start && self.next_wanted(cut) >= end {
            end = self.end_of_wanted(start..cut);
            cut = self.cut_before(end, size_bytes).max(start);
        }
        self.left = (cut > start).then_some(start..cut);
        Some(cut..end)
    }

    fn cut_before(&mut self, end: Offset, size_bytes: u32) -> Offset {
        let parts = self.log.parts();
        let earlier = &parts[..parts.partition_point(|&part| Scan::start_of(part) < end)];
        let Some(&part) = earlier.last() else { return Offset::ZERO };
        let last_byte = Offset::from_bits(end.to_bits() - 1).min(Offset::new(part, u32::MAX));
        let cut = match self.positioner.block_at(last_byte) {
            Some(last) => {
                let target =
                    Offset::new(last.start.part, last.start.byte.saturating_sub(size_bytes));
                self.positioner.block_at(target).map(|block| block.start)
            }
            // The index trails the log.
            None => {
                let last = self.positioner.blocks().and_then(|blocks| blocks.checked_sub(1));
                last.and_then(|number| self.positioner.block(number)).map(|block| block.end)
            }
        };
        cut.filter(|cut| cut.part == part && *cut < end)
            .unwrap_or_default()
            .max(Scan::start_of(part))
    }

    /// The first offset from `at` on that the index does not rule out.
    fn next_wanted(&mut self, at: Offset) -> Offset {
        let wanted = self.wanted;
        match wanted == Wanted::Everything || at < self.log.start() {
            true => at,
            false => self.positioner.next_range(at, |block| wanted.is_in(block)).start,
        }
    }

    /// The first offset in `range` from which the index rules out all the rest.
    fn end_of_wanted(&mut self, range: Range<Offset>) -> Offset {
        let (mut low, mut high) = (range.start.to_bits(), range.end.to_bits());
        while low < high {
            let middle = low.midpoint(high);
            match self.next_wanted(Offset::from_bits(middle)) {
                next if next < range.end => low = next.to_bits() + 1,
                _ => high = middle,
            }
        }
        Offset::from_bits(high)
    }
}
