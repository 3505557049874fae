//! Finds and unpacks the blocks of a packed part.

use std::ops::Range;
use std::path::Path;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use race_pack::BlockUnpacker;
use zerocopy::{FromBytes, IntoBytes};

use super::spares::{MAX_SPARE_BLOCKS, SpareDeclarations};
use super::{BlockFrame, MAX_BLOCKS, PACKED_HEADER_BYTES, PackedHeader, TableRow, seal};
use crate::file_header::FileHeader;
use crate::window::Window;
use crate::{ErrorKind, LogFile, MAX_PART_BYTES, Offset, PART_HEADER_BYTES};
use crate::{PartHeader, PartSource, Result, Type, crc::Crc};

/// What a damaged block reads as. It begins no entry, and is not the zeros of an unwritten one.
const DAMAGED: u8 = 0xFF;

/// A packed part, which reads as the plain one did.
pub struct PackedPart {
    file: LogFile,
    header: PackedHeader,
    /// Read when it is first needed: many callers want only the header.
    table: OnceLock<Vec<TableRow>>,
    spares: OnceLock<SpareDeclarations>,
    last_read: Mutex<Option<Box<SealedBlock>>>,
}

/// The block that [`PartSource::read_at`] has last needed.
#[derive(Default)]
struct SealedBlock {
    reader: BlockReader,
    /// It lies at the start of this, and the rest is damaged.
    extent: Range<u32>,
    plain: Vec<u8>,
}

/// The buffers to unpack blocks with.
#[derive(Default)]
pub(crate) struct BlockReader {
    stored: Vec<u8>,
    unpacker: BlockUnpacker,
}

impl BlockReader {
    /// Where the entries of the last block begin, within it.
    pub fn starts(&self) -> &[u32] {
        self.unpacker.starts()
    }
}

impl PackedPart {
    /// `None` if the file is not packed.
    pub(crate) fn open(file: &LogFile) -> Result<Option<Self>> {
        // A version, no further words and no features. No one damaged byte makes that of a packed part.
        let mut frame = [0; 12];
        file.read_at(&mut frame, 0)?;
        if let Some([1..=u8::MAX, 0, 0, 0]) = frame.strip_prefix(&PartHeader::MAGIC) {
            return Ok(None);
        }
        let header =
            PackedHeader::read(file)?.map_or_else(|| second_header(file), |it| Ok(Some(it)))?;
        let (file, table, last_read) = (file.clone(), OnceLock::new(), Mutex::default());
        Ok(header.map(|header| Self { file, header, table, spares: OnceLock::new(), last_read }))
    }

    /// Whether all is sound that readers can do without: the table, each header, and the spare declarations.
    pub fn has_sound_reserves(&self) -> Result<bool> {
        let headers = [PackedHeader::read(&self.file)?, second_header(&self.file)?];
        Ok(headers == [Some(self.header); 2]
            && self.read_table()?.is_some()
            && self.read_spares()?.iter().all(Option::is_some))
    }

    fn plain_bytes(&self) -> u32 {
        self.header.plain_bytes.min(MAX_PART_BYTES as u32)
    }

    fn table(&self) -> Result<&[TableRow]> {
        if let Some(table) = self.table.get() {
            return Ok(table);
        }
        let table = self.read_table()?.map_or_else(|| self.walk_frames(), Ok)?;
        Ok(self.table.get_or_init(|| table))
    }

    fn read_table(&self) -> Result<Option<Vec<TableRow>>> {
        let PackedHeader { blocks, table_position, .. } = self.header;
        if blocks as usize > MAX_BLOCKS || table_position > u32::MAX.into() {
            return Ok(None);
        }
        let mut bytes = vec![0; (self.header.copy_position() - table_position) as usize];
        let is_whole = self.file.read_at(&mut bytes, table_position)? == bytes.len();
        let (rows, sum) = bytes.split_at(bytes.len() - size_of::<u32>());
        let table = rows.chunks(size_of::<TableRow>()).flat_map(TableRow::read_from_bytes);
        let table = Vec::from_iter(table);
        let is_sound = is_whole && Crc::of(rows).value().as_bytes() == sum;
        Ok((is_sound && table.is_sorted_by(|a, b| a.start < b.start)).then_some(table))
    }

    /// After a damaged frame, tries each byte.
    fn walk_frames(&self) -> Result<Vec<TableRow>> {
        let limit = self.header.table_position.min(u32::MAX.into());
        let mut window = Window::new(Arc::new(self.file.clone()), limit)?;
        let (mut table, mut position, mut end) = (Vec::new(), u64::from(PACKED_HEADER_BYTES), 0);
        while position < window.limit() && table.len() < MAX_BLOCKS {
            let bytes = window.reach(position, BlockFrame::BYTES)?;
            match BlockFrame::parse(bytes, &self.header.part, position as u32) {
                Some(frame) if frame.start >= end => {
                    table.push(TableRow { start: frame.start, position: position as u32 });
                    position += BlockFrame::BYTES as u64 + u64::from(frame.stored_bytes);
                    end = frame.end();
                }
                _ => position += 1,
            }
        }
        Ok(table)
    }

    /// The bytes from the start of the block that should hold `byte` to the start of the next.
    pub(crate) fn extent_at(&self, byte: u32) -> Result<Range<u32>> {
        let table = self.table()?;
        let next = table.partition_point(|row| row.start <= byte);
        let end = table.get(next).map_or(u32::MAX, |row| row.start).min(self.plain_bytes());
        Ok(table[..next].last().map_or(0, |row| row.start)..end)
    }

