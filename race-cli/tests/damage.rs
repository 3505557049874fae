//! What `cat`, `state` and `verify` print for each shape of damage, and the status that they end with.

use std::fs;
use std::ops::Range;
use std::path::PathBuf;
use std::process::Command;

use racelog::{Item, Log, Logger, Offset, Options, Query, Type};
use tempfile::TempDir;

/// The size of each entry here: a header, a payload of four digits, and the same as its key.
const ENTRY_BYTES: u32 = 32;
const SMALL_PARTS: &str = "part-soft-limit=1KiB";

/// Each entry has a key of its own, so the state holds what `cat` prints.
fn put(logger: &Logger, numbers: Range<usize>) {
    for text in numbers.map(|number| format!("{number:04}")) {
        logger.put(Type(1), text.as_bytes(), text.as_bytes()).unwrap();
    }
}

fn lines(numbers: impl Iterator<Item = usize>) -> String {
    numbers.map(|number| format!("{number:04}\n")).collect()
}

struct Specimen(TempDir);

impl Specimen {
    fn open(option: &str) -> (Self, Logger) {
        let (dir, mut options) = (TempDir::new().unwrap(), Options::new());
        options.set_pair("queue-size=64KiB").unwrap().set_pair(option).unwrap();
        let logger = options.open(&dir).unwrap();
        (Self(dir), logger)
    }

    /// The entries 0 to 99.
    fn closed(option: &str) -> Self {
        let (specimen, logger) = Self::open(option);
        for first in (0..100).step_by(10) {
            put(&logger, first..first + 10);
            logger.flush().unwrap();
        }
        logger.close().unwrap();
        specimen
    }

