//! The sound logs that inputs are put into: one of each format, both left by a killed writer.

use std::path::{Path, PathBuf};
use std::{fs, ops::ControlFlow, sync::LazyLock};

use race_logfile::{Directory, Survey, part_name};
use racelog::{Batch, Log, Options, Packer, Type};

use crate::memory::{Files, Memory};

/// The file of each sample's cursor.
pub const CURSOR_FILE: &str = "cursors/billing";

/// A log in memory.
pub struct Sample {
    /// Its survey.
    pub log: Survey,
    /// Its files.
    pub files: Files,
}

/// The released format's kept log, and that log as today's writer continues it. The second is saved
/// with the corpus, so that a finding can be run again.
pub static SAMPLES: LazyLock<[Sample; 2]> = LazyLock::new(|| {
    let (first, saved) = (load(&in_crate("../tests/logs/v1")), in_crate("corpus/sample"));
    if !saved.exists() {
        save(&continued(&first), &saved);
    }
    [first, load(&saved)].map(|files| {
        let log = Survey::open(Directory::root(Memory::of(files.clone()))).unwrap();
        Sample { log, files }
    })
});

/// The second of those, recovered, with some puts more, closed and packed.
pub static PACKED: LazyLock<Sample> = LazyLock::new(|| {
    let saved = in_crate("corpus/packed-sample");
    if !saved.exists() {
        save(&SAMPLES[1].files, &saved);
        let logger = Options::new().open(&saved).unwrap();
        for key in 0..9 {
            logger.put(Type(2), format!("key {key}").as_bytes(), b"packed").unwrap();
        }
        logger.close().unwrap();
        Packer::open(&saved).unwrap().pack(|_, _| ControlFlow::Continue(())).unwrap();
    }
    let files = load(&saved);
    Sample { log: Survey::open(Directory::root(Memory::of(files.clone()))).unwrap(), files }
});

impl Sample {
    /// The index of the one whose format a file's header names.
    pub fn index_for(file: &[u8]) -> usize {
        usize::from(file.get(8) != Some(&1))
    }

    /// The name of its last part.
    pub fn last_part(&self) -> String {
        part_name(self.log.end().part)
    }
}

/// A path within the fuzzers' crate.
pub fn in_crate(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

fn load(dir: &Path) -> Files {
    let names = Directory::on_disk(dir).unwrap().names().unwrap();
    let names = names.iter().map(String::as_str).chain([CURSOR_FILE]);
    names.filter_map(|name| Some((name.into(), fs::read(dir.join(name)).ok()?.into()))).collect()
}

/// Writes `files` into `dir`.
pub fn save(files: &Files, dir: &Path) {
    fs::create_dir_all(dir.join(CURSOR_FILE).parent().unwrap()).unwrap();
    files.iter().for_each(|(name, bytes)| fs::write(dir.join(&**name), bytes).unwrap());
}

fn continued(files: &Files) -> Files {
    let dir = tempfile::tempdir().unwrap();
    save(files, dir.path());
    crate::exercise::write(dir.path());
    let logger = Options::new().set("queue-size", "4KiB").unwrap().open(&dir).unwrap();
    let put = |key: u8| _ = logger.put(Type(2), format!("key {key}").as_bytes(), b"later").unwrap();
    let commit = || {
        let mut batch = Batch::new();
        batch.put(Type(2), b"key 0", b"together").unwrap();
        batch.append(Type(1), b"together").unwrap();
        batch.delete(Type(2), b"key 1").unwrap();
        logger.commit(&mut batch).unwrap();
    };
    for keys in [0..9, 2..4] {
        keys.for_each(put);
        commit();
        logger.delete(Type(2), b"key 5").unwrap();
        logger.snapshot_with(&[Type(1)]).unwrap().remove(0).supply(b"tally").unwrap();
        logger.sync().unwrap();
    }
    let log = Log::open(&dir).unwrap();
    log.cursor("billing").unwrap().commit(log.end()).unwrap();
    let _holds_up_the_rest = logger.entry(Type(1)).claim(8).unwrap();
    (3..7).for_each(put);
    commit();
    load(dir.path())
}
