//! Statements in every output, and `race level`.

use std::time::{Duration, SystemTime};

use racelog::{Logger, Type, debug, info, warn};
use serde_json::json;

use crate::export::rows;
use crate::harness::{Scratch, without_offsets};

/// A log of four statements from two sites, and an ordinary entry. Returns the thread that wrote it.
fn orders(scratch: &Scratch) -> u32 {
    let logger = scratch.logger();
    for (id, venue) in [(7_u64, "XNAS"), (8, "x\n2026 INFO \u{1b}[2J")] {
        info!(logger, category: "orders", "order {id} filled {} @ {:.2} on {venue}", -3, 9.5);
    }
    logger.append(Type(1), b"other").unwrap();
    let (line, when) = (1_u128 << 100, SystemTime::UNIX_EPOCH + Duration::from_secs(1));
    let (took, raw) = (Duration::from_millis(3), &b"\xff"[..]);
    // The site's count belongs to the process, which all tests share.
    static TURN: std::sync::Mutex<()> = std::sync::Mutex::new(());
    let _turn = TURN.lock();
    for count in 0..4 {
        warn!(logger, category: "", every: 2, "{line} {took:?} {raw:?} {when:.0?} {count}");
    }
    logger.thread_id()
}

#[test]
fn a_statement_is_one_line_whatever_its_arguments_hold() {
    let scratch = Scratch::new();
    let thread = orders(&scratch);
    let lines = scratch.run("cat log --type statement").tails();
    let head = format!("statement: INFO [{thread}] statements.rs:15 orders:");
    assert_eq!(lines[0], format!("{head} order 7 filled -3 @ 9.50 on XNAS"));
    assert_eq!(lines[1], format!(r"{head} order 8 filled -3 @ 9.50 on x\n2026 INFO \x1b[2J"));
    let head = format!("statement: WARNING [{thread}] statements.rs:24 (1 left out) 12676");
    assert!(lines.len() == 4 && lines[3].starts_with(&head), "{lines:?}");
}

#[test]
fn json_has_the_text_and_the_typed_arguments() {
    let scratch = Scratch::new();
    let thread = orders(&scratch);
    let objects = scratch.run("cat log --format jsonl").objects();
    let expected = json!({
        "thread": thread, "level": "INFO", "category": "orders", "text": "order 7 filled -3 @ 9.50 on XNAS",
        "file": file!(), "line": 15, "function": "orders",
        "arguments": { "id": 7, "arg1": -3, "arg2": 9.5, "venue": "XNAS" },
    });
    assert_eq!((&objects[0]["type_name"], &objects[0]["fields"]), (&json!("statement"), &expected));
    let arguments = r#""arguments":{"line":1267650600228229401496703205376,"took":3000000,"raw":"/w==","when":"1970-01-01T00:00:01.000000000Z","count":2},"left_out":1}"#;
    assert!(scratch.run("cat log --format jsonl --tail 1").ok().contains(arguments));
}

#[test]
fn copies_keep_statements_and_so_do_json_lines_that_lost_their_declarations() {
    let scratch = Scratch::new();
    orders(&scratch);
    let lines = scratch.run("cat log --format jsonl").ok();
    scratch.feed("write copy --format jsonl", &lines).ok();
    scratch.run("export log excerpt").ok();
    let objects =
        |log| without_offsets(scratch.run(&format!("cat {log} --format jsonl")).objects());
    assert_eq!([objects("copy"), objects("excerpt")], [objects("log"), objects("log")]);

    let later: String =
        lines.split_inclusive('\n').filter(|it| !it.contains("declaration")).collect();
    scratch.feed("write grepped --format jsonl", later).ok();
    let all = scratch.run("cat log").tails();
    assert_eq!(scratch.run("cat grepped").tails(), [1, 2, 4].map(|index| all[index].clone()));
}

