//! Parts expire, and the state outlives them.

use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::{fs, path::Path, sync::Arc, thread, time::Duration};

use race_tests::{Call, Contents, HookedDisk, eventually, options};
use racelog::{At, ErrorKind, Filter, GapCause, Item, Log, Logger, Offset, Time, Type};
use tempfile::TempDir;

use crate::files::{backdate, logfile, wholes};
use crate::history::Answer;
use crate::script::{SECOND, YEAR_2020, YEAR_2099};

const VALVE: Type = Type(1);
const FILLER: Type = Type(2);
const TOTALS: Type = Type(9);
const HOUR: Duration = Duration::from_secs(3600);

pub fn open(dir: &TempDir, retention: &str) -> Logger {
    let limits = "queue-size=64KiB full-timeout=1m part-soft-limit=4KiB part-hard-limit=8KiB";
    options(&format!("{limits} {retention}")).open(dir).unwrap()
}

/// Ends `count` parts, with entries that have no key.
pub fn fill_parts(logger: &Logger, count: u32) {
    for _ in 0..count {
        logger.entry(FILLER).time(YEAR_2020).copy(&[b'.'; 4096]).unwrap();
        logger.flush().unwrap();
    }
}

/// A logger's last act is a pass of retention.
fn run_retention(dir: &TempDir, retention: &str) {
    open(dir, retention).close().unwrap();
}

fn state(dir: &TempDir, at: At) -> Result<String, ErrorKind> {
    let state = Log::open(dir).unwrap().state(at, &Filter::default());
    let answer = state.and_then(Answer::of_state).map_err(|error| error.kind())?;
    assert_eq!(answer.gaps, []);
    Ok(answer.texts().join(", "))
}

fn parts(dir: &TempDir) -> Vec<u32> {
    logfile(dir).listed_parts().into()
}

fn second(number: i64) -> Time {
    Time(YEAR_2020.0 + number * SECOND)
}

fn put_at(logger: &Logger, time: Time, key: &str, value: &str) {
    logger.entry(VALVE).key(key.as_bytes()).time(time).copy(value.as_bytes()).unwrap();
}

#[test]
fn a_key_written_once_outlives_its_part_and_a_deleted_one_stays_deleted() {
    let dir = TempDir::new().unwrap();
    let logger = open(&dir, "retain-size=16KiB");
    logger.put(VALVE, b"once", b"written once").unwrap();
    logger.put(VALVE, b"doomed", b"deleted later").unwrap();
    fill_parts(&logger, 10);
    logger.close().unwrap();
    assert!(parts(&dir)[0] > 1);
    assert_eq!(state(&dir, At::End).unwrap(), "written once, deleted later");

    open(&dir, "retain-size=16KiB").delete(VALVE, b"doomed").unwrap();
    for _ in 0..4 {
        assert_eq!(state(&dir, At::End).unwrap(), "written once");
        fill_parts(&open(&dir, "retain-size=16KiB"), 3);
    }
    assert!(Contents::of(&dir).entries.iter().all(|entry| entry.kind == FILLER));
    assert_eq!(state(&dir, At::End).unwrap(), "written once");
}

#[test]
fn a_key_that_came_and_went_above_the_bottom_run_stays_deleted_once_only_its_put_has_expired() {
    let dir = TempDir::new().unwrap();
    let logger = open(&dir, "");
    (0..50).for_each(|key| _ = logger.put(VALVE, &[key], b"").unwrap());
    fill_parts(&logger, 1);
    logger.put(VALVE, b"brief", b"deleted").unwrap();
    fill_parts(&logger, 1);
    logger.delete(VALVE, b"brief").unwrap();
    fill_parts(&logger, 1);
    logger.close().unwrap();

    // This writer's run takes the place of the one that holds the delete.
    let logger = open(&dir, "");
    (0..5).for_each(|key| _ = logger.put(VALVE, &[key], b"").unwrap());
    fill_parts(&logger, 1);
    logger.close().unwrap();
    [2, 3].into_iter().for_each(|successor| backdate(&dir, successor, 3 * HOUR));
    run_retention(&dir, "retain-age=2h");
    assert_eq!(parts(&dir)[0], 3);
    assert_eq!(state(&dir, At::End).unwrap(), [""; 50].join(", "));
}

