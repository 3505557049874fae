//! Followers and cursors.

use std::{fs, io, path::Path, thread, time::Duration};

use race_logfile::{Condition, Status, StatusFile, part_name};
use race_tests::{Call, Contents, HookedDisk, options};
use racelog::{ErrorKind, Gap, GapCause, Item, Log, Offset, Query, Reach, Reader, Time, Type};
use tempfile::TempDir;

use crate::files::logfile;
use crate::history::Answer;
use crate::retention::{fill_parts, open};

const EVENT: Type = Type(1);
const PATIENCE: Duration = Duration::from_secs(60);

fn follower(dir: &TempDir, query: Query) -> Reader {
    Log::open(dir).unwrap().read(&Query { reach: Reach::Written, ..query }).unwrap()
}

fn resume(dir: &TempDir, from: Option<Offset>) -> Reader {
    follower(dir, Query { from, ..Query::default() })
}

/// All that is written and has not been read yet.
fn catch_up(reader: &mut Reader) -> Answer {
    reader.wait(Duration::ZERO).unwrap();
    Answer::of_reader(reader)
}

fn causes(answer: &Answer) -> Vec<GapCause> {
    answer.gaps.iter().map(|gap| gap.cause).collect()
}

#[test]
fn a_follower_gets_each_entry_once_across_part_switches_and_restarts() {
    let dir = TempDir::new().unwrap();
    drop(open(&dir, ""));
    let texts: Vec<_> = (0..3000).map(|number| format!("entry {number}")).collect();
    let durable = Query { reach: Reach::Durable, ..Query::default() };
    let readers = [
        resume(&dir, None),
        follower(&dir, Query { since: Some(Time(0)), ..Query::default() }),
        Log::open(&dir).unwrap().read(&durable).unwrap(),
    ];
    thread::scope(|scope| {
        for mut reader in readers {
            let texts = &texts;
            scope.spawn(move || {
                let mut answer = Answer::default();
                while answer.entries.len() < texts.len() {
                    assert!(reader.wait(PATIENCE).unwrap(), "a follower slept through a write");
                    reader.feed(&mut answer).unwrap();
                }
                assert_eq!(answer.texts(), *texts);
                assert_eq!(answer.gaps, []);
            });
        }
        for run in texts.chunks(1000) {
            let logger = open(&dir, "");
            for burst in run.chunks(37) {
                for text in burst {
                    logger.append(EVENT, text.as_bytes()).unwrap();
                }
                logger.flush().unwrap();
            }
        }
    });
    assert!(logfile(&dir).parts().len() > 10);
}

#[test]
fn a_follower_of_the_durable_log_gets_nothing_before_the_sync() {
    let dir = TempDir::new().unwrap();
    let logger = open(&dir, "sync-interval=1d");
    logger.append(EVENT, b"entry").unwrap();
    logger.flush().unwrap();
    let query = Query { reach: Reach::Durable, ..Query::default() };
    let mut reader = Log::open(&dir).unwrap().read(&query).unwrap();
    assert_eq!(catch_up(&mut reader), Answer::default());
    assert!(!reader.wait(Duration::from_millis(10)).unwrap());
    logger.sync().unwrap();
    assert_eq!(catch_up(&mut reader).texts(), ["entry"]);
}

#[test]
fn a_cursor_resumes_after_any_entry_without_loss_or_repeat() {
    let dir = TempDir::new().unwrap();
    let logger = open(&dir, "");
    let mut consumed = Contents::default();
    for round in 0..60_u8 {
        logger.append(EVENT, &[round; 500]).unwrap();
        logger.flush().unwrap();
        let mut cursor = Log::open(&dir).unwrap().cursor("shipper").unwrap();
        assert_eq!(cursor.position().is_some(), round > 0);
        let mut reader = resume(&dir, cursor.position());
        // Sometimes it stops at an entry with more to come, and sometimes at the very end.
        for _ in 0..[0, 1, 0, 1, 9][usize::from(round % 5)] {
            reader.next().unwrap().into_iter().for_each(|item| consumed.add(item));
        }
        cursor.commit(reader.position()).unwrap();
    }
    assert_eq!(consumed, Contents::of(&dir));
    assert!(logfile(&dir).parts().len() > 5);
}

