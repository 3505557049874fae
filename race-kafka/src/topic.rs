//! Topic names, and the choice of a partition.

use std::fmt;
use std::str::FromStr;

use racelog::{Error, ErrorKind, Type};

const PLACEHOLDER: &str = "{type}";
const MAX_NAME_BYTES: usize = 249;

/// A topic's name, in which `{type}` stands for the number of an entry's type.
///
/// It is the number and not the declared name, because a name can come late, change, or be shared by two types, and a
/// key must stay in one topic.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Topic(String);

impl Topic {
    /// Whether all types go to the same topic.
    pub(crate) fn is_shared(&self) -> bool {
        !self.0.contains(PLACEHOLDER)
    }

    pub(crate) fn name_for(&self, kind: Type) -> String {
        self.0.replace(PLACEHOLDER, &kind.0.to_string())
    }

    /// With one name for all topics, a second topic would silently miss what had gone to the first.
    pub(crate) fn cursor_name(&self) -> String {
        format!("kafka-{}", self.0.replace(PLACEHOLDER, "TYPE"))
    }
}

impl FromStr for Topic {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let topic = Self(text.to_owned());
        let longest = topic.name_for(Type(u32::MAX));
        let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"._-".contains(&byte);
        let why = if !longest.bytes().all(is_allowed) {
            format!(
                "a topic's name holds only ASCII letters, digits, '.', '_', '-' and {PLACEHOLDER}"
            )
        } else if longest.is_empty() || longest.len() > MAX_NAME_BYTES {
            format!("a topic's name has 1 to {MAX_NAME_BYTES} characters")
        } else if longest == "." || longest == ".." {
            "a topic cannot be named '.' or '..'".to_owned()
        } else {
            return Ok(topic);
        };
        Err(Error::new(ErrorKind::InvalidArgument, why))
    }
}

impl fmt::Display for Topic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// The partition that Kafka's Java producer would choose, so that the topic can be joined with others by key.
pub(crate) fn partition_of(key: &[u8], partitions: usize) -> usize {
    (murmur2::murmur2(key, murmur2::KAFKA_SEED) & 0x7fff_ffff) as usize % partitions
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_placeholder_becomes_the_types_number() {
        let topic: Topic = "plant.{type}.v1".parse().unwrap();
        assert!(!topic.is_shared());
        assert_eq!(topic.name_for(Type(7)), "plant.7.v1");
    }

    #[test]
    fn a_name_that_kafka_would_reject_is_refused_at_once() {
        let too_long_for_some_types = format!("{}{{type}}", "a".repeat(240));
        for name in ["", ".", "..", "a b", "a/b", "{name}", "é", &too_long_for_some_types] {
            assert_eq!(
                name.parse::<Topic>().unwrap_err().kind(),
                ErrorKind::InvalidArgument,
                "{name}"
            );
        }
    }
}
