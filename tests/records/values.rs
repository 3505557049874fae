//! Each type that has a shape: as a payload, and as an argument.

use std::collections::VecDeque;
use std::fmt;
use std::time::{Duration, SystemTime};

use race_tests::options;
use racelog::schema::{Chars, Decimal, Decoded, Readable, Record, Shape, Value};
use racelog::{Item, Log, Logger, Query, Time, info};

use crate::{ORDER, each_live};

#[derive(Record, Debug, PartialEq)]
pub enum Side {
    Buy,
    Sell,
}

impl fmt::Display for Side {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("its own way")
    }
}

#[derive(Record, Debug, PartialEq)]
pub struct Fill {
    side: Side,
    price: Decimal<4>,
    lots: Option<Option<u16>>,
}

#[derive(Record, Debug, PartialEq)]
pub struct Id(u64);

#[derive(Record, Debug, PartialEq)]
pub struct Everything {
    id: Id,
    r#type: char,
    open: bool,
    wide: i128,
    ratio: f32,
    venue: String,
    symbol: Chars<4>,
    raw: Vec<u8>,
    fills: Vec<Fill>,
    best: Option<Box<Fill>>,
    grid: [[i8; 2]; 2],
    recent: VecDeque<usize>,
    nothing: [u32; 0],
    at: Time,
    since: SystemTime,
    took: Duration,
    #[record(skip)]
    cache: Option<*const u8>,
}

fn fills() -> Vec<Fill> {
    let fill = |side, units, lots| Fill { side, price: Decimal(units), lots };
    vec![
        fill(Side::Buy, 1_012_500, None),
        fill(Side::Sell, -5, Some(None)),
        fill(Side::Buy, 0, Some(Some(3))),
    ]
}

pub fn everything() -> Everything {
    let mut recent = VecDeque::from([2]);
    recent.push_front(1);
    Everything {
        id: Id(u64::MAX),
        r#type: 'é',
        open: true,
        wide: i128::MIN,
        ratio: 0.1,
        venue: "a \"b\"".into(),
        symbol: Chars(*b"GO\0\0"),
        raw: vec![0, 255],
        fills: fills(),
        best: None,
        grid: [[1, -2], [3, 4]],
        recent,
        nothing: [],
        at: Time(1),
        since: SystemTime::UNIX_EPOCH - Duration::from_secs(1),
        took: Duration::from_millis(3),
        cache: None,
    }
}

#[test]
fn a_record_is_shown_by_name_and_reads_back() {
    let (declaration, payload) =
        (Everything::declaration("all").unwrap(), everything().to_payload());
    let Some(Decoded::Struct(fields)) = declaration.read(&payload) else { panic!("it fits") };
    assert_eq!(
        Value::Record(fields).to_string(),
        "{id=18446744073709551615 type='é' open=true wide=-170141183460469231731687303715884105728 ratio=0.1 \
         venue=\"a \\\"b\\\"\" symbol=\"GO\" raw=00ff fills=[{side=Buy price=101.2500 lots=null},\
         {side=Sell price=-0.0005 lots=[null]},{side=Buy price=0.0000 lots=[3]}] best=null grid=[[1,-2],[3,4]] \
         recent=[1,2] nothing=[] at=1970-01-01T00:00:00.000000001Z since=1969-12-31T23:59:59.000000000Z took=3000000ns}"
    );
    assert_eq!(Everything::from_payload(&declaration, &payload).unwrap(), everything());
    assert!((0..payload.len()).all(|length| declaration.read(&payload[..length]).is_none()));
    assert!(declaration.read(&[&payload[..], &[0]].concat()).is_none());
}

#[test]
fn a_record_of_any_size_is_appended_and_one_that_borrows_is_read_into_one_that_owns() {
    #[derive(Record)]
    struct Borrowed<'a, T> {
        text: &'a str,
        numbers: &'a [T],
    }
    #[derive(Record)]
    struct Owned {
        text: String,
        numbers: Vec<u32>,
    }
    let dir = tempfile::tempdir().unwrap();
    let logger = options("queue-size=64KiB").open(&dir).unwrap();
    logger.declare(ORDER, &Borrowed::<u16>::declaration("order").unwrap()).unwrap();
    let (text, sizes) = ("x".repeat(1 << 20), [0, 244, 245, 5000, 1 << 20]);
    for size in sizes {
        logger
            .put_record(ORDER, size, &Borrowed { text: &text[..size], numbers: &[1_u16, 2] })
            .unwrap();
    }
    assert_eq!(logger.counters().refused, 0);
    let large = Borrowed { text: &text, numbers: &[0_u16] };
    large.append(logger.entry(ORDER).no_wait()).unwrap_err();
    assert_eq!(logger.counters().refused, 1);
    logger.close().unwrap();
    let read = each_live(&dir, |entry| entry.read::<Owned>().unwrap());
    assert_eq!(Vec::from_iter(read.iter().map(|it| it.text.len())), sizes);
    assert!(read.iter().all(|it| text.starts_with(&it.text) && it.numbers == [1, 2]));
}

#[test]
fn a_statement_records_such_values_whole_and_reads_as_format_writes_them() {
    let dir = tempfile::tempdir().unwrap();
    let (logger, fills, side) = (Logger::open(&dir).unwrap(), fills(), Side::Sell);
    let mut expected = Vec::new();
    macro_rules! say {
        ($($format:tt)+) => {
            info!(logger, $($format)+);
            expected.push(format!($($format)+));
        };
    }
    say!("{fills:?} {side:8?}|");
    say!("{fills:#?}");
    say!("{:+09x?} {:>12} {:?}", fills[2], fills[1].price, [Some("a\n"), None]);
    say!("{:#.1?} {:?}", [vec![0.25], vec![]], Some(vec![1_u8]));
    say!("{side}");
    logger.close().unwrap();

    let (mut reader, mut formatted) =
        (Log::open(&dir).unwrap().read(&Query::default()).unwrap(), Vec::new());
    for text in expected {
        let Some(Item::Entry(entry)) = reader.next().unwrap() else { panic!("{text} is missing") };
        let statement = entry.statement().unwrap();
        assert_eq!(statement.text(), text);
        formatted.push(statement.site.arguments.iter().any(|it| it.shape == Shape::Formatted));
    }
    assert_eq!(formatted, [false, false, false, false, true]);
}
