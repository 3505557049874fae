//! Writes the accumulator, hands the room back, and tells everybody how far that got.

use std::{io::IoSlice, sync::Arc};

use race_logfile::{Header, Offset, PART_HEADER_BYTES, RawEntry, Result};
use zerocopy::IntoBytes;

use super::{Stop, Writer};
use crate::queue::{Place, parcel::Parcel};
use crate::{AppendError, Backlog, Observer, sync::Mark, sys::threads::shielded};

impl<O: Observer> Writer<O> {
    pub(super) fn write(&mut self, stop: Stop) -> Result<()> {
        let end = self.consumer.end();
        let is_held_up = self.is_behind_claim && self.accumulator.is_empty();
        // Under load the write ends on the boundary, and the last entry's rest leads the next round.
        let boundary =
            Offset::new(end.offset.part, end.offset.byte & !(self.part.round_bytes() - 1));
        let is_cut = stop == Stop::Boundary
            && boundary != end.offset
            && boundary >= self.part.writer.end()
            && !self.has_own_entries()
            && !self.observer.is_due();
        let (until, done) =
            if is_cut { (boundary, self.accumulator.last()) } else { (end.offset, end) };

        // Allocating may read the disk, and would then wait behind all that a sync is writing.
        if stop == Stop::Boundary && !self.progress.is_syncing() {
            self.part.expect_writes(until.byte);
        }
        if !self.accumulator.is_empty() {
            self.consumer.announce_write(end);
            self.accumulator.write(&self.consumer, &mut self.part.writer, until)?;
        }
        if done.offset != self.consumer.released().0 {
            self.status.update(|status| status.written = done.offset)?;
            self.observer.written(done.offset);
        }
        self.accumulator.complete(&self.queue, done, is_cut);
        self.consumer.release(done);
        if let Stop::Claim { tail } = stop {
            self.consumer.announce_claim(tail);
            if is_held_up {
                self.note_records_behind_claim()?;
            }
        }
        self.publish(done, stop);
        Ok(())
    }

    /// Entries that wait behind a claim are in the queue's file alone. The status says how far they
    /// reach, so that recovery notices a file that has lost them.
    fn note_records_behind_claim(&mut self) -> Result<()> {
        let from = self.seen_until.max(self.consumer.end().position);
        let reach = self.consumer.reach(from);
        if reach > from {
            self.status.update(|status| status.queue_seen = reach.0)?;
            self.seen_until = reach;
        }
        Ok(())
    }

    /// Writes the loan that is next in the queue, alone. The lender cannot be kept waiting for a
    /// second attempt, so a failure is the lender's.
    pub(super) fn write_loan(&mut self, header: Header) {
        let Parcel::Loan(serial, mut callback) = self.consumer.take_parcel().parcel else {
            unreachable!("the round stopped at a loan");
        };
        let start @ Place { offset, .. } = self.consumer.end();
        Arc::clone(&self.queue).loans.borrow(serial, |pieces| {
            let words = self.accumulator.seal(&header, pieces.iter().copied(), offset);
            let all = [words.as_bytes()].into_iter().chain(pieces.iter().copied());
            let mut slices: Vec<_> = all.chain([header.padding()]).map(IoSlice::new).collect();
            self.consumer.announce_write(start.after(&header));
            let written = self.part.writer.write(&mut slices);
            written.map_err(|error| AppendError::Disk(error.os_error().unwrap_or(libc::EIO)))?;

            let key = pieces.last().copied().filter(|_| header.is_keyed());
            let payload = if let [whole, _] = pieces { whole } else { &[][..] };
            let entry = RawEntry { header, payload, key };
            self.observer.observe(offset, entry);
            if let Some(kind) = entry.declared_type() {
                self.declarations.note(kind, payload.into());
            }
            self.consumer.insert_loan(&header);
            if let Some(callback) = callback.take() {
                self.accumulator.add_callback(offset, callback);
            }
            Ok(())
        });
        shielded(|| drop(callback));
        self.unfinished = Some(Stop::Break);
    }

    /// Begins the next part, whose preamble is a round of its own. The accumulator is empty.
    pub(super) fn switch(&mut self) -> Result<()> {
        if let Some(file) = self.declarations.save()? {
            self.progress.add_types_file(file);
        }
        let number = self.part.writer.end().part + 1;
        self.consumer.announce_part(Offset::new(number, PART_HEADER_BYTES));
        self.progress.wait_for_part(number, || self.queue.is_abandoned())?;
        self.part.begin_next(&self.progress, self.consumer.end().entries)?;
        self.consumer.enter_part();
        self.accumulator.complete(&self.queue, self.consumer.end(), false);
        self.publish(self.consumer.end(), Stop::Break);
        self.observer.switched();
        self.declarations.begin_part().iter().for_each(|own| self.add_own(own));
        self.part.end_preamble(self.consumer.end().offset);
        self.consumer.announce_records();
        Ok(())
    }

    fn publish(&mut self, Place { position, offset, entries }: Place, stop: Stop) {
        if self.held.is_none() && self.observer.backlog() == Backlog::None {
            (self.settled, self.unsettled_messages) = (position, 0);
        }
        self.is_behind_claim = matches!(stop, Stop::Claim { .. });
        let (settled, (_, discards)) = (self.settled, self.consumer.released());
        let plain_from = self.consumer.plain_from().min(position);
        let written = Mark { position, plain_from, settled, discards, offset, entries };
        if let Some(small_syncs) = self.progress.publish(written, self.is_behind_claim) {
            self.part.zero_ahead(small_syncs);
        }
    }
}