    /// What a killed writer leaves: 0 to 2 synced, 3 to 5 only written, and `queued` more in its queue.
    fn killed(queued: usize) -> Self {
        let (live, logger) = Self::open("sync-interval=1h");
        put(&logger, 0..3);
        logger.sync().unwrap();
        put(&logger, 3..6);
        logger.flush().unwrap();
        let _holds_up_the_rest = logger.entry(Type(1)).claim(8).unwrap();
        put(&logger, 6..6 + queued);
        let copy = Self(TempDir::new().unwrap());
        for name in ["race_000001.log", "race.queue", "race.status", "race.idx"] {
            fs::copy(live.path(name), copy.path(name)).unwrap();
        }
        copy
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn offsets(&self) -> Vec<Offset> {
        let mut reader = Log::open(&self.0).unwrap().read(&Query::default()).unwrap();
        let mut offsets = Vec::new();
        while let Some(Item::Entry(entry)) = reader.next().unwrap() {
            offsets.extend(entry.offset());
        }
        offsets
    }

    /// The numbers of the entries in the second part.
    fn middle(&self) -> Range<usize> {
        let offsets = self.offsets();
        let first_of = |part| offsets.iter().position(|offset| offset.part == part).unwrap();
        first_of(2)..first_of(3)
    }

    fn edit(&self, name: &str, change: impl FnOnce(&mut Vec<u8>)) {
        let mut bytes = fs::read(self.path(name)).unwrap();
        change(&mut bytes);
        fs::write(self.path(name), bytes).unwrap();
    }

    fn flip(&self, name: &str, byte: u32) {
        self.edit(name, |bytes| bytes[byte as usize] ^= 0xFF);
    }

    /// Flips the first byte of the first place that holds `text`.
    fn flip_text(&self, name: &str, text: &[u8]) {
        let place = fs::read(self.path(name)).unwrap().windows(text.len()).position(|w| w == text);
        self.flip(name, place.unwrap() as u32);
    }

    /// Runs `cat`, `state` and `verify`. Each that ends with another status than 0 must mention `cause`.
    #[track_caller]
    fn expect(&self, statuses: [i32; 3], printed: [&str; 2], cause: &str) {
        let commands = [&["cat", "--format=raw"][..], &["state", "--format=raw"], &["verify"]];
        for (index, arguments) in commands.into_iter().enumerate() {
            let mut command = Command::new(env!("CARGO_BIN_EXE_race"));
            let output = command.args(arguments).arg(self.0.path()).output().unwrap();
            let [out, errors] =
                [output.stdout, output.stderr].map(|o| String::from_utf8(o).unwrap());
            let case = format!("{arguments:?} said:\n{errors}{out}");
            assert_eq!(output.status.code(), Some(statuses[index]), "{case}");
            let report = match printed.get(index) {
                Some(printed) => {
                    assert_eq!(out, *printed, "{case}");
                    errors
                }
                None => errors + &out,
            };
            assert!(statuses[index] == 0 || report.contains(cause), "{case}");
            assert!(!report.contains("damage: damage"), "{case}");
        }
    }

    /// Expects all three to print the entries below `count` but for `lost`, and to exit with 3.
    #[track_caller]
    fn expect_loss(&self, count: usize, lost: Range<usize>, cause: &str) {
        let rest = lines((0..count).filter(|number| !lost.contains(number)));
        self.expect([3; 3], [&rest; 2].map(String::as_str), cause);
    }

    #[track_caller]
    fn expect_sound(&self, count: usize) {
        self.expect([0; 3], [lines(0..count).as_str(); 2], "");
    }
}

#[test]
fn an_unsynced_tail_cut_at_every_byte_gives_the_valid_prefix_and_0() {
    let specimen = Specimen::killed(0);
    let synced = specimen.offsets()[3].byte;
    for kept in (0..=3 * ENTRY_BYTES).rev() {
        specimen.edit("race_000001.log", |bytes| bytes.truncate((synced + kept) as usize));
        specimen.expect_sound(3 + (kept / ENTRY_BYTES) as usize);
    }
}

#[test]
fn a_flipped_byte_in_the_very_last_synced_entry_loses_it_alone_and_gives_3() {
    let specimen = Specimen::killed(0);
    let from = specimen.offsets()[2].byte;
    let to = from + ENTRY_BYTES;
    specimen.edit("race_000001.log", |bytes| bytes.truncate(to as usize));
    for byte in from..to {
        specimen.flip("race_000001.log", byte);
        specimen.expect_loss(3, 2..3, &format!("race_000001.log, bytes {from} to {to}"));
        specimen.flip("race_000001.log", byte);
    }
}

#[test]
fn a_flipped_byte_in_a_middle_part_loses_that_entry_alone_and_gives_3() {
    let specimen = Specimen::closed(SMALL_PARTS);
    let number = specimen.middle().start + 1;
    let from = specimen.offsets()[number].byte;
    specimen.flip("race_000002.log", from);
    let cause = format!("race_000002.log, bytes {from} to {}", from + ENTRY_BYTES);
    specimen.expect_loss(100, number..number + 1, &cause);
}

#[test]
fn a_missing_middle_part_gives_the_rest_and_3() {
    let specimen = Specimen::closed(SMALL_PARTS);
    let lost = specimen.middle();
    fs::remove_file(specimen.path("race_000002.log")).unwrap();
    specimen.expect_loss(100, lost, "race_000002.log is missing");
}

#[test]
fn a_middle_part_cut_between_two_entries_gives_the_rest_and_3() {
    let specimen = Specimen::closed(SMALL_PARTS);
    let lost = specimen.middle().start + 5..specimen.middle().end;
    let from = specimen.offsets()[lost.start].byte;
    specimen.edit("race_000002.log", |bytes| bytes.truncate(from as usize));
    specimen.expect_loss(100, lost, &format!("race_000002.log, bytes {from} to"));
}

#[test]
fn a_middle_part_swapped_for_another_logs_gives_the_rest_and_3() {
    let [specimen, other] = [SMALL_PARTS; 2].map(Specimen::closed);
    let lost = specimen.middle();
    fs::copy(other.path("race_000002.log"), specimen.path("race_000002.log")).unwrap();
    specimen.expect_loss(100, lost, "race_000002.log is not this log's");
}

#[test]
fn a_damaged_part_header_gives_every_entry_and_3_and_leaves_the_state_sure() {
    let specimen = Specimen::killed(0);
    specimen.flip("race_000001.log", 0);
    specimen.expect([3, 0, 3], [lines(0..6).as_str(); 2], "race_000001.log, bytes 0 to 64");
}

#[test]
fn damage_before_a_payload_that_is_itself_a_log_invents_nothing_and_gives_3() {
    let inner = fs::read(Specimen::closed(SMALL_PARTS).path("race_000001.log")).unwrap();
    let (specimen, logger) = Specimen::open("sync-interval=1s");
    logger.put(Type(1), b"inner", &inner).unwrap();
    put(&logger, 0..3);
    logger.close().unwrap();
    specimen.flip("race_000001.log", specimen.offsets()[0].byte);
    specimen.expect_loss(3, 0..0, "race_000001.log, bytes 64 to");
}

#[test]
fn a_damaged_snapshot_gives_3_except_for_the_state_which_falls_back() {
    let specimen = Specimen::closed("sync-interval=1s");
    specimen.flip("race_000001.log", Log::open(&specimen.0).unwrap().end().byte - 1);
    specimen.expect([3, 0, 3], [lines(0..100).as_str(); 2], "race_000001.log, bytes");
}

#[test]
fn a_damaged_base_gives_3_except_for_cat_which_does_not_need_it() {
    let specimen = Specimen::closed(SMALL_PARTS);
    Options::new().set("retain-age", "1ns").unwrap().open(&specimen.0).unwrap().close().unwrap();
    let mut reader = Log::open(&specimen.0).unwrap().read(&Query::default()).unwrap();
    assert!(matches!(reader.next().unwrap(), Some(Item::Gap(_))));
    let retained = std::iter::from_fn(|| reader.next().unwrap().map(drop)).count();
    let printed = lines(100 - retained..100);
    specimen.expect([0; 3], [&printed, &lines(0..100)], "");
    specimen.flip_text("race.base.1", b"00000000");
    specimen.expect([0, 3, 3], [&printed, &lines(1..100)], "race.base");
}

#[test]
fn a_dead_writers_queue_gives_0_and_a_scribbled_one_3() {
    let specimen = Specimen::killed(3);
    specimen.expect_sound(9);
    specimen.flip_text("race.queue", b"00070007");
    specimen.expect_loss(9, 7..8, "damage");
}

#[test]
fn a_damaged_index_or_status_loses_nothing_and_gives_0() {
    let specimen = Specimen::closed(SMALL_PARTS);
    specimen.flip("race.idx", 100);
    specimen.expect_sound(100);
    specimen.flip("race.status", 40);
    specimen.flip("race.status", 256 + 40);
    specimen.expect_sound(100);
}

#[test]
fn a_newer_format_gives_1_and_its_version() {
    let specimen = Specimen::closed("sync-interval=1s");
    specimen.edit("race_000001.log", |bytes| {
        bytes[8] = 3;
        let checksum = race_logfile::file_header::checksum(&bytes[..64]);
        bytes[12..16].copy_from_slice(&checksum.to_le_bytes());
    });
    specimen.expect([1; 3], [""; 2], "race_000001.log has format version 3");
}
