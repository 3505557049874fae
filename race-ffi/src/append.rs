//! The everyday appends. This is the hot path: a few comparisons, and then the engine, inlined.

use std::ffi::c_void;

use racelog::Type;

use crate::args::{self, required};
use crate::guard::{guard_hot, guard_signal_safe};
use crate::logger::race_logger;
use crate::status::race_status;

/// Appends a copy of `data`. After `RACE_OK` the entry survives the death of the process.
/// `type` is yours to choose, below 2^31. On a full queue the call waits its turn, for as long as
/// the queue drains. It fails if the queue does not drain at all for "full-timeout".
#[unsafe(no_mangle)]
pub unsafe extern "C" fn race_append(
    logger: Option<&race_logger>,
    r#type: u32,
    data: *const c_void,
    len: usize,
) -> race_status {
    guard_hot(|| {
        // SAFETY: race.h asks for true lengths.
        let data = unsafe { args::payload(data, len) }?;
        required("logger", logger)?.0.append(Type(r#type), data)?;
        Ok(())
    })
}

/// Appends an entry that becomes the value of `key` in the state of `type`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn race_put(
    logger: Option<&race_logger>,
    r#type: u32,
    key: *const c_void,
    key_len: usize,
    data: *const c_void,
    len: usize,
) -> race_status {
    guard_hot(|| {
        // SAFETY: race.h asks for true lengths.
        let (key, data) = unsafe { (args::key(key, key_len)?, args::payload(data, len)?) };
        required("logger", logger)?.0.put(Type(r#type), key, data)?;
        Ok(())
    })
}

/// Appends an entry that removes `key` from the state of `type`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn race_delete(
    logger: Option<&race_logger>,
    r#type: u32,
    key: *const c_void,
    key_len: usize,
) -> race_status {
    guard_hot(|| {
        // SAFETY: race.h asks for true lengths.
        let key = unsafe { args::key(key, key_len) }?;
        required("logger", logger)?.0.delete(Type(r#type), key)?;
        Ok(())
    })
}

/// Appends a periodic collection: the entry of `type` with the empty key, which replaces the
/// one before it in the state.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn race_collect(
    logger: Option<&race_logger>,
    r#type: u32,
    data: *const c_void,
    len: usize,
) -> race_status {
    guard_hot(|| {
        // SAFETY: race.h asks for true lengths.
        let data = unsafe { args::payload(data, len) }?;
        required("logger", logger)?.0.collect(Type(r#type), data)?;
        Ok(())
    })
}

/// Like `race_append`, but returns `RACE_FULL` rather than wait. It is async-signal-safe, and so
/// does not set the last error: use `race_status_message`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn race_try_append(
    logger: Option<&race_logger>,
    r#type: u32,
    data: *const c_void,
    len: usize,
) -> race_status {
    guard_signal_safe(|| {
        // SAFETY: race.h asks for true lengths.
        let data = unsafe { args::payload(data, len) }?;
        required("logger", logger)?.0.entry(Type(r#type)).no_wait().copy(data)?;
        Ok(())
    })
}