#[test]
fn a_delete_counts_that_follows_one_in_the_base_which_is_stamped_ahead() {
    let dir = TempDir::new().unwrap();
    let logger = open(&dir, "");
    let delete_at =
        |logger: &Logger, time| logger.entry(VALVE).delete(b"brief").time(time).copy(b"").unwrap();
    (0..50).for_each(|key| put_at(&logger, second(1), &key.to_string(), ""));
    put_at(&logger, second(1), "brief", "deleted");
    delete_at(&logger, YEAR_2099);
    fill_parts(&logger, 1);
    logger.close().unwrap();

    // This writer has never had the key, so no snapshot gets its delete.
    let logger = open(&dir, "");
    delete_at(&logger, second(2));
    put_at(&logger, second(2), "0", "");
    fill_parts(&logger, 5);
    logger.close().unwrap();
    backdate(&dir, 2, 3 * HOUR);
    run_retention(&dir, "retain-age=2h");
    assert_eq!(parts(&dir)[0], 2);
    assert_eq!(state(&dir, At::Time(second(3))).unwrap(), [""; 50].join(", "));
}

#[test]
fn a_key_overwritten_much_later_has_its_old_value_in_between() {
    let dir = TempDir::new().unwrap();
    let logger = open(&dir, "retain-size=24KiB");
    put_at(&logger, second(1), "inlet", "old");
    fill_parts(&logger, 20);
    put_at(&logger, second(100), "inlet", "new");
    fill_parts(&logger, 1);
    logger.close().unwrap();

    let log = Log::open(&dir).unwrap();
    let between = Contents::of(&dir).entries[0].offset.unwrap();
    assert_eq!(log.horizon(), Some(second(1)));
    for at in [At::Time(second(1)), At::Time(second(99)), At::Offset(between)] {
        assert_eq!(state(&dir, at).unwrap(), "old");
    }
    assert_eq!(state(&dir, At::Time(second(100))).unwrap(), "new");
    assert_eq!(state(&dir, At::Offset(Offset::new(1, 64))), Err(ErrorKind::Expired));
    let error = log.state(At::Time(second(0)), &Filter::default()).err().unwrap();
    assert!(error.to_string().contains(&second(1).to_string()), "{error}");
}

#[test]
fn a_stamp_from_the_future_joins_the_horizon_only_once_its_time_has_come() {
    let dir = TempDir::new().unwrap();
    let hour_ago = Time(Time::now().0 - 3600 * SECOND);
    let logger = open(&dir, "");
    put_at(&logger, second(1), "inlet", "past");
    put_at(&logger, hour_ago, "inlet", "early");
    put_at(&logger, YEAR_2099, "inlet", "wild");
    fill_parts(&logger, 1);
    put_at(&logger, second(2), "outlet", "other");
    fill_parts(&logger, 2);
    logger.close().unwrap();

    backdate(&dir, 2, 3 * HOUR);
    run_retention(&dir, "retain-age=2h");
    assert_eq!(Log::open(&dir).unwrap().horizon(), Some(second(1)));
    assert_eq!(state(&dir, At::Time(second(1))).unwrap(), "past");
    assert_eq!(state(&dir, At::Time(hour_ago)).unwrap(), "early, other");

    run_retention(&dir, "retain-size=1");
    assert_eq!(Log::open(&dir).unwrap().horizon(), Some(hour_ago));
    assert_eq!(state(&dir, At::Time(Time::now())).unwrap(), "early, other");
    assert_eq!(state(&dir, At::End).unwrap(), "wild, other");
}

