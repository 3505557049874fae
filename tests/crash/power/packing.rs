//! A kill, a power cut or a failure at every step of packing.

use std::ops::ControlFlow;

use race_tests::pack;
use racelog::{PackReport, Packer};

use super::disk::{Call, Fault, Faults, Moment};
use super::model::Crash;
use super::rig::{RETENTION, Rig};
use crate::{dice, setting};

/// Packs the log as it was at `moment`. Returns the packer's own moments too.
fn pack_at(
    rig: &Rig,
    moment: &Moment,
    faults: Faults,
) -> (racelog::Result<PackReport>, Vec<Moment>) {
    let (disk, _) = rig.boot(moment, faults);
    let packer = Packer::open_on(disk.storage(), rig.dir());
    (packer.and_then(|mut it| it.pack(|_, _| ControlFlow::Continue(()))), disk.take_moments())
}

#[test]
fn a_crash_at_any_step_of_packing_loses_nothing() {
    for options in ["", RETENTION] {
        let mut rig = Rig::new(options, dice(50));
        for _ in 0..setting("RACE_WORKLOADS", 1) {
            let written = rig.work(60).unwrap();
            // The log of a writer that has died, and then the closed log.
            let mut packed_parts = 0;
            for moment in [&written[written.len() * 3 / 4], written.last().unwrap()] {
                let (report, moments) = pack_at(&rig, moment, Box::new(|_, _| None));
                packed_parts += report.unwrap().parts;
                for at in 0..moments.len() {
                    rig.crash(&moments[..=at], Crash::Kill).unwrap();
                    rig.crash(&moments[..=at], Crash::PowerCut).unwrap();
                    pack(rig.dir());
                    let mut names = rig.dir().read_dir().unwrap().map(|it| it.unwrap().path());
                    assert!(names.all(|name| name.extension().is_none_or(|it| it != "packing")));
                }
            }
            assert!(packed_parts > 2);
        }
        println!("{} crashes", rig.crashes);
    }
}

#[test]
fn a_failure_of_any_call_of_a_packer_loses_nothing() {
    let mut rig = Rig::new("", dice(51));
    let closed = rig.work(20).unwrap().pop().unwrap();
    for spared in 0.. {
        let mut calls = 0;
        let (_, moments) = pack_at(
            &rig,
            &closed,
            Box::new(move |call, _| {
                calls += usize::from(!matches!(call, Call::Read | Call::Examine | Call::Open));
                let is_due =
                    calls == spared + 1 && !matches!(call, Call::Read | Call::Examine | Call::Open);
                is_due.then_some(Fault::Error(libc::ENOSPC))
            }),
        );
        if !moments.iter().any(|moment| moment.is_fault) {
            assert!(spared > 10);
            return;
        }
        rig.crash(&moments, Crash::PowerCut).unwrap();
    }
}

#[test]
fn the_checks_catch_a_packed_part_that_is_not_synced() {
    let mut rig = Rig::new("", dice(52));
    let closed = rig.work(40).unwrap().pop().unwrap();
    let omit = |call, _: &str| (call == Call::Sync).then_some(Fault::Ignored);
    let (_, moments) = pack_at(&rig, &closed, Box::new(omit));
    assert!((0..100).any(|_| rig.cut_and_read(&moments).is_err()));
}
