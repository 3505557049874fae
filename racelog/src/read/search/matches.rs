//! Merges the logs of a search by time.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::num::NonZero;
use std::thread;
use std::time::Duration;

use super::chunks::Allowance;
use super::lane::{Head, Lane};
use super::{Search, Sieve, StateMatches, invalid};
use crate::read::follow::wait_for_any;
use crate::read::watch::Watch;
use crate::{Item, Offset, Result};

const MOST_THREADS: usize = 8;
/// For the matches of a piece: of all logs together, and the range for each.
const HELD_BYTES: usize = 16 << 20;
const LEAST_HELD_BYTES: usize = 256 << 10;
const MOST_HELD_BYTES: usize = 2 << 20;

/// Lends out what a [`Search`] finds.
///
/// Of the logs' next entries the earliest comes first, and of equal ones that of the first log. So each log keeps its own
/// order, and a batch stays together. A gap comes as soon as its log reaches it.
pub struct Matches {
    search: Search,
    lanes: Vec<Lane>,
    /// The lanes whose heads have not been lent.
    turns: BinaryHeap<Reverse<MergeTurn>>,
    /// The lanes that must move on before the next item is chosen.
    behind: Vec<usize>,
    is_plain: bool,
    is_backwards: bool,
    /// How many entries are still wanted, once the batch of the last has ended.
    wanted: u64,
    is_in_batch: bool,
    watch: Option<Watch>,
}

/// The least goes next.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct MergeTurn {
    /// `None` for a gap. Backwards, both numbers have their bits inverted.
    time_and_lane: Option<(i64, usize)>,
    lane: usize,
}

impl Matches {
    pub(super) fn forwards(search: &Search, sieves: Vec<Sieve>) -> Result<Self> {
        Self::new(search, sieves, false)
    }

    pub(super) fn backwards(search: &Search, sieves: Vec<Sieve>) -> Result<Self> {
        Ok(Self { wanted: search.last.unwrap_or(u64::MAX), ..Self::new(search, sieves, true)? })
    }

    fn new(search: &Search, sieves: Vec<Sieve>, is_backwards: bool) -> Result<Self> {
        let logs = sieves.len();
        let processors = || thread::available_parallelism().map_or(1, NonZero::get);
        let threads = search.threads.unwrap_or_else(|| {
            Some(processors()).filter(|&it| it > 1).unwrap_or(0).min(MOST_THREADS)
        });
        let held_bytes = (HELD_BYTES / logs.max(1)).clamp(LEAST_HELD_BYTES, MOST_HELD_BYTES);
        let allowance = Allowance { threads: threads / logs.max(1), held_bytes };
        let lane = |sieve| Lane::new(sieve, is_backwards, logs > 1, allowance);
        let lanes = sieves.into_iter().map(lane).collect::<Result<Vec<_>>>()?;
        Ok(Self {
            search: search.clone(),
            is_plain: matches!(&*lanes, [only] if only.is_plain()),
            lanes,
            turns: BinaryHeap::new(),
            behind: (0..logs).rev().collect(),
            is_backwards,
            wanted: u64::MAX,
            is_in_batch: false,
            watch: None,
        })
    }

    /// Has each sieve begin where its share of the last matches does.
    pub(super) fn find_starts(search: &Search, sieves: &mut [Sieve]) -> Result<()> {
        let mut sieves: Vec<_> = sieves.iter_mut().filter(|sieve| !sieve.is_resumed).collect();
        let mut matches =
            Self::backwards(search, sieves.iter().map(|sieve| (**sieve).clone()).collect())?;
        let mut starts = vec![None; sieves.len()];
        while let Some((lane, _)) = matches.next()? {
            starts[lane] = Some(matches.lanes[lane].start_of_head());
        }
        for (sieve, start) in sieves.iter_mut().zip(starts) {
            sieve.skips_to = start.unwrap_or(sieve.query.reach.end(&sieve.log.file));
            match start {
                // All matches are wanted, so nothing is cut off.
                _ if matches.wanted > 0 => {}
                Some(start) => sieve.query.from = Some(start),
                None => sieve.query.tail = Some(0),
            }
        }
        Ok(())
    }

