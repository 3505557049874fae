//! The handles that applications hold.

use std::sync::atomic::Ordering::{Acquire, Relaxed, SeqCst};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use std::{any::Any, ops::Deref};

use race_logfile::{Error, ErrorKind, LogId, Note, Offset, Result, Type, crc::Crc};

use crate::parcel::DUMPABLE;
use crate::progress::{Board, Mark, Stage};
use crate::shared::{Shared, Tally};
use crate::threads::{Thread, lock};
use crate::{AppendError, Config, Draft, Lease, Observer, Opening, Ticket};
use crate::{drain::Drain, queue::Found, ring::CLOSED, syncer::Syncer};

/// Counts of the application's entries since the logger opened, and levels.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Counters {
    /// Entries whose append succeeded.
    pub accepted: u64,
    /// Those of them that are in the kernel's hands.
    pub written: u64,
    /// Those of them that are on the disk.
    pub durable: u64,
    /// Discardable entries that were dropped.
    pub discarded: u64,
    /// Entries whose append failed for any other reason.
    pub refused: u64,
    /// How much of the queue is in use.
    pub queue_bytes: u64,
    /// The queue's size.
    pub queue_capacity_bytes: u64,
    /// The bytes that Dumpables hold.
    pub reference_bytes: u64,
}

/// Appends to a logger and waits for it, but does not keep it open.
#[derive(Clone)]
pub struct Appender(Arc<Shared>);

impl Appender {
    /// Begins an entry.
    #[inline(always)]
    pub fn entry(&self, kind: Type) -> Draft<'_> {
        Draft::new(&self.0, kind, false)
    }

    /// Begins an entry that may be of one of RACE's own types.
    pub fn own_entry(&self, kind: Type) -> Draft<'_> {
        Draft::new(&self.0, kind, true)
    }

    /// Sends the observer a message, which takes its place in the order of entries. It may use
    /// room that entries may not, so a full queue seldom holds it up.
    pub fn send(&self, message: impl Any + Send) -> Result<Ticket, AppendError> {
        self.own_entry(Type(0)).message(message)
    }

    /// Like [`send`](Self::send), but never waits.
    pub fn try_send(&self, message: impl Any + Send) -> Result<Ticket, AppendError> {
        self.own_entry(Type(0)).no_wait().message(message)
    }

    /// Waits until the entry, and all before it, is in the kernel's hands.
    pub fn wait_written(&self, ticket: Ticket) -> Result<()> {
        self.0.wait_for(self.goal(ticket)?, Stage::Written)
    }

    /// Waits until the entry, and all before it, is on the disk. Waiters share one sync.
    pub fn wait_durable(&self, ticket: Ticket) -> Result<()> {
        self.0.wait_for(self.goal(ticket)?, Stage::Durable)
    }

    fn goal(&self, Ticket(position): Ticket) -> Result<Mark> {
        self.0.check_may_wait()?;
        if position > self.0.queue.ring.tail() {
            return Err(Error::new(
                ErrorKind::InvalidArgument,
                "the ticket is not one of this logger's",
            ));
        }
        Ok(Mark { position, ..Mark::default() })
    }

    /// Waits until the log is on the disk up to `offset`, which has been written.
    pub fn wait_durable_offset(&self, offset: Offset) -> Result<()> {
        self.0.check_may_wait()?;
        if offset.part > self.0.busy.board.lock().current_part {
            return Err(Error::new(
                ErrorKind::InvalidArgument,
                format!("{offset} is not written yet"),
            ));
        }
        self.0.wait_for(Mark { offset, ..Mark::default() }, Stage::Durable)
    }

    /// Waits until all that came before is in the kernel's hands, and so visible to readers.
    pub fn flush(&self) -> Result<()> {
        self.0.wait_for(self.0.everything(), Stage::Written)
    }

    /// Waits until all that came before is on the disk.
    pub fn sync(&self) -> Result<()> {
        self.0.wait_for(self.0.everything(), Stage::Durable)?;
        self.0.busy.board.lock().sync_error.clone().map_or(Ok(()), Err)
    }

    /// The failure that a close would report, if there has been one. It never waits.
    pub fn failure(&self) -> Option<Error> {
        if self.0.is_forked() {
            return Some(AppendError::Forked.into());
        }
        let progress = self.0.busy.board.lock();
        let failure = progress.removal.clone().or_else(|| progress.sync_error.clone());
        failure.or_else(|| progress.drained.clone()?.err())
    }

    /// Whether the logging has stopped, so that every further append fails.
    pub fn has_stopped(&self) -> bool {
        self.0.queue.ring.flags() & crate::ring::STOPPED != 0
    }

    /// Tells readers why retention keeps more than it was asked to.
    pub fn set_retention_note(&self, text: &str) -> Result<()> {
        self.0.busy.status_file.set_note(Note::Retention, text.as_bytes())
    }

    /// The log's id.
    pub fn id(&self) -> LogId {
        self.0.id
    }

    /// Whether this process is a fork of the one that opened the logger.
    pub fn is_forked(&self) -> bool {
        self.0.is_forked()
    }

    /// Fails for a caller that must not wait for the logger: a callback, or a forked child.
    pub fn check_may_wait(&self) -> Result<()> {
        self.0.check_may_wait()
    }

    /// The counters. In a forked child they are zero.
    pub fn counters(&self) -> Counters {
        let shared = &self.0;
        if shared.is_forked() {
            return Counters::default();
        }
        let (written, durable) = {
            let progress = shared.busy.board.lock();
            (progress.written.entries, progress.durable.entries)
        };
        Counters {
            accepted: self.count_accepted(),
            written,
            durable,
            discarded: shared.queue.discards().total(),
            refused: shared.busy.refused.load(Relaxed),
            queue_bytes: shared.queue.ring.level(),
            queue_capacity_bytes: shared.queue.capacity(),
            reference_bytes: shared.busy.referenced_bytes.load(Acquire),
        }
    }

    /// A shared count would cost every append a second atomic, so whoever asks counts the queue.
    fn count_accepted(&self) -> u64 {
        let mut tally = lock(&self.0.busy.tally);
        let (queue, Tally { mut position, mut entries }) = (&self.0.queue, *tally);
        let tail = queue.ring.tail();
        let mut is_final = true;
        while position < tail {
            position += match queue.inspect(position, tail) {
                Found::Entry(header) => {
                    entries += u64::from(!header.kind.is_own() || header.kind == DUMPABLE);
                    header.size_bytes().into()
                }
                Found::Abandoned(size) => size,
                Found::Pending(Some(size)) => {
                    is_final = false;
                    size
                }
                Found::Pending(None) | Found::Scribble => break,
            };
            if is_final {
                *tally = Tally { position, entries };
            }
        }
        entries
    }
}

