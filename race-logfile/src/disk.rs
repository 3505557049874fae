//! [`Storage`] on the real file system. Where a sandbox or a file system lacks a call that only
//! makes things faster or tidier, the work goes on without it.

use std::ffi::{OsStr, OsString};
use std::io::{self, IoSlice};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::{ffi::OsStrExt, fs::FileExt};
use std::{fs, num::NonZero, ops::Range, path::Path, sync::Arc};

use rustix::fs::{Advice, AtFlags, CWD, FallocateFlags, Gid, Mode, OFlags, Stat, StatxFlags, Uid};
use rustix::io::Errno;

use crate::{File, FileInfo, Lock, Open, Owner, PageCache, Permissions, Storage, Time, host, lock};

const DEFAULT_MODE: u32 = 0o640;
const GROUP_BITS: u32 = 0o070;
const SET_GROUP_BIT: u32 = 0o2000;
/// Its type in `statfs` differs between C libraries.
const OVERLAY_MAGIC: u32 = libc::OVERLAYFS_SUPER_MAGIC as u32;

/// A directory of the real file system. The default is the working directory.
#[derive(Debug, Default)]
pub struct Disk(Option<OwnedFd>);

impl Disk {
    fn fd(&self) -> BorrowedFd<'_> {
        self.0.as_ref().map_or(CWD, AsFd::as_fd)
    }

    fn open_fd(&self, path: impl AsRef<Path>, flags: OFlags, mode: u32) -> io::Result<OwnedFd> {
        let (path, flags, mode) = (path.as_ref(), flags | OFlags::CLOEXEC, Mode::from(mode));
        let open = |flags| rustix::fs::openat(self.fd(), path, flags, mode);
        // A FIFO under one of our names must not hang the open, but a lease is worth waiting for.
        host::open_aside(|| match open(flags | OFlags::NONBLOCK) {
            Err(Errno::WOULDBLOCK) => open(flags),
            opened => opened,
        })
    }

    /// Root must not be led to write elsewhere by a link in a directory that is another user's.
    fn open_to_write(&self, name: &str) -> io::Result<OwnedFd> {
        self.open_fd(name, OFlags::RDWR | OFlags::NOFOLLOW, 0)
    }

    fn open_self(&self) -> io::Result<OwnedFd> {
        self.open_fd(".", OFlags::DIRECTORY, 0)
    }
}

/// The mode to create a file with. Nobody else may open it before it has its own group.
fn first_mode(permissions: Permissions) -> u32 {
    if permissions.mode.is_some() { 0o600 } else { DEFAULT_MODE }
}

fn directory_mode(file_mode: u32) -> u32 {
    0o700 | file_mode | (file_mode & 0o044) >> 2
}

/// Gives a new file its owner and mode. What is refused leaves it with fewer readers, never more.
fn grant(file: BorrowedFd<'_>, owner: Option<Owner>, mode: Option<u32>) -> io::Result<()> {
    let made = rustix::fs::fstat(file)?;
    let has_group = owner.is_none_or(|Owner { user, group }| {
        let give = |user| rustix::fs::fchown(file, user, Some(Gid::from_raw(group))).is_ok();
        made.st_uid != user && give(Some(Uid::from_raw(user))) || made.st_gid == group || give(None)
    });
    let mode = mode.unwrap_or(made.st_mode & 0o777) & if has_group { !0 } else { !GROUP_BITS };
    if mode != made.st_mode & 0o777 {
        let _ = rustix::fs::fchmod(file, Mode::from(mode | made.st_mode & SET_GROUP_BIT));
    }
    Ok(())
}

fn info_from(stat: &Stat) -> FileInfo {
    FileInfo {
        size_bytes: stat.st_size as u64,
        linked: stat.st_nlink > 0,
        inode: stat.st_ino,
        born: Time::default(),
        mode: stat.st_mode & 0o777,
        owner: Owner { user: stat.st_uid, group: stat.st_gid },
    }
}

/// Asking for the times of changes too would make the kernel stamp the next write precisely, at a cost.
fn examine(at: BorrowedFd<'_>, name: &str) -> io::Result<FileInfo> {
    let wanted =
        StatxFlags::BASIC_STATS - StatxFlags::ATIME - StatxFlags::MTIME - StatxFlags::CTIME;
    match rustix::fs::statx(at, name, AtFlags::EMPTY_PATH, wanted | StatxFlags::BTIME) {
        Ok(stat) => Ok(FileInfo {
            size_bytes: stat.stx_size,
            linked: stat.stx_nlink > 0,
            inode: stat.stx_ino,
            born: Time(
                stat.stx_btime
                    .tv_sec
                    .wrapping_mul(1_000_000_000)
                    .wrapping_add(stat.stx_btime.tv_nsec.into()),
            ),
            mode: u32::from(stat.stx_mode) & 0o777,
            owner: Owner { user: stat.stx_uid, group: stat.stx_gid },
        }),
        Err(_) => Ok(info_from(&rustix::fs::statat(at, name, AtFlags::EMPTY_PATH)?)),
    }
}

pub(crate) fn is_on_overlay(file: BorrowedFd<'_>) -> bool {
    rustix::fs::fstatfs(file).is_ok_and(|found| found.f_type as u32 == OVERLAY_MAGIC)
}

