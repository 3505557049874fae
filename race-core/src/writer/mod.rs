//! The logger thread: it drains the queue into parts, one round at a time.
//!
//! A round is RACE's own entries, if there are any, and then records from the queue. [`gather`]
//! gives them their offsets, and [`write`](mod@write) writes them and hands their room back. This
//! file decides when to do that, when to rest and how to end.

mod accumulator;
mod declare;
mod gather;
mod part;
mod timer;
mod write;

use std::sync::Arc;
use std::time::{Duration, Instant};

use race_logfile::{Error, ErrorKind, Header, Result};

use self::accumulator::Accumulator;
pub use self::part::Part;
use crate::declarations::Declarations;
use crate::queue::{CLOSED, Consumer, Position, Queue, STOPPED, parcel::Callback};
use crate::sync::{LiveStatus, Progress};
use crate::sys::clock::{Calibrator, Clock};
use crate::sys::{threads, timeout::SLICE};
use crate::{Backlog, Observer, OwnEntry};

/// The rest after a round that was short, and after one that was tiny or empty.
const SHORT_NAP: Duration = Duration::from_micros(100);
const LONG_NAP: Duration = Duration::from_micros(400);
/// How long the logger naps over an empty queue before it sleeps and an append has to wake it.
const LINGER: Duration = Duration::from_millis(50);

/// Why a round ends where it does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Stop {
    /// It has crossed a multiple of `round_bytes`.
    Boundary,
    /// Something must happen between it and the next record.
    Break,
    /// The next record is a loan for an entry with this header.
    Loan(Header),
    /// The next record was not committed when the tail had reached this far.
    Claim { tail: Position },
    /// The few records that are left can wait for the next round.
    Margin,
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

pub struct Writer<O> {
    observer: O,
    part: Part,
    declarations: Declarations,
    /// The header of the next entry, if it waits for its declaration.
    undeclared: Option<Header>,
    accumulator: Accumulator,
    /// A round that is gathered but not yet written and published.
    unfinished: Option<Stop>,
    /// An own entry that did not fit the part.
    held: Option<OwnEntry>,
    /// The position at which discards were noticed, and where their gap belongs.
    gap_position: Option<Position>,
    /// Wants the offset of the next entry from the queue.
    callback: Option<Callback>,
    is_behind_claim: bool,
    /// How far the status says that the queue has held records.
    seen_until: Position,
    /// The position up to which the observer had nothing left to write.
    settled: Position,
    /// The messages that were taken since then.
    unsettled_messages: u32,
    load: Load,
    /// Its last rest was a nap that nobody cut short.
    is_unhurried: bool,
    clock: Arc<Clock>,
    calibrator: Calibrator,
    progress: Arc<Progress>,
    status: Arc<LiveStatus>,
    queue: Arc<Queue>,
    /// Last, so that the others' destructors still run on what counts as the logger thread.
    consumer: Consumer,
}

impl<O: Observer> Writer<O> {
    pub fn new(
        consumer: Consumer,
        part: Part,
        declarations: Declarations,
        observer: O,
        clock: Arc<Clock>,
        progress: Arc<Progress>,
        status: Arc<LiveStatus>,
    ) -> Self {
        Self {
            observer,
            part,
            declarations,
            undeclared: None,
            accumulator: Accumulator::new(status.id().into(), consumer.end()),
            unfinished: None,
            held: None,
            gap_position: None,
            callback: None,
            is_behind_claim: false,
            seen_until: Position(0),
            settled: Position(0),
            unsettled_messages: 0,
            load: Load::Light,
            is_unhurried: false,
            clock,
            calibrator: Calibrator::default(),
            progress,
            status,
            queue: Arc::clone(consumer.queue()),
            consumer,
        }
    }

