//! Damage to the files that hold no entries: the status, the index and cursors.

use std::fs;

use race_logfile::INDEX_NAME;
use race_logfile::{STATUS_NAME, Status, file_header::FRAME_BYTES};
use race_tests::{Contents, options};
use racelog::{At, ErrorKind, Filter, Gap, GapCause, Log, Logger, Offset, Query, Time};

use crate::specimen::*;

const STATUS_BYTES: u64 = (FRAME_BYTES + std::mem::size_of::<Status>()) as u64;

/// Checks that every kind of query is answered as if nothing had happened.
#[track_caller]
fn assert_nothing_lost(specimen: &Specimen, case: &str) {
    let (log, all) = (specimen.log(), &specimen.truth);
    let span = Query { since: Some(Time(30)), until: Some(Time(70)), ..Query::default() };
    let tail = Query { tail: Some(45), ..Query::default() };
    for (query, entries) in
        [(Query::default(), &all[..]), (span, &all[30..=70]), (tail, &all[55..])]
    {
        let expected = Contents { entries: entries.into(), gaps: vec![] };
        assert_eq!(Contents::read(&log, &query), expected, "{case}");
    }
    let earlier = Contents::state(&log, At::Time(Time(60)), &Filter::default()).unwrap();
    assert_eq!(without_offsets(&earlier.entries), state_after(&all[..=60]), "{case}");
    specimen.assert_sound_state();
}

#[track_caller]
fn assert_only_noted(specimen: &Specimen, name: &str) {
    let verdict = specimen.verify();
    assert!(verdict.damage.is_empty(), "{verdict:?}");
    assert!(verdict.notes.iter().any(|note| note.contains(name)), "{verdict:?}");
}

#[test]
fn a_flipped_byte_in_the_status_loses_nothing() {
    let specimen = Specimen::closed();
    for byte in 0..STATUS_BYTES {
        flip(&specimen.path(STATUS_NAME), byte);
        assert_eq!(specimen.verify().notes, [""; 0], "the second copy stands in");
        flip(&specimen.path(STATUS_NAME), 256 + byte);
        assert_nothing_lost(&specimen, &format!("byte {byte}"));
        assert_only_noted(&specimen, STATUS_NAME);
        flip(&specimen.path(STATUS_NAME), byte);
        flip(&specimen.path(STATUS_NAME), 256 + byte);
    }
}

#[test]
fn a_missing_or_empty_status_loses_nothing_and_the_next_writer_mends_it() {
    let specimen = Specimen::closed();
    cut(&specimen.path(STATUS_NAME), 0);
    assert_nothing_lost(&specimen, "empty");
    specimen.assert_writable("empty");
    fs::remove_file(specimen.path(STATUS_NAME)).unwrap();
    assert_nothing_lost(&specimen, "missing");
    specimen.assert_writable("missing");

    let id = specimen.log().id();
    specimen.open(SMALL_PARTS).close().unwrap();
    assert_eq!((specimen.log().id(), specimen.verify().notes), (id, vec![]));
}

#[test]
fn a_status_from_an_earlier_close_hides_no_entry() {
    let mut specimen = Specimen::new(SMALL_PARTS, |logger| record(logger, 0..10));
    let stale = fs::read(specimen.path(STATUS_NAME)).unwrap();
    specimen.carry_on(SMALL_PARTS, 10..100);
    specimen.truth = specimen.read().entries;
    fs::write(specimen.path(STATUS_NAME), stale).unwrap();
    assert_nothing_lost(&specimen, "stale");
    specimen.assert_writable("stale");
}

#[test]
fn another_logs_status_hides_no_entry() {
    let (specimen, other) = (Specimen::closed(), Specimen::new(ONE_PART, |_| ()));
    fs::copy(other.path(STATUS_NAME), specimen.path(STATUS_NAME)).unwrap();
    assert_nothing_lost(&specimen, "foreign");
    assert_only_noted(&specimen, STATUS_NAME);
    specimen.assert_writable("foreign");
}

#[test]
fn without_a_status_damage_before_the_last_entry_still_shows() {
    let specimen = Specimen::closed();
    let places = specimen.places();
    fs::remove_file(specimen.path(STATUS_NAME)).unwrap();
    for Place { start, end, .. } in &places[..places.len() - 1] {
        specimen.flip(*start);
        specimen.assert_loses(*start..*end, &[Gap::between(GapCause::Damaged, *start, *end)]);
        specimen.flip(*start);
    }
}

