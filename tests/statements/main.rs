//! Statements from Rust: what the macros record, the levels, and what survives.

mod crashes;
mod levels;
mod macros;
mod sites;

use std::path::Path;

use racelog::schema::Statement;
use racelog::{Item, Log, Logger, Query};

/// Maps each statement in the log. There is nothing else in it, and no gap.
fn each<T>(dir: impl AsRef<Path>, mut map: impl FnMut(Statement<'_>) -> T) -> Vec<T> {
    let (mut reader, mut all) =
        (Log::open(&dir).unwrap().read(&Query::default()).unwrap(), Vec::new());
    while let Some(item) = reader.next().unwrap() {
        let Item::Entry(entry) = item else { panic!("{item:?}") };
        all.push(map(entry.statement().unwrap_or_else(|| panic!("no statement: {entry:?}"))));
    }
    all
}

fn texts(dir: impl AsRef<Path>) -> Vec<String> {
    each(dir, |statement| statement.text())
}

/// A closed log of what `work` has said.
fn recorded(options: &str, work: impl FnOnce(&Logger)) -> tempfile::TempDir {
    let dir = tempfile::tempdir().unwrap();
    let logger = race_tests::options(options).open(&dir).unwrap();
    work(&logger);
    logger.close().unwrap();
    dir
}