#[test]
fn a_cursor_has_one_holder_and_belongs_to_one_log() {
    let (dir, other) = (TempDir::new().unwrap(), TempDir::new().unwrap());
    drop((open(&dir, ""), open(&other, "")));
    let log = Log::open(&dir).unwrap();
    let refusal = |log: &Log, name| log.cursor(name).err().map(|error| error.kind());
    let mut cursor = log.cursor("shipper").unwrap();
    cursor.commit(log.end()).unwrap();
    assert_eq!(refusal(&log, "shipper"), Some(ErrorKind::Locked));
    assert_eq!(refusal(&log, "another"), None);
    assert_eq!(refusal(&log, "../race.status"), Some(ErrorKind::InvalidArgument));
    drop(cursor);
    assert_eq!(refusal(&log, "shipper"), None);

    fs::rename(dir.path().join("cursors"), other.path().join("cursors")).unwrap();
    assert_eq!(refusal(&Log::open(&other).unwrap(), "shipper"), Some(ErrorKind::Damaged));
}

/// The files of `dir` that are deleted, and that this process still has open or mapped.
fn deleted_but_held(dir: &Path) -> Vec<String> {
    let descriptors = fs::read_dir("/proc/self/fd").unwrap().flatten();
    let open = descriptors.flat_map(|link| fs::read_link(link.path()));
    let maps = fs::read_to_string("/proc/self/maps").unwrap();
    let held = open.map(|path| path.display().to_string()).chain(maps.lines().map(String::from));
    held.filter(|line| line.contains(dir.to_str().unwrap()) && line.ends_with("(deleted)"))
        .collect()
}

#[test]
fn a_follower_that_retention_overtakes_gets_a_gap_and_keeps_no_deleted_file_open() {
    for since in [None, Some(Time(0))] {
        let dir = TempDir::new().unwrap();
        let logger = open(&dir, "retain-size=24KiB");
        logger.append(EVENT, b"read in time").unwrap();
        logger.flush().unwrap();
        let mut reader = follower(&dir, Query { since, ..Query::default() });
        assert_eq!(Answer::of_reader(&mut reader).texts(), ["read in time"]);
        let from = reader.position();

        // So many that the index is replaced too.
        fill_parts(&logger, 100);
        drop(logger);
        assert_ne!(deleted_but_held(dir.path()), [""; 0], "the follower has not looked yet");

        let (answer, log) = (catch_up(&mut reader), Log::open(&dir).unwrap());
        let gap = Gap::between(GapCause::Expired, from, log.start());
        assert!(
            matches!(answer.gaps[..], [met] if Gap { times: None, ..met } == gap),
            "{answer:?}"
        );
        assert_eq!(answer.entries, Answer::of_reader(&mut resume(&dir, None)).entries);
        assert_eq!(answer, Answer::of_reader(&mut resume(&dir, Some(from))), "as for a cursor");
        assert!(!reader.wait(Duration::ZERO).unwrap());
        assert_eq!(deleted_but_held(dir.path()), [""; 0]);
    }
}

#[test]
fn a_follower_beside_retention_accounts_for_every_entry() {
    const COUNT: u32 = 20_000;
    let dir = TempDir::new().unwrap();
    let logger = open(&dir, "retain-size=1");
    let mut reader = resume(&dir, None);
    let writer = thread::spawn(move || {
        for number in 0..COUNT {
            logger.put(EVENT, b"key", &number.to_le_bytes()).unwrap();
        }
        logger.close().unwrap();
    });
    let (mut next, mut is_after_gap, mut is_last_round) = (0, false, false);
    while !is_last_round {
        is_last_round = writer.is_finished();
        reader.wait(Duration::from_millis(10)).unwrap();
        while let Some(item) = reader.next().unwrap() {
            match item {
                Item::Gap(gap) => {
                    assert_eq!(gap.cause, GapCause::Expired, "{gap}");
                    is_after_gap = true;
                }
                Item::Entry(entry) => {
                    let number = u32::from_le_bytes(entry.payload().try_into().unwrap());
                    assert!(number == next || is_after_gap && number > next, "{next}, {number}");
                    (next, is_after_gap) = (number + 1, false);
                }
            }
        }
    }
    writer.join().unwrap();
    assert!(next == COUNT || is_after_gap);
}

