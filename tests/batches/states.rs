//! Transfers from eight threads, and the state at every offset and time.

use std::sync::atomic::{AtomicBool, AtomicI64, Ordering::Relaxed};
use std::{thread, time::Duration};

use race_tests::bank::{Bank, Books, THREADS};
use race_tests::{Contents, eventually, options};
use racelog::{At, Item, Log, Query, Reach, Semantic, Time};

/// Checks the states from the log's start on against a replay.
fn check_every_state(log: &Log) {
    let mut expected = Books::at(log, At::Before(log.start())).unwrap();
    expected.assert_balanced();
    let query = Query { from: Some(log.start()), ..Query::default() };
    let (mut reader, mut offsets) = (log.read(&query).unwrap(), Vec::new());
    let check = |at, expected: &Books| {
        if !matches!(at, At::Time(time) if Some(time) < log.horizon()) {
            assert_eq!(&Books::at(log, at).unwrap(), expected, "{at:?}");
        }
    };
    while let Some(item) = reader.next().unwrap() {
        let Item::Entry(entry) = item else { panic!("{item:?}") };
        offsets.push(entry.offset().unwrap());
        if entry.begins_batch() {
            check(At::Before(offsets[0]), &expected);
            check(At::Time(Time(entry.time().0 - 1)), &expected);
        }
        expected.entry(entry).unwrap();
        if entry.ends_batch() {
            check(At::Time(entry.time()), &expected);
            offsets[1..].iter().for_each(|&offset| check(At::Before(offset), &expected));
            offsets.drain(..).for_each(|offset| check(At::Offset(offset), &expected));
        }
    }
    assert_eq!(Books::audit(log), expected);
}

#[test]
fn the_total_is_the_same_at_every_offset_and_time() {
    for retention in ["off", "40K"] {
        let dir = tempfile::tempdir().unwrap();
        let settings = "queue-size=8K part-soft-limit=6K part-hard-limit=8K snapshot-every=2K";
        let logger = options(&format!("{settings} retain-size={retention}")).open(&dir).unwrap();
        let bank = Bank::open(&logger, &Books::default()).with_own_clock();
        // Taking turns keeps stamps in the log's order, so that one replay gives all states.
        let turn = AtomicI64::new(0);
        bank.run(&logger, 1, |lane, count| {
            turn.fetch_add((count > 0).into(), Relaxed);
            let own_turn = count * i64::from(THREADS) + i64::from(lane);
            eventually("it is this thread's turn", || {
                count == 30 || turn.load(Relaxed) == own_turn
            });
            count < 30
        });
        logger.close().unwrap();
        let log = Log::open(&dir).unwrap();
        assert_eq!(
            (log.has_expired_parts(), Books::audit(&log).transfers()),
            (retention != "off", 240)
        );
        check_every_state(&log);
    }
}

#[test]
fn the_total_is_the_same_at_every_time_though_threads_overtake_each_other() {
    let dir = tempfile::tempdir().unwrap();
    let logger = options("queue-size=8K part-hard-limit=32K snapshot-every=4K").open(&dir).unwrap();
    let bank = Bank::open(&logger, &Books::default()).with_own_clock();
    bank.run(&logger, 2, |_, count| count < 100);
    logger.close().unwrap();
    let log = Log::open(&dir).unwrap();
    for transfers in 0..=800 {
        let books = Books::at(&log, At::Time(Time(10 * transfers))).unwrap();
        books.assert_balanced();
        assert_eq!(books.transfers(), transfers);
    }
    assert!(Contents::of(&dir).gaps.is_empty());
}

/// Under load, writes end in the middle of a batch.
#[test]
fn followers_and_states_beside_a_busy_writer_see_whole_batches() {
    let dir = tempfile::tempdir().unwrap();
    let settings = "queue-size=256K part-hard-limit=1M snapshot-every=16K sync-interval=2ms";
    let logger = options(settings).open(&dir).unwrap();
    let (bank, is_done) = (Bank::open(&logger, &Books::default()), AtomicBool::new(false));
    thread::scope(|scope| {
        let followers = [Reach::Written, Reach::Durable].map(|reach| {
            let query = Query { reach, ..Query::default() };
            let (mut reader, is_done) = (Log::open(&dir).unwrap().read(&query).unwrap(), &is_done);
            scope.spawn(move || {
                let mut books = Books::default();
                while !is_done.load(Relaxed) | reader.wait(Duration::from_millis(5)).unwrap() {
                    reader.feed(&mut books).unwrap();
                    books.assert_balanced();
                }
                books.transfers()
            })
        });
        bank.run(&logger, 3, |lane, count| {
            if lane == 0 && count % 200 == 0 {
                Books::audit(&Log::open(&dir).unwrap());
            }
            count < 4000
        });
        logger.close().unwrap();
        is_done.store(true, Relaxed);
        assert_eq!(followers.map(|follower| follower.join().unwrap()), [32_000; 2]);
    });
}
