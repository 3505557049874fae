//! Each call fails in turn. The application may be told so, but no promise to it may be broken,
//! even if the power is cut next.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::thread;

use libc::{EINTR, EIO, ENOSPC};
use racelog::{ErrorKind, GapCause};

use super::disk::{Call, Fault, Faults, Moment};
use super::model::Crash;
use super::rig::{RETENTION, Rig};
use crate::view::{self, Checked, require};
use crate::{dice, setting};

/// Most of a run with a fault is the logger's pause before it tries again.
const THREADS: usize = 3;

/// A machine whose writer was killed with unsynced parts and with entries in its queue, and whose
/// retention is at work.
fn left_by_a_kill(rig: &mut Rig) -> Moment {
    let is_stuck = Arc::new(AtomicBool::new(false));
    let faults = {
        let is_stuck = is_stuck.clone();
        move |call, _: &str| {
            (call == Call::Write && is_stuck.load(SeqCst)).then_some(Fault::Error(ENOSPC))
        }
    };
    let blank = rig.blank();
    let (disk, mut writer) = rig.boot(&blank, Box::new(faults));
    writer.open().unwrap();
    for _ in 0..3 {
        (0..10).for_each(|_| writer.append());
        writer.fill_parts_without_keys();
    }
    writer.flush();
    is_stuck.store(true, SeqCst);
    while writer.logger().counters().queue_bytes < 1024 {
        writer.append_next(|line| line.payload_bytes < 100);
    }
    disk.take_moments().pop().unwrap()
}

/// Gives `faults`, one each, to the calls that `is_prone` picks, from number `first` on. The count
/// that it returns is of those calls.
fn from_call(
    first: usize,
    faults: &'static [Fault],
    is_prone: fn(Call) -> bool,
) -> (Faults, Arc<AtomicUsize>) {
    let count = Arc::new(AtomicUsize::new(0));
    let calls = count.clone();
    let decide = move |call, _: &str| {
        let number = is_prone(call).then(|| calls.fetch_add(1, SeqCst))?;
        faults.get(number.checked_sub(first)?).copied()
    };
    (Box::new(decide), count)
}

/// Has the same workload meet `faults` at one call after another: once on a new log, and once on a
/// log to recover. Returns how many errors the application was given.
fn fail_each_call(faults: &'static [Fault], is_prone: fn(Call) -> bool) -> usize {
    // Reads are most of the calls, and much alike, so a test that has them takes a sample.
    let stride = if is_prone(Call::Read) { setting("RACE_FAULT_STRIDE", 4) as usize } else { 1 };
    let one_thread = |share: usize| {
        let (mut rig, mut errors) = (Rig::new(RETENTION, dice(30)), 0);
        for (start, steps) in [(rig.blank(), 0), (left_by_a_kill(&mut rig), 30)] {
            for turn in (share..).step_by(THREADS) {
                let first = turn * stride + rig.dice.usize(..stride);
                let (faults, calls) = from_call(first, faults, is_prone);
                errors += work_despite(&mut rig, &start, steps, faults).unwrap();
                if calls.load(SeqCst) <= first {
                    break;
                }
            }
        }
        errors
    };
    thread::scope(|scope| {
        let threads: Vec<_> = (0..THREADS).map(|n| scope.spawn(move || one_thread(n))).collect();
        threads.into_iter().map(|thread| thread.join().unwrap()).sum()
    })
}

fn work_despite(rig: &mut Rig, start: &Moment, steps: usize, faults: Faults) -> Checked<usize> {
    let (disk, mut writer) = rig.boot(start, faults);
    let worked = writer.open().and_then(|_| {
        writer.work(steps, &mut dice(31))?;
        writer.append();
        writer.sync();
        writer.finish()
    });
    let (errors, moments) = (std::mem::take(&mut writer.errors), disk.take_moments());
    drop(writer);
    let first_fault = moments.iter().position(|moment| moment.is_fault);
    let Some(first_fault) = first_fault else { return worked.map(|_| errors.len()) };

    let mut check = || {
        let unexplained = errors.iter().find(|error| error.os_error().is_none());
        require!(unexplained.is_none(), Unreadable, "the cause is missing from {unexplained:?}");
        rig.crash(&moments, Crash::PowerCut)?;
        let soon =
            first_fault + (rig.dice.usize(..moments.len() - first_fault) >> rig.dice.u8(..4));
        let crash = if rig.dice.u8(..3) == 0 { Crash::Kill } else { Crash::PowerCut };
        rig.crash(&moments[..=soon], crash).map(|_| errors.len())
    };
    let event = format!("{} at step {first_fault}, and {errors:?}", moments[first_fault].event);
    worked.and_then(|_| check()).map_err(|violation| violation.after(event))
}

fn needs_room(call: Call) -> bool {
    matches!(call, Call::Create | Call::Write | Call::Resize | Call::Sync | Call::Rename)
}

#[test]
fn an_io_error_in_any_call_breaks_no_promise() {
    assert!(fail_each_call(&[Fault::Error(EIO)], |_| true) > 0);
}

#[test]
fn a_disk_that_is_full_for_a_while_from_any_call_on_breaks_no_promise() {
    assert!(fail_each_call(&[Fault::Error(ENOSPC); 3], needs_room) > 0);
}

#[test]
fn a_disk_that_fills_in_the_middle_of_any_write_breaks_no_promise() {
    assert!(fail_each_call(&[Fault::Short, Fault::Error(ENOSPC)], |call| call == Call::Write) > 0);
}