/// Leaves the log as a power cut would that took back all from `durable` on.
fn cut_power(dir: &TempDir, durable: Offset) {
    let log = logfile(dir);
    for &part in log.parts().iter().filter(|&&part| part > durable.part) {
        log.dir().remove(&part_name(part)).unwrap();
    }
    let last = log.dir().open_to_write(&part_name(durable.part)).unwrap().unwrap();
    last.resize(u64::from(durable.byte) + 10).unwrap();
    let status = Status { durable, condition: Condition::UNCLEAN, ..*log.status().unwrap() };
    StatusFile::open_to_write(log.dir()).unwrap().write(&status).unwrap();
}

#[test]
fn a_cursor_past_a_torn_tail_gets_one_gap_and_then_the_new_entries() {
    for lost_parts in [0, 2] {
        let dir = TempDir::new().unwrap();
        open(&dir, "").append(EVENT, b"durable").unwrap();
        let durable = Log::open(&dir).unwrap().end();
        let logger = open(&dir, "");
        fill_parts(&logger, lost_parts);
        logger.append(EVENT, b"taken back").unwrap();
        logger.close().unwrap();
        let committed = Log::open(&dir).unwrap().end();
        cut_power(&dir, durable);

        let torn = [Gap::between(GapCause::TornTail, durable, committed)];
        let mut early = resume(&dir, Some(committed));
        assert_eq!(Answer::of_reader(&mut early).gaps, torn);

        open(&dir, "").append(EVENT, b"after the cut").unwrap();
        let late = Answer::of_reader(&mut resume(&dir, Some(committed)));
        assert_eq!((late.texts(), late.gaps[0]), (vec!["after the cut"], torn[0]));
        // The cut took the queue too, and the next writer says so.
        assert_eq!(causes(&late), [GapCause::TornTail, GapCause::Crash]);
        let followed = catch_up(&mut early);
        assert_eq!((followed.texts(), causes(&followed)), (late.texts(), vec![GapCause::Crash]));
    }
}

#[test]
fn a_follower_in_a_torn_tail_that_waits_before_it_reads_gets_each_entry_once() {
    let dir = TempDir::new().unwrap();
    open(&dir, "").append(EVENT, b"durable").unwrap();
    let durable = Log::open(&dir).unwrap().end();
    open(&dir, "").append(EVENT, b"taken back").unwrap();
    let committed = Log::open(&dir).unwrap().end();
    cut_power(&dir, durable);

    let mut follower = resume(&dir, Some(committed));
    open(&dir, "").append(EVENT, b"after the cut").unwrap();
    let answers = [(); 3].map(|()| {
        follower.wait(Duration::ZERO).unwrap();
        Answer::of_reader(&mut follower)
    });
    assert_eq!(answers.iter().flat_map(Answer::texts).collect::<Vec<_>>(), ["after the cut"]);
    let gaps: Vec<_> = answers.iter().flat_map(causes).collect();
    assert_eq!(gaps, [GapCause::TornTail, GapCause::Crash]);
}

#[test]
fn a_follower_meets_a_dead_writers_last_entries_once_they_are_recovered() {
    let dir = TempDir::new().unwrap();
    let broken = HookedDisk::on_parts(|call| match call {
        Call::Write { position: 1.., .. } => Err(io::Error::from_raw_os_error(libc::EIO)),
        _ => Ok(()),
    });
    let logger = options("queue-size=4KiB").storage(broken).open(&dir).unwrap();
    logger.append(EVENT, b"queued").unwrap();
    logger.close().unwrap_err();

    let mut reader = resume(&dir, None);
    assert_eq!(catch_up(&mut reader), Answer::default());
    let mut one_shot = Log::open(&dir).unwrap().read(&Query::default()).unwrap();
    assert_eq!(Answer::of_reader(&mut one_shot).texts(), ["queued"]);
    assert_eq!(one_shot.wait(Duration::ZERO).unwrap_err().kind(), ErrorKind::InvalidArgument);

    drop(open(&dir, ""));
    let answer = catch_up(&mut reader);
    assert_eq!((answer.texts(), causes(&answer)), (vec!["queued"], vec![]));
}
