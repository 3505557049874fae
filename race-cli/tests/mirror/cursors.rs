//! Waiting for a cursor, and the cursors that a mirror takes along.

use std::{fs, io, thread, time::Duration};

use race_tests::{Contents, HookedDisk, tally};
use racelog::mirror::{MirrorSource, MirrorTarget, copy};
use racelog::{ErrorKind, Logger, Offset, Query, Ticket, Type};

use crate::site::{EXPIRING, Site, assert_says};

const LONG: Duration = Duration::from_secs(60);

fn look(logger: &Logger, ticket: Ticket) -> Result<(), ErrorKind> {
    logger.wait_cursor("standby", ticket, Duration::ZERO).map_err(|error| error.kind())
}

#[test]
fn waits_ask_for_their_sync_and_end_once_the_target_has_the_entry() {
    let site = Site::new();
    let logger = site.logger("log", "sync-interval=1h part-soft-limit=4K");
    let early = logger.append(Type(1), b"early").unwrap();
    let error = logger.wait_cursor("standby", early, Duration::from_millis(30)).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::TimedOut);

    let _mirror = site.start("mirror log standby --follow --cursor standby");
    thread::scope(|scope| {
        for thread in 0..4 {
            let (site, logger) = (&site, &logger);
            scope.spawn(move || {
                for number in 0..30 {
                    let payload = format!("{thread} {number:60}");
                    let ticket = logger.append(Type(1), payload.as_bytes()).unwrap();
                    logger.wait_cursor("standby", ticket, LONG).unwrap();
                    let there = Contents::of(site.path("standby"));
                    assert!(there.payloads().contains(&payload.as_bytes()));
                }
            });
        }
    });
    assert_eq!(look(&logger, early), Ok(()));
}

#[test]
fn a_wait_ends_exactly_when_any_consumer_has_passed_its_entry() {
    let site = Site::new();
    let logger = site.logger("log", "part-soft-limit=2K");
    let tickets = Vec::from_iter((0..200).map(|number| {
        match number % 9 {
            4 => logger.flush().and_then(|()| logger.snapshot()).unwrap(),
            7 => logger.flush().map(|()| drop(logger.entry(Type(1)).claim(32).unwrap())).unwrap(),
            _ => {}
        }
        logger.put(Type(1), &[number], &vec![0; number.into()]).unwrap()
    }));
    logger.sync().unwrap();
    let log = site.log("log");
    let (mut cursor, mut reader) =
        (log.cursor("standby").unwrap(), log.read(&Query::default()).unwrap());
    for ticket in tickets {
        assert_eq!(look(&logger, ticket), Err(ErrorKind::TimedOut));
        reader.next().unwrap().unwrap();
        cursor.commit(reader.position()).unwrap();
        assert_eq!(look(&logger, ticket), Ok(()));
    }
}

/// Records steps until all so far has expired. Returns the tickets of the first and the last.
fn outrun(site: &Site, logger: &Logger, step: &mut u64) -> [Ticket; 2] {
    let mut next = || {
        *step += 1;
        tally::record_one(logger, *step - 1)
    };
    let first = next();
    logger.sync().unwrap();
    let end = site.log("log").end();
    while site.log("log").start().part <= end.part {
        (0..50).for_each(|_| _ = next());
        logger.sync().unwrap();
    }
    let last = next();
    logger.sync().unwrap();
    [first, last]
}

#[test]
fn entries_that_expired_before_the_cursor_passed_them_are_a_gap() {
    for consumer in ["mirror log copy --cursor standby", "cat log --cursor standby"] {
        let site = Site::new();
        let (logger, mut step) = (site.logger("log", EXPIRING), 1);
        let delivered = tally::record_one(&logger, 0);
        logger.sync().unwrap();
        site.run(0, consumer);
        let mut missed = Vec::new();
        for _ in 0..2 {
            let [first, last] = outrun(&site, &logger, &mut step);
            site.run(3, consumer);
            site.run(0, consumer);
            missed.push(first);
            assert!(missed.iter().all(|&ticket| look(&logger, ticket) == Err(ErrorKind::Missed)));
            assert_eq!([delivered, last].map(|ticket| look(&logger, ticket)), [Ok(()); 2]);
        }
    }
}

