//! Finds in a dead writer's queue the entries that its parts lack. It changes no file, so readers
//! use it as recovery does.
//!
//! The bookmark and the end of the parts say where to begin:
//!
//! | The parts end … | Then |
//! |---|---|
//! | in a part that was recovered from this queue | begin at that part's mark |
//! | within the bookmark's round | begin at the first record that they lack |
//! | before it | the parts lost what the queue let go: nothing can follow without a hole |
//! | after it | the queue's file is stale: all that it holds may be in the parts |

use race_logfile::file_header::FileHeader;
use race_logfile::{Condition, FileInfo, Gap, GapCause, HEADER_BYTES, Header, LogFile, Offset};
use race_logfile::{
    DeadQueue, PageCache, PartHeader, RawEntry, RawItem, Result, StatusFile, Survey,
};
use race_logfile::{DeclarationMap, TypesFile};
use zerocopy::IntoBytes;

use super::walk::Walk;
use crate::queue::{Bookmark, DISCARD_WORD, Discards, Pages, Position, QueueHeader, QueuePath};
use crate::queue::{MAX_QUEUE_BYTES, MIN_QUEUE_BYTES};

/// The mark of the part that completes a recovery, and the places of the two gaps that may end it.
const ALL_RECOVERED: Position = Position(u64::MAX);
const CRASH_GAP: Position = Position(u64::MAX - 1);
const DISCARDS_GAP: Position = Position(u64::MAX - 2);

#[derive(Clone, Copy)]
pub(super) enum Find {
    Entry,
    Gap(usize),
}

/// What a dead writer left in its queue, in order.
#[derive(Default)]
pub struct Salvage {
    /// The ring, turned so that it begins at `start`.
    pub(super) ring: Vec<u64>,
    pub(super) start: Position,
    pub(super) finds: Vec<(Position, Find)>,
    pub(super) gaps: Vec<Gap>,
    /// The last gap that holds a put or a delete, while no entry has followed it.
    pub(super) lost_change: Option<usize>,
    pub(super) epoch: u32,
    /// The file is not the one that the writer had. A version 1 header cannot tell.
    pub(super) is_copy: bool,
    /// If there are finds, the declarations that the writer had saved.
    declarations: Option<DeclarationMap>,
    pub(super) unreadable_bytes: u64,
}

impl Salvage {
    /// Reads the queue of a log that has no live writer.
    pub fn read(log: &Survey) -> Result<Self> {
        let mut salvage = Self::default();
        let condition = log.status().map(|status| status.condition);
        let has_no_queue =
            condition == Some(Condition::CLEAN) || log.is_mirror() || Self::died_opening(log)?;
        if log.writer().is_some() || has_no_queue && !log.is_cut_short() {
            return Ok(salvage);
        }
        let path = match StatusFile::open(log.dir())? {
            Some(status) => QueuePath::of_log(log.dir(), &status)?,
            None => Some(QueuePath::beside_parts(log.dir())),
        };
        let is_complete = match path {
            Some(path) if let Some(file) = path.dir.open(&path.name)? => {
                salvage.read_file(log, &file, &path.dir.page_cache())?
            }
            _ => condition.is_none(),
        };
        if !is_complete || log.is_cut_short() {
            salvage.add_gap(CRASH_GAP, Gap::new(GapCause::Crash));
        }
        if !salvage.is_empty() {
            salvage.declarations = Some(TypesFile::read(log.dir(), log.id())?);
        }
        Ok(salvage)
    }

    /// What the writer that promotes a mirror begins with: its source may have accepted more.
    pub(super) fn of_mirror() -> Self {
        let mut salvage = Self::default();
        salvage.add_gap(CRASH_GAP, Gap::new(GapCause::Crash));
        salvage
    }

    /// Whether the last writer finished its recovery, and then died before it took any entry. Its
    /// first act after that is to move the durable offset into the part that it recovered.
    fn died_opening(log: &Survey) -> Result<bool> {
        let is_recovered = |part: PartHeader| Position(part.mark.position) == ALL_RECOVERED;
        Ok(log.status().is_some_and(|status| status.durable.part < log.end().part)
            && log.part_header(log.end().part)?.is_some_and(is_recovered))
    }

