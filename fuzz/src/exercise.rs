//! Uses a log as applications do. Errors are fine.

use std::path::Path;

use racelog::{At, Entry, Filter, Gap, Item, Log, Offset, Options, Query, Result, Semantic};
use racelog::{Time, Type};

/// Checks that offsets rise.
#[derive(Default)]
struct Rising(Option<Offset>);

impl Semantic for Rising {
    fn entry(&mut self, entry: Entry<'_>) -> Result<()> {
        if let Some(offset) = entry.offset() {
            assert!(self.0.replace(offset) < Some(offset), "{offset} comes out of order");
        }
        entry.declaration().and_then(|declaration| declaration.read(entry.payload()));
        Ok(())
    }

    fn gap(&mut self, gap: Gap) -> Result<()> {
        assert!(!gap.to_string().is_empty());
        Ok(())
    }
}

struct Lenient;

impl Semantic for Lenient {
    fn entry(&mut self, _: Entry<'_>) -> Result<()> {
        Ok(())
    }

    fn gap(&mut self, _: Gap) -> Result<()> {
        Ok(())
    }
}

fn read_state(log: &Log, at: At, filter: &Filter) -> Result<()> {
    let mut state = log.state(at, filter)?;
    while let Some(item) = state.next()? {
        match item {
            Item::Entry(entry) => Rising::default().entry(entry)?,
            Item::Gap(gap) => Rising::default().gap(gap)?,
        }
    }
    Ok(())
}

fn read(log: &Log, query: &Query) -> Result<()> {
    log.read(query)?.feed(&mut Rising::default())
}

/// The ways to read a log.
pub const READS: [fn(&Log) -> Result<()>; 8] = [
    |log| read(log, &Query::default()),
    |log| {
        let from = log.summary(|_, _| ())?.cursors.first().and_then(|cursor| cursor.position);
        read(log, &Query { from, ..Query::default() })
    },
    |log| read(log, &Query { since: Some(Time(45)), tail: Some(18), ..Query::default() }),
    |log| read_state(log, At::End, &Filter::default()),
    |log| {
        read_state(log, At::Time(Time(50)), &Filter { types: vec![], key: Some(b"key 3".into()) })
    },
    |log| log.recover(&mut Lenient).map(drop),
    |log| log.declarations().map(drop),
    |log| log.verify(|_, _| ()).map(drop),
];

/// Recovers the log, takes a snapshot over what it holds, and folds it into the base.
pub fn write(dir: &Path) {
    let _ = Log::open(dir).and_then(|log| log.cursor("billing"));
    let mut options = Options::new();
    options.set("queue-size", "4KiB").unwrap().set("retain-age", "1ns").unwrap();
    if let Ok(logger) = options.open(dir) {
        let _ = logger.put(Type(2), b"key 3", b"new");
        let _ = logger.snapshot_with(&[Type(1)]).and_then(|mut owed| owed.remove(0).supply(b"new"));
        let _ = logger.close();
    }
}
