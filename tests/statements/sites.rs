//! A part declares what it holds, and no more.

use std::path::Path;

use race_logfile::{Directory, RawItem, Survey, part_name};
use race_tests::options;
use racelog::schema::{Argument, ByteOrder, CallSite, Encoding, Field, Layout};
use racelog::schema::{Level, Shape, Site};
use racelog::statement::{RegisteredSite, register};
use racelog::{Declaration, Item, Log, Logger, Query, Type};

use crate::texts;

fn site(number: u32) -> &'static RegisteredSite {
    let file = format!("src/engine/module_{}.rs", number / 50);
    let site = CallSite {
        function: b"handle_request".into(),
        format: format!("step {number}: order {{id}} took {{micros}} us").into(),
        arguments: ["id", "micros"]
            .map(|name| Argument { name: name.into(), shape: Shape::U64 })
            .into(),
        ..CallSite::of_text(Level::INFO, b"engine", file.as_bytes(), number % 50)
    };
    register(&Site::new(site).unwrap()).unwrap()
}

fn say(logger: &Logger, site: &RegisteredSite, id: u64) {
    let pieces: [&[u8]; 3] = [&logger.thread_id().to_le_bytes(), &id.to_le_bytes(), &[0; 8]];
    logger.statement(site).unwrap().gather(&pieces).unwrap();
}

/// The share of all the log's files that the application's entries take.
fn share_of_entries(dir: &Path) -> f64 {
    let (mut reader, mut bytes) =
        (Survey::open(Directory::on_disk(dir).unwrap()).unwrap().reader(), 0);
    while let Some(RawItem::Entry(_, entry)) = reader.next().unwrap() {
        bytes += u64::from(if entry.header.kind.is_own() { 0 } else { entry.header.size_bytes() });
    }
    let files = dir.read_dir().unwrap().map(|file| file.unwrap().metadata().unwrap().len());
    bytes as f64 / files.sum::<u64>() as f64
}

/// Each run has 50 sites that only it uses, once, and says most from 20 others.
#[test]
fn five_thousand_sites_and_a_hundred_restarts_leave_a_log_that_is_nearly_all_entries() {
    const BUSY_STATEMENTS: u64 = 20_000;
    let (dir, sites) = (tempfile::tempdir().unwrap(), Vec::from_iter((0..5000).map(site)));
    for own in sites.chunks(50) {
        let logger = options("part-soft-limit=256K queue-size=256K").open(&dir).unwrap();
        own.iter().for_each(|site| say(&logger, site, 0));
        (0..BUSY_STATEMENTS).for_each(|id| say(&logger, sites[id as usize % 20], id));
        logger.close().unwrap();
    }
    let share = share_of_entries(dir.path());
    println!("entries are {:.1}% of the log", 100.0 * share);
    assert!(share >= 0.95);
    assert_eq!(crate::each(&dir, |_| ()).len() as u64, 100 * (50 + BUSY_STATEMENTS));
}

#[test]
fn each_part_alone_renders_all_that_it_holds() {
    let (sites, mut dice) = (Vec::from_iter((0..300).map(site)), fastrand::Rng::with_seed(1));
    let picks: Vec<_> = (0..3000).map(|_| dice.usize(..300) >> dice.u8(..8)).collect();
    let dir = crate::recorded("part-hard-limit=8K queue-size=16K", |logger| {
        (0..).zip(&picks).for_each(|(id, &pick)| say(logger, sites[pick], id));
    });
    let mut found = Vec::new();
    for name in (1..=Log::open(&dir).unwrap().end().part).map(part_name) {
        let alone = tempfile::tempdir().unwrap();
        assert!(
            std::fs::copy(dir.path().join(&name), alone.path().join(&name)).unwrap() <= 8 << 10
        );
        let mut reader = Log::open(&alone).unwrap().read(&Query::default()).unwrap();
        while let Some(item) = reader.next().unwrap() {
            if let Item::Entry(entry) = item {
                found.push(entry.statement().unwrap().text());
            }
        }
    }
    let said = picks.iter().zip(0..).map(|(pick, id)| format!("step {pick}: order {id} took 0 us"));
    assert_eq!(found, said.collect::<Vec<_>>());
    assert_eq!(found, texts(&dir));
}

fn wide_struct(name: &str) -> Declaration {
    let field = |offset| Field::new(format!("field_{offset}"), Shape::U8).at(offset);
    let layout = Layout {
        size_bytes: 64,
        byte_order: ByteOrder::Little,
        fields: (0..64).map(field).collect(),
    };
    Declaration::new(name, Encoding::Struct(layout)).unwrap()
}

/// The type and the declared name of each entry.
fn names(dir: &Path) -> Vec<(u32, String)> {
    let (mut reader, mut names) =
        (Log::open(dir).unwrap().read(&Query::default()).unwrap(), Vec::new());
    while let Some(item) = reader.next().unwrap() {
        if let Item::Entry(entry) = item {
            names.push((entry.kind().0, entry.declaration().map_or("", Declaration::name).into()));
        }
    }
    names
}

#[test]
fn declarations_that_outgrow_a_part_are_not_repeated_for_every_entry() {
    let dir = crate::recorded("part-hard-limit=1M", |logger| {
        (0..1000).for_each(|kind| {
            logger.declare(Type(kind), &wide_struct(&format!("t{kind}"))).unwrap()
        });
        (0..2000).for_each(|count| _ = logger.append(Type(count % 1000), &[0; 64]).unwrap());
    });
    let log = Log::open(&dir).unwrap();
    let declared_bytes = 1000 * wide_struct("t").encode().len() as u64;
    assert!(
        declared_bytes > 1 << 20 && log.bytes_between(log.start(), log.end()) < 4 * declared_bytes
    );
    let expected = (0..2000).map(|count| (count % 1000, format!("t{}", count % 1000)));
    assert_eq!(names(dir.path()), expected.collect::<Vec<_>>());
}

#[test]
fn a_declaration_outlasts_its_part_and_its_run_for_every_way_of_appending() {
    const OPTIONS: &str = "part-hard-limit=4K retain-size=32K queue-size=4K";
    let fill =
        |logger: &Logger| (0..200).for_each(|_| _ = logger.append(Type(0), &[0; 1000]).unwrap());
    let dir = crate::recorded(OPTIONS, |logger| {
        for name in ["old", "new"] {
            (1..=4).for_each(|kind| logger.declare(Type(kind), &wide_struct(name)).unwrap());
            fill(logger);
        }
    });
    let log = Log::open(&dir).unwrap();
    assert!(log.has_expired_parts());
    assert_eq!(log.declaration(Type(1)).unwrap(), Some(wide_struct("new")));

    drop(options(OPTIONS).open(&dir).unwrap());
    let logger = options("part-hard-limit=1K queue-size=4K").open(&dir).unwrap();
    logger.append(Type(1), b"copied").unwrap();
    logger.entry(Type(2)).dump(vec![0_u8; 100]).unwrap();
    logger.append(Type(3), &[0; 10_000]).unwrap();
    logger.entry(Type(4)).copy_then(&[b"called back"], |_| {}).unwrap();
    logger.close().unwrap();
    let expected: Vec<_> = (1..=4).map(|kind| (kind, "new".to_owned())).collect();
    assert!(names(dir.path()).ends_with(&expected));
}
