//! Damaged snapshots, and states that rest on damage.

use std::fs;

use race_logfile::HEADER_BYTES;
use race_logfile::INDEX_NAME;
use racelog::{Entry, ErrorKind, Logger, Offset, Result, Semantic, Type};

use crate::specimen::*;

fn body(place: &Place) -> Offset {
    place.start.plus(HEADER_BYTES as u32)
}

fn snapshot_places(specimen: &Specimen) -> Vec<Place> {
    specimen.places().into_iter().filter(|place| place.kind.is_of_snapshot()).collect()
}

#[test]
fn a_damaged_snapshot_gives_way_to_an_older_one_and_the_state_is_sound() {
    let specimen = Specimen::closed();
    for kind in [Type::FRAGMENT, Type::KEYED_SNAPSHOT, Type::WHOLE_SNAPSHOT] {
        let places = specimen.places_of(kind);
        assert!(places.len() >= 4);
        for place in &places {
            specimen.flip(body(place));
            specimen.assert_sound_state();
            assert!(!specimen.verify().damage.is_empty());
            specimen.flip(body(place));
        }
    }
}

#[test]
fn with_every_snapshot_damaged_the_state_is_replayed() {
    let mut specimen = Specimen::closed();
    snapshot_places(&specimen).iter().for_each(|place| specimen.flip(body(place)));
    specimen.assert_sound_state();
    specimen.carry_on(SMALL_PARTS, 100..250);
    specimen.assert_sound_state();
    specimen.fold();
    specimen.assert_sound_state();
    assert_eq!(specimen.verify().damage, [""; 0]);
}

#[test]
fn a_writer_builds_on_no_damaged_snapshot() {
    let specimen = Specimen::closed();
    for place in snapshot_places(&specimen).iter().rev().take(6) {
        let mut copy = specimen.copy();
        copy.flip(body(place));
        copy.carry_on(SMALL_PARTS, 100..102);
        // Only a replay would meet this, and it would have to doubt the state.
        copy.flip(specimen.truth[1].offset.unwrap());
        copy.assert_sound_state();
    }
}

#[test]
fn damage_to_a_value_that_a_snapshot_has_superseded_leaves_the_state_sound() {
    let specimen = Specimen::closed();
    specimen.flip(specimen.truth[1].offset.unwrap());
    specimen.assert_sound_state();
}

#[test]
fn a_damaged_live_value_is_a_gap_in_the_state_and_the_other_keys_are_given() {
    let specimen = Specimen::closed();
    specimen.flip(specimen.truth[30].offset.unwrap());
    let (state, mut expected) = (specimen.state(), state_after(&specimen.truth));
    expected.retain(|entry| *entry != step(30));
    assert_eq!(without_offsets(&state.entries), expected);
    assert_eq!(state.gaps, specimen.read().gaps);
}

/// No snapshot covers the last steps, and 29 is a delete.
fn with_a_lost_step(number: usize) -> Specimen {
    let write = |logger: &Logger| {
        record(logger, 0..15);
        logger.snapshot().unwrap();
        record(logger, 15..30);
        logger.sync().unwrap();
    };
    let specimen = Specimen::killed(ONE_PART, write, |_| ());
    specimen.flip(specimen.truth[number].offset.unwrap().plus(20));
    specimen
}

#[test]
fn a_lost_put_or_delete_keeps_the_state_in_doubt_through_snapshots_and_retention() {
    for number in [20, 29] {
        let mut specimen = with_a_lost_step(number);
        assert!(has_damage(&specimen.state()));
        for round in 1..=3 {
            specimen.carry_on(SMALL_PARTS, 100 * round..100 * round + 50);
            assert!(has_damage(&specimen.state()), "after writer {round}");
            specimen.fold();
            assert!(has_damage(&specimen.state()), "after fold {round}");
            assert!(!specimen.verify().damage.is_empty());
        }
        fs::remove_file(specimen.path(INDEX_NAME)).unwrap();
        assert!(has_damage(&specimen.state()));
    }
}

