//! `killed`: a base, snapshots, timelines and cursors, as a writer left them with a full queue.

use std::{path::Path, thread};

use race_logfile::{Ancestry, Directory, PageCache};
use race_tests::{Contents, eventually};
use racelog::mirror::{MirrorSource, MirrorTarget};
use racelog::schema::{Encoding, Syntax};
use racelog::{AppendError, At, Batch, ErrorKind, Filter, GapCause, Log, Logger, Query};
use racelog::{Offset, Time, Type};

use super::rows::*;
use super::stages::*;
use super::{census, encodings::statement};
use crate::kept::Recovered;
use crate::specimen::{BOOT_TIMES, EVENT, QUEUE, Specimen, edit_header, state_after};

/// In the year 2255.
const FUTURE: i64 = 9_000_000_000_000_000_000;
const FORECAST: Type = Type(3);

/// No retained part declares this type.
fn forecast(time: i64, key: &str, payload: &str) -> Row {
    Row::new(FORECAST, time, payload).keyed(key).declared(&declaration("forecast", Encoding::Text))
}

/// What has expired, before the cursor `pager` and after it. Of the four versions of `rain`, the
/// base keeps two and a stub.
fn expired() -> [Vec<Row>; 2] {
    let before = [steps(0..190), vec![forecast(190, "wind", "calm")]].concat();
    let mut after = vec![forecast(191, "wind", ""), Row::gap(GapCause::Crash, Some(1), None)];
    after.extend((0..4).map(|hour| forecast(FUTURE + hour, "rain", &format!("hour {hour}"))));
    [before, [after, steps(190..200)].concat()]
}

/// A part that is large enough to stay, and changes few keys.
fn retained() -> Vec<Row> {
    [vec![Row::new(Type(4), 200, [b'.'; 2000])], steps(200..202)].concat()
}

/// What the last writer wrote, up to the cut of its supplied snapshot and after it.
fn written() -> [Vec<Row>; 2] {
    [[steps(202..205), batch(205..210)].concat(), steps(210..230)]
}

/// What it left in its queue, before a Dumpable and after it.
fn queued() -> [Vec<Row>; 2] {
    let statement = statement(Syntax::Fmt, "last words", None, &[]);
    [[steps(230..237), batch(237..240)].concat(), vec![statement, forecast(241, "sun", "none")]]
}

fn write_base() -> Specimen {
    let (log, [before, after]) = (Specimen::empty(), expired());
    log.add(&before);
    log.commit_cursor("pager");
    log.add(&after);
    log.end_part();
    log.add(&retained());
    log.end_part();
    let logger = log.open(&format!("{TIMELESS} retain-size=8KiB"));
    eventually("the first part has expired", || log.log().has_expired_parts());
    logger.close().unwrap();

    // As if so many writers had opened the log.
    let (survey, status) = (survey(log.dir()), status_file(log.dir()));
    let mut ancestry = survey.ancestry().clone();
    (0..Ancestry::IN_STATUS).for_each(|_| _ = ancestry.begin(survey.end()).unwrap());
    ancestry.save_older(survey.dir(), survey.id()).unwrap();
    status.set_ancestry(&ancestry).unwrap();
    log
}

fn write_snapshots(log: &Specimen, logger: &Logger) {
    let [before, after] = written();
    let promise = || logger.snapshot_with(&[EVENT]).unwrap().remove(0);
    let overtaken = promise();
    append(logger, &before);
    promise().supply(b"tally").unwrap();
    logger.flush().unwrap();
    overtaken.supply(b"older").unwrap();
    logger.sync().unwrap();

    let mut cursor = log.log().cursor("billing").unwrap();
    cursor.skip(Offset::new(log.log().end().part, 64)..log.log().end());
    cursor.commit(log.log().end()).unwrap();
    // Each snapshot stacks a run on the others, and ends a block of the index.
    for row in after.chunks(1) {
        append(logger, row);
        logger.snapshot().and_then(|()| logger.flush()).unwrap();
    }
    drop(promise());
    eventually("the last snapshot is given up", || logger.snapshot_progress().settled == 23);
    logger.sync().unwrap();
    let source = MirrorSource { cursor: Some("vault".into()), ..MirrorSource::new(log.dir()) };
    run_mirror(&source, &MirrorTarget::new(Specimen::empty().dir())).unwrap();
}

pub fn write() -> Specimen {
    let log = write_base();
    let writer = DoomedWriter::open(&log);
    let (logger, [before, after]) = (&writer.logger, queued());
    write_snapshots(&log, logger);
    logger.set_levels("warning,net=debug").unwrap();

    // Abandoned claims move the tail on, so that the second entry lies across the ring's end.
    let mut tail = logger.commit(&mut Batch::new()).unwrap().to_bits();
    while !(tail + 64).is_multiple_of(QUEUE_BYTES) {
        drop(logger.entry(EVENT).claim(0).unwrap());
        tail += 24;
    }
    let killed = thread::scope(|scope| {
        let _hold = writer.hold_at(&before[0]);
        append(logger, &before[1..]);
        drop(logger.entry(EVENT).claim(8).unwrap());
        logger.snapshot().unwrap();
        logger.entry(EVENT).time(Time(240)).dump(b"lost".to_vec()).unwrap();
        append(logger, &after);
        // Neither this append nor the claim has returned, so neither was accepted.
        scope.spawn(|| logger.append(EVENT, &[0; 3000]).unwrap());
        eventually("the large copy has its place", || census::has(log.dir(), census::LARGE_COPY));
        let _open = logger.entry(EVENT).claim(1000).unwrap();
        let too_much = logger.entry(EVENT).time(Time(242)).discardable().copy(&[0; 1900]);
        assert_eq!(too_much, Err(AppendError::Discarded));
        log.copy()
    });
    killed.reboot();
    killed
}

