//! `race write` with lines.

use crate::harness::{Random, Scratch};

fn round_trip(input: &[u8]) -> Vec<u8> {
    let scratch = Scratch::new();
    scratch.feed("write log", input).ok();
    scratch.run("cat log --format raw").bytes()
}

#[test]
fn lines_of_any_bytes_come_back_across_parts() {
    let mut random = Random(1);
    let mut input = b"first\n".to_vec();
    for number in 0..20_000 {
        let line = random.bytes(if number % 5000 == 0 { 3 << 20 } else { 200 });
        input.extend(line.iter().filter(|byte| **byte != b'\n'));
        input.extend(b".\n");
    }
    let scratch = Scratch::new();
    scratch
        .feed("write log -o queue-size=1M -o part-soft-limit=1M -o part-hard-limit=2M", &input)
        .ok();
    assert!(scratch.path("log/race_000003.log").exists());
    assert!(scratch.run("cat log --format raw").bytes() == input);
}

#[test]
fn a_line_loses_its_line_end_and_nothing_else() {
    assert_eq!(round_trip(b" a \r\n\n\r\nb\r\r\nc\rd\nlast\r"), b" a \n\n\nb\r\nc\rd\nlast\r\n");
    assert_eq!(round_trip(b""), b"");
}

#[test]
fn a_byte_order_mark_is_no_part_of_the_first_line() {
    assert_eq!(round_trip(b"\xef\xbb\xbfa\xff\n"), b"a\xff\n");
    let utf16: Vec<_> = "\u{feff}né\r\nb".encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_eq!(round_trip(&utf16), "né\nb\n".as_bytes());
    assert_eq!(round_trip(b"\xff\x01 no mark\n"), b"\xff\x01 no mark\n");
}

#[test]
fn files_and_runs_follow_each_other() {
    let scratch = Scratch::new();
    scratch.file("a", "1");
    scratch.file("b", "3\n");
    scratch.feed("write log a - b", "2\n").ok();
    scratch.feed("write log", "4\n").ok();
    assert_eq!(scratch.run("cat log --format raw").ok(), "1\n2\n3\n4\n");
}

#[test]
fn a_named_type_keeps_its_number_between_runs() {
    let scratch = Scratch::new();
    for (name, line) in [("web", "1"), ("mail", "2"), ("web", "3")] {
        scratch.feed(&format!("write log --type {name}"), line).ok();
    }
    assert_eq!(scratch.run("cat log --type web").tails(), ["web: 1", "web: 3"]);
    assert_eq!(scratch.run("info log --json").json()["types"].as_array().unwrap().len(), 2);
    scratch.run("cat log --type wbe").says(1, "declares mail, web");
}

#[test]
fn a_new_name_gets_the_same_number_in_every_log_unless_it_is_taken() {
    const WEB: u64 = 527_319_212;
    let scratch = Scratch::new();
    let number = |log: &str, name: &str| {
        scratch.feed(&format!("write {log} --type {name}"), "line").ok();
        let entries = scratch.run(&format!("cat {log} --type {name} --format jsonl")).objects();
        entries[0]["type"].as_u64().unwrap()
    };
    assert_eq!(number("first", "web"), WEB);
    assert_ne!(number("second", "mail"), WEB);
    assert_eq!(number("second", "web"), WEB);

    let renamed = scratch.run("cat first --format jsonl").ok().replace("web", "squatter");
    scratch.feed("write third --format jsonl", renamed).ok();
    assert_eq!(number("third", "web"), WEB + 1);
}
