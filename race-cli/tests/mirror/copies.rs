//! Backups and standbys on one machine.

use std::os::unix::fs::PermissionsExt;
use std::{fs, time::Duration};

use race_tests::{Contents, tally};
use racelog::{At, Batch, ErrorKind, GapCause, Item, Logger, Query, Reach, Type};

use crate::site::{EXPIRING, SMALL_PARTS, Site, assert_says};

#[test]
fn a_mirror_has_the_same_bytes_and_a_second_run_sends_only_what_is_new() {
    let site = Site::new();
    site.record("log", SMALL_PARTS, 0..500);
    site.run(0, "mirror log backups/first");
    site.assert_same("log", "backups/first");
    assert_says(&site.run(0, "mirror log backups/first"), "mirrored 0 B");

    site.record("log", SMALL_PARTS, 500..501);
    assert_says(&site.run(0, "mirror log backups/first"), " B, up to ");
    site.assert_same("log", "backups/first");
    assert_eq!(site.files("log", ".log"), site.files("backups/first", ".log"));
    assert_eq!(site.log("backups/first").verify(|_, _| {}).unwrap().notes, [""; 0]);

    // Nothing can have been lost, since the source was closed.
    assert!(site.logger("backups/first", "").opening().clean);
    assert_eq!(site.gaps("backups/first"), []);
}

#[test]
fn a_backup_of_a_live_log_has_all_that_is_durable_and_its_promotion_leaves_a_gap() {
    let site = Site::new();
    let logger = site.logger("log", "sync-interval=1h");
    tally::record(&logger, 0..100);
    logger.sync().unwrap();
    tally::record(&logger, 100..150);
    logger.flush().unwrap();
    site.run(0, "mirror log backup");
    assert_eq!((site.audit("backup").1, site.gaps("backup")), (100, vec![]));
    for command in ["info backup", "status backup"] {
        assert_says(&site.run(0, command), "it is a mirror");
    }

    site.record("backup", "", 100..110);
    assert_eq!((site.audit("backup").1, site.gaps("backup")), (110, vec![GapCause::Crash]));
}

#[test]
fn a_mirror_can_be_followed_while_it_grows_and_promoted_only_once_it_is_free() {
    let site = Site::new();
    site.record("log", SMALL_PARTS, 0..1);
    let mirror = site.start("mirror log standby --follow");
    site.await_end("standby", site.log("log").end());
    let query = Query { reach: Reach::Written, ..Query::default() };
    let (mut reader, mut followed) =
        (site.log("standby").read(&query).unwrap(), Contents::default());
    for run in 0..5 {
        site.record("log", SMALL_PARTS, 1 + run * 50..51 + run * 50);
        while reader.position() < site.log("log").end() {
            match reader.next().unwrap() {
                Some(item) => followed.add(item),
                None => _ = reader.wait(Duration::from_millis(100)).unwrap(),
            }
        }
    }
    assert_eq!(followed, Contents::of(site.path("log")));

    let refusal = Logger::open(site.path("standby")).err().unwrap();
    assert_eq!(refusal.kind(), ErrorKind::Locked);
    assert_says(&refusal.to_string(), &format!("mirror that process {}", mirror.0.id()));
    assert_says(&site.run(1, "mirror log standby --follow"), "mirror that process");
    assert_eq!(mirror.terminate(), Some(0));
    site.record("standby", "", 251..260);
    assert_eq!(site.audit("standby").0.len(), 260);
}

#[test]
fn a_log_of_format_1_is_mirrored_before_and_after_a_writer_has_continued_it() {
    let site = Site::new();
    site.copy_format_1("log");
    assert_says(&site.run(0, "mirror log copy"), "in its queue");
    let durable = Query { reach: Reach::Durable, ..Query::default() };
    assert_eq!(Contents::of(site.path("copy")), Contents::read(&site.log("log"), &durable));
    let state = |name| {
        let at = At::Before(site.log("copy").end());
        Contents::state(&site.log(name), at, &Default::default()).unwrap()
    };
    assert!(state("copy") == state("log") && !state("log").entries.is_empty());
    assert_eq!(site.cursor("copy", "billing"), site.cursor("log", "billing"));
    site.run(0, "mirror log copy");

    site.logger("log", "").append(Type(9), b"later").unwrap();
    site.run(0, "mirror log copy");
    site.assert_same("log", "copy");

    // The base has become runs, which a fold can go on with.
    let (before, logger) = (state("copy").entries, site.logger("copy", EXPIRING));
    logger.release_supplied().unwrap();
    (0..1000).for_each(|_| _ = logger.put(Type(9), b"filler", &[0; 100]).unwrap());
    logger.close().unwrap();
    assert!(site.log("copy").start() > site.log("log").end());
    assert_eq!(state("copy").entries.split_last().unwrap().1, before);
}

#[test]
fn entries_and_batches_that_are_larger_than_any_piece_arrive_whole() {
    let site = Site::new();
    let (logger, mut batch) = (site.logger("log", "queue-size=32M"), Batch::new());
    logger.append(Type(1), &vec![1; 9 << 20]).unwrap();
    (0..3000).for_each(|_| batch.append(Type(2), &[2; 1000]).unwrap());
    logger.commit(&mut batch).unwrap();
    logger.close().unwrap();
    site.run(0, "mirror log copy");
    assert!(site.files("log", ".log") == site.files("copy", ".log"));
    let mut last = site.log("copy").read(&Query { tail: Some(1), ..Query::default() }).unwrap();
    assert!(matches!(last.next().unwrap(), Some(Item::Entry(entry)) if entry.begins_batch()));
}

#[test]
fn a_mirror_is_as_private_as_its_source_unless_the_user_says_otherwise() {
    let site = Site::new();
    site.record("log", "file-mode=0600", 0..10);
    site.run(0, "mirror log private");
    site.run(0, "mirror log public -o file-mode=0644");
    let mode = |name| fs::metadata(site.path(name)).unwrap().permissions().mode() & 0o777;
    let modes = ["private", "private/race_000001.log", "public/race_000001.log"].map(mode);
    assert_eq!(modes, [0o700, 0o600, 0o644]);
}

#[test]
fn mistakes_are_named_and_create_nothing() {
    let site = Site::new();
    site.record("log", "", 0..10);
    assert_says(&site.run(1, "mirror nothing copy"), "holds no RACE log");
    assert_says(&site.run(1, "mirror log copy --cursor ../x"), "cannot name a cursor");
    assert_says(&site.run(2, "mirror log copy -o queue-size=1M"), "an option of a writer");
    assert_says(&site.run(1, "mirror log ./log/"), "the same directory");
    assert!(!site.path("copy").exists());
    let _writer = site.logger("busy", "");
    assert_says(&site.run(1, "mirror log busy"), "a log has one writer");
}
