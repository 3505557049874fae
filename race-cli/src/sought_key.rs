//! What `--key` means in a log where the keys of some types are numbers.

use std::collections::{BTreeSet, HashSet};

use anyhow::{Result, bail};
use racelog::schema::{Declaration, KeyShape};
use racelog::{Entry, Filter, Item, Log, Query, Type};

use crate::report::Usage;

/// A key that is text to some types, and a number to others.
pub struct SoughtKey {
    text: Vec<u8>,
    number: i128,
    shapes: HashSet<(Type, KeyShape)>,
    /// The bytes that it may be stored as.
    spellings: BTreeSet<Vec<u8>>,
}

impl SoughtKey {
    /// `None` if it can only be text. `types` are those of the filter.
    pub fn new(
        text: &[u8],
        log: &Log,
        types: &[Type],
        includes: impl Fn(Type, &Declaration) -> bool,
    ) -> Result<Option<Self>> {
        let Some(number) = str::from_utf8(text).ok().and_then(|text| text.parse().ok()) else {
            return Ok(None);
        };
        let chosen = log.declarations()?.into_iter().filter(|(kind, it)| includes(*kind, it));
        let shapes: HashSet<_> = chosen.filter_map(|(kind, it)| Some((kind, it.key()?))).collect();
        let mut spellings: BTreeSet<_> =
            shapes.iter().filter_map(|(_, shape)| Some(shape.encode(number)?.to_vec())).collect();
        let has_numbers = |kind: &Type| shapes.iter().any(|(each, _)| each == kind);
        if spellings.is_empty() || types.is_empty() || !types.iter().all(has_numbers) {
            spellings.insert(text.into());
        }
        Ok((!shapes.is_empty()).then(|| Self { text: text.into(), number, shapes, spellings }))
    }

    /// The key for a filter, which takes only one spelling.
    pub fn only_spelling(&self) -> Option<Vec<u8>> {
        self.spellings.first().filter(|_| self.spellings.len() == 1).cloned()
    }

    /// Reads the log to find the one spelling that it has, for a filter that must be exact.
    pub fn spelling_in(&self, log: &Log, types: &[Type]) -> Result<Vec<u8>> {
        let mut found = Vec::new();
        for spelling in &self.spellings {
            let filter = Filter { types: types.into(), key: Some(spelling.clone()) };
            let mut reader = log.read(&Query { filter, ..Query::default() })?;
            while let Some(item) = reader.next()? {
                if matches!(item, Item::Entry(entry) if self.matches(&entry)) {
                    found.push(spelling.clone());
                    break;
                }
            }
        }
        if found.len() > 1 {
            let number = self.number;
            bail!(Usage(format!(
                "types store the key {number} in different ways: choose one with --type"
            )));
        }
        Ok(found.pop().unwrap_or_else(|| self.text.clone()))
    }

    /// An entry may be older than the shape of its type's keys.
    pub fn matches(&self, entry: &Entry<'_>) -> bool {
        let Some(key) = entry.key() else { return false };
        let is_number = |(kind, shape): &(Type, KeyShape)| {
            *kind == entry.kind() && shape.decode(key) == Some(self.number)
        };
        let by_bytes = || key == self.text || self.shapes.iter().any(is_number);
        entry.key_number().map_or_else(by_bytes, |number| number == self.number)
    }
}
