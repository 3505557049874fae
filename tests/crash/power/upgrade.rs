//! The power is cut at every step of the first fold of a log of format 1.

use std::{fs, path::Path};

use race_logfile::{Directory, Survey};
use race_tests::{Contents, Owned, options};
use racelog::{At, Filter, Log, Query, Time};

use super::disk::SimulatedDisk;
use super::machine::Fate;
use super::rig::Rig;
use crate::dice;

const EXPIRE_ALL: &str = "queue-size=4K retain-age=1ns";

/// The state at the end and at each time that is known, and the entries that have not expired.
struct Answers {
    states: Vec<Option<Vec<Owned>>>,
    entries: Vec<Owned>,
}

fn answers(dir: &Path) -> Answers {
    let log = Log::open(dir).unwrap();
    assert_eq!(log.verify(|_, _| {}).unwrap().damage, [""; 0]);
    // Entries in the queue get their offsets from the next writer.
    let unplaced = |entries: Vec<Owned>| {
        entries.into_iter().map(|entry| Owned { offset: None, ..entry }).collect()
    };
    let state = |time: i64| {
        let time = Some(Time(time)).filter(|&time| Some(time) >= log.horizon())?;
        let state = Contents::state(&log, At::Time(time), &Filter::default()).unwrap();
        assert_eq!(state.gaps, []);
        Some(unplaced(state.entries))
    };
    let mut at_end = log.state(At::End, &Filter::default()).unwrap();
    while let Some(item) = at_end.next().unwrap() {
        assert!(matches!(item, racelog::Item::Entry(entry) if entry.declaration().is_some()));
    }
    let entries = unplaced(Contents::read(&log, &Query::default()).entries);
    Answers { states: [19, 25, 50, 69, i64::MAX].map(state).into(), entries }
}

#[track_caller]
fn assert_nothing_lost(dir: &Path, original: &Answers, event: &str) {
    let found = answers(dir);
    assert!(found.states.last().unwrap().is_some(), "{event}");
    for (found, original) in found.states.iter().zip(&original.states) {
        assert!(found.is_none() || found == original, "{event}: {found:?}");
    }
    // A part whose deletion the cut took back is history again.
    let mut originals = original.entries.iter();
    assert!(found.entries.iter().all(|entry| originals.any(|it| it == entry)), "{event}");
    let log = Log::open(dir).unwrap();
    let is_kept =
        |entry: &Owned| Some(entry.time) <= log.horizon() || found.entries.contains(entry);
    assert!(original.entries.iter().all(is_kept), "{event}");
}

#[test]
fn a_power_cut_at_any_step_of_the_first_fold_of_format_1_loses_nothing() {
    let kept = Path::new(env!("CARGO_MANIFEST_DIR")).join("logs/v1");
    let original = answers(&kept);
    let mut rig = Rig::new("", dice(15));
    let blank = rig.blank();
    blank.machine.materialize();
    let disk = SimulatedDisk::new(blank.machine, blank.model, Box::new(|_, _| None));
    let dir = Directory::root(disk.storage()).create_dir(rig.dir()).unwrap();
    for name in Directory::on_disk(&kept).unwrap().names().unwrap() {
        let Ok(bytes) = fs::read(kept.join(&name)) else { continue };
        let file = dir.create(&name).unwrap();
        file.write_at(&bytes, 0).and_then(|()| file.sync()).unwrap();
    }
    dir.sync().unwrap();
    disk.take_moments();

    let logger = options(EXPIRE_ALL).storage(disk.storage()).open(rig.dir()).unwrap();
    logger.release_supplied().unwrap();
    logger.close().unwrap();
    let moments = disk.take_moments();
    for event in ["Create race.base.1", "Remove race_000066.log", "Remove race_000083.log"] {
        assert!(moments.iter().any(|moment| &*moment.event == event), "no step is {event}");
    }
    for moment in &moments {
        for fate in [Some(Fate::Nothing), Some(Fate::Everything), None, None, None, None] {
            moment.machine.after_power_cut(fate, &mut rig.dice).materialize();
            assert_nothing_lost(&rig.dir(), &original, &moment.event);
            let logger = options(EXPIRE_ALL).open(rig.dir()).unwrap();
            logger.release_supplied().unwrap();
            logger.close().unwrap();
            assert_nothing_lost(&rig.dir(), &original, &moment.event);
            let log = Survey::open(Directory::on_disk(&rig.dir()).unwrap()).unwrap();
            assert!(log.listed_parts()[0] > 83, "{}: retention does not go on", moment.event);
        }
    }
    println!("{} steps", moments.len());
}
