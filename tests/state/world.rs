//! Plays a script on a real log and on its history.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, mpsc};
use std::{io, path::Path};

use race_tests::{Call, Contents, HookedDisk, Owned, options};
use racelog::schema::Encoding;
use racelog::{Declaration, Draft, Log, Logger, Offset, Promise, Time, Type};
use tempfile::TempDir;

use crate::history::{History, Named};
use crate::script::{Change, Ending, Run, SECOND, Stamp, Step, Write, YEAR_2020};

/// The types whose snapshots the application promises.
pub const PROMISED: [Type; 2] = [Type(8), Type(9)];

pub fn key_of(number: u8) -> Vec<u8> {
    format!("key {number}").into()
}

pub struct World {
    dir: TempDir,
    pub history: History,
    clock: Time,
    names: BTreeMap<Type, String>,
}

/// A snapshot whose promises are still open.
struct Debt {
    cut: usize,
    promises: Vec<Promise>,
    is_broken: bool,
}

impl World {
    pub fn new() -> Self {
        Self::with_clock(YEAR_2020)
    }

    pub fn with_clock(clock: Time) -> Self {
        Self { dir: TempDir::new().unwrap(), history: History::default(), clock, names: [].into() }
    }

    pub fn path(&self) -> &Path {
        self.dir.path()
    }

    pub fn log(&self) -> Log {
        Log::open(self.path()).unwrap()
    }

    /// Plays one writer's life. `while_open` sees the log once all steps are flushed.
    pub fn play(&mut self, run: &Run, while_open: impl FnOnce(&Self)) {
        self.place_queued_entries();
        let is_dead = Arc::new(AtomicBool::new(false));
        let logger = self.open(run, Arc::clone(&is_dead));
        let (tell, offsets) = mpsc::channel();
        let (first, mut debts) = (self.history.entries.len(), Vec::new());
        for step in &run.steps {
            self.take(step, &logger, &tell, &mut debts);
        }
        logger.flush().unwrap();
        for named in &mut self.history.entries[first..] {
            named.entry.offset = Some(offsets.recv().unwrap());
        }
        while_open(self);

        match &run.ending {
            Ending::Close => {
                logger.close().unwrap();
                self.history.newest_cut = self.history.entries.len();
            }
            Ending::Crash(writes) => {
                is_dead.store(true, SeqCst);
                for write in writes {
                    let entry = self.note(write);
                    draft(&logger, &entry).copy(&entry.payload).unwrap();
                }
                logger.close().unwrap_err();
            }
        }
    }

    fn open(&self, run: &Run, is_dead: Arc<AtomicBool>) -> Logger {
        let disk = HookedDisk::on_all(move |_, call| match call {
            Call::Write { .. } if is_dead.load(SeqCst) => {
                Err(io::Error::from_raw_os_error(libc::EIO))
            }
            _ => Ok(()),
        });
        let retain = run.retain_bytes.map_or("off".into(), |bytes| bytes.to_string());
        let pairs =
            format!("queue-size=64KiB snapshot-timeout=1h retain-size={retain} {}", run.limits);
        options(&pairs).storage(disk).open(self.path()).unwrap()
    }

    /// No callback outlives a crash, so recovered entries' offsets have to come from the log.
    fn place_queued_entries(&mut self) {
        let placed = self.history.count_before(Offset::MAX);
        if placed < self.history.entries.len() {
            options("queue-size=4KiB").open(self.path()).unwrap().close().unwrap();
            let found = Contents::of(self.path()).entries;
            for (named, entry) in
                self.history.entries[placed..].iter_mut().rev().zip(found.iter().rev())
            {
                named.entry.offset = entry.offset;
            }
        }
    }

    fn take(
        &mut self,
        step: &Step,
        logger: &Logger,
        tell: &mpsc::Sender<Offset>,
        debts: &mut Vec<Debt>,
    ) {
        let cut = self.history.entries.len();
        match step {
            Step::Write(write) => {
                let (entry, tell) = (self.note(write), tell.clone());
                let tell = move |offset| tell.send(offset).unwrap();
                draft(logger, &entry).copy_then(&[&entry.payload], tell).unwrap();
            }
            Step::Declare(kind, version) => {
                let name = format!("type {kind}, version {version}");
                logger.declare(*kind, &Declaration::new(&name, Encoding::Bytes).unwrap()).unwrap();
                self.names.insert(*kind, name);
            }
            Step::Flush => logger.flush().unwrap(),
            Step::Snapshot => {
                logger.snapshot().unwrap();
                self.history.newest_cut = cut;
            }
            Step::Promise => {
                let promises = logger.snapshot_with(&PROMISED).unwrap();
                self.history.has_promised = true;
                debts.push(Debt { cut, promises, is_broken: false });
            }
            Step::Keep(which) | Step::Break(which) if !debts.is_empty() => {
                let debt = which.get_mut(debts);
                let promise = debt.promises.swap_remove(which.index(debt.promises.len()));
                debt.is_broken |= matches!(step, Step::Break(_));
                if matches!(step, Step::Keep(_)) {
                    promise.supply(&debt.cut.to_le_bytes()).unwrap();
                }
                if debt.promises.is_empty() && !debt.is_broken {
                    self.history.supplied_cut = self.history.supplied_cut.max(Some(debt.cut));
                }
                debts.retain(|debt| !debt.promises.is_empty());
            }
            Step::Keep(_) | Step::Break(_) => {}
        }
    }

    /// Adds the entry for `write` to the history, so far without an offset.
    fn note(&mut self, write: &Write) -> Owned {
        self.clock.0 += match write.stamp {
            Stamp::Tick => SECOND,
            Stamp::StepBack(seconds) => -seconds * SECOND,
            Stamp::Repeat | Stamp::Jump(_) => 0,
        };
        let is_delete = matches!(write.change, Change::Delete(_));
        let serial = self.history.entries.len().to_le_bytes().into_iter().cycle();
        let entry = Owned {
            offset: None,
            kind: write.kind,
            time: if let Stamp::Jump(time) = write.stamp { time } else { self.clock },
            key: match write.change {
                Change::Append => None,
                Change::Put(key) | Change::Delete(key) => Some(key_of(key)),
                Change::Collect => Some(Vec::new()),
            },
            is_delete,
            payload: serial.take(if is_delete { 0 } else { write.payload_bytes }).collect(),
        };
        let name = self.names.get(&write.kind).cloned();
        self.history.entries.push(Named { entry: entry.clone(), name });
        entry
    }
}

pub fn draft<'a>(logger: &'a Logger, entry: &'a Owned) -> Draft<'a> {
    let draft = logger.entry(entry.kind).time(entry.time);
    match &entry.key {
        Some(key) if entry.is_delete => draft.delete(key),
        Some(key) => draft.key(key),
        None => draft,
    }
}
