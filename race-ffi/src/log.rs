//! A log for reading, and the questions that can be put to it.

use std::ffi::{c_char, c_void};
use std::mem::MaybeUninit;

use racelog::{At, Filter, Log, Offset, Query, Reach, Time, Type};

use crate::args::{self, required};
use crate::draft::race_time;
use crate::dumpable::race_offset;
use crate::growable::{self, Growable, OutStruct};
use crate::guard::{CallResult, Failure, free, guard};
use crate::reader::{ReaderSource, race_reader};
use crate::status::{RACE_DAMAGED, race_status};

/// A log as it was when it was opened for reading. Readers and cursors may outlive it.
pub struct race_log(pub(crate) Log);

/// How far a reader goes.
pub type race_reach = u32;

/// Reach: everything, even the entries that a dead writer left in its queue, which have no offset yet.
pub const RACE_REACH_ALL: race_reach = 0;
/// Reach: what has been written. This is for followers and cursors.
pub const RACE_REACH_WRITTEN: race_reach = 1;
/// Reach: what is on the disk.
pub const RACE_REACH_DURABLE: race_reach = 2;

/// Which entries to read. The defaults select them all.
#[repr(C)]
pub struct race_query {
    /// Set by `RACE_INIT`.
    pub size: usize,
    /// Only these types; all, if there are none.
    pub types: *const u32,
    /// The length of `types`.
    pub type_count: usize,
    /// Only this key, unless NULL.
    pub key: *const c_void,
    /// The length of `key`.
    pub key_len: usize,
    /// Only entries of this time or later, unless NULL.
    pub since: *const race_time,
    /// Only entries of this time or earlier, unless NULL.
    pub until: *const race_time,
    /// Only the last so many, unless NULL.
    pub tail: *const u64,
    /// Start at this offset, unless 0.
    pub from: race_offset,
    /// How far to go.
    pub reach: race_reach,
    /// Must be 0.
    pub reserved: u32,
}

/// The extent of a log.
#[repr(C)]
pub struct race_log_info {
    /// Set by `RACE_INIT`.
    pub size: usize,
    /// The log's random id.
    pub id: [u8; 16],
    /// Where it starts, after what has expired.
    pub start: race_offset,
    /// Where it ends.
    pub end: race_offset,
    /// How far it is known to be on the disk.
    pub durable: race_offset,
    /// The earliest time whose state is known; `INT64_MIN` if nothing has expired.
    pub horizon: race_time,
    /// The pid of its writer, or 0 if it has none. For a writer in another pid namespace it is
    /// `INT32_MAX`, which no process has.
    pub writer: i64,
}

// SAFETY: integers and pointers that start with the size.
unsafe impl Growable for race_query {}
// SAFETY: integers that start with the size.
unsafe impl Growable for race_log_info {}

/// # Safety
/// `query` is NULL, or keeps to the conventions of race.h.
unsafe fn read_query(query: *const race_query) -> CallResult<Query> {
    // SAFETY: the caller's promise.
    unsafe {
        let query = growable::read_or_default("query", query)?;
        let types = args::array("types", query.types, query.type_count)?;
        let key = args::optional_key(query.key, query.key_len)?;
        Ok(Query {
            filter: Filter {
                types: types.iter().copied().map(Type).collect(),
                key: key.map(Vec::from),
            },
            since: query.since.as_ref().copied().map(Time),
            until: query.until.as_ref().copied().map(Time),
            tail: query.tail.as_ref().copied(),
            from: (query.from != 0).then(|| Offset::from_bits(query.from)),
            reach: match (query.reach, query.reserved) {
                (RACE_REACH_ALL, 0) => Reach::All,
                (RACE_REACH_WRITTEN, 0) => Reach::Written,
                (RACE_REACH_DURABLE, 0) => Reach::Durable,
                _ => {
                    return Err(Failure::Invalid(
                        "query",
                        "has an unknown `reach`, or `reserved` is not 0",
                    ));
                }
            },
        })
    }
}

/// The common part of the calls that make a reader.
///
/// # Safety
/// As for [`read_query`].
unsafe fn open_reader(
    log: Option<&race_log>,
    query: *const race_query,
    out: Option<&mut MaybeUninit<Box<race_reader>>>,
    open: impl FnOnce(&Log, &Query) -> CallResult<ReaderSource>,
) -> race_status {
    guard(|| {
        let (log, out) = (required("log", log)?, required("out", out)?);
        // SAFETY: the caller's promise.
        let query = unsafe { read_query(query) }?;
        out.write(Box::new(race_reader::new(open(&log.0, &query)?)));
        Ok(())
    })
}

