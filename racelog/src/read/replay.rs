//! Works out the keyed state at a moment: the best snapshot before it, then the entries after
//! that snapshot's cut.

use std::ops::Range;

use race_index::{Block, Positioner};
use race_logfile::base::Base;
use race_logfile::{RawReader, Step, Survey, TimeSpan};
use race_snapshot::{BrokenLink, Keys, Layers, Selection, Whole};

use super::{Scan, Wanted, leap::Leaps};
use crate::{Error, ErrorKind, Gap, GapCause, Offset, Result, Time, Type};

pub struct Replayed {
    pub keys: Keys,
    /// The snapshot beneath `keys`, if it has not been read into them.
    unread: Option<Layers>,
    /// The log, starting where `base` ends.
    pub log: Survey,
    pub base: Option<Base>,
    /// The whole snapshot that the replay started from.
    pub snapshot: Option<Offset>,
    /// The gaps in a dead writer's queue, which have no offsets for `keys` to hold.
    pub queued_gaps: Vec<Gap>,
}

/// The state that the selected entries before `before` leave.
pub fn replay(log: Survey, before: Offset, selection: &Selection<'_>) -> Result<Replayed> {
    Replayed::new(log, before, selection, false)
}

/// The offsets in that state, in no order: of the live entries, and of the gaps of crashes.
/// This is faster than [`replay`], since it needs no table of the snapshot's keys.
pub fn live_offsets(
    log: &Survey,
    before: Offset,
    selection: &Selection<'_>,
) -> Result<(Replayed, [Vec<Offset>; 2])> {
    let mut replayed = Replayed::new(log.clone(), before, selection, selection.key.is_none())?;
    if let Some(layers) = replayed.unread.take() {
        let mut offsets = [Vec::new(), Vec::new()];
        let keep = |kind, offset| offsets[usize::from(kind == Type::GAP)].push(offset);
        if layers.visit_live(&replayed.keys, &replayed.log, keep)?.is_ok() {
            return Ok((replayed, offsets));
        }
        // Reading the runs first finds the damaged one in time to use an older snapshot.
        replayed = replay(log.clone(), before, selection)?;
    }
    let live = replayed.keys.live().map(|(_, offset)| offset).collect();
    let crashes = replayed.keys.crashes().collect();
    Ok((replayed, [live, crashes]))
}

impl Replayed {
    fn new(
        mut log: Survey,
        before: Offset,
        selection: &Selection<'_>,
        mut leaves_unread: bool,
    ) -> Result<Self> {
        // A round is repeated if retention overtakes it, and once for a leap, which needs tables.
        loop {
            let mut base = log.open_base()?;
            if let Err(expired) = check_retained(&log, before.min(log.end()), selection.until) {
                (log, base) = log.unfolded(before)?.ok_or(expired)?;
                check_retained(&log, before.min(log.end()), selection.until)?;
            }
            let (mut this, cut) =
                Self::from_snapshot(&log, base, before, selection, leaves_unread)?;
            if this.replay_and_leap(&log, cut..before, selection)? {
                return Ok(this);
            }
            leaves_unread = false;
        }
    }

