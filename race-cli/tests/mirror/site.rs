//! A scratch directory with logs in it, in which `race` runs.

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::{collections::BTreeMap, fs};

use race_tests::{Contents, eventually, options, tally};
use racelog::{GapCause, Log, Logger, Offset};
use rustix::process::{Pid, Signal, kill_process};
use tempfile::TempDir;

pub const RACE: &str = env!("CARGO_BIN_EXE_race");
/// About twenty steps fill a part, and about 150 the log.
pub const SMALL_PARTS: &str = "part-soft-limit=4K";
pub const EXPIRING: &str = "retain-size=32K";

pub struct Site(TempDir);

impl Site {
    /// The `--rsh` that runs the [script](Self::script) "rsh".
    pub const RSH: &str = "sh${IFS}rsh";

    /// Writes a script for `sh`. To run it directly could fail, while another test's fork has it open.
    pub fn script(&self, name: &str, text: &str) {
        fs::write(self.path(name), text).unwrap();
    }

    pub fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn log(&self, name: &str) -> Log {
        Log::open(self.path(name)).unwrap()
    }

    pub fn logger(&self, name: &str, pairs: &str) -> Logger {
        options(&format!("queue-size=64K full-timeout=1m {pairs}")).open(self.path(name)).unwrap()
    }

    /// Opens a log, records steps and closes it.
    pub fn record(&self, name: &str, pairs: &str, steps: Range<u64>) {
        let logger = self.logger(name, pairs);
        tally::record(&logger, steps);
        logger.close().unwrap();
    }

    #[track_caller]
    pub fn audit(&self, name: &str) -> (tally::Steps, u64) {
        tally::audit(&self.path(name))
    }

    pub fn gaps(&self, name: &str) -> Vec<GapCause> {
        Contents::of(self.path(name)).gaps.iter().map(|gap| gap.cause).collect()
    }

    pub fn cursor(&self, log: &str, name: &str) -> Option<Offset> {
        self.log(log).cursors().unwrap().into_iter().find(|cursor| cursor.name == name)?.position
    }

    /// `arguments` are split at spaces.
    pub fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(RACE);
        command.args(arguments.split(' ')).current_dir(&self.0).stdin(Stdio::null());
        command
    }

    /// Runs `race`, expects a status, and returns all that it printed.
    #[track_caller]
    pub fn run(&self, status: i32, arguments: &str) -> String {
        finish(status, &mut self.command(arguments))
    }

    pub fn start(&self, arguments: &str) -> Background {
        Background(self.command(arguments).spawn().unwrap())
    }

    /// Waits until the log `name` has got as far as `end`.
    pub fn await_end(&self, name: &str, end: Offset) {
        let has_arrived = || Log::open(self.path(name)).is_ok_and(|log| log.durable() >= end);
        eventually("the mirror has caught up", has_arrived);
    }

    /// A copy as `cp` makes it. That of a live log looks like one whose writer has died.
    pub fn copy(&self, from: impl AsRef<Path>, to: &str) {
        finish(0, Command::new("cp").arg("-r").arg(self.0.path().join(from)).arg(self.path(to)));
    }

    pub fn copy_format_1(&self, to: &str) {
        self.copy(Path::new(env!("CARGO_MANIFEST_DIR")).join("../tests/logs/v1"), to);
    }

    /// The contents of the files whose names end so.
    pub fn files(&self, dir: &str, ending: &str) -> BTreeMap<String, Vec<u8>> {
        let names = names(&self.path(dir)).into_iter().filter(|name| name.ends_with(ending));
        names
            .filter_map(|name| Some((name.clone(), fs::read(self.path(dir).join(name)).ok()?)))
            .collect()
    }

    /// Checks that readers cannot tell two logs apart.
    #[track_caller]
    pub fn assert_same(&self, one: &str, other: &str) {
        let facts = |name| {
            let log = self.log(name);
            let snapshots = log.verify(|_, _| {}).unwrap().snapshots;
            let state = Contents::state(&log, racelog::At::End, &Default::default()).unwrap();
            (log.id(), log.start(), log.end(), snapshots, log.declarations().unwrap(), state)
        };
        assert_eq!(facts(one), facts(other));
        assert_eq!(Contents::of(self.path(one)), Contents::of(self.path(other)));
    }
}

pub fn names(dir: &Path) -> Vec<String> {
    let files = fs::read_dir(dir).unwrap();
    let mut names = Vec::from_iter(files.map(|it| it.unwrap().file_name().into_string().unwrap()));
    names.sort();
    names
}

#[track_caller]
pub fn finish(status: i32, command: &mut Command) -> String {
    let output = command.output().unwrap();
    let said = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    assert_eq!(output.status.code(), Some(status), "{said}");
    said
}

#[track_caller]
pub fn assert_says(said: &str, words: &str) {
    assert!(said.contains(words), "expected {words:?} in {said:?}");
}

/// A process that runs. Dropping it is a `kill -9`.
pub struct Background(pub Child);

impl Background {
    /// Returns its exit status.
    pub fn terminate(mut self) -> Option<i32> {
        kill_process(Pid::from_child(&self.0), Signal::TERM).unwrap();
        self.0.wait().unwrap().code()
    }
}

impl Drop for Background {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}
