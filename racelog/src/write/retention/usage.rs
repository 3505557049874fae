//! How much of each run is still of use, and so which run is worth rewriting.

use std::collections::BTreeMap;

use race_logfile::base::BaseRun;

use super::versions::Loss;
use crate::{Offset, Type};

/// A run, and what is known of its entries.
#[derive(Default)]
pub struct RunUsage {
    pub run: BaseRun,
    /// All its entries but the declarations, which come and go with those that need them.
    pub entry_bytes: u64,
    dead_bytes: u64,
    /// Its deletes that only a cursor may need.
    pub spent_bytes: u64,
    /// A digest of its last declaration of each type.
    pub declared: BTreeMap<Type, u128>,
}

impl RunUsage {
    pub fn new(run: BaseRun) -> Self {
        Self { run, ..Self::default() }
    }
}

/// The base's runs, in log order.
pub struct BaseUsage {
    pub runs: Vec<RunUsage>,
    /// They hold nothing from here on.
    pub end: Offset,
}

/// What a rewrite of one run would do.
#[derive(Clone, Copy)]
pub struct Rewrite {
    pub index: usize,
    pub copied_bytes: u64,
    pub freed_bytes: u64,
}

impl Rewrite {
    /// Whether it frees a byte for each `copied` that it copies.
    pub fn frees_one_in(&self, copied: u64) -> bool {
        self.freed_bytes > 0 && self.freed_bytes.saturating_mul(copied) >= self.copied_bytes
    }
}

impl BaseUsage {
    /// Books a loss to the run that holds the version, if one does.
    pub fn note(&mut self, loss: Loss) {
        let (Loss::Dead(version) | Loss::Spent(version) | Loss::Unspent(version)) = loss;
        let after = self.runs.partition_point(|usage| usage.run.first <= version.offset);
        let Some(usage) = self.runs[..after].last_mut().filter(|_| version.offset < self.end)
        else {
            return;
        };
        let size_bytes = version.size_bytes();
        match loss {
            Loss::Dead(_) => usage.dead_bytes += size_bytes,
            Loss::Spent(_) => usage.spent_bytes += size_bytes,
            Loss::Unspent(_) => usage.spent_bytes = usage.spent_bytes.saturating_sub(size_bytes),
        }
    }

    /// All offsets in the run at `index` lie before this.
    pub fn end_of(&self, index: usize) -> Offset {
        self.runs.get(index + 1).map_or(self.end, |next| next.run.first)
    }

    /// The rewrite that frees most for what it copies, when all cursors have reached `cursors`.
    pub fn best_rewrite(&self, cursors: Offset) -> Option<Rewrite> {
        let rewrites = self.runs.iter().enumerate().map(|(index, usage)| {
            let passed_bytes = if self.end_of(index) <= cursors { usage.spent_bytes } else { 0 };
            let freed_bytes = (usage.dead_bytes + passed_bytes).min(usage.entry_bytes);
            Rewrite { index, copied_bytes: usage.entry_bytes - freed_bytes, freed_bytes }
        });
        let gain =
            |rewrite: &Rewrite| rewrite.freed_bytes as f64 / (rewrite.copied_bytes + 1) as f64;
        rewrites.max_by(|a, b| gain(a).total_cmp(&gain(b)))
    }

    /// A small run that the one before it has ample room for. Moving those bounds the number of runs.
    pub fn straggler(&self, full_bytes: u64) -> Option<usize> {
        let size = |index: usize| self.runs[index].run.body_bytes;
        (1..self.runs.len()).find(|&at| size(at) < full_bytes / 8 && size(at - 1) < full_bytes / 2)
    }

    /// What the deletes take that are kept for a cursor at `cursors`.
    pub fn held_delete_bytes(&self, cursors: Offset) -> u64 {
        let held = self.runs.iter().enumerate().filter(|&(index, _)| self.end_of(index) > cursors);
        held.map(|(_, usage)| usage.spent_bytes).sum()
    }
}
