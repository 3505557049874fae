//! The index only speeds reads up: whatever happens to it, answers stay right.

use std::{fs, path::Path};

use race_logfile::INDEX_NAME;
use race_tests::{Contents, options};
use racelog::{Filter, Gap, GapCause, Log, Offset, Query, Time, Type};
use tempfile::TempDir;

use crate::files::{Harm, positioner};
use crate::questions::ask_everything;
use crate::script::{Change, Ending, KINDS, Run, SECOND, Stamp, Step, Write, YEAR_2020};
use crate::world::World;

/// Each snapshot ends a block, so these are enough for a second level of the index.
fn busy_run() -> Run {
    let round = |number: u8| {
        let kind = KINDS[usize::from(number % 2)];
        let write = |change, stamp| Step::Write(Write { kind, change, stamp, payload_bytes: 40 });
        [
            Step::Declare(kind, number / 8),
            write(Change::Put(number % 7), Stamp::Tick),
            write(Change::Delete(number % 5), Stamp::Repeat),
            write(Change::Append, Stamp::Repeat),
            Step::Snapshot,
            Step::Flush,
        ]
    };
    let steps = (0..20).flat_map(round).collect();
    Run { limits: "part-soft-limit=4KiB".into(), steps, ..idle_run() }
}

fn idle_run() -> Run {
    Run { limits: "".into(), retain_bytes: None, steps: vec![], ending: Ending::Close, harm: None }
}

fn survives_and_is_rebuilt(harm: impl FnOnce(&mut World)) {
    let mut world = World::new();
    world.play(&busy_run(), |_| {});
    harm(&mut world);
    ask_everything(&world);

    world.play(&idle_run(), |_| {});
    assert_sound(world.path());
    ask_everything(&world);
}

fn assert_sound(dir: &Path) {
    let (log, mut index) = (Log::open(dir).unwrap(), positioner(dir));
    let count = index.blocks().expect("there is an index of this log");
    assert!(count >= 20, "each snapshot ends a block, and there are {count}");
    assert!((0..count).all(|number| index.block(number).is_some()));
    assert!(index.next_range(Offset::ZERO, |_| false).start.plus(1) > last_entry(&log));
    assert_eq!(log.verify(|_, _| {}).unwrap().notes, [""; 0]);
}

fn last_entry(log: &Log) -> Offset {
    Contents::read(log, &Query::default()).entries.pop().unwrap().offset.unwrap()
}

#[test]
fn an_index_that_is_deleted_changes_no_answer_and_is_rebuilt() {
    survives_and_is_rebuilt(|world| Harm::Deleted.strike(world.path()));
}

#[test]
fn an_index_that_is_cut_short_changes_no_answer_and_is_rebuilt() {
    for place in [0, 1, 37, 99] {
        survives_and_is_rebuilt(|world| Harm::CutShort(place).strike(world.path()));
    }
}

#[test]
fn an_index_that_ends_in_zeros_changes_no_answer_and_is_rebuilt() {
    for harm in [Harm::Padded(300), Harm::ZeroedFrom(0), Harm::ZeroedFrom(45)] {
        survives_and_is_rebuilt(|world| harm.strike(world.path()));
    }
}

#[test]
fn an_index_that_is_damaged_in_the_middle_changes_no_answer_and_is_rebuilt() {
    survives_and_is_rebuilt(|world| Harm::Scribbled(30).strike(world.path()));
}

#[test]
fn an_index_that_is_out_of_date_changes_no_answer_and_is_rebuilt() {
    survives_and_is_rebuilt(|world| {
        let old = fs::read(world.path().join(INDEX_NAME)).unwrap();
        world.play(&busy_run(), |_| {});
        fs::write(world.path().join(INDEX_NAME), old).unwrap();
    });
}

/// The other log has the same shape and other stamps, so its index would mislead if it were used.
#[test]
fn another_logs_index_changes_no_answer_and_is_rebuilt() {
    let mut other = World::with_clock(Time(YEAR_2020.0 - 7 * SECOND));
    other.play(&busy_run(), |_| {});
    let foreign = fs::read(other.path().join(INDEX_NAME)).unwrap();
    for own_bytes in [0, 64] {
        survives_and_is_rebuilt(|world| {
            let own = fs::read(world.path().join(INDEX_NAME)).unwrap();
            let mixed = [&own[..own_bytes], &foreign[own_bytes..]].concat();
            fs::write(world.path().join(INDEX_NAME), mixed).unwrap();
        });
    }
}

#[test]
fn a_read_of_one_key_meets_the_same_gaps_with_the_index_as_without() {
    let dir = TempDir::new().unwrap();
    let logger = options("queue-size=64KiB").open(&dir).unwrap();
    logger.put(Type(1), b"valve", b"open").unwrap();
    logger.snapshot().unwrap();
    logger.flush().unwrap();
    let times = Some((YEAR_2020, YEAR_2020));
    logger.record_gap(&Gap { entries: Some(3), times, ..Gap::new(GapCause::Discarded) }).unwrap();
    logger.close().unwrap();

    let filter = Filter { key: Some(b"valve".into()), ..Filter::default() };
    let query = Query { filter, ..Query::default() };
    let indexed = Contents::read(&Log::open(&dir).unwrap(), &query);
    Harm::Deleted.strike(dir.path());
    assert_eq!(indexed, Contents::read(&Log::open(&dir).unwrap(), &query));
    assert_eq!(indexed.gaps.len(), 1);
}
