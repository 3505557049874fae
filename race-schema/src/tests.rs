use super::*;

fn field(name: &str, shape: Shape, offset: u32, count: Option<u32>) -> Field {
    Field::new(name, shape.times(count)).at(offset)
}

fn declare(size_bytes: u32, byte_order: ByteOrder, fields: Vec<Field>) -> Result<Declaration> {
    Declaration::new("s", Encoding::Struct(Layout { size_bytes, byte_order, fields }))
}

fn values<'a>(declaration: &'a Declaration, payload: &'a [u8]) -> Fields<'a> {
    match declaration.read(payload) {
        Some(Decoded::Struct(fields)) => fields,
        other => panic!("not a struct: {other:?}"),
    }
}

/// The example in docs/format.md.
const STORED: &[u8] = b"\x05\x01s\x08\0\0\0\x01\x01\0\x0c\0\x03\x04\0\0\0\x02\0\0\0\x02xy";

fn stored() -> Declaration {
    declare(8, ByteOrder::Big, vec![field("xy", Shape::I16, 4, Some(2))]).unwrap()
}

#[test]
fn the_stored_form_never_changes() {
    let simple = |encoding| Declaration::new("n", encoding).unwrap();
    for (declaration, bytes) in [
        (simple(Encoding::Bytes), &b"\0\x01n"[..]),
        (simple(Encoding::Text), b"\x01\x01n"),
        (simple(Encoding::Json), b"\x02\x01n"),
        (
            simple(Encoding::Packet { link_type: 1, snap_bytes: 256 }),
            b"\x03\x01n\x01\0\0\0\0\x01\0\0",
        ),
        (simple(Encoding::Message), b"\x04\x01n"),
        (stored(), STORED),
    ] {
        assert_eq!(declaration.encode(), bytes);
        assert_eq!(Declaration::decode(bytes).unwrap(), declaration);
    }
}

#[test]
fn an_unknown_encoding_byte_order_or_kind_reads_as_bytes() {
    for place in [0, 7, 12] {
        let mut later = STORED.to_vec();
        later[place] = 200;
        assert_eq!(
            Declaration::decode(&later).unwrap(),
            Declaration::new("s", Encoding::Bytes).unwrap()
        );
    }
}

#[test]
fn additions_after_a_field_or_a_declaration_are_ignored() {
    let mut later = [STORED, b"unit", b"more"].concat();
    later[10] += 4;
    assert_eq!(Declaration::decode(&later).unwrap(), stored());
}

#[test]
fn a_declaration_cut_short_is_damage() {
    for length in 0..STORED.len() {
        assert_eq!(Declaration::decode(&STORED[..length]).unwrap_err().kind(), ErrorKind::Damaged);
    }
}

#[test]
fn no_changed_byte_gives_a_layout_that_reads_outside_its_payload() {
    for (place, byte) in
        (0..STORED.len()).flat_map(|place| (0..=255).map(move |byte| (place, byte)))
    {
        let mut changed = STORED.to_vec();
        changed[place] = byte;
        if let Ok(declaration) = Declaration::decode(&changed)
            && let Some(Decoded::Struct(fields)) = declaration.read(&[0; 8])
        {
            assert_eq!(fields.iter().count(), 1);
        }
    }
}

#[test]
fn bad_names_are_refused() {
    for name in ["", "42", "a\nb", "\x1b[2J", &"n".repeat(MAX_NAME_BYTES + 1)] {
        assert_eq!(
            Declaration::new(name, Encoding::Text).unwrap_err().kind(),
            ErrorKind::InvalidArgument
        );
    }
}

