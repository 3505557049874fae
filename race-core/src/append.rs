//! The ways to append: by copy, in place and by reference.

use std::ops::{Deref, DerefMut};
use std::sync::atomic::Ordering::{Relaxed, Release};
use std::{any::Any, iter};

use race_logfile::crc::SHORT_BYTES;
use race_logfile::{HEADER_BYTES, Header, MAX_KEY_BYTES, MAX_PAYLOAD_BYTES, Offset, Time, Type};
use smallvec::SmallVec;

use crate::admission::Terms;
use crate::parcel::{self, DUMPABLE, PARCEL, Packing, Parcel, fragments};
use crate::timeout::{SLICE, Timeout};
use crate::{AppendError, Dumpable, cpu, queue::Slot, ring::Refusal, shared::Shared};

type Appended = Result<Ticket, AppendError>;

/// Names an accepted entry, to wait until it is written or durable. Tickets order as the log does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Ticket(pub(crate) u64);

impl Ticket {
    /// The ticket as a number, to carry it through C.
    pub fn to_bits(self) -> u64 {
        self.0
    }

    /// The inverse of [`to_bits`](Self::to_bits).
    pub fn from_bits(bits: u64) -> Self {
        Self(bits)
    }
}

/// An entry that lacks only its payload.
#[derive(Clone, Copy)]
#[must_use = "nothing is appended until the draft is given a payload"]
pub struct Draft<'a> {
    shared: &'a Shared,
    kind: Type,
    key: Option<&'a [u8]>,
    deleted: bool,
    time: Option<Time>,
    terms: Terms,
}

impl<'a> Draft<'a> {
    #[inline(always)]
    pub(crate) fn new(shared: &'a Shared, kind: Type, privileged: bool) -> Self {
        let terms = Terms { privileged, ..Terms::default() };
        Self { shared, kind, key: None, deleted: false, time: None, terms }
    }

    /// Gives the entry a key: it becomes that key's value in the state.
    #[inline(always)]
    pub fn key(self, key: &'a [u8]) -> Self {
        Self { key: Some(key), deleted: false, ..self }
    }

    /// Makes the entry remove a key from the state. Its payload must be empty.
    #[inline(always)]
    pub fn delete(self, key: &'a [u8]) -> Self {
        Self { key: Some(key), deleted: true, ..self }
    }

    /// Stamps the entry with the caller's own time instead of the clock's.
    #[inline(always)]
    pub fn time(self, time: Time) -> Self {
        Self { time: Some(time), ..self }
    }

    /// Lets the entry be dropped when the queue is filling, so that it never waits for room.
    #[inline(always)]
    pub fn discardable(self) -> Self {
        Self { terms: Terms { discardable: true, ..self.terms }, ..self }
    }

    /// Fails at once on a full queue. Copying is then async-signal-safe.
    #[inline(always)]
    pub fn no_wait(self) -> Self {
        Self { terms: Terms { no_wait: true, ..self.terms }, ..self }
    }

    /// Appends a copy of `payload`. Once this returns, the entry survives the process's death.
    ///
    /// A payload too large for the queue is written straight from the caller's buffer, and then
    /// the call returns once it is written. That one write has no timeout: the kernel has the buffer.
    #[inline(always)]
    pub fn copy(self, payload: &[u8]) -> Appended {
        let (shared, key) = (self.shared, self.key.unwrap_or_default());
        if let Some(unit) = shared.short_path
            && payload.len() + key.len() <= SHORT_BYTES
            && !self.kind.is_own()
            && !self.deleted
        {
            // The logger thread may have taken both from this cache. The misses then overlap.
            shared.queue.fetch_cursors();
            shared.clock.fetch();
            // The counter is read before the claim and converted after it, which then need not wait.
            let ticks = if self.time.is_none() { cpu::ticks() } else { 0 };
            let header = || {
                Header::new(
                    self.kind,
                    self.time.unwrap_or_else(|| shared.clock.at(ticks)),
                    payload.len(),
                    self.key.map(<[u8]>::len),
                )
            };
            match shared.queue.try_append(unit, header, payload, key, shared.spare.on(self.terms)) {
                Ok(end) => return shared.confirm(Ticket(end)),
                Err(Refusal::Raced) => shared.queue.give_way(),
                Err(Refusal::Blocked(_)) => {}
            }
        }
        std::hint::cold_path();
        let Self { kind, key, deleted, time, terms, .. } = self;
        Self::copy_in_full(shared, payload, kind, key, (time, deleted, terms))
    }

    /// It takes the draft in pieces, so that the short path can keep them in registers.
    #[inline(never)]
    fn copy_in_full(
        shared: &'a Shared,
        payload: &[u8],
        kind: Type,
        key: Option<&'a [u8]>,
        (time, deleted, terms): (Option<Time>, bool, Terms),
    ) -> Appended {
        Self { shared, kind, key, deleted, time, terms }.gather_from(iter::once(payload))
    }

