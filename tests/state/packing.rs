//! Packing changes no byte that a reader sees, and gets in nobody's way.

use std::collections::BTreeMap;
use std::ops::ControlFlow::{Break, Continue};
use std::os::unix::fs::PermissionsExt;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::{fs, io, path::Path, thread};

use fastrand::Rng;
use race_logfile::layout::{packing_name, part_name};
use race_tests::{Call, Contents, Gate, HookedDisk, eventually, options, pack};
use racelog::schema::{Decimal, Record};
use racelog::{Batch, ErrorKind, Item, Log, Logger, Offset, Packer, Query, Time, Type};
use tempfile::TempDir;

use crate::files::logfile;

const LINE: Type = Type(1);
const ORDER: Type = Type(2);
const SMALL_PARTS: &str = "queue-size=64KiB part-soft-limit=8KiB sync-interval=1ms";

#[derive(Record)]
struct Order {
    id: u64,
    price: Decimal<2>,
    weight: f64,
    venue: String,
    fills: Vec<u32>,
    note: Option<String>,
}

fn order(dice: &mut Rng, id: u64) -> Order {
    Order {
        id,
        price: Decimal(dice.i64(10_000..10_016)),
        weight: f64::from(dice.u8(..16)) / 10.0,
        venue: ["XNAS", "XNYS"][dice.usize(..2)].into(),
        fills: vec![100; dice.usize(..4)],
        note: dice.bool().then(|| "late".into()),
    }
}

fn append_lines(logger: &Logger, numbers: std::ops::Range<u32>) {
    numbers.for_each(|number| {
        _ = logger.append(LINE, format!("line {number:0100}").as_bytes()).unwrap()
    });
}

fn closed_log(pairs: &str, lines: u32) -> TempDir {
    let dir = TempDir::new().unwrap();
    let logger = options(pairs).open(&dir).unwrap();
    append_lines(&logger, 0..lines);
    logger.close().unwrap();
    dir
}

#[track_caller]
fn assert_has_lines(dir: impl AsRef<Path>, count: u32) {
    let (found, lines) = (Contents::of(&dir), (0..count).map(|it| format!("line {it:0100}")));
    assert!(
        found.gaps.is_empty() && found.payloads().into_iter().eq(lines.map(String::into_bytes))
    );
    assert_eq!(Log::open(&dir).unwrap().verify(|_, _| ()).unwrap().damage, [""; 0]);
}

/// Whether each part is packed.
fn packed_parts(dir: impl AsRef<Path>) -> BTreeMap<u32, bool> {
    let log = logfile(dir);
    let is_packed = |&part| Some((part, log.part_source(part).unwrap()?.packed().is_some()));
    log.parts().iter().filter_map(is_packed).collect()
}

fn bytes_of(dir: impl AsRef<Path>, part: u32) -> Vec<u8> {
    let log = logfile(dir);
    let mut bytes = vec![0; log.part_end(part).unwrap().unwrap().byte as usize];
    let source = log.part_source(part).unwrap().unwrap();
    for (piece, position) in bytes.chunks_mut(100_001).zip((0..).step_by(100_001)) {
        assert_eq!(source.read_at(piece, position).unwrap(), piece.len());
    }
    bytes
}

