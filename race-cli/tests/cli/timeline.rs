//! Several logs as one timeline, and how a timeline is shown.

use racelog::{Gap, GapCause, Logger, Time, Type};
use rustix::process::Signal;

use crate::harness::Scratch;

const SECOND: i64 = 1_000_000_000;

/// Each of these logs has the lines "NAME SECOND", stamped at those seconds.
fn timed(scratch: &Scratch, name: &str, seconds: &[i64]) {
    let logger = Logger::open(scratch.path(name)).unwrap();
    for second in seconds {
        logger
            .entry(Type(0))
            .time(Time(second * SECOND))
            .copy(format!("{name} {second}").as_bytes())
            .unwrap();
    }
    logger.close().unwrap();
}

#[test]
fn logs_are_merged_by_time_and_each_line_names_its_own() {
    let scratch = Scratch::new();
    timed(&scratch, "a", &[1, 4, 2, 6]);
    timed(&scratch, "bank", &[3, 4, 5]);
    assert_eq!(
        scratch.run("cat a bank --format raw").ok(),
        "a 1\nbank 3\na 4\na 2\nbank 4\nbank 5\na 6\n"
    );
    assert_eq!(
        scratch.run("cat a bank -n 2 -r --local").ok(),
        "a    1969-12-31T19:00:06.000000000-05:00 1:160 0: a 6\nbank 1969-12-31T19:00:05.000000000-05:00 1:128 0: bank 5\n"
    );
    let lines = scratch.run("cat a bank --format jsonl").ok();
    assert!(lines.lines().nth(1).unwrap().contains(r#""source":"bank""#));
    scratch.feed("write both --format jsonl", lines).ok();
    assert_eq!(
        scratch.run("cat both --format raw").ok(),
        scratch.run("cat a bank --format raw").ok()
    );

    scratch.damage_log("bank", b"bank 4");
    scratch.run("cat a bank --grep nothing").says(3, "race: bank: damage in");
}

#[test]
fn a_merge_follows_all_logs_and_keeps_a_cursor_in_each() {
    let scratch = Scratch::new();
    timed(&scratch, "a", &[1, 13]);
    timed(&scratch, "b", &[12]);
    let mut follower = scratch.start("cat a b --follow --cursor c --format raw --grep .1.");
    let mut lines = follower.lines();
    assert_eq!(Vec::from_iter(lines.by_ref().take(2)), ["b 12", "a 13"]);
    for name in ["b", "a", "b"] {
        timed(&scratch, name, &[5, 14]);
        assert_eq!(lines.next().unwrap(), format!("{name} 14"));
    }
    follower.signal(Signal::TERM);
    assert_eq!(follower.status(), Some(0));
    timed(&scratch, "a", &[21]);
    timed(&scratch, "b", &[20]);
    assert_eq!(scratch.run("cat a b --cursor c --format raw").ok(), "b 20\na 21\n");
}

#[test]
fn a_merge_goes_on_when_one_of_its_logs_is_removed() {
    let scratch = Scratch::new();
    timed(&scratch, "a", &[1]);
    timed(&scratch, "b", &[2]);
    let mut follower = scratch.start("cat a b --follow --format raw");
    let mut lines = follower.lines();
    assert_eq!(lines.nth(1).unwrap(), "b 2");
    std::fs::remove_dir_all(scratch.path("a")).unwrap();
    for second in [3, 4] {
        timed(&scratch, "b", &[second]);
        assert_eq!(lines.next().unwrap(), format!("b {second}"));
    }
    follower.signal(Signal::TERM);
    assert_eq!(follower.status(), Some(1));
}

#[test]
fn colour_comes_only_when_it_is_wanted() {
    let scratch = Scratch::new();
    let logger = scratch.logger();
    racelog::error!(logger, "the disk is full");
    logger.close().unwrap();
    let cat = |arguments: &str, variables: &[&str]| {
        let mut command = scratch.command(&format!("cat log --grep disk{arguments}"));
        command
            .env_remove("NO_COLOR")
            .env_remove("CLICOLOR_FORCE")
            .envs(variables.iter().map(|name| (name, "1")));
        String::from_utf8(command.output().unwrap().stdout).unwrap()
    };
    let (plain, painted) = (cat("", &[]), cat(" --color always", &["NO_COLOR"]));
    assert!(painted.contains("\x1b[7m\x1b[31mdisk\x1b[0m\x1b[31m is full"), "{painted:?}");
    assert_eq!(regex::Regex::new("\x1b\\[\\d+m").unwrap().replace_all(&painted, ""), plain);
    assert_eq!(cat("", &["CLICOLOR_FORCE"]), painted);
    assert_eq!(cat("", &["CLICOLOR_FORCE", "NO_COLOR"]), plain);
    assert!(!cat(" --color always --format jsonl", &[]).contains('\x1b'));
}

#[test]
fn info_draws_where_the_errors_and_gaps_are_whatever_one_stamp_says() {
    let scratch = Scratch::new();
    let logger = scratch.logger();
    let append = |second, level| {
        let line = format!(r#"{{"level":"{level}"}}"#);
        logger.entry(Type(0)).time(Time(second * SECOND)).copy(line.as_bytes()).unwrap();
    };
    for second in (0..6000).chain(6600..7200) {
        append(second, if (1300..1500).contains(&second) { "error" } else { "info" });
        if second == 5999 {
            logger.record_gap(&Gap::new(GapCause::Discarded)).unwrap();
        }
    }
    append(4_000_000_000, "info");
    logger.close().unwrap();

    let drawing = scratch.run("info log").ok();
    for rows in [
        "each 10 min from      entries\n1970-01-01T00:00:00Z      600  ##############################\n",
        "1970-01-01T00:20:00Z      600  !!!!!!!!!!####################  200 errors\n",
        "####  1 gap\n1970-01-01T01:40:00Z        0\n",
        "...                         0\n2096-10-02T07:00:00Z        1  #\n",
    ] {
        assert!(drawing.contains(rows), "{drawing}");
    }
    assert_eq!(scratch.run("info log --json").json()["activity"][2]["errors"], 200);
}
