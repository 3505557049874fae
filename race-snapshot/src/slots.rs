//! One type's keys in memory: a slot for each, in the order in which they came or were last put
//! before a reopening, and a [`HashOrder`] to find them by. A short key is held in its slot.

use arrayvec::ArrayVec;
use race_logfile::{Change, prefetch};
use zerocopy::IntoBytes;

use crate::format::{ItemHead, Latest, hash};
use crate::growth::skip_copied_sizes;
use crate::hash_order::HashOrder;

/// The longest key that leaves a slot half a cache line.
const SHORT_KEY_BYTES: usize = 18;
const _: () = assert!(size_of::<KeySlot>() == 32);

#[derive(Clone, Copy)]
enum Key {
    Short {
        size: u8,
        bytes: [u8; SHORT_KEY_BYTES],
    },
    /// Where it is among the long keys. As bytes, the place needs no alignment.
    Long {
        size: u16,
        place: [u8; size_of::<usize>()],
    },
}

impl Key {
    fn new(key: &[u8], long_keys: &mut Vec<u8>) -> Self {
        let mut bytes = [0; SHORT_KEY_BYTES];
        if let Some(front) = bytes.get_mut(..key.len()) {
            front.copy_from_slice(key);
            return Self::Short { size: key.len() as u8, bytes };
        }
        let place = long_keys.len().to_ne_bytes();
        skip_copied_sizes(long_keys, key.len());
        long_keys.extend_from_slice(key);
        Self::Long { size: key.len() as u16, place }
    }

    #[inline(always)]
    fn bytes<'a>(&'a self, long_keys: &'a [u8]) -> &'a [u8] {
        match self {
            Self::Short { size, bytes } => &bytes[..usize::from(*size)],
            Self::Long { size, place } => {
                &long_keys[usize::from_ne_bytes(*place)..][..usize::from(*size)]
            }
        }
    }
}

/// A key and its latest entry. Only [`KeySlots::retain`] and [`KeySlots::sort_by_age`] move it.
#[derive(Clone, Copy)]
pub struct KeySlot {
    pub latest: Latest,
    pub hash: u32,
    key: Key,
}

/// What a slot held at some time, in half the memory of a copy.
#[derive(Clone, Copy)]
pub struct Version {
    latest: Latest,
    pub hash: u32,
    place: u32,
}

impl Version {
    pub fn of(slot: &KeySlot, place: usize) -> Self {
        Self { latest: slot.latest, hash: slot.hash, place: place as u32 }
    }
}

/// The hashes and likely places of as many keys as are looked up at once.
pub type Guesses = ArrayVec<(u32, usize), 512>;

#[derive(Default)]
pub struct KeySlots {
    slots: Vec<KeySlot>,
    order: HashOrder,
    long_keys: Vec<u8>,
    key_bytes: usize,
    successor: usize,
}

/// Fetches both ends of `count` values, which is all of them if they are few.
#[inline(always)]
fn prefetch_all<T>(first: *const T, count: usize) {
    prefetch(first.cast());
    prefetch(first.wrapping_add(count).cast::<u8>().wrapping_sub(1));
}

/// For a key of one or two words, a call to `memcmp` would be a fifth of a lookup.
#[inline(always)]
fn is_same(one: &[u8], other: &[u8]) -> bool {
    if one.len() == other.len() && (8..=16).contains(&one.len()) {
        return one.first_chunk::<8>() == other.first_chunk()
            && one.last_chunk::<8>() == other.last_chunk();
    }
    one == other
}

impl KeySlots {
    pub fn count(&self) -> usize {
        self.slots.len()
    }

    /// The size of all keys together.
    pub fn key_bytes(&self) -> usize {
        self.key_bytes
    }

    #[inline(always)]
    pub fn key<'a>(&'a self, slot: &'a KeySlot) -> &'a [u8] {
        slot.key.bytes(&self.long_keys)
    }

    /// Appends a slot to the payload of a fragment.
    #[inline(always)]
    pub fn encode(&self, slot: &KeySlot, payload: &mut Vec<u8>) {
        let (KeySlot { latest, hash, .. }, key) = (*slot, self.key(slot));
        let head = ItemHead { latest, hash, key_bytes: key.len() as u16 };
        let end = payload.len() + size_of::<ItemHead>() + key.len();
        payload.extend_from_slice(head.as_bytes());
        match &slot.key {
            // A copy of a fixed size takes no call.
            Key::Short { bytes, .. } => payload.extend_from_slice(bytes),
            Key::Long { .. } => payload.extend_from_slice(key),
        }
        payload.truncate(end);
    }

    /// The place after the one that was found last, if it is this key's. For a program that goes
    /// round its keys in one order, as control loops do, it is until the round ends.
    #[inline(always)]
    pub fn follow(&mut self, key: &[u8]) -> Option<usize> {
        let place = self.successor;
        prefetch(self.slots.as_ptr().wrapping_add(place + 64).cast());
        self.successor += 1;
        self.is_at(place, key).then_some(place)
    }

