//! A search among the live entries of one moment.

use super::held::Held;
use super::{Search, Sieve};
use crate::{At, Gap, Item, Log, Offset, Reach, Result, State};

/// Entries between two questions whether to go on.
const STRIDE: usize = 1 << 12;

/// Lends out the entries of a [`State`] that a [`Search`] finds, and all its gaps.
pub struct StateMatches {
    search: Search,
    state: State,
    sieve: Sieve,
    /// The matches, if their order or number made it necessary to read all first, and how many have been lent.
    held: Option<(Held, usize)>,
    passed: usize,
}

impl Search {
    /// What matches of the state at a moment. The search's times, `from` and `reach` do not count. With `last` or
    /// `reverse`, the answer is held in memory.
    pub fn state(&self, log: &Log, at: At) -> Result<StateMatches> {
        let search =
            Self { since: None, until: None, from: None, reach: Reach::All, ..self.clone() };
        let sieve = search.sieves_at(std::slice::from_ref(log), Some(at))?.remove(0);
        let mut matches = StateMatches::new(log.state(at, &sieve.query.filter)?, sieve, self);
        if self.last.is_some() || self.reverse {
            let mut held = matches.hold_last(self.last.map_or(usize::MAX, |last| last as usize))?;
            if self.reverse {
                held.reverse();
            }
            matches.held = Some((held, 0));
        }
        Ok(matches)
    }
}

impl StateMatches {
    pub(super) fn new(state: State, sieve: Sieve, search: &Search) -> Self {
        Self { search: search.clone(), state, sieve, held: None, passed: 0 }
    }

    /// The next live entry that matches, or a gap.
    #[allow(clippy::should_implement_trait, reason = "it lends, which an Iterator cannot")]
    pub fn next(&mut self) -> Result<Option<Item<'_>>> {
        let Self { search, state, sieve, held, passed } = self;
        if let Some((held, lent)) = held {
            *lent += 1;
            return Ok(held.get(*lent - 1));
        }
        loop {
            *passed += 1;
            if passed.is_multiple_of(STRIDE) {
                search.check_in()?;
            }
            match state.next()? {
                Some(Item::Entry(entry)) if !sieve.passes(&entry) => {}
                Some(Item::Entry(_)) => return Ok(Some(Item::Entry(state.entry()))),
                Some(Item::Gap(gap)) => return Ok(Some(Item::Gap(gap))),
                None => return Ok(None),
            }
        }
    }

    /// Those of [`State::losses`].
    pub fn losses(&self) -> &[Gap] {
        self.state.losses()
    }

    /// What the search means in the log.
    pub fn sieve(&self) -> &Sieve {
        &self.sieve
    }

    fn hold_last(&mut self, count: usize) -> Result<Held> {
        let (mut held, mut entries) = (Held::default(), 0_usize);
        while let Some(item) = self.next()? {
            entries += usize::from(matches!(item, Item::Entry(_)));
            push(&mut held, item);
            if entries > count.saturating_mul(2).max(STRIDE) {
                (held, entries) = (without_first(&held, entries - count), count);
            }
        }
        Ok(if entries > count { without_first(&held, entries - count) } else { held })
    }
}

fn push(held: &mut Held, item: Item<'_>) {
    match item {
        Item::Entry(entry) => held.push_entry(entry),
        Item::Gap(gap) => held.push_gap(gap, Offset::ZERO),
    }
}

/// A copy that lacks the first entries, and no gap.
fn without_first(held: &Held, mut entries: usize) -> Held {
    let mut rest = Held::default();
    for item in (0..).map_while(|index| held.get(index)) {
        match item {
            Item::Entry(_) if entries > 0 => entries -= 1,
            item => push(&mut rest, item),
        }
    }
    rest
}
