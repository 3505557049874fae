//! Damage to the base, which alone holds the keys of the parts that have expired.

use std::fs;

use race_logfile::file_header::FRAME_BYTES;
use race_logfile::{BASE_NAME, base::BaseHeader};

use crate::specimen::*;

const HEADER_BYTES: u64 = (FRAME_BYTES + std::mem::size_of::<BaseHeader>()) as u64;
const SECOND_HEADER_START: u64 = 256;
const ENTRIES_START: u64 = 512;

fn folded() -> Specimen {
    let specimen = Specimen::closed();
    specimen.fold();
    specimen.assert_sound_state();
    assert_eq!(specimen.verify().damage, [""; 0]);
    specimen
}

#[track_caller]
fn assert_reported(specimen: &Specimen, retained: &[race_tests::Owned], case: &str) {
    assert_eq!(specimen.read().entries, retained, "{case}");
    assert!(!specimen.verify().damage.is_empty(), "{case}");
    specimen.assert_honest_state(case);
}

/// The next fold replaces the base, and must not wash the doubt out.
#[track_caller]
fn assert_stays_in_doubt(specimen: &Specimen, case: &str) {
    let mut copy = specimen.copy();
    for numbers in [100..150, 150..200] {
        copy.carry_on(SMALL_PARTS, numbers);
        copy.assert_honest_state(case);
        copy.fold();
        copy.assert_honest_state(case);
    }
}

#[test]
fn a_flipped_byte_in_one_of_the_bases_two_headers_loses_nothing_and_in_both_is_reported() {
    let specimen = folded();
    let (path, retained) = (specimen.path(BASE_NAME), specimen.read().entries);
    for byte in 0..HEADER_BYTES {
        flip(&path, byte);
        specimen.assert_sound_state();
        flip(&path, SECOND_HEADER_START + byte);
        assert_reported(&specimen, &retained, &format!("byte {byte}"));
        if byte == 0 {
            assert_stays_in_doubt(&specimen, "no header");
        }
        flip(&path, byte);
        specimen.assert_sound_state();
        flip(&path, SECOND_HEADER_START + byte);
    }
}

#[test]
fn a_flipped_byte_in_the_bases_entries_is_reported_and_no_wrong_state_is_sound() {
    let specimen = folded();
    let (path, retained) = (specimen.path(BASE_NAME), specimen.read().entries);
    for byte in ENTRIES_START..size_of(&path) {
        flip(&path, byte);
        assert_reported(&specimen, &retained, &format!("byte {byte}"));
        if byte % 131 == 0 {
            assert_stays_in_doubt(&specimen, &format!("byte {byte}"));
        }
        flip(&path, byte);
    }
}

#[test]
fn a_damaged_entry_in_the_base_loses_that_key_alone() {
    let specimen = folded();
    flip(&specimen.path(BASE_NAME), ENTRIES_START + 8);
    let state = specimen.state();
    assert!(has_damage(&state));
    assert_eq!(without_offsets(&state.entries), state_after(&specimen.truth)[1..]);
}

#[test]
fn a_base_cut_at_any_byte_is_reported_and_no_wrong_state_is_sound() {
    let specimen = folded();
    let (path, retained) = (specimen.path(BASE_NAME), specimen.read().entries);
    for byte in (0..size_of(&path)).rev() {
        cut(&path, byte);
        assert_reported(&specimen, &retained, &format!("cut at {byte}"));
        if byte % 256 == 0 {
            assert_stays_in_doubt(&specimen, &format!("cut at {byte}"));
        }
    }
}

#[test]
fn a_base_that_is_missing_stale_or_another_logs_is_damage_and_not_expiry() {
    let mut specimen = folded();
    let stale = fs::read(specimen.path(BASE_NAME)).unwrap();
    let foreign = fs::read(folded().path(BASE_NAME)).unwrap();
    specimen.carry_on(SMALL_PARTS, 200..260);
    specimen.fold();
    let retained = specimen.read().entries;
    for (case, bytes) in [("missing", None), ("stale", Some(stale)), ("foreign", Some(foreign))] {
        let copy = specimen.copy();
        fs::remove_file(copy.path(BASE_NAME)).unwrap();
        bytes.into_iter().for_each(|bytes| fs::write(copy.path(BASE_NAME), bytes).unwrap());
        assert_reported(&copy, &retained, case);
        assert!(has_damage(&copy.read()) && has_damage(&copy.state()), "{case}");
        assert_stays_in_doubt(&copy, case);
    }
}
