//! What the base notes of entries that were gone before they expired, and when it may forget them.

use race_index::Positioner;
use race_logfile::{RawItem, RawReader, Survey, TimeSpan, base::BaseHeader};
use race_snapshot::{Keys, Selection, Whole, restore};

use crate::{Gap, Offset, Result, Time};

/// Notes the gap that `reader` has just met, in a part that ended at `part_end`. Returns whether
/// it may have changed the state. Of parts that were moved away, the index still knows that.
pub fn note_gap(
    header: &mut BaseHeader,
    reader: &RawReader,
    gap: &Gap,
    part_end: Time,
) -> Result<bool> {
    let range = gap.from.zip(gap.to).map(|(from, to)| from..to);
    let mut index = Positioner::of(reader.log())?;
    let known = range.and_then(|range| index.summary(range));
    let (times, keyed_times) =
        known.map_or((TimeSpan::ALL, TimeSpan::ALL), |block| (block.times, block.keyed_times));
    // Without this bound, every later query would be told of what has expired.
    header.times.cover(if times == TimeSpan::ALL {
        TimeSpan { last: part_end, ..times }
    } else {
        times
    });
    header.entries_end = reader.position();
    header.note_keyless();
    Ok(keyed_times != TimeSpan::EMPTY && reader.may_have_changed_state(gap))
}

/// Lifts the base's doubt if the snapshot at `link` shows that the loss no longer matters: its
/// writer saw the lost entries, and yet it agrees with those that are left. `header` is that of the
/// base once the snapshot's part has expired.
pub fn review(header: &mut BaseHeader, log: &Survey, link: Option<Offset>) -> Result<()> {
    // The states beyond the horizon may need lost versions of keys that are right by now.
    let can_lift = header.doubt[1] != Offset::ZERO && header.latest_kept <= header.horizon;
    let Some(link) = link.filter(|_| can_lift) else { return Ok(()) };
    let mut log = log.clone();
    let (mut base, mut reader) = (log.open_base()?, log.reader());
    let whole = Whole::read(&mut reader, link)?;
    let Some(whole) = whole.filter(|whole| whole.cut >= header.doubt[1].max(log.start())) else {
        return Ok(());
    };
    // This reads no more than the part has, and nearly always settles that the doubt must stay.
    let witness = restore(&mut reader, None, Some(&whole), &Selection::ALL)?;
    let Some(witness) = witness.ok().filter(|keys| keys.doubt().is_none()) else { return Ok(()) };
    let Ok(mut left) = restore(&mut reader, base.as_mut(), None, &Selection::ALL)? else {
        return Ok(());
    };
    reader.seek(log.start()..whole.cut);
    while let Some(item) = reader.next()? {
        if let RawItem::Entry(offset, entry) = item {
            left.observe(offset, entry);
        }
    }
    if Keys::agree(&left, &witness) {
        // A consumer may still hold a key whose delete was lost.
        header.deletes_from = header.deletes_from.max(header.doubt[1]);
        header.doubt = [Offset::ZERO; 2];
    }
    Ok(())
}
