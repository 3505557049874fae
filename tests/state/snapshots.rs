//! Snapshots beside busy producers, a full queue and the soft limit.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::thread;

use race_snapshot::{Role, Selection, Whole, restore};
use race_tests::{Contents, Gate, eventually, options};
use racelog::{AppendError, At, Filter, Log, Logger, Offset, SnapshotProgress, Type};
use tempfile::TempDir;

use crate::files::{logfile, scan, wholes};

/// Compares what each snapshot itself holds with a replay of the entries before its cut.
fn assert_snapshots_equal_replays(dir: &TempDir) -> Vec<Whole> {
    let mut wholes = wholes(dir);
    wholes.sort_by_key(|whole| whole.cut);
    let mut entries = Contents::of(dir).entries.into_iter().peekable();
    let (mut reader, mut replayed) = (logfile(dir).reader(), BTreeMap::new());
    for whole in &wholes {
        while let Some(entry) = entries.next_if(|entry| entry.offset < Some(whole.cut)) {
            let live = entry.offset.filter(|_| !entry.is_delete && entry.key.is_some());
            replayed.insert((entry.kind, entry.key), live.map(|offset| (entry.kind, offset)));
        }
        let keys = restore(&mut reader, None, Some(whole), &Selection::ALL).unwrap().unwrap();
        let mut restored: Vec<_> = keys.live().collect();
        let mut expected: Vec<_> = replayed.values().flatten().copied().collect();
        restored.sort_unstable();
        expected.sort_unstable();
        assert!(restored == expected, "the snapshot at the cut {} differs", whole.cut);
    }
    wholes
}

/// Threads share the keys, so only the log says which put came last.
fn churn(logger: &Logger, thread: u32, round: u32) {
    let mixed = (round * 4 + thread).wrapping_mul(0x9e37_79b9) >> 8;
    let (kind, key) = (Type(mixed % 3), format!("a key that is long enough {}", mixed % 5003));
    match round % 5 {
        0 => logger.delete(kind, key.as_bytes()),
        _ => logger.put(kind, key.as_bytes(), &round.to_le_bytes()),
    }
    .unwrap();
}

#[test]
fn snapshots_taken_while_four_threads_append_equal_the_replay_up_to_their_cuts() {
    let dir = TempDir::new().unwrap();
    let limits = "part-soft-limit=1MiB part-hard-limit=1200KiB snapshot-every=300KiB";
    let logger = options(&format!("queue-size=64KiB full-timeout=1m {limits}")).open(&dir).unwrap();
    thread::scope(|scope| {
        for thread in 0..4 {
            let logger = &logger;
            scope.spawn(move || {
                for round in 1..=25_000 {
                    churn(logger, thread, round);
                    if round % 2500 == thread * 7 {
                        logger.snapshot().unwrap();
                    }
                }
            });
        }
    });
    logger.close().unwrap();
    assert!(assert_snapshots_equal_replays(&dir).len() >= 40);
}

#[test]
fn a_cut_lies_after_all_earlier_appends_and_before_all_later_ones() {
    let dir = TempDir::new().unwrap();
    let logger = options("queue-size=64KiB").open(&dir).unwrap();
    for _ in 0..100 {
        logger.put(Type(1), b"key", b"value").unwrap();
        logger.snapshot().unwrap();
    }
    logger.flush().unwrap();
    assert_eq!(logger.snapshot_progress(), SnapshotProgress { begun: 100, settled: 100 });

    let entries = Contents::of(&dir).entries;
    let before = |whole: &Whole| entries.partition_point(|entry| entry.offset < Some(whole.cut));
    assert!(assert_snapshots_equal_replays(&dir).iter().map(before).eq(1..=100));
}

/// Stalls the disk, and puts new keys until the queue takes no more. Returns how many it took.
fn fill_queue(logger: &Logger, gate: &Gate) -> usize {
    gate.set_shut(true);
    logger.append(Type(2), b"for the logger thread to get stuck on").unwrap();
    eventually("the logger thread is stuck", || gate.waiting() > 0);
    let put = |number: usize| logger.entry(Type(1)).key(&number.to_le_bytes()).no_wait().copy(&[]);
    let count = (0..).take_while(|&number| put(number).is_ok()).count();
    assert_eq!(put(count), Err(AppendError::Full));
    count
}

