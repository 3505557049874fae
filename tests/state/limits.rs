//! What `retain-size`, `retain-age` and `part-every` keep, and when they end a part.

use std::{fs, time::Duration};

use race_logfile::part_name;
use race_tests::{Call, Contents, Gate, HookedDisk, eventually, options};
use racelog::{At, ErrorKind, Filter, GapCause, Log, Offset, Query, Summary, Time, Type};
use tempfile::TempDir;

use crate::files::logfile;
use crate::retention::{fill_parts, open};
use crate::script::SECOND;

const VALVE: Type = Type(1);
const LINE: Type = Type(2);

fn summary(dir: &TempDir) -> Summary {
    Log::open(dir).unwrap().summary(|_, _| {}).unwrap()
}

fn finished_bytes(summary: &Summary) -> u64 {
    summary.parts.iter().rev().skip(1).map(|part| part.size_bytes).sum()
}

fn write_lines(dir: &TempDir, pairs: &str, size_bytes: usize) {
    let logger = options(&format!("queue-size=64KiB full-timeout=1m {pairs}")).open(dir).unwrap();
    (0..size_bytes / 128).for_each(|_| _ = logger.append(LINE, &[b'.'; 104]).unwrap());
}

#[test]
fn a_size_limit_below_the_size_of_a_part_is_used_nearly_in_full() {
    let dir = TempDir::new().unwrap();
    write_lines(&dir, "retain-size=200K", 260 << 10);
    let summary = summary(&dir);
    assert!((170 << 10..=200 << 10).contains(&finished_bytes(&summary)), "{summary:?}");
    assert_eq!(summary.retention_problem, None);
}

#[test]
fn a_large_part_from_before_the_limit_stays_until_there_is_other_history() {
    let dir = TempDir::new().unwrap();
    write_lines(&dir, "", 400 << 10);
    write_lines(&dir, "retain-size=200K", 1 << 10);
    assert!(summary(&dir).retention_problem.is_some_and(|it| it.contains("oldest part")));
    assert!(!Log::open(&dir).unwrap().has_expired_parts());
    write_lines(&dir, "retain-size=200K", 80 << 10);
    assert!(Log::open(&dir).unwrap().has_expired_parts());
    assert_eq!(summary(&dir).retention_problem, None);
}

fn put_keys(dir: &TempDir, keys: u32, payload: &[u8]) -> Summary {
    let logger = options("queue-size=64KiB full-timeout=1m retain-size=100K").open(dir).unwrap();
    (0..5 * keys)
        .for_each(|n| _ = logger.put(VALVE, &u128::from(n % keys).to_le_bytes(), payload).unwrap());
    logger.close().unwrap();
    summary(dir)
}

#[test]
fn a_state_of_over_half_the_limit_leaves_the_rest_to_history() {
    let summary = put_keys(&TempDir::new().unwrap(), 360, &[b'v'; 100]);
    assert!(summary.base_bytes > 50 << 10 && finished_bytes(&summary) >= 25 << 10, "{summary:?}");
    assert!(summary.base_bytes + finished_bytes(&summary) <= 100 << 10, "{summary:?}");
}

#[test]
fn beside_a_state_that_is_too_large_a_quarter_stays_history_and_snapshots_are_none() {
    let summary = put_keys(&tempfile::tempdir_in("/dev/shm").unwrap(), 8000, b"");
    assert!(summary.retention_problem.as_ref().is_some_and(|it| it.contains("quarter")));
    assert!(finished_bytes(&summary) >= 25 << 10 && !summary.types.is_empty(), "{summary:?}");
}

#[test]
fn a_quiet_log_expires_by_age_and_keeps_its_state() {
    let dir = TempDir::new().unwrap();
    let logger = options("retain-age=200ms").open(&dir).unwrap();
    logger.put(VALVE, b"inlet", b"open").unwrap();
    logger.flush().unwrap();
    eventually("the entry has expired", || logfile(&dir).listed_parts() == [2]);
    std::thread::sleep(Duration::from_millis(100));
    assert_eq!(logfile(&dir).listed_parts(), [2], "a part without entries does not end");
    let state = Contents::state(&Log::open(&dir).unwrap(), At::End, &Filter::default());
    assert_eq!(state.unwrap().payloads(), [b"open"]);
}

#[test]
fn the_time_in_which_no_writer_had_the_log_counts_towards_its_age() {
    let dir = TempDir::new().unwrap();
    write_lines(&dir, "", 128);
    let closed = Time::now();
    write_lines(&dir, "retain-age=1h", 0);
    assert_eq!(Contents::of(&dir).entries.len(), 1);
    eventually("it is too old", || Time::now().0 > closed.0 + SECOND * 6 / 10);
    write_lines(&dir, "retain-age=500ms", 0);
    assert_eq!(Contents::of(&dir).entries, []);
}

