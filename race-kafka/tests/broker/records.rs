//! What consumers get.

use std::collections::HashSet;
use std::ops::ControlFlow;
use std::time::Duration;

use racelog::schema::{Declaration, Encoding, Record};
use racelog::{Packer, Time, Type};
use rdkafka::consumer::{BaseConsumer, CommitMode, Consumer};
use rdkafka::message::OwnedHeaders;
use rdkafka::producer::{BaseProducer, BaseRecord, Producer};

use crate::kafka::{Kafka, PATIENCE, Received, eventually};
use crate::race::{Recorder, record_mixture};

#[test]
fn an_entry_becomes_a_record_with_its_key_payload_time_and_headers() {
    let kafka = Kafka::take();
    let recorder = Recorder::new(&kafka, "own.{type}");
    let logger = recorder.logger(&[]);
    let seconds = Time::now().0 / 1_000_000_000 - 600;
    logger
        .entry(Type(7))
        .key(b"valve")
        .time(Time(seconds * 1_000_000_000 + 123_456_789))
        .copy(b"\xff\0open")
        .unwrap();
    logger.put(Type(7), b"empty", b"").unwrap();
    logger.delete(Type(7), b"valve").unwrap();
    logger.collect(Type(7), b"all").unwrap();
    logger.entry(Type(8)).time(Time(-5)).copy(b"before 1970").unwrap();
    logger.close().unwrap();
    assert!(recorder.ship(0, &[]).contains("5 entries"));

    let [put, empty, delete, collection] = &kafka.records("own.7")[..] else { panic!() };
    assert_eq!(
        (put.key.as_deref(), put.value.as_deref()),
        (Some("valve"), Some(&b"\xff\0open"[..]))
    );
    assert_eq!(put.time_ms, seconds * 1000 + 123);
    let headers = [
        ("race.log", recorder.log().id().to_string()),
        ("race.timeline", recorder.log().ancestry().latest().to_string()),
        ("race.offset", recorder.offsets()[0].to_string()),
        ("race.type", "7".into()),
        ("race.time", format!("{seconds}123456789")),
    ];
    assert_eq!(put.headers, headers.map(|(name, value)| (name.to_owned(), value)).into());
    assert_eq!((empty.text(), delete.text()), (Some(""), None));
    assert_eq!(collection.key.as_deref(), Some(""));

    let [keyless] = &kafka.records("own.8")[..] else { panic!() };
    assert_eq!((&keyless.key, &*keyless.headers["race.time"]), (&None, "-5"));
    let shipping = (seconds + 600) * 1000..=Time::now().0 / 1_000_000;
    assert!(shipping.contains(&keyless.time_ms), "{keyless:?}");
}

#[test]
fn a_packed_log_is_shipped_like_a_plain_one() {
    let kafka = Kafka::take();
    let recorder = Recorder::new(&kafka, "packed");
    record_mixture(&recorder.logger(&[]), 0..900);
    let packed = Packer::open(recorder.dir()).unwrap().pack(|_, _| ControlFlow::Continue(()));
    assert_eq!(packed.unwrap().parts, 1);

    assert!(recorder.ship(0, &[]).contains("900 entries"));
    recorder.assert_shipped(&kafka);
}

#[test]
fn a_key_goes_to_the_partition_that_other_producers_choose() {
    let kafka = Kafka::take();
    let recorder = Recorder::new(&kafka, "placed.{type}");
    let producer: BaseProducer = kafka.config().set("partitioner", "murmur2").create().unwrap();
    let logger = recorder.logger(&[]);
    for key in (0..40).map(|length| "xyz".repeat(14)[..length].to_owned()) {
        logger.put(Type(1), key.as_bytes(), b"").unwrap();
        let headers = OwnedHeaders::new()
            .insert(rdkafka::message::Header { key: "from", value: Some("test") });
        producer
            .send(BaseRecord::to("placed.reference").key(&key).payload("").headers(headers))
            .unwrap();
    }
    logger.close().unwrap();
    producer.flush(PATIENCE).unwrap();
    recorder.ship(0, &[]);

    let [ours, theirs] = ["placed.1", "placed.reference"].map(|topic| {
        let mut places = HashSet::new();
        kafka.scan(topic, |record| places.extend([(record.key, record.partition)]));
        places
    });
    assert_eq!((ours.len(), &ours), (40, &theirs));
}

