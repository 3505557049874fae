//! Works out the keyed state at a moment: the best snapshot before it, then the entries after
//! that snapshot's cut.

use race_index::Positioner;
use race_logfile::base::Base;
use race_logfile::{RawReader, Step, Survey, TimeSpan};
use race_snapshot::{BrokenLink, Keys, Selection, Whole, restore};

use super::{Scan, Wanted};
use crate::{Error, ErrorKind, Gap, GapCause, Offset, Result, Time};

pub struct Replayed {
    pub keys: Keys,
    /// The log, starting where `base` ends.
    pub log: Survey,
    pub base: Option<Base>,
    /// The whole snapshot that the replay started from.
    pub snapshot: Option<Offset>,
    /// The gaps in a dead writer's queue, which have no offsets for `keys` to hold.
    pub queued_gaps: Vec<Gap>,
}

/// The state that the selected entries before `before` leave.
pub fn replay(mut log: Survey, before: Offset, selection: &Selection<'_>) -> Result<Replayed> {
    // Each round begins at a later start than the last, and none begins beyond `before`.
    loop {
        let mut base = log.open_base()?;
        check_retained(&log, before.min(log.end()), selection.until)?;
        let (mut keys, snapshot, cut) =
            best_snapshot(&log, base.as_mut(), before.min(log.end()), selection)?;
        let span = TimeSpan { first: Time::MIN, last: selection.until };
        let mut scan = Scan::new(&log, Wanted::KeyedStamps(span));
        scan.seek(cut..before);
        let mut queued_gaps = Vec::new();
        let is_overtaken = loop {
            match scan.advance()? {
                Step::Entry if selection.has(scan.chain.entry()) => {
                    keys.observe(scan.chain.offset(), scan.chain.entry());
                }
                Step::Gap(gap) if gap.from.is_none() => queued_gaps.push(gap),
                Step::Gap(gap) if gap.cause == GapCause::Expired => break true,
                Step::Gap(gap) if scan.chain.parts.may_have_changed_state(&gap) => {
                    keys.cast_doubt([gap.from, gap.to].map(Option::unwrap_or_default));
                }
                Step::End => break false,
                _ => {}
            }
        };
        if !is_overtaken {
            return Ok(Replayed { keys, log, base, snapshot, queued_gaps });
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

/// The keys, the offset and the cut of the newest snapshot that is sound and holds no entry that
/// does not count. Failing that, the keys at the start of the log.
fn best_snapshot(
    log: &Survey,
    mut base: Option<&mut Base>,
    before: Offset,
    selection: &Selection<'_>,
) -> Result<(Keys, Option<Offset>, Offset)> {
    let mut positioner = Positioner::of(log);
    let mut limit = before;
    if selection.until < log.base().latest_kept {
        limit = Offset::ZERO;
    } else if selection.until < Time::MAX {
        let too_late =
            positioner.next_range(log.start(), |block| block.keyed_times.last > selection.until);
        limit = limit.min(too_late.start);
    }
    let mut reader = log.reader();
    loop {
        let link =
            positioner.snapshot_before(limit).filter(|&link| log.start() <= link && link < limit);
        let found = match link.map(|link| newest(&mut reader, link)).transpose()? {
            Some(Err(BrokenLink(offset))) => {
                limit = offset;
                continue;
            }
            found => found.and_then(Result::ok).filter(|whole| whole.cut >= log.start()),
        };
        let cut = found.as_ref().map_or(log.start(), |whole| whole.cut);
        match restore(&mut reader, base.as_deref_mut(), found.as_ref(), selection)? {
            Ok(keys) => return Ok((keys, link, cut)),
            Err(BrokenLink(offset)) => limit = offset,
        }
    }
}

/// The whole snapshot at `link`, or the one with a newer cut that it overtook.
pub(super) fn newest(reader: &mut RawReader, link: Offset) -> Result<Result<Whole, BrokenLink>> {
    let Some(whole) = Whole::read(reader, link)? else { return Ok(Err(BrokenLink(link))) };
    let newer = whole.newer.map_or(Ok(None), |newer| Whole::read(reader, newer))?;
    Ok(Ok(newer.unwrap_or(whole)))
}
