//! Opening a log for writing: take its lock and see how it was left (here), find what a dead
//! writer's queue holds ([`salvage`]), and make the log whole ([`open`]).

mod batches;
mod mirror;
mod open;
mod salvage;
mod walk;

use std::sync::Arc;

use race_logfile::{Ancestry, Condition, Directory, Error, ErrorKind, Lock, LogId, Offset};
use race_logfile::{MAX_PART_NUMBER, Permissions, Result, STATUS_NAME, Status, StatusFile};
use race_logfile::{Survey, Time, TimelineId, describe_process};

pub use self::salvage::Salvage;
use crate::{queue::QueuePath, sync::MOST_UNSYNCED_PARTS};

/// What opening a log found.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Opening {
    /// Whether the last writer closed the log. A new log is clean.
    pub clean: bool,
    /// The entries that were taken from the last writer's queue.
    pub recovered_entries: u64,
    /// The bytes of that queue that were damaged. A gap marks their place.
    pub unreadable_bytes: u64,
}

/// The sole right to write a log, and a survey of it. No part has changed yet.
pub struct LockedLog {
    dir: Directory,
    status_file: StatusFile,
    status: Status,
    ancestry: Ancestry,
    /// When an earlier writer last wrote an entry, or zero.
    last_entry: Time,
    lock: Arc<dyn Send + Sync>,
    log: Option<Survey>,
    salvage: Salvage,
    /// Where the last writer had its queue.
    old_path: Option<QueuePath>,
}

impl LockedLog {
    /// Takes the lock of the log in `dir`, or of the one that will begin there.
    pub fn acquire(dir: Directory) -> Result<Self> {
        if StatusFile::open(&dir)?.map_or(Ok(false), |status| status.has_writer_without_lock())? {
            return Err(locked(&dir, 0));
        }
        let chosen_mode = dir.permissions().mode;
        let permitted = || {
            Permissions::of_log(&dir)
                .map(|own| dir.with_permissions(own.unless_chosen(chosen_mode)))
        };
        let status_file = StatusFile::open_to_write(&permitted()?)?;
        // The directory's lock holds even if somebody deletes or replaces the status.
        let lock = Arc::new([take_lock(&dir, STATUS_NAME)?, take_lock(&dir, ".")?]);
        let dir = permitted()?;
        let log = Survey::with_writer(dir.clone(), Some(&status_file), None)?;
        let found = log.as_ref().and_then(|log| log.status().copied());
        let salvage = match &log {
            Some(log) if log.is_mirror() => Salvage::of_mirror(),
            log => log.as_ref().map(Salvage::read).transpose()?.unwrap_or_default(),
        };

        let end = log.as_ref().map_or(Offset::ZERO, Survey::end);
        let last_part =
            log.as_ref().and_then(|log| log.listed_parts().last().copied()).unwrap_or(0);
        // A status that is lost may have reserved any number that a writer could have reached.
        let unknown = if log.is_some() { last_part.saturating_add(MOST_UNSYNCED_PARTS) } else { 0 };
        let mut ancestry = log.as_ref().map(|log| log.ancestry().clone()).unwrap_or_default();
        let file = status_file.file().info()?;
        let status = Status {
            id: log.as_ref().map_or_else(LogId::random, |log| Ok(log.id()))?,
            written: end,
            durable: found.map_or(end, |status| status.durable.min(end)),
            home: file.inode,
            born: file.born,
            absent_before: log.as_ref().map_or(Offset::ZERO, Survey::absent_before),
            reserved_part: found
                .map_or(unknown, |status| status.reserved_part)
                .max(last_part)
                .max(end.part),
            condition: match found {
                Some(status) => status.condition,
                None if !salvage.is_empty() => Condition::UNCLEAN,
                None => Condition::CLEAN,
            },
            timeline: ancestry.begin(end)?,
            mirrored: Offset::ZERO,
            queue_seen: found.map_or(0, |status| status.queue_seen),
        };
        if status.reserved_part > MAX_PART_NUMBER {
            let message =
                format!("{} has run out of part numbers: begin a new log", dir.path().display());
            return Err(Error::new(ErrorKind::InvalidArgument, message));
        }
        let old_path = QueuePath::of_log(&dir, &status_file)?;
        let last_entry = found.and(status_file.vitals()?).unwrap_or_default().last_entry;
        chosen_mode.inspect(|&mode| status_file.file().try_set_mode(mode));
        status_file.allocate()?;
        Ok(Self { dir, status_file, status, ancestry, last_entry, lock, log, salvage, old_path })
    }

    /// The log's directory, whose new files take the log's own permissions.
    pub fn dir(&self) -> &Directory {
        &self.dir
    }

    /// The timeline that this writer begins.
    pub fn timeline(&self) -> TimelineId {
        self.status.timeline
    }

    /// The log as it was left, unless it is new.
    pub fn log(&self) -> Option<&Survey> {
        self.log.as_ref()
    }

    /// The log's id.
    pub fn id(&self) -> LogId {
        self.status.id
    }

    /// A share in the lock, for a thread that changes the directory. The last share frees it.
    pub fn share(&self) -> Arc<dyn Send + Sync> {
        Arc::clone(&self.lock)
    }

    pub(crate) fn opening(&self) -> Opening {
        Opening {
            clean: self.log.as_ref().is_none_or(Survey::is_clean),
            recovered_entries: self.salvage.entries(),
            unreadable_bytes: self.salvage.unreadable_bytes,
        }
    }
}

fn take_lock(dir: &Directory, name: &str) -> Result<Box<dyn Send + Sync>> {
    match dir.lock(name)? {
        Lock::Taken(lock) => Ok(lock),
        Lock::HeldBy(pid) => Err(locked(dir, pid)),
    }
}

fn locked(dir: &Directory, pid: u32) -> Error {
    let (path, writer) = (dir.path().display(), describe_process(pid));
    let status = StatusFile::open(dir).ok().flatten().and_then(|file| file.read().ok()?);
    let message = match status.map(|status| status.condition) {
        Some(Condition::MIRROR) => {
            format!("{path} is a mirror that {writer} is filling: stop that `race mirror` first")
        }
        _ => format!("{path} is being written by {writer}, and a log has one writer"),
    };
    Error::new(ErrorKind::Locked, message)
}
