//! Reads the entries that a query selects, and follows the writer.

use std::time::{Duration, Instant};

use race_index::Positioner;
use race_logfile::{Step, TimeSpan};

use super::{Scan, Wanted, catalog::Catalog, watch::Watch};
use crate::{Entry, Error, ErrorKind, Gap, GapCause, Item, Log, Offset, Query, Reach, Result};
use crate::{Semantic, Type};

/// Lends out entries in log order, without copying them.
pub struct Reader {
    query: Query,
    is_selective: bool,
    /// For `recover`, which has used an older snapshot in place of a damaged one.
    pub(super) skips_damaged_snapshots: bool,
    scan: Scan,
    catalog: Catalog,
    /// A gap that comes before all else.
    first: Option<Gap>,
    watch: Option<Watch>,
}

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

impl Reader {
    pub(super) fn new(log: &Log, query: &Query, from: Offset, until: Offset) -> Self {
        let wanted = match (&query.filter.key, query.span()) {
            (Some(_), span) => Wanted::KeyedStamps(span),
            (None, TimeSpan::ALL) => Wanted::Everything,
            (None, span) => Wanted::Stamps(span),
        };
        let mut scan = Scan::new(&log.file, wanted);
        scan.seek(from..until.min(query.reach.end(&log.file)));
        scan.has_jumped = from > Offset::ZERO;
        let is_torn_off =
            from.written() > Some(log.end()) && log.writer().is_none() && !log.file.is_clean();
        Self {
            query: query.clone(),
            is_selective: query.is_selective(),
            skips_damaged_snapshots: false,
            scan,
            catalog: Catalog::default(),
            first: is_torn_off.then(|| Gap::between(GapCause::TornTail, log.end(), from)),
            watch: None,
        }
    }

    /// The next entry or gap. `None` is the end for now; see [`wait`](Self::wait).
    #[allow(clippy::should_implement_trait, reason = "it lends, which an Iterator cannot")]
    #[inline(always)]
    pub fn next(&mut self) -> Result<Option<Item<'_>>> {
        let is_plain = !self.is_selective && !self.scan.has_jumped;
        if is_plain && self.scan.chain.parts.advance_if(|header| !header.kind.is_own()) {
            let (offset, raw) = (self.scan.chain.parts.offset(), self.scan.chain.parts.entry());
            return Ok(Some(Item::Entry(Entry { offset, raw, catalog: &self.catalog })));
        }
        self.next_in_full()
    }

    #[inline(never)]
    fn next_in_full(&mut self) -> Result<Option<Item<'_>>> {
        Ok(match self.advance()? {
            Step::Entry => {
                let (offset, raw) = (self.scan.chain.offset(), self.scan.chain.entry());
                Some(Item::Entry(Entry { offset, raw, catalog: &self.catalog }))
            }
            Step::Gap(gap) => Some(Item::Gap(gap)),
            Step::End => None,
        })
    }

    pub(super) fn next_entry(&mut self) -> Result<Option<Offset>> {
        loop {
            match self.advance()? {
                Step::Entry => return Ok(Some(self.scan.chain.offset())),
                Step::Gap(_) => {}
                Step::End => return Ok(None),
            }
        }
    }

    /// Moves to the next entry or gap that the query selects.
    #[inline(always)]
    fn advance(&mut self) -> Result<Step> {
        loop {
            let step = self.scan.advance()?;
            if matches!(step, Step::Entry)
                && !self.scan.has_jumped
                && self.scan.chain.offset().written().is_some()
                && let entry = self.scan.chain.entry()
                && !entry.header.kind.is_own()
            {
                if !self.is_selective || self.query.matches(entry) {
                    return Ok(step);
                }
            } else if let Some(selected) = self.consider(step)? {
                return Ok(selected);
            }
        }
    }

    /// The rare steps: gaps, RACE's own entries, the first entry after a jump, the queue, and the end.
    #[cold]
    fn consider(&mut self, step: Step) -> Result<Option<Step>> {
        let chain = &self.scan.chain;
        let gap = match step {
            Step::Gap(_)
                if self.skips_damaged_snapshots
                    && chain.parts.casualty().is_some_and(Type::is_of_snapshot) =>
            {
                return Ok(None);
            }
            // It has read all but the snapshots of the parts that have expired.
            Step::Gap(Gap { cause: GapCause::Expired, from: Some(from), .. })
                if from != Offset::ZERO && from >= chain.log().base().entries_end =>
            {
                return Ok(None);
            }
            Step::Gap(gap) => gap,
            Step::End => {
                let Some(gap) = self.first.take() else { return Ok(Some(step)) };
                let end = chain.log().end();
                self.scan.seek(end..end);
                return Ok(Some(Step::Gap(gap)));
            }
            Step::Entry => {
                let (offset, entry) = (chain.offset(), chain.entry());
                // Unlike a part, a dead writer's queue does not declare what it holds.
                if std::mem::take(&mut self.scan.has_jumped) || offset.written().is_none() {
                    self.catalog.catch_up(chain.log(), offset)?;
                }
                self.catalog.observe(entry);
                match entry.gap(offset.written()) {
                    Some(gap) => gap,
                    None if entry.header.kind.is_own() => return Ok(None),
                    None => return Ok(self.query.matches(entry).then_some(step)),
                }
            }
        };
        let concerns_query = gap.is_damage() || gap.span().meets(self.query.span());
        Ok(concerns_query.then_some(Step::Gap(gap)))
    }

    /// Where to go on after all that has been lent so far: commit it to a cursor, or pass it as
    /// [`Query::from`].
    pub fn position(&self) -> Offset {
        self.scan.chain.parts.position()
    }

    /// Sleeps until the log has grown beyond this reader, across part switches and restarts of the
    /// writer. Returns false if `timeout` or a signal comes first.
    pub fn wait(&mut self, timeout: Duration) -> Result<bool> {
        if self.query.reach == Reach::All {
            let message = "a follower needs Reach::Written or Reach::Durable, or it would meet a dead writer's last entries twice";
            return Err(Error::new(ErrorKind::InvalidArgument, message));
        }
        if self.first.is_some() {
            return Ok(true);
        }
        let deadline = Instant::now().checked_add(timeout);
        let watch = match &mut self.watch {
            Some(watch) => watch,
            None => self.watch.insert(Watch::new(self.scan.chain.log().dir())),
        };
        self.catalog.let_go();
        self.scan.leave_index();
        loop {
            // Armed before looking, so that no change falls between the look and the sleep.
            watch.arm();
            let position = self.scan.chain.parts.position();
            self.scan.chain.parts.refresh()?;
            let end = self.query.reach.end(self.scan.chain.log());
            if end > position {
                self.scan.seek(position..end);
                return Ok(true);
            }
            if !watch.sleep(deadline)? {
                return Ok(false);
            }
        }
    }

    /// Gives `semantic` all that is left to read.
    pub fn feed(&mut self, semantic: &mut impl Semantic) -> Result<()> {
        while let Some(item) = self.next()? {
            item.feed(semantic)?;
        }
        Ok(())
    }
}
