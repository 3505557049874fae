//! The [`Storage`] beneath the real code. Each call is made on a real directory, which stands for
//! the page cache, and on a [`Machine`]. After each change it keeps a [`Moment`], so that one run
//! of a workload can be cut at all its steps.

use std::io::{self, IoSlice};
use std::os::{fd::BorrowedFd, unix::fs::FileExt};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard};
use std::{ffi::OsString, fs};

use race_logfile::{Directory, Disk, File, FileInfo, Lock, Open, PageCache, Permissions};
use race_logfile::{STATUS_NAME, StatusFile, Storage, Time};

use super::machine::{Inode, Machine};
use super::model::Model;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Call {
    Open,
    Create,
    List,
    Lock,
    Examine,
    Read,
    Write,
    Resize,
    Sync,
    SyncDir,
    Rename,
    Remove,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    /// The call fails with this `errno`.
    Error(i32),
    /// A read or a write does half of its work.
    Short,
    /// A sync succeeds and does nothing, as if the code had left it out.
    Ignored,
}

/// Decides the fault of each call, given the name of its file or directory.
pub type Faults = Box<dyn FnMut(Call, &str) -> Option<Fault> + Send>;

/// The machine at one step, and what had been promised by then.
#[derive(Clone)]
pub struct Moment {
    pub machine: Machine,
    pub model: Model,
    /// What had just happened.
    pub event: Arc<str>,
    pub is_fault: bool,
}

#[derive(Clone)]
pub struct SimulatedDisk(Arc<Mutex<Shared>>);

struct Shared {
    machine: Machine,
    model: Model,
    moments: Vec<Moment>,
    faults: Faults,
    /// The queue, which changes without a call.
    mapped: Option<(Inode, fs::File)>,
}

impl SimulatedDisk {
    /// `machine` has been materialized.
    pub fn new(machine: Machine, model: Model, faults: Faults) -> Self {
        Self(Arc::new(Mutex::new(Shared { machine, model, moments: vec![], faults, mapped: None })))
    }

    /// What to open a logger on.
    pub fn storage(&self) -> Arc<dyn Storage> {
        Arc::new(SimulatedDir {
            disk: self.clone(),
            real: Arc::new(Disk::default()),
            path: "".into(),
        })
    }

    /// Changes the model, and keeps the moment. Meanwhile no call changes a file.
    pub fn note<T>(&self, event: &str, change: impl FnOnce(&mut Model) -> T) -> T {
        let mut shared = self.shared();
        let outcome = change(&mut shared.model);
        shared.keep_moment(event, false);
        outcome
    }

    /// Changes the model in a way that makes no new promise.
    pub fn with_model<T>(&self, change: impl FnOnce(&mut Model) -> T) -> T {
        change(&mut self.shared().model)
    }

    pub fn take_moments(&self) -> Vec<Moment> {
        std::mem::take(&mut self.shared().moments)
    }

    fn shared(&self) -> MutexGuard<'_, Shared> {
        self.0.lock().unwrap()
    }

    /// Makes one call, unless it is to fail.
    fn call<T>(
        &self,
        call: Call,
        path: &Path,
        body: impl FnOnce(&mut Shared, Option<Fault>) -> io::Result<T>,
    ) -> io::Result<T> {
        let (mut shared, name) = (self.shared(), path.file_name().unwrap().to_str().unwrap());
        let fault = (shared.faults)(call, name);
        let outcome = match fault {
            // A sync that fails has an effect all the same.
            Some(Fault::Error(errno)) if call != Call::Sync => {
                Err(io::Error::from_raw_os_error(errno))
            }
            _ => body(&mut shared, fault),
        };
        use Call::{Examine, List, Lock, Open, Read};
        match (fault, &outcome) {
            (Some(fault), _) => shared.keep_moment(&format!("{call:?} {name}: {fault:?}"), true),
            (None, Ok(_)) if !matches!(call, Open | List | Lock | Examine | Read) => {
                shared.keep_moment(&format!("{call:?} {name}"), false);
            }
            _ => {}
        }
        outcome
    }
}

impl Shared {
    fn keep_moment(&mut self, event: &str, is_fault: bool) {
        self.look_at_mapping();
        let (machine, model) = (self.machine.clone(), self.model.clone());
        self.moments.push(Moment { machine, model, event: event.into(), is_fault });
    }

    /// Other threads may be storing to it. If two reads agree, it was like that at some instant.
    fn look_at_mapping(&mut self) {
        let Some((inode, file)) = &self.mapped else { return };
        let read = || {
            let mut bytes = vec![0; file.metadata().unwrap().len() as usize];
            file.read_exact_at(&mut bytes, 0).map(|()| bytes).unwrap()
        };
        let mut bytes = read();
        while std::mem::replace(&mut bytes, read()) != bytes {}
        self.machine.file(*inode).set(bytes);
    }
}

/// A directory of the simulated disk. None is ever moved, so the machine knows it by its path.
struct SimulatedDir {
    disk: SimulatedDisk,
    real: Arc<dyn Storage>,
    path: PathBuf,
}

impl Storage for SimulatedDir {
    fn open_dir(&self, path: &Path) -> io::Result<Arc<dyn Storage>> {
        let whole = self.path.join(path);
        let whole = whole.canonicalize().unwrap_or(whole);
        let real = self.disk.call(Call::Open, &whole, |_, _| self.real.open_dir(path))?;
        Ok(Arc::new(Self { disk: self.disk.clone(), real, path: whole }))
    }

