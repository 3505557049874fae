//! The logger thread: it drains the queue into parts, one batch at a time.
//!
//! A batch is RACE's own entries, if there are any, and then records from the queue. [`gather`]
//! gives them their offsets, and [`write`] writes them and hands their room back. This file decides
//! when to do that, when to rest and how to end.

mod gather;
mod sweep;
mod write;

use std::sync::Arc;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::time::{Duration, Instant};

use race_logfile::{Error, ErrorKind, Header, Result};

use crate::accumulator::{Accumulator, Place};
use crate::progress::{FAST_SYNC, spin};
use crate::queue_file::Bookmark;
use crate::ring::{CLOSED, SLEEPING, STOPPED};
use crate::{Backlog, Observer, OwnEntry, clock::Winder, parts::Part, shared::Shared, threads};
use crate::{parcel::Callback, parcel_ring::Inbox};

/// The rest after a batch that was short, and after one that was tiny or empty.
const SHORT_NAP: Duration = Duration::from_micros(100);
const LONG_NAP: Duration = Duration::from_micros(400);
/// How long the logger naps over an empty queue before it sleeps and an append has to wake it.
const LINGER: Duration = Duration::from_millis(50);
/// The pause between attempts to write to a disk that fails.
const RETRY: Duration = Duration::from_millis(20);
/// How much of the ring is kept writable ahead of the producers.
const TOUCH_BYTES: u64 = 128 << 10;

/// Why a batch ends where it does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Stop {
    /// It has crossed a multiple of `batch_bytes`.
    Boundary,
    /// Something must happen between it and the next record.
    Break,
    /// The next record is a loan for an entry with this header.
    Loan(Header),
    /// The next record was not committed when the tail had reached this far.
    Claim { tail: u64 },
    /// There is no next record.
    Empty,
    /// The next record has changed since it was committed.
    Scribble,
}

/// How the logger thread is keeping up.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Load {
    /// The queue is nearly empty.
    Light,
    Filling,
    /// It has been nearly full, and not nearly empty since.
    Excessive,
}

pub struct Drain<O> {
    shared: Arc<Shared>,
    observer: O,
    part: Part,
    accumulator: Accumulator,
    bookmark: Bookmark,
    /// A batch that is gathered but not yet written and published.
    unfinished: Option<Stop>,
    /// An own entry that did not fit the part.
    held: Option<OwnEntry>,
    /// The position at which discards were noticed, and where their gap belongs.
    gap_position: Option<u64>,
    /// Wants the offset of the next entry from the queue.
    callback: Option<Callback>,
    inbox: Inbox,
    is_behind_claim: bool,
    /// How far the status says that the queue has held records.
    seen_until: u64,
    load: Load,
    /// The messages that were taken since the observer last had no backlog.
    unsettled_messages: u32,
    winder: Winder,
}

impl<O: Observer> Drain<O> {
    pub fn new(shared: Arc<Shared>, observer: O, part: Part) -> Self {
        let end = part.writer.end();
        Self {
            accumulator: Accumulator::new(shared.id.into(), end),
            bookmark: Bookmark::at(end),
            inbox: shared.queue.parcels.take_inbox(),
            shared,
            observer,
            part,
            unfinished: None,
            held: None,
            gap_position: None,
            callback: None,
            is_behind_claim: false,
            seen_until: 0,
            load: Load::Light,
            unsettled_messages: 0,
            winder: Winder::default(),
        }
    }

    pub fn run(mut self) {
        let shared = Arc::clone(&self.shared);
        shared.logger_thread.store(threads::current(), Relaxed);
        let outcome = threads::catch("logger", || self.drain());
        if outcome.is_err() {
            shared.queue.ring.raise(STOPPED);
            shared.abandoned.store(true, SeqCst);
            self.release_unwritten();
        }
        drop(self);
        // The system may give this thread's id to one of the application's.
        shared.logger_thread.store(0, Relaxed);
        shared.busy.board.lock().drained = Some(outcome);
        shared.busy.board.announce_to_all();
        shared.wake_waiters();
    }

