//! No way of appending allocates.
#![allow(unsafe_code)]

use std::alloc::{GlobalAlloc, Layout, System};
use std::{cell::Cell, sync::Arc};

use race_tests::{Gate, options};
use racelog::{AppendError, Batch, schema::Record};

use crate::KIND;

thread_local!(static ALLOCATIONS: Cell<u64> = const { Cell::new(0) });

struct Counting;

// SAFETY: every call is passed on unchanged.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        // SAFETY: as the caller promises.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: as the caller promises.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

#[test]
fn appends_allocate_nothing_whether_they_succeed_wait_or_fail() {
    let (dir, gate) = (tempfile::tempdir().unwrap(), Gate::default());
    let logger =
        options("queue-size=16K full-timeout=1s").storage(gate.on_writes()).open(&dir).unwrap();
    let large: Arc<[u8]> = vec![1; 100_000].into();
    let before = ALLOCATIONS.get();
    assert!(before > 0, "the allocator does not count");

    for count in 0..500u64 {
        logger.append(KIND, b"copied").unwrap();
        logger.put(KIND, &count.to_le_bytes(), &large[..1000]).unwrap();
        logger.entry(KIND).gather(&[b"in", b"pieces"]).unwrap();
        logger.entry(KIND).claim(8).unwrap().commit().unwrap();
        logger
            .entry(KIND)
            .copy_then(&[b"then"], move |offset| assert!(u64::from(offset.byte) > count))
            .unwrap();
    }
    logger.entry(KIND).dump(Arc::clone(&large)).unwrap();
    logger.append(KIND, &large).unwrap();
    gate.set_shut(true);
    while logger.entry(KIND).no_wait().copy(b"").is_ok() {}
    assert_eq!(logger.entry(KIND).discardable().copy(&large[..8000]), Err(AppendError::Discarded));
    gate.set_shut(false);
    assert_eq!(ALLOCATIONS.get(), before);
}

#[test]
fn a_statement_allocates_nothing_after_its_first_use() {
    let dir = tempfile::tempdir().unwrap();
    let logger = options("").open(&dir).unwrap();
    let (text, address) = ("t".repeat(900), std::net::Ipv4Addr::LOCALHOST);
    let say = |length: usize| racelog::info!(logger, "{length} {} {address}", &text[..length]);
    say(0);
    let before = ALLOCATIONS.get();
    (0..900).for_each(say);
    assert_eq!((ALLOCATIONS.get(), logger.counters().accepted), (before, 901));
}

#[test]
fn a_record_allocates_nothing_be_it_short_or_long() {
    #[derive(Record)]
    struct Order {
        venue: String,
        fills: Vec<Option<u64>>,
    }
    let dir = tempfile::tempdir().unwrap();
    let logger = options("").open(&dir).unwrap();
    let orders =
        [1, 10_000].map(|count| Order { venue: "XNAS".into(), fills: vec![Some(1); count] });
    let before = ALLOCATIONS.get();
    orders.iter().for_each(|order| _ = logger.put_record(KIND, 7, order).unwrap());
    assert_eq!(ALLOCATIONS.get(), before);
}

#[test]
fn a_batch_that_is_used_again_allocates_nothing() {
    let dir = tempfile::tempdir().unwrap();
    let (logger, mut batch) = (options("queue-size=16K").open(&dir).unwrap(), Batch::new());
    batch.append(KIND, &[0; 9000]).unwrap();
    let before = ALLOCATIONS.get();
    assert!(logger.commit(&mut batch).is_err());
    batch.clear();
    for count in 0..500u64 {
        batch.put(KIND, &count.to_le_bytes(), &[1; 1000]).unwrap();
        batch.delete(KIND, b"gone").unwrap();
        batch.claim(KIND, None, 300).unwrap().fill(2);
        logger.commit(&mut batch).unwrap();
    }
    assert_eq!(ALLOCATIONS.get(), before);
}

#[test]
fn a_batch_that_is_used_again_converts_its_keys_without_allocating() {
    #[derive(Record)]
    struct Order {
        venue: String,
    }
    let dir = tempfile::tempdir().unwrap();
    let (logger, mut batch) = (options("").open(&dir).unwrap(), Batch::new());
    logger.declare(KIND, &Order::declaration("order").unwrap()).unwrap();
    logger.declare_key::<u64>(KIND).unwrap();
    let order = Order { venue: "XNAS".into() };
    let mut commit = |id: u8| {
        batch.put_record(KIND, id, &order).unwrap();
        batch.delete_record(KIND, 1000).unwrap();
        logger.commit(&mut batch).unwrap();
    };
    commit(0);
    let before = ALLOCATIONS.get();
    (1..100).for_each(commit);
    assert_eq!(ALLOCATIONS.get(), before);
}
