//! Options, the one writer, and the files that a logger makes.

use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::{fs, path::Path, time::Duration};

use race_tests::{Contents, options};
use racelog::{ErrorKind, Log, Logger, OPTIONS, Options, parse_duration, parse_size};

use crate::KIND;

fn names(dir: impl AsRef<Path>) -> Vec<String> {
    race_logfile::Directory::on_disk(dir.as_ref()).unwrap().names().unwrap()
}

#[test]
fn a_second_writer_is_refused_and_told_the_first_ones_pid() {
    let dir = tempfile::tempdir().unwrap();
    let first = Logger::open(&dir).unwrap();
    assert_eq!(Log::open(&dir).unwrap().writer(), Some(std::process::id()));
    let error = Logger::open(&dir).err().unwrap();
    assert_eq!(error.kind(), ErrorKind::Locked);
    assert!(error.to_string().contains(&format!("process {}", std::process::id())), "{error}");
    first.close().unwrap();
    Logger::open(&dir).unwrap();
}

#[test]
fn a_closed_log_goes_on_in_its_last_part_and_keeps_no_queue() {
    let scratch = tempfile::tempdir().unwrap();
    let dir = scratch.path().join("not/there/yet");
    for payload in [b"one", b"two"] {
        Logger::open(&dir).unwrap().append(KIND, payload).unwrap();
    }
    assert_eq!(Contents::of(&dir).payloads(), [b"one", b"two"]);
    assert_eq!(names(&dir), ["race.base", "race.idx", "race.status", "race_000001.log"]);
}

#[test]
fn queue_dir_holds_the_queue_and_recovery_finds_it_without_being_told() {
    let (dir, elsewhere) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    let logger = options(&format!("full-timeout=0s queue-dir={}", elsewhere.path().display()))
        .open(&dir)
        .unwrap();
    assert!(matches!(&names(&elsewhere)[..], [name] if name.contains(&logger.id().to_string())));
    std::mem::forget(logger.entry(KIND).claim(0).unwrap());
    logger.append(KIND, b"stuck in the queue").unwrap();
    logger.close().unwrap_err();

    assert_eq!(Logger::open(&dir).unwrap().opening().recovered_entries, 1);
    assert_eq!(names(&elsewhere), [""; 0]);
}

#[test]
fn blocks_that_were_allocated_ahead_are_given_back_at_close() {
    let dir = tempfile::tempdir().unwrap();
    let logger = Logger::open(&dir).unwrap();
    logger.append(KIND, &[1; 300 << 10]).unwrap();
    logger.close().unwrap();
    let part = fs::metadata(dir.path().join("race_000001.log")).unwrap();
    assert!(part.blocks() * 512 < 2 * part.len(), "{part:?}");
}

#[test]
fn files_are_private_by_default_and_have_the_mode_that_is_asked_for() {
    for (settings, required, allowed) in [("", 0o600, 0o640), ("file-mode=0666", 0o666, 0o666)] {
        let dir = tempfile::tempdir().unwrap();
        let _logger = options(&format!("retain-age=1d {settings}")).open(&dir).unwrap();
        assert_eq!(names(&dir).len(), 5);
        for name in names(&dir) {
            let mode = fs::metadata(dir.path().join(&name)).unwrap().permissions().mode() & 0o777;
            assert!(mode & required == required && mode & !allowed == 0, "{name} has {mode:o}");
        }
    }
}

#[test]
fn sizes_and_durations_are_read_as_people_type_them() {
    for text in ["64MiB", "64M", "64m", "64 MB", "65536KiB", "67108864", " 0.0625GiB "] {
        assert_eq!(parse_size(text).unwrap(), 64 << 20, "{text}");
    }
    for (text, millis) in
        [("500ms", 500), ("1.5s", 1500), ("1m 30s", 90_000), ("7d", 604_800_000), ("0", 0)]
    {
        assert_eq!(parse_duration(text).unwrap(), Duration::from_millis(millis), "{text}");
    }
}

#[test]
fn a_wrong_option_is_an_error_that_names_it() {
    let wrong = [
        "queue-sise=1M",
        "queue-size=lots",
        "queue-size=2GiB",
        "queue-size=-1",
        "full-timeout=5",
        "part-hard-limit=3GiB",
        "file-mode=999",
        "file-mode=0400",
        "retain-size=0",
        "retain-age=0s",
        "cpus=1-0",
        "cpus=0,",
        "cpus=0-99999999999",
        "sync-interval",
    ];
    for pair in wrong {
        let error = Options::new().set_pair(pair).err().unwrap();
        assert_eq!(error.kind(), ErrorKind::InvalidOption);
        assert!(error.to_string().contains(pair.split('=').next().unwrap()), "{error}");
    }
    let dir = tempfile::tempdir().unwrap();
    let error = options("part-soft-limit=2M part-hard-limit=1M").open(&dir).err().unwrap();
    assert!(error.to_string().contains("part-soft-limit") && names(&dir).is_empty(), "{error}");
}

#[test]
fn the_options_page_is_the_table_of_options() {
    let page = include_str!("../../docs/options.md");
    for option in OPTIONS {
        Options::new().set(option.name, option.default).unwrap();
        let row = format!("| `{}` | {} | {} |", option.name, option.default, option.help);
        assert!(page.contains(&row), "docs/options.md lacks\n{row}");
    }
    assert_eq!(page.lines().filter(|line| line.starts_with("| `")).count(), OPTIONS.len());
}
