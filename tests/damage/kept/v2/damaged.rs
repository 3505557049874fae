//! `damaged`: a log that has met every kind of loss. `recovering`: one whose recovery was killed.

use std::{fs, path::Path};

use race_logfile::layout::packing_name;
use race_logfile::{Condition, Note, StatusFile};
use race_tests::Contents;
use racelog::GapCause::{self, *};
use racelog::{Query, Time};

use super::rows::*;
use super::stages::*;
use crate::specimen::{QUEUE, Specimen, VALVE, flip, overwrite, size_of};

const PROBLEM: &str = "more than retain-size is kept";
/// A directory that a restart has emptied.
const QUEUE_PATH: &str = "/nonexistent/race.queue";

fn recorded(causes: &[GapCause]) -> Vec<Row> {
    causes.iter().map(|&cause| Row::gap(cause, Some(2), Some((1, 2)))).collect()
}

fn expired() -> Vec<Row> {
    [steps(0..5), recorded(&[Copied, Absent]), steps(5..10)].concat()
}

fn last_written() -> Vec<Row> {
    let causes = [Discarded, Crash, Expired, TornTail, Copied, LostChanges, Absent];
    [recorded(&causes), steps(40..45)].concat()
}

/// A power cut tears step 18, and spares a later part and a cursor.
fn cut_power(log: &mut Specimen) {
    let logger = log.open(&format!("{TIMELESS} part-soft-limit=1KiB part-hard-limit=1KiB"));
    append(&logger, &[steps(10..20), steps(100..120)].concat());
    logger.close().unwrap();
    let torn = log.read().entries[8].offset.unwrap();
    log.commit_cursor("billing");
    log.flip(torn);
    log.edit_status(|it| (it.written, it.durable, it.condition) = (torn, torn, Condition::UNCLEAN));
    *log = log.copy();
}

/// A kill takes a put from among other entries, and damage takes step 33 from the queue.
fn kill(log: &Specimen) -> Specimen {
    let writer = DoomedWriter::open(log);
    let _hold = writer.hold_at(&steps(30..31)[0]);
    writer.logger.entry(VALVE).key(b"lost").time(Time(31)).dump(b"lost".to_vec()).unwrap();
    append(&writer.logger, &steps(32..35));
    let killed = log.copy();
    let queue = fs::read(killed.path(QUEUE)).unwrap();
    flip(&killed.path(QUEUE), queue.windows(7).position(|it| it == b"step 33").unwrap() as u64);
    killed.disguise_boot();
    killed
}

pub fn write() -> Specimen {
    let mut log = Specimen::empty();
    log.add(&expired());
    log.fold();
    cut_power(&mut log);
    let log = kill(&log);
    log.add(&last_written());

    // The last writer had its queue elsewhere, and died in a write to blocks that it had zeroed.
    let (part, status) = (log.part(log.log().end().part), status_file(log.dir()));
    overwrite(&part, size_of(&part), &[&[48, 0, 0, 0, 1][..], &[0; 123]].concat());
    log.edit_status(|status| status.condition = Condition::UNCLEAN);
    status.set_note(Note::QueuePath, QUEUE_PATH.as_bytes()).unwrap();
    status.set_note(Note::Retention, PROBLEM.as_bytes()).unwrap();
    fs::write(log.path(&packing_name(log.log().start().part + 1)), [0; 96]).unwrap();
    log
}

pub fn check(dir: &Path) {
    let tail = || vec![Row::lost_tail()];
    let after_power_cut = [
        tail(),
        steps(30..31),
        vec![Row::gap(LostChanges, Some(1), Some((31, 31)))],
        steps(32..33),
        vec![Row::gap(Damaged, None, None)],
        steps(34..35),
        tail(),
        last_written(),
        tail(),
    ]
    .concat();
    let retained = [steps(10..18), after_power_cut.clone()].concat();
    let log =
        assert_rows(dir, &[vec![Row::gap(Expired, None, Some((0, 9)))], retained.clone()].concat());
    let doubts = [Damaged, Absent, LostChanges, LostChanges, Absent];
    assert_states(&log, &[expired(), retained].concat(), 9..45, &doubts);
    let taken_back = vec![Row::gap(TornTail, None, None)];
    assert_same(&read_from_cursor(&log, "billing"), &[taken_back, after_power_cut].concat());

    assert_eq!(log.summary(|_, _| ()).unwrap().retention_problem.unwrap(), PROBLEM);
    let status = StatusFile::open(survey(dir).dir()).unwrap().unwrap();
    assert_eq!(status.note(Note::QueuePath).unwrap(), QUEUE_PATH.as_bytes());
}

pub fn write_recovering() -> Specimen {
    let log = Specimen::empty();
    let writer = DoomedWriter::open(&log);
    append(&writer.logger, &steps(0..10));
    let _hold = writer.hold_at(&steps(10..11)[0]);
    append(&writer.logger, &steps(11..50));
    let killed = log.copy();
    killed.reboot();

    // Of the parts that a recovery writes, only the first had got its name.
    let recovered = killed.copy();
    recovered.open(&format!("{TIMELESS} part-hard-limit=1KiB")).close().unwrap();
    let first = survey(recovered.dir()).parts()[1];
    fs::copy(recovered.part(first), killed.part(first)).unwrap();
    killed.edit_status(|status| status.reserved_part = first);
    killed
}

pub fn check_recovering(dir: &Path) {
    let log = assert_rows(dir, &[steps(0..50), vec![Row::lost_tail()]].concat());
    assert_states(&log, &steps(0..50), 0..50, &[]);
    let entries = Contents::read(&log, &Query::default()).entries;
    assert!(entries[10].offset.is_some() && entries[49].offset.is_none());
}
