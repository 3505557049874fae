//! One type's keys, each held once, and the runs that describe them on the disk.
//!
//! A key's latest offset also says when it last changed. So the run of "all changes since that
//! cut" is a filter over the table, and merging runs is just asking for an earlier cut: it reads
//! nothing from the disk, and keeps nothing more in memory.

use hashbrown::HashTable;
use race_logfile::Offset;
use zerocopy::IntoBytes;

use crate::format::{ItemHead, Latest, fragment_of, items, split_item};

const HEAD_BYTES: usize = size_of::<ItemHead>();
/// About how large a fragment is: one lookup reads and checks one of them.
const FRAGMENT_BYTES: usize = 32 << 10;

/// A run that is written, or will be.
#[derive(Clone, Copy)]
pub struct Run {
    pub cut: Offset,
    pub count: u64,
}

/// A run, frozen at its cut: for each fragment, where its keys are and what their values were.
pub struct Frozen {
    pub run: Run,
    /// How many runs lie beneath it.
    pub depth: usize,
    pub fragments: Vec<Vec<(usize, Latest)>>,
}

#[derive(Default)]
pub struct Table {
    /// Items, as in a fragment. They move only when deleted keys are forgotten.
    arena: Vec<u8>,
    /// Where each key is in the arena.
    places: HashTable<usize>,
    deleted: usize,
    /// From the bottom up. Each is less than half the one beneath, so a lookup reads few.
    runs: Vec<Run>,
    /// The top run's cut, and how many keys have changed since.
    last_cut: Offset,
    changed: u64,
    /// Where the runs are that have been written, from the bottom up.
    pub links: Vec<Offset>,
}

/// Spreads 32 bits over the 64 from whose two ends the table draws.
#[inline(always)]
fn spread(hash: u32) -> u64 {
    u64::from(hash) << 32 | u64::from(hash)
}

#[inline(always)]
fn item(arena: &[u8], place: usize) -> (ItemHead, &[u8]) {
    let (head, key, _) = split_item(&arena[place..]).expect("places are those of items");
    (head, key)
}

impl Table {
    #[inline(always)]
    pub fn apply(&mut self, hash: u32, key: &[u8], latest: Latest) {
        let Some(&place) =
            self.places.find(spread(hash), |&place| item(&self.arena, place).1 == key)
        else {
            if !latest.is_delete() {
                self.changed += 1;
                self.insert(ItemHead { latest, hash, key_bytes: key.len() as u16 }, key);
            }
            return;
        };
        let before = item(&self.arena, place).0.latest;
        self.changed += u64::from(before.is_before(self.last_cut));
        self.deleted =
            self.deleted + usize::from(latest.is_delete()) - usize::from(before.is_delete());
        self.arena[place..][..size_of::<Latest>()].copy_from_slice(latest.as_bytes());
    }

    /// Draws the items with these hashes into the cache. Nothing waits for what is read here, so
    /// the misses overlap.
    #[inline(always)]
    pub fn warm(&self, hashes: &[u32]) {
        let places = || hashes.iter().filter_map(|&hash| self.places.find(spread(hash), |_| true));
        std::hint::black_box(places().fold(0, |sum, &place| sum ^ place));
        std::hint::black_box(
            places().fold(0, |sum, &place| sum ^ self.arena[place + HEAD_BYTES - 1]),
        );
    }

    fn insert(&mut self, head: ItemHead, key: &[u8]) {
        let place = self.arena.len();
        self.arena.extend_from_slice(head.as_bytes());
        self.arena.extend_from_slice(key);
        let rehash = |&place: &usize| spread(item(&self.arena, place).0.hash);
        self.places.insert_unique(spread(head.hash), place, rehash);
    }

    pub fn live(&self) -> impl Iterator<Item = Offset> {
        items(&self.arena)
            .map(|(head, _)| head.latest)
            .filter(|latest| !latest.is_delete())
            .map(Latest::offset)
    }

    /// Says that the table, as it is now, is what the run at `link` and those before it describe.
    pub fn rest_on(&mut self, link: Offset, run: Run) {
        self.links.push(link);
        self.runs.push(run);
        (self.last_cut, self.changed) = (run.cut, 0);
    }

    /// Freezes the run for `cut`, merged with the runs that are not much larger. `None` if nothing
    /// has changed.
    pub fn freeze(&mut self, cut: Offset) -> Option<Frozen> {
        let mut most = std::mem::take(&mut self.changed);
        if most == 0 {
            return None;
        }
        while let Some(merged) = self.runs.pop_if(|top| top.count <= 2 * most) {
            most += merged.count;
        }
        let since = self.runs.last().map(|run| run.cut);
        let most = self.places.len().min(most as usize);
        let item_bytes = self.arena.len().div_ceil(self.places.len().max(1));
        let count = (most * item_bytes).div_ceil(FRAGMENT_BYTES).max(1);
        let mut fragments: Vec<_> =
            (0..count).map(|_| Vec::with_capacity(most / count * 9 / 8 + 8)).collect();
        let mut place = 0;
        for (head, key) in items(&self.arena) {
            // A delete must hide the key in the runs beneath. With none beneath, it has done its work.
            if since.map_or(!head.latest.is_delete(), |since| !head.latest.is_before(since)) {
                fragments[fragment_of(head.hash, count)].push((place, head.latest));
            }
            place += HEAD_BYTES + key.len();
        }
        let run = Run { cut, count: fragments.iter().map(|keys| keys.len() as u64).sum() };
        let depth = self.runs.len();
        self.runs.push(run);
        self.last_cut = cut;
        Some(Frozen { run, depth, fragments })
    }

    /// The payload of one of a frozen run's fragments.
    pub fn encode(&self, keys: &[(usize, Latest)]) -> Vec<u8> {
        let sort_key = |(index, &(place, _)): (usize, &(usize, _))| {
            u64::from(item(&self.arena, place).0.hash) << 32 | index as u64
        };
        let mut order: Vec<u64> = keys.iter().enumerate().map(sort_key).collect();
        order.sort_unstable();
        let mut payload = Vec::with_capacity(FRAGMENT_BYTES * 5 / 4);
        for sorted in order {
            let (place, latest) = keys[sorted as u32 as usize];
            let (head, key) = item(&self.arena, place);
            payload.extend_from_slice(ItemHead { latest, ..head }.as_bytes());
            payload.extend_from_slice(key);
        }
        payload
    }

    /// Forgets the deleted keys that no run holds, once they are many. No run may be frozen.
    pub fn purge(&mut self) {
        if let [bottom] = self.runs[..]
            && self.deleted > self.places.len() / 4
        {
            self.forget_deleted(bottom.cut);
        }
    }

    /// Forgets all deleted keys, once they are most, and with them the runs that needed them.
    pub fn shed(&mut self) {
        if self.deleted > 1024 + self.places.len() / 2 {
            self.forget_deleted(Offset::MAX);
            (self.runs, self.links, self.last_cut) = Default::default();
            self.changed = self.places.len() as u64;
        }
    }

    fn forget_deleted(&mut self, before: Offset) {
        let arena = std::mem::take(&mut self.arena);
        (self.places, self.deleted) = (HashTable::new(), 0);
        for (head, key) in items(&arena) {
            if !(head.latest.is_delete() && head.latest.is_before(before)) {
                self.deleted += usize::from(head.latest.is_delete());
                self.insert(head, key);
            }
        }
    }

    pub fn is_empty(&self) -> bool {
        self.places.is_empty()
    }
}
