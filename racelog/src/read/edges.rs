//! What a log that is a window of another knows of that one's state.
//!
//! The edges are recorded as the declaration of [`Type::EDGES`]. So every writer repeats them at
//! the head of each part, and they outlast retention.

use race_logfile::RawItem;
use zerocopy::{FromBytes, IntoBytes};

use super::{Scan, declared_type, replay};
use crate::{Error, ErrorKind, Filter, Item, Log, Offset, Query, Reader, Result, Time, Type};

const LACKS_HISTORY: u32 = 1;
const NEEDS_SUPPLIED: u32 = 2;
const HAS_KEY: u32 = 4;
const IS_SIFTED: u32 = 8;
/// The key is a list, in which each has its length before it.
const HAS_KEYS: u32 = 16;

/// The edges of a window of a log. See [`Log::edges_of`].
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Edges {
    /// The earliest time whose state is known. [`Time::MAX`] if the window lacks the state at its start.
    pub since: Option<Time>,
    /// Rising. After each, the state is unknown until the first entry that was written on to the window.
    pub ends: Vec<Time>,
    /// The types and the key that the window was narrowed to.
    pub filter: Filter,
    /// The keys that it was narrowed to, if they are several.
    pub keys: Vec<Vec<u8>>,
    /// Its entries were chosen by what they say, or put in another order. So it knows no state.
    pub is_sifted: bool,
    /// Replaying the window does not give all that happened up to its end.
    pub(super) lacks_history: bool,
    /// The original's application has promised snapshots.
    pub(super) needs_supplied: bool,
}

impl Edges {
    /// Those of a copy that [is sifted](Self::is_sifted).
    #[must_use]
    pub fn sifted(self) -> Self {
        Self { since: Some(Time::MAX), is_sifted: true, lacks_history: true, ..self }
    }

    /// The edges as a log holds them.
    pub fn encode(&self) -> Vec<u8> {
        let Filter { types, key } = &self.filter;
        let counted = |key: &Vec<u8>| [(key.len() as u32).as_bytes(), key].concat();
        let keys: Vec<u8> = self.keys.iter().flat_map(counted).collect();
        let flags = (LACKS_HISTORY * u32::from(self.lacks_history))
            | (NEEDS_SUPPLIED * u32::from(self.needs_supplied))
            | (IS_SIFTED * u32::from(self.is_sifted))
            | (HAS_KEYS * u32::from(key.is_none() && !keys.is_empty()))
            | (HAS_KEY * u32::from(key.is_some()));
        // No type's declaration begins with zeros, so edges cannot be mistaken for one.
        let head = [0, flags, self.ends.len() as u32, types.len() as u32];
        let (since, key) = (self.since.unwrap_or(Time::MIN), key.as_ref().unwrap_or(&keys));
        [head.as_bytes(), since.as_bytes(), self.ends.as_bytes(), types.as_bytes(), key].concat()
    }

    /// The inverse of [`encode`](Self::encode).
    pub fn decode(bytes: &[u8]) -> Option<Self> {
        let ([_, flags, ends, types], rest) = <[u32; 4]>::read_from_prefix(bytes).ok()?;
        let (since, rest) = Time::read_from_prefix(rest).ok()?;
        let (ends, rest) = read_list(rest, ends)?;
        let (types, mut key) = read_list(rest, types)?;
        let mut keys = Vec::new();
        while flags & HAS_KEYS != 0 && !key.is_empty() {
            let (length, rest) = u32::read_from_prefix(key).ok()?;
            let (next, rest) = read_list(rest, length)?;
            keys.push(next);
            key = rest;
        }
        Some(Self {
            since: (since != Time::MIN).then_some(since),
            ends,
            filter: Filter { types, key: (flags & HAS_KEY != 0).then(|| key.into()) },
            keys,
            is_sifted: flags & IS_SIFTED != 0,
            lacks_history: flags & LACKS_HISTORY != 0,
            needs_supplied: flags & NEEDS_SUPPLIED != 0,
        })
    }
}

