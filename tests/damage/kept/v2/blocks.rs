//! `blocks`: a packed part of several blocks, with every codec and kind of column.

use std::path::Path;

use race_tests::pack;
use racelog::Type;
use racelog::schema::{Encoding, Shape};

use super::rows::*;
use super::shapes::{record, sample};
use super::stages::append;
use crate::specimen::{Specimen, noise};

/// Its fields are decimal, few and far apart, rising, random, and of varying lengths.
fn tick(number: u32) -> Row {
    let count = number % 4;
    let counted = |each: &[u8]| [&count.to_le_bytes()[..], &each.repeat(count as usize)].concat();
    let maybe = if count == 0 { vec![0] } else { vec![1, number as u8] };
    let fields = [
        (Shape::F64, (f64::from(10_000 + number * 7 % 50) / 100.0).to_le_bytes().into()),
        (Shape::I64, [-5, 1 << 40, 77_777_i64][number as usize % 3].to_le_bytes().into()),
        (Shape::U64, u64::from(number * number).to_le_bytes().into()),
        (Shape::U16, noise(number.into(), 2)),
        (Shape::Text, counted(b"x")),
        (Shape::List(Shape::U16.into()), counted(&[7, 1])),
        (Shape::Optional(Shape::U8.into()), maybe),
    ];
    let value = record("Tick", &fields.map(|(shape, bytes)| sample(shape, bytes, "")));
    let declared = declaration("tick", Encoding::of(value.shape).unwrap());
    Row::new(Type(3), (1000 + 10 * number).into(), value.bytes).declared(&declared)
}

fn rows() -> Vec<Row> {
    let mut rows = [steps(0..20), batch(20..30)].concat();
    rows.extend((0..300).map(tick));
    rows.extend((300..308).map(|number| tick(number).keyed([number as u8])));
    for number in 1..=8 {
        // Payloads of one size are taken for numbers. Others end with a byte that none of them has.
        rows.extend(
            (1..=8).map(|size| Row::new(Type(10 + size), 5000, vec![number; size as usize])),
        );
        let strings = (20..).zip(["text", "\0", "\0\n"]);
        rows.extend(strings.map(|(kind, it)| Row::new(Type(kind), 5001, it.repeat(number.into()))));
    }
    // Their snapshot takes more than one fragment.
    rows.extend((0..40).map(|number| Row::new(Type(30), 6000, "long").keyed([number; 1000])));
    // These fill the first block, and no block can hold the next.
    rows.extend((0..8).map(|number| Row::new(Type(31), 7000, vec![b'a' + number; 64 << 10])));
    rows.push(Row::new(Type(32), 8000, "large".repeat(220_000)));
    [rows, steps(30..40)].concat()
}

pub fn write() -> Specimen {
    let log = Specimen::new("queue-size=4MiB", |logger| append(logger, &rows()));
    pack(log.dir());
    log
}

pub fn check(dir: &Path) {
    assert_states(&assert_rows(dir, &rows()), &rows(), 19..22, &[]);
}
