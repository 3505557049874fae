//! Copies of items, which outlive the reader that lent them and can be lent in any order.

use std::sync::Arc;

use foldhash::HashMap;
use race_logfile::{Header, RawEntry};
use zerocopy::IntoBytes;

use crate::read::catalog::Catalog;
use crate::{Entry, Gap, Item, Offset, Time, Type};

/// About what a catalog of one type takes.
const CATALOG_BYTES: usize = 512;

#[derive(Default)]
pub struct Held {
    pub items: Vec<HeldItem>,
    /// Payloads and keys. Words keep them aligned.
    words: Vec<u64>,
    /// Each has one declaration, and is found by its type and address.
    catalogs: Vec<Catalog>,
    catalog_of: HashMap<(Type, usize), usize>,
    /// The last entry's type and version of the reader's catalog, and which of ours it got.
    last: Option<((Type, u64), usize)>,
}

pub struct HeldItem {
    /// Where to read from to get it again.
    pub resume: Offset,
    /// Its place in a merge. That is an entry's stamp, unless the merge goes backwards.
    pub order: Time,
    pub what: HeldKind,
}

pub enum HeldKind {
    Entry { offset: Offset, header: Header, word: usize, catalog: usize },
    Gap(Box<Gap>),
}

impl HeldItem {
    pub fn gap(&self) -> Option<&Gap> {
        match &self.what {
            HeldKind::Entry { .. } => None,
            HeldKind::Gap(gap) => Some(gap),
        }
    }
}

impl Held {
    /// With room for so many items and words, since growing in steps copies them all again.
    pub fn with_capacity((items, words): (usize, usize)) -> Self {
        Self {
            items: Vec::with_capacity(items),
            words: Vec::with_capacity(words),
            ..Self::default()
        }
    }

    pub fn lengths(&self) -> (usize, usize) {
        (self.items.len(), self.words.len())
    }

    pub fn size_bytes(&self) -> usize {
        size_of_val(&*self.items) + size_of_val(&*self.words) + CATALOG_BYTES * self.catalogs.len()
    }

    pub fn push_gap(&mut self, gap: Gap, resume: Offset) {
        self.items.push(HeldItem { resume, order: Time::MIN, what: HeldKind::Gap(gap.into()) });
    }

    #[inline]
    pub fn push_entry(&mut self, entry: Entry<'_>) {
        let RawEntry { header, payload, key } = entry.raw;
        let (word, key) = (self.words.len(), key.unwrap_or_default());
        self.words.resize(word + (payload.len() + key.len()).div_ceil(size_of::<u64>()), 0);
        let (for_payload, for_key) = self.words[word..].as_mut_bytes().split_at_mut(payload.len());
        for_payload.copy_from_slice(payload);
        for_key[..key.len()].copy_from_slice(key);

        let catalog = match self.last {
            Some((of, catalog)) if of == (header.kind, entry.catalog.version) => catalog,
            _ => self.find_catalog(header.kind, entry.catalog),
        };
        let what = HeldKind::Entry { offset: entry.offset, header, word, catalog };
        self.items.push(HeldItem { resume: entry.batch_offset, order: header.time, what });
    }

    fn find_catalog(&mut self, kind: Type, readers: &Catalog) -> usize {
        let declaration = readers.types.get(&kind);
        let address = declaration.map_or(0, |shared| Arc::as_ptr(shared).addr());
        let catalog = *self.catalog_of.entry((kind, address)).or_insert_with(|| {
            let mut catalog = Catalog::default();
            catalog.set(kind, declaration.cloned());
            self.catalogs.push(catalog);
            self.catalogs.len() - 1
        });
        self.last = Some(((kind, readers.version), catalog));
        catalog
    }

    /// Turns the items round. A batch then begins with what was its last entry.
    pub fn reverse(&mut self) {
        self.items.reverse();
        for item in &mut self.items {
            if let HeldKind::Entry { header, .. } = &mut item.what {
                *header = header.batched(header.has_more(), header.continues());
            }
        }
    }

    #[inline]
    pub fn get(&self, index: usize) -> Option<Item<'_>> {
        let item = self.items.get(index)?;
        Some(match item.what {
            HeldKind::Entry { offset, header, word, catalog } => Item::Entry(Entry {
                offset,
                batch_offset: item.resume,
                raw: RawEntry::split(header, self.words[word..].as_bytes()),
                catalog: &self.catalogs[catalog],
            }),
            HeldKind::Gap(ref gap) => Item::Gap(**gap),
        })
    }
}
