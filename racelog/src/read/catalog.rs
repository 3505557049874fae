//! The declarations that are in force at a reader's place.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use foldhash::HashMap;
use race_logfile::{RawEntry, RawItem, Survey, base::Base};

use super::{Scan, Wanted};
use crate::{Declaration, Entry, Item, Log, Offset, Result, Type};

/// The type that `entry` declares, if it is a declaration.
pub fn declared_type(entry: RawEntry<'_>) -> Option<Type> {
    entry.declared_type()
}

impl Log {
    /// The declaration of `kind` that is in force at the end of the log.
    pub fn declaration(&self, kind: Type) -> Result<Option<Declaration>> {
        Ok(self.declarations_in_force()?.find_map(|(each, it)| (each == kind).then_some(it)))
    }

    /// The same for all types, in no order.
    pub fn declarations_in_force(
        &self,
    ) -> Result<impl Iterator<Item = (Type, Declaration)> + use<>> {
        let mut catalog = Catalog::default();
        catalog.catch_up(&self.file, Offset::MAX)?;
        Ok(catalog.types.into_iter().map(|(kind, shared)| (kind, Arc::unwrap_or_clone(shared))))
    }
}

#[derive(Default)]
pub struct Catalog {
    pub(super) types: HashMap<Type, Arc<Declaration>>,
    /// Catalogs of one version have the same declarations.
    pub(super) version: u64,
    /// Finds the declarations in what a reader has skipped.
    search: Option<Box<Scan>>,
    /// That search has shown that no declaration before this offset is left to take in.
    pub(super) current_until: Offset,
    reads_base: bool,
}

impl Catalog {
    /// A catalog for a reader that reads `base` too.
    pub fn with_base(log: &Survey, base: Option<Base>) -> Self {
        let mut search = Box::new(Scan::new(log, Wanted::Declarations));
        search.chain.read_base(base);
        Self { search: Some(search), reads_base: true, ..Self::default() }
    }

    pub fn get(&self, kind: Type) -> Option<&Declaration> {
        self.types.get(&kind).map(Arc::as_ref)
    }

    /// Takes in an entry, if it is a declaration. After one that makes no sense the type has none.
    pub fn observe(&mut self, entry: RawEntry<'_>) {
        if let Some(kind) = declared_type(entry) {
            self.declare(kind, entry.payload);
        }
    }

    fn declare(&mut self, kind: Type, payload: &[u8]) {
        self.set(kind, Declaration::decode(payload).ok().map(Arc::new));
    }

    pub fn set(&mut self, kind: Type, declaration: Option<Arc<Declaration>>) {
        static NEXT_VERSION: AtomicU64 = AtomicU64::new(1);
        self.version = NEXT_VERSION.fetch_add(1, Ordering::Relaxed);
        match declaration {
            Some(declaration) => self.types.insert(kind, declaration),
            None => self.types.remove(&kind),
        };
    }

    /// Takes in the declarations before `offset`. Offsets must rise from call to call.
    #[inline]
    pub fn catch_up(&mut self, log: &Survey, offset: Offset) -> Result<()> {
        if offset <= self.current_until { Ok(()) } else { self.search_past(log, offset) }
    }

    /// Goes on to the first declaration after `offset`, so that calls up to there cost nothing.
    fn search_past(&mut self, log: &Survey, offset: Offset) -> Result<()> {
        let new = || Box::new(Scan::new(log, Wanted::Declarations));
        let mut search = self.search.take().unwrap_or_else(new);
        let Range { start, mut end } = range_that_declares(log, offset, self.reads_base)?;
        if offset.written().is_none() && self.current_until <= log.end() {
            log.saved_declarations()?
                .iter()
                .for_each(|(&kind, payload)| self.declare(kind, payload));
            self.current_until = start;
        } else if offset.written().is_some() && self.current_until <= start {
            self.forget_layouts();
        }
        search.seek(start.max(self.current_until)..end);
        while let Some(item) = search.next()? {
            match item {
                RawItem::Entry(at, entry) if at < offset => self.observe(entry),
                RawItem::Entry(at, entry) if declared_type(entry).is_some() => {
                    end = at;
                    break;
                }
                _ => {}
            }
        }
        (self.search, self.current_until) = (Some(search), end);
        Ok(())
    }

    /// A type may have changed in what was skipped, so its old declaration must not stand in for one
    /// that is damaged. A call site's type comes from its content.
    fn forget_layouts(&mut self) {
        let kinds = Vec::from_iter(self.types.keys().copied().filter(|kind| !kind.is_reserved()));
        kinds.into_iter().for_each(|kind| self.declare(kind, &[]));
    }

    /// What a reader would lend for `item`, given that all entries before it have been observed.
    #[inline]
    pub fn lend<'a>(&'a mut self, log: &Survey, item: RawItem<'a>) -> Result<Option<Item<'a>>> {
        Ok(match item {
            RawItem::Gap(gap) => Some(Item::Gap(gap)),
            RawItem::Entry(at, raw) if raw.header.kind.is_own() => {
                raw.gap(at.written()).map(Item::Gap)
            }
            RawItem::Entry(at, raw) => {
                // Unlike a part, a dead writer's queue does not declare what it holds.
                if at.written().is_none() {
                    self.catch_up(log, at)?;
                }
                Some(Item::Entry(Entry::alone(at, raw, self)))
            }
        })
    }

    /// Closes the part that the catalog has open, since the log is about to be surveyed anew.
    pub fn let_go(&mut self) {
        (self.search, self.current_until) = (None, Offset::ZERO);
    }
}

/// Where the declarations are that an entry at `offset` needs. The base has its own, and so has
/// each part. The queue has those that were saved, and then those of the last parts.
fn range_that_declares(log: &Survey, offset: Offset, reads_base: bool) -> Result<Range<Offset>> {
    Ok(if reads_base && offset < log.start() {
        Offset::ZERO..log.start()
    } else if offset.written().is_some() {
        Scan::start_of(offset.part)..Offset::new(offset.part, u32::MAX).min(log.end())
    } else {
        log.unsaved_from()?..Offset::MAX
    })
}
