//! The power is cut at every step of a mirror's target. Its source is on the real disk.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use fastrand::Rng;
use race_tests::{Contents, options, tally};
use racelog::mirror::{MirrorSource, MirrorTarget, copy};
use racelog::{ErrorKind, Log, Offset};
use tempfile::TempDir;

use super::disk::{Call, Fault, Faults, Moment, SimulatedDisk};
use super::machine::{Fate, Machine};
use super::model::Model;
use crate::script::Script;
use crate::{dice, setting};

const SMALL: &str = "queue-size=4K full-timeout=1m part-soft-limit=2K";
const EXPIRING: &str = "retain-size=12K";

struct Pair {
    source: TempDir,
    root: TempDir,
    /// The target's machine, as the last run has left it.
    machine: Machine,
    dice: Rng,
}

impl Pair {
    fn new(test: u64) -> Self {
        let [source, root] = [(); 2].map(|()| tempfile::tempdir_in("/dev/shm").unwrap());
        Self { machine: Machine::new(root.path()), source, root, dice: dice(test) }
    }

    fn target(&self) -> PathBuf {
        self.root.path().join("logs/mirror")
    }

    fn record(&self, pairs: &str, steps: std::ops::Range<u64>) {
        let logger = options(&format!("{SMALL} {pairs}")).open(&self.source).unwrap();
        tally::record(&logger, steps);
        logger.close().unwrap();
        let log = Log::open(&self.source).unwrap();
        log.cursor("pager").unwrap().commit(log.end()).unwrap();
    }

    /// Runs `work` on the simulated disk, and returns all its moments.
    fn simulate(
        &mut self,
        faults: Faults,
        work: impl FnOnce(&Self, &SimulatedDisk),
    ) -> Vec<Moment> {
        self.machine.materialize();
        let model = Model::new(Script { seed: 0, large_bytes: 0 });
        let disk = SimulatedDisk::new(self.machine.clone(), model, faults);
        work(self, &disk);
        let moments = disk.take_moments();
        self.machine = moments.last().unwrap().machine.clone();
        moments
    }

    fn mirror(&self, target: MirrorTarget) -> racelog::Result<Offset> {
        copy(&MirrorSource::new(self.source.path()), &target, &|| false, &mut |_| {})
    }

    fn mirror_simulated(&mut self, pairs: &str, set_aside: bool, faults: Faults) -> Vec<Moment> {
        self.simulate(faults, |this, disk| {
            let options = options(pairs).storage(disk.storage()).clone();
            this.mirror(MirrorTarget { dir: this.target(), options, set_aside }).unwrap();
        })
    }

    /// Calls `check` with the target's directory as each power cut at each moment leaves it.
    fn cut_at_each(&mut self, moments: &[Moment], mut check: impl FnMut(&Self, &Moment)) {
        for moment in moments {
            let mixtures = (0..setting("RACE_WORKLOADS", 1)).map(|_| None);
            for fate in mixtures.chain([Some(Fate::Nothing)]) {
                moment.machine.after_power_cut(fate, &mut self.dice).materialize();
                println!("a cut after {}, with {fate:?}", moment.event);
                check(self, moment);
            }
        }
    }

    /// The target's status shows an end just before the source is told of it.
    fn has_kept_its_word(&self, moment: &Moment) -> bool {
        match Log::open(self.target()) {
            Err(error) if error.kind() == ErrorKind::NotALog => {
                moment.model.revealed() == Offset::ZERO
            }
            log => log.unwrap().end() >= moment.model.revealed(),
        }
    }

    fn assert_resumes(&self, set_aside: bool) {
        self.mirror(MirrorTarget { set_aside, ..MirrorTarget::new(self.target()) }).unwrap();
        let (mirrored, count) = tally::audit(&self.target());
        let (steps, source_count) = tally::audit(self.source.path());
        assert!(count == source_count && tally::assert_agree(&mirrored, &steps) > 0);
        let log = Log::open(self.target()).unwrap();
        assert_eq!(log.cursors().unwrap()[0].position, Some(log.end()));
    }
}

fn no_faults() -> Faults {
    Box::new(|_, _| None)
}

