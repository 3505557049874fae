//! Copies that were made while the log was written, and parts that were moved away or lie alone.

use std::collections::BTreeMap;
use std::{fs, ops::Range, path::PathBuf};

use race_logfile::{INDEX_NAME, STATUS_NAME, part_name};
use race_tests::{Contents, eventually};
use racelog::{At, ErrorKind, Filter, Gap, GapCause, Log, Logger, Offset, Query, Time};

use crate::specimen::*;

type Files = BTreeMap<PathBuf, Vec<u8>>;

/// Each byte of the queue's free room.
const VACANT: u8 = 0xC7;

/// A closed log of 120 steps, and its files after each five of them were synced.
fn moments() -> (Specimen, Vec<Files>) {
    let mut original = Specimen::empty();
    let logger = original.open(SMALL_PARTS);
    let moment = |first| {
        record(&logger, first..first + 5);
        logger.sync().unwrap();
        files(original.dir())
    };
    let moments = (0..120).step_by(5).map(moment).collect();
    logger.close().unwrap();
    original.truth = original.read().entries;
    (original, moments)
}

fn assemble(original: &Specimen, files: impl IntoIterator<Item = (PathBuf, Vec<u8>)>) -> Specimen {
    let mut copy = Specimen::empty();
    files.into_iter().for_each(|(name, bytes)| fs::write(copy.dir().join(name), bytes).unwrap());
    copy.truth = original.truth.clone();
    copy
}

fn causes(contents: &Contents) -> Vec<GapCause> {
    contents.gaps.iter().map(|gap| gap.cause).collect()
}

/// Returns how many entries the copy has.
#[track_caller]
fn assert_sound_prefix(copy: &Specimen, case: &str) -> usize {
    let (read, state) = (copy.read(), copy.state());
    assert_eq!(without_offsets(&read.entries), steps(0..read.entries.len() as u32), "{case}");
    assert!(causes(&read).iter().all(|&cause| cause == GapCause::Crash), "{case}: {:?}", read.gaps);
    assert_eq!((without_offsets(&state.entries), state.gaps), (state_after(&read.entries), vec![]));
    assert_eq!(copy.verify().damage, [""; 0], "{case}");
    read.entries.len()
}

#[test]
fn a_copy_with_each_file_from_another_moment_is_a_sound_prefix() {
    let (original, moments) = moments();
    let mut short_copies = 0;
    for seed in 0..150 {
        let mut dice = fastrand::Rng::with_seed(seed);
        let listed = dice.usize(..moments.len());
        let mut status_moment = 0;
        let files = moments[listed].keys().filter_map(|name| {
            // A second pass of rsync has files from before its listing too.
            let moment = dice.usize(listed.saturating_sub(6)..moments.len().min(listed + 6));
            status_moment = if name == STATUS_NAME { moment } else { status_moment };
            Some((name.clone(), moments[moment].get(name)?.clone()))
        });
        let copy = assemble(&original, files);
        // A part that is missing before others is the next test's.
        if copy.read().gaps.iter().any(|gap| gap.cause == GapCause::Absent) {
            continue;
        }
        let entries = assert_sound_prefix(&copy, &format!("seed {seed}"));
        if entries < 5 * (status_moment + 1) {
            short_copies += 1;
            assert_eq!(causes(&copy.read()), [GapCause::Crash], "seed {seed}");
        }
        if seed % 5 == 0 {
            let mut written = Specimen::copy_of(copy.dir());
            written.carry_on(SMALL_PARTS, entries as u32..entries as u32 + 1);
            assert_eq!(assert_sound_prefix(&written, &format!("seed {seed}")), entries + 1);
        }
    }
    assert!(short_copies > 30, "{short_copies}");
}

