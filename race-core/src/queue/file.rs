//! `race.queue`: where it is, and what its header page holds.
//!
//! ```text
//!  0                      128          256          384          1024       ring_start
//!  | QueueHeader, framed  | Bookmark   | Bookmark   | discards   | levels   | the ring
//! ```

use std::ffi::OsStr;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

use race_logfile::layout::{QUEUE_NAME, distant_queue_name};
use race_logfile::{Directory, LogFile, LogId, Note, PageCache, Result, Salt, StatusFile, Time};
use race_logfile::{file_header::FRAME_BYTES, file_header::FileHeader};
use zerocopy::{FromBytes, Immutable, IntoBytes};

use super::{mapping::Mapping, ring::Memory};

/// The smallest queue.
pub const MIN_QUEUE_BYTES: u64 = 4 << 10;
/// The largest queue.
pub const MAX_QUEUE_BYTES: u64 = 1 << 30;

/// The words at which the two bookmarks start. They are written in turn, so one is always whole.
pub const BOOKMARK_WORDS: [usize; 2] = [16, 32];
/// The word at which [`super::discards`] keeps its four.
pub const DISCARD_WORD: usize = 48;
/// The bytes of the queue's file that hold the levels of statements. Other processes write them.
pub const LEVEL_BYTES: std::ops::Range<usize> = 1024..4096;

#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub struct QueueHeader {
    pub id: LogId,
    /// Random, so that no entry of an earlier queue passes in this one.
    pub salt: u64,
    pub boot_id: u64,
    pub ring_start: u64,
    pub capacity: u64,
    /// What each word of the ring's free room holds.
    pub vacant: u64,
    /// The rest of the [`PageCache`] that the writer wrote to.
    pub booted: Time,
    pub noted: Time,
    pub device: u64,
    pub attachment: u64,
    /// The file's own. On another disk, it shows a copy that was made beneath the page cache.
    pub inode: u64,
}

const _: () = assert!(FRAME_BYTES + size_of::<QueueHeader>() <= 8 * BOOKMARK_WORDS[0]);

impl FileHeader for QueueHeader {
    const MAGIC: [u8; 8] = *b"RACEring";
    const FIRST_BODY_BYTES: usize = 48;
}

impl QueueHeader {
    /// The header of a new queue in `file`.
    pub fn new(
        id: LogId,
        ring_start: u64,
        capacity: u64,
        dir: &Directory,
        file: &LogFile,
    ) -> Result<Self> {
        let PageCache { boot_id, booted, noted, device, attachment } = dir.page_cache();
        let (salt, vacant, inode) = (LogId::random()?.seed(), Mapping::VACANT, file.info()?.inode);
        Ok(Self {
            id,
            salt,
            boot_id,
            ring_start,
            capacity,
            vacant,
            booted,
            noted,
            device,
            attachment,
            inode,
        })
    }

    pub fn salt(&self) -> Salt {
        Salt(self.salt)
    }

    /// How far the pages of the file with this header can be trusted, which has `inode` and is read
    /// through the cache `now`.
    pub fn pages(&self, now: &PageCache, inode: u64) -> Pages {
        let Self { boot_id, booted, noted, device, attachment, .. } = *self;
        let then = PageCache { boot_id, booted, noted, device, attachment };
        // An ordinary copy was read through the cache, and has another inode.
        let is_snapshot = inode == self.inode && now.is_other_disk(&then);
        if now.has_restarted_since(&then) {
            Pages::AfterRestart
        } else if now.is_same_boot(&then) && !is_snapshot {
            Pages::Current
        } else {
            Pages::Unproven
        }
    }

    /// The queue's name in the marks of recovered parts. Never zero.
    pub fn epoch(&self) -> u32 {
        self.salt as u32 | 1
    }
}

/// What is known of the pages of a dead writer's queue.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pages {
    /// They are as the writer left them.
    Current,
    /// They may be, but nothing proves it.
    Unproven,
    /// The machine has stopped since, so any of them may be stale.
    AfterRestart,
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
    /// Where a new queue goes.
    pub fn choose(log: &Directory, elsewhere: Option<&Path>, id: LogId, home: u64) -> Result<Self> {
        let Some(dir) = elsewhere else { return Ok(Self::beside_parts(log)) };
        let name = distant_queue_name(id, home);
        let note = dir.join(&name).into_os_string().into_vec();
        Ok(Self { dir: log.create_dir(dir)?, name, note })
    }

    pub fn beside_parts(log: &Directory) -> Self {
        Self { dir: log.clone(), name: QUEUE_NAME.into(), note: Vec::new() }
    }

    /// Where the status says that the queue is, unless that directory has gone.
    pub fn of_log(log: &Directory, status: &StatusFile) -> Result<Option<Self>> {
        let note = status.note(Note::QueuePath)?;
        let path = PathBuf::from(OsStr::from_bytes(&note));
        Ok(match (path.parent(), path.file_name().and_then(OsStr::to_str)) {
            (Some(dir), Some(name)) => {
                log.find_dir(dir)?.map(|dir| Self { dir, name: name.into(), note })
            }
            _ => Some(Self::beside_parts(log)),
        })
    }
}

/// The directory and the name of the queue that the status of the log in `dir` points to.
pub fn locate_queue(dir: &Directory) -> Result<Option<(Directory, String)>> {
    let path = StatusFile::open(dir)?.map(|status| QueuePath::of_log(dir, &status)).transpose()?;
    Ok(path.flatten().map(|path| (path.dir, path.name)))
}
