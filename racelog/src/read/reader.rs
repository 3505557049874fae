//! Reads the entries that a query selects, and follows the writer.

use std::time::{Duration, Instant};

use race_core::Salvaged;
use race_index::Positioner;
use race_logfile::{Step, Survey, TimeSpan};

use super::item::{QUEUE_PART, queue_index, queue_offset};
use super::{Scan, Wanted, catalog::Catalog, watch::Watch};
use crate::{Entry, Error, ErrorKind, Gap, GapCause, Item, Log, Offset, Query, Reach, Result};
use crate::{Semantic, Type};

/// Lends out entries in log order, without copying them.
pub struct Reader {
    log: Log,
    query: Query,
    is_selective: bool,
    /// Recovery has gone round them, so they are no reason for it to fail.
    pub(super) skips_damaged_snapshots: bool,
    scan: Scan,
    catalog: Catalog,
    /// The number of the next find in a dead writer's queue, which follows the parts.
    next_queued: Option<usize>,
    /// A gap that comes before all else.
    first: Option<Gap>,
    watch: Option<Watch>,
}

enum Upcoming {
    Entry(Offset),
    Gap(Gap),
    End,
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
        let from = from.min(Offset::new(QUEUE_PART - 1, u32::MAX));
        let mut reader = self.file.reader();
        if from <= self.start() || from >= self.end() || reader.follow_link(from)? {
            return Ok(from);
        }
        let block = Positioner::of(&self.file).block_at(from);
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
        let mut positioner = Positioner::of(&self.file);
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
                return Ok(reader
                    .next_queued
                    .filter(|&next| next > 0)
                    .map_or(reader.position(), queue_offset));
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

fn end_of(log: &Survey, reach: Reach) -> Offset {
    if reach == Reach::Durable { log.durable() } else { log.end() }
}

impl Reader {
    pub(super) fn new(log: &Log, query: &Query, from: Offset, until: Offset) -> Self {
        let wanted = match (&query.filter.key, query.span()) {
            (Some(_), span) => Wanted::KeyedStamps(span),
            (None, TimeSpan::ALL) => Wanted::Everything,
            (None, span) => Wanted::Stamps(span),
        };
        let mut scan = Scan::new(&log.file, wanted);
        let in_queue = queue_index(from);
        let from = if in_queue.is_some() { log.end() } else { from };
        scan.seek(from..until.min(end_of(&log.file, query.reach)));
        scan.has_jumped = from > log.start();

        let is_torn_off = from > log.end() && log.writer().is_none() && !log.file.is_clean();
        let has_queue = query.reach == Reach::All && until == Offset::MAX && from <= log.end();
        Self {
            log: log.clone(),
            query: query.clone(),
            is_selective: query.is_selective(),
            skips_damaged_snapshots: false,
            scan,
            catalog: Catalog::default(),
            next_queued: has_queue.then(|| in_queue.unwrap_or(0)),
            first: is_torn_off.then(|| Gap::between(GapCause::TornTail, log.end(), from)),
            watch: None,
        }
    }

    /// The next entry or gap. `None` is the end for now; see [`wait`](Self::wait).
    #[allow(clippy::should_implement_trait, reason = "it lends, which an Iterator cannot")]
    #[inline(always)]
    pub fn next(&mut self) -> Result<Option<Item<'_>>> {
        let is_plain = !self.is_selective && !self.scan.has_jumped;
        if is_plain && self.scan.reader.advance_if(|header| !header.kind.is_own()) {
            let (offset, raw) = (self.scan.reader.offset(), self.scan.reader.entry());
            return Ok(Some(Item::Entry(Entry { offset, raw, catalog: &self.catalog })));
        }
        self.next_in_full()
    }

