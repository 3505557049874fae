//! A part, a collector, and a plain map that says what each snapshot must hold.

use std::collections::BTreeMap;
use std::time::Instant;

use race_logfile::{Change, RawReader, Time, Type};
use race_logfile::{Directory, LogId, Offset, PartHeader, PartWriter, RawEntry, Survey};
use race_snapshot::{Collector, Keys, Promises, Request, Selection, SnapshotEntry, Whole};
use race_snapshot::{Layers, restore, supplied_key};
use tempfile::TempDir;

const ID: LogId = LogId([7; 16]);

pub struct Rig {
    pub collector: Collector,
    part: PartWriter,
    /// Each put and delete: its offset, type and key, and whether it is a put.
    changes: Vec<(Offset, Type, Vec<u8>, bool)>,
    /// The whole snapshots, in the order in which they were written.
    pub wholes: Vec<(Offset, Whole)>,
    scratch: TempDir,
}

impl Rig {
    pub fn new() -> Self {
        let scratch = TempDir::new().unwrap();
        let dir = Directory::on_disk(scratch.path()).unwrap();
        let part = PartWriter::create(&dir, &PartHeader::new(ID, 1, Offset::ZERO)).unwrap();
        Self { collector: Collector::new(ID), part, changes: vec![], wholes: vec![], scratch }
    }

    pub fn end(&self) -> Offset {
        self.part.end()
    }

    fn append(&mut self, entry: RawEntry<'_>) -> Offset {
        let offset = self.part.append(entry).unwrap();
        self.collector.observe(offset, entry);
        offset
    }

    pub fn change(&mut self, kind: Type, key: &[u8], is_put: bool) {
        let offset = self.append(RawEntry::keyed(kind, Time(0), key, is_put.then_some(b"value")));
        self.changes.push((offset, kind, key.into(), is_put));
    }

    /// Shows the collector many changes at once, as the logger thread does.
    pub fn change_all(&mut self, changes: &[(Type, Vec<u8>, bool)]) {
        let mut observed = Vec::new();
        for &(kind, ref key, is_put) in changes {
            let entry = RawEntry::keyed(kind, Time(0), key, is_put.then_some(b"value"));
            let offset = self.part.append(entry).unwrap();
            self.changes.push((offset, kind, key.clone(), is_put));
            observed.push(Change { kind, key, offset, is_delete: !is_put });
        }
        self.collector.observe_changes(&observed);
    }

    /// Begins a snapshot, and returns its cut.
    pub fn begin(&mut self) -> Offset {
        self.collector.begin(self.end(), Request::default());
        self.end()
    }

    /// Begins a snapshot with promises, at a cut that no other has, and returns that cut.
    pub fn promise(&mut self, id: u64, kinds: &[Type], deadline: Option<Instant>) -> Offset {
        self.change(Type(1), b"key", true);
        let promises = Some(Promises { id, kinds: kinds.into(), deadline });
        self.collector.begin(self.end(), Request { promises, ..Request::default() });
        self.end()
    }

    pub fn supply(&mut self, id: u64, kind: Type) -> Offset {
        let key = supplied_key(kind, id);
        self.append(RawEntry::keyed(Type::SUPPLIED_SNAPSHOT, Time(0), &key, Some(b"state")))
    }

    pub fn write(&mut self, output: &SnapshotEntry) {
        let offset = self.append(RawEntry::new(output.kind, Time(0), &output.payload));
        if output.kind == Type::FRAGMENT {
            assert!(hashes(&output.payload).is_sorted(), "in the fragment at {offset}");
        }
        if output.kind == Type::WHOLE_SNAPSHOT {
            self.wholes.push((offset, Whole::decode(&output.payload, offset).unwrap()));
        }
    }

    /// Writes up to `most` of the collector's entries.
    pub fn write_some(&mut self, most: usize) {
        for _ in 0..most {
            let has_output = self.collector.has_output();
            // The search for a small run among many keys takes a few calls.
            let output = (0..4).find_map(|_| self.collector.next_entry());
            assert_eq!(output.is_some(), has_output);
            let Some(output) = output else { return };
            self.write(&output);
        }
    }

    pub fn write_all(&mut self) {
        self.write_some(usize::MAX);
    }

    pub fn reader(&self) -> RawReader {
        Survey::open(Directory::on_disk(self.scratch.path()).unwrap()).unwrap().reader()
    }

    /// The writer dies, and the next carries on from the last whole snapshot and what follows it.
    pub fn restart(&mut self) {
        let whole = self.wholes.iter().map(|(_, whole)| whole).max_by_key(|whole| whole.cut);
        let mut keys = restored(&mut self.reader(), whole, &Selection::ALL);
        let cut = whole.map_or(Offset::ZERO, |whole| whole.cut);
        for (offset, kind, key, is_put) in self.changes.iter().filter(|change| change.0 >= cut) {
            keys.observe(*offset, RawEntry::keyed(*kind, Time(0), key, is_put.then_some(b"")));
        }
        self.collector = Collector::resume(keys);
    }

    /// Compares the selected part of each snapshot with a replay up to its cut.
    pub fn assert_snapshots_equal_replays(&self, selection: &Selection<'_>) {
        let mut reader = self.reader();
        for (_, whole) in &self.wholes {
            let mut model = BTreeMap::new();
            for (offset, kind, key, is_put) in &self.changes {
                if *offset < whole.cut && selection.has(RawEntry::keyed(*kind, Time(0), key, None))
                {
                    model.insert((kind, key), is_put.then_some((*kind, *offset)));
                }
            }
            let mut expected: Vec<_> = model.into_values().flatten().collect();
            let mut live: Vec<_> = restored(&mut reader, Some(whole), selection).live().collect();
            expected.sort_unstable();
            live.sort_unstable();
            assert_eq!(live, expected, "at the cut {}", whole.cut);
            if selection.key.is_none() {
                let layers =
                    Layers::find(&mut reader, None, Some(whole), selection).unwrap().unwrap();
                let mut merged = Vec::new();
                let keep = |kind, offset| merged.push((kind, offset));
                layers.visit_live(&layers.blank_top(), reader.log(), keep).unwrap().unwrap();
                merged.sort_unstable();
                assert_eq!(merged, expected, "merged at the cut {}", whole.cut);
            }
        }
    }
}

/// The hashes in a fragment, read as docs/format.md says.
fn hashes(mut payload: &[u8]) -> Vec<u32> {
    let mut hashes = Vec::new();
    while let Some((&[.., a, b, c, d, low, high], rest)) = payload.split_first_chunk::<14>() {
        hashes.push(u32::from_le_bytes([a, b, c, d]));
        payload = &rest[u16::from_le_bytes([low, high]).into()..];
    }
    hashes
}

fn restored(reader: &mut RawReader, whole: Option<&Whole>, selection: &Selection<'_>) -> Keys {
    restore(reader, None, whole, selection).unwrap().unwrap()
}
