//! A declaration, and a payload read by it. The same input serves as both.
#![no_main]

use racelog::Declaration;
use racelog::schema::{Decoded, Encoding, Value};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Ok(declaration) = Declaration::decode(input) else { return };
    assert_eq!(Declaration::decode(&declaration.encode()).unwrap(), declaration);

    let size_bytes = match declaration.encoding() {
        Encoding::Struct(layout) => layout.size_bytes.min(4096) as usize,
        _ => input.len(),
    };
    let payload: Vec<u8> = input.iter().rev().cycle().take(size_bytes).copied().collect();
    if let Some(Decoded::Statement(statement)) = declaration.read(&payload) {
        assert_eq!(statement.fields().count(), statement.site.arguments.len());
    }
    if let Some(Decoded::Struct(fields)) = declaration.read(&payload) {
        for (field, value) in fields.iter() {
            if let Value::Array(array) = value {
                assert_eq!(Some(array.iter().fold(0, |count, _| count + 1)), field.count);
            }
        }
    }
});
