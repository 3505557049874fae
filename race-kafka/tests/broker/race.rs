//! The log and the `race` command, as the tests use them, and the comparison of a topic with a log.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::fs::{self, File};
use std::ops::Range;
use std::path::PathBuf;
use std::process::{Child, Command, Output};

use racelog::{Entry, Item, Log, Logger, Offset, Options, Query, Type};
use rustix::process::{Pid, Signal, kill_process};
use tempfile::TempDir;

use crate::kafka::{Kafka, Received, eventually};

/// A log, and the topic that it is shipped to.
pub struct Recorder {
    pub scratch: TempDir,
    pub topic: &'static str,
    pub brokers: String,
}

impl Recorder {
    pub fn new(kafka: &Kafka, topic: &'static str) -> Self {
        Self { scratch: TempDir::new().unwrap(), topic, brokers: kafka.fact("plain") }
    }

    pub fn dir(&self) -> PathBuf {
        self.scratch.path().join("log")
    }

    pub fn logger(&self, settings: &[&str]) -> Logger {
        let mut options = Options::new();
        for setting in settings {
            options.set_pair(setting).unwrap();
        }
        options.open(self.dir()).unwrap()
    }

    pub fn log(&self) -> Log {
        Log::open(self.dir()).unwrap()
    }

    pub fn map_entries<T>(&self, mut map: impl FnMut(Entry<'_>) -> T) -> Vec<T> {
        let (mut reader, mut all) = (self.log().read(&Query::default()).unwrap(), Vec::new());
        while let Some(item) = reader.next().unwrap() {
            if let Item::Entry(entry) = item {
                all.push(map(entry));
            }
        }
        all
    }

    pub fn offsets(&self) -> Vec<Offset> {
        self.map_entries(|entry| entry.offset().unwrap())
    }

    /// The position of the log's only cursor, if it has one.
    pub fn cursor(&self) -> Option<Offset> {
        self.log().summary(|_, _| {}).unwrap().cursors.pop()?.position
    }

    fn race(&self, verb: &str) -> Command {
        let mut command =
            Command::new(std::env::var_os("RACE").expect("run these tests with `make test-kafka`"));
        command.arg(verb).arg(self.dir());
        command
    }

    fn ship_command(&self, arguments: &[&str]) -> Command {
        let mut command = self.race("ship");
        command.args(["--brokers", &self.brokers, "--topic", self.topic]).args(arguments);
        command
    }

    /// Runs `race ship`, checks its exit status, and returns all that it printed.
    pub fn ship(&self, status: i32, arguments: &[&str]) -> String {
        let Output { status: actual, stdout, stderr } =
            self.ship_command(arguments).output().unwrap();
        let said = String::from_utf8([stdout, stderr].concat()).unwrap();
        assert_eq!(actual.code(), Some(status), "{said}");
        said
    }

    pub fn follow(&self, arguments: &[&str]) -> Follower {
        let said = self.scratch.path().join("stderr");
        let child = self
            .ship_command(arguments)
            .arg("--follow")
            .stderr(File::create(&said).unwrap())
            .spawn()
            .unwrap();
        Follower { child, said }
    }

    /// Checks that the topic, less its duplicates, is the log, and in order for each key. Returns the duplicates.
    pub fn assert_shipped(&self, kafka: &Kafka) -> usize {
        let mut missing: HashMap<_, _> = HashMap::from_iter(self.map_entries(|entry| {
            let key = entry.key().map(|key| format!("{}:{}", entry.kind().0, key.escape_ascii()));
            let value = (!entry.is_delete()).then(|| entry.payload().to_vec());
            (
                entry.offset().unwrap(),
                (entry.kind().0.to_string(), entry.time().0.to_string(), key, value),
            )
        }));
        let log = self.log().id().to_string();
        let (mut seen, mut latest, mut duplicates) = (HashSet::new(), HashMap::new(), 0);
        kafka.scan(self.topic, |mut record| {
            let offset = record.offset();
            assert_eq!(record.headers["race.log"], log);
            if !seen.insert(offset) {
                duplicates += 1;
                return;
            }
            if let Some((partition, before)) =
                latest.insert(record.key.clone(), (record.partition, offset))
            {
                assert!(
                    partition == record.partition && before < offset,
                    "{:?}: {before}, {offset}",
                    record.key
                );
            }
            let mut header = |name| record.headers.remove(name).unwrap();
            let received = (header("race.type"), header("race.time"), record.key, record.value);
            assert_eq!(missing.remove(&offset), Some(received));
        });
        assert_eq!(missing.keys().min(), None, "{} entries did not arrive", missing.len());
        duplicates
    }

    /// Checks that the last value of each key in the topic is what `race state` prints.
    pub fn assert_state_shipped(&self, kafka: &Kafka) {
        let mut last = BTreeMap::new();
        kafka.scan(self.topic, |Received { key, value, .. }| match (key, value) {
            (Some(key), Some(value)) => drop(last.insert(key, String::from_utf8(value).unwrap())),
            (Some(key), None) => drop(last.remove(&key)),
            (None, _) => {}
        });
        let output = self.race("state").args(["--format", "jsonl"]).output().unwrap();
        let state = str::from_utf8(&output.stdout).unwrap().lines().map(|line| {
            let line: serde_json::Value = serde_json::from_str(line).unwrap();
            (
                format!("{}:{}", line["type"], line["key"].as_str().unwrap()),
                line["data"].as_str().unwrap().to_owned(),
            )
        });
        assert!(output.status.success() && !last.is_empty());
        assert_eq!(last, state.collect());
    }
}

/// `race ship --follow`. Dropping it is a `kill -9`.
pub struct Follower {
    child: Child,
    said: PathBuf,
}

impl Follower {
    pub fn await_saying(&self, words: &str) {
        eventually(|| fs::read_to_string(&self.said).unwrap().contains(words).then_some(()));
    }

    /// Its heap and stacks. The mapped parts of the log are the kernel's to drop.
    pub fn memory_bytes(&self) -> u64 {
        let status = fs::read_to_string(format!("/proc/{}/status", self.child.id())).unwrap();
        let line = status.lines().find_map(|line| line.strip_prefix("RssAnon:")).unwrap();
        line.trim_end_matches("kB").trim().parse::<u64>().unwrap() << 10
    }

    pub fn terminate(mut self) {
        kill_process(Pid::from_child(&self.child), Signal::TERM).unwrap();
        assert!(
            self.child.wait().unwrap().success(),
            "{}",
            fs::read_to_string(&self.said).unwrap()
        );
    }
}

impl Drop for Follower {
    fn drop(&mut self) {
        self.child.kill().and_then(|()| self.child.wait()).unwrap();
    }
}

/// Appends one entry for each number, durably: puts, deletes and keyless entries of three types that share their keys.
pub fn record_mixture(logger: &Logger, numbers: Range<u64>) {
    for number in numbers {
        let dice = number.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32;
        let (kind, key, value) =
            (Type(dice as u32 % 3), format!("k{}", dice / 3 % 1000), format!("value {number}"));
        match dice / 3000 % 10 {
            0 => logger.delete(kind, key.as_bytes()),
            1 | 2 => logger.append(kind, value.as_bytes()),
            _ => logger.put(kind, key.as_bytes(), value.as_bytes()),
        }
        .unwrap();
    }
    logger.sync().unwrap();
}
