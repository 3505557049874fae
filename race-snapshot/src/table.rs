//! One type's state: its keys in memory, kept in step with the runs that describe them on the disk.

use race_logfile::{Change, Offset};

use crate::format::Latest;
use crate::runs::Runs;
use crate::slots::{Guesses, KeySlots};

#[derive(Default)]
pub struct KeyTable {
    pub slots: KeySlots,
    pub runs: Runs,
    /// The slots whose latest entry is a delete.
    deleted: usize,
}

impl KeyTable {
    /// Takes in one put or delete.
    #[inline(never)]
    pub fn apply(&mut self, hash: u32, key: &[u8], latest: Latest) {
        if let Some(place) = self.slots.find(hash, key) {
            self.overwrite(place, latest);
        } else if !latest.is_delete() {
            self.runs.note_new_key();
            self.slots.insert(hash, key, latest);
        }
    }

    /// The same for a table that lies over others, or may come to: a delete is kept even if its key
    /// is not here.
    pub fn lay_over(&mut self, hash: u32, key: &[u8], latest: Latest) {
        if latest.is_delete() {
            self.apply(hash, key, Latest::new(latest.offset(), false));
        }
        self.apply(hash, key, latest);
    }

    /// Takes in many, by quicker ways where their keys are known.
    #[inline(always)]
    pub fn apply_all(&mut self, seed: u64, mut changes: &[Change<'_>]) {
        let latest = |change: &Change<'_>| Latest::new(change.offset, change.is_delete);
        while let [change, rest @ ..] = changes
            && let Some(place) = self.slots.follow(change.key)
        {
            self.overwrite(place, latest(change));
            changes = rest;
        }
        let mut guesses = Guesses::new();
        for changes in changes.chunks(guesses.capacity()) {
            self.slots.guess(seed, changes, &mut guesses);
            for (change, &(hash, guess)) in changes.iter().zip(&guesses) {
                if self.slots.is_at(guess, change.key) {
                    self.overwrite(guess, latest(change));
                } else {
                    self.apply(hash, change.key, latest(change));
                }
            }
        }
    }

    #[inline(always)]
    fn overwrite(&mut self, place: usize, latest: Latest) {
        let slot = self.slots.at(place);
        self.runs.note_change(slot, place);
        match (std::mem::replace(&mut slot.latest, latest).is_delete(), latest.is_delete()) {
            (false, true) => self.deleted += 1,
            (true, false) => self.deleted -= 1,
            _ => {}
        }
    }

    pub fn live(&self) -> impl Iterator<Item = Offset> {
        let latest = self.slots.iter().map(|slot| slot.latest);
        latest.filter(|latest| !latest.is_delete()).map(Latest::offset)
    }

    pub fn live_keys(&self) -> impl Iterator<Item = &[u8]> {
        self.slots.iter().filter(|slot| !slot.latest.is_delete()).map(|slot| self.slots.key(slot))
    }

    /// Forgets the deleted keys that no run holds, once they are many. No run may be frozen.
    pub fn purge(&mut self) {
        if let Some(cut) = self.runs.only_cut()
            && self.deleted > self.slots.count() / 4
        {
            self.forget_deleted(cut);
        }
    }

    /// Forgets all deleted keys, once they are most, and with them the runs that needed them. No
    /// run may be frozen.
    pub fn shed(&mut self) {
        if self.deleted > 1024 + self.slots.count() / 2 {
            self.forget_deleted(Offset::MAX);
            self.runs = Runs::none(self.slots.count());
        }
    }

    fn forget_deleted(&mut self, before: Offset) {
        let count = self.slots.count();
        self.slots.retain(|latest| !(latest.is_delete() && latest.is_before(before)));
        self.deleted -= count - self.slots.count();
    }
}
