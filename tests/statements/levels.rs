//! Which statements are recorded, and what becomes of those that find no room.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU16, Ordering::Relaxed};

use race_tests::{Contents, Gate, options};
use racelog::schema::Level;
use racelog::statement::{RunningLevels, expansion::is_compiled};
use racelog::{ErrorKind, LogBackend, Logger, debug, error, info};

use crate::{each, recorded, texts};

fn say(logger: &Logger, round: u8) {
    debug!(logger, category: "net::tcp", "net {round}");
    debug!(logger, category: "db", "db {round}");
    info!(logger, "info {round}");
}

#[test]
fn the_option_and_the_call_set_the_levels_of_one_logger() {
    let mut other_dir = None;
    let dir = recorded("level=net=debug", |logger| {
        other_dir = Some(recorded("", |other| {
            for (round, change) in (0..).zip(["db=trace", "error", "debug,net=off", "off"]) {
                say(logger, round);
                say(other, round);
                logger.set_levels(change).unwrap();
            }
        }));
        assert_eq!(logger.set_levels("loud").unwrap_err().kind(), ErrorKind::InvalidArgument);
        assert_eq!(logger.levels().to_string(), "off");
        racelog::critical!(logger, "off is off");
    });
    assert_eq!(texts(dir), ["net 0", "info 0", "net 1", "db 1", "info 1", "db 3", "info 3"]);
    assert_eq!(texts(other_dir.unwrap()), ["info 0", "info 1", "info 2", "info 3"]);
}

#[test]
fn levels_change_from_outside_wherever_the_queue_is_until_the_log_is_closed() {
    let (dir, queues) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    let logger = options(&format!("queue-dir={}", queues.path().display())).open(&dir).unwrap();
    say(&logger, 0);
    let running = RunningLevels::open_to_change(&dir).unwrap();
    assert_eq!(running.set("db=debug").unwrap().to_string(), "info,db=debug");
    say(&logger, 1);
    logger.set_levels("net=error").unwrap();
    assert_eq!(running.get().unwrap().to_string(), "info,db=debug,net=error");
    logger.close().unwrap();
    assert_eq!(texts(&dir), ["info 0", "db 1", "info 1"]);
    assert_eq!(RunningLevels::open(&dir).err().unwrap().kind(), ErrorKind::Closed);
}

#[test]
fn a_change_holds_although_another_thread_is_looking_the_level_up() {
    static SLOT: AtomicU16 = AtomicU16::new(0);
    let is_done = AtomicBool::new(false);
    recorded("", |logger| {
        let is_on = || logger.is_enabled(&SLOT, b"raced", Level::DEBUG);
        std::thread::scope(|scope| {
            scope.spawn(|| {
                while !is_done.load(Relaxed) {
                    is_on();
                }
            });
            let changes = [("debug", true), ("info", false)].into_iter().cycle();
            let stale = changes.take(20_000).filter(|(change, expected)| {
                logger.set_levels(change).unwrap();
                is_on() != *expected
            });
            let stale = stale.count();
            is_done.store(true, Relaxed);
            assert_eq!(stale, 0);
        });
    });
}

#[test]
fn categories_past_the_table_keep_their_own_levels() {
    // The table is the whole process's.
    race_tests::child::isolated(|dir| {
        let logger = options("level=c7=debug,c4000=debug").open(dir).unwrap();
        let is_on = |number: &u32| {
            logger.is_enabled(&0.into(), format!("c{number}").as_bytes(), Level::DEBUG)
        };
        assert_eq!((0..5000).filter(is_on).collect::<Vec<_>>(), [7, 4000]);
    });
}

#[test]
fn the_floor_at_compile_time_is_a_level_or_off() {
    let compiled =
        |floor| [Level::TRACE, Level::INFO, Level::CRITICAL].map(|it| is_compiled(it, floor));
    assert_eq!(
        [None, Some("info"), Some("OFF")].map(compiled),
        [[true; 3], [false, true, true], [false; 3]]
    );
}

#[test]
fn a_statement_that_finds_no_room_is_a_gap_and_a_discardable_one_does_not_wait() {
    let (dir, gate) = (tempfile::tempdir().unwrap(), Gate::default());
    let mut options = options("queue-size=4K full-timeout=100ms discardable-below=error");
    let logger = options.storage(gate.on_writes()).open(&dir).unwrap();
    gate.set_shut(true);
    (0..500).for_each(|number| info!(logger, "{number}"));
    assert!(logger.counters().discarded > 0 && logger.counters().refused == 0);
    (0..500).for_each(|number| error!(logger, "{number}"));
    assert!(logger.counters().refused > 0);
    gate.set_shut(false);
    logger.close().unwrap();
    let Contents { entries, gaps } = Contents::of(&dir);
    assert_eq!(
        entries.len() as u64 + gaps.iter().map(|gap| gap.entries.unwrap()).sum::<u64>(),
        1000
    );
}

#[test]
fn the_log_crate_records_statements_under_the_loggers_levels() {
    let dir = tempfile::tempdir().unwrap();
    let logger = Arc::new(Logger::open(&dir).unwrap());
    LogBackend::new(Arc::clone(&logger)).install().unwrap();
    for round in 0..2 {
        log::debug!(target: "net", "dial {round}");
        log::debug!(target: "db", "query {round}");
        log::warn!(left = 2; "low {{stock}}");
        logger.set_levels("net=debug").unwrap();
    }
    logger.close().unwrap();
    let warning =
        (Level::WARNING, module_path!().as_bytes().to_vec(), "low {stock} left=2".to_owned());
    let expected = [warning.clone(), (Level::DEBUG, b"net".to_vec(), "dial 1".into()), warning];
    assert_eq!(each(&dir, |it| (it.site.level, it.site.category.clone(), it.text())), expected);
}