    /// Like [`copy`](Self::copy), for a payload in several pieces.
    #[inline(always)]
    pub fn gather(self, pieces: &[&[u8]]) -> Appended {
        self.gather_from(pieces.iter().copied())
    }

    /// Like [`gather`](Self::gather), for pieces that are not in a slice.
    #[inline(always)]
    pub fn gather_from<'p>(self, pieces: impl Iterator<Item = &'p [u8]> + Clone) -> Appended {
        let header = self.header(total_bytes(pieces.clone()))?;
        let size = u64::from(header.size_bytes());
        if size > self.shared.max_record_bytes {
            return self.lend(header, pieces, None::<fn(Offset)>);
        }
        let mut slot = self.shared.claim(size, self.terms, header.time)?;
        self.fill(&mut slot, &header, pieces);
        let ticket = Ticket(slot.end());
        slot.commit(&header);
        self.shared.confirm(ticket)
    }

    /// Like [`gather`](Self::gather), and calls `inform_offset` on the logger thread once the
    /// entry is written. If the entry is not accepted, it is dropped uncalled.
    pub fn copy_then(
        self,
        pieces: &[&[u8]],
        inform_offset: impl FnOnce(Offset) + Send + 'static,
    ) -> Appended {
        self.gather_from_then(pieces.iter().copied(), inform_offset)
    }

    /// Like [`copy_then`](Self::copy_then), for pieces that are not in a slice.
    pub fn gather_from_then<'p>(
        self,
        pieces: impl Iterator<Item = &'p [u8]> + Clone,
        inform_offset: impl FnOnce(Offset) + Send + 'static,
    ) -> Appended {
        let header = self.header(total_bytes(pieces.clone()))?;
        let size = u64::from(header.size_bytes());
        if size + parcel::size_bytes(&inform_offset) > self.shared.max_record_bytes {
            return self.lend(header, pieces, Some(inform_offset));
        }
        let callback =
            Packing::new(PARCEL, None, &[], || Parcel::Callback(Box::new(inform_offset)));
        let slot = self.shared.claim(callback.size() + size, self.terms, header.time)?;
        let ticket = Ticket(slot.end());
        let (first, mut second) = slot.split(callback.size());
        self.fill(&mut second, &header, pieces);
        second.commit(&header);
        self.post(callback, first)?;
        self.shared.confirm(ticket)
    }

    /// Claims room for a payload that the caller writes in place. Entries behind a claim are not
    /// written until it is committed or dropped, so do not hold it long.
    #[inline]
    pub fn claim(self, payload_bytes: usize) -> Result<Claim<'a>, AppendError> {
        let header = self.header(payload_bytes)?;
        let mut slot = self.claim_record(header.size_bytes().into(), header.time)?;
        slot.body_mut()[..payload_bytes].fill(0);
        self.fill(&mut slot, &header, iter::empty());
        Ok(Claim { shared: self.shared, slot, header })
    }

    /// Appends `dumpable` by reference. A crash before its `inform_offset` makes it a gap.
    pub fn dump(self, dumpable: impl Dumpable) -> Appended {
        let payload_bytes = total_bytes(fragments(&dumpable));
        let header = self.header(payload_bytes)?;
        let key = self.key.unwrap_or_default();
        let parcel =
            Packing::new(DUMPABLE, Some(header), key, || Parcel::Dumpable(Box::new(dumpable)));
        self.shared.reserve(payload_bytes as u64, self.terms, header.time)?;
        let slot = self.claim_record(parcel.size(), header.time);
        let ticket = slot.and_then(|slot| self.post(parcel, slot)).inspect_err(|_| {
            self.shared.busy.referenced_bytes.fetch_sub(payload_bytes as u64, Release);
        })?;
        self.shared.confirm(ticket)
    }

    pub(crate) fn message(self, message: impl Any + Send) -> Appended {
        self.send(None, || Parcel::Message(Box::new(message)))
    }

    fn send(
        self,
        entry: Option<Header>,
        make: impl FnOnce() -> Parcel + Send + 'static,
    ) -> Appended {
        let parcel = Packing::new(PARCEL, entry, &[], make);
        let slot = self.claim_record(parcel.size(), entry.unwrap_or_default().time)?;
        self.post(parcel, slot)
    }

    fn post(
        &self,
        parcel: Packing<'_, impl FnOnce() -> Parcel + Send + 'static>,
        slot: Slot<'_>,
    ) -> Appended {
        let ticket = Ticket(slot.end());
        let committed = parcel.commit(&self.shared.queue.parcels, slot);
        committed.map(|()| ticket).map_err(|error| self.shared.refuse(self.terms, error))
    }

    #[inline(always)]
    fn header(&self, payload_bytes: usize) -> Result<Header, AppendError> {
        let key_bytes = self.key.map(<[u8]>::len);
        let error = if self.kind.is_own() && (!self.terms.privileged || self.kind >= PARCEL) {
            AppendError::ReservedType
        } else if payload_bytes > if self.deleted { 0 } else { MAX_PAYLOAD_BYTES } {
            AppendError::PayloadTooLarge
        } else if key_bytes > Some(MAX_KEY_BYTES) {
            AppendError::KeyTooLong
        } else {
            let time = self.time.unwrap_or_else(|| self.shared.clock.now());
            return Ok(
                Header::new(self.kind, time, payload_bytes, key_bytes).deleting(self.deleted)
            );
        };
        Err(self.shared.refuse(self.terms, error))
    }

    #[inline(always)]
    fn claim_record(&self, size: u64, time: Time) -> Result<Slot<'a>, AppendError> {
        if size > self.shared.max_record_bytes {
            return Err(self.shared.refuse(self.terms, AppendError::TooLargeForQueue));
        }
        self.shared.claim(size, self.terms, time)
    }

    #[inline(always)]
    fn fill<'p>(
        &self,
        slot: &mut Slot<'_>,
        header: &Header,
        pieces: impl Iterator<Item = &'p [u8]>,
    ) {
        let body = &mut slot.body_mut()[..header.length as usize - HEADER_BYTES];
        let (mut payload, key) = body.split_at_mut(header.payload_bytes());
        for piece in pieces {
            let (filled, rest) = payload.split_at_mut(piece.len());
            filled.copy_from_slice(piece);
            payload = rest;
        }
        if let Some(bytes) = self.key {
            key.copy_from_slice(bytes);
        }
    }

    #[cold]
    #[inline(never)]
    fn lend<'p>(
        self,
        header: Header,
        pieces: impl Iterator<Item = &'p [u8]>,
        inform_offset: Option<impl FnOnce(Offset) + Send + 'static>,
    ) -> Appended {
        let shared = self.shared;
        if shared.is_forked() {
            return Err(AppendError::Forked);
        }
        if self.terms.no_wait || shared.is_logger_thread() {
            return Err(shared.refuse(self.terms, AppendError::TooLargeForQueue));
        }
        let mut lent: SmallVec<[&[u8]; 32]> = pieces.map(|piece| piece as &[u8]).collect();
        assert_eq!(total_bytes(lent.iter().copied()), header.payload_bytes(), "the pieces changed");
        lent.push(self.key.unwrap_or_default());

        let mut is_queued = false;
        let send = |serial| {
            let make = move || Parcel::Loan(serial, inform_offset.map(|call| Box::new(call) as _));
            let sent = self.send(Some(header), make).inspect(|_| shared.busy.bell.ring());
            is_queued = sent.is_ok();
            sent
        };
        let timeout = shared.config.full_timeout.max(crate::progress::LEAST_TIMEOUT);
        let (mut seen, mut wait) = (0, Timeout::new(timeout));
        let give_up = || {
            let written = shared.busy.board.lock().written.position;
            if std::mem::replace(&mut seen, written) != written {
                wait = Timeout::new(timeout);
            }
            if shared.is_abandoned() {
                return Some(shared.blame_disk(shared.why_ended()));
            }
            wait.next_sleep().is_none().then(|| shared.blame_disk(AppendError::TimedOut))
        };
        let outcome = shared.busy.loans.lend(&lent, SLICE, send, give_up);
        outcome.map_err(|error| if is_queued { shared.refuse(self.terms, error) } else { error })
    }
}

