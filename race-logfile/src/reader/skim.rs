//! The inner loop of a search, which drops most entries at a glance.

use super::RawReader;
use crate::{HEADER_BYTES, Header, Offset, RawEntry};

impl RawReader {
    /// Passes over the entries in view for as long as they and all of their batch are `unwanted`. That is also given each
    /// one's offset, and the bytes from there to the end of the entries that have been checked.
    #[inline(always)]
    pub fn skim(&mut self, mut unwanted: impl FnMut(RawEntry<'_>, Offset, &[u8]) -> bool) {
        while !self.is_in_batch()
            && (self.at.byte < self.checked_until || self.check_ahead())
            && let Some(part) = &self.part
        {
            let Offset { part: number, byte: mut next } = self.at;
            let mut rest =
                &part.window.checked(next.into())[..(self.checked_until - next) as usize];
            let mut passed = next;
            while let Some(header) = Header::words(rest).map(Header::from_words)
                && unwanted(
                    RawEntry::split(header, &rest[HEADER_BYTES..]),
                    Offset::new(number, next),
                    rest,
                )
            {
                (rest, next) = (&rest[header.size_bytes() as usize..], next + header.size_bytes());
                passed = if header.has_more() { passed } else { next };
            }
            self.at.byte = passed;
            if !rest.is_empty() {
                return;
            }
        }
    }
}
