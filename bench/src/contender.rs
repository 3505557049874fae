//! Who takes part, and how each one's driver is started.

use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use anyhow::{Context, Result, ensure};

use crate::job::{Job, Readings};
use crate::readback::Check;

#[derive(Clone)]
pub struct Contender {
    pub name: String,
    /// In a race of entries a second it gets this many times fewer, so that its runs are no longer than the others'.
    pub slowness: u64,
    program: PathBuf,
    arguments: Vec<String>,
    check: Check,
}

impl Contender {
    /// RACE, with `options` as `name=value`, and the peers and baselines of this repository.
    pub fn built_in(drivers: &Path, release: &Path, options: &[String]) -> Vec<Self> {
        let new = |name: &str, program: &Path, check, slowness| {
            let arguments = vec![format!("as={name}")];
            Self { name: name.to_owned(), slowness, program: program.to_owned(), arguments, check }
        };
        let race = |name, program: PathBuf| {
            let mut race = new(name, &program, Check::RaceLog, 1);
            race.arguments.extend(options.iter().map(|option| format!("option.{option}")));
            race
        };
        let (baselines, rust_peers) =
            (drivers.join("baselines"), &release.join("race-bench-peers"));
        let tables = &drivers.with_file_name("python").join("tables");
        vec![
            race("race", drivers.join("race")),
            race("race-cpp", drivers.join("statements")),
            race("race-c", drivers.join("statements")),
            race("race-rust", release.join("race-bench-statements")),
            new("quill", &drivers.join("quill"), Check::Lines, 8),
            new("quill-bounded", &drivers.join("quill"), Check::Lines, 4),
            new("spdlog", &drivers.join("spdlog"), Check::Lines, 40),
            new("ace", &drivers.join("ace"), Check::Lines, 100),
            new("aeron", &drivers.join("jvm"), Check::Nothing, 1),
            new("chronicle", &drivers.join("jvm"), Check::Nothing, 4),
            new("mcap", rust_peers, Check::Size, 8),
            new("okaywal", rust_peers, Check::Nothing, 1),
            new("bufwriter", rust_peers, Check::Size, 2),
            new("write", &baselines, Check::Size, 1),
            new("write-each", &baselines, Check::Size, 2),
            new("clock_gettime", &baselines, Check::Nothing, 1),
            new("race-polars", tables, Check::Nothing, 1),
            new("race-pyarrow", tables, Check::Nothing, 1),
            new("mcap-polars", tables, Check::Nothing, 50),
        ]
    }

    /// Reads `NAME=PROGRAM`.
    pub fn outside(text: &str) -> Result<Self> {
        let (name, program) = text.split_once('=').context("expected NAME=PROGRAM")?;
        let (name, program) = (name.to_owned(), std::path::absolute(program)?);
        Ok(Self { name, slowness: 1, program, arguments: Vec::new(), check: Check::Size })
    }

    pub fn is_missing(&self) -> bool {
        !self.program.is_file()
    }

    pub fn start(&self, job: &Job, dir: &Path) -> Result<Process> {
        let mut command = Command::new(&self.program);
        command.arg(format!("dir={}", dir.display())).args(&self.arguments).args(job.arguments());
        Process::start(command.stdout(Stdio::piped()))
    }

    /// Waits for the driver, and checks that `dir` holds all that it appended.
    pub fn finish(&self, driver: Process, job: &Job, dir: &Path) -> Result<Readings> {
        let readings = Readings::parse(&driver.finish()?)?;
        self.check.run(job, dir)?;
        Ok(readings.with("entries", job.entries as f64))
    }

    pub fn run(&self, job: &Job, dir: &Path) -> Result<Readings> {
        self.finish(self.start(job, dir)?, job, dir)
    }
}

/// A child that does not outlive a failed measure.
pub struct Process {
    child: Child,
    command: String,
}

impl Process {
    pub fn start(command: &mut Command) -> Result<Self> {
        let child = command
            .stdin(Stdio::null())
            .spawn()
            .with_context(|| format!("cannot start {command:?}"))?;
        Ok(Self { child, command: format!("{command:?}") })
    }

    /// Its directory in /proc.
    pub fn proc_dir(&self) -> PathBuf {
        Path::new("/proc").join(self.child.id().to_string())
    }

    pub fn is_running(&mut self) -> Result<bool> {
        Ok(self.child.try_wait()?.is_none())
    }

    /// Waits for success, and returns what it wrote to a piped output.
    pub fn finish(mut self) -> Result<String> {
        let output = self.child.stdout.take().map(std::io::read_to_string).transpose()?;
        let status = self.child.wait()?;
        ensure!(status.success(), "{} ended with {status}", self.command);
        Ok(output.unwrap_or_default())
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
