//! Lets the state at a time use snapshots that were taken after an entry with a later stamp.
//!
//! Such a snapshot is wrong for that time only in the keys whose last entry is one of those *late*
//! ones. So a replay that has passed the late entries can leap to the last snapshot before the next
//! of them, and keep its own answers for just those keys.

use std::{collections::HashMap, ops::Range};

use race_index::Positioner;
use race_logfile::{RawItem, Survey, TimeSpan, base::Base};
use race_snapshot::{Keys, Selection, Whole, restore};

use super::{Scan, Wanted, bytes_between, replay::newest};
use crate::{Offset, Result, Time, Type};

/// Restoring a key costs about as much as replaying this much of the log.
const BYTES_PER_KEY: u64 = 64;

/// From a place that has no late entry between it and the snapshot's cut.
pub struct Leap {
    pub from: Offset,
    whole: Whole,
}

/// The last late entry of a key.
struct LateEntry {
    offset: Offset,
    is_delete: bool,
}

/// Finds and takes the leaps of one replay.
pub struct Leaps<'a> {
    log: &'a Survey,
    selection: Selection<'a>,
    positioner: Positioner,
    late: HashMap<(Type, Vec<u8>), LateEntry>,
    /// `late` has the late entries before this.
    known_until: Offset,
}

impl<'a> Leaps<'a> {
    /// For a replay whose keys rest on no late entry before `start`.
    pub fn new(log: &'a Survey, selection: &Selection<'a>, start: Offset) -> Result<Self> {
        let (selection, positioner) = (*selection, Positioner::of(log)?);
        Ok(Self { log, selection, positioner, late: HashMap::new(), known_until: start })
    }

    /// The first leap within `range` that saves more than it costs, with about so many keys.
    pub fn next(&mut self, range: Range<Offset>, keys: u64) -> Result<Option<Leap>> {
        let (until, mut at, before) =
            (self.selection.until, range.start, range.end.min(self.log.end()));
        loop {
            let from =
                self.positioner.next_range(at, |block| block.keyed_times.first <= until).start;
            if from >= before {
                return Ok(None);
            }
            let late = self.positioner.next_range(from, |block| block.keyed_times.last > until);
            let limit = late.start.min(before);
            if from < limit
                && let Some(link) = self.positioner.snapshot_before(limit)
                && (from..limit).contains(&link)
                && let Ok(whole) = newest(&mut self.log.reader(), link)?
            {
                let cost = bytes_between(self.log, self.known_until, from)
                    .saturating_add(BYTES_PER_KEY.saturating_mul(keys));
                if from < whole.cut && bytes_between(self.log, from, whole.cut) > cost {
                    return Ok(Some(Leap { from, whole }));
                }
            }
            at = late.end;
        }
    }

    /// Takes `keys` from the start of `leap` to its end, and returns how far they have got.
    pub fn take(&mut self, leap: Leap, keys: &mut Keys, base: Option<&mut Base>) -> Result<Offset> {
        if !self.find_late_entries(leap.from, base.as_deref().cloned())? {
            return Ok(leap.from);
        }
        // The base's late entries count here, as they did for the writer of the snapshot.
        let restored = restore(&mut self.log.reader(), base, Some(&leap.whole), &self.any_time())?;
        let Ok(mut next) = restored else { return Ok(leap.from) };
        for ((kind, key), late) in &self.late {
            let own = keys.latest(*kind, key);
            match next.latest(*kind, key) {
                Some(offset) if offset < leap.from => next.set_latest(*kind, key, own),
                // Nothing tells whether a later delete, which would count, has followed this one.
                None if late.is_delete && own.is_some_and(|own| own < late.offset) => {
                    return Ok(leap.from);
                }
                _ => {}
            }
        }
        keys.doubt().into_iter().for_each(|doubt| next.cast_doubt(doubt));
        *keys = next;
        Ok(leap.whole.cut)
    }

    fn any_time(&self) -> Selection<'a> {
        Selection { until: Time::MAX, ..self.selection }
    }

    /// False if damage may have hidden some.
    fn find_late_entries(&mut self, before: Offset, base: Option<Base>) -> Result<bool> {
        let span = TimeSpan { first: Time(self.selection.until.0 + 1), last: Time::MAX };
        let any_time = self.any_time();
        let mut scan = Scan::new(self.log, Wanted::KeyedStamps(span));
        scan.chain.parts.skip_payloads();
        scan.chain.read_base(base);
        scan.seek(self.known_until..before);
        while let Some(item) = scan.next()? {
            match item {
                RawItem::Entry(offset, entry) => {
                    if let Some(key) = entry.key.filter(|_| entry.header.changes_state())
                        && entry.header.time >= span.first
                        && any_time.has(entry)
                    {
                        let late = LateEntry { offset, is_delete: entry.header.is_delete() };
                        self.late.insert((entry.header.kind, key.into()), late);
                    }
                }
                RawItem::Gap(_) => return Ok(false),
            }
        }
        self.known_until = before;
        Ok(true)
    }
}
