//! Records in every output, and keys that are numbers.

use racelog::schema::{Decimal, Encoding, KeyShape, Record};
use racelog::{Declaration, Type};

use crate::export::rows;
use crate::harness::{Scratch, without_offsets};

const ORDER: Type = Type(1);

#[derive(Record)]
enum Side {
    Buy,
}

#[derive(Record)]
struct Fill {
    price: Decimal<2>,
    venue: Option<&'static str>,
}

#[derive(Record)]
struct Order {
    side: Side,
    fills: Vec<Fill>,
}

/// The key 1042 as a u64, an i32 and text, and others beside it.
fn orders(scratch: &Scratch) {
    let logger = scratch.logger();
    let fill = |units, venue| Fill { price: Decimal(units), venue };
    let order = Order {
        side: Side::Buy,
        fills: vec![fill(i64::MAX, Some("X\n\u{202e}")), fill(-50, None)],
    };
    logger.declare(ORDER, &Order::declaration("order").unwrap()).unwrap();
    logger.declare_key::<u64>(ORDER).unwrap();
    let note = Declaration::new("note", Encoding::Text).unwrap();
    logger.declare(Type(2), &note.with_key(Some(KeyShape::I32))).unwrap();
    logger.put_record(ORDER, 1042, &order).unwrap();
    logger.put_record(ORDER, u64::MAX, &Order { side: Side::Buy, fills: Vec::new() }).unwrap();
    logger.put(Type(2), &1042_i32.to_le_bytes(), b"narrow").unwrap();
    logger.put(Type(2), &(-7_i32).to_le_bytes(), b"negative").unwrap();
    // The same four bytes are another number to the type before.
    logger.put(Type(2), b"1042", b"look-alike").unwrap();
    logger.put(Type(3), b"1042", b"text").unwrap();
    logger.delete_record(ORDER, 5).unwrap();
}

const FIRST: &str = r#"order key=1042: side=Buy fills=[{price=92233720368547758.07 venue="X\n\u{202e}"},{price=-0.50 venue=null}]"#;

#[test]
fn a_record_is_nested_in_text_and_json_and_survives_both_kinds_of_copy() {
    let scratch = Scratch::new();
    orders(&scratch);
    assert_eq!(
        scratch.run("cat log").tails()[..2],
        [FIRST, "order key=18446744073709551615: side=Buy fills=[]"]
    );
    let lines = scratch.run("cat log --format jsonl").ok();
    let fields = r#""key":1042,"fields":{"side":"Buy","fills":[{"price":92233720368547758.07,"venue":"X\n\u202e"},{"price":-0.50,"venue":null}]}"#;
    assert!(lines.contains(fields), "{lines}");

    scratch.feed("write copy --format jsonl", lines).ok();
    scratch.run("export log excerpt").ok();
    let objects =
        |log: &str| without_offsets(scratch.run(&format!("cat {log} --format jsonl")).objects());
    assert_eq!([objects("copy"), objects("excerpt")], [objects("log"), objects("log")]);
}

#[test]
fn a_number_finds_its_key_in_each_type_however_that_stores_it() {
    let scratch = Scratch::new();
    orders(&scratch);
    let all = [FIRST, "note key=1042: narrow", "3 key=1042: text"];
    for command in ["cat", "state"] {
        assert_eq!(scratch.run(&format!("{command} log --key 1042")).tails(), all);
        assert_eq!(
            scratch.run(&format!("{command} log --key 1042 --type note")).tails(),
            all[1..2]
        );
    }
    assert_eq!(scratch.run("cat log --key -7 --tail 1").tails(), ["note key=-7: negative"]);
    assert_eq!(scratch.run("cat log --key 1042 --tail 1").tails(), all[all.len() - 1..]);
    scratch.run("export log one --key 1042 --type order").ok();
    assert_eq!(scratch.run("state one --key 1042 --type order").tails(), [FIRST]);
}

