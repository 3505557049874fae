//! Passes what a log yields to an output, so that every command treats gaps and damage alike.

use anyhow::Result;
use racelog::search::StateMatches;
use racelog::{Entry, Gap, Item};

use crate::report::{Outcome, warn};

/// Where entries go.
pub trait Sink {
    fn entry(&mut self, entry: Entry<'_>) -> Result<()>;
    fn gap(&mut self, gap: Gap) -> Result<()>;
}

pub struct Relay<S> {
    pub sink: S,
    damaged: bool,
}

impl<S: Sink> Relay<S> {
    pub fn new(sink: S) -> Self {
        Self { sink, damaged: false }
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

    pub fn state(&mut self, state: &mut StateMatches) -> Result<()> {
        let mut doubtful = false;
        while let Some(item) = state.next()? {
            doubtful |= matches!(item, Item::Gap(gap) if gap.casts_doubt());
            self.item(item)?;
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
