//! The broker that `tests/kafka/broker.sh` runs, as the tests see it.

use std::collections::{BTreeMap, HashSet};
use std::path::PathBuf;
use std::process::Command;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use racelog::Offset;
use rdkafka::admin::{AdminClient, AdminOptions, NewTopic, TopicReplication};
use rdkafka::client::DefaultClientContext;
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::error::KafkaError;
use rdkafka::message::{BorrowedMessage, Headers};
use rdkafka::{ClientConfig, Message, TopicPartitionList};

/// No test measures time. This only turns a hang into a failure.
pub const PATIENCE: Duration = Duration::from_secs(120);
pub const PARTITIONS: i32 = 3;

/// The sole use of the broker, which some tests stop.
pub struct Kafka {
    dir: PathBuf,
    _turn: MutexGuard<'static, ()>,
}

impl Kafka {
    pub fn take() -> Self {
        static TURN: Mutex<()> = Mutex::new(());
        let dir = std::env::var_os("KAFKA_DIR")
            .expect("these tests need a broker: run `make test-kafka`");
        let kafka =
            Self { dir: dir.into(), _turn: TURN.lock().unwrap_or_else(PoisonError::into_inner) };
        kafka.control("start");
        kafka
    }

    pub fn control(&self, verb: &str) {
        let script = concat!(env!("CARGO_MANIFEST_DIR"), "/../tests/kafka/broker.sh");
        assert!(Command::new(script).arg(verb).status().unwrap().success());
    }

    pub fn path(&self, name: &str) -> String {
        self.dir.join(name).display().to_string()
    }

    /// One of the broker's one-line files: a listener's address, or the password.
    pub fn fact(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap().trim().to_owned()
    }

    pub fn config(&self) -> ClientConfig {
        let mut config = ClientConfig::new();
        config.set("bootstrap.servers", self.fact("plain"));
        config
    }

    pub fn create_topic(&self, name: &str, settings: &[(&str, &str)]) {
        let admin: AdminClient<DefaultClientContext> = self.config().create().unwrap();
        let topic = NewTopic {
            config: settings.to_vec(),
            ..NewTopic::new(name, PARTITIONS, TopicReplication::Fixed(1))
        };
        pollster::block_on(admin.create_topics([&topic], &AdminOptions::new()))
            .unwrap()
            .remove(0)
            .unwrap();
    }

    pub fn delete_topic(&self, name: &str) {
        let admin: AdminClient<DefaultClientContext> = self.config().create().unwrap();
        pollster::block_on(admin.delete_topics(&[name], &AdminOptions::new()))
            .unwrap()
            .remove(0)
            .unwrap();
    }

    pub fn consumer(&self, group: &str) -> BaseConsumer {
        let mut config = self.config();
        config
            .set("group.id", group)
            .set("auto.offset.reset", "earliest")
            .set("enable.partition.eof", "true");
        config
            .set("fetch.wait.max.ms", "10")
            .set("fetch.queue.backoff.ms", "10")
            .set("heartbeat.interval.ms", "200");
        // A consumer that closes polls on, and would commit records that nobody has looked at.
        config.set("enable.auto.commit", "false").create().unwrap()
    }

    /// Waits until the topic has had at least `records`, and returns how many it has had.
    pub fn await_records(&self, topic: &str, records: u64) -> u64 {
        let consumer = self.consumer("counter");
        let count = |partition| {
            consumer.fetch_watermarks(topic, partition, PATIENCE).map(|(_, end)| end as u64)
        };
        eventually(|| {
            (0..PARTITIONS)
                .map(count)
                .sum::<Result<u64, _>>()
                .ok()
                .filter(|&count| count >= records)
        })
    }

    /// The topic from its beginning to its end, in order within each partition.
    pub fn scan(&self, topic: &str, mut visit: impl FnMut(Received)) {
        let consumer = self.consumer("scanner");
        let mut partitions = TopicPartitionList::new();
        for partition in 0..PARTITIONS {
            partitions.add_partition_offset(topic, partition, rdkafka::Offset::Beginning).unwrap();
        }
        consumer.assign(&partitions).unwrap();
        let mut ended = HashSet::new();
        while ended.len() < PARTITIONS as usize {
            match eventually(|| consumer.poll(Duration::from_secs(1))) {
                Ok(message) => visit(Received::from(&message)),
                Err(KafkaError::PartitionEOF(partition)) => drop(ended.insert(partition)),
                Err(error) => panic!("cannot read {topic}: {error}"),
            }
        }
    }

    /// Every record of the topic, duplicates included, in the order of the log.
    pub fn records(&self, topic: &str) -> Vec<Received> {
        let mut records = Vec::new();
        self.scan(topic, |record| records.push(record));
        records.sort_by_key(Received::offset);
        records
    }
}

pub fn eventually<T>(mut check: impl FnMut() -> Option<T>) -> T {
    let began = Instant::now();
    loop {
        if let Some(result) = check() {
            return result;
        }
        assert!(began.elapsed() < PATIENCE, "waited in vain");
        std::thread::sleep(Duration::from_millis(5));
    }
}

/// A record as a consumer gets it. The tests use only text for keys.
#[derive(Debug)]
pub struct Received {
    pub partition: i32,
    pub key: Option<String>,
    pub value: Option<Vec<u8>>,
    pub time_ms: i64,
    pub headers: BTreeMap<String, String>,
}

impl Received {
    pub fn offset(&self) -> Offset {
        self.headers["race.offset"].parse().unwrap()
    }

    pub fn text(&self) -> Option<&str> {
        self.value.as_deref().map(|value| str::from_utf8(value).unwrap())
    }
}

impl From<&BorrowedMessage<'_>> for Received {
    fn from(message: &BorrowedMessage<'_>) -> Self {
        let text = |bytes: &[u8]| String::from_utf8(bytes.to_vec()).unwrap();
        let headers = message.headers().unwrap().iter();
        Self {
            partition: message.partition(),
            key: message.key().map(text),
            value: message.payload().map(<[u8]>::to_vec),
            time_ms: message.timestamp().to_millis().unwrap(),
            headers: headers
                .map(|header| (header.key.to_owned(), text(header.value.unwrap())))
                .collect(),
        }
    }
}
