//! A copy of a log answers as its source does, or says that it cannot.

use racelog::{Batch, Entry, ErrorKind, Log, Logger, Options, Semantic, Time, Type};

use crate::harness::{Scratch, eventually};

const UNKNOWN: &str = "that state is not known";

fn put(scratch: &Scratch, log: &str, time: &str, kind: u32, key: &str) {
    let line =
        format!(r#"{{"time":"2026-03-01T{time}Z","type":{kind},"key":"{key}","data":"{time}"}}"#);
    scratch.feed(&format!("write {log} --format jsonl"), line).ok();
}

/// The key "a" is put on each hour from 10 to 13, with that time.
fn hourly() -> Scratch {
    let scratch = Scratch::new();
    for time in ["10:00", "11:00", "12:00", "13:00"] {
        put(&scratch, "log", time, 1, "a");
    }
    scratch
}

#[track_caller]
fn assert_answers(scratch: &Scratch, log: &str, answers: &[(&str, Option<&str>)]) {
    for (time, value) in answers {
        let ran = scratch
            .run(&format!("state {log} --at 2026-03-01T{time}Z --type 1 --key a --format raw"));
        match value {
            Some(value) => assert_eq!(ran.ok().trim(), *value, "at {time}"),
            None => assert_eq!(ran.says(1, UNKNOWN).output(), "", "at {time}"),
        }
    }
}

const WINDOW: &str = "--since 2026-03-01T11:30Z --until 2026-03-01T12:30Z";
const ANSWERS: [(&str, Option<&str>); 4] =
    [("10:30", None), ("11:30", Some("11:00")), ("12:30", Some("12:00")), ("13:30", None)];

#[test]
fn a_window_and_its_own_exports_refuse_the_states_beyond_its_edges() {
    let scratch = hourly();
    scratch.run(&format!("export log window {WINDOW}")).ok();
    scratch.run("export window again").ok();
    scratch.run("export window longer --until 2026-03-01T14:00Z").ok();
    for log in ["window", "again", "longer"] {
        assert_answers(&scratch, log, &ANSWERS);
        scratch.run(&format!("verify {log}")).ok();
    }
    scratch.run("export window wider --since 2026-03-01T10:30Z").says(1, UNKNOWN);
    assert!(scratch.run("info window").ok().contains("ends at 2026-03-01T12:30"));
}

#[test]
fn a_copy_through_json_lines_knows_its_edges() {
    let scratch = hourly();
    put(&scratch, "log", "10:00", 1, "early");
    scratch.run(&format!("export log window {WINDOW}")).ok();
    scratch.run("export log nothing --until 2026-03-01T09:00Z").ok();
    scratch.feed("write empty", "").ok();
    let copy = |source: &str, target: &str| {
        let lines = scratch.run(&format!("cat {source} --format jsonl")).ok();
        scratch.feed(&format!("write {target} --format jsonl"), lines).ok();
    };
    for (source, target) in [
        ("window", "first"),
        ("first", "second"),
        ("window", "empty"),
        ("window --type 1", "typed"),
        (&format!("log {WINDOW} --with-state"), "cut"),
    ] {
        copy(source, target);
        assert_answers(&scratch, target, &ANSWERS);
    }
    copy("log --until 2026-03-01T12:30Z", "start");
    assert_answers(&scratch, "start", &[("10:30", Some("10:00")), ("13:30", None)]);
    copy("nothing", "none");
    assert_answers(&scratch, "none", &[("08:00", Some("")), ("10:30", None)]);

    // Without the state at the start, keys may be missing at any time.
    for (source, target) in [(&*format!("log {WINDOW}"), "bare"), ("log --tail 2", "tail")] {
        copy(source, target);
        assert_answers(&scratch, target, &[("10:30", None), ("12:30", None), ("13:30", None)]);
        scratch.run(&format!("state {target}")).says(0, "lacks the earlier keys");
    }

    // A log that has entries is no copy.
    copy("window", "log");
    assert_answers(&scratch, "log", &[("10:30", Some("10:00"))]);
}

#[test]
fn a_window_that_was_cut_by_place_knows_when_it_begins() {
    let scratch = hourly();
    let third = scratch.run("cat log --format jsonl").objects()[2]["offset"].take();
    for (log, cut) in
        [("tail", "--tail 2"), ("from", &format!("--from {}", third.as_str().unwrap()))]
    {
        scratch.run(&format!("export log {log} {cut}")).ok();
        assert_answers(
            &scratch,
            log,
            &[("10:30", None), ("12:00", Some("12:00")), ("14:00", Some("13:00"))],
        );
    }
    scratch.run("export log all --tail 9").ok();
    assert_answers(&scratch, "all", &[("09:00", Some("")), ("10:30", Some("10:00"))]);

    // What the state had replaced by the cut is stamped within the window.
    put(&scratch, "log", "09:00", 1, "a");
    put(&scratch, "log", "09:30", 1, "b");
    scratch.run("export log unsorted --tail 1").ok();
    assert_answers(&scratch, "unsorted", &[("09:30", None), ("13:00", Some("09:00"))]);
}

#[test]
fn a_narrowed_window_refuses_the_types_and_keys_that_it_left_out() {
    let scratch = hourly();
    put(&scratch, "log", "13:00", 2, "b");
    scratch.run("export log narrow --type 1 --key a").ok();
    scratch.run("export narrow again").ok();
    for log in ["narrow", "again"] {
        scratch.run(&format!("state {log} --type 2")).says(1, "leaves out type 2");
        scratch.run(&format!("state {log} --key b")).says(1, "leaves out that key");
        scratch.run(&format!("state {log}")).says(0, r#"only type 1, key "a""#);
        assert_eq!(
            scratch.run(&format!("state {log} --type 1 --key a")).tails(),
            ["1 key=a: 13:00"]
        );
    }
}

#[test]
fn a_window_is_in_doubt_if_it_leaves_out_what_overrules_one_of_its_entries() {
    let scratch = hourly();
    put(&scratch, "log", "09:00", 1, "b");
    scratch.run(&format!("export log sound {WINDOW}")).ok();
    put(&scratch, "log", "09:00", 1, "a");
    scratch.run(&format!("export log window {WINDOW}")).says(3, "not in this copy");
    scratch.run("state window").says(3, "not in this copy");
    scratch.run(&format!("export log other {WINDOW} --key b")).ok();
    scratch.run(&format!("export log tail {WINDOW} --tail 1")).says(3, "not in this copy");

    let (logger, mut batch) = (Logger::open(scratch.path("batched")).unwrap(), Batch::new());
    batch.append(Type(2), b"event").and_then(|()| batch.put(Type(1), b"a", b"")).unwrap();
    logger.commit(&mut batch).unwrap();
    logger.entry(Type(1)).delete(b"a").time(Time(0)).copy(b"").unwrap();
    logger.close().unwrap();
    scratch.run("export batched recent --since 2000-01-01").says(3, "not in this copy");
}

#[test]
fn a_copy_does_not_pass_over_a_version_that_expired_while_it_was_stamped_ahead() {
    let (scratch, mut options) = (hourly(), Options::new());
    options.set("part-soft-limit", "1KiB").unwrap().set("retain-age", "1ns").unwrap();
    let logger = options.open(scratch.path("log")).unwrap();
    logger.entry(Type(1)).delete(b"a").time(Time(2 * Time::now().0)).copy(b"").unwrap();
    logger.entry(Type(2)).time(Time(0)).copy(&[0; 2048]).unwrap();
    eventually(|| Log::open(scratch.path("log")).unwrap().has_expired_parts());
    logger.close().unwrap();
    assert_answers(&scratch, "log", &[("14:00", Some("13:00"))]);
    scratch.run("export log all").says(0, "expired");
    assert_answers(&scratch, "all", &[("14:00", None)]);
    scratch.run("export log window --since 2026-03-01T14:00Z").says(3, "not in this copy");
}

#[test]
fn edges_outlast_later_writers_and_retention() {
    let scratch = hourly();
    scratch.run(&format!("export log window {WINDOW} --type 1")).ok();
    put(&scratch, "window", "15:00", 1, "a");
    scratch.run("export window again").ok();
    for log in ["window", "again"] {
        assert_answers(&scratch, log, &ANSWERS);
        assert_answers(&scratch, log, &[("15:30", Some("15:00"))]);
    }

    let mut options = Options::new();
    options.set("part-soft-limit", "1KiB").unwrap().set("retain-age", "1ns").unwrap();
    let logger = options.open(scratch.path("window")).unwrap();
    logger.entry(Type(1)).time(Time(0)).copy(&[0; 2048]).unwrap();
    eventually(|| Log::open(scratch.path("window")).unwrap().has_expired_parts());
    logger.close().unwrap();
    scratch.run("state window --type 2").says(1, "leaves out type 2");
    scratch.run("export window folded").says(0, "expired");
    assert_answers(
        &scratch,
        "folded",
        &[("10:30", None), ("13:30", None), ("15:30", Some("15:00"))],
    );
}

struct Total(u8);

impl Semantic for Total {
    fn supplied(&mut self, _: Type, total: &[u8]) -> racelog::Result<()> {
        self.0 = total[0];
        Ok(())
    }

    fn entry(&mut self, sale: Entry<'_>) -> racelog::Result<()> {
        self.0 += sale.payload()[0];
        Ok(())
    }
}

fn total(scratch: &Scratch, log: &str) -> Result<u8, ErrorKind> {
    let mut total = Total(0);
    let recovered = Log::open(scratch.path(log)).unwrap().recover(&mut total);
    recovered.map(|_| total.0).map_err(|error| error.kind())
}

/// An opening balance of 30, and sales of 1, 2, 4 and 5 on the first seconds of 1970, with a snapshot after two.
fn sales() -> Scratch {
    let scratch = Scratch::new();
    let logger = scratch.logger();
    for (balance, sales) in [(30, [1, 2]), (33, [4, 5])] {
        let promise = logger.snapshot_with(&[Type(9)]).unwrap().remove(0);
        for sale in sales {
            logger
                .entry(Type(1))
                .time(Time(i64::from(sale) * 1_000_000_000))
                .copy(&[sale])
                .unwrap();
        }
        promise.supply(&[balance]).unwrap();
        logger.flush().unwrap();
    }
    scratch
}

#[test]
fn an_exported_log_recovers_like_its_source_or_says_that_it_cannot() {
    let scratch = sales();
    for (window, expected) in [
        ("--force", Ok(42)),
        ("--until 1970-01-01T00:00:01Z", Ok(31)),
        ("--until 1970-01-01T00:00:04Z", Ok(37)),
        ("--since 1970-01-01T00:00:02Z", Ok(42)),
        ("--tail 2", Ok(42)),
        ("--since 1970-01-01T00:00:05Z", Err(ErrorKind::Expired)),
        ("--tail 1", Err(ErrorKind::Expired)),
        ("--type 2", Err(ErrorKind::Expired)),
    ] {
        scratch.run(&format!("export log copy {window}")).ok();
        scratch.run("export copy again --force").ok();
        assert_eq!([total(&scratch, "copy"), total(&scratch, "again")], [expected; 2], "{window}");
        std::fs::remove_dir_all(scratch.path("copy")).unwrap();
    }
}

#[test]
fn a_window_with_nothing_left_is_not_taken_for_one_of_keys_alone() {
    let scratch = Scratch::new();
    scratch.logger().entry(Type(1)).time(Time(0)).copy(&[7]).unwrap();
    scratch.run("export log later --since 1970-01-02T00:00Z").ok();
    assert_eq!(
        [total(&scratch, "log"), total(&scratch, "later")],
        [Ok(7), Err(ErrorKind::Expired)]
    );
}

#[test]
fn json_lines_that_lack_supplied_snapshots_are_not_made_into_a_log() {
    let only_a_snapshot = Scratch::new();
    let logger = only_a_snapshot.logger();
    logger.snapshot_with(&[Type(9)]).unwrap().remove(0).supply(&[42]).unwrap();
    logger.close().unwrap();
    only_a_snapshot.run("export log whole").ok();
    assert_eq!(total(&only_a_snapshot, "whole"), Ok(42));

    for (scratch, lines) in [(sales(), 4), (only_a_snapshot, 1)] {
        let printed = scratch.run("cat log --format jsonl").ok();
        assert_eq!(printed.lines().count(), lines);
        scratch.feed("write copy --format jsonl", printed).says(1, "race export");
    }
}

#[test]
fn a_dash_is_not_taken_for_the_name_of_a_directory() {
    let scratch = hourly();
    scratch.run("export log -").says(2, "standard output");
    assert_eq!(scratch.names("."), ["log"]);
}
