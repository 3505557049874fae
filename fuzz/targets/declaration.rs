//! A declaration, and a payload that is shown and converted by it. The first byte says how much of the rest is the payload.
#![no_main]

use racelog::Declaration;
use racelog::schema::{Converted, Decimal, Decoded, Readable, Record, RecordShape, Shape, ShapeId, Value};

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

libfuzzer_sys::fuzz_target!(|input: &[u8]| _ = read(input));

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
            _ = declaration.convert(payload, ShapeId::Number(0), || Shape::Record(own.into()), &mut Converted::new());
        }
        _ => {}
    }
    Some(())
}
