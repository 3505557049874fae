//! `race.status`: the writer's lock, and what the writer tells readers and its successor.
//!
//! ```text
//!  0                  256          384        512                1024               2048             4096
//!  | Status, framed   | the same   | Vitals   | Note::Retention  | Note::QueuePath  | Note::Ancestry |
//! ```
//!
//! The file is one block that is only ever overwritten, so a full disk cannot stop an update.

use zerocopy::{FromBytes, Immutable, IntoBytes};

use crate::{Ancestry, Directory, LogFile, LogId, Offset, Result, Time, TimelineId};
use crate::{STATUS_NAME, crc::Crc, file_header::FileHeader, lock};

/// A write that is cut short can tear one copy of the status, and leaves the other whole.
pub(crate) const SECOND_COPY: usize = 256;
const FILE_BYTES: usize = 4096;

/// How the last writer left the log.
#[derive(Clone, Copy, Debug, PartialEq, Eq, FromBytes, IntoBytes, Immutable)]
#[repr(transparent)]
pub struct Condition(u32);

impl Condition {
    /// A writer has the log open, or died with it open.
    pub const UNCLEAN: Self = Self(0);
    /// The last writer drained its queue, synced and closed.
    pub const CLEAN: Self = Self(1);
    /// The log is a mirror, whose source may have more. It has no queue.
    pub const MIRROR: Self = Self(2);
}

/// The writer's progress.
#[derive(Clone, Copy, Debug, PartialEq, Eq, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub struct Status {
    /// The log's id.
    pub id: LogId,
    /// Whole entries reach to here.
    pub written: Offset,
    /// All before this is on the disk. It is stored after the sync, so it can only lag.
    pub durable: Offset,
    /// The inode of this file when the writer opened it, which tells the log from a copy of it.
    pub home: u64,
    /// No offset was ever revealed in a part with a higher number. It is synced ahead of use.
    pub reserved_part: u32,
    /// How the last writer left the log.
    pub condition: Condition,
    /// The timeline of the writer.
    pub timeline: TimelineId,
    /// The queue has held a record at every position before this. It is updated only while an open
    /// claim blocks the logger, so that recovery can recognise a stale copy of the queue.
    pub queue_seen: u64,
    /// When this file was created, or zero. See `home`.
    pub born: Time,
    /// See [`Survey::absent_before`](crate::Survey::absent_before).
    pub absent_before: Offset,
    /// How far a mirror has synced what it was sent. That is beyond the log's end while it waits for
    /// a base. A writer makes it zero.
    pub mirrored: Offset,
}

impl FileHeader for Status {
    const MAGIC: [u8; 8] = *b"RACEstat";
    const FIRST_BODY_BYTES: usize = 48;
}

/// A text in the status file, stored as length u32, CRC32C u32 and bytes. Its value is its position
/// in the file, and also the size of its room.
#[derive(Clone, Copy, Debug)]
pub enum Note {
    /// Why retention keeps more than it was asked to.
    Retention = 512,
    /// Where the queue is, if not beside the parts.
    QueuePath = 1024,
    /// The log's latest timelines.
    Ancestry = 2048,
}

impl Note {
    /// The longest text that fits.
    pub fn capacity_bytes(self) -> usize {
        self as usize - 8
    }
}

/// An open status file.
#[derive(Clone)]
pub struct StatusFile(LogFile);

impl StatusFile {
    /// Opens the file to read, if there is one.
    pub fn open(dir: &Directory) -> Result<Option<Self>> {
        Ok(dir.open(STATUS_NAME)?.map(Self))
    }

    /// Opens the file to write, creating it empty if need be.
    pub fn open_to_write(dir: &Directory) -> Result<Self> {
        dir.open_or_create(STATUS_NAME).map(Self)
    }

    /// The file itself.
    pub fn file(&self) -> &LogFile {
        &self.0
    }

    /// The status, unless it is damaged or was never written.
    pub fn read(&self) -> Result<Option<Status>> {
        match Status::read_at(&self.0, 0)? {
            None => Status::read_at(&self.0, SECOND_COPY as u64),
            first => Ok(first),
        }
    }

    /// Whether this is not the file that `status` was written to.
    pub(crate) fn is_copy(&self, status: &Status) -> Result<bool> {
        let info = self.0.info()?;
        let births = [status.born, info.born];
        Ok(info.inode != status.home || births[0] != births[1] && !births.contains(&Time(0)))
    }

    /// The pid of the live writer, which is zero if it is unknown or of another namespace.
    pub fn writer(&self) -> Result<Option<u32>> {
        match self.0.lock_holder() {
            None => Ok(self.has_writer_without_lock()?.then_some(0)),
            holder => Ok(holder),
        }
    }

    /// Whether a writer of format 1 is alive, and has lost its lock to overlayfs.
    pub fn has_writer_without_lock(&self) -> Result<bool> {
        let is_left_open_in_format_1 = |status: Status| {
            (status.timeline, status.condition) == (TimelineId::default(), Condition::UNCLEAN)
        };
        Ok(self.read()?.is_some_and(is_left_open_in_format_1)
            && self.0.descriptor().is_some_and(lock::is_written_on_overlay))
    }

    /// The log's latest timelines.
    pub fn ancestry(&self) -> Result<Ancestry> {
        Ok(Ancestry::decode(&self.note(Note::Ancestry)?))
    }

    /// Replaces those, once [`Ancestry::save_older`] has seen to the others. Nothing is synced.
    pub fn set_ancestry(&self, ancestry: &Ancestry) -> Result<()> {
        self.set_note(Note::Ancestry, ancestry.encode_latest())
    }

    /// Replaces the status. Nothing is synced.
    pub fn write(&self, status: &Status) -> Result<()> {
        let (record, mut both) = (status.encode(), [0; 2 * SECOND_COPY]);
        both.chunks_mut(SECOND_COPY).for_each(|copy| copy[..record.len()].copy_from_slice(&record));
        self.0.write_at(&both[..SECOND_COPY + record.len()], 0)
    }

    /// Claims the file's block, while the disk has room.
    pub fn allocate(&self) -> Result<()> {
        self.0.resize(FILE_BYTES as u64)
    }

    /// A note's text. One that is damaged is empty.
    pub fn note(&self, note: Note) -> Result<Vec<u8>> {
        let mut bytes = vec![0; note as usize];
        self.0.read_at(&mut bytes, note as u64)?;
        let text = <[u32; 2]>::read_from_prefix(&bytes).ok().and_then(|([length, sum], rest)| {
            rest.get(..length as usize).filter(|text| Crc::of(text).value() == sum)
        });
        Ok(text.unwrap_or_default().to_vec())
    }

    /// Replaces a note with as much of `text` as fits. Nothing is synced.
    pub fn set_note(&self, note: Note, text: &[u8]) -> Result<()> {
        let text = &text[..text.len().min(note.capacity_bytes())];
        let frame = [text.len() as u32, Crc::of(text).value()];
        self.0.write_at(&[frame.as_bytes(), text].concat(), note as u64)
    }
}
