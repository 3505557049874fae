//! [`Storage`] on the real file system.
#![allow(unsafe_code)]

use std::ffi::OsString;
use std::io::{self, IoSlice};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd};
use std::os::unix::fs::{DirBuilderExt, FileExt, OpenOptionsExt, PermissionsExt};
use std::{fs, mem::ManuallyDrop, path::Path};

use memmap2::{Advice, MmapOptions, MmapRaw};
use rustix::fs::{AtFlags, FallocateFlags, StatxFlags};

use crate::{File, FileInfo, FileMode, Lock, Open, Storage};

/// The real file system.
#[derive(Clone, Copy, Debug, Default)]
pub struct Disk;

impl Storage for Disk {
    fn open(&self, path: &Path, how: Open) -> io::Result<Box<dyn File>> {
        let mut options = fs::File::options();
        // Without O_NONBLOCK, a FIFO under one of our names would hang the open.
        options.read(true).write(how != Open::Read).custom_flags(libc::O_NONBLOCK);
        if let Open::Create(mode) = how {
            options.create_new(true).mode(mode.bits);
        }
        let mut file = options.open(path)?;
        if let Open::Create(FileMode { bits, exact: true }) = how {
            file.set_permissions(fs::Permissions::from_mode(bits))?;
        }
        // A daemon that has closed its standard output must not print into the log.
        if file.as_raw_fd() <= libc::STDERR_FILENO {
            file = rustix::io::fcntl_dupfd_cloexec(&file, libc::STDERR_FILENO + 1)?.into();
        }
        Ok(Box::new(file))
    }

    fn list(&self, dir: &Path) -> io::Result<Vec<OsString>> {
        fs::read_dir(dir)?.map(|item| Ok(item?.file_name())).collect()
    }

    fn create_dir(&self, dir: &Path, mode: FileMode) -> io::Result<()> {
        let bits = 0o700 | mode.bits | (mode.bits & 0o044) >> 2;
        fs::DirBuilder::new().mode(bits).create(dir)?;
        if mode.exact {
            fs::set_permissions(dir, fs::Permissions::from_mode(bits))?;
        }
        Ok(())
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        fs::rename(from, to)
    }

    fn remove(&self, path: &Path) -> io::Result<()> {
        fs::remove_file(path)
    }

    fn sync_dir(&self, dir: &Path) -> io::Result<()> {
        fs::File::open(dir)?.sync_all()
    }

    /// An open-file-description lock, kept alive by a mapping that `fork` leaves out, and by no
    /// descriptor. So no child inherits it, and closing descriptors does not drop it. The locked
    /// range is as long as the holder's pid is great, which is how others learn that pid.
    fn lock(&self, path: &Path) -> io::Result<Lock> {
        let file = fs::File::options().read(true).write(true).open(path)?;
        let pid = std::process::id();
        match lock_command(file.as_fd(), libc::F_OFD_SETLK, pid) {
            Ok(_) => {}
            Err(error) if matches!(error.raw_os_error(), Some(libc::EAGAIN | libc::EACCES)) => {
                return Ok(Lock::HeldBy(lock_holder(file.as_fd())?.unwrap_or(0)));
            }
            Err(error) => return Err(error),
        }
        let mapping = MmapOptions::new().len(1).map_raw_read_only(&file)?;
        mapping.advise(Advice::DontFork)?;
        Ok(Lock::Taken(Box::new(HeldLock { mapping: ManuallyDrop::new(mapping), pid })))
    }

    fn boot_id(&self) -> u64 {
        let text = fs::read_to_string("/proc/sys/kernel/random/boot_id").unwrap_or_default();
        u128::from_str_radix(&text.trim().replace('-', ""), 16).map_or(0, |id| id as u64)
    }
}

struct HeldLock {
    mapping: ManuallyDrop<MmapRaw>,
    pid: u32,
}

impl Drop for HeldLock {
    fn drop(&mut self) {
        // In a forked child the mapping is not there, and its address may be something else's.
        if self.pid == std::process::id() {
            // SAFETY: the field is not used again.
            unsafe { ManuallyDrop::drop(&mut self.mapping) };
        }
    }
}

/// The pid of the process that holds the file's lock. Asking takes no lock.
pub(crate) fn lock_holder(file: BorrowedFd<'_>) -> io::Result<Option<u32>> {
    let found = lock_command(file, libc::F_OFD_GETLK, 1)?;
    Ok((found.l_type != libc::F_UNLCK as libc::c_short).then_some(found.l_len as u32))
}

fn lock_command(file: BorrowedFd<'_>, command: i32, length: u32) -> io::Result<libc::flock> {
    let mut lock = libc::flock {
        l_type: libc::F_WRLCK as _,
        l_whence: libc::SEEK_SET as _,
        l_start: 0,
        l_len: length.into(),
        l_pid: 0,
    };
    // SAFETY: both commands take a pointer to one `flock`, which outlives the call.
    match unsafe { libc::fcntl(file.as_raw_fd(), command, &raw mut lock) } {
        -1 => Err(io::Error::last_os_error()),
        _ => Ok(lock),
    }
}

impl File for fs::File {
    fn read_at(&self, buffer: &mut [u8], position: u64) -> io::Result<usize> {
        FileExt::read_at(self, buffer, position)
    }

    fn write_at(&self, pieces: &[IoSlice<'_>], position: u64) -> io::Result<usize> {
        Ok(rustix::io::pwritev(self, pieces, position)?)
    }

    fn resize(&self, size_bytes: u64) -> io::Result<()> {
        if size_bytes <= self.info()?.size_bytes {
            return self.set_len(size_bytes);
        }
        // SAFETY: the call takes no pointers. Unlike the system call, it works on any file system.
        match unsafe { libc::posix_fallocate(self.as_raw_fd(), 0, size_bytes as libc::off_t) } {
            0 => Ok(()),
            errno => Err(io::Error::from_raw_os_error(errno)),
        }
    }

    /// Writing into blocks that are allocated already spares ext4 a third of its work. If there is
    /// no room, the writes will say so.
    fn expect_writes(&self, position: u64, size_bytes: u64) {
        let _ = rustix::fs::fallocate(self, FallocateFlags::KEEP_SIZE, position, size_bytes);
    }

    fn sync(&self) -> io::Result<()> {
        self.sync_data()
    }

    fn info(&self) -> io::Result<FileInfo> {
        // Asking for the times too would make the kernel stamp the next write precisely, at a cost.
        let wanted = StatxFlags::SIZE | StatxFlags::NLINK | StatxFlags::INO;
        let stat = rustix::fs::statx(self, "", AtFlags::EMPTY_PATH, wanted)?;
        Ok(FileInfo { size_bytes: stat.stx_size, linked: stat.stx_nlink > 0, inode: stat.stx_ino })
    }

    fn descriptor(&self) -> BorrowedFd<'_> {
        self.as_fd()
    }
}
