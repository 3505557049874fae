//! How payloads are shown.

use racelog::Type;
use racelog::schema::{Chars, Declaration, Encoding, Level, Message, Record};
use serde_json::json;

use crate::harness::Scratch;

const HOSTILE: &str = "a\n\r\x1b[2J\x7f\u{9b}\u{2028}\u{202e}\\n";
const ESCAPED: &str = r"a\n\r\x1b[2J\x7f\u{9b}\u{2028}\u{202e}\\n";

#[test]
fn no_payload_or_key_can_forge_a_line_or_reach_the_terminal() {
    let scratch = Scratch::new();
    scratch
        .feed("write log --format jsonl", json!({"key": HOSTILE, "data": HOSTILE}).to_string())
        .ok();
    for command in ["cat log", "state log"] {
        assert_eq!(scratch.run(command).tails(), [format!("0 key={ESCAPED}: {ESCAPED}")]);
    }
    let line = scratch.run("cat log --format jsonl").ok();
    assert!(line.trim_end().bytes().all(|byte| byte.is_ascii_graphic()), "{line:?}");
    assert_eq!(scratch.run("cat log --format jsonl").json()["data"], HOSTILE);
}

#[test]
fn no_name_or_message_can_either() {
    let scratch = Scratch::new();
    scratch.feed("write log --type a\u{202e}b", "x").ok();
    assert_eq!(scratch.run("cat log").tails(), [r"a\u{202e}b: x"]);
    assert!(scratch.run("info log").ok().contains(r"a\u{202e}b"));
    scratch.feed("write log --type a\nb", "x").says(2, "control character");
    scratch.feed("write log --format jsonl", "\x1b[2J").says(1, r"`\u{1b}[2J`");
}

