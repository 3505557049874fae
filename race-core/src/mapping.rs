//! The queue's memory: its file's header page, its ring mapped twice in a row so that no record
//! is ever split, and a private page for the cursors that `fork` wipes.
#![allow(unsafe_code)]

use std::os::fd::BorrowedFd;
use std::sync::atomic::AtomicU64;
use std::{io, ptr::null_mut};

use rustix::mm::{self, Advice, MapFlags, ProtFlags};

use crate::ring::{Cursors, Memory};

/// The words of the header page that are in use.
pub const HEADER_WORDS: usize = 512;

/// `| cursors | header | ring | ring again |`
pub struct Mapping {
    base: *mut u8,
    ring: *mut u8,
    page_bytes: usize,
    capacity: usize,
    /// The bits of a position that say which word of the ring it is.
    mask: usize,
}

// SAFETY: the memory is reached through atomics, or under the ring's protocol.
unsafe impl Send for Mapping {}
// SAFETY: as above.
unsafe impl Sync for Mapping {}

impl Mapping {
    /// Maps a zeroed file of one page and `capacity` bytes, a power of two and at least a page.
    pub fn new(file: BorrowedFd<'_>, capacity: usize) -> io::Result<Self> {
        let page_bytes = rustix::param::page_size();
        let access = ProtFlags::READ | ProtFlags::WRITE;
        let total = 2 * (page_bytes + capacity);
        // SAFETY: the kernel picks an address that is free.
        let base = unsafe { mm::mmap_anonymous(null_mut(), total, access, MapFlags::PRIVATE) }?;
        let base = base.cast::<u8>();
        let (ring, mask) = (base.wrapping_add(2 * page_bytes), capacity - 8);
        let mapping = Self { base, ring, page_bytes, capacity, mask };
        let shared = MapFlags::SHARED | MapFlags::FIXED;
        let (header, again) = (base.wrapping_add(page_bytes), mapping.ring.wrapping_add(capacity));
        // SAFETY: all three ranges lie in the reservation above, which nothing uses yet.
        unsafe {
            mm::madvise(base.cast(), page_bytes, Advice::LinuxWipeOnFork)?;
            mm::mmap(header.cast(), page_bytes + capacity, access, shared, file, 0)?;
            mm::mmap(again.cast(), capacity, access, shared, file, page_bytes as u64)?;
        }
        mapping.touch(0, (capacity + page_bytes) as u64);
        Ok(mapping)
    }

    pub fn header(&self) -> &[AtomicU64; HEADER_WORDS] {
        // SAFETY: the page is mapped for as long as `self` lives, and any bits are valid atomics.
        unsafe { &*self.base.add(self.page_bytes).cast() }
    }

    /// The address of a position's word. A whole ring's worth of bytes is mapped after it.
    #[inline(always)]
    pub fn address(&self, position: u64) -> *mut u8 {
        self.ring.wrapping_add(position as usize & self.mask)
    }

    /// Takes, for the producers, the faults that follow the kernel's writing back of a page.
    pub fn touch(&self, position: u64, bytes: u64) {
        let start = position as usize & (self.capacity - 1) & !(self.page_bytes - 1);
        let bytes = (bytes as usize).min(2 * self.capacity - start);
        // SAFETY: the range is ours, and the advice changes no byte. Where the kernel is too old
        // for it, producers take their own faults.
        let _ =
            unsafe { mm::madvise(self.ring.add(start).cast(), bytes, Advice::LinuxPopulateWrite) };
    }
}

impl Memory for Mapping {
    #[inline(always)]
    fn capacity(&self) -> u64 {
        self.capacity as u64
    }

    #[inline(always)]
    fn cursors(&self) -> &Cursors {
        // SAFETY: the page is mapped for as long as `self` lives, and zeros are valid cursors.
        unsafe { &*self.base.cast() }
    }

    #[inline(always)]
    fn word(&self, position: u64) -> &AtomicU64 {
        // SAFETY: the address is mapped for as long as `self` lives, and aligned by the mask.
        unsafe { &*self.address(position).cast() }
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: the range is ours, and every reference into it borrowed `self`.
        let _ = unsafe { mm::munmap(self.base.cast(), 2 * (self.page_bytes + self.capacity)) };
    }
}