    /// The hash of each change's key, and its likely place. A lookup in a large table is two cache
    /// misses, or three. Each loop here only starts to fetch what the next will read, so they overlap.
    #[inline(always)]
    pub fn guess(&mut self, seed: u64, changes: &[Change<'_>], guesses: &mut Guesses) {
        guesses.clear();
        guesses.extend(changes.iter().map(|change| {
            let hash = hash(seed, change.key);
            self.order.prefetch(hash);
            (hash, 0)
        }));
        for (hash, place) in guesses.iter_mut() {
            *place = self.order.guess(*hash);
            prefetch_all(self.slots.as_ptr().wrapping_add(*place), 1);
        }
        if !self.long_keys.is_empty() {
            let slots = guesses.iter().filter_map(|&(_, place)| self.slots.get(place));
            slots.map(|slot| self.key(slot)).for_each(|key| prefetch_all(key.as_ptr(), key.len()));
        }
        self.successor = guesses.last().map_or(0, |&(_, place)| place + 1);
    }

    #[inline(always)]
    pub fn is_at(&self, place: usize, key: &[u8]) -> bool {
        self.slots.get(place).is_some_and(|slot| is_same(self.key(slot), key))
    }

    pub fn find(&self, hash: u32, key: &[u8]) -> Option<usize> {
        self.order.places(hash).find(|&place| self.is_at(place, key))
    }

    #[inline(always)]
    pub fn at(&mut self, place: usize) -> &mut KeySlot {
        &mut self.slots[place]
    }

    /// The slot that `version` was taken from, as it was then.
    #[inline(always)]
    pub fn recall(&self, version: &Version) -> KeySlot {
        KeySlot { latest: version.latest, ..self.slots[version.place as usize] }
    }

    /// Adds a key that is not there yet.
    pub fn insert(&mut self, hash: u32, key: &[u8], latest: Latest) {
        self.reserve(1);
        self.order.insert(hash, self.slots.len());
        skip_copied_sizes(&mut self.slots, 1);
        self.slots.push(KeySlot { latest, hash, key: Key::new(key, &mut self.long_keys) });
        self.key_bytes += key.len();
    }

    /// Makes room for `more` keys. Keys that come in the order of their hashes need that done for
    /// all of them at once, or they would pile up at the front of a table that is too small.
    pub fn reserve(&mut self, more: usize) {
        self.order.reserve(self.slots.len() + more);
    }

    /// Forgets the keys that are not wanted, and gives their memory back.
    pub fn retain(&mut self, is_wanted: impl Fn(Latest) -> bool) {
        let Self { slots, long_keys, .. } = std::mem::take(self);
        self.reserve(slots.iter().filter(|slot| is_wanted(slot.latest)).count());
        for slot in slots.into_iter().filter(|slot| is_wanted(slot.latest)) {
            self.insert(slot.hash, slot.key.bytes(&long_keys), slot.latest);
        }
    }

    /// Puts the keys in the order of their latest entries, for [`follow`](Self::follow).
    pub fn sort_by_age(&mut self) {
        self.slots.sort_unstable_by_key(|slot| slot.latest.offset());
        self.order = HashOrder::default();
        self.reserve(0);
        for (place, slot) in self.slots.iter().enumerate() {
            self.order.insert(slot.hash, place);
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = &KeySlot> {
        self.slots.iter()
    }

    /// Visits the keys that belong in one of `count` fragments, in the order of their hashes.
    #[inline(always)]
    pub fn fragment(&self, index: usize, count: usize, mut visit: impl FnMut(&KeySlot)) {
        let mut slots = Vec::new();
        self.order.fragment(index, count, |places| {
            // In a loop that does nothing else, the cache misses overlap.
            slots.clear();
            slots.extend(places.iter().map(|&place| self.slots[place]));
            slots.iter().for_each(&mut visit);
        });
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use race_logfile::Offset;

    use super::*;
    use crate::format::fragment_of;

    /// Hashes that collide, and that crowd both ends of the table.
    fn hashes() -> impl Strategy<Value = u32> {
        prop_oneof![any::<u32>(), 0..3u32, u32::MAX - 2..=u32::MAX, Just(1 << 31)]
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(1),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn it_holds_what_a_map_does_in_the_order_of_the_hashes(
            puts in prop::collection::vec((hashes(), 0..40usize, 0..50u32), 0..300),
            fragments in 1..20usize,
        ) {
            let (mut slots, mut model) = (KeySlots::default(), BTreeMap::new());
            for (turn, (hash, key_bytes, dice)) in (1..).zip(puts) {
                let key = vec![key_bytes as u8; key_bytes];
                let latest = Latest::new(Offset::new(turn, 0), dice < 10);
                let before = model.insert((hash, key.clone()), latest);
                let found = slots.find(hash, &key).map(|place| slots.at(place));
                assert_eq!(found.map(|slot| std::mem::replace(&mut slot.latest, latest)), before);
                if before.is_none() {
                    slots.insert(hash, &key, latest);
                }
                if dice == 0 {
                    slots.retain(|latest| !latest.is_delete());
                    model.retain(|_, latest| !latest.is_delete());
                } else if dice == 1 {
                    slots.sort_by_age();
                    assert!(slots.iter().is_sorted_by_key(|slot| slot.latest.offset()));
                }
            }

            let mut held = Vec::new();
            for index in 0..fragments {
                slots.fragment(index, fragments, |slot| {
                    assert_eq!(fragment_of(slot.hash, fragments), index);
                    held.push(((slot.hash, slots.key(slot).to_vec()), slot.latest));
                });
            }
            assert!(held.is_sorted_by_key(|((hash, _), _)| *hash));
            assert_eq!((held.len(), slots.count()), (model.len(), model.len()));
            assert_eq!(slots.key_bytes(), model.keys().map(|(_, key)| key.len()).sum());
            assert_eq!(BTreeMap::from_iter(held), model);
        }
    }
}
