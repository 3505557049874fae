//! The consumer's place in the queue and in the log, as it is kept in the queue's file.

use race_logfile::{Offset, Salt, crc::Crc};
use zerocopy::{FromBytes, Immutable, IntoBytes};

use super::{Position, file::BOOKMARK_WORDS};

/// Ties positions in the queue to offsets in the log, for the round that is being written. With
/// the place where the parts end, it tells recovery exactly which records they lack.
#[derive(Clone, Copy, Debug, Default, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub struct Bookmark {
    pub serial: u64,
    /// The log is written up to here. RACE's own entries, and a part's header, may come next.
    pub from: Offset,
    /// The round's first record in the queue, and the offset that it gets.
    pub position: Position,
    pub offset: Offset,
    /// How far the round has been handed to the disk, in both measures.
    pub until_position: Position,
    pub until: Offset,
    /// The ring is cleared up to here, so no claim lies a whole ring or more beyond it.
    pub released: Position,
    /// The discards that gaps account for: before the round, and with its first entry.
    pub discards: [u64; 2],
    /// If a claim holds the logger up at the round's end: a tail that was read before the claim was
    /// last seen open. No record below it came after the claim's append had returned.
    pub overtaking: Position,
}

impl Bookmark {
    /// The bookmark of a new queue, for a log that ends at `end`.
    pub fn at(end: Offset) -> Self {
        Self { from: end, offset: end, until: end, ..Self::default() }
    }

    /// The bookmark's words and their checksum.
    pub fn seal(&self, salt: Salt) -> [u64; 11] {
        let mut words = [salt.0 ^ u64::from(Crc::of(self.as_bytes()).value()); 11];
        words[..10].as_mut_bytes().copy_from_slice(self.as_bytes());
        words
    }

    /// The later of the whole bookmarks in a queue's header `page`.
    pub fn latest(page: &[u64], salt: Salt) -> Option<Self> {
        let unseal = |word: usize| {
            let (bookmark, _) = Self::read_from_prefix(page[word..].as_bytes()).ok()?;
            page[word..].starts_with(&bookmark.seal(salt)).then_some(bookmark)
        };
        BOOKMARK_WORDS.into_iter().filter_map(unseal).max_by_key(|bookmark| bookmark.serial)
    }
}
