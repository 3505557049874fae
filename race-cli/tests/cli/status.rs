//! `race status`. tests/deploy has the disks that are full or fail, and the containers.

use std::{fs, path::Path};

use race_logfile::{Directory, StatusFile, Vitals};
use racelog::{Options, Time, Type};
use rustix::process::Signal;
use serde_json::{Value, json};

use crate::harness::{Scratch, eventually, numbered};

const TINY_PARTS: &str = "-o part-soft-limit=2K -o part-hard-limit=4K";

/// The report, once its exit status has been checked against it.
fn status(scratch: &Scratch) -> Value {
    let ran = scratch.run("status log --json");
    let report: Value = serde_json::from_str(ran.output()).unwrap();
    ran.says(if report["healthy"] == true { 0 } else { 3 }, "");
    report
}

fn problems(scratch: &Scratch) -> Vec<String> {
    let kind = |problem: &Value| problem["kind"].as_str().unwrap().into();
    status(scratch)["problems"].as_array().unwrap().iter().map(kind).collect()
}

/// Lines that are stamped with these seconds.
fn stamped(seconds: impl Iterator<Item = i64>) -> String {
    seconds.map(|second| format!("{{\"time\":{second},\"data\":\"x\"}}\n")).collect()
}

#[test]
fn a_live_writer_is_healthy_a_killed_one_is_not_and_the_next_one_mends_that() {
    let scratch = Scratch::new();
    let mut writer = scratch.start("write log -o sync-interval=1h");
    writer.send("x\n");
    scratch.wait_for_entries(1);
    let live = status(&scratch);
    assert_eq!((&live["healthy"], &live["writer_pid"]), (&json!(true), &json!(writer.0.id())));
    assert_eq!(live["queue_capacity_bytes"], 16 << 20);
    assert!(live["unsynced_bytes"].as_u64() > Some(0) && live["last_entry"].is_string(), "{live}");
    assert!(scratch.run("status log").ok().starts_with("health      ok\nwriter      alive, pid"));

    writer.signal(Signal::KILL);
    writer.status();
    assert_eq!(problems(&scratch), ["dead_writer"]);
    assert!(scratch.run("status log").says(3, "").output().starts_with("PROBLEM "));

    scratch.run("write log");
    let closed = status(&scratch);
    assert_eq!((&closed["writer"], &closed["unsynced_bytes"]), (&json!("closed"), &json!(0)));
    assert_eq!((&closed["healthy"], &closed["last_entry"]), (&json!(true), &live["last_entry"]));
}

#[test]
fn discards_refusals_and_the_queue_show_while_the_writer_runs() {
    let scratch = Scratch::new();
    let logger =
        Options::new().set("queue-size", "64K").unwrap().open(scratch.path("log")).unwrap();
    let _obstacle = logger.entry(Type(1)).claim(8).unwrap();
    while logger.entry(Type(1)).no_wait().copy(&[0; 100]).is_ok() {}
    (0..5).for_each(|_| _ = logger.entry(Type(1)).discardable().copy(b"x").unwrap_err());
    eventually(|| status(&scratch)["discarded"] == 5);
    let report = status(&scratch);
    assert_eq!(report["refused"], 1);
    assert_eq!(report["queue_bytes"], logger.counters().queue_bytes);
    assert_eq!(problems(&scratch), ["losses"]);
}

#[test]
fn a_writer_that_has_been_silent_for_a_minute_has_stalled() {
    let scratch = Scratch::new();
    let mut writer = scratch.start("write log");
    writer.send("x\n");
    scratch.wait_for_entries(1);
    writer.signal(Signal::STOP);
    let file =
        StatusFile::open_to_write(&Directory::on_disk(&scratch.path("log")).unwrap()).unwrap();
    eventually(|| {
        let active = Time(Time::now().0 - 61_000_000_000);
        let Some(vitals) = file.vitals().unwrap() else { return false };
        file.set_vitals(&Vitals { active, ..vitals }).unwrap();
        problems(&scratch) == ["stalled"]
    });
    writer.signal(Signal::CONT);
    writer.send("y\n");
    eventually(|| problems(&scratch).is_empty());
}

#[test]
fn a_cursor_lags_by_the_bytes_beyond_it_and_the_age_of_the_first_of_them() {
    let (scratch, now) = (Scratch::new(), Time::now().0 / 1_000_000_000);
    let write = format!("write log --format jsonl {TINY_PARTS}");
    scratch.feed(&write, stamped(now - 90_000..now - 89_000)).ok();
    scratch.run("cat log --cursor slow").ok();
    scratch.feed(&write, stamped(now - 50_000..now - 49_000)).ok();
    scratch.run("cat log --cursor quick").ok();

    let (report, info) = (status(&scratch), scratch.run("info log --json").json());
    let seconds = |value: &Value| (value.as_f64().unwrap() / 1000.0).floor();
    let [quick, slow] = [&report["cursors"][0], &report["cursors"][1]];
    assert_eq!((&quick["lag_bytes"], &quick["lag_seconds"]), (&json!(0), &json!(0.0)));
    assert_eq!(slow["lag_bytes"], info["cursors"][1]["lag_bytes"]);
    assert_eq!(
        [&slow["lag_seconds"], &report["last_entry_age_seconds"]].map(seconds),
        [50.0, 49.0]
    );
    assert_eq!(report["last_entry"], info["latest"]);
    let size_bytes = ["size_bytes", "base_bytes"].map(|name| info[name].as_u64().unwrap());
    assert_eq!(report["size_bytes"], size_bytes[0] + size_bytes[1]);
    assert_eq!((&report["size_is_estimate"], &report["healthy"]), (&json!(false), &json!(true)));
}

