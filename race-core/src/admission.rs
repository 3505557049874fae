//! What an append does when the fast path says no: wake the logger, discard, wait or refuse.
//! Short of waiting, all of it is async-signal-safe.

use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};
use std::time::{Duration, Instant};
use std::{fmt, io};

use race_logfile::{Error, ErrorKind, Time};

use crate::ring::{CLOSED, PRECEDENCE, SHUT, SLEEPING, STOPPED};
use crate::{Reaction, queue::Slot, shared::Shared};

/// Why an entry was not accepted. Making one allocates nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AppendError {
    /// The entry was discardable and the queue was filling. A gap records that.
    Discarded,
    /// The queue is full, and the caller may not wait.
    Full,
    /// The queue stayed full for `full-timeout`, now or since it was last empty.
    TimedOut,
    /// The queue is full, or the entry too large for it, and writes fail with this `errno`.
    Disk(i32),
    /// The logging has stopped, by the queue-level strategy's choice or after a fault.
    Stopped,
    /// The logger is closed.
    Closed,
    /// The logger belongs to the parent of this process.
    Forked,
    /// The payload is over 1 GiB, or a delete has one.
    PayloadTooLarge,
    /// The key is over 65,535 bytes.
    KeyTooLong,
    /// The type is one of RACE's own.
    ReservedType,
    /// The entry needs more than half the queue, and this way of appending cannot bypass it.
    TooLargeForQueue,
}

impl AppendError {
    /// The cause, in words.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Discarded => "the entry was discarded, because the queue is filling",
            Self::Full => "the queue is full",
            Self::TimedOut => "the queue stayed full for the whole full-timeout",
            Self::Disk(_) => "the log cannot be written",
            Self::Stopped => "the logging has stopped",
            Self::Closed => "the logger is closed",
            Self::Forked => "the logger belongs to the parent process: after a fork, open another",
            Self::PayloadTooLarge => {
                "the payload is too large: the limit is 1 GiB, and a delete has none"
            }
            Self::KeyTooLong => "the key is longer than the limit of 65,535 bytes",
            Self::ReservedType => "types from 0x80000000 up are RACE's own",
            Self::TooLargeForQueue => {
                "the entry needs more than half the queue: raise queue-size, or use a plain append"
            }
        }
    }
}

impl fmt::Display for AppendError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())?;
        match *self {
            Self::Disk(errno) => write!(f, ": {}", io::Error::from_raw_os_error(errno)),
            _ => Ok(()),
        }
    }
}

impl std::error::Error for AppendError {}

impl From<AppendError> for Error {
    fn from(error: AppendError) -> Self {
        let kind = match error {
            AppendError::Disk(errno) => {
                return Self::io("write", "the log".as_ref(), io::Error::from_raw_os_error(errno));
            }
            AppendError::Discarded | AppendError::Full | AppendError::Stopped => ErrorKind::Refused,
            AppendError::TimedOut => ErrorKind::TimedOut,
            AppendError::Closed => ErrorKind::Closed,
            AppendError::Forked => ErrorKind::Forked,
            _ => ErrorKind::InvalidArgument,
        };
        Self::new(kind, error.as_str())
    }
}

/// How an append wants to be treated when there is no room.
#[derive(Clone, Copy, Default)]
pub struct Terms {
    pub discardable: bool,
    pub no_wait: bool,
    /// One of RACE's own, which may use part of the reserve and is not counted.
    pub privileged: bool,
}

/// The longest sleep between two looks at the queue.
pub const SLICE: Duration = Duration::from_millis(20);

/// A producer that has waited this long, or half its timeout, takes precedence.
const LONG_WAIT: Duration = Duration::from_millis(250);

/// Measures a wait, leaving out time in which the whole process was stopped.
pub struct Patience {
    left: Duration,
    last: Instant,
}

impl Patience {
    pub fn new(timeout: Duration) -> Self {
        Self { left: timeout, last: Instant::now() }
    }

    /// How long to sleep next, or `None` once the time is up.
    pub fn next_sleep(&mut self) -> Option<Duration> {
        let before = std::mem::replace(&mut self.last, Instant::now());
        self.left = self.left.saturating_sub((self.last - before).min(10 * SLICE));
        (!self.left.is_zero()).then(|| self.left.min(SLICE))
    }
}

