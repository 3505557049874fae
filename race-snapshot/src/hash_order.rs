//! A hash table of places that keeps them in the order of their hashes, which is a run's order.
//!
//! A hash's *home* is the hash scaled to the table's size. Its bucket lies there or as soon after as
//! the order allows, and the table's end gives way instead of wrapping round. So a fragment of a
//! run is a slice of the table, already sorted, and growing is one pass that looks at no key.

use race_logfile::prefetch;

use crate::format::fragment_of;

/// Nearly all hashes lie this close to their homes: a cache line's worth.
const REACH: usize = 8;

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
}

impl HashOrder {
    /// Makes room for `count` places in all.
    pub fn reserve(&mut self, count: usize) {
        let needed = count + count.div_ceil(2);
        if needed > self.homes {
            let homes = needed.max(self.homes + self.homes / 2);
            let old = std::mem::replace(
                self,
                Self { buckets: vec![Bucket::VACANT; homes + REACH], homes },
            );
            old.buckets
                .into_iter()
                .filter(|&bucket| bucket != Bucket::VACANT)
                .for_each(|bucket| self.add(bucket));
        }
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
        fragment_of(hash, self.homes)
    }

    /// Where the hashes begin that are not less than this one.
    #[inline(always)]
    fn seek(&self, hash: u32) -> usize {
        let home = self.home(hash);
        home + self.buckets[home..].iter().take_while(|bucket| bucket.hash() < hash).count()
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
        let start = |index: usize| {
            let least_hash = ((index as u64) << 32).div_ceil(count as u64);
            u32::try_from(least_hash).map_or(self.buckets.len(), |hash| self.seek(hash))
        };
        let mut places = [0; 512];
        for buckets in self.buckets[start(index)..start(index + 1)].chunks(places.len()) {
            // A branch on each vacancy would be mispredicted half the time.
            let taken = buckets.iter().fold(0, |taken, &bucket| {
                places[taken] = bucket.place();
                taken + usize::from(bucket != Bucket::VACANT)
            });
            visit(&places[..taken]);
        }
    }
}
