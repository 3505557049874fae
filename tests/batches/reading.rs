//! Where a batch begins and ends for a reader that selects, seeks, stops or follows.

use std::time::Duration;

use race_tests::{Contents, options};
use racelog::{Filter, Item, Log, Query, Reach, Type};

use crate::{commit, dead_log, log_of, read, rest_of, show};

const BATCHES: [&str; 4] = ["a1", "a2 b2 a3 c2", "b3 a4", "c3 b4 b5"];

fn of_type(letter: u8) -> Query {
    Query { filter: Filter { types: vec![Type(letter.into())], key: None }, ..Query::default() }
}

#[test]
fn a_batch_begins_and_ends_with_the_entries_that_are_selected() {
    for dir in [log_of(&BATCHES), dead_log(&[], &BATCHES)] {
        assert_eq!(read(&dir, &Query::default()), "a1 [a2 b2 a3 c2] [b3 a4] [c3 b4 b5]");
        assert_eq!(read(&dir, &of_type(b'a')), "a1 [a2 a3] a4");
        assert_eq!(read(&dir, &of_type(b'b')), "b2 b3 [b4 b5]");

        let mut reader = Log::open(&dir).unwrap().read(&Query::default()).unwrap();
        let mut shown = Vec::new();
        while let Some(item) = reader.next_where(|entry| entry.payload()[1] < b'4').unwrap() {
            shown.extend(show(item));
        }
        assert_eq!(shown.join(" "), "a1 [a2 b2 a3 c2] b3 c3");
    }
}

#[test]
fn a_tail_splits_no_batch() {
    for dir in [log_of(&BATCHES), dead_log(&BATCHES[..2], &BATCHES[2..])] {
        let tail = |count| read(&dir, &Query { tail: Some(count), ..Query::default() });
        assert_eq!([0, 1, 3, 4].map(tail), ["", "[c3 b4 b5]", "[c3 b4 b5]", "[b3 a4] [c3 b4 b5]"]);
    }
}

#[test]
fn an_offset_inside_a_batch_means_its_end() {
    let dir = log_of(&BATCHES[..3]);
    let offsets = Vec::from_iter(Contents::of(&dir).entries.iter().map(|it| it.offset.unwrap()));
    let from = |offset| read(&dir, &Query { from: Some(offset), ..Query::default() });
    assert_eq!(from(offsets[1]), "[a2 b2 a3 c2] [b3 a4]");
    for bytes in 1..=offsets[5].byte - offsets[1].byte {
        assert_eq!(from(offsets[1].plus(bytes)), "[b3 a4]", "{bytes}");
    }
}

#[test]
fn a_reader_that_stops_inside_a_batch_resumes_with_all_of_it() {
    let dir = log_of(&BATCHES[..3]);
    let resumed = |query: Query| {
        let (mut reader, mut all) = (Log::open(&dir).unwrap().read(&query).unwrap(), Vec::new());
        while reader.next().unwrap().is_some() {
            let rest = read(&dir, &Query { from: Some(reader.position()), ..query.clone() });
            all.push(rest.split(' ').next().unwrap().to_owned());
        }
        all
    };
    assert_eq!(resumed(Query::default()), ["[a2", "[a2", "[a2", "[a2", "[b3", "[b3", ""]);
    assert_eq!(resumed(of_type(b'a')), ["[a2", "[a2", "a4", ""]);
}

#[test]
fn waiting_inside_a_batch_loses_none_of_it() {
    let dir = tempfile::tempdir().unwrap();
    let logger = options("queue-size=4K").open(&dir).unwrap();
    let query = Query { reach: Reach::Written, ..Query::default() };
    let mut reader = Log::open(&dir).unwrap().read(&query).unwrap();
    commit(&logger, "a b c");
    logger.flush().unwrap();
    assert!(reader.wait(Duration::ZERO).unwrap());
    assert!(matches!(reader.next().unwrap(), Some(Item::Entry(_))));
    assert!(reader.wait(Duration::ZERO).unwrap());
    assert_eq!(rest_of(&mut reader), "b c]");
}

#[test]
fn an_entry_of_a_state_leads_to_the_start_of_its_batch() {
    let dir = log_of(&["a1", "b1 b2 b3", "c1"]);
    let log = Log::open(&dir).unwrap();
    let state = race_tests::Contents::state(&log, racelog::At::End, &Filter::default()).unwrap();
    let offsets = Vec::from_iter(state.entries.iter().map(|entry| entry.offset.unwrap()));
    let starts = Vec::from_iter(offsets.iter().map(|&offset| log.batch_offset(offset).unwrap()));
    assert_eq!(starts, [0, 1, 1, 1, 4].map(|index| offsets[index]));
}
