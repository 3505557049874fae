//! Asks for huge pages for large buffers, as NumPy does. Otherwise a large table spends longer on page
//! faults than on reading the log. Only this library's own memory comes from here.
#![allow(unsafe_code)]

use std::alloc::{GlobalAlloc, Layout, System};

use rustix::mm::{Advice, madvise};

const LEAST_BYTES: usize = 4 << 20;

struct HugePages;

#[global_allocator]
static ALLOCATOR: HugePages = HugePages;

#[inline]
fn advise(block: *mut u8, size_bytes: usize) -> *mut u8 {
    if size_bytes >= LEAST_BYTES && !block.is_null() {
        // Whole pages, so that the block stays one mapping, which can grow without a copy.
        let lead = block.addr() % rustix::param::page_size();
        // SAFETY: the pages are mapped, and this advice changes none of their bytes.
        _ = unsafe {
            madvise(block.wrapping_sub(lead).cast(), lead + size_bytes, Advice::LinuxHugepage)
        };
    }
    block
}

// SAFETY: each call is `System`'s, with the same arguments and the same result.
unsafe impl GlobalAlloc for HugePages {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: as the caller has promised.
        advise(unsafe { System.alloc(layout) }, layout.size())
    }

    /// Columns of nulls come from here, and are never written.
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: as the caller has promised.
        unsafe { System.alloc_zeroed(layout) }
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size_bytes: usize) -> *mut u8 {
        // SAFETY: as the caller has promised.
        advise(unsafe { System.realloc(block, layout, size_bytes) }, size_bytes)
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: as the caller has promised.
        unsafe { System.dealloc(block, layout) }
    }
}
