//! Getting an application's state back, through a table of C functions.

use std::ffi::c_void;
use std::mem::MaybeUninit;

use racelog::{Entry, Error, ErrorKind, Gap, GapCause, Semantic, Type};

use crate::args::required;
use crate::growable::{self, Growable};
use crate::guard::{CallResult, Failure, guard};
use crate::item::{race_entry, race_gap};
use crate::log::race_log;
use crate::reader::{ReaderSource, race_reader};
use crate::status::{RACE_OK, race_status};

/// What a recovery calls, on your thread. Each function returns `RACE_OK` to go on; any other
/// status ends the recovery, which returns it. Pointers are valid during the call.
#[repr(C)]
pub struct race_semantic {
    /// Set by `RACE_INIT`.
    pub size: usize,
    /// Passed to each function.
    pub context: *mut c_void,
    /// Takes an entry.
    pub entry:
        Option<unsafe extern "C" fn(context: *mut c_void, entry: &race_entry) -> race_status>,
    /// Takes what `race_promise_supply` was given. If NULL, the keys are taken for all your state.
    pub supplied: Option<
        unsafe extern "C" fn(
            context: *mut c_void,
            r#type: u32,
            data: *const c_void,
            len: usize,
        ) -> race_status,
    >,
    /// Takes a gap. If NULL, a gap that leaves the state wrong gives `RACE_DAMAGED` or `RACE_EXPIRED`.
    pub gap: Option<unsafe extern "C" fn(context: *mut c_void, gap: &race_gap) -> race_status>,
}

// SAFETY: pointers that start with the size.
unsafe impl Growable for race_semantic {}

struct ForeignSemantic {
    table: race_semantic,
    last_answer: race_status,
}

/// Supplies the engine's behaviour for the functions that are NULL.
struct Defaults;

impl Semantic for Defaults {
    fn entry(&mut self, _: Entry<'_>) -> racelog::Result<()> {
        Ok(())
    }
}

impl ForeignSemantic {
    fn heed(&mut self, answer: race_status) -> racelog::Result<()> {
        self.last_answer = answer;
        match answer {
            RACE_OK => Ok(()),
            _ => Err(Error::new(
                ErrorKind::Refused,
                format!("a callback ended the recovery with status {answer}"),
            )),
        }
    }
}

impl Semantic for ForeignSemantic {
    fn entry(&mut self, entry: Entry<'_>) -> racelog::Result<()> {
        let Some(call) = self.table.entry else { return Defaults.entry(entry) };
        // SAFETY: the caller's own function and context.
        self.heed(unsafe { call(self.table.context, &entry.into()) })
    }

    fn supplied(&mut self, kind: Type, data: &[u8]) -> racelog::Result<()> {
        let Some(call) = self.table.supplied else { return Defaults.supplied(kind, data) };
        // SAFETY: the caller's own function and context.
        self.heed(unsafe { call(self.table.context, kind.0, data.as_ptr().cast(), data.len()) })
    }

    fn needs_only_keys(&self) -> bool {
        self.table.supplied.is_none()
    }

    fn lacks_history(&mut self, gap: Gap) -> racelog::Result<()> {
        self.gap(gap)
    }

    fn gap(&mut self, gap: Gap) -> racelog::Result<()> {
        let Some(call) = self.table.gap else {
            if gap.cause == GapCause::Expired && !self.needs_only_keys() {
                let message =
                    format!("cannot recover: {gap}, and no supplied snapshot stands for them");
                return Err(Error::new(ErrorKind::Expired, message));
            }
            return Defaults.gap(gap);
        };
        // SAFETY: the caller's own function and context.
        self.heed(unsafe { call(self.table.context, &gap.into()) })
    }
}

/// Feeds `semantic` the newest complete snapshot (what you supplied, then its entries), and then
/// the log after its cut. With a `supplied` function and no supplied snapshot, it feeds the whole log.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn race_log_recover(
    log: Option<&race_log>,
    semantic: *const race_semantic,
) -> race_status {
    guard(|| {
        let log = &required("log", log)?.0;
        // SAFETY: the conventions of race.h.
        unsafe { feed(semantic, |semantic| log.recover(semantic).map(drop)) }
    })
}

/// Like `race_log_recover`, and gives a reader that goes on from exactly where the recovery ended.
/// A standby calls `race_reader_wait` and `race_reader_feed` on it in turn.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn race_log_recover_and_follow(
    log: Option<&race_log>,
    semantic: *const race_semantic,
    out: Option<&mut MaybeUninit<Box<race_reader>>>,
) -> race_status {
    guard(|| {
        let (log, out) = (&required("log", log)?.0, required("out", out)?);
        // SAFETY: the conventions of race.h.
        let reader = unsafe { feed(semantic, |semantic| log.recover(semantic)) }?;
        out.write(Box::new(race_reader::new(ReaderSource::Range(Box::new(reader)))));
        Ok(())
    })
}

/// Feeds `semantic` all that a reader of a range has for now. That is whole batches.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn race_reader_feed(
    reader: Option<&mut race_reader>,
    semantic: *const race_semantic,
) -> race_status {
    guard(|| {
        let reader = required("reader", reader)?.range()?;
        // SAFETY: the conventions of race.h.
        unsafe { feed(semantic, |semantic| reader.feed(semantic)) }
    })
}

/// Runs `read`. If a callback ends it, the status is that callback's.
///
/// # Safety
/// `table` keeps to the conventions of race.h.
unsafe fn feed<T>(
    table: *const race_semantic,
    read: impl FnOnce(&mut ForeignSemantic) -> racelog::Result<T>,
) -> CallResult<T> {
    // SAFETY: the caller's promise.
    let table = unsafe { growable::read("semantic", table) }?;
    required("semantic.entry", table.entry)?;
    let mut semantic = ForeignSemantic { table, last_answer: RACE_OK };
    read(&mut semantic).map_err(|error| match semantic.last_answer {
        RACE_OK => error.into(),
        answer => Failure::Described(answer, error.to_string()),
    })
}
