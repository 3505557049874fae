//! How a follower keeps the writer from dropping parts out of the page cache.
//!
//! It takes a shared lock on bytes far beyond the end of the status file, one for each part's
//! number. That needs no right to write, holds nobody up, and ends with the process.

use crate::{Directory, StatusFile, lock};

fn byte_of(part: u32) -> u64 {
    lock::FIRST_FREE_BYTE + u64::from(part)
}

/// Says that somebody is about to read a log's parts. It is only a hint, so it never fails.
pub struct CacheHold {
    status: Option<StatusFile>,
    first_part: u32,
}

impl CacheHold {
    /// Holds all parts of the log in `dir`.
    pub fn new(dir: &Directory) -> Self {
        let hold = Self { status: StatusFile::open(dir).ok().flatten(), first_part: 0 };
        hold.set(libc::F_RDLCK, 0);
        hold
    }

    /// Lets go of the parts before `part`.
    pub fn keep_from(&mut self, part: u32) {
        if part > self.first_part {
            self.first_part = part;
            self.set(libc::F_UNLCK, part.into());
        }
    }

    fn set(&self, kind: i32, length: u64) {
        if let Some(file) = self.status.as_ref().and_then(|status| status.file().descriptor()) {
            let _ = lock::set(file, kind, byte_of(0), length);
        }
    }

    /// Whether anybody holds a part of the log that has this status file.
    pub fn is_held(status: &StatusFile, part: u32) -> bool {
        let ask = |file| lock::length_of_lock_at(file, byte_of(part)).ok()?;
        status.file().descriptor().and_then(ask).is_some()
    }
}
