//! What the application's threads do: append, and wait for what they have appended.

mod admission;
mod batch;
mod claim;
mod draft;
mod key_sizes;
mod loan;

use std::{any::Any, ops::Range, sync::Arc, sync::atomic::AtomicU8, time::Duration};

use race_logfile::crc::{Crc, CrcInstruction, SHORT_BYTES};
use race_logfile::{Error, ErrorKind, HEADER_BYTES, LogId, Offset, Result, Type};

pub use self::key_sizes::{KeySizes, MAX_NUMBER_KEYED_TYPES};
pub use self::{batch::RawBatch, claim::Claim, draft::Draft};
use crate::queue::{Position, Producer, STOPPED};
use crate::sync::{LiveStatus, Mark, Progress, Stage};
use crate::{AppendError, Config, QueueStrategy, sys::clock::Clock};

type Appended = Result<Ticket, AppendError>;

/// Names an accepted entry, to wait until it is written or durable. Tickets order as the log does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Ticket(Position);

impl Ticket {
    /// The ticket as a number, to carry it through C.
    pub fn to_bits(self) -> u64 {
        self.0.0
    }

    /// The inverse of [`to_bits`](Self::to_bits).
    pub fn from_bits(bits: u64) -> Self {
        Self(Position(bits))
    }
}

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
pub struct Appender {
    queue: Producer,
    clock: Arc<Clock>,
    key_sizes: Arc<KeySizes>,
    /// There if short entries can take the path that makes no call.
    short_path: Option<CrcInstruction>,
    progress: Arc<Progress>,
    status: Arc<LiveStatus>,
    full_timeout: Duration,
    strategy: Arc<dyn QueueStrategy>,
}

impl Appender {
    pub(crate) fn new(
        queue: Producer,
        clock: Arc<Clock>,
        progress: Arc<Progress>,
        status: Arc<LiveStatus>,
        config: &Config,
    ) -> Self {
        // The CRC library sets itself up on its first use, which must not be in a signal handler.
        std::hint::black_box(Crc::of(&[0]));
        let has_room = queue.limits.max_record_bytes >= (HEADER_BYTES + SHORT_BYTES) as u64;
        let short_path = CrcInstruction::detect().filter(|_| clock.is_reliable() && has_room);
        let (full_timeout, strategy) = (config.full_timeout, Arc::clone(&config.queue_strategy));
        let key_sizes = Arc::new(KeySizes::new());
        Self { queue, clock, key_sizes, short_path, progress, status, full_timeout, strategy }
    }

