//! Zeroes what the fields of a struct leave out.

use std::ffi::c_void;
use std::ops::Range;

use smallvec::SmallVec;

use crate::args::required;
use crate::field::{RACE_KIND_STRUCT, each_field, race_field, within_a_payload};
use crate::guard::{CallResult, Failure, guard_hot};
use crate::status::race_status;

type Ranges = SmallVec<[Range<usize>; 64]>;

/// Adds the bytes that fields cover, of a struct that lies at `within`.
///
/// # Safety
/// As for [`each_field`].
unsafe fn cover(
    within: Range<usize>,
    (fields, count): (*const race_field, usize),
    depth: usize,
    kept: &mut Ranges,
) -> CallResult {
    // SAFETY: the caller's promise.
    for field in unsafe { each_field(fields, count, depth) }? {
        let race_field { kind, offset_bytes, width_bytes, count, fields, member_count, .. } =
            field?;
        let start = within.start.saturating_add(offset_bytes);
        let end = start.saturating_add(width_bytes.saturating_mul(count.max(1)));
        if end > within.end {
            return Err(Failure::Invalid("fields", "has one that ends after the struct"));
        } else if kind != RACE_KIND_STRUCT {
            kept.push(start..end);
            continue;
        }
        for each in (start..end).step_by(width_bytes.max(1)) {
            // SAFETY: as above.
            unsafe {
                cover(each..each + width_bytes, (fields.cast(), member_count), depth + 1, kept)
            }?;
        }
    }
    Ok(())
}

/// Zeroes every byte of a struct that none of `fields` covers, at any depth: its padding, and any
/// member that is left out. `RACE_KEEP_FIELDS` is the short way. Up to 64 fields cost no allocation.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn race_keep_fields(
    object: *mut c_void,
    size_bytes: usize,
    fields: *const race_field,
    count: usize,
) -> race_status {
    guard_hot(|| {
        let object = required("object", std::ptr::NonNull::new(object))?.cast::<u8>();
        within_a_payload("size_bytes", size_bytes)?;
        let mut kept = Ranges::new();
        // SAFETY: the conventions of race.h.
        unsafe { cover(0..size_bytes, (fields, count), 0, &mut kept) }?;
        kept.sort_unstable_by_key(|range| range.start);
        let mut done = 0;
        for range in kept.iter().chain([&(size_bytes..size_bytes)]) {
            // SAFETY: the caller's struct has `size_bytes`, and each range lies within it.
            unsafe { object.add(done).write_bytes(0, range.start.saturating_sub(done)) };
            done = done.max(range.end);
        }
        Ok(())
    })
}
