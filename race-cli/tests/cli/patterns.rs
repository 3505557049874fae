//! `race write --pattern`.

use std::fs::File;
use std::io::Write;
use std::process::Stdio;
use std::time::{Duration, SystemTime};

use crate::harness::{Ran, Running, Scratch, eventually};

const SYSLOG: &str =
    r"^(?:<(?<level>\d+)>)?(?<time>\w{3} [ \d]\d [\d:]{8}|\d{4}-\S+) \S+ +(?<category>[^\s\[:]*)";
const LOG4J: &str = r"^(?<time>\d{4}-\d\d-\d\d[ T][\d:.,]+(?:Z|[+-][\d:]+)?) +(?:\[.*?\] +)?(?<level>[A-Z]+) +(?:\[.*?\] +)?(?<category>[\w.$]*)";
const ACCESS: &str = r#"^\S+ \S+ .*?\[(?<time>[^\]]+)\] "(?:\\.|[^"])*" (?<level>\d{3})"#;
const APACHE: &str = r"^\[(?<time>[^\]]+)\] \[(?:(?<category>\w*):)?(?<level>[a-z]+)\d?\]";
const NGINX: &str = r"^(?<time>\d{4}/\d\d/\d\d [\d:]{8}) \[(?<level>\w+)\]";
const HDFS: &str = r"^(?<time>\d{6} \d{6}) \d+ (?<level>\w+) (?<category>[^\s:]+)";

/// Imports the file "in", which was last changed on 10 March 2026, in the zone of Berlin.
fn import(lines: impl AsRef<[u8]>, pattern: &str, more: &[&str]) -> (Scratch, Ran) {
    let scratch = Scratch::new();
    scratch.file("in", lines);
    let modified = SystemTime::UNIX_EPOCH + Duration::from_secs(1_773_144_000);
    File::open(scratch.path("in")).unwrap().set_modified(modified).unwrap();
    let mut command = scratch.command("write log in --pattern");
    let ran = Ran(command
        .arg(pattern)
        .args(more)
        .env("TZ", "CET-1CEST,M3.5.0,M10.5.0/3")
        .output()
        .unwrap());
    (scratch, ran)
}

/// Each entry's time to the millisecond, level and category.
fn headings(scratch: &Scratch) -> Vec<String> {
    let heading = |object: serde_json::Value| {
        let text = |value: &serde_json::Value| value.as_str().unwrap().to_owned();
        let (time, fields) = (text(&object["time"]), &object["fields"]);
        format!(
            "{} {} {}",
            time[..23].trim_end_matches(".000"),
            text(&fields["level"]),
            text(&fields["category"])
        )
    };
    scratch.run("cat log --format jsonl").objects().into_iter().map(heading).collect()
}

#[test]
fn the_patterns_of_the_docs_read_their_lines_and_keep_them_as_they_are() {
    let hdfs: &[&str] = &["--time-format", "%y%m%d %H%M%S"];
    for (pattern, more, line, heading) in [
        (SYSLOG, &[][..], "Mar  1 14:00:00 web sshd[12]: hello", "2026-03-01T13:00:00 INFO sshd"),
        (
            SYSLOG,
            &[],
            "<11>2026-03-01T14:00:00.25+02:00 web cron: failed",
            "2026-03-01T12:00:00.250 ERROR cron",
        ),
        (
            LOG4J,
            &[],
            "2026-03-01 14:00:00,125 WARN [main] a.b.C: slow",
            "2026-03-01T13:00:00.125 WARNING a.b.C",
        ),
        (
            LOG4J,
            &[],
            "2026-03-01 14:00:00.125 [pool 1] FATAL a.C - end",
            "2026-03-01T13:00:00.125 CRITICAL a.C",
        ),
        (
            ACCESS,
            &[],
            r#"::1 - - [01/Mar/2026:14:00:00 +0000] "GET /\" HTTP/1.1" 503 7"#,
            "2026-03-01T14:00:00 ERROR ",
        ),
        (
            APACHE,
            &[],
            "[Sun Mar 01 14:00:00.500000 2026] [core:crit] no",
            "2026-03-01T13:00:00.500 CRITICAL core",
        ),
        (
            NGINX,
            &[],
            "2026/03/01 14:00:00 [emerg] 1#1: bind()\tfailed",
            "2026-03-01T13:00:00 EMERGENCY ",
        ),
        (HDFS, hdfs, "260301 140000 7 INFO dfs.Node: up", "2026-03-01T13:00:00 INFO dfs.Node"),
    ] {
        assert!(include_str!("../../../docs/write.md").contains(pattern), "{pattern}");
        let (scratch, ran) = import(format!("{line}\r\n"), pattern, more);
        ran.ok();
        assert_eq!(headings(&scratch), [heading]);
        assert_eq!(scratch.run("cat log --format raw").ok(), format!("{line}\n"));
        assert_eq!(
            scratch.run("cat log").tails(),
            [format!("line: {}", line.replace('\\', r"\\").replace('\t', r"\t"))]
        );
    }
}

