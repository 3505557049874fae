//! `race.queue`: where it is, and what its header page holds.
//!
//! ```text
//!  0                      128          256          384          ring_start
//!  | QueueHeader, framed  | Bookmark   | Bookmark   | discards   | the ring
//! ```

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use race_logfile::{Directory, LogId, Offset, Salt, crc::Crc, record::Record};
use zerocopy::{FromBytes, Immutable, IntoBytes};

/// The smallest queue.
pub const MIN_QUEUE_BYTES: u64 = 4 << 10;
/// The largest queue.
pub const MAX_QUEUE_BYTES: u64 = 1 << 30;

/// The words at which the two bookmarks start. They are written in turn, so one is always whole.
pub const BOOKMARK_WORDS: [usize; 2] = [16, 32];
/// The word at which [`crate::discards`] keeps its four.
pub const DISCARD_WORD: usize = 48;

#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub struct QueueHeader {
    pub id: LogId,
    /// Random, so that no entry of an earlier queue passes in this one.
    pub salt: u64,
    /// While this stays the same, no page of the file can be stale.
    pub boot_id: u64,
    pub ring_start: u64,
    pub capacity: u64,
}

impl Record for QueueHeader {
    const MAGIC: [u8; 8] = *b"RACEring";
}

impl QueueHeader {
    pub fn salt(&self) -> Salt {
        Salt(self.salt)
    }

    /// The queue's name in the marks of recovered parts. Never zero.
    pub fn epoch(&self) -> u32 {
        self.salt as u32 | 1
    }
}

/// Ties positions in the queue to offsets in the log, for the batch that is being written. With
/// the place where the parts end, it tells recovery exactly which records they lack.
#[derive(Clone, Copy, Debug, Default, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub struct Bookmark {
    pub serial: u64,
    /// The log is written up to here. RACE's own entries, and a part's header, may come next.
    pub from: Offset,
    /// The batch's first record in the queue, and the offset that it gets.
    pub position: u64,
    pub offset: Offset,
    /// How far the batch has been handed to the disk, in both measures.
    pub until_position: u64,
    pub until: Offset,
    /// The ring is zeroed up to here, so no claim lies a whole ring or more beyond it.
    pub released: u64,
    /// The discards that gaps account for: before the batch, and with its first entry.
    pub discards: [u64; 2],
    /// If a claim holds the logger up at the batch's end: a tail that was read before the claim was
    /// last seen open. No record below it came after the claim's append had returned.
    pub overtaking: u64,
}

/// A bookmark and its checksum.
pub type SealedBookmark = [u64; 11];

impl Bookmark {
    /// The bookmark of a new queue, for a log that ends at `end`.
    pub fn at(end: Offset) -> Self {
        Self { from: end, offset: end, until: end, ..Self::default() }
    }

    pub fn seal(&self, salt: Salt) -> SealedBookmark {
        let mut words = [salt.0 ^ u64::from(Crc::of(self.as_bytes()).value()); 11];
        words[..10].as_mut_bytes().copy_from_slice(self.as_bytes());
        words
    }

    pub fn unseal(words: &[u64], salt: Salt) -> Option<Self> {
        let (bookmark, _) = Self::read_from_prefix(words.as_bytes()).ok()?;
        words.starts_with(&bookmark.seal(salt)).then_some(bookmark)
    }
}

/// A queue's place.
#[derive(Clone)]
pub struct QueuePath {
    pub dir: Directory,
    pub name: String,
    /// What the status file says of it: nothing, for the usual place.
    pub note: Vec<u8>,
}

impl QueuePath {
    /// Where a new queue goes. Away from the parts its name holds `home` as well as the id, so that
    /// a copy of the log never takes the original's queue away.
    pub fn choose(log: &Directory, elsewhere: Option<&Path>, id: LogId, home: u64) -> Self {
        let path = elsewhere.map(|dir| dir.join(Self::name_for(id, home))).unwrap_or_default();
        Self::from_note(log, path.into_os_string().as_bytes())
    }

    pub fn name_for(id: LogId, home: u64) -> String {
        format!("race_{id}_{home:x}.queue")
    }

    pub fn from_note(log: &Directory, note: &[u8]) -> Self {
        let path = PathBuf::from(OsStr::from_bytes(note));
        match (path.parent(), path.file_name().and_then(OsStr::to_str)) {
            (Some(dir), Some(name)) => {
                Self { dir: log.join(dir), name: name.into(), note: note.into() }
            }
            _ => Self { dir: log.clone(), name: "race.queue".into(), note: Vec::new() },
        }
    }
}
