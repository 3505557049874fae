//! An allocator that notes each thread's largest request.
#![allow(unsafe_code)]

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

thread_local!(static LARGEST_BYTES: Cell<usize> = const { Cell::new(0) });

struct Watchful;

#[global_allocator]
static ALLOCATOR: Watchful = Watchful;

// SAFETY: every request goes to the system's allocator as it is.
unsafe impl GlobalAlloc for Watchful {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        LARGEST_BYTES.set(LARGEST_BYTES.get().max(layout.size()));
        // SAFETY: as the caller promises.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, address: *mut u8, layout: Layout) {
        // SAFETY: as the caller promises.
        unsafe { System.dealloc(address, layout) }
    }
}

/// The size of the largest allocation that `work` makes on this thread.
pub fn largest_during(work: impl FnOnce()) -> usize {
    LARGEST_BYTES.set(0);
    work();
    LARGEST_BYTES.get()
}
