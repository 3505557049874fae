//! The logger thread's current part: when it is full, and how the next one begins.

use race_logfile::{Error, ErrorKind, MAX_PART_BYTES, Offset, PART_HEADER_BYTES};
use race_logfile::{PartHeader, PartWriter, Result, Time};

use crate::{PartProgress, progress::Mark, progress::SMALL_SYNCS, progress::Stage, shared::Shared};

use crate::{syncer::STICKS, tampering::Inspector};

static ZEROS: [u8; 4096] = [0; 4096];

pub struct Part {
    pub writer: PartWriter,
    created: Time,
    /// The end of the preamble. An entry that lands here has the part to itself, if need be.
    pub fresh_until: Offset,
    /// The application's entries in earlier parts. One that has none has no soft limit.
    pub entries_before: u64,
    pub soft_byte: u32,
    hard_byte: u32,
    /// Whether the observer has been told of the soft limit.
    pub past_soft_limit: bool,
    /// No more entries go into this part.
    pub ended: bool,
    zeroed_until: u32,
    expected_until: u32,
}

impl Part {
    pub fn new(writer: PartWriter, created: Time) -> Self {
        Self {
            fresh_until: Offset::new(writer.end().part, PART_HEADER_BYTES),
            writer,
            created,
            entries_before: 0,
            soft_byte: 0,
            hard_byte: 0,
            past_soft_limit: false,
            ended: false,
            zeroed_until: 0,
            expected_until: 0,
        }
    }

    /// Asks the strategy for the limits of the next batch, which begins at `end`.
    pub fn review(&mut self, shared: &Shared, end: Offset) {
        let progress =
            PartProgress { number: end.part, size_bytes: end.byte.into(), created: self.created };
        let limits = shared.config.switch_strategy.limits(&progress);
        self.hard_byte = limits.hard_bytes.min(MAX_PART_BYTES) as u32;
        self.soft_byte = limits.soft_bytes.min(MAX_PART_BYTES) as u32;
    }

    /// The bytes from `offset` to the hard limit.
    #[inline(always)]
    pub fn room(&self, offset: Offset) -> u32 {
        self.hard_byte.saturating_sub(offset.byte)
    }

    /// Whether `offset` is over half the way from the soft limit to the hard one.
    pub fn is_near_hard_limit(&self, offset: Offset) -> bool {
        offset.byte > self.soft_byte.midpoint(self.hard_byte)
    }

    /// Whether an entry of `size` bytes may go at `offset`.
    #[inline(always)]
    pub fn has_room(&self, offset: Offset, size: u32) -> bool {
        size <= self.room(offset) || offset == self.fresh_until
    }

    /// Creates the next part. Its number was durably reserved beforehand, so this does not wait for
    /// the disk unless the sync thread is many parts behind.
    pub fn successor(&self, shared: &Shared) -> Result<Self> {
        let end = self.writer.end();
        let header = PartHeader::new(shared.id, end.part + 1, end);
        shared.wait_until(Stage::Durable, Mark::default(), |progress| {
            if progress.reserved_part >= header.number {
                Some(Ok(()))
            } else if shared.is_abandoned() {
                Some(Err(Error::new(ErrorKind::Closed, "the logger is closed")))
            } else {
                progress.reserve_error.clone().map(Err)
            }
        })?;
        // The sync thread looks only at the current part, and only now and then.
        if let Err(harm) = Inspector::new().check_part(&shared.dir, self.writer.file(), end) {
            shared.busy.board.lock().sync_error.get_or_insert(harm.and(STICKS));
            shared.busy.board.announce_to_all();
        }
        self.give_back_blocks();
        let writer = PartWriter::create(&shared.dir, &header)?;
        let mut progress = shared.busy.board.lock();
        progress.unsynced.push(writer.file().clone());
        progress.current_part = header.number;
        shared.busy.board.work.notify_one();
        Ok(Self::new(writer, header.created))
    }

    /// Under load, tells the file system of a write up to `until`, and of the next few batches.
    pub fn expect_writes(&mut self, until: u32, batch_bytes: u32) {
        let from = self.writer.end().byte.max(self.expected_until);
        if until > from {
            let limit = self.soft_byte.min(self.hard_byte).max(until);
            self.expected_until = until.saturating_add(16 * batch_bytes).min(limit);
            self.writer.file().expect_writes(from.into(), (self.expected_until - from).into());
        }
    }

    /// Frees the blocks of expected writes that never came, which retention would not count.
    pub fn give_back_blocks(&self) {
        if self.expected_until > self.writer.end().byte {
            self.writer.file().trim();
        }
    }

    /// A sync of blocks that the file already has spares the file system an update of its own
    /// records, which is most of the cost of a small one.
    pub fn zero_ahead(&mut self, small_syncs: u32) {
        let end = self.writer.end().byte;
        if small_syncs < SMALL_SYNCS || end.saturating_add(32 << 10) < self.zeroed_until {
            return;
        }
        // The more it has paid so far, the further ahead.
        let until =
            end.saturating_add(small_syncs.clamp(64, 1024) << 10).min(self.hard_byte) & !4095;
        let from = end.max(self.zeroed_until);
        self.zeroed_until = until;
        // Page by page, or the kernel would use large pages, and sync more than each entry needs.
        for page in (from & !4095..until).step_by(ZEROS.len()) {
            let at = page.max(from);
            if self.writer.file().write_at(&ZEROS[(at - page) as usize..], at.into()).is_err() {
                return; // The entries' own writes will say why.
            }
        }
    }
}
