//! Checks that turn C's pointers and lengths into Rust's references.

use std::ffi::{CStr, OsStr, c_char, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::{hint::cold_path, slice};

use racelog::{MAX_KEY_BYTES, MAX_PAYLOAD_BYTES};

use crate::guard::{CallResult, Failure};

/// The longest payload: 1 GiB.
pub const RACE_MAX_PAYLOAD_BYTES: usize = 1 << 30;
/// The longest key.
pub const RACE_MAX_KEY_BYTES: usize = 65535;
/// The longest array of fragments, types or fields.
pub const RACE_MAX_COUNT: usize = 1 << 20;

// cbindgen cannot see into another crate.
const _: () =
    assert!(RACE_MAX_PAYLOAD_BYTES == MAX_PAYLOAD_BYTES && RACE_MAX_KEY_BYTES == MAX_KEY_BYTES);

#[inline(always)]
pub(crate) fn required<T>(name: &'static str, argument: Option<T>) -> CallResult<T> {
    match argument {
        Some(argument) => Ok(argument),
        None => {
            cold_path();
            Err(Failure::Invalid(name, "is NULL"))
        }
    }
}

/// # Safety
/// Unless it is NULL or `len` is above `limit`, `start` points to `len` elements that outlive `'a`.
#[inline(always)]
unsafe fn elements<'a, T>(
    name: &'static str,
    start: *const T,
    len: usize,
    limit: usize,
) -> CallResult<&'a [T]> {
    if len <= limit && !start.is_null() {
        // SAFETY: the caller's promise.
        return Ok(unsafe { slice::from_raw_parts(start, len) });
    }
    cold_path();
    if len > limit {
        Err(Failure::TooLarge(name, limit))
    } else if len == 0 {
        Ok(&[])
    } else {
        Err(Failure::Invalid(name, "is NULL, but its length is not 0"))
    }
}

/// # Safety
/// As for [`elements`].
#[inline(always)]
pub(crate) unsafe fn array<'a, T>(
    name: &'static str,
    start: *const T,
    count: usize,
) -> CallResult<&'a [T]> {
    // SAFETY: the caller's promise.
    unsafe { elements(name, start, count, RACE_MAX_COUNT) }
}

/// # Safety
/// As for [`elements`].
#[inline(always)]
pub(crate) unsafe fn payload<'a>(data: *const c_void, len: usize) -> CallResult<&'a [u8]> {
    // SAFETY: the caller's promise.
    unsafe { elements("data", data.cast(), len, RACE_MAX_PAYLOAD_BYTES) }
}

/// # Safety
/// As for [`elements`].
#[inline(always)]
pub(crate) unsafe fn key<'a>(key: *const c_void, len: usize) -> CallResult<&'a [u8]> {
    // SAFETY: the caller's promise.
    unsafe { elements("key", key.cast(), len, RACE_MAX_KEY_BYTES) }
}

/// The key of a struct, where NULL means none rather than the empty one.
///
/// # Safety
/// As for [`elements`].
#[inline(always)]
pub(crate) unsafe fn optional_key<'a>(
    start: *const c_void,
    len: usize,
) -> CallResult<Option<&'a [u8]>> {
    // SAFETY: the caller's promise.
    let key = unsafe { key(start, len) }?;
    Ok((!start.is_null()).then_some(key))
}

/// # Safety
/// Unless it is NULL, `start` points to a C string that outlives `'a`.
pub(crate) unsafe fn optional_string<'a>(start: *const c_char) -> Option<&'a CStr> {
    // SAFETY: the caller's promise.
    (!start.is_null()).then(|| unsafe { CStr::from_ptr(start) })
}

/// # Safety
/// As for [`optional_string`].
pub(crate) unsafe fn text<'a>(name: &'static str, start: *const c_char) -> CallResult<&'a str> {
    // SAFETY: the caller's promise.
    required(name, unsafe { optional_string(start) })?
        .to_str()
        .map_err(|_| Failure::Invalid(name, "is not UTF-8"))
}

/// # Safety
/// As for [`optional_string`].
pub(crate) unsafe fn dir<'a>(start: *const c_char) -> CallResult<&'a Path> {
    // SAFETY: the caller's promise.
    match required("dir", unsafe { optional_string(start) })?.to_bytes() {
        [] => Err(Failure::Invalid("dir", "is empty")),
        bytes => Ok(Path::new(OsStr::from_bytes(bytes))),
    }
}

#[cfg(test)]
mod tests {
    use std::ptr::null;

    use super::*;

    #[test]
    fn no_reference_is_made_from_null_or_from_a_length_above_the_limit() {
        let bytes = b"abc".as_ptr().cast();
        // SAFETY: each pointer is NULL, or its length is true or above the limit.
        unsafe {
            assert!(matches!(payload(bytes, 3), Ok(b"abc")));
            assert!(matches!(payload(null(), 0), Ok([])));
            assert!(matches!(payload(null(), 1), Err(Failure::Invalid(..))));
            assert!(matches!(payload(bytes, usize::MAX), Err(Failure::TooLarge(..))));
            assert!(matches!(key(bytes, MAX_KEY_BYTES + 1), Err(Failure::TooLarge(..))));
            assert!(matches!(array::<u64>("types", null(), 0), Ok([])));
            assert!(matches!(optional_key(null(), 0), Ok(None)));
            assert!(matches!(optional_key(bytes, 0), Ok(Some([]))));
            assert!(matches!(text("name", c"abc".as_ptr()), Ok("abc")));
            assert!(matches!(text("name", c"\xff".as_ptr()), Err(Failure::Invalid(..))));
            assert!(matches!(dir(null()), Err(Failure::Invalid(..))));
        }
    }
}
