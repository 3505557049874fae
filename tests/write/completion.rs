//! Tickets, flush, sync and close.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::time::Duration;

use race_core::{Config, LockedLog};
use race_logfile::Directory;
use race_tests::{Call, Contents, Gate, HookedDisk, eventually, options};
use racelog::{AppendError, ErrorKind, Log, Logger, Ticket};

use crate::KIND;

/// A disk that counts the syncs of parts, and makes them wait at `gate`.
fn counting_syncs(gate: &Gate) -> (Arc<HookedDisk>, Arc<AtomicU64>) {
    let syncs = Arc::new(AtomicU64::new(0));
    let (gate, counted) = (gate.clone(), Arc::clone(&syncs));
    let disk = HookedDisk::on_parts(move |call| {
        if matches!(call, Call::Sync) {
            counted.fetch_add(1, SeqCst);
            gate.pass();
        }
        Ok(())
    });
    (disk, syncs)
}

#[test]
fn written_comes_without_a_sync_and_durable_only_with_one() {
    let dir = tempfile::tempdir().unwrap();
    let (disk, syncs) = counting_syncs(&Gate::default());
    let logger = options("sync-interval=1h").storage(disk).open(&dir).unwrap();
    let ticket = logger.append(KIND, b"entry").unwrap();
    logger.wait_written(ticket).unwrap();
    assert_eq!(
        (Contents::of(&dir).entries.len(), syncs.load(SeqCst), logger.counters().durable),
        (1, 0, 0)
    );
    logger.wait_durable(ticket).unwrap();
    logger.sync().unwrap();
    assert_eq!((syncs.load(SeqCst), logger.counters().durable), (1, 1));
    let log = Log::open(&dir).unwrap();
    assert_eq!(log.durable(), log.end());
    assert_eq!(
        logger.wait_written(Ticket::from_bits(1 << 40)).unwrap_err().kind(),
        ErrorKind::InvalidArgument
    );
}

#[test]
fn entries_become_durable_by_themselves_even_after_the_logger_has_slept() {
    let dir = tempfile::tempdir().unwrap();
    let logger = options("sync-interval=10ms").open(&dir).unwrap();
    for count in 1..=3 {
        logger.append(KIND, b"entry").unwrap();
        eventually("the entry is durable", || logger.counters().durable == count);
        std::thread::sleep(Duration::from_millis(80));
    }
}

#[test]
fn concurrent_waiters_share_a_sync() {
    let (dir, gate) = (tempfile::tempdir().unwrap(), Gate::default());
    let (disk, syncs) = counting_syncs(&gate);
    let logger = options("sync-interval=1h").storage(disk).open(&dir).unwrap();
    gate.set_shut(true);
    std::thread::scope(|scope| {
        for _ in 0..16 {
            scope.spawn(|| logger.wait_durable(logger.append(KIND, b"entry").unwrap()).unwrap());
        }
        eventually("all is written", || logger.counters().written == 16);
        gate.set_shut(false);
    });
    assert!((1..=2).contains(&syncs.load(SeqCst)), "{syncs:?}");
}

#[test]
fn a_part_switch_does_not_wait_for_a_sync() {
    let (dir, gate) = (tempfile::tempdir().unwrap(), Gate::default());
    let logger = options("sync-interval=0s part-hard-limit=4K")
        .storage(counting_syncs(&gate).0)
        .open(&dir)
        .unwrap();
    gate.set_shut(true);
    logger.append(KIND, b"first").unwrap();
    eventually("the sync thread is held up", || gate.waiting() == 1);
    (0..5).for_each(|_| _ = logger.append(KIND, &[1; 3000]).unwrap());
    logger.flush().unwrap();
    assert!(Log::open(&dir).unwrap().end().part >= 5);
    gate.set_shut(false);
}