#[test]
fn compaction_keeps_equal_keys_of_different_types_apart() {
    let kafka = Kafka::take();
    let eager =
        [("cleanup.policy", "compact"), ("segment.ms", "100"), ("min.cleanable.dirty.ratio", "0")];
    kafka.create_topic("compacted", &eager);
    let recorder = Recorder::new(&kafka, "compacted");
    let logger = recorder.logger(&[]);
    // Without the colon, the first two keys would be one.
    for (kind, key, value) in
        [(1, "1x", "a"), (11, "x", "b"), (1, "x", "stale"), (1, "x", "c"), (2, "x", "d")]
    {
        logger.put(Type(kind), key.as_bytes(), value.as_bytes()).unwrap();
    }
    // Kafka compacts a segment once later records have ended it.
    let values = eventually(|| {
        for key in 0..20 {
            logger.put(Type(9), format!("{key}").as_bytes(), b"").unwrap();
        }
        logger.sync().unwrap();
        recorder.ship(0, &[]);
        let values: String = kafka.records("compacted").iter().filter_map(Received::text).collect();
        (!values.contains("stale")).then_some(values)
    });
    assert_eq!(values, "abcd");
}

struct Reading {
    sensor: u16,
    celsius: f32,
}
racelog::record!(Reading { sensor, celsius });

fn record_declared(recorder: &Recorder) {
    let logger = recorder.logger(&[]);
    logger.declare(Type(1), &Reading::declaration("reading").unwrap()).unwrap();
    Reading { sensor: 3, celsius: -1.5 }.append(logger.entry(Type(1))).unwrap();
    logger.append(Type(1), b"\xff").unwrap();
    logger.append(Type(2), b"plain").unwrap();
    logger.declare(Type(1), &Declaration::new("remark", Encoding::Text).unwrap()).unwrap();
    logger.append(Type(1), b"cold").unwrap();
    logger.delete(Type(1), b"gone").unwrap();
}

#[test]
fn each_record_carries_the_declaration_that_decodes_it() {
    let kafka = Kafka::take();
    let recorder = Recorder::new(&kafka, "declared");
    record_declared(&recorder);
    recorder.ship(0, &[]);

    let [reading, _, undeclared, remark, _] = &kafka.records("declared")[..] else { panic!() };
    let decode = |record: &Received| {
        let declaration: Declaration =
            serde_json::from_str(&record.headers["race.declaration"]).unwrap();
        assert_eq!(record.headers["race.name"], declaration.name());
        racelog::schema::to_json(&declaration, record.value.as_ref().unwrap()).unwrap()
    };
    assert_eq!(decode(reading), serde_json::json!({ "sensor": 3, "celsius": -1.5 }));
    assert_eq!(decode(remark), "cold");
    assert!(!undeclared.headers.contains_key("race.declaration"));
}

