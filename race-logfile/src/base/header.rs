//! `race.base`: how much of the log has expired, and which runs stand in for it.
//!
//! ```text
//!  0                     256          512
//!  | BaseHeader, framed  | the same   | a BaseRun for each run | the same |
//! ```
//!
//! In format 1 there is no list: the entries themselves follow, and count as the only run.

use zerocopy::{FromBytes, Immutable, IntoBytes};

use super::BaseRun;
use crate::{BASE_NAME, Directory, LogFile, LogId, Offset, Result, Time, TimeSpan};
use crate::{MAX_PART_BYTES, crc::Crc, file_header::FileHeader};

/// The header is overwritten in place when a disk has no room for more, so there are two of it.
const HEADER_STARTS: [u64; 2] = [0, 256];
pub(super) const LIST_START: u64 = 512;
const LACKS_KEYLESS: u64 = 1;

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
    /// The bytes of offsets and entries that follow in a base of format 1.
    inline_bytes: u64,
    /// The end of the last entry that has expired, not counting snapshots and declarations.
    pub entries_end: Offset,
    /// The base has each delete from here on that is its key's last entry.
    pub deletes_from: Offset,
    /// The number of the next run to be made. It is zero in format 1.
    pub next_run: u64,
    run_count: u32,
    list_checksum: u32,
    flags: u64,
}

impl FileHeader for BaseHeader {
    const MAGIC: [u8; 8] = *b"RACEbase";
    const FIRST_BODY_BYTES: usize = 80;
}

impl BaseHeader {
    /// The base of a log of which nothing has expired.
    pub fn empty(id: LogId) -> Self {
        Self {
            id,
            end: Offset::ZERO,
            horizon: Time::MIN,
            latest_kept: Time::MIN,
            times: TimeSpan::EMPTY,
            doubt: [Offset::ZERO; 2],
            inline_bytes: 0,
            entries_end: Offset::ZERO,
            deletes_from: Offset::ZERO,
            next_run: 1,
            run_count: 0,
            list_checksum: 0,
            flags: 0,
        }
    }

    /// Notes that an entry without a key has expired, for which the base cannot stand in.
    pub fn note_keyless(&mut self) {
        self.flags |= LACKS_KEYLESS;
    }

    /// Whether one is known to have. Format 1 did not note it.
    pub fn lacks_keyless(&self) -> bool {
        self.flags & LACKS_KEYLESS != 0
    }

    /// Notes that puts or deletes between two offsets may have been lost.
    pub fn cast_doubt(&mut self, [from, to]: [Offset; 2]) {
        let first = if self.doubt[1] == Offset::ZERO { from } else { from.min(self.doubt[0]) };
        self.doubt = [first, to.max(self.doubt[1])];
    }

    /// Durably replaces `race.base` with this header and `runs`, which are durable already.
    pub fn commit(&self, dir: &Directory, runs: &[BaseRun]) -> Result<()> {
        let list = runs.as_bytes();
        let header = Self {
            latest_kept: runs.iter().map(|run| run.latest).max().unwrap_or(Time::MIN),
            inline_bytes: 0,
            run_count: runs.len() as u32,
            list_checksum: Crc::of(list).value(),
            ..*self
        };
        let mut copy = header.encode();
        copy.resize(HEADER_STARTS[1] as usize, 0);
        dir.replace(BASE_NAME, |file| file.write_at(&[&copy, &copy, list, list].concat(), 0))
    }

    /// Both copies, for a file in which the pairs of `run` follow them.
    pub(super) fn encode_for_inline(&self, run: &BaseRun) -> Vec<u8> {
        let (inline_bytes, list_checksum) = (run.body_bytes, Crc::of(&[]).value());
        let mut copy = Self { inline_bytes, run_count: 0, list_checksum, ..*self }.encode();
        copy.resize(HEADER_STARTS[1] as usize, 0);
        copy.repeat(2)
    }

    /// Durably makes this the header of the runs that it was read with. It needs no room.
    pub fn commit_in_place(&self, dir: &Directory) -> Result<()> {
        let file = super::run::open_existing(dir, BASE_NAME)?;
        // The copy that readers prefer comes last.
        HEADER_STARTS.iter().rev().try_for_each(|&start| file.write_at(&self.encode(), start))?;
        file.sync()?;
        // Whoever gave the file its name may have died before that was durable.
        dir.sync()
    }

    /// What `race.base` takes besides the entries of `runs`.
    pub(super) fn file_bytes(runs: &[BaseRun]) -> u64 {
        if runs.iter().any(BaseRun::is_inline) {
            0
        } else {
            LIST_START + 2 * size_of_val(runs) as u64
        }
    }

    /// The first sound copy of the header, and of its list.
    pub(super) fn read_with_runs(
        file: &LogFile,
        id: LogId,
    ) -> Result<Option<(Self, Vec<BaseRun>)>> {
        for start in HEADER_STARTS {
            let is_sound = |header: &Self| header.id == id && header.has_possible_end();
            let Some(mut header) = Self::read_at(file, start)?.filter(is_sound) else { continue };
            if header.next_run == 0 {
                (header.entries_end, header.deletes_from) = (header.end, header.end);
                header.next_run = 1;
            }
            return Ok(header.read_list(file)?.map(|runs| (header, runs)));
        }
        Ok(None)
    }

    fn has_possible_end(&self) -> bool {
        let most_bytes = if self.end.part == 0 { 0 } else { MAX_PART_BYTES };
        u64::from(self.end.byte) <= most_bytes
    }

    fn read_list(&self, file: &LogFile) -> Result<Option<Vec<BaseRun>>> {
        if self.inline_bytes > 0 {
            return Ok(Some(vec![BaseRun::inline(self.inline_bytes, self.latest_kept)]));
        }
        let list_bytes = u64::from(self.run_count) * size_of::<BaseRun>() as u64;
        if list_bytes > file.info()?.size_bytes {
            return Ok(None);
        }
        let mut runs = vec![BaseRun::default(); self.run_count as usize];
        for start in [LIST_START, LIST_START + list_bytes] {
            file.read_at(runs.as_mut_bytes(), start)?;
            if Crc::of(runs.as_bytes()).value() == self.list_checksum {
                return Ok(Some(runs));
            }
        }
        Ok(None)
    }
}
