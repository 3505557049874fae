//! What the fuzz targets share.
//!
//! A target takes its input for one file of the log in `tests/logs/v1`, [`seal`]s it so that the
//! checksums hold and the parsers behind them are reached, and calls [`exercise()`]. The files of
//! that log are therefore the seeds. Such a log may lie, so no answer counts as wrong: a finding is
//! a panic, a hang, a large allocation, or a reader that goes backwards.

mod exercise;
pub mod mutate;
pub mod seal;

use std::path::Path;
use std::{collections::BTreeMap, fs, sync::LazyLock};

use race_logfile::{Directory, Survey, part_name};

/// The log that every run starts from.
pub struct Kept {
    /// Its survey.
    pub log: Survey,
    /// The name of its last part.
    pub last_part: String,
    /// The contents of its files.
    pub files: BTreeMap<String, Vec<u8>>,
}

/// The file of the kept log's cursor.
pub const CURSOR_FILE: &str = "cursors/billing";

/// See [`Kept`].
pub static KEPT: LazyLock<Kept> = LazyLock::new(|| {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../tests/logs/v1");
    let log = Survey::open(Directory::on_disk(&path).unwrap()).unwrap();
    let names = log.dir().names().unwrap().into_iter().filter(|name| name.starts_with("race"));
    let read = |name: String| (name.clone(), fs::read(path.join(name)).unwrap());
    let files = names.chain([CURSOR_FILE.into()]).map(read).collect();
    Kept { last_part: part_name(log.end().part), log, files }
});

/// Reads, in every way, a copy of the kept log in which the file `name` holds `bytes`.
pub fn exercise(name: &str, bytes: &[u8]) {
    let dir = tempfile::tempdir().unwrap();
    fs::create_dir(dir.path().join("cursors")).unwrap();
    for (other, kept) in &KEPT.files {
        fs::write(dir.path().join(other), if other == name { bytes } else { kept }).unwrap();
    }
    exercise::read(dir.path());
    // A writer costs as much as several readers, so only some inputs get one.
    if race_logfile::crc::Crc::of(bytes).value().is_multiple_of(8) {
        exercise::write(dir.path());
        exercise::read(dir.path());
    }
}
