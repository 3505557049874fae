//! Every filter, alone and together, forwards and reversed, in one log and in several, against a plain model.

use std::collections::HashMap;
use std::fs;

use racelog::schema::{Argument, CallSite, Decimal, Declaration, Encoding, Level, Message, Record};
use racelog::schema::{Shape, Site, Syntax};
use racelog::search::Search;
use racelog::statement::register;
use racelog::{Batch, Gap, GapCause, Item, Log, Logger, Offset, Options, Query, Time, Type};

use crate::harness::{Random, Scratch, eventually};

const ENTRIES: u64 = 14_000;
/// Above this, a float cannot tell neighbouring integers apart.
const FIRST_ID: u64 = 1 << 60;
const LEVELS: [(Level, &str, u8); 5] = [
    (Level::DEBUG, "DEBUG", 1),
    (Level::STARTUP, "STARTUP", 2),
    (Level::WARNING, "WARNING", 4),
    (Level::ERROR, "ERROR", 5),
    (Level::SHUTDOWN, "SHUTDOWN", 2),
];
const VENUES: [&str; 3] = ["XNAS", "XLON", "XTKS"];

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
struct Row {
    time: i64,
    name: &'static str,
    key: Option<u64>,
    rank: Option<u8>,
    shown: String,
    id: Option<u64>,
    cents: Option<i64>,
    venue: Option<&'static str>,
    batch: u64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Found {
    Entry(usize, usize),
    Gap(usize, Gap),
}

/// A log, the rows that were written to it, and what a plain reader gets.
struct Specimen {
    log: Log,
    rows: Vec<Row>,
    by_offset: HashMap<Option<Offset>, usize>,
    items: Vec<Result<usize, Gap>>,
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
fn specimen(scratch: &Scratch, name: &str, part_size: &str, change: impl FnOnce()) -> Specimen {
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

type Test = Box<dyn Fn(&Row) -> bool>;

/// A search, and the same as tests of a row.
fn draw(random: &mut Random) -> (Search, Vec<Test>) {
    let (mut search, mut tests) = (Search::default(), Vec::<Test>::new());
    for _ in 0..random.below(4) {
        let (number, venue) = (random.below(50), VENUES[random.below(3) as usize]);
        let (sign, holds): (_, fn(i128, i128) -> bool) = match random.below(6) {
            0 => ("=", |a, b| a == b),
            1 => ("!=", |a, b| a != b),
            2 => ("<", |a, b| a < b),
            3 => ("<=", |a, b| a <= b),
            4 => (">", |a, b| a > b),
            _ => (">=", |a, b| a >= b),
        };
        // Conditions need their fields to be among the types.
        tests.push(match random.below(8) {
            0 if search.types.is_empty() => {
                let names =
                    ["order", ["quote", "statement", "message", "json", "0"][number as usize % 5]];
                search.types = names.map(|name| name.parse().unwrap()).into();
                Box::new(move |row| names.contains(&row.name))
            }
            1 if search.keys.is_empty() => {
                let keys = [number % 6, number / 9];
                search.keys = keys.map(|key| key.to_string().into()).into();
                Box::new(move |row| row.key.is_some_and(|key| keys.contains(&key)))
            }
            2 if search.level.is_none() => {
                let (level, _, rank) = LEVELS[number as usize % 5];
                search.level = Some(level);
                Box::new(move |row| row.rank >= Some(rank))
            }
            3 if search.grep.is_none() => {
                let words = [venue, "NAS\\tis", "76 is late", "ERROR [", "price=19", "nowhere"]
                    [number as usize % 6];
                search.grep = Some(regex::escape(words));
                Box::new(move |row| row.shown.contains(words))
            }
            4 if search.since.is_none() => {
                let (since, until) =
                    (number as i64 * 250, (number * 250 + random.below(ENTRIES)) as i64);
                (search.since, search.until) = (Some(Time(since)), Some(Time(until)));
                Box::new(move |row| (since..=until).contains(&row.time))
            }
            5 => {
                search.conditions.push(format!("id{sign}{}", FIRST_ID + number));
                Box::new(move |row| {
                    row.id.is_some_and(|id| holds(id.into(), (FIRST_ID + number).into()))
                })
            }
            6 => {
                search.conditions.push(format!(
                    "price {sign} {}.{}",
                    number * 4,
                    number % 10 * 125
                ));
                let limit = format!("{}{:0<4}", number * 4, number % 10 * 125).parse().unwrap();
                Box::new(move |row| {
                    row.cents.is_some_and(|cents| holds(i128::from(cents) * 100, limit))
                })
            }
            _ => {
                search.conditions.push(format!("venue{sign}{venue}"));
                Box::new(move |row| row.venue.is_some_and(|it| holds(it.cmp(venue) as i128, 0)))
            }
        });
    }
    search.last =
        [None, None, Some(random.below(20)), Some(random.below(ENTRIES))][random.below(4) as usize];
    search.threads = Some(random.below(3) as usize * 3);
    (search, tests)
}

/// Takes the earliest of the logs' next entries, again and again.
fn expected(specimens: &[&Specimen], search: &Search, tests: &[Test]) -> Vec<Found> {
    let passes = |row: &Row| tests.iter().all(|test| test(row));
    let wanted = |it: &Specimen| {
        Vec::from_iter(
            it.items
                .iter()
                .rev()
                .copied()
                .filter(|item| item.ok().is_none_or(|row| passes(&it.rows[row]))),
        )
    };
    let (mut left, mut all): (Vec<_>, _) =
        (specimens.iter().map(|it| wanted(it)).collect(), Vec::new());
    while let Some((_, log)) = (0..left.len())
        .filter_map(|log| {
            Some((left[log].last()?.ok().map(|row| specimens[log].rows[row].time), log))
        })
        .min()
    {
        all.push(
            left[log]
                .pop()
                .unwrap()
                .map_or_else(|gap| Found::Gap(log, gap), |row| Found::Entry(log, row)),
        );
    }
    let batch_of = |found: &Found| match *found {
        Found::Entry(log, row) => Some((log, specimens[log].rows[row].batch)),
        Found::Gap(..) => None,
    };
    let first = match search.last {
        Some(0) => return Vec::new(),
        last => last.and_then(|last| all.iter().rev().filter_map(batch_of).nth(last as usize - 1)),
    };
    all.split_off(
        first.and_then(|_| all.iter().position(|found| batch_of(found) == first)).unwrap_or(0),
    )
}

fn found(specimens: &[&Specimen], search: &Search) -> Vec<Found> {
    let mut matches =
        search.run(&Vec::from_iter(specimens.iter().map(|it| it.log.clone()))).unwrap();
    let (mut all, mut batch) = (Vec::new(), None);
    while let Some((log, item)) = matches.next().unwrap() {
        all.push(match item {
            Item::Entry(entry) => {
                let number = specimens[log].by_offset[&entry.offset()];
                let row = &specimens[log].rows[number];
                assert_eq!(entry.declaration().map_or("0", Declaration::name), row.name);
                assert_eq!(batch, (!entry.begins_batch()).then_some((log, row.batch)));
                batch = (!entry.ends_batch()).then_some((log, row.batch));
                Found::Entry(log, number)
            }
            Item::Gap(gap) => Found::Gap(log, gap),
        });
    }
    assert_eq!(batch, None);
    if search.reverse {
        all.reverse();
    }
    all
}

#[test]
fn searches_equal_the_model() {
    let scratch = Scratch::new();
    let specimens = [
        specimen(&scratch, "one part", "512MiB", || {}),
        specimen(&scratch, "many parts", "100KiB", || {}),
        specimen(&scratch, "no index", "512MiB", || {
            fs::remove_file(scratch.path("no index").join(race_logfile::INDEX_NAME)).unwrap()
        }),
        specimen(&scratch, "packed", "900KiB", || _ = scratch.run("pack packed").says(0, "")),
        specimen(&scratch, "expired", "300KiB", || {
            let mut options = Options::new();
            let _logger =
                options.set("retain-size", "1MiB").unwrap().open(scratch.path("expired")).unwrap();
            eventually(|| Log::open(scratch.path("expired")).unwrap().has_expired_parts());
        }),
        specimen(&scratch, "damaged", "900KiB", || {
            // Both lie across the ends of the index's blocks.
            fs::remove_file(scratch.path("damaged/race_000002.log")).unwrap();
            let mut part = fs::read(scratch.path("damaged/race_000001.log")).unwrap();
            let place = part.len() - 400_000;
            part[place..].fill(0xff);
            fs::write(scratch.path("damaged/race_000001.log"), part).unwrap();
        }),
    ];
    let cases = std::env::var("RACE_SEARCHES").map_or(100, |cases| cases.parse().unwrap());
    let mut has_entries = 0;
    for case in 0..cases {
        let mut random = Random(case);
        let chosen = Vec::from_iter(
            (0..[1, 1, 2, 3][case as usize % 4])
                .map(|_| &specimens[random.below(specimens.len() as u64) as usize]),
        );
        let (search, tests) = draw(&mut random);
        let split = |all: Vec<Found>| -> (Vec<_>, Vec<_>) {
            all.into_iter().partition(|it| matches!(it, Found::Entry(..)))
        };
        let all = expected(&chosen, &search, &tests);
        let (entries, gaps) = split(all.clone());
        has_entries += u64::from(!entries.is_empty());
        for reverse in [false, true] {
            let got = found(&chosen, &Search { reverse, ..search.clone() });
            let (got_entries, got_gaps) = split(got.clone());
            assert!(
                got_entries == entries,
                "case {case}, {reverse}: {} for {}",
                got_entries.len(),
                entries.len()
            );
            // The index may show that damage lies outside a window. A merge meets a gap as soon as its log does.
            if search.since.is_none() {
                assert!(
                    gaps.iter().all(|gap| got_gaps.contains(gap)),
                    "case {case}, {reverse}: {got_gaps:?} for {gaps:?}"
                );
                assert!(
                    chosen.len() > 1 || got == all,
                    "case {case}, {reverse}: {got_gaps:?} for {gaps:?}"
                );
            }
        }
    }
    assert!(has_entries > cases / 2);
}
