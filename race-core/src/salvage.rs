//! Finds in a dead writer's queue the entries that its parts lack. It changes no file, so readers
//! use it as recovery does.
//!
//! The bookmark and the end of the parts say where to begin:
//!
//! | The parts end … | Then |
//! |---|---|
//! | in a part that was recovered from this queue | begin at that part's mark |
//! | within the bookmark's batch | begin at the first record that they lack |
//! | before it | the parts lost what the queue let go: nothing can follow without a hole |
//! | after it | the queue's file is stale: all that it holds may be in the parts |
//!
//! From there, each record is checked and none is trusted:
//!
//! | Found | Pages are current | Unproven | After a restart |
//! |---|---|---|---|
//! | an entry | take it | take it | take it |
//! | a Dumpable | a gap | a gap | a gap |
//! | a claim | step over | a possible hole | a possible hole |
//! | vacant room | step over | a possible hole | stop |
//! | zeros, or room that is known not to have been vacant | a hole | a hole | stop |
//! | anything else | damage | a hole | stop |
//!
//! A hole that an entry follows is damage, and one that none follows is a lost tail. A claim is no
//! hole for the entries that the logger saw overtake it. Only current pages without a hole vouch
//! that nothing else was accepted.

use std::ops::Range;

use race_logfile::file_header::FileHeader as _;
use race_logfile::{Condition, Gap, GapCause, HEADER_BYTES, Header, LogFile, RawEntry, Survey};
use race_logfile::{FileInfo, Offset, PageCache, PartHeader, Result, Salt, StatusFile, TimeSpan};
use zerocopy::IntoBytes;

use crate::parcel::{self, DUMPABLE, PARCEL};
use crate::queue_file::{BOOKMARK_WORDS, Bookmark, DISCARD_WORD, Pages, QueueHeader, QueuePath};
use crate::{MAX_QUEUE_BYTES, MIN_QUEUE_BYTES, discards::Discards, ring::Record};

/// The mark of the part that completes a recovery.
pub const ALL_RECOVERED: u64 = u64::MAX;

/// Something that a dead writer's queue holds.
#[derive(Clone, Copy, Debug)]
pub enum Salvaged<'a> {
    /// An entry that was accepted and not written. It may be one of RACE's own.
    Entry(RawEntry<'a>),
    /// Entries that were lost or discarded.
    Gap(Gap),
}

#[derive(Clone, Copy)]
enum Find {
    Entry,
    Gap(usize),
}

/// What a dead writer left in its queue, in order.
#[derive(Default)]
pub struct Salvage {
    /// The ring, turned so that it begins at `start`.
    ring: Vec<u64>,
    start: u64,
    finds: Vec<(u64, Find)>,
    gaps: Vec<Gap>,
    /// The last gap that holds a put or a delete, while no entry has followed it.
    lost_change: Option<usize>,
    pub(crate) epoch: u32,
    pub(crate) unreadable_bytes: u64,
}

