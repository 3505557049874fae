//! A dead writer's queue with stale or scribbled pages: nothing is invented or replayed twice.

use std::{fs, ops::Range, path::Path};

use race_logfile::{Directory, Survey};
use race_tests::{Contents, Owned, eventually};
use racelog::{GapCause, Logger, Time};

use crate::specimen::*;

const PAGE_BYTES: usize = 4096;
const SECTOR_BYTES: usize = 512;
/// The ring has gone round twice when the writer is held up, and it then wraps again.
const WRITTEN: u32 = 1000;
const ACCEPTED: u32 = 1200;

/// A killed writer's log, and its queue as it was at several moments before.
fn killed() -> (Specimen, Vec<Vec<u8>>) {
    let images = std::cell::RefCell::new(Vec::new());
    let record_and_copy = |logger: &Logger, dir: &Path, numbers: Range<u32>| {
        for first in numbers.step_by(100) {
            record(logger, first..first + 100);
            images.borrow_mut().push(fs::read(dir.join(QUEUE)).unwrap());
        }
    };
    let specimen = Specimen::empty().killed_writer(
        ONE_PART,
        |logger, dir| {
            record_and_copy(logger, dir, 0..WRITTEN);
            logger.sync().unwrap();
        },
        |logger, dir| record_and_copy(logger, dir, WRITTEN..ACCEPTED),
    );
    assert_eq!(without_offsets(&specimen.truth), steps(0..ACCEPTED));
    assert_eq!(specimen.log().summary(|_, _| ()).unwrap().queued_entries, 200);
    (specimen, images.into_inner())
}

/// Whether all of `entries` are in `truth`, once each and in its order.
fn is_drawn_from(entries: &[Owned], truth: &[Owned]) -> bool {
    let mut truth = truth.iter();
    entries.iter().all(|entry| truth.any(|true_entry| true_entry == entry))
}

/// Checks that nothing is invented or repeated, and that any loss shows.
#[track_caller]
fn assert_nothing_invented(specimen: &Specimen, case: &str) -> Contents {
    let read = specimen.read();
    assert!(is_drawn_from(&read.entries, &specimen.truth), "{case}");
    assert!(read.entries.len() >= WRITTEN as usize, "{case}");
    assert!(read.entries == specimen.truth || !read.gaps.is_empty(), "{case}: a silent loss");
    assert!(
        read.gaps.iter().all(|gap| gap.cause != GapCause::Discarded),
        "{case}: {:?}",
        read.gaps
    );
    read
}

#[track_caller]
fn assert_prefix(specimen: &Specimen, case: &str) {
    let read = assert_nothing_invented(specimen, case);
    assert!(specimen.truth.starts_with(&read.entries), "{case}");
    assert!(!has_damage(&read), "{case}: {:?}", read.gaps);
}

#[test]
fn an_unharmed_queue_is_read_without_changing_a_file_and_is_recovered_once() {
    let (specimen, _) = killed();
    let before = files(specimen.dir());
    specimen.assert_sound_state();
    assert_eq!((specimen.verify().entries, specimen.verify().damage), (ACCEPTED.into(), vec![]));
    assert!(files(specimen.dir()) == before);
    for recovered_entries in [200, 0] {
        assert_eq!(specimen.open(ONE_PART).opening().recovered_entries, recovered_entries);
        assert_eq!(without_offsets(&specimen.read().entries), steps(0..ACCEPTED));
    }
}

#[test]
fn a_flipped_byte_in_a_queued_entry_loses_that_entry_alone() {
    let (written, queued) = (|l: &Logger| record(l, 0..5), |l: &Logger| record(l, 5..15));
    let specimen = Specimen::killed(ONE_PART, written, queued);
    let queue = fs::read(specimen.path(QUEUE)).unwrap();
    let payload = queue.windows(7).position(|bytes| bytes == b"step 10").unwrap() as u64;
    let mut expected = steps(0..15);
    expected.remove(10);
    for byte in payload - 24..payload + 16 {
        flip(&specimen.path(QUEUE), byte);
        let read = specimen.read();
        assert_eq!(without_offsets(&read.entries), expected, "byte {byte}");
        assert!(has_damage(&read) && has_damage(&specimen.state()), "byte {byte}");
        assert!(!specimen.verify().damage.is_empty());
        flip(&specimen.path(QUEUE), byte);
    }

    flip(&specimen.path(QUEUE), payload);
    let opening = *specimen.open(ONE_PART).opening();
    assert_eq!(
        (opening.clean, opening.recovered_entries, opening.unreadable_bytes),
        (false, 9, 40)
    );
    assert_eq!(without_offsets(&specimen.read().entries), expected);
    assert!(has_damage(&specimen.read()) && has_damage(&specimen.state()));
}

