//! The matches of one log, a piece at a time, forwards or backwards. Threads sift the pieces that are to come.

use std::collections::VecDeque;
use std::ops::Range;

use super::cutter::Cutter;
use super::held::{Held, HeldItem};
use super::sifter::{Sifted, Sifter, SifterThread};
use super::{Search, Sieve};
use crate::{Item, Offset, Query, Reader, Result, Time};

/// Pieces begin small, so that the first matches come at once, and grow while their matches are few.
const LEAST_PIECE_BYTES: u32 = 128 << 10;
const MOST_PIECE_BYTES: u32 = 8 << 20;
/// A short search is over before threads would pay.
const PIECES_WITHOUT_THREADS: usize = 4;
const PIECES_A_THREAD: usize = 2;

/// What one log of a search may use.
#[derive(Clone, Copy)]
pub struct Allowance {
    pub threads: usize,
    /// For the matches of one piece.
    pub held_bytes: usize,
}

pub struct Chunks {
    /// Where the search begins in the log.
    first: Offset,
    is_backwards: bool,
    allowance: Allowance,
    cutter: Cutter,
    piece_bytes: u32,
    pieces: usize,
    own: Sifter,
    threads: Vec<SifterThread>,
    /// The pieces that the threads have been given, each with its thread.
    asked: VecDeque<(Range<Offset>, usize)>,
    /// Pieces that come before those, last first.
    rest: Vec<Range<Offset>>,
    /// How far the log has been read forwards.
    pub reached: Offset,
    /// Backwards: a gap at the start of the last piece, which may have begun in the piece before.
    open_gap: Option<HeldItem>,
    /// Backwards: some offsets, each with the latest stamp of the matches up to it. Both rise.
    peaks: Vec<(Offset, Time)>,
}

impl Chunks {
    pub fn new(
        sieve: &Sieve,
        range: Range<Offset>,
        is_backwards: bool,
        allowance: Allowance,
    ) -> Result<Self> {
        Ok(Self {
            first: range.start,
            is_backwards,
            allowance,
            piece_bytes: LEAST_PIECE_BYTES,
            pieces: 0,
            own: Sifter::new(sieve, range.start, allowance.held_bytes, is_backwards),
            threads: Vec::new(),
            asked: VecDeque::new(),
            rest: Vec::new(),
            reached: range.start,
            open_gap: None,
            peaks: Vec::new(),
            cutter: Cutter::new(&sieve.log.file, sieve.query.wanted(), range)?,
        })
    }

    /// The next piece's items, in the search's direction. After an error, the same piece comes again.
    pub fn next(
        &mut self,
        search: &Search,
        sieve: &mut Sieve,
        is_merged: bool,
    ) -> Result<Option<Held>> {
        search.check_in()?;
        let Some((piece, mut sifted)) = self.sift(sieve) else { return Ok(None) };
        if is_merged && self.is_backwards {
            sifted = sifted.and_then(|mut sifted| self.order(&mut sifted, sieve).map(|()| sifted));
        }
        let Sifted { mut held, range, rest } = sifted.inspect_err(|_| self.rest.push(piece))?;
        if held.size_bytes() < self.allowance.held_bytes / 4 && rest.is_empty() {
            self.piece_bytes = MOST_PIECE_BYTES.min(2 * self.piece_bytes);
        } else if held.size_bytes() > self.allowance.held_bytes / 2 || !rest.is_empty() {
            self.piece_bytes = LEAST_PIECE_BYTES.max(self.piece_bytes / 2);
        }
        self.rest.extend(rest);

        // Damage that lies across a cut is met from both sides. The earlier piece has all of it.
        if self.is_backwards {
            held.items.extend(self.open_gap.take().filter(|gap| gap.resume >= range.end));
            let may_be_cut = |item: &HeldItem| {
                item.gap().is_some_and(|gap| gap.to.is_some() && gap.from == Some(range.start))
            };
            let is_open = range.start > self.first && held.items.first().is_some_and(may_be_cut);
            held.reverse();
            self.open_gap = held.items.pop_if(|_| is_open);
        } else {
            let is_known = |item: &HeldItem| {
                item.gap().and_then(|gap| gap.to).is_some_and(|to| to <= self.reached)
            };
            if range.start < self.reached && held.items.first().is_some_and(is_known) {
                held.items.remove(0);
            }
            self.reached = self.reached.max(range.end);
        }
        Ok(Some(held))
    }

    fn sift(&mut self, sieve: &Sieve) -> Option<(Range<Offset>, Result<Sifted>)> {
        if self.pieces == PIECES_WITHOUT_THREADS && self.threads.is_empty() {
            let Allowance { threads, held_bytes } = self.allowance;
            let sifter = |_| Sifter::new(sieve, self.first, held_bytes, self.is_backwards);
            self.threads = (0..threads).map(sifter).map_while(SifterThread::spawn).collect();
        }
        while self.asked.len() < PIECES_A_THREAD * self.threads.len()
            && let Some(piece) = self.cut()
        {
            let thread = self.pieces % self.threads.len();
            self.threads[thread].ask(piece.clone());
            self.asked.push_back((piece, thread));
        }
        if self.rest.is_empty()
            && let Some((piece, thread)) = self.asked.pop_front()
        {
            return Some((piece, self.threads[thread].answer()));
        }
        let piece = self.rest.pop().or_else(|| self.cut())?;
        Some((piece.clone(), self.own.sift(piece)))
    }

    fn cut(&mut self) -> Option<Range<Offset>> {
        let cut = if self.is_backwards { Cutter::cut_last } else { Cutter::cut_first };
        cut(&mut self.cutter, self.piece_bytes).inspect(|_| self.pieces += 1)
    }

    /// Going forwards, a merge in effect sorts each entry by the latest stamp that its log has had so far. Backwards it
    /// must do the same, to give the same order where stamps do not rise.
    fn order(&mut self, sifted: &mut Sifted, sieve: &mut Sieve) -> Result<()> {
        let Some(first) = sifted.held.items.iter().find(|item| item.gap().is_none()) else {
            return Ok(());
        };
        let mut latest = self.latest_before(sifted.range.start, first.order, sieve)?;
        for item in &mut sifted.held.items {
            latest = latest.max(item.order);
            item.order = latest;
        }
        Ok(())
    }

    /// The latest stamp of the matches before `end`, or any up to `floor` if it is no later than that.
    fn latest_before(&mut self, end: Offset, floor: Time, sieve: &mut Sieve) -> Result<Time> {
        self.peaks.truncate(self.peaks.partition_point(|(at, _)| *at < end));
        let (mut noted, mut latest) = self.peaks.last().copied().unwrap_or((self.first, Time::MIN));
        // The index passes over all that is earlier. Without one, the peaks save reading it again.
        let since = if self.cutter.has_index() { latest.max(floor) } else { latest };
        let since = sieve.query.since.max(Some(Time(since.0.saturating_add(1))));
        let mut reader =
            Reader::new(&sieve.log, &Query { since, ..sieve.query.clone() }, noted, end);
        while let Some(item) = reader.next_where(|entry| sieve.passes(entry))? {
            let Item::Entry(entry) = item else { continue };
            latest = latest.max(entry.time());
            if entry.batch_offset > noted.plus(LEAST_PIECE_BYTES) {
                noted = entry.batch_offset;
                self.peaks.push((noted, latest));
            }
        }
        Ok(latest)
    }
}
