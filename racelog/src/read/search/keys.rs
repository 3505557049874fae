//! What the keys of a search mean in a log where the keys of some types are numbers.

use std::collections::BTreeSet;

use foldhash::HashSet;

use crate::Type;
use crate::schema::KeyShape;

/// Keys that are text to some types, and numbers to others.
#[derive(Clone)]
pub struct SoughtKeys {
    texts: HashSet<Vec<u8>>,
    numbers: HashSet<i128>,
    shapes: HashSet<(Type, KeyShape)>,
    /// The bytes that they may be stored as.
    pub spellings: BTreeSet<Vec<u8>>,
}

pub fn as_number(key: &[u8]) -> Option<i128> {
    str::from_utf8(key).ok()?.parse().ok()
}

impl SoughtKeys {
    /// `types` are those of the search, and `shapes` what they have declared of their keys.
    pub fn new(keys: &[Vec<u8>], types: &[Type], shapes: HashSet<(Type, KeyShape)>) -> Self {
        let has_numbers = |kind: &Type| shapes.iter().any(|(each, _)| each == kind);
        let has_texts = types.is_empty() || !types.iter().all(has_numbers);
        let mut spellings = BTreeSet::new();
        for key in keys {
            let encode =
                |(_, shape): &(Type, KeyShape)| Some(shape.encode(as_number(key)?)?.to_vec());
            let as_numbers: Vec<_> = shapes.iter().filter_map(encode).collect();
            spellings.extend((has_texts || as_numbers.is_empty()).then(|| key.clone()));
            spellings.extend(as_numbers);
        }
        let numbers = keys.iter().filter_map(|key| as_number(key)).collect();
        Self { texts: keys.iter().cloned().collect(), numbers, shapes, spellings }
    }

    /// An entry may be older than the shape of its type's keys.
    #[inline]
    pub fn include(&self, key: &[u8], kind: Type, shape: Option<KeyShape>) -> bool {
        if let Some(number) = shape.and_then(|shape| shape.decode(key)) {
            return self.numbers.contains(&number);
        }
        let is_number = |(each, shape): &(Type, KeyShape)| {
            *each == kind && shape.decode(key).is_some_and(|it| self.numbers.contains(&it))
        };
        self.texts.contains(key) || self.shapes.iter().any(is_number)
    }
}
