//! Lists the kinds of things in some logs. It goes by `docs/format.md` and not by RACE's readers, so
//! it checks that page too.

mod blocks;
mod entries;
mod files;
mod queue;

use std::{collections::BTreeSet, path::Path};

use race_logfile::crc::Crc;

pub const LARGE_COPY: &str = "queue: large copy";

/// All that a writer of version 2 can leave: a subject, and its kinds.
const KINDS: &[(&str, &str)] = &[
    ("file", "part, status, base, run, earlier base, queue, types, timelines, index, cursor"),
    ("file", "packer's lock, unfinished packing, torn part, fork"),
    ("part", "plain, packed, packed of version 1, skipped number, zeros, torn tail"),
    ("part", "recovered, recovered in part"),
    ("entry", "keyless, put, collection, delete, first of batch, middle of batch, last of batch"),
    ("entry", "statement, statement without site, declaration, supplied snapshot"),
    ("gap", "1, 2, 3, 4, 5, 8, 9, 11"),
    ("fragment", "put, delete"),
    ("keyed snapshot", "bottom, stacked, on the base, of gaps, several fragments"),
    ("whole snapshot", "role 1, role 2, role 3, newer, supplied, doubt, promised"),
    ("edges", "bit 0, bit 1, bit 2, bit 3, bit 4, ends, types"),
    ("encoding", "0, 1, 2, 3, 4, 5, 6, 7"),
    ("key", "2, 3, 4, 5, 6, 7, 8, 9"),
    ("shape", "1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22"),
    ("shape", "23, 24, 25, 26, 27, 28"),
    ("ticks", "5, 11, 13"),
    ("byte order", "0, 1"),
    ("syntax", "1, 2, 3"),
    ("limited", "0, 1"),
    ("block", "entries, later entries, mere bytes, declarations"),
    ("chunk", "as it is, zstd"),
    ("piece", "0, 1, 2, 3"),
    ("codec", "0, 1, 2, 3"),
    ("group", "0, 1, 3"),
    ("column", "01, 02, 03, 04, 05, 06, 07, 08, 11, 12, 14, 18, 20, 24, 30, 34, 40, 41, 44"),
    ("terminator", "0, 10"),
    ("base", "empty, several runs, no runs, doubt, keyless expired"),
    ("pair", "put, delete, gap, stub, declaration"),
    ("status", "condition 0, condition 1, condition 2, absent, mirrored, vitals"),
    ("status", "note 512, note 1024, note 2048"),
    ("index", "block, join, declaration, gap"),
    ("cursor", "never committed, of version 1, consumer's, copied, handed over, mirror's, missed"),
    ("queue", "entry, entry with offset, batch, declaration, statement, across the end"),
    ("queue", "open claim, abandoned claim, parcel, large copy, Dumpable, discards, levels"),
];

#[derive(Default)]
struct Census(BTreeSet<String>);

impl Census {
    fn of(dir: &Path) -> Self {
        let mut census = Self::default();
        census.directory(dir);
        census
    }

    fn note(&mut self, subject: &str, kind: impl std::fmt::Display) {
        self.0.insert(format!("{subject}: {kind}"));
    }

    fn note_those(&mut self, subject: &str, kinds: &[(&str, bool)]) {
        kinds.iter().filter(|(_, is_met)| *is_met).for_each(|(kind, _)| self.note(subject, kind));
    }
}

/// Checks that the logs beneath `dir` have all the kinds, and no others.
pub fn assert_complete(dir: &Path) {
    let (found, mut all) = (Census::of(dir), Census::default());
    for (subject, kinds) in KINDS {
        kinds.split(", ").for_each(|kind| all.note(subject, kind));
    }
    let [missing, unknown] =
        [all.0.difference(&found.0), found.0.difference(&all.0)].map(Vec::from_iter);
    assert!(missing.is_empty() && unknown.is_empty(), "missing {missing:?}, unknown {unknown:?}");
}

/// Whether the queue of the log in `dir` has a kind.
pub fn has(dir: &Path, kind: &str) -> bool {
    let (mut census, read) = (Census::default(), std::fs::read(dir.join("race.queue")).unwrap());
    census.queue(&read);
    census.0.contains(kind)
}

/// The little-endian number of `size` bytes at `at`.
fn number(bytes: &[u8], at: usize, size: usize) -> u64 {
    bytes[at..at + size].iter().rfold(0, |number, &byte| number << 8 | u64::from(byte))
}

/// The bits of the offset at `at`.
fn offset(bytes: &[u8], at: usize) -> u64 {
    number(bytes, at, 8).rotate_left(32)
}

fn crc(pieces: &[&[u8]]) -> u64 {
    Crc::of(&pieces.concat()).value().into()
}

/// Checks a header of version 2, and returns the seed.
#[track_caller]
fn header(bytes: &[u8], magic: &str) -> u64 {
    let end = 64 + 8 * usize::from(bytes[9]);
    assert_eq!((&bytes[..8], bytes[8]), (magic.as_bytes(), 2));
    assert_eq!(number(bytes, 12, 4), crc(&[&bytes[..12], &bytes[16..end]]), "{magic}");
    number(bytes, 16, 8) ^ number(bytes, 24, 8)
}

/// Bytes that are read from the front.
struct Input<'a>(&'a [u8]);

impl<'a> Input<'a> {
    fn bytes(&mut self, count: u64) -> &'a [u8] {
        self.0.split_off(..count as usize).unwrap()
    }

    fn number(&mut self, size: u64) -> u64 {
        number(self.bytes(size), 0, size as usize)
    }

    /// Bytes that have their length before them, in `size` bytes.
    fn counted(&mut self, size: u64) -> &'a [u8] {
        let length = self.number(size);
        self.bytes(length)
    }

    fn varint(&mut self) -> u64 {
        let byte = self.number(1);
        if byte < 0x80 { byte } else { byte & 0x7F | self.varint() << 7 }
    }

    fn signed(&mut self) -> u64 {
        let number = self.varint();
        number >> 1 ^ (number & 1).wrapping_neg()
    }
}
