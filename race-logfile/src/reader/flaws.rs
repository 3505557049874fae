//! What a reader does where no entry is: it finds the next part, a gap, or the log's end.

use super::{OpenPart, RawReader, Step};
use crate::survey::PartFile;
use crate::{Gap, GapCause, Header, Offset, PART_HEADER_BYTES, PartHeader, Result, copy};

impl RawReader {
    /// `None` if the reader has moved on with nothing to report.
    pub(super) fn pass_flaw(&mut self) -> Result<Option<Step>> {
        if self.part_has_more()? {
            self.skip_damage()
        } else if self.at < self.log.start() {
            self.skip_expired()
        } else {
            self.leave_part()
        }
    }

    fn part_has_more(&mut self) -> Result<bool> {
        Ok(match &mut self.part {
            None => false,
            Some(OpenPart { end_byte: Some(end), .. }) => self.at.byte < *end,
            Some(part) => !part.window.is_blank_from(self.at.byte.into())?,
        })
    }

    /// Searches the part for the next valid entry that continues no batch.
    fn skip_damage(&mut self) -> Result<Option<Step>> {
        let Some(part) = self.part.as_mut().filter(|_| self.at < self.log.durable()) else {
            return Ok(Some(Step::End));
        };
        let (from, limit) = (self.at, part.window.limit() as u32);
        let mut resume = Offset::new(from.part, part.end_byte.unwrap_or(limit));
        let header = part.window.header(from.byte.into(), self.salt.at(from))?;
        let header = header.filter(|header| !header.is_batched());
        // If the header checks and another follows where it says, only this body is damaged.
        if let Some(next) = header.map(|header| from.plus(header.size_bytes()))
            && part.window.header(next.byte.into(), self.salt.at(next))?.is_some()
        {
            self.casualty = header;
            return Ok(Some(Step::Gap(self.skip(GapCause::Damaged, next))));
        }
        let mut byte = (from.byte & !7).saturating_add(8);
        while byte < limit {
            let at = Offset::new(from.part, byte);
            let is_followed =
                |size, after: &[u8]| Header::parse(after, self.salt.at(at.plus(size))).is_some();
            match part.window.probe(byte.into(), self.salt.at(at), is_followed)? {
                Some(header) if header.continues() => byte += header.size_bytes(),
                Some(_) => {
                    resume = at;
                    break;
                }
                None => byte = byte.saturating_add(8),
            }
        }
        // A copy got this part before it was finished, and the base stands in for the rest.
        let is_short = resume.byte >= limit && part.end_byte.is_none_or(|end| limit < end);
        if from < self.log.start()
            && (is_short
                || self.log.is_live_copy && copy::is_unwritten(&mut part.window, from, self.salt)?)
        {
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