/// Whether a call failed because the kernel, the sandbox or the file system does not have it.
fn is_unsupported(errno: Errno) -> bool {
    matches!(errno, Errno::OPNOTSUPP | Errno::NOSYS | Errno::PERM | Errno::INVAL)
}

impl Storage for Disk {
    fn open_dir(&self, path: &Path) -> io::Result<Arc<dyn Storage>> {
        Ok(Arc::new(Self(Some(self.open_fd(path, OFlags::PATH | OFlags::DIRECTORY, 0)?))))
    }

    fn create_dir(&self, path: &Path, permissions: Permissions) -> io::Result<()> {
        rustix::fs::mkdirat(self.fd(), path, directory_mode(first_mode(permissions)).into())?;
        let made = self.open_fd(path, OFlags::DIRECTORY | OFlags::NOFOLLOW, 0)?;
        grant(made.as_fd(), permissions.owner, permissions.mode.map(directory_mode))
    }

    fn open(&self, name: &str, how: Open) -> io::Result<Box<dyn File>> {
        let file = match how {
            Open::Read => self.open_fd(name, OFlags::RDONLY, 0)?,
            Open::Write => self.open_to_write(name)?,
            Open::Create(permissions) => {
                let flags = OFlags::RDWR | OFlags::CREATE | OFlags::EXCL;
                let file = self.open_fd(name, flags, first_mode(permissions))?;
                grant(file.as_fd(), permissions.owner, permissions.mode)?;
                file
            }
        };
        Ok(Box::new(fs::File::from(file)))
    }

    fn examine(&self, name: &str) -> io::Result<FileInfo> {
        examine(self.fd(), name)
    }

    fn list(&self) -> io::Result<Vec<OsString>> {
        let names = rustix::fs::Dir::new(self.open_self()?)?
            .map(|item| Ok(OsStr::from_bytes(item?.file_name().to_bytes()).to_owned()));
        names.filter(|name| !matches!(name, Ok(name) if name == "." || name == "..")).collect()
    }

    fn rename(&self, from: &str, to: &str) -> io::Result<()> {
        Ok(rustix::fs::renameat(self.fd(), from, self.fd(), to)?)
    }

    fn remove(&self, name: &str) -> io::Result<()> {
        Ok(rustix::fs::unlinkat(self.fd(), name, AtFlags::empty())?)
    }

    /// A file system that cannot sync directories, such as squashfs, has nothing to sync.
    fn sync(&self) -> io::Result<()> {
        match rustix::fs::fsync(self.open_self()?) {
            Err(Errno::INVAL | Errno::OPNOTSUPP) => Ok(()),
            synced => Ok(synced?),
        }
    }

    fn lock(&self, name: &str) -> io::Result<Lock> {
        match name {
            "." => lock::take(true, || self.open_self()),
            _ => lock::take(false, || self.open_to_write(name)),
        }
    }

    fn page_cache(&self) -> PageCache {
        // An overlay gets a new number with each start of its container.
        let stat = rustix::fs::statat(self.fd(), ".", AtFlags::empty());
        PageCache::of_device(
            stat.ok().filter(|_| !is_on_overlay(self.fd())).map_or(0, |stat| stat.st_dev),
        )
    }

    fn uncache(&self, name: &str, bytes: Range<u64>) -> bool {
        let Ok(file) = self.open_fd(name, OFlags::RDONLY, 0) else { return false };
        let goes_on = examine(file.as_fd(), "").is_ok_and(|info| info.size_bytes > bytes.end);
        // Only a range without an end takes the file's last page, which is not whole.
        let length = NonZero::new(bytes.end - bytes.start).filter(|_| goes_on);
        rustix::fs::fadvise(file, bytes.start, length, Advice::DontNeed).is_ok() && goes_on
    }

    fn descriptor(&self) -> Option<BorrowedFd<'_>> {
        self.0.as_ref().map(AsFd::as_fd)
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
        static ZEROS: [u8; 64 << 10] = [0; _];
        let old_bytes = self.info()?.size_bytes;
        if size_bytes <= old_bytes {
            return self.set_len(size_bytes);
        }
        match rustix::fs::fallocate(self, FallocateFlags::empty(), 0, size_bytes) {
            Err(errno) if is_unsupported(errno) => {
                (old_bytes..size_bytes).step_by(ZEROS.len()).try_for_each(|at| {
                    self.write_all_at(&ZEROS[..ZEROS.len().min((size_bytes - at) as usize)], at)
                })
            }
            allocated => Ok(allocated?),
        }
    }

    fn sync(&self) -> io::Result<()> {
        self.sync_data()
    }

    fn info(&self) -> io::Result<FileInfo> {
        examine(self.as_fd(), "")
    }

    /// Writing into blocks that are allocated already spares ext4 a third of its work. If there is
    /// no room, the writes will say so.
    fn expect_writes(&self, position: u64, size_bytes: u64) {
        let _ = rustix::fs::fallocate(self, FallocateFlags::KEEP_SIZE, position, size_bytes);
    }

    fn descriptor(&self) -> Option<BorrowedFd<'_>> {
        Some(self.as_fd())
    }
}
