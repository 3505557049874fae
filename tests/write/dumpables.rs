//! A Dumpable is written from where it lies, and released exactly once on every path.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use race_tests::{Call, Contents, Gate, HookedDisk, eventually, options};
use racelog::{AppendError, Dumpable, ErrorKind, GapCause, Logger, Offset};

use crate::KIND;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Event {
    Informed(Offset),
    Released,
}

struct Frame {
    planes: Vec<Vec<u8>>,
    events: Arc<Mutex<Vec<Event>>>,
}

/// A frame of three planes, and a way to ask what has happened to it.
fn frame(plane_bytes: usize) -> (Frame, impl Fn() -> Vec<Event>) {
    let events = Arc::<Mutex<Vec<Event>>>::default();
    let planes = (1..=3).map(|plane| vec![plane; plane_bytes]).collect();
    (Frame { planes, events: Arc::clone(&events) }, move || events.lock().unwrap().clone())
}

impl Dumpable for Frame {
    fn fragment(&self, index: usize) -> Option<&[u8]> {
        self.planes.get(index).map(Vec::as_slice)
    }

    fn inform_offset(&mut self, offset: Offset) {
        self.events.lock().unwrap().push(Event::Informed(offset));
    }
}

impl Drop for Frame {
    fn drop(&mut self) {
        self.events.lock().unwrap().push(Event::Released);
    }
}

#[test]
fn its_bytes_reach_writev_at_their_own_address_and_it_is_informed_and_then_released() {
    let dir = tempfile::tempdir().unwrap();
    let vectors = Arc::new(Mutex::new(Vec::new()));
    let seen = Arc::clone(&vectors);
    let disk = HookedDisk::on_parts(move |call| {
        if let Call::Write { pieces, .. } = call {
            seen.lock()
                .unwrap()
                .extend(pieces.iter().map(|piece| (piece.as_ptr().addr(), piece.len())));
        }
        Ok(())
    });
    let logger = options("").storage(disk).open(&dir).unwrap();
    let (frame, events) = frame(10_000);
    let planes: Vec<_> =
        frame.planes.iter().map(|plane| (plane.as_ptr().addr(), plane.len())).collect();
    let payload = frame.planes.concat();
    logger.wait_written(logger.entry(KIND).dump(frame).unwrap()).unwrap();

    assert!(vectors.lock().unwrap().windows(3).any(|three| three == planes));
    let entry = &Contents::of(&dir).entries[0];
    assert_eq!(entry.payload, payload);
    logger.close().unwrap();
    assert_eq!(events(), [Event::Informed(entry.offset.unwrap()), Event::Released]);
}

#[test]
fn one_that_is_discarded_or_refused_is_released_at_once_and_never_informed() {
    let (dir, gate) = (tempfile::tempdir().unwrap(), Gate::default());
    let logger = options("reference-budget=4000 full-timeout=10ms")
        .storage(gate.on_writes())
        .open(&dir)
        .unwrap();
    gate.set_shut(true);
    let (larger_than_the_budget, first_events) = frame(2000);
    logger.entry(KIND).dump(larger_than_the_budget).unwrap();

    let entry = logger.entry(KIND);
    let ways = [
        (entry.discardable(), AppendError::Discarded),
        (entry.no_wait(), AppendError::Full),
        (entry, AppendError::TimedOut),
        (entry.key(&[0; 70_000]), AppendError::KeyTooLong),
    ];
    for (draft, error) in ways {
        let (frame, events) = frame(10);
        assert_eq!(draft.dump(frame), Err(error));
        assert_eq!(events(), [Event::Released], "{error}");
    }
    assert_eq!((first_events(), logger.counters().reference_bytes), (vec![], 6000));
    gate.set_shut(false);
    logger.close().unwrap();
    assert!(matches!(first_events()[..], [Event::Informed(_), Event::Released]));
    assert_eq!(logger.counters().reference_bytes, 0);
}

#[test]
fn close_writes_those_that_are_queued_and_refuses_later_ones() {
    let (dir, gate) = (tempfile::tempdir().unwrap(), Gate::default());
    let logger = options("").storage(gate.on_writes()).open(&dir).unwrap();
    gate.set_shut(true);
    let (queued, queued_events) = frame(10);
    logger.entry(KIND).dump(queued).unwrap();
    std::thread::scope(|scope| {
        scope.spawn(|| logger.close().unwrap());
        eventually("close has begun", || {
            logger.entry(KIND).claim(0).err() == Some(AppendError::Closed)
        });
        let (late, late_events) = frame(10);
        assert_eq!(logger.entry(KIND).dump(late), Err(AppendError::Closed));
        assert_eq!(late_events(), [Event::Released]);
        gate.set_shut(false);
    });
    assert!(matches!(queued_events()[..], [Event::Informed(_), Event::Released]));
}

#[test]
fn a_close_that_cannot_write_releases_them_uninformed_and_they_become_a_gap() {
    let dir = tempfile::tempdir().unwrap();
    let is_full = Arc::new(AtomicBool::new(false));
    let asked = Arc::clone(&is_full);
    let disk = HookedDisk::on_parts(move |call| match call {
        Call::Write { .. } if asked.load(Relaxed) => {
            Err(std::io::Error::from_raw_os_error(libc::ENOSPC))
        }
        _ => Ok(()),
    });
    let logger = options("").storage(disk).open(&dir).unwrap();
    is_full.store(true, Relaxed);
    // The first is in the accumulator by then, and the second still in the queue.
    let histories = [frame(10), frame(10)].map(|(frame, events)| {
        logger.entry(KIND).dump(frame).unwrap();
        assert_eq!(logger.flush().unwrap_err().kind(), ErrorKind::DiskFull);
        events
    });
    assert_eq!(logger.close().unwrap_err().kind(), ErrorKind::DiskFull);
    drop(logger);
    assert_eq!(histories.map(|events| events()), [[Event::Released], [Event::Released]]);

    Logger::open(&dir).unwrap().close().unwrap();
    let gaps: Vec<_> = Contents::of(&dir).gaps.iter().map(|gap| (gap.cause, gap.entries)).collect();
    assert_eq!(gaps, [(GapCause::Crash, Some(2))]);
}

#[test]
fn a_callback_that_panics_does_not_end_the_logging() {
    let dir = tempfile::tempdir().unwrap();
    let logger = Logger::open(&dir).unwrap();
    logger.entry(KIND).copy_then(&[b"first"], |_| panic!("on purpose")).unwrap();
    logger.flush().unwrap();
    logger.append(KIND, b"second").unwrap();
    logger.close().unwrap();
    assert_eq!(Contents::of(&dir).payloads(), [&b"first"[..], b"second"]);
}
