//! An event of the `tracing` crate, as racelog's layer records it.

use std::borrow::Cow;

use serde::de::Error as _;
use serde::{Deserialize, Deserializer};

use crate::{Declaration, Encoding, Level};

/// The name under which the layer declares its type, as JSON.
pub const EVENT_NAME: &str = "tracing";

/// What an event has in common with a statement. Its fields and spans are in the JSON.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[allow(missing_docs, reason = "they are those of a statement and its site")]
pub struct TracingEvent<'a> {
    pub thread: u32,
    #[serde(deserialize_with = "level_by_name")]
    pub level: Level,
    #[serde(borrow)]
    pub category: Cow<'a, str>,
    #[serde(borrow)]
    pub text: Cow<'a, str>,
    #[serde(borrow)]
    pub file: Cow<'a, str>,
    pub line: u32,
}

impl Declaration {
    /// Whether it is that of the `tracing` layer.
    pub fn is_of_events(&self) -> bool {
        matches!(self.encoding, Encoding::Json) && self.name == EVENT_NAME
    }

    /// Reads a payload of this type as an event, if it is one.
    pub fn read_event<'a>(&self, payload: &'a [u8]) -> Option<TracingEvent<'a>> {
        self.is_of_events().then(|| serde_json::from_slice(payload).ok())?
    }
}

fn level_by_name<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Level, D::Error> {
    Level::from_name(Deserialize::deserialize(deserializer)?).ok_or(D::Error::custom("not a level"))
}
