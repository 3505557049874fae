//! Reads the entries that a query selects, and follows the writer.

use race_logfile::{RawReader, Step};

use super::{Scan, catalog::Catalog, repeats::Repeats, watch::Watch};
use crate::{Entry, Error, ErrorKind, Gap, GapCause, Item, Log, Offset, Query, Reach, Result};
use crate::{Semantic, Type};

/// Chooses among the entries that a query selects.
pub(super) trait Chooser {
    fn wants(&mut self, entry: &Entry<'_>) -> bool;

    /// May pass over entries of the application's that it or the query would not want.
    fn skim(&mut self, _parts: &mut RawReader, _catalog: &Catalog) {}
}

impl<F: FnMut(&Entry<'_>) -> bool> Chooser for F {
    #[inline(always)]
    fn wants(&mut self, entry: &Entry<'_>) -> bool {
        self(entry)
    }
}

/// Lends out entries in log order, without copying them. Of a batch, it lends all that its query
/// selects or none.
pub struct Reader {
    pub(super) query: Query,
    is_selective: bool,
    /// A selective reader has lent an earlier entry of the batch that it is in, and will lend another.
    continues: bool,
    has_more: bool,
    /// Where that batch begins.
    batch: Offset,
    /// It goes on from a recovery, whose state must not miss any entry.
    keeps_state: bool,
    pub(super) repeats: Option<Repeats>,
    pub(super) scan: Scan,
    pub(super) catalog: Catalog,
    /// A gap that comes before all else.
    pub(super) first: Option<Gap>,
    pub(super) watch: Option<Watch>,
    /// The last wait has found that the log was removed.
    pub(super) is_gone: bool,
}

impl Reader {
    pub(super) fn new(log: &Log, query: &Query, from: Offset, until: Offset) -> Self {
        let mut scan = Scan::new(&log.file, query.wanted());
        scan.seek(from..until.min(query.reach.end(&log.file)));
        scan.has_jumped = from > Offset::ZERO;
        let is_torn_off =
            from.written() > Some(log.end()) && log.writer().is_none() && !log.file.is_clean();
        Self {
            query: query.clone(),
            is_selective: query.is_selective(),
            continues: false,
            has_more: false,
            batch: Offset::ZERO,
            keeps_state: false,
            repeats: None,
            scan,
            catalog: Catalog::default(),
            first: is_torn_off.then(|| Gap::between(GapCause::TornTail, log.end(), from)),
            watch: None,
            is_gone: false,
        }
    }

    /// Feeds `semantic` all from `cut` on, and returns a follower for what comes after that.
    pub(super) fn recover(log: &Log, cut: Offset, semantic: &mut impl Semantic) -> Result<Self> {
        let mut this =
            Self { keeps_state: true, ..Self::new(log, &Query::default(), cut, Offset::MAX) };
        this.feed(semantic)?;
        (this.query.reach, this.repeats) = (Reach::Written, Repeats::of(&log.file));
        Ok(this)
    }

    /// The next entry or gap. `None` is the end for now; see [`wait`](Self::wait).
    #[allow(clippy::should_implement_trait, reason = "it lends, which an Iterator cannot")]
    #[inline(always)]
    pub fn next(&mut self) -> Result<Option<Item<'_>>> {
        let is_plain = !self.is_selective && !self.scan.has_jumped;
        if is_plain && self.scan.chain.parts.advance_if(|header| !header.kind.is_own()) {
            let (parts, catalog) = (&self.scan.chain.parts, &self.catalog);
            let (offset, batch_offset, raw) = (parts.offset(), parts.batch_offset(), parts.entry());
            return Ok(Some(Item::Entry(Entry { offset, batch_offset, raw, catalog })));
        }
        self.next_in_full(|_| true)
    }

    /// Like [`next`](Self::next), but passes over the entries that are not wanted. Batches then begin
    /// and end with the entries that are, so `is_wanted` may be asked about an entry twice.
    pub fn next_where(
        &mut self,
        is_wanted: impl FnMut(&Entry<'_>) -> bool,
    ) -> Result<Option<Item<'_>>> {
        self.become_selective();
        self.next_in_full(is_wanted)
    }

    pub(super) fn become_selective(&mut self) {
        if !std::mem::replace(&mut self.is_selective, true) {
            self.has_more = self.scan.chain.parts.is_in_batch();
            self.batch = self.scan.chain.parts.batch_offset();
        }
    }

    #[inline(never)]
    fn next_in_full(
        &mut self,
        is_wanted: impl FnMut(&Entry<'_>) -> bool,
    ) -> Result<Option<Item<'_>>> {
        let step = self.step(&mut { is_wanted })?;
        Ok(self.item(step))
    }

