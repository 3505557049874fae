//! Lines of a program's log, which is what the ACE backend records.

use std::ffi::{CStr, c_char};

use racelog::schema::{Level, Message};

use crate::args;
use crate::draft::{begin, race_draft};
use crate::growable::{self, Growable};
use crate::guard::{Failure, guard_hot};
use crate::logger::race_logger;
use crate::status::race_status;

/// How grave a message is: one of syslog's and ACE's levels, the `RACE_LEVEL_` constants.
pub type race_level = u32;

/// Level: a step of the program.
pub const RACE_LEVEL_TRACE: race_level = 0;
/// Level: for debugging.
pub const RACE_LEVEL_DEBUG: race_level = 1;
/// Level: for information.
pub const RACE_LEVEL_INFO: race_level = 2;
/// Level: normal, but worth a look.
pub const RACE_LEVEL_NOTICE: race_level = 3;
/// Level: a warning.
pub const RACE_LEVEL_WARNING: race_level = 4;
/// Level: an error.
pub const RACE_LEVEL_ERROR: race_level = 5;
/// Level: a critical condition.
pub const RACE_LEVEL_CRITICAL: race_level = 6;
/// Level: somebody must act now.
pub const RACE_LEVEL_ALERT: race_level = 7;
/// Level: the system is unusable.
pub const RACE_LEVEL_EMERGENCY: race_level = 8;
/// Level: the program starts.
pub const RACE_LEVEL_STARTUP: race_level = 9;
/// Level: the program ends.
pub const RACE_LEVEL_SHUTDOWN: race_level = 10;

/// A line of a program's log.
#[repr(C)]
pub struct race_message {
    /// Set by `RACE_INIT`.
    pub size: usize,
    /// The process that wrote it.
    pub pid: u32,
    /// The thread that wrote it.
    pub thread: u32,
    /// How grave it is.
    pub level: race_level,
    /// The part of the program that it comes from, as a C string; or NULL.
    pub category: *const c_char,
    /// What it says.
    pub text: *const c_char,
    /// The length of `text`.
    pub text_len: usize,
}

// SAFETY: integers and pointers that start with the size.
unsafe impl Growable for race_message {}

/// Appends a message. Declare its type with `RACE_ENCODING_MESSAGE`, and `race cat` prints it as a log line.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn race_append_message(
    logger: Option<&race_logger>,
    draft: *const race_draft,
    message: *const race_message,
) -> race_status {
    guard_hot(|| {
        // SAFETY: the conventions of race.h.
        let (entry, given) =
            unsafe { (begin(logger, draft)?, growable::read("message", message)?) };
        if given.level > RACE_LEVEL_SHUTDOWN {
            return Err(Failure::Invalid("message.level", "is unknown"));
        }
        let message = Message {
            pid: given.pid,
            thread: given.thread,
            level: Level(given.level as u8),
            // SAFETY: race.h asks for a C string.
            category: unsafe { args::optional_string(given.category) }.map_or(&[], CStr::to_bytes),
            // SAFETY: race.h asks for true lengths.
            text: unsafe { args::payload(given.text.cast(), given.text_len) }?,
        };
        let header =
            message.header().ok_or(Failure::TooLarge("message.category", u16::MAX.into()))?;
        entry.gather(&[&header, message.category, message.text])?;
        Ok(())
    })
}
