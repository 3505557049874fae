//! No flipped byte makes a reader take a new layout for the old one.

use std::{fs, path::Path};

use race_tests::options;
use racelog::schema::Record;
use racelog::{At, Filter, Item, Log, Query, Type};

use crate::ORDER;

#[derive(Record)]
struct Old {
    bid: u8,
    ask: u8,
}

#[derive(Record)]
struct New {
    ask: u8,
    bid: u8,
}

/// How many entries a scan and a state can read by name. None may be wrong.
fn sound_entries(dir: &Path) -> usize {
    let (log, mut sound) = (Log::open(dir).unwrap(), 0);
    let mut check = |item: Item<'_>| {
        if let Item::Entry(entry) = item
            && let Ok(New { ask, bid }) = entry.read()
        {
            assert_eq!((bid, ask), (1, 2), "{entry:?}");
            sound += 1;
        }
    };
    let mut reader = log.read(&Query::default()).unwrap();
    while reader.next().unwrap().map(&mut check).is_some() {}
    let mut state = log.state(At::End, &Filter::default()).unwrap();
    while state.next().unwrap().map(&mut check).is_some() {}
    sound
}

/// With `is_apart`, the change and the entry after it have a part each.
fn flip_each_byte_of_the_new_declarations(is_apart: bool) {
    let dir = tempfile::tempdir().unwrap();
    let logger = options("part-hard-limit=4K").open(&dir).unwrap();
    let next_part = || is_apart.then(|| logger.append(Type(2), &[0; 5000]).unwrap());
    logger.declare(ORDER, &Old::declaration("order").unwrap()).unwrap();
    logger.put_record(ORDER, "old", &Old { bid: 1, ask: 2 }).unwrap();
    next_part();
    let declaration = New::declaration("order").unwrap();
    logger.declare(ORDER, &declaration).unwrap();
    next_part();
    logger.put_record(ORDER, "new", &New { ask: 2, bid: 1 }).unwrap();
    logger.close().unwrap();

    let (stored, mut copies) = (declaration.encode(), 0);
    for number in 1..=Log::open(&dir).unwrap().end().part {
        let part = dir.path().join(format!("race_{number:06}.log"));
        let mut bytes = fs::read(&part).unwrap();
        let starts =
            Vec::from_iter((0..bytes.len()).filter(|&at| bytes[at..].starts_with(&stored)));
        copies += starts.len();
        for byte in starts.into_iter().flat_map(|start| start - 24..start + stored.len()) {
            bytes[byte] ^= 1;
            fs::write(&part, &bytes).unwrap();
            assert!(sound_entries(dir.path()) >= 4 - usize::from(is_apart), "{part:?} {byte}");
            bytes[byte] ^= 1;
        }
        fs::write(&part, &bytes).unwrap();
    }
    assert_eq!(copies, 2 + usize::from(is_apart));
}

#[test]
fn a_change_within_a_part_outlives_a_flipped_byte() {
    flip_each_byte_of_the_new_declarations(false);
}

#[test]
fn an_older_parts_layout_does_not_stand_in_for_a_damaged_declaration() {
    flip_each_byte_of_the_new_declarations(true);
}
