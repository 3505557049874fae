//! Mistakes on the command line, help, and pipes.

use std::fs::{self, File};
use std::io::Read;
use std::process::Stdio;

use crate::harness::{Ran, Scratch, numbered};

#[test]
fn a_mistake_is_named_and_creates_no_log() {
    let scratch = Scratch::new();
    scratch.file("input", "x\n");
    for (command, status, message) in [
        ("write log -o queue-sise=1M", 2, "queue-sise"),
        ("write log -o queue-size=big", 2, "big"),
        ("write log --type 2147483648", 2, "at most"),
        ("write log --format pcap --key-field k", 2, "JSON"),
        ("write log input missing", 1, "missing"),
        ("write input", 2, "directory comes first"),
        ("cat log --since 03/01/2026", 2, "ambiguous"),
        ("state log --at 03/01/2026", 2, "ambiguous"),
        ("cat log", 1, "log"),
    ] {
        scratch.run(command).says(status, message);
        assert_eq!(scratch.names("."), ["input"], "{command}");
    }
}

#[test]
fn a_second_writer_is_told_the_pid_of_the_first() {
    let scratch = Scratch::new();
    let mut first = scratch.start("write log --type named");
    first.send("x\n");
    scratch.wait_for_entries(1);
    scratch.run("write log").says(1, &first.0.id().to_string());
}

#[test]
fn a_closed_pipe_ends_cat_quietly_and_a_full_disk_does_not() {
    let scratch = Scratch::new();
    scratch.feed("write log", numbered(0..100_000)).ok();
    for format in ["text", "raw", "jsonl"] {
        let mut command = scratch.command(&format!("cat log --format {format}"));
        let mut cat = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        cat.stdout.take().unwrap().read_exact(&mut [0]).unwrap();
        Ran(cat.wait_with_output().unwrap()).ok();
    }
    let full = File::options().write(true).open("/dev/full").unwrap();
    Ran(scratch.command("cat log --tail 1").stdout(full).output().unwrap())
        .says(1, "No space left");
}

#[test]
fn the_help_and_the_man_page_of_write_list_every_option() {
    let scratch = Scratch::new();
    scratch.run("generate share").ok();
    let manual =
        fs::read_to_string(scratch.path("share/man1/race-write.1")).unwrap().replace("\\-", "-");
    for text in [scratch.run("write --help").ok(), manual] {
        assert!(racelog::OPTIONS.iter().all(|option| text.contains(option.name)));
    }
    assert_eq!(scratch.names("share/completions"), ["_race", "race.bash", "race.fish"]);
    assert!(!scratch.path("share/man1/race-generate.1").exists());
}
