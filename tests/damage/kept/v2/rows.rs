//! What a log holds, stated without its bytes or offsets, and the checks that all logs share.

use std::{collections::BTreeSet, ops::Range, path::Path};

use race_index::Positioner;
use race_logfile::{Directory, RawItem, Survey};
use race_snapshot::{Selection, Whole, restore};
use race_tests::{Contents, Owned};
use racelog::schema::Encoding;
use racelog::{At, Declaration, Filter, Gap, GapCause, Item, Log, Query, Time, Type};

use crate::specimen::{self, EVENT, state_after, without_offsets};

/// One item that a reader gets.
#[derive(Clone, Debug, PartialEq)]
pub enum Row {
    Entry { entry: Owned, declaration: Option<Declaration>, begins_batch: bool, ends_batch: bool },
    Gap(Gap),
}

impl Row {
    fn alone(entry: Owned, declaration: Option<Declaration>) -> Self {
        Self::Entry { entry, declaration, begins_batch: true, ends_batch: true }
    }

    /// An entry without a key, of a type that is not declared.
    pub fn new(kind: Type, time: i64, payload: impl Into<Vec<u8>>) -> Self {
        let (time, payload) = (Time(time), payload.into());
        Self::alone(Owned { offset: None, kind, time, key: None, is_delete: false, payload }, None)
    }

    pub fn gap(cause: GapCause, entries: Option<u64>, times: Option<(i64, i64)>) -> Self {
        let times = times.map(|(first, last)| (Time(first), Time(last)));
        Self::Gap(Gap { entries, times, ..Gap::new(cause) })
    }

    /// The gap of a queue that cannot prove that it is whole.
    pub fn lost_tail() -> Self {
        Self::gap(GapCause::Crash, None, None)
    }

    pub fn declared(mut self, new: &Declaration) -> Self {
        if let Self::Entry { declaration, .. } = &mut self {
            *declaration = Some(new.clone());
        }
        self
    }

    /// Makes it a put, or a delete if it has no payload.
    pub fn keyed(mut self, key: impl Into<Vec<u8>>) -> Self {
        if let Self::Entry { entry, .. } = &mut self {
            (entry.key, entry.is_delete) = (Some(key.into()), entry.payload.is_empty());
        }
        self
    }
}

pub fn declaration(name: &str, encoding: Encoding) -> Declaration {
    Declaration::new(name, encoding).unwrap()
}

/// The specimens' workload, with its two types declared.
pub fn steps(numbers: Range<u32>) -> Vec<Row> {
    let declare = |entry: Owned| {
        let (name, encoding) = if entry.kind == EVENT {
            ("event", Encoding::Text)
        } else {
            ("valve", Encoding::Bytes)
        };
        Row::alone(entry, Some(declaration(name, encoding)))
    };
    specimen::steps(numbers).into_iter().map(declare).collect()
}

/// Those steps as one batch, with the stamp of the first.
pub fn batch(numbers: Range<u32>) -> Vec<Row> {
    let mut rows = steps(numbers.clone());
    for (row, number) in rows.iter_mut().zip(numbers.clone()) {
        if let Row::Entry { entry, begins_batch, ends_batch, .. } = row {
            entry.time = Time(numbers.start.into());
            (*begins_batch, *ends_batch) = (number == numbers.start, number + 1 == numbers.end);
        }
    }
    rows
}

pub fn entries(rows: &[Row]) -> Vec<Owned> {
    let entry = |row: &Row| match row {
        Row::Entry { entry, .. } => Some(entry.clone()),
        Row::Gap(_) => None,
    };
    rows.iter().filter_map(entry).collect()
}

pub fn read(log: &Log, query: &Query) -> Vec<Row> {
    let (mut reader, mut rows) = (log.read(query).unwrap(), Vec::new());
    while let Some(item) = reader.next().unwrap() {
        rows.push(match item {
            Item::Entry(entry) => Row::Entry {
                entry: Owned { offset: None, ..entry.into() },
                declaration: entry.declaration().cloned(),
                begins_batch: entry.begins_batch(),
                ends_batch: entry.ends_batch(),
            },
            Item::Gap(gap) => Row::Gap(Gap { from: None, to: None, ..gap }),
        });
    }
    rows
}

