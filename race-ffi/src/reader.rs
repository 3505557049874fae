//! Stepping through a range or a state, and following a growing log.

use std::mem::{MaybeUninit, transmute};
use std::time::Duration;

use racelog::schema::Statement;
use racelog::{Entry, Gap, Item, Reader, State};

use crate::args::required;
use crate::dumpable::race_offset;
use crate::growable::OutStruct;
use crate::guard::{CallResult, Failure, free, guard};
use crate::item::{race_entry, race_gap};
use crate::status::{RACE_END, RACE_GAP, race_status};

/// The entries of a range or of a state, one after the other.
pub struct race_reader {
    source: ReaderSource,
    last_gap: Option<Gap>,
    /// It borrows from `source`, and is taken away before that is used again.
    last_entry: Option<Entry<'static>>,
    /// Those of the statement that was rendered last.
    texts: Vec<u8>,
}

pub(crate) enum ReaderSource {
    Range(Box<Reader>),
    State(Box<State>),
}

impl race_reader {
    pub(crate) fn new(source: ReaderSource) -> Self {
        Self { source, last_gap: None, last_entry: None, texts: Vec::new() }
    }

    /// The last entry as a statement, and room for its texts.
    pub(crate) fn statement(&mut self) -> CallResult<(Statement<'_>, &mut Vec<u8>)> {
        let statement = self.last_entry.and_then(|entry| entry.statement());
        Ok((statement.ok_or(Failure::Invalid("reader", "is not at a statement"))?, &mut self.texts))
    }

    pub(crate) fn range(&mut self) -> CallResult<&mut Reader> {
        self.last_entry = None;
        match &mut self.source {
            ReaderSource::Range(reader) => Ok(reader),
            ReaderSource::State(_) => Err(Failure::Invalid(
                "reader",
                "reads a state; this call needs one from race_log_read",
            )),
        }
    }
}

/// Gives the next entry, without copying it. `RACE_GAP` says that entries are missing here, and
/// `RACE_END` that there are no more for now. You may call again after either.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn race_reader_next(
    reader: Option<&mut race_reader>,
    out: *mut race_entry,
) -> race_status {
    guard(|| {
        let reader = required("reader", reader)?;
        // SAFETY: race.h asks for RACE_INIT.
        let out = unsafe { OutStruct::new(out) }?;
        reader.last_entry = None;
        let item = match &mut reader.source {
            ReaderSource::Range(range) => range.next(),
            ReaderSource::State(state) => state.next(),
        };
        match item? {
            Some(Item::Entry(entry)) => {
                out.fill(entry.into());
                // SAFETY: the source is boxed, and is not used while this is there.
                reader.last_entry = Some(unsafe { transmute::<Entry<'_>, Entry<'static>>(entry) });
                Ok(())
            }
            Some(Item::Gap(gap)) => {
                reader.last_gap = Some(gap);
                Err(Failure::Described(RACE_GAP, gap.to_string()))
            }
            None => Err(Failure::Plain(RACE_END)),
        }
    })
}

/// Describes the gap that `race_reader_next` met last.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn race_reader_gap(
    reader: Option<&mut race_reader>,
    out: *mut race_gap,
) -> race_status {
    guard(|| {
        // SAFETY: race.h asks for RACE_INIT.
        let (reader, out) = (required("reader", reader)?, unsafe { OutStruct::new(out) }?);
        out.fill(reader.last_gap.ok_or(Failure::Invalid("reader", "has met no gap"))?.into());
        Ok(())
    })
}

/// Follows the log: sleeps until there is more to read. It returns `RACE_END` if the timeout or
/// a signal comes first. The query's `reach` must be `RACE_REACH_WRITTEN` or `RACE_REACH_DURABLE`.
#[unsafe(no_mangle)]
pub extern "C" fn race_reader_wait(
    reader: Option<&mut race_reader>,
    timeout_ms: u32,
) -> race_status {
    guard(|| {
        let more =
            required("reader", reader)?.range()?.wait(Duration::from_millis(timeout_ms.into()))?;
        if more { Ok(()) } else { Err(Failure::Plain(RACE_END)) }
    })
}

/// Tells where to resume after what has been read: for `race_cursor_commit`, or a query's `from`.
/// In the middle of a batch that is the batch's start.
#[unsafe(no_mangle)]
pub extern "C" fn race_reader_position(
    reader: Option<&mut race_reader>,
    out: Option<&mut MaybeUninit<race_offset>>,
) -> race_status {
    guard(|| {
        required("out", out)?.write(required("reader", reader)?.range()?.position().to_bits());
        Ok(())
    })
}

/// Frees a reader.
#[unsafe(no_mangle)]
pub extern "C" fn race_reader_free(reader: Option<Box<race_reader>>) {
    free(reader);
}