fn state(log: &Log, at: At, query: &Query) -> CallResult<ReaderSource> {
    match query {
        Query { filter, since: None, until: None, from: None, tail: None, reach: Reach::All } => {
            Ok(ReaderSource::State(Box::new(log.state(at, filter)?)))
        }
        _ => Err(Failure::Invalid(
            "query",
            "may set only `types` and `key` when it asks for a state",
        )),
    }
}

/// Opens the log in `dir` for reading. It takes no lock, and a writer may be running.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn race_log_open(
    dir: *const c_char,
    out: Option<&mut MaybeUninit<Box<race_log>>>,
) -> race_status {
    guard(|| {
        // SAFETY: race.h asks for a C string.
        let dir = unsafe { args::dir(dir) }?;
        required("out", out)?.write(Box::new(race_log(Log::open(dir)?)));
        Ok(())
    })
}

/// Frees a log.
#[unsafe(no_mangle)]
pub extern "C" fn race_log_free(log: Option<Box<race_log>>) {
    free(log);
}

/// Tells the extent of a log.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn race_log_get_info(
    log: Option<&race_log>,
    out: *mut race_log_info,
) -> race_status {
    guard(|| {
        let log = &required("log", log)?.0;
        // SAFETY: race.h asks for RACE_INIT.
        unsafe { OutStruct::new(out) }?.fill(race_log_info {
            size: size_of::<race_log_info>(),
            id: log.id().0,
            start: log.start().to_bits(),
            end: log.end().to_bits(),
            durable: log.durable().to_bits(),
            horizon: log.horizon().unwrap_or(Time::MIN).0,
            writer: log
                .writer()
                .map_or(0, |pid| if pid == 0 { i32::MAX.into() } else { pid.into() }),
        });
        Ok(())
    })
}

/// Checks every entry and snapshot. After `RACE_DAMAGED` the last error names the first damage.
#[unsafe(no_mangle)]
pub extern "C" fn race_log_verify(log: Option<&race_log>) -> race_status {
    guard(|| match required("log", log)?.0.verify(|_, _| ())?.damage.into_iter().next() {
        Some(damage) => Err(Failure::Described(RACE_DAMAGED, damage)),
        None => Ok(()),
    })
}

/// Reads entries in log order.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn race_log_read(
    log: Option<&race_log>,
    query_or_null: *const race_query,
    out: Option<&mut MaybeUninit<Box<race_reader>>>,
) -> race_status {
    // SAFETY: the conventions of race.h.
    unsafe {
        open_reader(log, query_or_null, out, |log, query| {
            Ok(ReaderSource::Range(Box::new(log.read(query)?)))
        })
    }
}

/// Reads the state at the end of the log: the last entry of each live key, in log order.
/// The query may select types and a key.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn race_log_state(
    log: Option<&race_log>,
    query_or_null: *const race_query,
    out: Option<&mut MaybeUninit<Box<race_reader>>>,
) -> race_status {
    // SAFETY: the conventions of race.h.
    unsafe { open_reader(log, query_or_null, out, |log, query| state(log, At::End, query)) }
}

/// Like `race_log_state`, of the entries stamped `time` or earlier. Before the horizon it
/// returns `RACE_EXPIRED`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn race_log_state_at_time(
    log: Option<&race_log>,
    time: race_time,
    query_or_null: *const race_query,
    out: Option<&mut MaybeUninit<Box<race_reader>>>,
) -> race_status {
    // SAFETY: the conventions of race.h.
    unsafe {
        open_reader(log, query_or_null, out, |log, query| state(log, At::Time(Time(time)), query))
    }
}

/// Like `race_log_state`, of the entries up to and including the one at `offset`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn race_log_state_at_offset(
    log: Option<&race_log>,
    offset: race_offset,
    query_or_null: *const race_query,
    out: Option<&mut MaybeUninit<Box<race_reader>>>,
) -> race_status {
    let at = At::Offset(Offset::from_bits(offset));
    // SAFETY: the conventions of race.h.
    unsafe { open_reader(log, query_or_null, out, |log, query| state(log, at, query)) }
}

/// Reads the state just before the entries that `race_log_read` gives for the same query.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn race_log_state_before(
    log: Option<&race_log>,
    query_or_null: *const race_query,
    out: Option<&mut MaybeUninit<Box<race_reader>>>,
) -> race_status {
    let open =
        |log: &Log, query: &Query| Ok(ReaderSource::State(Box::new(log.state_at_start(query)?)));
    // SAFETY: the conventions of race.h.
    unsafe { open_reader(log, query_or_null, out, open) }
}
