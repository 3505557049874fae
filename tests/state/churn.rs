//! Long random lives of a log under `retain-size`, against a list of all that was appended: any mix
//! of stamps, keys, limits, kills, restored parts and copies.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::{fs, io, path::Path};

use fastrand::Rng;
use proptest::prelude::any;
use proptest::test_runner::{Config, TestRunner};
use race_logfile::part_name;
use race_tests::{Call, Contents, HookedDisk, Owned, options, seeded};
use racelog::{At, Filter, GapCause, Item, Log, Logger, Query, Reach, Time, Type};
use tempfile::TempDir;

use crate::files::logfile;
use crate::script::SECOND;

const LANDMARKS: [&str; 8] = [
    "a limit that is used",
    "a state that is too large",
    "a run that was rewritten",
    "a version that was dropped",
    "a delete that was kept for the cursor",
    "a copy with a sound state",
    "a copy that retention overtook",
    "a restored part",
];

type Live = BTreeMap<(Type, Vec<u8>), Owned>;

fn apply(state: &mut Live, entry: &Owned) {
    let Some(key) = entry.key.clone() else { return };
    match entry.is_delete {
        true => state.remove(&(entry.kind, key)),
        false => state.insert((entry.kind, key), Owned { offset: None, ..entry.clone() }),
    };
}

fn state_of<'a>(entries: impl IntoIterator<Item = &'a Owned>) -> Live {
    let mut state = Live::new();
    entries.into_iter().for_each(|entry| apply(&mut state, entry));
    state
}

/// What one writer appends.
struct Mix {
    keys: std::ops::Range<u32>,
    /// In hundredths.
    keyless: u8,
    deletes: u8,
    ahead: u8,
    /// How far ahead those are stamped.
    ahead_ns: i64,
}

struct Life {
    dice: Rng,
    dir: TempDir,
    /// Parts that were copied aside before they could expire.
    archive: TempDir,
    /// No two have the same stamp.
    history: Vec<Owned>,
    stamps: BTreeMap<Time, usize>,
    /// What the consumer with the cursor has made of the log.
    replica: Option<Live>,
    reached: BTreeSet<&'static str>,
}

#[test]
fn states_are_right_or_give_a_gap_and_the_limit_is_kept_and_used() {
    let reached = std::cell::RefCell::new(BTreeSet::new());
    let config = Config { max_shrink_iters: 0, ..seeded(24) };
    let outcome = TestRunner::new(config).run(&any::<u64>(), |seed| {
        reached.borrow_mut().extend(live(Rng::with_seed(seed)));
        Ok(())
    });
    outcome.unwrap_or_else(|failure| panic!("{failure}"));
    assert_eq!(reached.into_inner(), BTreeSet::from(LANDMARKS));
}

fn live(dice: Rng) -> BTreeSet<&'static str> {
    // Thousands of folds each sync five times, and only tests/crash asks what that achieves.
    let [dir, archive] = [(); 2].map(|()| tempfile::tempdir_in("/dev/shm").unwrap());
    let (history, stamps, reached) = Default::default();
    let mut life = Life { dice, dir, archive, history, stamps, replica: None, reached };
    Logger::open(&life.dir).unwrap().close().unwrap();
    life.replica = life.dice.bool().then(Live::new);
    life.consume();
    let (mut limit, mut largest) = (0, 0);
    for _ in 0..5 {
        if limit == 0 || life.dice.u8(..4) == 0 {
            limit = life.dice.u64(32 << 10..160 << 10);
        }
        largest = largest.max(limit);
        let start = logfile(&life.dir).start();
        if life.write(limit) {
            life.check_sizes(limit, limit == largest && logfile(&life.dir).start() > start);
        }
        life.check_states();
        life.archive_and_restore();
        if life.dice.bool() {
            life.consume();
        }
    }
    life.consume();
    life.reached
}

