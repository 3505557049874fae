//! `race pack`, and the other commands on what it leaves.

use std::fs;

use rustix::process::Signal;

use crate::harness::{Scratch, eventually, numbered, without_offsets};

fn packed_parts(scratch: &Scratch, log: &str) -> Vec<bool> {
    let info = scratch.run(&format!("info {log} --json")).json();
    info["parts"].as_array().unwrap().iter().map(|part| part["packed"] == true).collect()
}

#[test]
fn a_packed_log_gives_all_commands_the_same_answers() {
    let scratch = Scratch::new();
    scratch.feed("write log -o part-soft-limit=16K", numbered(0..5000)).ok();
    let commands = ["cat log --format jsonl", "cat log/race_000002.log --format raw", "verify log"];
    let answers = || commands.map(|command| scratch.run(command).0.stdout);
    let plain = answers();
    let said = scratch.run("pack log").ok();
    assert!(said.starts_with("packed ") && said.contains("which saves"), "{said}");
    assert!(answers() == plain && plain.iter().all(|answer| !answer.is_empty()));
    assert!(packed_parts(&scratch, "log").iter().all(|&is_packed| is_packed));
    assert!(scratch.run("pack log").ok().starts_with("nothing to pack"));
}

#[test]
fn damage_is_named_and_gives_3() {
    let scratch = Scratch::new();
    scratch.feed("write log", "sound\nharmed\n").ok();
    scratch.damage(b"harmed");
    scratch.run("pack log").says(3, "race_000001.log at byte");
    scratch.run("pack nowhere").says(1, "holds no RACE log");
}

#[test]
fn it_follows_a_live_writer_until_it_is_interrupted() {
    let scratch = Scratch::new();
    let mut writer = scratch.start("write log -o part-soft-limit=4K -o sync-interval=1ms");
    writer.send("first\n");
    scratch.wait_for_entries(1);
    let mut packer = scratch.start("pack log --follow");
    let mut said = packer.lines();
    for round in 0..2 {
        writer.send(numbered(0..1000));
        scratch.wait_for_entries(1001 + 1000 * round);
        eventually(|| {
            packed_parts(&scratch, "log").iter().rev().skip(1).all(|&is_packed| is_packed)
        });
        assert!(said.next().unwrap().starts_with("packed "));
    }
    packer.signal(Signal::TERM);
    assert_eq!(packer.status(), Some(0));
    assert_eq!(scratch.run("cat log").tails().len(), 2001);
}

#[test]
fn a_write_with_pack_on_leaves_only_its_last_part_plain() {
    let scratch = Scratch::new();
    scratch.feed("write log -o part-soft-limit=16K -o pack=on", numbered(0..5000)).ok();
    let mut parts = packed_parts(&scratch, "log");
    assert!(parts.pop() == Some(false) && parts.len() > 2 && parts.iter().all(|&it| it));
}

#[test]
fn an_export_can_be_packed() {
    let scratch = Scratch::new();
    scratch.feed("write log", numbered(0..5000)).ok();
    scratch.run("export log copy --pack").ok();
    scratch.run("export log copy --pack --force").ok();
    let objects =
        |log| without_offsets(scratch.run(&format!("cat {log} --format jsonl")).objects());
    assert_eq!(objects("copy"), objects("log"));
    let size = |log| fs::metadata(scratch.path(&format!("{log}/race_000001.log"))).unwrap().len();
    assert!(size("copy") < size("log") / 4);
    scratch.run("export log copy.parquet --pack").says(2, "--pack is for a new log");
}
