//! One type's state: its keys in memory, kept in step with the runs that describe them on the disk.

use race_logfile::{Change, Offset};

use crate::format::Latest;
use crate::runs::Runs;
use crate::slots::{Guesses, Slot, Slots};

#[derive(Default)]
pub struct Table {
    pub slots: Slots,
    pub runs: Runs,
    /// The slots whose latest entry is a delete.
    deleted: usize,
}

#[inline(always)]
fn overwrite(slot: &mut Slot, latest: Latest, runs: &mut Runs, deleted: &mut usize) {
    runs.note_change(slot);
    match (std::mem::replace(&mut slot.latest, latest).is_delete(), latest.is_delete()) {
        (false, true) => *deleted += 1,
        (true, false) => *deleted -= 1,
        _ => {}
    }
}

impl Table {
    /// Takes in one put or delete.
    #[inline(never)]
    pub fn apply(&mut self, hash: u32, key: &[u8], latest: Latest) {
        if let Some(slot) = self.slots.find(hash, key) {
            overwrite(slot, latest, &mut self.runs, &mut self.deleted);
        } else if !latest.is_delete() {
            self.runs.note_new_key();
            self.slots.insert(hash, key, latest);
        }
    }

    /// Takes in many, by quicker ways where their keys are known.
    #[inline(always)]
    pub fn apply_all(&mut self, seed: u64, mut changes: &[Change<'_>]) {
        let latest = |change: &Change<'_>| Latest::new(change.offset, change.is_delete);
        while let [change, rest @ ..] = changes
            && let Some(slot) = self.slots.follow(change.key)
        {
            overwrite(slot, latest(change), &mut self.runs, &mut self.deleted);
            changes = rest;
        }
        let mut guesses = Guesses::new();
        for changes in changes.chunks(guesses.capacity()) {
            self.slots.guess(seed, changes, &mut guesses);
            for (change, &(hash, guess)) in changes.iter().zip(&guesses) {
                match self.slots.confirm(guess, change.key) {
                    Some(slot) => {
                        overwrite(slot, latest(change), &mut self.runs, &mut self.deleted)
                    }
                    None => self.apply(hash, change.key, latest(change)),
                }
            }
        }
    }

    pub fn live(&self) -> impl Iterator<Item = Offset> {
        let latest = self.slots.iter().map(|slot| slot.latest);
        latest.filter(|latest| !latest.is_delete()).map(Latest::offset)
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
