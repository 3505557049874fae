//! What the base keeps, and what keeping it costs.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::{fs, path::Path};

use race_logfile::base::Base;
use race_logfile::{BASE_NAME, Salt, crc::Crc, part_name};
use race_tests::{Call, Contents, HookedDisk, options};
use racelog::schema::Encoding;
use racelog::{At, Declaration, ErrorKind, Filter, GapCause, Log, Logger, Offset, Time, Type};
use tempfile::TempDir;

use crate::files::{logfile, scan};
use crate::history::Answer;
use crate::retention::{fill_parts, open};
use crate::script::SECOND;

const VALVE: Type = Type(1);

/// These tests fold hundreds of times, and do not depend on what a sync achieves.
fn scratch() -> TempDir {
    tempfile::tempdir_in("/dev/shm").unwrap()
}

fn base(dir: &TempDir) -> Base {
    logfile(dir).open_base().unwrap().unwrap()
}

/// How many puts, deletes and declarations the base holds.
fn census(dir: &TempDir) -> [usize; 3] {
    let mut counts = [0; 3];
    let kind = |header: race_logfile::Header| match header.kind {
        Type::DECLARATION => 2,
        _ => usize::from(header.is_delete()),
    };
    assert!(base(dir).scan(|_, entry| counts[kind(entry.header)] += 1).unwrap());
    counts
}

fn live_keys(dir: &TempDir) -> usize {
    let state = Contents::state(&Log::open(dir).unwrap(), At::End, &Filter::default()).unwrap();
    assert_eq!(state.gaps, []);
    state.entries.len()
}

/// Ten keys that are stamped an hour ahead, and one that is not. Returns the stamp of each round.
fn put_ahead(logger: &Logger, rounds: usize) -> Vec<Time> {
    let put = |round: usize| {
        let time = Time(Time::now().0 + 3600 * SECOND);
        for key in 0..10 {
            logger.entry(VALVE).key(&[key]).time(time).copy(round.to_string().as_bytes()).unwrap();
        }
        logger.put(VALVE, b"punctual", b"on time").unwrap();
        time
    };
    (0..rounds).map(put).collect()
}

#[track_caller]
fn assert_thinned(dir: &TempDir, stamps: &[Time]) {
    assert!(census(dir)[0] < 200, "{:?}", census(dir));
    let log = Log::open(dir).unwrap();
    let state = |time, key: Option<&[u8]>| {
        let filter = Filter { key: key.map(Vec::from), ..Filter::default() };
        log.state(At::Time(time), &filter).and_then(Answer::of_state).unwrap()
    };
    for round in [0, stamps.len() - 1] {
        let known = state(stamps[round], Some(&[3]));
        assert_eq!((known.texts(), &known.gaps), (vec![&*round.to_string()], &vec![]));
    }
    let unknown = state(stamps[stamps.len() / 4], None);
    assert_eq!((unknown.texts(), unknown.gaps.len()), (vec!["on time"], 10));
    assert!(unknown.gaps.iter().all(|gap| gap.cause == GapCause::Thinned && gap.casts_doubt()));
    assert_eq!(state(stamps[stamps.len() / 4], Some(b"punctual")).gaps, []);
    assert_eq!(live_keys(dir), 11);
}

#[test]
fn a_key_that_is_stamped_ahead_keeps_few_versions_and_a_state_that_needs_another_gets_a_gap() {
    let dir = scratch();
    let stamps = put_ahead(&open(&dir, "retain-size=32KiB"), 3000);
    assert_thinned(&dir, &stamps);
}

/// Puts all keyed entries but those of the last two parts into a base of format 1.
fn expire_in_format_1(dir: &Path) {
    let log = logfile(dir);
    let end = log.part_header(log.end().part - 1).unwrap().unwrap().previous_end;
    let (mut body, mut horizon, mut latest) = (Vec::new(), Time::MIN, Time::MIN);
    scan(dir, |offset, entry| {
        if offset < end && entry.header.changes_state() {
            body.extend([offset.part, offset.byte].map(u32::to_le_bytes).concat());
            entry.encode(Salt::from(log.id()).at(offset), &mut body);
            latest = latest.max(entry.header.time);
            horizon = horizon
                .max(Some(entry.header.time).filter(|&it| it < Time::now()).unwrap_or(horizon));
        }
    });
    let end_word = i64::from(end.byte) << 32 | i64::from(end.part);
    let words = [end_word, horizon.0, latest.0, i64::MIN, latest.0, 0, 0, body.len() as i64];
    let fields = [&log.id().0[..], &words.map(i64::to_le_bytes).concat()].concat();
    let sum = Crc::of(&fields).value().to_le_bytes();
    let mut header = [b"RACEbase\x01\0\0\0", &sum[..], &fields].concat();
    header.resize(256, 0);
    fs::write(dir.join(BASE_NAME), [&header[..], &header, &body].concat()).unwrap();
    (1..=end.part).for_each(|part| fs::remove_file(dir.join(part_name(part))).unwrap());
}

#[test]
fn a_base_of_format_1_keeps_all_its_versions_until_the_first_fold_thins_them() {
    let dir = scratch();
    let stamps = put_ahead(&open(&dir, ""), 500);
    expire_in_format_1(dir.path());
    fill_parts(&open(&dir, "retain-size=1GiB"), 2);
    let log = Log::open(&dir).unwrap();
    let state = log.state(At::Time(stamps[100]), &Filter::default()).and_then(Answer::of_state);
    assert_eq!(state.unwrap().texts(), [&["100"; 10][..], &["on time"]].concat());
    assert!(!log.expired_changes(Offset::ZERO..log.start()).unwrap().has_all_deletes());

    fill_parts(&open(&dir, "retain-size=16KiB"), 6);
    assert_thinned(&dir, &stamps);
}

