//! Snapshots on request, and the members that an application supplies.

use std::ffi::c_void;
use std::mem::MaybeUninit;

use racelog::{Promise, Type};

use crate::args::{self, required};
use crate::guard::{Failure, free, guard};
use crate::logger::race_logger;
use crate::status::race_status;

/// Your promise to supply the state of one type, as it was at a snapshot's cut.
pub struct race_promise(Option<Promise>);

/// Takes the cut of a snapshot, and returns. A later flush or sync covers the snapshot.
#[unsafe(no_mangle)]
pub extern "C" fn race_snapshot(logger: Option<&race_logger>) -> race_status {
    guard(|| Ok(required("logger", logger)?.0.snapshot()?))
}

/// Takes the cut of a snapshot that also waits for your own state of each of `types`, for up to
/// "snapshot-timeout". `out` is an array that receives `count` promises, each for you to free.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn race_snapshot_with(
    logger: Option<&race_logger>,
    types: *const u32,
    count: usize,
    out: *mut MaybeUninit<Box<race_promise>>,
) -> race_status {
    guard(|| {
        // SAFETY: race.h asks for true lengths.
        let (types, _) =
            unsafe { (args::array("types", types, count)?, args::array("out", out, count)?) };
        let types: Vec<Type> = types.iter().copied().map(Type).collect();
        let promises = required("logger", logger)?.0.snapshot_with(&types)?;
        for (index, promise) in (0..count).zip(promises) {
            // SAFETY: `out` has `count` elements.
            unsafe { &mut *out.add(index) }.write(Box::new(race_promise(Some(promise))));
        }
        Ok(())
    })
}

/// Says that you no longer recover from the snapshots that you have supplied, so that retention need
/// not keep the log since the newest. Open promises are given up. It holds for later writers too.
#[unsafe(no_mangle)]
pub extern "C" fn race_release_supplied(logger: Option<&race_logger>) -> race_status {
    guard(|| Ok(required("logger", logger)?.0.release_supplied()?))
}

/// Keeps a promise with a copy of `data`: once, from any thread.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn race_promise_supply(
    promise: Option<&mut race_promise>,
    data: *const c_void,
    len: usize,
) -> race_status {
    guard(|| {
        // SAFETY: race.h asks for true lengths.
        let data = unsafe { args::payload(data, len) }?;
        let promise = required("promise", promise)?.0.take();
        Ok(promise.ok_or(Failure::Invalid("promise", "has been used already"))?.supply(data)?)
    })
}

/// Frees a promise. If it was not kept, the snapshot is written without that member, and says so.
#[unsafe(no_mangle)]
pub extern "C" fn race_promise_free(promise: Option<Box<race_promise>>) {
    free(promise);
}
