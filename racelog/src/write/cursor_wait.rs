//! Lets the application wait until a consumer in another process has passed an entry.

use std::os::fd::{AsRawFd, OwnedFd};
use std::sync::{Condvar, Mutex, PoisonError};
use std::time::{Duration, Instant};

use race_core::threads::lock;
use race_logfile::{Directory, LogFile, TimelineId, host, layout::CURSORS_NAME};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::inotify::{self, CreateFlags, WatchFlags};

use crate::read::{CursorRecord, cursor::check_name};
use crate::{Error, ErrorKind, Logger, Result, Ticket};

/// inotify only ends a sleep early. It may be used up, and the logger's failure does not show there.
const LONGEST_SLEEP: Duration = Duration::from_millis(20);

/// Wakes a logger's waiting threads when a cursor changes. One of them at a time listens to the
/// kernel, since a user may have only a few inotify instances, and closing one takes milliseconds.
pub struct CursorWatch {
    log_dir: Directory,
    timeline: TimelineId,
    listening: Mutex<Listening>,
    woken: Condvar,
}

#[derive(Default)]
struct Listening {
    /// The listener has it while it sleeps.
    inotify: Option<OwnedFd>,
    has_listener: bool,
    /// How often a listener has woken.
    wakes: u64,
}

impl CursorWatch {
    pub fn new(log_dir: &Directory, timeline: TimelineId) -> Self {
        let (listening, woken) = Default::default();
        Self { log_dir: log_dir.clone(), timeline, listening, woken }
    }

    /// Sleeps for at most `time`, and not at all if there have been other wakes than `seen`.
    fn sleep(&self, seen: u64, time: Duration) {
        let mut state = lock(&self.listening);
        if state.has_listener || state.wakes != seen {
            let waited = self.woken.wait_timeout_while(state, time, |state| state.wakes == seen);
            return drop(waited.unwrap_or_else(PoisonError::into_inner));
        }
        let mut inotify = state.inotify.take();
        state.has_listener = true;
        drop(state);
        match &inotify {
            Some(inotify) => {
                let timeout = Timespec::try_from(time).ok();
                let _ = poll(&mut [PollFd::new(inotify, PollFlags::IN)], timeout.as_ref());
                let _ = rustix::io::read(inotify, &mut [0; 4096]);
            }
            // A new watch has missed what came before it, so the caller must look again at once.
            None => {
                inotify = self.watch();
                std::thread::sleep(if inotify.is_some() { Duration::ZERO } else { time / 4 });
            }
        }
        *lock(&self.listening) = Listening { inotify, has_listener: false, wakes: seen + 1 };
        self.woken.notify_all();
    }

    fn watch(&self) -> Option<OwnedFd> {
        let dir = self.log_dir.find_dir(CURSORS_NAME).ok()??;
        let path = format!("/proc/self/fd/{}", dir.descriptor()?.as_raw_fd());
        let flags = CreateFlags::CLOEXEC | CreateFlags::NONBLOCK;
        let inotify = host::open_aside(|| inotify::init(flags)).ok()?;
        inotify::add_watch(&inotify, path, WatchFlags::MODIFY).ok().map(|_| inotify)
    }
}

impl Logger {
    /// Waits until the cursor `name` has passed the entry: that of `race mirror --cursor`, of
    /// `race ship` or of any other consumer. It asks for the sync that they need.
    ///
    /// The error is [`Missed`](ErrorKind::Missed) if the cursor passed the entry without delivering
    /// it. After [`TimedOut`](ErrorKind::TimedOut) the entry may still arrive.
    pub fn wait_cursor(&self, name: &str, ticket: Ticket, timeout: Duration) -> Result<()> {
        check_name(name)?;
        self.core.request_durable(ticket)?;
        let (watch, began) = (&self.cursors, Instant::now());
        let cursor = || watch.log_dir.path().join(CURSORS_NAME).join(name).display().to_string();
        let mut opened: Option<LogFile> = None;
        loop {
            let seen = lock(&watch.listening).wakes;
            // An open would add to the wait, so after a sleep the first look is through the old file.
            let (is_fresh, file) = match opened.take() {
                None => (true, watch.log_dir.open(&format!("{CURSORS_NAME}/{name}"))?),
                file => (false, file),
            };
            let record = file.as_ref().map_or(Ok(None), CursorRecord::load)?;
            // In another timeline, the same offset is another entry's.
            if let Some(record) = record.filter(|record| record.timeline == watch.timeline)
                && let Some(place) = self.core.locate(ticket)
                && place.end <= record.position
            {
                let Some(missed) = record.missed_in(&place) else { return Ok(()) };
                let (cursor, from, to) = (cursor(), missed.start, missed.end);
                let message = format!(
                    "the cursor {cursor} passed the entry without delivering it: it missed {from} to {to}"
                );
                return Err(Error::new(ErrorKind::Missed, message));
            }
            self.failure().map_or(Ok(()), Err)?;
            let left = timeout.saturating_sub(began.elapsed());
            if left.is_zero() && is_fresh {
                let state = match record {
                    Some(record) => format!("it stands at {}", record.position),
                    None => "no consumer has committed it".into(),
                };
                let message = format!(
                    "the cursor {} has not passed the entry within {timeout:?}: {state}",
                    cursor()
                );
                return Err(Error::new(ErrorKind::TimedOut, message));
            }
            if is_fresh {
                watch.sleep(seen, left.min(LONGEST_SLEEP));
                opened = file;
            }
        }
    }
}
