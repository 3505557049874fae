//! Logs with entries of every kind that a search looks into, and what a model knows of them.

use std::collections::HashMap;

use racelog::schema::{Argument, CallSite, Decimal, Declaration, Encoding, Level, Message, Record};
use racelog::schema::{Shape, Site, Syntax};
use racelog::statement::register;
use racelog::{Batch, Gap, GapCause, Item, Log, Logger, Offset, Options, Query, Time, Type};

use crate::harness::{Random, Scratch};

pub const ENTRIES: u64 = 14_000;
/// Above this, a float cannot tell neighbouring integers apart.
pub const FIRST_ID: u64 = 1 << 60;
pub const LEVELS: [(Level, &str, u8); 5] = [
    (Level::DEBUG, "DEBUG", 1),
    (Level::STARTUP, "STARTUP", 2),
    (Level::WARNING, "WARNING", 4),
    (Level::ERROR, "ERROR", 5),
    (Level::SHUTDOWN, "SHUTDOWN", 2),
];
pub const VENUES: [&str; 3] = ["XNAS", "XLON", "XTKS"];

#[derive(Record)]
struct Order {
    venue: String,
    id: u64,
    price: Decimal<2>,
}

/// The same type in a later run.
#[derive(Record)]
#[repr(C)]
struct Quote {
    price: Decimal<2>,
    id: u64,
}

/// What the model knows of an entry.
#[derive(Clone, Default)]
pub struct Row {
    pub time: i64,
    pub name: &'static str,
    pub key: Option<u64>,
    pub rank: Option<u8>,
    pub shown: String,
    pub id: Option<u64>,
    pub cents: Option<i64>,
    pub venue: Option<&'static str>,
    pub batch: u64,
}

/// A log, the rows that were written to it, and what a plain reader gets.
pub struct Specimen {
    pub log: Log,
    pub rows: Vec<Row>,
    pub by_offset: HashMap<Option<Offset>, usize>,
    pub items: Vec<Result<usize, Gap>>,
}

fn append_row(logger: &Logger, random: &mut Random, row: Row, is_late: bool) -> Vec<Row> {
    let (id, cents) = (FIRST_ID + random.below(50), random.below(20_000) as i64);
    let (price, venue) =
        (format!("{}.{:02}", cents / 100, cents % 100), VENUES[random.below(3) as usize]);
    let ((level, level_name, rank), time) = (LEVELS[random.below(5) as usize], Time(row.time));
    let row = Row { id: Some(id), ..row };
    let (draft, payload, row) = match random.below(5) {
        0 => {
            let mut batch = Batch::new();
            let add = |_| {
                let (key, cents) = (random.below(6), cents + 100 * random.below(3) as i64);
                let (row, price) =
                    (Row { key: Some(key), cents: Some(cents), ..row.clone() }, Decimal(cents));
                let shown = format!("price={}.{:02}", cents / 100, cents % 100);
                if is_late {
                    batch.put_record(Type(1), key, &Quote { price, id }).unwrap();
                    return Row { name: "quote", shown: format!("{shown} id={id}"), ..row };
                }
                batch.put_record(Type(1), key, &Order { venue: venue.into(), id, price }).unwrap();
                Row {
                    name: "order",
                    venue: Some(venue),
                    shown: format!("venue=\"{venue}\" id={id} {shown}"),
                    ..row
                }
            };
            let rows = (0..1 + id % 3).map(add).collect();
            batch.set_time(time);
            logger.commit(&mut batch).unwrap();
            return rows;
        }
        1 => {
            let argument = |name: &str, shape| Argument { name: name.into(), shape };
            let site = CallSite {
                syntax: Syntax::Rust,
                format: "at {venue} order {id} is late".into(),
                arguments: vec![argument("venue", Shape::Text), argument("id", Shape::U64)],
                // New sites appear all along the log.
                ..CallSite::of_text(level, b"", b"", (row.batch / 1000) as u32)
            };
            let draft = logger.statement(register(&Site::new(site).unwrap()).unwrap()).unwrap();
            let payload = [&[7, 0, 0, 0, 4, 0, 0, 0], venue.as_bytes(), &id.to_le_bytes()].concat();
            let shown = format!("{level_name} [7] at {venue} order {id} is late");
            (
                draft,
                payload,
                Row { name: "statement", rank: Some(rank), venue: Some(venue), shown, ..row },
            )
        }
        2 => {
            let text = format!("{venue}\tis closed");
            let message =
                Message { pid: 1, thread: 2, level, category: b"", text: text.as_bytes() };
            let (payload, shown) =
                ([&message.header().unwrap(), text.as_bytes()].concat(), text.replace('\t', "\\t"));
            let shown = format!("{level_name} [1/2] {shown}");
            (
                logger.entry(Type(2)),
                payload,
                Row { name: "message", rank: Some(rank), id: None, shown, ..row },
            )
        }
        3 => {
            let shown = format!(
                r#"{{"level":"{level_name}","id":{id},"price":{price},"venue":"{venue}"}}"#
            );
            let row = Row {
                name: "json",
                rank: Some(rank),
                cents: Some(cents),
                venue: Some(venue),
                shown,
                ..row
            };
            (logger.entry(Type(3)), row.shown.clone().into(), row)
        }
        _ => {
            let (key, shown) =
                (random.below(6), format!("{venue} paid {price} {}", "and so on ".repeat(20)));
            logger
                .entry(Type(0))
                .key(key.to_string().as_bytes())
                .time(time)
                .copy(shown.as_bytes())
                .unwrap();
            return vec![Row { name: "0", key: Some(key), id: None, shown, ..row }];
        }
    };
    draft.time(time).copy(&payload).unwrap();
    vec![row]
}