#[test]
fn a_copy_that_retention_overtook_says_what_it_lacks_before_and_after_it_is_written_to() {
    let (original, moments) = moments();
    let mut copy = assemble(&original, moments[20].clone());
    fs::remove_file(copy.part(2)).unwrap();
    let gap = Gap::between(GapCause::Absent, original.end_of(1), original.end_of(2));
    for _ in 0..2 {
        let (read, state) = (copy.read(), copy.state());
        assert_eq!((read.gaps[0], has_damage(&read)), (gap, false));
        assert_eq!(copy.verify().damage, [""; 0]);
        assert!(!state.gaps.is_empty() && causes(&state).iter().all(|&cause| cause == gap.cause));
        copy.carry_on(SMALL_PARTS, 200..201);
    }
    fs::remove_file(copy.part(4)).unwrap();
    assert!(has_damage(&copy.read()));
}

#[test]
fn a_copy_ends_where_its_last_part_is_cut_or_was_still_zeros_and_other_flaws_stay_damage() {
    let (original, moments) = moments();
    let whole = assemble(&original, moments[17].clone());
    let last = whole.log().end().part;
    let places = whole.places().into_iter().filter(|place| place.start.part == last);
    let places: Vec<_> = places.collect();
    assert!(places.len() > 3);
    for Place { start, end, .. } in places {
        let before = original.all_but(start..Offset::MAX).len();
        for byte in [start.byte, start.byte + 8, end.byte - 1] {
            let copy = Specimen::copy_of(whole.dir());
            cut(&copy.part(last), byte.into());
            assert_eq!(assert_sound_prefix(&copy, &format!("cut at {byte}")), before);
        }
        let copy = Specimen::copy_of(whole.dir());
        cut(&copy.part(last), 1 << 16);
        copy.flip(Offset::new(last, end.byte - 1));
        assert!(has_damage(&copy.read()), "{start}");
        overwrite(&copy.part(last), start.byte.into(), &vec![0; (end.byte - start.byte) as usize]);
        assert_eq!(assert_sound_prefix(&copy, &format!("zeros at {start}")), before);
    }
}

#[test]
fn a_short_part_is_damage_in_the_log_itself_though_its_writer_died() {
    let specimen = Specimen::killed(
        ONE_PART,
        |logger| {
            record(logger, 0..20);
            logger.sync().unwrap();
        },
        |_| (),
    );
    cut(&specimen.part(1), specimen.truth[10].offset.unwrap().byte.into());
    assert!(has_damage(&specimen.read()));
    assert_eq!(assert_sound_prefix(&Specimen::copy_of(specimen.dir()), "its copy"), 10);
}

/// The files of a log with five steps, but for a ring that is from later: it has an open claim and
/// then 15 more steps. Also where the claim begins in the queue's file, and each of those steps.
fn with_later_ring() -> (Specimen, Files, usize, impl Fn(u32) -> usize) {
    let original = Specimen::empty();
    let logger = original.open(ONE_PART);
    record(&logger, 0..5);
    logger.sync().unwrap();
    let mut early = files(original.dir());
    let claim = logger.entry(EVENT).claim(8).unwrap();
    record(&logger, 5..20);
    let later = fs::read(original.path(QUEUE)).unwrap();
    drop(claim);
    early.get_mut(&PathBuf::from(QUEUE)).unwrap()[4096..].copy_from_slice(&later[4096..]);
    let start_of = move |number| {
        let payload = step(number).payload;
        later.windows(payload.len()).position(|found| found == payload).unwrap() - 24
    };
    (original, early, start_of(5) - 32, start_of)
}

#[test]
fn a_queue_that_the_logger_changed_while_it_was_copied_gives_no_entry_after_the_change() {
    let (original, files, claim, start_of) = with_later_ring();
    let cleared = |from: usize| (from, vec![VACANT; start_of(14) - from]);
    let rebound = (start_of(12) + 16, noise(1, 8));
    for ((at, bytes), entries) in
        [(cleared(start_of(12) + 24), 12), (rebound, 12), (cleared(claim), 5)]
    {
        let copy = assemble(&original, files.clone());
        overwrite(&copy.path(QUEUE), at as u64, &bytes);
        assert_eq!(assert_sound_prefix(&copy, &format!("a change at {at}")), entries);
        assert_eq!(causes(&copy.read()), [GapCause::Crash]);
    }
}