    /// The next entry or gap, and the number of its log. `None` is the end for now; see [`wait`](Self::wait).
    #[allow(clippy::should_implement_trait, reason = "it lends, which an Iterator cannot")]
    #[inline(always)]
    pub fn next(&mut self) -> Result<Option<(usize, Item<'_>)>> {
        if self.is_plain {
            return Ok(self.lanes[0].reader.next()?.map(|item| (0, item)));
        }
        self.next_in_turn()
    }

    fn next_in_turn(&mut self) -> Result<Option<(usize, Item<'_>)>> {
        if self.wanted == 0 && !self.is_in_batch {
            return Ok(None);
        }
        let Some(lane) = self.choose()? else { return Ok(None) };
        let item = self.lanes[lane].head();
        if let Some(Item::Entry(entry)) = item {
            (self.wanted, self.is_in_batch) = (self.wanted.saturating_sub(1), !entry.ends_batch());
        }
        Ok(item.map(|item| (lane, item)))
    }

    #[inline]
    fn choose(&mut self) -> Result<Option<usize>> {
        if let [only] = &mut *self.lanes {
            return Ok(only.advance(&self.search)?.map(|_| 0));
        }
        while let Some(&lane) = self.behind.last() {
            let turn = self.lanes[lane].advance(&self.search)?.map(|head| match head {
                Head::Gap => None,
                Head::Entry(time) if self.is_backwards => Some((!time.0, !lane)),
                Head::Entry(time) => Some((time.0, lane)),
            });
            self.turns.extend(turn.map(|time_and_lane| Reverse(MergeTurn { time_and_lane, lane })));
            self.behind.pop();
        }
        self.behind.extend(self.turns.pop().map(|Reverse(turn)| turn.lane));
        Ok(self.behind.last().copied())
    }

    /// Sleeps until one of the logs has grown, as [`Reader::wait`](crate::Reader::wait) does. What the logs have got
    /// meanwhile is merged. No entry waits for an idle log, so one that is written late comes late.
    pub fn wait(&mut self, timeout: Duration) -> Result<bool> {
        if self.is_backwards {
            return Err(invalid("a search that goes backwards cannot follow".into()));
        }
        if !self.turns.is_empty() || self.lanes.iter().any(Lane::has_chunks) {
            return Ok(true);
        }
        self.behind = (0..self.lanes.len()).rev().collect();
        let mut readers: Vec<_> = self.lanes.iter_mut().map(|lane| &mut lane.reader).collect();
        if readers.iter().any(|reader| !reader.is_gone) {
            readers.retain(|reader| !reader.is_gone);
        }
        wait_for_any(&mut readers, &mut self.watch, timeout).inspect_err(|_| self.watch = None)
    }

    /// Whether any of the logs has not been removed. One that has makes [`wait`](Self::wait) fail once, with
    /// [`ErrorKind::NotALog`](crate::ErrorKind::NotALog), and the next call follows the others.
    pub fn has_logs(&self) -> bool {
        self.lanes.iter().any(|lane| !lane.reader.is_gone)
    }

    /// Where to go on in one of the logs, after all that has been lent going forwards: commit it to a cursor. In the middle
    /// of a batch it is the batch's start.
    pub fn position(&self, log: usize) -> Offset {
        match self.turns.iter().any(|Reverse(turn)| turn.lane == log) {
            true => self.lanes[log].start_of_head(),
            false => self.lanes[log].end_of_head(),
        }
    }

    /// What the search means in one of the logs.
    pub fn sieve(&self, log: usize) -> &Sieve {
        &self.lanes[log].sieve
    }

    /// What matches of one log's state, just before the first entry of a search that goes forwards.
    pub fn state_at_start(&self, log: usize) -> Result<StateMatches> {
        let sieve = self.sieve(log).clone();
        Ok(StateMatches::new(sieve.log.state_at_start(&sieve.query)?, sieve, &self.search))
    }
}
