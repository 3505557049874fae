//! One part's file, as a read-only directory that holds nothing else.

use std::{ffi::OsString, io, path::Path, sync::Arc};

use crate::{File, FileInfo, Lock, Open, PageCache, Permissions, Storage};

pub struct LonePart {
    pub parent: Arc<dyn Storage>,
    /// What the file is called, and what a part of its number is called.
    pub file_name: String,
    pub part_name: String,
}

impl LonePart {
    fn file_for(&self, name: &str) -> io::Result<&str> {
        if name == self.part_name { Ok(&self.file_name) } else { fail(libc::ENOENT) }
    }
}

fn fail<T>(errno: i32) -> io::Result<T> {
    Err(io::Error::from_raw_os_error(errno))
}

impl Storage for LonePart {
    fn open(&self, name: &str, how: Open) -> io::Result<Box<dyn File>> {
        if how == Open::Read {
            self.parent.open(self.file_for(name)?, how)
        } else {
            fail(libc::ENOTDIR)
        }
    }

    fn examine(&self, name: &str) -> io::Result<FileInfo> {
        self.parent.examine(self.file_for(name)?)
    }

    fn list(&self) -> io::Result<Vec<OsString>> {
        Ok(vec![self.part_name.clone().into()])
    }

    fn page_cache(&self) -> PageCache {
        self.parent.page_cache()
    }

    fn open_dir(&self, _: &Path) -> io::Result<Arc<dyn Storage>> {
        fail(libc::ENOENT)
    }

    fn create_dir(&self, _: &Path, _: Permissions) -> io::Result<()> {
        fail(libc::ENOTDIR)
    }

    fn rename(&self, _: &str, _: &str) -> io::Result<()> {
        fail(libc::ENOTDIR)
    }

    fn remove(&self, _: &str) -> io::Result<()> {
        fail(libc::ENOTDIR)
    }

    fn sync(&self) -> io::Result<()> {
        fail(libc::ENOTDIR)
    }

    fn lock(&self, _: &str) -> io::Result<Lock> {
        fail(libc::ENOTDIR)
    }
}
