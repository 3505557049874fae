//! Finds out whether a window that begins at a time leaves out a put or a delete that it needs.
//!
//! Of a key's entries the last in the log counts, and stamps need not rise. So one that is stamped
//! before the window can overrule one within it, and one that has expired can be stamped within it.

use std::collections::HashMap;
use std::ops::{ControlFlow, Range};

use race_logfile::{RawEntry, Step, Survey, TimeSpan};

use super::{Scan, Wanted, edges::just_before};
use crate::{Filter, Gap, GapCause, Offset, Query, Result, Time};

/// The place of such an entry, if the window follows the state just before `since`.
pub fn left_out_by_time(log: &Survey, query: &Query) -> Result<Option<Gap>> {
    let (filter, window, start) = (&query.filter, query.span(), log.start());
    let from = if log.base().latest_kept >= window.first { Offset::ZERO } else { start };
    let first = visit(log, filter, window, from..Offset::MAX, |at, _| ControlFlow::Break(at))?;
    let Some(first) = first else { return Ok(None) };
    if first < start {
        return Ok(Some(gap(first)));
    }

    let key = |entry: RawEntry<'_>| (entry.header.kind, entry.key.map(Vec::from));
    let mut left_out = HashMap::new();
    visit(log, filter, before(window.first), first..Offset::MAX, |at, entry| {
        left_out.insert(key(entry), at);
        ControlFlow::Continue(())
    })?;
    let last = left_out.values().copied().max().unwrap_or(first);
    let overruling = visit(log, filter, window, first..last, |at, entry| {
        let later = left_out.get(&key(entry)).filter(|&&later| later > at);
        later.map_or(ControlFlow::Continue(()), |&later| ControlFlow::Break(later))
    })?;
    Ok(overruling.map(gap))
}

/// The same if it follows the state at the offset `first`. Then it needs every later one.
pub fn left_out_from(log: &Survey, query: &Query, first: Offset) -> Result<Option<Gap>> {
    let Some(since) = query.since else { return Ok(None) };
    let rest = first..Offset::MAX;
    Ok(visit(log, &query.filter, before(since), rest, |at, _| ControlFlow::Break(at))?.map(gap))
}

fn before(time: Time) -> TimeSpan {
    TimeSpan { first: Time::MIN, last: just_before(time) }
}

fn gap(at: Offset) -> Gap {
    Gap::between(GapCause::Absent, at, at.plus(8))
}

/// Shows `look` the puts and deletes in `range` that are stamped within `span`, each with the offset of
/// its batch, until it breaks.
fn visit(
    log: &Survey,
    filter: &Filter,
    span: TimeSpan,
    range: Range<Offset>,
    mut look: impl FnMut(Offset, RawEntry<'_>) -> ControlFlow<Offset>,
) -> Result<Option<Offset>> {
    let (mut scan, selection) =
        (Scan::new(log, Wanted::KeyedStamps(span)), filter.selection(span.last));
    scan.chain.parts.skip_payloads();
    if range.start < log.start() {
        scan.chain.read_base(log.clone().open_base()?);
    }
    scan.seek(range);
    loop {
        match scan.advance()? {
            Step::End => return Ok(None),
            Step::Entry
                if let entry = scan.chain.entry()
                    && entry.header.changes_state()
                    && entry.header.time >= span.first
                    && selection.has(entry)
                    && let ControlFlow::Break(found) = look(scan.chain.batch_offset(), entry) =>
            {
                return Ok(Some(found));
            }
            _ => {}
        }
    }
}