/// What the consumer of a cursor has yet to get.
pub fn read_from_cursor(log: &Log, name: &str) -> Vec<Row> {
    let cursor = log.cursors().unwrap().into_iter().find(|cursor| cursor.name == name).unwrap();
    read(log, &Query { from: Some(cursor.position.unwrap()), ..Query::default() })
}

/// The entries of a state, and the causes of its gaps.
pub fn state(log: &Log, at: At, key: Option<Vec<u8>>) -> (Vec<Owned>, Vec<GapCause>) {
    let state = Contents::state(log, at, &Filter { types: vec![], key }).unwrap();
    (without_offsets(&state.entries), state.gaps.iter().map(|gap| gap.cause).collect())
}

pub fn survey(dir: &Path) -> Survey {
    Survey::open(Directory::on_disk(dir).unwrap()).unwrap()
}

/// Shows only the first difference, and not all of that: some rows are large.
#[track_caller]
pub fn assert_same(found: &[Row], expected: &[Row]) {
    let same = found.iter().zip(expected).take_while(|(one, other)| one == other).count();
    let [found, expected] = [found, expected].map(|rows| format!("{:?}", rows.get(same)));
    assert!(found == expected, "row {same} is\n{found:.2000}\nand should be\n{expected:.2000}");
}

/// Checks that the log in `dir` holds just `rows`, and no damage but what they record.
#[track_caller]
pub fn assert_rows(dir: &Path, rows: &[Row]) -> Log {
    let log = Log::open(dir).unwrap();
    assert_same(&read(&log, &Query::default()), rows);
    for entry in entries(rows).iter().step_by(1 + rows.len() / 8) {
        let query = Query { since: Some(entry.time), until: Some(entry.time), ..Query::default() };
        let expected = Vec::from_iter(entries(rows).into_iter().filter(|it| it.time == entry.time));
        assert!(entries(&read(&log, &query)) == expected, "the entries stamped {}", entry.time);
    }
    let verdict = log.verify(|_, _| ()).unwrap();
    let records_damage = rows.iter().any(|row| matches!(row, Row::Gap(gap) if gap.is_damage()));
    assert_eq!(!verdict.damage.is_empty(), records_damage, "{verdict:?}");
    assert_shortcuts_hold(dir);
    log
}

/// Readers do without an index or a snapshot that they cannot read, so no result would show that.
fn assert_shortcuts_hold(dir: &Path) {
    let mut log = survey(dir);
    let blocks = Positioner::open(log.dir(), log.id()).blocks().expect("the index is read");
    let mut believed = Positioner::of(&log).unwrap();
    assert!((0..blocks).all(|number| believed.block(number).is_some()), "the index is believed");

    let (mut base, mut scan, mut links) = (log.open_base().unwrap(), log.reader(), log.reader());
    while let Some(item) = scan.next().unwrap() {
        if let RawItem::Entry(offset, entry) = item
            && entry.header.kind == Type::WHOLE_SNAPSHOT
            && offset >= log.start()
            && log.absent_before().link().is_none()
        {
            let whole = Whole::decode(entry.payload, offset).unwrap();
            let keys = restore(&mut links, base.as_mut(), Some(&whole), &Selection::ALL).unwrap();
            assert!(keys.is_ok(), "the snapshot at {offset} is restored");
        }
    }
}

/// Checks the state at the end, whole and key by key, and at each of `times`. `history` has the
/// expired rows too.
#[track_caller]
pub fn assert_states(log: &Log, history: &[Row], times: Range<i64>, doubts: &[GapCause]) {
    let history = entries(history);
    let live = state_after(&history);
    assert_eq!(state(log, At::End, None), (live.clone(), doubts.into()));
    for key in BTreeSet::from_iter(history.iter().filter_map(|entry| entry.key.as_ref())) {
        let expected = live.iter().filter(|entry| entry.key.as_ref() == Some(key)).cloned();
        assert_eq!(state(log, At::End, Some(key.clone())).0, Vec::from_iter(expected));
    }
    for time in times.map(Time) {
        let until = Vec::from_iter(history.iter().filter(|entry| entry.time <= time).cloned());
        assert_eq!(state(log, At::Time(time), None).0, state_after(&until), "at {time}");
    }
}
