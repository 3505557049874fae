//! The [`Storage`] beneath the real code. Each call is made on a real directory, which stands for
//! the page cache, and on a [`Machine`]. After each change it keeps a [`Moment`], so that one run
//! of a workload can be cut at all its steps.

use std::io::{self, IoSlice};
use std::os::{fd::BorrowedFd, unix::fs::FileExt};
use std::sync::{Arc, Mutex, MutexGuard};
use std::{ffi::OsString, fs, path::Path};

use race_logfile::{Directory, Disk, File, FileInfo, FileMode, Lock, Open};
use race_logfile::{STATUS_NAME, StatusFile, Storage};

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

impl Storage for SimulatedDisk {
    fn open(&self, path: &Path, how: Open) -> io::Result<Box<dyn File>> {
        let call = if matches!(how, Open::Create(_)) { Call::Create } else { Call::Open };
        self.call(call, path, |shared, _| {
            let real = Disk.open(path, how)?;
            if call == Call::Create {
                shared.machine.create(path);
            }
            let (disk, inode) = (self.clone(), shared.machine.inode(path));
            Ok(Box::new(SimulatedFile { disk, real, inode, path: path.into(), how }) as _)
        })
    }

    fn list(&self, dir: &Path) -> io::Result<Vec<OsString>> {
        self.call(Call::List, dir, |_, _| Disk.list(dir))
    }

    fn create_dir(&self, dir: &Path, mode: FileMode) -> io::Result<()> {
        self.call(Call::Create, dir, |shared, _| {
            Disk.create_dir(dir, mode).map(|()| shared.machine.create_dir(dir))
        })
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        self.call(Call::Rename, from, |shared, _| {
            Disk.rename(from, to).map(|()| shared.machine.rename(from, Some(to)))
        })
    }

    fn remove(&self, path: &Path) -> io::Result<()> {
        self.call(Call::Remove, path, |shared, _| {
            Disk.remove(path).map(|()| shared.machine.rename(path, None))
        })
    }

    fn sync_dir(&self, dir: &Path) -> io::Result<()> {
        self.call(Call::SyncDir, dir, |shared, fault| {
            if fault != Some(Fault::Ignored) {
                shared.machine.sync_dir(dir);
            }
            Ok(())
        })
    }

    fn lock(&self, path: &Path) -> io::Result<Lock> {
        self.call(Call::Lock, path, |_, _| Disk.lock(path))
    }

    fn boot_id(&self) -> u64 {
        self.shared().machine.boot_id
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
        Ok(FileInfo { inode: self.inode, ..info })
    }

    fn descriptor(&self) -> BorrowedFd<'_> {
        let descriptor = self.real.descriptor();
        if self.how != Open::Read {
            let mut shared = self.disk.shared();
            shared.look_at_mapping();
            shared.mapped = Some((self.inode, descriptor.try_clone_to_owned().unwrap().into()));
        }
        descriptor
    }
}