#[test]
fn every_kind_of_entry_comes_back_byte_for_byte() {
    let (dir, dice) = (TempDir::new().unwrap(), &mut Rng::with_seed(1));
    let logger = options("part-soft-limit=5MiB snapshot-every=1MiB").open(&dir).unwrap();
    logger.declare(ORDER, &Order::declaration("order").unwrap()).unwrap();
    for id in 0..60_000_u64 {
        let (key, mut batch) = (dice.u16(..500).to_string(), Batch::new());
        match (id % 20_000, dice.u8(..8)) {
            // An entry and a batch that no block holds, and a batch that needs a large one.
            (5000, _) => drop(logger.append(LINE, &vec![id as u8; 1_500_001]).unwrap()),
            (size @ (6000 | 19_000), _) | (size @ 0..4000, 0) => {
                let count = if size < 4000 { 3 } else { size };
                (0..count).for_each(|it| batch.put(LINE, &it.to_le_bytes(), &[7; 60]).unwrap());
                logger.commit(&mut batch).unwrap();
            }
            (_, 0) => racelog::info!(logger, "order {} of {} at {}", id, key, 0.5),
            (_, 1) => drop(logger.append(ORDER, key.as_bytes()).unwrap()),
            (_, 2) => drop(logger.delete(LINE, key.as_bytes()).unwrap()),
            (_, 3) => drop(
                logger.entry(LINE).time(Time(dice.i64(..))).key(key.as_bytes()).copy(b"x").unwrap(),
            ),
            _ => drop(logger.append_record(ORDER, &order(dice, id)).unwrap()),
        }
    }
    logger.close().unwrap();
    let everything = || {
        let log = Log::open(&dir).unwrap();
        let bytes = Vec::from_iter(packed_parts(&dir).into_keys().map(|part| bytes_of(&dir, part)));
        let (all, mut dice) = (Contents::of(&dir), Rng::with_seed(2));
        let mut reader = logfile(&dir).reader();
        let ranges = Vec::from_iter((0..60).map(|_| {
            let first = dice.usize(..all.entries.len() - 9);
            let [from, to] = [first, first + dice.usize(..9)].map(|it| all.entries[it].offset);
            reader.seek(from.unwrap()..to.unwrap());
            let mut next = || reader.next().unwrap().is_some().then(|| reader.offset());
            Vec::from_iter(std::iter::from_fn(&mut next))
        }));
        let state = Contents::state(&log, racelog::At::End, &Default::default()).unwrap();
        (bytes, ranges, all, state, log.verify(|_, _| ()).unwrap())
    };
    let plain = everything();
    let report = pack(&dir);
    assert!(report.parts > 2 && packed_parts(&dir).into_values().all(|is_packed| is_packed));
    assert!(everything() == plain);
}

#[test]
fn the_fields_of_records_are_columns() {
    let (dir, dice) = (TempDir::new().unwrap(), &mut Rng::with_seed(1));
    let logger = Logger::open(&dir).unwrap();
    logger.declare(ORDER, &Order::declaration("order").unwrap()).unwrap();
    let mut batch = Batch::new();
    (0..5000).for_each(|id| batch.append_record(ORDER, &order(dice, id)).unwrap());
    logger.commit(&mut batch).unwrap();
    logger.close().unwrap();
    // The fields hold 12 bits of chance.
    assert!(pack(&dir).packed_bytes < 5000 * 2 + 1000);
}

#[test]
fn a_packed_part_is_readable_alone_and_keeps_its_mode() {
    let dir = closed_log(SMALL_PARTS, 500);
    let (part, alone) = (dir.path().join(part_name(2)), dir.path().join("alone"));
    fs::set_permissions(&part, fs::Permissions::from_mode(0o404)).unwrap();
    let plain = Contents::of(&part);
    pack(&dir);
    assert_eq!(fs::metadata(&part).unwrap().permissions().mode() & 0o777, 0o404);
    fs::rename(part, &alone).unwrap();
    assert!(!plain.entries.is_empty() && Contents::of(&alone) == plain);
}

#[test]
fn a_writer_goes_on_after_a_packed_last_part_in_a_new_one() {
    let dir = closed_log("", 100);
    assert_eq!((pack(&dir).parts, pack(&dir).parts), (1, 0));
    append_lines(&Logger::open(&dir).unwrap(), 100..200);
    assert_eq!(packed_parts(&dir), [(1, true), (2, false)].into());
    assert_has_lines(&dir, 200);
}

/// A packer that calls `meanwhile` once, at the first such call on its scratch file.
fn interrupted_packer(
    dir: &Path,
    is_sync: bool,
    meanwhile: impl Fn() + Send + Sync + 'static,
) -> Packer {
    let is_done = AtomicBool::new(false);
    let disk = HookedDisk::on_all(move |name, call| {
        let is_due = name.ends_with(".packing") && matches!(call, Call::Sync) == is_sync;
        if is_due && !is_done.swap(true, SeqCst) {
            meanwhile();
        }
        Ok(())
    });
    Packer::open_on(disk, dir).unwrap()
}

#[test]
fn a_writer_that_opens_while_the_last_part_is_packed_keeps_it() {
    for is_sync in [false, true] {
        let dir = closed_log("", 100);
        let path = dir.path().to_owned();
        let write = move || append_lines(&Logger::open(&path).unwrap(), 100..200);
        let report = interrupted_packer(dir.path(), is_sync, write).pack(|_, _| Continue(()));
        assert_eq!((report.unwrap().parts, packed_parts(&dir)), (0, [(1, false)].into()));
        assert_has_lines(&dir, 200);
    }
}

