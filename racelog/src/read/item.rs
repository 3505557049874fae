//! What readers lend out, and the visitor that interprets it.

use race_logfile::RawEntry;

use super::catalog::Catalog;
use crate::schema::{Decoded, Statement};
use crate::{Declaration, Error, ErrorKind, Gap, IntegerKey, Offset, Result, Time, Type};

/// An entry, or word of entries that are missing.
#[derive(Clone, Copy, Debug)]
pub enum Item<'a> {
    /// One of the application's entries.
    Entry(Entry<'a>),
    /// Entries that were discarded, lost, damaged or have expired.
    Gap(Gap),
}

/// An entry whose bytes belong to the reader that lent it.
#[derive(Clone, Copy)]
pub struct Entry<'a> {
    pub(super) offset: Offset,
    pub(super) batch_offset: Offset,
    pub(super) raw: RawEntry<'a>,
    pub(super) catalog: &'a Catalog,
}

impl<'a> Entry<'a> {
    /// An entry that is lent without the batch that it may have been in.
    #[inline]
    pub(super) fn alone(offset: Offset, raw: RawEntry<'a>, catalog: &'a Catalog) -> Self {
        Self { offset, batch_offset: offset, raw: raw.alone(), catalog }
    }

    /// Its place in the log. An entry that is still in a dead writer's queue has none yet.
    #[inline]
    pub fn offset(&self) -> Option<Offset> {
        self.offset.written()
    }

    /// Its type. That of every statement is [`Type::STATEMENT`].
    #[inline]
    pub fn kind(&self) -> Type {
        self.raw.header.kind.shown()
    }

    /// Its stamp.
    #[inline]
    pub fn time(&self) -> Time {
        self.raw.header.time
    }

    /// Its key. A periodic collection has the empty one.
    #[inline]
    pub fn key(&self) -> Option<&'a [u8]> {
        self.raw.key
    }

    /// Its key as a number, if its type had declared that when it was appended.
    pub fn key_number(&self) -> Option<i128> {
        self.key().and_then(|key| self.declaration()?.key()?.decode(key))
    }

    /// Its key as the integer `K`, if that can hold it. One from before its type declared such keys
    /// is a `K`'s own bytes, as an append of a `K` left them.
    pub fn key_as<K: IntegerKey>(&self) -> Option<K> {
        let shape = self.declaration().and_then(Declaration::key).unwrap_or(K::SHAPE);
        shape.decode(self.key()?)?.try_into().ok()
    }

    /// Whether it removes its key from the state.
    #[inline]
    pub fn is_delete(&self) -> bool {
        self.raw.header.is_delete()
    }

    /// Whether it is the first that the reader lends of its batch. An entry in no batch is.
    #[inline]
    pub fn begins_batch(&self) -> bool {
        !self.raw.header.continues()
    }

    /// Whether it is the last that the reader lends of its batch. An entry in no batch is. If it is
    /// not, the next item is the batch's next entry.
    #[inline]
    pub fn ends_batch(&self) -> bool {
        !self.raw.header.has_more()
    }

    /// Where to read from to get it again: the offset of its batch, or its own if it is in none.
    #[inline]
    pub fn batch_offset(&self) -> Option<Offset> {
        self.batch_offset.written()
    }

    /// Its payload, at an address that is a multiple of 8.
    #[inline]
    pub fn payload(&self) -> &'a [u8] {
        self.raw.payload
    }

    /// The declaration that its type had when it was appended.
    pub fn declaration(&self) -> Option<&'a Declaration> {
        self.catalog.get(self.raw.header.kind)
    }

    /// What it says, if it is a statement whose call site is known.
    #[inline]
    pub fn statement(&self) -> Option<Statement<'a>> {
        match self.declaration()?.read(self.payload())? {
            Decoded::Statement(statement) => Some(statement),
            _ => None,
        }
    }
}

impl std::fmt::Debug for Entry<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Entry").field(&self.offset()).field(&self.raw).finish()
    }
}

/// Interprets a log, usually with a `match` on each entry's type.
pub trait Semantic {
    /// The next entry.
    fn entry(&mut self, entry: Entry<'_>) -> Result<()>;

    /// A snapshot that the application supplied. It comes before all entries.
    fn supplied(&mut self, kind: Type, snapshot: &[u8]) -> Result<()> {
        let _ = (kind, snapshot);
        Ok(())
    }

    /// Whether the keyed state is all that the application recovers. [`Log::recover`] then starts
    /// from RACE's own newest snapshot, and does not need the entries before it.
    ///
    /// [`Log::recover`]: crate::Log::recover
    fn needs_only_keys(&self) -> bool {
        false
    }

    /// Recovery needs entries that the log no longer has, and no supplied snapshot stands for them.
    /// Unless this is replaced, that ends it with an error.
    fn lacks_history(&mut self, gap: Gap) -> Result<()> {
        let message = format!("cannot recover: {gap}, and no supplied snapshot stands for them");
        let way_out =
            "an application whose state is all in keys can say so, with `needs_only_keys`";
        Err(Error::new(ErrorKind::Expired, message).and(way_out))
    }

    /// Entries are missing here. Unless this is replaced, a gap that [casts doubt](Gap::casts_doubt)
    /// ends the reading with an error, so that no application takes a wrong state for sound.
    fn gap(&mut self, gap: Gap) -> Result<()> {
        if gap.casts_doubt() {
            Err(Error::new(ErrorKind::Damaged, gap.to_string()))
        } else {
            Ok(())
        }
    }
}

impl Item<'_> {
    pub(super) fn feed(self, semantic: &mut impl Semantic) -> Result<()> {
        match self {
            Self::Entry(entry) => semantic.entry(entry),
            Self::Gap(gap) => semantic.gap(gap),
        }
    }
}
