//! What producers, the logger thread and the sync thread have in common.

use std::sync::Mutex;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicI32, AtomicU32, AtomicU64, AtomicUsize};

use crossbeam_utils::CachePadded;
use race_logfile::crc::{CrcInstruction, SHORT_BYTES};
use race_logfile::{Directory, Error, ErrorKind, HEADER_BYTES, LogId, Result, Status, StatusFile};

use crate::admission::Terms;
use crate::threads::{self, lock};
use crate::{Config, Levels, clock::Clock, loan::Loans, progress::Board, queue::Queue};
use crate::{bell::Bell, waiters::Waiters};

/// The bytes of the queue that each kind of record must leave free.
#[derive(Clone, Copy)]
pub struct Spare {
    pub discardable: u64,
    pub ordinary: u64,
    pub message: u64,
}

/// A count of the application's entries before a position.
#[derive(Clone, Copy, Default)]
pub struct Tally {
    pub position: u64,
    pub entries: u64,
}

pub struct Shared {
    // What every append reads, and nothing writes often.
    pub queue: Queue,
    pub clock: Clock,
    pub spare: Spare,
    /// There if short entries can take the path that makes no call.
    pub short_path: Option<CrcInstruction>,
    /// The largest record that the queue takes.
    pub max_record_bytes: u64,
    /// The logger thread has ended, or has been told to end, with records left in the queue.
    pub abandoned: AtomicBool,

    pub config: Config,
    pub reference_levels: Levels,
    pub dir: Directory,
    pub id: LogId,
    pub logger_thread: AtomicUsize,
    pub busy: CachePadded<Busy>,
}

/// What changes with every batch, on cache lines of its own.
pub struct Busy {
    /// Wakes the logger thread.
    pub bell: Bell,
    pub queue_waiters: Waiters,
    pub budget_waiters: Waiters,
    pub board: Board,
    pub loans: Loans,
    pub referenced_bytes: AtomicU64,
    /// The budget is kept for those who wait for it.
    pub budget_is_reserved: AtomicBool,
    pub refused: AtomicU64,
    /// The number of a part that was found deleted while it was being written.
    pub deleted_part: AtomicU32,
    /// Why the last write failed, or zero.
    pub write_errno: AtomicI32,
    /// How far the queue has been counted. The logger thread holds the lock while it zeroes.
    pub tally: Mutex<Tally>,
    pub status: Mutex<Status>,
    pub status_file: StatusFile,
}

impl Spare {
    #[inline(always)]
    pub fn on(&self, terms: Terms) -> u64 {
        if terms.discardable { self.discardable } else { self.ordinary }
    }
}

impl Shared {
    pub fn new(
        config: Config,
        dir: Directory,
        queue: Queue,
        status_file: StatusFile,
        status: Status,
        board: Board,
    ) -> Self {
        let capacity = queue.capacity();
        let reserve = capacity / 16;
        let levels = config.queue_strategy.levels(capacity);
        let full_bytes = levels.full_bytes.clamp(reserve, capacity - reserve);
        let spare = Spare {
            discardable: capacity - levels.discard_bytes.min(full_bytes),
            ordinary: capacity - full_bytes,
            message: reserve / 2,
        };
        let busy = Busy {
            bell: Bell::default(),
            queue_waiters: Waiters::new(),
            budget_waiters: Waiters::new(),
            board,
            loans: Loans::new(),
            referenced_bytes: 0.into(),
            budget_is_reserved: false.into(),
            refused: 0.into(),
            write_errno: 0.into(),
            deleted_part: 0.into(),
            tally: Mutex::default(),
            status: Mutex::new(status),
            status_file,
        };
        let (clock, max_record_bytes) = (Clock::new(), (capacity / 2).min(full_bytes));
        let has_room = max_record_bytes >= (HEADER_BYTES + SHORT_BYTES) as u64;
        Self {
            queue,
            short_path: CrcInstruction::detect().filter(|_| clock.is_reliable() && has_room),
            clock,
            spare,
            max_record_bytes,
            abandoned: false.into(),
            reference_levels: config.queue_strategy.levels(config.reference_budget_bytes),
            config,
            dir,
            id: status.id,
            logger_thread: 0.into(),
            busy: CachePadded::new(busy),
        }
    }

    pub fn is_forked(&self) -> bool {
        self.queue.ring.is_wiped()
    }

    pub fn is_logger_thread(&self) -> bool {
        self.logger_thread.load(Relaxed) == threads::current()
    }

    pub fn is_abandoned(&self) -> bool {
        self.abandoned.load(SeqCst)
    }

    /// Fails for a caller that would wait for ever: the logger thread, or a child that has none.
    pub fn check_may_wait(&self) -> Result<()> {
        if self.is_forked() {
            Err(crate::AppendError::Forked.into())
        } else if self.is_logger_thread() {
            let message = "a callback cannot flush, sync or close: it would wait for itself";
            Err(Error::new(ErrorKind::InCallback, message))
        } else {
            Ok(())
        }
    }

    /// Changes the status and writes it. Nothing is synced.
    pub fn update_status(&self, change: impl FnOnce(&mut Status)) -> Result<()> {
        let mut status = lock(&self.busy.status);
        change(&mut status);
        self.busy.status_file.write(&status)
    }
}
