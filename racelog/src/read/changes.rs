//! What a consumer that retention has overtaken needs, to keep a copy of the state right.

use std::ops::Range;

use race_logfile::base::{Base, stub_gap};

use super::catalog::Catalog;
use crate::{Entry, Gap, GapCause, Item, Log, Offset, Result};

/// Lends out expired puts and deletes, in log order. See [`Log::expired_changes`].
pub struct ExpiredChanges {
    base: Option<Base>,
    range: Range<Offset>,
    /// Where the reading of the base goes on. It begins at the start, for the declarations.
    next: Offset,
    doubt: Option<Gap>,
    catalog: Catalog,
}

impl Log {
    /// The puts and deletes that retention has kept of a gap of expired entries. Applied in that
    /// gap's place, they leave each key right by the end of the log. Deletes are kept only for
    /// [cursors](Self::cursor), so ask [`ExpiredChanges::has_all_deletes`].
    pub fn expired_changes(&self, range: Range<Offset>) -> Result<ExpiredChanges> {
        let mut base = self.file.clone().open_base()?;
        let is_whole = base.as_mut().map_or(Ok(false), |base| base.scan(|_, _| {}))?;
        let doubt = base.as_ref().filter(|_| is_whole).map(|base| base.header().doubt);
        let [from, to] = doubt.unwrap_or([Offset::ZERO, range.end]);
        let doubt = (to > range.start).then(|| Gap::between(GapCause::Damaged, from, to));
        Ok(ExpiredChanges { base, range, next: Offset::ZERO, doubt, catalog: Catalog::default() })
    }
}

impl ExpiredChanges {
    /// False if deletes are missing: no cursor was waiting for them, or they expired in format 1.
    pub fn has_all_deletes(&self) -> bool {
        self.base.as_ref().is_some_and(|base| base.header().deletes_from <= self.range.start)
    }

    /// The next put or delete, or a gap where some were lost before they expired.
    #[allow(clippy::should_implement_trait, reason = "it lends, which an Iterator cannot")]
    pub fn next(&mut self) -> Result<Option<Item<'_>>> {
        if let Some(gap) = self.doubt.take() {
            return Ok(Some(Item::Gap(gap)));
        }
        let Some(base) = &mut self.base else { return Ok(None) };
        while let Some(offset) = base.seek(self.next)?.filter(|&offset| offset < self.range.end) {
            self.next = Offset::from_bits(offset.to_bits() + 1);
            self.catalog.observe(base.entry());
            if offset < self.range.start {
                continue;
            }
            if let Some(gap) = base.entry().gap(Some(offset)).filter(Gap::casts_doubt) {
                return Ok(Some(Item::Gap(gap)));
            }
            if base.entry().header.changes_state() && stub_gap(offset).is_none() {
                let (raw, catalog) = (base.entry(), &self.catalog);
                return Ok(Some(Item::Entry(Entry::alone(offset, raw, catalog))));
            }
        }
        Ok(None)
    }
}
