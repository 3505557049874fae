//! A log's directory and its files, over any [`Storage`]. Here interrupted and short calls are
//! carried through, and errors get their file's name.

use std::collections::BTreeSet;
use std::io::{self, IoSlice};
use std::num::NonZero;
use std::path::{Path, PathBuf};
use std::{ops::Range, os::fd::BorrowedFd, sync::Arc, thread::sleep, time::Duration};

use rustix::fs::{Advice, IFlags, fadvise};

use crate::{Disk, Error, ErrorKind, File, FileInfo, Lock, Open, PageCache, Permissions};
use crate::{PartHeader, file_header::FileHeader, lone_part::LonePart};
use crate::{Result, Storage, layout, lock, process};

/// Linux takes no more I/O vectors in one call.
const IOV_MAX: usize = 1024;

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

/// An open directory on some storage. Its path only names it in messages: the directory stays the
/// same when it is moved, and when the process changes its own directory, root or user.
#[derive(Clone)]
pub struct Directory {
    storage: Arc<dyn Storage>,
    path: Arc<Path>,
    permissions: Permissions,
}

impl Directory {
    /// The directory that `storage` starts from, in which to find or create others.
    pub fn root(storage: Arc<dyn Storage>) -> Self {
        Self { storage, path: Path::new("").into(), permissions: Permissions::default() }
    }

    /// Opens a directory of the real file system.
    pub fn on_disk(path: &Path) -> Result<Self> {
        Self::root(Arc::new(Disk::default())).open_dir(path)
    }

    /// Opens a directory at a path that is relative to this one or absolute.
    pub fn open_dir(&self, path: impl AsRef<Path>) -> Result<Self> {
        let (given, path) = (path.as_ref(), self.locate(path.as_ref())?);
        let storage = attempt("open", &path, || self.storage.open_dir(given))?;
        Ok(Self { storage, path: path.into(), ..*self })
    }

    /// Like [`open_dir`](Self::open_dir), for one that need not be there.
    pub fn find_dir(&self, path: impl AsRef<Path>) -> Result<Option<Self>> {
        unless(libc::ENOENT, self.open_dir(path))
    }

    /// Like [`find_dir`](Self::find_dir), but a part's file, under any name, counts as a read-only
    /// directory that holds that part alone.
    pub fn find_log(&self, path: &Path) -> Result<Option<Self>> {
        if let Some(found) = unless(libc::ENOTDIR, self.find_dir(path))? {
            return Ok(found);
        }
        let Some(file_name) = path.file_name().and_then(|name| name.to_str()) else {
            return Ok(None);
        };
        let parent = self.open_dir(path.with_file_name("."))?;
        let header =
            parent.open_source(file_name)?.map_or(Ok(None), |file| PartHeader::read(&*file))?;
        let Some(part_name) = header.map(|header| layout::part_name(header.number)) else {
            return Ok(None);
        };
        let storage = LonePart { parent: parent.storage, file_name: file_name.into(), part_name };
        Ok(Some(Self { storage: Arc::new(storage), path: self.locate(path)?.into(), ..*self }))
    }

    /// Like [`open_dir`](Self::open_dir), and durably creates it and its parents if need be.
    pub fn create_dir(&self, path: impl AsRef<Path>) -> Result<Self> {
        let given = path.as_ref();
        if let Some(found) = self.find_dir(given)? {
            // Whoever created it may have died before this. A parent that cannot be read was not
            // ours to change.
            unless(libc::EACCES, found.open_dir("..").and_then(|parent| parent.sync()))?;
            return Ok(found);
        }
        let (Some(parent), Some(name)) = (given.parent(), given.file_name()) else {
            return self.open_dir(given);
        };
        let parent =
            self.create_dir(if parent == Path::new("") { ".".as_ref() } else { parent })?;
        let owner = self.permissions.owner.or(Permissions::of_new(&parent)?.owner);
        let permissions = Permissions { owner, ..self.permissions };
        let create = || parent.storage.create_dir(name.as_ref(), permissions);
        unless(libc::EEXIST, attempt("create", &parent.path.join(name), create))?;
        unless(libc::EACCES, parent.sync())?;
        parent.open_dir(name)
    }

    fn locate(&self, path: &Path) -> Result<PathBuf> {
        if path.as_os_str().is_empty() {
            return Err(Error::new(ErrorKind::InvalidArgument, "the directory's name is empty"));
        }
        attempt("locate", path, || std::path::absolute(self.path.join(path)))
    }

    /// The same directory, whose new files and directories get `permissions`.
    #[must_use]
    pub fn with_permissions(&self, permissions: Permissions) -> Self {
        Self { permissions, ..self.clone() }
    }

    /// What new files get.
    pub fn permissions(&self) -> Permissions {
        self.permissions
    }

    /// The absolute path that the directory was opened under.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// See [`Storage::page_cache`].
    pub fn page_cache(&self) -> PageCache {
        self.storage.page_cache()
    }