impl Shared {
    /// Claims `size` bytes for an entry stamped `time`.
    #[inline(always)]
    pub fn claim(&self, size: u64, terms: Terms, time: Time) -> Result<Slot<'_>, AppendError> {
        match self.queue.claim(size, self.spare.on(terms), 0) {
            Ok(slot) => Ok(slot),
            Err(_) => self.claim_slowly(size, terms, time),
        }
    }

    #[cold]
    #[inline(never)]
    fn claim_slowly(&self, size: u64, terms: Terms, time: Time) -> Result<Slot<'_>, AppendError> {
        let (spare, despite) = match terms {
            Terms { discardable: true, .. } => (self.spare.discardable, 0),
            _ if self.is_logger_thread() => (0, SHUT | PRECEDENCE),
            Terms { privileged: true, .. } => (self.spare.message, SHUT | PRECEDENCE),
            _ => (self.spare.ordinary, 0),
        };
        let ring = &self.queue.ring;
        let insist =
            |insists| if insists { ring.raise(PRECEDENCE) } else { _ = ring.lower(PRECEDENCE) };
        self.admit(terms, time, insist, |precedence| {
            loop {
                match self.queue.claim(size, spare, despite | precedence) {
                    Err(flags) if flags & SLEEPING != 0 => self.wake_logger(),
                    outcome => return outcome,
                }
            }
        })
    }

    /// Counts a Dumpable's bytes against the budget. One that is larger goes in alone.
    pub fn reserve(&self, bytes: u64, terms: Terms, time: Time) -> Result<(), AppendError> {
        let levels = self.reference_levels;
        let level = if terms.discardable { levels.discard_bytes } else { levels.full_bytes };
        let referenced = &self.busy.referenced_bytes;
        let insist = |insists| {
            if insists {
                referenced.fetch_or(PRECEDENCE, AcqRel)
            } else {
                referenced.fetch_and(!PRECEDENCE, AcqRel)
            };
        };
        self.admit(terms, time, insist, |precedence| {
            let add = |word: u64| {
                let held = word & !precedence;
                (held == 0 || held + bytes <= level.min(PRECEDENCE - 1)).then_some(word + bytes)
            };
            referenced
                .fetch_update(AcqRel, Acquire, add)
                .map(drop)
                .map_err(|_| self.queue.ring.flags())
        })
    }

    /// Repeats `attempt`, which fails with the ring's flags, for as long as the terms allow.
    ///
    /// Small entries could take each bit of room as it comes free, and starve a large one. So a
    /// caller that has waited long raises [`PRECEDENCE`] with `insist`, and `attempt` is given that
    /// flag to disregard.
    fn admit<T>(
        &self,
        terms: Terms,
        time: Time,
        insist: impl Fn(bool),
        mut attempt: impl FnMut(u64) -> Result<T, u64>,
    ) -> Result<T, AppendError> {
        if self.is_forked() {
            return Err(AppendError::Forked);
        }
        let mut waiting: Option<(Patience, u32)> = None;
        let mut precedence = 0;
        let outcome = loop {
            let flags = match attempt(precedence) {
                Ok(admitted) => break Ok(admitted),
                Err(flags) => flags,
            };
            if flags & (CLOSED | STOPPED) != 0 {
                break Err(self.why_ended());
            }
            if terms.discardable {
                self.queue.discards().add(time);
                self.busy.bell.ring();
                return Err(AppendError::Discarded);
            }
            self.busy.bell.ring();
            if terms.no_wait || self.is_logger_thread() {
                break Err(self.blame_disk(AppendError::Full));
            }
            if flags & SHUT != 0 {
                break Err(self.blame_disk(AppendError::TimedOut));
            }
            let Some((patience, entered)) = &mut waiting else {
                waiting = Some((Patience::new(self.config.full_timeout), self.busy.lobby.enter()));
                continue;
            };
            let Some(sleep) = patience.next_sleep() else { break Err(self.time_out()) };
            if patience.left
                < self
                    .config
                    .full_timeout
                    .saturating_sub(LONG_WAIT)
                    .max(self.config.full_timeout / 2)
            {
                precedence = PRECEDENCE;
                insist(true);
            }
            self.busy.lobby.sleep(*entered, sleep);
            *entered = self.busy.lobby.enter();
        };
        if precedence != 0 {
            insist(false);
            self.busy.lobby.call_all();
        }
        outcome.map_err(|error| self.refuse(terms, error))
    }

    fn time_out(&self) -> AppendError {
        match self.config.queue_strategy.on_timeout() {
            Reaction::FailFast => self.queue.ring.raise(SHUT),
            Reaction::KeepWaiting => {}
            Reaction::Stop => self.queue.ring.raise(STOPPED),
        }
        self.busy.bell.ring();
        self.blame_disk(AppendError::TimedOut)
    }

    pub fn why_ended(&self) -> AppendError {
        if self.queue.ring.flags() & CLOSED != 0 {
            AppendError::Closed
        } else {
            AppendError::Stopped
        }
    }

    pub fn blame_disk(&self, otherwise: AppendError) -> AppendError {
        match self.busy.write_errno.load(Relaxed) {
            0 => otherwise,
            errno => AppendError::Disk(errno),
        }
    }

    #[cold]
    pub fn refuse(&self, terms: Terms, error: AppendError) -> AppendError {
        self.busy.refused.fetch_add(u64::from(!terms.privileged), Relaxed);
        error
    }

    fn wake_logger(&self) {
        if self.queue.ring.lower(SLEEPING) {
            self.busy.bell.ring();
        }
    }
}
