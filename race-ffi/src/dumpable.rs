//! C's fragments and callbacks, as the engine's `Dumpable`.

use std::ffi::c_void;

use racelog::{Dumpable, Offset};
use smallvec::SmallVec;

use crate::args;
use crate::growable::{self, Growable};
use crate::guard::CallResult;

const INLINE_FRAGMENTS: usize = 8;

/// A place in the log: the part in the upper half, the byte in the lower. Offsets compare in log
/// order, and 0 is none.
pub type race_offset = u64;

/// A fragment of a payload.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct race_slice {
    /// Its first byte.
    pub data: *const c_void,
    /// Its length.
    pub len: usize,
}

/// What to call for one entry. Either function may be NULL. Both may append, but may not wait
/// for the logger, and the log stands still while they run.
#[repr(C)]
pub struct race_callbacks {
    /// Set by `RACE_INIT`.
    pub size: usize,
    /// Passed to both functions.
    pub context: *mut c_void,
    /// Called on the logger's thread, once the entry is written.
    pub inform_offset: Option<unsafe extern "C" fn(context: *mut c_void, offset: race_offset)>,
    /// Called last, exactly once, whatever the append returned (unless it was this struct that it
    /// refused): on the logger's thread, or on yours before the append returns.
    pub release: Option<unsafe extern "C" fn(context: *mut c_void)>,
}

// SAFETY: pointers that start with the size.
unsafe impl Growable for race_callbacks {}

/// A caller's `context`, which is released on drop.
pub(crate) struct Context {
    pub(crate) pointer: *mut c_void,
    release: Option<unsafe extern "C" fn(*mut c_void)>,
}

// SAFETY: race.h says on which threads each callback runs.
unsafe impl Send for Context {}
// SAFETY: as above.
unsafe impl Sync for Context {}

impl Context {
    /// # Safety
    /// `release` may be called once with `pointer`, on any thread.
    pub(crate) unsafe fn new(
        pointer: *mut c_void,
        release: Option<unsafe extern "C" fn(*mut c_void)>,
    ) -> Self {
        Self { pointer, release }
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        if let Some(release) = self.release {
            // SAFETY: the promise made to `new`.
            unsafe { release(self.pointer) };
        }
    }
}

pub(crate) struct Callbacks {
    context: Context,
    inform_offset: Option<unsafe extern "C" fn(*mut c_void, race_offset)>,
}

impl Callbacks {
    /// # Safety
    /// `callbacks` is NULL, or keeps to the conventions of race.h.
    #[inline(always)]
    pub(crate) unsafe fn new(callbacks: *const race_callbacks) -> CallResult<Option<Self>> {
        if callbacks.is_null() {
            return Ok(None);
        }
        // SAFETY: the caller's promise.
        unsafe {
            let race_callbacks { context, inform_offset, release, .. } =
                growable::read("callbacks", callbacks)?;
            Ok(Some(Self { context: Context::new(context, release), inform_offset }))
        }
    }

    pub(crate) fn inform_offset(&self, offset: Offset) {
        if let Some(inform_offset) = self.inform_offset {
            // SAFETY: the context has not been released yet.
            unsafe { inform_offset(self.context.pointer, offset.to_bits()) };
        }
    }
}

/// Fragments that have been checked.
#[derive(Clone, Copy)]
pub(crate) struct Fragments<'a>(&'a [race_slice]);

impl<'a> Fragments<'a> {
    /// # Safety
    /// The lengths are true, and the memory outlives `'a`.
    #[inline(always)]
    pub(crate) unsafe fn new(fragments: *const race_slice, count: usize) -> CallResult<Self> {
        // SAFETY: the caller's promise.
        unsafe {
            let fragments = args::array("fragments", fragments, count)?;
            for fragment in fragments {
                args::payload(fragment.data, fragment.len)?;
            }
            Ok(Self(fragments))
        }
    }

    #[inline(always)]
    pub(crate) fn iter(self) -> impl Iterator<Item = &'a [u8]> + Clone {
        self.0.iter().map(|fragment| match fragment.len {
            0 => &[][..],
            // SAFETY: `new` checked it.
            len => unsafe { std::slice::from_raw_parts(fragment.data.cast(), len) },
        })
    }
}

/// Fragments that stay in the caller's memory until this is dropped.
pub(crate) struct Referenced {
    fragments: SmallVec<[race_slice; INLINE_FRAGMENTS]>,
    callbacks: Option<Callbacks>,
}

// SAFETY: nobody changes the bytes until their release.
unsafe impl Send for Referenced {}

impl Referenced {
    /// # Safety
    /// The bytes stay valid and unchanged until the result is dropped.
    #[inline]
    pub(crate) unsafe fn new(fragments: Fragments<'_>, callbacks: Option<Callbacks>) -> Self {
        Self { fragments: SmallVec::from_slice(fragments.0), callbacks }
    }
}

impl Dumpable for Referenced {
    fn fragment(&self, index: usize) -> Option<&[u8]> {
        Fragments(self.fragments.get(index..)?).iter().next()
    }

    fn inform_offset(&mut self, offset: Offset) {
        if let Some(callbacks) = &self.callbacks {
            callbacks.inform_offset(offset);
        }
    }
}
