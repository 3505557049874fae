//! Fills the accumulator: gives each entry its offset, and shows it to the observer.
#![allow(unsafe_code)]

use std::sync::atomic::Ordering::SeqCst;

use race_logfile::{Gap, HEADER_BYTES, RawEntry, Result, Salt, Stretch, Type};

use super::{Drain, Load, Stop, sweep::sweep};
use crate::accumulator::{self, Place, shielded};
use crate::parcel::{PARCEL, Parcel, fragments, is_parcel};
use crate::parcel_ring::{Delivery, Missing};
use crate::{Backlog, Observer, OwnEntry, queue::Found};
use crate::{progress::LEAST_TIMEOUT, timeout::Timeout};

/// After this many the queue waits for the backlog, or a stream of them could hold up a flush for
/// ever.
const MOST_UNSETTLED_MESSAGES: u32 = 16;

impl<O: Observer> Drain<O> {
    pub(super) fn gather(&mut self) -> Result<Stop> {
        self.notice_discards();
        // The rest of an entry that the last write cut at a boundary comes before all else.
        let may_lead = self.accumulator.is_empty();
        let tail = self.shared.queue.ring.tail();
        self.notice_load(tail);
        // After the tail, so that no entry goes into a part once its deletion has been reported.
        self.part.ended |=
            self.shared.busy.deleted_part.load(SeqCst) == self.accumulator.end.offset.part;
        let is_closing = self.shared.queue.ring.flags() & crate::ring::CLOSED != 0;
        let has_entries = tail > self.accumulator.end.position || self.has_own_entries();
        if self.part.ended && may_lead && (has_entries || !is_closing) {
            return self.switch().map(|()| Stop::Break);
        }
        self.part.review(&self.shared, self.accumulator.end.offset);
        if may_lead && !self.part.ended {
            self.observer.tick(self.accumulator.end.offset);
            self.gather_own();
        }
        if self.part.ended {
            return Ok(if is_closing && !has_entries { Stop::Empty } else { Stop::Break });
        }
        let stop = self.gather_queued(tail);
        let end = self.accumulator.end.offset;
        let is_past = end.byte >= self.part.soft_byte
            && self.accumulator.end.entries > self.part.entries_before;
        if is_past && !self.part.past_soft_limit && !self.part.ended {
            self.part.past_soft_limit = true;
            self.observer.soft_limit(end);
        }
        Ok(stop)
    }

    fn notice_discards(&mut self) {
        if self.shared.queue.discards().total() != self.bookmark.discards[1] {
            self.gap_position.get_or_insert_with(|| self.shared.queue.ring.tail());
        }
    }

    fn gather_own(&mut self) {
        let start = self.accumulator.end.offset;
        // Recovery relies on a gap of discards being the first entry of its batch.
        if self.gap_is_due() {
            if !self.part.has_room(start, Gap::ENTRY_BYTES) {
                self.part.ended = true;
                return;
            }
            (self.gap_position, self.bookmark.discards[1]) =
                (None, self.shared.queue.discards().total());
            self.store_bookmark();
            let gap = self.shared.queue.discards().take(self.bookmark.discards);
            self.add_own(&OwnEntry::new(Type::GAP, gap.encode().into()));
        }
        let share_end = self.accumulator.end.offset.plus(self.own_share_bytes());
        while !self.part.ended
            && self.accumulator.end.offset < share_end
            && let Some(own) = self.held.take().or_else(|| self.observer.next_entry())
        {
            if self.part.has_room(self.accumulator.end.offset, own.size_bytes()) {
                self.add_own(&own);
                self.part.ended = own.ends_part == Some(start.part);
            } else {
                (self.held, self.part.ended) = (Some(own), true);
            }
        }
        if !self.accumulator.is_empty() {
            self.move_bookmark_past_own_entries();
        }
    }

