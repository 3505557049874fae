//! The seam beneath all of RACE's I/O. Tests put a disk here that stalls, fails and forgets.

use std::{ffi::OsString, io, io::IoSlice, os::fd::BorrowedFd, path::Path};

/// The permissions of new files.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FileMode {
    /// The permission bits.
    pub bits: u32,
    /// Whether they hold whatever the umask is.
    pub exact: bool,
}

impl Default for FileMode {
    fn default() -> Self {
        Self { bits: 0o640, exact: false }
    }
}

/// How to open a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Open {
    /// An existing file, to read.
    Read,
    /// An existing file, to read and write.
    Write,
    /// A file that must not exist yet, to read and write.
    Create(FileMode),
}

/// What `stat` says of a file.
#[derive(Clone, Copy, Debug)]
pub struct FileInfo {
    /// Its length.
    pub size_bytes: u64,
    /// Whether it still has a name.
    pub linked: bool,
    /// What tells it from a copy.
    pub inode: u64,
}

/// The outcome of asking for a file's lock.
pub enum Lock {
    /// The lock is the caller's until this is dropped or the process dies.
    Taken(Box<dyn Send + Sync>),
    /// The process with this id has it.
    HeldBy(u32),
}

/// A file system. Each method is one attempt: callers retry what is interrupted or short.
pub trait Storage: Send + Sync + 'static {
    /// Opens or creates a file.
    fn open(&self, path: &Path, how: Open) -> io::Result<Box<dyn File>>;
    /// The names in a directory.
    fn list(&self, dir: &Path) -> io::Result<Vec<OsString>>;
    /// Creates one directory, for files of the given mode.
    fn create_dir(&self, dir: &Path, mode: FileMode) -> io::Result<()>;
    /// Gives a file another name, replacing any file of that name.
    fn rename(&self, from: &Path, to: &Path) -> io::Result<()>;
    /// Takes a file's name away.
    fn remove(&self, path: &Path) -> io::Result<()>;
    /// Makes a directory's changes durable.
    fn sync_dir(&self, dir: &Path) -> io::Result<()>;
    /// Tries to take an existing file's lock.
    fn lock(&self, path: &Path) -> io::Result<Lock>;
    /// A value that changes whenever unsynced data may have been forgotten. Zero if unknown.
    fn boot_id(&self) -> u64;
}

/// An open file.
pub trait File: Send + Sync {
    /// `pread`.
    fn read_at(&self, buffer: &mut [u8], position: u64) -> io::Result<usize>;
    /// `pwritev`.
    fn write_at(&self, pieces: &[IoSlice<'_>], position: u64) -> io::Result<usize>;
    /// Sets the length, and reserves disk blocks for any bytes that this adds.
    fn resize(&self, size_bytes: u64) -> io::Result<()>;
    /// Hints that these bytes will soon be written. The length stays as it is.
    fn expect_writes(&self, position: u64, size_bytes: u64) {
        let _ = (position, size_bytes);
    }
    /// `fdatasync`.
    fn sync(&self) -> io::Result<()>;
    /// `fstat`.
    fn info(&self) -> io::Result<FileInfo>;
    /// The descriptor, to map the file or ask who holds its lock.
    fn descriptor(&self) -> BorrowedFd<'_>;
}