    /// Returns whether the file vouches that nothing else was accepted.
    fn read_file(&mut self, log: &Survey, file: &LogFile, cache: &PageCache) -> Result<bool> {
        let FileInfo { size_bytes, inode, .. } = file.info()?;
        let is_sound = |header: &QueueHeader| {
            header.id == log.id()
                && header.capacity.is_power_of_two()
                && (MIN_QUEUE_BYTES..=MAX_QUEUE_BYTES).contains(&header.capacity)
                && header.ring_start.checked_add(header.capacity) == Some(size_bytes)
        };
        let Some(header) = QueueHeader::read_at(file, 0)?.filter(is_sound) else {
            return Ok(false);
        };
        let mut page = [0u64; 64];
        file.read_at(page.as_mut_bytes(), 0)?;
        let Some(bookmark) = Bookmark::latest(&page, header.salt()) else { return Ok(false) };
        (self.epoch, self.is_copy) = (header.epoch(), header.inode != 0 && header.inode != inode);

        let end = log.end();
        let mark = log
            .part_header(end.part)?
            .map(|part| part.mark)
            .filter(|mark| mark.epoch == self.epoch);
        let resume = mark.map(|mark| Position(mark.position));
        let pages = header.pages(cache, inode);
        if resume == Some(ALL_RECOVERED) {
            return Ok(pages == Pages::Current);
        }
        let is_in_bounds = bookmark.released <= bookmark.position
            && bookmark.position <= bookmark.until_position
            && bookmark.until_position - bookmark.released <= header.capacity
            && bookmark.until_position < Position(1 << 60);
        // An interrupted recovery goes on from where the writer's own parts end.
        let end = if resume.is_some() { Self::end_before_recovery(log, self.epoch)? } else { end };
        if !is_in_bounds || !(bookmark.from..=bookmark.until).contains(&end) {
            return Ok(false);
        }

        let (start, offset) = match end == bookmark.until {
            true => (bookmark.until_position, bookmark.until),
            false => (bookmark.position, bookmark.offset),
        };
        self.start = start;
        self.ring = vec![0; ((bookmark.released + header.capacity - start) / 8) as usize];
        let bytes = self.ring.as_mut_bytes();
        let turn = start.0 % header.capacity;
        let (first, second) =
            bytes.split_at_mut(bytes.len().min((header.capacity - turn) as usize));
        file.read_at(first, header.ring_start + turn)?;
        file.read_at(second, header.ring_start)?;
        let walk = Walk {
            queue: header.salt(),
            log: log.id().into(),
            end,
            pages,
            vacant: header.vacant,
            seen: Position(log.status().map_or(0, |status| status.queue_seen)),
            bookmark,
        };
        let is_whole = self.walk(&walk, offset) & self.drop_broken_batches();

        let is_gap_written = end > bookmark.from;
        let recorded = bookmark.discards[usize::from(is_gap_written)];
        let times_are_whole = recorded == bookmark.discards[1];
        if let Some(gap) =
            Discards::salvage(&page[DISCARD_WORD..], header.salt(), recorded, times_are_whole)
        {
            self.add_gap(DISCARDS_GAP, gap);
        }
        self.finds.retain(|&(position, _)| Some(position) >= resume);
        Ok(is_whole && pages == Pages::Current)
    }

    fn end_before_recovery(log: &Survey, epoch: u32) -> Result<Offset> {
        let mut end = log.end();
        while let Some(part) = log.part_header(end.part)?.filter(|part| part.mark.epoch == epoch) {
            end = part.previous_end;
        }
        Ok(end)
    }

    pub(super) fn add_gap(&mut self, position: Position, gap: Gap) {
        self.finds.push((position, Find::Gap(self.gaps.len())));
        self.gaps.push(gap);
    }

    /// The gap for records that are missing from among others.
    pub(super) fn hole(&self) -> Gap {
        Gap::new(if self.is_copy { GapCause::Absent } else { GapCause::Damaged })
    }

    /// The header of an entry that the walk has found.
    pub(super) fn header_at(&self, position: Position) -> Header {
        let first = (position - self.start) as usize / 8;
        Header::from_words([0, 1, 2].map(|word| self.ring[first + word]))
    }

    /// The entry that is find number `index`, and the rest of its batch.
    pub(super) fn batch(&self, index: usize) -> impl Iterator<Item = RawEntry<'_>> {
        (index..).map_while(move |at| match self.item(at)? {
            RawItem::Entry(_, entry) if at == index || entry.header.continues() => Some(entry),
            _ => None,
        })
    }

    /// Whether nothing was found, not even a gap.
    pub fn is_empty(&self) -> bool {
        self.finds.is_empty()
    }

    /// How many of the application's entries were found.
    pub fn entries(&self) -> u64 {
        let is_entry = |item: &RawItem<'_>| matches!(item, RawItem::Entry(_, entry) if !entry.header.kind.is_own());
        (0..).map_while(|index| self.item(index)).filter(is_entry).count() as u64
    }

    /// The mark for a part that holds all finds before number `index`.
    pub(super) fn position(&self, index: usize) -> Position {
        self.finds.get(index).map_or(ALL_RECOVERED, |find| find.0)
    }
}

impl DeadQueue for Salvage {
    fn declarations(&self) -> Option<&DeclarationMap> {
        self.declarations.as_ref()
    }

    fn item(&self, index: usize) -> Option<RawItem<'_>> {
        Some(match *self.finds.get(index)? {
            (_, Find::Gap(gap)) => RawItem::Gap(self.gaps[gap]),
            (position, Find::Entry) => {
                let body = &self.ring.as_bytes()[(position - self.start) as usize + HEADER_BYTES..];
                RawItem::Entry(
                    Offset::in_queue(index),
                    RawEntry::split(self.header_at(position), body),
                )
            }
        })
    }
}
