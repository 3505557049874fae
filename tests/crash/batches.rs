//! Eight threads make transfers in batches until their process is killed.
#![allow(unsafe_code)]

use std::fs::{self, File};
use std::os::unix::{fs::FileExt, process::ExitStatusExt};
use std::path::Path;
use std::process::Stdio;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::Duration;

use fastrand::Rng;
use race_tests::bank::{Bank, Books, COUNT};
use race_tests::{Call, HookedDisk, child, options};
use racelog::Log;

use crate::{dice, setting};

const KILLS_PER_LOG: u64 = 10;

fn die() {
    // SAFETY: the call has no preconditions.
    unsafe { libc::raise(libc::SIGKILL) };
}

/// Dies in the middle of a write, or wherever its threads are once it has made some transfers.
fn live_and_die(dir: &Path, seed: u64, retains: bool) {
    let mut dice = Rng::with_seed(seed);
    let mut options = options(&format!(
        "queue-size={}K part-soft-limit={}K part-hard-limit=32K snapshot-every={}K retain-size={} \
         full-timeout=1m",
        dice.choice([8, 16, 64]).unwrap(),
        dice.choice([8, 32]).unwrap(),
        dice.choice([4, 16]).unwrap(),
        if retains { "128K" } else { "off" },
    ));
    let (writes, fatal_write, kept_bytes) =
        (AtomicU32::new(0), dice.u32(..40), dice.usize(1..2000));
    options.storage(HookedDisk::on_parts(move |call| {
        if let Call::Write { most_bytes, .. } = call {
            match writes.fetch_add(1, Relaxed).checked_sub(fatal_write) {
                Some(0) => *most_bytes = kept_bytes,
                Some(_) => die(),
                None => {}
            }
        }
        Ok(())
    }));
    let logger = options.open(dir.join("log")).unwrap();
    let bank = Bank::open(&logger, &Books::audit(&Log::open(dir.join("log")).unwrap()));
    let receipts = File::options().write(true).open(dir.join("receipts")).unwrap();
    let (transfers, last) = (AtomicU32::new(0), dice.u32(..400));
    bank.run(&logger, seed, |lane, count| {
        if count % 4 == 0 {
            receipts.write_all_at(&count.to_le_bytes(), 8 * u64::from(lane)).unwrap();
        }
        if transfers.fetch_add(1, Relaxed) == last {
            std::thread::sleep(Duration::from_micros(seed % 200));
            die();
        }
        true
    });
}

#[test]
fn transfers_in_batches_keep_their_total_and_their_standby_through_kills() {
    if let Some(dir) = child::dir() {
        return live_and_die(&dir, setting("SEED", 0), setting("RETAINS", 0) == 1);
    }
    let mut dice = dice(20);
    let (mut with_queue, mut with_expiry, mut transfers) = (0, 0, 0);
    for number in 0..setting("RACE_KILLS", 100).div_ceil(KILLS_PER_LOG) {
        let scratch = tempfile::tempdir_in("/dev/shm").unwrap();
        let (dir, retains) = (scratch.path().join("log"), number % 2);
        options("queue-size=4K").open(&dir).unwrap().close().unwrap();
        fs::write(scratch.path().join("receipts"), [0; 64]).unwrap();
        let mut standbys = Vec::new();
        for _ in 0..KILLS_PER_LOG {
            let mut command = child::command(scratch.path());
            command.env("SEED", dice.u64(..).to_string()).env("RETAINS", retains.to_string());
            let status = command.stdout(Stdio::null()).status().unwrap();
            assert_eq!(status.signal(), Some(libc::SIGKILL), "{command:?}");

            let log = Log::open(&dir).unwrap();
            let books = Books::audit(&log);
            let receipts = fs::read(scratch.path().join("receipts")).unwrap();
            for (lane, &accepted) in (0..).zip(receipts.as_chunks().0) {
                let found = books.values.get(&(COUNT, lane)).copied().unwrap_or(0);
                assert!(found >= i64::from_le_bytes(accepted), "{command:?}");
            }
            with_queue += u32::from(log.queued_entries() > 0);
            with_expiry += u32::from(log.has_expired_parts());
            if retains == 0 && dice.u8(..3) == 0 {
                let mut books = Books::default();
                standbys.push((log.recover(&mut books).unwrap(), books));
            }
            for (reader, books) in &mut standbys {
                reader.wait(Duration::ZERO).and_then(|_| reader.feed(books)).unwrap();
                books.assert_balanced();
            }
        }

        let before = Books::audit(&Log::open(&dir).unwrap());
        options("queue-size=4K").open(&dir).unwrap().close().unwrap();
        let log = Log::open(&dir).unwrap();
        assert_eq!(Books::audit(&log), before);
        assert_eq!(log.verify(|_, _| ()).unwrap().damage, [""; 0]);
        for (mut reader, mut books) in standbys {
            reader.wait(Duration::ZERO).and_then(|_| reader.feed(&mut books)).unwrap();
            assert_eq!(books, before);
        }
        transfers += before.transfers();
    }
    println!("{transfers} transfers; {with_queue} kills left a queue, {with_expiry} expired parts");
    assert!(with_queue > 0 && with_expiry > 0);
}
