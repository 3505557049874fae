//! Copies a base, to a target that lacks what it stands for.
//!
//! It goes entry by entry, since the target checks each, and has runs and numbers of its own.

use race_logfile::base::{Base, BaseHeader, BaseRun, RunWriter};
use race_logfile::{Directory, RawEntry, Salt, Survey};

use super::message::{BaseEnd, NextPair, NextRun, TypeInForce};
use super::{MirrorEvent, MirrorLink};
use crate::write::retention::remove_leftovers;
use crate::{LogId, Offset, Result};

pub fn send(link: &mut MirrorLink<'_>, log: &Survey, mut base: Base) -> Result<()> {
    for (&kind, payload) in log.saved_declarations()?.iter() {
        link.send_with(TypeInForce { kind }, payload)?;
    }
    let (mut header, mut bytes, mut is_whole) = (*base.header(), Vec::new(), true);
    for (index, run) in base.runs().to_vec().into_iter().enumerate() {
        link.send(NextRun { first: run.first })?;
        is_whole &= base.scan_run(index, |offset, entry| {
            bytes.clear();
            entry.encode(Salt::from(header.id).at(offset), &mut bytes);
            link.send_with(NextPair { offset }, &bytes)
        })?;
    }
    if !is_whole {
        header.cast_doubt([Offset::ZERO, header.end]);
        let gap = log.gap_for_lost(Offset::ZERO, header.end);
        link.tell(MirrorEvent::Loss(&format!("at the source: {gap}")))?;
    }
    link.send(BaseEnd { header })
}

/// A base on its way in. The target's own stays in force until it is whole.
pub struct IncomingBase {
    dir: Directory,
    id: LogId,
    next_run: u64,
    runs: Vec<BaseRun>,
    writer: Option<RunWriter>,
    /// No pair so far lies at or after this.
    reached: Offset,
}

impl IncomingBase {
    pub fn new(dir: &Directory, id: LogId) -> Result<Self> {
        let next_run = Base::open(dir, id)?.map_or(1, |own| own.header().next_run);
        let (runs, writer, reached) = Default::default();
        Ok(Self { dir: dir.clone(), id, next_run, runs, writer, reached })
    }

    pub fn begin_run(&mut self, first: Offset) -> Result<()> {
        self.end_run()?;
        self.writer = Some(RunWriter::create(&self.dir, self.id, self.next_run, first)?);
        self.next_run += 1;
        Ok(())
    }

    fn end_run(&mut self) -> Result<()> {
        self.runs.extend(self.writer.take().map(RunWriter::finish).transpose()?);
        Ok(())
    }

    /// False if `bytes` are not an entry that can come next.
    pub fn add(&mut self, offset: Offset, bytes: &[u8]) -> Result<bool> {
        let entry = RawEntry::parse(bytes, Salt::from(self.id).at(offset));
        match (entry.filter(|_| offset >= self.reached), &mut self.writer) {
            (Some(entry), Some(writer)) => {
                self.reached = offset;
                writer.add(offset, entry).map(|()| true)
            }
            _ => Ok(false),
        }
    }

    /// Whether it can be the base of a log that goes on from `end`.
    pub fn fits(&self, header: &BaseHeader, end: Offset) -> bool {
        (header.id, header.end) == (self.id, end) && self.reached < end
    }

    /// The target's own base is kept, if its parts up to `own_end` need it.
    pub fn commit(mut self, mut header: BaseHeader, own_end: Offset) -> Result<()> {
        self.end_run()?;
        let is_needed = |own: &Base| own.header().end.link().is_some_and(|end| end < own_end);
        if let Some(mut own) = Base::open(&self.dir, self.id)?.filter(is_needed) {
            own.keep_as_earlier(&self.dir)?;
        }
        header.next_run = self.next_run;
        replace(&self.dir, &header, &self.runs)
    }
}

/// Durably makes these the base in `dir`, and removes the runs of the one before.
pub fn replace(dir: &Directory, header: &BaseHeader, runs: &[BaseRun]) -> Result<()> {
    dir.sync()?;
    header.commit(dir, runs)?;
    Base::open(dir, header.id)?.map_or(Ok(()), |base| remove_leftovers(dir, &base))
}
