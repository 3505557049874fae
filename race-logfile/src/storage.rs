//! The seam beneath all of RACE's I/O. Tests put a disk here that stalls, fails and forgets.

use std::{ffi::OsString, io, io::IoSlice, ops::Range, os::fd::BorrowedFd, path::Path, sync::Arc};

use crate::{Owner, PageCache, Permissions, Time};

/// How to open a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Open {
    /// An existing file, to read.
    Read,
    /// An existing file, to read and write.
    Write,
    /// A file that must not exist yet, to read and write.
    Create(Permissions),
}

/// What `stat` says of a file.
#[derive(Clone, Copy, Debug, Default)]
pub struct FileInfo {
    /// Its length.
    pub size_bytes: u64,
    /// Whether it still has a name.
    pub linked: bool,
    /// What tells it from a copy.
    pub inode: u64,
    /// When it was created, or zero. A copy may get the number of an inode that has been freed.
    pub born: Time,
    /// Its permission bits.
    pub mode: u32,
    /// Its user and group.
    pub owner: Owner,
}

/// The outcome of asking for a lock.
pub enum Lock {
    /// The lock is the caller's until this is dropped or the process dies.
    Taken(Box<dyn Send + Sync>),
    /// The process with this id has it. Zero if the id is unknown, or of another namespace.
    HeldBy(u32),
}

/// An open directory of some file system, whatever becomes of its path. The name `.` is the
/// directory itself. Each method is one attempt: callers retry what is interrupted or short.
pub trait Storage: Send + Sync + 'static {
    /// Opens a directory, at a path that is relative to this one or absolute.
    fn open_dir(&self, path: &Path) -> io::Result<Arc<dyn Storage>>;
    /// Creates a directory, for files with the given permissions.
    fn create_dir(&self, path: &Path, permissions: Permissions) -> io::Result<()>;
    /// Opens or creates a file.
    fn open(&self, name: &str, how: Open) -> io::Result<Box<dyn File>>;
    /// `stat`, of whichever file has the name now.
    fn examine(&self, name: &str) -> io::Result<FileInfo>;
    /// The names in the directory.
    fn list(&self) -> io::Result<Vec<OsString>>;
    /// Gives a file another name, replacing any file of that name.
    fn rename(&self, from: &str, to: &str) -> io::Result<()>;
    /// Takes a file's name away.
    fn remove(&self, name: &str) -> io::Result<()>;
    /// Makes the directory's changes durable.
    fn sync(&self) -> io::Result<()>;
    /// Tries to take the lock of an existing file, or of the directory.
    fn lock(&self, name: &str) -> io::Result<Lock>;
    /// What tells whether unsynced data may have been forgotten between two calls.
    fn page_cache(&self) -> PageCache;
    /// Hints that these bytes of a file, which are durable, will not be read soon. Returns whether
    /// the file goes on beyond them.
    fn uncache(&self, name: &str, bytes: Range<u64>) -> bool {
        let _ = (name, bytes);
        false
    }
    /// The descriptor, with which the kernel can tell a follower of changes.
    fn descriptor(&self) -> Option<BorrowedFd<'_>> {
        None
    }
}

/// An open file.
pub trait File: Send + Sync {
    /// `pread`.
    fn read_at(&self, buffer: &mut [u8], position: u64) -> io::Result<usize>;
    /// `pwritev`.
    fn write_at(&self, pieces: &[IoSlice<'_>], position: u64) -> io::Result<usize>;
    /// Sets the length, and reserves disk blocks for any bytes that this adds.
    fn resize(&self, size_bytes: u64) -> io::Result<()>;
    /// `fdatasync`.
    fn sync(&self) -> io::Result<()>;
    /// `fstat`.
    fn info(&self) -> io::Result<FileInfo>;
    /// Hints that these bytes will soon be written. The length stays as it is.
    fn expect_writes(&self, position: u64, size_bytes: u64) {
        let _ = (position, size_bytes);
    }
    /// The descriptor, to map the file, change its attributes or ask who holds its lock.
    fn descriptor(&self) -> Option<BorrowedFd<'_>> {
        None
    }
}
