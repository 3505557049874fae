//! What the source sends in one round.
//!
//! Bytes go unread, as they lie in the parts, and it is the target that checks them. Only where it
//! has refused some, or where a part's bytes run out, does the source read for itself, to tell damage
//! and expiry from a fault of the link.

use std::ops::Range;
use std::sync::Arc;
use std::time::{Duration, Instant};

use race_logfile::{LogFile, base::Base, file_header::FileHeader};
use race_logfile::{PART_HEADER_BYTES, PartHeader, PartSource, Step, Survey};

use super::message::{NextDamage, NextEntries, NextPart, Skip};
use super::{MirrorEvent, base, source::Sending};
use crate::{Error, ErrorKind, Gap, GapCause, Offset, Result};

/// The target syncs and answers at least this often.
const ROUND_TIME: Duration = Duration::from_secs(1);
const PIECE_BYTES: u32 = 2 << 20;
/// Fewer bytes share one write with the messages around them.
const LEAST_SENDFILE_BYTES: u32 = 2 << 10;

#[derive(Default)]
pub struct RoundState {
    /// What has been sent in all rounds.
    pub sent_bytes: u64,
    /// The end of what has been sent, and whether that is known to lie between two batches.
    at: Offset,
    is_aligned: bool,
    /// Where the target's log ends, while it waits for a base.
    leap_from: Option<Offset>,
    /// What had expired when a new mirror began is no loss of that mirror's.
    excused_until: Offset,
    /// Bytes before this are read before they are sent.
    careful_until: Offset,
    was_refused: bool,
    part: Option<(u32, Arc<dyn PartSource>)>,
    buffer: Vec<u8>,
}

impl RoundState {
    pub fn new(log: &Survey, target_end: Offset) -> Self {
        let excused_until = if target_end == Offset::ZERO { log.start() } else { Offset::ZERO };
        Self { excused_until, ..Self::default() }
    }
}

impl Sending<'_, '_> {
    /// Sends what follows the target's tail. Returns how far that got.
    pub fn send_round(&mut self) -> Result<Offset> {
        let (began, standing) = (Instant::now(), self.standing);
        (self.round.at, self.round.is_aligned) = (standing.tail, true);
        self.round.leap_from = (standing.tail != standing.end).then_some(standing.end);
        while self.log.ancestry().latest() == self.offered
            && self.send_piece()?
            && began.elapsed() < ROUND_TIME
        {}
        Ok(self.round.at)
    }

    /// Learns from the target's answer to a round that sent `range`.
    pub fn review_round(&mut self, range: Range<Offset>) -> Result<()> {
        let (round, tail) = (&mut self.round, self.standing.tail);
        let is_stuck = tail == range.start && tail < range.end;
        if is_stuck && tail < round.careful_until {
            return Err(self.link.garbled(&format!("the sound entry at {tail} arrives damaged")));
        }
        round.was_refused = self.standing.has_met_flaw != 0;
        if round.was_refused {
            round.careful_until = Offset::new(tail.part, u32::MAX);
        } else if is_stuck {
            // A batch is larger than a round. Read here, it goes in one piece.
            round.careful_until = tail.plus(1);
        }
        Ok(())
    }

    /// False if the round must end here.
    fn send_piece(&mut self) -> Result<bool> {
        let at = self.round.at;
        if self.round.leap_from.is_some() && at >= self.log.start() {
            self.send_base()?;
        } else if let Some(earlier) = self.earlier_base()? {
            self.land_on(earlier)?;
        } else if at >= self.log.durable() {
            return Ok(false);
        } else if let Some(number) = self.part_that_follows()? {
            self.send_header(number, false)?;
        } else if let Some(end) = self.unread_end()? {
            self.send_entries(end, true)?;
            self.round.is_aligned = false;
        } else if self.round.is_aligned {
            self.send_carefully()?;
        } else {
            return Ok(false);
        }
        Ok(true)
    }

    /// An open part stays whole when it expires or is packed.
    fn part(&mut self, number: u32) -> Result<Option<Arc<dyn PartSource>>> {
        if self.round.part.as_ref().is_none_or(|(open, _)| *open != number) {
            self.round.part = self.log.dir().open_part(number)?.map(|part| (number, part));
        }
        Ok(self.round.part.as_ref().map(|(_, part)| Arc::clone(part)))
    }

    fn read(&mut self, from: Offset, size_bytes: u32) -> Result<usize> {
        let part = self.part(from.part)?;
        self.round.buffer.clear();
        self.round.buffer.resize(size_bytes as usize, 0);
        part.map_or(Ok(0), |part| part.read_at(&mut self.round.buffer, from.byte.into()))
    }

    fn part_that_follows(&mut self) -> Result<Option<u32>> {
        let at = self.round.at;
        let Some(next) = self.log.part_after(at.part) else { return Ok(None) };
        let follows = |header: PartHeader| header.previous_end == at;
        let is_next = self.log.part_header(next)?.is_some_and(follows)
            && self.part(next)?.map_or(Ok(None), |part| PartHeader::read(&*part))?.is_some();
        Ok(is_next.then_some(next))
    }

    fn send_header(&mut self, number: u32, is_damaged: bool) -> Result<()> {
        self.read(Offset::new(number, 0), PART_HEADER_BYTES)?;
        (self.round.at, self.round.is_aligned) = (Offset::new(number, PART_HEADER_BYTES), true);
        self.link.send_with(NextPart { number, is_damaged: is_damaged.into() }, &self.round.buffer)
    }