/// An open log and its two threads. Dropping it closes it.
pub struct Logger {
    appender: Appender,
    opening: Opening,
    threads: Mutex<Vec<Thread>>,
    /// How the first close ended.
    closed: OnceLock<Result<()>>,
}

impl Logger {
    /// Recovers the log if need be, and starts writing it. `observer` has seen all that is in the
    /// lease's log, as far as it cares to; it sees all that follows, recovered entries included.
    pub fn start(
        mut lease: Lease,
        mut config: Config,
        mut observer: impl Observer,
    ) -> Result<Self> {
        config.batch_bytes = config.batch_bytes.clamp(4096, 1 << 24).next_power_of_two();
        // The library sets itself up on its first use, which must not be in a signal handler.
        std::hint::black_box(Crc::of(&[0]));
        let opening = lease.opening();
        let (part, queue, queue_path) = lease.begin(&config, &mut observer)?;
        let end = part.writer.end();
        observer.written(end);

        let board = Board::default();
        {
            let mut progress = board.lock();
            progress.written.offset = end;
            progress.durable.offset = end;
            progress.unsynced.push(part.writer.file().clone());
            (progress.current_part, progress.reserved_part) =
                (end.part, lease.status.reserved_part);
        }
        let share = lease.share();
        let shared =
            Arc::new(Shared::new(config, lease.dir, queue, lease.status_file, lease.status, board));

        let syncer = Syncer::new(Arc::clone(&shared), queue_path);
        let drain = Drain::new(Arc::clone(&shared), observer, part);
        // The sync thread outlives the logger thread, so it is the one to hold the lock.
        let syncer = Thread::spawn(c"race-sync", || syncer.run(share))?;
        let drain = Thread::spawn(c"race-logger", || drain.run());
        if let Err(error) = &drain {
            shared.busy.board.lock().drained = Some(Err(error.clone()));
            shared.busy.board.announce_to_all();
        }
        let threads = Mutex::new(vec![syncer, drain?]);
        Ok(Self { appender: Appender(shared), opening, threads, closed: OnceLock::new() })
    }

    /// What opening the log found.
    pub fn opening(&self) -> &Opening {
        &self.opening
    }

    /// Writes and syncs all that was accepted, marks the log clean and frees its lock. Appends that
    /// race with it either come before it or fail. After an error, the next open recovers the rest.
    /// Every later call gives the first one's outcome.
    pub fn close(&self) -> Result<()> {
        self.check_may_wait()?;
        self.closed.get_or_init(|| self.end_threads()).clone()
    }

    fn end_threads(&self) -> Result<()> {
        let shared = &self.appender.0;
        self.begin_closing();
        let unreachable = Mark { offset: Offset::MAX, ..Mark::default() };
        let drained = shared.wait_until(Stage::Written, unreachable, |progress| {
            progress.drained.as_ref().map(|_| Ok(()))
        });
        let is_stalled = drained.is_err() && !shared.busy.board.lock().behind_claim;
        if drained.is_err() {
            shared.abandoned.store(true, SeqCst);
            shared.busy.bell.ring();
        }
        let finished = if is_stalled {
            drained.clone()
        } else {
            shared.wait_until(Stage::Durable, Mark::default(), |progress| progress.finished.clone())
        };
        // Threads that are stuck on the disk are left to end, and free the lock, when it answers.
        let have_ended = shared.busy.board.lock().finished.is_some();
        lock(&self.threads).drain(..).filter(|_| have_ended).for_each(Thread::join);
        drained.and(finished)
    }

    /// Whether the logger thread is known to call no further callback or release. It may yet, after
    /// a close that timed out. In a forked child there is no telling.
    pub fn has_ended(&self) -> bool {
        !self.is_forked() && self.appender.0.busy.board.lock().drained.is_some()
    }

    fn begin_closing(&self) {
        let shared = &self.appender.0;
        shared.queue.ring.raise(CLOSED);
        shared.busy.bell.ring();
        shared.wake_waiters();
    }
}

impl Deref for Logger {
    type Target = Appender;

    #[inline(always)]
    fn deref(&self) -> &Appender {
        &self.appender
    }
}

impl Drop for Logger {
    fn drop(&mut self) {
        match self.close().map_err(|error| error.kind()) {
            // The threads are the parent's.
            Err(ErrorKind::Forked) => {
                let threads = self.threads.get_mut().unwrap_or_else(PoisonError::into_inner);
                threads.drain(..).for_each(std::mem::forget);
            }
            // A callback has dropped the last handle. The threads finish on their own.
            Err(ErrorKind::InCallback) => self.begin_closing(),
            _ => {}
        }
    }
}