#[test]
fn of_many_parts_sizes_are_estimated_and_say_so() {
    let scratch = Scratch::new();
    scratch.feed("write log", "first\n").ok();
    scratch.run("cat log --cursor slow").ok();
    scratch.feed(&format!("write log {TINY_PARTS}"), numbered(0..30_000)).ok();
    let (report, info) = (status(&scratch), scratch.run("info log --json").json());
    for path in ["/size_bytes", "/cursors/0/lag_bytes"] {
        let [estimate, truth] =
            [&report, &info].map(|it| it.pointer(path).unwrap().as_f64().unwrap());
        assert!((estimate / truth - 1.0).abs() < 0.1, "{path}: {estimate} for {truth}");
    }
    assert!(scratch.run("status log").ok().contains("size        about "));
    assert_eq!(report["cursors"][0]["lag_is_estimate"], true);
}

#[test]
fn a_cursor_that_is_overtaken_or_damaged_is_lost() {
    let scratch = Scratch::new();
    scratch.feed("write log", "first\n").ok();
    scratch.run("cat log --cursor overtaken").ok();
    scratch.feed("write log -o retain-size=32K", numbered(0..30_000)).ok();
    scratch.run("cat log --cursor sound");
    scratch.file("log/cursors/damaged", "nonsense");
    assert_eq!(problems(&scratch), ["lost_cursor"; 2]);
    let report = status(&scratch);
    assert_eq!([0, 1, 2].map(|n| report["cursors"][n]["lost"] == true), [true, true, false]);
    assert!(report["cursors"][1]["lag_seconds"].as_f64() > Some(0.0), "{report}");
}

#[test]
fn parts_that_somebody_has_removed_are_a_problem_for_a_cursor_and_the_last_for_all() {
    let scratch = Scratch::new();
    scratch.feed("write log", "first\n").ok();
    scratch.run("cat log --cursor slow").ok();
    scratch.feed(&format!("write log {TINY_PARTS}"), numbered(0..30_000)).ok();
    let mut parts =
        Vec::from_iter(scratch.names("log").into_iter().filter(|it| it.ends_with(".log")));
    let last = parts.pop().unwrap();
    let remove = |name: &String| fs::remove_file(scratch.path("log").join(name)).unwrap();
    parts.iter().for_each(remove);
    assert_eq!(problems(&scratch), ["lost_cursor"]);
    assert_ne!(status(&scratch)["cursors"][0]["lag_seconds"], 0.0);
    remove(&last);
    assert_eq!(problems(&scratch), ["missing_file", "lost_cursor"]);
}

#[test]
fn sizes_stay_exact_though_crashes_have_skipped_many_numbers() {
    let scratch = Scratch::new();
    for _ in 0..10 {
        let logger = scratch.logger();
        logger.append(Type(1), &[1; 1000]).unwrap();
        logger.flush().unwrap();
        let unclean = fs::read(scratch.path("log/race.status")).unwrap();
        drop(logger);
        scratch.file("log/race.status", unclean);
    }
    let (report, info) = (status(&scratch), scratch.run("info log --json").json());
    assert!(info["parts"][9]["number"].as_u64() > Some(140), "{info}");
    let size_bytes = ["size_bytes", "base_bytes"].map(|name| info[name].as_u64().unwrap());
    assert_eq!(report["size_bytes"], size_bytes[0] + size_bytes[1]);
}

#[test]
fn retention_that_keeps_too_much_is_a_problem() {
    let scratch = Scratch::new();
    let keys: String = (0..3000).map(|id| format!("{{\"id\":{id}}}\n")).collect();
    scratch.feed("write log --key-field id -o retain-size=32K", keys);
    assert_eq!(problems(&scratch), ["retention"]);
}

#[test]
fn the_last_entry_is_known_behind_a_payload_that_is_too_long_to_search() {
    let (scratch, before) = (Scratch::new(), Time::now());
    scratch.logger().append(Type(1), &vec![1; 6 << 20]).unwrap();
    drop(scratch.logger());
    assert!(racelog::Health::check(scratch.path("log")).unwrap().last_entry >= Some(before));
}

#[test]
fn a_log_of_format_1_an_empty_one_and_one_without_its_status_are_understood() {
    let scratch = Scratch::new();
    scratch.run("status log").says(1, "holds no RACE log");
    drop(scratch.logger());
    assert_eq!((status(&scratch)["last_entry"].take(), problems(&scratch)), (Value::Null, vec![]));
    fs::remove_file(scratch.path("log/race.status")).unwrap();
    assert_eq!(problems(&scratch), ["missing_file"]);

    fs::remove_dir_all(scratch.path("log")).unwrap();
    let kept = Path::new(env!("CARGO_MANIFEST_DIR")).join("../tests/logs/v1");
    std::os::unix::fs::symlink(kept, scratch.path("log")).unwrap();
    let report = status(&scratch);
    assert_eq!((&report["writer"], &report["queue_bytes"]), (&json!("dead"), &Value::Null));
    assert!(report["last_entry"].is_string() && report["cursors"][0]["position"].is_string());
}

#[test]
fn metrics_keep_a_hostile_path_within_its_label() {
    let scratch = Scratch::new();
    scratch.feed("write a\"\\\n\x1bb", "x\n").ok();
    let metrics = scratch.run("status a\"\\\n\x1bb/ --prometheus").ok();
    let label = format!(
        r#"log="{}/a\"\\\n{}b""#,
        scratch.path(".").canonicalize().unwrap().display(),
        '\u{FFFD}'
    );
    assert!(metrics.contains(&format!("\nrace_healthy{{{label}}} 1\n")), "{metrics}");
    assert!(metrics.contains(&format!("\nrace_problem{{{label},kind=\"syncs\"}} 0\n")));
}