#[test]
fn a_wait_behind_an_uncommitted_claim_fails_and_the_entries_behind_it_are_not_lost() {
    let dir = tempfile::tempdir().unwrap();
    let logger = options("full-timeout=10ms").open(&dir).unwrap();
    let claim = logger.entry(KIND).claim(8).unwrap();
    logger.append(KIND, b"behind").unwrap();
    for error in [logger.flush(), logger.sync(), logger.close()].map(Result::unwrap_err) {
        assert!(
            error.kind() == ErrorKind::TimedOut && error.to_string().contains("claim"),
            "{error}"
        );
    }
    let reopened = Logger::open(&dir).unwrap();
    assert_eq!(reopened.opening().recovered_entries, 1);
    assert_eq!(claim.commit(), Err(AppendError::Closed));
    assert_eq!(Contents::of(&dir).payloads(), [b"behind"]);
}

#[test]
fn no_wait_for_a_stalled_disk_is_without_end() {
    let (scratch, gate) = (tempfile::tempdir().unwrap(), Gate::default());
    let dir = Directory::root(gate.on_writes()).open_dir(scratch.path()).unwrap();
    let config = Config { stall_timeout: Duration::from_millis(30), ..Config::default() };
    let logger =
        race_core::CoreLogger::start(LockedLog::acquire(dir).unwrap(), config, ()).unwrap();
    gate.set_shut(true);
    logger.entry(KIND).copy(b"entry").unwrap();
    let waits = [logger.flush(), logger.sync(), logger.close()];
    assert_eq!(waits.map(|wait| wait.unwrap_err().kind()), [ErrorKind::TimedOut; 3]);

    gate.set_shut(false);
    eventually("the lock is free", || Logger::open(&scratch).is_ok());
    assert_eq!(Contents::of(&scratch).payloads(), [b"entry"]);
}

#[test]
fn enough_unsynced_bytes_start_a_sync_before_the_interval_ends() {
    let scratch = tempfile::tempdir().unwrap();
    let locked = LockedLog::acquire(Directory::on_disk(scratch.path()).unwrap()).unwrap();
    let config = Config {
        sync_interval: Duration::from_secs(3600),
        sync_bytes: 100_000,
        ..Config::default()
    };
    let logger = race_core::CoreLogger::start(locked, config, ()).unwrap();
    let durable = || logger.counters().durable;
    logger.entry(KIND).copy(&[7; 60_000]).unwrap();
    logger.flush().unwrap();
    assert_eq!(durable(), 0);
    logger.entry(KIND).copy(&[7; 60_000]).unwrap();
    eventually("both entries are durable", || durable() == 2);
}

#[test]
fn appends_that_race_with_close_are_in_the_log_or_refused() {
    for _ in 0..20 {
        let dir = tempfile::tempdir().unwrap();
        let logger = options("queue-size=64K").open(&dir).unwrap();
        let accepted: usize = std::thread::scope(|scope| {
            let append = || (0..).find(|_| logger.append(KIND, b"entry").is_err()).unwrap();
            let threads: Vec<_> = (0..3).map(|_| scope.spawn(append)).collect();
            eventually("they are under way", || logger.counters().accepted > 1000);
            logger.close().unwrap();
            threads.into_iter().map(|thread| -> usize { thread.join().unwrap() }).sum()
        });
        assert_eq!(Log::open(&dir).unwrap().verify(|_, _| ()).unwrap().entries, accepted as u64);
    }
}

#[test]
fn many_small_syncs_leave_a_log_that_reads_and_reopens_although_it_ends_in_zeros() {
    let dir = tempfile::tempdir().unwrap();
    for _ in 0..2 {
        let logger = Logger::open(&dir).unwrap();
        assert!(logger.opening().clean);
        (0..20).for_each(|_| logger.wait_durable(logger.append(KIND, b"commit").unwrap()).unwrap());
    }
    let log = Log::open(&dir).unwrap();
    let summary = log.summary(|_, _| ()).unwrap();
    assert!(summary.parts.len() == 1 && summary.parts[0].size_bytes > log.end().byte.into());
    assert_eq!((summary.types[0].entries, summary.gap_count), (40, 0));
}