pub fn check(dir: &Path) {
    let ([expired_before, expired_after], [before_cut, after_cut]) = (expired(), written());
    let [before, after] = queued();
    let lost = |cause, time| vec![Row::gap(cause, Some(1), Some((time, time)))];
    let queue =
        [before, lost(GapCause::Crash, 240), after, lost(GapCause::Discarded, 242)].concat();
    let expiry = vec![Row::gap(GapCause::Expired, None, Some((0, FUTURE + 3)))];
    let whole = [expiry, retained(), before_cut.clone(), after_cut.clone(), queue.clone()].concat();
    let log = assert_rows(dir, &[whole.clone(), vec![Row::lost_tail()]].concat());
    assert_eq!(log.queued_entries(), 12);
    assert_whole_in_its_own_boot(dir, &whole);

    let until_cut =
        [expired_before.clone(), expired_after.clone(), retained(), before_cut].concat();
    let history = [until_cut.clone(), after_cut.clone(), queue.clone()].concat();
    assert_states(&log, &history, 199..243, &[]);
    let state_at = |time| Contents::state(&log, At::Time(Time(time)), &Filter::default());
    assert_eq!(state_at(198).unwrap_err().kind(), ErrorKind::Expired);
    let rain = |time| state(&log, At::Time(Time(time)), Some("rain".into()));
    assert_eq!(rain(FUTURE), (entries(&expired_after[2..3]), vec![]));
    assert_eq!(rain(FUTURE + 1), (vec![], vec![GapCause::Thinned]));

    let mut recovered = Recovered::default();
    log.recover(&mut recovered).unwrap();
    assert_eq!(recovered.supplied, [(EVENT, b"tally".into())]);
    let replayed = [after_cut, queue.clone(), vec![Row::lost_tail()]].concat();
    assert_eq!(recovered.entries, [state_after(&entries(&until_cut)), entries(&replayed)].concat());
    assert_eq!(log.summary(|_, _| ()).unwrap().last_snapshot.unwrap().missing, [EVENT]);

    assert_same(&read_from_cursor(&log, "billing"), &replayed);
    assert_same(&read_from_cursor(&log, "vault"), &[queue, vec![Row::lost_tail()]].concat());
    assert_pager_catches_up(&log, &expired_before, &expired_after);
    assert_cursors_keep_their_roles(dir);
    assert_eq!(survey(dir).ancestry().encode().len() / 16, Ancestry::IN_STATUS + 5);
}

/// Where the queue is the writer's own file in the writer's own boot, it lacks nothing.
fn assert_whole_in_its_own_boot(dir: &Path, rows: &[Row]) {
    let log = Specimen::copy_of(dir).copy();
    let PageCache { boot_id, booted, noted, .. } = Directory::on_disk(dir).unwrap().page_cache();
    edit_header(&log.path(QUEUE), |header| {
        header[40..48].copy_from_slice(&boot_id.to_le_bytes());
        header[BOOT_TIMES]
            .copy_from_slice([booted.0, noted.0].map(i64::to_le_bytes).as_flattened());
        // The device is unknown.
        header[88..104].fill(0);
    });
    assert_same(&read(&log.log(), &Query::default()), rows);
    log.disguise_boot();
    assert_same(&read(&log.log(), &Query::default()), &[rows, &[Row::lost_tail()]].concat());
}

/// The base has kept the deletes that the slowest cursor has not passed.
fn assert_pager_catches_up(log: &Log, passed: &[Row], missed: &[Row]) {
    let pager = log.cursors().unwrap().into_iter().find(|cursor| cursor.name == "pager").unwrap();
    assert_eq!(pager.missed.unwrap().cause, GapCause::Expired);
    let mut changes = log.expired_changes(pager.position.unwrap()..log.start()).unwrap();
    assert!(changes.has_all_deletes());
    let mut seen = Contents { entries: entries(passed), gaps: vec![] };
    while let Some(item) = changes.next().unwrap() {
        seen.add(item);
    }
    assert_eq!(state_after(&seen.entries), state_after(&entries(&[passed, missed].concat())));
}

/// A mirror takes only a mirror's cursor, and copies only those of consumers.
fn assert_cursors_keep_their_roles(dir: &Path) {
    let (log, mirror) = (Specimen::copy_of(dir), Specimen::empty());
    let run = |name: &str| {
        let source = MirrorSource { cursor: Some(name.into()), ..MirrorSource::new(log.dir()) };
        run_mirror(&source, &MirrorTarget::new(mirror.dir())).map_err(|error| error.kind())
    };
    assert_eq!([run("billing"), run("vault")], [Err(ErrorKind::InvalidArgument), Ok(())]);
    let copied = mirror.log().cursors().unwrap().into_iter().map(|cursor| cursor.name);
    assert_eq!(Vec::from_iter(copied), ["billing", "pager"]);
}
