//! Which of the base's puts and deletes some state still needs. With this in memory, a fold
//! touches only the keys that it meets.
//!
//! A key has one *settled* version: its last one that is stamped up to the horizon. Versions that
//! are stamped *ahead* of the horizon follow it, and each is the answer for some time, unless a
//! later one has an earlier stamp. All others are dead, though they stay in their run until it is
//! rewritten. That is harmless, since replaying the base passes through them to the right answer.

use std::collections::{BTreeSet, HashMap};
use std::hash::{BuildHasherDefault, Hash, Hasher};

use race_logfile::RawEntry;
use race_logfile::base::{BaseRun, stub_offset};

use crate::{LogId, Offset, Time, Type};

/// How many versions of a key may be stamped ahead. Beyond that the first and the last are kept,
/// with a stub for those between.
const MOST_AHEAD: usize = 3;

/// A type, and 96 bits of a key's hash. Among a billion keys, two have the same with a chance of
/// one in 10^11, and the log's seed keeps that so for keys that are chosen.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct KeyId(u64, u32, Type);

impl Hash for KeyId {
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write_u64(self.0 ^ u64::from(self.2.0).wrapping_mul(0x9E37_79B9_7F4A_7C15));
    }
}

/// Passes on a word that is a hash already.
#[derive(Default)]
struct Prehashed(u64);

impl Hasher for Prehashed {
    fn write(&mut self, _: &[u8]) {
        unreachable!("a key's id is one word");
    }

    fn write_u64(&mut self, word: u64) {
        self.0 = word;
    }

    fn finish(&self) -> u64 {
        self.0
    }
}

type ByKey<T> = HashMap<KeyId, T, BuildHasherDefault<Prehashed>>;

/// A put or a delete. The default is none.
#[derive(Clone, Copy, Default)]
pub struct KeptVersion {
    pub offset: Offset,
    /// What it takes in a run, which is even, plus one for a delete.
    size_and_delete: u32,
}

impl KeptVersion {
    pub fn size_bytes(self) -> u64 {
        u64::from(self.size_and_delete & !1)
    }

    fn is_delete(self) -> bool {
        self.size_and_delete & 1 != 0
    }
}

#[derive(Clone, Copy, Default)]
struct KeyVersions {
    settled: KeptVersion,
    /// How many entries with this key the runs and the expiring parts hold, dead ones too.
    copies: u32,
}

impl KeyVersions {
    fn settle(&mut self, version: KeptVersion, mut note: impl FnMut(Loss)) {
        note(Loss::Dead(std::mem::replace(&mut self.settled, version)));
        self.spent().into_iter().for_each(|delete| note(Loss::Spent(delete)));
    }

    /// The settled version, if it is a delete with nothing left to delete.
    fn spent(self) -> Option<KeptVersion> {
        (self.copies == 1 && self.settled.is_delete()).then_some(self.settled)
    }
}

#[derive(Clone, Copy)]
struct VersionAhead {
    version: KeptVersion,
    time: Time,
    /// It is a stub that no run has yet.
    is_planned: bool,
}

/// What has become of a version that lies in a run.
pub enum Loss {
    /// No state needs it.
    Dead(KeptVersion),
    /// It is a delete that only a cursor may need.
    Spent(KeptVersion),
    /// That holds no longer.
    Unspent(KeptVersion),
}

/// What to do with an entry that is being copied into a run.
#[derive(Default)]
pub struct EntryFate {
    /// A stub with this stamp goes before it.
    pub stub: Option<Time>,
    /// Some state needs it.
    pub is_needed: bool,
    /// It is a delete that only a cursor may need.
    pub is_spent: bool,
    /// Its going has left this later delete spent.
    pub frees: Option<KeptVersion>,
}

pub struct Versions {
    seed: u64,
    keys: ByKey<KeyVersions>,
    /// In log order, and so with rising stamps.
    ahead: ByKey<Vec<VersionAhead>>,
    /// The first stamp of each of those.
    due: BTreeSet<(Time, KeyId)>,
}

impl Versions {
    pub fn new(id: LogId) -> Self {
        let (keys, ahead, due) = Default::default();
        Self { seed: id.seed(), keys, ahead, due }
    }

    fn id(&self, entry: RawEntry<'_>) -> KeyId {
        let hash = xxhash_rust::xxh3::xxh3_128_with_seed(entry.key.unwrap_or_default(), self.seed);
        KeyId(hash as u64, (hash >> 64) as u32, entry.header.kind)
    }

