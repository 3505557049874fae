//! Damage to the base, which alone holds the keys of the parts that have expired.

use std::fs;

use race_logfile::file_header::FRAME_BYTES;
use race_logfile::{BASE_NAME, base::BaseHeader};

use race_logfile::{Directory, Survey};
use race_tests::eventually;

use crate::specimen::*;

const HEADER_BYTES: u64 = (FRAME_BYTES + std::mem::size_of::<BaseHeader>()) as u64;
const SECOND_HEADER_START: u64 = 256;
const LIST_START: u64 = 512;
const ENTRIES_START: u64 = 64;

fn folded() -> Specimen {
    let mut specimen = Specimen::closed();
    specimen.fold();
    // So that there are entries to read beside the base.
    specimen.carry_on(SMALL_PARTS, 100..110);
    specimen.assert_sound_state();
    assert_eq!(specimen.verify().damage, [""; 0]);
    specimen
}

/// The name of the base's only run.
fn run_name(specimen: &Specimen) -> String {
    let mut log = Survey::open(Directory::on_disk(specimen.dir()).unwrap()).unwrap();
    let [run] = *log.open_base().unwrap().unwrap().runs() else { panic!("there is one run") };
    run.name()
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
    for numbers in [110..150, 150..200] {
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
fn a_header_whose_end_no_part_can_have_is_passed_over() {
    for end in [[0, 0xFFFF_FF88], [0, 64], [1, 0xFFFF_FF88u32]] {
        let specimen = folded();
        let end = end.map(u32::to_le_bytes).concat();
        edit_header(&specimen.path(BASE_NAME), |header| header[32..40].copy_from_slice(&end));
        specimen.assert_sound_state();
        assert_eq!(specimen.verify().damage, [""; 0]);
    }
}

#[test]
fn a_flipped_byte_in_one_of_the_two_lists_of_runs_loses_nothing_and_in_both_is_reported() {
    let specimen = folded();
    let (path, retained) = (specimen.path(BASE_NAME), specimen.read().entries);
    let list_bytes = (size_of(&path) - LIST_START) / 2;
    for byte in LIST_START..LIST_START + list_bytes {
        flip(&path, byte);
        specimen.assert_sound_state();
        flip(&path, list_bytes + byte);
        assert_reported(&specimen, &retained, &format!("byte {byte}"));
        flip(&path, byte);
        specimen.assert_sound_state();
        flip(&path, list_bytes + byte);
    }
}

#[test]
fn a_flipped_byte_in_the_bases_entries_is_reported_and_no_wrong_state_is_sound() {
    let specimen = folded();
    let (path, retained) = (specimen.path(&run_name(&specimen)), specimen.read().entries);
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
    flip(&specimen.path(&run_name(&specimen)), ENTRIES_START + 8);
    let state = specimen.state();
    assert!(has_damage(&state));
    assert_eq!(without_offsets(&state.entries), state_after(&specimen.truth)[1..]);
}

#[test]
fn a_base_cut_at_any_byte_is_reported_and_no_wrong_state_is_sound() {
    let specimen = folded();
    let retained = specimen.read().entries;
    // The first list of runs ends here, and the second is to spare.
    let list_end = size_of(&specimen.path(BASE_NAME)).midpoint(LIST_START);
    let run = run_name(&specimen);
    for (name, end) in [(BASE_NAME, list_end), (&run, size_of(&specimen.path(&run)))] {
        let copy = specimen.copy();
        // A list that ends in zeros is whole without them.
        let last =
            fs::read(copy.path(name)).unwrap()[..end as usize].iter().rposition(|&it| it != 0);
        for byte in (0..=last.unwrap() as u64).rev() {
            cut(&copy.path(name), byte);
            assert_reported(&copy, &retained, &format!("{name} cut at {byte}"));
            if byte % 256 == 0 {
                assert_stays_in_doubt(&copy, &format!("{name} cut at {byte}"));
            }
        }
    }
}

#[test]
fn a_run_that_goes_missing_is_damage_even_under_a_writer_that_has_read_it() {
    let mut specimen = folded();
    let logger = specimen.open(&format!("{SMALL_PARTS} retain-size=8KiB"));
    let start = specimen.log().start();
    record(&logger, 200..400);
    specimen.truth.extend(steps(200..600));
    eventually("it has folded", || specimen.log().start() > start);
    // Only the names: retention is deleting files meanwhile.
    let names = race_logfile::Directory::on_disk(specimen.dir()).unwrap().names().unwrap();
    for name in names.iter().filter(|name| name.starts_with("race.base.")) {
        let _ = fs::remove_file(specimen.dir().join(name));
    }
    record(&logger, 400..600);
    logger.close().unwrap();
    specimen.assert_honest_state("runs removed");
    specimen.fold();
    specimen.assert_honest_state("runs removed, and folded again");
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
