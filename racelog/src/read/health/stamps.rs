//! The stamps at two places of a log, from a few MiB at most, and without the index.

use race_logfile::{PART_HEADER_BYTES, Step, Survey};

use crate::{GapCause, Offset, Result, Time};

/// The search for the last entry goes back by this much, and then twice as far each time.
const FIRST_STEP_BYTES: u32 = 8 << 10;
const MOST_STEPS: u32 = 9;
/// How much of snapshots and declarations the search for the next entry passes over.
const MOST_SKIPPED_BYTES: u64 = 4 << 20;

/// `None` if the application's last entry is not near the end.
pub fn of_last_entry(log: &Survey) -> Result<Option<Time>> {
    let (mut reader, mut until) = (log.reader(), log.end());
    for step in 0..MOST_STEPS {
        if until.byte <= PART_HEADER_BYTES {
            let Some(header) = log.part_header(until.part)? else { break };
            until = header.previous_end;
        }
        // Where no entry begins, the reader reports a gap and finds the next one.
        let byte = until.byte.saturating_sub(FIRST_STEP_BYTES << step).max(PART_HEADER_BYTES);
        let (from, mut last) = (Offset::new(until.part, byte), None);
        reader.seek(from..until);
        loop {
            match reader.advance()? {
                Step::Entry if !reader.header().kind.is_own() => last = Some(reader.header().time),
                Step::End => break,
                _ => {}
            }
        }
        if last.is_some() {
            return Ok(last);
        }
        until = from;
    }
    Ok(None)
}

/// The stamp of the application's first entry from `from` on, and whether parts with earlier ones
/// are gone. A long snapshot stands in for whatever follows it.
pub fn of_next_entry(log: &Survey, from: Offset) -> Result<(Option<Time>, bool)> {
    let (mut reader, mut skipped_bytes, mut has_missed) = (log.reader(), 0, false);
    reader.seek(from..Offset::MAX);
    loop {
        match reader.advance()? {
            Step::Entry => {
                let header = reader.header();
                skipped_bytes += u64::from(header.size_bytes());
                if !header.kind.is_own() || skipped_bytes > MOST_SKIPPED_BYTES {
                    return Ok((Some(header.time), has_missed));
                }
            }
            Step::Gap(gap) => {
                has_missed |= match gap.cause {
                    GapCause::Expired => gap.from < Some(reader.log().base().entries_end),
                    cause => matches!(cause, GapCause::MissingPart | GapCause::ForeignPart),
                }
            }
            Step::End => return Ok((None, has_missed)),
        }
    }
}
