//! Mirrors that keep more than their source, or less, and those that its retention overtakes.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::{fs, io, sync::Arc};

use race_tests::{Call, Contents, HookedDisk, eventually, tally};
use racelog::mirror::{MirrorSource, MirrorTarget, copy};
use racelog::{At, ErrorKind, GapCause, Offset, Type};

use crate::site::{EXPIRING, SMALL_PARTS, Site, assert_says};

#[test]
fn an_archive_keeps_what_its_source_has_expired() {
    let site = Site::new();
    for run in 0..12 {
        site.record("log", EXPIRING, run * 40..run * 40 + 40);
        site.run(0, "mirror log archive -o pack=on");
    }
    assert!(site.audit("log").0.len() < 240);
    assert_eq!((site.audit("archive").0.len(), site.gaps("archive")), (480, vec![]));

    site.run(0, "mirror archive restored");
    site.assert_same("archive", "restored");
    let size = |name| site.files(name, ".log").values().map(Vec::len).sum::<usize>();
    assert!(size("archive") < size("restored") / 2);
}

#[test]
fn a_mirror_goes_on_in_a_last_part_that_has_been_packed() {
    let site = Site::new();
    site.record("log", "", 0..100);
    site.run(0, "mirror log archive");
    site.run(0, "pack archive");
    assert_ne!(site.files("log", ".log"), site.files("archive", ".log"));
    site.record("log", "", 100..200);
    site.run(0, "mirror log archive");
    assert_eq!(site.files("log", ".log"), site.files("archive", ".log"));
}

#[test]
fn a_new_mirror_of_a_log_whose_first_parts_have_expired_starts_from_the_base() {
    let site = Site::new();
    let logger = site.logger("log", EXPIRING);
    let rare = racelog::Declaration::new("rare", racelog::schema::Encoding::Json).unwrap();
    logger.declare(Type(9), &rare).unwrap();
    tally::record(&logger, 0..1000);
    logger.close().unwrap();
    site.run(0, "mirror log late");
    site.assert_same("log", "late");
    assert_eq!((site.audit("late").1, site.gaps("late")), (1000, vec![GapCause::Expired]));

    site.logger("late", EXPIRING).append(Type(9), b"{}").unwrap();
    assert_says(&site.run(0, "cat late --type rare --format raw"), "{}");
    site.record("late", EXPIRING, 1000..2000);
    assert_eq!(site.audit("late").1, 2000);
}

#[test]
fn a_mirror_that_retention_has_overtaken_gets_the_state_and_a_gap() {
    let site = Site::new();
    site.record("log", EXPIRING, 0..50);
    site.run(0, "mirror log archive");
    for steps in [50..1000, 1000..2000] {
        site.record("log", EXPIRING, steps);
        assert_says(&site.run(3, "mirror log archive"), "retention has overtaken the mirror");
    }
    site.run(0, "mirror log archive");
    let (steps, count) = site.audit("archive");
    assert!([0, 49, 999, 1999].iter().all(|step| steps.contains_key(step)) && count == 2000);
    assert_eq!(site.gaps("archive"), [GapCause::Expired; 2]);

    site.run(0, "pack archive");
    site.run(0, "mirror archive restored");
    site.assert_same("archive", "restored");
}

#[test]
fn a_mirror_has_its_own_retention_which_spares_what_a_supplied_snapshot_needs() {
    let site = Site::new();
    let logger = site.logger("log", SMALL_PARTS);
    tally::record(&logger, 0..500);
    logger.snapshot_with(&[Type(7)]).unwrap().remove(0).supply(b"image").unwrap();
    logger.sync().unwrap();
    tally::record(&logger, 500..1500);
    logger.sync().unwrap();
    for _ in 0..2 {
        assert_says(&site.run(0, "mirror log small -o retain-size=32K"), "supplied snapshot needs");
        let first = *site.audit("small").0.first_key_value().unwrap().0;
        assert!((400..=500).contains(&first), "{first}");
    }

    logger.release_supplied().unwrap();
    logger.sync().unwrap();
    let _mirror = site.start("mirror log small -o retain-size=32K --follow");
    eventually("the mirror has shrunk", || site.audit("small").0.len() < 250);
    assert_eq!(site.audit("log").0.len(), 1500);
}

