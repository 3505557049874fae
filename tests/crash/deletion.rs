//! Somebody deletes a part while the writer has it open.

use std::fs;

use race_logfile::part_name;
use race_tests::{Contents, options};
use racelog::{ErrorKind, GapCause, Log, Logger, Type};

const KIND: Type = Type(1);

#[test]
fn a_part_deleted_under_the_writer_is_reported_to_it_and_to_readers() {
    let dir = tempfile::tempdir().unwrap();
    let logger = options("part-soft-limit=1K part-hard-limit=2K").open(&dir).unwrap();
    logger.append(KIND, &[1; 1500]).unwrap();
    logger.flush().unwrap();
    logger.append(KIND, &[2; 600]).unwrap();
    logger.sync().unwrap();
    let part = Log::open(&dir).unwrap().end().part;
    fs::remove_file(dir.path().join(part_name(part))).unwrap();

    logger.append(KIND, b"into the void").unwrap();
    let error = logger.sync().unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Damaged);
    assert!(error.to_string().contains(&part_name(part)), "{error}");
    logger.append(KIND, b"after the report").unwrap();
    assert_eq!(logger.close().unwrap_err().kind(), ErrorKind::Damaged);

    let logger = Logger::open(&dir).unwrap();
    logger.append(KIND, b"after reopening").unwrap();
    logger.close().unwrap();
    let contents = Contents::of(&dir);
    assert_eq!(contents.payloads(), [&[1; 1500][..], b"after the report", b"after reopening"]);
    let gaps: Vec<_> = contents.gaps.iter().map(|gap| (gap.cause, gap.to.unwrap().part)).collect();
    assert_eq!(gaps, [(GapCause::MissingPart, part)]);
}

#[test]
fn a_log_deleted_under_the_writer_fails_its_close() {
    let dir = tempfile::tempdir().unwrap();
    let logger = Logger::open(dir.path().join("log")).unwrap();
    fs::remove_dir_all(dir.path().join("log")).unwrap();
    logger.append(KIND, b"into the void").unwrap();
    assert_eq!(logger.close().unwrap_err().kind(), ErrorKind::Damaged);
}
