//! Ships a RACE log to Apache Kafka, at least once and in order for each key. This is the work behind `race ship`.
//!
//! ```no_run
//! use race_kafka::Shipment;
//!
//! let mut shipment = Shipment::new("127.0.0.1:9092", "plant.{type}".parse()?);
//! shipment.settings.set_pair("compression.type=zstd")?;
//! let shipped = shipment.run("/var/log/plant".as_ref(), &|| false, &mut |event| eprintln!("{event:?}"))?;
//! println!("{} entries", shipped.entries);
//! # Ok::<(), racelog::Error>(())
//! ```
//!
//! `docs/kafka.md` describes the records and the guarantees.

#![forbid(unsafe_code)]

mod freshness;
mod link;
mod record;
mod refusal;
mod sender;
mod settings;
mod shipper;
mod stall;
mod topic;
mod window;

use std::time::Duration;

use racelog::{Gap, Offset};

pub use record::ValueFormat;
pub use settings::Settings;
pub use topic::Topic;

/// Where a log goes, and how.
pub struct Shipment {
    /// Brokers to begin with, as `host:port,host:port`.
    pub brokers: String,
    /// The topic, or one for each type.
    pub topic: Topic,
    /// The cursor that remembers how far the log was shipped. By default it is named after the topic.
    pub cursor: String,
    /// Whether to wait for more entries at the end of the log.
    pub follow: bool,
    /// How long Kafka may acknowledge nothing before shipping fails. `None` waits for ever.
    pub timeout: Option<Duration>,
    /// What a record's value holds.
    pub format: ValueFormat,
    /// Entries to leave out, because Kafka refuses them.
    pub skip: Vec<Offset>,
    /// Settings for librdkafka.
    pub settings: Settings,
}

/// What happens on the way.
#[derive(Clone, Copy, Debug)]
pub enum Event<'a> {
    /// The cursor has moved. Kafka has acknowledged this many entries of this run.
    Progress(u64),
    /// The log lacks entries here.
    Gap(Gap),
    /// A sentence for the operator. It holds no secret.
    Notice(&'a str),
}

/// The outcome of a run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shipped {
    /// The entries that the cursor moved over.
    pub entries: u64,
    /// Where the next run begins.
    pub position: Option<Offset>,
    /// Whether it ended because it was asked to stop.
    pub interrupted: bool,
}

impl Shipment {
    /// The default for [`timeout`](Self::timeout).
    pub const TIMEOUT: Duration = Duration::from_secs(60);

    /// A shipment of all that is durable now, with payloads as they are.
    pub fn new(brokers: impl Into<String>, topic: Topic) -> Self {
        Self {
            brokers: brokers.into(),
            cursor: topic.cursor_name(),
            topic,
            follow: false,
            timeout: Some(Self::TIMEOUT),
            format: ValueFormat::Raw,
            skip: Vec::new(),
            settings: Settings::default(),
        }
    }
}
