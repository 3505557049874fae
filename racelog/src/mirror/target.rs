//! The receiving end. It believes nothing that it is sent, and names its files by their numbers.

use std::ops::ControlFlow::{Break, Continue};
use std::path::{Path, PathBuf};

use race_logfile::{Ancestry, MAX_PART_BYTES, MAX_PART_NUMBER, PART_HEADER_BYTES};
use race_logfile::{PartHeader, PartSource, Survey, file_header::FileHeader};

use super::link::{OPENING_TIMEOUT, WORKING_TIMEOUT};
use super::message::{BaseEnd, CursorList, Farewell, MessageBytes, NextDamage, NextEntries};
use super::message::{NextPair, NextPart, NextRun, Offer, RoundEnd, Skip, Standing, TypeInForce};
use super::{MirrorEvent, MirrorLink, cursors, takeover};
use super::{base::IncomingBase, intake::Intake, replica::Replica, upkeep::Upkeep};
use crate::{ErrorKind, Offset, Options, Packer, Result};

/// Where a mirror goes.
#[derive(Clone)]
pub struct MirrorTarget {
    /// Its directory, which is created if need be.
    pub dir: PathBuf,
    /// Its own retention, packing and file mode. The other options are a writer's.
    pub options: Options,
    /// Whether entries that the source lacks may be moved into a log of their own, in that directory.
    /// Otherwise a target that has any is [`Refused`](ErrorKind::Refused).
    pub set_aside: bool,
}

impl MirrorTarget {
    /// A mirror in `dir` that keeps everything.
    pub fn new(dir: impl Into<PathBuf>) -> Self {
        Self { dir: dir.into(), options: Options::new(), set_aside: false }
    }

    /// Takes what the source at the other end of `link` sends. Returns the target's end.
    pub fn receive(&self, mut link: MirrorLink<'_>) -> Result<Offset> {
        link.set_timeout(OPENING_TIMEOUT);
        link.run(|link| {
            let message = link.receive()?;
            let (offer, timelines) =
                message.open().ok_or_else(|| link.garbled("it has no offer"))?;
            link.set_timeout(WORKING_TIMEOUT);
            let mut replica = takeover::take_over(link, self, offer, &Ancestry::decode(timelines))?;
            let upkeep =
                (!replica.is_leaping()).then(|| Upkeep::start(&mut replica, &self.options));
            let mut receiving = Receiving {
                options: &self.options,
                upkeep: upkeep.transpose()?,
                intake: Intake::default(),
                base: None,
                source_closed_at: Offset::ZERO,
                replica,
                link,
            };
            let outcome = receiving.run();
            // After a failure of the disk, nothing more is vouched for.
            if outcome.is_ok() || receiving.link.is_broken() {
                receiving.close(outcome.is_ok())?;
            }
            let end = receiving.replica.end();
            drop(receiving);
            outcome.and_then(|()| link.send(Farewell {})).map(|()| end)
        })
    }
}

/// Whether a log can reach so many bytes beyond `offset`.
fn is_possible(offset: Offset, size_bytes: u64) -> bool {
    (1..=MAX_PART_NUMBER).contains(&offset.part)
        && offset.byte >= PART_HEADER_BYTES
        && u64::from(offset.byte) + size_bytes <= MAX_PART_BYTES
}

struct Receiving<'s, 'l> {
    options: &'s Options,
    link: &'s mut MirrorLink<'l>,
    /// It rests during a leap, which replaces the base.
    upkeep: Option<Upkeep>,
    replica: Replica,
    intake: Intake,
    base: Option<IncomingBase>,
    source_closed_at: Offset,
}

impl Receiving<'_, '_> {
    fn run(&mut self) -> Result<()> {
        let mut start = self.survey()?.start();
        self.answer(start, false)?;
        loop {
            let message = self.link.receive()?;
            if let Some((NextEntries { from, size_bytes }, _)) = message.open() {
                if !self.intake.expects(from, self.replica.tail())
                    || !is_possible(from, size_bytes.into())
                {
                    return Err(self.link.garbled(&format!("entries came for {from}")));
                }
                self.intake.receive(self.link, size_bytes as usize, &mut self.replica)?;
            } else if let Some((RoundEnd { closed_at }, _)) = message.open() {
                let has_met_flaw = self.intake.end_round(&mut self.replica)?;
                self.replica.commit()?;
                (self.base, self.source_closed_at) = (None, closed_at);
                self.answer(start, has_met_flaw)?;
            } else if let Some((offer, timelines)) = message.open::<Offer>() {
                let (log, ancestry) = (self.survey()?, Ancestry::decode(timelines));
                takeover::check_again(self.link, &log, offer, &ancestry)?;
                self.replica.adopt(&ancestry, offer.absent_before)?;
                (start, self.source_closed_at) = (log.start(), Offset::ZERO);
                self.answer(start, false)?;
            } else if message.open::<Farewell>().is_some() {
                return Ok(());
            } else if self.intake.is_between_batches(&mut self.replica)? && !self.take(&message)? {
                let what = format!("a message of kind {} makes no sense here", message.kind);
                return Err(self.link.garbled(&what));
            }
        }
    }