fn read_list<T: FromBytes>(bytes: &[u8], count: u32) -> Option<(Vec<T>, &[u8])> {
    let (list, rest) = bytes.split_at_checked(count as usize * size_of::<T>())?;
    Some((list.chunks(size_of::<T>()).flat_map(T::read_from_bytes).collect(), rest))
}

impl Log {
    /// This log's edges. One that is no window of another has the default.
    pub fn edges(&self) -> Result<Edges> {
        // Any part will do, but damage or a crash may have taken the head of one.
        let parts = self.file.parts();
        let mut reader = self.file.reader();
        for &part in parts.first().into_iter().chain(parts.iter().rev().take(2)) {
            reader.seek(Scan::start_of(part)..self.end());
            while let Some(RawItem::Entry(_, entry)) = reader.next()? {
                match declared_type(entry) {
                    Some(Type::EDGES) => {
                        return Ok(Edges::decode(entry.payload).unwrap_or_default());
                    }
                    Some(_) => {}
                    None => return Ok(Edges::default()),
                }
            }
        }
        Ok(Edges::default())
    }

    /// The edges of a copy that holds [`state_at_start`](Self::state_at_start) and then the
    /// entries of `query`. Give them to [`Logger::record_edges`](crate::Logger::record_edges).
    pub fn edges_of(&self, query: &Query) -> Result<Edges> {
        let mut edges = self.edges()?;
        edges.since = edges.since.max(self.horizon());
        if let Some(until) = query.until {
            self.check_since(&edges, until)?;
            edges.ends.retain(|&end| end < until);
            edges.ends.push(until);
        }
        let first = self.first_offset(query)?;
        edges.since = edges.since.max(query.since.map(just_before));
        if !query.starts_by_time() {
            let ahead =
                Some(self.file.base().latest_kept).filter(|&time| Some(time) > self.horizon());
            edges.since = edges.since.max(ahead.filter(|_| self.has_expired_parts()));
        }
        if first > self.start() && self.any_entry(&Query::default(), self.start(), first)? {
            edges.since = edges.since.max(self.last_change_before(query, first)?);
        }
        edges.ends.retain(|&end| Some(end) >= edges.since || Some(end) == query.until);
        if !query.filter.types.is_empty() {
            edges.filter.types = query.filter.types.clone();
        }
        edges.filter.key = query.filter.key.clone().or(edges.filter.key);
        edges.lacks_history |=
            self.has_expired_parts() || !self.selects_all_from(query, first, self.start())?;
        edges.needs_supplied =
            (edges.needs_supplied || self.has_promised()?) && edges.lacks_history;
        Ok(edges)
    }

    /// The edges of a copy that holds the entries of `query`, and the state at their start only if
    /// it is `with_state`. Unlike [`edges_of`](Self::edges_of), it allows a copy that knows no state.
    pub fn edges_of_entries(&self, query: &Query, with_state: bool) -> Result<Edges> {
        let any_type = Query { filter: Filter::default(), ..query.clone() };
        let own = self.edges()?;
        let ends_too_early = query.until.is_some() && query.until < own.since.max(self.horizon());
        let has_start = with_state
            || !self.has_expired_parts()
                && self.selects_all_from(&any_type, self.first_offset(query)?, self.start())?;
        if has_start && !ends_too_early {
            return self.edges_of(query);
        }
        let needs_supplied = own.needs_supplied || self.has_promised()?;
        Ok(Edges { since: Some(Time::MAX), lacks_history: true, needs_supplied, ..own })
    }

    /// Whether `query`, whose reading begins at `first`, leaves out no entry from `cut` on, other
    /// than for being too late.
    pub(super) fn selects_all_from(
        &self,
        query: &Query,
        first: Offset,
        cut: Offset,
    ) -> Result<bool> {
        let too_early = Query { until: query.since.map(just_before), ..Query::default() };
        Ok(query.filter == Filter::default()
            && !(cut < first && self.any_entry(&Query::default(), cut, first)?)
            && !(query.since.is_some() && self.any_entry(&too_early, cut, Offset::MAX)?))
    }