#[test]
fn a_statement_whose_declaration_is_damaged_is_shown_and_copied_as_bytes() {
    let scratch = Scratch::new();
    orders(&scratch);
    scratch.damage(b"order {id}");
    let shown = scratch.run("cat log").says(3, "damage");
    assert_eq!(shown.output().matches(" 3221225472 hex: ").count(), 2);
    scratch.run("export log excerpt").says(3, "damage");
    let lines = scratch.run("cat excerpt --format jsonl").says(3, "damage");
    scratch.feed("write copy --format jsonl", lines.output()).ok();
    assert_eq!(scratch.run("cat copy").ok().matches(" 3221225472 hex: ").count(), 2);
}

#[test]
fn parquet_has_a_typed_column_for_each_argument_up_to_a_limit() {
    let scratch = Scratch::new();
    orders(&scratch);
    scratch.run("export log out.parquet --type statement").ok();
    let found = rows(&scratch, "out.parquet", "type");
    assert!(found[0].starts_with(r#"type=3221225472 type_name="statement""#), "{found:?}");
    assert!(found[0].contains(r#"level="INFO" category="orders" text="order 7 filled"#));
    assert!(found[0].ends_with(r#"arg_id=7 arg1=-3 arg2=9.5 arg_venue="XNAS""#), "{found:?}");
    let typed = r#"arg_line="1267650600228229401496703205376" arg_took=3000000 arg_raw=[255] arg_when=1970-01-01 00:00:01"#;
    assert!(found[3].contains(" line=24 ") && found[3].contains(typed), "{found:?}");

    let logger = Logger::open(scratch.path("wide")).unwrap();
    for number in 0..1000 {
        use racelog::schema::{CallSite, Level, Site};
        let mut site = CallSite::of_text(Level::INFO, b"", b"", 0);
        site.arguments[0].name = format!("n{number}");
        let site = racelog::statement::register(&Site::new(site).unwrap()).unwrap();
        logger.statement(site).unwrap().copy(b"\0\0\0\0\x01\0\0\0x").unwrap();
    }
    drop(logger);
    scratch.run("export wide wide.parquet").says(0, "older call sites");
    let found = rows(&scratch, "wide.parquet", "arguments");
    assert_eq!(found[744], r#"arguments="{"n744":"x"}" arg_n744="x""#);
    assert_eq!(found[743], r#"arguments="{"n743":"x"}""#);
}

#[test]
fn an_event_of_tracing_looks_like_a_statement() {
    let scratch = Scratch::new();
    let event = r#"{"thread":7,"level":"WARNING","category":"shop","text":"low\nstock","file":"src/a.rs","line":3,"fields":{}}"#;
    let logger = scratch.logger();
    let declaration =
        racelog::Declaration::new("tracing", racelog::schema::Encoding::Json).unwrap();
    logger.declare(Type(1), &declaration).unwrap();
    [event, "{}"]
        .iter()
        .for_each(|payload| _ = logger.append(Type(1), payload.as_bytes()).unwrap());
    drop(logger);
    let expected = [r"tracing: WARNING [7] a.rs:3 shop: low\nstock", "tracing: {}"];
    assert_eq!(scratch.run("cat log").tails(), expected);
    scratch.run("export log out.parquet").ok();
    let expected =
        "thread=7 level=\"WARNING\" category=\"shop\" text=\"low\nstock\" file=\"src/a.rs\" line=3";
    assert_eq!(rows(&scratch, "out.parquet", "thread")[0], expected);
}

#[test]
fn race_level_changes_a_running_program() {
    let scratch = Scratch::new();
    let logger = scratch.logger();
    let say = |round| debug!(logger, category: "net", "round {round}");
    say(0);
    assert_eq!(scratch.run("level log").ok(), "info\n");
    assert_eq!(scratch.run("level log net=debug").ok(), "info,net=debug\n");
    say(1);
    scratch.run("level log net=loud").says(2, "\"loud\" is not a level");
    assert_eq!(scratch.run("level log warn").ok(), "warning\n");
    say(2);
    logger.close().unwrap();
    assert!(matches!(&scratch.run("cat log").tails()[..], [only] if only.ends_with("round 1")));
    scratch.run("level log debug").says(1, "no program is writing log");
}