#[inline(always)]
fn total_bytes<'p>(pieces: impl Iterator<Item = &'p [u8]>) -> usize {
    pieces.fold(0, |total, piece| total.saturating_add(piece.len()))
}

impl Shared {
    /// A commit that comes after the logger has given up may have been missed by the next open.
    #[inline(always)]
    fn confirm(&self, ticket: Ticket) -> Appended {
        if self.abandoned.load(Relaxed) {
            std::hint::cold_path();
            return Err(self.why_ended());
        }
        Ok(ticket)
    }
}

/// A payload to fill in place: zeros at first, and aligned to 8. Dropping it appends nothing.
#[must_use = "nothing is appended until the claim is committed"]
pub struct Claim<'a> {
    shared: &'a Shared,
    slot: Slot<'a>,
    header: Header,
}

impl Claim<'_> {
    /// Publishes the entry, in the place in the order that it took when it was claimed.
    #[inline]
    pub fn commit(self) -> Appended {
        if self.shared.is_forked() {
            return Err(AppendError::Forked);
        }
        let ticket = Ticket(self.slot.end());
        self.slot.commit(&self.header);
        self.shared.confirm(ticket)
    }
}

impl Deref for Claim<'_> {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.slot.body()[..self.header.payload_bytes()]
    }
}

impl DerefMut for Claim<'_> {
    fn deref_mut(&mut self) -> &mut [u8] {
        &mut self.slot.body_mut()[..self.header.payload_bytes()]
    }
}
