//! The logger thread's end of the queue. It takes records in order, gives them their offsets, and
//! keeps the bookmark in step, so that a kill between any two instructions loses nothing and
//! repeats nothing.
//!
//! | Before the logger … | it calls | and the bookmark says … |
//! |---|---|---|
//! | creates a part | `announce_part` | that the log may end in the old part or the new |
//! | takes records behind its own entries | `announce_records` | which offset the first gets |
//! | writes | `announce_write` | how far the write goes |
//! | waits behind a claim | `announce_claim` | which records overtook it |
//! | lets go of records | `release` | that the round begins after them; then, that claims may reach that far |

mod copies;

use std::sync::atomic::Ordering::{Relaxed, Release};
use std::sync::{Arc, atomic::compiler_fence};
use std::{ops::Range, slice, time::Duration};

use race_logfile::{Gap, Header, LogId, Offset, Salt};

use super::parcel_ring::{Delivery, Inbox, Missing};
use super::ring::{FAILING_FAST, Position, SLEEPING};
use super::{Bookmark, Queue, QueueRecord, file::BOOKMARK_WORDS, mapping::VACANT_BYTE};
use crate::sys::timeout::{LEAST_TIMEOUT, Timeout};
use crate::sys::{lock, threads};

/// How much of the ring is kept writable ahead of the producers.
const TOUCH_BYTES: u64 = 128 << 10;

/// A place between two records, in all three measures.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Place {
    pub position: Position,
    pub offset: Offset,
    /// The application's entries before it.
    pub entries: u64,
}

impl Place {
    /// The place after an entry that takes room in the log alone.
    pub fn after(self, header: &Header) -> Self {
        let entries = self.entries + u64::from(!header.kind.is_own());
        Self { offset: self.offset.plus(header.size_bytes()), entries, ..self }
    }
}

/// The records from `bookmark.released` to `end` are committed or abandoned, and its alone.
pub struct Consumer {
    queue: Arc<Queue>,
    inbox: Inbox,
    log: Salt,
    bookmark: Bookmark,
    end: Place,
    /// The records from here to the end lie in the log just as they do in the queue.
    plain_from: Position,
    /// The tail when it was last read. No record beyond it is taken.
    tail: Position,
}

impl Consumer {
    pub(super) fn new(queue: Arc<Queue>, inbox: Inbox, id: LogId, offset: Offset) -> Self {
        let (bookmark, end) = (Bookmark::at(offset), Place { offset, ..Place::default() });
        let (plain_from, tail) = (end.position, end.position);
        let mut consumer = Self { queue, inbox, log: id.into(), bookmark, end, plain_from, tail };
        consumer.store_bookmark();
        consumer
    }

    pub fn queue(&self) -> &Arc<Queue> {
        &self.queue
    }

    /// Makes the calling thread the consumer's, until the consumer is dropped.
    pub fn adopt_thread(&self) {
        self.queue.consumer_thread.store(threads::current(), Relaxed);
    }

    /// The place after all that has been taken.
    pub fn end(&self) -> Place {
        self.end
    }

    /// From where on each record that has been taken has the same size and neighbours in the log.
    pub fn plain_from(&self) -> Position {
        self.plain_from
    }

    /// Moves the end in the queue alone.
    fn pass_to(&mut self, position: Position) {
        (self.end.position, self.plain_from) = (position, position);
    }

    /// Reads the tail, and so lets the records before it be taken.
    pub fn read_tail(&mut self) -> Position {
        self.tail = self.queue.tail();
        self.tail
    }

    /// The earliest parcel at or before the end. One before it has had its record scribbled on.
    pub fn peek_parcel(&mut self) -> Result<&Delivery, Missing> {
        self.inbox.seek(self.end.position)
    }

    /// Takes the parcel that is next in the queue.
    pub fn take_parcel(&mut self) -> Delivery {
        assert!(matches!(
            self.queue.inspect(self.end.position, self.tail),
            QueueRecord::Committed(_)
        ));
        let is_next =
            |record: &Range<_>| record.start == self.end.position && record.end <= self.tail;
        let parcel = self.inbox.take().filter(|parcel| is_next(&parcel.record));
        parcel.inspect(|parcel| self.pass_to(parcel.record.end)).expect("a parcel is next")
    }

    /// Takes every parcel that is left, once the queue has been abandoned.
    pub fn take_all_parcels(&mut self) -> impl Iterator<Item = Delivery> {
        // A claim may be a parcel whose producer is about to commit it.
        let mut timeout = <Timeout>::new(LEAST_TIMEOUT);
        let mut wait = || timeout.next_sleep().map(std::thread::sleep).is_some();
        let (queue, mut position, tail) = (&self.queue, self.end.position, self.queue.tail());
        let is_settled =
            |(record, _): &(QueueRecord, _)| !matches!(record, QueueRecord::Pending(_));
        loop {
            position = queue
                .records(position, tail)
                .take_while(is_settled)
                .last()
                .map_or(position, |last| last.1);
            if position == tail
                || matches!(queue.inspect(position, tail), QueueRecord::Scribble)
                || !wait()
            {
                break;
            }
        }
        while self.inbox.receive().map_or_else(|why| why == Missing::Pending && wait(), |()| true) {
        }
        std::iter::from_fn(|| self.inbox.take())
    }

