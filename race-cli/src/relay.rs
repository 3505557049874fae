//! Passes what a log yields to an output, so that every command treats gaps and damage alike.

use anyhow::Result;
use racelog::{Entry, Gap, Item, Reader, State};

use crate::report::{Outcome, warn};
use crate::select::FilterArgs;

/// Where entries go.
pub trait Sink {
    fn entry(&mut self, entry: Entry<'_>) -> Result<()>;
    fn gap(&mut self, gap: Gap) -> Result<()>;
}

pub struct Relay<'a, S> {
    pub sink: S,
    which: &'a FilterArgs,
    damaged: bool,
}

impl<'a, S: Sink> Relay<'a, S> {
    pub fn new(which: &'a FilterArgs, sink: S) -> Self {
        Self { sink, which, damaged: false }
    }

    /// The next item that is wanted.
    pub fn next<'r>(&self, reader: &'r mut Reader) -> Result<Option<Item<'r>>> {
        Ok(reader.next_where(|entry| self.which.wants(entry))?)
    }

    pub fn item(&mut self, item: Item<'_>) -> Result<()> {
        match item {
            Item::Entry(entry) => self.sink.entry(entry),
            Item::Gap(gap) => {
                self.damaged |= gap.is_damage();
                self.sink.gap(gap)
            }
        }
    }

    pub fn state(&mut self, state: &mut State) -> Result<()> {
        let mut doubtful = false;
        while let Some(item) = state.next()? {
            doubtful |= matches!(item, Item::Gap(gap) if gap.casts_doubt());
            if !matches!(&item, Item::Entry(entry) if !self.which.wants(entry)) {
                self.item(item)?;
            }
        }
        if doubtful {
            self.damaged = true;
            warn("the state may be wrong: what was lost may have changed it");
        }
        Ok(())
    }

    pub fn outcome(&self) -> Outcome {
        Outcome::damaged_if(self.damaged)
    }
}
