//! The keyed state in memory: for each type and key, the offset of the latest entry.

use std::collections::BTreeMap;

use race_logfile::{LogId, Offset, RawEntry, Type};

use crate::format::{Latest, hash};
use crate::table::KeyTable;

/// The offsets of the latest entries, and whether damage casts doubt on them.
pub struct Keys {
    pub(crate) seed: u64,
    pub(crate) tables: BTreeMap<Type, KeyTable>,
    pub(crate) doubt: Option<[Offset; 2]>,
    /// The keys lie over others, which their deletes must hide.
    pub(crate) keeps_deletes: bool,
}

impl Keys {
    /// The state of the log `id` before its first entry.
    pub fn new(id: LogId) -> Self {
        Self { seed: id.seed(), tables: BTreeMap::new(), doubt: None, keeps_deletes: false }
    }

    /// Takes in the next entry. Only puts, deletes and records of damage or a crash make a difference.
    #[inline(always)]
    pub fn observe(&mut self, offset: Offset, entry: RawEntry<'_>) {
        if let Some(key) = entry.key.filter(|_| entry.header.changes_state()) {
            self.apply(entry.header.kind, key, offset, entry.header.is_delete());
        } else if let Some(gap) = entry.gap(None) {
            if gap.is_damage() {
                self.cast_doubt([offset, offset.plus(entry.header.size_bytes())]);
            } else if gap.is_carried_on() {
                // As a key of its own, it is carried on by snapshots and the base like any other.
                self.apply(Type::GAP, &offset.to_bits().to_le_bytes(), offset, false);
            }
        }
    }

    #[inline(never)]
    fn apply(&mut self, kind: Type, key: &[u8], offset: Offset, deleted: bool) {
        let table = self.tables.entry(kind).or_default();
        let (hash, latest) = (hash(self.seed, key), Latest::new(offset, deleted));
        if self.keeps_deletes {
            return table.lay_over(hash, key, latest);
        }
        table.apply(hash, key, latest);
        if deleted {
            table.shed();
        }
    }

    /// Notes that puts or deletes between two offsets may have been lost.
    pub fn cast_doubt(&mut self, [from, to]: [Offset; 2]) {
        let [first, last] = self.doubt.unwrap_or([from, to]);
        self.doubt = Some([first.min(from), last.max(to)]);
    }

    /// The range of the log in which puts or deletes may have been lost.
    pub fn doubt(&self) -> Option<[Offset; 2]> {
        self.doubt
    }

    /// How many keys it holds, some of which may be deleted.
    pub fn count(&self) -> u64 {
        self.tables.values().map(|table| table.slots.count() as u64).sum()
    }

    /// The offset of a key's latest entry, if the key is live.
    pub fn latest(&self, kind: Type, key: &[u8]) -> Option<Offset> {
        let slots = &self.tables.get(&kind).filter(|table| table.slots.count() > 0)?.slots;
        let latest = slots.iter().nth(slots.find(hash(self.seed, key), key)?)?.latest;
        (!latest.is_delete()).then(|| latest.offset())
    }

    /// Gives a key another latest entry, or none.
    pub fn set_latest(&mut self, kind: Type, key: &[u8], latest: Option<Offset>) {
        self.apply(kind, key, latest.unwrap_or_default(), latest.is_none());
    }

    /// The type and the latest entry's offset of each live key, in no particular order.
    pub fn live(&self) -> impl Iterator<Item = (Type, Offset)> {
        let tables = self.tables.range(..Type::GAP);
        tables.flat_map(|(&kind, table)| table.live().map(move |offset| (kind, offset)))
    }

    /// Whether the same entries are live in both.
    pub fn agree(&self, other: &Self) -> bool {
        let [own, others] = [self, other].map(|keys| {
            let mut live: Vec<_> = keys.live().collect();
            live.sort_unstable();
            live
        });
        own == others
    }

    /// The offsets of the gaps that crashes left, in no particular order.
    pub fn crashes(&self) -> impl Iterator<Item = Offset> {
        self.tables.get(&Type::GAP).into_iter().flat_map(KeyTable::live)
    }
}
