//! Lends out the entries that make up a state.

use std::{cmp::Reverse, collections::BTreeSet};

use race_logfile::{Chain, Step, base::stub_gap};

use super::{
    catalog::Catalog, disorder, edges::just_before, replay::Replayed, replay::live_offsets,
};
use crate::{At, Entry, Error, ErrorKind, Filter, Gap, Item, Log, Offset, Query};
use crate::{Reader, Result, Time};

/// The live entries at one moment, in log order. A gap among them means that damage or a crash may
/// have changed the state: keys may be missing, out of date, or there although they were deleted.
pub struct State {
    /// The log's start when the state was worked out.
    start: Offset,
    until: Time,
    doubts: Vec<Gap>,
    losses: Vec<Gap>,
    /// Those of `offsets` that are the gaps of crashes.
    crashes: BTreeSet<Offset>,
    /// What is left to lend, last first.
    offsets: Vec<Offset>,
    chain: Chain,
    catalog: Catalog,
}

impl Log {
    /// The state at a moment. Before the [horizon](Self::horizon) or the [start](Self::start) it
    /// has expired, which is an error unless all earlier parts have been restored. So is a state beyond the [edges](Self::edges) of a window.
    pub fn state(&self, at: At, filter: &Filter) -> Result<State> {
        let (before, until) = match at {
            At::End => (Offset::MAX, Time::MAX),
            At::Time(time) => (Offset::MAX, time),
            At::Offset(offset) => (offset.plus(1), Time::MAX),
            At::Before(offset) => (offset, Time::MAX),
        };
        self.check_edges((until < Time::MAX).then_some(until), filter)?;
        State::new(self, before, until, filter)
    }

    /// The state just before the entries that [`read`](Self::read) gives for `query`. It has a gap
    /// if stamps are so out of order that those entries would lead from it to a wrong state.
    pub fn state_at_start(&self, query: &Query) -> Result<State> {
        let end = query.reach.end(&self.file);
        let by_time = query.since.filter(|_| query.starts_by_time());
        self.check_edges(by_time.map(just_before), &query.filter)?;
        let (before, until) = match query.since {
            Some(since) if by_time.is_some() => (end, just_before(since)),
            Some(_) => {
                let mut reader = Reader::new(self, query, self.first_offset(query)?, Offset::MAX);
                (reader.next_entry()?.unwrap_or(end), Time::MAX)
            }
            None => (self.first_readable(self.first_offset(query)?)?, Time::MAX),
        };
        let mut state = State::new(self, before, until, &query.filter)?;
        state.doubts.extend(match by_time {
            Some(_) => disorder::left_out_by_time(state.chain.log(), query)?,
            None => disorder::left_out_from(state.chain.log(), query, before)?,
        });
        Ok(state)
    }

    /// Where a read from `from` gets past what has expired. A restored part lies before the start.
    fn first_readable(&self, from: Offset) -> Result<Offset> {
        let earlier = from.part..=self.start().part;
        for &number in self.file.parts().iter().filter(|number| earlier.contains(number)) {
            if let Some(header) = self.file.part_header(number)? {
                return Ok(from.max(header.previous_end));
            }
        }
        Ok(from.max(self.start()))
    }
}

impl State {
    fn new(log: &Log, before: Offset, until: Time, filter: &Filter) -> Result<Self> {
        let (Replayed { keys, log, base, queued_gaps, .. }, [mut offsets, crashes]) =
            live_offsets(&log.file, before, &filter.selection(until))?;
        offsets.extend(&crashes);
        offsets.sort_unstable_by_key(|offset| Reverse(offset.to_bits()));
        let doubt = keys.doubt().map(|[from, to]| log.gap_for_lost(from, to));
        let queued_damage = queued_gaps.iter().copied().rfind(Gap::is_damage);
        let mut state = Self {
            start: log.start(),
            until,
            doubts: Vec::from_iter(doubt.or(queued_damage)),
            losses: Vec::new(),
            crashes: crashes.into_iter().collect(),
            offsets,
            chain: Chain::new(&log),
            catalog: Catalog::with_base(&log, base.clone()),
        };
        state.chain.read_base(base);
        queued_gaps.into_iter().filter(Gap::is_carried_on).for_each(|gap| state.note_crash(gap));
        Ok(state)
    }

    fn note_crash(&mut self, gap: Gap) {
        if gap.span().first <= self.until {
            if gap.casts_doubt() { &mut self.doubts } else { &mut self.losses }.push(gap);
        }
    }

    /// The gaps of crashes that cast no doubt: the state is that of the entries which the log has,
    /// but the application had appended more. The list is whole once [`next`](Self::next) has ended.
    pub fn losses(&self) -> &[Gap] {
        &self.losses
    }

    /// The next live entry, or a gap.
    #[allow(clippy::should_implement_trait, reason = "it lends, which an Iterator cannot")]
    pub fn next(&mut self) -> Result<Option<Item<'_>>> {
        loop {
            if let Some(gap) = self.doubts.pop() {
                return Ok(Some(Item::Gap(gap)));
            }
            let Some(&offset) = self.offsets.last() else { return Ok(None) };
            let lost = self.locate(offset)?;
            self.offsets.pop();
            let is_crash = self.crashes.contains(&offset);
            match lost {
                // Retention need not keep the record of a crash that casts no doubt.
                Some(_) if is_crash && offset < self.chain.log().start() => {}
                Some(gap) => {
                    // One gap stands for all the entries in it.
                    let end = gap.to.unwrap_or(offset);
                    while self.offsets.pop_if(|next| *next < end).is_some() {}
                    return Ok(Some(Item::Gap(gap)));
                }
                None if is_crash => {
                    self.note_crash(Gap::decode(self.chain.entry().payload, offset.written()));
                }
                None if let Some(gap) = stub_gap(offset) => return Ok(Some(Item::Gap(gap))),
                None => {
                    self.catalog.catch_up(self.chain.log(), offset)?;
                    return Ok(Some(Item::Entry(self.entry())));
                }
            }
        }
    }

    /// The entry that [`next`](Self::next) has just lent.
    pub(super) fn entry(&self) -> Entry<'_> {
        Entry::alone(self.chain.offset(), self.chain.entry(), &self.catalog)
    }

    /// Moves to the entry at `offset`, or returns the gap that has taken its place.
    fn locate(&mut self, offset: Offset) -> Result<Option<Gap>> {
        if self.chain.follow_link(offset)? {
            return Ok(None);
        }
        // Reading on tells why. If the part has expired meanwhile, it leads into the new base.
        let step = self.chain.advance()?;
        let log = self.chain.log();
        match step {
            Step::Entry if self.chain.offset() == offset => Ok(None),
            _ if offset < log.start() && self.start < log.start() => {
                let path = log.dir().path().display();
                let message =
                    format!("retention overtook the reading of the state of {path}: ask again");
                Err(Error::new(ErrorKind::Expired, message))
            }
            Step::Gap(gap) if gap.casts_doubt() && offset >= log.start() => Ok(Some(gap)),
            _ => Ok(Some(log.gap_for_lost(offset, offset.plus(8)))),
        }
    }
}
