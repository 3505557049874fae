//! One type's runs: those on the disk, and those that are on their way there.
//!
//! A key's latest offset also says when it last changed. So the run of "all changes since that
//! cut" is a filter over the keys in memory, and merging runs is just asking for an earlier cut: it
//! reads nothing from the disk.
//!
//! Freezing a large run copies nothing. Each fragment is filtered out when its turn comes, and only
//! a key that changes before then is set aside as it was.

use std::{collections::VecDeque, ops::Range};

use race_logfile::{Offset, Type};

use crate::format::{ItemHead, Keyed, Latest, fragment_of};
use crate::slots::{KeySlot, KeySlots, Version};

/// About how large a fragment is: one lookup reads and checks one of them.
const FRAGMENT_BYTES: usize = 32 << 10;

/// How many slots one step of the search for a small run looks at.
const SLOTS_PER_STEP: usize = 1 << 16;

/// A run that is written, or will be.
#[derive(Clone, Copy)]
pub struct Run {
    pub cut: Offset,
    /// Its keys. Until it is written, the most that it can have.
    pub count: u64,
}

#[derive(Default)]
pub struct Runs {
    /// From the bottom up. Each is less than half the one beneath, so a lookup reads few.
    stack: Vec<Run>,
    /// The top run's cut, and how many keys have changed since.
    last_cut: Offset,
    changed: u64,
    /// The oldest is being written.
    frozen: VecDeque<Frozen>,
    /// Where the runs are that have been written, from the bottom up.
    links: Vec<Offset>,
}

impl Runs {
    /// No runs yet, for this many keys.
    pub fn none(keys: usize) -> Self {
        Self { changed: keys as u64, ..Self::default() }
    }

    /// Says that the keys, as they are now, are what the run at `link` and those beneath describe.
    pub fn rest_on(&mut self, link: Offset, run: Run) {
        self.links.push(link);
        self.stack.push(run);
        (self.last_cut, self.changed) = (run.cut, 0);
    }

    /// The newest keyed snapshot that is written.
    pub fn link(&self) -> Option<Offset> {
        self.links.last().copied()
    }

    /// The run's cut, if there is just one run.
    pub fn only_cut(&self) -> Option<Offset> {
        (self.stack.len() == 1).then_some(self.last_cut)
    }

    pub fn note_new_key(&mut self) {
        self.changed += 1;
    }

    /// Takes note of a slot that is about to change.
    #[inline(always)]
    pub fn note_change(&mut self, slot: &KeySlot, place: usize) {
        self.changed += u64::from(slot.latest.is_before(self.last_cut));
        if !self.frozen.is_empty() {
            self.frozen.iter_mut().for_each(|frozen| frozen.save(slot, place));
        }
    }

    /// Freezes the run for `cut`, merged with the runs that are not much larger. False if nothing
    /// has changed.
    pub fn freeze(&mut self, slots: &KeySlots, cut: Offset) -> bool {
        let mut most = std::mem::take(&mut self.changed);
        if most == 0 {
            return false;
        }
        while let Some(merged) = self.stack.pop_if(|top| top.count <= 2 * most) {
            most += merged.count;
        }
        let most = slots.count().min(most as usize);
        let item_bytes = size_of::<ItemHead>() + slots.key_bytes().div_ceil(slots.count().max(1));
        let frozen = Frozen {
            run: Run { cut, count: 0 },
            since: self.stack.last().map(|run| run.cut),
            depth: self.stack.len(),
            set_aside: vec![Vec::new(); (most * item_bytes).div_ceil(FRAGMENT_BYTES).max(1)],
            // To find a few keys among many, one pass in the order of memory is the faster way.
            unsearched: (most < slots.count() / 16).then_some(0..slots.count()),
            written: Vec::new(),
        };
        self.frozen.push_back(frozen);
        self.stack.push(Run { cut, count: most as u64 });
        self.last_cut = cut;
        true
    }