#[test]
fn age_is_a_parts_own_and_counts_across_restarts() {
    let dir = TempDir::new().unwrap();
    let logger = open(&dir, "retain-age=2h");
    put_at(&logger, YEAR_2099, "inlet", "open");
    fill_parts(&logger, 5);
    logger.append(FILLER, b"in the last part").unwrap();
    logger.close().unwrap();
    assert_eq!(parts(&dir), [1, 2, 3, 4, 5, 6], "the entries are old, but the parts are not");

    for (successor, hours) in [(2, 4), (3, 3), (4, 1)] {
        backdate(&dir, successor, hours * HOUR);
    }
    run_retention(&dir, "");
    assert_eq!(parts(&dir), [1, 2, 3, 4, 5, 6], "retention is off by default");
    run_retention(&dir, "retain-age=2h");
    assert_eq!(parts(&dir), [3, 4, 5, 6]);
    run_retention(&dir, "retain-age=30m");
    assert_eq!(parts(&dir), [4, 5, 6]);
    assert_eq!(state(&dir, At::End).unwrap(), "open");
}

#[test]
fn parts_expire_by_age_while_the_logger_is_idle() {
    let dir = TempDir::new().unwrap();
    let logger = open(&dir, "retain-age=300ms");
    logger.put(VALVE, b"inlet", b"open").unwrap();
    fill_parts(&logger, 3);
    eventually("only the current part is left", || parts(&dir) == [4]);
    assert_eq!(state(&dir, At::End).unwrap(), "open");
}

#[test]
fn parts_from_the_newest_supplied_cut_on_are_kept_across_restarts_and_retention_says_why() {
    let dir = TempDir::new().unwrap();
    let logger = open(&dir, "retain-size=8KiB");
    fill_parts(&logger, 2);
    let promise = logger.snapshot_with(&[TOTALS]).unwrap().remove(0);
    fill_parts(&logger, 8);
    promise.supply(b"first").unwrap();
    logger.close().unwrap();
    assert!(logger.retention_problem().is_some());
    let cut = wholes(&dir).iter().find(|whole| whole.is_supplied()).unwrap().cut;
    assert!(cut.part > 2);

    for more in 1..3 {
        fill_parts(&open(&dir, "retain-size=8KiB"), 1);
        let log = Log::open(&dir).unwrap();
        let answer = Answer::of_recovery(&log);
        assert_eq!(parts(&dir)[0], cut.part);
        assert_eq!((answer.supplied, answer.gaps), (vec![(TOTALS, b"first".into())], vec![]));
        assert_eq!(answer.entries.len(), 8 + more);
        assert!(log.summary(|_, _| {}).unwrap().retention_problem.is_some());
    }

    let logger = open(&dir, "retain-size=8KiB");
    logger.snapshot_with(&[TOTALS]).unwrap().remove(0).supply(b"second").unwrap();
    logger.close().unwrap();
    assert!(parts(&dir).len() <= 3 && logger.retention_problem().is_none());
    assert_eq!(
        Answer::of_recovery(&Log::open(&dir).unwrap()).supplied,
        [(TOTALS, b"second".into())]
    );
}

#[test]
fn a_supplied_snapshot_that_is_released_holds_no_later_writer_up() {
    let dir = TempDir::new().unwrap();
    let logger = open(&dir, "");
    logger.put(VALVE, b"inlet", b"open").unwrap();
    logger.snapshot_with(&[TOTALS]).unwrap().remove(0).supply(b"first").unwrap();
    let _still_open = logger.snapshot_with(&[TOTALS]).unwrap();
    logger.release_supplied().unwrap();
    logger.close().unwrap();

    for _ in 0..2 {
        let logger = open(&dir, "retain-size=32KiB");
        fill_parts(&logger, 12);
        logger.close().unwrap();
        assert!(parts(&dir)[0] > 1 && logger.retention_problem().is_none());
        let answer = Answer::of_recovery(&Log::open(&dir).unwrap());
        assert_eq!((answer.texts()[0], &answer.supplied, &answer.gaps), ("open", &vec![], &vec![]));
    }

    let logger = open(&dir, "retain-size=32KiB");
    logger.release_supplied().unwrap();
    logger.snapshot_with(&[TOTALS]).unwrap().remove(0).supply(b"again").unwrap();
    fill_parts(&logger, 12);
    logger.close().unwrap();
    assert!(logger.retention_problem().is_some_and(|problem| problem.contains("release")));
    assert_eq!(
        Answer::of_recovery(&Log::open(&dir).unwrap()).supplied,
        [(TOTALS, b"again".into())]
    );
}

