//! Damage within a part, below the durable offset.

use std::fs;

use race_logfile::{HEADER_BYTES, Header, Salt, crc::Crc};
use race_tests::Contents;
use racelog::{At, Filter, Gap, GapCause, Offset, Query, Time};

use crate::allocations::largest_during;
use crate::specimen::*;

fn damaged(from: Offset, to: Offset) -> Gap {
    Gap::between(GapCause::Damaged, from, to)
}

#[test]
fn an_unharmed_log_has_nothing_to_report() {
    let specimen = Specimen::closed();
    let verdict = specimen.verify();
    assert_eq!((verdict.entries, verdict.damage, verdict.notes), (100, vec![], vec![]));
    assert!(!specimen.log().summary(|_, _| ()).unwrap().damaged);
    specimen.assert_sound_state();
}

#[test]
fn a_flipped_byte_in_any_entry_loses_that_entry_alone() {
    let specimen = Specimen::closed();
    for Place { start, end, .. } in specimen.places() {
        for byte in start.byte..end.byte {
            specimen.flip(Offset::new(start.part, byte));
            specimen.assert_loses(start..end, &[damaged(start, end)]);
            specimen.flip(Offset::new(start.part, byte));
        }
    }
}

#[test]
fn a_flipped_byte_in_the_very_last_synced_entry_is_damage_and_not_a_torn_tail() {
    let write = |logger: &racelog::Logger| {
        record(logger, 0..11);
        logger.sync().unwrap();
    };
    let specimen = Specimen::killed(ONE_PART, write, |_| ());
    let Place { start, end, .. } = *specimen.places().last().unwrap();
    assert_eq!(Some(start), specimen.truth[10].offset);
    for byte in start.byte..end.byte {
        specimen.flip(Offset::new(1, byte));
        specimen.assert_loses(start..end, &[damaged(start, end)]);
        specimen.flip(Offset::new(1, byte));
    }
    specimen.flip(start);
    specimen.assert_writable("the last entry");
}

#[test]
fn damage_is_named_by_its_part_and_its_bytes() {
    let specimen = Specimen::closed();
    let Place { start, end, .. } = specimen.places_of(EVENT)[10];
    specimen.flip(start);
    assert_eq!(
        specimen.read().gaps[0].to_string(),
        format!("damage in race_00000{}.log, bytes {} to {}", start.part, start.byte, end.byte)
    );
}

#[test]
fn a_sector_of_zeros_or_noise_loses_only_the_entries_that_it_touches() {
    for filling in [vec![0; 512], vec![0xFF; 512], noise(1, 512)] {
        let specimen = Specimen::new(ONE_PART, |logger| record(logger, 0..100));
        let places = specimen.places();
        let from = places.iter().find(|place| place.end.byte > 1024).unwrap();
        let to = places.iter().find(|place| place.end.byte >= 1536).unwrap();
        // The last word of an entry can be all padding, which zeros would leave as it is.
        specimen.flip(from.start);
        overwrite(&specimen.part(1), 1024, &filling);
        specimen.assert_loses(from.start..to.end, &[damaged(from.start, to.end)]);
    }
}

#[test]
fn a_sound_entry_between_two_damaged_ones_is_found() {
    for size_bytes in [8, 3 << 20] {
        let specimen = Specimen::new(ONE_PART, |logger| {
            for payload in [&b"before"[..], &noise(2, size_bytes), b"after", b"last"] {
                logger.append(EVENT, payload).unwrap();
            }
        });
        let places = specimen.places();
        specimen.flip(places[0].start);
        specimen.flip(places[2].start);
        let read = specimen.read();
        assert_eq!(read.gaps, [0, 2].map(|index| damaged(places[index].start, places[index].end)));
        assert!(read.entries == [1, 3].map(|index| specimen.truth[index].clone()));
    }
}

#[test]
fn an_entry_written_over_another_does_not_pass_for_it() {
    let specimen = Specimen::new(ONE_PART, |logger| record(logger, 0..40));
    let (source, target) = (specimen.places_of(EVENT)[2], specimen.places_of(EVENT)[5]);
    let part = fs::read(specimen.part(1)).unwrap();
    let bytes = &part[source.start.byte as usize..source.end.byte as usize];
    overwrite(&specimen.part(1), target.start.byte.into(), bytes);
    specimen.assert_loses(target.start..target.end, &[damaged(target.start, target.end)]);
}

