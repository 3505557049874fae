//! Reads the keyed state at a whole snapshot's cut back from the log.

use std::collections::BTreeMap;

use race_logfile::{Offset, RawEntry, RawReader, Result, Time, Type, base::Base};

use crate::format::{follow, fragment_of, hash, items};
use crate::{Keyed, Keys, Role, Whole, runs::Run};

/// The part of the state that is wanted.
#[derive(Clone, Copy, Debug)]
pub struct Selection<'a> {
    /// The types, or none for all.
    pub kinds: &'a [Type],
    /// One key, or all.
    pub key: Option<&'a [u8]>,
    /// Entries with later stamps do not count. The caller sees to it that a snapshot has none.
    pub until: Time,
}

impl Selection<'_> {
    /// The whole state.
    pub const ALL: Self = Self { kinds: &[], key: None, until: Time::MAX };

    fn has_kind(&self, kind: Type) -> bool {
        kind.is_own() || self.kinds.is_empty() || self.kinds.contains(&kind.shown())
    }

    /// Whether the entry counts. RACE's own always do.
    #[inline]
    pub fn has(&self, entry: RawEntry<'_>) -> bool {
        entry.header.kind.is_own()
            || entry.header.time <= self.until
                && self.has_kind(entry.header.kind)
                && self.key.is_none_or(|key| entry.key == Some(key))
    }
}

/// A link of a snapshot that leads to nothing valid. No snapshot written before it depends on it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct BrokenLink(pub Offset);

/// One type's runs, from the top down, and whether the last of them rests on the base.
pub(crate) struct RunStack {
    pub runs: Vec<(Offset, Keyed)>,
    rests_on_base: bool,
}

/// A snapshot whose runs have been found and not read, and the keys of the base beneath them.
pub struct Layers {
    pub(crate) stacks: BTreeMap<Type, RunStack>,
    pub(crate) base: Keys,
}

/// The state at the cut of `whole`, or without one at the start of the log. See [`Layers::find`].
pub fn restore(
    reader: &mut RawReader,
    base: Option<&mut Base>,
    whole: Option<&Whole>,
    selection: &Selection<'_>,
) -> Result<Result<Keys, BrokenLink>> {
    match Layers::find(reader, base, whole, selection)? {
        Ok(layers) => layers.into_keys(reader, selection),
        Err(broken) => Ok(Err(broken)),
    }
}

impl Layers {
    /// Finds the runs of `whole`, whose cut lies at or after the start of the log. `base` is the
    /// one that `reader`'s log starts from. If it is needed and not given, the keys are in doubt.
    ///
    /// A run that has expired is no loss: the base is the state at a later cut than the run's.
    pub fn find(
        reader: &mut RawReader,
        base: Option<&mut Base>,
        whole: Option<&Whole>,
        selection: &Selection<'_>,
    ) -> Result<Result<Self, BrokenLink>> {
        let mut keys = Keys::new(reader.log().id());
        keys.doubt = whole.and_then(|whole| whole.doubt);
        let mut stacks = BTreeMap::new();
        for member in whole.iter().flat_map(|whole| whole.members(Role::KEYED)) {
            if selection.has_kind(member.kind) {
                match read_stack(reader, member.kind, member.link)? {
                    Ok(stack) => stacks.insert(member.kind, stack),
                    Err(broken) => return Ok(Err(broken)),
                };
            }
        }

        let is_needed = |kind| {
            whole.is_none() || stacks.get(&kind).is_some_and(|stack: &RunStack| stack.rests_on_base)
        };
        if whole.is_none() || stacks.values().any(|stack| stack.rests_on_base) {
            let mut doubt = [Offset::ZERO, reader.log().start()];
            if let Some(base) = base {
                let is_whole = base.scan(|offset, entry| {
                    if selection.has(entry) && is_needed(entry.header.kind) {
                        keys.observe(offset, entry);
                    }
                })?;
                doubt = if is_whole { base.header().doubt } else { doubt };
            }
            if doubt[1] != Offset::ZERO {
                keys.cast_doubt(doubt);
            }
        }
        Ok(Ok(Self { stacks, base: keys }))
    }

    /// About how many keys there are.
    pub fn count(&self) -> u64 {
        let runs = self.stacks.values().flat_map(|stack| &stack.runs);
        runs.fold(self.base.count(), |count, (_, keyed)| count.saturating_add(keyed.count))
    }

    /// No keys yet, to take in the entries after the cut. See [`visit_live`](Self::visit_live).
    pub fn blank_top(&self) -> Keys {
        Keys { tables: BTreeMap::new(), keeps_deletes: true, ..self.base }
    }

    /// Reads the runs into tables.
    pub fn into_keys(
        self,
        reader: &mut RawReader,
        selection: &Selection<'_>,
    ) -> Result<Result<Keys, BrokenLink>> {
        let mut keys = self.base;
        for (kind, stack) in self.stacks {
            let only_key = selection.key.filter(|_| !kind.is_own());
            let table = keys.tables.entry(kind).or_default();
            for (link, keyed) in stack.runs.into_iter().rev() {
                let mut fragments = &keyed.fragments[..];
                if let Some(key) = only_key.filter(|_| !fragments.is_empty()) {
                    fragments =
                        &fragments[fragment_of(hash(keys.seed, key), fragments.len())..][..1];
                }
                // The run's own count is not trusted with memory, now or at the next merge.
                let mut count = 0;
                for &fragment in fragments.iter().filter(|_| only_key.is_none()) {
                    count += items(follow(reader, fragment, Type::FRAGMENT)?.unwrap_or_default())
                        .count();
                }
                table.slots.reserve(count);
                for &fragment in fragments {
                    let Some(payload) = follow(reader, fragment, Type::FRAGMENT)? else {
                        return Ok(Err(BrokenLink(fragment)));
                    };
                    for (head, key) in
                        items(payload).filter(|(_, key)| only_key.is_none_or(|only| only == *key))
                    {
                        // No run beneath need have a deleted key, but the base that replaces them may.
                        table.lay_over(head.hash, key, head.latest);
                    }
                }
                // A table that rests on the base counts as changed, so that its next run is complete.
                if !stack.rests_on_base {
                    table.runs.rest_on(link, Run { cut: keyed.cut, count: count as u64 });
                }
            }
        }
        Ok(Ok(keys))
    }
}

fn read_stack(
    reader: &mut RawReader,
    kind: Type,
    top: Offset,
) -> Result<Result<RunStack, BrokenLink>> {
    let start = reader.log().start();
    let (mut runs, mut next) = (Vec::new(), Some(top));
    while let Some(link) = next.filter(|&link| link >= start) {
        let keyed = follow(reader, link, Type::KEYED_SNAPSHOT)?
            .and_then(|payload| Keyed::decode(payload, link));
        let Some(keyed) = keyed.filter(|keyed| keyed.kind == kind) else {
            return Ok(Err(BrokenLink(link)));
        };
        if keyed.cut < start {
            break;
        }
        next = keyed.beneath;
        runs.push((link, keyed));
    }
    Ok(Ok(RunStack { runs, rests_on_base: next.is_some() }))
}