#[test]
fn a_flipped_byte_in_a_written_dumpable_does_not_hide_the_unwritten_entries_behind_it() {
    const LARGE: Time = Time(0x1234_5678_9ABC);
    let original = Specimen::empty();
    let one_round = |logger: &Logger, _: &Path| {
        let _holds_up_the_rest = logger.entry(EVENT).claim(8).unwrap();
        logger.entry(EVENT).time(LARGE).dump(vec![7; 4096]).unwrap();
        record(logger, 0..5);
    };
    let specimen = original.killed_writer(ONE_PART, |_, _| (), one_round);
    let first_step = original.read().entries[1].offset.unwrap().byte as usize;
    fs::write(specimen.part(1), &fs::read(original.part(1)).unwrap()[..first_step]).unwrap();
    assert_eq!(without_offsets(&specimen.read().entries[1..]), steps(0..5));

    let queue = fs::read(specimen.path(QUEUE)).unwrap();
    let stamp = queue.windows(8).position(|it| it == LARGE.0.to_le_bytes()).unwrap();
    flip(&specimen.path(QUEUE), stamp as u64);
    assert_eq!(
        (specimen.read().entries.len(), causes(&specimen.read())),
        (1, vec![GapCause::Damaged])
    );
}

/// The bytes of the queue's file that these steps take. Both ends are steps without a key.
fn bytes_of(specimen: &Specimen, steps: Range<u32>) -> Range<usize> {
    let queue = fs::read(specimen.path(QUEUE)).unwrap();
    let start = |number: u32| {
        let payload = step(number).payload;
        queue.windows(payload.len()).position(|bytes| bytes == payload).unwrap() - 24
    };
    start(steps.start)..start(steps.end)
}

fn causes(contents: &Contents) -> Vec<GapCause> {
    contents.gaps.iter().map(|gap| gap.cause).collect()
}

#[test]
fn zeroed_entries_are_damage_if_others_follow_and_a_lost_tail_if_none_do() {
    let specimen = Specimen::killed(ONE_PART, |l| record(l, 0..10), |l| record(l, 10..40));
    let (middle, tail) = (bytes_of(&specimen, 13..23), bytes_of(&specimen, 33..37).start);
    overwrite(&specimen.path(QUEUE), tail as u64, &[0; 512]);
    assert_eq!(without_offsets(&specimen.read().entries), steps(0..33));
    assert!(!specimen.read().gaps.is_empty());

    overwrite(&specimen.path(QUEUE), middle.start as u64, &vec![0; middle.len()]);
    assert_eq!(without_offsets(&specimen.read().entries), [steps(0..13), steps(23..33)].concat());
    assert_eq!(causes(&specimen.read())[0], GapCause::Damaged);
    specimen.assert_writable("zeros");
}

/// What a writer leaves that is killed with a claim open and 30 steps behind it, once the logger
/// has seen them. Also its queue as it was before those steps.
fn killed_behind_claim() -> (Specimen, Vec<u8>) {
    let live = Specimen::empty();
    let logger = live.open(&format!("{ONE_PART} full-timeout=1ms"));
    let _open = logger.entry(EVENT).claim(8).unwrap();
    let earlier = fs::read(live.path(QUEUE)).unwrap();
    record(&logger, 10..40);
    let level = logger.counters().queue_bytes;
    eventually("the logger has seen them", || {
        let dir = Directory::on_disk(live.dir()).unwrap();
        Survey::open(dir).unwrap().status().unwrap().queue_seen == level
    });
    (live.copy(), earlier)
}

