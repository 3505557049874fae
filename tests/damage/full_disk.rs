//! Files that cannot grow: real ones under a size limit, and a disk with only so much room.
#![allow(unsafe_code)]

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::{fs, io};

use race_tests::{Call, Contents, HookedDisk, eventually, options};
use racelog::{AppendError, At, ErrorKind, Filter, GapCause, Log, Logger, Options, Result};

use crate::specimen::*;
use race_tests::child::isolated;

/// Growing past it fails with `EFBIG` and raises `SIGXFSZ`, which kills unless it is blocked.
fn limit_files_to(size_bytes: u64) {
    let limit = libc::rlimit { rlim_cur: size_bytes, rlim_max: libc::RLIM_INFINITY };
    // SAFETY: the call reads one `rlimit`, which outlives it.
    assert_eq!(unsafe { libc::setrlimit(libc::RLIMIT_FSIZE, &limit) }, 0);
}

const LIMIT_BYTES: u64 = 50_001;
const IMPATIENT: &str = "queue-size=16KiB full-timeout=20ms";

fn numbered(number: u32) -> Vec<u8> {
    format!("{number:0100}").into()
}

/// Appends until the queue is full because writes fail. Returns how many entries were accepted.
fn fill(logger: &Logger, errno: i32) -> u32 {
    let mut accepted = 0;
    eventually("the disk and the queue are full", || {
        loop {
            match logger.append(EVENT, &numbered(accepted)) {
                Ok(_) => accepted += 1,
                Err(error) => return error == AppendError::Disk(errno),
            }
            assert!(accepted < 100_000, "the disk never fills");
        }
    });
    accepted
}

#[track_caller]
fn assert_full(outcome: Result<()>, errno: i32, file: &str) {
    let error = outcome.unwrap_err();
    assert_eq!((error.kind(), error.os_error()), (ErrorKind::DiskFull, Some(errno)), "{error}");
    assert!(error.to_string().contains(file), "{error}");
}

#[track_caller]
fn assert_holds(dir: &Path, count: u32) {
    let read = Contents::of(dir);
    assert!(read.payloads() == (0..count).map(numbered).collect::<Vec<_>>());
    assert_eq!(read.gaps, []);
    assert_eq!(Log::open(dir).unwrap().verify(|_, _| ()).unwrap().damage, [""; 0]);
}

#[test]
fn writing_resumes_by_itself_when_a_file_that_could_not_grow_can() {
    isolated(|dir| {
        limit_files_to(LIMIT_BYTES);
        let logger = options(IMPATIENT).open(&dir).unwrap();
        let accepted = fill(&logger, libc::EFBIG);
        assert_full(logger.flush(), libc::EFBIG, "race_000001.log");
        assert_full(logger.sync(), libc::EFBIG, "race_000001.log");
        let written = logger.counters().written as u32;
        assert!(0 < written && written < accepted);
        assert_holds(&dir, written);

        limit_files_to(libc::RLIM_INFINITY);
        eventually("the queue has drained", || logger.counters().written == u64::from(accepted));
        eventually("appends succeed", || logger.append(EVENT, &numbered(accepted)).is_ok());
        logger.sync().unwrap();
        logger.close().unwrap();
        assert_holds(&dir, accepted + 1);
    });
}

#[test]
fn what_a_close_could_not_write_is_readable_and_is_written_at_the_next_open() {
    isolated(|dir| {
        limit_files_to(LIMIT_BYTES);
        let logger = options(IMPATIENT).open(&dir).unwrap();
        let accepted = fill(&logger, libc::EFBIG);
        assert_full(logger.close(), libc::EFBIG, "race_000001.log");
        assert_holds(&dir, accepted);

        // There is room for no part, then for some of one, then for all but the new queue.
        for size_bytes in [0, 5000, 19_000] {
            limit_files_to(size_bytes);
            assert_full(options(IMPATIENT).open(&dir).map(drop), libc::EFBIG, "race");
            assert_holds(&dir, accepted);
        }
        limit_files_to(libc::RLIM_INFINITY);
        options(IMPATIENT).open(&dir).unwrap().close().unwrap();
        assert_holds(&dir, accepted);
        assert!(Contents::of(&dir).entries.iter().all(|entry| entry.offset.is_some()));
    });
}

