//! The fields of payloads that are JSON objects. Values stay text until they are asked for, so numbers keep their digits.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::fmt;
use std::sync::LazyLock;

use memchr::memmem::Finder;
use serde::de::{IgnoredAny, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

use super::condition::{Condition, Operator, descend, split_index};
use super::level_named;
use crate::schema::{Level, MAX_DEPTH, Value};

/// The members of an object.
pub struct JsonObject<'a>(Vec<(JsonString<'a>, &'a RawValue)>);

/// A string of JSON, which is copied only if it has escapes.
#[derive(Deserialize)]
pub struct JsonString<'a>(#[serde(borrow)] pub Cow<'a, str>);

/// The members of a JSON object, in their order and with their values as they are written.
pub fn json_members(object: &[u8]) -> Option<Vec<(JsonString<'_>, &RawValue)>> {
    JsonObject::parse(object).map(|object| object.0)
}

impl<'a> JsonObject<'a> {
    /// Whether `payload` begins as an object does.
    #[inline]
    pub fn may_be(payload: &[u8]) -> bool {
        payload.trim_ascii_start().starts_with(b"{")
    }

    #[inline]
    pub fn parse(payload: &'a [u8]) -> Option<Self> {
        Self::may_be(payload).then(|| serde_json::from_slice(payload).ok())?
    }

    /// The `fields` of an event, which are to it what its arguments are to a statement.
    pub fn event_fields(&self) -> Option<Self> {
        Self::parse(self.0.iter().find(|(name, _)| name.0 == "fields")?.1.get().as_bytes())
    }

    /// Whether `path` leads into one of its members.
    pub fn leads_to(&self, path: &str) -> bool {
        self.0.iter().any(|(name, _)| descend(path, &name.0).is_some())
    }

    pub fn meets(&self, condition: &Condition) -> bool {
        self.meets_at(condition, &condition.path, 0)
    }

    fn meets_at(&self, condition: &Condition, path: &str, depth: usize) -> bool {
        self.0.iter().any(|(name, value)| {
            descend(path, &name.0)
                .is_some_and(|rest| holds_within(condition, value.get(), rest, depth))
        })
    }

    /// Adds the paths of its fields, each after `prefix`.
    pub fn list_paths(&self, prefix: &str, depth: usize, paths: &mut BTreeSet<String>) {
        for (name, value) in &self.0 {
            let path = format!("{prefix}{}", name.0);
            match JsonObject::parse(value.get().as_bytes()).filter(|_| depth < MAX_DEPTH) {
                Some(inner) => inner.list_paths(&format!("{path}."), depth + 1, paths),
                None => _ = paths.insert(path),
            }
        }
    }
}

/// What loggers call the member that has the level.
const LEVEL_NAMES: [&str; 4] = ["level", "severity", "levelname", "log.level"];

/// A name, or one of the numbers of pino and Bunyan.
fn level_of(json: &str) -> Option<Level> {
    Some(match json {
        "10" => Level::TRACE,
        "20" => Level::DEBUG,
        "30" => Level::INFO,
        "40" => Level::WARNING,
        "50" => Level::ERROR,
        "60" => Level::CRITICAL,
        _ => level_named(json.trim_matches('"'))?,
    })
}

/// The level of an object. It is most often among the first members, and those after it are not read.
pub fn level_in_json(payload: &[u8]) -> Option<Level> {
    struct LevelFinder<'a>(&'a mut Option<Level>);
    impl<'de> Visitor<'de> for LevelFinder<'_> {
        type Value = ();

        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str("an object")
        }

        fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<(), A::Error> {
            while map.next_key()?.is_some_and(|JsonString(name)| !LEVEL_NAMES.contains(&&*name)) {
                map.next_value::<IgnoredAny>()?;
            }
            map.next_value().map(|value: &RawValue| *self.0 = level_of(value.get()))
        }
    }

    static WORDS: LazyLock<[Finder<'_>; 2]> =
        LazyLock::new(|| ["level", "severity"].map(Finder::new));
    let mut level = None;
    if JsonObject::may_be(payload) && WORDS.iter().any(|word| word.find(payload).is_some()) {
        // Stopping early is an error too.
        _ = serde_json::Deserializer::from_slice(payload).deserialize_map(LevelFinder(&mut level));
    }
    level
}

/// The twin of [`Condition::holds_within`], for a valid JSON value.
fn holds_within(condition: &Condition, json: &str, path: &str, depth: usize) -> bool {
    match json.as_bytes()[0] {
        first if path.is_empty() && condition.operator == Operator::Exists => {
            condition.suits_json(first)
        }
        b'n' => condition.holds_for_null(),
        _ if path.is_empty() && condition.is_about_null() => {
            condition.operator == Operator::Unequal
        }
        b'{' => {
            JsonObject::parse(json.as_bytes()).is_some_and(|it| it.meets_at(condition, path, depth))
        }
        // The path bounds the depth of objects, but not that of lists.
        b'[' if depth < MAX_DEPTH => {
            let elements: Vec<&RawValue> = serde_json::from_str(json).unwrap_or_default();
            let holds =
                |element: &RawValue, rest| holds_within(condition, element.get(), rest, depth + 1);
            match split_index(path) {
                Some((index, rest)) => {
                    elements.get(index).is_some_and(|element| holds(element, rest))
                }
                None => elements.iter().any(|element| holds(element, path)),
            }
        }
        first if first == b'[' || !path.is_empty() => false,
        b'"' => serde_json::from_str(json)
            .is_ok_and(|JsonString(text)| condition.holds_for_string(&text)),
        first @ (b't' | b'f') => condition.holds_within(Value::Bool(first == b't'), "", None),
        _ => condition.holds_for_digits(json),
    }
}

impl<'de> Deserialize<'de> for JsonObject<'de> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(JsonObject(Vec::with_capacity(16)))
    }
}

impl<'de> Visitor<'de> for JsonObject<'de> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some(member) = map.next_entry()? {
            self.0.push(member);
        }
        Ok(self)
    }
}