    /// Within how many bytes of a batch RACE's own entries may begin. While the queue is filling
    /// they stand back, so that no append waits for them. They do not if appends come too fast
    /// anyway, if the part is running out, or if the queue or a caller is waiting for them.
    fn own_share_bytes(&self) -> u32 {
        let stands_back = self.load == Load::Filling
            && self.observer.backlog() == Backlog::Some
            && self.unsettled_messages < MOST_UNSETTLED_MESSAGES
            && !self.part.is_near_hard_limit(self.accumulator.end.offset)
            && !self.shared.busy.board.lock().awaits_own_entries();
        self.shared.config.batch_bytes / if stands_back { 8 } else { 1 }
    }

    fn notice_load(&mut self, tail: u64) {
        let eighths = (tail - self.accumulator.start.position) * 8 / self.shared.queue.capacity();
        self.load = match eighths {
            0 => Load::Light,
            7.. => Load::Excessive,
            _ => self.load.max(Load::Filling),
        };
    }

    pub(super) fn add_own(&mut self, own: &OwnEntry) {
        let entry = own.stamped(self.shared.clock.now());
        self.observer.observe(self.accumulator.end.offset, entry);
        self.accumulator.add_own(entry);
    }

    fn gather_queued(&mut self, tail: u64) -> Stop {
        let batch_bytes = self.shared.config.batch_bytes;
        let boundary = (self.accumulator.end.offset.byte | (batch_bytes - 1)) + 1;
        let is_short_of_soft = self.accumulator.end.offset.byte < self.part.soft_byte;
        let last_byte = if is_short_of_soft { boundary.min(self.part.soft_byte) } else { boundary };
        // A batch that takes little room in the log must still hand room in the queue back.
        let last_position = self.accumulator.end.position + u64::from(batch_bytes);
        let last_position = last_position.min(self.gap_position.unwrap_or(u64::MAX));
        loop {
            if self.observer.backlog() == Backlog::Urgent
                || self.unsettled_messages >= MOST_UNSETTLED_MESSAGES
            {
                return Stop::Break;
            }
            let found = self.gather_copies(tail, last_position.min(tail), last_byte);
            let Place { position, offset, .. } = self.accumulator.end;
            match found {
                None if offset.byte >= boundary => return Stop::Boundary,
                // A scribble has hidden a parcel's record.
                None if position == tail
                    && self.inbox.seek(tail).is_ok_and(|parcel| parcel.record.start < tail) =>
                {
                    return Stop::Scribble;
                }
                None if position == tail => return Stop::Empty,
                None => return Stop::Break,
                Some(Found::Pending(_)) => return Stop::Claim { tail },
                Some(Found::Scribble) => return Stop::Scribble,
                Some(Found::Abandoned(size)) => self.accumulator.end.position += size,
                Some(Found::Entry(header)) if is_parcel(&header) => {
                    if let Some(stop) = self.gather_parcel() {
                        return stop;
                    }
                }
                Some(Found::Entry(_)) => return self.end_part(),
            }
        }
    }

    fn end_part(&mut self) -> Stop {
        self.part.ended = true;
        Stop::Break
    }

