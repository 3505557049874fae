//! Why records failed, and what follows from it.

use racelog::{Error, ErrorKind};
use rdkafka::types::RDKafkaErrorCode as Code;

use crate::Topic;
use crate::window::Sent;

/// What an error on a record says about it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Blame {
    /// Kafka refuses its batch, and so perhaps this record.
    Batch,
    /// The topic takes nothing from us.
    Topic,
    /// Nothing. It failed along with another record, or the producer itself failed.
    Nobody,
}

pub(crate) fn blame(code: Code) -> Blame {
    match code {
        Code::InvalidTimestamp
        | Code::InvalidRecord
        | Code::MessageSizeTooLarge
        | Code::MessageBatchTooLarge => Blame::Batch,
        Code::TopicAuthorizationFailed | Code::ClusterAuthorizationFailed | Code::InvalidTopic => {
            Blame::Topic
        }
        _ => Blame::Nobody,
    }
}

/// An entry that Kafka does not take.
#[derive(Clone, Copy, Debug)]
pub(crate) struct RefusedEntry {
    pub sent: Sent,
    pub code: Code,
}

impl RefusedEntry {
    pub fn to_error(self, topic: &Topic) -> Error {
        let Sent { offset, kind, size_bytes, .. } = self.sent;
        let (cause, remedy) = match self.code {
            Code::InvalidTimestamp => (
                "its time is too far from the broker's".to_owned(),
                "Raise the topic's message.timestamp.after.max.ms or message.timestamp.before.max.ms",
            ),
            Code::InvalidRecord => (
                "it is invalid there, as an entry without a key is in a compacted topic".to_owned(),
                "Change the topic's cleanup.policy",
            ),
            Code::QueueFull => (
                format!("at {size_bytes} bytes it is too large for the producer's queue"),
                "Raise -X queue.buffering.max.kbytes",
            ),
            _ => (
                format!("at {size_bytes} bytes it is too large"),
                "Raise the topic's max.message.bytes and -X message.max.bytes",
            ),
        };
        let message = format!(
            "Kafka refuses the entry at {offset} for the topic {}: {cause}. All entries before it are shipped. \
             {remedy} and run again, or leave the entry out with --skip {offset}",
            topic.name_for(kind),
        );
        Error::new(ErrorKind::Refused, message)
    }
}

pub(crate) fn topic_error(topic: &str, code: Code) -> Error {
    let message = format!(
        "Kafka refuses the topic {topic}: {code}. Check its name, and that this user may write to it"
    );
    Error::new(ErrorKind::Refused, message)
}