#[test]
fn stale_pages_behind_a_claim_show_within_one_boot() {
    let (specimen, earlier) = killed_behind_claim();
    assert_eq!((specimen.read().entries.len(), specimen.read().gaps), (30, vec![]));
    let middle = bytes_of(&specimen, 13..23);
    overwrite(&specimen.path(QUEUE), middle.start as u64, &earlier[middle]);
    assert_eq!(without_offsets(&specimen.read().entries), [steps(10..13), steps(23..40)].concat());
    assert_eq!(causes(&specimen.read()), [GapCause::Damaged]);

    fs::write(specimen.path(QUEUE), earlier).unwrap();
    assert_eq!(
        (specimen.read().entries, causes(&specimen.read())),
        (vec![], vec![GapCause::Crash])
    );
}

#[test]
fn without_proof_of_the_boot_all_that_checks_is_recovered_with_a_gap() {
    let (specimen, earlier) = killed_behind_claim();
    specimen.disguise_boot();
    assert_eq!(without_offsets(&specimen.read().entries), steps(10..40));
    assert_eq!(causes(&specimen.read()), [GapCause::Crash], "they were seen to overtake the claim");

    overwrite(&specimen.path(QUEUE), 128, &earlier[128..PAGE_BYTES]);
    assert_eq!(without_offsets(&specimen.read().entries), steps(10..40));
    assert_eq!(causes(&specimen.read()), [GapCause::Damaged, GapCause::Crash]);
    specimen.assert_writable("no proof");
}

#[test]
fn another_boot_id_alone_as_in_format_1_is_no_proof_of_a_restart() {
    let (specimen, earlier) = killed_behind_claim();
    overwrite(&specimen.path(QUEUE), 128, &earlier[128..PAGE_BYTES]);
    specimen.reboot();
    assert_eq!(specimen.read().entries, []);
    edit_header(&specimen.path(QUEUE), |header| header[BOOT_TIMES].fill(0));
    assert_eq!(without_offsets(&specimen.read().entries), steps(10..40));
}

#[test]
fn a_flipped_byte_in_the_queues_header_page_invents_and_repeats_nothing() {
    let (specimen, _) = killed();
    for byte in 0..SECTOR_BYTES as u64 {
        flip(&specimen.path(QUEUE), byte);
        assert_prefix(&specimen, &format!("byte {byte}"));
        if byte % 64 == 0 {
            specimen.assert_writable(&format!("byte {byte}"));
        }
        flip(&specimen.path(QUEUE), byte);
    }
}

#[test]
fn scribbled_pages_invent_and_repeat_nothing() {
    let (specimen, _) = killed();
    let queue = fs::read(specimen.path(QUEUE)).unwrap();
    let part = fs::read(specimen.part(1)).unwrap();
    for (index, at) in (0..queue.len() - PAGE_BYTES).step_by(SECTOR_BYTES + 8).enumerate() {
        let elsewhere = &queue[PAGE_BYTES + (at + 2000) % (2 * PAGE_BYTES)..][..PAGE_BYTES];
        let scribbles =
            [&noise(at as u64, PAGE_BYTES), elsewhere, &part[at..][..PAGE_BYTES], &[0xFF; 512]];
        for (kind, scribble) in scribbles.into_iter().enumerate() {
            let case = format!("scribble {kind} at {at}");
            overwrite(&specimen.path(QUEUE), at as u64, scribble);
            let read = assert_nothing_invented(&specimen, &case);
            let is_prefix = specimen.truth.starts_with(&read.entries);
            assert!(is_prefix || has_damage(&specimen.state()), "{case}");
            if index % 8 == kind {
                specimen.assert_writable(&case);
            }
            fs::write(specimen.path(QUEUE), &queue).unwrap();
        }
    }
}

/// A queue of which each page, or each sector, is from one of `images`.
fn mix(images: &[Vec<u8>], seed: u64) -> Vec<u8> {
    let unit = if seed.is_multiple_of(2) { PAGE_BYTES } else { SECTOR_BYTES };
    let choices = noise(seed, images[0].len() / unit).into_iter().enumerate();
    let piece = |(index, choice): (usize, u8)| {
        &images[usize::from(choice) % images.len()][index * unit..][..unit]
    };
    choices.flat_map(piece).copied().collect()
}

