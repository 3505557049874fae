//! Entries that Kafka does not take.

use std::collections::HashSet;
use std::thread;
use std::time::Duration;

use racelog::{Logger, Offset, Ticket, Time, Type};

use crate::kafka::Kafka;
use crate::race::Recorder;

const CULPRIT: usize = 3000;

/// Records one odd entry amid many ordinary ones, so that it shares a batch and others are in flight behind it.
fn record_around(recorder: &Recorder, odd_one: impl FnOnce(&Logger) -> Ticket) -> Offset {
    let logger = recorder.logger(&[]);
    let ordinary = || {
        for number in 0..CULPRIT {
            logger.put(Type(1), format!("k{}", number % 50).as_bytes(), b"fine").unwrap();
        }
    };
    ordinary();
    odd_one(&logger);
    ordinary();
    logger.close().unwrap();
    recorder.offsets()[CULPRIT]
}

fn assert_stops_at(
    kafka: &Kafka,
    recorder: &Recorder,
    culprit: Offset,
    cause: &str,
    arguments: &[&str],
) {
    let said = recorder.ship(1, arguments);
    for words in [&format!("the entry at {culprit} "), cause, &format!("--skip {culprit}")] {
        assert!(said.contains(words), "{words:?} is not in {said:?}");
    }
    assert_eq!(recorder.cursor(), Some(culprit));
    let arrived: HashSet<_> =
        kafka.records(recorder.topic).iter().map(|record| record.offset()).collect();
    assert!(recorder.offsets()[..CULPRIT].iter().all(|offset| arrived.contains(offset)));
}

fn assert_skipping_ships_the_rest(
    kafka: &Kafka,
    recorder: &Recorder,
    culprit: Offset,
    arguments: &[&str],
) {
    let said = recorder.ship(0, &[&["--skip", &culprit.to_string()], arguments].concat());
    assert!(said.contains(&format!("leaving out the entry at {culprit}")), "{said}");
    let mut arrived: Vec<_> =
        kafka.records(recorder.topic).iter().map(|record| record.offset()).collect();
    arrived.dedup();
    assert_eq!(
        arrived,
        Vec::from_iter(recorder.offsets().into_iter().filter(|&offset| offset != culprit))
    );
}

const UNCOMPRESSED: &[&str] = &["-X", "compression.type=none"];

#[test]
fn an_entry_too_large_for_the_producer_stops_it_until_the_limit_is_raised() {
    let kafka = Kafka::take();
    kafka.create_topic("roomy", &[("max.message.bytes", "4000000")]);
    let recorder = Recorder::new(&kafka, "roomy");
    let culprit =
        record_around(&recorder, |logger| logger.put(Type(1), b"k1", &vec![0; 2_000_000]).unwrap());
    assert_stops_at(&kafka, &recorder, culprit, "-X message.max.bytes", &[]);

    let small_queue = ["-X", "message.max.bytes=4000000", "-X", "queue.buffering.max.kbytes=1000"];
    assert_stops_at(&kafka, &recorder, culprit, "-X queue.buffering.max.kbytes", &small_queue);

    recorder.ship(0, &small_queue[..2]);
    assert_eq!(recorder.assert_shipped(&kafka), 0);
}

#[test]
fn an_entry_too_large_for_the_topic_is_singled_out_from_its_batch() {
    let kafka = Kafka::take();
    kafka.create_topic("narrow", &[("max.message.bytes", "500000")]);
    let recorder = Recorder::new(&kafka, "narrow");
    let culprit =
        record_around(&recorder, |logger| logger.put(Type(1), b"k1", &vec![0; 600_000]).unwrap());
    assert_stops_at(&kafka, &recorder, culprit, "max.message.bytes", UNCOMPRESSED);
    assert_skipping_ships_the_rest(&kafka, &recorder, culprit, UNCOMPRESSED);
}

#[test]
fn a_batch_too_large_for_the_topic_blames_no_entry_and_keeps_the_order() {
    let kafka = Kafka::take();
    kafka.create_topic("tiny", &[("max.message.bytes", "5000")]);
    let recorder = Recorder::new(&kafka, "tiny");
    record_around(&recorder, |logger| logger.append(Type(1), b"fine too").unwrap());
    assert!(recorder.ship(0, UNCOMPRESSED).contains("smaller batches"));
    recorder.assert_shipped(&kafka);
}

#[test]
fn old_entries_keep_their_order_when_a_batch_is_sent_again() {
    let kafka = Kafka::take();
    kafka.create_topic("history", &[("max.message.bytes", "5000")]);
    let recorder = Recorder::new(&kafka, "history");
    let logger = recorder.logger(&[]);
    let two_days_ago = Time(Time::now().0 - 2 * 86_400_000_000_000);
    let put_all = |sizes_bytes: &[usize]| {
        for &size_bytes in sizes_bytes {
            let draft = logger.entry(Type(1)).key(b"k").time(two_days_ago);
            draft.copy(&vec![b'.'; size_bytes]).unwrap();
        }
        logger.sync().unwrap();
    };
    let follower = recorder.follow(&["-Xcompression.type=none", "-Xbatch.num.messages=2"]);
    put_all(&[1]);
    kafka.await_records("history", 1);
    // Ten of the broker's rounds of forgetting producers.
    thread::sleep(Duration::from_secs(1));

    // The first batch is too large, and the second is on its way before that is known.
    put_all(&[3000, 3001, 2, 3]);
    follower.await_saying("smaller batches");
    follower.terminate();
    recorder.ship(0, &["-Xbatch.num.messages=1"]);
    recorder.assert_shipped(&kafka);
}

#[test]
fn a_time_that_the_topic_rejects_stops_it() {
    let kafka = Kafka::take();
    let recorder = Recorder::new(&kafka, "future");
    let tomorrow = Time(Time::now().0 + 86_400_000_000_000);
    let culprit = record_around(&recorder, |logger| {
        logger.entry(Type(1)).key(b"k1").time(tomorrow).copy(b"early").unwrap()
    });
    assert_stops_at(&kafka, &recorder, culprit, "message.timestamp.after.max.ms", &[]);
    assert_skipping_ships_the_rest(&kafka, &recorder, culprit, &[]);
}

#[test]
fn a_keyless_entry_for_a_compacted_topic_stops_it() {
    let kafka = Kafka::take();
    kafka.create_topic("keys-only", &[("cleanup.policy", "compact")]);
    let recorder = Recorder::new(&kafka, "keys-only");
    let culprit = record_around(&recorder, |logger| logger.append(Type(1), b"no key").unwrap());
    assert_stops_at(&kafka, &recorder, culprit, "compacted", &[]);
    assert_skipping_ships_the_rest(&kafka, &recorder, culprit, &[]);
}

#[test]
fn nothing_overtakes_a_refused_entry_that_is_the_first_in_its_partition() {
    let kafka = Kafka::take();
    kafka.create_topic("overtaking", &[]);
    let recorder = Recorder::new(&kafka, "overtaking");
    let logger = recorder.logger(&[]);
    logger.entry(Type(1)).key(b"k").time(Time::MAX).copy(b"refused").unwrap();
    for _ in 0..100 {
        logger.put(Type(1), b"k", b"later").unwrap();
    }
    logger.close().unwrap();
    recorder.ship(1, &["-X", "batch.num.messages=1"]);
    assert_eq!(kafka.records("overtaking").len(), 0);
}