#[test]
fn a_snapshot_requested_on_a_full_queue_returns_and_is_written_once_the_disk_answers() {
    let (dir, gate) = (TempDir::new().unwrap(), Gate::default());
    let logger = options("queue-size=4KiB").storage(gate.on_writes()).open(&dir).unwrap();
    let count = fill_queue(&logger, &gate);
    let requested = logger.snapshot();
    gate.set_shut(false);
    requested.unwrap();
    logger.flush().unwrap();

    assert_eq!(assert_snapshots_equal_replays(&dir).len(), 1);
    let state = Contents::state(&Log::open(&dir).unwrap(), At::End, &Filter::default()).unwrap();
    assert_eq!(state.entries.len(), count);
}

#[test]
fn more_requests_than_a_full_queue_has_room_for_wait_and_all_get_through() {
    let (dir, gate) = (TempDir::new().unwrap(), Gate::default());
    let mut options = options("queue-size=4KiB full-timeout=1m");
    let logger = options.storage(gate.on_writes()).open(&dir).unwrap();
    fill_queue(&logger, &gate);
    let level = logger.counters().queue_bytes;
    thread::scope(|scope| {
        scope.spawn(|| {
            for promise in (0..200).flat_map(|_| logger.snapshot_with(&[Type(9)]).unwrap()) {
                promise.supply(&[7; 3000]).unwrap();
            }
        });
        eventually("a request is queued", || logger.counters().queue_bytes > level);
        gate.set_shut(false);
    });
    logger.close().unwrap();
    let wholes = assert_snapshots_equal_replays(&dir);
    assert_eq!(wholes.iter().filter(|whole| whole.is_supplied()).count(), 200);
}

#[test]
fn a_callback_can_request_a_snapshot_while_the_queue_is_full() {
    static IS_REQUESTED: AtomicBool = AtomicBool::new(false);
    let (dir, gate) = (TempDir::new().unwrap(), Gate::default());
    let logger = options("queue-size=4KiB").storage(gate.on_writes()).open(&dir).unwrap();
    let logger = std::sync::Arc::new(logger);
    let handle = logger.clone();
    gate.set_shut(true);
    let request = move |_| IS_REQUESTED.store(handle.snapshot().is_ok(), SeqCst);
    logger.entry(Type(2)).copy_then(&[b"first"], request).unwrap();
    fill_queue(&logger, &gate);
    gate.set_shut(false);

    eventually("the snapshot is written", || logger.snapshot_progress().settled == 1);
    logger.close().unwrap();
    assert!(IS_REQUESTED.load(SeqCst));
    assert_snapshots_equal_replays(&dir);
}

/// Requests a snapshot of many keys, queues `backlog_bytes` of entries behind it, and lets the logger
/// thread go. Returns how many bytes of fragments it writes among the first 2 MB of those entries.
fn fragments_beside_backlog(backlog_bytes: u64) -> usize {
    let (dir, gate) = (TempDir::new().unwrap(), Gate::default());
    let logger = options("queue-size=16MiB").storage(gate.on_writes()).open(&dir).unwrap();
    for number in 0..100_000_u128 {
        logger.put(Type(1), &number.to_le_bytes(), &[]).unwrap();
    }
    logger.flush().unwrap();
    gate.set_shut(true);
    logger.append(Type(2), b"for the logger thread to get stuck on").unwrap();
    eventually("the logger thread is stuck", || gate.waiting() > 0);
    logger.snapshot().unwrap();
    while logger.counters().queue_bytes < backlog_bytes {
        logger.append(Type(3), &[0; 10_000]).unwrap();
    }
    gate.set_shut(false);
    eventually("the snapshot is written", || logger.snapshot_progress().settled == 1);
    logger.close().unwrap();
    assert_snapshots_equal_replays(&dir);

    let (mut entries, mut fragment_bytes) = (0, 0);
    scan(&dir, |_, entry| match entry.header.kind {
        Type(3) => entries += 1,
        Type::FRAGMENT if entries < 200 => fragment_bytes += entry.payload.len(),
        _ => {}
    });
    fragment_bytes
}

