//! Parts that are missing, short, out of place, or have a header that cannot be used.

use std::{fs, path::Path};

use race_logfile::{PART_HEADER_BYTES, PartHeader, file_header::FileHeader, part_name};
use race_tests::{Contents, HookedDisk, eventually, options};
use racelog::{ErrorKind, Gap, GapCause, Log, Offset, Query, Result};

use crate::specimen::*;

const VERSION_BYTE: usize = 8;
const FEATURES_BYTE: usize = 10;

fn start_of(part: u32) -> Offset {
    Offset::new(part, PART_HEADER_BYTES)
}

/// Harms a part, and checks that it alone is lost, and that the gap names it.
#[track_caller]
fn assert_part_is_lost(specimen: &Specimen, part: u32, cause: GapCause, harm: impl Fn(&Specimen)) {
    let from = if part == 1 { Offset::ZERO } else { specimen.end_of(part - 1) };
    let (gap, copy) = (Gap::between(cause, from, specimen.end_of(part)), specimen.copy());
    harm(&copy);
    copy.assert_loses(start_of(part)..start_of(part + 1), &[gap]);
    assert!(gap.to_string().contains(&part_name(part)), "{gap}");
    copy.assert_writable(&gap.to_string());
}

#[test]
fn a_missing_part_is_named_and_the_rest_is_read_be_it_first_middle_or_last() {
    let specimen = Specimen::closed();
    for part in 1..=specimen.log().end().part {
        let remove = |copy: &Specimen| fs::remove_file(copy.part(part)).unwrap();
        assert_part_is_lost(&specimen, part, GapCause::MissingPart, remove);
    }
}

#[test]
fn parts_that_a_listing_passes_over_are_not_missing() {
    let specimen = Specimen::closed();
    let (all, last) = (Contents::of(specimen.dir()), specimen.log().end().part);
    for unlisted in [1..=1, 2..=2, 2..=last - 1, 2..=last, 1..=last - 1] {
        let disk = HookedDisk::not_listing(unlisted.clone().map(part_name));
        let log = Log::open_on(disk, specimen.dir()).unwrap();
        assert!(Contents::read(&log, &Query::default()) == all, "without {unlisted:?}");
    }
}

#[test]
fn two_missing_parts_in_a_row_are_one_gap() {
    let specimen = Specimen::closed();
    let gap = Gap::between(GapCause::MissingPart, specimen.end_of(1), specimen.end_of(3));
    [2, 3].into_iter().for_each(|part| fs::remove_file(specimen.part(part)).unwrap());
    specimen.assert_loses(start_of(2)..start_of(4), &[gap]);
}

#[test]
fn a_log_that_has_lost_all_its_parts_is_damaged_and_not_empty() {
    let specimen = Specimen::closed();
    let end = specimen.log().end();
    (1..=end.part).for_each(|part| fs::remove_file(specimen.part(part)).unwrap());
    let gap = Gap::between(GapCause::MissingPart, Offset::ZERO, end);
    specimen.assert_loses(Offset::ZERO..end, &[gap]);
    specimen.assert_writable("no parts");
}

#[test]
fn a_part_swapped_for_another_logs_is_named_and_the_rest_is_read() {
    let (specimen, other) = (Specimen::closed(), Specimen::closed());
    for part in 1..=specimen.log().end().part {
        let stranger = other.part(part.min(4));
        let swap = |copy: &Specimen| fs::copy(&stranger, copy.part(part)).map(drop).unwrap();
        assert_part_is_lost(&specimen, part, GapCause::ForeignPart, swap);
    }
}

#[test]
fn a_part_copied_over_another_of_the_same_log_is_not_read_twice() {
    let repeat = |copy: &Specimen| fs::copy(copy.part(2), copy.part(3)).map(drop).unwrap();
    assert_part_is_lost(&Specimen::closed(), 3, GapCause::ForeignPart, repeat);
}

#[test]
fn a_part_cut_exactly_between_two_entries_is_damage_and_the_rest_is_read() {
    let specimen = Specimen::closed();
    for (index, Place { start, .. }) in specimen.places().into_iter().enumerate() {
        let (copy, end) = (specimen.copy(), specimen.end_of(start.part));
        cut(&copy.part(start.part), start.byte.into());
        copy.assert_loses(start..end, &[Gap::between(GapCause::Damaged, start, end)]);
        if index % 19 == 0 || end == specimen.log().end() {
            copy.assert_writable(&start.to_string());
        }
    }
}

#[test]
fn a_middle_part_cut_at_any_byte_loses_only_its_own_end() {
    let specimen = Specimen::closed();
    let (places, end) = (specimen.places(), specimen.end_of(3));
    for byte in (0..end.byte).rev() {
        cut(&specimen.part(3), byte.into());
        let torn = places.iter().find(|place| place.end > Offset::new(3, byte)).unwrap().start;
        let header = Gap::between(GapCause::Damaged, Offset::new(3, 0), start_of(3));
        let gaps = [header, Gap::between(GapCause::Damaged, torn, end)];
        specimen.assert_loses(torn..end, &gaps[usize::from(byte >= PART_HEADER_BYTES)..]);
    }
}

