//! Fills the accumulator: gives each entry its offset, and shows it to the observer.

use race_logfile::{Gap, RawEntry, Result, Stretch, Type};

use super::{Load, Stop, Writer};
use crate::queue::parcel::{Parcel, fragments, is_parcel};
use crate::queue::{CLOSED, Delivery, Missing, Place, Position, QueueRecord};
use crate::{Backlog, Observer, OwnEntry};

/// After this many the queue waits for the backlog, or a stream of them could hold up a flush for
/// ever.
const MOST_UNSETTLED_MESSAGES: u32 = 16;
/// While entries keep coming and nobody waits, a round ends this far before the tail. A processor reads
/// ahead of what it is told to, and would take the cache lines that the next appends need.
const MARGIN_BYTES: u64 = 2 << 10;

impl<O: Observer> Writer<O> {
    pub(super) fn gather(&mut self) -> Result<Stop> {
        if self.consumer.has_new_discards() {
            self.gap_position.get_or_insert_with(|| self.queue.tail());
        }
        // The rest of an entry that the last write cut at a boundary comes before all else.
        let may_lead = self.accumulator.is_empty();
        let (start, tail) = (self.consumer.end(), self.consumer.read_tail());
        self.notice_load(tail);
        // After the tail, so that no entry goes into a part once its deletion has been reported.
        self.part.has_ended |= self.progress.is_harmed(start.offset.part);
        self.part.has_ended |= self.part.timer.has_run_out(start.entries);
        let is_closing = self.queue.flags() & CLOSED != 0;
        let is_done = is_closing && tail == start.position && !self.has_own_entries();
        if self.part.has_ended && may_lead && !is_done {
            return self.switch().map(|()| Stop::Break);
        }
        self.part.review(start.offset);
        if may_lead && !self.part.has_ended {
            self.observer.tick(start.offset);
            self.gather_own();
        }
        if self.part.has_ended {
            return Ok(if is_done { Stop::Empty } else { Stop::Break });
        }
        let stop = self.gather_queued(tail);
        if self.part.passes_soft_limit(self.consumer.end()) {
            self.observer.soft_limit(self.consumer.end().offset);
        }
        Ok(stop)
    }

    fn gather_own(&mut self) {
        let start = self.consumer.end().offset;
        if self.gap_is_due() {
            if !self.part.has_room(start, Gap::ENTRY_BYTES) {
                self.part.has_ended = true;
                return;
            }
            self.gap_position = None;
            let gap = self.consumer.take_discards();
            self.add_own(&OwnEntry::new(Type::GAP, gap.encode().into()));
        }
        let share_end = self.consumer.end().offset.plus(self.own_share_bytes());
        while !self.part.has_ended
            && self.consumer.end().offset < share_end
            && let Some(own) = self.held.take().or_else(|| self.observer.next_entry())
        {
            if self.part.has_room(self.consumer.end().offset, own.size_bytes()) {
                self.add_own(&own);
                self.part.has_ended = own.ends_part == Some(start.part);
            } else {
                (self.held, self.part.has_ended) = (Some(own), true);
            }
        }
        if let Some(next) = self.undeclared.take_if(|_| !self.part.has_ended) {
            self.declare_ahead(next);
        }
        if !self.accumulator.is_empty() {
            self.consumer.announce_records();
        }
    }

    /// Within how many bytes of a round RACE's own entries may begin. While the queue is filling
    /// they stand back, so that no append waits for them. They do not if appends come too fast
    /// anyway, if the part is running out, or if the queue or a caller is waiting for them.
    fn own_share_bytes(&self) -> u32 {
        let stands_back = self.load == Load::Filling
            && self.observer.backlog() == Backlog::Some
            && self.unsettled_messages < MOST_UNSETTLED_MESSAGES
            && !self.part.is_near_hard_limit(self.consumer.end().offset)
            && !self.progress.awaits_own_entries();
        self.part.round_bytes() / if stands_back { 8 } else { 1 }
    }

    fn notice_load(&mut self, tail: Position) {
        let eighths = (tail - self.accumulator.start().position) * 8 / self.queue.capacity();
        self.load = match eighths {
            0 => Load::Light,
            7.. => Load::Excessive,
            _ => self.load.max(Load::Filling),
        };
    }

    pub(super) fn add_own(&mut self, own: &OwnEntry) {
        let entry = own.stamped(self.clock.now());
        let offset = self.consumer.insert(&entry.header);
        self.observer.observe(offset, entry);
        self.accumulator.add_own(offset, entry);
    }

