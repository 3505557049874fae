//! Reads entries in order, across parts, and turns each flaw into a gap or the log's end.

mod batches;
mod blocks;
mod flaws;
mod skim;

use std::{ops::Range, sync::Arc};

use self::blocks::BlockView;
use crate::window::Window;
use crate::{Gap, Header, MAX_PART_BYTES, Offset, PartSource};
use crate::{RawEntry, Result, Salt, Survey, Type, ahead::valid_bytes, base::Base};

const CHECK_AHEAD_BYTES: u64 = 16 << 10;

/// What a reader lends out.
#[derive(Clone, Copy, Debug)]
pub enum RawItem<'a> {
    /// A valid entry, which may be one of RACE's own, and its offset.
    Entry(Offset, RawEntry<'a>),
    /// Bytes that are damaged, missing or expired.
    Gap(Gap),
}

/// What a reader has moved on to.
#[derive(Clone, Copy, Debug)]
pub enum Step {
    /// An entry, which [`RawReader::entry`] lends out.
    Entry,
    /// Bytes that are damaged, missing or expired.
    Gap(Gap),
    /// The end of the range.
    End,
}

struct OpenPart {
    number: u32,
    source: Arc<dyn PartSource>,
    window: Window,
    /// Only a packed part has one.
    block: Option<Box<BlockView>>,
    /// Where its entries end, if the next part or the status says so.
    end_byte: Option<u32>,
    /// The batch that was last found whole. A state may have links to very many of its entries.
    whole_batch: Range<Offset>,
}

/// Reads a range of a log, without copying and without a lock.
///
/// It lends the entries of a batch only once all of them have been checked, and a range that begins
/// or ends within a batch does so at the batch's end.
///
/// An entry is lent until the reader moves on:
///
/// ```compile_fail,E0499
/// fn two_at_once(reader: &mut race_logfile::RawReader) {
///     let (first, second) = (reader.next(), reader.next());
///     drop((first, second));
/// }
/// ```
pub struct RawReader {
    log: Survey,
    salt: Salt,
    at: Offset,
    until: Offset,
    /// The part that `at` is in, once it has been opened.
    part: Option<OpenPart>,
    /// The entries from `at` up to this byte are in view, valid and within the range. No batch
    /// reaches beyond it.
    checked_until: u32,
    current: (Offset, Header),
    /// Where the last batch began that the reader has entered.
    batch_start: Offset,
    /// If the last gap is exactly one entry and its header still checks, that header.
    casualty: Option<Header>,
    /// The last gap is a part's header, and holds no entry.
    is_only_header: bool,
    skips_payloads: bool,
}

impl RawReader {
    pub(crate) fn new(log: Survey) -> Self {
        let (salt, at, until) = (log.id().into(), Offset::ZERO, log.end());
        let current = Default::default();
        Self {
            log,
            salt,
            at,
            until,
            part: None,
            checked_until: 0,
            current,
            batch_start: at,
            casualty: None,
            is_only_header: false,
            skips_payloads: false,
        }
    }

    /// The log as the reader sees it.
    pub fn log(&self) -> &Survey {
        &self.log
    }

    /// Sets the range to read. It starts at an entry, or at the end of one.
    pub fn seek(&mut self, range: Range<Offset>) {
        (self.at, self.until) = (range.start, range.end.min(self.log.end()));
        self.checked_until = 0;
        self.part.take_if(|part| part.number != range.start.part);
    }

    /// Moves the start of the range.
    pub(crate) fn move_to(&mut self, offset: Offset) {
        self.seek(offset..self.until);
    }

    pub(crate) fn until(&self) -> Offset {
        self.until
    }

    pub(crate) fn open_base(&mut self) -> Result<Option<Base>> {
        self.log.open_base()
    }

    /// Catches up with the writer, and lets go of the open part. A [`seek`](Self::seek) then
    /// reaches the new entries.
    pub fn refresh(&mut self) -> Result<()> {
        (self.part, self.checked_until) = (None, 0);
        let seen = self.log.ancestry().at(self.at);
        self.log.refresh()?;
        self.log.check_descent(seen, self.at)
    }

    /// The end of all that has been read.
    #[inline]
    pub fn position(&self) -> Offset {
        self.at
    }

