//! Promised snapshots, and what an application gets back.

use std::io;

use race_tests::{Call, HookedDisk, eventually, options};
use racelog::schema::{Declaration, Encoding};
use racelog::{
    At, Entry, ErrorKind, Filter, Log, Logger, Promise, Query, Semantic, SnapshotProgress, Type,
};
use tempfile::TempDir;

use crate::files::{Harm, wholes};
use crate::history::Answer;

const EVENT: Type = Type(1);
const VALVE: Type = Type(2);
const LEVELS: Type = Type(3);
const TOTALS: Type = Type(9);

fn open(dir: &TempDir) -> Logger {
    options("queue-size=64KiB snapshot-timeout=1d").open(dir).unwrap()
}

fn promise(logger: &Logger) -> Promise {
    logger.snapshot_with(&[TOTALS]).unwrap().remove(0)
}

#[track_caller]
fn assert_recovers(dir: &TempDir, supplied: Option<&str>, texts: &[&str]) {
    let answer = Answer::of_recovery(&Log::open(dir).unwrap());
    assert_eq!(answer.supplied, Vec::from_iter(supplied.map(|text| (TOTALS, text.into()))));
    assert_eq!(answer.texts(), texts);
    assert_eq!(answer.gaps, []);
}

#[test]
fn recovery_takes_the_newest_cut_although_an_older_one_completed_later() {
    let dir = TempDir::new().unwrap();
    let logger = open(&dir);
    logger.put(VALVE, b"inlet", b"open").unwrap();
    let older = promise(&logger);
    logger.append(EVENT, b"between").unwrap();
    logger.put(VALVE, b"inlet", b"shut").unwrap();
    let newer = promise(&logger);
    logger.append(EVENT, b"after").unwrap();

    newer.supply(b"newer").unwrap();
    logger.flush().unwrap();
    assert_eq!(logger.snapshot_progress(), SnapshotProgress { begun: 2, settled: 0 });
    assert_recovers(&dir, Some("newer"), &["shut", "after"]);

    older.supply(b"older").unwrap();
    logger.flush().unwrap();
    assert_eq!(logger.snapshot_progress(), SnapshotProgress { begun: 2, settled: 2 });
    assert!(matches!(&wholes(&dir)[..], [first, second] if first.cut > second.cut));
    assert_recovers(&dir, Some("newer"), &["shut", "after"]);

    logger.close().unwrap();
    open(&dir).append(EVENT, b"next run").unwrap();
    assert_recovers(&dir, Some("newer"), &["shut", "after", "next run"]);
    Harm::Deleted.strike(dir.path());
    assert_recovers(&dir, Some("newer"), &["shut", "after", "next run"]);
}

#[test]
fn a_snapshot_that_lacks_a_member_gives_way_to_an_older_one() {
    let dir = TempDir::new().unwrap();
    let logger = open(&dir);
    promise(&logger).supply(b"whole").unwrap();
    logger.flush().unwrap();
    logger.append(EVENT, b"between").unwrap();
    let mut promises = logger.snapshot_with(&[TOTALS, Type(10)]).unwrap();
    promises.remove(0).supply(b"half").unwrap();
    drop(promises);
    logger.flush().unwrap();

    let log = Log::open(&dir).unwrap();
    assert_eq!(log.summary(|_, _| {}).unwrap().last_snapshot.unwrap().missing, [Type(10)]);
    assert_recovers(&dir, Some("whole"), &["between"]);
}

#[test]
fn while_no_promise_has_been_kept_recovery_replays_the_whole_log() {
    let dir = TempDir::new().unwrap();
    let logger = open(&dir);
    logger.append(EVENT, b"before").unwrap();
    drop(promise(&logger));
    logger.append(EVENT, b"after").unwrap();
    logger.close().unwrap();
    assert_recovers(&dir, None, &["before", "after"]);

    open(&dir).append(EVENT, b"next run").unwrap();
    assert_recovers(&dir, None, &["before", "after", "next run"]);
}

#[test]
fn a_plain_snapshot_does_not_stand_in_for_a_first_promise_that_is_still_open() {
    let dir = TempDir::new().unwrap();
    let logger = open(&dir);
    logger.append(EVENT, b"before").unwrap();
    let _open = promise(&logger);
    logger.snapshot().unwrap();
    logger.flush().unwrap();
    assert_recovers(&dir, None, &["before"]);
}

#[test]
fn an_idle_logger_gives_a_promise_up_at_the_timeout_and_says_so() {
    let dir = TempDir::new().unwrap();
    let logger = options("queue-size=64KiB snapshot-timeout=200ms").open(&dir).unwrap();
    let late = promise(&logger);
    eventually("the snapshot is written", || logger.snapshot_progress().settled == 1);
    assert_eq!(late.supply(b"late").unwrap_err().kind(), ErrorKind::TimedOut);
    logger.close().unwrap();

    let summary = Log::open(&dir).unwrap().summary(|_, _| {}).unwrap();
    assert_eq!((summary.snapshots, summary.last_snapshot.unwrap().missing), (1, vec![TOTALS]));
}

