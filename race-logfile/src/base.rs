//! `race.base`: what retention has kept of the parts that it deleted.
//!
//! ```text
//!  0                     256          512
//!  | BaseHeader, framed  | the same   | offset | entry | offset | entry | …
//! ```
//!
//! Entries are in log order, each bound to the offset that it had in its part.

use std::sync::Arc;

use zerocopy::{FromBytes, Immutable, IntoBytes};

use crate::{BASE_NAME, TimeSpan, file_header::FileHeader, window::Window};
use crate::{Directory, Header, LogFile, LogId, Offset, RawEntry, Result, Salt, Time};

/// The header is overwritten in place when a disk has no room for more, so there are two of it.
const HEADER_STARTS: [u64; 2] = [0, 256];
const ENTRIES_START: u64 = 512;
const OFFSET_BYTES: u64 = size_of::<Offset>() as u64;

/// How much of the log has expired.
#[derive(Clone, Copy, Debug, PartialEq, Eq, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub struct BaseHeader {
    /// The log's id.
    pub id: LogId,
    /// The end of the last expired part.
    pub end: Offset,
    /// The state is known at every time from this on.
    pub horizon: Time,
    /// The greatest stamp among the keyed entries that the base holds.
    pub latest_kept: Time,
    /// The stamps of all entries that have expired.
    pub times: TimeSpan,
    /// The first and last offset of damage that may have held keyed entries. Zeros if none.
    pub doubt: [Offset; 2],
    /// The bytes of offsets and entries that follow.
    pub body_bytes: u64,
}

impl FileHeader for BaseHeader {
    const MAGIC: [u8; 8] = *b"RACEbase";
}

impl BaseHeader {
    /// Writes both copies, the one that readers prefer last. Nothing is synced.
    pub fn write(&self, file: &LogFile) -> Result<()> {
        HEADER_STARTS
            .into_iter()
            .rev()
            .try_for_each(|position| file.write_at(&self.encode(), position))
    }

    /// The base of a log of which nothing has expired.
    pub fn empty(id: LogId) -> Self {
        Self {
            id,
            end: Offset::ZERO,
            horizon: Time::MIN,
            latest_kept: Time::MIN,
            times: TimeSpan::EMPTY,
            doubt: [Offset::ZERO; 2],
            body_bytes: 0,
        }
    }
}

/// An open base. It stays the same while retention replaces the file.
#[derive(Clone)]
pub struct Base {
    header: BaseHeader,
    window: Window,
    /// The offset that was last sought, and the entry that was found: its offset, position and header.
    sought: Offset,
    found: Option<(Offset, u64, Header)>,
}

impl Base {
    /// Opens the base of the log `id`, if it has one whose header is sound.
    pub fn open(dir: &Directory, id: LogId) -> Result<Option<Self>> {
        let Some(file) = dir.open(BASE_NAME)? else { return Ok(None) };
        for position in HEADER_STARTS {
            if let Some(header) =
                BaseHeader::read_at(&file, position)?.filter(|header| header.id == id)
            {
                let limit = ENTRIES_START.saturating_add(header.body_bytes);
                return Ok(Some(Self {
                    header,
                    window: Window::new(Arc::new(file), limit)?,
                    sought: Offset::MAX,
                    found: None,
                }));
            }
        }
        Ok(None)
    }

    /// The header.
    pub fn header(&self) -> &BaseHeader {
        &self.header
    }

    /// Visits each valid entry in order. Returns whether those were all.
    pub fn scan(&mut self, mut visit: impl FnMut(Offset, RawEntry<'_>)) -> Result<bool> {
        let mut valid_bytes = 0;
        self.seek(Offset::ZERO)?;
        self.sought = Offset::MAX;
        while let Some((offset, position, header)) = self.found {
            visit(offset, self.entry());
            valid_bytes += OFFSET_BYTES + u64::from(header.size_bytes());
            self.find_from(position + u64::from(header.size_bytes()))?;
        }
        Ok(valid_bytes == self.header.body_bytes)
    }

    /// Moves to the first valid entry at or after `offset`. Rising offsets cost one scan in all.
    pub fn seek(&mut self, offset: Offset) -> Result<Option<Offset>> {
        if offset < std::mem::replace(&mut self.sought, offset) {
            self.find_from(ENTRIES_START)?;
        }
        while let Some((_, position, header)) = self.found.filter(|found| found.0 < offset) {
            self.find_from(position + u64::from(header.size_bytes()))?;
        }
        Ok(self.found.map(|found| found.0))
    }

    fn find_from(&mut self, mut position: u64) -> Result<()> {
        let salt = Salt::from(self.header.id);
        let is_followed = |_, after: &[u8]| {
            Offset::read_from_prefix(after)
                .is_ok_and(|(offset, rest)| Header::parse(rest, salt.at(offset)).is_some())
        };
        self.found = None;
        while self.found.is_none()
            && let Ok((offset, _)) = Offset::read_from_prefix(self.window.reach(position, 8)?)
        {
            position += OFFSET_BYTES;
            let header = self.window.probe(position, salt.at(offset), is_followed)?;
            self.found = header.map(|header| (offset, position, header));
        }
        Ok(())
    }

    /// The entry that [`seek`](Self::seek) has just found. It panics if there was none.
    pub fn entry(&self) -> RawEntry<'_> {
        let (_, position, header) = self.found.expect("the base is at an entry");
        self.window.entry(position, header)
    }
}

/// Fills a new base.
pub struct BaseWriter<'a> {
    file: &'a LogFile,
    header: BaseHeader,
    pending: Vec<u8>,
}

impl<'a> BaseWriter<'a> {
    /// Starts a base in an empty file.
    pub fn new(file: &'a LogFile, header: BaseHeader) -> Self {
        Self {
            file,
            header: BaseHeader { body_bytes: 0, latest_kept: Time::MIN, ..header },
            pending: Vec::new(),
        }
    }

    /// Adds the entry that was at `offset`.
    pub fn add(&mut self, offset: Offset, entry: RawEntry<'_>) -> Result<()> {
        if entry.header.changes_state() {
            self.header.latest_kept = self.header.latest_kept.max(entry.header.time);
        }
        self.pending.extend_from_slice(offset.as_bytes());
        entry.encode(Salt::from(self.header.id).at(offset), &mut self.pending);
        if self.pending.len() >= 256 << 10 { self.write_pending() } else { Ok(()) }
    }

    fn write_pending(&mut self) -> Result<()> {
        self.file.write_at(&self.pending, ENTRIES_START + self.header.body_bytes)?;
        self.header.body_bytes += self.pending.len() as u64;
        self.pending.clear();
        Ok(())
    }

    /// Writes the rest and the header. Nothing is synced.
    pub fn finish(mut self) -> Result<()> {
        self.write_pending()?;
        self.header.write(self.file)
    }
}
