//! A small log whose true contents are known, the means to harm it, and what must hold afterwards.

use std::collections::BTreeMap;
use std::fs;
use std::ops::Range;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};

use race_logfile::Condition;
use race_logfile::{
    Directory, RawItem, STATUS_NAME, Status, StatusFile, Survey, file_header, part_name,
};
use race_tests::{Contents, Gate, Owned, eventually, options};
use racelog::{At, Filter, Gap, Log, Logger, Offset, Time, Type, Verdict};
use tempfile::TempDir;

pub const EVENT: Type = Type(1);
pub const VALVE: Type = Type(2);
pub const QUEUE: &str = "race.queue";
const BOOT_ID: Range<usize> = 40..48;
const QUEUE_INODE: Range<usize> = 104..112;
pub const BOOT_TIMES: Range<usize> = 72..88;
/// Each part holds about 25 entries, and ends with a snapshot.
pub const SMALL_PARTS: &str = "queue-size=16KiB part-soft-limit=1KiB part-hard-limit=4KiB";
/// The only snapshots are those that are asked for, and the one at the close.
pub const ONE_PART: &str = "queue-size=16KiB";

/// The workload's entry `number`. Some keys change all the time, and some never again.
pub fn step(number: u32) -> Owned {
    let (kind, key, is_delete) = match number % 10 {
        0 => (VALVE, Some(format!("once {number}")), false),
        3 | 7 => (EVENT, None, false),
        5 => (VALVE, Some(String::new()), false),
        digit => (VALVE, Some(format!("key {}", number % 7)), digit == 9),
    };
    let payload = if is_delete { String::new() } else { format!("step {number}") }.into();
    let (time, key) = (Time(number.into()), key.map(Vec::from));
    Owned { offset: None, kind, time, key, is_delete, payload }
}

pub fn steps(numbers: Range<u32>) -> Vec<Owned> {
    numbers.map(step).collect()
}

pub fn record(logger: &Logger, numbers: Range<u32>) {
    for entry in steps(numbers) {
        let draft = logger.entry(entry.kind).time(entry.time);
        let draft = match &entry.key {
            Some(key) if entry.is_delete => draft.delete(key),
            Some(key) => draft.key(key),
            None => draft,
        };
        draft.copy(&entry.payload).unwrap();
    }
}

pub fn without_offsets(entries: &[Owned]) -> Vec<Owned> {
    entries.iter().map(|entry| Owned { offset: None, ..entry.clone() }).collect()
}

/// The state that `entries` leave, in log order and without offsets.
pub fn state_after(entries: &[Owned]) -> Vec<Owned> {
    let mut live: Vec<Owned> = Vec::new();
    for entry in without_offsets(entries).into_iter().filter(|entry| entry.key.is_some()) {
        live.retain(|old| (old.kind, &old.key) != (entry.kind, &entry.key));
        live.extend((!entry.is_delete).then_some(entry));
    }
    live
}

pub fn has_damage(contents: &Contents) -> bool {
    contents.gaps.iter().any(Gap::is_damage)
}

/// Where an entry lies, be it the application's or RACE's own.
#[derive(Clone, Copy, Debug)]
pub struct Place {
    pub start: Offset,
    pub end: Offset,
    pub kind: Type,
    pub changes_state: bool,
}

pub struct Specimen {
    dir: TempDir,
    /// All that was ever appended, with the offsets that it had before any harm.
    pub truth: Vec<Owned>,
}

impl Specimen {
    pub fn empty() -> Self {
        Self { dir: TempDir::new().unwrap(), truth: Vec::new() }
    }

    /// The log that `write` makes, closed.
    pub fn new(pairs: &str, write: impl FnOnce(&Logger)) -> Self {
        let mut specimen = Self::empty();
        let logger = specimen.open(pairs);
        write(&logger);
        logger.close().unwrap();
        specimen.truth = specimen.read().entries;
        specimen
    }

    /// A hundred steps in four parts or more.
    pub fn closed() -> Self {
        let specimen = Self::new(SMALL_PARTS, |logger| {
            for first in (0..100).step_by(5) {
                record(logger, first..first + 5);
                logger.flush().unwrap();
            }
        });
        assert_eq!(without_offsets(&specimen.truth), steps(0..100));
        assert!(specimen.log().end().part >= 4);
        specimen
    }

    /// What a killed writer leaves: it has written all of `write`, and none of `queue`.
    pub fn killed(pairs: &str, write: impl FnOnce(&Logger), queue: impl FnOnce(&Logger)) -> Self {
        Self::empty().killed_writer(pairs, |logger, _| write(logger), |logger, _| queue(logger))
    }

    /// Like [`killed`](Self::killed), for a writer of this log. The closures get its directory.
    pub fn killed_writer(
        &self,
        pairs: &str,
        write: impl FnOnce(&Logger, &Path),
        queue: impl FnOnce(&Logger, &Path),
    ) -> Self {
        let (mut options, gate) = (options(&format!("sync-interval=1h {pairs}")), Gate::default());
        let logger = options.storage(gate.on_writes()).open(self.dir()).unwrap();
        write(&logger, self.dir());
        logger.flush().unwrap();
        gate.set_shut(true);
        queue(&logger, self.dir());
        eventually("the logger is idle or held up", || {
            gate.waiting() > 0 || logger.counters().queue_bytes == 0
        });
        let mut specimen = Self::copy_of(self.dir()).into_original();
        gate.set_shut(false);
        specimen.truth = specimen.read().entries;
        specimen
    }

