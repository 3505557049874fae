//! The index's file: a tree that only grows at its end.
//!
//! Records lie in post-order. Every sixteenth block is followed by the record that joins those
//! sixteen, every sixteenth of those by one that joins them, and so on. So a record's slot follows
//! from its level and number, and there are no pointers to damage.

use race_logfile::file_header::FileHeader;
use race_logfile::{Directory, ErrorKind, LogFile, LogId, Result, TimelineId};
use zerocopy::{FromBytes, Immutable, IntoBytes};

use crate::Block;

const FANOUT_BITS: u32 = 4;
const FANOUT: usize = 1 << FANOUT_BITS;
const RECORD_BYTES: u64 = size_of::<Block>() as u64;
/// Records are read this many at a time: sixteen blocks and the records that join them.
const RECORDS_PER_READ: usize = 20;
/// Reads that follow one another grow to this.
const MOST_RECORDS_PER_READ: usize = 1 << 10;

/// It takes the place of one record at the start of the file.
#[derive(FromBytes, IntoBytes, Immutable)]
#[repr(C)]
struct IndexHeader {
    id: LogId,
    /// That of the last writer to open it. Every block was true of that writer's log.
    timeline: TimelineId,
}

impl FileHeader for IndexHeader {
    const MAGIC: [u8; 8] = *b"RACEindx";
    const FIRST_BODY_BYTES: usize = size_of::<LogId>();
}

/// How many blocks a record of `level` covers.
pub fn width(level: u32) -> u64 {
    1 << (FANOUT_BITS * level)
}

/// The highest level with a record that starts at block `first` and ends by block `count`.
pub fn top_level(first: u64, count: u64) -> u32 {
    first.trailing_zeros().min((count - first).ilog2()) / FANOUT_BITS
}

/// How many records an index of `blocks` blocks has.
fn records(blocks: u64) -> u64 {
    (0..u64::BITS / FANOUT_BITS).map(|level| blocks / width(level)).sum()
}

fn position(slot: u64) -> u64 {
    (slot + 1) * RECORD_BYTES
}

pub struct Tree {
    file: LogFile,
    pub id: LogId,
    pub timeline: TimelineId,
    /// The blocks that the file is long enough for.
    pub count: u64,
    cache: Vec<Block>,
    cached_from: u64,
    /// For each level, the records that have no parent yet. Only a writer keeps them.
    unjoined: Vec<Vec<Block>>,
}

impl Tree {
    /// The tree in `file`, if there is one and it is the index of the log `id`.
    pub fn open(file: Option<LogFile>, id: LogId) -> Result<Option<Self>> {
        let Some(file) = file else { return Ok(None) };
        // A log can do without its index, so one of a later release is as good as none.
        let header = match IndexHeader::read(&file) {
            Ok(Some(header)) if header.id == id => header,
            Err(error) if error.kind() != ErrorKind::NewerFormat => return Err(error),
            _ => return Ok(None),
        };
        let slots = (file.info()?.size_bytes / RECORD_BYTES).saturating_sub(1);
        let mut count = slots - slots / FANOUT as u64 + 16;
        while records(count) > slots {
            count -= 1;
        }
        Ok(Some(Self { count, timeline: header.timeline, ..Self::empty(file, id) }))
    }

    pub fn create(dir: &Directory, name: &str, id: LogId, timeline: TimelineId) -> Result<Self> {
        let mut tree = Self::empty(dir.recreate(name)?, id);
        tree.set_timeline(timeline).map(|()| tree)
    }

    fn empty(file: LogFile, id: LogId) -> Self {
        let (timeline, cache, unjoined) = Default::default();
        Self { file, id, timeline, count: 0, cache, cached_from: 0, unjoined }
    }

    pub fn set_timeline(&mut self, timeline: TimelineId) -> Result<()> {
        self.timeline = timeline;
        self.file.write_at(&IndexHeader { id: self.id, timeline }.encode(), 0)
    }

    /// The record of `level` that starts at block `first`, unless it is damaged or unreadable.
    pub fn get(&mut self, level: u32, first: u64) -> Option<Block> {
        let slot = records(first + width(level) - 1) + u64::from(level);
        let (along, cached) = (slot.wrapping_sub(self.cached_from), self.cache.len());
        if along >= cached as u64 {
            let ahead = if along == cached as u64 { 2 * cached } else { 0 };
            self.cache.resize(ahead.clamp(RECORDS_PER_READ, MOST_RECORDS_PER_READ), Block::FIRST);
            let bytes = self.file.read_at(self.cache.as_mut_bytes(), position(slot)).unwrap_or(0);
            self.cache.truncate(bytes / RECORD_BYTES as usize);
            self.cached_from = slot;
        }
        let block = *self.cache.get((slot - self.cached_from) as usize)?;
        (block == block.sealed(self.id.into(), slot) && block.start < block.end).then_some(block)
    }

    /// The block `number`, if it and the records that follow it are sound.
    pub fn get_with_parents(&mut self, number: u64) -> Option<Block> {
        let block = self.get(0, number)?;
        let mut levels = 1..=(number + 1).trailing_zeros() / FANOUT_BITS;
        levels.all(|level| self.get(level, number + 1 - width(level)).is_some()).then_some(block)
    }

    /// Durably drops all but the first `count` blocks, and gets ready to append. If the records
    /// that new ones build on are damaged, it drops all.
    pub fn keep(&mut self, count: u64) -> Result<()> {
        (self.count, self.unjoined) = (0, vec![]);
        while self.count < count {
            let level = top_level(self.count, count);
            let Some(block) = self.get(level, self.count) else { return self.keep(0) };
            self.unjoined.resize(self.unjoined.len().max(level as usize + 1), vec![]);
            self.unjoined[level as usize].push(block);
            self.count += width(level);
        }
        self.cache.clear();
        let size_bytes = position(records(count));
        if self.file.info()?.size_bytes > size_bytes {
            self.file.resize(size_bytes)?;
            self.file.sync()?;
        }
        Ok(())
    }

    /// Appends blocks, and the records that they complete. After an error nothing has changed.
    pub fn append(&mut self, blocks: &[Block]) -> Result<()> {
        let (first_slot, mut unjoined) = (records(self.count), self.unjoined.clone());
        let mut sealed = Vec::with_capacity(blocks.len() + 1);
        for &block in blocks {
            let mut next = Some(block);
            for level in 0.. {
                let Some(record) = next else { break };
                sealed.push(record.sealed(self.id.into(), first_slot + sealed.len() as u64));
                unjoined.resize(unjoined.len().max(level + 1), vec![]);
                let siblings = &mut unjoined[level];
                siblings.push(record);
                next = (siblings.len() == FANOUT)
                    .then(|| siblings.drain(..).reduce(|a, b| a.joined(&b)))
                    .flatten();
            }
        }
        self.file.write_at(sealed.as_bytes(), position(first_slot))?;
        (self.count, self.unjoined) = (self.count + blocks.len() as u64, unjoined);
        self.cache.clear();
        Ok(())
    }

    /// Walks from block `first` over all records that `passes`, as high up as it can, and over any
    /// that are damaged. Returns the first sound block that does not pass, with its number.
    pub fn find(
        &mut self,
        mut first: u64,
        mut passes: impl FnMut(&Block) -> bool,
    ) -> (u64, Option<Block>) {
        while first < self.count {
            for level in (0..=top_level(first, self.count)).rev() {
                match self.get(level, first) {
                    Some(block) if passes(&block) => first += width(level),
                    _ if level > 0 => continue,
                    Some(block) => return (first, Some(block)),
                    None => first += 1,
                }
                break;
            }
        }
        (first, None)
    }
}