    /// Unpacks the block that begins `extent`, without its entries' checks, into what `room` gives
    /// for its size. `None` if it is damaged.
    pub(crate) fn unpack<'a>(
        &self,
        extent: &Range<u32>,
        reader: &mut BlockReader,
        wants_payload: impl Fn(Type) -> bool,
        room: impl FnOnce(usize) -> &'a mut [u8],
    ) -> Result<Option<&'a mut [u8]>> {
        let table = self.table()?;
        let found = table.binary_search_by_key(&extent.start, |row| row.start);
        let Ok(position) = found.map(|index| table[index].position) else { return Ok(None) };
        let mut bytes = [0; BlockFrame::BYTES];
        self.file.read_at(&mut bytes, position.into())?;
        let Some(frame) = BlockFrame::parse(&bytes, &self.header.part, position)
            .filter(|frame| frame.start == extent.start && frame.end() <= extent.end)
        else {
            return Ok(None);
        };
        let BlockReader { stored, unpacker } = reader;
        stored.resize(frame.stored_bytes as usize, 0);
        let count = self.file.read_at(stored, u64::from(position) + BlockFrame::BYTES as u64)?;
        if count < stored.len() || Crc::of(stored).value() != frame.checksum {
            return Ok(None);
        }
        let plain = room(frame.plain_bytes as usize);
        let is_sound = unpacker.unpack(stored, plain, |kind| wants_payload(Type(kind))).is_some();
        Ok(is_sound.then_some(plain))
    }

    fn spares(&self) -> Result<&SpareDeclarations> {
        if let Some(spares) = self.spares.get() {
            return Ok(spares);
        }
        let spares = self.read_spares()?.into_iter().flatten().collect();
        Ok(self.spares.get_or_init(|| SpareDeclarations(spares)))
    }

    /// Each block of spare declarations, unless it is damaged.
    fn read_spares(&self) -> Result<Vec<Option<Vec<u8>>>> {
        let (beyond, mut reader) = (self.plain_bytes(), BlockReader::default());
        let read = |row: &TableRow| {
            let mut pairs = Vec::new();
            let extent = row.start..u32::MAX;
            let is_sound =
                self.unpack(&extent, &mut reader, |_| true, room_in(&mut pairs))?.is_some();
            Ok(is_sound.then_some(pairs))
        };
        self.table()?
            .iter()
            .filter(|row| row.start >= beyond)
            .take(MAX_SPARE_BLOCKS)
            .map(read)
            .collect()
    }

    fn seal_block_at(&self, byte: u32, block: &mut SealedBlock) -> Result<()> {
        let (extent, part) = (self.extent_at(byte)?, &self.header.part);
        let SealedBlock { reader, plain, .. } = block;
        block.extent = 0..0;
        match self.unpack(&extent, reader, |_| true, room_in(plain))? {
            Some(plain) => {
                seal(
                    plain,
                    reader.starts(),
                    Offset::new(part.number, extent.start),
                    part.id.into(),
                );
            }
            None => block.plain.clear(),
        }
        block.extent = extent;
        Ok(())
    }
}

fn room_in<'a>(buffer: &'a mut Vec<u8>) -> impl FnOnce(usize) -> &'a mut [u8] {
    move |size_bytes| {
        buffer.resize(size_bytes, 0);
        buffer
    }
}

/// The header at the end of the file, if it says that it belongs there.
fn second_header(file: &LogFile) -> Result<Option<PackedHeader>> {
    let position = file.info()?.size_bytes.saturating_sub(PACKED_HEADER_BYTES.into());
    match PackedHeader::read_at(file, position) {
        Ok(header) => Ok(header.filter(|header| header.copy_position() == position)),
        // A plain part may end with any payload.
        Err(error) if error.kind() == ErrorKind::NewerFormat => Ok(None),
        Err(error) => Err(error),
    }
}

impl PartSource for PackedPart {
    fn path(&self) -> &Path {
        self.file.path()
    }

    fn size_bytes(&self) -> Result<u64> {
        Ok(self.plain_bytes().into())
    }

    fn read_at(&self, buffer: &mut [u8], position: u64) -> Result<usize> {
        let end = position.saturating_add(buffer.len() as u64).min(self.plain_bytes().into());
        let (start, end) = (position.min(end) as u32, end as u32);
        let mut at = start;
        while at < end {
            let rest = &mut buffer[(at - start) as usize..(end - start) as usize];
            if at < PART_HEADER_BYTES {
                let header = [&self.header.plain_frame, self.header.part.as_bytes()].concat();
                at += copy_some(&header[at as usize..], rest);
                continue;
            }
            let mut last_read = self.last_read.lock().unwrap_or_else(PoisonError::into_inner);
            let block = last_read.get_or_insert_default();
            if !block.extent.contains(&at) {
                self.seal_block_at(at, block)?;
            }
            at += match block.plain.get((at - block.extent.start) as usize..) {
                Some(plain @ [_, ..]) => copy_some(plain, rest),
                _ => {
                    let count = block.extent.end.min(end) - at;
                    let lost = &mut rest[..count as usize];
                    lost.fill(DAMAGED);
                    self.spares()?.restore(lost, at as usize);
                    count
                }
            };
        }
        Ok((end - start) as usize)
    }

    fn packed(&self) -> Option<&PackedPart> {
        Some(self)
    }
}

fn copy_some(from: &[u8], to: &mut [u8]) -> u32 {
    let count = from.len().min(to.len());
    to[..count].copy_from_slice(&from[..count]);
    count as u32
}
