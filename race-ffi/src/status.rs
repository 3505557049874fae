//! Status codes, and which error of the engine gets which.

use std::ffi::{CStr, c_char};

use racelog::{AppendError, ErrorKind};

/// The outcome of a call: `RACE_OK`, or one of the codes that follow it. Later versions may add codes.
pub type race_status = i32;

/// Done.
pub const RACE_OK: race_status = 0;
/// A reader has nothing more for now.
pub const RACE_END: race_status = 1;
/// Entries are missing at this place. `race_reader_gap` describes them, and reading can go on.
pub const RACE_GAP: race_status = 2;
/// An argument is NULL or out of range.
pub const RACE_INVALID_ARGUMENT: race_status = 3;
/// An option is unknown, or its value is bad.
pub const RACE_INVALID_OPTION: race_status = 4;
/// A payload, key, array or batch is above its limit.
pub const RACE_TOO_LARGE: race_status = 5;
/// A discardable entry was dropped under load. Readers see a gap.
pub const RACE_DISCARDED: race_status = 6;
/// The queue is full, and this call may not wait.
pub const RACE_FULL: race_status = 7;
/// A wait ran out.
pub const RACE_TIMED_OUT: race_status = 8;
/// Logging has stopped: the queue strategy chose so, the log was deleted, or RACE met a fault.
pub const RACE_STOPPED: race_status = 9;
/// The logger has been shut down.
pub const RACE_CLOSED: race_status = 10;
/// The logger was opened by the process that this one was forked from.
pub const RACE_FORKED: race_status = 11;
/// A callback may not wait for the logger that is calling it.
pub const RACE_IN_CALLBACK: race_status = 12;
/// The system reported an error.
pub const RACE_IO: race_status = 13;
/// The disk is full.
pub const RACE_DISK_FULL: race_status = 14;
/// The log has another writer, or the cursor another holder.
pub const RACE_LOCKED: race_status = 15;
/// The directory holds no log.
pub const RACE_NOT_A_LOG: race_status = 16;
/// The log was written in a newer format.
pub const RACE_NEWER_FORMAT: race_status = 17;
/// The log is damaged.
pub const RACE_DAMAGED: race_status = 18;
/// Retention has removed what was asked for.
pub const RACE_EXPIRED: race_status = 19;
/// The logger did not take the request.
pub const RACE_REFUSED: race_status = 20;
/// For your callbacks to return, to end a recovery.
pub const RACE_CANCELLED: race_status = 21;
/// A bug in RACE.
pub const RACE_INTERNAL: race_status = 22;

/// A status in words, without the details that `race_last_error` has. The text is static, and the
/// call is async-signal-safe.
#[unsafe(no_mangle)]
pub extern "C" fn race_status_message(status: race_status) -> *const c_char {
    message(status).as_ptr()
}

/// The version of the library, such as "0.2.0".
#[unsafe(no_mangle)]
pub extern "C" fn race_version() -> *const c_char {
    concat!(env!("CARGO_PKG_VERSION"), "\0").as_ptr().cast()
}

pub(crate) fn message(status: race_status) -> &'static CStr {
    match status {
        RACE_OK => c"no error",
        RACE_END => c"there is nothing more to read for now",
        RACE_GAP => c"entries are missing here",
        RACE_INVALID_ARGUMENT => c"an argument is NULL or out of range",
        RACE_INVALID_OPTION => c"an option is unknown or has a bad value",
        RACE_TOO_LARGE => c"a payload, key, array or batch is too large",
        RACE_DISCARDED => c"the entry was discarded under load",
        RACE_FULL => c"the queue is full",
        RACE_TIMED_OUT => c"the wait timed out",
        RACE_STOPPED => c"the logging has stopped",
        RACE_CLOSED => c"the logger is closed",
        RACE_FORKED => c"the logger belongs to the process that this one was forked from",
        RACE_IN_CALLBACK => c"a callback may not wait for its own logger",
        RACE_IO => c"input or output failed",
        RACE_DISK_FULL => c"the disk is full",
        RACE_LOCKED => c"another holder has the lock",
        RACE_NOT_A_LOG => c"the directory holds no log",
        RACE_NEWER_FORMAT => c"the log was written in a newer format",
        RACE_DAMAGED => c"the log is damaged",
        RACE_EXPIRED => c"retention has removed that part of the log",
        RACE_REFUSED => c"the logger did not take the request",
        RACE_CANCELLED => c"a callback cancelled the call",
        RACE_INTERNAL => c"internal error in RACE",
        _ => c"unknown status",
    }
}

pub(crate) fn of_kind(kind: ErrorKind) -> race_status {
    match kind {
        ErrorKind::Io => RACE_IO,
        ErrorKind::DiskFull => RACE_DISK_FULL,
        ErrorKind::Locked => RACE_LOCKED,
        ErrorKind::NotALog => RACE_NOT_A_LOG,
        ErrorKind::NewerFormat => RACE_NEWER_FORMAT,
        ErrorKind::Damaged => RACE_DAMAGED,
        ErrorKind::Expired => RACE_EXPIRED,
        ErrorKind::InvalidOption => RACE_INVALID_OPTION,
        ErrorKind::InvalidArgument => RACE_INVALID_ARGUMENT,
        ErrorKind::TimedOut => RACE_TIMED_OUT,
        ErrorKind::Closed => RACE_CLOSED,
        ErrorKind::Forked => RACE_FORKED,
        ErrorKind::InCallback => RACE_IN_CALLBACK,
        ErrorKind::Refused => RACE_REFUSED,
        ErrorKind::Missed => RACE_GAP,
    }
}

pub(crate) fn of_append(error: AppendError) -> race_status {
    match error {
        AppendError::Discarded => RACE_DISCARDED,
        AppendError::Full => RACE_FULL,
        AppendError::TimedOut => RACE_TIMED_OUT,
        AppendError::Disk(errno) => match std::io::Error::from_raw_os_error(errno).kind() {
            std::io::ErrorKind::StorageFull | std::io::ErrorKind::QuotaExceeded => RACE_DISK_FULL,
            _ => RACE_IO,
        },
        AppendError::Stopped => RACE_STOPPED,
        AppendError::Closed => RACE_CLOSED,
        AppendError::Forked => RACE_FORKED,
        AppendError::PayloadTooLarge
        | AppendError::KeyTooLong
        | AppendError::TooLargeForQueue
        | AppendError::BatchTooLarge { .. } => RACE_TOO_LARGE,
        AppendError::ReservedType | AppendError::KeyMisfit => RACE_INVALID_ARGUMENT,
    }
}
