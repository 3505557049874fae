//! What a cursor's file holds.

use std::ops::Range;

use race_logfile::{LogFile, TimelineId, file_header::FileHeader};
use zerocopy::{FromBytes, Immutable, IntoBytes};

use crate::{LogId, Offset, Result};

const MISSED_RANGES: usize = 8;
const COPIED: u64 = 1;
const OF_MIRROR: u64 = 2;
const HANDED_OVER: u64 = 4;

#[derive(Clone, Copy, Default, PartialEq, Eq, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub struct CursorRecord {
    pub id: LogId,
    pub position: Offset,
    /// The timeline in which that position was reached.
    pub timeline: TimelineId,
    flags: u64,
    /// Where entries were passed and not delivered, in order. Those that are not used are empty.
    missed: [[Offset; 2]; MISSED_RANGES],
}

impl FileHeader for CursorRecord {
    const MAGIC: [u8; 8] = *b"RACEcurs";
    const FIRST_BODY_BYTES: usize = 24;
}

impl CursorRecord {
    pub fn new(id: LogId) -> Self {
        Self { id, ..Self::default() }
    }

    /// A mirror's copy of one of its source's cursors.
    pub fn copied(id: LogId, position: Offset, timeline: TimelineId) -> Self {
        Self { position, timeline, flags: COPIED, ..Self::new(id) }
    }

    /// Whether a mirror wrote it, and no consumer has committed it since.
    pub fn is_copied(&self) -> bool {
        self.flags & COPIED != 0
    }

    /// A consumer's cursor as a copy, which the source may have no original for.
    pub fn handed_over(self) -> Self {
        Self { flags: COPIED | HANDED_OVER, ..self }
    }

    pub fn is_handed_over(&self) -> bool {
        self.flags & HANDED_OVER != 0
    }

    /// Whether it is the cursor of a `race mirror` that reads this log.
    pub fn is_of_mirror(&self) -> bool {
        self.flags & OF_MIRROR != 0
    }

    pub fn mark_as_of_mirror(&mut self) {
        self.flags |= OF_MIRROR;
    }

    /// A read that takes no lock can overlap a commit, so it tries twice.
    pub fn load(file: &LogFile) -> Result<Option<Self>> {
        Self::read(file).transpose().or_else(|| Self::read(file).transpose()).transpose()
    }

    /// What a cursor goes back over will come again, and is no longer missed.
    pub fn move_to(&mut self, position: Offset, timeline: TimelineId) {
        if position < self.position {
            self.missed = self.missed.map(|ends| ends.map(|end| end.min(position)));
        }
        (self.position, self.timeline, self.flags) = (position, timeline, 0);
    }

    /// With too many ranges, the oldest two become one: to say that an entry was missed is safe.
    pub fn miss(&mut self, Range { start, end }: Range<Offset>) {
        let mut all = Vec::from_iter(self.missed.into_iter().chain([[start, end]]));
        all.retain(|[start, end]| start < end);
        all.sort_unstable();
        all.dedup_by(|&mut [start, end], before| {
            let touches = start <= before[1];
            before[1] = if touches { before[1].max(end) } else { before[1] };
            touches
        });
        if all.len() > MISSED_RANGES {
            all[0][1] = all.remove(1)[1];
        }
        self.missed = std::array::from_fn(|index| all.get(index).copied().unwrap_or_default());
    }

    /// A missed range that meets `range`.
    pub fn missed_in(&self, range: &Range<Offset>) -> Option<Range<Offset>> {
        let mut missed = self.missed.iter().map(|&[start, end]| start..end);
        missed.find(|missed| missed.start.max(range.start) < missed.end.min(range.end))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parts(first: u32, last: u32) -> Range<Offset> {
        Offset::new(first, 0)..Offset::new(last + 1, 0)
    }

    #[test]
    fn no_miss_is_forgotten_until_the_cursor_goes_back_over_it() {
        let mut record = CursorRecord::default();
        (1..=10).for_each(|odd| record.miss(parts(2 * odd - 1, 2 * odd - 1)));
        let missed = |record: &CursorRecord| {
            Vec::from_iter((0..22).filter(|&part| record.missed_in(&parts(part, part)).is_some()))
        };
        record.move_to(Offset::new(30, 0), TimelineId(1));
        assert_eq!(missed(&record), [1, 2, 3, 4, 5, 7, 9, 11, 13, 15, 17, 19]);
        record.move_to(Offset::new(9, 0), TimelineId(1));
        assert_eq!(missed(&record), [1, 2, 3, 4, 5, 7]);
    }
}
