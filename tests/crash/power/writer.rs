//! A real logger on a simulated disk, and the seeded workload that it runs. It tells the model of
//! each promise as soon as the logger has made it.

use std::{path::PathBuf, sync::Arc};

use fastrand::Rng;
use racelog::{AppendError, Error, ErrorKind, Logger, Options, Promise, Time};

use super::disk::SimulatedDisk;
use super::model::Crash;
use crate::script::{Line, SUPPLIED};
use crate::view::{self, Checked, View};

/// No test's faults outlast this many attempts.
const ATTEMPTS_TO_OPEN: usize = 8;

pub struct Writer {
    disk: SimulatedDisk,
    options: Options,
    dir: PathBuf,
    logger: Option<Arc<Logger>>,
    promise: Option<(Promise, Time)>,
    /// All that the logger has reported.
    pub errors: Vec<Error>,
}

impl Writer {
    pub fn new(disk: &SimulatedDisk, mut options: Options, dir: PathBuf) -> Self {
        options.storage(disk.storage());
        Self { disk: disk.clone(), options, dir, logger: None, promise: None, errors: Vec::new() }
    }

    pub fn logger(&self) -> &Arc<Logger> {
        self.logger.as_ref().expect("the log is open")
    }

    pub fn try_to_open(&mut self) -> racelog::Result<()> {
        self.options.open(&self.dir).map(|logger| self.logger = Some(logger.into()))
    }

    /// Opens the log and checks it. All that it then holds counts as durable.
    pub fn open(&mut self) -> Checked<View> {
        for attempt in 1.. {
            match self.try_to_open() {
                Ok(()) => break,
                Err(error) if attempt == ATTEMPTS_TO_OPEN => return Err(error.into()),
                Err(error) => self.errors.push(error),
            }
        }
        self.disk.note("open returns", |model| {
            let (view, recovered) = model.check(&self.dir, Crash::Kill)?;
            *model = recovered;
            Ok(view)
        })
    }

    pub fn work(&mut self, steps: usize, dice: &mut Rng) -> Checked {
        for _ in 0..steps {
            match dice.u8(..100) {
                0..8 => self.flush(),
                8..14 => self.sync(),
                14..17 => drop(self.report(self.logger().snapshot())),
                17..22 => self.promise_or_supply(),
                22..24 => {
                    self.close();
                    self.open()?;
                }
                24 => self.fill_parts_without_keys(),
                _ => self.append(),
            }
        }
        Ok(())
    }

    pub fn append(&mut self) {
        self.append_next(|_| true);
    }

    /// Appends the next line of the script that is wanted.
    pub fn append_next(&mut self, is_wanted: fn(&Line) -> bool) {
        let line = self.disk.with_model(|model| model.begin_append(is_wanted));
        let (disk, id) = (self.disk.clone(), line.id);
        let outcome = line.append(
            self.logger(),
            || self.disk.note("a claim is half filled", |_| ()),
            move |offset| disk.with_model(|model| model.informed(id, offset)),
        );
        let event = format!("{:?} of {} returns {outcome:?}", line.way, id.serial);
        self.disk.note(&event, |model| model.end_append(outcome.is_ok()));
        match outcome {
            Ok(_) | Err(AppendError::Discarded | AppendError::Full) => {}
            Err(error) => self.errors.push(error.into()),
        }
    }

    /// Retention has a way of its own with parts that hold nothing to fold.
    pub fn fill_parts_without_keys(&mut self) {
        for _ in 0..3 {
            self.append_next(|line| line.key.is_none() && line.payload_bytes > 2000);
        }
    }

    pub fn flush(&mut self) {
        if self.report(self.logger().flush()).is_some() {
            self.disk.with_model(|model| model.flushed());
        }
    }

    pub fn sync(&mut self) {
        if self.report(self.logger().sync()).is_some() {
            self.disk.note("sync returns", |model| model.synced());
        }
    }

    pub fn close(&mut self) {
        if self.promise.is_some() {
            self.promise_or_supply();
        }
        let closed = self.logger.take().expect("the log is open").close();
        if self.report(closed).is_some() {
            self.disk.note("close returns", |model| model.synced());
        }
    }

    /// Closes the log, and checks that it is sound and holds all that was accepted.
    pub fn finish(&mut self) -> Checked {
        let errors = self.errors.len();
        self.close();
        if self.errors.len() > errors {
            self.open()?;
            return self.finish();
        }
        view::verify(&self.dir)?;
        self.disk.with_model(|model| model.check(&self.dir, Crash::Kill)).map(drop)
    }

    pub fn promise_or_supply(&mut self) {
        if let Some((promise, cut)) = self.promise.take() {
            if self.report(promise.supply(&cut.0.to_le_bytes())).is_some() {
                self.disk.with_model(|model| model.supplied(cut));
            }
        } else if let Some(mut promises) = self.report(self.logger().snapshot_with(&[SUPPLIED])) {
            self.promise = Some((promises.remove(0), self.disk.with_model(|model| model.cut())));
        }
    }

    fn report<T>(&mut self, outcome: racelog::Result<T>) -> Option<T> {
        let is_hang = outcome.as_ref().is_err_and(|error| error.kind() == ErrorKind::TimedOut);
        assert!(!is_hang, "{:?}", outcome.err());
        outcome.map_err(|error| self.errors.push(error)).ok()
    }
}