impl Life {
    /// One writer's life. Returns whether it closed the log.
    fn write(&mut self, limit: u64) -> bool {
        let is_dead = Arc::new(AtomicBool::new(false));
        let flag = Arc::clone(&is_dead);
        let disk = HookedDisk::on_all(move |_, call| match call {
            Call::Write { .. } if flag.load(SeqCst) => Err(io::Error::from_raw_os_error(libc::EIO)),
            _ => Ok(()),
        });
        let parts = self.dice.choice(["", "part-soft-limit=2K", "part-hard-limit=5K"]).unwrap();
        let pairs = format!("queue-size=16K full-timeout=1m retain-size={limit} {parts}");
        let logger = options(&pairs).storage(disk).open(&self.dir).unwrap();
        let dice = &mut self.dice;
        let first_key = dice.choice([0, 0, 500]).unwrap();
        let mix = Mix {
            keys: first_key..first_key + dice.choice([5, 60, 300, 1000]).unwrap(),
            keyless: dice.choice([0, 20, 95]).unwrap(),
            deletes: dice.choice([0, 10, 60]).unwrap(),
            ahead: dice.choice([0, 0, 5, 100]).unwrap(),
            ahead_ns: dice.choice([SECOND / 200, 3600 * SECOND]).unwrap(),
        };
        (0..self.dice.usize(..2500)).for_each(|_| self.append(&logger, &mix));
        self.copy_while_writing(&logger, &mix);
        logger.flush().unwrap();
        if self.dice.u8(..3) == 0 {
            is_dead.store(true, SeqCst);
            (0..3).for_each(|_| self.append(&logger, &mix));
        }
        logger.close().is_ok()
    }

    fn append(&mut self, logger: &Logger, mix: &Mix) {
        let dice = &mut self.dice;
        let key = (dice.u8(..100) >= mix.keyless).then(|| dice.u32(mix.keys.clone()).to_string());
        let is_delete = key.is_some() && dice.u8(..100) < mix.deletes;
        let skew = if dice.u8(..100) < mix.ahead { mix.ahead_ns } else { 0 };
        let mut time =
            Time(Time::now().0 + skew - if dice.u8(..20) == 0 { SECOND / 50 } else { 0 });
        while self.stamps.contains_key(&time) {
            time.0 += 1;
        }
        let payload = vec![dice.u8(..); if is_delete { 0 } else { dice.usize(..150) }];
        let kind = Type(dice.choice([1, 1, 1, 2]).unwrap());
        let entry = Owned { offset: None, kind, time, key: key.map(Vec::from), is_delete, payload };
        crate::world::draft(logger, &entry).copy(&entry.payload).unwrap();
        self.stamps.insert(time, self.history.len());
        self.history.push(entry);
    }

    /// Copies the files one by one and in any order, as `tar` does.
    fn copy_while_writing(&mut self, logger: &Logger, mix: &Mix) {
        logger.flush().unwrap();
        let copy = tempfile::tempdir_in("/dev/shm").unwrap();
        let mut names = logfile(&self.dir).dir().names().unwrap();
        self.dice.shuffle(&mut names);
        let pace = self.dice.choice([1, 4, 40]).unwrap();
        for name in names {
            // It may be gone, or be the cursors.
            let _ = fs::copy(self.dir.path().join(&name), copy.path().join(name));
            (0..self.dice.usize(..pace)).for_each(|_| self.append(logger, mix));
        }
        let log = Log::open(&copy).unwrap();
        let state = Contents::state(&log, At::End, &Filter::default()).unwrap();
        let mut read = Contents::read(&log, &Query::default());
        assert_eq!(log.verify(|_, _| {}).unwrap().damage, [""; 0]);
        assert!(
            !read.gaps.iter().chain(&state.gaps).any(|gap| gap.is_damage()),
            "{:?}",
            state.gaps
        );
        // A gap lies wherever entries are not neighbours.
        for pair in read.entries.windows(2) {
            let between = pair[0].offset..pair[1].offset;
            let is_next = self.stamps[&pair[0].time] + 1 == self.stamps[&pair[1].time];
            assert!(is_next || read.gaps.iter().any(|gap| between.contains(&gap.from)), "{pair:?}");
        }
        self.reached.extend(state.gaps.first().map(|_| "a copy that retention overtook"));
        let last = read.entries.pop().filter(|last| last.offset.is_none_or(|at| at >= log.start()));
        if let Some(last) = last.filter(|_| state.gaps.is_empty()) {
            let prefix = &self.history[..=self.stamps[&last.time]];
            assert!(state_of(&state.entries) == state_of(prefix), "the copy has a wrong state");
            self.reached.insert("a copy with a sound state");
        }
    }

    fn check_sizes(&mut self, limit: u64, is_full: bool) {
        let summary = Log::open(&self.dir).unwrap().summary(|_, _| {}).unwrap();
        let finished = summary.parts.iter().rev().skip(1);
        let history_bytes: u64 = finished.map(|part| part.size_bytes).sum();
        let (base_bytes, problem) = (summary.base_bytes, summary.retention_problem);
        let sizes = format!("{base_bytes} and {history_bytes} of {limit}: {problem:?}");
        assert_eq!(base_bytes + history_bytes > limit, problem.is_some(), "{sizes}");
        if is_full {
            assert!(base_bytes + history_bytes >= limit / 4 * 3, "{sizes}");
            assert!(history_bytes >= limit / 4, "{sizes}");
            assert!(problem.is_none() || base_bytes > limit / 2, "{sizes}");
            self.reached.insert(LANDMARKS[usize::from(problem.is_some())]);
        }
        let base = logfile(&self.dir).open_base().unwrap().unwrap();
        if base.header().next_run > base.runs().len() as u64 + 1 {
            self.reached.insert("a run that was rewritten");
        }
    }

