//! Columns and codecs: entries in, a block out, and back. `docs/format.md` gives the bytes.
//!
//! A block groups its entries by type, and cuts each group's payloads into columns by a
//! [`PayloadPlan`]. It describes itself, so unpacking needs no plan. This crate knows no files and
//! no checksums: it ignores an entry's checks, and unpacks them as zeros.
//!
//! Both directions keep their buffers from block to block, and soon allocate nothing. So a packer of low
//! priority does not hold the allocator's locks against the rest of its process.
//!
//! ```
//! use race_pack::{BlockPacker, BlockUnpacker, PayloadPlan, Portion};
//!
//! // Length and type, time, no key, and the payload.
//! let entry = |n: u64| [32 | 7 << 32, 1000 * n, 0, 5_000_000 + n].map(u64::to_le_bytes);
//! let entries: Vec<u8> = (0..1000).flat_map(entry).flatten().collect();
//!
//! let (mut packer, mut block) = (BlockPacker::default(), Vec::new());
//! packer.set_plan(7, Some(PayloadPlan::new(vec![Portion::Number(8)])));
//! packer.pack(&entries, &mut block);
//! assert!(block.len() < 64);
//!
//! let mut unpacked = vec![0; entries.len()];
//! BlockUnpacker::default().unpack(&block, &mut unpacked, |_| true).expect("the block is sound");
//! assert_eq!(unpacked, entries);
//! ```
#![forbid(unsafe_code)]

mod columns;
mod cutter;
mod entry;
mod numbers;
mod pack;
mod pieces;
mod plan;
#[cfg(test)]
mod tests;
mod transforms;
mod unpack;

pub use pack::BlockPacker;
pub use plan::{PayloadPlan, Portion};
pub use unpack::BlockUnpacker;

/// No block stands for more bytes of a part.
pub const MAX_BLOCK_BYTES: usize = 1 << 20;
/// Whatever a block holds, unpacking it allocates less than this.
pub const MAX_UNPACKING_BYTES: usize = 128 << 20;
