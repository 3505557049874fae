//! Builds the index from the entries as they are written. It has no thread of its own.

use std::ops::Range;

use race_logfile::layout::{INDEX_NAME, scratch_name};
use race_logfile::{Directory, LogId, Offset, RawEntry, Result, Stretch, Survey, TimelineId, Type};

use crate::{Block, descent::shared_end, tree::Tree};

const BLOCK_BYTES: u32 = 256 << 10;
/// Opening checks this many of the newest blocks, 16 GiB of log, so that its cost has a bound.
const CHECKED_BLOCKS: u64 = 1 << 16;
/// Blocks are written this many at a time, or with a snapshot.
const BLOCKS_PER_WRITE: usize = 4;
/// While the disk refuses them, this many blocks wait. Further ones are joined to the last.
const MOST_WAITING_BLOCKS: usize = 1 << 12;
/// How many blocks one step of a compaction copies.
const BLOCKS_PER_STEP: u64 = 1 << 10;

/// The writing side of the index. Once it is open it reports no errors, since the log must not
/// suffer for its index: what it cannot write, readers do without, and the next writer adds.
pub struct IndexWriter {
    dir: Directory,
    tree: Tree,
    /// The block that is filling, and where it is full.
    open: Block,
    full_at: Offset,
    /// Complete blocks that are not in the file yet.
    waiting: Vec<Block>,
    is_due: bool,
    /// The file that will replace this one, and the next block to copy to it.
    compaction: Option<(Tree, u64)>,
}

impl IndexWriter {
    /// Up to where the index in the directory of `log` is true of it.
    pub fn believable_end(log: &Survey) -> Result<Offset> {
        let tree = Tree::open(log.dir().open(INDEX_NAME)?, log.id())?;
        tree.map_or(Ok(Offset::ZERO), |mut tree| shared_end(&mut tree, log))
    }

    /// Opens the index as that of `timeline`, and keeps what is sound of it up to `end`. The
    /// caller then shows it the entries from [`end`](Self::end) on.
    pub fn open(dir: &Directory, id: LogId, timeline: TimelineId, end: Offset) -> Result<Self> {
        let found = Tree::open(dir.open_to_write(INDEX_NAME)?, id)?;
        let mut tree = found.map_or_else(|| Tree::create(dir, INDEX_NAME, id, timeline), Ok)?;
        let mut sound = tree.count;
        // If even the oldest of the checked blocks is bad, older ones may be too, so all are checked.
        for first in [tree.count.saturating_sub(CHECKED_BLOCKS), 0] {
            let is_bad =
                |&number: &u64| tree.get_with_parents(number).is_none_or(|block| block.end > end);
            sound = (first..sound).find(is_bad).unwrap_or(sound);
            if sound > first {
                break;
            }
        }
        tree.keep(sound)?;
        dir.remove(&scratch_name(INDEX_NAME))?;
        let last = tree.count.checked_sub(1).and_then(|last| tree.get(0, last));
        if last.is_none() {
            tree.keep(0)?;
        }
        tree.set_timeline(timeline)?;
        let open = last.unwrap_or(Block::FIRST).next();
        let (dir, full_at) = (dir.clone(), Offset::ZERO);
        Ok(Self { dir, tree, open, full_at, waiting: vec![], is_due: false, compaction: None })
    }

    /// Says that the entries that follow are those of another timeline.
    pub fn set_timeline(&mut self, timeline: TimelineId) -> Result<()> {
        self.tree.set_timeline(timeline)
    }

    /// The end of the last entry that the index has seen.
    pub fn end(&self) -> Offset {
        self.open.end
    }

    /// The last whole snapshot that it has seen.
    pub fn last_snapshot(&self) -> Option<Offset> {
        self.open.snapshot.link()
    }

    /// Takes in the next entry.
    #[inline(always)]
    pub fn observe(&mut self, offset: Offset, entry: RawEntry<'_>) {
        // A reader that skips a block must not skip half of a batch.
        if !entry.header.continues() {
            self.reach(offset);
        }
        self.open.add(offset, entry);
        if entry.header.kind == Type::WHOLE_SNAPSHOT {
            self.end_block();
            self.is_due = true;
        }
    }

    /// Takes in the next entries.
    pub fn observe_stretch(&mut self, stretch: &Stretch<'_>) {
        // A stretch cannot be split, so it goes where most of it belongs.
        let Range { start, end } = stretch.range;
        self.reach(start.plus((end.byte - start.byte) / 2));
        self.full_at = self.full_at.min(start.plus(BLOCK_BYTES));
        self.open.times.cover(stretch.times);
        self.open.keyed_times.cover(stretch.keyed_times);
        self.open.end = end;
    }

    #[inline(always)]
    fn reach(&mut self, offset: Offset) {
        if offset.to_bits() >= self.full_at.to_bits() {
            self.end_block();
            self.full_at = offset.plus(BLOCK_BYTES);
        }
    }

    /// Takes in damage that reaches to `end`.
    pub fn observe_damage(&mut self, end: Offset) {
        self.open.add_unknown(end);
    }

    #[cold]
    fn end_block(&mut self) {
        if self.open.start < self.open.end {
            let is_crowded = self.waiting.len() >= MOST_WAITING_BLOCKS;
            match self.waiting.last_mut().filter(|_| is_crowded) {
                Some(last) => *last = last.joined(&self.open),
                None => self.waiting.push(self.open),
            }
        }
        (self.open, self.full_at) = (self.open.next(), Offset::ZERO);
    }

    /// Says that the log is written up to `end`, so that blocks before it may be.
    pub fn written(&mut self, end: Offset) {
        let ready = self.waiting.partition_point(|block| block.end <= end);
        let is_due = ready >= BLOCKS_PER_WRITE || self.is_due && ready > 0;
        if is_due && self.tree.append(&self.waiting[..ready]).is_ok() {
            self.waiting.drain(..ready);
            self.is_due &= !self.waiting.is_empty();
        }
        if self.compaction.is_some() && self.compact_a_little().is_none() {
            self.compaction = None;
            let _ = self.dir.remove(&scratch_name(INDEX_NAME));
        }
    }

    /// Writes all that is left. The log is written up to the last entry that was observed.
    pub fn finish(&mut self) {
        self.end_block();
        self.is_due = true;
        self.written(Offset::MAX);
        while self.compaction.is_some() {
            self.written(Offset::MAX);
        }
    }

    /// Says that the log before `start` has expired. Once that is most of the index, the rest is
    /// copied to a new file, a little with each write.
    pub fn expire(&mut self, start: Offset) {
        let (expired, _) = self.tree.find(0, |block| block.end <= start);
        if self.compaction.is_none() && expired >= (self.tree.count / 2).max(64) {
            let Tree { id, timeline, .. } = self.tree;
            let tree = Tree::create(&self.dir, &scratch_name(INDEX_NAME), id, timeline);
            self.compaction = tree.ok().map(|tree| (tree, expired));
        }
    }

    fn compact_a_little(&mut self) -> Option<()> {
        let (mut new, from) = self.compaction.take()?;
        let until = self.tree.count.min(from + BLOCKS_PER_STEP);
        let blocks: Option<Vec<_>> = (from..until).map(|number| self.tree.get(0, number)).collect();
        new.append(&blocks?).ok()?;
        if until < self.tree.count {
            self.compaction = Some((new, until));
        } else {
            self.dir.rename(&scratch_name(INDEX_NAME), INDEX_NAME).ok()?;
            self.tree = new;
        }
        Some(())
    }
}
