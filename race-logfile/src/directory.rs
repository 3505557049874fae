//! A log's directory and its files, over any [`Storage`]. Here interrupted and short calls are
//! carried through, and errors get their file's name.

use std::io::{self, IoSlice};
use std::path::{Path, PathBuf};
use std::{sync::Arc, time::Duration};

use crate::{Disk, Error, ErrorKind, File, FileInfo, FileMode, Lock, Open, Result, Storage};

/// Linux takes no more I/O vectors in one call.
const IOV_MAX: usize = 1024;

/// The name of a part's file.
pub fn part_name(number: u32) -> String {
    format!("race_{number:06}.log")
}

fn part_number(name: &str) -> Option<u32> {
    let number = name.strip_prefix("race_")?.strip_suffix(".log")?.parse().ok()?;
    (number > 0 && number < u32::MAX && part_name(number) == name).then_some(number)
}

fn attempt<T>(action: &str, path: &Path, mut call: impl FnMut() -> io::Result<T>) -> Result<T> {
    loop {
        match call() {
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            outcome => return outcome.map_err(|cause| Error::io(action, path, cause)),
        }
    }
}

/// Turns the failure `errno` into `None`.
fn unless<T>(errno: i32, outcome: Result<T>) -> Result<Option<T>> {
    match outcome {
        Err(error) if error.os_error() == Some(errno) => Ok(None),
        outcome => outcome.map(Some),
    }
}

/// A directory on some storage. Its path is absolute, so a later `chdir` does no harm.
#[derive(Clone)]
pub struct Directory {
    storage: Arc<dyn Storage>,
    path: Arc<Path>,
    mode: FileMode,
}

impl Directory {
    /// Names a directory, which need not exist yet, and the mode of files created in it.
    pub fn new(storage: Arc<dyn Storage>, path: &Path, mode: FileMode) -> Result<Self> {
        if path.as_os_str().is_empty() {
            return Err(Error::new(ErrorKind::InvalidArgument, "the directory's name is empty"));
        }
        let path = attempt("locate", path, || std::path::absolute(path))?.into();
        Ok(Self { storage, path, mode })
    }

    /// Names a directory of the real file system.
    pub fn on_disk(path: &Path) -> Result<Self> {
        Self::new(Arc::new(Disk), path, FileMode::default())
    }

    /// Another directory on the same storage, at a path that is relative to this one or absolute.
    #[must_use]
    pub fn join(&self, path: impl AsRef<Path>) -> Self {
        Self { path: self.path.join(path).into(), ..self.clone() }
    }

    /// The directory's absolute path.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// See [`Storage::boot_id`].
    pub fn boot_id(&self) -> u64 {
        self.storage.boot_id()
    }

    /// Durably creates the directory and any missing parents.
    pub fn create_all(&self) -> Result<()> {
        let Some(parent) = self.path.parent() else { return Ok(()) };
        let parent = self.join(parent);
        let create = || {
            let call = || self.storage.create_dir(&self.path, self.mode);
            unless(libc::EEXIST, attempt("create", &self.path, call))
        };
        if unless(libc::ENOENT, create())?.is_none() {
            parent.create_all()?;
            create()?;
        }
        // Whoever created the directory may have died before this. A parent that cannot be read
        // was not ours to change.
        unless(libc::EACCES, parent.sync()).map(drop)
    }

    /// The names of the files, sorted. A directory that does not exist has none.
    pub fn names(&self) -> Result<Vec<String>> {
        let listing = attempt("list", &self.path, || self.storage.list(&self.path));
        let names = unless(libc::ENOENT, listing)?.unwrap_or_default();
        let mut names: Vec<_> = names.into_iter().flat_map(|name| name.into_string()).collect();
        names.sort_unstable();
        Ok(names)
    }

    /// The numbers of the parts, in order.
    pub fn parts(&self) -> Result<Vec<u32>> {
        let mut numbers: Vec<_> = self.names()?.iter().filter_map(|n| part_number(n)).collect();
        numbers.sort_unstable();
        Ok(numbers)
    }

    fn open_as(&self, name: &str, how: Open) -> Result<LogFile> {
        let path = self.path.join(name);
        let action = if matches!(how, Open::Create(_)) { "create" } else { "open" };
        let file = attempt(action, &path, || self.storage.open(&path, how))?;
        Ok(LogFile(Arc::new((file, path))))
    }

    /// Opens a file to read, if there is one.
    pub fn open(&self, name: &str) -> Result<Option<LogFile>> {
        unless(libc::ENOENT, self.open_as(name, Open::Read))
    }

    /// Opens a file to write, if there is one.
    pub fn open_to_write(&self, name: &str) -> Result<Option<LogFile>> {
        unless(libc::ENOENT, self.open_as(name, Open::Write))
    }

    /// Creates a file that must not exist yet.
    pub fn create(&self, name: &str) -> Result<LogFile> {
        self.open_as(name, Open::Create(self.mode))
    }

    /// Creates an empty file in place of any that has the name.
    pub fn recreate(&self, name: &str) -> Result<LogFile> {
        self.remove(name)?;
        self.create(name)
    }

