//! `race write` with several inputs that have times.

use std::process::Command;

use serde_json::json;

use crate::compressed::{capture, compress};
use crate::harness::{Ran, Random, Scratch};

const OWN_JSON: &str = "--time-field t --time-unit s";

fn lines(name: &str, seconds: impl IntoIterator<Item = u64>) -> String {
    let line =
        |second| format!("{}\n", json!({"t": second, "id": 1, "v": format!("{name}{second}")}));
    seconds.into_iter().map(line).collect()
}

fn values(ran: Ran) -> String {
    let objects = ran.objects();
    Vec::from_iter(objects.iter().map(|object| object["v"].as_str().unwrap())).join(" ")
}

#[test]
fn the_newest_value_wins_even_if_a_rotation_fell_within_its_second() {
    let scratch = Scratch::new();
    scratch.file("app.log", lines("new", [4]));
    scratch.file("app.log.1", lines("mid", [3, 4]));
    scratch.file("app.log.2.gz", compress("gzip", lines("old", [1, 2])));
    scratch
        .run(&format!("write log app.log app.log.1 app.log.2.gz {OWN_JSON} --key-field id"))
        .ok();
    assert_eq!(values(scratch.run("cat log --format raw")), "old1 old2 mid3 mid4 new4");
    assert_eq!(values(scratch.run("state log --format raw")), "new4");
}

#[test]
fn ties_go_by_the_command_line_and_each_input_keeps_its_order() {
    let scratch = Scratch::new();
    scratch.file("a", lines("a", [1, 3, 3, 6, 2]));
    scratch.feed(&format!("write log a - {OWN_JSON}"), lines("b", [1, 3, 5, 7])).ok();
    assert_eq!(values(scratch.run("cat log --format raw")), "a1 b1 a3 a3 b3 b5 a6 a2 b7");
}

#[test]
fn hundreds_of_rotated_files_need_few_descriptors() {
    let (scratch, mut random) = (Scratch::new(), Random(5));
    let mut names: Vec<_> = (0..300_u64).map(|file| file.to_string()).collect();
    for (file, name) in (0..).zip(&names) {
        let content = lines("", 3 * file..3 * file + 3).into_bytes();
        scratch.file(name, if file % 20 == 0 { compress("zstd", content) } else { content });
    }
    names.sort_by_cached_key(|_| random.below(1 << 20));
    let script = format!("ulimit -n 64 && exec \"$0\" write log {} {OWN_JSON}", names.join(" "));
    let mut shell = Command::new("sh");
    shell.args(["-c", &script, env!("CARGO_BIN_EXE_race")]).current_dir(scratch.path("."));
    Ran(shell.output().unwrap()).ok();
    assert!(scratch.run("cat log --format raw").ok() == lines("", 0..900));
}

#[test]
fn a_line_without_a_time_stays_with_its_neighbours() {
    let scratch = Scratch::new();
    scratch.file("a", format!("before\n{}after\n{}", lines("a", [2]), lines("a", [4])));
    scratch.file("b", lines("b", [1, 3]));
    scratch.run(&format!("write log a b {OWN_JSON}")).says(1, "2 lines were");
    assert_eq!(
        scratch.run("cat log --format raw --since @2 --until @3").ok(),
        format!("before\n{}after\n{}", lines("a", [2]), lines("b", [3]))
    );
}

#[test]
fn an_input_that_fails_ends_alone() {
    let (scratch, packed) = (Scratch::new(), compress("gzip", lines("a", [1, 3])));
    scratch.file("a", &packed[..packed.len() - 4]);
    scratch.file("b", lines("b", [2, 4]));
    scratch.run(&format!("write log a b {OWN_JSON}")).says(1, "a:3: its gzip data is cut short");
    assert_eq!(values(scratch.run("cat log --format raw")), "a1 b2 a3 b4");
}

#[test]
fn jsonl_is_merged_and_each_input_keeps_its_declarations() {
    let scratch = Scratch::new();
    for (name, first) in [("even", 2), ("odd", 1)] {
        let declaration = json!({"name": name, "encoding": "text"});
        let declaring =
            json!({"time": format!("@{first}"), "data": "x", "declaration": declaration});
        let later = json!({"time": format!("@{}", first + 2), "data": "y"});
        scratch.file(name, format!("{declaring}\n{later}\n"));
    }
    scratch.run("write log even odd --format jsonl").ok();
    assert_eq!(scratch.run("cat log").tails(), ["odd: x", "even: x", "odd: y", "even: y"]);
}

#[test]
fn captures_are_merged_and_keep_their_link_types() {
    let scratch = Scratch::new();
    scratch.file("a", capture(1, &[2, 4]));
    scratch.file("b", compress("xz", capture(101, &[1, 3])));
    scratch.run("write log a b --format pcap").ok();
    let entries = scratch.run("cat log --format jsonl").objects();
    let facts = entries.iter().map(|entry| {
        (
            &entry["time"].as_str().unwrap()[17..19],
            entry["declaration"]["link_type"].as_u64().unwrap(),
        )
    });
    assert_eq!(Vec::from_iter(facts), [("01", 101), ("02", 1), ("03", 101), ("04", 1)]);
}
