//! A moving view of a file, which bounds a reader's memory whatever the file's size.
//!
//! It reads and never maps. Under a mapping, a truncation or a device fault would end the reader's
//! process, and bytes could change after they had been checked.

use std::sync::Arc;

use zerocopy::{FromBytes, FromZeros, Immutable, IntoBytes};

use crate::{Binding, HEADER_BYTES, Header, PartSource, RawEntry, Result, crc::Crc};

const LEAST_READ_BYTES: usize = 4 << 10;
const MOST_READ_BYTES: usize = 512 << 10;

/// The kernel copies faster when source and target both begin on one. It aligns payloads too.
#[derive(Clone, FromBytes, IntoBytes, Immutable)]
#[repr(align(64), C)]
struct CacheLine([u8; 64]);

#[derive(Clone)]
pub(crate) struct Window {
    file: Arc<dyn PartSource>,
    /// Nothing from here on is looked at: a writer may be busy there.
    limit: u64,
    /// The position in the file of the first byte in view.
    start: u64,
    buffer: Vec<CacheLine>,
    buffered_bytes: usize,
    /// All of those, or none if they are entries that were unpacked without their checks.
    sealed_bytes: usize,
    /// The bytes that searches have summed in vain.
    wasted_bytes: u64,
}

impl Window {
    /// A window on the first `limit` bytes of `file`, or on all that it has if those are fewer.
    pub fn new(file: Arc<dyn PartSource>, limit: u64) -> Result<Self> {
        let limit = limit.min(file.size_bytes()?);
        Ok(Self {
            file,
            limit,
            start: 0,
            buffer: vec![],
            buffered_bytes: 0,
            sealed_bytes: 0,
            wasted_bytes: 0,
        })
    }

    pub fn limit(&self) -> u64 {
        self.limit
    }

    /// The bytes from `position` on that are in view now.
    #[inline(always)]
    pub fn view(&self, position: u64) -> &[u8] {
        let sealed = &self.buffer.as_bytes()[..self.sealed_bytes];
        sealed.get(position.wrapping_sub(self.start) as usize..).unwrap_or_default()
    }

    /// Like [`view`](Self::view), from an entry that has been checked. It panics out of view.
    #[inline(always)]
    pub fn checked(&self, position: u64) -> &[u8] {
        &self.buffer.as_bytes()[..self.buffered_bytes][(position - self.start) as usize..]
    }

    /// Takes all out of view.
    pub fn forget(&mut self) {
        (self.buffered_bytes, self.sealed_bytes) = (0, 0);
    }

    /// The start of the buffer, to be filled anew.
    pub fn room(&mut self, size_bytes: usize) -> &mut [u8] {
        self.forget();
        self.buffer.resize(size_bytes.div_ceil(size_of::<CacheLine>()), CacheLine::new_zeroed());
        &mut self.buffer.as_mut_bytes()[..size_bytes]
    }

    /// Takes what was put in the [`room`](Self::room) for valid entries that lack their checks. They
    /// can be lent. To all else nothing is in view, so it reads the file.
    pub fn show_unsealed(&mut self, position: u64, size_bytes: usize) {
        (self.start, self.buffered_bytes) = (position, size_bytes);
    }

    pub fn is_unsealed(&self) -> bool {
        self.sealed_bytes < self.buffered_bytes
    }

    /// The position after the last byte in the buffer.
    pub fn end(&self) -> u64 {
        self.start + self.buffered_bytes as u64
    }

    /// The bytes from `position` on: at least `wanted`, unless the limit comes first.
    #[inline(always)]
    pub fn reach(&mut self, position: u64, wanted: usize) -> Result<&[u8]> {
        if self.view(position).len() < wanted {
            self.slide(position, wanted)?;
        }
        Ok(self.view(position))
    }

    #[cold]
    fn slide(&mut self, position: u64, wanted: usize) -> Result<()> {
        let left = self.limit.saturating_sub(position) as usize;
        if self.view(position).len() == left {
            return Ok(());
        }
        // Reads grow while they follow one another, and start small after a jump.
        let follows = position.wrapping_sub(self.start) <= 2 * self.buffered_bytes as u64;
        let ahead = if follows { 2 * self.buffered_bytes } else { 0 };
        let size = wanted.max(ahead.clamp(LEAST_READ_BYTES, MOST_READ_BYTES)).min(left);
        let lead = position as usize % size_of::<CacheLine>();
        let (position, size) = (position - lead as u64, size + lead);
        self.room(size);
        self.buffered_bytes =
            self.file.read_at(&mut self.buffer.as_mut_bytes()[..size], position)?;
        (self.start, self.sealed_bytes) = (position, self.buffered_bytes);
        Ok(())
    }

