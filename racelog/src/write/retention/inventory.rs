//! The finished parts and what they take, kept up at a cost that does not grow with their number.

use std::collections::VecDeque;

use race_index::Positioner;
use race_logfile::layout::{FileName, PACK_NAME, part_name};
use race_logfile::{Directory, PartHeader, Step, Survey};

use super::yields::FoldYields;
use crate::read::Scan;
use crate::{Offset, Result, Time, Type};

#[derive(Clone, Copy)]
pub struct FinishedPart {
    pub number: u32,
    /// What it takes on the disk.
    pub size_bytes: u64,
    /// What there is to read of it.
    pub plain_bytes: u64,
    /// It has been seen packed, so it will not shrink.
    pub is_packed: bool,
}

/// The history that no size limit takes.
#[derive(Clone, Copy)]
pub struct Floor {
    /// Its oldest part.
    pub part: u32,
    pub size_bytes: u64,
}

pub struct Inventory {
    /// The log as it was last surveyed. Only parts that were finished by then can expire.
    pub log: Survey,
    /// Those parts, oldest first, and the one that followed them.
    surveyed: VecDeque<FinishedPart>,
    last_surveyed: u32,
    /// The parts that recovery has set aside, and earlier bases, each with the part that it goes with.
    torn: Vec<(u32, String)>,
    /// The part that is being written.
    current: u32,
    /// The parts that have ended since the survey.
    recent: Vec<FinishedPart>,
    /// What all finished parts take, and what the recent ones do.
    total_bytes: u64,
    recent_bytes: u64,
    floor: Option<Floor>,
    yields: FoldYields,
}

impl Inventory {
    /// The parts of `log` that come before `current`.
    pub fn new(log: Survey, current: u32) -> Result<Self> {
        let finished = log.listed_parts().iter().take_while(|&&number| number < current);
        let surveyed: VecDeque<_> =
            finished.map(|&number| examine(log.dir(), number)).collect::<Result<_>>()?;
        let torn = log.dir().names()?.into_iter().filter_map(|name| match FileName::parse(&name) {
            Some(FileName::TornPart(number)) => Some((number, name)),
            Some(FileName::EarlierBase(number)) => Some((number + 1, name)),
            _ => None,
        });
        Ok(Self {
            total_bytes: surveyed.iter().map(|part| part.size_bytes).sum(),
            torn: torn.collect(),
            log,
            surveyed,
            last_surveyed: current,
            current,
            recent: Vec::new(),
            recent_bytes: 0,
            floor: None,
            yields: FoldYields::default(),
        })
    }

    /// Takes in the parts that have ended. Returns false if it is time for a new survey: once an
    /// eighth of the log is new, or somebody has taken the oldest part away.
    pub fn catch_up(&mut self, current: u32) -> Result<bool> {
        if (current.saturating_sub(self.last_surveyed) as usize) * 8 > self.surveyed.len() {
            return Ok(false);
        }
        for number in self.current..current {
            let part = examine(self.log.dir(), number)?;
            self.total_bytes += part.size_bytes;
            self.recent_bytes += part.size_bytes;
            self.recent.push(part);
        }
        self.current = current;
        let oldest = self.surveyed.front().map(|part| examine(self.log.dir(), part.number));
        let oldest_bytes = oldest.transpose()?.map(|part| part.size_bytes);
        Ok(self.recent_bytes * 8 <= self.total_bytes
            && oldest_bytes == self.surveyed.front().map(|part| part.size_bytes))
    }

    /// Learns what a packer has saved. In a log that has never had one, that costs one look.
    pub fn note_packing(&mut self) -> Result<()> {
        let dir = self.log.dir();
        if dir.examine(PACK_NAME)?.is_none() {
            return Ok(());
        }
        for part in self.surveyed.iter_mut().chain(&mut self.recent).filter(|it| !it.is_packed) {
            if let Some(source) = dir.open_part(part.number)?.filter(|it| it.packed().is_some()) {
                let plain_bytes = source.size_bytes()?;
                let packed =
                    FinishedPart { plain_bytes, is_packed: true, ..examine(dir, part.number)? };
                self.total_bytes = self.total_bytes - part.size_bytes + packed.size_bytes;
                (*part, self.floor) = (packed, None);
            }
        }
        self.recent_bytes = self.recent.iter().map(|part| part.size_bytes).sum();
        Ok(())
    }

