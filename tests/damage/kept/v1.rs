//! `tests/logs/v1` holds every kind of entry and file of the format's first version, as a writer
//! left them when it died. Every release must open it, so it is never written again.

use std::{collections::BTreeSet, fs, path::Path};

use race_tests::{Contents, Owned, eventually};
use racelog::schema::{ByteOrder, Encoding, Field, Layout, Shape};
use racelog::{AppendError, At, Declaration, ErrorKind, Filter, Gap, GapCause, Item, Log};
use racelog::{Logger, Query, Time, Type};

use super::{Recovered, kept_dir};
use crate::specimen::*;

const POINT: Type = Type(3);
const CURSOR: &str = "billing";
/// Where the steps end that have expired, that precede the supplied snapshot, that are written, and
/// that were accepted.
const STAGES: [u32; 4] = [20, 40, 60, 70];

/// One of each encoding.
fn declarations() -> Vec<(Type, Declaration)> {
    let field = |name, shape: Shape, offset, count| Field::new(name, shape.times(count)).at(offset);
    let fields = vec![field("x", Shape::I32, 0, None), field("tag", Shape::Char, 4, Some(4))];
    let layout = Layout { size_bytes: 8, byte_order: ByteOrder::Little, fields };
    let encodings = [
        ("event", Encoding::Text),
        ("valve", Encoding::Bytes),
        ("point", Encoding::Struct(layout)),
        ("order", Encoding::Json),
        ("frame", Encoding::Packet { link_type: 1, snap_bytes: 96 }),
        ("line", Encoding::Message),
    ];
    let declare =
        |(kind, (name, encoding))| (Type(kind), Declaration::new(name, encoding).unwrap());
    (1..).zip(encodings).map(declare).collect()
}

/// One entry of each type from [`POINT`] on.
fn typed_entries() -> Vec<Owned> {
    let payloads: [&[u8]; 4] = [
        b"\xfe\xff\xff\xffwest",
        br#"{"lots":3}"#,
        b"\x40\0\0\0frame",
        b"\x01\0\0\0\x02\0\0\0\x04\0\x03\0netno route",
    ];
    let entry = |(kind, payload): (u32, &[u8])| Owned {
        kind: Type(kind),
        time: Time(STAGES[1].into()),
        payload: payload.into(),
        ..step(3)
    };
    (POINT.0..).zip(payloads).map(entry).collect()
}

/// The gaps that a sound log can record.
const RECORDED: [GapCause; 4] =
    [GapCause::Discarded, GapCause::Crash, GapCause::Expired, GapCause::TornTail];

fn write() -> Specimen {
    let [expired, cut, written, accepted] = STAGES;
    let specimen = Specimen::new(ONE_PART, |logger| {
        declarations().iter().for_each(|(kind, what)| logger.declare(*kind, what).unwrap());
        record(logger, 0..expired);
    });
    // A writer that finds no status begins a new part, so exactly the first one expires.
    fs::remove_file(specimen.path(race_logfile::STATUS_NAME)).unwrap();
    specimen.fold();
    // The next writer recovers this one's queue, into a part that bears its mark.
    let specimen = specimen.killed_writer(
        ONE_PART,
        |logger, _| record(logger, expired..expired + 3),
        |logger, _| record(logger, expired + 3..expired + 6),
    );

    let write = |logger: &Logger, dir: &Path| {
        record(logger, expired + 6..cut);
        logger.snapshot_with(&[EVENT]).unwrap().remove(0).supply(b"tally").unwrap();
        logger.sync().unwrap();
        let log = Log::open(dir).unwrap();
        log.cursor(CURSOR).unwrap().commit(log.end()).unwrap();
        for entry in typed_entries() {
            logger.entry(entry.kind).time(entry.time).dump(entry.payload).unwrap();
        }
        for cause in RECORDED {
            let times = Some((Time(41), Time(42)));
            logger.record_gap(&Gap { entries: Some(2), times, ..Gap::new(cause) }).unwrap();
        }
        record(logger, cut..cut + 1);
        drop(logger.snapshot_with(&[EVENT]).unwrap());
        eventually("the snapshot is given up", || logger.snapshot_progress().settled == 2);
        record(logger, cut + 1..written);
        logger.sync().unwrap();
    };
    let queue = |logger: &Logger, _: &Path| {
        record(logger, written..written + 5);
        drop(logger.entry(EVENT).claim(8).unwrap());
        logger.entry(EVENT).time(Time(65)).dump(b"lost".to_vec()).unwrap();
        record(logger, written + 5..accepted);
        // This claim takes the queue past the level at which it discards.
        let claim = logger.entry(EVENT).claim(1500).unwrap();
        let too_much = logger.entry(EVENT).time(Time(70)).discardable().copy(&[0; 1900]);
        assert_eq!(too_much, Err(AppendError::Discarded));
        drop(claim);
    };
    let killed = specimen.killed_writer("queue-size=4KiB", write, queue);
    killed.reboot();
    killed
}

