//! Appends in place: claim room in the queue, fill it, commit.

use std::ffi::c_void;
use std::mem::MaybeUninit;
use std::ptr;

use racelog::Claim;

use crate::args::required;
use crate::draft::{begin, hand_out, race_draft};
use crate::guard::{Failure, Outcome, guard_hot};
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
    unsafe fn take<'a>(&mut self) -> Outcome<Claim<'a>> {
        if std::mem::replace(&mut self.data, ptr::null_mut()).is_null() {
            return Err(Failure::Invalid("claim", "has ended, or was never begun"));
        }
        // SAFETY: the caller's promise; with `data` NULL, it is not read again.
        Ok(unsafe { self.opaque.as_ptr().cast::<Claim>().read() })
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
    guard_hot(|| {
        let out = required("out", out)?;
        // SAFETY: the conventions of race.h.
        let mut claim = unsafe { begin(logger, draft) }?.claim(len)?;
        let out = out.write(race_claim {
            data: claim.as_mut_ptr().cast(),
            len,
            opaque: [MaybeUninit::uninit(); 14],
        });
        // SAFETY: its size and alignment are asserted above.
        unsafe { out.opaque.as_mut_ptr().cast::<Claim>().write(claim) };
        Ok(())
    })
}

/// Makes a claim an entry. The claim has ended, whatever the status.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn race_claim_commit(
    claim: Option<&mut race_claim>,
    ticket_or_null: Option<&mut MaybeUninit<race_ticket>>,
) -> race_status {
    guard_hot(|| {
        // SAFETY: race.h asks for a claim that `race_claim_begin` filled.
        let claim = unsafe { required("claim", claim)?.take() }?;
        hand_out(claim.commit()?, ticket_or_null);
        Ok(())
    })
}

/// Ends a claim without an entry.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn race_claim_abandon(claim: Option<&mut race_claim>) -> race_status {
    // SAFETY: race.h asks for a claim that `race_claim_begin` filled.
    guard_hot(|| unsafe { required("claim", claim)?.take() }.map(drop))
}
