//! Turns a plain part into the bytes of a packed one. It only reads, and takes no lock.

use std::sync::Arc;

use race_pack::{BlockPacker, BlockUnpacker, MAX_BLOCK_BYTES, PayloadPlan};
use zerocopy::{FromZeros, IntoBytes};

use super::spares::SpareDeclarations;
use super::{BlockFrame, MAX_STORED_BYTES, PACKED_HEADER_BYTES, PackedHeader, TableRow, seal};
use crate::{Error, ErrorKind, Header, LogFile, MAX_PART_BYTES, Offset, PART_HEADER_BYTES};
use crate::{HEADER_BYTES, Type, file_header::FileHeader};
use crate::{PartHeader, RawEntry, Result, Salt, ahead::valid_bytes, crc::Crc, window::Window};

/// A block ends with the entry or batch that reaches this size.
const BLOCK_BYTES: usize = 448 << 10;
/// That entry is nearly always within so much more.
const MARGIN_BYTES: usize = 32 << 10;
const BLOCKS_IN_A_STEP: usize = 8;

/// Says how to cut payloads into columns, given the payload of their type's declaration.
pub type Planner = fn(&[u8]) -> Option<PayloadPlan>;

/// Packs a part step by step. [`PartSwap`](crate::PartSwap) makes one, and stores its output.
pub struct PartPacker {
    plain: LogFile,
    window: Window,
    /// Where the entries end, if the next part or the status says so.
    entries_end: Option<u32>,
    /// Up to here the part is packed as mere bytes.
    bytes_until: u32,
    is_done: bool,
    /// Its `plain_bytes` and `table_position` are those of the blocks so far.
    header: PackedHeader,
    table: Vec<TableRow>,
    spares: SpareDeclarations,
    planner: Planner,
    codec: CheckedCodec,
    pub(super) output: Vec<u8>,
}

impl PartPacker {
    pub(super) fn new(
        plain: &LogFile,
        part: PartHeader,
        entries_end: Option<u32>,
        planner: Planner,
    ) -> Result<Self> {
        let mut header = PackedHeader { part, ..PackedHeader::new_zeroed() };
        (header.plain_bytes, header.table_position) =
            (PART_HEADER_BYTES, PACKED_HEADER_BYTES.into());
        plain.read_at(&mut header.plain_frame, 0)?;
        Ok(Self {
            plain: plain.clone(),
            window: Window::new(Arc::new(plain.clone()), MAX_PART_BYTES)?,
            entries_end,
            bytes_until: 0,
            is_done: false,
            header,
            table: Vec::new(),
            spares: SpareDeclarations::default(),
            planner,
            codec: CheckedCodec::default(),
            output: Vec::new(),
        })
    }

    /// How much of the plain part has been packed.
    pub fn done_bytes(&self) -> u64 {
        self.header.plain_bytes.into()
    }

    /// Whether all of it has.
    pub fn is_done(&self) -> bool {
        self.is_done
    }

    /// Packs a few MiB more. It fails with [`ErrorKind::Damaged`] if they are not all sound.
    pub fn step(&mut self) -> Result<()> {
        for _ in 0..BLOCKS_IN_A_STEP {
            if !self.is_done {
                self.pack_next()?;
            }
        }
        Ok(())
    }

    fn pack_next(&mut self) -> Result<()> {
        let at = self.header.plain_bytes;
        let end = self.entries_end.unwrap_or(u32::MAX);
        if at < self.bytes_until {
            return self.add_block(BLOCK_BYTES.min((self.bytes_until - at) as usize), false);
        }
        if at >= end || self.entries_end.is_none() && self.window.is_blank_from(at.into())? {
            // What lies beyond the entries is kept too, since a torn tail may have some that are valid.
            self.is_done = self.window.is_blank_from(at.into())?;
            self.bytes_until = self.window.limit() as u32;
            return if self.is_done { self.add_spares() } else { Ok(()) };
        }
        let (offset, salt) = (Offset::new(self.header.part.number, at), self.header.part.id.into());
        for wanted in [BLOCK_BYTES + MARGIN_BYTES, MAX_BLOCK_BYTES] {
            let view = self.window.reach(at.into(), wanted)?;
            let view = &view[..view.len().min(wanted).min((end - at) as usize)];
            if let size_bytes @ 1.. = valid_bytes(view, offset, salt, BLOCK_BYTES) {
                return self.add_block(size_bytes, true);
            }
        }
        let large_end = self.end_of_large(offset, salt)?.filter(|&large_end| large_end <= end);
        self.bytes_until = large_end.ok_or_else(|| self.damage())?;
        Ok(())
    }

