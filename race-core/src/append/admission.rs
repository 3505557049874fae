//! What an append does when the fast path says no: discard, wait or refuse. Short of waiting, all
//! of it is async-signal-safe.

use race_logfile::Time;

use super::{Appended, Appender, Ticket};
use crate::queue::{CLOSED, FAILING_FAST, RESERVED, Room, STOPPED, Slot};
use crate::sys::timeout::{SLICE, Timeout};
use crate::{AppendError, Reaction};

/// The flags after which no append succeeds again.
pub const ENDED: u64 = CLOSED | STOPPED;

/// How an append wants to be treated when there is no room.
#[derive(Clone, Copy, Default)]
pub struct Terms {
    pub discardable: bool,
    pub no_wait: bool,
    pub will_copy: bool,
    /// One of RACE's own, which may use part of the reserve and is not counted.
    pub privileged: bool,
}

impl Appender {
    /// The bytes that a first attempt must leave free.
    #[inline(always)]
    pub(super) fn spare(&self, terms: Terms) -> u64 {
        let limits = &self.queue.limits;
        if terms.discardable { limits.discardable_spare } else { limits.ordinary_spare }
    }

    /// Claims `size` bytes for an entry stamped `time`.
    #[inline(always)]
    pub(super) fn claim(
        &self,
        size: u64,
        terms: Terms,
        time: Time,
    ) -> Result<Slot<'_>, AppendError> {
        match self.queue.claim(size, self.spare(terms), 0) {
            Ok(slot) => Ok(slot),
            Err(_) => self.claim_slowly(size, terms, time),
        }
    }

    #[cold]
    #[inline(never)]
    fn claim_slowly(&self, size: u64, terms: Terms, time: Time) -> Result<Slot<'_>, AppendError> {
        let (queue, limits) = (&self.queue, &self.queue.limits);
        let (spare, despite) = match terms {
            Terms { discardable: true, .. } => (limits.discardable_spare, 0),
            _ if queue.is_consumer_thread() => (0, FAILING_FAST | RESERVED),
            Terms { privileged: true, .. } => (limits.message_spare, FAILING_FAST | RESERVED),
            _ => (limits.ordinary_spare, 0),
        };
        self.admit(Room::Queue, terms, time, |is_first| {
            match queue.claim(size, spare, despite | if is_first { RESERVED } else { 0 }) {
                // Who cannot wait may pass the waiters, if that leaves room for the largest of them.
                Err(RESERVED) if terms.discardable || terms.no_wait => {
                    let passing = limits.ordinary_spare + limits.max_record_bytes;
                    queue.claim(size, spare.max(passing), RESERVED)
                }
                outcome => outcome,
            }
        })
    }

    /// Counts a Dumpable's bytes against the reference budget.
    pub(super) fn reference(
        &self,
        bytes: u64,
        terms: Terms,
        time: Time,
    ) -> Result<(), AppendError> {
        self.admit(Room::Budget, terms, time, |is_first| {
            let is_admitted = self.queue.try_reference(bytes, terms.discardable, is_first);
            if is_admitted { Ok(()) } else { Err(self.queue.flags()) }
        })
    }

    /// Repeats `attempt` for as long as the terms allow. It is told whether the caller is the first
    /// of the waiters, and fails with the queue's flags.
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
        if flags & ENDED != 0 {
            return Err(self.refuse(terms, self.why_ended()));
        }
        if terms.discardable {
            self.queue.discards().add(time);
            self.queue.wake_consumer();
            return Err(AppendError::Discarded);
        }
        self.queue.wake_consumer();
        let outcome = if terms.no_wait || self.queue.is_consumer_thread() {
            Err(self.blame_disk(AppendError::Full))
        } else if flags & FAILING_FAST != 0 {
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
        let (mut timeout, mut outcome) = (Timeout::new(self.full_timeout), Err(0));
        self.queue.wait_in_line(room, |is_first| {
            if is_first {
                outcome = attempt();
                if !matches!(outcome, Err(flags) if flags & (ENDED | FAILING_FAST) == 0) {
                    return None;
                }
            }
            timeout.notice(self.queue.limit());
            // The others are woken in their turn. They look only to keep track of the time.
            match is_first {
                true => timeout.next_sleep(),
                false => Some(timeout.left().unwrap_or(SLICE).min(5 * SLICE)),
            }
        });
        outcome.map_err(|flags| {
            let error = match flags {
                _ if flags & ENDED != 0 => self.why_ended(),
                _ if flags & FAILING_FAST != 0 => self.blame_disk(AppendError::TimedOut),
                _ => self.time_out(),
            };
            self.queue.wake_waiters();
            error
        })
    }

    fn time_out(&self) -> AppendError {
        self.queue.raise(match self.strategy.on_timeout() {
            Reaction::FailFast => FAILING_FAST,
            Reaction::KeepWaiting => 0,
            Reaction::Stop => STOPPED,
        });
        self.blame_disk(AppendError::TimedOut)
    }

    /// A commit that comes after the logger has given up may have been missed by the next open.
    #[inline(always)]
    pub(super) fn confirm(&self, ticket: Ticket) -> Appended {
        if self.queue.seems_abandoned() {
            std::hint::cold_path();
            return Err(self.why_ended());
        }
        Ok(ticket)
    }

    pub(super) fn why_ended(&self) -> AppendError {
        if self.queue.flags() & CLOSED != 0 { AppendError::Closed } else { AppendError::Stopped }
    }

    pub(super) fn blame_disk(&self, otherwise: AppendError) -> AppendError {
        self.progress.write_errno().map_or(otherwise, AppendError::Disk)
    }

    #[cold]
    pub(super) fn refuse(&self, terms: Terms, error: AppendError) -> AppendError {
        if !terms.privileged {
            self.queue.count_refusals(1);
        }
        error
    }
}
