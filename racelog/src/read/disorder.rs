//! Finds out whether a window that begins at a time leaves out a put or a delete that it needs.
//!
//! Of a key's entries the last in the log counts, and stamps need not rise. So one that is stamped
//! before the window can overrule one within it, and one that has expired can be stamped within it.

use std::collections::HashMap;
use std::ops::{ControlFlow, Range};

use race_logfile::{RawEntry, RawItem, Survey, TimeSpan};

use super::{Scan, Wanted, edges::just_before};
use crate::{Filter, Gap, GapCause, Offset, Query, Result, Time};

/// The place of such an entry.
pub fn change_left_out(log: &Survey, query: &Query) -> Result<Option<Gap>> {
    let (filter, window, start) = (&query.filter, query.span(), log.start());
    let from = if log.base().latest_kept >= window.first { Offset::ZERO } else { start };
    let first = visit(log, filter, window, from..Offset::MAX, |at, _| ControlFlow::Break(at))?;
    let Some(first) = first else { return Ok(None) };
    let gap = |at: Offset| Gap::between(GapCause::Absent, at, at.plus(8));
    if first < start {
        return Ok(Some(gap(first)));
    }

    let key = |entry: RawEntry<'_>| (entry.header.kind, entry.key.map(Vec::from));
    let (earlier, mut left_out) =
        (TimeSpan { first: Time::MIN, last: just_before(window.first) }, HashMap::new());
    visit(log, filter, earlier, first..Offset::MAX, |at, entry| {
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

/// Shows `look` the puts and deletes in `range` that are stamped within `span`, until it breaks.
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
    while let Some(item) = scan.next()? {
        if let RawItem::Entry(at, entry) = item
            && entry.header.changes_state()
            && entry.header.time >= span.first
            && selection.has(entry)
            && let ControlFlow::Break(found) = look(at, entry)
        {
            return Ok(Some(found));
        }
    }
    Ok(None)
}
