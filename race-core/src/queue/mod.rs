//! The queue: a ring of records in a mapped file. Any thread writes to it through a [`Producer`],
//! and the logger thread reads it through the one [`Consumer`]. The protocol is in [`ring`]; the
//! two ends turn its guarantees into safe references.

mod bookmark;
mod consumer;
mod discards;
mod file;
mod loans;
mod mapping;
pub mod parcel;
mod parcel_ring;
mod producer;
mod ring;
mod room;
mod sweep;
mod waiters;
pub mod words;

use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU8, AtomicU64, AtomicUsize};
use std::sync::{Arc, Mutex};
use std::{io, iter};

use crossbeam_utils::CachePadded;
use race_logfile::file_header::FileHeader;
use race_logfile::{Error, Header, LogId, Offset, Result, Salt};

pub use self::file::{
    DISCARD_WORD, LEVEL_BYTES, MAX_QUEUE_BYTES, MIN_QUEUE_BYTES, Pages, QueueHeader, QueuePath,
    locate_queue,
};
pub use self::parcel_ring::{Delivery, Missing};
pub use self::ring::{CLOSED, FAILING_FAST, FirstWord, Position, RESERVED, Refusal, STOPPED};
pub use self::{bookmark::Bookmark, consumer::Consumer, consumer::Place, discards::Discards};
use self::{loans::Loans, mapping::Mapping, parcel_ring::ParcelRing, ring::Memory, ring::Ring};
pub use self::{
    parcel::Dumpable, producer::Producer, producer::Slot, producer::UNSUMMED, room::Room,
};
use crate::Config;
use crate::sys::{futex::Wakeup, lock, threads};

/// What the two ends share. Through it alone, one can watch the queue and end it.
pub struct Queue {
    ring: Ring<Mapping>,
    salt: Salt,
    pub limits: room::Limits,
    /// The consumer has ended, or has been told to end, with records left.
    is_abandoned: AtomicBool,
    consumer_thread: AtomicUsize,
    parcels: ParcelRing,
    // What changes often keeps off the cache lines that every append reads.
    wakeup: CachePadded<Wakeup>,
    rooms: CachePadded<room::Rooms>,
    pub loans: CachePadded<Loans>,
    refused: CachePadded<AtomicU64>,
    /// The application's entries before a position. The consumer holds the lock while it clears.
    count: CachePadded<Mutex<(Position, u64)>>,
}

/// What lies at a position below the tail.
#[derive(Clone, Copy, Debug)]
pub enum QueueRecord {
    Committed(Header),
    /// A claim, with its size once the producer has announced it.
    Pending(Option<u64>),
    Abandoned(u64),
    /// Something that no producer wrote.
    Scribble,
}

impl QueueRecord {
    fn size(&self) -> Option<u64> {
        match *self {
            Self::Committed(header) => Some(header.size_bytes().into()),
            Self::Pending(size) => size,
            Self::Abandoned(size) => Some(size),
            Self::Scribble => None,
        }
    }
}

/// Creates the queue of a log that ends at `end`. Its blocks are allocated, so that a full disk is
/// no `SIGBUS` later.
pub fn create(
    path: &QueuePath,
    id: LogId,
    config: &Config,
    end: Offset,
) -> Result<(Producer, Consumer)> {
    let ring_start = rustix::param::page_size() as u64;
    let least = MIN_QUEUE_BYTES.max(ring_start);
    let capacity = config.queue_bytes.clamp(least, MAX_QUEUE_BYTES).next_power_of_two();
    let file = path.dir.recreate(&path.name)?;
    let build = || {
        let header = QueueHeader::new(id, ring_start, capacity, &path.dir, &file)?;
        file.avoid_copy_on_write();
        file.resize(ring_start + capacity)?;
        file.write_at(&header.encode(), 0)?;
        let mapping = (file.descriptor().ok_or(io::ErrorKind::Unsupported.into()))
            .and_then(|file| Mapping::new(file, capacity as usize))
            .map_err(|cause| Error::io("map", file.path(), cause))?;
        let (parcels, inbox) = ParcelRing::new(capacity as usize)
            .map_err(|cause| Error::io("reserve memory for", file.path(), cause))?;
        let queue = Arc::new(Queue {
            ring: Ring::new(mapping),
            salt: header.salt(),
            limits: room::Limits::new(capacity, config),
            is_abandoned: false.into(),
            consumer_thread: 0.into(),
            parcels,
            wakeup: Default::default(),
            rooms: Default::default(),
            loans: Loans::new().into(),
            refused: Default::default(),
            count: Default::default(),
        });
        queue.discards().reset();
        Ok((Producer(Arc::clone(&queue)), Consumer::new(queue, inbox, id, end)))
    };
    build().inspect_err(|_| drop(path.dir.remove(&path.name)))
}