#[test]
fn a_power_cut_leaves_a_sound_mirror_with_all_that_it_had_confirmed() {
    let mut pair = Pair::new(40);
    // It begins with a base, goes on, folds and packs for itself, and is overtaken.
    for (steps, source_pairs, target_pairs) in [
        (0..80, EXPIRING, ""),
        (80..100, "", ""),
        (100..130, "", "retain-size=12K pack=on"),
        (130..300, EXPIRING, ""),
    ] {
        pair.record(source_pairs, steps);
        let moments = pair.mirror_simulated(target_pairs, false, no_faults());
        let mut is_promoted = false;
        pair.cut_at_each(&moments, |pair, moment| {
            assert!(pair.has_kept_its_word(moment));
            is_promoted = !is_promoted && Log::open(pair.target()).is_ok();
            if Log::open(pair.target()).is_ok() {
                let (_, count) = tally::audit(&pair.target());
                if is_promoted {
                    tally::record(&options(SMALL).open(pair.target()).unwrap(), count..count + 1);
                    return assert_eq!(tally::audit(&pair.target()).1, count + 1);
                }
            }
            pair.assert_resumes(false);
        });
    }
}

#[test]
fn a_power_cut_among_parts_that_stand_before_a_base_loses_none_that_the_source_has() {
    let mut pair = Pair::new(43);
    pair.record("", 0..60);
    let first_parts = Vec::from_iter((2..5).map(|number| {
        let path = pair.source.path().join(race_logfile::part_name(number));
        (fs::read(&path).unwrap(), path)
    }));
    pair.record(EXPIRING, 60..150);
    first_parts.into_iter().for_each(|(bytes, path)| fs::write(path, bytes).unwrap());
    let moments = pair.mirror_simulated("", false, no_faults());
    pair.cut_at_each(&moments, |pair, moment| {
        assert!(pair.has_kept_its_word(moment));
        pair.assert_resumes(false);
        assert_eq!(tally::audit(&pair.target()), tally::audit(pair.source.path()));
    });
}

#[test]
fn a_target_that_left_out_a_sync_would_be_caught() {
    for (call, ending) in [(Call::Sync, ".log"), (Call::SyncDir, "mirror")] {
        let mut pair = Pair::new(41);
        pair.record("", 0..30);
        let ignore = move |made, name: &str| {
            (made == call && name.ends_with(ending)).then_some(Fault::Ignored)
        };
        let (moments, mut is_caught) = (pair.mirror_simulated("", false, Box::new(ignore)), false);
        pair.cut_at_each(&moments, |pair, moment| is_caught |= !pair.has_kept_its_word(moment));
        assert!(is_caught, "{call:?}");
    }
}

/// The stamps of the steps in `dir`, and in the logs that have been set aside there.
fn stamps(dir: &Path) -> BTreeSet<racelog::Time> {
    let aside = fs::read_dir(dir).unwrap().map(|file| file.unwrap().path());
    let logs = aside.filter(|path| path.is_dir() && Log::open(path).is_ok()).chain([dir.into()]);
    let entries = logs.flat_map(|log| Contents::of(log).entries);
    entries.filter(|entry| entry.kind == tally::STEP).map(|entry| entry.time).collect()
}

#[test]
fn a_power_cut_while_a_tail_is_set_aside_loses_none_of_it() {
    for (tail, pairs) in [(20..45, ""), (20..120, EXPIRING)] {
        let mut pair = Pair::new(42);
        pair.record("", 0..20);
        pair.mirror_simulated("", false, no_faults());
        pair.simulate(no_faults(), |pair, disk| {
            let mut options = options(&format!("{SMALL} {pairs}"));
            tally::record(&options.storage(disk.storage()).open(pair.target()).unwrap(), tail);
        });
        let before = stamps(&pair.target());
        pair.record("", 20..30);
        let moments = pair.mirror_simulated("", true, no_faults());
        pair.cut_at_each(&moments, |pair, _| {
            tally::audit(&pair.target());
            assert!(stamps(&pair.target()).is_superset(&before));
            pair.assert_resumes(true);
            assert!(stamps(&pair.target()).is_superset(&before));
        });
    }
}
