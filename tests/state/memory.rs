//! Deleted keys are forgotten, so memory follows the live keys and not the length of the log.
#![allow(unsafe_code)]

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

use race_logfile::RawEntry;
use race_snapshot::{Collector, Request};
use race_tests::{Contents, options};
use racelog::{At, Filter, Log, LogId, Offset, Time, Type};
use tempfile::TempDir;

use crate::files::Harm;

const LIVE_KEYS: u64 = 1000;

thread_local! {
    /// The bytes that this thread holds, and the most that it has held.
    static HELD: Cell<(isize, isize)> = const { Cell::new((0, 0)) };
}

struct Counting;

fn count(bytes: isize) {
    let (held, peak) = HELD.get();
    HELD.set((held + bytes, peak.max(held + bytes)));
}

// SAFETY: every call goes to the system's allocator unchanged.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        count(layout.size() as isize);
        // SAFETY: the caller's contract is the same.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        count(-(layout.size() as isize));
        // SAFETY: the caller's contract is the same.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

fn peak_bytes(work: impl FnOnce()) -> isize {
    HELD.set((0, 0));
    work();
    HELD.get().1
}

/// Each order is put once and deleted a while later. Says which key, and whether it is a put.
fn orders(count: u64) -> impl Iterator<Item = ([u8; 8], bool)> {
    (0..count)
        .flat_map(|order| [Some((order, true)), order.checked_sub(LIVE_KEYS).zip(Some(false))])
        .flatten()
        .map(|(order, is_put)| (order.to_le_bytes(), is_put))
}

#[track_caller]
fn assert_flat(peak_for: impl Fn(u64) -> isize) {
    let (short, long) = (peak_for(20_000), peak_for(200_000));
    assert!(long < 2 * short, "ten times the log took {long} bytes in place of {short}");
}

#[test]
fn the_collector_forgets_deleted_keys() {
    let collect = |count, snapshot_every| {
        let (mut collector, mut end) = (Collector::new(LogId::default()), Offset::new(1, 64));
        let mut append = |collector: &mut Collector, entry: RawEntry<'_>| {
            collector.observe(end, entry);
            end = end.plus(entry.header.size_bytes());
            end
        };
        for (number, (key, is_put)) in orders(count).enumerate() {
            let entry = RawEntry::keyed(Type(1), Time(0), &key, is_put.then_some(b"open"));
            let cut = append(&mut collector, entry);
            if number % snapshot_every == 0 {
                collector.begin(cut, Request::default());
            }
            if let Some(output) = collector.next_entry() {
                append(&mut collector, RawEntry::new(output.kind, Time(0), &output.payload));
            }
        }
    };
    for snapshot_every in [50, 5000] {
        assert_flat(|count| peak_bytes(|| collect(count, snapshot_every)));
    }
}

#[test]
fn a_state_without_snapshots_to_start_from_forgets_deleted_keys() {
    assert_flat(|count| {
        let dir = TempDir::new().unwrap();
        let logger = options("queue-size=1MiB full-timeout=1m").open(&dir).unwrap();
        for (key, is_put) in orders(count) {
            let draft = logger.entry(Type(1));
            if is_put { draft.key(&key) } else { draft.delete(&key) }.copy(&[]).unwrap();
        }
        logger.close().unwrap();
        Harm::Deleted.strike(dir.path());
        peak_bytes(|| {
            let state = Contents::state(&Log::open(&dir).unwrap(), At::End, &Filter::default());
            assert_eq!(state.unwrap().entries.len() as u64, LIVE_KEYS);
        })
    });
}
