//! Searching from the shell. `search_model.rs` has the filters' combinations.

use std::time::Duration;

use racelog::schema::{Decimal, Declaration, Encoding, Record};
use racelog::search::Search;
use racelog::{ErrorKind, Log, Time, Type};

use crate::harness::{Random, Scratch, eventually, numbered};

const SECOND: i64 = 1_000_000_000;

#[derive(Record)]
enum Side {
    Buy,
    Sell,
}

#[derive(Record)]
struct Fill {
    lots: i32,
}

#[derive(Record)]
struct Order {
    note: Option<String>,
    side: Side,
    price: Decimal<2>,
    ratio: f32,
    fills: Vec<Fill>,
    due: Time,
    took: Duration,
    is_live: bool,
}

fn orders() -> Scratch {
    let scratch = Scratch::new();
    let logger = scratch.logger();
    logger.declare(Type(1), &Order::declaration("order").unwrap()).unwrap();
    for (key, number) in [("a", 1), ("b", 2), ("c", 3)] {
        let order = Order {
            note: (number > 1).then(|| format!("{}", 8 + number)),
            side: if number == 2 { Side::Sell } else { Side::Buy },
            price: Decimal(9999 + i64::from(number)),
            ratio: [0.1, 0.2, f32::NAN][number as usize - 1],
            fills: (1..number).map(|lots| Fill { lots: 10 * lots }).collect(),
            due: Time(i64::from(number) * 3600 * SECOND),
            took: Duration::from_millis(number as u64),
            is_live: number == 3,
        };
        logger.put_record(Type(1), key, &order).unwrap();
    }
    logger.close().unwrap();
    scratch
}

fn keys(scratch: &Scratch, arguments: &str) -> String {
    let objects = scratch.run(&format!("{arguments} --format jsonl")).objects();
    objects.iter().map(|object| object["key"].as_str().unwrap()).collect()
}

#[test]
fn each_shape_is_compared_as_what_it_is() {
    let scratch = orders();
    for (condition, expected) in [
        ("price>100", "bc"),
        ("price==100.010", "b"),
        ("price<100.005", "a"),
        ("side=Sell", "b"),
        ("side!=1", "ac"),
        ("ratio=0.1", "a"),
        ("ratio>0", "ab"),
        ("ratio!=0.1", "bc"),
        ("fills.lots=20", "c"),
        ("fills[0].lots=10", "bc"),
        ("fills[1].lots=10", ""),
        ("due>=1970-01-01T02:00Z", "bc"),
        ("took>1500us", "bc"),
        ("is_live=true", "c"),
        ("note=null", "a"),
        ("note!=null", "bc"),
        ("note!='10'", "c"),
        ("note>9", "bc"),
    ] {
        for command in ["cat", "state"] {
            assert_eq!(
                keys(&scratch, &format!("{command} log --where {condition}")),
                expected,
                "{condition}"
            );
        }
    }
    assert_eq!(keys(&scratch, "state log --key a --key c --reverse"), "ca");
    assert_eq!(keys(&scratch, "state log --grep side=Buy -n 1"), "c");
}

#[test]
fn a_slip_is_an_error_that_says_what_would_do() {
    let scratch = orders();
    for (arguments, message) in [
        ("--where prise>1", "no entry has a field \"prise\"; did you mean price?"),
        ("--where lots>1", "did you mean fills.lots?"),
        ("--where zzz>1", "there are "),
        ("--where price>cheap", "it is a number"),
        ("--where side=Sel", "it is one of Buy, Sell"),
        ("--where fills=1", "a record, with the fields fills.lots"),
        ("--where due>noon", "it is a time"),
        ("--where price", "it needs one of"),
        ("--where price=>1", "it needs a field"),
        ("--where price>1&&ratio<2", "a condition of its own"),
        ("--grep (", "not a regular expression: unclosed group"),
        ("--level loud", "is not a level"),
        ("--reverse --follow", "cannot be used with"),
        ("log --from 1:64", "a place in one log"),
    ] {
        assert_eq!(scratch.run(&format!("cat log {arguments}")).says(2, message).output(), "");
    }
    scratch.run("cat log --level error").says(0, "no entry has a level");
}

