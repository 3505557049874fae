//! A value of each shape: its bytes, and how it reads.

use racelog::schema::{ByteOrder, CountKind, Enumeration, Field, Layout, RecordShape};
use racelog::schema::{Shape, TickUnit, Variant};

#[derive(Clone)]
pub struct Sample {
    pub shape: Shape,
    pub bytes: Vec<u8>,
    pub text: String,
}

pub fn sample(shape: Shape, bytes: impl Into<Vec<u8>>, text: &str) -> Sample {
    Sample { shape, bytes: bytes.into(), text: text.into() }
}

fn numbers<const N: usize>(order: ByteOrder, mut all: [Sample; N]) -> Vec<Sample> {
    all.iter_mut().filter(|_| order == ByteOrder::Big).for_each(|it| it.bytes.reverse());
    all.into()
}

/// Those that a struct of encoding 5 can have.
pub fn flat(order: ByteOrder) -> Vec<Sample> {
    let plain = [
        sample(Shape::Bool, [2], "true"),
        sample(Shape::I8, (-8_i8).to_le_bytes(), "-8"),
        sample(Shape::I16, (-1600_i16).to_le_bytes(), "-1600"),
        sample(Shape::I32, (-320_000_i32).to_le_bytes(), "-320000"),
        sample(Shape::I64, (-6_400_000_000_i64).to_le_bytes(), "-6400000000"),
        sample(Shape::U8, [200], "200"),
        sample(Shape::U16, 60_000_u16.to_le_bytes(), "60000"),
        sample(Shape::U32, 4_000_000_000_u32.to_le_bytes(), "4000000000"),
        sample(Shape::U64, (u64::MAX - 1).to_le_bytes(), "18446744073709551614"),
        sample(Shape::F32, 0.25_f32.to_le_bytes(), "0.25"),
        sample(Shape::F64, (-101.5_f64).to_le_bytes(), "-101.5"),
        sample(Shape::Char, *b"c", r#""c""#),
    ];
    let pair = if order == ByteOrder::Big { [0, 1, 2, 0] } else { [1, 0, 0, 2] };
    let arrays = vec![
        sample(Shape::I16.times(Some(2)), pair, "[1,512]"),
        sample(Shape::Char.times(Some(4)), *b"ab\0d", r#""ab""#),
    ];
    [numbers(order, plain), arrays].concat()
}

/// All that have a fixed size.
pub fn fixed(order: ByteOrder) -> Vec<Sample> {
    let unit = |count, numerator, denominator| TickUnit { count, numerator, denominator };
    let variant = |(name, number): (&str, i64)| Variant { name: name.into(), number };
    let sides = [("sell", -1), ("buy", 1), ("bid", 1)].map(variant);
    let side = Shape::Enum(Enumeration::new(Shape::I16, sides.into()).into());
    let decimal = |units: Shape, scale| Shape::Decimal { units: units.into(), scale };
    let [millis, minutes, seconds] =
        [unit(CountKind::I64, 1, 1000), unit(CountKind::F64, 60, 1), unit(CountKind::I128, 1, 1)];
    let wide = [
        sample(Shape::I128, (-1_i128 << 64).to_le_bytes(), "-18446744073709551616"),
        sample(Shape::U128, (1_u128 << 65).to_le_bytes(), "36893488147419103232"),
        sample(Shape::CodePoint, 0x20AC_u32.to_le_bytes(), "'€'"),
        sample(Shape::Address, 0x7F00_1000_u64.to_le_bytes(), "0x7f001000"),
        sample(Shape::Duration(millis), 42_i64.to_le_bytes(), "42000000ns"),
        sample(Shape::Duration(minutes), 0.5_f64.to_le_bytes(), "30000000000ns"),
        sample(Shape::Time(seconds), 86_400_i128.to_le_bytes(), "1970-01-02T00:00:00.000000000Z"),
        sample(side.clone(), 1_i16.to_le_bytes(), "buy"),
        sample(side, 7_i16.to_le_bytes(), "7"),
        sample(decimal(Shape::I32, 2), (-950_i32).to_le_bytes(), "-9.50"),
        sample(decimal(Shape::I128, 20), 5_i128.to_le_bytes(), "0.00000000000000000005"),
    ];
    // A record takes the byte order of the struct around it, and a struct has its own.
    let inner = record("Inner", &flat(order)[2..4]);
    let twice = format!("[{0},{0}]", inner.text);
    let nested = vec![
        sample(inner.shape.times(Some(2)), inner.bytes.repeat(2), &twice),
        structure(ByteOrder::Little, &flat(ByteOrder::Little)[6..8]),
    ];
    [flat(order), numbers(order, wide), nested].concat()
}

pub fn all() -> Vec<Sample> {
    let varying = vec![
        sample(Shape::Text, *b"\x04\0\0\0XNAS", r#""XNAS""#),
        sample(Shape::Bytes, *b"\x02\0\0\0\x00\xff", "00ff"),
        sample(Shape::Formatted, *b"\x03\0\0\0::1", r#""::1""#),
        sample(Shape::Optional(Shape::U8.into()), [0], "null"),
        sample(Shape::Optional(Shape::U8.into()), [1, 9], "9"),
        sample(Shape::List(Shape::U16.into()), [2, 0, 0, 0, 3, 0, 4, 0], "[3,4]"),
    ];
    [fixed(ByteOrder::Little), varying].concat()
}

/// Lays the fields out, with `padding` before each.
fn join(values: &[Sample], padding: &[u8]) -> (Vec<Field>, Vec<u8>, String) {
    let (mut fields, mut bytes, mut texts) = (Vec::new(), Vec::new(), Vec::new());
    for (index, value) in values.iter().enumerate() {
        bytes.extend(padding);
        fields.push(Field::new(format!("f{index}"), value.shape.clone()).at(bytes.len() as u32));
        bytes.extend(&value.bytes);
        texts.push(format!("f{index}={}", value.text));
    }
    (fields, bytes, format!("{{{}}}", texts.join(" ")))
}

pub fn record(name: &str, values: &[Sample]) -> Sample {
    let (fields, bytes, text) = join(values, &[]);
    let fields = fields.into_iter().map(|field| field.at(0)).collect();
    Sample { shape: Shape::Record(RecordShape { name: name.into(), fields }.into()), bytes, text }
}

pub fn structure(byte_order: ByteOrder, values: &[Sample]) -> Sample {
    let (fields, bytes, text) = join(values, &[0xAA]);
    let layout = Layout { size_bytes: bytes.len() as u32, byte_order, fields };
    Sample { shape: Shape::Struct(layout.into()), bytes, text }
}