    /// Gives the next offset to an entry whose bytes are not in the queue.
    pub fn insert(&mut self, header: &Header) -> Offset {
        let after = self.end.after(header);
        self.plain_from = after.position;
        std::mem::replace(&mut self.end, after).offset
    }

    /// Like [`insert`](Self::insert), for a loan: it is accepted only now that it is written.
    pub fn insert_loan(&mut self, header: &Header) {
        self.insert(header);
        *lock(&self.queue.count) = (self.end.position, self.end.entries);
    }

    /// The bytes of records that have been taken and not yet released.
    pub fn bytes(&self, Range { start, end }: Range<Position>) -> &[u8] {
        assert!(self.bookmark.released <= start && start <= end && end <= self.end.position);
        let address = self.queue.ring.memory().address(start);
        // SAFETY: the range is mapped, producers have finished with it, and clearing needs `&mut`.
        unsafe { slice::from_raw_parts(address, (end - start) as usize) }
    }

    /// How far records reach from `from` on, whether committed or not.
    pub fn reach(&self, from: Position) -> Position {
        self.queue.records(from, self.tail).last().map_or(from, |(_, end)| end)
    }

    /// Whether there are discards that no gap counts yet.
    pub fn has_new_discards(&self) -> bool {
        self.queue.discards().total() != self.bookmark.discards[1]
    }

    /// Their gap. Recovery relies on its being the first entry of its round.
    pub fn take_discards(&mut self) -> Gap {
        self.bookmark.discards[1] = self.queue.discards().total();
        self.store_bookmark();
        self.queue.discards().take(self.bookmark.discards)
    }

    /// Where the log ended at the last release, and the discards that gaps before that count.
    pub fn released(&self) -> (Offset, u64) {
        (self.bookmark.from, self.bookmark.discards[0])
    }

    /// A part whose entries begin at `start` is about to be created.
    pub fn announce_part(&mut self, start: Offset) {
        (self.bookmark.offset, self.bookmark.until) = (start, start);
        self.store_bookmark();
    }

    /// The part that was announced exists.
    pub fn enter_part(&mut self) {
        (self.end.offset, self.plain_from) = (self.bookmark.offset, self.end.position);
    }

    pub fn announce_records(&mut self) {
        self.bookmark.offset = self.end.offset;
        self.announce_write(self.end);
    }

    pub fn announce_write(&mut self, until: Place) {
        self.bookmark.overtaking = Position(0);
        (self.bookmark.until_position, self.bookmark.until) = (until.position, until.offset);
        self.store_bookmark();
    }

    /// The next record was still a claim after the tail had been read as `tail`.
    pub fn announce_claim(&mut self, tail: Position) {
        self.bookmark.overtaking = tail;
        self.store_bookmark();
    }

    /// Gives the producers the room of all records before `done`, which are written.
    pub fn release(&mut self, done: Place) {
        let released = self.bookmark.released;
        assert!(released <= done.position && done.position <= self.end.position);
        let drains = done.position != released || done.position == self.tail;
        if drains && self.queue.flags() & FAILING_FAST != 0 {
            self.queue.ring.lower(FAILING_FAST);
        }
        if (done.position, done.offset) == (released, self.bookmark.from) {
            return;
        }
        (self.bookmark.from, self.bookmark.offset) = (done.offset, done.offset);
        self.bookmark.position = done.position;
        self.bookmark.discards[0] = self.bookmark.discards[1];
        self.announce_write(self.end);

        let mut count = lock(&self.queue.count);
        if count.0 <= done.position {
            *count = (done.position, done.entries);
        }
        let address = self.queue.ring.memory().address(released);
        // SAFETY: the records are ours, no slice of them is out, and counting starts after them.
        unsafe { address.write_bytes(VACANT_BYTE, (done.position - released) as usize) };
        drop(count);
        self.bookmark.released = done.position;
        self.store_bookmark();
        self.queue.ring.release(done.position);
        self.queue.offer_room();
    }

    /// Later stores to the queue stay behind it, should the process die between them.
    fn store_bookmark(&mut self) {
        self.bookmark.serial += 1;
        let first = BOOKMARK_WORDS[self.bookmark.serial as usize % 2];
        let words = self.queue.ring.memory().header()[first..].iter();
        words
            .zip(self.bookmark.seal(self.queue.salt))
            .for_each(|(at, word)| at.store(word, Release));
        compiler_fence(Release);
    }

    /// Takes the page faults that the next appends would.
    pub fn touch_ahead(&self) {
        self.queue.ring.memory().touch(self.end.position, TOUCH_BYTES);
    }

    /// Rests for at most `time`, and says whether somebody who waits has woken it. Appends do not,
    /// and so make no system call.
    pub fn nap(&self, time: Duration) -> bool {
        self.queue.wakeup.wait(Some(time))
    }

    /// Sleeps, and says whether it was an append that woke it. `None` if the queue has a record.
    pub fn try_sleep(&self, timeout: Option<Duration>) -> Option<bool> {
        self.queue.ring.try_sleep(self.end.position).then(|| {
            self.queue.wakeup.wait(timeout);
            !self.queue.ring.lower(SLEEPING)
        })
    }
}

impl Drop for Consumer {
    fn drop(&mut self) {
        // The system may give this thread's id to one of the application's.
        self.queue.consumer_thread.store(0, Relaxed);
    }
}