    /// Begins an entry.
    #[inline(always)]
    pub fn entry(&self, kind: Type) -> Draft<'_> {
        Draft::new(self, kind, false)
    }

    /// Begins an entry that may be of one of RACE's own types.
    pub fn own_entry(&self, kind: Type) -> Draft<'_> {
        Draft::new(self, kind, true)
    }

    /// Begins an ordinary entry that has the type of a call site.
    #[inline(always)]
    pub fn statement_entry(&self, kind: Type) -> Draft<'_> {
        Draft::of_statement(self, kind)
    }

    /// The sizes that the keys of some types must have.
    #[inline(always)]
    pub fn key_sizes(&self) -> &KeySizes {
        &self.key_sizes
    }

    /// Leaves a gap for an entry that was refused, where there is no caller to tell.
    pub fn count_discard(&self) {
        if !self.is_forked() {
            self.queue.discards().add(self.clock.now());
            self.queue.wake_consumer();
        }
    }

    /// The [`LEVEL_BYTES`](crate::LEVEL_BYTES) of the queue's file. They are zeros at first.
    #[inline(always)]
    pub fn level_bytes(&self) -> &[AtomicU8] {
        self.queue.level_bytes()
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
        self.wait(Mark { position: ticket.0, ..Mark::default() }, Stage::Written)
    }

    /// Waits until the entry, and all before it, is on the disk. Waiters share one sync.
    pub fn wait_durable(&self, ticket: Ticket) -> Result<()> {
        self.wait(Mark { position: ticket.0, ..Mark::default() }, Stage::Durable)
    }

    /// Asks for the sync that [`wait_durable`](Self::wait_durable) would, and returns at once.
    pub fn request_durable(&self, ticket: Ticket) -> Result<()> {
        let goal = Mark { position: ticket.0, ..Mark::default() };
        self.check_goal(&goal)?;
        self.progress.request(goal, Stage::Durable, || self.queue.wake_consumer()).map(drop)
    }

    /// Once the entry is written, a range of offsets that holds its last byte. Mostly it is just
    /// that byte. It can be a round wide beside a parcel or an abandoned claim, and wider for the oldest.
    pub fn locate(&self, ticket: Ticket) -> Option<Range<Offset>> {
        self.progress.locate(ticket.0)
    }

    /// Waits until the log is on the disk up to `offset`, which has been written.
    pub fn wait_durable_offset(&self, offset: Offset) -> Result<()> {
        self.wait(Mark { offset, ..Mark::default() }, Stage::Durable)
    }

    /// Waits until all that came before is in the kernel's hands, and so visible to readers.
    pub fn flush(&self) -> Result<()> {
        self.wait(self.everything(), Stage::Written)
    }

    /// Waits until all that came before is on the disk.
    pub fn sync(&self) -> Result<()> {
        self.wait(self.everything(), Stage::Durable)?;
        self.progress.sync_error().map_or(Ok(()), Err)
    }

    /// All that has been appended, requested or discarded so far.
    fn everything(&self) -> Mark {
        let (tail, discards) = (self.queue.tail(), self.queue.discards().total());
        Mark { position: tail, settled: tail, discards, ..Mark::default() }
    }

    fn wait(&self, goal: Mark, stage: Stage) -> Result<()> {
        self.check_goal(&goal)?;
        self.progress.wait(goal, stage, || self.queue.wake_consumer())
    }

    fn check_goal(&self, goal: &Mark) -> Result<()> {
        self.check_may_wait()?;
        if goal.position > self.queue.tail() {
            let message = "the ticket is not one of this logger's";
            return Err(Error::new(ErrorKind::InvalidArgument, message));
        }
        Ok(())
    }

    /// The failure that a close would report, if there has been one. It never waits.
    pub fn failure(&self) -> Option<Error> {
        if self.is_forked() { Some(AppendError::Forked.into()) } else { self.progress.failure() }
    }

    /// Whether the logging has stopped, so that every further append fails.
    pub fn has_stopped(&self) -> bool {
        self.queue.flags() & STOPPED != 0
    }

    /// Whether the queue would be at most a quarter full with so many bytes more.
    #[inline]
    pub fn has_ample_room(&self, size_bytes: usize) -> bool {
        self.queue.level().saturating_add(size_bytes as u64) <= self.queue.capacity() / 4
    }

    /// Tells readers why retention keeps more than it was asked to.
    pub fn set_retention_note(&self, text: &str) -> Result<()> {
        self.status.file().set_note(race_logfile::Note::Retention, text.as_bytes())
    }

    /// The log's id.
    pub fn id(&self) -> LogId {
        self.status.id()
    }

    /// Whether this process is a fork of the one that opened the logger.
    pub fn is_forked(&self) -> bool {
        self.queue.is_forked()
    }

    /// Fails for a caller that would wait for ever: the logger thread, or a child that has none.
    pub fn check_may_wait(&self) -> Result<()> {
        if self.is_forked() {
            Err(AppendError::Forked.into())
        } else if self.queue.is_consumer_thread() {
            let message = "a callback cannot flush, sync or close: it would wait for itself";
            Err(Error::new(ErrorKind::InCallback, message))
        } else {
            Ok(())
        }
    }

    /// The counters. In a forked child they are zero.
    pub fn counters(&self) -> Counters {
        if self.is_forked() {
            return Counters::default();
        }
        let [written, durable] = self.progress.marks().map(|mark| mark.entries);
        Counters {
            accepted: self.queue.accepted(),
            written,
            durable,
            discarded: self.queue.discards().total(),
            refused: self.queue.refusals(),
            queue_bytes: self.queue.level(),
            queue_capacity_bytes: self.queue.capacity(),
            reference_bytes: self.queue.referenced_bytes(),
        }
    }
}
