//! The queue's memory: its file's header page, its ring mapped twice in a row so that no record
//! is ever split, and a private page for the cursors that `fork` wipes.

use std::os::fd::BorrowedFd;
use std::sync::atomic::{AtomicU8, AtomicU64};
use std::{io, ptr::null_mut};

use race_logfile::host::ParentOnly;
use rustix::mm::{self, Advice, MapFlags, ProtFlags};

use super::file::LEVEL_BYTES;
use super::ring::{Cursors, Memory, Position};

/// The words of the header page that are in use.
pub const HEADER_WORDS: usize = LEVEL_BYTES.start / 8;

/// Fills the ring's free room. It is not zero, so that recovery can tell room that was never used
/// from entries that have been zeroed, and from pages that never reached the disk.
pub const VACANT_BYTE: u8 = 0xC7;

/// `| cursors | header | ring | ring again |`
pub struct Mapping {
    base: *mut u8,
    ring: *mut u8,
    page_bytes: usize,
    capacity: usize,
    /// The bits of a position that say which word of the ring it is.
    mask: usize,
    /// There if the kernel cannot wipe the cursors in a child, as gVisor cannot.
    wiper: Option<ParentOnly>,
}

// SAFETY: the memory is reached through atomics, or under the ring's protocol.
unsafe impl Send for Mapping {}
// SAFETY: as above.
unsafe impl Sync for Mapping {}

impl Mapping {
    /// Maps a new file of one page and `capacity` bytes, a power of two and at least a page.
    pub fn new(file: BorrowedFd<'_>, capacity: usize) -> io::Result<Self> {
        let page_bytes = rustix::param::page_size();
        let access = ProtFlags::READ | ProtFlags::WRITE;
        let total = 2 * (page_bytes + capacity);
        // SAFETY: the kernel picks an address that is free.
        let base = unsafe { mm::mmap_anonymous(null_mut(), total, access, MapFlags::PRIVATE) }?;
        let base = base.cast::<u8>();
        let (ring, mask) = (base.wrapping_add(2 * page_bytes), capacity - 8);
        let mut mapping = Self { base, ring, page_bytes, capacity, mask, wiper: None };
        let shared = MapFlags::SHARED | MapFlags::FIXED;
        let (header, again) = (base.wrapping_add(page_bytes), mapping.ring.wrapping_add(capacity));
        // SAFETY: all three ranges lie in the reservation above, which nothing uses yet. The
        // first is private, and the wiper goes before it does.
        unsafe {
            if mm::madvise(base.cast(), page_bytes, Advice::LinuxWipeOnFork).is_err() {
                mapping.wiper = Some(ParentOnly::wipe_in_children(base, size_of::<Cursors>()));
            }
            mm::mmap(header.cast(), page_bytes + capacity, access, shared, file, 0)?;
            mm::mmap(again.cast(), capacity, access, shared, file, page_bytes as u64)?;
        }
        mapping.touch(Position(0), (capacity + page_bytes) as u64);
        // SAFETY: the ring is mapped, and nobody else has it yet.
        unsafe { ring.write_bytes(VACANT_BYTE, capacity) };
        Ok(mapping)
    }

    pub fn header(&self) -> &[AtomicU64; HEADER_WORDS] {
        // SAFETY: the page is mapped for as long as `self` lives, and any bits are valid atomics.
        unsafe { &*self.base.add(self.page_bytes).cast() }
    }

    #[inline(always)]
    pub fn level_bytes(&self) -> &[AtomicU8] {
        let start = self.base.wrapping_add(self.page_bytes + LEVEL_BYTES.start);
        // SAFETY: as above, and nothing uses these bytes as words.
        unsafe { std::slice::from_raw_parts(start.cast(), LEVEL_BYTES.end - LEVEL_BYTES.start) }
    }

    /// The address of a position's word. A whole ring's worth of bytes is mapped after it.
    #[inline(always)]
    pub fn address(&self, position: Position) -> *mut u8 {
        self.ring.wrapping_add(position.0 as usize & self.mask)
    }

    /// Takes, for the producers, the faults that follow the kernel's writing back of a page.
    pub fn touch(&self, position: Position, bytes: u64) {
        let start = position.0 as usize & (self.capacity - 1) & !(self.page_bytes - 1);
        let bytes = (bytes as usize).min(2 * self.capacity - start);
        // SAFETY: the range is ours, and the advice changes no byte. Where the kernel is too old
        // for it, producers take their own faults.
        let _ =
            unsafe { mm::madvise(self.ring.add(start).cast(), bytes, Advice::LinuxPopulateWrite) };
    }
}

impl Memory for Mapping {
    const VACANT: u64 = u64::from_ne_bytes([VACANT_BYTE; 8]);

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
    fn word(&self, position: Position) -> &AtomicU64 {
        // SAFETY: the address is mapped for as long as `self` lives, and aligned by the mask.
        unsafe { &*self.address(position).cast() }
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        self.wiper = None;
        // SAFETY: the range is ours, and every reference into it borrowed `self`.
        let _ = unsafe { mm::munmap(self.base.cast(), 2 * (self.page_bytes + self.capacity)) };
    }
}
