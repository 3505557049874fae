//! A run: one file of the base.
//!
//! ```text
//!  0                    64
//!  | RunHeader, framed  | offset | entry | offset | entry | …
//! ```
//!
//! A run only grows. What lies beyond the length that `race.base` gives it does not count.

use std::io;

use zerocopy::{FromBytes, Immutable, IntoBytes};

use super::header::LIST_START;
use crate::{Directory, Error, ErrorKind, LogFile, LogId, Offset, RawEntry, Result, Salt, Time};
use crate::{file_header::FileHeader, layout::run_name};

pub(super) const OFFSET_BYTES: u64 = size_of::<Offset>() as u64;
const RUN_HEADER_BYTES: u64 = 64;
const WRITE_BYTES: usize = 256 << 10;
/// The disk is set to work after each so many bytes.
const WRITEBACK_BYTES: u64 = 2 << 20;

#[derive(FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub(super) struct RunHeader {
    id: LogId,
    number: u64,
}

impl FileHeader for RunHeader {
    const MAGIC: [u8; 8] = *b"RACEbrun";
}

/// What `race.base` says of a run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub struct BaseRun {
    /// The number in its name.
    pub number: u64,
    /// The offset of its first entry.
    pub first: Offset,
    /// The bytes of its offsets and entries.
    pub body_bytes: u64,
    /// The greatest stamp among its puts and deletes.
    pub latest: Time,
}

impl BaseRun {
    pub(super) fn inline(body_bytes: u64, latest: Time) -> Self {
        Self { number: 0, first: Offset::ZERO, body_bytes, latest }
    }

    /// Whether it is the body of a `race.base` of format 1, and so has no file of its own.
    pub fn is_inline(&self) -> bool {
        self.number == 0
    }

    /// Its file's name.
    pub fn name(&self) -> String {
        run_name(self.number)
    }

    /// Its file's length.
    pub fn file_bytes(&self) -> u64 {
        self.body_start().saturating_add(self.body_bytes)
    }

    /// What `entry` takes in a run.
    pub fn bytes_for(entry: RawEntry<'_>) -> u32 {
        OFFSET_BYTES as u32 + entry.header.size_bytes()
    }

    pub(super) fn body_start(&self) -> u64 {
        if self.is_inline() { LIST_START } else { RUN_HEADER_BYTES }
    }
}

/// Appends to a run.
pub struct RunWriter {
    file: LogFile,
    salt: Salt,
    /// The run as it will be once `pending` is written.
    run: BaseRun,
    pending: Vec<u8>,
}

impl RunWriter {
    /// Begins the run `number`, whose first entry will be the one at `first`.
    pub fn create(dir: &Directory, id: LogId, number: u64, first: Offset) -> Result<Self> {
        let run = BaseRun { number, first, body_bytes: 0, latest: Time::MIN };
        let pending = RunHeader { id, number }.encode();
        Ok(Self { file: dir.recreate(&run.name())?, salt: id.into(), run, pending })
    }

    /// Begins the run that follows a base's header in the same file.
    pub(super) fn inline(file: LogFile, id: LogId) -> Self {
        Self { file, salt: id.into(), run: BaseRun::inline(0, Time::MIN), pending: Vec::new() }
    }

    /// Carries on at the end of `run`.
    pub fn resume(dir: &Directory, id: LogId, run: BaseRun) -> Result<Self> {
        let file = open_existing(dir, &run.name())?;
        if file.info()?.size_bytes < run.file_bytes() {
            let message = format!("{} has been cut short", file.path().display());
            return Err(Error::new(ErrorKind::Damaged, message));
        }
        Ok(Self { file, salt: id.into(), run, pending: Vec::new() })
    }

    /// The run so far.
    pub fn run(&self) -> BaseRun {
        self.run
    }

    /// Adds the entry that was at `offset`. The base keeps no batches.
    pub fn add(&mut self, offset: Offset, entry: RawEntry<'_>) -> Result<()> {
        if entry.header.changes_state() {
            self.run.latest = self.run.latest.max(entry.header.time);
        }
        self.run.body_bytes += u64::from(BaseRun::bytes_for(entry));
        self.pending.extend_from_slice(offset.as_bytes());
        entry.alone().encode(self.salt.at(offset), &mut self.pending);
        if self.pending.len() >= WRITE_BYTES { self.write_pending() } else { Ok(()) }
    }

    fn write_pending(&mut self) -> Result<()> {
        let end = self.run.file_bytes();
        let (start, whole) = (end - self.pending.len() as u64, end - end % WRITEBACK_BYTES);
        self.file.write_at(&self.pending, start)?;
        if whole > start {
            self.file.start_writeback(whole - WRITEBACK_BYTES, WRITEBACK_BYTES);
        }
        self.pending.clear();
        Ok(())
    }

    /// Writes the rest, and makes the file's contents durable.
    pub fn finish(mut self) -> Result<BaseRun> {
        self.write_pending()?;
        self.file.sync().map(|()| self.run)
    }
}

pub(super) fn open_existing(dir: &Directory, name: &str) -> Result<LogFile> {
    let missing = || Error::io("open", &dir.path().join(name), io::ErrorKind::NotFound.into());
    dir.open_to_write(name)?.ok_or_else(missing)
}
