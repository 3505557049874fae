//! Reads entries in order, across parts, and turns each flaw into a gap or the log's end.

use std::ops::Range;

use crate::{Gap, GapCause, Header, MAX_PART_BYTES, Offset, PART_HEADER_BYTES, PartHeader};
use crate::{RawEntry, Result, Salt, Survey, Type, ahead::valid_bytes, base::Base};
use crate::{survey::PartFile, window::Window};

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
    window: Window,
    /// Where its entries end, if the next part or the status says so.
    end_byte: Option<u32>,
}

/// Reads a range of a log, without copying and without a lock.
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
    /// The entries from `at` up to this byte are in view, valid and within the range.
    checked_until: u32,
    current: (Offset, Header),
    /// If the last gap is exactly one entry and its header still checks, that header.
    casualty: Option<Header>,
    /// The last gap is a part's header, and holds no entry.
    is_only_header: bool,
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
            casualty: None,
            is_only_header: false,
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
            self.current = (self.at, header);
            self.at.byte += header.size_bytes();
            return true;
        }
        false
    }

    #[inline(never)]
    fn check_ahead(&mut self) -> bool {
        let Some(part) = &self.part else { return false };
        let enough_bytes =
            self.until.to_bits().saturating_sub(self.at.to_bits()).min(CHECK_AHEAD_BYTES);
        let view = part.window.view(self.at.byte.into());
        self.checked_until =
            self.at.byte + valid_bytes(view, self.at, self.salt, enough_bytes as usize) as u32;
        self.at.byte < self.checked_until
    }

    /// Moves to the entry that a link names. False if no valid entry is there.
    pub fn follow_link(&mut self, offset: Offset) -> Result<bool> {
        self.seek(offset..Offset::MAX);
        self.open_part()?;
        Ok(offset.byte.is_multiple_of(8) && offset < self.until && self.take_entry()?)
    }

    /// The offset of the entry that the reader has moved to.
    #[inline(always)]
    pub fn offset(&self) -> Offset {
        self.current.0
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

    fn take_entry(&mut self) -> Result<bool> {
        if let Some(part) = &mut self.part
            && let Some(header) = part.window.check(self.at.byte.into(), self.salt.at(self.at))?
        {
            self.current = (self.at, header);
            self.at = self.at.plus(header.size_bytes());
            return Ok(true);
        }
        Ok(false)
    }

    #[cold]
    fn advance_slowly(&mut self) -> Result<Step> {
        (self.casualty, self.is_only_header) = (None, false);
        while self.at < self.until {
            self.open_part()?;
            if self.take_entry()? {
                return Ok(Step::Entry);
            }
            let step = if self.part_has_more()? {
                self.skip_damage()?
            } else if self.at < self.log.start() {
                self.skip_expired()?
            } else {
                self.leave_part()?
            };
            if let Some(step) = step {
                return Ok(step);
            }
        }
        Ok(Step::End)
    }

    fn open_part(&mut self) -> Result<()> {
        let number = self.at.part;
        let is_gone = || {
            number <= self.log.start().part
                && self.log.listed_parts().binary_search(&number).is_err()
        };
        if self.part.is_some() || is_gone() {
            return Ok(());
        }
        let Some(file) = self.log.find_part(number)?.source() else { return Ok(()) };
        let end_byte = self.log.part_end(number)?.map(|end| end.byte);
        let limit = end_byte.map_or(MAX_PART_BYTES, u64::from).min(MAX_PART_BYTES);
        let window = Window::new(file, limit)?;
        self.part = Some(OpenPart { number, window, end_byte });
        Ok(())
    }

    fn part_has_more(&mut self) -> Result<bool> {
        Ok(match &mut self.part {
            None => false,
            Some(OpenPart { end_byte: Some(end), .. }) => self.at.byte < *end,
            Some(part) => !part.window.is_blank_from(self.at.byte.into())?,
        })
    }

    /// Searches the part for the next valid entry.
    fn skip_damage(&mut self) -> Result<Option<Step>> {
        let Some(part) = self.part.as_mut().filter(|_| self.at < self.log.durable()) else {
            return Ok(Some(Step::End));
        };
        let (from, limit) = (self.at, part.window.limit() as u32);
        let mut resume = Offset::new(from.part, part.end_byte.unwrap_or(limit));
        let header = part.window.header(from.byte.into(), self.salt.at(from))?;
        // If the header checks and another follows where it says, only this body is damaged.
        if let Some(next) = header.map(|header| from.plus(header.size_bytes()))
            && part.window.header(next.byte.into(), self.salt.at(next))?.is_some()
        {
            self.casualty = header;
            return Ok(Some(Step::Gap(self.skip(GapCause::Damaged, next))));
        }
        for byte in ((from.byte & !7).saturating_add(8)..limit).step_by(8) {
            let at = Offset::new(from.part, byte);
            let is_followed =
                |size, after: &[u8]| Header::parse(after, self.salt.at(at.plus(size))).is_some();
            if part.window.probe(byte.into(), self.salt.at(at), is_followed)?.is_some() {
                resume = at;
                break;
            }
        }
        // A copy got this part before it was finished, and the base stands in for the rest.
        let is_short = resume.byte >= limit && part.end_byte.is_none_or(|end| limit < end);
        if is_short && from < self.log.start() {
            return self.skip_expired();
        }
        self.casualty = header.filter(|header| from.plus(header.size_bytes()) == resume);
        Ok(Some(Step::Gap(self.skip(GapCause::Damaged, resume))))
    }

    /// Before the start of the log, goes on to the next part that is there all the same.
    fn skip_expired(&mut self) -> Result<Option<Step>> {
        let (mut number, mut resume) = (self.at.part, self.log.start());
        while let Some(next) = self.log.part_after(number).filter(|&next| next <= resume.part) {
            match self.log.part_header(next)? {
                Some(header) if header.previous_end <= self.at => {
                    self.move_to(header.start());
                    return Ok(None);
                }
                Some(header) => resume = header.previous_end,
                None => {}
            }
            number = next;
        }
        let gap = self.skip(GapCause::Expired, resume);
        Ok(Some(Step::Gap(Gap { times: self.log.base().times.ends(), ..gap })))
    }

    /// Crosses into the next part, whose header says where the log before it ends.
    fn leave_part(&mut self) -> Result<Option<Step>> {
        let at = self.at;
        let next = self.log.part_after(at.part).filter(|&next| next <= self.log.end().part);
        let found = next.map_or(Ok(PartFile::Nothing), |next| self.log.find_part(next))?;
        let first_entry = Offset::new(next.unwrap_or(0), PART_HEADER_BYTES);
        let (mut cause, resume) = match found {
            PartFile::Own(_, header) if header.previous_end == at => {
                self.move_to(first_entry);
                return Ok(None);
            }
            PartFile::Own(_, header) if header.previous_end < at => {
                self.move_to(first_entry);
                let gap = Gap::between(GapCause::TornTail, header.previous_end, at);
                return Ok(Some(Step::Gap(gap)));
            }
            PartFile::Own(_, header) => (GapCause::MissingPart, header.previous_end),
            PartFile::Headless(file) => {
                self.is_only_header = PartHeader::unchecked_previous_end(&*file)? == at;
                (GapCause::Damaged, first_entry)
            }
            PartFile::Nothing if next.is_none() => (GapCause::MissingPart, self.log.end()),
            PartFile::Nothing | PartFile::Foreign => {
                (GapCause::MissingPart, self.log.part_end(first_entry.part)?.unwrap_or(first_entry))
            }
        };
        if cause == GapCause::MissingPart
            && matches!(self.log.find_part(resume.part)?, PartFile::Foreign)
        {
            cause = GapCause::ForeignPart;
        }
        if cause == GapCause::MissingPart {
            // Retention may have overtaken the reader.
            self.log.open_base()?;
            if at < self.log.start() {
                return Ok(None);
            }
            if resume <= self.log.absent_before() {
                cause = GapCause::Absent;
            }
        }
        if at >= self.log.durable() {
            return Ok(Some(Step::End));
        }
        if cause == GapCause::Damaged {
            self.at = Offset::new(resume.part, 0);
        }
        Ok(Some(Step::Gap(self.skip(cause, resume))))
    }

    fn skip(&mut self, cause: GapCause, resume: Offset) -> Gap {
        let gap = Gap::between(cause, self.at, resume);
        self.move_to(resume);
        gap
    }
}