#[test]
fn an_interruption_of_any_call_goes_unnoticed() {
    assert_eq!(fail_each_call(&[Fault::Error(EINTR); 2], |_| true), 0);
}

#[test]
fn any_short_read_or_write_goes_unnoticed() {
    assert_eq!(fail_each_call(&[Fault::Short], |call| matches!(call, Call::Read | Call::Write)), 0);
}

#[test]
fn after_a_failed_sync_nothing_is_reported_durable_until_the_log_is_reopened() {
    let mut rig = Rig::new("sync-interval=1h", dice(32));
    let mut syncs = 0;
    let second_sync = move |call, name: &str| {
        let is_of_part = call == Call::Sync && name.ends_with(".log");
        syncs += usize::from(is_of_part);
        (is_of_part && syncs == 2).then_some(Fault::Error(EIO))
    };
    let blank = rig.blank();
    let (disk, mut writer) = rig.boot(&blank, Box::new(second_sync));
    writer.open().unwrap();
    writer.append();
    writer.sync();
    assert!(writer.errors.is_empty());
    let durable = || racelog::Log::open(rig.dir()).unwrap().durable();
    let before = (writer.logger().counters().durable, durable());

    for attempts in 1..=3 {
        (0..10).for_each(|_| writer.append());
        writer.sync();
        assert_eq!(writer.errors.len(), attempts);
        assert_eq!((writer.logger().counters().durable, durable()), before);
    }
    writer.close();
    assert_eq!(writer.errors.iter().map(|it| it.os_error()).collect::<Vec<_>>(), [Some(EIO); 4]);

    // The next writer has to write again what the kernel now takes for clean.
    writer.open().unwrap();
    assert!(!writer.logger().opening().clean);
    writer.finish().unwrap();
    rig.crash_at_each(&disk.take_moments(), usize::MAX).unwrap();
}

#[test]
fn a_snapshot_that_is_supplied_while_a_write_waits_for_its_second_attempt_survives_the_close() {
    let mut rig = Rig::new("snapshot-every=1M", dice(35));
    let is_full = Arc::new(AtomicBool::new(false));
    let failures = Arc::new(AtomicUsize::new(0));
    let faults = {
        let (is_full, failures) = (is_full.clone(), failures.clone());
        move |call, name: &str| {
            let fails = call == Call::Write && name.ends_with(".log") && is_full.load(SeqCst);
            failures.fetch_add(fails.into(), SeqCst);
            fails.then_some(Fault::Error(ENOSPC))
        }
    };
    let blank = rig.blank();
    let (_, mut writer) = rig.boot(&blank, Box::new(faults));
    writer.open().unwrap();
    writer.promise_or_supply();
    writer.flush();
    is_full.store(true, SeqCst);
    writer.append_next(|line| line.payload_bytes < 100);
    race_tests::eventually("the write fails", || failures.load(SeqCst) > 0);
    writer.promise_or_supply();
    is_full.store(false, SeqCst);
    writer.finish().unwrap();
}

#[test]
fn a_read_error_at_open_is_an_error_and_changes_no_part() {
    let mut rig = Rig::new("", dice(33));
    let start = left_by_a_kill(&mut rig);
    let all_but_the_index = || {
        let mut files = view::files(&rig.dir());
        files.remove("race.idx");
        files
    };
    let mut failures = 0;
    loop {
        // The index is only a help, and the log does without what it cannot read of it.
        let (mut faults, reads) = from_call(failures, &[Fault::Error(EIO)], |it| it == Call::Read);
        let mut opener = None;
        let faults = move |call, name: &str| {
            // The logger's own threads may read as soon as they have started.
            let this = (call == Call::Read).then(|| thread::current().id())?;
            (name != "race.idx" && this == *opener.get_or_insert(this))
                .then(|| faults(call, name))?
        };
        let (_, mut writer) = rig.boot(&start, Box::new(faults));
        let before = all_but_the_index();
        let Err(error) = writer.try_to_open() else {
            assert_eq!(reads.load(SeqCst), failures, "a read error was swallowed");
            assert!(failures > 10 && writer.logger().opening().recovered_entries > 0);
            return;
        };
        assert_eq!((error.kind(), error.os_error()), (ErrorKind::Io, Some(EIO)), "{error}");
        assert!(all_but_the_index() == before, "files changed before: {error}");
        writer.open().and_then(|_| writer.finish()).unwrap();
        failures += 1;
    }
}

#[test]
fn writers_that_die_one_after_another_while_opening_leave_no_false_gap() {
    let mut rig = Rig::new("", dice(34));
    let start = left_by_a_kill(&mut rig);
    let opening = |start: &Moment| {
        let (disk, mut writer) = rig.boot(start, Box::new(|_, _| None));
        let view = writer.open().unwrap();
        let mut gaps = view.items.iter().filter_map(|seen| seen.gap(GapCause::Crash));
        assert!(gaps.all(|gap| gap.entries.is_some()), "after a kill at: {}", start.event);
        let mut moments = disk.take_moments();
        moments.truncate(moments.iter().position(|it| &*it.event == "open returns").unwrap());
        moments
    };
    // The first writer's last steps are those in which it replaces the queue.
    for first in opening(&start).iter().rev().take(10) {
        opening(first).iter().for_each(|second| drop(opening(second)));
    }
}
