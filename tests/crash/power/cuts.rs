//! The power is cut at every step of a workload, and at every step of some of the recoveries.

use std::collections::BTreeSet;
use std::sync::Arc;

use racelog::{ErrorKind, Type};

use super::machine::Fate;
use super::model::Crash;
use super::rig::{RETENTION, Rig};
use crate::script::Way;
use crate::{dice, setting};

/// Runs workloads until they have done all that is in `events`, and there have been enough.
fn cut_at_every_step(test: u64, options: &str, steps: usize, events: &[&str]) {
    let mut rig = Rig::new(options, dice(test));
    let mut missing: BTreeSet<Arc<str>> = events.iter().map(|&event| event.into()).collect();
    let (mut workloads, enough) = (0, setting("RACE_WORKLOADS", 1));
    while workloads < enough || !missing.is_empty() {
        assert!(workloads < enough + 10, "no workload does {missing:?}");
        let moments = rig.work(steps).unwrap();
        rig.crash_at_each(&moments, 40).unwrap();
        missing.retain(|event| moments.iter().all(|moment| moment.event != *event));
        workloads += 1;
    }
    println!("{} crashes", rig.crashes);
}

#[test]
fn a_power_cut_leaves_a_prefix_with_all_that_was_synced() {
    let events = ["Create race_000005.log", "Write race.idx", "Remove race.queue"];
    cut_at_every_step(10, "sync-interval=1h", 200, &events);
}

#[test]
fn a_power_cut_during_retention_leaves_the_state_whole() {
    let events = ["Remove race_000003.log", "Write race.base", "Remove race.base.1"];
    cut_at_every_step(11, RETENTION, 250, &events);
}

#[test]
fn a_power_cut_is_survived_with_the_queue_elsewhere_and_syncs_in_the_background() {
    let options = "queue-dir=$ROOT/queues sync-interval=1ms part-soft-limit=9K part-hard-limit=12K";
    cut_at_every_step(12, options, 150, &["Create queues", "Create race_000002.log"]);
}

/// Few mixtures of its sectors come near to passing for a sound queue, so this tries many.
#[test]
fn stale_pages_of_the_queue_leave_no_hole_and_repeat_nothing() {
    let mut rig = Rig::new("part-soft-limit=1M part-hard-limit=1M sync-interval=1h", dice(13));
    for _ in 0..4 * setting("RACE_WORKLOADS", 1) {
        let moments = rig.work(60).unwrap();
        for at in 0..moments.len() {
            (0..16).try_for_each(|_| rig.cut_and_read(&moments[..=at])).unwrap();
        }
    }
    println!("{} crashes", rig.crashes);
}

#[test]
fn entries_behind_a_dead_claim_survive_a_reboot_once_the_logger_has_seen_them() {
    let mut rig = Rig::new("full-timeout=1ms", dice(14));
    let blank = rig.blank();
    let (disk, mut writer) = rig.boot(&blank, Box::new(|_, _| None));
    writer.open().unwrap();
    let logger = Arc::clone(writer.logger());
    let claim = logger.entry(Type(99)).claim(600).unwrap();
    (0..10).for_each(|_| writer.append_next(|it| it.way == Way::Copy && it.payload_bytes < 100));
    assert_eq!(logger.flush().unwrap_err().kind(), ErrorKind::TimedOut);
    disk.note("the process dies", |_| ());
    let mut moment = disk.take_moments().pop().unwrap();
    drop(claim);
    writer.close();

    moment.machine = moment.machine.after_power_cut(Some(Fate::Everything), &mut rig.dice);
    let (_, mut writer) = rig.boot(&moment, Box::new(|_, _| None));
    moment.model.check(&rig.dir(), Crash::Kill).unwrap();
    assert_eq!(writer.open().unwrap().ids().count(), 10);
    writer.finish().unwrap();
}