#[test]
fn the_state_shows_a_key_from_before_its_shape_as_a_number() {
    let scratch = Scratch::new();
    let logger = scratch.logger();
    logger.declare(ORDER, &Declaration::new("note", Encoding::Text).unwrap()).unwrap();
    logger.put(ORDER, &1042_u32.to_le_bytes(), b"early").unwrap();
    logger.declare_key::<u32>(ORDER).unwrap();
    drop(logger);
    assert_eq!(scratch.run("state log --key 1042").tails(), ["note key=1042: early"]);
}

#[test]
fn a_key_that_is_given_as_text_is_converted_or_refused() {
    let scratch = Scratch::new();
    orders(&scratch);
    scratch.feed("write log --type note --key-field id", r#"{"id":2000}"#).ok();
    scratch.feed("write log --format jsonl", r#"{"type":2,"key":"2000","data":"again"}"#).ok();
    assert_eq!(
        scratch.run("cat log --key 2000").tails(),
        [r#"note key=2000: {"id":2000}"#, "note key=2000: again"]
    );
    scratch
        .feed("write log --type note --key-field id", r#"{"id":"ACME"}"#)
        .says(1, r#"i32, and "ACME" is none"#);
    scratch
        .feed("write log --format jsonl", r#"{"type":3,"key":1,"data":""}"#)
        .says(1, "does not declare such keys");
}

#[test]
fn a_batch_of_json_lines_has_its_keys_converted_or_is_refused_whole() {
    let scratch = Scratch::new();
    orders(&scratch);
    let write = |name: &str, last_key: &str| {
        let first = format!(r#"{{"type":2,"key":3000,"data":"{name}","batch":"first"}}"#);
        scratch.file(
            name,
            format!(r#"{first}{}{{"type":2,{last_key},"data":"","batch":"last"}}"#, '\n'),
        );
        scratch.run(&format!("write log {name} --format jsonl"))
    };
    write("bytes", r#""key_base64":"AAA=""#).says(1, "does not fit the integer");
    write("wide", r#""key":3000000000"#).says(1, "is none");
    write("sound", r#""key":"-1""#).ok();
    assert_eq!(scratch.run("cat log --key 3000").tails(), ["note key=3000: sound"]);
}

#[test]
fn copies_follow_keys_that_become_bytes_again() {
    let scratch = Scratch::new();
    orders(&scratch);
    let logger = scratch.logger();
    logger.declare_key_as(Type(2), None).unwrap();
    logger.put(Type(2), b"ACME.O", b"named").unwrap();
    drop(logger);
    scratch.feed("write copy --format jsonl", scratch.run("cat log --format jsonl").ok()).ok();
    scratch.run("export log excerpt").ok();
    let tails = |log: &str| scratch.run(&format!("cat {log}")).tails();
    assert_eq!([tails("copy"), tails("excerpt")], [tails("log"), tails("log")]);
}

#[test]
fn versions_of_a_nested_record_share_a_column() {
    #[derive(Record)]
    struct NewFill {
        lots: u8,
        price: Decimal<3>,
    }
    #[derive(Record)]
    struct NewOrder {
        fills: Vec<NewFill>,
    }
    let scratch = Scratch::new();
    orders(&scratch);
    let logger = scratch.logger();
    logger.declare(ORDER, &NewOrder::declaration("order").unwrap()).unwrap();
    logger
        .append_record(ORDER, &NewOrder { fills: vec![NewFill { lots: 3, price: Decimal(1) }] })
        .unwrap();
    drop(logger);
    scratch.run("export log log.parquet --type order").ok();
    let rows = rows(&scratch, "log.parquet", "side");
    let old = r#"side="Buy" fills=[{price: 92233720368547758.070, venue: "X"#;
    assert!(
        rows[0].starts_with(old) && rows[0].ends_with("{price: -0.500, venue: null, lots: null}]"),
        "{rows:?}"
    );
    assert_eq!(
        rows[1..],
        [r#"side="Buy" fills=[]"#, "", "fills=[{price: 0.001, venue: null, lots: 3}]"]
    );
}