#[test]
fn colour_codes_are_kept_and_do_not_hide_a_line_from_the_pattern() {
    let line = "\x1b[2m2026-03-01 14:00:00,000\x1b[0m \x1b[31mERROR\x1b[0m a.B: failed\n";
    let (scratch, ran) = import(line, LOG4J, &[]);
    ran.ok();
    assert_eq!(headings(&scratch), ["2026-03-01T13:00:00 ERROR a.B"]);
    assert_eq!(scratch.run("cat log --format raw").ok(), line);
}

#[test]
fn nothing_unseen_hides_a_line_from_the_pattern() {
    for line in [
        "<11>Mar\u{a0} 1\u{202f}14:00:01 web\u{a0}cron: b".as_bytes(),
        "\u{feff}<11>Mar  1 14:00:01 web cron: b".as_bytes(),
        b"\0\0\0<11>Mar  1 14:00:01 web cron: b",
        b"\r<11>Mar  1 14:00:01 web cron: b",
        b"<11>Mar  1 14:00:01 caf\xe9 cron: b",
    ] {
        let lines = [b"Mar  1 14:00:00 web sshd: a\n", line, b"\n"].concat();
        let (scratch, ran) = import(&lines, SYSLOG, &[]);
        ran.ok();
        assert_eq!(
            headings(&scratch),
            ["2026-03-01T13:00:00 INFO sshd", "2026-03-01T13:00:01 ERROR cron"]
        );
        assert_eq!(scratch.run("cat log --format raw").bytes(), lines);
    }
}

#[test]
fn lines_that_end_with_cr_alone_are_reported_and_a_progress_bar_is_not() {
    let lines = "2026/03/01 14:00:00 [info] a\r2026/03/01 14:00:01 [error] b\r";
    let (scratch, ran) = import(lines, NGINX, &[]);
    ran.says(1, "in:1: the lines end with CR alone");
    assert_eq!(scratch.run("cat log --format raw").ok(), format!("{lines}\n"));
    scratch.run("write plain in").says(0, "in is recorded as one entry: the lines end with CR");

    import("2026/03/01 14:00:00 [info] 10%\r20%\r\r\n", NGINX, &[]).1.ok();
}

#[test]
fn lines_that_do_not_match_continue_the_entry_before() {
    let trace = "2026-03-01 14:00:01,000 ERROR a.B: failed\njava.io.IOException\n\n\tat a.B.run(B.java:7)\n";
    let lines = format!(
        "a banner\n2026-03-01 14:00:00,000 INFO a.B: up\n{trace}2026-03-01 14:00:02,000 INFO a.B: on\n"
    );
    let (scratch, ran) = import(&lines, LOG4J, &[]);
    ran.ok();
    assert_eq!(
        headings(&scratch)[..2],
        ["2026-03-01T13:00:00 INFO ", "2026-03-01T13:00:00 INFO a.B"]
    );
    assert_eq!(scratch.run("cat log --format raw").ok(), lines);
    for filter in ["--level error", "--grep IOException"] {
        assert_eq!(scratch.run(&format!("cat log --format raw {filter}")).ok(), trace);
    }
}

#[test]
fn an_entry_is_recorded_when_its_pipe_falls_silent_and_a_late_line_gets_its_heading() {
    let scratch = Scratch::new();
    let mut command = scratch.command("write log --pattern");
    let mut writer = Running(command.arg(LOG4J).stdin(Stdio::piped()).spawn().unwrap());
    writer.send("2026-03-01 14:00:00,000 ERROR a.B: failed\n at one\n at t");
    scratch.wait_for_entries(1);
    writer.send("wo\n");
    scratch.wait_for_entries(2);
    writer.0.stdin.take().unwrap().flush().unwrap();
    assert_eq!(writer.status(), Some(0));
    assert_eq!(headings(&scratch), ["2026-03-01T19:00:00 ERROR a.B"; 2]);
    assert!(scratch.run("cat log").ok().ends_with("line:  at two\n"));
}