#[test]
fn appends_that_overtook_the_copying_of_the_queue_follow_a_gap_that_is_no_damage() {
    let (original, files, _, start_of) = with_later_ring();
    let mut copy = assemble(&original, files);
    let missed = start_of(7)..start_of(18);
    assert!(missed.contains(&(4096 + 512)), "a read of the copier's ends there");
    overwrite(&copy.path(QUEUE), missed.start as u64, &vec![VACANT; missed.len()]);
    for _ in 0..2 {
        let read = copy.read();
        assert_eq!(without_offsets(&read.entries), [steps(0..7), steps(18..20)].concat());
        assert_eq!(causes(&read), [GapCause::Absent]);
        assert!(!copy.state().gaps.is_empty() && copy.verify().damage.is_empty());
        copy.carry_on(ONE_PART, 0..0);
    }
}

#[test]
fn loose_parts_and_a_parts_file_are_read_as_what_they_are() {
    let (original, loose) = (Specimen::closed(), Specimen::empty());
    let of_part = |part| {
        original.truth.iter().filter(move |entry| entry.offset.unwrap().part == part).cloned()
    };
    for part in [2, 4] {
        fs::copy(original.part(part), loose.part(part)).unwrap();
    }
    let absent = |from, to| Gap::between(GapCause::Absent, from, original.end_of(to));
    let entries = of_part(2).chain(of_part(4)).collect();
    let gaps = vec![absent(Offset::ZERO, 1), absent(original.end_of(2), 3)];
    assert_eq!(loose.read(), Contents { entries, gaps });
    assert_eq!(loose.verify().damage, [""; 0]);
    assert!(causes(&loose.state()).contains(&GapCause::Absent) && !has_damage(&loose.state()));

    fs::copy(original.part(3), loose.path("incident.bin")).unwrap();
    for path in [original.part(3), loose.path("incident.bin")] {
        let gaps = vec![absent(Offset::ZERO, 2)];
        assert_eq!(Contents::of(&path), Contents { entries: of_part(3).collect(), gaps });
        let log = Log::open(&path).unwrap();
        assert_eq!(log.verify(|_, _| ()).unwrap().damage, [""; 0]);
        assert_eq!(log.summary(|_, _| ()).unwrap().parts.len(), 1);
        assert!(log.cursor("billing").is_err() && Logger::open(&path).is_err());
    }
    let first = Contents::state(&Log::open(original.part(1)).unwrap(), At::End, &Filter::default());
    let expected = state_after(&of_part(1).collect::<Vec<_>>());
    assert_eq!(without_offsets(&first.unwrap().entries), expected);
    assert_eq!(Log::open(original.path(INDEX_NAME)).err().unwrap().kind(), ErrorKind::NotALog);
}

/// Moves the first two parts away, and lets all others expire but those of a last entry.
fn move_away_and_expire(specimen: &Specimen) {
    [1, 2].into_iter().for_each(|part| fs::remove_file(specimen.part(part)).unwrap());
    assert!(has_damage(&specimen.read()));
    let logger = specimen.open(&format!("{SMALL_PARTS} retain-age=1ns"));
    eventually("the parts have expired", || !specimen.part(5).exists());
    logger.close().unwrap();
}

/// Six parts or more, in which `append` adds the entries of some numbers.
fn six_parts(append: impl Fn(&Logger, Range<i64>)) -> Specimen {
    let specimen = Specimen::new(SMALL_PARTS, |logger| {
        for first in (0..200).step_by(5) {
            append(logger, first..first + 5);
            logger.flush().unwrap();
        }
    });
    assert!(specimen.log().end().part >= 6);
    specimen
}

