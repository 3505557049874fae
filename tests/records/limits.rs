//! Declarations and payloads that are past a limit, or made to do harm.

use racelog::schema::{
    ByteOrder, Encoding, Enumeration, Field, Layout, RecordShape, Shape, Variant,
};
use racelog::schema::{Converted, ShapeId};
use racelog::schema::{Decoded, MAX_DEPTH, MAX_FIELDS, MAX_SHAPES, Readable, Record, Value};
use racelog::{Declaration, ErrorKind, Result};

use crate::values::{Everything, everything};

fn record(shapes: impl IntoIterator<Item = Shape>) -> Shape {
    let fields = shapes.into_iter().zip(0..).map(|(shape, n)| Field::new(format!("f{n}"), shape));
    Shape::Record(RecordShape { name: String::new(), fields: fields.collect() }.into())
}

fn declare(shape: Shape) -> Result<Declaration> {
    Declaration::new("t", Encoding::of(record([shape])).unwrap())
}

fn lists(depth: usize) -> Shape {
    (0..depth).fold(Shape::U8, |inner, _| Shape::List(inner.into()))
}

fn enumeration(number: Shape, variants: &[(&str, i64)]) -> Shape {
    let variants = variants.iter().map(|&(name, number)| Variant { name: name.into(), number });
    Shape::Enum(Enumeration::new(number, variants.collect()).into())
}

/// One field, and so many more within it.
fn shapes(count: usize) -> Shape {
    let bytes = vec![Shape::U8; count];
    record(bytes.chunks(MAX_FIELDS).map(|chunk| match chunk {
        [only] => only.clone(),
        [_, rest @ ..] => record(rest.to_vec()),
        [] => unreachable!(),
    }))
}

#[test]
fn a_declaration_at_the_limits_is_stored_and_read_back() {
    for shape in [lists(MAX_DEPTH - 1), shapes(MAX_SHAPES - 1)] {
        let declaration = declare(shape).unwrap();
        assert_eq!(Declaration::decode(&declaration.encode()).unwrap(), declaration);
    }
}

#[test]
fn a_bad_shape_is_refused_with_the_cause() {
    let fields = vec![Field::new("s", Shape::Text)];
    let varying = Layout { size_bytes: 8, byte_order: ByteOrder::Little, fields };
    let union = |shape: Shape, count| {
        let fields = record(vec![shape; count]).fields().unwrap().into();
        Shape::Struct(Layout { size_bytes: 1, byte_order: ByteOrder::Little, fields }.into())
    };
    declare(union(union(Shape::U8, 512), 2)).unwrap();
    for (shape, cause) in [
        (union(union(Shape::U8, 512), 3), "more than 1024 times over"),
        (lists(MAX_DEPTH), "more than 16 deep"),
        (shapes(MAX_SHAPES), "over 16384 fields"),
        (Shape::List(record([]).into()), "1 to 1024 fields"),
        (Shape::List(Shape::Array(Shape::U8.into(), 0).into()), "at least one element"),
        (Shape::Struct(varying.into()), r#"field "s": a field of a struct needs a fixed size"#),
        (Shape::Decimal { units: Shape::F64.into(), scale: 2 }, "not in f64"),
        (Shape::Decimal { units: Shape::I64.into(), scale: 39 }, "at most 38 digits"),
        (enumeration(Shape::Text, &[]), "cannot be stored as text"),
        (enumeration(Shape::U8, &[("a", 0), ("a", 1)]), "two variants"),
        (enumeration(Shape::U8, &[("a", 256)]), "which is no u8"),
    ] {
        let message = declare(shape).unwrap_err().to_string();
        assert!(message.contains(cause), "{message}");
    }
}

#[test]
fn a_hostile_declaration_is_refused_before_the_rest_of_it_is_read() {
    let head = b"\x07\x01t\x1b\0\x01\0\x01f";
    // Without the limits, each would be taken for one that is cut short, or would overflow the stack.
    for tail in [vec![25; 1 << 20], b"\x1b\0\xff\xff".into(), b"\x16\x06\xff\xff".into()] {
        let error = Declaration::decode(&[head, &tail[..]].concat()).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Damaged);
        assert!(error.to_string().ends_with("too deep or too large"), "{error}");
    }
}

#[test]
fn a_count_of_billions_in_a_short_payload_is_a_misfit() {
    let huge = |shape: Shape| Shape::Array(shape.into(), u32::MAX);
    for element in [Shape::U64, Shape::Text, record([Shape::U8]), huge(huge(huge(Shape::U8)))] {
        assert!(declare(Shape::List(element.into())).unwrap().read(&[0xff; 64]).is_none());
    }
}

#[test]
fn a_number_without_a_name_is_kept_while_the_old_variants_keep_theirs() {
    let stored = declare(enumeration(Shape::U8, &[("a", 1), ("b", 2)])).unwrap();
    let convert = |id, number, variants: &[_], value| {
        let (wanted, mut out) = (record([enumeration(number, variants)]), Converted::new());
        stored.convert(&[value], ShapeId::Number(id), || wanted, &mut out).ok().map(|()| out[1])
    };
    let grown = [("a", 1), ("b", 2), ("c", 4)];
    assert_eq!([3, 4].map(|value| convert(0, Shape::U16, &grown, value)), [Some(3), None]);
    assert_eq!(convert(1, Shape::I8, &grown, 3), None);
    assert_eq!(convert(2, Shape::U8, &[("a", 2), ("b", 1)], 3), None);
    assert_eq!([2, 3].map(|value| convert(3, Shape::U8, &[("a", 1)], value)), [None; 2]);
}

/// The example in docs/format.md.
#[test]
fn the_stored_form_of_a_record_never_changes() {
    #[derive(Record)]
    #[repr(u8)]
    enum Side {
        B = 1,
    }
    #[derive(Record)]
    struct R {
        s: Side,
        p: Vec<racelog::schema::Decimal<2, i16>>,
    }
    let declaration = R::declaration("r").unwrap().with_key(Some(racelog::schema::KeyShape::U64));
    let stored = b"\x07\x01r\x1b\x01R\x02\0\x01s\x16\x06\x01\0\x01B\x01\0\0\0\0\0\0\0\x01p\x19\x17\x03\x02\x01\x09";
    assert_eq!(
        (&declaration.encode()[..], Declaration::decode(stored).unwrap()),
        (&stored[..], declaration)
    );
    let payload = R { s: Side::B, p: vec![racelog::schema::Decimal(950)] }.to_payload();
    assert_eq!(payload, b"\x01\x01\0\0\0\xb6\x03");
}

#[test]
fn no_changed_byte_of_a_declaration_or_a_payload_makes_a_reader_panic() {
    let mut dice = fastrand::Rng::with_seed(1);
    let sound = [Everything::declaration("all").unwrap().encode(), everything().to_payload()];
    let (mut shown, mut read) = (0, 0);
    for _ in 0..20_000 {
        let mut changed = sound.clone();
        for _ in 0..dice.usize(1..4) {
            let bytes = &mut changed[dice.usize(..2)];
            let place = dice.usize(..bytes.len());
            bytes[place] = if dice.bool() { dice.u8(..) } else { dice.u8(..30) };
        }
        let Ok(declaration) = Declaration::decode(&changed[0]) else { continue };
        if let Some(Decoded::Struct(fields)) = declaration.read(&changed[1]) {
            shown += usize::from(Value::Record(fields).to_string().ends_with('}'));
        }
        read += usize::from(Everything::from_payload(&declaration, &changed[1]).is_ok());
    }
    assert!(shown > 1000 && read > 1000, "{shown} were shown and {read} read");
}
