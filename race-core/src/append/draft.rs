//! The ways to append: by copy, in place and by reference.

use std::{any::Any, iter};

use race_logfile::crc::SHORT_BYTES;
use race_logfile::{HEADER_BYTES, Header, MAX_KEY_BYTES, MAX_PAYLOAD_BYTES, Offset, Time, Type};

use super::{Appended, Appender, Claim, Ticket, admission::Terms};
use crate::queue::parcel::{self, DUMPABLE, PARCEL, Packing, Parcel, fragments};
use crate::queue::{Refusal, Slot};
use crate::{AppendError, Dumpable, sys::cpu};

/// An entry that lacks only its payload.
#[derive(Clone, Copy)]
#[must_use = "nothing is appended until the draft is given a payload"]
pub struct Draft<'a> {
    pub(super) appender: &'a Appender,
    kind: Type,
    /// Whether the type is one that only a privileged caller may use.
    is_reserved: bool,
    pub(super) key: Option<&'a [u8]>,
    deleted: bool,
    time: Option<Time>,
    pub(super) terms: Terms,
}

impl<'a> Draft<'a> {
    #[inline(always)]
    pub(super) fn new(appender: &'a Appender, kind: Type, privileged: bool) -> Self {
        let terms = Terms { privileged, ..Terms::default() };
        let is_reserved = kind.is_reserved();
        Self { appender, kind, is_reserved, key: None, deleted: false, time: None, terms }
    }

    #[inline(always)]
    pub(super) fn of_statement(appender: &'a Appender, kind: Type) -> Self {
        debug_assert!(kind.is_statement());
        Self { is_reserved: false, ..Self::new(appender, kind, false) }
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

    /// Says that the caller will copy a payload that is too large to [`claim`](Self::claim). That
    /// claim's failure then loses no entry, and does not count as a refusal.
    #[inline(always)]
    pub fn will_copy(self) -> Self {
        Self { terms: Terms { will_copy: true, ..self.terms }, ..self }
    }

    /// Appends a copy of `payload`. Once this returns, the entry survives the process's death.
    ///
    /// A payload too large for the queue is written straight from the caller's buffer, and then
    /// the call returns once it is written. That one write has no timeout: the kernel has the buffer.
    #[inline(always)]
    pub fn copy(self, payload: &[u8]) -> Appended {
        let (appender, key) = (self.appender, self.key.unwrap_or_default());
        if let Some(unit) = appender.short_path
            && payload.len() + key.len() <= SHORT_BYTES
            && !self.is_reserved
            && !self.deleted
            && self.key_fits()
        {
            let (queue, clock) = (&*appender.queue, &*appender.clock);
            // The counter is read before the claim and converted after it, which then need not wait.
            let ticks = if self.time.is_none() { cpu::ticks() } else { 0 };
            let header = || {
                Header::new(
                    self.kind,
                    self.time.unwrap_or_else(|| clock.at(ticks)),
                    payload.len(),
                    self.key.map(<[u8]>::len),
                )
            };
            match queue.try_append(unit, header, payload, key, appender.spare(self.terms)) {
                Ok(end) => return appender.confirm(Ticket(end)),
                Err(Refusal::Raced) => queue.give_way(self.terms.no_wait || self.terms.discardable),
                Err(Refusal::Blocked(_)) => {}
            }
        }
        std::hint::cold_path();
        let Self { kind, is_reserved, key, deleted, time, terms, .. } = self;
        Self::copy_in_full(appender, payload, kind, key, (time, is_reserved, deleted, terms))
    }

    /// It takes the draft in pieces, so that the short path can keep them in registers.
    #[inline(never)]
    fn copy_in_full(
        appender: &'a Appender,
        payload: &[u8],
        kind: Type,
        key: Option<&'a [u8]>,
        (time, is_reserved, deleted, terms): (Option<Time>, bool, bool, Terms),
    ) -> Appended {
        Self { appender, kind, is_reserved, key, deleted, time, terms }
            .gather_from(iter::once(payload))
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
        if size > self.appender.queue.limits.max_record_bytes {
            return self.lend(header, pieces, None::<fn(Offset)>);
        }
        let mut slot = self.appender.claim(size, self.terms, header.time)?;
        self.fill(&mut slot, &header, pieces);
        let ticket = Ticket(slot.range().end);
        slot.commit(&header);
        self.appender.confirm(ticket)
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
        if size + parcel::size_bytes(&inform_offset) > self.appender.queue.limits.max_record_bytes {
            return self.lend(header, pieces, Some(inform_offset));
        }
        let callback =
            Packing::new(PARCEL, None, &[], || Parcel::Callback(Box::new(inform_offset)));
        let slot = self.appender.claim(callback.size() + size, self.terms, header.time)?;
        let ticket = Ticket(slot.range().end);
        let (first, mut second) = slot.split(callback.size());
        self.fill(&mut second, &header, pieces);
        second.commit(&header);
        self.post(callback, first)?;
        self.appender.confirm(ticket)
    }

    /// Claims room for a payload that the caller writes in place. Entries behind a claim are not
    /// written until it is committed or dropped, so do not hold it long.
    #[inline]
    pub fn claim(self, payload_bytes: usize) -> Result<Claim<'a>, AppendError> {
        let header = self.header(payload_bytes)?;
        let size = u64::from(header.size_bytes());
        if size > self.appender.queue.limits.max_record_bytes && self.terms.will_copy {
            return Err(AppendError::TooLargeForQueue);
        }
        let mut slot = self.claim_record(size, header.time)?;
        slot.body_mut()[..payload_bytes].fill(0);
        self.fill(&mut slot, &header, iter::empty());
        Ok(Claim { appender: self.appender, slot, header })
    }