#[test]
fn bad_layouts_are_refused_with_the_cause() {
    let byte = |name: &str| field(name, Shape::U8, 0, None);
    for (fields, cause) in [
        (vec![], "not 0"),
        ((0..=MAX_FIELDS).map(|n| byte(&format!("f{n}"))).collect(), "not 1025"),
        (vec![byte("a"), byte("a")], "two fields"),
        (vec![byte("a\n")], "control character"),
        (vec![field("a", Shape::U32, 5, None)], "ends at byte 9"),
        (vec![field("a", Shape::U64, u32::MAX, Some(u32::MAX))], "ends at byte"),
        (vec![field("a", Shape::U8, 0, Some(0))], "at least one element"),
    ] {
        let message = declare(8, ByteOrder::Little, fields).unwrap_err().to_string();
        assert!(message.contains(cause), "{message}");
    }
}

#[test]
fn numbers_follow_the_declared_byte_order() {
    for (byte_order, expected) in [(ByteOrder::Big, -255), (ByteOrder::Little, 511)] {
        let declaration = declare(2, byte_order, vec![field("n", Shape::I16, 0, None)]).unwrap();
        assert_eq!(values(&declaration, &[0xff, 0x01]).get("n"), Some(Value::Signed(expected)));
    }
}

#[test]
fn a_message_reads_back_unless_its_category_is_cut() {
    let message =
        Message { pid: 7, thread: 8, level: Level::ERROR, category: b"net", text: b"down" };
    let payload = [&message.header().unwrap(), message.category, message.text].concat();
    let declaration = Declaration::new("log", Encoding::Message).unwrap();
    assert!(matches!(declaration.read(&payload), Some(Decoded::Message(read)) if read == message));
    assert!(declaration.read(&payload[..14]).is_none());
}

#[cfg(feature = "json")]
#[test]
fn json_keeps_what_is_not_a_number_and_checks_declarations() {
    let declaration =
        declare(12, ByteOrder::Big, vec![field("x", Shape::F32, 0, Some(3))]).unwrap();
    let payload = [f32::NAN, f32::NEG_INFINITY, 1.5].map(f32::to_be_bytes).concat();
    assert_eq!(
        to_json(&declaration, &payload).unwrap().to_string(),
        r#"{"x":["NaN","-Infinity",1.5]}"#
    );

    let text = serde_json::to_string(&declaration).unwrap();
    assert_eq!(serde_json::from_str::<Declaration>(&text).unwrap(), declaration);
    assert!(serde_json::from_str::<Declaration>(&text.replace("12", "11")).is_err());
}

#[cfg(feature = "json")]
#[test]
fn a_json_payload_gives_its_values_to_any_serializer() {
    /// Flattening goes through a serializer of serde's own, which knows nothing of serde_json.
    #[derive(serde::Serialize)]
    struct Flattened<'a> {
        #[serde(flatten)]
        payload: Decoded<'a>,
    }
    let payload = Decoded::Json(r#"{"a":[1,-2.5,null],"b":18446744073709551616}"#);
    assert_eq!(
        serde_json::to_string(&Flattened { payload }).unwrap(),
        r#"{"a":[1,-2.5,null],"b":"18446744073709551616"}"#
    );
}

#[cfg(feature = "json")]
#[test]
fn no_number_in_a_json_payload_is_rounded() {
    let declaration = Declaration::new("own", Encoding::Json).unwrap();
    let value = |text: &str| to_json(&declaration, text.as_bytes());
    for wide in [
        "18446744073709551616",
        "-9223372036854775809",
        "9007199254740993.0",
        "0.10000000000000000001",
        "1e999",
        "1E-999",
    ] {
        let text = format!(r#"{{"\"{wide}":[{wide},true,{wide}]}}"#);
        let expected = serde_json::json!({ format!("\"{wide}"): [wide, true, wide] });
        let serialized = serde_json::to_string(&declaration.read(text.as_bytes())).unwrap();
        assert_eq!(serialized, expected.to_string());
        assert_eq!(value(&text), Some(expected));
    }
    for float in ["-0.0", "1.50", "1E+22", "0.10000000000000001", "5e-324", "212.91890726713459"] {
        assert_eq!(value(float).unwrap().as_f64(), float.parse().ok(), "{float}");
    }
    assert_eq!(value("18446744073709551615").unwrap().as_u64(), Some(u64::MAX));
    assert_eq!(value("{18446744073709551616:1}"), None);
}