#[test]
fn a_live_state_larger_than_the_limit_is_kept_and_retention_says_so() {
    let dir = TempDir::new().unwrap();
    let logger = open(&dir, "retain-size=8KiB");
    for key in 0..40 {
        logger.put(VALVE, &[key], &[b'v'; 1000]).unwrap();
    }
    logger.close().unwrap();
    assert!(logger.retention_problem().is_some());
    assert_eq!(state(&dir, At::End).unwrap().split(", ").count(), 40);
}

#[test]
fn a_state_that_retention_overtakes_has_expired_and_is_not_damaged() {
    let dir = TempDir::new().unwrap();
    let logger = open(&dir, "");
    logger.put(VALVE, b"stays", b"in the base").unwrap();
    logger.put(VALVE, b"goes", b"overwritten").unwrap();
    logger.flush().unwrap();
    let mut state = Log::open(&dir).unwrap().state(At::End, &Filter::default()).unwrap();
    logger.put(VALVE, b"goes", b"anew").unwrap();
    fill_parts(&logger, 3);
    logger.close().unwrap();
    run_retention(&dir, "retain-size=1");

    assert!(
        matches!(state.next(), Ok(Some(Item::Entry(entry))) if entry.payload() == b"in the base")
    );
    assert_eq!(state.next().unwrap_err().kind(), ErrorKind::Expired);
    assert_eq!(Contents::of(&dir).gaps[0].cause, GapCause::Expired);
}

#[test]
fn a_state_taken_beside_retention_is_right_or_has_expired() {
    const KEYS: usize = 50;
    let dir = TempDir::new().unwrap();
    let logger = open(&dir, "retain-size=16KiB");
    let put = |number: usize| {
        logger.put(VALVE, &(number % KEYS).to_le_bytes(), number.to_string().as_bytes()).unwrap();
    };
    (0..KEYS).for_each(put);
    logger.flush().unwrap();
    thread::scope(|scope| {
        let writer = scope.spawn(|| (KEYS..20_000).for_each(put));
        let mut answers = 0;
        while answers == 0 || !writer.is_finished() {
            match state(&dir, At::End) {
                Ok(values) => {
                    let numbers: Vec<usize> = values.split(", ").flat_map(str::parse).collect();
                    assert_eq!(numbers, Vec::from_iter(numbers[0]..numbers[0] + KEYS));
                    answers += 1;
                }
                Err(kind) => assert_eq!(kind, ErrorKind::Expired),
            }
        }
    });
}

/// A file that goes between the listing and the look at it counts for nothing.
fn size_of_files(dir: &Path) -> u64 {
    let files = fs::read_dir(dir).unwrap().flat_map(|file| file.unwrap().metadata());
    files.map(|file| file.len()).sum()
}

#[test]
fn under_steady_load_the_directory_stays_within_seven_quarters_of_the_limit_and_the_queue() {
    const RETAINED: u64 = 1 << 20;
    let (dir, peak) = (TempDir::new().unwrap(), Arc::new(AtomicU64::new(0)));
    // Only writes make the directory grow, so the call after each one sees every peak.
    let (path, seen) = (dir.path().to_owned(), Arc::clone(&peak));
    let disk = HookedDisk::on_all(move |_, call| {
        if !matches!(call, Call::Read { .. }) {
            seen.fetch_max(size_of_files(&path), SeqCst);
        }
        Ok(())
    });
    let mut options = options(&format!("queue-size=64KiB full-timeout=1m retain-size={RETAINED}"));
    let logger = options.storage(disk).open(&dir).unwrap();
    let queue_bytes = fs::metadata(dir.path().join("race.queue")).unwrap().len();
    for round in 0..100_000_u32 {
        logger.put(VALVE, &(round % 500).to_le_bytes(), &[b'v'; 200]).unwrap();
    }
    logger.close().unwrap();

    let peak = peak.load(SeqCst);
    assert!(parts(&dir)[0] > 80 && peak > RETAINED);
    assert!(peak <= RETAINED / 4 * 7 + queue_bytes, "the directory reached {peak} bytes");
    assert_eq!(state(&dir, At::End).unwrap().split(", ").count(), 500);
}