#[test]
fn a_part_that_expires_while_it_is_packed_stays_gone() {
    for is_sync in [false, true] {
        let dir = closed_log(SMALL_PARTS, 500);
        let path = dir.path().to_owned();
        let expire = move || {
            options("retain-size=32KiB").open(&path).unwrap().close().unwrap();
            assert!(!path.join(packing_name(1)).exists(), "the room is free at once");
        };
        let report = interrupted_packer(dir.path(), is_sync, expire).pack(|_, _| Continue(()));
        assert!(report.is_ok_and(|report| report.parts > 0 && report.refusals.is_empty()));
        assert!(logfile(&dir).listed_parts()[0] > logfile(&dir).start().part.max(1));
    }
}

#[test]
fn a_second_packer_is_refused_while_the_first_is_at_work() {
    let dir = closed_log(SMALL_PARTS, 500);
    let second = || Packer::open(&dir).unwrap().pack(|_, _| Continue(()));
    let first = Packer::open(&dir).unwrap().pack(|_, _| {
        assert_eq!(second().unwrap_err().kind(), ErrorKind::Locked);
        Break(())
    });
    assert_eq!(first.unwrap().parts, 0);
    assert!(!dir.path().join(packing_name(1)).exists() && second().unwrap().parts > 0);
    assert_has_lines(&dir, 500);
}

#[test]
fn a_reader_within_a_part_goes_on_while_that_is_packed() {
    let dir = closed_log("part-soft-limit=1MiB", 20_000);
    let mut reader = Log::open(&dir).unwrap().read(&Query::default()).unwrap();
    let mut found = Contents::default();
    found.add(reader.next().unwrap().unwrap());
    assert!(pack(&dir).parts > 1);
    while let Some(item) = reader.next().unwrap() {
        found.add(item);
    }
    assert!(found.entries.len() == 20_000 && found == Contents::of(&dir));
}

#[test]
fn a_full_disk_leaves_the_part_as_it_was_and_nothing_else() {
    let dir = closed_log("", 100);
    let disk = HookedDisk::on_all(|_, call| match call {
        Call::Write { .. } => Err(io::Error::from_raw_os_error(libc::ENOSPC)),
        _ => Ok(()),
    });
    let report = Packer::open_on(disk, &dir).unwrap().pack(|_, _| Continue(())).unwrap();
    let error = &report.refusals[0];
    assert_eq!((error.kind(), packed_parts(&dir)), (ErrorKind::DiskFull, [(1, false)].into()));
    assert!(!dir.path().join(packing_name(1)).exists());
    assert_has_lines(&dir, 100);
}

#[test]
fn retention_counts_what_a_packer_beside_it_has_saved() {
    let dir = TempDir::new().unwrap();
    let logger = options("part-soft-limit=8KiB retain-size=256KiB").open(&dir).unwrap();
    // Five times the limit, a fifth of it at a time.
    for first in (0..10_000).step_by(400) {
        append_lines(&logger, first..first + 400);
        logger.sync().unwrap();
        pack(&dir);
    }
    logger.close().unwrap();
    assert_has_lines(&dir, 10_000);

    options("retain-size=32KiB").open(&dir).unwrap().close().unwrap();
    let summary = Log::open(&dir).unwrap().summary(|_, _| ()).unwrap();
    let kept: u64 = summary.parts.iter().rev().skip(1).map(|part| part.size_bytes).sum();
    assert!((24 << 10..=32 << 10).contains(&kept), "{kept}");
}

#[test]
fn a_failure_in_the_background_is_reported_until_it_has_passed() {
    let (dir, is_full) = (closed_log(SMALL_PARTS, 500), Arc::new(AtomicBool::new(true)));
    let fails = Arc::clone(&is_full);
    let disk =
        HookedDisk::on_all(move |name, _| match name.ends_with(".packing") && fails.load(SeqCst) {
            true => Err(io::Error::from_raw_os_error(libc::ENOSPC)),
            false => Ok(()),
        });
    let logger = options("pack=on").storage(disk).open(&dir).unwrap();
    eventually("it is reported", || {
        logger.packing_problem().is_some_and(|it| it.kind() == ErrorKind::DiskFull)
    });
    is_full.store(false, SeqCst);
    eventually("it has passed", || logger.packing_problem().is_none() && packed_parts(&dir)[&1]);
}