#[test]
fn a_part_takes_no_entry_after_the_multiple_of_part_every_that_follows_its_first() {
    const EVERY: i64 = SECOND / 20;
    let dir = TempDir::new().unwrap();
    let logger = options("part-every=50ms").open(&dir).unwrap();
    // Each entry is written between the time that it holds and the one that the next holds.
    let mut times = vec![Time::now()];
    while logfile(&dir).parts().len() < 4 {
        logger.append(LINE, b"tick").unwrap();
        logger.flush().unwrap();
        times.push(Time::now());
    }
    logger.close().unwrap();
    let parts = Contents::of(&dir).entries.into_iter().map(|entry| entry.offset.unwrap().part);
    let periods = times.windows(2).map(|pair| [pair[0].0 / EVERY, pair[1].0 / EVERY]);
    let written: Vec<_> = parts.zip(periods).collect();
    for part in written.chunk_by(|a, b| a.0 == b.0) {
        assert!(part[part.len() - 1].1[0] <= part[0].1[1], "{part:?}");
    }
    for pair in written.windows(2).filter(|pair| pair[0].0 != pair[1].0) {
        assert!(pair[0].1[0] < pair[1].1[1], "{pair:?} are of one period");
    }
}

/// A log in which `doomed` was put and then deleted, and whose expired parts have been restored.
fn restored() -> (TempDir, Contents) {
    let (dir, archive) = (TempDir::new().unwrap(), TempDir::new().unwrap());
    let logger = open(&dir, "");
    logger.put(VALVE, b"doomed", b"deleted later").unwrap();
    fill_parts(&logger, 2);
    logger.delete(VALVE, b"doomed").unwrap();
    logger.put(VALVE, b"inlet", b"open").unwrap();
    fill_parts(&logger, 8);
    logger.close().unwrap();
    let copy = |from: &TempDir, to: &TempDir, part| {
        fs::copy(from.path().join(part_name(part)), to.path().join(part_name(part))).unwrap();
    };
    let whole = Contents::of(&dir);
    (1..=8).for_each(|part| copy(&dir, &archive, part));
    open(&dir, "retain-size=16KiB").close().unwrap();
    assert!((4..=8).contains(&logfile(&dir).start().part));
    (1..=8).for_each(|part| copy(&archive, &dir, part));
    (dir, whole)
}

fn state(dir: &TempDir, at: At) -> Result<Vec<Vec<u8>>, ErrorKind> {
    let state = Contents::state(&Log::open(dir).unwrap(), at, &Filter::default());
    let state = state.map_err(|error| error.kind())?;
    assert_eq!(state.gaps, []);
    Ok(state.entries.into_iter().map(|entry| entry.payload).collect())
}

#[test]
fn restored_parts_are_history_until_a_limit_that_is_in_force_takes_them() {
    let (dir, whole) = restored();
    for retention in ["", "retain-size=10GiB", "retain-age=1d"] {
        open(&dir, retention).close().unwrap();
        assert_eq!(Contents::of(&dir), whole, "{retention}");
    }
    let first = At::Offset(whole.entries[0].offset.unwrap());
    assert_eq!(state(&dir, first).unwrap(), [b"deleted later"]);

    // Without the part that has the delete, another fold of the first would revive the key.
    fs::remove_file(dir.path().join(part_name(3))).unwrap();
    let causes: Vec<_> = Contents::of(&dir).gaps.iter().map(|gap| gap.cause).collect();
    assert_eq!(causes, [GapCause::Expired]);
    assert_eq!(state(&dir, At::Offset(Offset::new(4, 64))), Err(ErrorKind::Expired));
    fill_parts(&open(&dir, "retain-size=16KiB"), 4);
    assert!(logfile(&dir).listed_parts()[0] > 8);
    assert_eq!(state(&dir, At::End).unwrap(), [b"open"]);
}

#[test]
fn a_reader_that_had_all_entries_of_an_expired_part_has_missed_nothing() {
    let dir = TempDir::new().unwrap();
    let logger = open(&dir, "");
    logger.put(VALVE, b"inlet", b"open").unwrap();
    logger.flush().unwrap();
    let log = Log::open(&dir).unwrap();
    log.cursor("prompt").unwrap().commit(log.end()).unwrap();
    logger.close().unwrap();
    open(&dir, "retain-age=1ns").close().unwrap();

    let later = Log::open(&dir).unwrap();
    assert!(later.start() > log.end());
    assert_eq!(later.cursors().unwrap()[0].missed, None);
    let query = Query { from: Some(log.end()), ..Query::default() };
    assert_eq!(Contents::read(&later, &query), Contents::default());
}

#[test]
fn a_fold_that_hangs_holds_the_logger_up_only_once_it_is_far_behind() {
    let (dir, gate) = (TempDir::new().unwrap(), Gate::default());
    let held = gate.clone();
    let disk = HookedDisk::on_all(move |name, call| {
        if name.starts_with("race.base") && matches!(call, Call::Sync) {
            held.pass();
        }
        Ok(())
    });
    let mut options = options("queue-size=64KiB full-timeout=1h retain-size=64KiB");
    let logger = options.storage(disk).open(&dir).unwrap();
    gate.set_shut(true);
    let put = || logger.entry(VALVE).key(b"inlet").no_wait().copy(&[b'v'; 990]).is_ok();
    for _ in 0..250 {
        assert!(put());
        logger.flush().unwrap();
    }
    eventually("the fold hangs", || gate.waiting() == 1);
    // Four times the queue are the slack, and then the queue fills.
    for _ in 0..2000 {
        if !put() {
            std::thread::sleep(Duration::from_micros(100));
        }
    }
    let size_bytes = finished_bytes(&summary(&dir));
    gate.set_shut(false);
    assert!(size_bytes <= (64 + 256 + 16) << 10, "{size_bytes}");
}
