//! A logger's life: open, wait for it, ask after it, close.

use std::ffi::c_char;
use std::mem::MaybeUninit;
use std::ops::Deref;
use std::sync::atomic::AtomicU8;
use std::time::Duration;

use racelog::{Logger, Ticket};

use crate::args::{self, required};
use crate::growable::{Growable, OutStruct};
use crate::guard::{Failure, guard};
use crate::options::race_options;
use crate::status::{RACE_REFUSED, race_status};

/// The writer of a log.
pub struct race_logger(pub(crate) GatedLogger);

/// A logger behind what every statement reads of it: `race_front_` in race/site.h.
#[repr(C)]
pub(crate) struct GatedLogger {
    floors: *const AtomicU8,
    pid: u32,
    logger: Logger,
}

const _: () = assert!(std::mem::offset_of!(race_logger, 0.floors) == 0);

impl Deref for GatedLogger {
    type Target = Logger;

    #[inline(always)]
    fn deref(&self) -> &Logger {
        &self.logger
    }
}

/// Stands for an accepted entry, in `race_wait_written`, `race_wait_durable` and `race_wait_cursor`.
pub type race_ticket = u64;

/// What a logger has done since it was opened.
#[repr(C)]
pub struct race_counters {
    /// Set by `RACE_INIT`.
    pub size: usize,
    /// Entries that were taken.
    pub accepted: u64,
    /// Entries in the kernel's hands.
    pub written: u64,
    /// Entries on the disk.
    pub durable: u64,
    /// Discardable entries that were dropped.
    pub discarded: u64,
    /// Entries whose append failed otherwise.
    pub refused: u64,
    /// How full the queue is now.
    pub queue_bytes: u64,
    /// The size of the queue.
    pub queue_capacity_bytes: u64,
    /// Bytes held by reference now.
    pub reference_bytes: u64,
    /// The number of the last snapshot that was begun.
    pub snapshots_begun: u64,
    /// The highest number up to which no snapshot is outstanding.
    pub snapshots_settled: u64,
}

/// What `race_open` found.
#[repr(C)]
pub struct race_opening {
    /// Set by `RACE_INIT`.
    pub size: usize,
    /// Nonzero if the log is new, or was closed by its last writer.
    pub clean: u64,
    /// Entries that were taken over from a dead writer's queue.
    pub recovered_entries: u64,
    /// Bytes that a dead writer left behind and that could not be read.
    pub unreadable_bytes: u64,
}

// SAFETY: words that start with the size.
unsafe impl Growable for race_counters {}
// SAFETY: words that start with the size.
unsafe impl Growable for race_opening {}

/// Opens the log in `dir` for writing, and creates it if need be. A log has one writer: a second
/// gets `RACE_LOCKED`, and the first one's pid in the message.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn race_open(
    dir: *const c_char,
    options_or_null: Option<&race_options>,
    out: Option<&mut MaybeUninit<Box<race_logger>>>,
) -> race_status {
    guard(|| {
        // SAFETY: race.h asks for a C string.
        let dir = unsafe { args::dir(dir) }?;
        let out = required("out", out)?;
        let logger = match options_or_null {
            Some(options) => options.0.open(dir),
            None => Logger::open(dir),
        }?;
        let floors = logger.floors().as_ptr();
        out.write(Box::new(race_logger(GatedLogger { floors, pid: std::process::id(), logger })));
        Ok(())
    })
}

/// Waits until all that was appended before is in the kernel's hands.
#[unsafe(no_mangle)]
pub extern "C" fn race_flush(logger: Option<&race_logger>) -> race_status {
    guard(|| Ok(required("logger", logger)?.0.flush()?))
}

/// Waits until all that was appended before is on the disk.
#[unsafe(no_mangle)]
pub extern "C" fn race_sync(logger: Option<&race_logger>) -> race_status {
    guard(|| Ok(required("logger", logger)?.0.sync()?))
}

/// Waits until one entry is in the kernel's hands.
#[unsafe(no_mangle)]
pub extern "C" fn race_wait_written(
    logger: Option<&race_logger>,
    ticket: race_ticket,
) -> race_status {
    guard(|| Ok(required("logger", logger)?.0.wait_written(Ticket::from_bits(ticket))?))
}

/// Waits until one entry is on the disk. Threads that wait together share one `fdatasync`.
#[unsafe(no_mangle)]
pub extern "C" fn race_wait_durable(
    logger: Option<&race_logger>,
    ticket: race_ticket,
) -> race_status {
    guard(|| Ok(required("logger", logger)?.0.wait_durable(Ticket::from_bits(ticket))?))
}