    #[inline(never)]
    fn next_in_full(&mut self) -> Result<Option<Item<'_>>> {
        Ok(match self.advance()? {
            Upcoming::Entry(offset) => {
                let raw = match queue_index(offset).and_then(|index| self.log.salvage.get(index)) {
                    Some(Salvaged::Entry(entry)) => entry,
                    _ => self.scan.reader.entry(),
                };
                Some(Item::Entry(Entry { offset, raw, catalog: &self.catalog }))
            }
            Upcoming::Gap(gap) => Some(Item::Gap(gap)),
            Upcoming::End => None,
        })
    }

    pub(super) fn next_entry(&mut self) -> Result<Option<Offset>> {
        loop {
            match self.advance()? {
                Upcoming::Entry(offset) => return Ok(Some(offset)),
                Upcoming::Gap(_) => {}
                Upcoming::End => return Ok(None),
            }
        }
    }

    #[inline(always)]
    fn advance(&mut self) -> Result<Upcoming> {
        loop {
            let step = self.scan.advance()?;
            let reader = &self.scan.reader;
            if matches!(step, Step::Entry)
                && !self.scan.has_jumped
                && !reader.header().kind.is_own()
            {
                if !self.is_selective || self.query.matches(reader.entry()) {
                    return Ok(Upcoming::Entry(reader.offset()));
                }
            } else if let Some(found) = self.consider(step)? {
                return Ok(found);
            }
        }
    }

    /// All that is not the next of the application's entries in the parts.
    #[cold]
    fn consider(&mut self, step: Step) -> Result<Option<Upcoming>> {
        let reader = &self.scan.reader;
        let gap = match step {
            Step::Gap(_)
                if self.skips_damaged_snapshots
                    && reader.casualty().is_some_and(Type::is_of_snapshot) =>
            {
                return Ok(None);
            }
            Step::Gap(gap) => gap,
            Step::End => return self.advance_in_queue().map(Some),
            Step::Entry => {
                let (offset, entry) = (reader.offset(), reader.entry());
                if std::mem::take(&mut self.scan.has_jumped) {
                    self.catalog.catch_up(reader.log(), offset)?;
                }
                self.catalog.observe(entry);
                match entry.gap(Some(offset)) {
                    Some(gap) => gap,
                    None if entry.header.kind.is_own() => return Ok(None),
                    None => {
                        return Ok(self.query.matches(entry).then_some(Upcoming::Entry(offset)));
                    }
                }
            }
        };
        Ok(self.concerns(&gap).then_some(Upcoming::Gap(gap)))
    }

    fn concerns(&self, gap: &Gap) -> bool {
        gap.is_damage() || gap.span().meets(self.query.span())
    }

    fn advance_in_queue(&mut self) -> Result<Upcoming> {
        if let Some(gap) = self.first.take() {
            self.scan.seek(self.log.end()..self.log.end());
            return Ok(Upcoming::Gap(gap));
        }
        while let Some(index) = self.next_queued
            && let Some(find) = self.log.salvage.get(index)
        {
            if std::mem::take(&mut self.scan.has_jumped) {
                self.catalog.catch_up_with_queue(&self.log, index)?;
            }
            self.next_queued = Some(index + 1);
            let gap = match find {
                Salvaged::Gap(gap) => Some(gap),
                Salvaged::Entry(entry) if entry.header.kind == Type::GAP => entry.gap(None),
                Salvaged::Entry(entry) if entry.header.kind.is_own() => {
                    self.catalog.observe(entry);
                    None
                }
                Salvaged::Entry(entry) if self.query.matches(entry) => {
                    return Ok(Upcoming::Entry(queue_offset(index)));
                }
                Salvaged::Entry(_) => None,
            };
            if let Some(gap) = gap.filter(|gap| self.concerns(gap)) {
                return Ok(Upcoming::Gap(gap));
            }
        }
        Ok(Upcoming::End)
    }

    /// Where to go on after all that has been lent so far: commit it to a cursor, or pass it as
    /// [`Query::from`].
    pub fn position(&self) -> Offset {
        self.scan.reader.position()
    }

    /// Sleeps until the log has grown beyond this reader, across part switches and restarts of the
    /// writer. Returns false if `timeout` or a signal comes first.
    pub fn wait(&mut self, timeout: Duration) -> Result<bool> {
        if self.query.reach == Reach::All {
            let message = "a follower needs Reach::Written or Reach::Durable, or it would meet a dead writer's last entries twice";
            return Err(Error::new(ErrorKind::InvalidArgument, message));
        }
        let deadline = Instant::now().checked_add(timeout);
        let watch = match &mut self.watch {
            Some(watch) => watch,
            None => self.watch.insert(Watch::new(self.log.file.dir())),
        };
        self.catalog.let_go();
        self.scan.leave_index();
        loop {
            // Armed before looking, so that no change falls between the look and the sleep.
            watch.arm();
            let position = self.scan.reader.position();
            self.scan.reader.refresh()?;
            let end = end_of(self.scan.reader.log(), self.query.reach);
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
