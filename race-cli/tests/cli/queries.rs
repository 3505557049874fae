//! The filters of `race cat`, `race state` and `race info`.

use serde_json::json;

use crate::harness::Scratch;

/// An entry a minute from 13:00 UTC, which is 08:00 in the tests' local zone.
pub fn history() -> Scratch {
    let scratch = Scratch::new();
    let lines = r#"
        {"time":"2026-03-01T13:00:00Z","type":1,"key":"a","data":"a1"}
        {"time":"2026-03-01T13:01:00Z","type":1,"key":"b","data":"b1"}
        {"time":"2026-03-01T13:02:00Z","type":2,"data":"event"}
        {"time":"2026-03-01T13:03:00Z","type":1,"key":"a","data":"a2"}
        {"time":"2026-03-01T13:04:00Z","type":1,"key":"b","deleted":true}
        {"time":"2026-03-01T13:05:00Z","type":3,"key":"a","data":"other"}"#;
    scratch.feed("write log --format jsonl", lines).ok();
    scratch
}

#[track_caller]
fn expect(scratch: &Scratch, command: &str, payloads: &[&str]) {
    assert_eq!(
        scratch.run(&format!("{command} --format raw")).ok().lines().collect::<Vec<_>>(),
        payloads,
        "{command}"
    );
}

fn offset(scratch: &Scratch, index: usize) -> String {
    scratch.run("cat log --format jsonl").objects()[index]["offset"].as_str().unwrap().into()
}

#[test]
fn filters_combine_and_both_ends_of_a_range_count() {
    let scratch = history();
    expect(
        &scratch,
        "cat log --since 2026-03-01T08:01 --until 2026-03-01T13:03Z",
        &["b1", "event", "a2"],
    );
    expect(&scratch, "cat log --type 2 --type 3", &["event", "other"]);
    expect(&scratch, "cat log --key a --type 1", &["a1", "a2"]);
    expect(&scratch, "cat log --key a --tail 2", &["a2", "other"]);
    expect(&scratch, "cat log --tail 0", &[]);
    expect(&scratch, &format!("cat log --key a --from {}", offset(&scratch, 3)), &["a2", "other"]);
}

#[test]
fn a_relative_time_counts_back_from_now() {
    let scratch = Scratch::new();
    scratch
        .feed(
            "write log --format jsonl",
            "{\"data\":\"old\",\"time\":\"2001-01-01\"}\n{\"data\":\"new\"}",
        )
        .ok();
    expect(&scratch, "cat log --since -2h", &["new"]);
    expect(&scratch, "state log --at -2h", &[]);
}

#[test]
fn with_state_starts_with_the_keys_that_were_live() {
    let scratch = history();
    expect(
        &scratch,
        "cat log --since 2026-03-01T08:03 --until 2026-03-01T08:03 --with-state",
        &["a1", "b1", "a2"],
    );
    expect(&scratch, "cat log --tail 1 --with-state", &["a2", "other"]);
}

#[test]
fn state_answers_for_the_end_a_time_or_an_offset() {
    let scratch = history();
    expect(&scratch, "state log", &["a2", "other"]);
    expect(&scratch, "state log --type 3", &["other"]);
    expect(&scratch, "state log --at 2026-03-01T08:03", &["b1", "a2"]);
    expect(&scratch, "state log --at 2026-03-01T08:03 --key b", &["b1"]);
    expect(&scratch, &format!("state log --at {}", offset(&scratch, 1)), &["a1", "b1"]);
}

#[test]
fn info_counts_by_type_and_names_a_live_writer() {
    let scratch = history();
    let info = scratch.run("info log --json").json();
    assert_eq!(
        info["types"][0],
        json!({"type": 1, "name": null, "entries": 4, "payload_bytes": 6})
    );
    assert_eq!(json!([info["entries"], info["writer_pid"], info["clean"]]), json!([6, null, true]));
    assert!(
        scratch
            .run("info log")
            .ok()
            .contains("2026-03-01T13:00:00.000000000Z to 2026-03-01T13:05:00.000000000Z")
    );

    let _logger = scratch.logger();
    assert!(scratch.run("info log").ok().contains(&format!("alive, pid {}", std::process::id())));
}
