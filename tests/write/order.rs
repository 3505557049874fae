//! One order for the whole log, and stamps that can be trusted.

use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::time::Duration;

use race_tests::{Contents, options};
use racelog::{Logger, Time, Type};

use crate::KIND;

fn number(payload: &[u8]) -> u64 {
    u64::from_le_bytes(payload.try_into().unwrap())
}

#[test]
fn an_append_that_returned_before_another_began_comes_first() {
    let dir = tempfile::tempdir().unwrap();
    let logger = options("queue-size=16K part-hard-limit=64K").open(&dir).unwrap();
    let turn = AtomicU64::new(0);
    std::thread::scope(|scope| {
        for thread in 0..2 {
            let (logger, turn) = (&logger, &turn);
            scope.spawn(move || {
                for own in (thread..4000).step_by(2) {
                    while turn.load(SeqCst) != own {
                        std::thread::yield_now();
                    }
                    match own % 3 {
                        0 => logger.entry(KIND).dump(own.to_le_bytes().to_vec()),
                        _ => logger.append(KIND, &own.to_le_bytes()),
                    }
                    .unwrap();
                    turn.store(own + 1, SeqCst);
                }
            });
        }
    });
    logger.close().unwrap();
    assert!(Contents::of(&dir).payloads().into_iter().map(number).eq(0..4000));
}

#[test]
fn stamps_stay_within_50_microseconds_of_the_system_clock_and_never_go_back_in_a_thread() {
    let dir = tempfile::tempdir().unwrap();
    let logger = Logger::open(&dir).unwrap();
    let record = |kind| {
        let bracket = |count: u32| {
            // Short pauses keep the logger awake for many stretches; long ones let it sleep.
            match count {
                _ if count.is_multiple_of(20_000) => std::thread::sleep(Duration::from_millis(90)),
                _ if count.is_multiple_of(200) => std::thread::sleep(Duration::from_millis(1)),
                _ => {}
            }
            let before = Time::now();
            logger.append(kind, b"").unwrap();
            before.0 - 50_000..=Time::now().0 + 50_000
        };
        (0..60_000).map(bracket).collect::<Vec<_>>()
    };
    let brackets = std::thread::scope(|scope| {
        [Type(0), Type(1)]
            .map(|kind| scope.spawn(move || record(kind)))
            .map(|thread| thread.join().unwrap())
    });
    logger.close().unwrap();
    let entries = Contents::of(&dir).entries;
    for (kind, brackets) in (0..).map(Type).zip(brackets) {
        let stamps: Vec<_> =
            entries.iter().filter(|entry| entry.kind == kind).map(|entry| entry.time.0).collect();
        assert!(stamps.is_sorted() && stamps.len() == brackets.len());
        assert_eq!(
            stamps.iter().zip(&brackets).find(|(stamp, bracket)| !bracket.contains(stamp)),
            None
        );
    }
}
