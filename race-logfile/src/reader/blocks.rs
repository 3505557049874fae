//! The fast way through a packed part. A block is unpacked straight into the window, and its one
//! checksum vouches for all its entries. Whatever is unusual is left to the checks of a plain part.

use std::ops::Range;

use super::{OpenPart, RawReader};
use crate::packed::BlockReader;
use crate::{Header, Offset, Result, Type, window::Window};

/// The packed block that the reader has last turned to.
#[derive(Default)]
pub(super) struct BlockView {
    reader: BlockReader,
    extent: Range<u32>,
    /// It is damaged, or holds mere bytes.
    is_unfit: bool,
}

impl BlockView {
    /// The header of the entry that begins at `byte`, and its index, if its block is in view.
    fn find(&self, window: &Window, byte: u32) -> Option<(usize, Header)> {
        let within = byte.checked_sub(self.extent.start).filter(|_| window.is_unsealed())?;
        Some((self.reader.starts().binary_search(&within).ok()?, header_at(window, byte)))
    }

    /// The end of the entries and batches in view that begin from `byte` on, and within `enough_bytes`.
    pub fn vouched_end(&self, window: &Window, byte: u32, enough_bytes: u64) -> Option<u32> {
        let (index, _) = self.find(window, byte).filter(|(_, header)| !header.continues())?;
        let (base, starts) = (self.extent.start, &self.reader.starts()[index..]);
        let beyond = starts.partition_point(|&start| u64::from(base + start - byte) < enough_bytes);
        Some(self.first_whole(window, starts[beyond..].iter()))
    }

    /// The batch of the entry at `offset`, if its block is in view.
    pub fn batch_at(&self, window: &Window, offset: Offset) -> Option<Range<Offset>> {
        let (up_to, after) = self.reader.starts().split_at(self.find(window, offset.byte)?.0 + 1);
        let at = |byte| Offset::new(offset.part, byte);
        Some(
            at(self.first_whole(window, up_to.iter().rev()))
                ..at(self.first_whole(window, after.iter())),
        )
    }

    /// The first of these entries that continues no batch, or else the block's end.
    fn first_whole<'a>(&self, window: &Window, starts: impl Iterator<Item = &'a u32>) -> u32 {
        let mut bytes = starts.map(|start| self.extent.start + start);
        bytes.find(|&byte| !header_at(window, byte).continues()).unwrap_or(window.end() as u32)
    }
}

fn header_at(window: &Window, byte: u32) -> Header {
    Header::from_words(Header::words(window.checked(byte.into())).expect("an entry begins here"))
}

impl RawReader {
    /// From now on the payloads of the application's entries may have any contents. That spares
    /// unpacking them, for a caller that needs only headers, keys and RACE's own entries.
    pub fn skip_payloads(&mut self) {
        self.skips_payloads = true;
    }

    /// In a packed part, brings the next entry into view and returns its header. Its batch is whole.
    pub(super) fn unpack_entry(&mut self) -> Result<Option<Header>> {
        let Some(OpenPart { window, source, block, .. }) = &mut self.part else { return Ok(None) };
        let byte = self.at.byte;
        let Some(packed) = source.packed().filter(|_| u64::from(byte) < window.limit()) else {
            return Ok(None);
        };
        let view = block.get_or_insert_default();
        if !(view.extent.contains(&byte) && (view.is_unfit || window.is_unsealed())) {
            let extent = packed.extent_at(byte)?;
            let wants_payload = |kind: Type| !self.skips_payloads || kind.is_own();
            let fits = u64::from(extent.end) <= window.limit();
            window.forget();
            view.extent = 0..0;
            let unpacked =
                packed.unpack(&extent, &mut view.reader, wants_payload, |size_bytes| {
                    window.room(size_bytes)
                })?;
            if let Some(size_bytes) = unpacked.map(|plain| plain.len())
                && fits
                && !view.reader.starts().is_empty()
            {
                window.show_unsealed(extent.start.into(), size_bytes);
            }
            (view.extent, view.is_unfit) = (extent, !window.is_unsealed());
        }
        Ok(view.find(window, byte).map(|(_, header)| header))
    }
}
