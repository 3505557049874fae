//! The declarations that are in force at a reader's place.

use std::collections::BTreeMap;

use race_core::Salvaged;
use race_logfile::{RawEntry, RawItem, Survey};

use super::{Scan, Wanted};
use crate::{Declaration, Log, Offset, Result, Type};

/// The type that `entry` declares, if it is a declaration.
pub fn declared_type(entry: RawEntry<'_>) -> Option<Type> {
    let key = entry.key.filter(|_| entry.header.kind == Type::DECLARATION)?;
    Some(Type(u32::from_le_bytes(key.try_into().ok()?)))
}

impl Log {
    /// The declaration of `kind` that is in force at the end of the log.
    pub fn declaration(&self, kind: Type) -> Result<Option<Declaration>> {
        let mut catalog = Catalog::default();
        catalog.catch_up_with_queue(self, self.salvage.iter().count())?;
        Ok(catalog.types.remove(&kind))
    }
}

#[derive(Default)]
pub struct Catalog {
    types: BTreeMap<Type, Declaration>,
    /// Finds the declarations in what a reader has skipped.
    scout: Option<Box<Scan>>,
    /// How many finds in a dead writer's queue have been looked at.
    queued: usize,
}

impl Catalog {
    pub fn get(&self, kind: Type) -> Option<&Declaration> {
        self.types.get(&kind)
    }

    /// Takes in an entry, if it is a declaration. After one that makes no sense the type has none.
    pub fn observe(&mut self, entry: RawEntry<'_>) {
        if let Some(kind) = declared_type(entry) {
            match Declaration::decode(entry.payload) {
                Ok(declaration) => self.types.insert(kind, declaration),
                Err(_) => self.types.remove(&kind),
            };
        }
    }

    /// Takes in the declarations before `offset`. Each part repeats them, so its own are enough.
    pub fn catch_up(&mut self, log: &Survey, offset: Offset) -> Result<()> {
        let mut scout = match self.scout.take().filter(|scout| scout.reader.log().end() >= offset) {
            Some(scout) => scout,
            None => Box::new(Scan::new(log, Wanted::Declarations)),
        };
        scout.seek(scout.reader.position().max(Scan::start_of(offset.part))..offset);
        while let Some(item) = scout.next()? {
            if let RawItem::Entry(_, entry) = item {
                self.observe(entry);
            }
        }
        self.scout = Some(scout);
        Ok(())
    }

    /// Takes in the declarations before the find number `index` in a dead writer's queue.
    pub fn catch_up_with_queue(&mut self, log: &Log, index: usize) -> Result<()> {
        if self.queued == 0 {
            // A crash can catch the last part before its declarations.
            if let Some(last) = log.file.part_header(log.end().part)? {
                self.catch_up(&log.file, last.previous_end)?;
            }
            self.catch_up(&log.file, log.end())?;
        }
        for find in (self.queued..index).map_while(|index| log.salvage.get(index)) {
            if let Salvaged::Entry(entry) = find {
                self.observe(entry);
            }
        }
        self.queued = index + 1;
        Ok(())
    }

    /// Closes the part that the catalog has open.
    pub fn let_go(&mut self) {
        self.scout = None;
    }
}