    /// The end of the next piece that can go unread.
    fn unread_end(&mut self) -> Result<Option<Offset>> {
        let at = self.round.at;
        let (Some(end), Some(part)) = (self.log.part_end(at.part)?, self.part(at.part)?) else {
            return Ok(None);
        };
        let size = Offset::new(at.part, part.size_bytes()?.min(u32::MAX.into()) as u32);
        let end = end.min(size).min(self.log.durable()).min(at.plus(PIECE_BYTES));
        Ok((at < end && at >= self.round.careful_until).then_some(end))
    }

    fn send_entries(&mut self, end: Offset, may_sendfile: bool) -> Result<()> {
        while self.round.at < end {
            let from = self.round.at;
            let size_bytes = (end.byte - from.byte).min(PIECE_BYTES);
            let part = self.part(from.part)?;
            let file =
                part.as_ref().and_then(|part| part.plain_file()).and_then(LogFile::descriptor);
            if let Some(file) = file.filter(|_| may_sendfile && size_bytes >= LEAST_SENDFILE_BYTES)
            {
                self.link.send(NextEntries { from, size_bytes })?;
                self.link.write_file(file, from.byte.into()..from.plus(size_bytes).byte.into())?;
            } else {
                self.read(from, size_bytes)?;
                self.link.send(NextEntries { from, size_bytes })?;
                self.link.write(&self.round.buffer)?;
            }
            self.round.at = from.plus(size_bytes);
            self.round.sent_bytes += u64::from(size_bytes);
        }
        Ok(())
    }

    /// Sends the whole batches that come next, or else the gap.
    fn send_carefully(&mut self) -> Result<()> {
        let (at, was_refused) = (self.round.at, std::mem::take(&mut self.round.was_refused));
        // With the part open here, what the reader finds in it can be sent even if it expires meanwhile.
        self.part(at.part)?;
        let (mut reader, mut end) = (self.log.reader(), at);
        reader.seek(at..self.log.durable());
        while end < at.plus(PIECE_BYTES) || reader.is_in_batch() {
            match reader.advance()? {
                Step::Entry if reader.offset() == end => end = reader.position(),
                _ if end > at => break,
                Step::Gap(gap) if gap.cause == GapCause::Expired => return self.send_expiry(gap),
                Step::Gap(gap) if gap.cause != GapCause::TornTail => return self.send_flaw(gap),
                _ => {
                    let path = self.log.dir().path().display();
                    let message =
                        format!("no entry of {path} begins at {at}, where its mirror ends");
                    return Err(Error::new(ErrorKind::Damaged, message));
                }
            }
        }
        if was_refused {
            let notice = format!("the entry at {at} changed on its way, and is sent again");
            self.link.tell(MirrorEvent::Notice(&notice))?;
        }
        self.send_entries(end, false)
    }

    /// Damage is copied as it is, so that readers make as much of it there as here.
    fn send_flaw(&mut self, gap: Gap) -> Result<()> {
        let to = gap.to.unwrap_or(Offset::MAX).min(self.log.durable());
        self.will_miss(self.round.at, to)?;
        self.link.tell(MirrorEvent::Loss(&format!("at the source: {gap}")))?;
        if gap.from == Some(Offset::new(to.part, 0)) {
            return self.send_header(to.part, true);
        }
        while gap.cause == GapCause::Damaged && self.round.at.part == to.part {
            let at = self.round.at;
            let count = self.read(at, (to.byte - at.byte).min(PIECE_BYTES))?;
            if count == 0 {
                break;
            }
            self.link.send_with(NextDamage {}, &self.round.buffer[..count])?;
            self.round.at = at.plus(count as u32);
        }
        self.round.at = to;
        self.link.send(Skip { to, has_expired: 0 })
    }

    fn send_expiry(&mut self, gap: Gap) -> Result<()> {
        self.log.open_base()?;
        self.leap_to(gap.to.unwrap_or(self.log.start()))
    }

    fn leap_to(&mut self, to: Offset) -> Result<()> {
        let from = std::mem::replace(&mut self.round.at, to);
        self.will_miss(from, to)?;
        let is_empty = *self.round.leap_from.get_or_insert(from) == Offset::ZERO;
        if !is_empty && to > self.round.excused_until && from < self.log.base().entries_end {
            let gap = Gap::between(GapCause::Expired, from, to);
            self.link
                .tell(MirrorEvent::Loss(&format!("retention has overtaken the mirror: {gap}")))?;
        }
        self.link.send(Skip { to, has_expired: 1 })
    }

    fn send_base(&mut self) -> Result<()> {
        let found = self.log.open_base()?;
        // A writer that the target has not been told of may have added to that base.
        self.log = Survey::open(self.log.dir().clone())?;
        if self.log.ancestry().latest() != self.offered {
            return Ok(());
        }
        let Some(found) = found.filter(|base| base.header().end >= self.round.at) else {
            let path = self.log.dir().path().display();
            return Err(Error::new(ErrorKind::Damaged, format!("the base of {path} has gone")));
        };
        if found.header().end > self.round.at {
            self.leap_to(found.header().end)?;
        }
        self.land_on(found)
    }

    /// The base that an archive had for the parts that come next, if the target needs one.
    fn earlier_base(&self) -> Result<Option<Base>> {
        let (at, Some(_)) = (self.round.at, self.round.leap_from) else { return Ok(None) };
        let found = Base::open_earlier(self.log.dir(), self.log.id(), at.part)?;
        Ok(found.filter(|base| base.header().end == at))
    }

    fn land_on(&mut self, found: Base) -> Result<()> {
        (self.round.leap_from, self.round.is_aligned) = (None, true);
        self.round.sent_bytes += found.size_bytes();
        base::send(self.link, &self.log, found)
    }
}
