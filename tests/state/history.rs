//! The oracle: all that was appended, in a flat list, and answers by scanning it.

use std::{collections::BTreeMap, fmt};

use race_tests::Owned;
use racelog::{Entry, Filter, Gap, Item, Offset, Query, Reach, Result, Semantic, Time, Type};

/// An entry, with the name that its type had when it was appended.
#[derive(Clone, PartialEq, Eq)]
pub struct Named {
    pub entry: Owned,
    pub name: Option<String>,
}

impl Named {
    /// Entries in a dead writer's queue come after all others.
    pub fn place(&self) -> Offset {
        self.entry.offset.unwrap_or(Offset::MAX)
    }

    fn passes(&self, filter: &Filter) -> bool {
        (filter.types.is_empty() || filter.types.contains(&self.entry.kind))
            && (filter.key.is_none() || filter.key == self.entry.key)
    }
}

/// A line for each entry, or nobody could read a failure.
impl fmt::Debug for Named {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Owned { offset, kind, time, key, is_delete, payload } = &self.entry;
        let (key, name) = (key.as_deref().map(String::from_utf8_lossy), &self.name);
        let value = if *is_delete { "deleted".into() } else { format!("{} bytes", payload.len()) };
        write!(f, "\n{offset:?} {time} {kind} {name:?} {key:?} {value}")
    }
}

/// All that a reader, a state or a recovery gave.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Answer {
    pub supplied: Vec<(Type, Vec<u8>)>,
    pub entries: Vec<Named>,
    pub gaps: Vec<Gap>,
}

impl Answer {
    pub fn of_state(mut state: racelog::State) -> Result<Self> {
        let mut answer = Self::default();
        while let Some(item) = state.next()? {
            match item {
                Item::Entry(entry) => answer.entry(entry)?,
                Item::Gap(gap) => answer.gap(gap)?,
            }
        }
        Ok(answer)
    }

    pub fn of_reader(reader: &mut racelog::Reader) -> Self {
        let mut answer = Self::default();
        reader.feed(&mut answer).unwrap();
        answer
    }

    pub fn of_recovery(log: &racelog::Log) -> Self {
        let mut answer = Self::default();
        log.recover(&mut answer).unwrap();
        answer
    }

    /// The entries' payloads, as text.
    pub fn texts(&self) -> Vec<&str> {
        self.entries.iter().map(|named| str::from_utf8(&named.entry.payload).unwrap()).collect()
    }
}

impl Semantic for Answer {
    fn entry(&mut self, entry: Entry<'_>) -> Result<()> {
        let name = entry.declaration().map(|declaration| declaration.name().into());
        self.entries.push(Named { entry: entry.into(), name });
        Ok(())
    }

    fn supplied(&mut self, kind: Type, snapshot: &[u8]) -> Result<()> {
        assert!(self.entries.is_empty(), "supplied snapshots come before all entries");
        self.supplied.push((kind, snapshot.into()));
        Ok(())
    }

    fn needs_only_keys(&self) -> bool {
        true
    }

    fn gap(&mut self, gap: Gap) -> Result<()> {
        self.gaps.push(gap);
        Ok(())
    }
}

#[derive(Default)]
pub struct History {
    pub entries: Vec<Named>,
    /// The number of entries before the newest cut that was asked for.
    pub newest_cut: usize,
    /// The same for the newest cut whose promises were all kept.
    pub supplied_cut: Option<usize>,
    pub has_promised: bool,
}

impl History {
    /// The puts and deletes that pass `filter`, and their numbers.
    pub fn changes(&self, filter: &Filter) -> impl Iterator<Item = (usize, &Owned)> {
        let is_change =
            |(_, named): &(_, &Named)| named.entry.key.is_some() && named.passes(filter);
        self.entries.iter().enumerate().filter(is_change).map(|(at, named)| (at, &named.entry))
    }

    /// How many entries lie before `offset`.
    pub fn count_before(&self, offset: Offset) -> usize {
        self.entries.partition_point(|named| named.place() < offset)
    }

    /// The state that those of the first `count` entries leave that are stamped by `until`.
    pub fn state(&self, count: usize, until: Time, filter: &Filter) -> Vec<Named> {
        let mut latest = BTreeMap::new();
        for (index, named) in self.entries[..count].iter().enumerate() {
            let Owned { kind, time, key, is_delete, .. } = &named.entry;
            if key.is_some() && *time <= until && named.passes(filter) {
                latest.insert((kind, key), (!is_delete).then_some(index));
            }
        }
        let mut live: Vec<_> = latest.into_values().flatten().collect();
        live.sort_unstable();
        live.into_iter().map(|index| self.entries[index].clone()).collect()
    }

    /// The numbers of the entries that `query` selects in a log that begins at `start`.
    pub fn select(&self, start: Offset, query: &Query) -> Vec<usize> {
        let first = self.count_before(start.max(query.from.unwrap_or_default()));
        let span = query.since.unwrap_or(Time::MIN)..=query.until.unwrap_or(Time::MAX);
        let mut selected: Vec<_> = (first..self.reach(query))
            .filter(|&index| self.entries[index].passes(&query.filter))
            .filter(|&index| span.contains(&self.entries[index].entry.time))
            .collect();
        let surplus = query.tail.map_or(0, |tail| selected.len().saturating_sub(tail as usize));
        selected.split_off(surplus)
    }

    /// How many entries lie within the query's reach.
    pub fn reach(&self, query: &Query) -> usize {
        if query.reach == Reach::All { self.entries.len() } else { self.count_before(Offset::MAX) }
    }

    /// What recovery gives from the cut after `count` entries.
    pub fn recovery(&self, count: usize) -> Vec<Named> {
        [&self.state(count, Time::MAX, &Filter::default()), &self.entries[count..]].concat()
    }

    /// Each stamp once, in order.
    pub fn stamps(&self) -> Vec<Time> {
        let mut stamps: Vec<_> = self.entries.iter().map(|named| named.entry.time).collect();
        stamps.sort_unstable();
        stamps.dedup();
        stamps
    }
}