/// Waits until the cursor `name` has passed one entry: that of `race mirror --cursor`, of `race ship`
/// or of any other consumer. It asks for the sync that they need. `RACE_GAP` says that the cursor
/// passed the entry without delivering it. A negative `timeout_ns` sets no limit, and with 0 it
/// only looks. After `RACE_TIMED_OUT` the entry may still arrive.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn race_wait_cursor(
    logger: Option<&race_logger>,
    name: *const c_char,
    ticket: race_ticket,
    timeout_ns: i64,
) -> race_status {
    guard(|| {
        // SAFETY: race.h asks for a C string.
        let name = unsafe { args::text("name", name) }?;
        let timeout = u64::try_from(timeout_ns).map_or(Duration::MAX, Duration::from_nanos);
        Ok(required("logger", logger)?.0.wait_cursor(name, Ticket::from_bits(ticket), timeout)?)
    })
}

/// Syncs and closes the log, but keeps the handle: threads that go on appending get `RACE_CLOSED`.
/// This is the call for an exit handler. If it fails, so does every later shutdown or close.
#[unsafe(no_mangle)]
pub extern "C" fn race_shutdown(logger: Option<&race_logger>) -> race_status {
    guard(|| Ok(required("logger", logger)?.0.close()?))
}

/// Syncs and closes the log, and frees the handle, which no other thread may be using.
/// The handle is gone after every status but `RACE_IN_CALLBACK`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn race_close(logger: *mut race_logger) -> race_status {
    guard(|| {
        // Not a Box yet: callbacks may use the handle while the queue drains.
        // SAFETY: race.h asks for a handle.
        let handle = &required("logger", unsafe { logger.as_ref() })?.0;
        let closed = handle.close();
        // Otherwise a callback may still use it, or its descriptors' numbers be a forked child's own.
        if handle.has_ended() {
            // SAFETY: `race_open` boxed it, and the caller gives it up.
            drop(unsafe { Box::from_raw(logger) });
        }
        Ok(closed?)
    })
}

/// Reads the counters.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn race_get_counters(
    logger: Option<&race_logger>,
    out: *mut race_counters,
) -> race_status {
    guard(|| {
        let logger = &required("logger", logger)?.0;
        let (counters, snapshots) = (logger.counters(), logger.snapshot_progress());
        // SAFETY: race.h asks for RACE_INIT.
        unsafe { OutStruct::new(out) }?.fill(race_counters {
            size: size_of::<race_counters>(),
            accepted: counters.accepted,
            written: counters.written,
            durable: counters.durable,
            discarded: counters.discarded,
            refused: counters.refused,
            queue_bytes: counters.queue_bytes,
            queue_capacity_bytes: counters.queue_capacity_bytes,
            reference_bytes: counters.reference_bytes,
            snapshots_begun: snapshots.begun,
            snapshots_settled: snapshots.settled,
        });
        Ok(())
    })
}

/// Tells how the last writer left the log.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn race_get_opening(
    logger: Option<&race_logger>,
    out: *mut race_opening,
) -> race_status {
    guard(|| {
        let opening = required("logger", logger)?.0.opening();
        // SAFETY: race.h asks for RACE_INIT.
        unsafe { OutStruct::new(out) }?.fill(race_opening {
            size: size_of::<race_opening>(),
            clean: opening.clean.into(),
            recovered_entries: opening.recovered_entries,
            unreadable_bytes: opening.unreadable_bytes,
        });
        Ok(())
    })
}

/// Returns what has gone wrong for good, if anything has: a sync failed, or the log's files were
/// deleted or cut. It never waits, so a health check may call it. A close reports the same.
#[unsafe(no_mangle)]
pub extern "C" fn race_check_failure(logger: Option<&race_logger>) -> race_status {
    guard(|| Ok(required("logger", logger)?.0.failure().map_or(Ok(()), Err)?))
}

/// Returns `RACE_REFUSED`, with the reason as the last error, while retention keeps more than
/// its options ask for.
#[unsafe(no_mangle)]
pub extern "C" fn race_check_retention(logger: Option<&race_logger>) -> race_status {
    guard(|| match required("logger", logger)?.0.retention_problem() {
        Some(problem) => Err(Failure::Described(RACE_REFUSED, problem)),
        None => Ok(()),
    })
}