#[test]
fn without_a_status_a_foreign_part_is_outvoted() {
    let (specimen, other) = (Specimen::closed(), Specimen::closed());
    let end = specimen.end_of(1);
    fs::remove_file(specimen.path(STATUS_NAME)).unwrap();
    fs::copy(other.part(1), specimen.part(1)).unwrap();
    let gap = Gap::between(GapCause::ForeignPart, Offset::ZERO, end);
    specimen.assert_loses(Offset::ZERO..end, &[gap]);
}

#[test]
fn without_a_status_a_dead_writers_queue_is_still_recovered() {
    let specimen =
        Specimen::killed(ONE_PART, |logger| record(logger, 0..10), |logger| record(logger, 10..20));
    fs::remove_file(specimen.path(STATUS_NAME)).unwrap();
    assert_eq!(without_offsets(&specimen.read().entries), steps(0..20));
    specimen.assert_writable("no status");
}

#[test]
fn a_log_with_no_sound_header_at_all_is_refused_and_not_written_over() {
    let specimen = Specimen::new(ONE_PART, |logger: &Logger| record(logger, 0..10));
    flip(&specimen.path(STATUS_NAME), 0);
    flip(&specimen.path(STATUS_NAME), 256);
    specimen.flip(Offset::new(1, 0));
    let before = files(specimen.dir());
    assert_eq!(Log::open(specimen.dir()).err().unwrap().kind(), ErrorKind::Damaged);
    assert_eq!(options("").open(specimen.dir()).err().unwrap().kind(), ErrorKind::Damaged);
    assert!(files(specimen.dir()) == before);
}

#[test]
fn a_flipped_byte_or_a_cut_anywhere_in_the_index_changes_no_answer() {
    let specimen = Specimen::closed();
    let path = specimen.path(INDEX_NAME);
    for byte in 0..size_of(&path) {
        flip(&path, byte);
        assert_nothing_lost(&specimen, &format!("byte {byte}"));
        assert_eq!(specimen.verify().damage, [""; 0]);
        flip(&path, byte);
    }
    for byte in (0..size_of(&path)).rev() {
        cut(&path, byte);
        assert_nothing_lost(&specimen, &format!("cut at {byte}"));
    }
}

#[test]
fn an_index_that_is_damaged_or_another_logs_is_noted_and_the_next_writer_rebuilds_it() {
    let (specimen, other) = (Specimen::closed(), Specimen::closed());
    let mut damaged = fs::read(specimen.path(INDEX_NAME)).unwrap();
    damaged[130] ^= 1;
    for bytes in [damaged, fs::read(other.path(INDEX_NAME)).unwrap(), noise(4, 1000)] {
        fs::write(specimen.path(INDEX_NAME), bytes).unwrap();
        assert_nothing_lost(&specimen, "harmed");
        assert_only_noted(&specimen, INDEX_NAME);
        specimen.open(SMALL_PARTS).close().unwrap();
        assert_nothing_lost(&specimen, "rebuilt");
        assert_eq!(specimen.verify().notes, [""; 0]);
    }
}

fn with_cursor() -> (Specimen, std::path::PathBuf) {
    let specimen = Specimen::closed();
    specimen.log().cursor("billing").unwrap().commit(specimen.end_of(2)).unwrap();
    let path = specimen.path("cursors/billing");
    (specimen, path)
}

#[track_caller]
fn assert_cursor_is_refused(specimen: &Specimen, case: &str) {
    let error = specimen.log().cursor("billing").err().expect(case);
    assert!(matches!(error.kind(), ErrorKind::Damaged | ErrorKind::NewerFormat), "{error}");
    assert!(error.to_string().contains("cursors/billing"), "{error}");
    assert_eq!(specimen.log().summary(|_, _| ()).unwrap().cursors[0].position, None);
}

#[test]
fn a_damaged_cursor_is_an_error_and_not_a_fresh_start() {
    let (specimen, path) = with_cursor();
    for byte in 0..size_of(&path) {
        flip(&path, byte);
        assert_cursor_is_refused(&specimen, &format!("byte {byte}"));
        flip(&path, byte);
    }
    assert_eq!(specimen.log().cursor("billing").unwrap().position(), Some(specimen.end_of(2)));
    for byte in (1..size_of(&path)).rev() {
        cut(&path, byte);
        assert_cursor_is_refused(&specimen, &format!("cut at {byte}"));
    }
}

#[test]
fn another_logs_cursor_is_refused() {
    let ((specimen, path), (_other, other_path)) = (with_cursor(), with_cursor());
    fs::copy(other_path, path).unwrap();
    assert_cursor_is_refused(&specimen, "foreign");
}