#[test]
fn on_request_values_are_json_and_what_cannot_be_decoded_is_marked() {
    let kafka = Kafka::take();
    let recorder = Recorder::new(&kafka, "json");
    record_declared(&recorder);
    recorder.ship(0, &["--format", "json"]);

    let records = kafka.records("json");
    let seen = records
        .iter()
        .map(|record| (record.text(), record.headers.get("race.undecoded").map(String::as_str)));
    let expected = [
        (Some(r#"{"sensor":3,"celsius":-1.5}"#), None),
        (Some(r#"{"data_base64":"/w=="}"#), Some("misfit")),
        (Some(r#"{"data":"plain"}"#), Some("undeclared")),
        (Some(r#""cold""#), None),
        (None, None),
    ];
    assert_eq!(seen.collect::<Vec<_>>(), expected);
}

#[test]
fn a_second_run_ships_only_what_is_new_and_a_second_topic_gets_everything() {
    let kafka = Kafka::take();
    let mut recorder = Recorder::new(&kafka, "twice");
    record_mixture(&recorder.logger(&[]), 0..1000);
    recorder.ship(0, &[]);
    record_mixture(&recorder.logger(&[]), 1000..1500);
    assert!(recorder.ship(0, &["-X", "queue.buffering.max.messages=50"]).contains("500 entries"));
    assert_eq!(recorder.assert_shipped(&kafka), 0);

    recorder.topic = "elsewhere";
    recorder.ship(0, &["-X", "compression.type=zstd"]);
    assert_eq!(recorder.assert_shipped(&kafka), 0);
}

#[test]
fn an_entry_is_shipped_only_once_it_is_durable() {
    let kafka = Kafka::take();
    let recorder = Recorder::new(&kafka, "durable");
    let logger = recorder.logger(&["sync-interval=1h"]);
    record_mixture(&logger, 0..100);
    logger.append(Type(1), b"written, but not synced").unwrap();
    logger.flush().unwrap();
    recorder.ship(0, &[]);
    assert_eq!(kafka.records("durable").len(), 100);

    let follower = recorder.follow(&[]);
    logger.sync().unwrap();
    kafka.await_records("durable", 101);
    follower.terminate();
    assert!(recorder.ship(0, &[]).contains("0 entries"));
    assert_eq!(recorder.assert_shipped(&kafka), 0);
}

#[test]
fn two_consumers_of_a_group_see_every_entry_though_one_leaves_and_the_last_values_are_the_state() {
    let kafka = Kafka::take();
    kafka.create_topic("group", &[]);
    let recorder = Recorder::new(&kafka, "group");
    let logger = recorder.logger(&[]);
    let follower = recorder.follow(&[]);

    let [staying, leaving] = [(); 2].map(|()| kafka.consumer("readers"));
    let take = |consumer: &BaseConsumer, seen: &mut HashSet<_>| {
        let messages = std::iter::from_fn(|| consumer.poll(Duration::ZERO)).take(500);
        seen.extend(messages.flatten().map(|message| Received::from(&message).offset()));
    };
    let (mut stayer_saw, mut leaver_saw) = (HashSet::new(), HashSet::new());
    staying.subscribe(&["group"]).and(leaving.subscribe(&["group"])).unwrap();
    eventually(|| {
        take(&staying, &mut stayer_saw);
        take(&leaving, &mut leaver_saw);
        [&staying, &leaving]
            .iter()
            .all(|consumer| consumer.assignment().unwrap().count() > 0)
            .then_some(())
    });

    record_mixture(&logger, 0..30_000);
    eventually(|| {
        take(&staying, &mut stayer_saw);
        take(&leaving, &mut leaver_saw);
        (leaver_saw.len() >= 3000).then_some(())
    });
    leaving.commit_consumer_state(CommitMode::Sync).unwrap();
    drop(leaving);
    record_mixture(&logger, 30_000..50_000);

    eventually(|| {
        take(&staying, &mut stayer_saw);
        (stayer_saw.len() + leaver_saw.difference(&stayer_saw).count() >= 50_000).then_some(())
    });
    assert_eq!(&stayer_saw | &leaver_saw, HashSet::from_iter(recorder.offsets()));
    assert!(!leaver_saw.is_subset(&stayer_saw), "the one that left did none of the work");

    follower.terminate();
    recorder.assert_state_shipped(&kafka);
}

#[test]
fn the_records_of_a_batch_say_so() {
    let kafka = Kafka::take();
    let recorder = Recorder::new(&kafka, "batched.{type}");
    let (logger, mut batch) = (recorder.logger(&[]), racelog::Batch::new());
    logger.append(Type(1), b"alone").unwrap();
    (0..3).for_each(|_| batch.append(Type(1), b"together").unwrap());
    logger.commit(&mut batch).unwrap();
    logger.close().unwrap();
    recorder.ship(0, &[]);

    let (records, first) = (kafka.records("batched.1"), recorder.offsets()[1]);
    let said = Vec::from_iter(records.iter().map(|it| it.headers.get("race.batch").cloned()));
    let expected = ["1 more", "2 more", "3 last"].map(|place| Some(format!("{first} {place}")));
    assert_eq!((&said[0], &said[1..]), (&None, &expected[..]));
}
