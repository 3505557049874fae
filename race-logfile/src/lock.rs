//! The locks of a log's writer and of a cursor's consumer.
//!
//! They are open-file-description locks, which end with their process and survive the closing of
//! any other descriptor of the file. The length of the locked range tells others who the holder is:
//!
//! ```text
//!  bit 61              32 31        0
//!  | its pid namespace   | its pid  |
//! ```
#![allow(unsafe_code)]

use std::io;
use std::os::fd::{AsRawFd, BorrowedFd, OwnedFd};

use crate::{Lock, host::ParentOnly, process};

/// Not in every release of the libc crate.
const F_SETSIG: i32 = 10;

/// No holder's range reaches this far, so the bytes from here on are free for other messages.
pub const FIRST_FREE_BYTE: u64 = 1 << 62;

struct HeldLock {
    descriptor: ParentOnly,
    pid: u32,
}

impl Drop for HeldLock {
    /// Closing would not do while a child that is about to `exec` has a copy of the descriptor.
    fn drop(&mut self) {
        if self.pid == std::process::id() {
            self.descriptor.with_descriptor(|file| set(file, libc::F_UNLCK, 0, 0));
        }
    }
}

/// Tries to lock the file that `open` opens for writing, or the directory that it opens.
pub fn take(is_directory: bool, open: impl FnMut() -> io::Result<OwnedFd>) -> io::Result<Lock> {
    let held = HeldLock { descriptor: ParentOnly::open(open)?, pid: std::process::id() };
    // A directory can have only shared locks, so the taker looks for others once it has one.
    let kind = if is_directory { libc::F_RDLCK } else { libc::F_WRLCK };
    let length = process::name_of(held.pid);
    let rival = held.descriptor.with_descriptor(|file| {
        // The holder may let go between the two calls.
        for _ in 0..3 {
            match set(file, kind, 0, length) {
                Ok(()) => return holder(file),
                Err(error) if matches!(error.raw_os_error(), Some(libc::EAGAIN | libc::EACCES)) => {
                    if let Some(pid) = holder(file)? {
                        return Ok(Some(pid));
                    }
                }
                Err(error) => return Err(error),
            }
        }
        Ok(Some(0))
    });
    Ok(rival.unwrap_or(Ok(Some(0)))?.map_or(Lock::Taken(Box::new(held)), Lock::HeldBy))
}

/// The pid of whoever else holds the file's lock, which is zero if it is unknown or of another
/// namespace. Asking takes no lock.
pub fn holder(file: BorrowedFd<'_>) -> io::Result<Option<u32>> {
    Ok(length_of_lock_at(file, 0)?.map(process::pid_of))
}

/// The length of a lock that somebody else has on `byte`.
pub fn length_of_lock_at(file: BorrowedFd<'_>, byte: u64) -> io::Result<Option<u64>> {
    let found = command(file, libc::F_OFD_GETLK, libc::F_WRLCK, byte, 1)?;
    Ok((found.l_type != libc::F_UNLCK as libc::c_short).then_some(found.l_len as u64))
}

/// Whether the file is on overlayfs and open for writing. There a writer of format 1 loses its
/// lock, and this is all that shows it: the kernel grants no read lease on such a file.
pub fn is_written_on_overlay(file: BorrowedFd<'_>) -> bool {
    if !crate::disk::is_on_overlay(file) {
        return false;
    }
    // SAFETY: these commands take an integer.
    let control = |command, value: i32| unsafe { libc::fcntl(file.as_raw_fd(), command, value) };
    // An open that breaks the lease sends a signal, and this one is ignored by default.
    if control(F_SETSIG, libc::SIGURG) != 0 {
        return false;
    }
    if control(libc::F_SETLEASE, libc::F_RDLCK) != 0 {
        return io::Error::last_os_error().raw_os_error() == Some(libc::EAGAIN);
    }
    control(libc::F_SETLEASE, libc::F_UNLCK);
    false
}

/// Locks or unlocks a range. A `length` of zero has no end.
pub fn set(file: BorrowedFd<'_>, kind: i32, start: u64, length: u64) -> io::Result<()> {
    command(file, libc::F_OFD_SETLK, kind, start, length).map(drop)
}

fn command(
    file: BorrowedFd<'_>,
    command: i32,
    kind: i32,
    start: u64,
    length: u64,
) -> io::Result<libc::flock> {
    let mut lock = libc::flock {
        l_type: kind as _,
        l_whence: libc::SEEK_SET as _,
        l_start: start as _,
        l_len: length as _,
        l_pid: 0,
    };
    // SAFETY: both commands take a pointer to one `flock`, which outlives the call.
    match unsafe { libc::fcntl(file.as_raw_fd(), command, &raw mut lock) } {
        -1 => Err(io::Error::last_os_error()),
        _ => Ok(lock),
    }
}
