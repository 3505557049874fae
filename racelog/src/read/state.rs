//! Lends out the entries that make up a state.

use std::collections::BTreeSet;

use race_core::Salvaged;
use race_logfile::Step;
use race_logfile::base::{Base, BasePlace};

use super::edges::just_before;
use super::item::{queue_index, queue_offset};
use super::replay::Replayed;
use super::{catalog::Catalog, declared_type, replay};
use crate::{At, Entry, Error, ErrorKind, Filter, Gap, GapCause, Item, Log, Offset, Query};
use crate::{Reach, Reader, Result, Time};

/// The live entries at one moment, in log order. A gap among them means that damage or a crash may
/// have changed the state: keys may be missing, out of date, or there although they were deleted.
pub struct State {
    log: Log,
    until: Time,
    doubts: Vec<Gap>,
    losses: Vec<Gap>,
    /// Those of `offsets` that are the gaps of crashes.
    crashes: BTreeSet<Offset>,
    /// What is left to lend, last first.
    offsets: Vec<Offset>,
    reader: race_logfile::RawReader,
    base: Option<Base>,
    /// Where the base holds the wanted entries and its declarations, last first.
    places: Option<Vec<(Offset, BasePlace)>>,
    /// The base is newer than the state, and lacks entries that have been replaced since.
    is_overtaken: bool,
    catalog: Catalog,
}

enum Origin {
    Part,
    Base(BasePlace),
    Queue(usize),
    Lost(Gap),
}

impl Log {
    /// The state at a moment. Before the [horizon](Self::horizon) or the [start](Self::start) it
    /// has expired, which is an error. So is a state beyond the [edges](Self::edges) of a window.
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

    /// The state just before the entries that [`read`](Self::read) gives for `query`.
    pub fn state_at_start(&self, query: &Query) -> Result<State> {
        let end = match query.reach {
            Reach::All => Offset::MAX,
            Reach::Written => self.end(),
            Reach::Durable => self.durable(),
        };
        let by_time = query.since.filter(|_| query.from.is_none() && query.tail.is_none());
        self.check_edges(by_time.map(just_before), &query.filter)?;
        let (before, until) = match query.since {
            Some(since) if by_time.is_some() => (end, just_before(since)),
            Some(_) => {
                let mut reader = Reader::new(self, query, self.first_offset(query)?, Offset::MAX);
                (reader.next_entry()?.unwrap_or(end), Time::MAX)
            }
            None => (self.first_offset(query)?.max(self.start()), Time::MAX),
        };
        State::new(self, before, until, &query.filter)
    }
}

impl State {
    fn new(log: &Log, before: Offset, until: Time, filter: &Filter) -> Result<Self> {
        let selection = filter.selection(until);
        let Replayed { mut keys, log: file, base, .. } =
            replay(log.file.clone(), before, &selection)?;
        let (mut doubt, mut queued_crashes) = (None, Vec::new());
        for (index, find) in log.salvage.iter().enumerate().take(queue_index(before).unwrap_or(0)) {
            match find {
                Salvaged::Entry(entry) if selection.has(entry) => {
                    keys.observe(queue_offset(index), entry)
                }
                Salvaged::Gap(gap) if gap.is_damage() => doubt = Some(gap),
                Salvaged::Gap(gap) if gap.is_of_crash() => queued_crashes.push(gap),
                _ => {}
            }
        }
        let crashes: BTreeSet<_> = keys.crashes().collect();
        let live = keys.live().map(|(_, offset)| offset);
        let mut offsets: Vec<_> = live.chain(crashes.iter().copied()).collect();
        offsets.sort_unstable_by(|a, b| b.cmp(a));
        let mut state = Self {
            reader: file.reader(),
            log: Log { file, salvage: log.salvage.clone() },
            until,
            doubts: Vec::from_iter(keys.doubt().or(doubt)),
            losses: Vec::new(),
            crashes,
            offsets,
            base,
            places: None,
            is_overtaken: false,
            catalog: Catalog::default(),
        };
        queued_crashes.into_iter().for_each(|gap| state.note_crash(gap));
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
            let source = self.locate(offset)?;
            self.offsets.pop();
            let is_crash = self.crashes.contains(&offset);
            match source {
                // Retention need not keep word of a lost tail.
                Origin::Lost(_) if is_crash && offset < self.log.start() => {}
                Origin::Lost(gap) => {
                    // One gap stands for all the entries in it.
                    let end = gap.to.unwrap_or(offset);
                    while self.offsets.pop_if(|next| *next < end).is_some() {}
                    return Ok(Some(Item::Gap(gap)));
                }
                _ if is_crash => {
                    let place = queue_index(offset).is_none().then_some(offset);
                    self.note_crash(Gap::decode(self.entry(&source).payload, place));
                }
                _ => {
                    let raw = self.entry(&source);
                    return Ok(Some(Item::Entry(Entry { offset, raw, catalog: &self.catalog })));
                }
            }
        }
    }

    /// The entry that has just been located.
    fn entry(&self, source: &Origin) -> race_logfile::RawEntry<'_> {
        match (source, &self.base) {
            (&Origin::Base(place), Some(base)) => base.entry(place),
            (&Origin::Queue(index), _)
                if let Some(Salvaged::Entry(entry)) = self.log.salvage.get(index) =>
            {
                entry
            }
            _ => self.reader.entry(),
        }
    }

    /// Brings the entry at `offset` into view, and the catalog up to it.
    fn locate(&mut self, offset: Offset) -> Result<Origin> {
        let lost = Origin::Lost(Gap::between(GapCause::Damaged, offset, offset.plus(8)));
        if let Some(index) = queue_index(offset) {
            self.catalog.catch_up_with_queue(&self.log, index)?;
            return Ok(if matches!(self.log.salvage.get(index), Some(Salvaged::Entry(_))) {
                Origin::Queue(index)
            } else {
                lost
            });
        }
        if offset >= self.log.start() {
            if self.reader.follow_link(offset)? {
                self.catalog.catch_up(&self.log.file, offset)?;
                return Ok(Origin::Part);
            }
            match self.reader.advance()? {
                Step::Gap(gap) if gap.cause == GapCause::Expired => {
                    (self.base, self.places) = (self.log.file.open_base()?, None);
                    self.is_overtaken = true;
                }
                Step::Gap(gap) if gap.is_damage() => return Ok(Origin::Lost(gap)),
                _ => return Ok(lost),
            }
        }
        match self.locate_in_base(offset)? {
            None if self.is_overtaken => {
                let path = self.log.file.dir().path().display();
                let message =
                    format!("retention overtook the reading of the state of {path}: ask again");
                Err(Error::new(ErrorKind::Expired, message))
            }
            place => Ok(place.map_or(lost, Origin::Base)),
        }
    }

    fn locate_in_base(&mut self, offset: Offset) -> Result<Option<BasePlace>> {
        let Some(base) = &mut self.base else { return Ok(None) };
        if self.places.is_none() {
            let mut places = Vec::new();
            base.scan(|at, place, entry| {
                if declared_type(entry).is_some()
                    || self.offsets.binary_search_by(|wanted| at.cmp(wanted)).is_ok()
                {
                    places.push((at, place));
                }
            })?;
            places.reverse();
            self.places = Some(places);
        }
        while let Some((at, place)) =
            self.places.as_mut().and_then(|places| places.pop_if(|(at, _)| *at <= offset))
        {
            if base.load(at, place)? {
                if at == offset {
                    return Ok(Some(place));
                }
                self.catalog.observe(base.entry(place));
            }
        }
        Ok(None)
    }
}