#[test]
fn recovery_gives_the_latest_periodic_collection_and_then_the_later_ones() {
    let dir = TempDir::new().unwrap();
    let logger = open(&dir);
    logger.collect(LEVELS, b"first").unwrap();
    logger.append(EVENT, b"before the cut").unwrap();
    logger.collect(LEVELS, b"second").unwrap();
    logger.snapshot().unwrap();
    logger.collect(LEVELS, b"third").unwrap();
    logger.flush().unwrap();
    assert_recovers(&dir, None, &["second", "third"]);
    logger.close().unwrap();
    assert_recovers(&dir, None, &["third"]);
}

#[test]
fn a_supplied_snapshot_may_be_larger_than_the_queue() {
    let dir = TempDir::new().unwrap();
    let large = "large ".repeat(100_000);
    let logger = open(&dir);
    promise(&logger).supply(large.as_bytes()).unwrap();
    logger.close().unwrap();
    assert_recovers(&dir, Some(&large), &[]);
}

#[test]
fn queued_entries_keep_their_declaration_when_a_crash_caught_a_part_before_its_own() {
    let dir = TempDir::new().unwrap();
    let disk = HookedDisk::on_all(|name, call| match (name, call) {
        ("race_000002.log", Call::Write { position: 1.., .. }) => Err(io::Error::other("a crash")),
        _ => Ok(()),
    });
    let logger = options("queue-size=64KiB part-soft-limit=1KiB").storage(disk).open(&dir).unwrap();
    logger.declare(VALVE, &Declaration::new("valve", Encoding::Text).unwrap()).unwrap();
    logger.append(EVENT, &[b'.'; 1024]).unwrap();
    eventually("the second part is begun", || dir.path().join("race_000002.log").exists());
    logger.put(VALVE, b"inlet", b"open").unwrap();
    logger.close().unwrap_err();

    for _ in ["in the queue", "recovered"] {
        let log = Log::open(&dir).unwrap();
        let state = Answer::of_state(log.state(At::End, &Filter::default()).unwrap()).unwrap();
        let tail =
            Answer::of_reader(&mut log.read(&Query { tail: Some(1), ..Query::default() }).unwrap());
        assert_eq!(state.entries[0].name.as_deref(), Some("valve"));
        assert_eq!(tail, state);
        drop(open(&dir));
    }
}

/// An application with a state of its own, which has not supplied a snapshot yet.
struct Count(usize);

impl Semantic for Count {
    fn entry(&mut self, _: Entry<'_>) -> racelog::Result<()> {
        self.0 += 1;
        Ok(())
    }

    fn supplied(&mut self, _: Type, _: &[u8]) -> racelog::Result<()> {
        panic!("none was supplied")
    }
}

fn count(dir: &TempDir) -> Result<usize, ErrorKind> {
    let mut count = Count(0);
    Log::open(dir).unwrap().recover(&mut count).map(|_| count.0).map_err(|error| error.kind())
}

/// Lets all that the log holds expire, and then appends with `append`.
fn expire(dir: &TempDir, append: impl FnOnce(&Logger)) {
    open(dir).put(VALVE, b"inlet", b"open").unwrap();
    options("queue-size=64KiB retain-age=1ns").open(dir).unwrap().close().unwrap();
    assert!(Log::open(dir).unwrap().has_expired_parts());
    let logger = open(dir);
    append(&logger);
    logger.close().unwrap();
}

#[test]
fn without_a_supplied_snapshot_an_application_gets_all_its_entries_or_an_error() {
    let dir = TempDir::new().unwrap();
    let logger = open(&dir);
    for _ in 0..3 {
        logger.append(EVENT, b"sale").unwrap();
    }
    logger.close().unwrap();
    assert_eq!(count(&dir), Ok(3));

    expire(&dir, |logger| assert!(logger.append(EVENT, b"sale").is_ok()));
    assert_eq!(count(&dir), Err(ErrorKind::Expired));
}

#[test]
fn a_log_of_nothing_but_keys_is_recovered_after_retention() {
    let dir = TempDir::new().unwrap();
    expire(&dir, |logger| assert!(logger.put(VALVE, b"outlet", b"shut").is_ok()));
    assert_eq!(count(&dir), Ok(2));
}

#[test]
fn recovery_fails_if_entries_without_keys_have_expired_though_only_keys_are_left() {
    let dir = TempDir::new().unwrap();
    open(&dir).append(EVENT, b"sale").unwrap();
    expire(&dir, |logger| assert!(logger.put(VALVE, b"outlet", b"shut").is_ok()));
    assert_eq!(count(&dir), Err(ErrorKind::Expired));
}

#[test]
fn a_recovery_that_retention_overtakes_fails() {
    struct Slow<'a>(Option<&'a TempDir>);

    impl Semantic for Slow<'_> {
        fn entry(&mut self, _: Entry<'_>) -> racelog::Result<()> {
            self.0.take().inspect(|dir| expire(dir, |_| ()));
            Ok(())
        }
    }

    let dir = TempDir::new().unwrap();
    crate::retention::fill_parts(&crate::retention::open(&dir, ""), 4);
    let recovered = Log::open(&dir).unwrap().recover(&mut Slow(Some(&dir)));
    assert_eq!(recovered.unwrap_err().kind(), ErrorKind::Expired);
}
