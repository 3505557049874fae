//! A hash table of places that keeps them in the order of their hashes, which is a run's order.
//!
//! A hash's *home* is the hash scaled to the table's size. Its bucket lies there or as soon after as
//! the order allows, and the table's end gives way instead of wrapping round. So a fragment of a
//! run is a slice of the table, already sorted.
//!
//! The table grows in place, a little with each new key, so that the logger never stops for it.
//! First it gets longer. Then the hashes move to their new homes, the greatest first, since each
//! moves towards the end. They are in order all the while.

use std::ops::Range;

use race_logfile::prefetch;

use crate::format::{fragment_of, fragment_start};
use crate::growth::skip_copied_sizes;

/// Nearly all hashes lie this close to their homes: a cache line's worth.
const REACH: usize = 8;
/// One step of growth adds or moves this many buckets, and is taken once for this many new places.
const BUCKETS_PER_STEP: usize = 1024;
const PLACES_PER_STEP: usize = 32;
/// Just above the greatest hash.
const HASHES: u64 = 1 << 32;

/// A hash above a place, so that buckets order as their hashes do.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Bucket(u64);

impl Bucket {
    const VACANT: Self = Self(u64::MAX);

    #[inline(always)]
    fn new(hash: u32, place: u32) -> Self {
        Self(u64::from(hash) << 32 | u64::from(place))
    }

    #[inline(always)]
    fn hash(self) -> u32 {
        (self.0 >> 32) as u32
    }

    #[inline(always)]
    fn place(self) -> usize {
        self.0 as u32 as usize
    }
}

#[derive(Default)]
pub struct HashOrder {
    /// None at first. Then `homes + REACH`, and any that ran over the end.
    buckets: Vec<Bucket>,
    homes: usize,
    /// The hashes below this one have yet to move, and their homes are among `old_homes`.
    moved_from: u64,
    old_homes: usize,
}

impl HashOrder {
    /// Makes room for `count` places in all.
    pub fn reserve(&mut self, count: usize) {
        let needed = count + count.div_ceil(2);
        if needed > self.homes {
            while self.moved_from > 0 {
                self.grow_a_little();
            }
            (self.old_homes, self.moved_from) = (self.homes, HASHES);
            self.homes = needed.max(self.homes + self.homes / 2);
            let more = (self.homes + REACH).saturating_sub(self.buckets.len());
            skip_copied_sizes(&mut self.buckets, more);
            self.buckets.reserve_exact(more);
        }
        // The steps keep ahead of places that come one by one. Many at once must wait for the end.
        let mut is_due = count.is_multiple_of(PLACES_PER_STEP);
        while self.moved_from > 0 && (std::mem::take(&mut is_due) || 4 * count > 3 * self.old_homes)
        {
            self.grow_a_little();
        }
    }

    #[cold]
    fn grow_a_little(&mut self) {
        if self.buckets.len() < self.homes + REACH {
            let size = (self.buckets.len() + BUCKETS_PER_STEP).min(self.homes + REACH);
            return self.buckets.resize(size, Bucket::VACANT);
        }
        let width = (BUCKETS_PER_STEP as u64 * HASHES).div_ceil(self.old_homes.max(1) as u64);
        let hashes = self.moved_from.saturating_sub(width)..self.moved_from;
        let range = self.range(hashes.clone());
        let moving = self.buckets[range.clone()].to_vec();
        self.buckets[range].fill(Bucket::VACANT);
        self.moved_from = hashes.start;
        moving
            .into_iter()
            .filter(|&bucket| bucket != Bucket::VACANT)
            .for_each(|bucket| self.add(bucket));
    }

    /// Adds a place, for which there is room.
    pub fn insert(&mut self, hash: u32, place: usize) {
        assert!(place < u32::MAX as usize, "a type has more than 4,294,967,295 keys");
        self.add(Bucket::new(hash, place as u32));
    }

    fn add(&mut self, mut bucket: Bucket) {
        let home = self.home(bucket.hash());
        for other in &mut self.buckets[home..] {
            (*other, bucket) = (bucket.min(*other), bucket.max(*other));
            if bucket == Bucket::VACANT {
                return;
            }
        }
        self.buckets.reserve_exact(1);
        self.buckets.push(bucket);
    }

