//! A stalled disk: who is discarded, who waits, and that every entry is accounted for.

use std::sync::{Arc, mpsc};

use race_tests::{Contents, Gate, eventually, options};
use racelog::{
    AppendError, ErrorKind, GapCause, Levels, Logger, Options, QueueStrategy, Reaction, Time,
};
use tempfile::TempDir;

use crate::KIND;

const QUEUE_BYTES: u64 = 64 << 10;
/// With its header, an entry takes 128 bytes.
const PAYLOAD: [u8; 104] = [1; 104];

fn stalled(change: impl FnOnce(&mut Options) -> &mut Options) -> (TempDir, Gate, Logger) {
    let (dir, gate) = (tempfile::tempdir().unwrap(), Gate::default());
    let mut options = options(&format!("queue-size={QUEUE_BYTES} full-timeout=20ms"));
    let logger = change(options.storage(gate.on_writes())).open(&dir).unwrap();
    gate.set_shut(true);
    (dir, gate, logger)
}

/// Appends until that fails. Returns the bytes accepted and the error.
fn fill(draft: racelog::Draft<'_>) -> (u64, AppendError) {
    (0..).find_map(|count| draft.copy(&PAYLOAD).err().map(|error| (128 * count, error))).unwrap()
}

#[test]
fn discardable_entries_go_first_and_then_others_time_out() {
    let (dir, gate, logger) = stalled(|options| options);
    assert_eq!(
        fill(logger.entry(KIND).discardable().time(Time(5))),
        (QUEUE_BYTES * 3 / 4, AppendError::Discarded)
    );
    assert_eq!(
        logger.entry(KIND).discardable().time(Time(9)).copy(b""),
        Err(AppendError::Discarded)
    );
    assert_eq!(fill(logger.entry(KIND).no_wait()), (QUEUE_BYTES * 3 / 16, AppendError::Full));
    assert_eq!(logger.append(KIND, &PAYLOAD), Err(AppendError::TimedOut));
    let counters = logger.counters();
    assert_eq!(
        (counters.accepted, counters.discarded, counters.refused, counters.written),
        (480, 2, 2, 0)
    );

    gate.set_shut(false);
    logger.flush().unwrap();
    let Contents { entries, gaps } = Contents::of(&dir);
    assert_eq!(entries.len(), 480);
    assert!(
        matches!(gaps[..], [gap] if gap.cause == GapCause::Discarded && gap.entries == Some(2) && gap.times == Some((Time(5), Time(9)))),
        "{gaps:?}"
    );
}

#[test]
fn accepted_discarded_and_refused_add_up_to_what_was_offered_and_to_the_log() {
    const EACH: u64 = 20_000;
    let (dir, gate, logger) = stalled(|options| options);
    let outcomes: Vec<_> = std::thread::scope(|scope| {
        let offer = |thread: u64| {
            let entry = logger.entry(KIND);
            let draft = |i: u64| [entry, entry.discardable(), entry.no_wait()][(i % 3) as usize];
            let outcome = |i: u64| {
                if thread == 0 && i.is_multiple_of(5000) {
                    gate.set_shut(i.is_multiple_of(10_000));
                }
                draft(i).copy(&PAYLOAD).err()
            };
            (0..EACH).map(outcome).collect::<Vec<_>>()
        };
        let threads: Vec<_> = (0..4).map(|thread| scope.spawn(move || offer(thread))).collect();
        threads.into_iter().flat_map(|thread| thread.join().unwrap()).collect()
    });
    logger.close().unwrap();

    let count = |wanted| outcomes.iter().filter(|&&outcome| outcome == wanted).count() as u64;
    let (accepted, discarded) = (count(None), count(Some(AppendError::Discarded)));
    let refused = count(Some(AppendError::Full)) + count(Some(AppendError::TimedOut));
    assert!(accepted > 0 && discarded > 0 && refused > 0);
    assert_eq!(accepted + discarded + refused, 4 * EACH);
    let counters = logger.counters();
    assert_eq!(
        (counters.accepted, counters.discarded, counters.refused),
        (accepted, discarded, refused)
    );
    let Contents { entries, gaps } = Contents::of(&dir);
    assert_eq!(
        (entries.len() as u64, gaps.iter().flat_map(|gap| gap.entries).sum()),
        (accepted, discarded)
    );
}

/// Counts the timeouts, which a call that fails at once does not have.
struct Counting(Reaction, mpsc::Sender<()>);

impl QueueStrategy for Counting {
    fn on_timeout(&self) -> Reaction {
        self.1.send(()).unwrap();
        self.0
    }
}

