//! The reader that a recovery hands over.

use std::{fs, path::Path, time::Duration};

use race_tests::{eventually, options};
use racelog::schema::{Declaration, Encoding};
use racelog::{Entry, ErrorKind, Item, Log, Logger, Reader, Semantic, Type};

use crate::{commit, dead_log, dead_log_with, rest_of, show};

#[derive(Default)]
struct Shown(Vec<String>);

impl Semantic for Shown {
    fn entry(&mut self, entry: Entry<'_>) -> racelog::Result<()> {
        self.0.extend(show(Item::Entry(entry)));
        Ok(())
    }
}

fn recover(dir: impl AsRef<Path>) -> (Reader, String) {
    let mut shown = Shown::default();
    (Log::open(dir).unwrap().recover(&mut shown).unwrap(), shown.0.join(" "))
}

fn news(reader: &mut Reader) -> String {
    reader.wait(Duration::ZERO).unwrap();
    rest_of(reader)
}

#[test]
fn it_goes_on_where_the_recovery_ended() {
    let dir = tempfile::tempdir().unwrap();
    let logger = Logger::open(&dir).unwrap();
    commit(&logger, "a1 a2");
    logger.flush().unwrap();
    let (mut reader, recovered) = recover(&dir);
    assert_eq!((&*recovered, &*news(&mut reader)), ("[a1 a2]", ""));
    commit(&logger, "b1 b2");
    logger.close().unwrap();
    commit(&Logger::open(&dir).unwrap(), "c1");
    assert_eq!(news(&mut reader), "[b1 b2] c1");
}

#[test]
fn what_it_took_from_a_dead_writers_queue_does_not_come_again() {
    let dir = dead_log(&["a1"], &["b1 b2", "c1"]);
    let (mut reader, recovered) = recover(&dir);
    assert_eq!((&*recovered, &*news(&mut reader)), ("a1 [b1 b2] c1", ""));
    let logger = Logger::open(&dir).unwrap();
    commit(&logger, "b1 b2");
    logger.flush().unwrap();
    assert_eq!(news(&mut reader), "[b1 b2]");
}

#[test]
fn it_fails_if_the_next_writer_lacks_what_it_took_from_the_queue() {
    let dir = dead_log(&["a1"], &["b1 b2"]);
    let (mut reader, _) = recover(&dir);
    fs::remove_file(dir.path().join("race.queue")).unwrap();
    commit(&Logger::open(&dir).unwrap(), "c1");
    for _ in 0..2 {
        assert_eq!(reader.wait(Duration::ZERO).unwrap_err().kind(), ErrorKind::Damaged);
        assert_eq!(rest_of(&mut reader), "");
    }
}

#[test]
fn it_fails_if_damage_hides_how_many_of_those_entries_have_passed() {
    let dir = dead_log(&["a1"], &["b1", "c1"]);
    let (mut reader, _) = recover(&dir);
    Logger::open(&dir).unwrap().close().unwrap();
    let part = dir.path().join(format!("race_{:06}.log", Log::open(&dir).unwrap().end().part));
    let mut bytes = fs::read(&part).unwrap();
    let first = bytes.windows(4).position(|it| it == b"b1b1").unwrap();
    bytes[first] ^= 1;
    fs::write(part, bytes).unwrap();
    assert_eq!(reader.wait(Duration::ZERO).unwrap_err().kind(), ErrorKind::Damaged);
    assert_eq!(rest_of(&mut reader), "");
}

#[test]
fn the_next_writer_knows_what_a_dead_writers_queue_declared() {
    let declaration = Declaration::new("note", Encoding::Text).unwrap();
    let dir = dead_log_with(&["a1"], |logger| logger.declare(Type(1), &declaration).unwrap());
    Logger::open(&dir).unwrap().declare_key::<u64>(Type(1)).unwrap();
}

#[test]
fn it_fails_if_retention_overtakes_it() {
    let dir = tempfile::tempdir().unwrap();
    let logger = options("part-hard-limit=4K retain-size=32K").open(&dir).unwrap();
    let (mut reader, _) = recover(&dir);
    commit(&logger, "a1 a2");
    eventually("some parts have gone", || {
        logger.wait_written(logger.append(Type(0), &[0; 1000]).unwrap()).unwrap();
        Log::open(&dir).unwrap().start().part > 3
    });
    logger.close().unwrap();
    for _ in 0..2 {
        assert!(reader.wait(Duration::ZERO).unwrap());
        assert_eq!(reader.feed(&mut Shown::default()).unwrap_err().kind(), ErrorKind::Expired);
    }
}
