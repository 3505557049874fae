//! Holds what a killed writer left against its ledger, and against what the log held before.

use std::collections::HashSet;

use racelog::GapCause;

use super::ledger::{Attempt, Outcome};
use crate::script::{Id, Script, State, Way};
use crate::view::{Checked, Seen, View, require};

/// What a log has been seen to hold. Nothing but retention may change that afterwards.
pub struct Audit {
    script: Script,
    retains: bool,
    settled: View,
}

/// The appends of one run, and what readers see of it.
struct Run<'a> {
    script: &'a Script,
    attempts: &'a [Attempt],
    items: &'a [Seen],
    present: HashSet<Id>,
    /// Whether retention has reached into it.
    is_clipped: bool,
}

impl Audit {
    pub fn new(script: Script, retains: bool) -> Self {
        Self { script, retains, settled: View::default() }
    }

    pub fn settled(&self) -> &View {
        &self.settled
    }

    /// Checks that `view` is the log as it was, and then just what `attempts` should have added.
    pub fn settle(&mut self, view: View, attempts: &[Attempt]) -> Checked {
        require!(self.retains || !view.has_expired, Lost, "parts expired with retention off");
        let old = &self.settled.items;
        let most_expired = if view.has_expired { old.len() } else { 0 };
        let kept = (0..=most_expired).map(|n| &old[n..]).find(|kept| view.items.starts_with(kept));
        let differs = old.iter().zip(&view.items).find(|(old, new)| old != new);
        require!(kept.is_some(), Lost, "of {} items, one has changed: {differs:?}", old.len());
        let (kept, items) = view.items.split_at(kept.map_or(0, <[_]>::len));

        let informed = attempts.iter().filter_map(|it| Some((it.id, it.informed?)));
        let given = self.settled.offsets.iter().map(|(&id, &offset)| (id, offset)).chain(informed);
        let run = Run {
            script: &self.script,
            attempts,
            items,
            present: items.iter().filter_map(Seen::id).collect(),
            is_clipped: view.has_expired && kept.is_empty(),
        };
        for (id, offset) in given {
            let now = view.offsets.get(&id);
            let is_there = now.is_some() || run.present.contains(&id);
            require!(!is_there || now == Some(&offset), OffsetReused, "{id:?} left {offset}");
        }
        run.check_nothing_is_invented()?;
        run.check_order_and_losses()?;
        run.check_gaps()?;
        view.require_state(&run.state(self.settled.state.clone(), &view.state))?;
        self.settled = view;
        Ok(())
    }
}

impl Run<'_> {
    fn check_nothing_is_invented(&self) -> Checked {
        let may_be_there =
            |it: &&Attempt| !matches!(it.outcome, Outcome::Discarded | Outcome::Refused);
        let allowed: HashSet<_> =
            self.attempts.iter().filter(may_be_there).map(|it| it.id).collect();
        let mut latest = [None; 256];
        for id in self.items.iter().filter_map(Seen::id) {
            require!(allowed.contains(&id), Invented, "{id:?} was not accepted in this run");
            let before = latest[usize::from(id.lane)].replace(id);
            require!(before < Some(id), Invented, "{id:?} follows {before:?}");
        }
        Ok(())
    }

    /// Tickets order as the log does, so they tell just what a suffix of it must be.
    fn check_order_and_losses(&self) -> Checked {
        let ticketed = |it: &Attempt| match it.outcome {
            Outcome::Accepted(ticket) if !self.is_lost_dumpable(it) => Some((ticket, it.id)),
            _ => None,
        };
        let mut owed: Vec<_> = self.attempts.iter().filter_map(ticketed).collect();
        owed.sort_unstable();
        let has_expired = |(_, id): &(_, Id)| self.is_clipped && !self.present.contains(id);
        let unsure: Vec<_> = self.unknown().map(|it| it.id).collect();
        let mut found = self.items.iter().filter_map(Seen::id).filter(|id| !unsure.contains(id));
        for (_, id) in owed.into_iter().skip_while(has_expired) {
            require!(self.present.contains(&id), Lost, "{id:?} was accepted");
            let next = found.next();
            require!(next == Some(id), Invented, "{next:?} is where {id:?} should be");
        }
        Ok(())
    }

    fn check_gaps(&self) -> Checked {
        let gaps = |cause| self.items.iter().filter_map(move |seen| seen.gap(cause));
        let count = |cause| gaps(cause).map(|gap| gap.entries).sum::<Option<u64>>();
        let unsure = |way| {
            let is_absent = |it: &&Attempt| !self.present.contains(&it.id);
            self.unknown().filter(is_absent).filter(|it| self.way(it) == way).count() as u64
        };

        let is_accepted = |it: &&Attempt| matches!(it.outcome, Outcome::Accepted(_));
        let lost = self.attempts.iter().filter(is_accepted).filter(|it| self.is_lost_dumpable(it));
        for Attempt { id, .. } in lost.clone() {
            let mut spans = gaps(GapCause::Crash).filter_map(|gap| gap.times);
            let is_covered = spans.any(|(first, last)| (first..=last).contains(&id.stamp()));
            require!(is_covered, WrongGaps, "the Dumpable {id:?} is neither there nor in a gap");
        }
        let (lost, counted) = (lost.count() as u64, count(GapCause::Crash));
        let is_right = counted.is_some_and(|n| (lost..=lost + unsure(Way::Dump)).contains(&n));
        require!(is_right, WrongGaps, "{lost} Dumpables were lost, and gaps count {counted:?}");

        let discards = self.attempts.iter().filter(|it| it.outcome == Outcome::Discarded).count();
        let (discards, counted) = (discards as u64, count(GapCause::Discarded));
        let range =
            if self.is_clipped { 0 } else { discards }..=discards + unsure(Way::Discardable);
        let is_right = counted.is_some_and(|n| range.contains(&n));
        require!(
            is_right,
            WrongGaps,
            "{discards} entries were discarded, and gaps count {counted:?}"
        );
        Ok(())
    }

    /// The state after the run. Of an append that never returned and that may have expired since,
    /// only the state that was `found` can tell whether it happened.
    fn state(&self, mut state: State, found: &State) -> State {
        let has_happened = |it: &&Attempt| match it.outcome {
            Outcome::Accepted(_) => !self.is_lost_dumpable(it),
            Outcome::Discarded | Outcome::Refused => false,
            Outcome::Unknown if self.present.contains(&it.id) => true,
            Outcome::Unknown => {
                let line = self.script.line(it.id);
                let effect = Some(&it.id).filter(|_| !line.is_delete);
                self.is_clipped
                    && self.present.iter().all(|id| id.lane != it.id.lane)
                    && line.slot().is_some_and(|slot| found.get(&slot) == effect)
            }
        };
        self.script.apply(&mut state, self.attempts.iter().filter(has_happened).map(|it| it.id));
        state
    }

    /// A Dumpable is safe once it has been told its offset, and that is before its part can expire.
    fn is_lost_dumpable(&self, it: &Attempt) -> bool {
        it.informed.is_none() && !self.present.contains(&it.id) && self.way(it) == Way::Dump
    }

    fn unknown(&self) -> impl Iterator<Item = &Attempt> {
        self.attempts.iter().filter(|it| it.outcome == Outcome::Unknown)
    }

    fn way(&self, attempt: &Attempt) -> Way {
        self.script.line(attempt.id).way
    }
}