    /// Moves to the next item without lending it. A reader that does not want all must be selective.
    #[inline(always)]
    pub(super) fn step(&mut self, chooser: &mut impl Chooser) -> Result<Step> {
        loop {
            if !self.scan.has_jumped {
                chooser.skim(&mut self.scan.chain.parts, &self.catalog);
            }
            match self.advance()? {
                Some(Step::Entry) if chooser.wants(&self.entry()) => break,
                Some(Step::Entry) | None => {}
                Some(step) => return Ok(step),
            }
        }
        let header = self.scan.chain.entry().header;
        if self.is_selective && header.is_batched() {
            let has_more = header.has_more() && self.selects_more_of_batch(chooser);
            let batch = self.scan.chain.batch_offset();
            // The caller may have changed its mind about the rest of the last batch.
            self.continues = self.has_more && self.batch == batch;
            (self.has_more, self.batch) = (has_more, batch);
        } else {
            self.has_more = false;
        }
        Ok(Step::Entry)
    }

    /// Lends what the last [`step`](Self::step) has moved to.
    #[inline(always)]
    pub(super) fn item(&self, step: Step) -> Option<Item<'_>> {
        match step {
            Step::Entry => {
                let mut entry = self.entry();
                if self.is_selective && entry.raw.header.is_batched() {
                    entry.raw.header = entry.raw.header.batched(self.continues, self.has_more);
                }
                Some(Item::Entry(entry))
            }
            Step::Gap(gap) => Some(Item::Gap(gap)),
            Step::End => None,
        }
    }

    #[inline(always)]
    fn entry(&self) -> Entry<'_> {
        let (chain, catalog) = (&self.scan.chain, &self.catalog);
        Entry {
            offset: chain.offset(),
            batch_offset: chain.batch_offset(),
            raw: chain.entry(),
            catalog,
        }
    }

    fn selects_more_of_batch(&self, chooser: &mut impl Chooser) -> bool {
        let mut entry = self.entry();
        self.scan.chain.rest_of_batch().any(|raw| {
            let after = entry.offset.written().map(|at| at.plus(entry.raw.header.size_bytes()));
            entry = Entry { offset: after.unwrap_or(entry.offset), raw, ..entry };
            self.query.matches(raw) && chooser.wants(&entry)
        })
    }

    /// Moves to the next entry, and returns where to read from to get it.
    pub(super) fn next_entry(&mut self) -> Result<Option<Offset>> {
        loop {
            match self.advance()? {
                Some(Step::Entry) => return Ok(Some(self.scan.chain.batch_offset())),
                Some(Step::End) => return Ok(None),
                Some(Step::Gap(_)) | None => {}
            }
        }
    }

    /// Moves on by one entry or gap. `None` if the query does not select it.
    #[inline(always)]
    fn advance(&mut self) -> Result<Option<Step>> {
        let step = self.scan.advance()?;
        if matches!(step, Step::Entry)
            && !self.scan.has_jumped
            && self.scan.chain.offset().written().is_some()
            && let entry = self.scan.chain.entry()
            && !entry.header.kind.is_own()
        {
            return Ok((!self.is_selective || self.query.matches(entry)).then_some(Step::Entry));
        }
        self.consider(step)
    }

    /// The rare steps: gaps, RACE's own entries, the first entry after a jump, the queue, and the end.
    #[cold]
    fn consider(&mut self, step: Step) -> Result<Option<Step>> {
        let chain = &self.scan.chain;
        let gap = match step {
            // The recovery has used an older snapshot in place of a damaged one.
            Step::Gap(_)
                if self.keeps_state && chain.parts.casualty().is_some_and(Type::is_of_snapshot) =>
            {
                return Ok(None);
            }
            // It has read all but the snapshots of the parts that have expired.
            Step::Gap(Gap { cause: GapCause::Expired, from: Some(from), .. })
                if from != Offset::ZERO && from >= chain.log().base().entries_end =>
            {
                return Ok(None);
            }
            Step::Gap(gap) if self.keeps_state && !gap.is_damage() => self.check_state(gap)?,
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

    /// Other readers can go on after these gaps, but a state would be wrong without a word.
    fn check_state(&mut self, gap: Gap) -> Result<Gap> {
        let (kind, resume) = match gap {
            Gap { cause: GapCause::Expired, from: Some(from), .. } => (ErrorKind::Expired, from),
            Gap { cause: GapCause::TornTail, to: Some(to), .. } => (ErrorKind::Damaged, to),
            _ => return Ok(gap),
        };
        self.scan.move_to(resume);
        let path = self.scan.chain.log().dir().path().display();
        Err(Error::new(kind, format!("the recovery from {path} cannot go on: {gap}"))
            .and("begin again"))
    }

    /// Where to go on after all that has been lent so far: commit it to a cursor, or pass it as
    /// [`Query::from`]. In the middle of a batch it is the batch's start, so that all of it comes again.
    pub fn position(&self) -> Offset {
        let parts = &self.scan.chain.parts;
        if self.is_selective && !self.has_more { parts.position() } else { parts.resume_offset() }
    }

    /// Gives `semantic` all that is left to read.
    pub fn feed(&mut self, semantic: &mut impl Semantic) -> Result<()> {
        while let Some(item) = self.next()? {
            item.feed(semantic)?;
        }
        Ok(())
    }
}

impl std::fmt::Debug for Reader {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Reader").field(&self.query).field(&self.position()).finish()
    }
}
