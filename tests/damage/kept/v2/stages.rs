//! The means to write a log, and to leave it as each kind of writer does.

use std::path::Path;

use race_logfile::{Directory, Status, StatusFile};
use race_tests::{Gate, eventually, options};
use racelog::mirror::{self, MirrorSource, MirrorTarget};
use racelog::{Batch, Logger, Type, statement};

use super::rows::Row;
use crate::specimen::Specimen;

pub const QUEUE_BYTES: u64 = 4096;
/// No sync, and no end of a promise, depends on the time.
pub const TIMELESS: &str = "queue-size=4KiB sync-interval=1h snapshot-timeout=1h full-timeout=1h";

pub fn append(logger: &Logger, rows: &[Row]) {
    let mut batch = Batch::new();
    for row in rows {
        let (entry, declaration, begins_batch, ends_batch) = match row {
            Row::Entry { entry, declaration, begins_batch, ends_batch } => {
                (entry, declaration, *begins_batch, *ends_batch)
            }
            Row::Gap(gap) => {
                logger.record_gap(gap).unwrap();
                continue;
            }
        };
        let draft = match declaration {
            Some(declared) if let Some(site) = declared.site() => {
                logger.statement(statement::register(site).unwrap()).unwrap()
            }
            Some(declared) if logger.declaration(entry.kind).unwrap() != *declaration => {
                logger.declare_exactly(entry.kind, declared).unwrap();
                logger.entry(entry.kind)
            }
            None if entry.kind == Type::STATEMENT => logger.statement_without_site(),
            _ => logger.entry(entry.kind),
        };
        if begins_batch && ends_batch {
            let draft = match &entry.key {
                Some(key) if entry.is_delete => draft.delete(key),
                Some(key) => draft.key(key),
                None => draft,
            };
            draft.time(entry.time).copy(&entry.payload).unwrap();
            continue;
        }
        match &entry.key {
            Some(key) if entry.is_delete => batch.delete(entry.kind, key).unwrap(),
            Some(key) => batch.put(entry.kind, key, &entry.payload).unwrap(),
            None => batch.append(entry.kind, &entry.payload).unwrap(),
        }
        if ends_batch {
            batch.set_time(entry.time);
            logger.commit(&mut batch).unwrap();
        }
    }
}

pub fn status_file(dir: &Path) -> StatusFile {
    StatusFile::open_to_write(&Directory::on_disk(dir).unwrap()).unwrap()
}

pub fn run_mirror(source: &MirrorSource, target: &MirrorTarget) -> racelog::Result<()> {
    mirror::copy(source, target, &|| false, &mut |_| {}).map(drop)
}

/// Lets the logger thread go on when it is dropped.
pub struct Hold(Gate);

impl Drop for Hold {
    fn drop(&mut self) {
        self.0.set_shut(false);
    }
}

/// A writer whose logger thread can be held up. A copy of its log is then what a kill leaves.
pub struct DoomedWriter {
    pub logger: Logger,
    gate: Gate,
}

impl DoomedWriter {
    pub fn open(log: &Specimen) -> Self {
        let gate = Gate::default();
        Self { logger: options(TIMELESS).storage(gate.on_writes()).open(log.dir()).unwrap(), gate }
    }

    /// Syncs, and holds the logger thread up in its write of `row`.
    pub fn hold_at(&self, row: &Row) -> Hold {
        self.logger.sync().unwrap();
        let hold = Hold(self.gate.clone());
        self.gate.set_shut(true);
        append(&self.logger, std::slice::from_ref(row));
        eventually("the logger is held up", || self.gate.waiting() > 0);
        hold
    }
}

impl Specimen {
    /// Lets a writer add `rows` and close the log.
    pub(super) fn add(&self, rows: &[Row]) {
        let logger = self.open(TIMELESS);
        append(&logger, rows);
        logger.close().unwrap();
    }

    pub(super) fn commit_cursor(&self, name: &str) {
        let log = self.log();
        log.cursor(name).unwrap().commit(log.end()).unwrap();
    }

    pub(super) fn edit_status(&self, change: impl FnOnce(&mut Status)) {
        let file = status_file(self.dir());
        let mut status = file.read().unwrap().unwrap();
        change(&mut status);
        file.write(&status).unwrap();
    }

    /// Makes the next writer begin a new part.
    pub(super) fn end_part(&self) {
        self.edit_status(|status| status.reserved_part += 1);
    }
}