    /// See [`Storage::uncache`].
    pub fn uncache(&self, name: &str, bytes: Range<u64>) -> bool {
        self.storage.uncache(name, bytes)
    }

    /// See [`Storage::descriptor`].
    pub fn descriptor(&self) -> Option<BorrowedFd<'_>> {
        self.storage.descriptor()
    }

    /// The names of the files, sorted. A directory that has been removed has none.
    pub fn names(&self) -> Result<Vec<String>> {
        let listing = attempt("list", &self.path, || self.storage.list());
        let names = unless(libc::ENOENT, listing)?.unwrap_or_default();
        let mut names: Vec<_> = names.into_iter().flat_map(|name| name.into_string()).collect();
        names.sort_unstable();
        Ok(names)
    }

    /// The numbers of the parts, in order. A listing may pass over a part that is created or packed
    /// meanwhile, so the neighbours of those that it has are also looked for by name.
    pub fn parts(&self) -> Result<Vec<u32>> {
        let mut found = Vec::from_iter(self.names()?.iter().filter_map(|n| layout::part_number(n)));
        let mut numbers = BTreeSet::from_iter(found.iter().copied());
        while let Some(number) = found.pop() {
            for neighbour in [number - 1, number + 1] {
                if layout::PART_NUMBERS.contains(&neighbour)
                    && !numbers.contains(&neighbour)
                    && self.examine(&layout::part_name(neighbour))?.is_some()
                {
                    numbers.insert(neighbour);
                    found.push(neighbour);
                }
            }
        }
        Ok(Vec::from_iter(numbers))
    }

    fn open_as(&self, name: &str, how: Open) -> Result<LogFile> {
        let path = self.path.join(name);
        let action = if matches!(how, Open::Create(_)) { "create" } else { "open" };
        let file = attempt(action, &path, || self.storage.open(name, how))?;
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
        self.open_as(name, Open::Create(self.permissions))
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
        let scratch = layout::scratch_name(name);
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
        attempt("rename", &self.path.join(from), || self.storage.rename(from, to))
    }

    /// Removes a file, if there is one.
    pub fn remove(&self, name: &str) -> Result<()> {
        let path = self.path.join(name);
        unless(libc::ENOENT, attempt("remove", &path, || self.storage.remove(name))).map(drop)
    }

    /// What `stat` says of the file that has the name, if any has.
    pub fn examine(&self, name: &str) -> Result<Option<FileInfo>> {
        let path = self.path.join(name);
        unless(libc::ENOENT, attempt("examine", &path, || self.storage.examine(name)))
    }

    /// A file's length, or zero if there is none.
    pub fn size_of(&self, name: &str) -> Result<u64> {
        Ok(self.examine(name)?.map_or(0, |info| info.size_bytes))
    }

    /// Makes the creations, renames and removals so far durable.
    pub fn sync(&self) -> Result<()> {
        attempt("sync", &self.path, || self.storage.sync())
    }

    /// Tries to take the lock of an existing file, or with `.` of the directory.
    pub fn lock(&self, name: &str) -> Result<Lock> {
        let path = self.path.join(name);
        let try_once = || attempt("lock", &path, || self.storage.lock(name));
        // A process that has just been killed holds its lock for a moment longer.
        for _ in 0..1000 {
            match try_once()? {
                Lock::HeldBy(pid) if process::is_dying(pid) => sleep(Duration::from_millis(1)),
                answer => return Ok(answer),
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

    /// Sets the disk to work on bytes that have just been written, so that a sync finds little left to do.
    pub fn start_writeback(&self, position: u64, size_bytes: u64) {
        // Of dirty pages, this advice starts the write-back and drops none.
        let length = NonZero::new(size_bytes);
        let _ = self.descriptor().map(|file| fadvise(file, position, length, Advice::DontNeed));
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

    /// The pid of the process that holds the file's lock. Where there are no locks, none does.
    pub fn lock_holder(&self) -> Option<u32> {
        lock::holder(self.descriptor()?).ok()?
    }

    /// Changes the permission bits, if the process may.
    pub fn try_set_mode(&self, mode: u32) {
        let _ = self.descriptor().map(|file| rustix::fs::fchmod(file, mode.into()));
    }

    /// Asks that an empty file be overwritten in place. Under copy-on-write, as on btrfs, a store
    /// to a mapping needs a new block, and raises `SIGBUS` if the disk has none.
    pub fn avoid_copy_on_write(&self) {
        let _ = self.descriptor().map(|file| {
            rustix::fs::ioctl_setflags(file, rustix::fs::ioctl_getflags(file)? | IFlags::NOCOW)
        });
    }

    /// See [`File::descriptor`].
    pub fn descriptor(&self) -> Option<BorrowedFd<'_>> {
        self.0.0.descriptor()
    }
}
