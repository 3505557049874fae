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

pub fn read(dir: &Path) {
    let Ok(log) = Log::open(dir) else { return };
    let from = log.summary(|_, _| ()).ok().and_then(|summary| summary.cursors.first()?.position);
    let one_key = Filter { types: vec![], key: Some(b"key 3".into()) };
    for query in [
        Query::default(),
        Query { from, ..Query::default() },
        Query { since: Some(Time(45)), tail: Some(18), ..Query::default() },
    ] {
        let _ = log.read(&query).and_then(|mut reader| reader.feed(&mut Rising::default()));
    }
    let _ = read_state(&log, At::End, &Filter::default());
    let _ = read_state(&log, At::Time(Time(50)), &one_key);
    let _ = log.recover(&mut Lenient);
    let _ = log.declarations();
    let _ = log.verify(|_, _| ());
}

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