#[test]
fn a_corrupt_length_allocates_nothing() {
    let specimen = Specimen::new(ONE_PART, |logger| {
        for _ in 0..9000 {
            logger.append(EVENT, &[7; 1000]).unwrap();
        }
    });
    let Place { start, end, .. } = specimen.places()[3];
    let binding = Salt::from(specimen.log().id()).at(start);
    // One length fits the part and one does not. The header's own check holds for both.
    for payload_bytes in [8 << 20, 1 << 30] {
        let words = Header::new(EVENT, Time(0), payload_bytes, None).seal(Crc::NEW, binding);
        overwrite(&specimen.part(1), start.byte.into(), &words.map(u64::to_le_bytes).concat());
        let largest_bytes = largest_during(|| {
            assert_eq!(specimen.verify().damage, [damaged(start, end).to_string()]);
            let mut reader = specimen.log().read(&Query::default()).unwrap();
            while reader.next().unwrap().is_some() {}
        });
        assert!(largest_bytes < 1 << 20, "{largest_bytes} bytes were allocated at once");
    }
}

#[test]
fn queries_by_time_key_offset_and_tail_report_the_damage_in_their_way() {
    let specimen = Specimen::closed();
    let start = specimen.truth[50].offset.unwrap();
    let end = specimen.places().iter().find(|place| place.start == start).unwrap().end;
    specimen.flip(start);
    let filter = Filter { types: vec![], key: Some(b"once 50".into()) };
    let queries = [
        (Query { since: Some(Time(50)), until: Some(Time(51)), ..Query::default() }, 1),
        (Query { filter, ..Query::default() }, 0),
        (Query { from: Some(start), ..Query::default() }, 49),
        (Query { tail: Some(60), ..Query::default() }, 60),
    ];
    for (query, count) in queries {
        let read = Contents::read(&specimen.log(), &query);
        assert_eq!(
            (read.entries.len(), read.gaps),
            (count, vec![damaged(start, end)]),
            "{query:?}"
        );
    }
}

#[test]
fn no_state_at_any_offset_or_time_is_wrong_and_given_as_sound() {
    let specimen = Specimen::closed();
    for place in specimen.places().into_iter().step_by(5) {
        specimen.flip(place.start.plus(4));
        let log = specimen.log();
        for (index, last) in specimen.truth.iter().enumerate().step_by(3) {
            let expected = state_after(&specimen.truth[..=index]);
            for at in [At::Offset(last.offset.unwrap()), At::Time(last.time)] {
                let state = Contents::state(&log, at, &Filter::default()).unwrap();
                let is_true = without_offsets(&state.entries) == expected;
                assert!(is_true || has_damage(&state), "{place:?}, {at:?}: {state:?}");
            }
        }
        specimen.flip(place.start.plus(4));
    }
}

#[test]
fn a_damaged_payload_without_a_key_leaves_the_state_sound() {
    let write = |logger: &racelog::Logger| {
        record(logger, 0..30);
        logger.sync().unwrap();
    };
    let specimen = Specimen::killed(ONE_PART, write, |_| ());
    specimen.flip(specimen.places_of(EVENT)[2].start.plus(HEADER_BYTES as u32));
    assert!(has_damage(&specimen.read()));
    specimen.assert_sound_state();
}

/// A put whose header passed for that of an entry without a key would be lost without a doubt.
#[test]
fn no_change_to_one_byte_hides_that_an_entry_had_a_key() {
    let binding = Salt(1).at(Offset::new(1, 64));
    let words = Header::new(VALVE, Time(1), 1 << 20, Some(0)).seal(Crc::NEW, binding);
    for byte in 0..20 {
        for mask in 1..=255u64 {
            let mut changed = words;
            changed[byte / 8] ^= mask << (byte % 8 * 8);
            let passed = Header::parse(&changed.map(u64::to_le_bytes).concat(), binding)
                .filter(|header| !header.changes_state());
            assert_eq!(passed, None, "byte {byte} changed by {mask:#x}");
        }
    }
}

#[test]
fn a_writer_goes_on_after_damage_and_leaves_it_visible() {
    let specimen = Specimen::closed();
    let places = specimen.places();
    for place in places.iter().step_by(17).chain(places.last()) {
        specimen.flip(place.start);
        specimen.assert_writable(&format!("{place:?}"));
        specimen.flip(place.start);
    }
}
