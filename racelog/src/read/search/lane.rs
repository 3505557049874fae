//! One log of a search, with an item at its head that can be looked at before it is lent.

use race_logfile::Step;

use super::chunks::{Allowance, Chunks};
use super::held::Held;
use super::{Search, Sieve};
use crate::{Item, Offset, Reader, Result, Time};

pub struct Lane {
    pub sieve: Sieve,
    is_backwards: bool,
    is_merged: bool,
    /// A search that leaves much out, or goes backwards, gets its items in chunks.
    chunks: Option<Chunks>,
    held: Held,
    /// How many of those have been moved to.
    taken: usize,
    /// Lends the rest, and all that comes later, without a copy.
    pub reader: Reader,
    step: Step,
    /// Where the reader stood before that step.
    before: Offset,
}

/// What decides an item's turn in a merge.
pub enum Head {
    Gap,
    Entry(Time),
}

impl Lane {
    pub fn new(
        sieve: Sieve,
        is_backwards: bool,
        is_merged: bool,
        allowance: Allowance,
    ) -> Result<Self> {
        let (log, query) = (&sieve.log, &sieve.query);
        let first = log.first_offset(query)?.max(sieve.skips_to);
        let reach = query.reach.end(&log.file);
        let end = if is_backwards { reach } else { reach.min(log.end()) };
        let is_chunked = is_backwards || sieve.is_selective() && first < end;
        let chunks = is_chunked
            .then(|| Chunks::new(&sieve, first..end, is_backwards, allowance))
            .transpose()?;
        let mut reader = Reader::new(log, query, first, Offset::MAX);
        if sieve.is_selective() {
            reader.become_selective();
        }
        let (held, step) = (Held::default(), Step::End);
        Ok(Self {
            sieve,
            is_backwards,
            is_merged,
            chunks,
            held,
            taken: 0,
            reader,
            step,
            before: first,
        })
    }

    /// Whether its reader alone gives just the items that are wanted.
    #[inline]
    pub fn is_plain(&self) -> bool {
        !self.is_backwards && !self.sieve.is_selective()
    }

    /// Whether it has items left from before its reader's place.
    pub fn has_chunks(&self) -> bool {
        self.chunks.is_some()
    }

    /// Moves to the next item.
    #[inline]
    pub fn advance(&mut self, search: &Search) -> Result<Option<Head>> {
        while let Some(chunks) = &mut self.chunks {
            if let Some(item) = self.held.items.get(self.taken) {
                self.taken += 1;
                return Ok(Some(item.gap().map_or(Head::Entry(item.order), |_| Head::Gap)));
            }
            (self.held, self.taken) = (Held::default(), 0);
            match chunks.next(search, &mut self.sieve, self.is_merged)? {
                Some(held) => self.held = held,
                None if self.is_backwards => return Ok(None),
                None => {
                    self.reader.scan.move_to(chunks.reached);
                    (self.reader.scan.has_jumped, self.chunks) = (true, None);
                }
            }
        }
        self.before = self.reader.position();
        self.step = self.reader.step(&mut self.sieve)?;
        Ok(self.head().map(|item| match item {
            Item::Entry(entry) => Head::Entry(entry.time()),
            Item::Gap(_) => Head::Gap,
        }))
    }

    /// The item that it has moved to.
    #[inline]
    pub fn head(&self) -> Option<Item<'_>> {
        match self.chunks {
            Some(_) => self.held.get(self.taken.checked_sub(1)?),
            None => self.reader.item(self.step),
        }
    }

    /// Where to read from to get the head again.
    pub fn start_of_head(&self) -> Offset {
        match self.chunks {
            Some(_) => self.held.items[self.taken - 1].resume,
            // The step may have passed entries from before `since`, which a cursor must not get later.
            None => match self.head() {
                Some(Item::Entry(entry)) => entry.batch_offset().unwrap_or(self.before),
                _ => self.before,
            },
        }
    }

    /// Where to read from to get what follows the head, and all of a batch that it is in the middle of.
    pub fn end_of_head(&self) -> Offset {
        match &self.chunks {
            Some(chunks) => {
                self.held.items.get(self.taken).map_or(chunks.reached, |next| next.resume)
            }
            None => self.reader.position(),
        }
    }
}
