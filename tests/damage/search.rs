//! The search for the next entry after damage must invent nothing, and take linear time.

use std::fs;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use race_logfile::{Directory, HEADER_BYTES, RawItem, Survey, layout::run_name};
use race_tests::{Call, HookedDisk, options};
use racelog::{Gap, GapCause, Offset};

use crate::specimen::*;

/// A directory, and the count of the bytes that are read through it.
fn metered(path: &std::path::Path) -> (Directory, Arc<AtomicUsize>) {
    let read_bytes = Arc::new(AtomicUsize::new(0));
    let meter = Arc::clone(&read_bytes);
    let disk = HookedDisk::on_all(move |_, call| {
        if let Call::Read { size_bytes } = call {
            meter.fetch_add(size_bytes, Relaxed);
        }
        Ok(())
    });
    (Directory::root(disk).open_dir(path).unwrap(), read_bytes)
}

fn integers(size_bytes: usize, word: impl Fn(u64) -> u64) -> Vec<u8> {
    let mut bytes = vec![0; size_bytes];
    for (index, place) in bytes.as_chunks_mut().0.iter_mut().enumerate() {
        *place = word(index as u64).to_le_bytes();
    }
    bytes
}

/// Damages the header before `payload`, so that a reader has to search all of it.
#[track_caller]
fn assert_linear_search(payload: &[u8]) {
    let dir = tempfile::tempdir().unwrap();
    let logger = options(&format!("{ONE_PART} part-soft-limit=1GiB")).open(&dir).unwrap();
    for payload in [payload, b"after"] {
        logger.append(EVENT, payload).unwrap();
    }
    logger.close().unwrap();
    let start = Offset::new(1, race_logfile::PART_HEADER_BYTES);
    flip(&dir.path().join("race_000001.log"), u64::from(start.byte) + 3);

    let (dir, read_bytes) = metered(dir.path());
    let mut reader = Survey::open(dir).unwrap().reader();
    let (mut gaps, mut payloads) = (Vec::new(), Vec::new());
    while let Some(item) = reader.next().unwrap() {
        match item {
            RawItem::Entry(_, entry) if entry.header.kind.is_own() => {}
            RawItem::Entry(_, entry) => payloads.push(entry.payload.to_vec()),
            RawItem::Gap(gap) => gaps.push(gap),
        }
    }
    let end = start.plus((HEADER_BYTES + payload.len()) as u32);
    assert_eq!(gaps, [Gap::between(GapCause::Damaged, start, end)]);
    assert_eq!(payloads, [b"after"]);
    let passes = read_bytes.load(Relaxed).div_ceil(payload.len());
    assert!((1..=6).contains(&passes), "the payload was read {passes} times over");
}

#[test]
fn damage_before_256_mib_of_small_integers_invents_nothing_in_linear_time() {
    assert_linear_search(&integers(256 << 20, |index| index));
}

#[test]
fn damage_before_words_that_all_look_like_long_entries_is_passed_in_linear_time() {
    let size_bytes = 32 << 20;
    let length = |index| (size_bytes - 8 * index) / 2 + 24;
    assert_linear_search(&integers(
        size_bytes as usize,
        |i| if i % 3 == 0 { length(i) } else { 0 },
    ));
}

#[test]
fn damage_before_zeros_or_one_repeated_word_is_passed_in_linear_time() {
    for word in [0, 1 << 20] {
        assert_linear_search(&integers(16 << 20, |_| word));
    }
}

#[test]
fn damage_in_the_base_is_passed_in_linear_time() {
    let size_bytes = 32 << 20;
    let length = |index| (size_bytes - 8 * index) / 2 + 24;
    let payload = integers(size_bytes as usize, |i| if i % 3 == 0 { length(i) } else { 0 });
    let specimen = Specimen::new(SMALL_PARTS, |logger| {
        logger.put(VALVE, b"large", &payload).unwrap();
        record(logger, 0..50);
    });
    specimen.fold();
    flip(&specimen.path(&run_name(1)), 64 + 8 + 3);

    let (dir, read_bytes) = metered(specimen.dir());
    let mut base = Survey::open(dir).unwrap().open_base().unwrap().unwrap();
    let mut keys = Vec::new();
    assert!(!base.scan(|_, entry| keys.push(entry.key.unwrap().to_vec())).unwrap());
    assert_eq!(keys[0], b"once 0");
    let passes = read_bytes.load(Relaxed).div_ceil(payload.len());
    assert!((1..=6).contains(&passes), "the base was read {passes} times over");
}

#[test]
fn many_damaged_entries_are_passed_in_linear_time() {
    let specimen = Specimen::new(ONE_PART, |logger| record(logger, 0..20_000));
    let places = specimen.places();
    let mut part = fs::read(specimen.part(1)).unwrap();
    places.iter().step_by(2).for_each(|place| part[place.start.byte as usize + 20] ^= 1);
    fs::write(specimen.part(1), &part).unwrap();

    let (dir, read_bytes) = metered(specimen.dir());
    let (mut reader, mut items) = (Survey::open(dir).unwrap().reader(), 0);
    while reader.next().unwrap().is_some() {
        items += 1;
    }
    assert_eq!(items, places.len());
    assert!(read_bytes.load(Relaxed) <= 3 * part.len());
}

#[test]
fn damage_before_a_payload_that_is_itself_a_log_invents_nothing() {
    let other = Specimen::new(ONE_PART, |logger| record(logger, 0..50));
    // The first of these puts the other log's entries at the very offsets that they had there.
    let other_part = fs::read(other.part(1)).unwrap();
    for payload in [&other_part[64 + HEADER_BYTES..], &other_part] {
        let specimen = Specimen::new(ONE_PART, |logger| {
            logger.append(EVENT, payload).unwrap();
            record(logger, 50..53);
        });
        let Place { start, end, .. } = specimen.places()[0];
        specimen.flip(start);
        specimen.assert_loses(start..end, &[Gap::between(GapCause::Damaged, start, end)]);
    }
}

#[test]
fn damage_before_a_payload_that_is_a_copy_of_the_same_log_repeats_nothing() {
    let mut specimen = Specimen::new(ONE_PART, |logger| record(logger, 0..50));
    let logger = specimen.open(ONE_PART);
    logger.append(EVENT, &fs::read(specimen.part(1)).unwrap()).unwrap();
    logger.close().unwrap();
    specimen.truth = specimen.read().entries;
    let Place { start, end, .. } = *specimen.places_of(EVENT).last().unwrap();
    specimen.flip(start);
    specimen.assert_loses(start..end, &[Gap::between(GapCause::Damaged, start, end)]);
}