impl Salvage {
    /// Reads the queue of a log that has no live writer.
    pub fn read(log: &Survey) -> Result<Self> {
        let mut salvage = Self::default();
        let condition = log.status().map(|status| status.condition);
        if log.writer().is_some() || condition == Some(Condition::CLEAN) || Self::died_opening(log)?
        {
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
        if !is_complete {
            salvage.add_gap(ALL_RECOVERED - 1, Gap::new(GapCause::Crash));
        }
        Ok(salvage)
    }

    /// Whether the last writer finished its recovery, and then died before it took any entry. Its
    /// first act after that is to move the durable offset into the part that it recovered.
    fn died_opening(log: &Survey) -> Result<bool> {
        let is_recovered = |part: PartHeader| { part.mark.position } == ALL_RECOVERED;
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
        let bookmarks = BOOKMARK_WORDS.map(|word| Bookmark::unseal(&page[word..], header.salt()));
        let Some(bookmark) = bookmarks.into_iter().flatten().max_by_key(|bookmark| bookmark.serial)
        else {
            return Ok(false);
        };
        self.epoch = header.epoch();

        let end = log.end();
        let mark = log
            .part_header(end.part)?
            .map(|part| part.mark)
            .filter(|mark| mark.epoch == self.epoch);
        let resume = mark.map(|mark| mark.position);
        let pages = header.pages(cache, inode);
        if resume == Some(ALL_RECOVERED) {
            return Ok(pages == Pages::Current);
        }
        let is_in_bounds = bookmark.released <= bookmark.position
            && bookmark.position <= bookmark.until_position
            && bookmark.until_position - bookmark.released <= header.capacity
            && bookmark.until_position < 1 << 60;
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
        let turn = start % header.capacity;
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
            seen: log.status().map_or(0, |status| status.queue_seen),
            bookmark,
        };
        let is_whole = self.walk(&walk, offset);

        let is_gap_written = end > bookmark.from;
        let recorded = bookmark.discards[usize::from(is_gap_written)];
        let times_are_whole = recorded == bookmark.discards[1];
        if let Some(gap) =
            Discards::salvage(&page[DISCARD_WORD..], header.salt(), recorded, times_are_whole)
        {
            self.add_gap(ALL_RECOVERED - 2, gap);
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

    /// `offset` is the one that the logger gave, or would have given, the first record. Returns
    /// false if the queue ends in a hole.
    fn walk(&mut self, walk: &Walk, mut offset: Offset) -> bool {
        let ring = std::mem::take(&mut self.ring);
        let (mut position, limit) = (self.start, self.start + 8 * ring.len() as u64);
        let mut flaws = Flaws::default();
        // Past a hole in the batch, `offset` is a guess, which only an entry bound to it confirms.
        let mut is_guessing = false;
        while position < limit {
            let is_in_batch = position < walk.bookmark.until_position;
            let is_written = is_in_batch && offset < walk.end;
            let rest = &ring[(position - self.start) as usize / 8..];
            let needs_offset = is_guessing && is_in_batch;
            let (size, entry) = match Record::read(rest[0], position, walk.vacant) {
                Record::Abandoned(size) => (size, None),
                Record::Claimed(size) if !is_in_batch => {
                    let is_watched = position == walk.bookmark.until_position;
                    let overtaking = if is_watched { walk.bookmark.overtaking } else { position };
                    if walk.pages != Pages::Current {
                        flaws.suspect(overtaking);
                    }
                    (size, None)
                }
                Record::Committed(_)
                    if let Some(entry) =
                        walk.parse(rest.as_bytes(), position, offset, needs_offset) =>
                {
                    (entry.header.size_bytes().into(), Some(entry))
                }
                _ if walk.pages == Pages::AfterRestart => break,
                _ => {
                    is_guessing = true;
                    // A flaw among written entries loses nothing.
                    if !is_written {
                        flaws.note(walk, rest[0], position);
                    }
                    (position, offset) = (position + 8, offset.plus(8));
                    continue;
                }
            };
            if let Some(entry) = entry {
                // A loan's append returns once it is written, which this one's may have been.
                let may_be_lost = !is_written && is_loan(entry);
                if may_be_lost && walk.pages == Pages::AfterRestart {
                    break;
                }
                if let Some(hole) = flaws.take_before(position) {
                    self.add_damage(hole);
                }
                if may_be_lost && walk.pages == Pages::Unproven {
                    flaws.suspect(position);
                }
                offset = offset.plus(self.take(entry, position, is_written));
            }
            position += size;
        }
        self.ring = ring;
        match flaws.hole {
            Some(hole) if flaws.has_junk && walk.pages == Pages::Current => self.add_damage(hole),
            Some(_) => return false,
            None => {}
        }
        true
    }

    /// Notes a record unless it is written, and returns the bytes that it takes in a part.
    fn take(&mut self, entry: RawEntry<'_>, position: u64, is_written: bool) -> u32 {
        if !parcel::is_parcel(&entry.header) {
            self.finds.extend((!is_written).then_some((position, Find::Entry)));
            if let Some(index) = self.lost_change.take_if(|_| !entry.header.kind.is_own()) {
                self.gaps[index].cause = GapCause::LostChanges;
            }
            return entry.header.size_bytes();
        }
        let Some(header) = parcel::entry_of(entry.payload) else { return 0 };
        if entry.header.kind == DUMPABLE && !is_written {
            let mut lost = Gap { entries: Some(1), ..Gap::new(GapCause::Crash) };
            let mut times = TimeSpan::at(header.time);
            let mut position = position;
            // A run of Dumpables is one gap.
            if let Some(&(first, Find::Gap(index))) = self.finds.last()
                && let Gap { cause: GapCause::Crash, entries: Some(count), .. } = self.gaps[index]
            {
                times.cover(self.gaps[index].span());
                (lost.entries, position) = (Some(count + 1), first);
                self.finds.pop();
                self.gaps.pop();
            }
            if header.changes_state() {
                self.lost_change = Some(self.gaps.len());
            }
            self.add_gap(position, Gap { times: times.ends(), ..lost });
        }
        header.size_bytes()
    }

    fn add_damage(&mut self, hole: Range<u64>) {
        self.unreadable_bytes += hole.end - hole.start;
        self.add_gap(hole.start, Gap::new(GapCause::Damaged));
    }

    fn add_gap(&mut self, position: u64, gap: Gap) {
        self.finds.push((position, Find::Gap(self.gaps.len())));
        self.gaps.push(gap);
    }

    /// The find number `index`.
    pub fn get(&self, index: usize) -> Option<Salvaged<'_>> {
        Some(match *self.finds.get(index)? {
            (_, Find::Gap(gap)) => Salvaged::Gap(self.gaps[gap]),
            (position, Find::Entry) => {
                let bytes = &self.ring.as_bytes()[(position - self.start) as usize..];
                let header = Header::from_words(Header::words(bytes)?);
                Salvaged::Entry(RawEntry::split(header, &bytes[HEADER_BYTES..]))
            }
        })
    }

    /// All finds, in order.
    pub fn iter(&self) -> impl Iterator<Item = Salvaged<'_>> {
        (0..).map_while(|index| self.get(index))
    }

