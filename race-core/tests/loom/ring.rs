//! Producers and the consumer on the ring.
//!
//! A record here is two words. The second stands for the payload, and is stored and loaded with
//! `Relaxed`: if the ring's own orderings were too weak, loom would let a stale value through.

use loom::sync::atomic::{AtomicU64, Ordering::Relaxed};
use loom::{sync::Arc, sync::Notify, thread};

use crate::queue::{CLOSED, Cursors, FirstWord, Memory, Position, Refusal, Ring, SLEEPING};

const RECORD_BYTES: u64 = 16;

struct Words(Cursors, Vec<AtomicU64>);

impl Memory for Words {
    fn capacity(&self) -> u64 {
        8 * self.1.len() as u64
    }

    fn cursors(&self) -> &Cursors {
        &self.0
    }

    fn word(&self, position: Position) -> &AtomicU64 {
        &self.1[(position.0 % self.capacity()) as usize / 8]
    }
}

fn ring_of(records: usize) -> Arc<Ring<Words>> {
    Arc::new(Ring::new(Words(
        Cursors::default(),
        (0..2 * records).map(|_| AtomicU64::new(0)).collect(),
    )))
}

fn claim(ring: &Ring<Words>) -> Result<Position, u64> {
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
fn drain(ring: &Ring<Words>, position: &mut Position, taken: &mut Vec<u64>) {
    while *position < ring.tail() {
        match ring.peek(*position) {
            FirstWord::Committed(value) => {
                assert_eq!(
                    ring.memory().word(*position + 8).load(Relaxed),
                    value,
                    "a payload is stale"
                );
                taken.push(value);
            }
            FirstWord::Abandoned(size) => assert_eq!(size, RECORD_BYTES),
            FirstWord::Blank | FirstWord::Claimed(_) => return,
        }
        ring.memory().word(*position).store(0, Relaxed);
        ring.memory().word(*position + 8).store(0, Relaxed);
        *position = *position + RECORD_BYTES;
        ring.release(*position);
    }
}

/// Drains on a thread that starts after the producers. Run on the main thread it would come before
/// them, and loom would not see that it could also come between their steps.
fn drain_beside(ring: &Arc<Ring<Words>>) -> (Position, Vec<u64>) {
    let ring = Arc::clone(ring);
    let consumer = thread::spawn(move || {
        let (mut position, mut taken) = (Position(0), Vec::new());
        drain(&ring, &mut position, &mut taken);
        (position, taken)
    });
    consumer.join().unwrap()
}

#[test]
fn each_accepted_record_arrives_once_whole_and_in_its_threads_order_across_the_wrap() {
    crate::model(3, || {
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
    crate::model(3, || {
        let ring = ring_of(2);
        let other = Arc::clone(&ring);
        let quitter = thread::spawn(move || {
            other.abandon(claim(&other).unwrap(), RECORD_BYTES);
        });
        try_append(&ring, 1).unwrap();
        let (mut position, mut taken) = drain_beside(&ring);
        quitter.join().unwrap();
        drain(&ring, &mut position, &mut taken);
        assert_eq!((position.0, taken), (2 * RECORD_BYTES, vec![1]));
    });
}

/// A lost wake-up would leave the consumer waiting, which loom reports as a deadlock.
#[test]
fn the_consumer_never_sleeps_through_an_append() {
    crate::model(3, || {
        let (ring, bell) = (ring_of(1), Arc::new(Notify::new()));
        let (other, other_bell) = (Arc::clone(&ring), Arc::clone(&bell));
        let producer = thread::spawn(move || {
            while try_append(&other, 1) == Err(SLEEPING) {
                if other.lower(SLEEPING) {
                    other_bell.notify();
                }
            }
        });
        if ring.try_sleep(Position(0)) {
            bell.wait();
            ring.lower(SLEEPING);
        } else {
            assert_eq!(ring.tail().0, RECORD_BYTES);
        }
        producer.join().unwrap();
        assert_eq!(ring.peek(Position(0)), FirstWord::Committed(1));
    });
}

#[test]
fn an_append_that_races_with_close_is_below_the_last_tail_or_refused() {
    crate::model(3, || {
        let ring = ring_of(2);
        let other = Arc::clone(&ring);
        let producer = thread::spawn(move || try_append(&other, 1));
        ring.raise(CLOSED);
        let last_tail = ring.tail().0;
        let expected = if last_tail == 0 { Err(CLOSED) } else { Ok(()) };
        assert_eq!(producer.join().unwrap(), expected);
    });
}