    /// Takes copied entries up to one of the two limits, or returns the record that it cannot take.
    fn gather_copies(&mut self, tail: u64, last_position: u64, last_byte: u32) -> Option<Found> {
        let (queue, salt) = (&self.shared.queue, Salt::from(self.shared.id));
        let (mut last, mut at) = (self.accumulator.end, self.accumulator.end);
        let obstacle = loop {
            if at.position >= last_position || at.offset.byte >= last_byte {
                break None;
            }
            if O::TAKES_STRETCHES {
                let enough_bytes =
                    (last_position - at.position).min((last_byte - at.offset.byte).into());
                let most_bytes = (tail - at.position).min(self.part.room(at.offset).into());
                let observe = |stretch: &Stretch<'_>| self.observer.observe_stretch(stretch);
                // SAFETY: this is the logger thread, and `last_position` is not beyond `tail`.
                let swept = unsafe { sweep(queue, at, salt, [enough_bytes, most_bytes], observe) };
                if let Some(swept) = swept {
                    (last, at) = swept;
                    continue;
                }
            }
            let header = match queue.inspect(at.position, tail) {
                Found::Entry(header)
                    if header.kind < PARCEL
                        && self.part.has_room(at.offset, header.size_bytes()) =>
                {
                    header
                }
                other => break Some(other),
            };

            let size = header.size_bytes();
            // SAFETY: `inspect` found the entry committed, and this thread alone zeroes.
            let body = unsafe {
                queue.bytes(at.position + HEADER_BYTES as u64, size as usize - HEADER_BYTES)
            };
            self.observer.observe(at.offset, RawEntry::split(header, body));
            queue.rebind(at.position, salt.at(at.offset));
            (last, at) = (at, at.after(size.into(), u64::from(!header.kind.is_own())));
        };
        if at != last {
            if let Some(callback) = self.callback.take() {
                self.accumulator.add_callback(self.accumulator.end.offset, callback);
            }
            self.accumulator.add_queued(last, at);
        }
        obstacle
    }

    /// The queue's file says that a parcel is next. All else about it comes from the inbox.
    fn gather_parcel(&mut self) -> Option<Stop> {
        let Place { position, offset, .. } = self.accumulator.end;
        let next = match self.inbox.seek(position) {
            Ok(next) if next.record.start == position => next,
            Err(Missing::Pending) => return Some(Stop::Claim { tail: position }),
            Ok(_) | Err(Missing::Absent) => return Some(Stop::Scribble),
        };
        if let Some(header) = next.entry {
            if !self.part.has_room(offset, header.size_bytes()) {
                return Some(self.end_part());
            }
            if matches!(next.parcel, Parcel::Loan(..)) {
                return Some(Stop::Loan(header));
            }
        }
        let Delivery { record, entry, key, parcel } = self.inbox.take()?;
        match (parcel, entry) {
            (Parcel::Dumpable(value), Some(header)) => {
                if fragments(&*value).map(<[u8]>::len).sum::<usize>() != header.payload_bytes() {
                    accumulator::release(&self.shared, &header, value);
                    return Some(Stop::Scribble);
                }
                let entry =
                    RawEntry { header, payload: &[], key: header.is_keyed().then_some(&key) };
                self.observer.observe(offset, entry);
                self.accumulator.add_dumpable(&header, &key, value);
            }
            (Parcel::Callback(callback), _) => self.callback = Some(callback),
            (Parcel::Message(message), _) => {
                self.unsettled_messages += 1;
                self.observer.message(message, offset);
            }
            (other, _) => drop(other),
        }
        self.accumulator.end.position = record.end;
        None
    }

    /// Releases every parcel that is still in the queue or the accumulator.
    pub(super) fn release_unwritten(&mut self) {
        self.accumulator.abandon(&self.shared);
        shielded(|| self.callback = None);
        // A claim may be a parcel whose producer is about to commit it.
        let mut timeout = Timeout::new(LEAST_TIMEOUT);
        let mut wait = || timeout.next_sleep().map(std::thread::sleep).is_some();
        let queue = &self.shared.queue;
        let (mut position, tail) = (self.accumulator.end.position, queue.ring.tail());
        while position < tail {
            position += match queue.inspect(position, tail) {
                Found::Entry(record) => record.size_bytes().into(),
                Found::Pending(_) if wait() => 0,
                Found::Abandoned(size) | Found::Pending(Some(size)) => size,
                Found::Pending(None) | Found::Scribble => break,
            };
        }
        while self.inbox.receive().map_or_else(|why| why == Missing::Pending && wait(), |()| true) {
        }
        while let Some(Delivery { parcel, entry, .. }) = self.inbox.take() {
            match (parcel, entry) {
                (Parcel::Dumpable(value), Some(header)) => {
                    accumulator::release(&self.shared, &header, value);
                }
                (other, _) => shielded(|| drop(other)),
            }
        }
    }
}