#[test]
fn packed_parts_expire_for_room_only_if_the_base_would_not_take_more() {
    // How many keys each part has of its own, for ever; and whether the limit can be kept.
    for (own_keys, is_kept) in [
        ([200; 30], false),
        ([0; 30], true),
        (std::array::from_fn(|part| if part == 0 { 40 } else { 0 }), true),
    ] {
        let (dir, dice) = (TempDir::new().unwrap(), &mut Rng::with_seed(1));
        for (part, own_keys) in own_keys.into_iter().enumerate() {
            let logger = options("queue-size=64KiB").open(&dir).unwrap();
            for number in 0..200 {
                let key = if number < own_keys { 1000 * (part + 1) + number } else { number % 10 };
                let payload = format!("{:0400}", dice.u64(..));
                logger.put(ORDER, &key.to_le_bytes(), payload.as_bytes()).unwrap();
            }
            logger.close().unwrap();
            pack(&dir);
        }
        let size = || {
            let summary = Log::open(&dir).unwrap().summary(|_, _| ()).unwrap();
            summary.base_bytes + summary.parts.iter().map(|part| part.size_bytes).sum::<u64>()
        };
        let (before, limit) = (size(), size() * 9 / 10);
        let logger = options(&format!("retain-size={limit}")).open(&dir).unwrap();
        logger.close().unwrap();
        assert_eq!(logger.retention_problem().is_none(), is_kept);
        assert!(size() <= 1000 + if is_kept { limit } else { before }, "{} after {before}", size());
    }
}

#[test]
fn with_pack_on_finished_parts_are_packed_under_a_follower() {
    let dir = TempDir::new().unwrap();
    let logger = options(&format!("{SMALL_PARTS} pack=on")).open(&dir).unwrap();
    let query = Query { reach: racelog::Reach::Written, ..Query::default() };
    let mut follower = Log::open(&dir).unwrap().read(&query).unwrap();
    let mut offsets: Vec<Option<Offset>> = Vec::new();
    for last in [500, 1000] {
        append_lines(&logger, last - 500..last);
        logger.sync().unwrap();
        eventually("all but the last are packed", || {
            packed_parts(&dir).values().rev().skip(1).all(|&it| it)
        });
        eventually("the follower has caught up", || {
            follower.wait(std::time::Duration::from_millis(1)).unwrap();
            while let Some(Item::Entry(entry)) = follower.next().unwrap() {
                offsets.push(entry.offset());
            }
            offsets.len() == last as usize
        });
    }
    logger.close().unwrap();
    assert!(Contents::of(&dir).entries.iter().map(|entry| entry.offset).eq(offsets));
    assert_has_lines(&dir, 1000);
}

#[test]
fn a_packer_that_is_stuck_holds_up_no_append_and_no_close() {
    for stuck in ["race-pack", "race-pack-idle"] {
        let (dir, gate) = (TempDir::new().unwrap(), Gate::default());
        let (held, is_idle) = (gate.clone(), Arc::new(AtomicBool::new(false)));
        let seen_idle = Arc::clone(&is_idle);
        let disk = HookedDisk::on_all(move |name, _| {
            let own = |file| fs::read_to_string(format!("/proc/thread-self/{file}")).unwrap();
            if (name.ends_with(".packing") || stuck != "race-pack") && own("comm").trim() == stuck {
                let policy = own("stat").split(' ').nth(40).unwrap().parse();
                seen_idle.store(policy == Ok(libc::SCHED_IDLE), SeqCst);
                held.pass();
            }
            Ok(())
        });
        gate.set_shut(true);
        let pairs = format!("{SMALL_PARTS} pack=on retain-size=256KiB");
        let logger = options(&pairs).storage(disk).open(&dir).unwrap();
        append_lines(&logger, 0..500);
        eventually("the packer is stuck", || gate.waiting() > 0);
        assert_eq!(is_idle.load(SeqCst), stuck == "race-pack-idle");
        thread::scope(|scope| {
            let writer =
                scope.spawn(|| (append_lines(&logger, 500..5000), logger.close().unwrap()));
            eventually("the log is written and closed", || writer.is_finished());
        });
        assert!(gate.waiting() > 0 && Log::open(&dir).unwrap().has_expired_parts());
        gate.set_shut(false);
    }
}
