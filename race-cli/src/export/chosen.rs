//! One pass over the entries that an export is to hold: a state, a window, or one and then the other.

use anyhow::{Result, ensure};
use indicatif::ProgressBar;
use racelog::search::{Matches, Sieve, StateMatches};
use racelog::{Entry, Gap, Item};

use super::Output;
use crate::interrupt::Interrupt;
use crate::relay::{Relay, Sink};
use crate::report::{Outcome, progress_bar, warn};

/// Entries between two updates of the progress bar.
const PROGRESS_STEP: u64 = 256;

pub enum Chosen {
    State(Box<StateMatches>),
    Window { matches: Box<Matches>, with_state: bool },
}

impl Chosen {
    pub fn sieve(&self) -> &Sieve {
        match self {
            Self::State(state) => state.sieve(),
            Self::Window { matches, .. } => matches.sieve(0),
        }
    }

    /// Shows `look` each entry. The gaps are for the pass that copies them to report.
    pub fn preview(self, interrupt: &Interrupt, mut look: impl FnMut(Entry<'_>)) -> Result<()> {
        let (bar, mut look) = (progress_bar("finding the fields"), |item: Item<'_>| {
            if let Item::Entry(entry) = item {
                look(entry);
            }
            ensure!(!interrupt.requested(), "interrupted");
            Ok(())
        });
        let (state, matches) = self.into_parts()?;
        if let Some(mut state) = state {
            while let Some(item) = state.next()? {
                look(item)?;
            }
        }
        matches.map_or(Ok(()), |matches| each_match(matches, &bar, look))
    }

    pub fn copy(self, output: impl Output, interrupt: &Interrupt) -> Result<Outcome> {
        let bar = progress_bar("exporting");
        let mut relay = Relay::new(Watched { output, bar: &bar, interrupt });
        let (state, matches) = self.into_parts()?;
        if let Some(mut state) = state {
            relay.state(&mut state)?;
            if matches.is_none() {
                state.notices()?.iter().for_each(warn);
            }
        }
        relay.sink.output.begin_window();
        if let Some(matches) = matches {
            each_match(matches, &bar, |item| relay.item(item))?;
        }
        let outcome = relay.outcome();
        relay.sink.output.finish()?;
        Ok(outcome)
    }

    fn into_parts(self) -> Result<(Option<StateMatches>, Option<Matches>)> {
        Ok(match self {
            Self::State(state) => (Some(*state), None),
            Self::Window { matches, with_state } => {
                (with_state.then(|| matches.state_at_start(0)).transpose()?, Some(*matches))
            }
        })
    }
}

fn each_match(
    mut matches: Matches,
    bar: &ProgressBar,
    mut take: impl FnMut(Item<'_>) -> Result<()>,
) -> Result<()> {
    let (log, start) = (matches.sieve(0).log().clone(), matches.position(0));
    bar.set_length(log.bytes_between(start, log.end()));
    for number in 0_u64.. {
        let Some((_, item)) = matches.next()? else { break };
        take(item)?;
        if number.is_multiple_of(PROGRESS_STEP) && !bar.is_hidden() {
            bar.set_position(log.bytes_between(start, matches.position(0)));
        }
    }
    Ok(())
}

/// An output with the user looking on: gaps are reported, and a signal stops it.
struct Watched<'a, O> {
    output: O,
    bar: &'a ProgressBar,
    interrupt: &'a Interrupt,
}

impl<O: Output> Sink for Watched<'_, O> {
    fn entry(&mut self, entry: Entry<'_>) -> Result<()> {
        ensure!(!self.interrupt.requested(), "interrupted");
        self.output.entry(entry)
    }

    fn gap(&mut self, gap: Gap) -> Result<()> {
        self.bar.suspend(|| warn(gap));
        self.output.gap(gap)
    }
}
