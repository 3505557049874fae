//! JSON lines: RACE's own form, out and in, and the user's.

use racelog::schema::{Declaration, Encoding, Record};
use racelog::{Time, Type};
use serde_json::json;

use crate::harness::{Random, Scratch, without_offsets};

#[test]
fn a_line_has_the_documented_form_and_needs_only_data() {
    let scratch = Scratch::new();
    let line = r#""time":"2026-01-02T03:04:05.000000006Z","type":7,"key":"a","data":"é"}"#;
    scratch
        .feed("write log --format jsonl --type 9", format!("{{{line}\r\n\n  \n{{\"data\":\"\"}}"))
        .ok();
    let output = scratch.run("cat log --format jsonl --type 7").ok();
    assert!(
        output.starts_with(r#"{"offset":"1:"#) && output.ends_with(&format!("\",{line}\n")),
        "{output}"
    );
    assert_eq!(scratch.run("cat log --type 9").tails(), ["9: "]);
}

#[test]
fn out_and_in_again_gives_the_same_entries() {
    struct Point {
        x: f32,
    }
    racelog::record!(Point { x });

    let scratch = Scratch::new();
    let (logger, mut random) = (scratch.logger(), Random(2));
    let mut payloads = Vec::new();
    for number in 0..3000 {
        match number {
            500 => logger.declare(Type(1), &Point::declaration("point").unwrap()).unwrap(),
            1000 => {
                logger.declare(Type(2), &Declaration::new("doc", Encoding::Json).unwrap()).unwrap()
            }
            2000 => {
                logger.declare(Type(1), &Declaration::new("note", Encoding::Text).unwrap()).unwrap()
            }
            _ => {}
        }
        let (key, action) = (random.bytes(2), random.below(3));
        let data = if action == 1 { Vec::new() } else { random.bytes(5) };
        let time =
            [Time::MIN, Time(-1), Time(random.below(u64::MAX) as i64), Time::MAX][number % 4];
        let draft = logger.entry(Type(random.below(3) as u32)).time(time);
        match action {
            0 => draft.key(&key).copy(&data),
            1 => draft.delete(&key).copy(&data),
            _ => draft.copy(&data),
        }
        .unwrap();
        payloads.extend([&data[..], b"\n"].concat());
    }
    logger.close().unwrap();

    scratch.feed("write copy --format jsonl", scratch.run("cat log --format jsonl").ok()).ok();
    assert!(scratch.run("cat copy --format raw").bytes() == payloads);
    for command in ["cat", "state"] {
        let [original, copy] = ["log", "copy"]
            .map(|log| scratch.run(&format!("{command} {log} --format jsonl")).objects());
        assert!(original.iter().any(|line| line["key_base64"].is_string()));
        assert!(without_offsets(original) == without_offsets(copy));
    }
    assert!(scratch.run("cat log").tails() == scratch.run("cat copy").tails());
}

#[test]
fn bad_input_names_file_line_and_cause_and_what_came_before_stays() {
    for (line, cause) in [
        (r#"{"data":"cut"#, "column 12"),
        (r#"[{"data":"x"}]"#, "one JSON object on each line"),
        (r#"{"data":"x","time":NaN}"#, r#""time":NaN}`"#),
        ("{\"data\":\"x\"}\r{\"data\":\"y\"}", "CR alone"),
        (r#"{"key":"k"}"#, r#"no "data""#),
        (r#"{"data":"x","level":3}"#, "unknown field `level`"),
        (r#"{"data":5}"#, "expected a string"),
        (r#"{"data":"x","data_base64":"eA=="}"#, "both"),
        (r#"{"data_base64":"!"}"#, "not base64"),
        (r#"{"deleted":true,"key":"k","data":"x"}"#, "a delete has no"),
        (r#"{"deleted":true}"#, "needs a \"key\""),
        (r#"{"data":"x","type":2147483648}"#, "at most 2147483647"),
        (r#"{"data":"x","time":"01/02/2026"}"#, "ambiguous"),
        (r#"{"data":"x","declaration":{"name":"a\nb","encoding":"text"}}"#, "control character"),
        (&json!({"data": "x", "key": "k".repeat(65_536)}).to_string(), "key"),
    ] {
        let scratch = Scratch::new();
        scratch.file(
            "in.jsonl",
            format!("{{\"data\":\"before\"}}\n\n{line}\n{{\"data\":\"after\"}}\n"),
        );
        scratch.run("write log in.jsonl --format jsonl").says(1, "in.jsonl:3: ").says(1, cause);
        assert_eq!(scratch.run("cat log --format raw").ok(), "before\n");
    }
}

#[test]
fn own_json_is_recorded_as_it_is_with_key_and_time_from_its_fields() {
    let lines = [
        r#"{ "user": {"id": 12345678901234567890123}, "ts": 1772370000.5 }"#,
        r#"{"ts":"2026-03-01 08:00:01","user.id":"\u00e9"}"#,
    ];
    let scratch = Scratch::new();
    scratch.feed("write log --key-field user.id --time-field ts", lines.join("\r\n\r\n")).ok();
    let entries = scratch.run("cat log --format jsonl").objects();
    let facts: Vec<_> =
        entries.iter().map(|entry| json!([entry["key"], entry["time"], entry["data"]])).collect();
    assert_eq!(
        facts,
        [
            json!(["12345678901234567890123", "2026-03-01T13:00:00.500000000Z", lines[0]]),
            json!(["é", "2026-03-01T13:00:01.000000000Z", lines[1]]),
        ]
    );
}

#[test]
fn a_field_that_is_missing_or_unclear_is_not_guessed() {
    let scratch = Scratch::new();
    scratch
        .feed("write log --key-field id", r#"{"ID":1}"#)
        .says(1, r#"input:1: there is no field "id"; the line has ["ID"]"#);
    scratch.feed("write log --key-field id", r#"{"id":null}"#).says(1, "found null");
    scratch.feed("write log --time-field t", r#"{"t":1500}"#).says(1, "--time-unit");
    scratch.feed("write timed --time-field t --time-unit ms", r#"{"t":1500}"#).ok();
    assert!(scratch.run("cat timed").ok().starts_with("1970-01-01T00:00:01.500000000Z "));
}