#[test]
fn an_entry_too_large_for_the_queue_fails_alone_when_the_file_cannot_take_it() {
    isolated(|dir| {
        limit_files_to(LIMIT_BYTES);
        let logger = options(IMPATIENT).open(&dir).unwrap();
        logger.append(EVENT, &numbered(0)).unwrap();
        assert_eq!(logger.append(EVENT, &noise(5, 60_000)), Err(AppendError::Disk(libc::EFBIG)));
        logger.append(EVENT, &numbered(1)).unwrap();
        logger.close().unwrap();
        assert_holds(&dir, 2);
    });
}

#[test]
fn a_new_log_without_room_for_its_queue_fails_to_open_and_opens_once_there_is() {
    isolated(|dir| {
        for size_bytes in [0, LIMIT_BYTES] {
            limit_files_to(size_bytes);
            assert_full(Logger::open(&dir).map(drop), libc::EFBIG, "race");
        }
        limit_files_to(libc::RLIM_INFINITY);
        Logger::open(&dir).unwrap().append(EVENT, &numbered(0)).unwrap();
        assert_holds(&dir, 1);
    });
}

/// A disk on which a write fails if it takes the files in one directory past a capacity.
struct SmallDisk {
    dir: PathBuf,
    capacity_bytes: AtomicU64,
}

impl SmallDisk {
    fn new(dir: &Path) -> Arc<Self> {
        Arc::new(Self { dir: dir.into(), capacity_bytes: u64::MAX.into() })
    }

    fn used_bytes(&self) -> u64 {
        let files = fs::read_dir(&self.dir).unwrap();
        files.filter_map(|file| file.ok()?.metadata().ok()).map(|file| file.len()).sum()
    }

    /// Somebody else takes all the room that is left.
    fn fill_up(&self) {
        self.capacity_bytes.store(self.used_bytes(), SeqCst);
    }

    fn options(self: &Arc<Self>, pairs: &str) -> Options {
        let this = Arc::clone(self);
        let disk = HookedDisk::on_all(move |name, call| {
            let Call::Write { pieces, position, .. } = call else { return Ok(()) };
            let end = position + pieces.iter().map(|piece| piece.len() as u64).sum::<u64>();
            let size_bytes = fs::metadata(this.dir.join(name)).map_or(0, |file| file.len());
            match end.saturating_sub(size_bytes) {
                0 => Ok(()),
                more if this.used_bytes() + more <= this.capacity_bytes.load(SeqCst) => Ok(()),
                _ => Err(io::Error::from_raw_os_error(libc::ENOSPC)),
            }
        });
        options(&format!("{IMPATIENT} part-hard-limit=4KiB {pairs}")).storage(disk).clone()
    }
}

/// Writes about fifty parts, none of which expires.
fn write_history(disk: &Arc<SmallDisk>, retention: &str) -> Logger {
    let logger = disk.options(&format!("full-timeout=1m {retention}")).open(&disk.dir).unwrap();
    (0..1000).for_each(|number| logger.append(EVENT, &numbered(number)).map(drop).unwrap());
    logger
}

#[track_caller]
fn assert_suffix(dir: &Path, count: u32) {
    let read = Contents::of(dir);
    let first = count - read.entries.len() as u32;
    assert!(0 < first && first < count);
    assert!(read.payloads() == (first..count).map(numbered).collect::<Vec<_>>());
    assert_eq!(read.gaps.iter().map(|gap| gap.cause).collect::<Vec<_>>(), [GapCause::Expired]);
}

#[test]
fn retention_frees_a_full_disk_so_that_the_log_opens() {
    assert_retention_makes_room("retain-size=1GiB");
}

#[test]
fn retention_can_be_turned_on_when_the_disk_is_already_full() {
    assert_retention_makes_room("");
}

