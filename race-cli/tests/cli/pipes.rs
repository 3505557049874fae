//! `race write` behind a running program, whose output exists nowhere else.

use std::fs::{self, File};
use std::io;
use std::process::Stdio;

use crate::harness::{Running, Scratch, eventually, numbered};

const FIRST: &str = r#"{"ts":1772370000,"id":1}"#;
const LAST: &str = r#"{"ts":1772370009,"id":2}"#;

fn start(scratch: &Scratch, arguments: &str, errors: impl Into<Stdio>) -> Running {
    Running(scratch.command(arguments).stdin(Stdio::piped()).stderr(errors).spawn().unwrap())
}

fn finish(mut writer: Running) -> Option<i32> {
    drop(writer.0.stdin.take());
    writer.status()
}

#[test]
fn lines_that_are_not_as_expected_are_kept_as_text_and_counted() {
    let bad = [
        "thread 'main' panicked",
        r#"{"ts":1772370001,"id":"#,
        r#"{"id":1}"#,
        r#"{"ts":"soon","id":1}"#,
        r#"{"ts":1772370002}"#,
    ];
    for kind in ["0", "app"] {
        let scratch = Scratch::new();
        let lines = format!("{FIRST}\n{}\n\0\0\0boot\n{LAST}\n", bad.join("\n"));
        scratch.file("input", lines);
        scratch
            .run(&format!("write log input --time-field ts --key-field id --type {kind}"))
            .says(1, "input:2: expected one JSON object")
            .says(1, "6 lines were not as expected");

        let keyed = [format!("{kind} key=1: {FIRST}"), format!("{kind} key=2: {LAST}")];
        let kept = bad.iter().chain(&[r"\x00\x00\x00boot"]).map(|line| format!("{kind}: {line}"));
        let all: Vec<_> =
            [keyed[0].clone()].into_iter().chain(kept).chain([keyed[1].clone()]).collect();
        assert_eq!(scratch.run("cat log").tails(), all);
        assert_eq!(scratch.run("state log").tails(), keyed);
        assert_eq!(scratch.run("cat log --until @1772370000").tails(), all[..5]);
        let last = scratch.run("cat log --tail 1 --format jsonl").json();
        assert_eq!(last["fields"]["id"] == 2, kind == "app");
    }
}

#[test]
fn a_bad_line_of_jsonl_is_kept_though_nobody_reads_the_complaint() {
    let scratch = Scratch::new();
    let (unread, errors) = io::pipe().unwrap();
    drop(unread);
    let mut writer = start(&scratch, "write log --format jsonl", errors);
    writer.send("{\"data\":\"a\"}\n\x01panic\n{\"level\":3}\n{\"data_base64\":\"AQA=\"}\n");
    assert_eq!(finish(writer), Some(1));
    assert_eq!(
        scratch.run("cat log").tails(),
        ["0: a", r"0: \x01panic", r#"0: {"level":3}"#, "0 hex: 0100"]
    );
}

#[test]
fn a_disk_that_is_slower_than_the_timeout_costs_no_line() {
    let lines = numbered(0..5000);
    let jsonl: String = lines.lines().map(|line| format!("{{\"data\":\"{line}\"}}\n")).collect();
    for (format, input) in [("lines", &lines), ("jsonl", &jsonl)] {
        let scratch = Scratch::new();
        let options = "-o queue-size=4K -o full-timeout=0s";
        scratch.feed(&format!("write log --format {format} {options}"), input).ok();
        assert!(scratch.run("cat log --format raw").ok() == lines);
    }
}

#[test]
fn a_failure_of_the_log_is_reported_once_while_the_input_is_idle() {
    let scratch = Scratch::new();
    let errors = || fs::read_to_string(scratch.path("errors")).unwrap();
    let file = File::create(scratch.path("errors")).unwrap();
    let mut writer = start(&scratch, "write log -o sync-interval=10ms", file);
    writer.send("first\n");
    scratch.wait_for_entries(1);
    fs::remove_file(scratch.path("log/race_000001.log")).unwrap();
    writer.send("second\n");
    eventually(|| errors().contains("race_000001.log"));
    writer.send("last\n");
    assert_eq!(finish(writer), Some(1));
    assert_eq!(errors().lines().count(), 1, "{}", errors());
    assert!(scratch.run("cat log --format raw").output().ends_with("last\n"));
}