    /// The time from which the state at `first` and the entries after it give every state.
    fn last_change_before(&self, query: &Query, first: Offset) -> Result<Option<Time>> {
        let mut window = Reader::new(self, query, first, Offset::MAX);
        let (since, first) = loop {
            match window.next()? {
                Some(Item::Entry(entry)) => break (Some(entry.time()), entry.offset),
                Some(Item::Gap(_)) => {}
                None => break (None, Offset::MAX),
            }
        };
        // Stamps need not rise, so an earlier entry can be stamped within the window.
        let late = Query { filter: query.filter.clone(), since, ..Query::default() };
        let mut reader = Reader::new(self, &late, self.start(), Offset::MAX);
        let mut last = since.map(just_before);
        while let Some(item) = reader.next()? {
            match item {
                Item::Entry(entry) if entry.offset >= first => break,
                Item::Entry(entry) if entry.key().is_some() => last = last.max(Some(entry.time())),
                _ => {}
            }
        }
        Ok(last)
    }

    /// Fails if the state that `filter` selects at `time` lies beyond this log's edges.
    pub(super) fn check_edges(&self, time: Option<Time>, filter: &Filter) -> Result<()> {
        let edges = self.edges()?;
        // Entries that were appended to a window later extend it beyond its edges.
        let has = |query: Query| self.any_entry(&query, self.start(), Offset::MAX);
        if let Some(time) = time {
            self.check_since(&edges, time)?;
            if let Some(&end) = edges.ends.iter().rfind(|&&end| end < time)
                && self.horizon() <= Some(end)
                && let (since, until) = (Some(Time(end.0 + 1)), Some(time))
                && !has(Query { since, until, ..Query::default() })?
            {
                return Err(self.beyond_edges(format_args!("ends at {end}")));
            }
        }
        let has_state = |filter: Filter| -> Result<bool> {
            let keys = replay(self.file.clone(), Offset::MAX, &filter.selection(Time::MAX))?.keys;
            Ok(keys.live().next().is_some() || has(Query { filter, ..Query::default() })?)
        };
        let Filter { types, key } = &edges.filter;
        for &kind in filter.types.iter().filter(|kind| !types.is_empty() && !types.contains(kind)) {
            if !has_state(Filter { types: vec![kind], key: None })? {
                return Err(self.beyond_edges(format_args!("leaves out type {kind}")));
            }
        }
        let kept = if key.is_some() { key.as_slice() } else { &edges.keys };
        let is_other_key =
            filter.key.as_ref().is_some_and(|key| !kept.is_empty() && !kept.contains(key));
        if is_other_key && !has_state(filter.clone())? {
            return Err(self.beyond_edges(format_args!("leaves out that key")));
        }
        Ok(())
    }

    fn check_since(&self, edges: &Edges, time: Time) -> Result<()> {
        match edges.since.filter(|&since| time < since) {
            Some(_) if edges.is_sifted => {
                Err(self.beyond_edges(format_args!("holds only what a search found")))
            }
            Some(Time::MAX) => Err(self.beyond_edges(format_args!(
                "was copied without the state at its start, which `race cat --with-state` prints"
            ))),
            Some(since) => Err(self.beyond_edges(format_args!("has the state from {since} on"))),
            None => Ok(()),
        }
    }

    fn beyond_edges(&self, edge: std::fmt::Arguments<'_>) -> Error {
        let path = self.file.dir().path().display();
        let message = format!("that state is not known: the window in {path} {edge}");
        Error::new(ErrorKind::Expired, message)
    }

    /// Whether `query` selects an entry from `from` up to `until`, which may lie in the queue.
    fn any_entry(&self, query: &Query, from: Offset, until: Offset) -> Result<bool> {
        let found = Reader::new(self, query, from, Offset::MAX).next_entry()?;
        Ok(found.is_some_and(|offset| offset < until))
    }
}

pub(super) fn just_before(time: Time) -> Time {
    Time(time.0.saturating_sub(1))
}
