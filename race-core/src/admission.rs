//! What an append does when the fast path says no: wake the logger, discard, wait or refuse.
//! Short of waiting, all of it is async-signal-safe.

use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};
use std::{fmt, io};

use race_logfile::{Error, ErrorKind, Time};

use crate::ring::{CLOSED, RESERVED, SHUT, SLEEPING, STOPPED};
use crate::timeout::{SLICE, Timeout};
use crate::{Reaction, queue::Slot, shared::Shared, waiters::Waiters};

/// Why an entry was not accepted. Making one allocates nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AppendError {
    /// The entry was discardable and the queue was filling. A gap records that.
    Discarded,
    /// The queue is full, and the caller may not wait.
    Full,
    /// The queue is full, and has not drained at all for `full-timeout`.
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

/// What an append may have to wait for.
#[derive(Clone, Copy)]
enum Room {
    Queue,
    Budget,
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
        // Who cannot wait may pass the waiters, if that leaves room for the largest of them.
        let passing = self.spare.ordinary + self.max_record_bytes;
        let (spare, despite) = match terms {
            Terms { discardable: true, .. } => (self.spare.discardable, 0),
            _ if self.is_logger_thread() => (0, SHUT | RESERVED),
            Terms { privileged: true, .. } => (self.spare.message, SHUT | RESERVED),
            _ => (self.spare.ordinary, 0),
        };
        self.admit(Room::Queue, terms, time, |is_first| {
            let (mut spare, mut despite) = (spare, despite | if is_first { RESERVED } else { 0 });
            loop {
                match self.queue.claim(size, spare, despite) {
                    Err(flags) if flags & SLEEPING != 0 => self.wake_logger(),
                    Err(RESERVED) if terms.discardable || terms.no_wait => {
                        (spare, despite) = (spare.max(passing), RESERVED);
                    }
                    outcome => return outcome,
                }
            }
        })
    }

    /// Counts a Dumpable's bytes against the budget. One that is larger goes in alone.
    pub fn reserve(&self, bytes: u64, terms: Terms, time: Time) -> Result<(), AppendError> {
        let levels = self.reference_levels;
        let level = if terms.discardable { levels.discard_bytes } else { levels.full_bytes };
        let add = |held: u64| (held == 0 || held + bytes <= level).then_some(held + bytes);
        self.admit(Room::Budget, terms, time, |is_first| {
            let is_admitted = (is_first || !self.busy.budget_is_reserved.load(Relaxed))
                && self.busy.referenced_bytes.fetch_update(AcqRel, Acquire, add).is_ok();
            if is_admitted { Ok(()) } else { Err(self.queue.ring.flags()) }
        })
    }

    /// Repeats `attempt` for as long as the terms allow. It is told whether the caller is the first
    /// of the waiters, and fails with the ring's flags.
    fn admit<T>(
        &self,
        room: Room,
        terms: Terms,
        time: Time,
        mut attempt: impl FnMut(bool) -> Result<T, u64>,
    ) -> Result<T, AppendError> {
        if self.is_forked() {
            return Err(AppendError::Forked);
        }
        let flags = match attempt(false) {
            Ok(admitted) => return Ok(admitted),
            Err(flags) => flags,
        };
        if flags & (CLOSED | STOPPED) != 0 {
            return Err(self.refuse(terms, self.why_ended()));
        }
        if terms.discardable {
            self.queue.discards().add(time);
            self.busy.bell.ring();
            return Err(AppendError::Discarded);
        }
        self.busy.bell.ring();
        let outcome = if terms.no_wait || self.is_logger_thread() {
            Err(self.blame_disk(AppendError::Full))
        } else if flags & SHUT != 0 {
            Err(self.blame_disk(AppendError::TimedOut))
        } else {
            self.wait_for_room(room, || attempt(true))
        };
        outcome.map_err(|error| self.refuse(terms, error))
    }

    /// The timeout begins anew whenever the queue drains. So it ends for the waiters in the order
    /// in which they came, and only the first need ever leave the line.
    fn wait_for_room<T>(
        &self,
        room: Room,
        mut attempt: impl FnMut() -> Result<T, u64>,
    ) -> Result<T, AppendError> {
        let ring = &self.queue.ring;
        let (mut limit, mut timeout) = (ring.limit(), Timeout::new(self.config.full_timeout));
        let mut outcome = Err(0);
        let look = |is_first| {
            if is_first {
                outcome = attempt();
                if !matches!(outcome, Err(flags) if flags & (CLOSED | STOPPED | SHUT) == 0) {
                    return None;
                }
            }
            let before = std::mem::replace(&mut limit, ring.limit());
            if limit != before {
                timeout = Timeout::new(self.config.full_timeout);
            }
            // The others are woken in their turn. They look only to keep track of the time.
            match is_first {
                true => timeout.next_sleep(),
                false => Some(timeout.left().unwrap_or(SLICE).min(5 * SLICE)),
            }
        };
        self.waiters(room).wait(look, || self.set_reserved(room, false));
        outcome.map_err(|flags| {
            let error = match flags {
                _ if flags & (CLOSED | STOPPED) != 0 => self.why_ended(),
                _ if flags & SHUT != 0 => self.blame_disk(AppendError::TimedOut),
                _ => self.time_out(),
            };
            self.wake_waiters();
            error
        })
    }

    fn waiters(&self, room: Room) -> &Waiters {
        match room {
            Room::Queue => &self.busy.queue_waiters,
            Room::Budget => &self.busy.budget_waiters,
        }
    }

    fn set_reserved(&self, room: Room, is_reserved: bool) {
        match room {
            Room::Queue if is_reserved => self.queue.ring.raise(RESERVED),
            Room::Queue => _ = self.queue.ring.lower(RESERVED),
            Room::Budget => self.busy.budget_is_reserved.store(is_reserved, Relaxed),
        }
    }

    /// The logger thread has made room, or has found the queue empty.
    pub fn offer_room(&self) {
        // One producer can refill a batch. More would only take the processor from this thread.
        let is_ample = self.queue.ring.level() <= self.max_record_bytes;
        for room in [Room::Queue, Room::Budget] {
            self.waiters(room).offer(is_ample, || self.set_reserved(room, true));
        }
    }

    /// Tells the waiters that they may have to give up. Each that does tells the next.
    pub fn wake_waiters(&self) {
        self.busy.queue_waiters.wake_first();
        self.busy.budget_waiters.wake_first();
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