    /// The next entry of the oldest frozen run: a fragment, or at last its keyed snapshot. It must
    /// be [`written`](Self::written) before any key changes. A search for its keys may need more calls.
    pub fn next_entry(&mut self, slots: &KeySlots, kind: Type) -> Option<(Type, Vec<u8>)> {
        let frozen = self.frozen.front_mut()?;
        if !frozen.search(slots) {
            return None;
        }
        if !frozen.has_all_fragments() {
            return Some((Type::FRAGMENT, frozen.next_fragment(slots)));
        }
        let Run { cut, count } = frozen.run;
        let beneath = self.links[..frozen.depth].last().copied();
        let keyed = Keyed { kind, cut, beneath, count, fragments: frozen.written.clone() };
        Some((Type::KEYED_SNAPSHOT, keyed.encode()))
    }

    /// Takes note of where that entry went. True if it was the last of its run.
    pub fn written(&mut self, offset: Offset) -> bool {
        let Some(frozen) = self.frozen.front_mut() else { return false };
        if !frozen.has_all_fragments() {
            frozen.written.push(offset);
            return false;
        }
        self.links.truncate(frozen.depth);
        self.links.push(offset);
        // A later run may have absorbed it meanwhile.
        if let Some(run) = self.stack.get_mut(frozen.depth).filter(|run| run.cut == frozen.run.cut)
        {
            *run = frozen.run;
        }
        self.frozen.pop_front();
        true
    }
}

/// A run that is not yet written whole.
struct Frozen {
    /// Its count is of the fragments so far.
    run: Run,
    /// The cut of the run beneath it.
    since: Option<Offset>,
    /// How many runs lie beneath it.
    depth: usize,
    /// For each fragment to come, keys as they were at the cut.
    set_aside: Vec<Vec<Version>>,
    /// For a small run, the places that the search has yet to set its keys aside from.
    unsearched: Option<Range<usize>>,
    /// Where the fragments so far are.
    written: Vec<Offset>,
}

impl Frozen {
    /// A delete must hide the key in the runs beneath. With none beneath, it has done its work.
    #[inline(always)]
    fn holds(&self, latest: Latest) -> bool {
        latest.is_before(self.run.cut)
            && self.since.map_or(!latest.is_delete(), |since| !latest.is_before(since))
    }

    /// Sets a slot aside, if a fragment will need it.
    #[inline(always)]
    fn save(&mut self, slot: &KeySlot, place: usize) {
        if self.unsearched.as_ref().is_none_or(|places| places.contains(&place))
            && self.holds(slot.latest)
        {
            let fragment = fragment_of(slot.hash, self.set_aside.len());
            if fragment >= self.written.len() {
                self.set_aside[fragment].push(Version::of(slot, place));
            }
        }
    }

    /// Takes a step in the search, if there is one. True once it is over.
    fn search(&mut self, slots: &KeySlots) -> bool {
        let Some(Range { start, end }) = self.unsearched else { return true };
        let until = end.min(start + SLOTS_PER_STEP);
        for (place, slot) in (start..until).zip(slots.iter().skip(start)) {
            self.save(slot, place);
        }
        self.unsearched = Some(until..end);
        until == end
    }

    fn has_all_fragments(&self) -> bool {
        self.written.len() == self.set_aside.len()
    }

    /// Merges the keys that were set aside with those that have not changed since the cut.
    fn next_fragment(&mut self, slots: &KeySlots) -> Vec<u8> {
        let index = self.written.len();
        let mut set_aside = std::mem::take(&mut self.set_aside[index]);
        set_aside.sort_unstable_by_key(|version| version.hash);
        let set_aside: Vec<_> = set_aside.iter().map(|version| slots.recall(version)).collect();
        let (mut rest, mut count) = (&set_aside[..], set_aside.len() as u64);
        let mut payload = Vec::with_capacity(FRAGMENT_BYTES * 5 / 4);
        if self.unsearched.is_none() {
            slots.fragment(index, self.set_aside.len(), |slot| {
                if self.holds(slot.latest) {
                    while let [first, others @ ..] = rest
                        && first.hash < slot.hash
                    {
                        slots.encode(first, &mut payload);
                        rest = others;
                    }
                    slots.encode(slot, &mut payload);
                    count += 1;
                }
            });
        }
        rest.iter().for_each(|slot| slots.encode(slot, &mut payload));
        self.run.count += count;
        payload
    }
}