    pub fn copy_of(dir: &Path) -> Self {
        let specimen = Self::empty();
        copy(dir, specimen.dir());
        specimen
    }

    pub fn copy(&self) -> Self {
        Self { truth: self.truth.clone(), ..Self::copy_of(self.dir()).into_original() }
    }

    /// Makes the status and the queue, where they are sound, name these files as the writer's own.
    fn into_original(self) -> Self {
        let inode = |name| fs::metadata(self.path(name)).unwrap().ino();
        let dir = Directory::on_disk(self.dir()).unwrap();
        let status = StatusFile::open(&dir).unwrap().and_then(|file| file.read().ok()?);
        if let Some(status) = status.filter(|status| status.condition == Condition::UNCLEAN) {
            let own = Status { home: inode(STATUS_NAME), born: Time(0), ..status };
            StatusFile::open_to_write(&dir).unwrap().write(&own).unwrap();
        }
        let queue = fs::read(self.path(QUEUE)).unwrap_or_default();
        let header = queue.get(..QUEUE_INODE.end);
        if header
            .is_some_and(|header| header[12..16] == file_header::checksum(header).to_le_bytes())
        {
            let own = inode(QUEUE).to_le_bytes();
            edit_header(&self.path(QUEUE), |header| header[QUEUE_INODE].copy_from_slice(&own));
        }
        self
    }

    pub fn dir(&self) -> &Path {
        self.dir.path()
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.dir().join(name)
    }

    pub fn part(&self, number: u32) -> PathBuf {
        self.path(&part_name(number))
    }

    pub fn log(&self) -> Log {
        Log::open(self.dir()).unwrap()
    }

    pub fn open(&self, pairs: &str) -> Logger {
        options(pairs).open(self.dir()).unwrap()
    }

    pub fn read(&self) -> Contents {
        Contents::of(self.dir())
    }

    pub fn state(&self) -> Contents {
        Contents::state(&self.log(), At::End, &Filter::default()).unwrap()
    }

    pub fn verify(&self) -> Verdict {
        self.log().verify(|_, _| ()).unwrap()
    }

    pub fn places(&self) -> Vec<Place> {
        let log = Survey::open(Directory::on_disk(self.dir()).unwrap()).unwrap();
        let (mut reader, mut places) = (log.reader(), Vec::new());
        while let Some(item) = reader.next().unwrap() {
            if let RawItem::Entry(start, race_logfile::RawEntry { header, .. }) = item {
                let (end, changes_state) =
                    (start.plus(header.size_bytes()), header.changes_state());
                places.push(Place { start, end, kind: header.kind, changes_state });
            }
        }
        places
    }

    pub fn places_of(&self, kind: Type) -> Vec<Place> {
        self.places().into_iter().filter(|place| place.kind == kind).collect()
    }

    /// Where a part's entries end.
    pub fn end_of(&self, part: u32) -> Offset {
        self.places().iter().rfind(|place| place.start.part == part).unwrap().end
    }

    /// The true entries, less those that begin in `lost`.
    pub fn all_but(&self, lost: Range<Offset>) -> Vec<Owned> {
        let is_lost = |entry: &Owned| entry.offset.is_some_and(|offset| lost.contains(&offset));
        self.truth.iter().filter(|entry| !is_lost(entry)).cloned().collect()
    }

    /// Flips a byte of a part. A second call mends it.
    pub fn flip(&self, at: Offset) {
        flip(&self.part(at.part), at.byte.into());
    }

    /// Makes the queue one of an earlier boot, whose pages may be stale.
    pub fn reboot(&self) {
        edit_header(&self.path(QUEUE), |header| {
            header[BOOT_ID].copy_from_slice(&1u64.to_le_bytes());
            // A header that a stale page has zeroed is too short to have them.
            header.get_mut(BOOT_TIMES).unwrap_or_default().fill(1);
        });
    }

    /// Takes away the proof that the queue is of this boot, as a sandbox with its own clocks does.
    pub fn disguise_boot(&self) {
        edit_header(&self.path(QUEUE), |header| {
            header[BOOT_ID].fill(0);
            header[BOOT_TIMES.start..][..8].fill(0);
        });
    }

    /// Lets another writer append some steps and close the log.
    pub fn carry_on(&mut self, pairs: &str, numbers: Range<u32>) {
        let logger = self.open(pairs);
        record(&logger, numbers.clone());
        logger.close().unwrap();
        self.truth.extend(steps(numbers));
    }

    /// Lets retention fold all parts but the last.
    pub fn fold(&self) {
        let logger = self.open(&format!("{SMALL_PARTS} retain-age=1ns"));
        eventually("only one part is left", || {
            self.log().summary(|_, _| ()).unwrap().parts.len() == 1
        });
        logger.close().unwrap();
    }

