//! Shipping from a promoted mirror, and waiting for the shipper.

use std::{collections::HashMap, time::Duration};

use racelog::mirror::{MirrorSource, MirrorTarget, copy};
use racelog::{Batch, ErrorKind, Type};

use crate::kafka::{Kafka, PATIENCE};
use crate::race::Recorder;

fn append(recorder: &Recorder, texts: &[&str]) {
    let logger = recorder.logger(&[]);
    for text in texts {
        logger.append(Type(1), text.as_bytes()).unwrap();
    }
}

/// What is left of the topic for a consumer that keeps the highest offset for each value of `headers`.
fn without_duplicates(kafka: &Kafka, topic: &str, headers: &[&str]) -> Vec<String> {
    let (mut highest, mut kept) = (HashMap::new(), Vec::new());
    kafka.scan(topic, |record| {
        let values = Vec::from_iter(headers.iter().map(|&name| record.headers[name].clone()));
        let highest = highest.entry((values, record.partition)).or_default();
        if record.offset() > *highest {
            *highest = record.offset();
            kept.push(record.text().unwrap().to_owned());
        }
    });
    kept
}

#[test]
fn dropping_duplicates_as_documented_drops_nothing_of_a_promoted_mirror() {
    let kafka = Kafka::take();
    let [old, new] = [(); 2].map(|()| Recorder::new(&kafka, "failover"));
    append(&old, &["first"]);
    old.ship(0, &[]);
    append(&old, &["mirrored"]);
    let (source, target) = (MirrorSource::new(old.dir()), MirrorTarget::new(new.dir()));
    copy(&source, &target, &|| false, &mut |_| {}).unwrap();
    append(&old, &["old"]);
    old.ship(0, &[]);

    append(&new, &["new"]);
    assert_eq!(old.offsets(), new.offsets());
    assert!(new.ship(0, &[]).contains(" 2 entries"), "it goes on from the mirrored cursor");
    assert_eq!(kafka.records("failover").len(), 5);
    let kept = |headers| without_duplicates(&kafka, "failover", headers);
    assert_eq!(kept(&["race.log", "race.timeline"]), ["first", "mirrored", "old", "new"]);
    assert_eq!(kept(&["race.log"]), ["first", "mirrored", "old"]);
}

#[test]
fn a_wait_for_the_shipper_ends_when_kafka_has_the_entry_or_it_was_left_out() {
    let kafka = Kafka::take();
    let recorder = Recorder::new(&kafka, "awaited");
    let (logger, mut batch) = (recorder.logger(&["sync-interval=1h"]), Batch::new());
    batch.append(Type(1), b"left out").unwrap();
    batch.append(Type(1), b"its neighbour").unwrap();
    let incomplete = logger.commit(&mut batch).unwrap();
    logger.flush().unwrap();
    let follower =
        recorder.follow(&["--cursor", "k", "--skip", &recorder.offsets()[0].to_string()]);

    let ticket = logger.append(Type(1), b"awaited").unwrap();
    logger.wait_cursor("k", ticket, PATIENCE).unwrap();
    assert_eq!(kafka.records("awaited").last().unwrap().text(), Some("awaited"));
    let waited = logger.wait_cursor("k", incomplete, Duration::ZERO);
    assert_eq!(waited.unwrap_err().kind(), ErrorKind::Missed);
    follower.terminate();
}
