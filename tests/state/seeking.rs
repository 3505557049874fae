//! A range query or a state reads little, whatever one entry's clock said.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use race_logfile::TimeSpan;
use race_tests::{Call, Contents, HookedDisk, options};
use racelog::{At, Filter, Log, Offset, Query, Time, Type};
use tempfile::TempDir;

use crate::files::positioner;
use crate::script::{YEAR_1970, YEAR_2020, YEAR_2099};

const ENTRIES: i64 = 20_000;

fn stamp(number: i64) -> Time {
    Time(YEAR_2020.0 + number)
}

/// A log of about 80 blocks. `wild` replaces the stamp of an early entry.
fn record(wild: Option<Time>) -> TempDir {
    let dir = TempDir::new().unwrap();
    let logger = options("queue-size=1MiB full-timeout=1m").open(&dir).unwrap();
    for number in 0..ENTRIES {
        let time = wild.filter(|_| number == 1000).unwrap_or(stamp(number));
        logger.entry(Type(1)).key(b"key").time(time).copy(&[0; 1000]).unwrap();
    }
    logger.close().unwrap();
    dir
}

/// How many ranges the positioner has a reader read.
fn ranges(dir: &TempDir, span: TimeSpan) -> usize {
    let mut index = positioner(dir);
    let next = |at: &Offset| Some(index.next_range(*at, |block| block.times.meets(span)).end);
    let ends = std::iter::successors(Some(Offset::ZERO), next).skip(1);
    ends.take_while(|&end| end != Offset::MAX).count()
}

#[test]
fn one_wild_stamp_adds_at_most_its_own_block_to_a_range_query() {
    let spans =
        (2000..ENTRIES).step_by(1500).map(|at| TimeSpan { first: stamp(at), last: stamp(at + 99) });
    let tame = record(None);
    assert!(ranges(&tame, TimeSpan::ALL) > 64);
    assert!(spans.clone().all(|span| (1..=2).contains(&ranges(&tame, span))));

    // A block that reaches to 2099 meets all later spans. One that reaches to 1970 meets none.
    for (wild, more) in [(YEAR_1970, 0), (YEAR_2099, 1)] {
        let dir = record(Some(wild));
        let log = Log::open(&dir).unwrap();
        let count = |TimeSpan { first, last }| {
            let query = Query { since: Some(first), until: Some(last), ..Query::default() };
            Contents::read(&log, &query).entries.len()
        };
        for span in spans.clone() {
            assert_eq!(ranges(&dir, span), ranges(&tame, span) + more, "{wild}");
            assert_eq!(count(span), 100);
        }
        assert_eq!((ranges(&dir, TimeSpan::at(wild)), count(TimeSpan::at(wild))), (1, 1));
    }
}

/// A disk that counts the bytes that are read of the parts.
fn counting_disk() -> (Arc<HookedDisk>, Arc<AtomicUsize>) {
    let read_bytes = Arc::new(AtomicUsize::new(0));
    let counter = Arc::clone(&read_bytes);
    let disk = HookedDisk::on_parts(move |call| {
        if let Call::Read { size_bytes } = call {
            counter.fetch_add(size_bytes, SeqCst);
        }
        Ok(())
    });
    (disk, read_bytes)
}

#[test]
fn reopening_reads_the_last_snapshot_and_not_the_log() {
    let dir = TempDir::new().unwrap();
    let logger = options("snapshot-every=256KiB part-soft-limit=1MiB").open(&dir).unwrap();
    (0..8000_u32).for_each(|n| _ = logger.put(Type(1), &[n as u8], &[7; 1000]).unwrap());
    drop(logger);
    for _ in 0..2 {
        let (disk, read) = counting_disk();
        options("").storage(disk).open(&dir).unwrap();
        let read_bytes = read.load(SeqCst);
        assert!(read_bytes < 3 << 20, "{read_bytes} of 8 MB were read");
    }
}

/// How much of the parts the state at `time` reads, and its payloads.
fn cost_of_state(dir: &TempDir, time: Time) -> (usize, Vec<Vec<u8>>) {
    let (disk, read_bytes) = counting_disk();
    let log = Log::open_on(disk, dir).unwrap();
    let state = Contents::state(&log, At::Time(time), &Filter::default()).unwrap();
    assert_eq!(state.gaps, []);
    (read_bytes.load(SeqCst), state.entries.into_iter().map(|entry| entry.payload).collect())
}

#[test]
fn a_stamp_far_ahead_costs_a_later_state_only_its_own_neighbourhood() {
    let dir = TempDir::new().unwrap();
    let logger =
        options("queue-size=1MiB full-timeout=1m snapshot-every=256KiB").open(&dir).unwrap();
    let put = |key: &[u8], time, payload: &[u8]| {
        logger.entry(Type(1)).key(key).time(time).copy(payload).unwrap()
    };
    for number in 0..ENTRIES {
        match number {
            10 => [b"hidden", b"undone"].map(|key| put(key, stamp(number), key)),
            1000 => [b"hidden", b"future"].map(|key| put(key, YEAR_2099, b"late")),
            9000 => [b"undone", b"mended"].map(|key| put(key, YEAR_2099, b"late")),
            15_000 => [
                put(b"mended", stamp(number), b"mended"),
                logger.entry(Type(1)).time(stamp(number)).delete(b"undone").copy(&[]).unwrap(),
            ],
            _ => [b"a", b"b"].map(|key| put(key, stamp(number), &[0; 500])),
        };
    }
    logger.close().unwrap();
    let (read_bytes, payloads) = cost_of_state(&dir, stamp(ENTRIES - 100));
    assert_eq!(payloads, [&b"hidden"[..], b"mended", &[0; 500], &[0; 500]]);
    assert!(read_bytes < 10_000_000, "{read_bytes} of 20 MB were read");
}