#[test]
fn a_flipped_byte_in_a_parts_header_is_damage_and_loses_no_entry() {
    let specimen = Specimen::closed();
    for part in [1, 3, specimen.log().end().part] {
        let gap = Gap::between(GapCause::Damaged, Offset::new(part, 0), start_of(part));
        for byte in 0..PART_HEADER_BYTES {
            specimen.flip(Offset::new(part, byte));
            specimen.assert_loses(Offset::ZERO..Offset::ZERO, &[gap]);
            if byte == 0 {
                specimen.assert_writable(&gap.to_string());
            }
            specimen.flip(Offset::new(part, byte));
        }
    }
}

#[test]
fn a_flipped_bit_in_a_parts_version_costs_no_entry_in_either_format() {
    let kept = Specimen::copy_of(&Path::new(env!("CARGO_MANIFEST_DIR")).join("logs/v1"));
    for specimen in [Specimen::new(ONE_PART, |logger| record(logger, 0..30)), kept] {
        let (before, path) = (specimen.read().entries, specimen.part(specimen.log().end().part));
        let sound = fs::read(&path).unwrap();
        for bit in 8 * VERSION_BYTE..8 * VERSION_BYTE + 32 {
            overwrite(&path, bit as u64 / 8, &[sound[bit / 8] ^ 1 << (bit % 8)]);
            assert_eq!(specimen.read().entries, before, "bit {bit}");
            assert!(has_damage(&specimen.read()), "bit {bit}");
            assert!(!has_damage(&specimen.state()), "bit {bit}");
            specimen.assert_writable(&format!("bit {bit}"));
            overwrite(&path, 0, &sound);
        }
    }
}

#[test]
fn a_part_cut_short_is_not_hidden_by_a_damaged_header_in_the_next() {
    let mut specimen = Specimen::new(ONE_PART, |logger| record(logger, 0..30));
    specimen.carry_on("queue-size=16KiB part-hard-limit=1KiB", 30..33);
    let start = specimen.truth[20].offset.unwrap();
    cut(&specimen.part(1), start.byte.into());
    specimen.flip(Offset::new(2, 0));
    assert!(has_damage(&specimen.read()));
    specimen.assert_honest_state("part 1 is short and part 2 has no header");
}

fn read_all(specimen: &Specimen) -> Result<()> {
    let mut reader = Log::open(specimen.dir())?.read(&Query::default())?;
    while reader.next()?.is_some() {}
    Ok(())
}

#[test]
fn a_newer_format_is_refused_by_name_and_left_as_it_is() {
    let specimen = Specimen::closed();
    let newer = PartHeader::VERSION + 1;
    for part in 1..=specimen.log().end().part {
        edit_header(&specimen.part(part), |header| header[VERSION_BYTE] = newer);
    }
    let before = files(specimen.dir());
    for error in [Log::open(specimen.dir()).err(), options("").open(specimen.dir()).err()] {
        let error = error.unwrap();
        assert_eq!(error.kind(), ErrorKind::NewerFormat);
        assert!(error.to_string().contains(&format!(".log has format version {newer}")), "{error}");
    }
    assert!(files(specimen.dir()) == before);
}

#[test]
fn one_part_of_a_newer_format_is_refused_and_not_taken_for_damage_or_the_end() {
    let specimen = Specimen::closed();
    let last = specimen.log().end().part;
    for (part, byte) in
        [(1, VERSION_BYTE), (3, VERSION_BYTE), (last, VERSION_BYTE), (3, FEATURES_BYTE)]
    {
        let copy = specimen.copy();
        edit_header(&copy.part(part), |header| header[byte] += 2);
        let error = read_all(&copy).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::NewerFormat);
        assert!(error.to_string().contains(&part_name(part)), "{error}");
    }
}

#[test]
fn files_that_only_look_like_parts_are_ignored() {
    let specimen = Specimen::closed();
    for name in ["race_7.log", "race_000000.log", "race_000009.log.bak", "race_4294967296.log"] {
        fs::copy(specimen.part(2), specimen.path(name)).unwrap();
    }
    assert_eq!((specimen.read().entries, specimen.read().gaps), (specimen.truth.clone(), vec![]));
    specimen.assert_writable("strays");
}

/// The fuzzer found that retention would fold for ever, to expire a part that no other follows on.
#[test]
fn a_stray_part_among_the_numbers_that_a_crash_skipped_does_not_hold_retention_up() {
    let mut specimen = Specimen::killed(ONE_PART, |logger| record(logger, 0..10), |_| ());
    specimen.carry_on(ONE_PART, 10..20);
    fs::copy(Specimen::closed().part(3), specimen.part(3)).unwrap();
    assert_eq!(without_offsets(&specimen.read().entries), steps(0..20));

    let logger = specimen.open(&format!("{SMALL_PARTS} retain-age=1ns"));
    eventually("the first part has expired", || !specimen.part(1).exists());
    logger.close().unwrap();
    assert_eq!(specimen.log().writer(), None);
    specimen.assert_honest_state("a stray part");
}