    #[inline(always)]
    fn home(&self, hash: u32) -> usize {
        let has_moved = u64::from(hash) >= self.moved_from;
        fragment_of(hash, if has_moved { self.homes } else { self.old_homes })
    }

    /// Where the hashes begin that are not less than this one.
    #[inline(always)]
    fn seek(&self, hash: u32) -> usize {
        let home = self.home(hash);
        home + self.buckets[home..].iter().take_while(|bucket| bucket.hash() < hash).count()
    }

    /// The buckets that hold `hashes`, and the vacant ones between them.
    fn range(&self, hashes: Range<u64>) -> Range<usize> {
        if hashes.is_empty() {
            return 0..0;
        }
        let last = Bucket::new((hashes.end - 1) as u32, u32::MAX);
        let home = self.home(last.hash());
        let end = home + self.buckets[home..].iter().take_while(|&&bucket| bucket < last).count();
        self.seek(hashes.start as u32)..end
    }

    /// The places with this hash.
    #[inline(always)]
    pub fn places(&self, hash: u32) -> impl Iterator<Item = usize> {
        let is_match = move |bucket: &&Bucket| bucket.hash() == hash && **bucket != Bucket::VACANT;
        self.buckets[self.seek(hash)..].iter().take_while(is_match).map(|bucket| bucket.place())
    }

    /// Starts to fetch all that most [guesses](Self::guess) read.
    #[inline(always)]
    pub fn prefetch(&self, hash: u32) {
        let home = self.buckets.as_ptr().wrapping_add(self.home(hash));
        prefetch(home.cast());
        prefetch(home.wrapping_add(REACH / 2 - 1).cast());
    }

    /// Nearly always the first place with this hash, if there is one, and otherwise any number.
    /// No branch depends on the hash, so the processor can work on many guesses at once.
    #[inline(always)]
    pub fn guess(&self, hash: u32) -> usize {
        let Some(near) = self.buckets[self.home(hash)..].first_chunk::<REACH>() else { return 0 };
        let halve = |at, step| at + step * usize::from(near[at + step - 1] < Bucket::new(hash, 0));
        near[[4, 2, 1].into_iter().fold(0, halve)].place()
    }

    /// Visits the places whose hashes belong in one of `count` fragments: in order, some at a time.
    #[inline(always)]
    pub fn fragment(&self, index: usize, count: usize, mut visit: impl FnMut(&[usize])) {
        let [start, end] = [index, index + 1].map(|index| fragment_start(index, count));
        // While the table grows, much of it is vacant between the two.
        let middle = self.moved_from.clamp(start, end);
        let slices = [start..middle, middle..end].map(|hashes| &self.buckets[self.range(hashes)]);
        let mut places = [0; 512];
        for buckets in slices.into_iter().flat_map(|slice| slice.chunks(512)) {
            // A branch on each vacancy would be mispredicted half the time.
            let taken = buckets.iter().fold(0, |taken, &bucket| {
                places[taken] = bucket.place();
                taken + usize::from(bucket != Bucket::VACANT)
            });
            visit(&places[..taken]);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_grows_by_small_steps_and_is_whole_and_in_order_between_them() {
        let hash = |place: usize| match place % 1000 {
            0 => u32::MAX,
            1 => 0,
            _ => crate::format::hash(1, &place.to_le_bytes()),
        };
        let (mut order, mut looks_while_moving) = (HashOrder::default(), 0);
        for count in 1..=200_000 {
            let (size, moved_from) = (order.buckets.len(), order.moved_from);
            order.reserve(count);
            order.insert(hash(count - 1), count - 1);
            if order.old_homes > 20 * BUCKETS_PER_STEP {
                assert!(order.buckets.len() <= size + BUCKETS_PER_STEP + 1);
                assert!(moved_from.saturating_sub(order.moved_from) <= HASHES / 20);
            }
            if count % 1999 == 0 && order.moved_from > 0 {
                looks_while_moving += usize::from(order.moved_from < HASHES);
                assert!(
                    (0..count).all(|place| order.places(hash(place)).any(|found| found == place))
                );
                let mut places = Vec::new();
                (0..7).for_each(|index| order.fragment(index, 7, |some| places.extend(some)));
                assert!(places.len() == count && places.is_sorted_by_key(|&place| hash(place)));
            }
        }
        assert!(looks_while_moving >= 5, "{looks_while_moving}");
    }
}
