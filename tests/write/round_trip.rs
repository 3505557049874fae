//! What is appended, in any way and of any size, is what is read.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use proptest::prelude::*;
use race_tests::{Call, Contents, HookedDisk, Owned, options, seeded};
use racelog::{
    AppendError, Dumpable, Log, Logger, PartLimits, PartProgress, SwitchStrategy, Time, Type,
};

use crate::KIND;

const QUEUE_BYTES: usize = 16 << 10;

#[derive(Clone, Copy, Debug)]
enum Way {
    Copy,
    Gather(usize),
    CopyThen,
    Claim,
    DroppedClaim,
    Dump(usize),
}

#[derive(Clone, Debug)]
struct Append {
    way: Way,
    payload_bytes: usize,
    key_bytes: Option<usize>,
    time: i64,
    flush: bool,
}

fn appends() -> impl Strategy<Value = Vec<Append>> {
    let pieces = || prop_oneof![1..5usize, 1020..3000usize];
    let way = prop_oneof![
        3 => Just(Way::Copy),
        1 => pieces().prop_map(Way::Gather),
        1 => Just(Way::CopyThen),
        1 => Just(Way::Claim),
        1 => Just(Way::DroppedClaim),
        2 => pieces().prop_map(Way::Dump),
    ];
    let half = QUEUE_BYTES / 2;
    let size = prop_oneof![6 => 0..70usize, 3 => 0..5000usize, 1 => half - 120..half + 8, 1 => QUEUE_BYTES..3 * QUEUE_BYTES];
    let key = proptest::option::of(0..40usize);
    let append = (way, size, key, any::<i64>(), proptest::bool::weighted(0.05));
    let append = append.prop_map(|(way, payload_bytes, key_bytes, time, flush)| Append {
        way,
        payload_bytes,
        key_bytes,
        time,
        flush,
    });
    proptest::collection::vec(append, 1..120)
}

/// `bytes` in `count` pieces, of which some may be empty.
fn piece(bytes: &[u8], count: usize, index: usize) -> &[u8] {
    &bytes[bytes.len() * index / count..bytes.len() * (index + 1) / count]
}

type Informed = Arc<Mutex<Vec<(usize, racelog::Offset)>>>;

struct Pieces(Vec<u8>, usize, usize, Informed);

impl Dumpable for Pieces {
    fn fragment(&self, index: usize) -> Option<&[u8]> {
        (index < self.1).then(|| piece(&self.0, self.1, index))
    }

    fn inform_offset(&mut self, offset: racelog::Offset) {
        self.3.lock().unwrap().push((self.2, offset));
    }
}

/// Makes the append as entry `number`, and returns the entry unless there is to be none.
fn perform(logger: &Logger, append: &Append, number: usize, informed: &Informed) -> Option<Owned> {
    let payload: Vec<u8> = (0..append.payload_bytes).map(|i| (i * 7 + number) as u8).collect();
    let key = append.key_bytes.map(|bytes| vec![number as u8; bytes]);
    let (kind, time, informed) = (Type(number as u32), Time(append.time), Arc::clone(informed));
    let draft = logger.entry(kind).time(time);
    let draft = key.as_ref().map_or(draft, |key| draft.key(key));
    match append.way {
        Way::Copy => draft.copy(&payload),
        Way::Gather(count) => {
            draft.gather_from((0..count).map(|index| piece(&payload, count, index)))
        }
        Way::CopyThen => draft
            .copy_then(&[&payload], move |offset| informed.lock().unwrap().push((number, offset))),
        Way::Dump(count) => draft.dump(Pieces(payload.clone(), count, number, informed)),
        Way::Claim | Way::DroppedClaim => {
            let claim = draft.claim(payload.len());
            if 24 + payload.len() + append.key_bytes.unwrap_or(0) > QUEUE_BYTES / 2 {
                assert_eq!(claim.err(), Some(AppendError::TooLargeForQueue));
                return None;
            }
            let mut claim = claim.unwrap();
            assert!(claim.iter().all(|&byte| byte == 0) && claim.as_ptr().addr().is_multiple_of(8));
            claim.copy_from_slice(&payload);
            if matches!(append.way, Way::DroppedClaim) {
                return None;
            }
            claim.commit()
        }
    }
    .unwrap();
    Some(Owned { offset: None, kind, time, key, is_delete: false, payload })
}

