//! A panic on one of the logger's threads reaches whoever waits for that thread, with its text.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use race_tests::{Call, Contents, HookedDisk, options};
use racelog::{ErrorKind, Logger};
use tempfile::TempDir;

use crate::KIND;

/// A logger with one entry, whose disk has begun to panic at the calls that `is_broken` picks.
fn panicking(is_broken: fn(&Call<'_>) -> bool) -> (TempDir, Logger) {
    let (dir, is_open) = (tempfile::tempdir().unwrap(), Arc::new(AtomicBool::new(false)));
    let is_armed = Arc::clone(&is_open);
    let disk = HookedDisk::on_parts(move |call| {
        assert!(!(is_armed.load(SeqCst) && is_broken(&call)), "a broken invariant");
        Ok(())
    });
    let logger = options("queue-size=64KiB").storage(disk).open(&dir).unwrap();
    is_open.store(true, SeqCst);
    logger.append(KIND, b"kept").unwrap();
    (dir, logger)
}

fn fails_with(message: &str, dir: &TempDir, logger: &Logger) {
    for outcome in [logger.sync(), logger.close(), logger.close()] {
        let error = outcome.unwrap_err().to_string();
        assert!(error.contains(message), "{error}");
    }
    Logger::open(dir).unwrap().close().unwrap();
    assert_eq!(Contents::of(dir).payloads(), [b"kept"]);
}

#[test]
fn a_panic_of_the_logger_thread_fails_each_wait_and_close_with_its_text() {
    let (dir, logger) = panicking(|call| matches!(call, Call::Write { .. }));
    fails_with("the logger thread panicked: a broken invariant", &dir, &logger);
}

#[test]
fn a_panic_of_the_sync_thread_does_so_too_and_the_log_stays_locked_until_the_close() {
    let (dir, logger) = panicking(|call| matches!(call, Call::Sync));
    logger.sync().unwrap_err();
    assert_eq!(Logger::open(&dir).err().map(|error| error.kind()), Some(ErrorKind::Locked));
    fails_with("the sync thread panicked: a broken invariant", &dir, &logger);
}
