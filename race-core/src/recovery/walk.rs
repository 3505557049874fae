//! Walks the ring of a dead writer. Each record is checked, and none is trusted.
//!
//! | Found | Pages are current | Unproven | After a restart |
//! |---|---|---|---|
//! | an entry | take it | take it | take it |
//! | a Dumpable | a gap | a gap | a gap |
//! | a claim, or vacant room | step over | a possible hole | stop |
//! | zeros, or room that is known not to have been vacant | a hole | a hole | stop |
//! | anything else | damage | a hole | stop |
//!
//! A hole that an entry follows is damage, and one that none follows is a lost tail. A claim is no
//! hole for the entries that the logger saw overtake it. Only current pages without a hole vouch
//! that nothing else was accepted.
//!
//! A copy may have been made while producers and the logger were changing the ring. So it ends with
//! a lost tail at any flaw, unless that is within one entry's body. Where one read of the copier's may
//! have ended and the next begun, vacant room is a possible hole. Its holes are no damage.

use std::ops::Range;

use race_logfile::{Gap, GapCause, Header, Offset, RawEntry, Salt, TimeSpan};
use zerocopy::IntoBytes;

use super::salvage::{Find, Salvage};
use crate::queue::parcel::{self, DUMPABLE, PARCEL};
use crate::queue::{Bookmark, FirstWord, Pages, Position};

/// Programs copy a file in multiples of this.
const COPY_UNIT_BYTES: u64 = 512;

/// What is known about the ring.
pub struct Walk {
    pub queue: Salt,
    pub log: Salt,
    /// Where the writer's parts end.
    pub end: Offset,
    pub pages: Pages,
    /// The word of free room.
    pub vacant: u64,
    /// There has been a record at every position before this.
    pub seen: Position,
    pub bookmark: Bookmark,
}

impl Walk {
    /// Whether `rest` begins with room that no record is known to have had. If it is the next after
    /// the bookmark and something follows, the logger has cleared it since. A claim that was never
    /// announced looks the same, but the logger notes those.
    fn is_unused(&self, rest: &[u64], position: Position) -> bool {
        let Bookmark { until_position, overtaking, .. } = self.bookmark;
        let is_next = position == until_position && overtaking <= position;
        rest[0] == self.vacant
            && position >= until_position.max(self.seen)
            && !(is_next && rest.iter().any(|&word| word != self.vacant))
    }

    /// Whether entries may have come and gone at this word while a copier paused next to it.
    fn is_at_seam(&self, position: Position) -> bool {
        position >= self.bookmark.overtaking && (position.0 + 8) % COPY_UNIT_BYTES < 16
    }

    /// The size of the record that `rest` begins with, if no copying can explain that it fails its
    /// check: its header holds, so does the next, and none of it has been cleared.
    fn spoilt(&self, rest: &[u64], position: Position, offset: Offset) -> Option<u32> {
        let header = |after: u32| {
            let bytes = rest.as_bytes().get(after as usize..)?;
            let bindings =
                [self.queue.bind((position + after.into()).0), self.log.at(offset.plus(after))];
            bindings.into_iter().find_map(|binding| Header::parse(bytes, binding))
        };
        let size = header(0)?.size_bytes();
        header(size).filter(|_| !rest[..size as usize / 8].contains(&self.vacant)).map(|_| size)
    }

    /// An entry is bound to its position or, once the logger has reached it, to its offset.
    fn parse<'a>(
        &self,
        bytes: &'a [u8],
        position: Position,
        offset: Offset,
        needs_offset: bool,
    ) -> Option<RawEntry<'a>> {
        let parse =
            |binding| Header::parse(bytes, binding).and_then(|_| RawEntry::parse(bytes, binding));
        parse(self.queue.bind(position.0))
            .filter(|entry| !needs_offset || parcel::is_parcel(&entry.header))
            .or_else(|| parse(self.log.at(offset)))
    }
}