/// Writes a log whose stamps mostly rise, and lets `change` do what it likes to the files.
pub fn specimen(scratch: &Scratch, name: &str, part_size: &str, change: impl FnOnce()) -> Specimen {
    let mut random = Random(name.bytes().map(u64::from).sum());
    let logger =
        Options::new().set("part-hard-limit", part_size).unwrap().open(scratch.path(name)).unwrap();
    logger.declare(Type(1), &Order::declaration("order").unwrap()).unwrap();
    logger.declare_key::<u64>(Type(1)).unwrap();
    logger.declare(Type(2), &Declaration::new("message", Encoding::Message).unwrap()).unwrap();
    logger.declare(Type(3), &Declaration::new("json", Encoding::Json).unwrap()).unwrap();
    let mut rows = Vec::new();
    for batch in 0..ENTRIES {
        if batch == ENTRIES / 2 {
            logger.declare(Type(1), &Quote::declaration("quote").unwrap()).unwrap();
        }
        if random.below(3000) == 0 || batch == ENTRIES - 5 {
            logger
                .record_gap(&Gap { entries: Some(batch + 1), ..Gap::new(GapCause::Discarded) })
                .unwrap();
        }
        let disorder = if random.below(2000) == 0 { 3000 } else { 3 };
        let time = (batch + random.below(disorder)) as i64 - disorder as i64 / 2;
        rows.extend(append_row(
            &logger,
            &mut random,
            Row { time, batch, ..Row::default() },
            batch >= ENTRIES / 2,
        ));
    }
    logger.close().unwrap();

    let read = || {
        let (mut reader, mut items) =
            (Log::open(scratch.path(name)).unwrap().read(&Query::default()).unwrap(), vec![]);
        while let Some(item) = reader.next().unwrap() {
            items.push(match item {
                Item::Entry(entry) => Ok(entry.offset()),
                Item::Gap(gap) => Err(gap),
            });
        }
        items
    };
    let by_offset: HashMap<_, _> = read().into_iter().flatten().zip(0..).collect();
    assert_eq!(by_offset.len(), rows.len());
    change();
    let items = read().into_iter().map(|item| item.map(|offset| by_offset[&offset])).collect();
    Specimen { log: Log::open(scratch.path(name)).unwrap(), rows, by_offset, items }
}