    fn drain(&mut self) -> Result<()> {
        let mut last_active = Instant::now();
        let mut observer_is_closing = false;
        loop {
            if self.shared.is_abandoned() {
                return Err(Error::new(
                    ErrorKind::Closed,
                    "the logger was closed before it was done",
                ));
            }
            // Read first: once it is set the tail stands still, so an empty queue stays empty.
            let is_closing = self.shared.queue.ring.flags() & CLOSED != 0;
            self.winder.wind(&self.shared.clock);
            let before = self.accumulator.start;
            let stop = match self.step() {
                Ok(stop) => stop,
                Err(error) if is_closing => return Err(error),
                Err(error) => {
                    self.report(error);
                    // Not on the bell, which every refused append rings.
                    std::thread::sleep(RETRY);
                    continue;
                }
            };
            match stop {
                Stop::Boundary | Stop::Break | Stop::Loan(_) => {}
                Stop::Scribble => return Err(self.scribbled()),
                _ if self.has_own_entries() => {}
                Stop::Empty if is_closing && observer_is_closing => {
                    self.part.give_back_blocks();
                    self.observer.closed();
                    return Ok(());
                }
                Stop::Empty if is_closing => {
                    observer_is_closing = true;
                    self.observer.closing(self.accumulator.end.offset);
                }
                Stop::Empty | Stop::Claim { .. } => self.rest(before, &mut last_active),
            }
        }
    }

    fn step(&mut self) -> Result<Stop> {
        let stop = match self.unfinished {
            Some(stop) => stop,
            None => self.gather()?,
        };
        self.unfinished = Some(stop);
        if self.is_behind_claim && !self.accumulator.is_empty() {
            // If this write is slow, waiters must not blame a claim.
            self.shared.busy.board.lock().behind_claim = false;
        }
        self.write(stop)?;
        self.unfinished = None;
        if let Stop::Loan(header) = stop {
            self.write_loan(header);
        }
        Ok(stop)
    }

    fn has_own_entries(&self) -> bool {
        self.held.is_some() || self.gap_is_due() || self.observer.backlog() != Backlog::None
    }

    fn gap_is_due(&self) -> bool {
        self.gap_position.is_some_and(|position| position <= self.accumulator.end.position)
    }

    /// Lets the queue fill. While entries keep coming the logger polls, and no producer has to make
    /// a system call.
    fn rest(&mut self, before: Place, last_active: &mut Instant) {
        let (ring, bell) = (&self.shared.queue.ring, &self.shared.busy.bell);
        let (now, position) = (Instant::now(), self.accumulator.end.position);
        if position != before.position {
            *last_active = now;
        } else if ring.tail() == position {
            self.shared.offer_room();
        }
        let idle = now - *last_active;
        if idle > LINGER && ring.try_sleep(position) {
            let deadline = self.observer.deadline();
            bell.sleep(deadline.map(|deadline| deadline.saturating_duration_since(now)));
            if !ring.lower(SLEEPING) {
                *last_active = Instant::now();
            }
        } else if position != before.position && self.shared.busy.board.lock().has_lone_committer()
        {
            spin(FAST_SYNC, || ring.tail() != position);
        } else if position - before.position >= 16 << 10 {
            bell.sleep(Some(SHORT_NAP));
        } else {
            // A committer would wait longer for the touching than for the faults.
            if !self.shared.busy.board.lock().is_committing() {
                ring.memory().touch(position, TOUCH_BYTES);
            }
            bell.sleep(Some(if idle > LINGER { 10 * LONG_NAP } else { LONG_NAP }));
        }
    }

    fn report(&self, error: Error) {
        self.shared.busy.write_errno.store(error.os_error().unwrap_or(libc::EIO), Relaxed);
        let mut progress = self.shared.busy.board.lock();
        progress.write_error = Some(error.and("accepted entries wait in the queue"));
        progress.write_failures += 1;
        drop(progress);
        self.shared.busy.board.announce_to_all();
    }

    fn scribbled(&self) -> Error {
        let (path, position) = (self.shared.dir.path().display(), self.accumulator.end.position);
        let message = format!(
            "the entry at position {position} in the queue of {path} has changed since it was \
             appended: a stray write hit it, or a Dumpable changed its length"
        );
        Error::new(ErrorKind::Damaged, message)
    }
}
