//! Shippers that die, and brokers that go away.

use std::net::TcpListener;

use racelog::Type;

use crate::kafka::{Kafka, eventually};
use crate::race::{Recorder, record_mixture};

#[test]
fn a_million_entries_arrive_in_order_though_the_shipper_is_killed_and_the_broker_restarted() {
    const STAGE: u64 = 100_000;
    let kafka = Kafka::take();
    kafka.create_topic("million", &[]);
    let recorder = Recorder::new(&kafka, "million");
    let logger = recorder.logger(&["part-soft-limit=8MiB"]);

    let mut follower = recorder.follow(&[]);
    for stage in 0..10 {
        let before = kafka.await_records("million", 0);
        record_mixture(&logger, stage * STAGE..(stage + 1) * STAGE);
        // Strikes while records are on their way.
        kafka.await_records("million", before + STAGE / 4);
        if stage == 4 {
            kafka.control("kill");
            kafka.control("start");
        } else {
            drop(follower);
            follower = recorder.follow(&[]);
        }
    }
    drop(follower);
    logger.close().unwrap();
    recorder.ship(0, &[]);

    assert_eq!(recorder.offsets().len(), 1_000_000);
    let duplicates = recorder.assert_shipped(&kafka);
    assert!(duplicates > 0, "no kill caught a record on its way");
    recorder.assert_state_shipped(&kafka);
}

#[test]
fn while_the_broker_is_away_it_says_so_and_waits_in_bounded_memory() {
    const ENTRIES: u64 = 8192;
    let kafka = Kafka::take();
    let recorder = Recorder::new(&kafka, "away");
    let logger = recorder.logger(&[]);
    let follower = recorder.follow(&[]);
    record_mixture(&logger, 0..100);
    kafka.await_records("away", 100);

    kafka.control("stop");
    // 256 MiB, half of it in keys, which librdkafka's own bound does not count.
    for number in 0..ENTRIES {
        logger.put(Type(5), &[b'a' + (number % 26) as u8; 16 << 10], &[b'.'; 16 << 10]).unwrap();
    }
    logger.sync().unwrap();
    follower.await_saying("Still waiting");
    assert!(follower.memory_bytes() < 64 << 20, "{} bytes", follower.memory_bytes());

    let stranger = Recorder::new(&kafka, "never");
    record_mixture(&stranger.logger(&[]), 0..10);
    let said = stranger.ship(1, &["--timeout", "1s"]);
    assert!(said.contains(&stranger.brokers) && said.contains("Connection refused"), "{said}");

    kafka.control("start");
    follower.await_saying("answers again");
    kafka.await_records("away", 100 + ENTRIES);
    follower.terminate();
    recorder.assert_shipped(&kafka);
    assert!(stranger.ship(0, &[]).contains("10 entries"));
}

#[test]
fn it_gives_up_on_a_server_that_never_answers() {
    let kafka = Kafka::take();
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let recorder = Recorder {
        brokers: silent.local_addr().unwrap().to_string(),
        ..Recorder::new(&kafka, "silent")
    };
    record_mixture(&recorder.logger(&[]), 0..10);

    let said = recorder.ship(1, &["--timeout", "1s"]);
    assert!(said.contains("acknowledged nothing") && said.contains("--follow"), "{said}");
    assert!(recorder.cursor() <= Some(recorder.offsets()[0]));
}

#[test]
fn a_topic_that_does_not_exist_is_named() {
    let kafka = Kafka::take();
    let recorder = Recorder::new(&kafka, "absent");
    record_mixture(&recorder.logger(&[]), 0..10);
    let said = recorder.ship(1, &["--timeout", "2s", "-X", "allow.auto.create.topics=false"]);
    assert!(said.contains("there is no topic absent"), "{said}");
}

#[test]
fn a_producer_that_fails_is_replaced_and_its_records_are_sent_again() {
    let kafka = Kafka::take();
    kafka.create_topic("deleted", &[]);
    let recorder = Recorder::new(&kafka, "deleted");
    let logger = recorder.logger(&[]);
    let follower = recorder
        .follow(&["-Xallow.auto.create.topics=false", "-Xtopic.metadata.propagation.max.ms=0"]);
    record_mixture(&logger, 0..100);
    let last = recorder.offsets().pop();
    eventually(|| (recorder.cursor() > last).then_some(()));

    kafka.delete_topic("deleted");
    record_mixture(&logger, 100..200);
    follower.await_saying("starting again from the cursor");
    kafka.create_topic("deleted", &[]);
    kafka.await_records("deleted", 100);
    follower.terminate();
    let arrived: Vec<_> = kafka.records("deleted").iter().map(|record| record.offset()).collect();
    assert_eq!(arrived, recorder.offsets()[100..]);
}
