//! The real ring, compiled against loom's atomics and run through every interleaving.
//!
//! A record here is two words. The second stands for the payload, and is stored and loaded with
//! `Relaxed`: if the ring's own orderings were too weak, loom would let a stale value through.

use loom::sync::atomic::{self, AtomicU64, Ordering::Relaxed};
use loom::{sync::Arc, sync::Notify, thread};

#[allow(dead_code, reason = "the model does not call all of it")]
#[path = "../src/ring.rs"]
mod ring;

use ring::{CLOSED, Cursors, Memory, Record, Refusal, Ring, SLEEPING};

const RECORD_BYTES: u64 = 16;

struct Words(Cursors, Vec<AtomicU64>);

impl Memory for Words {
    fn capacity(&self) -> u64 {
        8 * self.1.len() as u64
    }

    fn cursors(&self) -> &Cursors {
        &self.0
    }

    fn word(&self, position: u64) -> &AtomicU64 {
        &self.1[(position % self.capacity()) as usize / 8]
    }
}

fn ring_of(records: usize) -> Arc<Ring<Words>> {
    Arc::new(Ring::new(Words(
        Cursors::default(),
        (0..2 * records).map(|_| AtomicU64::new(0)).collect(),
    )))
}

fn model(body: impl Fn() + Send + Sync + 'static) {
    let mut builder = loom::model::Builder::new();
    builder.preemption_bound = Some(3);
    builder.check(body);
}

fn claim(ring: &Ring<Words>) -> Result<u64, u64> {
    loop {
        match ring.claim(RECORD_BYTES, 0, 0) {
            Ok(position) => return Ok(position),
            Err(Refusal::Raced) => {}
            Err(Refusal::Blocked(flags)) => return Err(flags),
        }
    }
}

fn try_append(ring: &Ring<Words>, value: u64) -> Result<(), u64> {
    let position = claim(ring)?;
    let payload = ring.memory().word(position + 8);
    assert_eq!(payload.load(Relaxed), 0, "a claim was not zeroed");
    payload.store(value, Relaxed);
    ring.commit(position, value);
    Ok(())
}

/// Takes all that is committed from `position` on, as the logger thread does.
fn drain(ring: &Ring<Words>, position: &mut u64, taken: &mut Vec<u64>) {
    while *position < ring.tail() {
        match ring.peek(*position) {
            Record::Committed(value) => {
                assert_eq!(
                    ring.memory().word(*position + 8).load(Relaxed),
                    value,
                    "a payload is stale"
                );
                taken.push(value);
            }
            Record::Abandoned(size) => assert_eq!(size, RECORD_BYTES),
            Record::Blank | Record::Claimed(_) => return,
        }
        ring.memory().word(*position).store(0, Relaxed);
        ring.memory().word(*position + 8).store(0, Relaxed);
        *position += RECORD_BYTES;
        ring.release(*position);
    }
}

/// Drains on a thread that starts after the producers. Run on the main thread it would come before
/// them, and loom would not see that it could also come between their steps.
fn drain_beside(ring: &Arc<Ring<Words>>) -> (u64, Vec<u64>) {
    let ring = Arc::clone(ring);
    let consumer = thread::spawn(move || {
        let (mut position, mut taken) = (0, Vec::new());
        drain(&ring, &mut position, &mut taken);
        (position, taken)
    });
    consumer.join().unwrap()
}

#[test]
fn each_accepted_record_arrives_once_whole_and_in_its_threads_order_across_the_wrap() {
    model(|| {
        let ring = ring_of(2);
        let producers = [vec![1, 2], vec![3]].map(|values| {
            let ring = Arc::clone(&ring);
            thread::spawn(move || {
                values
                    .into_iter()
                    .filter(|&value| try_append(&ring, value).is_ok())
                    .collect::<Vec<_>>()
            })
        });
        let (mut position, mut taken) = drain_beside(&ring);
        let mut accepted = producers.map(|producer| producer.join().unwrap()).concat();
        drain(&ring, &mut position, &mut taken);

        assert!(accepted.len() >= 2, "the ring has room for two");
        assert!(taken.iter().filter(|&&value| value < 3).is_sorted());
        accepted.sort_unstable();
        taken.sort_unstable();
        assert_eq!(taken, accepted);
    });
}

#[test]
fn an_abandoned_claim_hides_nothing_behind_it() {
    model(|| {
        let ring = ring_of(2);
        let other = Arc::clone(&ring);
        let quitter = thread::spawn(move || {
            other.abandon(claim(&other).unwrap(), RECORD_BYTES);
        });
        try_append(&ring, 1).unwrap();
        let (mut position, mut taken) = drain_beside(&ring);
        quitter.join().unwrap();
        drain(&ring, &mut position, &mut taken);
        assert_eq!((position, taken), (2 * RECORD_BYTES, vec![1]));
    });
}

/// A lost wake-up would leave the consumer waiting, which loom reports as a deadlock.
#[test]
fn the_consumer_never_sleeps_through_an_append() {
    model(|| {
        let (ring, bell) = (ring_of(1), Arc::new(Notify::new()));
        let (other, other_bell) = (Arc::clone(&ring), Arc::clone(&bell));
        let producer = thread::spawn(move || {
            while try_append(&other, 1) == Err(SLEEPING) {
                if other.lower(SLEEPING) {
                    other_bell.notify();
                }
            }
        });
        if ring.try_sleep(0) {
            bell.wait();
            ring.lower(SLEEPING);
        } else {
            assert_eq!(ring.tail(), RECORD_BYTES);
        }
        producer.join().unwrap();
        assert_eq!(ring.peek(0), Record::Committed(1));
    });
}

#[test]
fn an_append_that_races_with_close_is_below_the_last_tail_or_refused() {
    model(|| {
        let ring = ring_of(2);
        let other = Arc::clone(&ring);
        let producer = thread::spawn(move || try_append(&other, 1));
        ring.raise(CLOSED);
        let last_tail = ring.tail();
        let expected = if last_tail == 0 { Err(CLOSED) } else { Ok(()) };
        assert_eq!(producer.join().unwrap(), expected);
    });
}
