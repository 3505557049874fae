//! Reads a range of the log, less the blocks in which the index says that there is nothing wanted.

use std::ops::Range;

use race_index::{Block, Positioner};
use race_logfile::{Chain, PART_HEADER_BYTES, RawItem, Step, Survey, TimeSpan};

use crate::{Offset, Result};

/// What a scan must not miss. It meets other entries too.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Wanted {
    Everything,
    Stamps(TimeSpan),
    KeyedStamps(TimeSpan),
    Declarations,
}

impl Wanted {
    pub fn is_in(self, block: &Block) -> bool {
        match self {
            Self::Everything => true,
            Self::Stamps(span) => block.times.meets(span),
            Self::KeyedStamps(span) => {
                block.keyed_times.meets(span) || block.has_gap() && block.times.meets(span)
            }
            Self::Declarations => block.declares(),
        }
    }
}

pub struct Scan {
    pub chain: Chain,
    /// Opened when it is first needed.
    positioner: Option<Positioner>,
    wanted: Wanted,
    /// The end of the range that the reader is in, and of the whole scan.
    range_end: Offset,
    until: Offset,
    /// Whether blocks have been skipped since this was last cleared.
    pub has_jumped: bool,
}

impl Scan {
    pub fn new(log: &Survey, wanted: Wanted) -> Self {
        let (chain, range_end, until) = (Chain::new(log), Offset::ZERO, Offset::ZERO);
        let mut scan =
            Self { chain, positioner: None, wanted, range_end, until, has_jumped: false };
        if wanted == Wanted::Declarations {
            scan.chain.parts.skip_payloads();
        }
        scan.seek(Offset::ZERO..Offset::MAX);
        scan
    }

    /// The offset of a part's first entry.
    pub fn start_of(part: u32) -> Offset {
        Offset::new(part, PART_HEADER_BYTES)
    }

    pub fn seek(&mut self, range: Range<Offset>) {
        self.chain.seek(range.start..range.start);
        (self.range_end, self.until) = (range.start, range.end);
    }

    /// Moves the start of the range.
    pub fn move_to(&mut self, offset: Offset) {
        self.seek(offset..self.until);
    }

    /// Reads everything from here on, and closes the index.
    pub fn leave_index(&mut self) {
        (self.wanted, self.positioner) = (Wanted::Everything, None);
    }

    #[inline(always)]
    pub fn advance(&mut self) -> Result<Step> {
        loop {
            match self.chain.advance()? {
                Step::End if self.begin_range()? => {}
                step => return Ok(step),
            }
        }
    }

    pub fn next(&mut self) -> Result<Option<RawItem<'_>>> {
        Ok(match self.advance()? {
            Step::Entry => Some(RawItem::Entry(self.chain.offset(), self.chain.entry())),
            Step::Gap(gap) => Some(RawItem::Gap(gap)),
            Step::End => None,
        })
    }

    #[cold]
    fn begin_range(&mut self) -> Result<bool> {
        let (at, start) = (self.chain.position(), self.chain.log().start());
        if at < self.range_end || at >= self.until {
            return Ok(false);
        }
        let wanted = self.wanted;
        if self.positioner.is_none() && wanted != Wanted::Everything {
            self.positioner = Some(Positioner::of(self.chain.log())?);
        }
        let range = match &mut self.positioner {
            Some(_) if at < start => at..start,
            Some(positioner) => positioner.next_range(at, |block| wanted.is_in(block)),
            None => at..self.until,
        };
        self.has_jumped |= range.start != at;
        self.range_end = range.end.min(self.until);
        self.chain.seek(range.start.min(self.until)..self.range_end);
        Ok(true)
    }
}
