//! Looks into a log's files, and tampers with them.

use std::os::unix::fs::FileExt;
use std::{fs, path::Path, time::Duration};

use proptest::prelude::*;
use race_index::Positioner;
use race_logfile::file_header::FileHeader;
use race_logfile::{Directory, INDEX_NAME, PartHeader, RawEntry, RawItem, Survey, part_name};
use race_snapshot::Whole;
use racelog::{Offset, Time, Type};

pub fn logfile(dir: impl AsRef<Path>) -> Survey {
    Survey::open(Directory::on_disk(dir.as_ref()).unwrap()).unwrap()
}

pub fn positioner(dir: impl AsRef<Path>) -> Positioner {
    let log = logfile(dir);
    Positioner::open(log.dir(), log.id())
}

/// Visits all retained entries, RACE's own too, without the index.
pub fn scan(dir: impl AsRef<Path>, mut visit: impl FnMut(Offset, RawEntry<'_>)) {
    let mut reader = logfile(dir).reader();
    while let Some(item) = reader.next().unwrap() {
        match item {
            RawItem::Entry(offset, entry) => visit(offset, entry),
            RawItem::Gap(gap) => assert!(!gap.is_damage(), "{gap}"),
        }
    }
}

/// The whole snapshots, in the order in which they were written.
pub fn wholes(dir: impl AsRef<Path>) -> Vec<Whole> {
    let mut wholes = Vec::new();
    scan(dir, |offset, entry| {
        if entry.header.kind == Type::WHOLE_SNAPSHOT {
            wholes.push(Whole::decode(entry.payload, offset).unwrap());
        }
    });
    wholes
}

/// Makes it look as if the part before `number` had ended `age` ago.
pub fn backdate(dir: impl AsRef<Path>, number: u32, age: Duration) {
    let log = logfile(dir);
    let created = Time(Time::now().0 - age.as_nanos() as i64);
    let header = PartHeader { created, ..log.part_header(number).unwrap().unwrap() };
    let file = log.dir().open_to_write(&part_name(number)).unwrap().unwrap();
    file.write_at(&header.encode(), 0).unwrap();
}

/// What can happen to the index. Places are in hundredths of its length.
#[derive(Clone, Copy, Debug)]
pub enum Harm {
    Deleted,
    CutShort(u64),
    Padded(u64),
    ZeroedFrom(u64),
    Scribbled(u64),
}

impl Harm {
    pub fn any() -> impl Strategy<Value = Self> {
        prop_oneof![
            Just(Self::Deleted),
            (0..100_u64).prop_map(Self::CutShort),
            (1..400_u64).prop_map(Self::Padded),
            (0..100_u64).prop_map(Self::ZeroedFrom),
            (0..100_u64).prop_map(Self::Scribbled),
        ]
    }

    pub fn strike(self, dir: &Path) {
        let path = dir.join(INDEX_NAME);
        let file = fs::File::options().write(true).open(&path).unwrap();
        let size_bytes = file.metadata().unwrap().len();
        let at = |hundredths| size_bytes * hundredths / 100;
        match self {
            Self::Deleted => fs::remove_file(path),
            Self::CutShort(place) => file.set_len(at(place)),
            Self::Padded(length) => file.set_len(size_bytes + at(length)),
            Self::ZeroedFrom(place) => file.set_len(at(place)).and(file.set_len(size_bytes)),
            Self::Scribbled(place) => file.write_all_at(b"scribble", at(place)),
        }
        .unwrap();
    }
}
