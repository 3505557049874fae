//! Appends in place: claim room in the queue, fill it, commit.

use std::ffi::c_void;
use std::mem::MaybeUninit;
use std::ptr;

use racelog::{Claim, Draft};

use crate::args::required;
use crate::draft::{begin, hand_out, race_draft};
use crate::guard::{CallResult, Failure, guard_hot, guard_signal_safe};
use crate::logger::{race_logger, race_ticket};
use crate::status::race_status;

/// Room in the queue for one payload. It lives on your stack; do not copy it.
#[repr(C)]
pub struct race_claim {
    /// The payload to fill: zeroed and 8-aligned. NULL once it is committed or abandoned.
    pub data: *mut c_void,
    /// The length of `data`.
    pub len: usize,
    /// Private to RACE.
    pub opaque: [MaybeUninit<u64>; 14],
}

const _: () = assert!(
    size_of::<Claim>() <= size_of::<[u64; 14]>() && align_of::<Claim>() <= align_of::<u64>()
);

impl race_claim {
    /// # Safety
    /// Unless `data` is NULL, `race_claim_begin` filled this, and its logger has not been freed.
    #[inline(always)]
    unsafe fn take<'a>(&mut self) -> CallResult<Claim<'a>> {
        if std::mem::replace(&mut self.data, ptr::null_mut()).is_null() {
            return Err(Failure::Invalid("claim", "has ended, or was never begun"));
        }
        // SAFETY: the caller's promise; with `data` NULL, it is not read again.
        Ok(unsafe { self.opaque.as_ptr().cast::<Claim>().read() })
    }

    /// # Safety
    /// As for [`take`](Self::take).
    #[inline(always)]
    unsafe fn commit(&mut self, ticket: Option<&mut MaybeUninit<race_ticket>>) -> CallResult {
        // SAFETY: the caller's promise.
        hand_out(unsafe { self.take() }?.commit()?, ticket);
        Ok(())
    }
}

/// Claims room for a payload of `len` bytes, at most half the queue. Later entries wait behind
/// it, so fill it quickly, and then commit or abandon it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn race_claim_begin(
    logger: Option<&race_logger>,
    draft: *const race_draft,
    len: usize,
    out: Option<&mut MaybeUninit<race_claim>>,
) -> race_status {
    // SAFETY: the conventions of race.h.
    guard_hot(|| claim_into(required("out", out)?, unsafe { begin(logger, draft) }?, len))
}

/// Like `race_claim_begin` with `RACE_NO_WAIT`. It is async-signal-safe, and so does not set the
/// last error: use `race_status_message`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn race_try_claim_begin(
    logger: Option<&race_logger>,
    draft: *const race_draft,
    len: usize,
    out: Option<&mut MaybeUninit<race_claim>>,
) -> race_status {
    guard_signal_safe(|| {
        // SAFETY: the conventions of race.h.
        claim_into(required("out", out)?, unsafe { begin(logger, draft) }?.no_wait(), len)
    })
}

#[inline(always)]
fn claim_into(out: &mut MaybeUninit<race_claim>, entry: Draft<'_>, len: usize) -> CallResult {
    let mut claim = entry.claim(len)?;
    let out = out.write(race_claim {
        data: claim.as_mut_ptr().cast(),
        len,
        opaque: [MaybeUninit::uninit(); 14],
    });
    // SAFETY: its size and alignment are asserted above.
    unsafe { out.opaque.as_mut_ptr().cast::<Claim>().write(claim) };
    Ok(())
}

/// Makes a claim an entry. The claim has ended, whatever the status.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn race_claim_commit(
    claim: Option<&mut race_claim>,
    ticket_or_null: Option<&mut MaybeUninit<race_ticket>>,
) -> race_status {
    // SAFETY: race.h asks for a claim that was begun.
    guard_hot(|| unsafe { required("claim", claim)?.commit(ticket_or_null) })
}

/// Like `race_claim_commit`, but async-signal-safe: it does not set the last error.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn race_try_claim_commit(
    claim: Option<&mut race_claim>,
    ticket_or_null: Option<&mut MaybeUninit<race_ticket>>,
) -> race_status {
    // SAFETY: race.h asks for a claim that was begun.
    guard_signal_safe(|| unsafe { required("claim", claim)?.commit(ticket_or_null) })
}

/// Ends a claim without an entry.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn race_claim_abandon(claim: Option<&mut race_claim>) -> race_status {
    // SAFETY: race.h asks for a claim that `race_claim_begin` filled.
    guard_hot(|| unsafe { required("claim", claim)?.take() }.map(drop))
}
