//! A part's header, and appending to a part.

use std::io::IoSlice;

use zerocopy::{FromBytes, Immutable, IntoBytes};

use crate::file_header::{FRAME_BYTES, FileHeader};
use crate::{Directory, LogFile, LogId, Offset, PartSource, RawEntry, Result, Salt};
use crate::{Time, part_name};

/// The size of a part's header, and so the byte at which its first entry lies.
pub const PART_HEADER_BYTES: u32 = 64;
/// The highest number that a log may have reached when it is opened for writing.
pub const MAX_PART_NUMBER: u32 = u32::MAX / 2;
/// No part is longer: 2 GiB.
pub const MAX_PART_BYTES: u64 = 1 << 31;

/// How far a part that recovery wrote reaches into the queue that it was recovered from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, FromBytes, IntoBytes, Immutable)]
#[repr(C, packed(4))]
pub struct QueueMark {
    /// Which queue. Zero in all other parts.
    pub epoch: u32,
    /// All that the queue held before this position is in this part or an earlier one.
    pub position: u64,
}

/// What a part says of itself, in the frame of [`crate::file_header`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub struct PartHeader {
    /// The log that it belongs to.
    pub id: LogId,
    /// When it was begun, and so when the part before it ended.
    pub created: Time,
    /// Where the log before it ends. Zero in the first part.
    pub previous_end: Offset,
    /// The number in its name.
    pub number: u32,
    /// See [`QueueMark`].
    pub mark: QueueMark,
}

const _: () = assert!(FRAME_BYTES + size_of::<PartHeader>() == PART_HEADER_BYTES as usize);

impl FileHeader for PartHeader {
    const MAGIC: [u8; 8] = *b"RACEpart";
}

impl PartHeader {
    /// The header of a part that begins now.
    pub fn new(id: LogId, number: u32, previous_end: Offset) -> Self {
        Self { id, created: Time::now(), previous_end, number, mark: QueueMark::default() }
    }

    /// What a damaged header has where the end of the log before it belongs.
    pub(crate) fn unchecked_previous_end(file: &dyn PartSource) -> Result<Offset> {
        let mut end = Offset::MAX;
        let position = FRAME_BYTES + std::mem::offset_of!(Self, previous_end);
        file.read_at(end.as_mut_bytes(), position as u64).map(|_| end)
    }

    /// The offset of the part's first entry.
    pub fn start(&self) -> Offset {
        Offset::new(self.number, PART_HEADER_BYTES)
    }
}

/// Appends to one part. After a failed write the same bytes can be offered again.
pub struct PartWriter {
    file: LogFile,
    salt: Salt,
    end: Offset,
}

impl PartWriter {
    /// Creates the part that `header` describes. Nothing is synced.
    pub fn create(dir: &Directory, header: &PartHeader) -> Result<Self> {
        let name = part_name(header.number);
        let file = dir.create(&name)?;
        if let Err(error) = file.write_at(&header.encode(), 0) {
            // A file left here would refuse the next attempt, with an error that says so.
            let _ = dir.remove(&name);
            return Err(error);
        }
        Ok(Self::resume(file, header.id, header.start()))
    }

    /// Carries on in a part whose entries end at `end`.
    pub fn resume(file: LogFile, id: LogId, end: Offset) -> Self {
        Self { file, salt: id.into(), end }
    }

    /// The offset that the next entry gets.
    pub fn end(&self) -> Offset {
        self.end
    }

    /// The part's file.
    pub fn file(&self) -> &LogFile {
        &self.file
    }

    /// Seals and writes one entry.
    pub fn append(&mut self, entry: RawEntry<'_>) -> Result<Offset> {
        let (offset, mut bytes) = (self.end, Vec::new());
        entry.encode(self.salt.at(offset), &mut bytes);
        self.write(&mut [IoSlice::new(&bytes)]).map(|()| offset)
    }

    /// Writes bytes that are already sealed for the offsets from [`end`](Self::end) on.
    pub fn write(&mut self, pieces: &mut [IoSlice<'_>]) -> Result<()> {
        let size_bytes: usize = pieces.iter().map(|piece| piece.len()).sum();
        self.file.gather_at(pieces, self.end.byte.into())?;
        self.end = self.end.plus(size_bytes as u32);
        Ok(())
    }
}