    fn gather_queued(&mut self, tail: Position) -> Stop {
        let (start, round_bytes) = (self.consumer.end(), self.part.round_bytes());
        let boundary = (start.offset.byte | (round_bytes - 1)) + 1;
        let last_byte = boundary.min(self.part.soft_limit_after(start.offset));
        let has_margin = self.is_unhurried && tail - start.position >= 2 * MARGIN_BYTES;
        let goal = if has_margin { Position(tail.0 - MARGIN_BYTES) } else { tail };
        // A round that takes little room in the log must still hand room in the queue back.
        let last_position =
            (start.position + round_bytes.into()).min(self.gap_position.unwrap_or(tail));
        loop {
            if self.observer.backlog() == Backlog::Urgent
                || self.unsettled_messages >= MOST_UNSETTLED_MESSAGES
            {
                return Stop::Break;
            }
            let obstacle = self.gather_copies(last_position.min(goal), last_byte, goal);
            let Place { position, offset, .. } = self.consumer.end();
            return match obstacle {
                None if offset.byte >= boundary => Stop::Boundary,
                None if position < goal => Stop::Break,
                None if position < tail => Stop::Margin,
                // A scribble has hidden a parcel's record.
                None if self.consumer.peek_parcel().is_ok_and(|next| next.record.start < tail) => {
                    Stop::Scribble
                }
                None => Stop::Empty,
                Some(QueueRecord::Pending(_)) => Stop::Claim { tail },
                Some(QueueRecord::Scribble) => Stop::Scribble,
                Some(QueueRecord::Abandoned(_)) => continue,
                Some(QueueRecord::Committed(header)) if is_parcel(&header) => {
                    let Some(stop) = self.gather_parcel(tail) else { continue };
                    stop
                }
                Some(QueueRecord::Committed(header)) => self.make_way(header),
            };
        }
    }

    /// Takes copied entries up to one of the two limits, or returns the record that it cannot take.
    /// It fetches nothing ahead beyond `goal`.
    fn gather_copies(
        &mut self,
        last_position: Position,
        last_byte: u32,
        goal: Position,
    ) -> Option<QueueRecord> {
        let start = self.consumer.end();
        let (mut last, mut end) = (start, start);
        let obstacle = loop {
            let Place { position, offset, .. } = end;
            if position >= last_position || offset.byte >= last_byte {
                break None;
            }
            let enough_bytes = (last_position - position).min((last_byte - offset.byte).into());
            let observe = |stretch: &Stretch<'_>| self.observer.observe_stretch(stretch);
            let most_bytes = (goal - position).min(self.part.room(offset).into());
            let is_owed = |kind| self.declarations.owes(kind);
            let taken = self.consumer.take_stretch(enough_bytes, most_bytes, is_owed, observe);
            match taken.map_or_else(|| self.gather_copy().map(|()| end), Ok) {
                Ok(before) => (last, end) = (before, self.consumer.end()),
                Err(record) => break Some(record),
            }
        };
        if end != start {
            if let Some(callback) = self.callback.take() {
                self.accumulator.add_callback(start.offset, callback);
            }
            self.accumulator.add_queued(start, last, end);
        }
        obstacle
    }

    /// Takes one copied entry, or one batch, that is in no stretch.
    fn gather_copy(&mut self) -> Result<(), QueueRecord> {
        let next = self.consumer.peek_copy()?;
        if !self.can_take(next) {
            return Err(QueueRecord::Committed(next));
        }
        self.consumer.take_copy(|offset, entry| {
            self.observer.observe(offset, entry);
            if let Some(kind) = entry.declared_type() {
                self.declarations.note(kind, entry.payload.into());
            }
        });
        Ok(())
    }

    /// The queue's file says that a parcel is next. All else about it comes from private memory.
    fn gather_parcel(&mut self, tail: Position) -> Option<Stop> {
        let place @ Place { position, offset, .. } = self.consumer.end();
        let next = match self.consumer.peek_parcel() {
            Ok(next) if next.record.start == position && next.record.end <= tail => next,
            Err(Missing::Pending) => return Some(Stop::Claim { tail: position }),
            Ok(_) | Err(Missing::Absent) => return Some(Stop::Scribble),
        };
        if let Some(header) = next.entry {
            if !self.part.has_room(offset, header.size_bytes())
                || self.declarations.owes(header.kind)
            {
                return Some(self.make_way(header));
            }
            match &next.parcel {
                Parcel::Loan(..) => return Some(Stop::Loan(header)),
                Parcel::Dumpable(value)
                    if fragments(&**value).map(<[u8]>::len).sum::<usize>()
                        != header.payload_bytes() =>
                {
                    return Some(Stop::Scribble);
                }
                _ => {}
            }
        }
        let Delivery { entry, key, parcel, .. } = self.consumer.take_parcel();
        match (parcel, entry) {
            (Parcel::Dumpable(value), Some(header)) => {
                let entry =
                    RawEntry { header, payload: &[], key: header.is_keyed().then_some(&key) };
                self.observer.observe(self.consumer.insert(&header), entry);
                self.accumulator.add_dumpable(place, &header, &key, value);
            }
            (Parcel::Callback(callback), _) => self.callback = Some(callback),
            (Parcel::Message(message), _) => {
                self.unsettled_messages += 1;
                self.observer.message(message, offset);
            }
            (other, _) => drop(other),
        }
        None
    }
}