    /// The keys at the cut of the newest snapshot that is sound and holds no entry that does not
    /// count, and that cut. Failing that, the keys at the start of the log.
    fn from_snapshot(
        log: &Survey,
        mut base: Option<Base>,
        before: Offset,
        selection: &Selection<'_>,
        leaves_unread: bool,
    ) -> Result<(Self, Offset)> {
        let mut positioner = Positioner::of(log)?;
        let mut limit = before.min(log.end());
        if selection.until < log.base().latest_kept {
            limit = Offset::ZERO;
        } else if selection.until < Time::MAX {
            let is_late = |block: &Block| block.keyed_times.last > selection.until;
            limit = limit.min(positioner.next_range(log.start(), is_late).start);
        }
        let mut reader = log.reader();
        loop {
            let snapshot = positioner
                .snapshot_before(limit)
                .filter(|link| (log.start()..limit).contains(link));
            let whole = match snapshot.map(|link| newest(&mut reader, link)).transpose()? {
                Some(Err(BrokenLink(offset))) => {
                    limit = offset;
                    continue;
                }
                found => found.and_then(Result::ok).filter(|whole| whole.cut >= log.start()),
            };
            let restored =
                match Layers::find(&mut reader, base.as_mut(), whole.as_ref(), selection)? {
                    Ok(layers) if leaves_unread && whole.is_some() => {
                        Ok((layers.blank_top(), Some(layers)))
                    }
                    Ok(layers) => {
                        layers.into_keys(&mut reader, selection)?.map(|keys| (keys, None))
                    }
                    Err(broken) => Err(broken),
                };
            match restored {
                Ok((keys, unread)) => {
                    let this = Self {
                        keys,
                        unread,
                        log: log.clone(),
                        base,
                        snapshot,
                        queued_gaps: Vec::new(),
                    };
                    return Ok((this, whole.map_or(log.start(), |whole| whole.cut)));
                }
                Err(BrokenLink(offset)) => limit = offset,
            }
        }
    }

    /// False if the replay must begin again.
    fn replay_and_leap(
        &mut self,
        log: &Survey,
        range: Range<Offset>,
        selection: &Selection<'_>,
    ) -> Result<bool> {
        let mut at = range.start;
        if selection.until < Time::MAX {
            let is_base_late = selection.until < log.base().latest_kept;
            let mut leaps =
                Leaps::new(log, selection, if is_base_late { Offset::ZERO } else { at })?;
            let unread_keys = self.unread.as_ref().map_or(0, Layers::count);
            while let Some(leap) = leaps.next(at..range.end, unread_keys.max(self.keys.count()))? {
                let from = leap.from;
                if self.unread.is_some() || !self.replay(at..from, selection)? {
                    return Ok(false);
                }
                at = leaps.take(leap, &mut self.keys, self.base.as_mut())?;
                if at == from {
                    break;
                }
            }
        }
        self.replay(at..range.end, selection)
    }

    /// False if retention has overtaken it.
    fn replay(&mut self, range: Range<Offset>, selection: &Selection<'_>) -> Result<bool> {
        let span = TimeSpan { first: Time::MIN, last: selection.until };
        let mut scan = Scan::new(&self.log, Wanted::KeyedStamps(span));
        scan.chain.parts.skip_payloads();
        scan.seek(range);
        loop {
            match scan.advance()? {
                Step::Entry if selection.has(scan.chain.entry()) => {
                    self.keys.observe(scan.chain.offset(), scan.chain.entry());
                }
                Step::Gap(gap) if gap.from.is_none() => self.queued_gaps.push(gap),
                Step::Gap(gap) if gap.cause == GapCause::Expired => return Ok(false),
                Step::Gap(gap) if scan.chain.parts.may_have_changed_state(&gap) => {
                    self.keys.cast_doubt([gap.from, gap.to].map(Option::unwrap_or_default));
                }
                Step::End => return Ok(true),
                _ => {}
            }
        }
    }
}

fn check_retained(log: &Survey, before: Offset, until: Time) -> Result<()> {
    let (start, horizon) = (log.start(), log.base().horizon);
    let what = if before < start {
        format!("from offset {start} on")
    } else if until < horizon {
        format!("from the horizon on, which is {horizon}")
    } else {
        return Ok(());
    };
    let path = log.dir().path().display();
    Err(Error::new(
        ErrorKind::Expired,
        format!("that state has expired: {path} has the state {what}"),
    ))
}

/// The whole snapshot at `link`, or the one with a newer cut that it overtook.
pub(super) fn newest(reader: &mut RawReader, link: Offset) -> Result<Result<Whole, BrokenLink>> {
    let Some(whole) = Whole::read(reader, link)? else { return Ok(Err(BrokenLink(link))) };
    let newer = whole.newer.map_or(Ok(None), |newer| Whole::read(reader, newer))?;
    Ok(Ok(newer.unwrap_or(whole)))
}