    /// Appends `dumpable` by reference. A crash before its `inform_offset` makes it a gap.
    pub fn dump(self, dumpable: impl Dumpable) -> Appended {
        let payload_bytes = total_bytes(fragments(&dumpable));
        let header = self.header(payload_bytes)?;
        let key = self.key.unwrap_or_default();
        let parcel =
            Packing::new(DUMPABLE, Some(header), key, || Parcel::Dumpable(Box::new(dumpable)));
        self.appender.reference(payload_bytes as u64, self.terms, header.time)?;
        let slot = self.claim_record(parcel.size(), header.time);
        let ticket = slot.and_then(|slot| self.post(parcel, slot)).inspect_err(|_| {
            self.appender.queue.unreference(payload_bytes);
        })?;
        self.appender.confirm(ticket)
    }

    pub(super) fn message(self, message: impl Any + Send) -> Appended {
        self.send(None, || Parcel::Message(Box::new(message)))
    }

    pub(super) fn send(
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
        let ticket = Ticket(slot.range().end);
        let committed = parcel.commit(slot);
        committed.map(|()| ticket).map_err(|error| self.appender.refuse(self.terms, error))
    }

    #[inline(always)]
    fn header(&self, payload_bytes: usize) -> Result<Header, AppendError> {
        let key_bytes = self.key.map(<[u8]>::len);
        let error = if self.is_reserved && (!self.terms.privileged || self.kind >= PARCEL) {
            AppendError::ReservedType
        } else if payload_bytes > if self.deleted { 0 } else { MAX_PAYLOAD_BYTES } {
            AppendError::PayloadTooLarge
        } else if key_bytes > Some(MAX_KEY_BYTES) {
            AppendError::KeyTooLong
        } else if !self.key_fits() {
            AppendError::KeyMisfit
        } else {
            let time = self.time.unwrap_or_else(|| self.appender.clock.now());
            return Ok(
                Header::new(self.kind, time, payload_bytes, key_bytes).deleting(self.deleted)
            );
        };
        Err(self.appender.refuse(self.terms, error))
    }

    #[inline(always)]
    fn key_fits(&self) -> bool {
        self.key.is_none_or(|key| self.appender.key_sizes.admits(self.kind, key.len()))
    }

    #[inline(always)]
    fn claim_record(&self, size: u64, time: Time) -> Result<Slot<'a>, AppendError> {
        if size > self.appender.queue.limits.max_record_bytes {
            return Err(self.appender.refuse(self.terms, AppendError::TooLargeForQueue));
        }
        self.appender.claim(size, self.terms, time)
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
}

#[inline(always)]
pub(super) fn total_bytes<'p>(pieces: impl Iterator<Item = &'p [u8]>) -> usize {
    pieces.fold(0, |total, piece| total.saturating_add(piece.len()))
}