impl Salvage {
    /// `offset` is the one that the logger gave, or would have given, the first record. Returns
    /// false if the queue ends in a hole.
    pub(super) fn walk(&mut self, walk: &Walk, mut offset: Offset) -> bool {
        let ring = std::mem::take(&mut self.ring);
        let (mut position, mut limit) = (self.start, self.start + 8 * ring.len() as u64);
        let mut flaws = Flaws::default();
        // Past a hole in the round, `offset` is a guess, which only an entry bound to it confirms.
        let (mut is_guessing, mut is_overtaken) = (false, false);
        while position < limit {
            let is_in_round = position < walk.bookmark.until_position;
            let is_written = is_in_round && offset < walk.end;
            // A lost Dumpable leaves the guess too low, so that unwritten entries pass for written.
            let has_missed_end = position == walk.bookmark.until_position
                && is_guessing
                && (offset..walk.bookmark.until).contains(&walk.end);
            if has_missed_end && self.is_copy {
                is_overtaken = true;
                break;
            } else if has_missed_end {
                self.add_gap(Position(position.0 - 1), self.hole());
            }
            let rest = &ring[(position - self.start) as usize / 8..];
            let needs_offset = is_guessing && is_in_round;
            let (size, entry) = match FirstWord::read(rest[0], position, walk.vacant) {
                FirstWord::Abandoned(size) => (size, None),
                FirstWord::Claimed(size) if !is_in_round => {
                    let is_watched = position == walk.bookmark.until_position;
                    let overtaking = if is_watched { walk.bookmark.overtaking } else { position };
                    match walk.pages {
                        Pages::Current => {}
                        Pages::Unproven => flaws.suspect(overtaking),
                        Pages::AfterRestart => limit = limit.min(overtaking),
                    }
                    (size, None)
                }
                FirstWord::Committed(_)
                    if let Some(entry) =
                        walk.parse(rest.as_bytes(), position, offset, needs_offset) =>
                {
                    (entry.header.size_bytes().into(), Some(entry))
                }
                _ if walk.pages == Pages::AfterRestart => break,
                FirstWord::Committed(_)
                    if self.is_copy
                        && !is_written
                        && let Some(size) = walk.spoilt(rest, position, offset) =>
                {
                    self.unreadable_bytes += u64::from(size);
                    self.add_gap(position, Gap::new(GapCause::Damaged));
                    offset = offset.plus(size);
                    (size.into(), None)
                }
                _ if self.is_copy && !is_written && !walk.is_unused(rest, position) => {
                    is_overtaken = true;
                    break;
                }
                _ => {
                    is_guessing = true;
                    // A flaw among written entries loses nothing.
                    if !is_written {
                        flaws.note(walk, rest[0], position);
                        if self.is_copy && walk.is_at_seam(position) {
                            flaws.suspect(position);
                        }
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
                    self.add_hole(hole);
                }
                if may_be_lost && walk.pages == Pages::Unproven {
                    flaws.suspect(position);
                }
                offset = offset.plus(self.take(entry, position, is_written));
            }
            position = position + size;
        }
        self.ring = ring;
        match flaws.hole {
            Some(hole) if flaws.has_junk && walk.pages == Pages::Current => self.add_hole(hole),
            Some(_) => return false,
            None => {}
        }
        !is_overtaken
    }

    /// Notes a record unless it is written, and returns the bytes that it takes in a part.
    fn take(&mut self, entry: RawEntry<'_>, position: Position, is_written: bool) -> u32 {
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

    fn add_hole(&mut self, hole: Range<Position>) {
        self.unreadable_bytes += hole.end - hole.start;
        self.add_gap(hole.start, self.hole());
    }
}

fn is_loan(entry: RawEntry<'_>) -> bool {
    entry.header.kind == PARCEL && parcel::entry_of(entry.payload).is_some()
}

/// What a walk has passed since the last entry.
#[derive(Default)]
struct Flaws {
    /// Where records have been, and now are none.
    hole: Option<Range<Position>>,
    has_junk: bool,
    /// Entries from this position on may follow one that is missing.
    suspect_from: Option<Position>,
}

impl Flaws {
    /// Takes in a word that begins no record.
    fn note(&mut self, walk: &Walk, word: u64, position: Position) {
        let is_in_round = position < walk.bookmark.until_position;
        if word == walk.vacant && !is_in_round && position >= walk.seen {
            // Its producer may have died before it could announce its claim.
            if walk.pages == Pages::Unproven {
                self.suspect(position);
            }
            return;
        }
        self.hole.get_or_insert(position..position).end = position + 8;
        self.has_junk |= is_in_round || word != walk.vacant && word != 0;
    }

    fn suspect(&mut self, from: Position) {
        self.suspect_from = Some(self.suspect_from.map_or(from, |earlier| earlier.min(from)));
    }

    /// The hole, or the possible one, that the entry at `position` is the first to follow.
    fn take_before(&mut self, position: Position) -> Option<Range<Position>> {
        let is_suspect = self.suspect_from.take_if(|from| *from <= position).is_some();
        self.has_junk = false;
        self.hole
            .take()
            .or(is_suspect.then_some(Position(position.0.saturating_sub(1))).map(|at| at..at))
    }
}