    /// Opens a file to write, creating it if need be.
    pub fn open_or_create(&self, name: &str) -> Result<LogFile> {
        match unless(libc::EEXIST, self.create(name))? {
            Some(created) => Ok(created),
            None => self.open_as(name, Open::Write),
        }
    }

    /// Durably gives `name` the contents that `fill` writes: all of them, or none.
    pub fn replace<T>(&self, name: &str, fill: impl FnOnce(&LogFile) -> Result<T>) -> Result<T> {
        let scratch = format!("{name}.new");
        let file = self.recreate(&scratch)?;
        let outcome = fill(&file).and_then(|filled| {
            file.sync()?;
            self.rename(&scratch, name)?;
            self.sync().map(|()| filled)
        });
        if outcome.is_err() {
            // The first error is the one to report, and the next attempt removes the file anyway.
            let _ = self.remove(&scratch);
        }
        outcome
    }

    /// Renames a file.
    pub fn rename(&self, from: &str, to: &str) -> Result<()> {
        let (from, to) = (self.path.join(from), self.path.join(to));
        attempt("rename", &from, || self.storage.rename(&from, &to))
    }

    /// Removes a file, if there is one.
    pub fn remove(&self, name: &str) -> Result<()> {
        let path = self.path.join(name);
        unless(libc::ENOENT, attempt("remove", &path, || self.storage.remove(&path))).map(drop)
    }

    /// A file's length, or zero if there is none.
    pub fn size_of(&self, name: &str) -> Result<u64> {
        self.open(name)?.map_or(Ok(0), |file| Ok(file.info()?.size_bytes))
    }

    /// Makes the creations, renames and removals so far durable.
    pub fn sync(&self) -> Result<()> {
        attempt("sync", &self.path, || self.storage.sync_dir(&self.path))
    }

    /// Tries to take the lock of an existing file.
    pub fn lock(&self, name: &str) -> Result<Lock> {
        let path = self.path.join(name);
        let try_once = || attempt("lock", &path, || self.storage.lock(&path));
        // A child that is between fork and exec can hold a dropped lock for a moment longer.
        for _ in 0..20 {
            match try_once()? {
                Lock::HeldBy(_) => std::thread::sleep(Duration::from_millis(5)),
                taken => return Ok(taken),
            }
        }
        try_once()
    }
}

/// An open file that knows its name. Clones share it.
#[derive(Clone)]
pub struct LogFile(Arc<(Box<dyn File>, PathBuf)>);

impl LogFile {
    /// The name that the file was opened under.
    pub fn path(&self) -> &Path {
        &self.0.1
    }

    /// Fills `buffer`, or as much of it as the file has bytes for.
    pub fn read_at(&self, buffer: &mut [u8], position: u64) -> Result<usize> {
        let mut done = 0;
        while done < buffer.len() {
            let read = || self.0.0.read_at(&mut buffer[done..], position + done as u64);
            match attempt("read", self.path(), read)? {
                0 => break,
                count => done += count,
            }
        }
        Ok(done)
    }

    /// Writes all of `pieces`, however many they are and however short the writes.
    pub fn gather_at(&self, mut pieces: &mut [IoSlice<'_>], mut position: u64) -> Result<()> {
        IoSlice::advance_slices(&mut pieces, 0);
        while !pieces.is_empty() {
            let some = &pieces[..pieces.len().min(IOV_MAX)];
            let count =
                attempt("write", self.path(), || match self.0.0.write_at(some, position) {
                    Ok(0) => Err(io::ErrorKind::WriteZero.into()),
                    outcome => outcome,
                })?;
            IoSlice::advance_slices(&mut pieces, count);
            position += count as u64;
        }
        Ok(())
    }

    /// Writes all of `bytes`.
    pub fn write_at(&self, bytes: &[u8], position: u64) -> Result<()> {
        self.gather_at(&mut [IoSlice::new(bytes)], position)
    }

    /// See [`File::resize`].
    pub fn resize(&self, size_bytes: u64) -> Result<()> {
        attempt("size", self.path(), || self.0.0.resize(size_bytes))
    }

    /// See [`File::expect_writes`].
    pub fn expect_writes(&self, position: u64, size_bytes: u64) {
        self.0.0.expect_writes(position, size_bytes);
    }

    /// Frees the blocks that lie beyond the file's end, if it can. No byte changes.
    pub fn trim(&self) {
        let _ = self.info().and_then(|info| self.resize(info.size_bytes));
    }

    /// Makes the contents durable.
    pub fn sync(&self) -> Result<()> {
        attempt("sync", self.path(), || self.0.0.sync())
    }

    /// See [`File::info`].
    pub fn info(&self) -> Result<FileInfo> {
        attempt("examine", self.path(), || self.0.0.info())
    }

    /// The pid of the process that holds the file's lock.
    pub fn lock_holder(&self) -> Result<Option<u32>> {
        attempt("test the lock of", self.path(), || crate::disk::lock_holder(self.descriptor()))
    }

    /// See [`File::descriptor`].
    pub fn descriptor(&self) -> std::os::fd::BorrowedFd<'_> {
        self.0.0.descriptor()
    }
}
