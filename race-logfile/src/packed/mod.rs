//! A packed part: the same bytes at the same offsets, stored as blocks that unpack alone.
//!
//! ```text
//!  0          96
//!  | header   | frame, block | frame, block | … | table, its checksum | the header again |
//! ```
//!
//! The table only spares a walk along the frames, and either header does for both.

mod packer;
mod reading;
mod spares;
mod swap;

use race_pack::MAX_BLOCK_BYTES;
use zerocopy::{FromBytes, Immutable, IntoBytes};

pub use self::packer::{PartPacker, Planner};
pub(crate) use self::reading::BlockReader;
pub use self::reading::PackedPart;
pub use self::swap::PartSwap;
use crate::crc::{Crc, CrcInstruction};
use crate::file_header::{FRAME_BYTES, FileHeader};
use crate::{HEADER_BYTES, Header, Offset, PART_HEADER_BYTES, PartHeader, Salt};

const PACKED_HEADER_BYTES: u32 = (FRAME_BYTES + size_of::<PackedHeader>()) as u32;
const MAX_BLOCKS: usize = 1 << 16;
const MAX_STORED_BYTES: usize = 2 * MAX_BLOCK_BYTES;

#[derive(Clone, Copy, PartialEq, Eq, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
struct PackedHeader {
    part: PartHeader,
    /// The start of the plain part's header, which may be of an earlier format.
    plain_frame: [u8; FRAME_BYTES],
    /// The plain part's length.
    plain_bytes: u32,
    blocks: u32,
    table_position: u64,
}

impl FileHeader for PackedHeader {
    const MAGIC: [u8; 8] = PartHeader::MAGIC;
    const FEATURES: u16 = 1;
}

impl PackedHeader {
    /// Where the second header is.
    fn copy_position(&self) -> u64 {
        let table_bytes = u64::from(self.blocks) * size_of::<TableRow>() as u64;
        self.table_position.saturating_add(table_bytes + size_of::<u32>() as u64)
    }
}

/// Where a block begins in the plain part, and where its frame is in the file.
#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
struct TableRow {
    start: u32,
    position: u32,
}

/// What stands before each block.
#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
struct BlockFrame {
    start: u32,
    plain_bytes: u32,
    stored_bytes: u32,
    checksum: u32,
    /// It ties the frame to its place, so that a packed part within a payload is not taken for blocks.
    check: u32,
}

impl BlockFrame {
    const BYTES: usize = size_of::<Self>();

    fn check_at(&self, part: &PartHeader, position: u32) -> u32 {
        let place = part.id.seed() ^ Offset::new(part.number, position).to_bits();
        let Self { start, plain_bytes, stored_bytes, checksum, .. } = *self;
        let words =
            [start, plain_bytes, stored_bytes, checksum, place as u32, (place >> 32) as u32];
        Crc::of(words.as_bytes()).value()
    }

    /// The frame at the start of `bytes`, if it is sound and belongs at `position`.
    fn parse(bytes: &[u8], part: &PartHeader, position: u32) -> Option<Self> {
        Self::read_from_prefix(bytes).ok().map(|(frame, _)| frame).filter(|frame| {
            (1..=MAX_BLOCK_BYTES).contains(&(frame.plain_bytes as usize))
                && frame.stored_bytes as usize <= MAX_STORED_BYTES
                && (PART_HEADER_BYTES..u32::MAX - MAX_BLOCK_BYTES as u32).contains(&frame.start)
                && frame.check == frame.check_at(part, position)
        })
    }

    fn end(&self) -> u32 {
        self.start + self.plain_bytes
    }
}

/// Gives unpacked entries their checks again. They lie at `starts` in `plain`, which is at `offset`.
fn seal(plain: &mut [u8], starts: &[u32], offset: Offset, salt: Salt) {
    let unit = CrcInstruction::detect();
    for &start in starts {
        let entry = &mut plain[start as usize..];
        let header = Header::from_words(Header::words(entry).expect("an entry begins here"));
        let body = Crc::of(&entry[HEADER_BYTES..header.size_bytes() as usize]);
        let words = header.seal_with(unit, body, salt.at(offset.plus(start)));
        entry[..HEADER_BYTES].copy_from_slice(words.as_bytes());
    }
}