#[test]
fn stale_pages_after_a_power_cut_leave_a_prefix() {
    let (specimen, mut images) = killed();
    images.push(vec![0; images[0].len()]);
    images.extend(std::iter::repeat_n(fs::read(specimen.path(QUEUE)).unwrap(), 12));
    let mut lengths = std::collections::BTreeSet::new();
    for seed in 0..300 {
        fs::write(specimen.path(QUEUE), mix(&images, seed)).unwrap();
        specimen.reboot();
        assert_prefix(&specimen, &format!("seed {seed}"));
        if lengths.insert(specimen.read().entries.len()) {
            specimen.assert_writable(&format!("seed {seed}"));
        }
    }
    assert!(lengths.len() > 3, "the stale pages made little difference: {lengths:?}");
}

/// Copying a live log mixes pages of different ages within one boot.
#[test]
fn stale_pages_in_a_round_that_is_half_written_repeat_nothing() {
    let mut images = Vec::new();
    let queue = |logger: &Logger, dir: &Path| {
        let holds_up_the_rest = logger.entry(EVENT).claim(8).unwrap();
        for first in (0..150).step_by(10) {
            if first % 50 == 0 {
                images.push(fs::read(dir.join(QUEUE)).unwrap());
            }
            record(logger, first..first + 10);
            // Room in the queue that takes none in the part.
            drop(logger.entry(EVENT).claim(200).unwrap());
        }
        images.push(fs::read(dir.join(QUEUE)).unwrap());
        drop(holds_up_the_rest);
    };
    let live = Specimen::empty();
    let specimen = live.killed_writer(ONE_PART, |_, _| (), queue);
    let (last, part) = (fs::read(specimen.path(QUEUE)).unwrap(), fs::read(live.part(1)).unwrap());
    images.push(last.clone());
    for seed in 0..600 {
        fs::write(specimen.part(1), &part[..64 + 8 * seed as usize]).unwrap();
        fs::write(specimen.path(QUEUE), mix(&images, seed)).unwrap();
        overwrite(&specimen.path(QUEUE), 0, &last[..PAGE_BYTES]);
        for _ in ["the same boot", "a later one"] {
            let read = without_offsets(&specimen.read().entries);
            assert!(is_drawn_from(&read, &specimen.truth), "seed {seed}");
            specimen.reboot();
        }
    }
}

#[test]
fn a_whole_queue_from_an_earlier_moment_replays_nothing_twice() {
    let (specimen, images) = killed();
    for (moment, image) in images.iter().enumerate() {
        fs::write(specimen.path(QUEUE), image).unwrap();
        specimen.reboot();
        assert_prefix(&specimen, &format!("moment {moment}"));
    }
}

#[test]
fn a_queue_put_back_after_its_recovery_replays_nothing_twice() {
    for later_steps in [0, 3, 100] {
        let (specimen, _) = killed();
        let queue = fs::read(specimen.path(QUEUE)).unwrap();
        let logger = specimen.open(SMALL_PARTS);
        record(&logger, ACCEPTED..ACCEPTED + later_steps);
        logger.sync().unwrap();
        let killed_again = specimen.copy();
        logger.close().unwrap();
        for log in [killed_again, specimen] {
            fs::write(log.path(QUEUE), &queue).unwrap();
            assert_eq!(without_offsets(&log.read().entries), steps(0..ACCEPTED + later_steps));
            log.assert_writable("the old queue");
        }
    }
}

#[test]
fn a_queue_that_is_missing_short_or_another_logs_is_a_gap() {
    let ((specimen, _), (other, _)) = (killed(), killed());
    let queue = fs::read(specimen.path(QUEUE)).unwrap();
    let foreign = fs::read(other.path(QUEUE)).unwrap();
    for bytes in [Some(&foreign[..]), Some(&queue[..2 * PAGE_BYTES]), Some(&[]), None] {
        match bytes {
            Some(bytes) => fs::write(specimen.path(QUEUE), bytes).unwrap(),
            None => fs::remove_file(specimen.path(QUEUE)).unwrap(),
        }
        let read = assert_nothing_invented(&specimen, "no usable queue");
        assert_eq!((read.entries.len(), read.gaps[0].cause), (WRITTEN as usize, GapCause::Crash));
        specimen.assert_writable("no usable queue");
    }
}