#[test]
fn fragments_stand_back_while_the_queue_fills_but_not_once_it_is_nearly_full() {
    let [filling, full] = [8 << 20, 29 << 19].map(fragments_beside_backlog);
    assert!((100_000..800_000).contains(&filling), "{filling}");
    assert!(full > 2 * filling, "{full} against {filling}");
}

/// For each part but the last: its length, and the snapshot that is its last entry, if one is.
fn endings(dir: &TempDir) -> Vec<(Offset, Option<Whole>)> {
    let mut endings = BTreeMap::new();
    scan(dir, |offset, entry| {
        let is_whole = entry.header.kind == Type::WHOLE_SNAPSHOT;
        let whole = is_whole.then(|| Whole::decode(entry.payload, offset).unwrap());
        endings.insert(offset.part, (offset.plus(entry.header.size_bytes()), whole));
    });
    endings.pop_last();
    endings.into_values().collect()
}

fn assert_parts_end_at_the_soft_limit(dir: &TempDir, soft_bytes: u32) {
    let endings = endings(dir);
    assert!(endings.len() >= 5);
    for (end, whole) in endings {
        let cut = whole.unwrap_or_else(|| panic!("no whole snapshot ends at {end}")).cut;
        assert!(cut.part == end.part && cut.byte >= soft_bytes, "{cut} in a part up to {end}");
    }
}

#[test]
fn at_the_soft_limit_a_part_ends_with_a_whole_snapshot() {
    let dir = TempDir::new().unwrap();
    let mut options = options("queue-size=64KiB part-soft-limit=256KiB part-hard-limit=64MiB");
    let logger = options.set("full-timeout", "1m").unwrap().open(&dir).unwrap();
    (0..30_000).for_each(|round| churn(&logger, 0, round));
    logger.close().unwrap();
    assert_parts_end_at_the_soft_limit(&dir, 256 << 10);
    assert_snapshots_equal_replays(&dir);
}

#[test]
fn the_hard_limit_cuts_through_a_snapshot_and_does_it_no_harm() {
    let dir = TempDir::new().unwrap();
    let limits = "queue-size=64KiB full-timeout=1m part-soft-limit=90KiB part-hard-limit=100KiB";
    let logger = options(limits).open(&dir).unwrap();
    (0..10_000).for_each(|round| churn(&logger, 0, round));
    logger.close().unwrap();

    let endings = endings(&dir);
    assert!(endings.iter().all(|(end, _)| end.byte <= 100 << 10));
    assert!(endings.iter().any(|(_, whole)| whole.is_none()));
    assert_snapshots_equal_replays(&dir);
}

#[test]
fn a_member_that_never_comes_holds_up_neither_later_snapshots_nor_the_soft_switch_nor_close() {
    let dir = TempDir::new().unwrap();
    let limits = "queue-size=64KiB part-soft-limit=4KiB part-hard-limit=64MiB snapshot-timeout=1d";
    let logger = options(limits).open(&dir).unwrap();
    let never_kept = logger.snapshot_with(&[Type(9)]).unwrap();
    for round in 0..500 {
        churn(&logger, 0, round);
        logger.flush().unwrap();
    }
    assert_parts_end_at_the_soft_limit(&dir, 4 << 10);
    assert_eq!(logger.snapshot_progress().settled, 0);

    logger.close().unwrap();
    let progress = logger.snapshot_progress();
    assert_eq!(progress.settled, progress.begun);
    let first = assert_snapshots_equal_replays(&dir).remove(0);
    assert!(first.members(Role::MISSING).map(|member| member.kind).eq([Type(9)]));
    drop(never_kept);
}