#[test]
fn a_mirror_first_sets_its_cursor_back_to_the_targets_real_end() {
    let site = Site::new();
    let logger = site.logger("log", "");
    let ticket = logger.append(Type(1), b"first").unwrap();
    logger.sync().unwrap();
    site.run(0, "mirror log copy --cursor standby");
    assert_eq!(look(&logger, ticket), Ok(()));

    // The new target can take no part, so the mirror gets no further than that.
    fs::remove_dir_all(site.path("copy")).unwrap();
    let mut target = MirrorTarget::new(site.path("copy"));
    target.options.storage(HookedDisk::on_parts(|_| Err(io::ErrorKind::Other.into())));
    let source =
        MirrorSource { cursor: Some("standby".into()), ..MirrorSource::new(site.path("log")) };
    copy(&source, &target, &|| false, &mut |_| {}).unwrap_err();
    assert_eq!(site.cursor("log", "standby"), Some(Offset::ZERO));
    assert_eq!(look(&logger, ticket), Err(ErrorKind::TimedOut));
}

#[test]
fn a_cursor_from_a_forked_copy_ends_no_wait() {
    let site = Site::new();
    site.record("log", "", 0..10);
    site.copy("log", "restored");
    site.record("log", "", 10..100);
    site.run(0, "mirror log copy --cursor standby");
    site.copy("log/cursors", "restored/cursors");
    let logger = site.logger("restored", "");
    let ticket = tally::record_one(&logger, 10);
    logger.sync().unwrap();
    assert_eq!(look(&logger, ticket), Err(ErrorKind::TimedOut));
}

#[test]
fn consumers_go_on_from_the_mirror_no_further_than_its_end() {
    let site = Site::new();
    let logger = site.logger("log", "sync-interval=1h");
    logger.append(Type(1), b"one").unwrap();
    logger.flush().unwrap();
    site.run(0, "cat log --cursor slow");
    site.run(0, "cat log --cursor gone");
    logger.append(Type(1), b"two").unwrap();
    logger.sync().unwrap();
    logger.append(Type(1), b"unsynced").unwrap();
    logger.flush().unwrap();
    site.run(0, "cat log --cursor fast");
    site.run(0, "mirror log copy --cursor standby");
    assert_eq!(site.cursor("copy", "fast"), Some(site.log("copy").end()));

    site.run(0, "cat copy --cursor local");
    site.run(0, "cursors log --remove gone");
    site.run(0, "mirror log copy --cursor standby");
    let names = site.log("copy").cursors().unwrap().into_iter().map(|cursor| cursor.name);
    assert_eq!(Vec::from_iter(names), ["fast", "local", "slow"]);

    site.logger("copy", "").append(Type(1), b"promoted").unwrap();
    let rest = |name| site.run(0, &format!("cat copy --format raw --cursor {name}"));
    assert!(rest("slow").starts_with("two\npromoted\n") && rest("fast").starts_with("promoted\n"));
}

#[test]
fn a_consumer_of_the_mirror_itself_keeps_its_cursor() {
    let site = Site::new();
    site.record("log", "", 0..10);
    site.run(0, "cat log --cursor both");
    site.run(0, "cat log --cursor held");
    site.record("log", "", 10..20);
    site.run(0, "mirror log copy");
    site.run(0, "cat copy --cursor both");
    let _held = site.log("copy").cursor("held").unwrap();
    let before = ["both", "held"].map(|name| site.cursor("copy", name));

    site.record("log", "", 20..30);
    site.run(0, "cat log --cursor both");
    site.run(0, "cat log --cursor held");
    site.run(0, "mirror log copy");
    assert_eq!(["both", "held"].map(|name| site.cursor("copy", name)), before);
}

#[test]
fn after_a_failback_the_old_sources_cursors_follow_the_new_ones() {
    let site = Site::new();
    site.record("east", "", 0..10);
    site.run(0, "cat east --cursor job");
    site.run(0, "mirror east west --cursor west");
    site.record("west", "", 10..20);
    site.run(0, "cat west --cursor job");
    site.run(0, "mirror west east --cursor east");
    let cursors = site.log("east").cursors().unwrap().into_iter();
    let cursors = Vec::from_iter(cursors.map(|cursor| (cursor.name, cursor.position)));
    assert_eq!(cursors, [("job".into(), Some(site.log("west").end()))]);
}

#[test]
fn a_failback_keeps_a_cursor_that_only_the_old_source_has() {
    let site = Site::new();
    site.record("east", "", 0..10);
    site.run(0, "mirror east west");
    site.run(0, "cat east --cursor local");
    site.record("west", "", 10..20);
    for _ in 0..2 {
        site.run(0, "mirror west east");
    }
    assert_eq!(site.run(0, "cat east --cursor local --type step").lines().count(), 10);
}

#[test]
fn a_mirror_does_not_take_a_consumers_cursor() {
    let site = Site::new();
    site.record("log", "", 0..10);
    site.run(0, "cat log --cursor job");
    assert_says(&site.run(1, "mirror log copy --cursor job"), "is a consumer's");
    site.record("log", "", 10..20);
    assert_eq!(site.run(0, "cat log --cursor job --type step").lines().count(), 10);
}