    /// How many of the application's entries were found.
    pub fn entries(&self) -> u64 {
        let is_entry = |find: &Salvaged<'_>| matches!(find, Salvaged::Entry(entry) if !entry.header.kind.is_own());
        self.iter().filter(is_entry).count() as u64
    }

    /// The mark for a part that holds all finds before number `index`.
    pub(crate) fn position(&self, index: usize) -> u64 {
        self.finds.get(index).map_or(ALL_RECOVERED, |find| find.0)
    }
}

fn is_loan(entry: RawEntry<'_>) -> bool {
    entry.header.kind == PARCEL && parcel::entry_of(entry.payload).is_some()
}

/// What a walk has passed since the last entry.
#[derive(Default)]
struct Flaws {
    /// Where records have been, and now are none.
    hole: Option<Range<u64>>,
    has_junk: bool,
    /// Entries from this position on may follow one that is missing.
    suspect_from: Option<u64>,
}

impl Flaws {
    /// Takes in a word that begins no record.
    fn note(&mut self, walk: &Walk, word: u64, position: u64) {
        let is_in_batch = position < walk.bookmark.until_position;
        if word == walk.vacant && !is_in_batch && position >= walk.seen {
            // Its producer may have died before it could announce its claim.
            if walk.pages == Pages::Unproven {
                self.suspect(position);
            }
            return;
        }
        self.hole.get_or_insert(position..position).end = position + 8;
        self.has_junk |= is_in_batch || word != walk.vacant && word != 0;
    }

    fn suspect(&mut self, from: u64) {
        self.suspect_from = Some(self.suspect_from.map_or(from, |earlier| earlier.min(from)));
    }

    /// The hole, or the possible one, that the entry at `position` is the first to follow.
    fn take_before(&mut self, position: u64) -> Option<Range<u64>> {
        let is_suspect = self.suspect_from.take_if(|from| *from <= position).is_some();
        self.has_junk = false;
        self.hole.take().or(is_suspect.then_some(position.saturating_sub(1)).map(|at| at..at))
    }
}

struct Walk {
    queue: Salt,
    log: Salt,
    /// Where the writer's parts end.
    end: Offset,
    pages: Pages,
    /// The word of free room.
    vacant: u64,
    /// There has been a record at every position before this.
    seen: u64,
    bookmark: Bookmark,
}

impl Walk {
    /// An entry is bound to its position or, once the logger has reached it, to its offset.
    fn parse<'a>(
        &self,
        bytes: &'a [u8],
        position: u64,
        offset: Offset,
        needs_offset: bool,
    ) -> Option<RawEntry<'a>> {
        let parse =
            |binding| Header::parse(bytes, binding).and_then(|_| RawEntry::parse(bytes, binding));
        parse(self.queue.bind(position))
            .filter(|entry| !needs_offset || parcel::is_parcel(&entry.header))
            .or_else(|| parse(self.log.at(offset)))
    }
}