    /// Brings `position` into view for a walk backwards, which keeps as much ahead of it in view.
    #[inline]
    pub fn look_back(&mut self, position: u64) -> Result<()> {
        if position >= self.start {
            return Ok(());
        }
        let half = self.buffered_bytes.clamp(LEAST_READ_BYTES, MOST_READ_BYTES / 2) & !7;
        self.slide(position.saturating_sub(half as u64), 2 * half)
    }

    /// The header at `position`, if its own check holds.
    #[inline]
    pub fn header(&mut self, position: u64, binding: Binding) -> Result<Option<Header>> {
        Ok(Header::parse(self.reach(position, HEADER_BYTES)?, binding))
    }

    /// If a valid entry is at `position`, brings it into view and returns its header.
    pub fn check(&mut self, position: u64, binding: Binding) -> Result<Option<Header>> {
        match RawEntry::parse(self.view(position), binding) {
            Some(entry) => Ok(Some(entry.header)),
            None => self.slide_and_check(position, binding),
        }
    }

    #[inline(never)]
    fn slide_and_check(&mut self, position: u64, binding: Binding) -> Result<Option<Header>> {
        let Some(header) = self.header(position, binding)? else { return Ok(None) };
        let size = header.size_bytes() as usize;
        if position + size as u64 > self.limit {
            return Ok(None);
        }
        // A length that is corrupt must not get a buffer of that length.
        if size > MOST_READ_BYTES && !self.sums_up(position, header, binding)? {
            return Ok(None);
        }
        Ok(RawEntry::parse(self.reach(position, size)?, binding).map(|entry| entry.header))
    }

    /// Like [`check`](Self::check), for a search that tries every word. One word in thousands
    /// passes for a header by chance, and summing what each claims could take quadratic time. So
    /// once such sums add up to the file's size, a long candidate must first show that a header
    /// follows it: `is_followed` is given its size and the bytes after it.
    #[inline]
    pub fn probe(
        &mut self,
        position: u64,
        binding: Binding,
        is_followed: impl FnOnce(u32, &[u8]) -> bool,
    ) -> Result<Option<Header>> {
        let Some(header) = self.header(position, binding)? else { return Ok(None) };
        let (size, end) = (header.size_bytes(), position + u64::from(header.size_bytes()));
        if end > self.limit {
            return Ok(None);
        }
        if self.wasted_bytes > self.limit && size as usize > LEAST_READ_BYTES && end < self.limit {
            let mut after = [0; 32];
            self.file.read_at(&mut after, end)?;
            if !is_followed(size, &after) {
                return Ok(None);
            }
        }
        let found = self.slide_and_check(position, binding)?;
        self.wasted_bytes += found.map_or(size.into(), |_| 0);
        Ok(found)
    }

    fn sums_up(&mut self, position: u64, header: Header, binding: Binding) -> Result<bool> {
        let words = Header::words(self.view(position));
        let end = position + u64::from(header.size_bytes());
        let mut body = Crc::NEW;
        for at in (position + HEADER_BYTES as u64..end).step_by(MOST_READ_BYTES) {
            let size = MOST_READ_BYTES.min((end - at) as usize);
            let Some(piece) = self.reach(at, size)?.get(..size) else { return Ok(false) };
            body = body.and(piece);
        }
        Ok(words == Some(header.seal(body, binding)))
    }

    /// The entry that [`check`](Self::check) has just found.
    #[inline(always)]
    pub fn entry(&self, position: u64, header: Header) -> RawEntry<'_> {
        RawEntry::split(header, &self.checked(position)[HEADER_BYTES..])
    }

    /// Whether nothing but zeros lies between `position` and the limit.
    pub fn is_blank_from(&mut self, mut position: u64) -> Result<bool> {
        loop {
            match self.reach(position, 1)? {
                [] => return Ok(true),
                bytes if bytes.iter().any(|&byte| byte != 0) => return Ok(false),
                bytes => position += bytes.len() as u64,
            }
        }
    }
}
