//! A batch that damage has hit is one gap.

use std::path::{Path, PathBuf};
use std::{fs, ops::Range};

use race_tests::{Contents, options};
use racelog::{At, Batch, Filter, Log, Logger, Query, Type};

use crate::{commit, dead_log, log_of, read, show};

const BATCHES: [&str; 3] = ["a1 a2", "b1 b2 b3", "c1 c2"];
const ENTRY_BYTES: usize = 32;

/// Where the second batch lies in a file.
fn middle(path: &Path) -> Range<usize> {
    let start = fs::read(path).unwrap().windows(4).position(|it| it == b"b1b1").unwrap() - 24;
    start..start + 3 * ENTRY_BYTES
}

fn change(path: &Path, change: impl FnOnce(&mut Vec<u8>)) {
    let mut bytes = fs::read(path).unwrap();
    change(&mut bytes);
    fs::write(path, bytes).unwrap();
}

fn part(dir: impl AsRef<Path>) -> PathBuf {
    dir.as_ref().join("race_000001.log")
}

fn state(dir: impl AsRef<Path>, filter: &Filter) -> String {
    let (mut state, mut shown) = (Log::open(dir).unwrap().state(At::End, filter).unwrap(), vec![]);
    while let Some(item) = state.next().unwrap() {
        shown.extend(show(item));
    }
    shown.join(" ")
}

#[test]
fn a_flipped_byte_takes_the_whole_batch_from_readers_and_from_a_snapshot() {
    let dir = log_of(&BATCHES);
    let (part, bytes) = (part(&dir), middle(&part(&dir)));
    for byte in bytes.clone() {
        change(&part, |bytes| bytes[byte] ^= 4);
        assert_eq!(read(&dir, &Query::default()), "[a1 a2] ! [c1 c2]", "byte {byte}");
        let gap = Contents::of(&dir).gaps[0];
        assert_eq!(gap.from.unwrap().byte as usize..gap.to.unwrap().byte as usize, bytes);
        assert_eq!(state(&dir, &Filter::default()), "a1 a2 ! c1 c2", "byte {byte}");
        for key in ["b1", "b2", "b3"] {
            let filter = Filter { key: Some(key.into()), ..Filter::default() };
            assert_eq!(state(&dir, &filter), "!", "byte {byte}");
        }
        change(&part, |bytes| bytes[byte] ^= 4);
    }
}

#[test]
fn a_replay_keeps_the_values_from_before_a_damaged_batch() {
    let dir = tempfile::tempdir().unwrap();
    let logger = Logger::open(&dir).unwrap();
    logger.put(Type(b'b'.into()), b"b3", b"old").unwrap();
    BATCHES[1..].iter().for_each(|words| commit(&logger, words));
    logger.sync().unwrap();
    let byte = middle(&part(&dir)).start + ENTRY_BYTES + 24;
    change(&part(&dir), |bytes| bytes[byte] ^= 1);
    assert_eq!(state(&dir, &Filter::default()), "! old c1 c2");
}

#[test]
fn damage_at_either_end_of_a_huge_batch_takes_all_of_it() {
    let dir = tempfile::tempdir().unwrap();
    let (logger, mut batch) = (Logger::open(&dir).unwrap(), Batch::new());
    (0..20_000_u32).for_each(|key| batch.put(Type(1), &key.to_le_bytes(), &[7; 50]).unwrap());
    logger.commit(&mut batch).unwrap();
    commit(&logger, "c1 c2");
    logger.close().unwrap();
    let entries = Contents::of(&dir).entries;
    for byte in [0, 19_999].map(|index| entries[index].offset.unwrap().byte as usize + 30) {
        change(&part(&dir), |bytes| bytes[byte] ^= 1);
        assert_eq!(read(&dir, &Query::default()), "! [c1 c2]");
        assert_eq!(state(&dir, &Filter::default()), "! c1 c2");
        change(&part(&dir), |bytes| bytes[byte] ^= 1);
    }
}

#[test]
fn retention_keeps_nothing_of_a_damaged_batch() {
    let dir = log_of(&BATCHES);
    let byte = middle(&part(&dir)).start + 24;
    change(&part(&dir), |bytes| bytes[byte] ^= 1);
    let logger = options("part-hard-limit=4K retain-size=32K").open(&dir).unwrap();
    race_tests::eventually("the first part has expired", || {
        logger.wait_written(logger.append(Type(0), &[0; 1000]).unwrap()).unwrap();
        Log::open(&dir).unwrap().has_expired_parts()
    });
    logger.close().unwrap();
    let state = state(&dir, &Filter::default());
    assert!(state.contains('!') && state.replace("! ", "") == "a1 a2 c1 c2", "{state}");
}

#[test]
fn a_flipped_byte_in_a_dead_writers_queue_takes_the_whole_batch() {
    let dir = dead_log(&[], &BATCHES);
    let queue = dir.path().join("race.queue");
    for byte in middle(&queue) {
        change(&queue, |bytes| bytes[byte] ^= 4);
        assert_eq!(read(&dir, &Query::default()), "[a1 a2] ! [c1 c2]", "byte {byte}");
        change(&queue, |bytes| bytes[byte] ^= 4);
    }
    let byte = middle(&queue).start + ENTRY_BYTES + 24;
    change(&queue, |bytes| bytes[byte] ^= 4);
    assert_eq!(Logger::open(&dir).unwrap().opening().recovered_entries, 4);
    assert_eq!(read(&dir, &Query::default()), "[a1 a2] ! [c1 c2]");
}

#[test]
fn a_queue_that_ends_within_a_batch_gives_none_of_it() {
    let dir = dead_log(&[], &BATCHES[..2]);
    let queue = dir.path().join("race.queue");
    let batch = middle(&queue);
    for start in batch.clone().step_by(8).rev() {
        change(&queue, |bytes| bytes[start..batch.end].fill(0));
        assert_eq!(read(&dir, &Query::default()).trim_end_matches(" !"), "[a1 a2]");
        assert!(!Contents::of(&dir).gaps.is_empty());
    }
}

#[test]
fn a_part_that_ends_within_a_batch_gives_none_of_it() {
    let dir = log_of(&BATCHES[..2]);
    for end in middle(&part(&dir)).rev() {
        change(&part(&dir), |bytes| bytes.truncate(end));
        assert_eq!(read(&dir, &Query::default()).trim_end_matches(" !"), "[a1 a2]");
        assert!(!Contents::of(&dir).gaps.is_empty());
    }
}
