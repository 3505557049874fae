//! Runs the current test again in a process of its own.

use std::process::Command;
use std::{env, ffi::OsStr, path::PathBuf, thread};

const DIR_VARIABLE: &str = "RACE_TEST_CHILD_DIR";

/// In a child, the directory that its parent gave it.
pub fn dir() -> Option<PathBuf> {
    env::var_os(DIR_VARIABLE).map(PathBuf::from)
}

/// The command that runs the calling test as a child, which the harness names its thread after.
pub fn command(dir: impl AsRef<OsStr>) -> Command {
    let mut command = Command::new(env::current_exe().unwrap());
    command.args([thread::current().name().unwrap(), "--exact", "--nocapture"]);
    command.env(DIR_VARIABLE, dir);
    command
}

/// Runs `test` in a child, where it may change what belongs to the whole process.
pub fn isolated(test: impl FnOnce(PathBuf)) {
    if let Some(dir) = dir() {
        return test(dir);
    }
    let dir = tempfile::tempdir().unwrap();
    let output = command(dir.path()).output().unwrap();
    let report = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    assert!(output.status.success() && report.contains("1 passed"), "{}\n{report}", output.status);
}