    fn check_states(&mut self) {
        let (log, all) = (Log::open(&self.dir).unwrap(), Filter::default());
        assert_eq!(log.verify(|_, _| {}).unwrap().damage, [""; 0]);
        let retained = Contents::read(&log, &Query { from: Some(log.start()), ..Query::default() });
        let places = self.dice.choose_multiple(retained.entries.iter(), 3).into_iter();
        let places = places.filter_map(|entry| Some((entry.offset?, self.stamps[&entry.time] + 1)));
        let places = places.map(|(offset, count)| (At::Offset(offset), count));
        for (at, count) in places.chain([(At::End, self.history.len())]) {
            let state = Contents::state(&log, at, &all).unwrap();
            assert_eq!(state.gaps, []);
            assert!(state_of(&state.entries) == state_of(&self.history[..count]), "{at:?}");
        }

        let known = self.stamps.range(log.horizon().unwrap_or(Time::MIN)..).map(|(&time, _)| time);
        for time in self.dice.choose_multiple(known, 8).into_iter().chain(log.horizon()) {
            let state = Contents::state(&log, At::Time(time), &all).unwrap();
            let found = state_of(&state.entries);
            let mut expected = state_of(self.history.iter().filter(|entry| entry.time <= time));
            for (key, entry) in &found {
                assert_eq!(Some(entry), expected.remove(key).as_ref(), "at {time:?}");
            }
            // Each gap stands for one key, whose entry had expired while it was stamped ahead.
            assert!(state.gaps.iter().all(|gap| gap.cause == GapCause::Thinned), "{state:?}");
            assert!(expected.len() <= state.gaps.len(), "{expected:?} are missing at {time}");
            let first_retained = retained.entries.first().map(|entry| self.stamps[&entry.time]);
            assert!(expected.values().all(|entry| Some(self.stamps[&entry.time]) < first_retained));
            self.reached.extend(expected.values().map(|_| "a version that was dropped"));
        }
    }

    /// Parts that come back are read, and change no state.
    fn archive_and_restore(&mut self) {
        let log = logfile(&self.dir);
        let copy = |from: &Path, to: &Path, part| {
            fs::copy(from.join(part_name(part)), to.join(part_name(part)))
        };
        for &part in log.parts().iter().rev().skip(2) {
            copy(self.dir.path(), self.archive.path(), part).unwrap();
        }
        let is_wanted = self.dice.bool();
        let expired = (1..=log.start().part).filter(|_| is_wanted && self.dice.u8(..4) > 0);
        if expired.filter(|&part| copy(self.archive.path(), self.dir.path(), part).is_ok()).count()
            > 0
        {
            let read = Contents::of(&self.dir);
            assert!(read.gaps.iter().all(|gap| gap.cause == GapCause::Expired), "{:?}", read.gaps);
            assert!(read.entries.iter().map(|entry| self.stamps[&entry.time]).is_sorted());
            if read.entries[0].offset.is_some_and(|offset| offset < log.start()) {
                self.reached.insert("a restored part");
            }
            self.check_states();
        }
    }

    /// A consumer with a cursor keeps a copy of the state right, however far behind it falls.
    fn consume(&mut self) {
        let Some(replica) = &mut self.replica else { return };
        let log = Log::open(&self.dir).unwrap();
        let mut cursor = log.cursor("replica").unwrap();
        let query = Query { from: cursor.position(), reach: Reach::Written, ..Query::default() };
        let mut reader = log.read(&query).unwrap();
        while let Some(item) = reader.next().unwrap() {
            let gap = match item {
                Item::Entry(entry) => {
                    apply(replica, &entry.into());
                    continue;
                }
                Item::Gap(gap) => gap,
            };
            let mut changes = log.expired_changes(gap.from.unwrap()..gap.to.unwrap()).unwrap();
            assert!(changes.has_all_deletes());
            while let Some(item) = changes.next().unwrap() {
                let Item::Entry(entry) = item else { panic!("{item:?}") };
                self.reached.extend(entry.is_delete().then_some(LANDMARKS[4]));
                apply(replica, &entry.into());
            }
        }
        cursor.commit(reader.position()).unwrap();
        let written = self.history.len() - log.queued_entries() as usize;
        assert!(*replica == state_of(&self.history[..written]), "the replica has gone astray");
    }
}