    /// The end of an entry or a batch that no block can hold, if it is sound.
    fn end_of_large(&mut self, mut at: Offset, salt: Salt) -> Result<Option<u32>> {
        let mut has_more = false;
        while let Some(header) = self.window.check(at.byte.into(), salt.at(at))?
            && header.continues() == has_more
        {
            (at, has_more) = (at.plus(header.size_bytes()), header.has_more());
            if !has_more {
                return Ok(Some(at.byte));
            }
        }
        Ok(None)
    }

    fn add_block(&mut self, size_bytes: usize, are_entries: bool) -> Result<()> {
        let PackedHeader { part, plain_bytes: start, .. } = self.header;
        let Some(plain) = self.window.reach(start.into(), size_bytes)?.get(..size_bytes) else {
            return Err(self.damage());
        };
        let mut at = if are_entries { 0 } else { size_bytes };
        while let Some(header) = Header::words(&plain[at..]).map(Header::from_words) {
            let bytes = &plain[at..][..header.size_bytes() as usize];
            if header.kind == Type::DECLARATION
                && let entry = RawEntry::split(header, &bytes[HEADER_BYTES..])
                && let Some(kind) = entry.declared_type()
            {
                self.codec.packer.set_plan(kind.0, (self.planner)(entry.payload));
                self.spares.keep(start + at as u32, bytes);
            }
            at += bytes.len();
        }
        let (offset, salt) = (Offset::new(part.number, start), part.id.into());
        let is_proven = are_entries && self.codec.pack(plain, Some((offset, salt)))
            || self.codec.pack(plain, None);
        self.header.plain_bytes = self.add_frame(start, is_proven)?;
        Ok(())
    }

    fn add_spares(&mut self) -> Result<()> {
        let mut start = self.header.plain_bytes;
        for pairs in std::mem::take(&mut self.spares.0) {
            let is_proven = self.codec.pack(&pairs, None);
            start = self.add_frame(start, is_proven)?;
        }
        Ok(())
    }

    /// Puts out the codec's block, and returns its end.
    fn add_frame(&mut self, start: u32, is_proven: bool) -> Result<u32> {
        if !is_proven {
            let path = self.plain.path().display();
            let message = format!("{path} does not unpack as it was packed, from byte {start} on");
            return Err(Error::new(ErrorKind::Io, message));
        }
        let (block, position) = (&self.codec.block, self.header.table_position as u32);
        let (plain_bytes, stored_bytes) = (self.codec.unpacked.len() as u32, block.len() as u32);
        let checksum = Crc::of(block).value();
        let mut frame = BlockFrame { start, plain_bytes, stored_bytes, checksum, check: 0 };
        frame.check = frame.check_at(&self.header.part, position);
        self.output.extend_from_slice(frame.as_bytes());
        self.output.extend_from_slice(block);
        self.table.push(TableRow { start, position });
        self.header.table_position += (BlockFrame::BYTES + block.len()) as u64;
        Ok(frame.end())
    }

    fn damage(&self) -> Error {
        let (path, byte) = (self.plain.path().display(), self.header.plain_bytes);
        Error::new(ErrorKind::Damaged, format!("damage in {path} at byte {byte}"))
    }

    /// What goes before all the blocks, and what goes after them.
    pub(super) fn header_and_ending(&self) -> [Vec<u8>; 2] {
        let header = PackedHeader { blocks: self.table.len() as u32, ..self.header }.encode();
        let rows = self.table.as_bytes();
        let ending = [rows, Crc::of(rows).value().as_bytes(), &header].concat();
        [header, ending]
    }
}

/// Packs a block, and proves that it unpacks.
#[derive(Default)]
struct CheckedCodec {
    packer: BlockPacker,
    unpacker: BlockUnpacker,
    block: Vec<u8>,
    unpacked: Vec<u8>,
}

impl CheckedCodec {
    /// Whether `block` now gives back `plain`. With a place in a log that is entries, and else mere bytes.
    fn pack(&mut self, plain: &[u8], place: Option<(Offset, Salt)>) -> bool {
        let Self { packer, unpacker, block, unpacked } = self;
        block.clear();
        match place {
            Some(_) => packer.pack(plain, block),
            None => packer.pack_bytes(plain, block),
        }
        unpacked.resize(plain.len(), 0);
        let Some(starts) = unpacker.unpack(block, unpacked, |_| true) else { return false };
        place.inspect(|&(offset, salt)| seal(unpacked, starts, offset, salt));
        unpacked == plain && block.len() <= MAX_STORED_BYTES
    }
}
