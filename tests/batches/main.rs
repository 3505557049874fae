//! Batches are all or nothing, to every way of reading. `tests/crash` has the kills and power cuts.

mod committing;
mod damage;
mod reading;
mod standby;
mod states;

use std::{fs, path::Path};

use race_tests::{Gate, options};
use racelog::{Batch, Item, Log, Logger, Query, Reader, Type};
use tempfile::TempDir;

/// Commits a put for each word, which is both key and payload. Its first byte is the type.
fn commit(logger: &Logger, words: &str) {
    let mut batch = Batch::new();
    for word in words.split(' ').map(str::as_bytes) {
        batch.put(Type(word[0].into()), word, word).unwrap();
    }
    logger.commit(&mut batch).unwrap();
}

/// A closed log of these batches.
fn log_of(batches: &[&str]) -> TempDir {
    let dir = tempfile::tempdir().unwrap();
    let logger = options("queue-size=4K").open(&dir).unwrap();
    batches.iter().for_each(|words| commit(&logger, words));
    logger.close().unwrap();
    dir
}

/// The log of a writer that has died with `queued` in its queue.
fn dead_log(written: &[&str], queued: &[&str]) -> TempDir {
    dead_log_with(written, |logger| queued.iter().for_each(|words| commit(logger, words)))
}

fn dead_log_with(written: &[&str], queue: impl FnOnce(&Logger)) -> TempDir {
    let ([dir, copy], gate) = ([(); 2].map(|()| tempfile::tempdir().unwrap()), Gate::default());
    let logger = options("queue-size=4K").storage(gate.on_writes()).open(&dir).unwrap();
    written.iter().for_each(|words| commit(&logger, words));
    logger.sync().unwrap();
    gate.set_shut(true);
    queue(&logger);
    race_tests::eventually("the logger is held up", || gate.waiting() > 0);
    // Links, since readers can tell a copy from the writer's own files.
    let files = Vec::from_iter(fs::read_dir(&dir).unwrap().map(Result::unwrap).map(|file| {
        let link = copy.path().join(file.file_name());
        fs::hard_link(file.path(), &link).unwrap();
        (link, fs::read(file.path()).unwrap())
    }));
    gate.set_shut(false);
    drop(logger);
    files.into_iter().for_each(|(link, bytes)| fs::write(link, bytes).unwrap());
    copy
}

/// A payload, with brackets where a batch begins or ends, or `!` for damage. Other gaps are nothing.
fn show(item: Item<'_>) -> Option<String> {
    Some(match item {
        Item::Gap(gap) => gap.is_damage().then_some("!")?.into(),
        Item::Entry(entry) => match (entry.begins_batch(), entry.ends_batch()) {
            (true, false) => format!("[{}", entry.payload().escape_ascii()),
            (false, true) => format!("{}]", entry.payload().escape_ascii()),
            _ => entry.payload().escape_ascii().to_string(),
        },
    })
}

fn rest_of(reader: &mut Reader) -> String {
    let mut shown = Vec::new();
    while let Some(item) = reader.next().unwrap() {
        shown.extend(show(item));
    }
    shown.join(" ")
}

fn read(dir: impl AsRef<Path>, query: &Query) -> String {
    rest_of(&mut Log::open(dir).unwrap().read(query).unwrap())
}
