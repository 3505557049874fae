//! Runs a workload once, and then starts a new writer on what a crash at any of its steps leaves.

use std::path::PathBuf;

use fastrand::Rng;
use tempfile::TempDir;

use super::disk::{Call, Fault, Faults, Moment, SimulatedDisk};
use super::machine::{Fate, Machine};
use super::model::{Crash, Model};
use super::writer::Writer;
use crate::script::Script;
use crate::view::{self, Checked, View, require};

/// So small that a few dozen entries fill the queue and a part. `$ROOT` is the scratch directory.
const TINY: &str = "queue-size=4K part-soft-limit=2K part-hard-limit=3K snapshot-every=1K \
                    full-timeout=1m snapshot-timeout=1h";

/// Leaves room for the base and the index, and for more than a recovery adds.
pub const RETENTION: &str = "retain-size=24K";

/// Syncs that the disk ignores, as if the code had left them out.
#[derive(Clone, Copy)]
pub struct Omission {
    pub call: Call,
    /// How the name of the file or directory ends.
    pub ending: &'static str,
    /// How many of each writer's first such calls are carried out.
    pub spared: usize,
}

pub struct Rig {
    pub dice: Rng,
    pub omission: Option<Omission>,
    /// How many crashes have been checked.
    pub crashes: usize,
    root: TempDir,
    options: String,
}

impl Rig {
    pub fn new(options: &str, dice: Rng) -> Self {
        // It stands for the page cache, and is filled anew for each of thousands of crashes.
        let root = tempfile::tempdir_in("/dev/shm").unwrap();
        let options = format!("{TINY} {options}");
        Self { dice, omission: None, crashes: 0, root, options }
    }

    pub fn dir(&self) -> PathBuf {
        self.root.path().join("logs/log")
    }

    /// The moment before all else.
    pub fn blank(&mut self) -> Moment {
        let model = Model::new(Script { seed: self.dice.u64(..), large_bytes: 2 << 10 });
        Moment {
            machine: Machine::new(self.root.path()),
            model,
            event: "nothing".into(),
            is_fault: false,
        }
    }

    /// A writer, not yet open, on the machine as it was at `moment`.
    pub fn boot(&self, moment: &Moment, faults: Faults) -> (SimulatedDisk, Writer) {
        moment.machine.materialize();
        self.attach(moment.machine.clone(), moment.model.clone(), faults)
    }

    fn attach(&self, machine: Machine, model: Model, faults: Faults) -> (SimulatedDisk, Writer) {
        let mut options = racelog::Options::new();
        for pair in self.options.split_whitespace() {
            options.set_pair(&pair.replace("$ROOT", self.root.path().to_str().unwrap())).unwrap();
        }
        let disk = SimulatedDisk::new(machine, model, faults);
        (disk.clone(), Writer::new(&disk, options, self.dir()))
    }

    fn omissions(&self) -> Faults {
        let (omission, mut calls) = (self.omission, 0);
        Box::new(move |call, name| {
            let omission = omission.filter(|it| it.call == call && name.ends_with(it.ending))?;
            calls += 1;
            (calls > omission.spared).then_some(Fault::Ignored)
        })
    }

    /// Runs a workload on a new log. Returns all its moments.
    pub fn work(&mut self, steps: usize) -> Checked<Vec<Moment>> {
        let blank = self.blank();
        let (disk, mut writer) = self.boot(&blank, self.omissions());
        writer.open()?;
        writer.work(steps, &mut self.dice)?;
        writer.finish()?;
        require!(writer.errors.is_empty(), Unreadable, "{:?}", writer.errors);
        Ok(disk.take_moments())
    }

    /// Cuts the power at each moment. After one in `rarity` of them it also crashes, either way,
    /// and then crashes again at each step of the recovery.
    pub fn crash_at_each(&mut self, moments: &[Moment], rarity: usize) -> Checked {
        for at in 0..moments.len() {
            self.crash(&moments[..=at], Crash::PowerCut)?;
            if self.dice.usize(..rarity) > 0 {
                continue;
            }
            let first = if self.dice.bool() { Crash::Kill } else { Crash::PowerCut };
            let recovery = self.crash(&moments[..=at], first)?;
            for again in 0..recovery.len() {
                let second = if self.dice.u8(..4) == 0 { Crash::Kill } else { Crash::PowerCut };
                let checked = self.crash(&recovery[..=again], second);
                checked.map_err(|violation| violation.after(story(&moments[..=at], first)))?;
            }
        }
        Ok(())
    }

    /// Cuts the power at the last of `moments`, and only reads what is left, which is cheap.
    pub fn cut_and_read(&mut self, moments: &[Moment]) -> Checked {
        self.crashes += 1;
        let Moment { machine, model, .. } = moments.last().unwrap();
        machine.after_power_cut(None, &mut self.dice).materialize();
        let view = View::read(&self.dir(), &model.script);
        let checked = view.and_then(|view| model.check_entries(&view, Crash::PowerCut));
        checked.map(drop).map_err(|violation| violation.after(story(moments, Crash::PowerCut)))
    }

    /// Crashes at the last of `moments`, and checks the log before a new writer opens it, after
    /// that, and after it has appended and closed. Returns the moments of that writer.
    pub fn crash(&mut self, moments: &[Moment], crash: Crash) -> Checked<Vec<Moment>> {
        self.crashes += 1;
        let checked = self.recover(moments.last().unwrap(), crash);
        checked.map_err(|violation| violation.after(story(moments, crash)))
    }

    fn recover(&mut self, moment: &Moment, crash: Crash) -> Checked<Vec<Moment>> {
        let fate = self.dice.choice([Some(Fate::Nothing), None, None, None, None]).unwrap();
        let machine = match crash {
            Crash::Kill => moment.machine.clone(),
            Crash::PowerCut => moment.machine.after_power_cut(fate, &mut self.dice),
        };
        machine.materialize();
        // Readers use the real disk, so to them each simulated boot is an earlier one.
        let (before, survivors) = moment.model.check(&self.dir(), Crash::PowerCut)?;
        view::verify(&self.dir())?;
        let mut model = if crash == Crash::Kill { moment.model.clone() } else { survivors };
        model.reveal(before.end);
        let revealed = model.revealed();

        let (disk, mut writer) = self.attach(machine, model, self.omissions());
        let after = writer.open().map_err(|violation| violation.after("the log was reopened"))?;
        require!(after.end >= revealed, OffsetReused, "{} follows {revealed}", after.end);
        for (id, offset) in &after.offsets {
            let is_its_own =
                before.offsets.get(id).map_or(*offset >= revealed, |was| was == offset);
            require!(is_its_own, OffsetReused, "{id:?} got {offset}, and {revealed} was revealed");
        }
        writer.append();
        writer.append();
        writer.finish().map_err(|violation| violation.after("the log was closed again"))?;
        require!(writer.errors.is_empty(), Unreadable, "{:?}", writer.errors);
        Ok(disk.take_moments())
    }
}

fn story(moments: &[Moment], crash: Crash) -> String {
    let last = &moments[moments.len().saturating_sub(16)..];
    let events: Vec<_> = last.iter().map(|moment| &*moment.event).collect();
    format!("a {crash:?} at step {}: {}", moments.len(), events.join("; "))
}
