//! Runs contenders in turn, round after round.

use std::cell::OnceCell;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use crate::contender::Contender;
use crate::figure::{Figure, Series};
use crate::job::{Job, Readings};
use crate::scratch::{LongLogs, Scratch};

#[derive(clap::Args)]
pub struct SuiteSettings {
    /// Run only these contenders, where a measure has several
    #[arg(long, value_name = "NAME,…", value_delimiter = ',')]
    only: Vec<String>,

    /// Add a contender: a program that speaks the protocol in bench/README.md
    #[arg(long, value_name = "NAME=PROGRAM", value_parser = Contender::outside)]
    with: Vec<Contender>,

    /// Runs of each contender [default: 1 to 15, by the measure]
    #[arg(long)]
    rounds: Option<NonZeroUsize>,

    /// Multiply the number of entries by this
    #[arg(long, default_value_t = 1.0)]
    scale: f64,

    /// Set an option of RACE's driver
    #[arg(short, value_name = "NAME=VALUE")]
    options: Vec<String>,

    /// Measure packing on the lines of these files too, such as those of Loghub
    #[arg(long, value_name = "FILE", num_args = 1..)]
    lines: Vec<PathBuf>,

    /// Write the logs here, on a disk with 25 GB free [default: bench/logs in the target directory]
    #[arg(long)]
    dir: Option<PathBuf>,
}

pub struct Suite {
    settings: SuiteSettings,
    contenders: Vec<Contender>,
    pub scratch: Scratch,
    pub race_command: PathBuf,
    /// Written by the first measure that needs them.
    pub long_logs: OnceCell<LongLogs>,
}

impl Suite {
    /// `release` holds what Cargo built, and `home` what make did.
    pub fn new(settings: SuiteSettings, release: &Path, home: &Path) -> Result<Self> {
        ensure!(
            settings.scale > 0.0 && settings.scale <= 100.0,
            "--scale must be above 0 and at most 100"
        );
        let mut contenders = Contender::built_in(&home.join("drivers"), release, &settings.options);
        for outsider @ Contender { name, .. } in &settings.with {
            ensure!(contenders.iter().all(|other| other.name != *name), "the name {name} is taken");
            contenders.push(outsider.clone());
        }
        let scratch = Scratch::new(settings.dir.clone().unwrap_or_else(|| home.join("logs")))?;
        let race_command = release.join("race");
        let suite =
            Self { settings, contenders, scratch, race_command, long_logs: OnceCell::new() };
        suite.settings.only.iter().try_for_each(|name| suite.contender(name).map(drop))?;
        Ok(suite)
    }

    /// Whether the figures are those that the docs describe.
    pub fn is_standard(&self) -> bool {
        self.settings.only.is_empty()
            && self.settings.options.is_empty()
            && self.settings.scale == 1.0
    }

    pub fn line_files(&self) -> &[PathBuf] {
        &self.settings.lines
    }

    pub fn scaled(&self, count: u64) -> u64 {
        (count as f64 * self.settings.scale).ceil() as u64
    }

    pub fn contender(&self, name: &str) -> Result<&Contender> {
        self.contenders.iter().find(|contender| contender.name == name).with_context(|| {
            let names: Vec<_> =
                self.contenders.iter().map(|contender| contender.name.as_str()).collect();
            format!("no contender is called {name}; there are {}", names.join(", "))
        })
    }

    /// `names`, and after them the contenders that `--with` added.
    pub fn and_outsiders<'a>(&'a self, names: &[&'a str]) -> Vec<&'a str> {
        let outsiders = self.settings.with.iter().map(|outsider| outsider.name.as_str());
        names.iter().copied().chain(outsiders).collect()
    }

    /// One run on warm memory, read back and deleted.
    pub fn run(&self, contender: &Contender, job: &Job) -> Result<Readings> {
        contender.run(job, self.scratch.warm_dir(job)?.path())
    }

    /// Interleaves those of the named contenders that were asked for. One that is missing gets no readings.
    pub fn contest(
        &self,
        names: &[&str],
        rounds: usize,
        mut run: impl FnMut(&Contender) -> Result<Readings>,
    ) -> Result<Trials> {
        let only = &self.settings.only;
        let mut cases = Vec::new();
        for name in
            names.iter().filter(|&name| only.is_empty() || only.iter().any(|chosen| chosen == name))
        {
            cases.push((name, self.contender(name)?));
        }
        let (missing, present): (Vec<_>, Vec<_>) =
            cases.into_iter().partition(|(_, c)| c.is_missing());
        let mut trials = self.interleave(&present, rounds, |contender| run(contender))?;
        trials.subject = names[0].to_owned();
        trials.runs.extend(missing.iter().map(|(name, _)| (name.to_string(), Vec::new())));
        trials.outsiders =
            self.settings.with.iter().map(|outsider| outsider.name.clone()).collect();
        Ok(trials)
    }

    /// Runs each case once a round. Each round starts one case further on, so that none always goes first.
    pub fn interleave<T>(
        &self,
        cases: &[(impl ToString, T)],
        rounds: usize,
        mut run: impl FnMut(&T) -> Result<Readings>,
    ) -> Result<Trials> {
        let mut runs: Vec<_> =
            cases.iter().map(|(name, _)| (name.to_string(), Vec::new())).collect();
        for round in 0..self.settings.rounds.map_or(rounds, NonZeroUsize::get) {
            for turn in (0..cases.len()).map(|turn| (turn + round) % cases.len()) {
                let (name, readings) = &mut runs[turn];
                readings.push(run(&cases[turn].1).with_context(|| name.clone())?);
            }
        }
        let subject = runs.first().map(|(name, _)| name.clone()).unwrap_or_default();
        Ok(Trials { subject, runs, outsiders: Vec::new() })
    }
}

/// The readings of every run of a measure. The first case is the subject, which the others are compared with.
pub struct Trials {
    subject: String,
    runs: Vec<(String, Vec<Readings>)>,
    outsiders: Vec<String>,
}

impl Trials {
    /// The figure of the reading that has this name.
    pub fn figure_of(&self, name: &str, title: &str, unit: &str) -> Result<Figure> {
        self.figure(title, unit, |readings| readings.get(name))
    }

    pub fn figure(
        &self,
        title: &str,
        unit: &str,
        value: impl Fn(&Readings) -> Result<f64>,
    ) -> Result<Figure> {
        let series = self.runs.iter().map(|(name, runs)| {
            let values =
                runs.iter().map(&value).collect::<Result<_>>().with_context(|| name.clone())?;
            Ok(Series::new(name, values, self.outsiders.contains(name)))
        });
        Ok(Figure::new(title, unit, &self.subject, series.collect::<Result<_>>()?))
    }
}
