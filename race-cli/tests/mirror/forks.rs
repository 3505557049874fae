//! Copies that have gone their own ways are never mixed.

use std::{fs, io};

use race_logfile::{Ancestry, RawEntry, Salt};
use race_tests::{Call, Contents, HookedDisk, tally};
use racelog::mirror::{MirrorSource, MirrorTarget, copy};
use racelog::{ErrorKind, Offset, Type};

use crate::site::{EXPIRING, SMALL_PARTS, Site, assert_says, names};

/// Mirrors "old" to "new", and returns the end that the two share.
fn begin(site: &Site, pairs: &str) -> Offset {
    site.record("old", pairs, 0..100);
    site.run(0, "mirror old new");
    site.log("new").end()
}

fn tail_name(fork: Offset) -> String {
    format!("old/fork-{}-{}", fork.part, fork.byte)
}

fn steps_in(site: &Site, name: &str) -> Vec<u64> {
    let entries = Contents::of(site.path(name)).entries;
    entries.iter().filter(|entry| entry.kind == tally::STEP).map(tally::number).collect()
}

#[test]
fn another_log_is_refused_even_with_leave_to_set_a_tail_aside() {
    let site = Site::new();
    site.record("one", "", 0..10);
    site.record("other", "", 0..10);
    let before = site.files("other", "");
    assert_says(&site.run(1, "mirror one other --set-aside"), "holds another log");
    assert_eq!(site.files("other", ""), before);
}

#[test]
fn a_fork_is_refused_with_its_offset_and_set_aside_only_when_the_user_says_so() {
    for is_packed in [false, true] {
        let site = Site::new();
        let fork = begin(&site, SMALL_PARTS);
        // The same steps at the same offsets, which only their stamps tell apart.
        site.record("old", SMALL_PARTS, 100..200);
        site.record("new", SMALL_PARTS, 100..150);
        if is_packed {
            site.run(0, "pack old");
        }
        let before = site.files("old", "");
        for command in ["mirror new old", "mirror old new", "mirror new old --follow"] {
            assert_says(&site.run(1, command), &format!("part at {fork}:"));
        }
        assert_eq!(site.files("old", ""), before);

        assert_says(&site.run(0, "mirror new old --set-aside"), &tail_name(fork));
        site.assert_same("new", "old");
        assert_eq!(steps_in(&site, &tail_name(fork)), Vec::from_iter(100..200));
        site.run(0, &format!("verify {}", tail_name(fork)));
        assert_says(&site.run(0, &format!("cat {} --type step", tail_name(fork))), " 199");

        site.record("old", SMALL_PARTS, 150..160);
        site.run(0, "mirror old new");
        assert_eq!(site.audit("new").0.len(), 160);
    }
}

#[test]
fn a_tail_whose_copying_was_interrupted_is_copied_again_under_the_same_name() {
    let site = Site::new();
    let fork = begin(&site, "");
    site.record("old", "", 100..200);
    site.record("new", "", 100..110);
    let mut target = MirrorTarget { set_aside: true, ..MirrorTarget::new(site.path("old")) };
    target.options.storage(HookedDisk::on_parts(|call| match call {
        Call::Sync => Err(io::ErrorKind::Other.into()),
        _ => Ok(()),
    }));
    copy(&MirrorSource::new(site.path("new")), &target, &|| false, &mut |_| {}).unwrap_err();
    assert!(site.path(&tail_name(fork)).exists() && site.audit("old").1 == 200);

    site.run(0, "mirror new old --set-aside");
    assert_eq!(steps_in(&site, &tail_name(fork)), Vec::from_iter(100..200));
    assert!(!site.path(&format!("{}.2", tail_name(fork))).exists());
}

#[test]
fn a_dead_writers_queue_is_part_of_its_tail() {
    let site = Site::new();
    let logger = site.logger("live", "");
    tally::record(&logger, 0..100);
    logger.sync().unwrap();
    let _holds_up_the_rest = logger.entry(Type(9)).claim(8).unwrap();
    tally::record(&logger, 100..110);
    site.copy("live", "old");
    assert_says(&site.run(0, "mirror old new"), "30 entries in its queue");
    let fork = site.log("new").end();
    site.record("new", "", 100..105);

    assert_says(&site.run(1, "mirror new old"), &format!("part at {fork}:"));
    site.run(0, "mirror new old --set-aside");
    site.assert_same("new", "old");
    assert_eq!(steps_in(&site, &tail_name(fork)), Vec::from_iter(100..110));
    assert!(!site.path("old/race.queue").exists());
}

