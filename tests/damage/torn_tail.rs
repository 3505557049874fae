//! Flaws above the durable offset, which a power cut may leave and which are not damage.

use std::fs;

use race_tests::{Contents, Owned};
use racelog::{GapCause, Logger, Offset, Query, Reach};

use crate::specimen::*;

/// A log after a power cut, whose unsynced tail spans several parts and snapshots.
fn unsynced() -> Specimen {
    let write = |logger: &Logger| {
        record(logger, 0..10);
        logger.sync().unwrap();
        for first in (10..60).step_by(5) {
            record(logger, first..first + 5);
            logger.flush().unwrap();
        }
    };
    let specimen = Specimen::killed(SMALL_PARTS, write, |_| ());
    specimen.reboot();
    assert_eq!(without_offsets(&specimen.truth), steps(0..60));
    assert!(specimen.log().durable().part == 1 && specimen.log().end().part >= 3);
    specimen
}

/// Each unsynced byte, last first.
fn tail(specimen: &Specimen) -> Vec<Offset> {
    let log = specimen.log();
    let bytes = |part| (0..size_of(&specimen.part(part)) as u32).map(move |b| Offset::new(part, b));
    (1..=log.end().part).flat_map(bytes).filter(|&at| at >= log.durable()).rev().collect()
}

/// The entries that end by `flaw`.
fn prefix(specimen: &Specimen, places: &[Place], flaw: Offset) -> Vec<Owned> {
    let torn = places.iter().find(|place| place.end > flaw);
    specimen.all_but(torn.map_or(Offset::MAX, |place| place.start)..Offset::MAX)
}

#[track_caller]
fn assert_ends_with(specimen: &Specimen, prefix: &[Owned], flaw: Offset) {
    let (read, state) = (specimen.read(), specimen.state());
    assert_eq!(read.entries, prefix, "{flaw}");
    let causes: Vec<_> = read.gaps.iter().map(|gap| gap.cause).collect();
    assert_eq!(causes, [GapCause::Crash], "{flaw}");
    assert_eq!((without_offsets(&state.entries), state.gaps), (state_after(prefix), vec![]));
    assert_eq!(specimen.verify().damage, [""; 0], "{flaw}");
}

#[test]
fn an_unsynced_tail_cut_at_every_byte_leaves_the_valid_prefix() {
    for keeps_later_parts in [false, true] {
        let specimen = unsynced();
        let places = specimen.places();
        for at in tail(&specimen) {
            cut(&specimen.part(at.part), at.byte.into());
            assert_ends_with(&specimen, &prefix(&specimen, &places, at), at);
            if at.byte % 193 == 0 {
                specimen.assert_writable(&at.to_string());
            }
            if at.byte == 0 && !keeps_later_parts {
                fs::remove_file(specimen.part(at.part)).unwrap();
            }
        }
    }
}

#[test]
fn a_flipped_byte_in_the_unsynced_tail_ends_the_log_there() {
    let specimen = unsynced();
    let places = specimen.places();
    let flaws = tail(&specimen).into_iter();
    for (index, at) in flaws.enumerate() {
        specimen.flip(at);
        assert_ends_with(&specimen, &prefix(&specimen, &places, at), at);
        if index % 193 == 0 {
            specimen.assert_writable(&at.to_string());
        }
        specimen.flip(at);
    }
}

#[test]
fn an_unsynced_part_that_is_missing_ends_the_log_and_later_ones_are_set_aside() {
    let mut specimen = unsynced();
    let (kept, later) = (specimen.all_but(Offset::new(2, 0)..Offset::MAX), specimen.part(3));
    let later_bytes = fs::read(&later).unwrap();
    fs::remove_file(specimen.part(2)).unwrap();
    assert_ends_with(&specimen, &kept, Offset::new(2, 0));
    specimen.assert_writable("part 2 is missing");

    specimen.carry_on(SMALL_PARTS, 60..61);
    assert_eq!(fs::read(later.with_extension("log.torn")).unwrap(), later_bytes);
    assert!(specimen.verify().notes.iter().any(|note| note.contains("race_000003.log.torn")));
}

#[test]
fn zeros_or_noise_after_the_last_entry_of_a_closed_log_are_not_damage() {
    for filling in [vec![0; 5000], noise(3, 5000)] {
        let specimen = Specimen::closed();
        let end = specimen.log().end();
        overwrite(&specimen.part(end.part), end.byte.into(), &filling);
        assert_eq!(specimen.read(), Contents { entries: specimen.truth.clone(), gaps: vec![] });
        assert_eq!(specimen.verify().damage, [""; 0]);
        specimen.assert_writable("bytes after the end");
    }
}

#[test]
fn a_reader_whose_position_was_torn_off_gets_a_gap_and_then_the_new_entries() {
    let mut specimen = unsynced();
    let torn = specimen.truth[12].offset.unwrap();
    let positions = [14, 55].map(|index| specimen.truth[index].offset);
    cut(&specimen.part(1), torn.byte.into());
    let assert_resumes = |specimen: &Specimen, expected: Vec<Owned>| {
        for from in positions {
            let query = Query { from, reach: Reach::Written, ..Query::default() };
            let read = Contents::read(&specimen.log(), &query);
            assert_eq!((read.gaps[0].cause, read.gaps[0].from), (GapCause::TornTail, Some(torn)));
            assert!(!has_damage(&read), "{read:?}");
            assert_eq!(without_offsets(&read.entries), expected);
        }
    };
    assert_resumes(&specimen, vec![]);
    specimen.carry_on(SMALL_PARTS, 60..63);
    assert_resumes(&specimen, steps(60..63));
}