fn assert_retention_makes_room(earlier_retention: &str) {
    let dir = tempfile::tempdir().unwrap();
    let disk = SmallDisk::new(dir.path());
    write_history(&disk, earlier_retention).close().unwrap();
    // Without its status, as after a crash, the log cannot open unless it can begin a new part.
    fs::remove_file(dir.path().join(race_logfile::STATUS_NAME)).unwrap();
    disk.fill_up();
    assert_full(disk.options("").open(&dir).map(drop), libc::ENOSPC, "race");

    let logger = disk.options("retain-size=16KiB").open(&dir).unwrap();
    logger.append(EVENT, &numbered(1000)).unwrap();
    logger.close().unwrap();
    assert_suffix(dir.path(), 1001);
}

#[test]
fn retention_frees_a_full_disk_under_a_writer_that_is_waiting_for_room() {
    let dir = tempfile::tempdir().unwrap();
    let disk = SmallDisk::new(dir.path());
    disk.capacity_bytes.store(60_000, SeqCst);
    let logger = disk.options("retain-age=300ms").open(&dir).unwrap();
    for number in 0..1000 {
        eventually("there is room", || logger.append(EVENT, &numbered(number)).is_ok());
    }
    eventually("all is written", || logger.flush().is_ok());
    disk.capacity_bytes.store(u64::MAX, SeqCst);
    logger.append(EVENT, &numbered(1000)).unwrap();
    logger.close().unwrap();
    assert_suffix(dir.path(), 1001);
}

#[test]
fn retention_that_has_no_room_to_fold_frees_what_it_can_and_says_why_not_more() {
    let dir = tempfile::tempdir().unwrap();
    let disk = SmallDisk::new(dir.path());
    let logger = write_history(&disk, "retain-size=1GiB");
    record(&logger, 0..100);
    (0..200).for_each(|number| logger.append(EVENT, &numbered(number)).map(drop).unwrap());
    logger.close().unwrap();
    let first_key = Contents::of(&dir).entries[1000].offset.unwrap();

    // Whatever retention frees, somebody else takes.
    disk.capacity_bytes.store(0, SeqCst);
    let elsewhere = tempfile::tempdir().unwrap();
    let pairs = format!("retain-size=4KiB queue-dir={}", elsewhere.path().display());
    let error = disk.options(&pairs).open(&dir).err().unwrap();
    assert_eq!(error.kind(), ErrorKind::DiskFull);
    assert!(error.to_string().contains("keyed entries"), "{error}");
    assert_eq!(Log::open(&dir).unwrap().start().part, first_key.part - 1);
    assert!(!dir.path().join(race_logfile::part_name(first_key.part - 1)).exists());
    assert_state(dir.path(), 100);
}

#[track_caller]
fn assert_state(dir: &Path, count: u32) {
    let state = Contents::state(&Log::open(dir).unwrap(), At::End, &Filter::default()).unwrap();
    assert_eq!(
        (without_offsets(&state.entries), state.gaps),
        (state_after(&steps(0..count)), vec![])
    );
}

#[test]
fn retention_beside_a_writer_says_why_it_cannot_fold_and_folds_once_it_can() {
    let dir = tempfile::tempdir().unwrap();
    let is_full = Arc::new(std::sync::atomic::AtomicBool::new(false));
    let flag = Arc::clone(&is_full);
    let disk = HookedDisk::on_all(move |name, call| match call {
        Call::Write { .. } if name == "race.base.new" && flag.load(SeqCst) => {
            Err(io::Error::from_raw_os_error(libc::ENOSPC))
        }
        _ => Ok(()),
    });
    let pairs = format!("{SMALL_PARTS} retain-size=4KiB");
    let logger = options(&pairs).storage(disk).open(&dir).unwrap();
    is_full.store(true, SeqCst);
    record(&logger, 0..200);
    logger.flush().unwrap();
    let published = || Log::open(&dir).unwrap().summary(|_, _| ()).unwrap().retention_problem;
    eventually("retention complains", || logger.retention_problem().is_some());
    for problem in [logger.retention_problem().unwrap(), published().unwrap()] {
        assert!(problem.contains("race.base") && problem.contains("No space left"), "{problem}");
    }
    assert_eq!(without_offsets(&Contents::of(&dir).entries), steps(0..200));

    is_full.store(false, SeqCst);
    eventually("retention is content", || logger.retention_problem().is_none());
    assert_eq!(published(), None);
    assert!(Log::open(&dir).unwrap().has_expired_parts());
    assert_state(dir.path(), 200);
}
