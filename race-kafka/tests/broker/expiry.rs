//! Logs that lack entries: parts that have expired, and damage.

use std::fs;

use racelog::{Logger, Type};

use crate::kafka::{Kafka, eventually};
use crate::race::{Recorder, record_mixture};

const RETENTION: &[&str] =
    &["part-soft-limit=256KiB", "part-hard-limit=512KiB", "retain-size=2MiB"];

/// Appends keyless entries until all that the log holds now has expired, and closes it.
fn expire_all(recorder: &Recorder, logger: Logger) {
    logger.sync().unwrap();
    let end = recorder.log().end();
    eventually(|| {
        for _ in 0..64 {
            logger.append(Type(9), &[b'.'; 4096]).unwrap();
        }
        logger.sync().unwrap();
        (recorder.log().start().part > end.part + 1).then_some(())
    });
    logger.close().unwrap();
}

#[test]
fn a_new_cursor_on_a_log_with_expired_parts_starts_with_the_state() {
    let kafka = Kafka::take();
    let recorder = Recorder::new(&kafka, "latecomer");
    let logger = recorder.logger(RETENTION);
    record_mixture(&logger, 0..5000);
    expire_all(&recorder, logger);
    record_mixture(&recorder.logger(&[]), 5000..5500);

    recorder.ship(0, &[]);
    recorder.assert_state_shipped(&kafka);
    let offsets: Vec<_> = kafka.records("latecomer").iter().map(|record| record.offset()).collect();
    let (state, rest) =
        offsets.split_at(offsets.partition_point(|&offset| offset < recorder.log().start()));
    assert!(
        state.len() > 1000 && state.is_sorted_by(|a, b| a < b),
        "the state comes once, under its own offsets"
    );
    assert_eq!(rest, recorder.offsets());
    assert!(recorder.ship(0, &[]).contains(" 0 entries"));
}

#[test]
fn a_cursor_that_retention_overtook_reports_the_gap_and_ships_the_puts_and_deletes_it_missed() {
    let kafka = Kafka::take();
    let recorder = Recorder::new(&kafka, "overtaken");
    let logger = recorder.logger(RETENTION);
    logger.put(Type(1), b"shipped", b"once").unwrap();
    logger.put(Type(1), b"changed", b"old").unwrap();
    logger.put(Type(1), b"doomed", b"dead").unwrap();
    logger.sync().unwrap();
    recorder.ship(0, &[]);
    logger.put(Type(1), b"changed", b"new").unwrap();
    logger.delete(Type(1), b"doomed").unwrap();
    expire_all(&recorder, logger);

    assert!(recorder.ship(3, &[]).contains("expired"));
    let records = kafka.records("overtaken");
    let keyed =
        records.iter().filter(|record| record.key.is_some()).filter_map(|record| record.text());
    assert_eq!(keyed.collect::<Vec<_>>(), ["once", "old", "dead", "new"]);
    recorder.assert_state_shipped(&kafka);
}

#[test]
fn damage_is_reported_and_all_that_is_readable_is_shipped() {
    let kafka = Kafka::take();
    let recorder = Recorder::new(&kafka, "damaged");
    record_mixture(&recorder.logger(&[]), 0..1000);
    let part = recorder.dir().join("race_000001.log");
    let mut bytes = fs::read(&part).unwrap();
    bytes[recorder.offsets()[500].byte as usize + 10] ^= 1;
    fs::write(&part, bytes).unwrap();

    assert!(recorder.ship(3, &[]).contains("999 entries"));
    recorder.assert_shipped(&kafka);
}
