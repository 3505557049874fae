//! The keyed state in memory: for each type and key, the offset of the latest entry.

use std::collections::BTreeMap;

use race_logfile::{Gap, GapCause, LogId, Offset, RawEntry, Type};

use crate::format::{Latest, hash};
use crate::table::KeyTable;

/// The offsets of the latest entries, and whether damage casts doubt on them.
pub struct Keys {
    pub(crate) seed: u64,
    pub(crate) tables: BTreeMap<Type, KeyTable>,
    pub(crate) doubt: Option<[Offset; 2]>,
}

impl Keys {
    /// The state of the log `id` before its first entry.
    pub fn new(id: LogId) -> Self {
        Self { seed: id.seed(), tables: BTreeMap::new(), doubt: None }
    }

    /// Takes in the next entry. Only puts, deletes and records of damage or a crash make a difference.
    #[inline(always)]
    pub fn observe(&mut self, offset: Offset, entry: RawEntry<'_>) {
        if let Some(key) = entry.key.filter(|_| entry.header.changes_state()) {
            self.apply(entry.header.kind, key, offset, entry.header.is_delete());
        } else if let Some(gap) = entry.gap(None) {
            if gap.is_damage() {
                self.cast_doubt([offset, offset.plus(entry.header.size_bytes())]);
            } else if gap.is_of_crash() {
                // As a key of its own, it is carried on by snapshots and the base like any other.
                self.apply(Type::GAP, &offset.to_bits().to_le_bytes(), offset, false);
            }
        }
    }

    #[inline(never)]
    fn apply(&mut self, kind: Type, key: &[u8], offset: Offset, deleted: bool) {
        let table = self.tables.entry(kind).or_default();
        table.apply(hash(self.seed, key), key, Latest::new(offset, deleted));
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
    pub fn doubt(&self) -> Option<Gap> {
        self.doubt.map(|[from, to]| Gap::between(GapCause::Damaged, from, to))
    }

    /// The type and the latest entry's offset of each live key, in no particular order.
    pub fn live(&self) -> impl Iterator<Item = (Type, Offset)> {
        let tables = self.tables.range(..Type::GAP);
        tables.flat_map(|(&kind, table)| table.live().map(move |offset| (kind, offset)))
    }

    /// The offsets of the gaps that crashes left, in no particular order.
    pub fn crashes(&self) -> impl Iterator<Item = Offset> {
        self.tables.get(&Type::GAP).into_iter().flat_map(KeyTable::live)
    }
}
