//! A declaration, and a payload that is shown and converted by it. The first byte says how much of the rest is the payload.
#![no_main]

use std::time::Duration;

use racelog::Declaration;
use racelog::schema::{
    Chars, Converted, Decimal, Decoded, Readable, Record, RecordShape, Shape, ShapeId, Value,
};

#[derive(Record)]
enum Side {
    A,
    B,
}

/// Its names are short, for the fuzzer to find.
#[derive(Record)]
struct Wanted {
    a: Option<i64>,
    b: Vec<String>,
    c: Option<Side>,
    d: [Decimal<4>; 2],
}

#[derive(Clone, Copy)]
struct Fixed {
    a: i16,
    e: [char; 2],
}
racelog::record!(Fixed { a, e });

#[derive(Record)]
struct Nested {
    b: Vec<Chars<2>>,
    e: Option<Option<Wanted>>,
    f: Duration,
    g: Vec<Fixed>,
    h: Vec<u8>,
}

libfuzzer_sys::fuzz_target!(init: seed(), |input: &[u8]| {
    read(input);
});

/// Sound inputs to start from: chance alone seldom makes a nested shape and a payload that fits it.
fn seed() {
    let (b, d) = (vec!["text".into()], [Decimal(1); 2]);
    let (wanted, fixed) =
        (Wanted { a: Some(1), b, c: Some(Side::B), d }, Fixed { a: 1, e: ['e'; 2] });
    save("wanted", &wanted);
    save("fixed", &fixed);
    let (b, e, f) = (vec![Chars(*b"ab")], Some(Some(wanted)), Duration::MAX);
    save("nested", &Nested { b, e, f, g: vec![fixed], h: vec![1] });
}

fn save<T: Record>(name: &str, record: &T) {
    let (payload, declaration) = (record.to_payload(), T::declaration(name).unwrap());
    let input = [vec![payload.len().try_into().unwrap()], payload, declaration.encode()].concat();
    assert!(read(&input).is_some());
    std::fs::write(format!("{}/corpus/declaration/{name}", env!("CARGO_MANIFEST_DIR")), input)
        .unwrap();
}

fn read(input: &[u8]) -> Option<()> {
    let (&payload_bytes, rest) = input.split_first()?;
    let (payload, stored) = rest.split_at_checked(payload_bytes.into())?;
    let declaration = Declaration::decode(stored).ok()?;
    assert_eq!(Declaration::decode(&declaration.encode()).unwrap(), declaration);
    _ = Wanted::from_payload(&declaration, payload);
    match declaration.read(payload)? {
        Decoded::Statement(statement) => {
            assert_eq!(statement.fields().count(), statement.site.arguments.len());
            statement.text();
        }
        Decoded::Struct(fields) => {
            Value::Record(fields).to_string();
            let own = RecordShape { name: String::new(), fields: declaration.fields()?.into() };
            _ = declaration.convert(
                payload,
                ShapeId::Number(0),
                || Shape::Record(own.into()),
                &mut Converted::new(),
            );
        }
        _ => {}
    }
    Some(())
}