#[test]
fn parts_that_were_moved_away_leave_no_damage_once_their_successors_have_expired() {
    for (keys, has_index) in [(0, true), (0, false), (3, true), (3, false)] {
        let specimen = six_parts(|logger, numbers| {
            for number in numbers {
                let (draft, key) = (logger.entry(EVENT).time(Time(number)), [(number % 3) as u8]);
                if keys > 0 { draft.key(&key) } else { draft }.copy(b"payload").unwrap();
            }
        });
        if !has_index {
            fs::remove_file(specimen.path(INDEX_NAME)).unwrap();
        }
        move_away_and_expire(&specimen);
        assert_eq!(specimen.verify().damage, [""; 0], "{keys} keys, {has_index}");
        assert_eq!(causes(&specimen.read()), [GapCause::Expired]);
        specimen.assert_sound_state();
        let since = Some(if has_index { Time(200) } else { Time::now() });
        assert_eq!(Contents::read(&specimen.log(), &Query { since, ..Query::default() }).gaps, []);
    }
}

#[test]
fn a_put_or_a_delete_that_was_moved_away_and_still_matters_keeps_the_state_in_doubt() {
    for is_delete in [false, true] {
        let specimen = six_parts(|logger, numbers| {
            match numbers.start {
                0 => _ = logger.put(VALVE, b"outlet", b"first").unwrap(),
                40 if is_delete => _ = logger.delete(VALVE, b"outlet").unwrap(),
                40 => _ = logger.put(VALVE, b"outlet", b"second").unwrap(),
                _ => {}
            }
            numbers
                .for_each(|number| _ = logger.put(VALVE, &[number as u8 % 3], b"payload").unwrap());
        });
        let change = specimen.truth.iter().rfind(|entry| entry.key.as_deref() == Some(b"outlet"));
        assert_eq!(change.unwrap().offset.unwrap().part, 2);
        fs::remove_file(specimen.part(2)).unwrap();
        specimen.fold();
        assert!(!specimen.verify().damage.is_empty());
        specimen.assert_honest_state("a change was moved away");
    }
}

#[test]
fn a_version_that_is_stamped_ahead_does_not_vouch_for_one_that_was_moved_away() {
    let specimen = six_parts(|logger, numbers| {
        let (draft, ahead) = (logger.entry(VALVE).key(b"outlet"), Time(2 * Time::now().0));
        match numbers.start {
            0 => _ = draft.copy(b"first").unwrap(),
            40 => _ = draft.copy(b"second").unwrap(),
            120 => _ = draft.time(ahead).copy(b"third").unwrap(),
            _ => {}
        }
        numbers.for_each(|_| _ = logger.append(EVENT, b"a payload").unwrap());
    });
    let second = specimen.truth.iter().find(|entry| entry.payload == b"second").unwrap();
    fs::remove_file(specimen.part(second.offset.unwrap().part)).unwrap();
    specimen.fold();
    let state = Contents::state(&specimen.log(), At::Time(Time::now()), &Filter::default());
    assert!(has_damage(&state.unwrap()));
}

#[test]
fn a_part_that_was_copied_unfinished_and_has_expired_since_is_no_damage() {
    let specimen = Specimen::closed();
    let (before, places) = (files(specimen.dir()), specimen.places());
    specimen.fold();
    let logger = specimen.open(SMALL_PARTS);
    let specimen = assemble(&specimen, files(specimen.dir()));
    drop(logger);
    // Only the last part that has expired has a known end.
    for part in [1, specimen.log().start().part] {
        let whole = &before[&PathBuf::from(part_name(part))];
        let middle = places.iter().filter(|it| it.start.part == part).nth(3).unwrap().start.byte;
        // Under small syncs a part has zeros ahead of its entries.
        for (byte, zeros) in [(middle, 0), (middle + 8, 0), (middle + 28, 0), (middle, 1 << 16)] {
            let bytes = [&whole[..byte as usize], &vec![0; zeros]].concat();
            fs::write(specimen.part(part), bytes).unwrap();
            assert_eq!(specimen.verify().damage, [""; 0], "{part}:{byte} and {zeros} zeros");
            assert!(causes(&specimen.read()).iter().all(|&cause| cause == GapCause::Expired));
            specimen.assert_sound_state();
        }
    }
}
