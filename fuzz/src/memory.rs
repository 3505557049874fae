//! A [`Storage`] that lives in memory and can only be read.

use std::io::{self, ErrorKind, IoSlice};
use std::{collections::BTreeMap, ffi::OsString, path::Path, sync::Arc};

use race_logfile::{File, FileInfo, Lock, Open, PageCache, Permissions, Storage, Time};

/// Each file's contents, by its path within the log's directory.
pub type Files = BTreeMap<Arc<str>, Arc<[u8]>>;

/// The id of the boot in which a [`Memory`] is read. That boot began after any real one.
pub const BOOT_ID: u64 = 2;

/// The log's directory, or the one within it whose files' paths begin with `prefix`.
pub struct Memory {
    files: Arc<Files>,
    prefix: String,
}

impl Memory {
    /// The directory `.`, which holds `files`.
    pub fn of(files: Files) -> Arc<Self> {
        Arc::new(Self { files: Arc::new(files), prefix: String::new() })
    }
}

fn read_only<T>() -> io::Result<T> {
    Err(ErrorKind::ReadOnlyFilesystem.into())
}

impl Storage for Memory {
    fn open_dir(&self, path: &Path) -> io::Result<Arc<dyn Storage>> {
        let prefix = if path == "." { String::new() } else { format!("{}/", path.display()) };
        Ok(Arc::new(Self { files: Arc::clone(&self.files), prefix }))
    }

    fn open(&self, name: &str, _: Open) -> io::Result<Box<dyn File>> {
        let bytes = self.files.get(&*[&self.prefix, name].concat());
        Ok(Box::new(Bytes(Arc::clone(bytes.ok_or(rustix::io::Errno::NOENT)?))))
    }

    fn examine(&self, name: &str) -> io::Result<FileInfo> {
        self.open(name, Open::Read)?.info()
    }

    fn list(&self) -> io::Result<Vec<OsString>> {
        Ok(self
            .files
            .keys()
            .filter_map(|path| path.strip_prefix(&self.prefix))
            .map(Into::into)
            .collect())
    }

    fn page_cache(&self) -> PageCache {
        PageCache { boot_id: BOOT_ID, booted: Time(1 << 62), ..PageCache::default() }
    }

    fn create_dir(&self, _: &Path, _: Permissions) -> io::Result<()> {
        read_only()
    }

    fn rename(&self, _: &str, _: &str) -> io::Result<()> {
        read_only()
    }

    fn remove(&self, _: &str) -> io::Result<()> {
        read_only()
    }

    fn sync(&self) -> io::Result<()> {
        read_only()
    }

    fn lock(&self, _: &str) -> io::Result<Lock> {
        read_only()
    }
}

struct Bytes(Arc<[u8]>);

impl File for Bytes {
    fn read_at(&self, buffer: &mut [u8], position: u64) -> io::Result<usize> {
        io::Read::read(&mut self.0.get(position as usize..).unwrap_or_default(), buffer)
    }

    fn info(&self) -> io::Result<FileInfo> {
        Ok(FileInfo { size_bytes: self.0.len() as u64, linked: true, ..FileInfo::default() })
    }

    fn write_at(&self, _: &[IoSlice<'_>], _: u64) -> io::Result<usize> {
        read_only()
    }

    fn resize(&self, _: u64) -> io::Result<()> {
        read_only()
    }

    fn sync(&self) -> io::Result<()> {
        read_only()
    }
}