    /// Brings the keys of `entries` into the processor's cache.
    pub fn warm<'a>(&self, entries: impl Iterator<Item = RawEntry<'a>>) {
        // Hashing comes first, so that the loop is short enough to run many lookups ahead.
        let ids: Vec<_> = entries.map(|entry| self.id(entry)).collect();
        let copies = ids.iter().map(|id| self.keys.get(id).map_or(0, |key| key.copies));
        std::hint::black_box(copies.fold(0, u32::wrapping_add));
    }

    /// Takes in the next put or delete. If it is stamped up to `bound`, it is settled.
    pub fn add(
        &mut self,
        offset: Offset,
        entry: RawEntry<'_>,
        bound: Time,
        mut note: impl FnMut(Loss),
    ) {
        let (id, time) = (self.id(entry), entry.header.time);
        let size_and_delete = BaseRun::bytes_for(entry) | u32::from(entry.header.is_delete());
        let version = KeptVersion { offset, size_and_delete };
        let key = self.keys.entry(id).or_default();
        key.spent().into_iter().for_each(|delete| note(Loss::Unspent(delete)));
        key.copies += 1;
        if let Some(ahead) = self.ahead.get_mut(&id) {
            let first = ahead[0].time;
            let superseded = ahead.partition_point(|earlier| earlier.time < time);
            ahead.drain(superseded..).for_each(|dead| note(Loss::Dead(dead.version)));
            if ahead.is_empty() {
                self.ahead.remove(&id);
                self.due.remove(&(first, id));
            }
        }
        if time <= bound {
            key.settle(version, note);
        } else {
            let ahead = self.ahead.entry(id).or_insert_with(|| Vec::with_capacity(1));
            self.due.extend(ahead.is_empty().then_some((time, id)));
            ahead.push(VersionAhead { version, time, is_planned: false });
        }
    }

    /// Settles the versions whose time has come, which must precede any [`add`](Self::add) with
    /// this `bound`. Returns the latest of their stamps: the state before it is no longer known.
    pub fn settle(&mut self, bound: Time, mut note: impl FnMut(Loss)) -> Time {
        let mut latest = Time::MIN;
        while let Some(&(time, id)) = self.due.first().filter(|(time, _)| *time <= bound) {
            self.due.pop_first();
            latest = time;
            let Some(mut ahead) = self.ahead.remove(&id) else { continue };
            self.keys.entry(id).or_default().settle(ahead.remove(0).version, &mut note);
            if let Some(next) = ahead.first() {
                self.due.insert((next.time, id));
                self.ahead.insert(id, ahead);
            }
        }
        latest
    }

    /// Bounds the versions of the key whose `entry` has just been added. That entry must then be
    /// [copied](Self::fate_of), before any run is rewritten without the versions that die here.
    pub fn thin(&mut self, entry: RawEntry<'_>, mut note: impl FnMut(Loss)) {
        let id = self.id(entry);
        let Some(ahead) = self.ahead.get_mut(&id).filter(|ahead| ahead.len() > MOST_AHEAD) else {
            return;
        };
        let between = MOST_AHEAD - 2..ahead.len() - 1;
        let version = KeptVersion {
            offset: stub_offset(ahead[between.end].version.offset),
            size_and_delete: BaseRun::bytes_for(stub(entry, Time::MIN)),
        };
        let stub = VersionAhead { version, time: ahead[between.start].time, is_planned: true };
        ahead.splice(between, [stub]).for_each(|dead| note(Loss::Dead(dead.version)));
    }

    /// Decides on an entry that was added earlier, and forgets it unless it is to be kept.
    pub fn fate_of(&mut self, offset: Offset, entry: RawEntry<'_>, cursors: Offset) -> EntryFate {
        let (id, mut fate) = (self.id(entry), EntryFate::default());
        // A read that failed once may succeed now.
        let Some(key) = self.keys.get_mut(&id) else {
            return EntryFate { is_needed: true, ..fate };
        };
        for ahead in self.ahead.get_mut(&id).into_iter().flatten() {
            fate.is_needed |= ahead.version.offset == offset;
            if ahead.is_planned && ahead.version.offset == stub_offset(offset) {
                (fate.stub, ahead.is_planned) = (Some(ahead.time), false);
                key.copies += 1;
            }
        }
        if key.settled.offset == offset {
            fate.is_spent = key.spent().is_some();
            fate.is_needed = !fate.is_spent || offset >= cursors;
            if !fate.is_needed {
                self.keys.remove(&id);
            }
        } else if !fate.is_needed {
            key.copies = key.copies.saturating_sub(1);
            fate.frees = key.spent();
        }
        fate
    }
}

/// The stub with the stamp `time`, for the key of `entry`.
pub fn stub(entry: RawEntry<'_>, time: Time) -> RawEntry<'_> {
    RawEntry::keyed(entry.header.kind, time, entry.key.unwrap_or_default(), Some(&[]))
}
