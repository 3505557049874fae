//! The logs in `tests/logs`, which every release must open. They are never written again.

mod v1;
mod v2;

use std::path::{Path, PathBuf};

use race_logfile::crc::Crc;
use race_tests::Owned;
use racelog::{Entry, Result, Semantic, Type};

use crate::specimen::files;

/// The sum of the names and bytes of each log's files. A new log adds a line, and none ever changes.
const CHECKSUMS: &[(&str, u32)] = &[
    ("v1", 0xB77F_20A1),
    ("v2/blocks", 0x3FEA_D92A),
    ("v2/damaged", 0xBAC7_AEDB),
    ("v2/encodings", 0x0A9E_B2EE),
    ("v2/found", 0x0AA9_4883),
    ("v2/killed", 0x7A20_112D),
    ("v2/loose", 0xFB71_0941),
    ("v2/mirror", 0xECA7_A3D3),
    ("v2/recovering", 0x7167_E3B1),
    ("v2/upgraded", 0xB17B_E6E6),
    ("v2/window", 0x19F7_02CC),
];

fn kept_dir(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("logs").join(name)
}

/// All that a recovery gives an application.
#[derive(Default)]
struct Recovered {
    supplied: Vec<(Type, Vec<u8>)>,
    entries: Vec<Owned>,
}

impl Semantic for Recovered {
    fn entry(&mut self, entry: Entry<'_>) -> Result<()> {
        self.entries.push(Owned { offset: None, ..entry.into() });
        Ok(())
    }

    fn supplied(&mut self, kind: Type, snapshot: &[u8]) -> Result<()> {
        self.supplied.push((kind, snapshot.into()));
        Ok(())
    }
}

#[test]
fn no_kept_file_is_changed_added_or_missing() {
    for &(name, checksum) in CHECKSUMS {
        let add = |sum: Crc, (path, bytes): (PathBuf, Vec<u8>)| {
            sum.and(path.as_os_str().as_encoded_bytes()).and(&bytes)
        };
        let found = files(&kept_dir(name)).into_iter().fold(Crc::NEW, add).value();
        assert!(
            found == checksum,
            "tests/logs/{name} has the sum {found:#010x}: restore it from git"
        );
    }
}
