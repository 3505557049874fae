//! Appends with every choice: key, time, flags, fragments, callbacks and ticket.

use std::ffi::c_void;
use std::mem::MaybeUninit;

use racelog::{Draft, Ticket, Time, Type};

use crate::args::{self, required};
use crate::dumpable::{Callbacks, Fragments, Referenced, race_callbacks, race_slice};
use crate::growable::{self, Growable};
use crate::guard::{CallResult, Failure, guard_hot, guard_signal_safe};
use crate::logger::{race_logger, race_ticket};
use crate::status::race_status;

/// Nanoseconds since the Unix epoch.
pub type race_time = i64;

/// Any of the flags that follow, joined with `|`.
pub type race_flags = u32;

/// Flag: the entry deletes its key. It has no payload.
pub const RACE_DELETED: race_flags = 1;
/// Flag: under load, drop the entry and return `RACE_DISCARDED`.
pub const RACE_DISCARDABLE: race_flags = 2;
/// Flag: on a full queue, return `RACE_FULL` at once.
pub const RACE_NO_WAIT: race_flags = 4;
/// Flag, of an entry that is read: the next entry belongs to its batch.
pub const RACE_MORE: race_flags = 8;
/// Flag, of an entry that is read: the entry before it belongs to its batch.
pub const RACE_CONTINUES: race_flags = 16;
/// Flag: if a claim is too large for the queue, the caller will copy its payload instead. So the
/// claim does not count as refused.
pub const RACE_WILL_COPY: race_flags = 32;

/// All there is to say about a new entry, but for its payload.
#[repr(C)]
pub struct race_draft {
    /// Set by `RACE_INIT`.
    pub size: usize,
    /// Yours to choose, below 2^31.
    pub r#type: u32,
    /// How to append it.
    pub flags: race_flags,
    /// NULL for an entry without a key.
    pub key: *const c_void,
    /// The length of `key`.
    pub key_len: usize,
    /// NULL for now.
    pub time: *const race_time,
}

// SAFETY: integers and pointers that start with the size.
unsafe impl Growable for race_draft {}

/// The engine's draft for a caller's.
///
/// # Safety
/// `draft` keeps to the conventions of race.h, and its key outlives `'a`.
#[inline(always)]
pub(crate) unsafe fn begin<'a>(
    logger: Option<&'a race_logger>,
    draft: *const race_draft,
) -> CallResult<Draft<'a>> {
    // SAFETY: the caller's promise.
    let (race_draft { r#type, flags, .. }, key, time) = unsafe {
        let draft = growable::read("draft", draft)?;
        let (key, time) = (args::optional_key(draft.key, draft.key_len)?, draft.time.as_ref());
        (draft, key, time)
    };
    if flags & !(RACE_DELETED | RACE_DISCARDABLE | RACE_NO_WAIT | RACE_WILL_COPY) != 0 {
        return Err(Failure::Invalid("draft", "has an unknown flag"));
    }
    let mut entry = required("logger", logger)?.0.entry(Type(r#type));
    entry = match (key, flags & RACE_DELETED != 0) {
        (None, false) => entry,
        (None, true) => return Err(Failure::Invalid("draft", "has RACE_DELETED, but no key")),
        (Some(key), false) => entry.key(key),
        (Some(key), true) => entry.delete(key),
    };
    if let Some(&time) = time {
        entry = entry.time(Time(time));
    }
    if flags & RACE_DISCARDABLE != 0 {
        entry = entry.discardable();
    }
    if flags & RACE_NO_WAIT != 0 {
        entry = entry.no_wait();
    }
    if flags & RACE_WILL_COPY != 0 {
        entry = entry.will_copy();
    }
    Ok(entry)
}

#[inline(always)]
pub(crate) fn hand_out(ticket: Ticket, out: Option<&mut MaybeUninit<race_ticket>>) {
    if let Some(out) = out {
        out.write(ticket.to_bits());
    }
}

/// Appends a copy of the fragments, joined, as one entry.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn race_gather(
    logger: Option<&race_logger>,
    draft: *const race_draft,
    fragments: *const race_slice,
    count: usize,
    callbacks_or_null: *const race_callbacks,
    ticket_or_null: Option<&mut MaybeUninit<race_ticket>>,
) -> race_status {
    guard_hot(|| {
        // SAFETY: the conventions of race.h. The callbacks come first, so that any later failure releases.
        let callbacks = unsafe { Callbacks::new(callbacks_or_null) }?;
        // SAFETY: as above.
        let (entry, fragments) =
            unsafe { (begin(logger, draft)?, Fragments::new(fragments, count)?) };
        let ticket = match callbacks {
            None => entry.gather_from(fragments.iter()),
            Some(callbacks) => entry
                .gather_from_then(fragments.iter(), move |offset| callbacks.inform_offset(offset)),
        };
        hand_out(ticket?, ticket_or_null);
        Ok(())
    })
}

/// Like `race_gather` with `RACE_NO_WAIT`. It is async-signal-safe, and so does not set the last
/// error: use `race_status_message`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn race_try_gather(
    logger: Option<&race_logger>,
    draft: *const race_draft,
    fragments: *const race_slice,
    count: usize,
    ticket_or_null: Option<&mut MaybeUninit<race_ticket>>,
) -> race_status {
    guard_signal_safe(|| {
        // SAFETY: the conventions of race.h.
        let (entry, fragments) =
            unsafe { (begin(logger, draft)?, Fragments::new(fragments, count)?) };
        hand_out(entry.no_wait().gather_from(fragments.iter())?, ticket_or_null);
        Ok(())
    })
}

/// Appends a Dumpable: one entry whose fragments go to `writev` from where they are. Their bytes
/// must stay as they are until `release`; the array need not. Up to 8 fragments cost no allocation.
/// The entry survives the death of the process from `inform_offset` on.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn race_dump(
    logger: Option<&race_logger>,
    draft: *const race_draft,
    fragments: *const race_slice,
    count: usize,
    callbacks_or_null: *const race_callbacks,
    ticket_or_null: Option<&mut MaybeUninit<race_ticket>>,
) -> race_status {
    guard_hot(|| {
        // SAFETY: the conventions of race.h. The callbacks come first, so that any later failure releases.
        let callbacks = unsafe { Callbacks::new(callbacks_or_null) }?;
        // SAFETY: as above.
        let (entry, fragments) =
            unsafe { (begin(logger, draft)?, Fragments::new(fragments, count)?) };
        // SAFETY: the caller keeps the bytes until their release.
        let dumpable = unsafe { Referenced::new(fragments, callbacks) };
        hand_out(entry.dump(dumpable)?, ticket_or_null);
        Ok(())
    })
}
