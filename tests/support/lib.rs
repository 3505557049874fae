//! What the tests share: opening logs, owning what readers lend, and a disk with hooks.

pub mod bank;
pub mod child;
mod hooked;
pub mod tally;

use std::path::Path;
use std::time::{Duration, Instant};

pub use hooked::{Call, Gate, HookedDisk};
use proptest::test_runner::{Config, RngSeed};
use racelog::{At, Filter, Gap, Item, Log, Offset, Options, Query, Time, Type};

/// Options from `name=value` pairs that are separated by spaces.
pub fn options(pairs: &str) -> Options {
    let mut options = Options::new();
    for pair in pairs.split_whitespace() {
        options.set_pair(pair).unwrap();
    }
    options
}

/// Packs the finished parts of the log in `dir`, all of which are sound.
#[track_caller]
pub fn pack(dir: impl AsRef<Path>) -> racelog::PackReport {
    let go_on = |_, _| std::ops::ControlFlow::Continue(());
    let report = racelog::Packer::open(dir).unwrap().pack(go_on).unwrap();
    assert!(report.refusals.is_empty(), "{report:?}");
    report
}

/// A fixed seed and `cases` cases, unless `PROPTEST_RNG_SEED` or `PROPTEST_CASES` ask for others.
pub fn seeded(cases: u32) -> Config {
    let asked = Config::default();
    Config {
        cases: if std::env::var_os("PROPTEST_CASES").is_some() { asked.cases } else { cases },
        rng_seed: if asked.rng_seed == RngSeed::Random {
            RngSeed::Fixed(1)
        } else {
            asked.rng_seed
        },
        failure_persistence: None,
        ..asked
    }
}

/// Waits for something that is bound to happen, and fails the test if it does not.
#[track_caller]
pub fn eventually(what: &str, mut has_happened: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(60);
    while !has_happened() {
        assert!(Instant::now() < deadline, "still waiting until {what}");
        std::thread::sleep(Duration::from_millis(1));
    }
}

/// An entry that owns its bytes.
#[derive(Clone, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub struct Owned {
    pub offset: Option<Offset>,
    pub kind: Type,
    pub time: Time,
    pub key: Option<Vec<u8>>,
    pub is_delete: bool,
    pub payload: Vec<u8>,
}

impl From<racelog::Entry<'_>> for Owned {
    fn from(entry: racelog::Entry<'_>) -> Self {
        Self {
            offset: entry.offset(),
            kind: entry.kind(),
            time: entry.time(),
            key: entry.key().map(Vec::from),
            is_delete: entry.is_delete(),
            payload: entry.payload().into(),
        }
    }
}

/// All that a reader or a state gave.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[allow(missing_docs)]
pub struct Contents {
    pub entries: Vec<Owned>,
    pub gaps: Vec<Gap>,
}

impl Contents {
    /// The whole log in `dir`.
    pub fn of(dir: impl AsRef<Path>) -> Self {
        Self::read(&Log::open(dir).unwrap(), &Query::default())
    }

    /// What `query` selects.
    pub fn read(log: &Log, query: &Query) -> Self {
        let (mut reader, mut contents) = (log.read(query).unwrap(), Self::default());
        while let Some(item) = reader.next().unwrap() {
            contents.add(item);
        }
        contents
    }

    /// The state at a moment.
    pub fn state(log: &Log, at: At, filter: &Filter) -> racelog::Result<Self> {
        let (mut state, mut contents) = (log.state(at, filter)?, Self::default());
        while let Some(item) = state.next()? {
            contents.add(item);
        }
        Ok(contents)
    }

    /// Keeps an item.
    pub fn add(&mut self, item: Item<'_>) {
        match item {
            Item::Entry(entry) => self.entries.push(entry.into()),
            Item::Gap(gap) => self.gaps.push(gap),
        }
    }

    /// The entries' payloads.
    pub fn payloads(&self) -> Vec<&[u8]> {
        self.entries.iter().map(|entry| &entry.payload[..]).collect()
    }
}