    fn create_dir(&self, path: &Path, permissions: Permissions) -> io::Result<()> {
        let whole = self.path.join(path);
        self.disk.call(Call::Create, &whole, |shared, _| {
            self.real.create_dir(path, permissions).map(|()| shared.machine.create_dir(&whole))
        })
    }

    fn open(&self, name: &str, how: Open) -> io::Result<Box<dyn File>> {
        let call = if matches!(how, Open::Create(_)) { Call::Create } else { Call::Open };
        let path = &*self.path.join(name);
        self.disk.call(call, path, |shared, _| {
            let real = self.real.open(name, how)?;
            if call == Call::Create {
                shared.machine.create(path);
            }
            let (disk, inode) = (self.disk.clone(), shared.machine.inode(path));
            Ok(Box::new(SimulatedFile { disk, real, inode, path: path.into(), how }) as _)
        })
    }

    fn examine(&self, name: &str) -> io::Result<FileInfo> {
        let path = self.path.join(name);
        self.disk.call(Call::Examine, &path, |shared, _| {
            let info = self.real.examine(name)?;
            Ok(FileInfo { inode: shared.machine.inode(&path), born: Time(0), ..info })
        })
    }

    fn list(&self) -> io::Result<Vec<OsString>> {
        self.disk.call(Call::List, &self.path, |_, _| self.real.list())
    }

    fn rename(&self, from: &str, to: &str) -> io::Result<()> {
        let (old, new) = (self.path.join(from), self.path.join(to));
        self.disk.call(Call::Rename, &old, |shared, _| {
            self.real.rename(from, to).map(|()| shared.machine.rename(&old, Some(&new)))
        })
    }

    fn remove(&self, name: &str) -> io::Result<()> {
        let path = self.path.join(name);
        self.disk.call(Call::Remove, &path, |shared, _| {
            self.real.remove(name).map(|()| shared.machine.rename(&path, None))
        })
    }

    fn sync(&self) -> io::Result<()> {
        self.disk.call(Call::SyncDir, &self.path, |shared, fault| {
            if fault != Some(Fault::Ignored) {
                shared.machine.sync_dir(&self.path);
            }
            Ok(())
        })
    }

    fn lock(&self, name: &str) -> io::Result<Lock> {
        self.disk.call(Call::Lock, &self.path.join(name), |_, _| self.real.lock(name))
    }

    fn page_cache(&self) -> PageCache {
        let boot_id = self.disk.shared().machine.boot_id;
        let booted = Time(boot_id as i64);
        PageCache { boot_id, booted, noted: booted, ..PageCache::default() }
    }
}

struct SimulatedFile {
    disk: SimulatedDisk,
    real: Box<dyn File>,
    inode: Inode,
    path: Box<Path>,
    how: Open,
}

fn allowed(size_bytes: usize, fault: Option<Fault>) -> usize {
    if fault == Some(Fault::Short) { size_bytes.div_ceil(2) } else { size_bytes }
}

impl File for SimulatedFile {
    fn read_at(&self, buffer: &mut [u8], position: u64) -> io::Result<usize> {
        self.disk.call(Call::Read, &self.path, |_, fault| {
            let size_bytes = allowed(buffer.len(), fault);
            self.real.read_at(&mut buffer[..size_bytes], position)
        })
    }

    fn write_at(&self, pieces: &[IoSlice<'_>], position: u64) -> io::Result<usize> {
        self.disk.call(Call::Write, &self.path, |shared, fault| {
            let bytes = pieces.iter().map(|piece| &**piece).collect::<Vec<_>>().concat();
            let bytes = &bytes[..allowed(bytes.len(), fault)];
            let count = self.real.write_at(&[IoSlice::new(bytes)], position)?;
            shared.machine.file(self.inode).write(&bytes[..count], position as usize);
            if self.path.ends_with(STATUS_NAME) {
                // Any reader may now learn of the offsets up to there.
                let dir = Directory::on_disk(self.path.parent().unwrap()).unwrap();
                let status = StatusFile::open(&dir).unwrap().unwrap().read().unwrap();
                shared.model.reveal(status.map(|status| status.written).unwrap_or_default());
            }
            Ok(count)
        })
    }

    fn resize(&self, size_bytes: u64) -> io::Result<()> {
        self.disk.call(Call::Resize, &self.path, |shared, _| {
            shared.machine.file(self.inode).resize(size_bytes as usize);
            self.real.resize(size_bytes)
        })
    }

    fn sync(&self) -> io::Result<()> {
        self.disk.call(Call::Sync, &self.path, |shared, fault| {
            shared.look_at_mapping();
            let file = shared.machine.file(self.inode);
            match fault {
                Some(Fault::Ignored) => {}
                Some(Fault::Error(errno)) => {
                    if errno != libc::EINTR {
                        file.fail_sync();
                    }
                    return Err(io::Error::from_raw_os_error(errno));
                }
                _ => file.sync(),
            }
            Ok(())
        })
    }

    fn info(&self) -> io::Result<FileInfo> {
        let info = self.disk.call(Call::Examine, &self.path, |_, _| self.real.info())?;
        Ok(FileInfo { inode: self.inode, born: Time(0), ..info })
    }

    fn descriptor(&self) -> Option<BorrowedFd<'_>> {
        let descriptor = self.real.descriptor()?;
        if self.how != Open::Read && self.path.extension().is_some_and(|it| it == "queue") {
            let mut shared = self.disk.shared();
            shared.look_at_mapping();
            shared.mapped = Some((self.inode, descriptor.try_clone_to_owned().unwrap().into()));
        }
        Some(descriptor)
    }
}
