//! Structs that start with their own size, so that a program and a library of different
//! versions can exchange them: each side sees zero in the fields that the other lacks.

use std::mem::MaybeUninit;
use std::{ptr, slice};

use crate::args::required;
use crate::guard::{CallResult, Failure};

/// No struct will grow beyond this, so a larger `size` was never set.
const MAX_SIZE_BYTES: usize = 1024;

/// # Safety
/// The struct is `repr(C)`, starts with `size: usize`, has no padding at its end, and is valid
/// with any bytes that C may store in it, zeros among them.
pub(crate) unsafe trait Growable: Sized {
    /// Its size in the first version that had it. Pin this to that number when adding a field.
    const FIRST_SIZE_BYTES: usize = size_of::<Self>();
}

/// # Safety
/// Unless it is NULL, `object` points to a `size` that is true or out of range.
#[inline(always)]
unsafe fn size_bytes<T: Growable>(name: &'static str, object: *const T) -> CallResult<usize> {
    // SAFETY: every version starts with its size.
    let size = *required(name, unsafe { object.cast::<usize>().as_ref() })?;
    if (T::FIRST_SIZE_BYTES..=MAX_SIZE_BYTES).contains(&size) && size % align_of::<T>() == 0 {
        Ok(size)
    } else {
        Err(Failure::Invalid(name, "has a wrong `size`: start it with RACE_INIT"))
    }
}

/// Copies a caller's struct. One that asks for more than this version knows is refused.
///
/// # Safety
/// As for [`size_bytes`].
#[inline(always)]
pub(crate) unsafe fn read<T: Growable>(name: &'static str, object: *const T) -> CallResult<T> {
    // SAFETY: the caller's promise.
    let size = unsafe { size_bytes(name, object) }?;
    let known = size.min(size_of::<T>());
    // SAFETY: the object has `size` bytes.
    let unknown = unsafe { slice::from_raw_parts(object.cast::<u8>().add(known), size - known) };
    if unknown.iter().any(|&byte| byte != 0) {
        return Err(Failure::Invalid(name, "sets fields that only a newer librace knows"));
    }
    let mut copy = MaybeUninit::<T>::zeroed();
    // SAFETY: both have `known` bytes, and those bytes followed by zeros are a valid T.
    unsafe {
        ptr::copy_nonoverlapping(object.cast::<u8>(), copy.as_mut_ptr().cast(), known);
        Ok(copy.assume_init())
    }
}

/// Like [`read`], with the defaults for NULL.
///
/// # Safety
/// As for [`size_bytes`].
#[inline(always)]
pub(crate) unsafe fn read_or_default<T: Growable>(
    name: &'static str,
    object: *const T,
) -> CallResult<T> {
    // SAFETY: zeros are a valid T, and the rest is the caller's promise.
    unsafe { if object.is_null() { Ok(std::mem::zeroed()) } else { read(name, object) } }
}

/// A caller's struct that has been checked, and waits to be filled.
pub(crate) struct OutStruct<T> {
    object: *mut T,
    size_bytes: usize,
}

impl<T: Growable> OutStruct<T> {
    /// # Safety
    /// As for [`size_bytes`], and the object stays writable until [`OutStruct::fill`].
    #[inline]
    pub(crate) unsafe fn new(object: *mut T) -> CallResult<Self> {
        // SAFETY: the caller's promise.
        Ok(Self { object, size_bytes: unsafe { size_bytes("out", object) }? })
    }

    /// Stores every field that the caller has, except `size`.
    #[inline]
    pub(crate) fn fill(self, value: T) {
        let known = self.size_bytes.min(size_of::<T>());
        // SAFETY: the object has `size_bytes` bytes, and starts with its size.
        unsafe {
            ptr::copy_nonoverlapping((&raw const value).cast(), self.object.cast::<u8>(), known);
            self.object.cast::<u8>().add(known).write_bytes(0, self.size_bytes - known);
            self.object.cast::<usize>().write(self.size_bytes);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Version 2 of a struct whose version 1 had a size and one field.
    type Second = [usize; 3];

    // SAFETY: plain words.
    unsafe impl Growable for Second {
        const FIRST_SIZE_BYTES: usize = 2 * WORD;
    }

    const WORD: usize = size_of::<usize>();

    #[test]
    fn a_field_that_an_older_program_lacks_reads_as_zero() {
        let memory = [2 * WORD, 7, 99];
        // SAFETY: the size is true.
        assert_eq!(unsafe { read::<Second>("in", &memory) }.ok(), Some([2 * WORD, 7, 0]));
    }

    #[test]
    fn nothing_is_written_past_an_older_programs_struct() {
        let mut memory = [2 * WORD, 0, 99];
        // SAFETY: the size is true.
        let Ok(output) = (unsafe { OutStruct::<Second>::new(&mut memory) }) else {
            panic!("refused")
        };
        output.fill([3 * WORD, 7, 8]);
        assert_eq!(memory, [2 * WORD, 7, 99]);
    }
}
