//! Logs that come from other logs: `mirror`, `loose`, `window`, `found` and `upgraded`.

use std::{fs, path::Path};

use race_logfile::base::Base;
use race_tests::{Contents, pack};
use racelog::mirror::{MirrorSource, MirrorTarget};
use racelog::{At, Edges, Entry, ErrorKind, Filter, Gap, GapCause, Log, Query, Semantic, Time};

use super::rows::*;
use super::stages::*;
use crate::kept::{kept_dir, v1};
use crate::specimen::{self, EVENT, Specimen, VALVE, state_after};

/// It was promoted and has set its own entries aside, and its source's retention has overtaken it.
pub fn write_mirror() -> Specimen {
    let (source, mirror) = (Specimen::empty(), Specimen::empty());
    let target = MirrorTarget { set_aside: true, ..MirrorTarget::new(mirror.dir()) };
    let run = || run_mirror(&MirrorSource::new(source.dir()), &target).unwrap();
    source.add(&steps(0..20));
    source.fold();
    source.add(&steps(20..30));
    run();
    mirror.commit_cursor("local");
    mirror.add(&steps(90..93));
    source.add(&steps(30..40));
    source.fold();
    source.add(&steps(40..45));
    source.commit_cursor("billing");
    let logger = source.open(TIMELESS);
    append(&logger, &steps(45..50));
    logger.sync().unwrap();
    run();
    mirror
}

pub fn check_mirror(dir: &Path) {
    let expiry = || vec![Row::gap(GapCause::Expired, None, Some((0, 39)))];
    let log = assert_rows(dir, &[expiry(), steps(20..30), expiry(), steps(40..50)].concat());
    assert!(log.summary(|_, _| ()).unwrap().is_mirror);
    assert_states(&log, &steps(0..50), 39..50, &[]);
    let step_25 = Contents::of(dir).entries[5].offset.unwrap();
    let from_earlier_base = state_after(&specimen::steps(0..26));
    assert_eq!(state(&log, At::Offset(step_25), None), (from_earlier_base, vec![]));

    let mut paths = fs::read_dir(dir).unwrap().map(|item| item.unwrap().path());
    let aside = paths.find(|path| path.file_name().unwrap().to_str().unwrap().starts_with("fork-"));
    assert_rows(&aside.unwrap(), &steps(90..93));

    // A cursor that was copied follows its original. One that was handed over needs none.
    assert_same(&read_from_cursor(&log, "local"), &[expiry(), steps(40..50)].concat());
    assert_same(&read_from_cursor(&log, "billing"), &steps(45..50));
    let (source, mirror) = (Specimen::copy_of(dir), Specimen::copy_of(dir));
    source.commit_cursor("billing");
    source.log().remove_cursor("local").unwrap();
    run_mirror(&MirrorSource::new(source.dir()), &MirrorTarget::new(mirror.dir())).unwrap();
    assert_same(&read_from_cursor(&mirror.log(), "billing"), &[]);
    assert_eq!(mirror.log().cursors().unwrap().len(), 2);
}

/// A writer has gone on from a log's second part alone. Its cursor was never committed.
pub fn write_loose() -> Specimen {
    let (original, loose) = (Specimen::empty(), Specimen::empty());
    original.add(&steps(0..10));
    original.end_part();
    original.add(&steps(10..20));
    let last = original.log().end().part;
    fs::copy(original.part(last), loose.part(last)).unwrap();
    loose.add(&steps(20..25));
    drop(loose.log().cursor("idle").unwrap());
    loose
}

pub fn check_loose(dir: &Path) {
    let log =
        assert_rows(dir, &[vec![Row::gap(GapCause::Absent, None, None)], steps(10..25)].concat());
    assert_states(&log, &steps(10..25), 10..25, &[GapCause::Absent]);
    let cursors = log.cursors().unwrap().into_iter().map(|cursor| (cursor.name, cursor.position));
    assert_eq!(Vec::from_iter(cursors), [("idle".into(), None)]);
}

/// The steps of `key 1` that are in the state at the time 9, and those from then to 29.
fn window_rows() -> Vec<Row> {
    [8, 22, 29].into_iter().flat_map(|number| steps(number..number + 1)).collect()
}

fn window_filter() -> Filter {
    Filter { types: vec![VALVE], key: Some("key 1".into()) }
}

fn write_with_edges(edges: &Edges) -> Specimen {
    Specimen::new(TIMELESS, |logger| {
        logger.record_edges(edges).unwrap();
        append(logger, &window_rows());
    })
}

pub fn write_window() -> Specimen {
    let original = Specimen::new(TIMELESS, |logger| {
        logger.snapshot_with(&[EVENT]).unwrap().remove(0).supply(b"tally").unwrap();
        append(logger, &steps(0..40));
    });
    let (since, until) = (Some(Time(10)), Some(Time(29)));
    let query = Query { filter: window_filter(), since, until, ..Query::default() };
    write_with_edges(&original.log().edges_of(&query).unwrap())
}

/// An application that needs only keys, and the gaps that its recovery has met.
struct KeysOnly(Vec<GapCause>);

impl Semantic for KeysOnly {
    fn entry(&mut self, _: Entry<'_>) -> racelog::Result<()> {
        Ok(())
    }

    fn gap(&mut self, gap: Gap) -> racelog::Result<()> {
        self.0.push(gap.cause);
        Ok(())
    }

    fn needs_only_keys(&self) -> bool {
        true
    }
}

fn is_known(log: &Log, time: i64) -> bool {
    let state = log.state(At::Time(Time(time)), &Filter::default());
    state.inspect_err(|error| assert_eq!(error.kind(), ErrorKind::Expired)).is_ok()
}

pub fn check_window(dir: &Path) {
    let log = assert_rows(dir, &window_rows());
    assert_states(&log, &window_rows(), 9..30, &[]);
    assert!(!is_known(&log, 8) && !is_known(&log, 30));
    let Edges { since, ends, filter, keys, is_sifted, .. } = log.edges().unwrap();
    assert_eq!((since, ends, filter), (Some(Time(9)), vec![Time(29)], window_filter()));
    assert!(keys.is_empty() && !is_sifted);
    // Its original supplied snapshots, and it has neither one of those nor all the history.
    let mut application = KeysOnly(vec![]);
    log.recover(&mut application).unwrap();
    assert_eq!(application.0, [GapCause::Expired]);
}

fn found_edges() -> Edges {
    let mut edges = Edges::default().sifted();
    edges.keys = vec!["key 1".into(), "other".into()];
    edges
}

pub fn write_found() -> Specimen {
    write_with_edges(&found_edges())
}

pub fn check_found(dir: &Path) {
    let log = assert_rows(dir, &window_rows());
    assert_eq!(log.edges().unwrap(), found_edges());
    assert!(!is_known(&log, 29));
}

/// The kept log of version 1, carried on and packed.
pub fn write_upgraded() -> Specimen {
    let mut log = Specimen::copy_of(&kept_dir("v1"));
    log.carry_on(TIMELESS, 70..100);
    pack(log.dir());
    // Retention rewrites the header alone when a part without keys expires.
    let survey = survey(log.dir());
    let base = Base::open(survey.dir(), survey.id()).unwrap().unwrap();
    base.header().commit_in_place(survey.dir()).unwrap();
    log
}

pub fn check_upgraded(dir: &Path) {
    v1::assert_contents(&Log::open(dir).unwrap(), 100);
}
