//! Lets a follower sleep until the writer publishes something. The writer pays nothing for it.
//!
//! inotify only ends a sleep early. The status is looked at now and then as well, since inotify
//! may be used up or forbidden, and some file systems never tell it anything.

use std::os::fd::{AsRawFd, OwnedFd};
use std::path::PathBuf;
use std::time::{Duration, Instant};

use race_logfile::{CacheHold, Directory, STATUS_NAME, Status, StatusFile, host};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::inotify::{self, CreateFlags, WatchFlags};
use rustix::io::Errno;

use crate::{Error, Result};

const FIRST_PAUSE: Duration = Duration::from_millis(1);
const LONGEST_PAUSE: Duration = Duration::from_millis(50);
const PAUSE_WITH_INOTIFY: Duration = Duration::from_secs(1);

/// Watches any number of logs with one inotify, since a user gets few of those.
pub struct Watch {
    dirs: Vec<Directory>,
    /// With paths that lead to the directories wherever they are moved.
    inotify: Option<(OwnedFd, Vec<PathBuf>)>,
    /// When the watch was last armed.
    seen: Vec<Sighting>,
    holds: Vec<CacheHold>,
}

/// A log's status and its writer.
type Sighting = Option<(Option<Status>, Option<u32>)>;

impl Watch {
    pub fn new(dirs: Vec<Directory>) -> Self {
        let start = || {
            let flags = CreateFlags::CLOEXEC | CreateFlags::NONBLOCK;
            let inotify = host::open_aside(|| inotify::init(flags)).ok()?;
            let add = |dir: &Directory| {
                let path =
                    PathBuf::from(format!("/proc/self/fd/{}", dir.descriptor()?.as_raw_fd()));
                inotify::add_watch(&inotify, &path, WatchFlags::CREATE | WatchFlags::DELETE)
                    .ok()?;
                Some(path)
            };
            let paths = dirs.iter().map(add).collect::<Option<_>>()?;
            Some((inotify, paths))
        };
        let holds = dirs.iter().map(CacheHold::new).collect();
        Self { inotify: start(), dirs, seen: Vec::new(), holds }
    }

    /// Forgets the changes so far, and sees to it that any further one ends the next sleep.
    pub fn arm(&mut self) {
        self.inotify.take_if(|(inotify, paths)| {
            while rustix::io::read(&*inotify, &mut [0; 4096]).is_ok() {}
            // The file may be new. The writer's death closes it.
            let changes = WatchFlags::MODIFY | WatchFlags::CLOSE_WRITE;
            let add = |dir: &PathBuf| inotify::add_watch(&*inotify, dir.join(STATUS_NAME), changes);
            paths.iter().any(|dir| add(dir).is_err_and(|cause| cause != Errno::NOENT))
        });
        // Whoever comes back for more has read what was durable last time.
        for (hold, seen) in self.holds.iter_mut().zip(&self.seen) {
            if let Some((Some(status), _)) = seen {
                hold.keep_from(status.durable.part);
            }
        }
        self.seen = self.look();
    }

    fn look(&self) -> Vec<Sighting> {
        let sight = |dir| {
            let file = StatusFile::open(dir).ok()??;
            Some((file.read().ok()?, file.writer().ok()?))
        };
        self.dirs.iter().map(sight).collect()
    }

    /// Returns whether something changed before the deadline or a signal.
    pub fn sleep(&self, deadline: Option<Instant>) -> Result<bool> {
        let watched = self.inotify.iter().map(|(inotify, _)| PollFd::new(inotify, PollFlags::IN));
        let mut watched: Vec<_> = watched.collect();
        let (mut pause, longest) = match self.inotify {
            Some(_) => (PAUSE_WITH_INOTIFY, PAUSE_WITH_INOTIFY),
            None => (FIRST_PAUSE, LONGEST_PAUSE),
        };
        loop {
            let left = deadline.map_or(pause, |at| at.saturating_duration_since(Instant::now()));
            if left.is_zero() {
                return Ok(false);
            }
            match poll(&mut watched, Timespec::try_from(left.min(pause)).ok().as_ref()) {
                Ok(0) if self.look() == self.seen => pause = longest.min(2 * pause),
                Ok(_) => return Ok(true),
                Err(Errno::INTR) => return Ok(false),
                Err(cause) => return Err(Error::io("watch", self.dirs[0].path(), cause.into())),
            }
        }
    }
}