    /// Checks that the state is the true one, and is given as sound.
    #[track_caller]
    pub fn assert_sound_state(&self) {
        let state = self.state();
        assert_eq!(state.gaps, []);
        assert_eq!(without_offsets(&state.entries), state_after(&self.truth));
    }

    /// Checks that the state is the true one or else says that it may not be, whole and key by key.
    #[track_caller]
    pub fn assert_honest_state(&self, case: &str) {
        let (log, all) = (self.log(), without_offsets(&self.truth));
        let keys = ["once 0", "once 30", "key 3", ""].map(|key| Some(Vec::from(key)));
        for key in keys.into_iter().chain([None]) {
            let mut expected = state_after(&all);
            expected.retain(|entry| key.is_none() || entry.key == key);
            let state = Contents::state(&log, At::End, &Filter { types: vec![], key }).unwrap();
            let entries = without_offsets(&state.entries);
            assert!(entries.iter().all(|entry| all.contains(entry)), "{case}: {state:?}");
            assert!(has_damage(&state) || entries == expected, "{case}: {state:?}");
        }
    }

    /// Checks that readers lose the entries in `lost` and no others, and that all say so.
    #[track_caller]
    pub fn assert_loses(&self, lost: Range<Offset>, gaps: &[Gap]) {
        let read = self.read();
        assert_eq!(read.gaps, gaps);
        assert_eq!(read.entries, self.all_but(lost));
        let (verdict, summary) = (self.verify(), self.log().summary(|_, _| ()).unwrap());
        assert!(gaps.iter().all(|gap| verdict.damage.contains(&gap.to_string())), "{verdict:?}");
        assert_eq!(verdict.entries, read.entries.len() as u64);
        assert_eq!((summary.damaged, &summary.gaps[..]), (true, gaps));
        self.assert_honest_state(&format!("{gaps:?}"));
    }

    /// Checks that a writer keeps what readers see now, and gives no offset out again.
    #[track_caller]
    pub fn assert_writable(&self, case: &str) {
        let (before, mut copy) = (self.read(), self.copy());
        copy.carry_on(SMALL_PARTS, 1000..1001);
        let mut after = copy.read();
        let added = after.entries.pop().unwrap();
        assert_eq!(added.payload, step(1000).payload, "{case}");
        assert!(self.truth.iter().all(|entry| entry.offset < added.offset), "{case}");
        assert_eq!(without_offsets(&after.entries), without_offsets(&before.entries), "{case}");
        assert_eq!(has_damage(&after), has_damage(&before), "{case}: {:?}", after.gaps);
    }
}

/// The contents of all files beneath `dir`, by their relative paths.
pub fn files(dir: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let mut all = BTreeMap::new();
    for item in fs::read_dir(dir).unwrap().map(Result::unwrap) {
        let (path, name) = (item.path(), PathBuf::from(item.file_name()));
        if path.is_dir() {
            all.extend(files(&path).into_iter().map(|(inner, bytes)| (name.join(inner), bytes)));
        } else {
            all.insert(name, fs::read(path).unwrap());
        }
    }
    all
}

pub fn copy(from: &Path, to: &Path) {
    for (name, bytes) in files(from) {
        fs::create_dir_all(to.join(&name).parent().unwrap()).unwrap();
        fs::write(to.join(name), bytes).unwrap();
    }
}

fn edit(path: &Path) -> fs::File {
    fs::File::options().read(true).write(true).open(path).unwrap()
}

pub fn flip(path: &Path, position: u64) {
    let (file, mut byte) = (edit(path), [0]);
    file.read_exact_at(&mut byte, position).unwrap();
    file.write_all_at(&[!byte[0]], position).unwrap();
}

pub fn overwrite(path: &Path, position: u64, bytes: &[u8]) {
    edit(path).write_all_at(bytes, position).unwrap();
}

/// Changes a file's header, and gives it the checksum that its writer would have.
pub fn edit_header(path: &Path, change: impl FnOnce(&mut [u8])) {
    let mut header = fs::read(path).unwrap();
    header.truncate(64 + 8 * usize::from(header[9]));
    change(&mut header);
    let checksum = file_header::checksum(&header);
    header[12..16].copy_from_slice(&checksum.to_le_bytes());
    overwrite(path, 0, &header);
}

pub fn cut(path: &Path, size_bytes: u64) {
    edit(path).set_len(size_bytes).unwrap();
}

pub fn size_of(path: &Path) -> u64 {
    fs::metadata(path).unwrap().len()
}

/// Bytes that look random, and are the same in each run.
pub fn noise(seed: u64, size_bytes: usize) -> Vec<u8> {
    let byte = |index: u64| {
        let mixed = (seed << 32 | index).wrapping_add(1).wrapping_mul(0x9E37_79B9_7F4A_7C15);
        ((mixed ^ mixed >> 29).wrapping_mul(0xBF58_476D_1CE4_E5B9) >> 56) as u8
    };
    (0..size_bytes as u64).map(byte).collect()
}
