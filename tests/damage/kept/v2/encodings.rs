//! `encodings`: every encoding, shape, key and syntax, in a packed part and in a plain one.

use std::path::Path;

use race_tests::pack;
use racelog::schema::{Argument, ByteOrder, CallSite, Decoded, Encoding, KeyShape, Level, Shape};
use racelog::schema::{Site, Syntax, Value};
use racelog::{Entry, Item, Query, Type};

use super::rows::*;
use super::shapes::{self, Sample, sample};
use crate::specimen::Specimen;

/// From so many entries of a type on, a packer cuts their fields into columns.
const PACKED_ROUNDS: usize = 6;

/// An entry, and how it reads.
type Reading = (Row, String);

fn typed(kind: u32, encoding: Encoding, payload: &[u8], text: &str) -> Reading {
    let declared = declaration(&format!("type{kind}"), encoding);
    (Row::new(Type(kind), kind.into(), payload).declared(&declared), text.into())
}

fn shaped(kind: u32, value: Sample) -> Reading {
    typed(kind, Encoding::of(value.shape).unwrap(), &value.bytes, &value.text)
}

fn encodings() -> Vec<Reading> {
    use ByteOrder::{Big, Little};
    let packet = Encoding::Packet { link_type: 1, snap_bytes: 96 };
    vec![
        (Row::new(Type(0), i64::MIN, "raw"), "undeclared".into()),
        (Row::new(Type(0x7FFF_FFFF), i64::MAX, ""), "undeclared".into()),
        typed(1, Encoding::Bytes, b"\x00\xff", "[0, 255]"),
        typed(2, Encoding::Text, "a line, ü".as_bytes(), "a line, ü"),
        typed(3, Encoding::Json, br#"{"lots":3}"#, r#"json {"lots":3}"#),
        typed(4, packet, b"\xea\x05\0\0\x45\x00", "[69, 0] of 1514"),
        shaped(5, shapes::structure(Little, &shapes::flat(Little))),
        shaped(6, shapes::structure(Big, &shapes::flat(Big))),
        shaped(7, shapes::structure(Little, &shapes::fixed(Little))),
        shaped(8, shapes::structure(Big, &shapes::fixed(Big))),
        shaped(9, shapes::record("All", &shapes::all())),
        // A type is declared again, and then has an entry that does not fit.
        shaped(10, shapes::record("", &[sample(Shape::Text, [0xFF; 4], "null")])),
        shaped(10, shapes::record("", &[sample(Shape::U8, [1], "1")])),
        {
            let misfit = shapes::record("", &[sample(Shape::U8, [1, 2], "")]);
            shaped(10, Sample { text: "misfit".into(), ..misfit })
        },
    ]
}

fn messages() -> Vec<Reading> {
    let levels = "TRACE DEBUG INFO NOTICE WARNING ERROR CRITICAL ALERT EMERGENCY STARTUP SHUTDOWN";
    let message = |(level, name)| {
        let payload = [b"\x01\0\0\0\x02\0\0\0", &[level][..], b"\0\x03\0netno route"].concat();
        typed(11, Encoding::Message, &payload, &format!("{name} [1/2] net: no route"))
    };
    (0..).zip(levels.split(' ')).map(message).collect()
}

fn number_keys() -> Vec<Reading> {
    let keys: [(KeyShape, usize, i128); 8] = [
        (KeyShape::I8, 1, -2),
        (KeyShape::I16, 2, -2),
        (KeyShape::I32, 4, -2),
        (KeyShape::I64, 8, -2),
        (KeyShape::U8, 1, 254),
        (KeyShape::U16, 2, 65_534),
        (KeyShape::U32, 4, 4_294_967_294),
        (KeyShape::U64, 8, 18_446_744_073_709_551_614),
    ];
    let put = |(kind, (shape, size_bytes, number)): (u32, (_, usize, i128))| {
        let declared = declaration(&format!("type{kind}"), Encoding::Text).with_key(Some(shape));
        let row = Row::new(Type(kind), kind.into(), "value").declared(&declared);
        (row.keyed(&(-2_i64).to_le_bytes()[..size_bytes]), format!("{number}: value"))
    };
    (20..).zip(keys).map(put).collect()
}

/// A statement of the thread 4711, whose arguments are named `a`, `b` and so on.
pub fn statement(syntax: Syntax, format: &str, left_out: Option<u64>, values: &[Sample]) -> Row {
    let argument =
        |(name, value): (char, &Sample)| Argument { name: name.into(), shape: value.shape.clone() };
    let site = Site::new(CallSite {
        level: Level::WARNING,
        category: "net::tcp".into(),
        file: "src/link.c".into(),
        line: 42,
        function: "retry".into(),
        syntax,
        format: format.into(),
        arguments: ('a'..).zip(values).map(argument).collect(),
        is_limited: left_out.is_some(),
    });
    let mut payload = Vec::from(4711_u32.to_le_bytes());
    payload.extend(left_out.into_iter().flat_map(u64::to_le_bytes));
    payload.extend(values.iter().flat_map(|value| &value.bytes));
    Row::new(Type::STATEMENT, 30, payload).declared(&site.unwrap().declaration())
}

fn statements() -> Vec<Reading> {
    let int = |number: i32| sample(Shape::I32, number.to_le_bytes(), "");
    let size = |number: u64| sample(Shape::U64, number.to_le_bytes(), "");
    let price = || sample(Shape::F64, 101.25_f64.to_le_bytes(), "");
    let text = |shape| sample(shape, *b"\x04\0\0\0gone", "");
    let (null, fill) = (sample(Shape::Text, [0xFF; 4], ""), shapes::record("Fill", &[int(3)]));
    let printf = [int(8), int(3), price(), size(255), null, text(Shape::Text)];
    let rust = [size(8), size(1), price(), fill.clone(), text(Shape::Formatted)];
    let fmt = [int(7), price(), fill];
    let all = [
        (Syntax::Printf, "%*.*f%% %#lx %s%n: %m", None, &printf[..], " 101.250% 0xff (null): gone"),
        (
            Syntax::Fmt,
            "{:>3} {price:.2f} {price} {{{2}}}",
            None,
            &fmt,
            "  7 101.25 101.25 {{f0=3}}",
        ),
        (Syntax::Rust, "{x:>w$.p$} {y:?} {z:>9}", None, &rust, "   101.2 Fill { f0: 3 } gone"),
        (Syntax::Rust, "slow", Some(99), &[], "slow"),
    ];
    let read = |(syntax, format, left_out, values, text): (_, _, Option<u64>, _, &str)| {
        let text = format!("[4711] {} left out: {text}", left_out.unwrap_or(0));
        (statement(syntax, format, left_out, values), text)
    };
    let without_site = (Row::new(Type::STATEMENT, 31, "lost"), "undeclared".into());
    all.into_iter().map(read).chain([without_site]).collect()
}

fn round() -> (Vec<Row>, Vec<String>) {
    [encodings(), messages(), number_keys(), statements()].into_iter().flatten().unzip()
}

fn describe(entry: Entry<'_>) -> String {
    let Some(declaration) = entry.declaration() else { return "undeclared".into() };
    let utf8 = |bytes| str::from_utf8(bytes).unwrap();
    let text = match declaration.read(entry.payload()) {
        None => "misfit".into(),
        Some(Decoded::Bytes(bytes)) => format!("{bytes:?}"),
        Some(Decoded::Text(text)) => utf8(text).into(),
        Some(Decoded::Json(text)) => format!("json {text}"),
        Some(Decoded::Packet(it)) => format!("{:?} of {}", it.data, it.original_bytes),
        Some(Decoded::Message(it)) => {
            let (category, text) = (utf8(it.category), utf8(it.text));
            format!("{} [{}/{}] {category}: {text}", it.level, it.pid, it.thread)
        }
        Some(Decoded::Struct(fields)) => Value::Record(fields).to_string(),
        Some(Decoded::Statement(it)) => {
            format!("[{}] {} left out: {}", it.thread, it.left_out, it.text())
        }
    };
    entry.key_number().map_or(text.clone(), |key| format!("{key}: {text}"))
}

pub fn write() -> Specimen {
    let (log, (rows, _)) = (Specimen::empty(), round());
    log.add(&vec![rows.clone(); PACKED_ROUNDS].concat());
    pack(log.dir());
    log.add(&rows);
    log
}

pub fn check(dir: &Path) {
    let (rows, texts) = round();
    let rows = vec![rows; PACKED_ROUNDS + 1].concat();
    let log = assert_rows(dir, &rows);
    assert_states(&log, &rows, 19..29, &[]);
    let mut reader = log.read(&Query::default()).unwrap();
    for text in texts.iter().cycle().take(rows.len()) {
        let Some(Item::Entry(entry)) = reader.next().unwrap() else { panic!("{text} is missing") };
        assert_eq!(describe(entry), *text);
    }
    let summary = log.summary(|_, _| ()).unwrap();
    assert_eq!(Vec::from_iter(summary.parts.iter().map(|part| part.is_packed)), [true, false]);
    assert!(summary.clean);
}
