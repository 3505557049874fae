//! Entries that are appended as one.

use std::ffi::c_void;
use std::mem::MaybeUninit;

use racelog::{Batch, Time, Type};

use crate::args::{self, required};
use crate::draft::{hand_out, race_time};
use crate::field::race_field_kind;
use crate::guard::{free, guard_hot};
use crate::key::number_key;
use crate::logger::{race_logger, race_ticket};
use crate::status::race_status;

/// Appends, puts and deletes that take effect together or not at all. It holds copies, and keeps
/// its memory: one that is used again allocates nothing. A call that fails adds nothing to it.
pub struct race_batch(Batch);

/// Makes an empty batch, which belongs to no logger.
#[unsafe(no_mangle)]
pub extern "C" fn race_batch_new() -> Box<race_batch> {
    Box::new(race_batch(Batch::new()))
}

/// Adds what `race_append` would append.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn race_batch_append(
    batch: Option<&mut race_batch>,
    r#type: u32,
    data: *const c_void,
    len: usize,
) -> race_status {
    guard_hot(|| {
        // SAFETY: race.h asks for true lengths.
        let data = unsafe { args::payload(data, len) }?;
        Ok(required("batch", batch)?.0.append(Type(r#type), data)?)
    })
}

/// Adds what `race_put` would append.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn race_batch_put(
    batch: Option<&mut race_batch>,
    r#type: u32,
    key: *const c_void,
    key_len: usize,
    data: *const c_void,
    len: usize,
) -> race_status {
    guard_hot(|| {
        // SAFETY: race.h asks for true lengths.
        let (key, data) = unsafe { (args::key(key, key_len)?, args::payload(data, len)?) };
        Ok(required("batch", batch)?.0.put(Type(r#type), key, data)?)
    })
}

/// Adds what `race_delete` would append.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn race_batch_delete(
    batch: Option<&mut race_batch>,
    r#type: u32,
    key: *const c_void,
    key_len: usize,
) -> race_status {
    guard_hot(|| {
        // SAFETY: race.h asks for true lengths.
        let key = unsafe { args::key(key, key_len) }?;
        Ok(required("batch", batch)?.0.delete(Type(r#type), key)?)
    })
}

/// Adds an entry whose payload you write to `*out` before the next call on the batch: `len` zeros,
/// aligned to 8. With a `key_kind` of 0 the key is bytes, and NULL is none. With `RACE_SIGNED` or
/// `RACE_UNSIGNED` it is an integer, which the commit converts as `race_number_key` does.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn race_batch_claim(
    batch: Option<&mut race_batch>,
    r#type: u32,
    key_kind: race_field_kind,
    key_or_null: *const c_void,
    key_len: usize,
    len: usize,
    out: Option<&mut MaybeUninit<*mut c_void>>,
) -> race_status {
    guard_hot(|| {
        let (batch, out) = (&mut required("batch", batch)?.0, required("out", out)?);
        // SAFETY: race.h asks for true lengths.
        let key = unsafe { args::optional_key(key_or_null, key_len) }?;
        let payload = match key_kind {
            0 => batch.claim(Type(r#type), key, len),
            _ => batch.claim_put(Type(r#type), number_key(key_kind, key.unwrap_or(&[]))?, len),
        }?;
        out.write(payload.as_mut_ptr().cast());
        Ok(())
    })
}

/// Like `race_batch_delete`, for a key that is an integer, as in `race_batch_claim`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn race_batch_delete_number(
    batch: Option<&mut race_batch>,
    r#type: u32,
    key_kind: race_field_kind,
    key: *const c_void,
    key_len: usize,
) -> race_status {
    guard_hot(|| {
        // SAFETY: race.h asks for true lengths.
        let key = number_key(key_kind, unsafe { args::key(key, key_len) }?)?;
        Ok(required("batch", batch)?.0.delete_record(Type(r#type), key)?)
    })
}

/// Stamps the entries with `time` instead of the time of the commit, until the batch is emptied.
#[unsafe(no_mangle)]
pub extern "C" fn race_batch_set_time(
    batch: Option<&mut race_batch>,
    time: race_time,
) -> race_status {
    guard_hot(|| {
        required("batch", batch)?.0.set_time(Time(time));
        Ok(())
    })
}

/// Appends all entries of the batch or none, side by side and with one time. It waits for room as
/// `race_append` does. After `RACE_OK` the batch is empty again, and otherwise it keeps its
/// entries. One that needs more than half of "queue-size" gets `RACE_TOO_LARGE`, and one with
/// a key that does not fit `race_declare_key` gets `RACE_INVALID_ARGUMENT`. After `RACE_CLOSED` or
/// `RACE_STOPPED` the next open may find all of it: recover before you commit it again.
#[unsafe(no_mangle)]
pub extern "C" fn race_batch_commit(
    logger: Option<&race_logger>,
    batch: Option<&mut race_batch>,
    ticket_or_null: Option<&mut MaybeUninit<race_ticket>>,
) -> race_status {
    guard_hot(|| {
        let (logger, batch) = (required("logger", logger)?, required("batch", batch)?);
        hand_out(logger.0.commit(&mut batch.0)?, ticket_or_null);
        Ok(())
    })
}

/// Forgets the entries of a batch.
#[unsafe(no_mangle)]
pub extern "C" fn race_batch_clear(batch_or_null: Option<&mut race_batch>) {
    if let Some(batch) = batch_or_null {
        batch.0.clear();
    }
}

/// Frees a batch. Entries that were not committed are dropped.
#[unsafe(no_mangle)]
pub extern "C" fn race_batch_free(batch: Option<Box<race_batch>>) {
    free(batch);
}
