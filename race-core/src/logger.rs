//! Puts the write path together, and takes it apart.

use std::ops::Deref;
use std::sync::{Arc, Mutex, OnceLock};

use race_logfile::{DeclarationMap, ErrorKind, Result};

use crate::queue::{CLOSED, Queue};
use crate::sync::{LiveStatus, Progress, Syncer};
use crate::sys::{clock::Clock, lock, threads::Thread};
use crate::writer::{Part, Writer};
use crate::{Appender, Config, LockedLog, Observer, Opening};

/// An open log and its two threads. Dropping it closes it.
pub struct CoreLogger {
    appender: Appender,
    queue: Arc<Queue>,
    progress: Arc<Progress>,
    opening: Opening,
    declarations: DeclarationMap,
    threads: Mutex<Vec<Thread>>,
    /// How the first close ended.
    closed: OnceLock<Result<()>>,
}

impl CoreLogger {
    /// Recovers the log if need be, and starts writing it. `observer` has seen all that is in the
    /// log, as far as it cares to; it sees all that follows, recovered entries included.
    pub fn start(log: LockedLog, config: Config, mut observer: impl Observer) -> Result<Self> {
        let (opening, log_lock, dir) = (log.opening(), log.share(), log.dir().clone());
        let log = log.open(&config, &mut observer)?;
        let (end, reserved_part) = (log.part.end(), log.status.reserved_part);
        observer.written(end);
        let declarations = log.declarations.in_force().clone();

        let queue = Arc::clone(log.consumer.queue());
        let clock = Arc::new(Clock::new());
        let status = Arc::new(LiveStatus::new(log.status_file, log.status));
        let progress = Arc::new(Progress::new(&config, dir.path(), end, reserved_part));
        progress.add_part(end.part, log.part.file().clone());

        let part = Part::new(dir.clone(), status.id(), &config, log.part, log.created);
        let (shared_progress, shared_status) = (|| Arc::clone(&progress), || Arc::clone(&status));
        let syncer = Syncer::new(
            dir,
            shared_progress(),
            shared_status(),
            queue.clone(),
            log.queue_path,
            log.last_entry,
        );
        let writer = Writer::new(
            log.consumer,
            part,
            log.declarations,
            observer,
            clock.clone(),
            shared_progress(),
            shared_status(),
        );
        let appender = Appender::new(log.producer, clock, shared_progress(), status, &config);

        // The sync thread outlives the logger thread, so it is the one to hold the lock.
        let syncer = Thread::spawn(c"race-sync", || syncer.run(log_lock))?;
        let writer = Thread::spawn(c"race-logger", || writer.run())
            .inspect_err(|error| progress.end_writing(Err(error.clone())))?;
        let threads = Mutex::new(vec![syncer, writer]);
        Ok(Self {
            appender,
            queue,
            progress,
            opening,
            declarations,
            threads,
            closed: OnceLock::new(),
        })
    }

    /// What opening the log found.
    pub fn opening(&self) -> &Opening {
        &self.opening
    }

    /// The declarations that were in force once the log was recovered. It gives them once.
    pub fn take_declarations(&mut self) -> DeclarationMap {
        std::mem::take(&mut self.declarations)
    }

    /// Writes and syncs all that was accepted, marks the log clean and frees its lock. Appends that
    /// race with it either come before it or fail. After an error, the next open recovers the rest.
    /// Every later call gives the first one's outcome.
    pub fn close(&self) -> Result<()> {
        self.check_may_wait()?;
        self.closed.get_or_init(|| self.end_threads()).clone()
    }

    fn end_threads(&self) -> Result<()> {
        self.begin_closing();
        let outcome = self.progress.wait_for_end(|| self.queue.abandon());
        // Threads that are stuck on the disk are left to end, and free the lock, when it answers.
        let have_ended = self.progress.has_syncing_ended();
        lock(&self.threads).drain(..).filter(|_| have_ended).for_each(Thread::join);
        outcome
    }

    /// Whether the logger thread is known to call no further callback or release. It may yet, after
    /// a close that timed out. In a forked child there is no telling.
    pub fn has_ended(&self) -> bool {
        !self.is_forked() && self.progress.has_writing_ended()
    }

    fn begin_closing(&self) {
        self.queue.raise(CLOSED);
        self.queue.wake_waiters();
    }
}

impl Deref for CoreLogger {
    type Target = Appender;

    #[inline(always)]
    fn deref(&self) -> &Appender {
        &self.appender
    }
}

impl Drop for CoreLogger {
    fn drop(&mut self) {
        match self.close().map_err(|error| error.kind()) {
            // The threads are the parent's.
            Err(ErrorKind::Forked) => std::mem::forget(std::mem::take(&mut self.threads)),
            // A callback has dropped the last handle. The threads finish on their own.
            Err(ErrorKind::InCallback) => self.begin_closing(),
            _ => {}
        }
    }
}
