//! Times on the command line and in JSON input, in real zones and as real programs print them.

use std::process::Command;

use serde_json::json;

use crate::harness::{Ran, Scratch};

const INSTANT: &str = "2026-03-01T13:00:00.000000000Z";

/// Runs `race ARGUMENTS LAST…` in a zone. The last arguments may hold spaces.
fn run_in(scratch: &Scratch, zone: &str, arguments: &str, last: &[&str]) -> Ran {
    Ran(scratch.command(arguments).args(last).env("TZ", zone).output().unwrap())
}

fn record_in(scratch: &Scratch, zone: &str, time: &str) -> Ran {
    scratch.file("input", json!({ "time": time, "key": "k", "data": time }).to_string());
    run_in(scratch, zone, "write log input --format jsonl", &[])
}

fn log_of(times: &[&str]) -> Scratch {
    let scratch = Scratch::new();
    let lines = times.iter().map(|time| json!({ "time": time, "key": "k", "data": time }));
    let lines: Vec<_> = lines.map(|line| line.to_string()).collect();
    scratch.feed("write log --format jsonl", lines.join("\n")).ok();
    scratch
}

#[test]
fn what_date_prints_is_read_back_in_any_zone() {
    let arguments = log_of(&["2026-03-01T12:59:59Z", INSTANT, "2026-03-01T13:00:01Z"]);
    let input = Scratch::new();
    let locale = Command::new("localedef")
        .args(["-i", "en_US", "-f", "ISO-8859-1"])
        .arg(input.path("en_US"))
        .status();
    assert!(locale.unwrap().success(), "locales is installed by `make deps`");

    let mut times = Vec::new();
    for zone in ["Europe/Berlin", "Asia/Shanghai", "Asia/Kathmandu", "America/Sao_Paulo"] {
        for (locale, option) in [
            ("C", "--"),
            ("en_US", "--"),
            ("en_US", "+%c"),
            ("en_US", "-u"),
            ("C", "-R"),
            ("C", "--iso-8601=minutes"),
            ("C", "--iso-8601=ns"),
            ("C", "--rfc-3339=seconds"),
            // journalctl's short-full and short-iso-precise.
            ("C", "+%a %F %T %Z"),
            ("C", "+%FT%T.%6N%z"),
        ] {
            let mut date = Command::new("date");
            date.args(["-d", INSTANT, option]).env("TZ", zone).env("LC_ALL", locale);
            let time = Ran(date.env("LOCPATH", input.path("")).output().unwrap()).ok();
            let range = ["--since", &time, "--until", &time];
            let found = run_in(&arguments, zone, "cat log --format raw", &range).ok();
            assert_eq!(found.trim(), INSTANT, "{time}");
            record_in(&input, zone, &time).ok();
            times.push(time);
        }
    }
    assert!(times.iter().any(|time| time.contains("PM CET")), "en_US was not used: {times:?}");
    let recorded = input.run("cat log --format jsonl").objects();
    assert_eq!(recorded.len(), times.len());
    recorded.iter().for_each(|line| assert_eq!(line["time"], INSTANT, "{line}"));
}

#[test]
fn another_zones_abbreviation_is_refused_and_not_taken_for_utc() {
    let (scratch, time) = (log_of(&[INSTANT]), "Sun, 01 Mar 2026 22:00:00 JST");
    run_in(&scratch, "UTC", "cat log --since", &[time]).says(2, "JST is not what the local zone");
    record_in(&scratch, "UTC", time).says(1, "JST is not what the local zone");
    record_in(&scratch, "Asia/Tokyo", time).ok();
    assert_eq!(scratch.run("cat log --format jsonl").objects()[1]["time"], INSTANT);
}

#[test]
fn an_unknown_local_zone_fails_just_the_times_that_need_it() {
    let (scratch, zone) = (log_of(&[INSTANT]), "Europe/Berln");
    for time in ["2026-03-01 14:00", "2026-03-01", "14:00", "today", "-7d"] {
        run_in(&scratch, zone, "cat log --since", &[time]).says(2, "TZ=Europe/Berln is no zone");
    }
    record_in(&scratch, zone, "2026-03-01 14:00").says(1, "TZ=Europe/Berln is no zone");
    for time in [INSTANT, "2026-03-01 14:00 +0100", "@0", "now", "-15m"] {
        run_in(&scratch, zone, "cat log --since", &[time]).ok();
    }
    record_in(&scratch, zone, INSTANT).ok();
}

#[test]
fn a_range_within_one_date_lasts_to_the_end_of_that_day() {
    let times =
        ["2026-02-28 23:59:59", "2026-03-01", "2026-03-01 23:59:59.999999999", "2026-03-02"];
    let scratch = log_of(&times);
    let between = |since, until| {
        let printed = scratch.run(&format!("cat log --format raw --since {since} --until {until}"));
        printed.ok().lines().map(String::from).collect::<Vec<_>>()
    };
    assert_eq!(between("2026-03-01", "2026-03-01"), times[1..3]);
    assert_eq!(between("2026-03-01T14:00", "2026-03-01"), times[2..3]);
    assert_eq!(between("2026-02-28", "2026-03-01"), times[..2]);
}

#[test]
fn a_time_of_day_is_today() {
    // A zone in which it is about noon, so that the day cannot change during the test.
    let now = jiff::Timestamp::now();
    let zone = format!("NOON{}", now.as_second() / 3600 % 24 - 12);
    let today = jiff::tz::TimeZone::posix(&zone).unwrap().to_datetime(now).date();
    let scratch = Scratch::new();
    let times = [format!("{} 23:00", today.yesterday().unwrap()), format!("{today} 10:30")];
    times.iter().for_each(|time| drop(record_in(&scratch, &zone, time).ok()));

    let short = today.strftime("%b %d 10:29:59.999999").to_string();
    for (command, time, expected) in [
        ("cat log --since", "00:00:00", &times[1]),
        ("cat log --since", &short, &times[1]),
        ("cat log --since today --until", "today", &times[1]),
        ("state log --at", "10:29", &times[0]),
        ("state log --at", "10:30", &times[1]),
    ] {
        let printed = run_in(&scratch, &zone, command, &[time, "--format", "raw"]).ok();
        assert_eq!(printed.trim(), expected, "{command} {time}");
    }
}
