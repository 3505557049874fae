//! How much of an index is about this log, and not about a copy that has forked from it.

use race_logfile::{Offset, RawItem, Result, Survey};

use crate::{Block, tree::Tree};

/// A larger block is believed if the timelines agree, so that not every query reads its huge entry.
const MOST_CHECKED_BYTES: u32 = 4 << 20;

/// The end of the blocks that are true of `log`. The timelines say where a copy forked. Format 1 has
/// none, and a status can be lost or be the copy's, so the last block is checked against its entries.
pub fn shared_end(tree: &mut Tree, log: &Survey) -> Result<Offset> {
    let timeline = tree.timeline;
    let fork = log.ancestry().shared_with(timeline);
    let (count, _) = tree.find(0, |block| block.end <= fork.min(log.end()));
    let is_vouched_for = |block: &Block| {
        let start_byte = if block.start.part == block.end.part { block.start.byte } else { 0 };
        block.end.byte - start_byte > MOST_CHECKED_BYTES && log.ancestry().contains(timeline)
    };
    Ok(match (0..count).rev().find_map(|number| tree.get(0, number)) {
        Some(last) if is_vouched_for(&last) || describes(&last, log)? => last.end,
        _ => Offset::ZERO,
    })
}

/// Whether the block agrees with the log's entries, or with those that damage has left.
fn describes(block: &Block, log: &Survey) -> Result<bool> {
    let mut reader = log.reader();
    reader.skip_payloads();
    reader.seek(block.start.max(log.start())..block.end);
    let (mut rebuilt, mut is_whole) = (Block::FIRST, block.start >= log.start());
    loop {
        match reader.next()? {
            Some(RawItem::Entry(offset, entry)) if block.accounts_for(offset, entry) => {
                rebuilt.add(offset, entry);
            }
            Some(RawItem::Gap(_)) => is_whole = false,
            None => {
                let extent = |block: &Block| (block.end, block.times, block.keyed_times);
                return Ok(!is_whole || extent(&rebuilt) == extent(block));
            }
            Some(RawItem::Entry(..)) => return Ok(false),
        }
    }
}
