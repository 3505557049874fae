//! Somebody else writes to a live logger's queue file: no value is lost track of or used twice.

use std::os::unix::fs::FileExt;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};
use std::{fs, sync::Arc, thread};

use race_tests::{Contents, options};
use racelog::{Dumpable, ErrorKind, Logger, Offset};
use tempfile::TempDir;

use crate::KIND;

const QUEUE_BYTES: usize = 16 << 10;

/// Counts its calls. Its references count its releases.
struct Probe(Arc<AtomicU32>);

impl Dumpable for Probe {
    fn fragment(&self, index: usize) -> Option<&[u8]> {
        (index == 0).then_some(b"probe")
    }

    fn inform_offset(&mut self, _: Offset) {
        self.0.fetch_add(1, Relaxed);
    }
}

struct Rig {
    dir: TempDir,
    logger: Logger,
    file: fs::File,
    calls: Arc<AtomicU32>,
}

impl Rig {
    fn new() -> Self {
        let dir = tempfile::tempdir().unwrap();
        let pairs = format!("queue-size={QUEUE_BYTES} full-timeout=100ms");
        let logger = options(&pairs).open(&dir).unwrap();
        let path = dir.path().join("race.queue");
        let file = fs::File::options().read(true).write(true).open(path).unwrap();
        Self { dir, logger, file, calls: Arc::default() }
    }

    fn ring_start(&self) -> u64 {
        self.file.metadata().unwrap().len() - QUEUE_BYTES as u64
    }

    fn read(&self, positions: std::ops::Range<u64>) -> Vec<u8> {
        let mut bytes = vec![0; (positions.end - positions.start) as usize];
        self.file.read_exact_at(&mut bytes, self.ring_start() + positions.start).unwrap();
        bytes
    }

    fn write(&self, position: u64, bytes: &[u8]) {
        self.file.write_all_at(bytes, self.ring_start() + position).unwrap();
    }

    /// Appends a Dumpable, and returns the position after it.
    fn dump(&self) -> Option<u64> {
        let probe = Probe(Arc::clone(&self.calls));
        self.logger.entry(KIND).key(b"key").dump(probe).ok().map(|ticket| ticket.to_bits())
    }

    fn call_back(&self) -> Option<u64> {
        let mut probe = Probe(Arc::clone(&self.calls));
        let call = move |offset| probe.inform_offset(offset);
        self.logger.entry(KIND).copy_then(&[b"then"], call).ok().map(|ticket| ticket.to_bits())
    }

    /// The calls that were made, and the values that have not been released.
    fn tally(&self) -> (u32, usize) {
        (self.calls.load(Relaxed), Arc::strong_count(&self.calls) - 1)
    }
}

/// The size of the empty claim with which the tests hold the logger up.
const HELD: u64 = 24;

#[test]
fn the_queues_file_holds_no_address() {
    let rig = Rig::new();
    let _held = rig.logger.entry(KIND).claim(0).unwrap();
    rig.dump().unwrap();
    let bytes = rig.read(HELD..rig.call_back().unwrap());
    // Nothing lies in a range that cannot be read. AddressSanitizer has one that covers small numbers.
    let maps = fs::read_to_string("/proc/self/maps").unwrap();
    for line in maps.lines().filter(|line| !line.contains(" ---p ")) {
        let mut ends = line.split(['-', ' ']).map(|hex| u64::from_str_radix(hex, 16).unwrap());
        let mapped = ends.next().unwrap()..ends.next().unwrap();
        let mut words = bytes.as_chunks().0.iter().map(|word| u64::from_ne_bytes(*word));
        assert_eq!(words.find(|word| mapped.contains(word)), None, "it points into {line}");
    }
}

#[test]
fn a_dumpable_is_written_as_it_was_appended_whatever_its_record_says() {
    let rig = Rig::new();
    let held = rig.logger.entry(KIND).claim(0).unwrap();
    let (body, end) = (HELD + 24, rig.dump().unwrap());
    rig.write(body, &vec![0x41; (end - body) as usize]);
    drop(held);
    rig.logger.close().unwrap();
    let entry = &Contents::of(&rig.dir).entries[0];
    assert_eq!((&entry.payload[..], entry.key.as_deref()), (&b"probe"[..], Some(&b"key"[..])));
    assert_eq!(rig.tally(), (1, 0));
}

#[test]
fn a_replayed_parcel_is_damage_and_is_neither_called_nor_released_again() {
    let rig = Rig::new();
    let held = rig.logger.entry(KIND).claim(0).unwrap();
    let end = rig.dump().unwrap();
    let record = rig.read(HELD..end);
    rig.logger.append(KIND, &record[24..]).unwrap();
    rig.dump().unwrap();
    rig.write(end, &record);
    drop(held);
    assert_eq!(rig.logger.close().unwrap_err().kind(), ErrorKind::Damaged);
    assert_eq!((rig.tally(), rig.logger.counters().reference_bytes), ((1, 0), 0));
}

#[test]
fn a_parcel_whose_record_is_hidden_is_damage_and_is_released_uncalled() {
    let rig = Rig::new();
    let held = rig.logger.entry(KIND).claim(0).unwrap();
    rig.dump().unwrap();
    rig.write(HELD + 4, &KIND.0.to_ne_bytes());
    drop(held);
    assert_eq!(rig.logger.close().unwrap_err().kind(), ErrorKind::Damaged);
    assert_eq!((rig.tally(), rig.logger.counters().reference_bytes), ((0, 0), 0));
}

#[test]
fn each_value_is_released_once_while_the_file_changes_under_the_logger() {
    for seed in 0..6 {
        let (rig, is_done) = (Rig::new(), AtomicBool::new(false));
        let mut accepted = 0;
        thread::scope(|scope| {
            scope.spawn(|| {
                let mut random = fastrand::Rng::with_seed(seed);
                while !is_done.load(Relaxed) {
                    let [from, to] =
                        [(); 2].map(|()| 8 * random.u64(..QUEUE_BYTES as u64 / 8 - 32));
                    rig.write(to, &rig.read(from..from + random.u64(1..256)));
                }
            });
            while accepted < 20_000 && [Rig::dump, Rig::call_back][accepted % 2](&rig).is_some() {
                accepted += 1;
            }
            is_done.store(true, Relaxed);
        });
        _ = rig.logger.close();
        race_tests::eventually("the logger has ended", || rig.tally().1 == 0);
        assert!(rig.tally().0 as usize <= accepted + 1, "seed {seed}");
    }
}