    /// Whether no part has ended since the survey.
    pub fn is_fresh(&self) -> bool {
        self.current == self.last_surveyed
    }

    pub fn total_bytes(&self) -> u64 {
        self.total_bytes
    }

    /// The parts that can expire, oldest first.
    pub fn parts(&self) -> impl Iterator<Item = FinishedPart> {
        self.surveyed.iter().copied()
    }

    /// The header of the part after `part`, unless that is damaged.
    pub fn successor(&self, part: FinishedPart) -> Result<Option<PartHeader>> {
        self.log.part_after(part.number).map_or(Ok(None), |next| self.log.part_header(next))
    }

    /// When the part before `successor` was last written to. That can be long before it ended,
    /// if no writer had the log open, and then the snapshot of the close tells.
    pub fn last_write_before(&self, successor: &PartHeader) -> Result<Time> {
        let (end, mut reader) = (successor.previous_end, self.log.reader());
        if let Some(link) = Positioner::of(&self.log)?.snapshot_before(end)
            && reader.follow_link(link)?
            && (reader.header().kind, reader.position()) == (Type::WHOLE_SNAPSHOT, end)
        {
            return Ok(reader.header().time.min(successor.created));
        }
        Ok(successor.created)
    }

    /// The newest parts that hold `least_bytes` of history, or else all of them. Parts
    /// that hold only a large snapshot are no history.
    pub fn floor(&mut self, least_bytes: u64) -> Result<Floor> {
        if let Some(floor) = self.floor {
            return Ok(floor);
        }
        let (mut floor, mut found_bytes) = (Floor { part: self.last_surveyed, size_bytes: 0 }, 0);
        for part in self.surveyed.iter().rev() {
            if found_bytes >= least_bytes {
                break;
            }
            found_bytes += if self.has_entries(part.number)? { part.size_bytes } else { 0 };
            floor = Floor { part: part.number, size_bytes: floor.size_bytes + part.size_bytes };
        }
        Ok(*self.floor.insert(floor))
    }

    /// Whether the log gets smaller if some of the parts before `floor` are folded.
    pub fn folding_frees_room(&mut self, floor: u32) -> Result<bool> {
        let parts = self.surveyed.iter().copied().take_while(|part| part.number < floor);
        self.yields.frees_room(&self.log, parts)
    }

    fn has_entries(&self, number: u32) -> Result<bool> {
        let mut reader = self.log.reader();
        reader.seek(Scan::start_of(number)..Offset::new(number, u32::MAX));
        loop {
            match reader.advance()? {
                Step::Entry if reader.header().kind.is_own() => {}
                Step::Entry | Step::Gap(_) => return Ok(true),
                Step::End => return Ok(false),
            }
        }
    }

    /// Deletes the parts up to `last`, for which a durable base stands in.
    pub fn delete_through(&mut self, last: u32) -> Result<()> {
        let dir = self.log.dir();
        while let Some(part) = self.surveyed.front().filter(|part| part.number <= last) {
            dir.remove_part(part.number)?;
            self.total_bytes -= part.size_bytes;
            self.surveyed.pop_front();
        }
        let mut torn = self.torn.extract_if(.., |(number, _)| *number <= last);
        torn.try_for_each(|(_, name)| dir.remove(&name))?;
        dir.sync()
    }
}

fn examine(dir: &Directory, number: u32) -> Result<FinishedPart> {
    let size_bytes = dir.size_of(&part_name(number))?;
    Ok(FinishedPart { number, size_bytes, plain_bytes: size_bytes, is_packed: false })
}