#[test]
fn json_has_fields_without_declaring_them() {
    let scratch = Scratch::new();
    let rare =
        r#"{"level":"fatal","http.status":500,"user":{"id":9007199254740993,"tags":["a\u0062"]}}"#;
    let lines = "{\"level\":\"info\",\"http.status\":200}\nno JSON\n".repeat(2000) + rare;
    scratch.feed("write log", lines).ok();
    for filter in [
        "--level error",
        "--where level>=error",
        "--where http.status>=5e2",
        "--where user.id>9007199254740992",
        "--where user.tags=ab",
    ] {
        assert_eq!(
            scratch.run(&format!("cat log --format raw {filter}")).ok().trim_end(),
            rare,
            "{filter}"
        );
    }
    assert_eq!(scratch.run("cat log --where user.id=1 --until 2020-01-01").ok(), "");
    scratch.run("cat log --where http.statos=1").says(2, "did you mean http.status?");
    scratch.run("cat log --where http.status>1,000").says(2, "another kind of JSON value");
    scratch.run("cat log --cursor c --where http.statos=1").says(2, "did you mean");
    scratch.run("cat log --cursor c --where error.code=1").says(0, "has not been met yet");
}

#[test]
fn a_field_is_known_while_only_the_base_has_it() {
    let scratch = Scratch::new();
    scratch.feed("write log --key-field id", r#"{"id":"a","price":150}"#).ok();
    let logger = racelog::Options::new()
        .set("retain-size", "64KiB")
        .unwrap()
        .open(scratch.path("log"))
        .unwrap();
    eventually(|| {
        logger.append(Type(1), &[b'x'; 4096]).unwrap();
        Log::open(scratch.path("log")).is_ok_and(|log| log.has_expired_parts())
    });
    logger.close().unwrap();
    assert_eq!(keys(&scratch, "state log --where price>100"), "a");
    assert!(
        scratch
            .run("cat log --with-state --where price>100")
            .says(0, "")
            .output()
            .contains("key=a")
    );
}

#[test]
fn grep_finds_lines_as_they_are_printed_and_as_they_are_stored() {
    let scratch = Scratch::new();
    let pieces: [&[u8]; 12] = [
        b"imed out",
        b"timed out",
        b"\t",
        b"\x1b",
        b"\xe2\x80\xae",
        b"\xca\xfe\0",
        b"cafe00",
        b"ad day",
        b"\\",
        b"\n",
        b"K",
        b" ",
    ];
    let (logger, mut random) = (scratch.logger(), Random(1));
    let mut stored = Vec::new();
    for _ in 0..3000 {
        let line = Vec::from_iter((0..random.below(4)).map(|_| pieces[random.below(12) as usize]));
        logger.append(Type(0), &line.concat()).unwrap();
        stored.push(line.concat());
    }
    logger.close().unwrap();
    let all = scratch.run("cat log").tails();
    for pattern in [
        "timed.out",
        "(?i)TIMED.OUT",
        "1bad.day",
        "cafe00",
        r"02e\}imed",
        r"\\\\imed",
        "^.(day|imed).out$",
        "K|outcafe",
        r"\bimed",
        r"\w+.dayK",
    ] {
        let regex = regex::bytes::Regex::new(&format!("(?m){pattern}")).unwrap();
        let matches = |(line, stored): &(&String, &Vec<u8>)| {
            let (head, shown) = line.split_once(": ").unwrap();
            regex.is_match(shown.as_bytes())
                || !head.ends_with("hex")
                    && regex.is_match(stored.strip_suffix(b"\n").unwrap_or(stored))
        };
        let expected =
            Vec::from_iter(all.iter().zip(&stored).filter(matches).map(|(line, _)| line.clone()));
        assert!(
            !expected.is_empty()
                && scratch.run(&format!("cat log --grep {pattern}")).tails() == expected,
            "{pattern}"
        );
    }
}

#[test]
fn statements_and_events_have_the_same_fields() {
    let scratch = Scratch::new();
    let logger = scratch.logger();
    let left = 2;
    racelog::warn!(logger, "low stock: {left}");
    racelog::info!(logger, "all is well");
    logger.declare(Type(1), &Declaration::new("tracing", Encoding::Json).unwrap()).unwrap();
    let event = r#"{"thread":1,"level":"WARNING","category":"","text":"low stock: 2","file":"search.rs","line":3,"fields":{"left":2}}"#;
    logger.append(Type(1), event.as_bytes()).unwrap();
    logger.close().unwrap();
    for filter in [
        "--level warn",
        "--where left=2",
        "--where level=warning",
        "--where text>b",
        "--grep ^low.stock:.2$",
        "--grep ^WARN.*search.rs",
    ] {
        let found = scratch.run(&format!("cat log {filter}")).tails();
        assert!(
            found.len() == 2 && found.iter().all(|line| line.ends_with("low stock: 2")),
            "{filter}: {found:?}"
        );
    }
}

#[test]
fn the_last_matches_may_lie_in_a_dead_writers_queue() {
    let scratch = Scratch::new();
    let logger = scratch.logger();
    logger.append(Type(0), b"kept 1").unwrap();
    logger.sync().unwrap();
    let _holds_up_the_rest = logger.entry(Type(0)).claim(8).unwrap();
    for number in 2..5 {
        racelog::error!(logger, "kept {number}");
    }
    scratch.disown();
    let ends = |arguments: &str| {
        let ran = scratch.run(&format!("cat log --grep kept {arguments}")).says(0, "");
        String::from_iter(ran.output().lines().filter_map(|line| line.chars().last()))
    };
    assert_eq!(
        [ends("-n 2"), ends("-n 9"), ends("-r"), ends("-r -n 1")],
        ["34", "1234", "4321", "4"]
    );
}

#[test]
fn a_copy_of_what_was_found_refuses_the_states_that_it_does_not_know() {
    let scratch = orders();
    scratch.run("export log dear --where price>100").ok();
    assert_eq!(keys(&scratch, "cat dear"), "bc");
    scratch.run("state dear --at now").says(1, "holds only what a search found");
    scratch.run("state dear").says(0, "keys may be missing");

    scratch.run("export log two --key a --key c").ok();
    assert_eq!(keys(&scratch, "state two --at now --key c"), "c");
    scratch.run("state two --key b").says(1, "leaves out that key");
    scratch.run("export log back --reverse").says(2, "--reverse is for Parquet");
}

#[test]
fn a_search_that_was_interrupted_goes_on_where_it_stopped() {
    let scratch = Scratch::new();
    scratch.feed("write log", numbered(0..100_000)).ok();
    let calls = std::sync::atomic::AtomicU32::new(0);
    let keep_going = move || calls.fetch_add(1, std::sync::atomic::Ordering::Relaxed) % 2 == 1;
    let search = Search {
        grep: Some("000$".into()),
        keep_going: Some(std::sync::Arc::new(keep_going)),
        ..Search::default()
    };
    let mut matches = search.run(&[Log::open(scratch.path("log")).unwrap()]).unwrap();
    let (mut found, mut stops) = (0, 0);
    eventually(|| {
        loop {
            match matches.next() {
                Ok(item) if item.is_none() => return true,
                Ok(_) => found += 1,
                Err(error) => break assert_eq!(error.kind(), ErrorKind::Closed),
            }
        }
        stops += 1;
        false
    });
    assert!(found == 99 && stops > 2, "{found} {stops}");
}