#[test]
fn an_old_source_that_has_nothing_of_its_own_needs_no_leave() {
    let site = Site::new();
    let logger = site.logger("live", "");
    tally::record(&logger, 0..100);
    logger.sync().unwrap();
    site.copy("live", "old");
    site.run(0, "mirror old new");
    site.record("new", "", 100..200);
    site.run(0, "mirror new old");
    site.assert_same("new", "old");
}

#[test]
fn an_old_source_that_has_folded_its_tail_is_set_aside_whole() {
    let site = Site::new();
    let fork = begin(&site, EXPIRING);
    site.logger("old", "").put(Type(9), b"only", b"here").unwrap();
    site.record("old", EXPIRING, 100..1000);
    site.record("new", SMALL_PARTS, 100..120);
    let (steps, state) = (steps_in(&site, "old"), site.run(0, "state old --format raw"));
    site.run(0, "mirror new old --set-aside");
    site.assert_same("new", "old");
    assert_eq!(steps_in(&site, &tail_name(fork)), steps);
    assert_eq!(site.run(0, &format!("state {} --format raw", tail_name(fork))), state);
}

#[test]
fn a_target_that_is_ahead_of_an_older_backup_is_refused() {
    let site = Site::new();
    let logger = site.logger("log", "");
    for (steps, name) in [(0..10, "monday"), (10..20, "tuesday")] {
        tally::record(&logger, steps);
        logger.sync().unwrap();
        site.run(0, &format!("mirror log {name}"));
    }
    let end = site.log("monday").end();
    assert_says(&site.run(1, "mirror monday tuesday"), &format!("part at {end}:"));
    site.run(0, "mirror tuesday monday");
}

#[test]
fn forks_are_told_apart_however_many_opens_lie_between() {
    let site = Site::new();
    let fork = begin(&site, "");
    site.run(0, "mirror old behind");
    site.record("old", "", 100..101);
    let beyond = site.log("old").end();
    site.log("old").cursor("beyond").unwrap().commit(beyond).unwrap();
    site.log("old").cursor("shared").unwrap().commit(fork).unwrap();
    site.copy("old/cursors", "new/cursors");
    let opens = 2 * Ancestry::IN_STATUS as u64 + 10;
    (100..100 + opens).for_each(|step| site.record("new", "queue-size=4K", step..step + 1));

    assert_eq!(site.log("new").cursor("shared").unwrap().position(), Some(fork));
    assert_eq!(site.log("new").cursor("beyond").err().unwrap().kind(), ErrorKind::Damaged);
    // With the bytes gone, only the timelines can tell.
    site.record("new", EXPIRING, 100 + opens..2000);
    assert!(site.log("new").start() > beyond);
    assert_says(&site.run(1, "mirror new old"), &format!("part at {fork}:"));
    site.run(3, "mirror new behind");
    assert_says(&site.run(1, "mirror behind old"), &format!("part at {fork}:"));
}

#[test]
fn copies_of_format_1_are_told_apart_by_their_entries() {
    let site = Site::new();
    site.copy_format_1("old");
    site.run(0, "mirror old new");
    let (log, entries) = (site.log("new"), Contents::of(site.path("new")).entries);
    let last = entries.iter().rfind(|it| it.key.is_none() && !it.payload.is_empty()).unwrap();
    let (fork, mut other) = (last.offset.unwrap(), Vec::new());
    RawEntry::new(last.kind, last.time, &vec![b'x'; last.payload.len()])
        .encode(Salt::from(log.id()).at(fork), &mut other);
    let path = site.path("new").join(race_logfile::part_name(fork.part));
    let mut bytes = fs::read(&path).unwrap();
    bytes[fork.byte as usize..][..other.len()].copy_from_slice(&other);
    fs::write(path, bytes).unwrap();

    assert_says(&site.run(1, "mirror old new"), &format!("part at {fork}:"));
    site.run(0, "mirror old new --set-aside");
    assert_eq!(Contents::of(site.path("new")).entries, entries);
}

#[test]
fn a_promoted_mirror_of_format_1_is_a_fork() {
    let site = Site::new();
    site.copy_format_1("old");
    site.run(0, "mirror old new");
    let fork = site.log("new").end();
    for name in ["old", "new"] {
        site.logger(name, "").append(Type(9), name.as_bytes()).unwrap();
    }
    assert_says(&site.run(1, "mirror new old"), &format!("part at {fork}:"));
    site.run(0, "mirror new old --set-aside");
    assert_eq!(Contents::of(site.path("old")), Contents::of(site.path("new")));
    assert_eq!(names(&site.path("old")).iter().filter(|name| name.starts_with("fork-")).count(), 1);
}