#[test]
fn the_strategy_chooses_what_follows_a_timeout() {
    use AppendError::{Stopped, TimedOut};
    for (reaction, next, timeouts) in [
        (Reaction::FailFast, TimedOut, 1),
        (Reaction::KeepWaiting, TimedOut, 2),
        (Reaction::Stop, Stopped, 1),
    ] {
        let (sender, receiver) = mpsc::channel();
        let (dir, gate, logger) =
            stalled(|options| options.queue_strategy(Counting(reaction, sender)));
        let (accepted_bytes, error) = fill(logger.entry(KIND));
        assert_eq!((error, logger.append(KIND, &PAYLOAD)), (TimedOut, Err(next)));
        assert_eq!(receiver.try_iter().count(), timeouts, "{reaction:?}");

        gate.set_shut(false);
        logger.flush().unwrap();
        assert_eq!(Contents::of(&dir).entries.len() as u64, accepted_bytes / 128);
        assert_eq!(logger.append(KIND, b"").err(), (reaction == Reaction::Stop).then_some(Stopped));
    }
}

#[test]
fn the_strategy_chooses_the_levels() {
    struct Cautious;
    impl QueueStrategy for Cautious {
        fn levels(&self, capacity_bytes: u64) -> Levels {
            Levels { discard_bytes: capacity_bytes / 8, full_bytes: capacity_bytes / 2 }
        }

        fn on_timeout(&self) -> Reaction {
            Reaction::FailFast
        }
    }
    let (_dir, gate, logger) = stalled(|options| options.queue_strategy(Cautious));
    assert_eq!(fill(logger.entry(KIND).discardable()).0, QUEUE_BYTES / 8);
    assert_eq!(fill(logger.entry(KIND)).0, QUEUE_BYTES * 3 / 8);
    gate.set_shut(false);
}

#[test]
fn a_waiting_append_goes_on_when_the_disk_does() {
    let (dir, gate, logger) = stalled(|options| options.set("full-timeout", "1h").unwrap());
    let (accepted_bytes, _) = fill(logger.entry(KIND).no_wait());
    std::thread::scope(|scope| {
        scope.spawn(|| (0..1000).for_each(|_| _ = logger.append(KIND, &PAYLOAD).unwrap()));
        eventually("the logger is held up", || gate.waiting() == 1);
        gate.set_shut(false);
    });
    logger.close().unwrap();
    assert_eq!(Contents::of(&dir).entries.len() as u64, accepted_bytes / 128 + 1000);
}

#[test]
fn a_stream_of_small_entries_does_not_starve_a_large_one() {
    let dir = tempfile::tempdir().unwrap();
    let slow = race_tests::HookedDisk::on_parts(|_| {
        std::thread::sleep(std::time::Duration::from_millis(30));
        Ok(())
    });
    let logger = options("queue-size=64K snapshot-every=4K full-timeout=1m")
        .storage(slow)
        .open(&dir)
        .unwrap();
    std::thread::scope(|scope| {
        scope.spawn(|| {
            while logger.entry(KIND).no_wait().copy(&PAYLOAD) != Err(AppendError::Closed) {}
        });
        eventually("the queue is full", || logger.counters().refused > 0);
        let large = logger.append(KIND, &[2; 30_000]);
        logger.close().unwrap();
        large.unwrap();
    });
}

#[test]
fn a_callback_on_a_full_queue_has_its_reserve_and_then_an_error_and_cannot_wait() {
    let (dir, gate, logger) = stalled(|options| options.set("full-timeout", "1h").unwrap());
    let (logger, (sender, receiver)) = (Arc::new(logger), mpsc::channel());
    let inner = Arc::clone(&logger);
    let callback = move |_| {
        let waits =
            [inner.flush(), inner.sync(), inner.close()].map(|wait| wait.unwrap_err().kind());
        sender.send((fill(inner.entry(KIND)), waits)).unwrap();
    };
    logger.entry(KIND).copy_then(&[b"with a callback"], callback).unwrap();
    let (accepted_bytes, _) = fill(logger.entry(KIND).no_wait());
    gate.set_shut(false);

    let ((reserve_bytes, error), waits) = receiver.recv().unwrap();
    assert_eq!((reserve_bytes, error), (QUEUE_BYTES / 16, AppendError::Full));
    assert_eq!(waits, [ErrorKind::InCallback; 3]);
    logger.close().unwrap();
    assert_eq!(Contents::of(&dir).entries.len() as u64, 1 + (accepted_bytes + reserve_bytes) / 128);
}

#[test]
fn a_copy_too_large_for_the_queue_gives_up_on_a_stalled_disk_and_is_not_written_later() {
    let (dir, gate, logger) = stalled(|options| options);
    logger.append(KIND, b"before").unwrap();
    eventually("the logger is held up", || gate.waiting() == 1);
    assert_eq!(logger.append(KIND, &[2; 1 << 20]), Err(AppendError::TimedOut));
    logger.append(KIND, b"after").unwrap();
    gate.set_shut(false);
    logger.close().unwrap();
    assert_eq!(Contents::of(&dir).payloads(), [&b"before"[..], b"after"]);
    assert_eq!((logger.counters().accepted, logger.counters().refused), (2, 1));
}
