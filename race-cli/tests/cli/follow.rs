//! `race cat --follow` and `--cursor`.

use std::fs::{self, File};
use std::io::{Read, Write};
use std::process::Stdio;
use std::thread;
use std::time::Duration;

use racelog::Type;
use rustix::process::Signal;

use crate::harness::{Random, Running, Scratch, eventually, numbered};
use crate::queries::history;

const SMALL_PARTS: &str = "-o part-soft-limit=1M -o part-hard-limit=2M -o queue-size=1M";

#[test]
fn a_follower_sees_every_entry_once_while_the_writer_is_killed_and_restarted() {
    const RUNS: usize = 25;
    let scratch = Scratch::new();
    scratch.run("write log").ok();
    let mut follower = scratch.start("cat log --follow --format raw");
    let mut seen = follower.lines();
    let (mut followed, mut random) = (Vec::new(), Random(3));

    for run in 0..RUNS {
        let mut writer = scratch.start(&format!("write log {SMALL_PARTS}"));
        let mut input = writer.0.stdin.take().unwrap();
        thread::spawn(move || {
            (0_u64..).try_for_each(|line| {
                input.write_all(format!("{run} {line} {:200}\n", "").as_bytes())
            })
        });
        // Every other kill comes while the writer is in full flow; the rest may catch it opening or recovering.
        if run % 2 == 0 {
            let first = format!("{run} 0 ");
            followed.extend(seen.by_ref().take_while(|line| !line.starts_with(&first)));
            followed.push(format!("{first}{:200}", ""));
        }
        thread::sleep(Duration::from_micros(random.below(30_000)));
        drop(writer);
    }
    scratch.feed("write log", "end\n").says(0, "did not close");
    followed.extend(seen.by_ref().take_while(|line| line != "end"));
    follower.signal(Signal::TERM);
    assert_eq!((follower.status(), seen.next()), (Some(0), None));

    let recorded = scratch.run("cat log --format raw").says(0, "");
    assert!(recorded.output().lines().eq(followed.iter().map(String::as_str).chain(["end"])));
    let numbers = |line: &String| {
        line.split_whitespace().map(|word| word.parse().unwrap()).collect::<Vec<usize>>()
    };
    for pair in followed.iter().map(numbers).collect::<Vec<_>>().windows(2) {
        let (before, after) = (&pair[0], &pair[1]);
        assert!(
            *after == [before[0], before[1] + 1] || after[0] > before[0] && after[1] == 0,
            "{pair:?}"
        );
    }
}

#[test]
fn a_cursor_resumes_where_it_stopped_and_info_shows_its_lag() {
    let scratch = Scratch::new();
    let lag = || scratch.run("info log --json").json()["cursors"][0]["lag_bytes"].as_u64().unwrap();
    let next = || scratch.run("cat log --format raw --cursor audit --tail 2").ok();
    scratch.feed("write log", numbered(0..5)).ok();
    assert_eq!((next(), next(), lag()), (numbered(3..5), String::new(), 0));
    scratch.feed("write log", numbered(5..9)).ok();
    assert!(lag() > 0);
    assert_eq!(next(), numbered(5..9));
}

#[test]
fn a_follower_commits_its_cursor_when_it_is_stopped() {
    let scratch = Scratch::new();
    scratch.feed("write log", "1\n").ok();
    let mut follower = scratch.start("cat log --format raw --follow --cursor audit");
    assert_eq!(follower.lines().next().unwrap(), "1");
    scratch.run("cat log --cursor audit").says(1, "audit");
    follower.signal(Signal::INT);
    assert_eq!(follower.status(), Some(0));
    scratch.feed("write log", "2\n").ok();
    assert_eq!(scratch.run("cat log --format raw --cursor audit").ok(), "2\n");
}

#[test]
fn an_idle_follower_ends_when_its_reader_has_gone() {
    let scratch = Scratch::new();
    scratch.feed("write log", "1\n").ok();
    let mut follower = scratch.start("cat log --follow");
    follower.0.stdout.take().unwrap().read_exact(&mut [0]).unwrap();
    assert_eq!(follower.status(), Some(0));
}

#[test]
fn a_follower_ends_once_the_time_of_until_has_passed() {
    let scratch = Scratch::new();
    scratch.feed("write log", "1\n").ok();
    assert_eq!(scratch.start("cat log --follow --until now").status(), Some(0));
}

#[test]
fn a_follower_ends_after_until_though_the_log_is_never_idle() {
    let scratch = Scratch::new();
    let logger = scratch.logger();
    logger.append(Type(0), b"before").unwrap();
    let mut follower = scratch.start("cat log --follow --until now --format raw");
    eventually(|| {
        logger.append(Type(0), b"busy").unwrap();
        follower.0.try_wait().unwrap().is_some()
    });
    assert_eq!((follower.status(), follower.lines().next()), (Some(0), Some("before".into())));
}

#[test]
fn since_counts_only_on_a_cursors_first_run_and_until_is_refused() {
    let scratch = history();
    let next = || scratch.run("cat log --format raw --cursor audit --since 2026-03-01T08:05").ok();
    scratch.run("cat log --cursor audit --until now").says(2, "--until");
    assert_eq!(next(), "other\n");
    scratch.feed("write log --format jsonl", r#"{"time":"2001-01-01","data":"late"}"#).ok();
    assert_eq!(next(), "late\n");
}

#[test]
fn a_cursor_and_a_follower_say_once_that_a_dead_writers_queue_is_withheld() {
    const NOTICE: &str = "died with 2 entries in its queue";
    let scratch = Scratch::new();
    let logger = scratch.logger();
    logger.append(Type(0), b"written").unwrap();
    logger.sync().unwrap();
    let _holds_up_the_rest = logger.entry(Type(0)).claim(8).unwrap();
    for payload in [b"a", b"b"] {
        logger.append(Type(0), payload).unwrap();
    }
    let mut command = scratch.command("cat log --follow --format raw");
    command.stdout(Stdio::piped()).stderr(File::create(scratch.path("said")).unwrap());
    let mut follower = Running(command.spawn().unwrap());
    let mut lines = follower.lines();
    let notices = || fs::read_to_string(scratch.path("said")).unwrap().matches(NOTICE).count();
    assert_eq!((lines.next().unwrap().as_str(), notices()), ("written", 0));

    scratch.disown();
    eventually(|| notices() > 0);
    for command in ["cat log --cursor audit", "cat log --follow --until now"] {
        let ran = scratch.run(&format!("{command} --format raw")).says(0, NOTICE);
        assert_eq!(ran.output(), "written\n");
    }
    follower.signal(Signal::TERM);
    assert_eq!((follower.status(), notices()), (Some(0), 1));
}