#[test]
fn no_damage_makes_a_wrong_state_sound_after_a_writer_and_after_retention() {
    let specimen = Specimen::closed();
    for (index, place) in specimen.places().iter().enumerate().step_by(3) {
        let (mut copy, case) = (specimen.copy(), format!("{place:?}"));
        copy.flip(place.start.plus([3, 20][index % 2]));
        if index % 4 < 2 {
            fs::remove_file(copy.path(INDEX_NAME)).unwrap();
        }
        copy.carry_on(SMALL_PARTS, 100..103);
        copy.assert_honest_state(&case);
        copy.fold();
        copy.assert_honest_state(&case);
        copy.carry_on(SMALL_PARTS, 103..104);
        copy.assert_honest_state(&case);
        if index % 2 == 1 && !place.changes_state {
            copy.assert_sound_state();
        }
    }
}

#[test]
fn a_missing_part_keeps_the_state_in_doubt_after_retention_has_passed_it() {
    let specimen = Specimen::closed();
    fs::remove_file(specimen.part(2)).unwrap();
    specimen.fold();
    assert!(!has_damage(&specimen.read()));
    assert!(has_damage(&specimen.state()));
    assert!(!specimen.verify().damage.is_empty());
}

/// An application whose state is the number of events so far.
#[derive(Default)]
struct Tally {
    supplied: Option<u8>,
    events: u8,
}

impl Semantic for Tally {
    fn entry(&mut self, entry: Entry<'_>) -> Result<()> {
        self.events += u8::from(entry.kind() == EVENT);
        Ok(())
    }

    fn supplied(&mut self, _: Type, snapshot: &[u8]) -> Result<()> {
        (self.supplied, self.events) = (Some(snapshot[0]), snapshot[0]);
        Ok(())
    }
}

/// Twenty events, with snapshots supplied after 6 and after 12.
fn tallied() -> Specimen {
    Specimen::new(ONE_PART, |logger| {
        for (numbers, events) in [(0..30, 6), (30..60, 12)] {
            record(logger, numbers);
            logger.snapshot_with(&[EVENT]).unwrap().remove(0).supply(&[events]).unwrap();
            logger.flush().unwrap();
        }
        record(logger, 60..100);
    })
}

fn recover(specimen: &Specimen) -> Result<(Option<u8>, u8)> {
    let mut tally = Tally::default();
    specimen.log().recover(&mut tally).map(|_| (tally.supplied, tally.events))
}

#[test]
fn a_damaged_supplied_snapshot_gives_way_to_an_older_one_and_then_to_replay() {
    let specimen = tallied();
    let supplied = specimen.places_of(Type::SUPPLIED_SNAPSHOT);
    assert_eq!(recover(&specimen).unwrap(), (Some(12), 20));
    specimen.flip(body(&supplied[1]));
    assert_eq!(recover(&specimen).unwrap(), (Some(6), 20));
    specimen.flip(body(&supplied[0]));
    assert_eq!(recover(&specimen).unwrap(), (None, 20));
}

#[test]
fn recovery_over_any_damage_is_right_or_fails() {
    let specimen = tallied();
    for has_index in [true, false] {
        for place in specimen.places() {
            for at in [place.start, place.start.plus(20)] {
                specimen.flip(at);
                match recover(&specimen) {
                    Ok((_, events)) => assert_eq!(events, 20, "{at} of {place:?}"),
                    Err(error) => {
                        assert_eq!(error.kind(), ErrorKind::Damaged);
                        assert!(at == place.start || !place.kind.is_own(), "{place:?}: {error}");
                    }
                }
                specimen.flip(at);
            }
        }
        if has_index {
            fs::remove_file(specimen.path(INDEX_NAME)).unwrap();
        }
    }
}

#[test]
fn recovery_is_right_or_fails_after_a_writer_reopened_over_damaged_snapshots() {
    let specimen = tallied();
    let places = snapshot_places(&specimen);
    for first in 0..places.len() {
        let mut copy = specimen.copy();
        places[first..].iter().for_each(|place| copy.flip(body(place)));
        copy.carry_on(ONE_PART, 100..110);
        let events = copy.truth.iter().filter(|entry| entry.kind == EVENT).count();
        match recover(&copy) {
            Ok((_, recovered)) => assert_eq!(usize::from(recovered), events, "from {first} on"),
            Err(error) => assert_eq!(error.kind(), ErrorKind::Damaged),
        }
    }
}