#[test]
fn lines_that_keep_coming_do_not_hold_an_entry_back() {
    let scratch = Scratch::new();
    let mut command = scratch.command("write log --pattern");
    let mut writer = Running(command.arg(LOG4J).stdin(Stdio::piped()).spawn().unwrap());
    writer.send("2026-03-01 14:00:00,000 ERROR a.B: failed\n");
    eventually(|| {
        writer.send(".\n");
        scratch.run("cat log").output().contains("failed")
    });
}

#[test]
fn a_missing_year_is_counted_back_from_the_files_date() {
    let times = |dates: &[&str], more| {
        let (scratch, ran) = import(
            String::from_iter(dates.iter().map(|it| format!("{it} h a: b\n"))),
            SYSLOG,
            more,
        );
        ran.ok();
        Vec::from_iter(headings(&scratch).iter().map(|heading| heading[..16].to_owned()))
    };
    let dates = [
        "Feb  1 12:00:00",
        "Dec 31 12:00:00",
        "Jan  1 12:00:00",
        "Dec 31 23:59:00",
        "Mar  9 12:00:00",
    ];
    assert_eq!(
        times(&dates, &[]),
        [
            "2025-02-01T11:00",
            "2025-12-31T11:00",
            "2026-01-01T11:00",
            "2025-12-31T22:59",
            "2026-03-09T11:00"
        ]
    );
    assert_eq!(
        times(&["Mar  9 12:00:00", "Mar 20 12:00:00"], &[]),
        ["2025-03-09T11:00", "2025-03-20T11:00"]
    );
    assert_eq!(times(&dates[1..3], &["--year", "2005"]), ["2005-12-31T11:00", "2006-01-01T11:00"]);
    let boot = times(&["Mar  1 12:00:00", "Jan  1 01:00:05", "Mar  1 12:02:00"], &[]);
    assert_eq!([&boot[0], &boot[2]], ["2026-03-01T11:00", "2026-03-01T11:02"]);
    // The clocks went back at three.
    assert_eq!(
        times(&["Oct 26 01:50:00", "Oct 26 02:50:00", "Oct 26 02:40:00"], &[]),
        ["2025-10-25T23:50", "2025-10-26T00:50", "2025-10-26T01:40"]
    );
}

#[test]
fn what_cannot_be_read_is_reported_and_kept() {
    let lines = "2026-03-01 14:00:00 LOUD a\n2026-13-01 14:00:01 ERROR b\n";
    let (scratch, ran) = import(lines, LOG4J, &[]);
    ran.says(1, "in:2: cannot read the time \"2026-13-01 14:00:01\"")
        .says(1, "in:1: \"LOUD\" is not a level");
    assert_eq!(headings(&scratch), ["2026-03-01T13:00:00 INFO a", "2026-03-01T13:00:00 ERROR b"]);

    let changed =
        import("2026/03/01 14:00:00 [info] a\n2026-03-01 14:00:01 [error] b\n", NGINX, &[]).1;
    changed.says(0, "in:2: the pattern may not fit");

    let (scratch, ran) = import(lines, NGINX, &[]);
    ran.says(1, "no line of in matches the pattern");
    assert_eq!(scratch.run("cat log --format raw").ok(), lines);

    for (pattern, more, message) in [
        ("(", &[][..], "unclosed group"),
        ("(?<when>.*)", &[], "named when, and none named time"),
        ("(?<level>.*)", &["--time-format", "%F"], "no group (?<time>"),
        (LOG4J, &["--time-format", "%T"], "a month and a day"),
        (LOG4J, &["--time-format", "%F %Z"], "set TZ"),
        (LOG4J, &["--format", "jsonl"], "for --format lines"),
    ] {
        let (scratch, ran) = import(lines, pattern, more);
        ran.says(2, message);
        assert_eq!(scratch.names(""), ["in"]);
    }
}

#[test]
fn a_type_that_is_borrowed_for_lines_is_given_back() {
    let (scratch, ran) = import("2026/03/01 14:00:00 [error] a\n", NGINX, &["--type", "7"]);
    ran.ok();
    scratch.feed("write log --type 7", "plain").ok();
    assert_eq!(scratch.run("cat log").tails(), ["7: 2026/03/01 14:00:00 [error] a", "7: plain"]);
    assert_eq!(scratch.run("cat log --level error").tails().len(), 1);
}
