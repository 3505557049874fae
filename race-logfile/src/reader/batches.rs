//! Finds out whether a batch is whole. Readers lend out none of its entries otherwise.

use std::ops::Range;

use super::{OpenPart, RawReader};
use crate::{
    HEADER_BYTES, Header, Offset, PART_HEADER_BYTES, RawEntry, Result, Salt, window::Window,
};

impl RawReader {
    /// Where to begin again so as to miss nothing: the position, or the start of a batch that it is in.
    pub fn resume_offset(&self) -> Offset {
        if self.is_in_batch() { self.batch_start } else { self.at }
    }

    /// Whether the reader has moved to some entries of a batch, and not yet to all.
    pub fn is_in_batch(&self) -> bool {
        self.at.byte < self.checked_until && self.current.1.has_more()
    }

    /// The entries of that batch that are still to come.
    pub(crate) fn rest_of_batch(&self) -> impl Iterator<Item = RawEntry<'_>> {
        let (mut position, mut has_more) = (u64::from(self.at.byte), self.is_in_batch());
        std::iter::from_fn(move || {
            let window = &self.part.as_ref().filter(|_| has_more)?.window;
            let header = Header::from_words(Header::words(window.checked(position))?);
            let entry = window.entry(position, header);
            (position, has_more) = (position + u64::from(header.size_bytes()), header.has_more());
            Some(entry)
        })
    }

    /// The batch of the next entry, which is valid and has this header.
    pub(super) fn whole_batch(&mut self, header: Header) -> Result<Option<Range<Offset>>> {
        let Some(part) = &mut self.part else { return Ok(None) };
        if !part.whole_batch.contains(&self.at) {
            let extent = match part.block.as_ref().and_then(|it| it.batch_at(&part.window, self.at))
            {
                None => extent(&mut part.window, self.salt, self.at, header)?,
                in_block => in_block,
            };
            part.whole_batch = extent.unwrap_or_default();
        }
        Ok(Some(part.whole_batch.clone()).filter(|batch| !batch.is_empty()))
    }

    /// Brings into view all of the batch that begins with `first`, if it is whole.
    pub(super) fn load_batch(&mut self, first: Header) -> Result<bool> {
        // In a packed block it is in view already, and elsewhere it most often just runs past the end.
        if self.check_ahead() || self.view_at_least(|in_view| in_view + 1)? {
            return Ok(true);
        }
        let Some(Range { start, end }) = self.whole_batch(first)? else { return Ok(false) };
        self.view_at_least(|_| (end.byte - start.byte) as usize)
    }

    /// Returns whether the next entry can then be lent.
    fn view_at_least(&mut self, bytes: impl FnOnce(usize) -> usize) -> Result<bool> {
        if let Some(OpenPart { window, .. }) = &mut self.part {
            let position = self.at.byte.into();
            window.reach(position, bytes(window.view(position).len()))?;
        }
        Ok(self.check_ahead())
    }
}

/// The batch that the valid entry at `offset` belongs to, unless any of it is damaged or missing.
fn extent(
    window: &mut Window,
    salt: Salt,
    offset: Offset,
    mut header: Header,
) -> Result<Option<Range<Offset>>> {
    let (mut start, mut end) = (offset, offset.plus(header.size_bytes()));
    let mut has_more = header.has_more();
    while header.continues() {
        match entry_before(window, salt, start)? {
            Some((at, before)) if before.has_more() => (start, header) = (at, before),
            _ => return Ok(None),
        }
    }
    while has_more {
        let Some(next) = window.check(end.byte.into(), salt.at(end))? else { return Ok(None) };
        (end, has_more) = (end.plus(next.size_bytes()), next.has_more());
    }
    Ok(Some(start..end))
}

/// The valid entry that ends at `end`. Entries chain forwards only, so this tries each word.
fn entry_before(window: &mut Window, salt: Salt, end: Offset) -> Result<Option<(Offset, Header)>> {
    let mut byte = end.byte.saturating_sub(HEADER_BYTES as u32);
    while byte >= PART_HEADER_BYTES {
        let (at, position) = (Offset::new(end.part, byte), byte.into());
        window.look_back(position)?;
        let is_followed =
            |size, after: &[u8]| Header::parse(after, salt.at(at.plus(size))).is_some();
        if let Some(header) = window.header(position, salt.at(at))?
            && header.size_bytes() <= end.byte - byte
            && window.probe(position, salt.at(at), is_followed)?.is_some()
        {
            return Ok((at.plus(header.size_bytes()) == end).then_some((at, header)));
        }
        byte -= 8;
    }
    Ok(None)
}
