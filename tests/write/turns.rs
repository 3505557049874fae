//! A queue that is full but drains: waiters take turns, and nobody is refused.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::{sync::Barrier, thread, time::Duration};

use race_tests::{Call, Contents, Gate, HookedDisk, eventually, options};
use racelog::{AppendError, Logger, Ticket};

use crate::KIND;

/// Has `threads` append without a pause until each has done so `each` times. Returns how many
/// appends that took in all.
fn crowd(
    pairs: &str,
    [threads, each]: [u64; 2],
    append: impl Fn(&Logger, u64) -> Result<Ticket, AppendError> + Sync,
) -> u64 {
    let dir = tempfile::tempdir().unwrap();
    let slow = HookedDisk::on_parts(|call| {
        if matches!(call, Call::Write { .. }) {
            thread::sleep(Duration::from_millis(25));
        }
        Ok(())
    });
    let logger = options(pairs).storage(slow).open(&dir).unwrap();
    let (unfinished, start) = (AtomicU64::new(threads), Barrier::new(threads as usize));
    thread::scope(|scope| {
        for number in 0..threads {
            let (logger, unfinished, start, append) = (&logger, &unfinished, &start, &append);
            scope.spawn(move || {
                start.wait();
                for _ in 0..each {
                    _ = append(logger, number);
                }
                unfinished.fetch_sub(1, Relaxed);
                while unfinished.load(Relaxed) > 0 && append(logger, number).is_ok() {}
            });
        }
    });
    logger.close().unwrap();
    let counters = logger.counters();
    assert_eq!((counters.refused, counters.written), (0, counters.accepted));
    counters.accepted
}

#[test]
fn five_hundred_threads_take_turns_at_a_small_queue_whatever_their_sizes() {
    let appends = crowd("queue-size=64K full-timeout=2s", [500, 4], |logger, number| {
        logger.append(KIND, &[1; 30_000][..if number % 100 == 0 { 30_000 } else { 104 }])
    });
    // A round serves each thread once, and others may fill the queue once or twice between rounds.
    assert!(appends < 5 * 500 * 4, "somebody was passed over for {appends} appends");
}

#[test]
fn threads_take_turns_at_the_reference_budget_whatever_their_sizes() {
    let appends = crowd("reference-budget=64K full-timeout=2s", [200, 4], |logger, number| {
        logger.entry(KIND).dump(vec![1; if number % 50 == 0 { 100_000 } else { 1000 }])
    });
    assert!(appends < 5 * 200 * 4, "somebody was passed over for {appends} appends");
}

#[test]
fn a_wait_longer_than_the_timeout_is_no_failure_while_the_queue_drains() {
    // Each write makes room for two, so the last of them waits for 3 s.
    crowd("queue-size=64K full-timeout=2s", [240, 1], |logger, _| {
        logger.append(KIND, &[1; 30_000])
    });
}

#[test]
fn every_waiter_times_out_on_a_stalled_disk_and_appends_go_on_after_it() {
    let (dir, gate) = (tempfile::tempdir().unwrap(), Gate::default());
    let mut options = options("queue-size=64K full-timeout=100ms");
    let logger = options.storage(gate.on_writes()).open(&dir).unwrap();
    gate.set_shut(true);
    while logger.entry(KIND).no_wait().copy(b"").is_ok() {}
    eventually("the logger is held up", || gate.waiting() == 1);
    thread::scope(|scope| {
        for _ in 0..300 {
            scope.spawn(|| assert_eq!(logger.append(KIND, b""), Err(AppendError::TimedOut)));
        }
    });
    gate.set_shut(false);
    logger.flush().unwrap();
    logger.append(KIND, b"after").unwrap();
    logger.close().unwrap();
    assert_eq!(Contents::of(&dir).payloads().last().unwrap(), b"after");
}
