//! A second copy of a packed part's declarations. Nearly all of them lie in its first block, and
//! damage there must not take the meaning from the entries of all other blocks.
//!
//! The copies are blocks of mere bytes beyond the plain part's end, which hold pairs:
//!
//! ```text
//! start u32 | length u32 | the entry, as the plain part has it there
//! ```

use race_pack::MAX_BLOCK_BYTES;
use zerocopy::{FromBytes, IntoBytes};

pub const MAX_SPARE_BLOCKS: usize = 8;

/// The blocks of copies, before they are packed or after they are unpacked.
#[derive(Default)]
pub struct SpareDeclarations(pub Vec<Vec<u8>>);

impl SpareDeclarations {
    /// Keeps the entry that lies at `start`, if there is room.
    pub fn keep(&mut self, start: u32, entry: &[u8]) {
        let head = [start, entry.len() as u32];
        let fits =
            |block: &Vec<u8>| block.len() + size_of_val(&head) + entry.len() <= MAX_BLOCK_BYTES;
        if !self.0.last().is_some_and(fits) && fits(&Vec::new()) && self.0.len() < MAX_SPARE_BLOCKS
        {
            self.0.push(Vec::new());
        }
        if let Some(block) = self.0.last_mut().filter(|block| fits(block)) {
            block.extend(head.as_bytes().iter().chain(entry));
        }
    }

    /// Writes what the copies have of `lost`, which stands for the plain part from `position` on.
    pub fn restore(&self, lost: &mut [u8], position: usize) {
        for mut pairs in self.0.iter().map(Vec::as_slice) {
            while let Ok(([start, length], rest)) = <[u32; 2]>::read_from_prefix(pairs)
                && let Some((entry, rest)) = rest.split_at_checked(length as usize)
            {
                let start = start as usize;
                let (from, to) =
                    (start.max(position), (start + entry.len()).min(position + lost.len()));
                if from < to {
                    lost[from - position..to - position]
                        .copy_from_slice(&entry[from - start..to - start]);
                }
                pairs = rest;
            }
        }
    }
}
