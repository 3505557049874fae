//! Tells a reader where to read.

use std::ops::Range;

use race_logfile::{Directory, INDEX_NAME, LogId, Offset, Result, Survey};

use crate::{Block, descent::shared_end, tree::Tree};

/// Reads an index. Where it is unreadable, it has the log read in full.
pub struct Positioner {
    tree: Option<Tree>,
    /// The block and the offset where [`next_range`](Self::next_range) stopped, to go on from.
    resume: (u64, Offset),
}

impl Positioner {
    /// Opens as much of the index as is true of `log`. It fails only if the log cannot be read.
    pub fn of(log: &Survey) -> Result<Self> {
        let mut this = Self::open(log.dir(), log.id());
        // An index that was rebuilt has passed over what had expired by then.
        this.tree.take_if(|_| log.is_unfolded());
        if let Some(tree) = &mut this.tree {
            let end = shared_end(tree, log)?;
            tree.count = tree.find(0, |block| block.end <= end).0;
        }
        Ok(this)
    }

    /// Opens the index of the log `id` without checking it against the entries.
    pub fn open(dir: &Directory, id: LogId) -> Self {
        let tree = dir.open(INDEX_NAME).and_then(|file| Tree::open(file, id)).unwrap_or(None);
        Self { tree, resume: (0, Offset::ZERO) }
    }

    /// The next range from `at` on that must be read to meet all that is `wanted`. Beyond the
    /// index's reach it ends at [`Offset::MAX`]. A block must be wanted if any part of it is.
    pub fn next_range(&mut self, mut at: Offset, wanted: impl Fn(&Block) -> bool) -> Range<Offset> {
        let Some(tree) = &mut self.tree else { return at..Offset::MAX };
        let first = if at >= self.resume.1 { self.resume.0 } else { 0 };
        let (number, block) = tree.find(first, |block| {
            let passes = block.end <= at || block.start <= at && !wanted(block);
            at = if passes { at.max(block.end) } else { at };
            passes
        });
        self.resume = (number, at);
        at..block
            .map_or(Offset::MAX, |block| if block.start > at { block.start } else { block.end })
    }

    /// The last whole snapshot in a block that ends by `limit`.
    pub fn snapshot_before(&mut self, limit: Offset) -> Option<Offset> {
        let mut snapshot = Offset::ZERO;
        self.tree.as_mut()?.find(0, |block| {
            snapshot = if block.end <= limit { block.snapshot } else { snapshot };
            block.end <= limit
        });
        snapshot.link()
    }

    /// What the index knows of `range`, if its blocks cover just that, as they do whole parts.
    pub fn summary(&mut self, range: Range<Offset>) -> Option<Block> {
        let mut joined: Option<Block> = None;
        self.tree.as_mut()?.find(0, |block| {
            let at = joined.map_or(range.start, |joined| joined.end);
            let is_next = block.start == at && block.end <= range.end;
            if is_next {
                joined = Some(joined.map_or(*block, |joined| joined.joined(block)));
            }
            is_next || block.end <= range.start
        });
        joined.filter(|joined| joined.end == range.end)
    }

    /// The block that holds `offset`.
    pub fn block_at(&mut self, offset: Offset) -> Option<Block> {
        let (_, block) = self.tree.as_mut()?.find(0, |block| block.end <= offset);
        block.filter(|block| block.start <= offset)
    }

    /// How many blocks the file has room for. `None` if there is no index of this log.
    pub fn blocks(&self) -> Option<u64> {
        self.tree.as_ref().map(|tree| tree.count)
    }

    /// The block `number`, unless it or a record that it completes is damaged.
    pub fn block(&mut self, number: u64) -> Option<Block> {
        self.tree.as_mut().filter(|tree| number < tree.count)?.get_with_parents(number)
    }
}
