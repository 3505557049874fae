//! `tests/logs/v2` holds every kind of entry, part and file of the format's second version.
//!
//! Each log has a module here that writes it and states what it holds. The same checks run on the
//! kept log, and on one that is written today.

mod blocks;
mod carry_on;
mod census;
mod copies;
mod damaged;
mod encodings;
mod killed;
mod rows;
mod shapes;
mod stages;

use std::{env, fs, path::Path, thread};

use tempfile::TempDir;

use super::kept_dir;
use crate::specimen::{Specimen, copy, files};

/// A log's name, what writes it, and what checks its contents.
type KeptLog = (&'static str, fn() -> Specimen, fn(&Path));

const LOGS: [KeptLog; 10] = [
    ("encodings", encodings::write, encodings::check),
    ("blocks", blocks::write, blocks::check),
    ("killed", killed::write, killed::check),
    ("recovering", damaged::write_recovering, damaged::check_recovering),
    ("damaged", damaged::write, damaged::check),
    ("mirror", copies::write_mirror, copies::check_mirror),
    ("loose", copies::write_loose, copies::check_loose),
    ("window", copies::write_window, copies::check_window),
    ("found", copies::write_found, copies::check_found),
    ("upgraded", copies::write_upgraded, copies::check_upgraded),
];

/// Each log gets a thread, since most of the time goes to syncs, and a failure then has its name.
fn for_each_log(work: impl Fn(KeptLog) + Sync) {
    thread::scope(|scope| {
        for log in LOGS {
            let work = &work;
            thread::Builder::new()
                .name(log.0.into())
                .spawn_scoped(scope, move || work(log))
                .unwrap();
        }
    });
}

fn assert_contents(root: &Path) {
    let before = files(root);
    for_each_log(|(name, _, check)| check(&root.join(name)));
    assert!(files(root) == before, "reading has changed a file");
}

#[test]
fn the_kept_logs_are_read_whole() {
    assert_contents(&kept_dir("v2"));
}

#[test]
fn the_kept_logs_hold_every_kind_that_the_format_has() {
    census::assert_complete(&kept_dir("v2"));
}

#[test]
fn copies_of_the_kept_logs_are_recovered_written_packed_mirrored_and_expired() {
    for_each_log(|(name, ..)| carry_on::assert_carries_on(&kept_dir("v2").join(name)));
}

/// With `RACE_KEEP_LOGS`, this leaves the logs in a new directory of that name.
#[test]
fn logs_written_today_in_the_same_way_hold_the_same() {
    let root = TempDir::new().unwrap();
    for_each_log(|(name, write, _)| copy(write().dir(), &root.path().join(name)));
    assert_contents(root.path());
    census::assert_complete(root.path());
    if let Some(dir) = env::var_os("RACE_KEEP_LOGS") {
        fs::create_dir(&dir).expect("RACE_KEEP_LOGS must name a new directory");
        copy(root.path(), dir.as_ref());
    }
}