#[test]
fn keys_that_come_and_go_leave_nothing_behind_once_their_stamps_have_passed() {
    let dir = scratch();
    let logger = open(&dir, "retain-size=32KiB");
    let ahead = Time(Time::now().0 + SECOND / 2);
    for key in 0..2000_u32 {
        logger.entry(VALVE).key(&key.to_le_bytes()).time(ahead).copy(b"open").unwrap();
        logger.entry(VALVE).delete(&key.to_le_bytes()).time(Time(ahead.0 + 1)).copy(&[]).unwrap();
    }
    race_tests::eventually("their time has come", || Time::now().0 > ahead.0 + SECOND / 100);
    (0..3000).for_each(|_| _ = logger.put(VALVE, b"last", b"open").unwrap());
    logger.close().unwrap();
    assert!(base(&dir).size_bytes() < 16 << 10, "{:?}", census(&dir));
    assert_eq!(live_keys(&dir), 1);
}

fn put_and_delete(dir: &TempDir, keys: std::ops::Range<u32>) -> Option<String> {
    let logger = open(dir, "retain-size=32KiB");
    for key in keys {
        logger.put(VALVE, &key.to_le_bytes(), &[b'v'; 100]).unwrap();
        logger.delete(VALVE, &key.wrapping_sub(20).to_le_bytes()).unwrap();
    }
    logger.close().unwrap();
    logger.retention_problem()
}

#[test]
fn deletes_are_kept_for_a_cursor_until_it_is_removed() {
    let dir = scratch();
    assert_eq!(put_and_delete(&dir, 0..2000), None);
    assert!(census(&dir)[1] < 200, "{:?}", census(&dir));

    let log = Log::open(&dir).unwrap();
    let mut cursor = log.cursor("slow").unwrap();
    cursor.commit(log.end()).unwrap();
    let problem = put_and_delete(&dir, 2000..4000).unwrap();
    assert!(problem.contains("the cursor slow") && census(&dir)[1] > 1800, "{problem}");
    let missed = Log::open(&dir).unwrap().cursors().unwrap()[0].missed.unwrap();
    assert_eq!((missed.from, missed.to), (Some(log.end()), Some(logfile(&dir).start())));

    assert_eq!(log.remove_cursor("slow").unwrap_err().kind(), ErrorKind::Locked);
    drop(cursor);
    log.remove_cursor("slow").unwrap();
    assert_eq!(log.remove_cursor("slow").unwrap_err().kind(), ErrorKind::InvalidArgument);
    assert_eq!(put_and_delete(&dir, 4000..4500), None);
    assert_eq!(live_keys(&dir), 20);
}

#[test]
fn declarations_leave_the_base_with_the_last_entry_that_needs_them() {
    let dir = scratch();
    let logger = open(&dir, "retain-size=16KiB");
    for version in 0..1000 {
        let declaration = Declaration::new(format!("valve {version}"), Encoding::Text).unwrap();
        logger.declare(VALVE, &declaration).unwrap();
        logger.put(VALVE, if version == 0 { b"once" } else { b"ever" }, &[b'v'; 50]).unwrap();
    }
    logger.close().unwrap();
    assert!(census(&dir)[2] < 50, "{:?}", census(&dir));
    let state = Log::open(&dir).unwrap().state(At::End, &Filter::default());
    let entries = state.and_then(Answer::of_state).unwrap().entries;
    let names: Vec<_> = entries.into_iter().flat_map(|named| named.name).collect();
    assert_eq!(names, ["valve 0", "valve 999"]);
}

/// Puts 100 B under the key that `key_for` gives each of 60,000 rounds. Returns the bytes that were
/// written to any file, as a multiple of the entries'.
fn amplification(dir: &TempDir, mut key_for: impl FnMut(u32) -> u32) -> f64 {
    let written = Arc::new(AtomicU64::new(0));
    let count = Arc::clone(&written);
    let disk = HookedDisk::on_all(move |_, call| {
        if let Call::Write { pieces, .. } = call {
            count.fetch_add(pieces.iter().map(|piece| piece.len() as u64).sum(), SeqCst);
        }
        Ok(())
    });
    let mut options = options("queue-size=64KiB full-timeout=1m retain-size=512KiB");
    let logger = options.storage(disk).open(dir).unwrap();
    for round in 0..60_000 {
        logger.put(VALVE, &key_for(round).to_le_bytes(), &[b'v'; 100]).unwrap();
    }
    logger.close().unwrap();
    written.load(SeqCst) as f64 / (60_000.0 * 128.0)
}

#[test]
fn writes_stay_within_four_times_the_entries_and_runs_stay_few_whatever_the_keys() {
    let mut dice = fastrand::Rng::with_seed(1);
    let mut check = |case: &str, key_for: &dyn Fn(u32, &mut fastrand::Rng) -> u32| {
        let dir = scratch();
        let times = amplification(&dir, |round| key_for(round, &mut dice));
        let runs = base(&dir).runs().len();
        println!("{case}: {times:.2} times the entries, {runs} runs");
        assert!(times <= 4.0 && runs <= 80, "{case}");
    };
    check("in turn", &|round, _| round % 2000);
    check("at random", &|_, dice| dice.u32(..2000));
    check("at random, and too many", &|_, dice| dice.u32(..8000));
    check("always new", &|round, _| round);
    check("a few stay among many that change", &|round, dice| match round % 100 {
        0 => round + 1000,
        _ => dice.u32(..1000),
    });
}