/// Checks all that the log holds, when its last step is the one before `end`.
pub fn assert_contents(log: &Log, end: u32) {
    let [expired, cut, ..] = STAGES;
    let read = Contents::read(log, &Query::default());
    let after_cut = [typed_entries(), steps(cut..end)].concat();
    assert_eq!(without_offsets(&read.entries), [steps(expired..cut), after_cut.clone()].concat());

    let gaps: Vec<_> = read.gaps.iter().map(|gap| (gap.cause, gap.entries, gap.times)).collect();
    let between = |first, last| Some((Time(first), Time(last)));
    let mut expected = vec![(GapCause::Expired, None, between(0, 19))];
    expected.extend(RECORDED.map(|cause| (cause, Some(2), between(41, 42))));
    expected.push((GapCause::Crash, Some(1), between(65, 65)));
    expected.push((GapCause::Discarded, Some(1), between(70, 70)));
    expected.push((GapCause::Crash, None, None));
    assert_eq!(gaps, expected);

    let mut declared = log.declarations().unwrap();
    declared.sort_by_key(|&(kind, _)| kind);
    assert_eq!(declared, declarations());
    let mut reader = log.read(&Query::default()).unwrap();
    while let Some(item) = reader.next().unwrap() {
        if let Item::Entry(entry) = item {
            assert!(entry.declaration().unwrap().read(entry.payload()).is_some(), "{entry:?}");
        }
    }

    let state_at = |time| Contents::state(log, At::Time(Time(time)), &Filter::default());
    for last in expired - 1..end {
        let state = state_at(last.into()).unwrap();
        assert_eq!(without_offsets(&state.entries), state_after(&steps(0..last + 1)));
        assert_eq!(state.gaps, []);
    }
    assert_eq!(state_at(18).unwrap_err().kind(), ErrorKind::Expired);

    let mut recovered = Recovered::default();
    log.recover(&mut recovered).unwrap();
    assert_eq!(recovered.supplied, [(EVENT, b"tally".into())]);
    assert_eq!(recovered.entries, [state_after(&steps(0..cut)), after_cut.clone()].concat());

    let from = log.summary(|_, _| ()).unwrap().cursors[0].position;
    let rest = Contents::read(log, &Query { from, ..Query::default() });
    assert_eq!(without_offsets(&rest.entries), after_cut);

    let verdict = log.verify(|_, _| ()).unwrap();
    assert_eq!(verdict.damage, [""; 0]);
    assert!(!verdict.notes.iter().any(|note| note.contains("race.")), "{verdict:?}");
}

fn assert_opens(dir: &Path) {
    let [.., written, accepted] = STAGES;
    let (before, log) = (files(dir), Log::open(dir).unwrap());
    assert_contents(&log, accepted);
    let summary = log.summary(|_, _| ()).unwrap();
    assert_eq!(summary.queued_entries, u64::from(accepted - written));
    assert_eq!(summary.last_snapshot.unwrap().missing, [EVENT]);
    assert!(files(dir) == before);

    let copy = Specimen::copy_of(dir);
    let kinds: BTreeSet<_> = copy.places().iter().map(|place| place.kind).collect();
    assert!((Type::GAP.0..=Type::SUPPLIED_SNAPSHOT.0).all(|kind| kinds.contains(&Type(kind))));
    assert_eq!(copy.log().cursor(CURSOR).unwrap().position(), summary.cursors[0].position);
    let logger = copy.open(SMALL_PARTS);
    assert_eq!(logger.opening().recovered_entries, summary.queued_entries);
    record(&logger, accepted..100);
    logger.close().unwrap();
    assert_contents(&copy.log(), 100);
}

#[test]
fn the_kept_log_is_read_whole_and_a_copy_is_recovered_and_written() {
    assert_opens(&kept_dir("v1"));
}

#[test]
fn a_log_written_today_in_the_same_way_holds_the_same() {
    assert_opens(write().dir());
}
