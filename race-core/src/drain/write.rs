//! Writes the accumulator, and keeps the bookmark in step so that a kill between any two
//! instructions loses nothing and repeats nothing.
//!
//! | Before the logger … | the bookmark says … |
//! |---|---|
//! | creates a part | that the log may end in the old part or the new |
//! | rebinds an entry | which offset the batch's first record gets |
//! | writes | how far the write goes |
//! | clears records | that the batch begins after them |
//! | hands their room back | that claims may reach that far |
#![allow(unsafe_code)]

use std::io::IoSlice;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use race_logfile::{Header, Offset, PART_HEADER_BYTES, RawEntry, Result};
use zerocopy::IntoBytes;

use super::{Drain, Stop};
use crate::accumulator::{self, Place};
use crate::progress::{Mark, SMALL_SYNC_BYTES, Stage};
use crate::{AppendError, Observer, ring::SHUT, shared::Tally, threads::lock};
use crate::{parcel::Parcel, parcel_ring::Delivery, queue::Found};

impl<O: Observer> Drain<O> {
    pub(super) fn write(&mut self, stop: Stop) -> Result<()> {
        let (last, end) = (self.accumulator.last, self.accumulator.end);
        let is_held_up = self.is_behind_claim && self.accumulator.is_empty();
        // Under load the write ends on the boundary, and the last entry's rest leads the next batch.
        let boundary =
            Offset::new(end.offset.part, end.offset.byte & !(self.shared.config.batch_bytes - 1));
        let is_cut = stop == Stop::Boundary
            && boundary != end.offset
            && boundary >= self.part.writer.end()
            && !self.has_own_entries()
            && !self.observer.is_due();
        let (until, done) = if is_cut { (boundary, last) } else { (end.offset, end) };

        // Allocating may read the disk, and would then wait behind all that a sync is writing.
        if stop == Stop::Boundary && !self.shared.busy.board.lock().is_syncing {
            self.part.expect_writes(until.byte, self.shared.config.batch_bytes);
        }
        if !self.accumulator.is_empty() {
            self.extend_bookmark(end);
            self.accumulator.write(&self.shared, &mut self.part.writer, until)?;
        }
        if done.offset != self.bookmark.from {
            self.shared.update_status(|status| status.written = done.offset)?;
            self.observer.written(done.offset);
        }
        self.accumulator.complete(&self.shared, done);
        let drains = stop == Stop::Empty || done.position != self.bookmark.released;
        if drains && self.shared.queue.ring.flags() & SHUT != 0 {
            self.shared.queue.ring.lower(SHUT);
        }
        self.hand_back(done);
        if let Stop::Claim { tail } = stop {
            self.bookmark.overtaking = tail;
            self.store_bookmark();
            if is_held_up {
                self.note_records_behind_claim(tail)?;
            }
        }
        self.publish(done, stop);
        Ok(())
    }

    /// Entries that wait behind a claim are in the queue's file alone. The status says how far they
    /// reach, so that recovery notices a file that has lost them.
    fn note_records_behind_claim(&mut self, tail: u64) -> Result<()> {
        let from = self.seen_until.max(self.accumulator.end.position);
        let mut position = from;
        while position < tail {
            position += match self.shared.queue.inspect(position, tail) {
                Found::Entry(header) => header.size_bytes().into(),
                Found::Pending(Some(size)) | Found::Abandoned(size) => size,
                Found::Pending(None) | Found::Scribble => break,
            };
        }
        if position > from {
            self.shared.update_status(|status| status.queue_seen = position)?;
            self.seen_until = position;
        }
        Ok(())
    }

    /// Writes the loan that is next in the queue, alone. The lender cannot be kept waiting for a
    /// second attempt, so a failure is the lender's.
    pub(super) fn write_loan(&mut self, header: Header) {
        let shared = Arc::clone(&self.shared);
        let Place { offset, entries, .. } = self.accumulator.end;
        let Some(Delivery { record, parcel: Parcel::Loan(serial, mut callback), .. }) =
            self.inbox.take()
        else {
            unreachable!("the batch stopped at a loan");
        };
        let passed = Place { position: record.end, offset, entries };
        self.accumulator.end = passed;

        shared.busy.loans.borrow(serial, |pieces| {
            let end = Place {
                offset: offset.plus(header.size_bytes()),
                entries: entries + u64::from(!header.kind.is_own()),
                ..passed
            };
            let words =
                accumulator::seal(&header, pieces.iter().copied(), shared.id.into(), offset);
            let all = [words.as_bytes()].into_iter().chain(pieces.iter().copied());
            let mut slices: Vec<_> = all.chain([header.padding()]).map(IoSlice::new).collect();
            self.extend_bookmark(end);
            let written = self.part.writer.write(&mut slices);
            written.map_err(|error| AppendError::Disk(error.os_error().unwrap_or(libc::EIO)))?;

            let key = pieces.last().copied().filter(|_| header.is_keyed());
            let payload = if let [whole, _] = pieces { whole } else { &[][..] };
            self.observer.observe(offset, RawEntry { header, payload, key });
            self.accumulator.end = end;
            *lock(&shared.busy.tally) = Tally { position: end.position, entries: end.entries };
            if let Some(callback) = callback.take() {
                self.accumulator.add_callback(offset, callback);
            }
            Ok(())
        });
        accumulator::shielded(|| drop(callback));
        self.unfinished = Some(Stop::Break);
    }

