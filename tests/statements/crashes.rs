//! Every statement that returned is readable from the directory alone, however its program ended.
#![allow(unsafe_code)]

use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::sync::Barrier;
use std::thread;

use race_tests::{Gate, child, options};
use racelog::{Item, Log, Logger, Query, info};

use crate::{each, texts};

/// Runs `life` in a process of its own, and kills that as soon as it returns.
fn killed(life: impl FnOnce(&Path) -> Logger) -> tempfile::TempDir {
    if let Some(dir) = child::dir() {
        let _open = life(&dir);
        // SAFETY: the call has no preconditions.
        unsafe { libc::raise(libc::SIGKILL) };
    }
    let dir = tempfile::tempdir().unwrap();
    let output = child::command(dir.path()).output().unwrap();
    assert_eq!(
        output.status.signal(),
        Some(libc::SIGKILL),
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );
    dir
}

/// The last texts, which are the same in the dead writer's queue and after its recovery.
fn last_texts(dir: &Path, count: u64, recovery_options: &str) -> Vec<String> {
    let read = || {
        let query = Query { tail: Some(count), ..Query::default() };
        let (mut reader, mut texts) = (Log::open(dir).unwrap().read(&query).unwrap(), Vec::new());
        while let Some(item) = reader.next().unwrap() {
            if let Item::Entry(entry) = item {
                texts.push(entry.statement().expect("its site is declared").text());
            }
        }
        texts
    };
    let queued = read();
    options(recovery_options).open(dir).unwrap().close().unwrap();
    assert_eq!(read(), queued);
    queued
}

#[test]
fn a_first_use_that_eight_threads_race_for_survives() {
    let life = |dir: &Path| {
        let (logger, start) = (Logger::open(dir).unwrap(), Barrier::new(8));
        thread::scope(|scope| {
            for number in 0..8 {
                let (logger, start) = (&logger, &start);
                scope.spawn(move || {
                    start.wait();
                    info!(logger, "thread {number}");
                });
            }
        });
        logger
    };
    for _ in 0..20 {
        let mut found = last_texts(killed(life).path(), 100, "");
        found.sort();
        assert_eq!(found, (0..8).map(|number| format!("thread {number}")).collect::<Vec<_>>());
    }
}

#[test]
fn a_statement_in_the_queue_survives_the_expiry_of_the_part_that_declared_its_site() {
    const SMALL_PARTS: &str = "part-hard-limit=4K";
    let dir = killed(|dir| {
        let gate = Gate::default();
        let mut options = options(&format!("{SMALL_PARTS} retain-size=32K"));
        let logger = options.storage(gate.on_writes()).open(dir).unwrap();
        let rare = |number| info!(logger, "rare {number}");
        rare(0);
        race_tests::eventually("the first part has expired", || {
            (0..1000).for_each(|number| info!(logger, "filler {number}"));
            logger.flush().unwrap();
            Log::open(dir).unwrap().has_expired_parts()
        });
        gate.set_shut(true);
        // More than a part's worth, so that recovery has to declare the site several times.
        (1..=500).for_each(rare);
        logger
    });
    assert!(Log::open(&dir).unwrap().queued_entries() >= 500);
    let expected: Vec<_> = (1..=500).map(|number| format!("rare {number}")).collect();
    assert_eq!(last_texts(dir.path(), 500, SMALL_PARTS), expected);
    assert_eq!(last_texts(dir.path(), 1, ""), ["rare 500"]);
}

#[test]
fn two_loggers_and_a_reopened_log_each_declare_a_site_for_themselves() {
    let dir = killed(|dir| {
        let say = |logger: &Logger, number| info!(logger, "number {number}");
        let [first, second] = ["first", "second"].map(|name| Logger::open(dir.join(name)).unwrap());
        (0..4).for_each(|number| say(if number % 2 == 0 { &first } else { &second }, number));
        drop(first);
        let again = Logger::open(dir.join("first")).unwrap();
        say(&again, 4);
        std::mem::forget(second);
        again
    });
    assert_eq!(last_texts(&dir.path().join("first"), 9, ""), ["number 0", "number 2", "number 4"]);
    assert_eq!(last_texts(&dir.path().join("second"), 9, ""), ["number 1", "number 3"]);
}

#[test]
fn a_forked_child_has_its_own_log_thread_and_levels() {
    let say = |logger: &Logger| info!(logger, "in {}", std::process::id());
    let dir = killed(|dir| {
        let parents = Logger::open(dir.join("parent")).unwrap();
        say(&parents);
        // SAFETY: the child ends without returning, and the other threads hold no lock that it needs.
        unsafe {
            if libc::fork() == 0 {
                say(&parents);
                let is_refused = parents.set_levels("off").is_err();
                let own = Logger::open(dir.join("child")).unwrap();
                is_refused.then(|| say(&own));
                libc::raise(libc::SIGKILL);
            }
            libc::wait(std::ptr::null_mut());
        }
        say(&parents);
        parents
    });
    let [(text, thread)] = &each(dir.path().join("child"), |it| (it.text(), it.thread))[..] else {
        panic!("the child made one statement");
    };
    assert_eq!(*text, format!("in {thread}"));
    assert!(
        matches!(&texts(dir.path().join("parent"))[..], [before, after] if before == after && before != text)
    );
}

#[test]
fn the_destructor_of_a_thread_local_can_make_the_first_statement_of_its_thread() {
    struct Farewell(std::sync::Arc<Logger>);
    impl Drop for Farewell {
        fn drop(&mut self) {
            info!(self.0, "farewell");
        }
    }
    thread_local!(static LAST: std::cell::Cell<Option<Farewell>> = const { std::cell::Cell::new(None) });
    let dir = killed(|dir| {
        let logger = std::sync::Arc::new(Logger::open(dir).unwrap());
        let farewell = Farewell(logger.clone());
        thread::spawn(|| LAST.set(Some(farewell))).join().unwrap();
        std::sync::Arc::into_inner(logger).unwrap()
    });
    assert_eq!(texts(dir), ["farewell"]);
}