    pub fn run(mut self) {
        let (queue, progress) = (Arc::clone(&self.queue), Arc::clone(&self.progress));
        self.consumer.adopt_thread();
        let outcome = threads::catch("logger", || self.drain());
        if outcome.is_err() {
            queue.raise(STOPPED);
            queue.abandon();
            self.accumulator.abandon(&queue);
            threads::shielded(|| self.callback = None);
            self.consumer.take_all_parcels().for_each(|parcel| parcel.release(&queue));
        }
        drop(self);
        progress.end_writing(outcome);
        queue.wake_waiters();
    }

    fn drain(&mut self) -> Result<()> {
        let mut last_active = Instant::now();
        let mut observer_is_closing = false;
        while !self.queue.is_abandoned() {
            // Read first: once it is set the tail stands still, so an empty queue stays empty.
            let is_closing = self.queue.flags() & CLOSED != 0;
            self.calibrator.calibrate(&self.clock);
            let before = self.accumulator.start().position;
            match self.step() {
                Err(error) if is_closing => return Err(error),
                Err(error) => {
                    self.progress.fail_write(error);
                    // Not a nap, which every refused append would end.
                    std::thread::sleep(SLICE);
                }
                Ok(Stop::Boundary | Stop::Break | Stop::Loan(_)) => {}
                Ok(Stop::Scribble) => return Err(self.scribbled()),
                Ok(_) if self.has_own_entries() => {}
                Ok(Stop::Empty) if is_closing && observer_is_closing => {
                    self.part.give_back_blocks();
                    self.observer.closed();
                    return Ok(());
                }
                Ok(Stop::Empty) if is_closing => {
                    observer_is_closing = true;
                    self.observer.closing(self.consumer.end().offset);
                }
                Ok(Stop::Empty | Stop::Margin | Stop::Claim { .. }) => {
                    self.is_unhurried = self.rest(before, &mut last_active);
                }
            }
        }
        Err(Error::new(ErrorKind::Closed, "the logger was closed before it was done"))
    }

    fn step(&mut self) -> Result<Stop> {
        let stop = self.unfinished.map_or_else(|| self.gather(), Ok)?;
        // By a second attempt the queue may have records again, which a close must not overlook.
        self.unfinished = Some(if stop == Stop::Empty { Stop::Break } else { stop });
        if self.is_behind_claim && !self.accumulator.is_empty() {
            self.progress.pass_claim();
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
        self.gap_position.is_some_and(|position| position <= self.consumer.end().position)
    }

    /// Lets the queue fill. While entries keep coming the logger polls, and no producer has to make
    /// a system call. Returns whether it has had a whole nap.
    fn rest(&self, before: Position, last_active: &mut Instant) -> bool {
        let (now, position) = (Instant::now(), self.consumer.end().position);
        if position != before {
            *last_active = now;
        } else if self.queue.tail() == position {
            self.queue.offer_room();
        }
        let is_idle = now - *last_active > LINGER;
        let timeout = || {
            let for_observer = self.observer.deadline().map(|at| at.saturating_duration_since(now));
            for_observer.into_iter().chain(self.part.timer.time_left()).min()
        };
        if is_idle && let Some(is_woken) = self.consumer.try_sleep(timeout()) {
            if is_woken {
                *last_active = Instant::now();
            }
            return false;
        }
        if position != before && self.progress.spin_for_commit(|| self.queue.tail() != position) {
            return false;
        }
        if position - before >= 16 << 10 {
            return !self.consumer.nap(SHORT_NAP);
        }
        // A committer would wait longer for the touching than for the faults.
        if !self.progress.has_brisk_commits() {
            self.consumer.touch_ahead();
        }
        !self.consumer.nap(if is_idle { 10 * LONG_NAP } else { LONG_NAP })
    }

    fn scribbled(&self) -> Error {
        let (path, position) = (self.part.dir().path().display(), self.consumer.end().position.0);
        let message = format!(
            "the entry at position {position} in the queue of {path} has changed since it was \
             appended: a stray write hit it, or a Dumpable changed its length"
        );
        Error::new(ErrorKind::Damaged, message)
    }
}
