//! The logger thread's current part: when it is full, and how the next one begins.

use std::sync::Arc;

use race_logfile::{Directory, LogId, MAX_PART_BYTES, Offset, PART_HEADER_BYTES};
use race_logfile::{PartHeader, PartWriter, Result, Time};

use super::timer::PartTimer;
use crate::sync::{Inspector, Progress};
use crate::{Config, PartProgress, SwitchStrategy, queue::Place};

static ZEROS: [u8; 4096] = [0; 4096];

pub struct Part {
    dir: Directory,
    id: LogId,
    strategy: Arc<dyn SwitchStrategy>,
    round_bytes: u32,

    pub(super) writer: PartWriter,
    /// No more entries go into this part.
    pub(super) has_ended: bool,
    pub(super) timer: PartTimer,
    created: Time,
    /// The end of the leading declarations. An entry that lands here has the part to itself, if need be.
    fresh_until: Offset,
    /// The application's entries in earlier parts, until the soft limit has been passed.
    entries_before: Option<u64>,
    soft_byte: u32,
    hard_byte: u32,
    zeroed_until: u32,
    expected_until: u32,
}

impl Part {
    pub fn new(
        dir: Directory,
        id: LogId,
        config: &Config,
        writer: PartWriter,
        created: Time,
    ) -> Self {
        let resumed = (writer.end().byte > PART_HEADER_BYTES).then_some(created);
        Self {
            dir,
            id,
            strategy: Arc::clone(&config.switch_strategy),
            round_bytes: config.round_bytes.clamp(4096, 1 << 24).next_power_of_two(),
            fresh_until: Offset::new(writer.end().part, PART_HEADER_BYTES),
            writer,
            has_ended: false,
            timer: PartTimer::new(config.part_times, resumed),
            created,
            entries_before: Some(0),
            soft_byte: 0,
            hard_byte: 0,
            zeroed_until: 0,
            expected_until: 0,
        }
    }

    pub fn dir(&self) -> &Directory {
        &self.dir
    }

    /// Under load, writes end on multiples of this.
    pub fn round_bytes(&self) -> u32 {
        self.round_bytes
    }

    /// Becomes the next part, whose number has been reserved. `entries` have been written so far.
    pub fn begin_next(&mut self, progress: &Progress, entries: u64) -> Result<()> {
        let end = self.writer.end();
        // The sync thread looks only at the current part, and only now and then.
        if let Err(harm) = Inspector::new().check_part(&self.dir, self.writer.file(), end) {
            progress.report_harm(end.part, harm);
        }
        self.give_back_blocks();
        let header = PartHeader::new(self.id, end.part + 1, end);
        (self.writer, self.created) = (PartWriter::create(&self.dir, &header)?, header.created);
        (self.has_ended, self.entries_before) = (false, Some(entries));
        self.timer.restart(entries);
        (self.zeroed_until, self.expected_until, self.soft_byte, self.hard_byte) = (0, 0, 0, 0);
        progress.add_part(header.number, self.writer.file().clone());
        Ok(())
    }

    pub fn end_preamble(&mut self, end: Offset) {
        self.fresh_until = end;
    }

    /// The soft limit if it lies after `offset`, or else a byte that is never reached.
    pub fn soft_limit_after(&self, offset: Offset) -> u32 {
        if offset.byte < self.soft_byte { self.soft_byte } else { u32::MAX }
    }

    /// True once: when `end` is past the soft limit, and the part has an entry of the application's.
    pub fn passes_soft_limit(&mut self, end: Place) -> bool {
        let is_past = end.offset.byte >= self.soft_byte && !self.has_ended;
        self.entries_before.take_if(|before| is_past && end.entries > *before).is_some()
    }

    /// Asks the strategy for the limits of the next round, which begins at `end`.
    pub fn review(&mut self, end: Offset) {
        let progress =
            PartProgress { number: end.part, size_bytes: end.byte.into(), created: self.created };
        let limits = self.strategy.limits(&progress);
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
        size <= self.room(offset) || self.is_fresh(offset)
    }

    /// Whether only the preamble lies before `offset`.
    #[inline(always)]
    pub fn is_fresh(&self, offset: Offset) -> bool {
        offset == self.fresh_until
    }

    /// Under load, tells the file system of a write up to `until`, and of the next few rounds.
    pub fn expect_writes(&mut self, until: u32) {
        let from = self.writer.end().byte.max(self.expected_until);
        if until > from {
            let limit = self.soft_byte.min(self.hard_byte).max(until);
            self.expected_until = until.saturating_add(16 * self.round_bytes).min(limit);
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
        if end.saturating_add(32 << 10) < self.zeroed_until {
            return;
        }
        // The more it has paid so far, the further ahead.
        let limit = self.soft_byte.min(self.hard_byte);
        let until = end.saturating_add(small_syncs.clamp(64, 1024) << 10).min(limit) & !4095;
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
