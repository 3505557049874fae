//! Appending a statement. This is the hot path.

use std::ffi::c_void;
use std::sync::atomic::Ordering::Acquire;

use racelog::{AppendError, Draft, Logger, Time};

use super::{SiteState, race_site};
use crate::args::{self, required};
use crate::draft::race_time;
use crate::guard::{CallResult, Failure, guard_hot};
use crate::logger::race_logger;
use crate::status::race_status;

/// The calling thread's id, as statements record it; 0 if `logger` is NULL.
#[unsafe(no_mangle)]
pub extern "C" fn race_thread_id(logger: Option<&race_logger>) -> u32 {
    logger.map_or(0, |logger| logger.0.thread_id())
}

/// Like `race_site_append`, for a site whose `packed` is set. `data` is the whole payload, as
/// docs/format.md has it: the thread's id, and then the arguments.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn race_site_append_packed(
    logger: Option<&race_logger>,
    site: *mut race_site,
    data: *const c_void,
    len: usize,
) -> race_status {
    guard_hot(|| {
        let logger: &Logger = &required("logger", logger)?.0;
        // SAFETY: the conventions of race.h. Registered sites are never freed.
        let (site, data) = unsafe {
            let site = required("site", SiteState::of(site))?;
            (
                required("site.packed", site.packed.load(Acquire).as_ref())?,
                args::payload(data, len)?,
            )
        };
        let appended = logger.statement(site).and_then(
            #[inline(always)]
            |draft| draft.copy(data),
        );
        appended.inspect_err(|&error| logger.note_lost_statement(error))?;
        Ok(())
    })
}

/// Appends a statement of a described site, whatever its level. `words` has each argument in the
/// form that its `race_argument_kind` names. A statement that is refused leaves a gap.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn race_site_append(
    logger: Option<&race_logger>,
    site: *mut race_site,
    words: *const u64,
) -> race_status {
    // SAFETY: the conventions of race.h.
    guard_hot(|| unsafe { append(logger, site, words, Logger::thread_id, |draft| draft) })
}

/// Like `race_site_append`, for a statement that another thread made earlier.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn race_site_append_as(
    logger: Option<&race_logger>,
    site: *mut race_site,
    words: *const u64,
    thread: u32,
    time: race_time,
) -> race_status {
    // SAFETY: the conventions of race.h.
    guard_hot(|| unsafe { append(logger, site, words, |_| thread, |draft| draft.time(Time(time))) })
}

/// # Safety
/// As for [`SiteState::of`] and [`SitePlan::append`].
#[inline(always)]
unsafe fn append<'a>(
    logger: Option<&'a race_logger>,
    site: *mut race_site,
    words: *const u64,
    thread: impl FnOnce(&Logger) -> u32,
    stamp: impl FnOnce(Draft<'a>) -> Draft<'a>,
) -> CallResult {
    let logger: &Logger = &required("logger", logger)?.0;
    // SAFETY: the caller's promise.
    let site = required("site", unsafe { SiteState::of(site) })?;
    let Some(plan) = site.plan() else {
        logger.note_lost_statement(AppendError::PayloadTooLarge);
        return Err(Failure::Invalid("site", "has not been described"));
    };
    if words.is_null() && plan.takes_words() {
        return Err(Failure::Invalid("words", "is NULL"));
    }
    let draft = || Ok(stamp(logger.statement(plan.site)?));
    // SAFETY: the caller's promise.
    let appended = unsafe { plan.append(thread(logger), &site.left_out, words, draft) };
    Ok(appended.inspect_err(|&error| logger.note_lost_statement(error))?)
}
