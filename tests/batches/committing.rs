//! What a commit appends, and what it refuses.

use race_tests::{Contents, Gate, options};
use racelog::schema::{Declaration, Encoding};
use racelog::{AppendError, At, Batch, Filter, Item, Log, Logger, Query, Time, Type};

use crate::{commit, read};

#[test]
fn a_batch_is_neighbouring_entries_with_one_stamp_and_one_ticket() {
    let dir = tempfile::tempdir().unwrap();
    let (logger, mut batch) = (Logger::open(&dir).unwrap(), Batch::new());
    batch.append(Type(1), &[0xFF; 200]).unwrap();
    batch.set_time(Time(5));
    batch.clear();
    batch.append(Type(1), b"a").unwrap();
    batch.put(Type(2), b"key", b"b").unwrap();
    batch.delete(Type(2), b"old").unwrap();
    batch.claim(Type(3), None, 2).unwrap()[0] = b'c';
    logger.wait_durable(logger.commit(&mut batch).unwrap()).unwrap();
    assert!(batch.is_empty());
    assert_eq!((logger.counters().accepted, logger.counters().durable), (4, 4));

    assert_eq!(read(&dir, &Query::default()), r"[a b  c\x00]");
    let entries = Contents::of(&dir).entries;
    assert!(entries.iter().all(|entry| entry.time == entries[0].time && entry.time > Time(5)));
    let keys =
        Vec::from_iter(entries.iter().map(|it| (it.kind.0, it.key.as_deref(), it.is_delete)));
    let (key, old) = (Some(&b"key"[..]), Some(&b"old"[..]));
    assert_eq!(keys, [(1, None, false), (2, key, false), (2, old, true), (3, None, false)]);
}

#[test]
fn payloads_and_keys_of_any_length_come_back_from_a_batch_that_is_used_again() {
    let dir = tempfile::tempdir().unwrap();
    let (logger, mut batch) = (Logger::open(&dir).unwrap(), Batch::new());
    let bytes = Vec::from_iter((1..=255).cycle().take(300));
    let given =
        Vec::from_iter((0..300).rev().map(|n| (&bytes[n..][..n % 11 % (300 - n)], &bytes[..n])));
    for &(key, payload) in &given {
        batch.put(Type(1), key, payload).unwrap();
        batch.claim(Type(1), Some(key), payload.len()).unwrap().copy_from_slice(payload);
        logger.commit(&mut batch).unwrap();
    }
    logger.close().unwrap();
    let entries = Contents::of(&dir).entries;
    let found = entries.iter().map(|it| (it.key.as_deref().unwrap(), &it.payload[..]));
    assert!(found.eq(given.iter().flat_map(|&entry| [entry; 2])));
}

#[test]
fn an_empty_batch_appends_nothing_and_its_ticket_stands_for_all_before() {
    let dir = tempfile::tempdir().unwrap();
    let logger = Logger::open(&dir).unwrap();
    commit(&logger, "a");
    logger.wait_written(logger.commit(&mut Batch::new()).unwrap()).unwrap();
    assert_eq!(read(&dir, &Query::default()), "a");
    logger.close().unwrap();
    assert_eq!(logger.commit(&mut Batch::new()), Err(AppendError::Closed));
}

#[test]
fn an_entry_that_is_refused_leaves_the_batch_as_it_was() {
    let mut batch = Batch::new();
    batch.append(Type(1), b"a").unwrap();
    assert_eq!(batch.append(Type::GAP, b""), Err(AppendError::ReservedType));
    assert_eq!(batch.delete(Type(1), &[0; 1 << 16]), Err(AppendError::KeyTooLong));
    assert_eq!(batch.claim(Type(1), None, usize::MAX), Err(AppendError::PayloadTooLarge));
    let too_large = AppendError::BatchTooLarge { limit_bytes: 512 << 20 };
    assert_eq!(batch.claim(Type(1), None, 512 << 20), Err(too_large));
    assert_eq!((batch.len(), batch.size_bytes()), (1, 32));
}

#[test]
fn a_batch_that_is_too_large_is_refused_whole_with_the_limit() {
    let dir = tempfile::tempdir().unwrap();
    let (logger, mut batch) = (options("queue-size=4K").open(&dir).unwrap(), Batch::new());
    (0..64).for_each(|_| batch.append(Type(1), b"x").unwrap());
    logger.commit(&mut batch.clone()).unwrap();
    batch.append(Type(1), b"").unwrap();
    let error = logger.commit(&mut batch).unwrap_err();
    assert_eq!(error, AppendError::BatchTooLarge { limit_bytes: 2048 });
    assert!(racelog::Error::from(error).to_string().contains("the limit is 2048 bytes"));
    assert_eq!((batch.len(), logger.counters().refused), (65, 65));
    logger.close().unwrap();
    assert_eq!(Contents::of(&dir).entries.len(), 64);
}

#[test]
fn a_batch_whose_commit_timed_out_can_be_committed_again() {
    let (dir, gate) = (tempfile::tempdir().unwrap(), Gate::default());
    let mut options = options("queue-size=4K full-timeout=1ms");
    let (logger, mut batch) = (options.storage(gate.on_writes()).open(&dir).unwrap(), Batch::new());
    gate.set_shut(true);
    while logger.entry(Type(0)).no_wait().copy(b"").is_ok() {}
    [b"a", b"b"].into_iter().for_each(|payload| batch.append(Type(1), payload).unwrap());
    assert_eq!(logger.commit(&mut batch), Err(AppendError::TimedOut));
    gate.set_shut(false);
    race_tests::eventually("there is room", || logger.commit(&mut batch).is_ok());
    logger.close().unwrap();
    let filter = Filter { types: vec![Type(1)], key: None };
    assert_eq!(read(&dir, &Query { filter, ..Query::default() }), "[a b]");
}

/// Larger than a part, an index block, a write, a reader's window and a stretch.
#[test]
fn huge_batches_stay_whole_and_follow_their_declarations() {
    let dir = tempfile::tempdir().unwrap();
    let mut batch = Batch::new();
    for settings in ["part-hard-limit=64K", "snapshot-every=64K"] {
        let logger = options(settings).open(&dir).unwrap();
        logger.declare(Type(2), &Declaration::new("late", Encoding::Bytes).unwrap()).unwrap();
        for time in 1..=2 {
            (0..10_000).for_each(|_| batch.append(Type(1), &[7; 40]).unwrap());
            (0..10_000_u32)
                .for_each(|key| batch.put(Type(2), &key.to_le_bytes(), &[time]).unwrap());
            batch.set_time(Time(time.into()));
            logger.commit(&mut batch).unwrap();
        }
    }
    let log = Log::open(&dir).unwrap();
    let (mut reader, mut first, mut count) = (log.read(&Query::default()).unwrap(), None, 0);
    while let Some(item) = reader.next().unwrap() {
        let Item::Entry(entry) = item else { panic!("{item:?}") };
        let place = count % 20_000;
        first = if place == 0 { entry.offset() } else { first };
        assert_eq!((entry.begins_batch(), entry.ends_batch()), (place == 0, place == 19_999));
        assert_eq!((entry.batch_offset(), entry.declaration().is_some()), (first, place >= 10_000));
        count += 1;
    }
    assert_eq!(count, 80_000);
    for (at, payload) in [(At::Time(Time(1)), 1), (At::End, 2)] {
        let state = Contents::state(&log, at, &Filter::default()).unwrap();
        assert!(state.gaps.is_empty() && state.payloads() == [[payload]; 10_000]);
    }
    assert_eq!(log.verify(|_, _| ()).unwrap().damage, [""; 0]);
}
