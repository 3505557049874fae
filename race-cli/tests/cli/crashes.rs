//! What `race state` says of entries that a crash took.

use std::fs;

use racelog::{Entry, ErrorKind, GapCause, Item, Log, Logger, Offset, Options, Semantic, Type};

use crate::harness::{Scratch, eventually};

struct Keys;

impl Semantic for Keys {
    fn entry(&mut self, _: Entry<'_>) -> racelog::Result<()> {
        Ok(())
    }

    fn needs_only_keys(&self) -> bool {
        true
    }
}

/// Leaves in "crashed" a log with one put, whose writer died with what `queue` appends in its queue.
fn crash(queue: impl FnOnce(&Logger)) -> Scratch {
    let scratch = Scratch::new();
    let logger =
        Options::new().set("queue-size", "64KiB").unwrap().open(scratch.path("log")).unwrap();
    logger.put(Type(1), b"a", b"kept").unwrap();
    logger.sync().unwrap();
    let _holds_up_the_rest = logger.entry(Type(0)).claim(8).unwrap();
    queue(&logger);
    fs::create_dir(scratch.path("crashed")).unwrap();
    for name in scratch.names("log") {
        fs::copy(scratch.path("log").join(&name), scratch.path("crashed").join(&name)).unwrap();
    }
    scratch
}

/// Checks the answers at once, after recovery, after a later snapshot, and after retention.
fn assert_says_for_good(scratch: &Scratch, status: i32, recovery: Result<(), ErrorKind>) {
    let dir = scratch.path("crashed");
    let check = || {
        for filter in ["", " --key a", " --type 1"] {
            let ran =
                scratch.run(&format!("state crashed{filter}")).says(status, "lost in a crash");
            assert!(ran.output().contains("key=a: kept"));
        }
        assert_eq!(
            Log::open(&dir).unwrap().recover(&mut Keys).map(drop).map_err(|error| error.kind()),
            recovery
        );
        scratch.run("verify crashed").ok();
    };
    check();
    for options in ["retain-age=1d", "retain-age=1d", "retain-age=1ns"] {
        let mut settings = Options::new();
        settings.set("part-soft-limit", "1KiB").unwrap().set_pair(options).unwrap();
        let logger = settings.open(&dir).unwrap();
        logger.put(Type(2), b"later", &[b'.'; 2048]).unwrap();
        logger.flush().unwrap();
        eventually(|| options.ends_with('d') || Log::open(&dir).unwrap().start().part > 2);
        logger.close().unwrap();
        check();
    }
}

fn dump_a_put(logger: &Logger) {
    logger.entry(Type(1)).key(b"a").dump(b"lost".to_vec()).unwrap();
}

#[test]
fn a_lost_tail_is_reported_and_is_no_doubt() {
    assert_says_for_good(&crash(dump_a_put), 0, Ok(()));
}

#[test]
fn a_lost_put_that_later_entries_follow_casts_doubt_on_the_state() {
    let scratch = crash(|logger| {
        dump_a_put(logger);
        logger.put(Type(1), b"b", b"spared").unwrap();
    });
    assert_says_for_good(&scratch, 3, Err(ErrorKind::Damaged));

    let log = Log::open(scratch.path("crashed")).unwrap();
    let (mut changes, mut causes) =
        (log.expired_changes(Offset::ZERO..log.start()).unwrap(), vec![]);
    while let Some(item) = changes.next().unwrap() {
        if let Item::Gap(gap) = item {
            causes.push(gap.cause);
        }
    }
    assert_eq!(causes, [GapCause::LostChanges], "a consumer that retention overtook learns of it");
}

#[test]
fn a_lost_entry_without_a_key_casts_no_doubt() {
    let scratch = crash(|logger| {
        logger.entry(Type(1)).dump(b"frame".to_vec()).unwrap();
        logger.put(Type(1), b"b", b"spared").unwrap();
    });
    assert_says_for_good(&scratch, 0, Ok(()));
}