    fn survey(&self) -> Result<Survey> {
        Survey::open(self.replica.dir.clone())
    }

    fn answer(&mut self, start: Offset, has_met_flaw: bool) -> Result<()> {
        let (end, tail) = (self.replica.end(), self.replica.tail());
        self.link.send(Standing { start, end, tail, has_met_flaw: has_met_flaw.into() })?;
        self.link.flush()?;
        self.upkeep.iter().for_each(|upkeep| upkeep.inform(&self.replica));
        Ok(())
    }

    /// False if the message is out of place.
    fn take(&mut self, message: &MessageBytes) -> Result<bool> {
        let tail = self.replica.tail();
        if let Some((NextPart { number, is_damaged }, header)) = message.open() {
            let follows = |header: PartHeader| {
                (header.id, header.number, header.previous_end) == (self.replica.id(), number, tail)
            };
            if header.len() != PART_HEADER_BYTES as usize
                || !(tail.part + 1..=MAX_PART_NUMBER).contains(&number)
                || is_damaged == 0 && !PartHeader::read(&SentHeader(header))?.is_some_and(follows)
            {
                return Ok(false);
            }
            self.replica.begin_part(number, header)?;
            if is_damaged != 0 {
                self.replica.pass_flaw(self.replica.tail())?;
            }
            self.upkeep.iter().for_each(|upkeep| upkeep.keep_pace(&mut self.replica));
        } else if let Some((NextDamage {}, bytes)) = message.open()
            && is_possible(tail, bytes.len() as u64)
        {
            self.replica.append_damage(bytes)?;
        } else if let Some((Skip { to, has_expired }, _)) = message.open()
            && is_possible(to, 0)
            && (to > tail || to == tail && has_expired == 0)
        {
            if has_expired == 0 {
                self.replica.pass_flaw(to)?;
            } else {
                self.upkeep = None;
                self.replica.leap(to)?;
            }
        } else if let Some((CursorList {}, list)) = message.open()
            && let Some(positions) = cursors::parse(list, self.replica.end())
        {
            cursors::apply(&self.survey()?, &positions)?;
        } else {
            return Ok(self.replica.is_leaping() && self.take_of_base(message)?);
        }
        Ok(true)
    }

    fn take_of_base(&mut self, message: &MessageBytes) -> Result<bool> {
        let replica = &mut self.replica;
        let new = || IncomingBase::new(&replica.dir, replica.id());
        let mut base = self.base.take().map_or_else(new, Ok)?;
        if let Some((BaseEnd { header }, _)) = message.open()
            && base.fits(&header, replica.tail())
        {
            let own_end = replica.end();
            replica.land(|| base.commit(header, own_end))?;
            self.upkeep = Some(Upkeep::start(replica, self.options)?);
            return Ok(true);
        }
        if let Some((TypeInForce { kind }, payload)) = message.open()
            && payload.len() <= crate::MAX_PAYLOAD_BYTES
        {
            replica.declare(kind, payload);
        } else if let Some((NextRun { first }, _)) = message.open() {
            base.begin_run(first)?;
        } else if let Some((NextPair { offset }, entry)) = message.open() {
            if !base.add(offset, entry)? {
                return Ok(false);
            }
        } else {
            return Ok(false);
        }
        self.base = Some(base);
        Ok(true)
    }

    /// A run that is complete leaves the target packed and within its limits.
    fn close(&mut self, is_complete: bool) -> Result<()> {
        self.replica.close(self.source_closed_at)?;
        let Some(mut upkeep) = self.upkeep.take().filter(|_| is_complete) else { return Ok(()) };
        upkeep.inform(&self.replica);
        let problem = upkeep.finish();
        drop(upkeep);
        if self.options.packs() {
            let goes_on = |_, _| if self.link.is_stopped() { Break(()) } else { Continue(()) };
            match Packer::of(self.replica.dir.clone()).pack(goes_on) {
                // Another packer is at it.
                Err(error) if error.kind() == ErrorKind::Locked => {}
                packed => drop(packed?),
            }
        }
        problem.map_or(Ok(()), |problem| self.link.tell(MirrorEvent::Notice(&problem)))
    }
}

/// A part's header as it has arrived.
struct SentHeader<'a>(&'a [u8]);

impl PartSource for SentHeader<'_> {
    fn path(&self) -> &Path {
        Path::new("a part of the source")
    }

    fn size_bytes(&self) -> Result<u64> {
        Ok(self.0.len() as u64)
    }

    fn read_at(&self, buffer: &mut [u8], position: u64) -> Result<usize> {
        let bytes = self.0.get(position as usize..).unwrap_or_default();
        let count = bytes.len().min(buffer.len());
        buffer[..count].copy_from_slice(&bytes[..count]);
        Ok(count)
    }
}