#[test]
fn a_key_cannot_imitate_a_mark() {
    let scratch = Scratch::new();
    let lines =
        [json!({"key": "a deleted", "data": "hex: 00"}), json!({"key": "a", "deleted": true})];
    scratch.feed("write log --format jsonl", format!("{}\n{}", lines[0], lines[1])).ok();
    assert_eq!(
        scratch.run("cat log").tails(),
        [r#"0 key="a deleted": hex: 00"#, "0 key=a deleted"]
    );
}

#[test]
fn undeclared_binary_is_hex_and_latin_1_text_is_not() {
    let scratch = Scratch::new();
    let logger = scratch.logger();
    for payload in [&b"\x01\0\0\0"[..], b"\xde\xad\xbe\xef", b"un caf\xe9 noir", b"a C string\0"] {
        logger.append(Type(0), payload).unwrap();
    }
    drop(logger);
    assert_eq!(
        scratch.run("cat log").tails(),
        ["0 hex: 01000000", "0 hex: deadbeef", r"0: un caf\xe9 noir", r"0: a C string\x00"]
    );
}

#[test]
fn a_line_is_text_whatever_its_bytes_and_binary_of_the_same_type_stays_hex() {
    let scratch = Scratch::new();
    let application = || {
        let logger = scratch.logger();
        logger.append(Type(0), b"\x01\0\0\0").unwrap();
        logger.append(Type(0), b"words").unwrap();
    };
    application();
    scratch.feed("write log", b"plain\nERROR \xee\xf8\xe8\xe1\xea\xe0\n\0\0\0boot\n\x01").ok();
    application();
    let lines =
        ["0: plain", r"0: ERROR \xee\xf8\xe8\xe1\xea\xe0", r"0: \x00\x00\x00boot", r"0: \x01"];
    let others = ["0 hex: 01000000", "0: words"];

    scratch.feed("write copy --format jsonl", scratch.run("cat log --format jsonl").ok()).ok();
    scratch.run("export log excerpt").says(0, "");
    for log in ["log", "copy", "excerpt"] {
        let printed = scratch.run(&format!("cat {log} --type 0")).tails();
        assert_eq!(printed, [&others[..], &lines, &others].concat(), "{log}");
    }
}

#[test]
fn ordinary_lines_declare_nothing() {
    let scratch = Scratch::new();
    scratch.feed("write log", "plain\ncafé\n").ok();
    assert!(!scratch.run("cat log --format jsonl").ok().contains("type_name"));
}

#[test]
fn a_line_is_text_in_a_declared_type_which_keeps_its_latest_declaration() {
    let scratch = Scratch::new();
    let logger = scratch.logger();
    for (name, encoding) in
        [("blob", Encoding::Bytes), ("note", Encoding::Text), ("blob", Encoding::Bytes)]
    {
        logger.declare(Type(0), &Declaration::new(name, encoding).unwrap()).unwrap();
    }
    drop(logger);
    scratch.feed("write log", "by number").ok();
    scratch.feed("write log --type blob", "by name").ok();
    scratch.logger().append(Type(0), b"ab").unwrap();
    assert_eq!(
        scratch.run("cat log").tails(),
        ["blob: by number", "blob: by name", "blob hex: 6162"]
    );
}

#[test]
fn a_struct_is_shown_by_the_layout_of_its_run_and_a_misfit_is_marked() {
    struct Old {
        id: i16,
    }
    struct New {
        id: i64,
        tag: Chars<3>,
        levels: [f32; 2],
    }
    racelog::record!(Old { id });
    racelog::record!(New { id, tag, levels });

    let scratch = Scratch::new();
    let logger = scratch.logger();
    logger.declare(Type(7), &Old::declaration("probe").unwrap()).unwrap();
    Old { id: -1 }.append(logger.entry(Type(7))).unwrap();
    drop(logger);
    let logger = scratch.logger();
    logger.declare(Type(7), &New::declaration("probe").unwrap()).unwrap();
    New { id: 2, tag: Chars(*b"\"\n!"), levels: [0.1, f32::NAN] }
        .append(logger.entry(Type(7)))
        .unwrap();
    logger.append(Type(7), b"ab").unwrap();
    drop(logger);

    let expected =
        ["probe: id=-1", r#"probe: id=2 tag="\"\n!" levels=[0.1,NaN]"#, "probe misfit hex: 6162"];
    assert_eq!(scratch.run("cat log --type probe").tails(), expected);
    let lines = scratch.run("cat log --format jsonl").objects();
    assert_eq!(lines[1]["fields"], json!({"id": 2, "tag": "\"\n!", "levels": [0.1, "NaN"]}));
    assert_eq!((&lines[2]["misfit"], &lines[2]["data"]), (&json!(true), &json!("ab")));
}

#[test]
fn a_message_is_a_readable_log_line() {
    let scratch = Scratch::new();
    let logger = scratch.logger();
    logger.declare(Type(1), &Declaration::new("ace", Encoding::Message).unwrap()).unwrap();
    let message = Message {
        pid: 12,
        thread: 34,
        level: Level::WARNING,
        category: b"net",
        text: b"link\ndown\n",
    };
    logger
        .entry(Type(1))
        .gather(&[&message.header().unwrap(), message.category, message.text])
        .unwrap();
    drop(logger);
    assert_eq!(scratch.run("cat log").tails(), [r"ace: WARNING [12/34] net: link\ndown"]);
    assert_eq!(scratch.run("cat log --format jsonl").json()["fields"]["level"], "WARNING");
}

#[test]
fn declared_json_is_carried_as_fields_on_one_line() {
    let scratch = Scratch::new();
    let logger = scratch.logger();
    logger.declare(Type(1), &Declaration::new("doc", Encoding::Json).unwrap()).unwrap();
    logger.append(Type(1), b"{\n\t\"a\": [1]\r\n}").unwrap();
    logger.append(Type(1), b"1,\"key\":2").unwrap();
    drop(logger);
    let lines = scratch.run("cat log --format jsonl").objects();
    assert_eq!(lines[0]["fields"], json!({"a": [1]}));
    assert!(lines[1]["misfit"] == true && lines[1]["key"].is_null());
}

#[test]
fn a_name_selects_only_the_runs_in_which_its_number_had_it() {
    let scratch = Scratch::new();
    for name in ["old", "new"] {
        let logger = scratch.logger();
        logger.declare(Type(1), &Declaration::new(name, Encoding::Text).unwrap()).unwrap();
        logger.append(Type(1), b"x").unwrap();
    }
    assert_eq!(scratch.run("cat log --type old").tails(), ["old: x"]);
    assert_eq!(scratch.run("cat log --type 1").tails(), ["old: x", "new: x"]);
}
