//! Lets a follower sleep until the writer publishes something. The writer pays nothing for it.

use std::path::{Path, PathBuf};
use std::{os::fd::OwnedFd, time::Instant};

use race_logfile::STATUS_NAME;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::inotify::{self, CreateFlags, WatchFlags};
use rustix::io::Errno;

use crate::{Error, Result};

pub struct Watch {
    inotify: OwnedFd,
    dir: PathBuf,
}

impl Watch {
    pub fn new(dir: &Path) -> Result<Self> {
        let failed = |cause: Errno| {
            Error::io("watch", dir, cause.into()).and("see the limits in fs.inotify")
        };
        let inotify =
            inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK).map_err(failed)?;
        let changes = WatchFlags::CREATE | WatchFlags::DELETE | WatchFlags::DELETE_SELF;
        inotify::add_watch(&inotify, dir, changes).map_err(failed)?;
        Ok(Self { inotify, dir: dir.into() })
    }

    /// Forgets the changes so far, and sees to it that any further one ends the next sleep.
    pub fn arm(&self) -> Result<()> {
        let mut events = [0; 4096];
        while rustix::io::read(&self.inotify, &mut events).is_ok() {}
        // The file may be new. The writer's death closes it.
        let changes = WatchFlags::MODIFY | WatchFlags::CLOSE_WRITE;
        match inotify::add_watch(&self.inotify, self.dir.join(STATUS_NAME), changes) {
            Ok(_) | Err(Errno::NOENT) => Ok(()),
            Err(cause) => Err(Error::io("watch", &self.dir, cause.into())),
        }
    }

    /// Returns whether something changed before the deadline or a signal.
    pub fn sleep(&self, deadline: Option<Instant>) -> Result<bool> {
        let left = deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()));
        if left.is_some_and(|left| left.is_zero()) {
            return Ok(false);
        }
        let timeout = left.and_then(|left| Timespec::try_from(left).ok());
        match poll(&mut [PollFd::new(&self.inotify, PollFlags::IN)], timeout.as_ref()) {
            Ok(ready) => Ok(ready > 0),
            Err(Errno::INTR) => Ok(false),
            Err(cause) => Err(Error::io("watch", &self.dir, cause.into())),
        }
    }
}