    /// Begins the next part, whose preamble is a batch of its own. The accumulator is empty.
    pub(super) fn switch(&mut self) -> Result<()> {
        let start = Offset::new(self.part.writer.end().part + 1, PART_HEADER_BYTES);
        (self.bookmark.offset, self.bookmark.until) = (start, start);
        self.store_bookmark();
        self.part = self.part.successor(&self.shared)?;
        self.part.entries_before = self.accumulator.end.entries;
        self.accumulator.restart(start);
        self.publish(self.accumulator.end, Stop::Break);
        self.observer.switched();
        self.observer.preamble().iter().for_each(|own| self.add_own(own));
        self.part.fresh_until = self.accumulator.end.offset;
        self.move_bookmark_past_own_entries();
        Ok(())
    }

    pub(super) fn move_bookmark_past_own_entries(&mut self) {
        self.bookmark.offset = self.accumulator.end.offset;
        self.extend_bookmark(self.accumulator.end);
    }

    fn extend_bookmark(&mut self, until: Place) {
        self.bookmark.overtaking = 0;
        (self.bookmark.until_position, self.bookmark.until) = (until.position, until.offset);
        self.store_bookmark();
    }

    pub(super) fn store_bookmark(&mut self) {
        self.bookmark.serial += 1;
        self.shared.queue.store_bookmark(&self.bookmark);
    }

    /// Gives the producers the room of all records before `done`.
    fn hand_back(&mut self, done: Place) {
        let released = self.bookmark.released;
        if (done.position, done.offset) == (released, self.bookmark.from) {
            return;
        }
        (self.bookmark.from, self.bookmark.offset) = (done.offset, done.offset);
        (self.bookmark.position, self.bookmark.discards[0]) =
            (done.position, self.bookmark.discards[1]);
        self.extend_bookmark(self.accumulator.end);
        {
            let mut tally = lock(&self.shared.busy.tally);
            if tally.position <= done.position {
                *tally = Tally { position: done.position, entries: done.entries };
            }
            // SAFETY: the records were committed, the accumulator has let go of them, and whoever
            // counts entries starts at the tally.
            unsafe { self.shared.queue.clear(released, done.position - released) };
        }
        self.bookmark.released = done.position;
        self.store_bookmark();

        self.shared.queue.ring.release(done.position);
        self.shared.offer_room();
    }

    fn publish(&mut self, done: Place, stop: Stop) {
        let is_settled = self.held.is_none() && self.observer.backlog() == crate::Backlog::None;
        if is_settled {
            self.unsettled_messages = 0;
        }
        let board = &self.shared.busy.board;
        let mut progress = board.lock();
        let before = progress.written;
        progress.written = Mark {
            position: done.position,
            settled: if is_settled { done.position } else { before.settled },
            discards: self.bookmark.discards[0],
            offset: done.offset,
            entries: done.entries,
        };
        self.is_behind_claim = matches!(stop, Stop::Claim { .. });
        progress.behind_claim = self.is_behind_claim;

        if progress.write_error.take().is_some() {
            self.shared.busy.write_errno.store(0, Relaxed);
        }
        if progress.written == before {
            return;
        }
        if done.offset.part == before.offset.part {
            progress.unsynced_bytes += u64::from(done.offset.byte - before.offset.byte);
        }
        // The sync thread sleeps without a timer while there is nothing to sync.
        let has_work = !progress.durable.covers(&progress.wanted)
            || before == progress.durable
            || progress.unsynced_bytes >= self.shared.config.sync_bytes;
        if done.offset > progress.durable.offset.plus(SMALL_SYNC_BYTES) {
            progress.small_syncs = 0;
        }
        let small_syncs = progress.small_syncs;
        board.announce(progress, Stage::Written);
        if has_work {
            board.work.notify_one();
        }
        self.part.zero_ahead(small_syncs);
    }
}
