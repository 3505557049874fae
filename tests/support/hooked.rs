//! The real disk, with a hook that sees, stalls, shortens or fails the calls on its files.

use std::io::{self, IoSlice};
use std::path::Path;
use std::sync::{Arc, Condvar, Mutex};
use std::{ffi::OsString, os::fd::BorrowedFd};

use race_logfile::{Disk, File, FileInfo, Lock, Open, PageCache, Permissions, Storage};

/// A call that is about to be made on a file.
#[derive(Debug)]
pub enum Call<'a> {
    /// A read.
    Read {
        /// How much is asked for.
        size_bytes: usize,
    },
    /// A sync.
    Sync,
    /// A write.
    Write {
        /// What is to be written.
        pieces: &'a [IoSlice<'a>],
        /// Where.
        position: u64,
        /// Lower this to make the write short.
        most_bytes: &'a mut usize,
    },
}

type Hook = dyn Fn(&str, Call<'_>) -> io::Result<()> + Send + Sync;

/// A [`Storage`] that calls a hook with each file's name. The hook's error is the call's.
pub struct HookedDisk {
    real: Arc<dyn Storage>,
    hook: Arc<Hook>,
    unlisted: Arc<[String]>,
}

impl HookedDisk {
    /// A disk with a hook on all files.
    pub fn on_all(
        hook: impl Fn(&str, Call<'_>) -> io::Result<()> + Send + Sync + 'static,
    ) -> Arc<Self> {
        let (real, hook) = (Arc::new(Disk::default()), Arc::new(hook));
        Arc::new(Self { real, hook, unlisted: Arc::default() })
    }

    /// A disk whose listings pass over some names, as they may over files that change meanwhile.
    pub fn not_listing(names: impl IntoIterator<Item = String>) -> Arc<Self> {
        let (real, unlisted) = (Arc::new(Disk::default()), names.into_iter().collect());
        Arc::new(Self { real, hook: Arc::new(|_, _| Ok(())), unlisted })
    }

    /// A disk with a hook on the parts.
    pub fn on_parts(
        hook: impl Fn(Call<'_>) -> io::Result<()> + Send + Sync + 'static,
    ) -> Arc<Self> {
        Self::on_all(move |name, call| if name.ends_with(".log") { hook(call) } else { Ok(()) })
    }
}

impl Storage for HookedDisk {
    fn open_dir(&self, path: &Path) -> io::Result<Arc<dyn Storage>> {
        let (hook, unlisted) = (Arc::clone(&self.hook), Arc::clone(&self.unlisted));
        Ok(Arc::new(Self { real: self.real.open_dir(path)?, hook, unlisted }))
    }

    fn create_dir(&self, path: &Path, permissions: Permissions) -> io::Result<()> {
        self.real.create_dir(path, permissions)
    }

    fn open(&self, name: &str, how: Open) -> io::Result<Box<dyn File>> {
        let file = self.real.open(name, how)?;
        Ok(Box::new(HookedFile { file, name: name.into(), hook: Arc::clone(&self.hook) }))
    }

    fn examine(&self, name: &str) -> io::Result<FileInfo> {
        self.real.examine(name)
    }

    fn list(&self) -> io::Result<Vec<OsString>> {
        let mut names = self.real.list()?;
        names.retain(|name| !self.unlisted.iter().any(|unlisted| name == unlisted.as_str()));
        Ok(names)
    }

    fn rename(&self, from: &str, to: &str) -> io::Result<()> {
        self.real.rename(from, to)
    }

    fn remove(&self, name: &str) -> io::Result<()> {
        self.real.remove(name)
    }

    fn sync(&self) -> io::Result<()> {
        self.real.sync()
    }

    fn lock(&self, name: &str) -> io::Result<Lock> {
        self.real.lock(name)
    }

    fn page_cache(&self) -> PageCache {
        self.real.page_cache()
    }
}

struct HookedFile {
    file: Box<dyn File>,
    name: String,
    hook: Arc<Hook>,
}

impl HookedFile {
    fn ask(&self, call: Call<'_>) -> io::Result<()> {
        (self.hook)(&self.name, call)
    }
}

impl File for HookedFile {
    fn read_at(&self, buffer: &mut [u8], position: u64) -> io::Result<usize> {
        self.ask(Call::Read { size_bytes: buffer.len() })?;
        self.file.read_at(buffer, position)
    }

    fn write_at(&self, pieces: &[IoSlice<'_>], position: u64) -> io::Result<usize> {
        let mut left = usize::MAX;
        self.ask(Call::Write { pieces, position, most_bytes: &mut left })?;
        let shortened = pieces.iter().map(|piece| {
            let kept = &piece[..piece.len().min(left)];
            left -= kept.len();
            IoSlice::new(kept)
        });
        self.file.write_at(&shortened.collect::<Vec<_>>(), position)
    }

    fn resize(&self, size_bytes: u64) -> io::Result<()> {
        self.file.resize(size_bytes)
    }

    fn sync(&self) -> io::Result<()> {
        self.ask(Call::Sync)?;
        self.file.sync()
    }

    fn info(&self) -> io::Result<FileInfo> {
        self.file.info()
    }

    fn descriptor(&self) -> Option<BorrowedFd<'_>> {
        self.file.descriptor()
    }
}

/// Holds threads up while it is shut. It is open at first.
#[derive(Clone, Default)]
pub struct Gate(Arc<(Mutex<(bool, usize)>, Condvar)>);

impl Gate {
    /// A disk whose writes to parts wait at this gate.
    pub fn on_writes(&self) -> Arc<HookedDisk> {
        let gate = self.clone();
        HookedDisk::on_parts(move |call| {
            if matches!(call, Call::Write { .. }) {
                gate.pass();
            }
            Ok(())
        })
    }

    /// Shuts or opens it.
    pub fn set_shut(&self, is_shut: bool) {
        self.0.0.lock().unwrap().0 = is_shut;
        self.0.1.notify_all();
    }

    /// Returns once it is open.
    pub fn pass(&self) {
        let mut state = self.0.0.lock().unwrap();
        state.1 += 1;
        self.0.1.wait_while(state, |(is_shut, _)| *is_shut).unwrap().1 -= 1;
    }

    /// How many threads it is holding up.
    pub fn waiting(&self) -> usize {
        self.0.0.lock().unwrap().1
    }
}
