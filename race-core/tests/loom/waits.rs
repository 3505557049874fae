//! Callers who wait, the logger thread and the sync thread.
//!
//! Loom's timed waits never time out. So a lost wake-up, which would really cost a delay, shows as
//! a deadlock.

use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::time::Duration;

use loom::{sync::Arc, thread, thread::JoinHandle};
use race_logfile::{Error, ErrorKind, Offset, Result};

use crate::progress::{Mark, Progress, Stage, Task};
use crate::{Config, model, queue::Position};

struct Rig {
    progress: Progress,
    /// How far the model's disk is synced, and in how many syncs.
    on_disk: AtomicU64,
    syncs: AtomicU64,
}

fn mark(entries: u64) -> Mark {
    let offset = Offset::new(0, 8 * entries as u32);
    Mark { position: Position(entries), offset, entries, ..Mark::default() }
}

fn rig() -> Arc<Rig> {
    let config = Config { sync_interval: Duration::MAX, ..Config::default() };
    let progress = Progress::new(&config, "log".as_ref(), Offset::ZERO, 100);
    Arc::new(Rig { progress, on_disk: 0.into(), syncs: 0.into() })
}

fn beside<T: 'static>(rig: &Arc<Rig>, body: impl FnOnce(&Rig) -> T + 'static) -> JoinHandle<T> {
    let rig = Arc::clone(rig);
    thread::spawn(move || body(&rig))
}

fn broken() -> Error {
    Error::new(ErrorKind::Io, "broken")
}

impl Rig {
    /// The sync thread, on a disk whose sync number `failing` fails.
    fn sync_until_closed(&self, failing: u64) {
        loop {
            match self.progress.next_task(Duration::MAX) {
                Task::Sync(pass) if self.syncs.fetch_add(1, SeqCst) + 1 == failing => {
                    self.progress.end_pass(pass, Err(broken()));
                }
                Task::Sync(pass) => {
                    self.on_disk.store(pass.goal.entries, SeqCst);
                    self.progress.end_pass(pass, Ok(()));
                }
                Task::Wait => {}
                Task::End(outcome) => return self.progress.end_syncing(outcome),
            }
        }
    }

    fn commit(&self, entry: u64) -> Result<()> {
        self.progress.wait(mark(entry), Stage::Durable, || ())?;
        assert!(self.on_disk.load(SeqCst) >= entry, "an entry was called durable too early");
        Ok(())
    }
}

/// Two threads commit an entry each, while the logger thread publishes `writes`.
fn commit_two(writes: &[u64], failing: u64) -> (Arc<Rig>, [Result<()>; 2]) {
    let rig = rig();
    let syncer = beside(&rig, move |rig| rig.sync_until_closed(failing));
    let committers = [1, 2].map(|entry| beside(&rig, move |rig| rig.commit(entry)));
    writes.iter().for_each(|&entries| _ = rig.progress.publish(mark(entries), false));
    let outcomes = committers.map(|committer| committer.join().unwrap());
    rig.progress.end_writing(Ok(()));
    syncer.join().unwrap();
    (rig, outcomes)
}

#[test]
fn every_commit_ends_and_none_before_its_entry_is_on_the_disk() {
    model(2, || assert!(commit_two(&[1, 2], 0).1.iter().all(Result::is_ok)));
}

#[test]
fn commits_that_were_written_together_share_one_sync() {
    model(2, || assert_eq!(commit_two(&[2], 0).0.syncs.load(SeqCst), 1));
}

#[test]
fn after_a_failed_sync_no_commit_succeeds() {
    model(2, || assert!(commit_two(&[1, 2], 1).1.iter().all(Result::is_err)));
}

#[test]
fn a_flush_ends_with_the_write_or_with_the_logger_threads_failure() {
    model(3, || {
        let rig = rig();
        let flush = |entry| move |rig: &Rig| rig.progress.wait(mark(entry), Stage::Written, || ());
        let flushers = [1, 2].map(|entry| beside(&rig, flush(entry)));
        rig.progress.publish(mark(1), false);
        rig.progress.end_writing(Err(broken()));
        assert_eq!(flushers.map(|flusher| flusher.join().unwrap().is_ok()), [true, false]);
    });
}

#[test]
fn a_close_ends_once_all_that_was_written_is_synced() {
    model(3, || {
        let rig = rig();
        let syncer = beside(&rig, |rig| rig.sync_until_closed(0));
        let logger = beside(&rig, |rig| {
            rig.progress.publish(mark(1), false);
            rig.progress.end_writing(Ok(()));
        });
        rig.progress.wait_for_end(|| panic!("nothing is stuck")).unwrap();
        assert_eq!(rig.on_disk.load(SeqCst), 1);
        [syncer, logger].into_iter().for_each(|thread| thread.join().unwrap());
    });
}