proptest! {
    #![proptest_config(seeded(150))]

    #[test]
    fn all_that_is_appended_reads_back_whatever_the_sizes_limits_and_short_writes(
        appends in appends(),
        hard_bytes in 1024..100_000u64,
        write_limits in proptest::collection::vec(prop_oneof![1..100usize, 100..20_000usize, Just(usize::MAX)], 1..6),
    ) {
        let dir = tempfile::tempdir().unwrap();
        let writes = AtomicUsize::new(0);
        let disk = HookedDisk::on_parts(move |call| {
            if let Call::Write { most_bytes, pieces, .. } = call {
                assert!(pieces.len() <= 1024, "more vectors than IOV_MAX");
                let turn = writes.fetch_add(1, Relaxed);
                *most_bytes = write_limits.get(turn % (write_limits.len() + 1)).copied().unwrap_or(4096);
            }
            Ok(())
        });
        let settings = format!("queue-size={QUEUE_BYTES} part-hard-limit={hard_bytes} snapshot-every=4K");
        let logger = options(&settings).storage(disk).open(&dir).unwrap();
        let (informed, mut expected, mut to_inform) = (Informed::default(), Vec::new(), Vec::new());
        for append in &appends {
            let number = expected.len();
            expected.extend(perform(&logger, append, number, &informed));
            to_inform.extend(matches!(append.way, Way::CopyThen | Way::Dump(_)).then_some(number));
            if append.flush {
                logger.flush().unwrap();
                prop_assert_eq!(Contents::of(&dir).entries.len(), expected.len());
            }
        }
        logger.close().unwrap();
        let (counters, count) = (logger.counters(), expected.len() as u64);
        prop_assert_eq!((counters.accepted, counters.written, counters.durable), (count, count, count));
        prop_assert_eq!((counters.queue_bytes, counters.reference_bytes), (0, 0));

        let Contents { entries, gaps } = Contents::of(&dir);
        prop_assert_eq!(gaps, []);
        let offsets: Vec<_> = entries.iter().map(|entry| entry.offset.unwrap()).collect();
        let unplaced = entries.into_iter().map(|entry| Owned { offset: None, ..entry });
        prop_assert!(unplaced.eq(expected));
        let told: Vec<_> = to_inform.into_iter().map(|number| (number, offsets[number])).collect();
        prop_assert_eq!(&*informed.lock().unwrap(), &told);

        let log = Log::open(&dir).unwrap();
        prop_assert_eq!(log.verify(|_, _| ()).unwrap().damage, [""; 0]);
        for part in log.summary(|_, _| ()).unwrap().parts.iter().filter(|part| part.size_bytes > hard_bytes) {
            let sharing = offsets.iter().filter(|offset| offset.part == part.number);
            prop_assert!(sharing.map(|offset| offset.byte).all(|byte| byte == 64), "{part:?} is shared and too large");
        }
    }
}

#[test]
fn under_load_writes_end_on_a_page_boundary() {
    let (dir, gate) = (tempfile::tempdir().unwrap(), race_tests::Gate::default());
    let ends = Arc::new(Mutex::new(Vec::new()));
    let (seen, held) = (Arc::clone(&ends), gate.clone());
    let disk = HookedDisk::on_parts(move |call| {
        if let Call::Write { pieces, position, .. } = call {
            held.pass();
            seen.lock()
                .unwrap()
                .push(position as usize + pieces.iter().map(|piece| piece.len()).sum::<usize>());
        }
        Ok(())
    });
    let logger = options("").storage(disk).open(&dir).unwrap();
    gate.set_shut(true);
    (0..40_000).for_each(|_| _ = logger.append(KIND, &[1; 100]).unwrap());
    gate.set_shut(false);
    logger.flush().unwrap();
    let ends = ends.lock().unwrap().clone();
    // The load is over within a page of the tail, where a round may stop short.
    let under_load = &ends[1..ends.partition_point(|end| end + 4096 < ends[ends.len() - 1])];
    assert!(under_load.len() > 10 && under_load.iter().all(|end| end % 4096 == 0), "{ends:?}");
}

#[test]
fn a_switching_strategy_of_the_users_own_decides_where_parts_end() {
    /// Each part may be a KiB larger than the one before.
    struct Growing;
    impl SwitchStrategy for Growing {
        fn limits(&self, part: &PartProgress) -> PartLimits {
            PartLimits { soft_bytes: u64::MAX, hard_bytes: 64 + 1024 * u64::from(part.number) }
        }
    }
    let dir = tempfile::tempdir().unwrap();
    let logger = options("").switch_strategy(Growing).open(&dir).unwrap();
    (0..6).for_each(|_| _ = logger.append(KIND, &[1; 1000]).unwrap());
    logger.close().unwrap();
    let parts: Vec<_> =
        Contents::of(&dir).entries.iter().map(|entry| entry.offset.unwrap().part).collect();
    assert_eq!(parts, [1, 2, 2, 3, 3, 3]);
}

#[test]
fn entries_past_a_limit_are_refused_by_name_and_those_at_it_are_kept() {
    let dir = tempfile::tempdir().unwrap();
    let logger = options("queue-size=4K").open(&dir).unwrap();
    let mebibyte = vec![0; 1 << 20];
    let over_a_gibibyte = std::iter::repeat_n(&mebibyte[..], 1024).chain([&b"!"[..]]);
    assert_eq!(logger.entry(KIND).gather_from(over_a_gibibyte), Err(AppendError::PayloadTooLarge));
    assert_eq!(logger.entry(KIND).delete(b"k").copy(b"x"), Err(AppendError::PayloadTooLarge));
    assert_eq!(logger.put(KIND, &mebibyte[..65_536], b""), Err(AppendError::KeyTooLong));
    assert_eq!(logger.append(Type(1 << 31), b""), Err(AppendError::ReservedType));
    assert_eq!(logger.entry(KIND).no_wait().copy(&mebibyte), Err(AppendError::TooLargeForQueue));
    logger.put(Type((1 << 31) - 1), &mebibyte[..65_535], b"kept").unwrap();
    logger.close().unwrap();
    assert_eq!((logger.counters().accepted, logger.counters().refused), (1, 5));
    assert_eq!(Contents::of(&dir).payloads(), [b"kept"]);
}