/// An archive that began from a base, has many parts, and was then overtaken. Returns its last step
/// before that.
fn overtaken_archive(site: &Site) -> At {
    site.record("log", EXPIRING, 0..500);
    site.run(0, "mirror log archive");
    site.record("log", SMALL_PARTS, 500..1000);
    site.run(0, "mirror log archive");
    site.record("log", EXPIRING, 1000..2000);
    site.run(3, "mirror log archive");
    At::Offset(site.audit("archive").0[&999].offset.unwrap())
}

#[test]
fn an_overtaken_archive_keeps_its_earlier_states_for_as_long_as_their_parts() {
    let site = Site::new();
    let before = overtaken_archive(&site);
    site.run(0, "mirror archive restored");
    let state = |name| Contents::state(&site.log(name), before, &Default::default());
    let Contents { entries, gaps } = state("archive").unwrap();
    assert_eq!((entries.len(), tally::number(entries.last().unwrap()), gaps), (21, 1000, vec![]));
    assert_eq!(state("restored").unwrap().entries, entries);

    site.run(0, "mirror log archive -o retain-size=100K");
    assert_eq!(state("archive").unwrap_err().kind(), ErrorKind::Expired);
    assert_eq!(Vec::from_iter(site.files("archive", ".base").into_keys()), ["race.base"]);
}

#[test]
fn a_log_that_is_exported_across_the_gap_knows_that_its_state_may_be_wrong() {
    let site = Site::new();
    site.record("log", EXPIRING, 0..50);
    site.run(0, "mirror log archive");
    let before = site.log("archive").end();
    site.logger("log", EXPIRING).put(Type(9), b"rare", b"in the gap").unwrap();
    site.record("log", EXPIRING, 50..1000);
    site.run(3, "mirror log archive");
    for window in ["", "--type 9", "--key rare", &format!("--from {before}")] {
        site.run(0, format!("export archive excerpt --force {window}").trim_end());
        assert_says(&site.run(3, "state excerpt"), "the state may be wrong");
    }
    for after in [site.log("archive").start(), Offset::new(before.part + 2, 0)] {
        site.run(0, &format!("export archive excerpt --force --from {after}"));
        assert_says(&site.run(0, "state excerpt"), "in the gap");
    }
}

#[test]
fn restoring_parts_that_stand_before_a_base_goes_on_where_it_was_interrupted() {
    let site = Site::new();
    overtaken_archive(&site);
    let earlier = site.files("archive", ".base").into_keys().find(|name| name != "race.base");
    fs::remove_file(site.path("archive").join(earlier.unwrap())).unwrap();

    let (mut target, writes) =
        (MirrorTarget::new(site.path("restored")), Arc::new(AtomicUsize::new(0)));
    target.options.storage(HookedDisk::on_parts(move |call| match call {
        Call::Write { .. } if writes.fetch_add(1, Relaxed) % 7 == 6 => {
            Err(io::ErrorKind::Other.into())
        }
        _ => Ok(()),
    }));
    let source = MirrorSource::new(site.path("archive"));
    let attempts = (1..100).find(|_| copy(&source, &target, &|| false, &mut |_| {}).is_ok());
    assert!(attempts > Some(5));
    site.assert_same("archive", "restored");
    assert!(site.files("restored", ".torn").is_empty());
}

#[test]
fn a_mirrors_retention_keeps_the_deletes_that_the_sources_consumers_have_not_read() {
    let site = Site::new();
    site.logger("log", "").put(Type(9), b"doomed", b"").unwrap();
    site.run(0, "cat log --cursor slow");
    site.logger("log", "").delete(Type(9), b"doomed").unwrap();
    site.record("log", SMALL_PARTS, 0..2000);
    site.run(0, "mirror log small -o retain-size=32K");
    let (log, from) = (site.log("small"), site.cursor("small", "slow").unwrap());
    assert!(
        from < log.start() && log.expired_changes(from..log.start()).unwrap().has_all_deletes()
    );
}
