//! The files of a log, and their headers.

use std::{fs, path::Path};

use race_logfile::Directory;

use super::entries::StoredEntry;
use super::{Census, crc, header, number, offset};

impl Census {
    pub(super) fn directory(&mut self, dir: &Path) {
        for path in fs::read_dir(dir).unwrap().map(|item| item.unwrap().path()) {
            let name = path.file_name().unwrap().to_str().unwrap();
            if path.is_dir() {
                self.note_those("file", &[("fork", name.starts_with("fork-"))]);
                self.directory(&path);
            } else {
                let kind = self.file(dir, name, &fs::read(&path).unwrap());
                self.note("file", kind);
            }
        }
    }

    fn file(&mut self, dir: &Path, name: &str, bytes: &[u8]) -> &'static str {
        let (kind, read): (_, fn(&mut Self, &[u8])) = match name {
            _ if dir.ends_with("cursors") => ("cursor", Self::cursor),
            "race.status" => ("status", Self::status),
            "race.base" => ("base", Self::base),
            "race.queue" => ("queue", Self::queue),
            "race.types" => ("types", Self::types),
            "race.timelines" => ("timelines", Self::timelines),
            "race.idx" => ("index", Self::index),
            "race.pack" => return "packer's lock",
            _ if name.starts_with("race.base.") => ("run", Self::run),
            _ if name.ends_with(".base") => ("earlier base", Self::base),
            _ if name.ends_with(".log.packing") => return "unfinished packing",
            _ if name.ends_with(".log.torn") => return "torn part",
            _ if name.ends_with(".log") => {
                self.part(dir, bytes);
                return "part";
            }
            _ => panic!("{name} is no file of a log"),
        };
        read(self, bytes);
        kind
    }

    fn part(&mut self, dir: &Path, stored: &[u8]) {
        let (seed, part) = (header(stored, "RACEpart"), number(stored, 48, 4));
        let (is_packed, is_marked) = (number(stored, 10, 2) == 1, number(stored, 52, 4) != 0);
        if is_packed {
            self.packed_part(stored, seed, part);
        }
        // The rows have shown that RACE unpacks the blocks rightly.
        let source = Directory::on_disk(dir).unwrap().open_part(part as u32).unwrap().unwrap();
        let mut plain = vec![0; source.size_bytes().unwrap() as usize];
        source.read_at(&mut plain, 0).unwrap();

        let (mut at, base_end) = (64, offset(&fs::read(dir.join("race.base")).unwrap(), 32));
        while let Some(entry) = StoredEntry::parse(&plain[at..], seed, part << 32 | at as u64) {
            self.entry(&entry, base_end);
            at += entry.size_bytes;
        }
        let is_recovered = number(stored, 56, 8) == u64::MAX;
        let kinds = [
            ("plain", !is_packed),
            ("packed", is_packed),
            ("packed of version 1", is_packed && stored[64 + 8] == 1),
            ("skipped number", number(stored, 40, 4) + 1 < part),
            ("zeros", plain[at..].ends_with(&[0; 64])),
            ("torn tail", plain[at..].iter().any(|&byte| byte != 0)),
            ("recovered", is_marked && is_recovered),
            ("recovered in part", is_marked && !is_recovered),
        ];
        self.note_those("part", &kinds);
    }

    fn types(&mut self, bytes: &[u8]) {
        let (seed, mut at) = (header(bytes, "RACEtype"), 64);
        while at < bytes.len() {
            at += StoredEntry::parse(&bytes[at..], seed, at as u64).unwrap().size_bytes;
        }
    }

    fn base(&mut self, bytes: &[u8]) {
        let seed = header(bytes, "RACEbase");
        assert_eq!(bytes[..256], bytes[256..512]);
        let (inline_bytes, runs) = (number(bytes, 88, 8) as usize, number(bytes, 120, 4) as usize);
        if inline_bytes > 0 {
            self.pairs(&bytes[512..][..inline_bytes], seed);
        } else {
            assert_eq!(bytes[512..], bytes[512..][..32 * runs].repeat(2));
            assert_eq!(number(bytes, 124, 4), crc(&[&bytes[512..][..32 * runs]]));
        }
        let kinds = [
            ("empty", offset(bytes, 32) == 0),
            ("several runs", runs > 1),
            ("no runs", inline_bytes > 0),
            ("doubt", offset(bytes, 80) != 0),
            ("keyless expired", number(bytes, 128, 8) == 1),
        ];
        self.note_those("base", &kinds);
    }

    fn run(&mut self, bytes: &[u8]) {
        self.pairs(&bytes[64..], header(bytes, "RACEbrun"));
    }

    fn pairs(&mut self, mut bytes: &[u8], seed: u64) {
        while !bytes.is_empty() {
            let bits = offset(bytes, 0);
            let entry = StoredEntry::parse(&bytes[8..], seed, bits).unwrap();
            let kind = match (entry.kind, bits % 8, entry.flags) {
                (0x8000_0001, 0, 0) => "gap",
                (0x8000_0002, ..) => "declaration",
                (_, 4, 1) => "stub",
                (_, 0, 1) => "put",
                (_, 0, 3) => "delete",
                other => panic!("{other:?} is no pair"),
            };
            self.note("pair", kind);
            bytes = &bytes[8 + entry.size_bytes..];
        }
    }

    fn status(&mut self, bytes: &[u8]) {
        header(bytes, "RACEstat");
        header(&bytes[256..], "RACEstat");
        self.note("status", format!("condition {}", number(bytes, 60, 4)));
        let has_vitals = bytes[384..].starts_with(b"RACEvitl");
        if has_vitals {
            header(&bytes[384..], "RACEvitl");
        }
        let [absent, mirrored] = [88, 96].map(|at| offset(bytes, at) != 0);
        self.note_those(
            "status",
            &[("absent", absent), ("mirrored", mirrored), ("vitals", has_vitals)],
        );
        for at in [512, 1024, 2048] {
            let note = &bytes[at + 8..][..number(bytes, at, 4) as usize];
            assert_eq!(number(bytes, at + 4, 4), crc(&[note]));
            self.note_those("status", &[(&format!("note {at}"), !note.is_empty())]);
        }
    }

    fn timelines(&mut self, bytes: &[u8]) {
        header(bytes, "RACEtime");
        assert_eq!(bytes.len() as u64, 64 + 16 * number(bytes, 32, 4));
        assert_eq!(number(bytes, 36, 4), crc(&[&bytes[64..]]));
    }

    fn index(&mut self, bytes: &[u8]) {
        let (seed, mut end) = (header(bytes, "RACEindx"), 0);
        for (slot, record) in (0..).zip(bytes[64..].chunks(64)) {
            let checksum = crc(&[&record[..60], &[0; 4]]) ^ (seed ^ slot) & 0xFFFF_FFFF;
            assert_eq!(number(record, 60, 4), checksum);
            let (is_join, flags) = (offset(record, 8) == end, number(record, 56, 4));
            let kinds = [("declaration", flags & 1 != 0), ("gap", flags & 2 != 0)];
            self.note_those("index", &kinds);
            self.note("index", if is_join { "join" } else { "block" });
            end = offset(record, 8);
        }
    }

    fn cursor(&mut self, bytes: &[u8]) {
        match bytes.get(8) {
            None => self.note("cursor", "never committed"),
            Some(1) => self.note("cursor", "of version 1"),
            Some(_) => {
                header(bytes, "RACEcurs");
                let role = match number(bytes, 48, 8) {
                    0 => "consumer's",
                    1 => "copied",
                    2 => "mirror's",
                    5 => "handed over",
                    flags => panic!("no cursor has the flags {flags}"),
                };
                self.note("cursor", role);
                self.note_those("cursor", &[("missed", offset(bytes, 56) < offset(bytes, 64))]);
            }
        }
    }
}