impl Queue {
    pub fn capacity(&self) -> u64 {
        self.ring.memory().capacity()
    }

    /// The bytes that are in use.
    pub fn level(&self) -> u64 {
        self.ring.level()
    }

    /// Where the next claim will be.
    pub fn tail(&self) -> Position {
        self.ring.tail()
    }

    pub fn flags(&self) -> u64 {
        self.ring.flags()
    }

    /// Makes claims fail with `flag`, and has the consumer notice.
    pub fn raise(&self, flag: u64) {
        self.ring.raise(flag);
        self.wake_consumer();
    }

    /// Async-signal-safe.
    pub fn wake_consumer(&self) {
        self.wakeup.send();
    }

    /// Says that the records that are left will not be written by this process.
    pub fn abandon(&self) {
        self.is_abandoned.store(true, SeqCst);
        self.wake_consumer();
    }

    pub fn is_abandoned(&self) -> bool {
        self.is_abandoned.load(SeqCst)
    }

    /// The same for an append, which orders nothing by it.
    #[inline(always)]
    pub fn seems_abandoned(&self) -> bool {
        self.is_abandoned.load(Relaxed)
    }

    /// Whether this process is a fork of the queue's own.
    pub fn is_forked(&self) -> bool {
        self.ring.is_wiped()
    }

    pub fn is_consumer_thread(&self) -> bool {
        self.consumer_thread.load(Relaxed) == threads::current()
    }

    #[inline(always)]
    pub fn level_bytes(&self) -> &[AtomicU8] {
        self.ring.memory().level_bytes()
    }

    pub fn discards(&self) -> Discards<'_> {
        Discards::new(&self.ring.memory().header()[DISCARD_WORD..], self.salt)
    }

    pub fn refusals(&self) -> u64 {
        self.refused.load(Relaxed)
    }

    /// The application's entries so far. A shared count would cost every append a second atomic,
    /// so whoever asks counts the records.
    pub fn accepted(&self) -> u64 {
        let mut count = lock(&self.count);
        let ((from, mut entries), mut is_final) = (*count, true);
        for (record, end) in self.records(from, self.tail()) {
            match record {
                QueueRecord::Committed(header) => entries += u64::from(parcel::is_counted(&header)),
                QueueRecord::Pending(_) => is_final = false,
                _ => {}
            }
            if is_final {
                *count = (end, entries);
            }
        }
        entries
    }

    /// Each record between two positions, and its end. It stops at one whose size is not known.
    fn records(
        &self,
        from: Position,
        tail: Position,
    ) -> impl Iterator<Item = (QueueRecord, Position)> {
        let next = move |position: Position| {
            let record = (position < tail).then(|| self.inspect(position, tail))?;
            Some((record, position + record.size()?))
        };
        iter::successors(next(from), move |&(_, end)| next(end))
    }

    /// What the record at `position` is, if it can be believed. It lies below `tail`.
    #[inline(always)]
    fn inspect(&self, position: Position, tail: Position) -> QueueRecord {
        let word = |index: u64| self.ring.memory().word(position + 8 * index).load(Relaxed);
        let record = match self.ring.peek(position) {
            FirstWord::Committed(first) => match Header::from_words([first, word(1), word(2)]) {
                header if header.is_plausible() => QueueRecord::Committed(header),
                _ => QueueRecord::Scribble,
            },
            FirstWord::Blank => QueueRecord::Pending(None),
            FirstWord::Claimed(size) => QueueRecord::Pending(Some(size)),
            FirstWord::Abandoned(size) => QueueRecord::Abandoned(size),
        };
        if record.size() > Some(tail - position) { QueueRecord::Scribble } else { record }
    }
}