    /// The next entry or gap.
    #[allow(clippy::should_implement_trait, reason = "it lends, which an Iterator cannot")]
    #[inline]
    pub fn next(&mut self) -> Result<Option<RawItem<'_>>> {
        Ok(match self.advance()? {
            Step::Entry => Some(RawItem::Entry(self.offset(), self.entry())),
            Step::Gap(gap) => Some(RawItem::Gap(gap)),
            Step::End => None,
        })
    }

    /// Moves on without lending anything, for loops that pass over entries.
    #[inline(always)]
    pub fn advance(&mut self) -> Result<Step> {
        if self.advance_if(|_| true) { Ok(Step::Entry) } else { self.advance_slowly() }
    }

    /// The fast path: moves to the next entry if it is valid, in the buffer, and `is_wanted`.
    #[inline(always)]
    pub fn advance_if(&mut self, is_wanted: impl FnOnce(&Header) -> bool) -> bool {
        if (self.at.byte < self.checked_until || self.check_ahead())
            && let Some(part) = &self.part
            && let Some(header) =
                Header::words(part.window.checked(self.at.byte.into())).map(Header::from_words)
            && is_wanted(&header)
        {
            if header.has_more() && !header.continues() {
                self.batch_start = self.at;
            }
            self.step_over(header);
            return true;
        }
        false
    }

    #[inline(always)]
    fn step_over(&mut self, header: Header) {
        self.current = (self.at, header);
        self.at.byte += header.size_bytes();
    }

    #[inline(never)]
    fn check_ahead(&mut self) -> bool {
        let Some(part) = &self.part else { return false };
        let left_bytes = self.until.to_bits().saturating_sub(self.at.to_bits());
        let block = part.block.as_ref();
        let vouched = block.and_then(|it| it.vouched_end(&part.window, self.at.byte, left_bytes));
        self.checked_until = vouched.unwrap_or_else(|| {
            let view = part.window.view(self.at.byte.into());
            let enough_bytes = left_bytes.min(CHECK_AHEAD_BYTES) as usize;
            self.at.byte + valid_bytes(view, self.at, self.salt, enough_bytes) as u32
        });
        self.at.byte < self.checked_until
    }

    /// Moves to the entry that a link names. False if no valid entry is there, or if its batch is
    /// not whole.
    #[inline]
    pub fn follow_link(&mut self, offset: Offset) -> Result<bool> {
        // Links that lie close together share the checking ahead, which costs less for each entry.
        let checked_end = Offset::new(self.at.part, self.checked_until);
        if self.until == self.log.end() && (offset == self.at || offset < checked_end) {
            while self.at < offset && self.advance_if(|_| true) {}
            if self.at == offset && self.advance_if(|_| true) {
                return Ok(true);
            }
        }
        self.follow_far_link(offset)
    }

    fn follow_far_link(&mut self, offset: Offset) -> Result<bool> {
        self.seek(offset..Offset::MAX);
        self.open_part()?;
        let is_in_range = offset.byte.is_multiple_of(8) && offset < self.until;
        let mut found = if is_in_range { self.check_entry()? } else { None };
        if let Some(header) = found.filter(Header::is_batched) {
            // Checking the batch may have taken the entry out of view.
            let Some(batch) = self.whole_batch(header)? else { return Ok(false) };
            (self.batch_start, found) = (batch.start, self.check_entry()?);
        }
        Ok(found.map(|header| self.step_over(header)).is_some())
    }

    /// The offset of the entry that the reader has moved to.
    #[inline(always)]
    pub fn offset(&self) -> Offset {
        self.current.0
    }

    /// The offset of the first entry of its batch, or its own if it is in none.
    #[inline(always)]
    pub fn batch_offset(&self) -> Offset {
        if self.current.1.is_batched() { self.batch_start } else { self.current.0 }
    }

    /// The header of the entry that the reader has moved to.
    #[inline(always)]
    pub fn header(&self) -> &Header {
        &self.current.1
    }

    /// The entry that the reader has just moved to.
    ///
    /// # Panics
    /// If its last move was not to an entry.
    #[inline(always)]
    pub fn entry(&self) -> RawEntry<'_> {
        let part = self.part.as_ref().expect("the reader is at an entry");
        part.window.entry(self.current.0.byte.into(), self.current.1)
    }

    /// Whether the gap that the reader has just met may have changed the keyed state. It has not
    /// if it is a part's header, or one entry whose header still checks and is not a put or a delete.
    pub fn may_have_changed_state(&self, gap: &Gap) -> bool {
        gap.casts_doubt()
            && !self.is_only_header
            && self.casualty.is_none_or(|header| header.changes_state())
    }

    /// The type of the one entry that the gap just met consists of, if its header still checks.
    pub fn casualty(&self) -> Option<Type> {
        self.casualty.map(|header| header.kind)
    }

    /// Brings the next entry into view, if it is valid.
    fn check_entry(&mut self) -> Result<Option<Header>> {
        if let Some(header) = self.unpack_entry()? {
            return Ok(Some(header));
        }
        let Some(part) = &mut self.part else { return Ok(None) };
        part.window.check(self.at.byte.into(), self.salt.at(self.at))
    }

    #[cold]
    fn advance_slowly(&mut self) -> Result<Step> {
        (self.casualty, self.is_only_header) = (None, false);
        while self.at < self.until {
            self.open_part()?;
            match self.check_entry()? {
                Some(header) if !header.is_batched() => {
                    self.step_over(header);
                    return Ok(Step::Entry);
                }
                Some(header) if header.continues() => {
                    if let Some(batch) = self.whole_batch(header)? {
                        self.move_to(batch.end);
                        continue;
                    }
                }
                Some(first) if self.load_batch(first)? => return self.advance(),
                _ => {}
            }
            if let Some(step) = self.pass_flaw()? {
                return Ok(step);
            }
        }
        Ok(Step::End)
    }

    fn open_part(&mut self) -> Result<()> {
        let number = self.at.part;
        let is_gone = || number <= self.log.start().part && !self.log.has_part(number);
        if self.part.is_some() || is_gone() {
            return Ok(());
        }
        let Some(source) = self.log.find_part(number)?.source() else { return Ok(()) };
        let end_byte = self.log.part_end(number)?.map(|end| end.byte);
        let limit = end_byte.map_or(MAX_PART_BYTES, u64::from).min(MAX_PART_BYTES);
        let (window, whole_batch) = (Window::new(Arc::clone(&source), limit)?, Range::default());
        self.part = Some(OpenPart { number, source, window, block: None, end_byte, whole_batch });
        Ok(())
    }
}
