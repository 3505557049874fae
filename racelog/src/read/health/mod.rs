//! A log's health, in a time that does not depend on its size. It lists no directory but that of
//! the cursors, and reads a few KiB of entries.
//!
//! | File | Its job |
//! |---|---|
//! | `problem` | what counts as wrong |
//! | `sizes` | bytes between offsets and on the disk |
//! | `stamps` | the times of the last entry, and of the next one for a cursor |

mod problem;
mod sizes;
mod stamps;

use std::{path::Path, sync::Arc, time::Duration};

use race_logfile::{Condition, Directory, Disk, Note, StatusFile, Survey, Vitals};

pub use self::problem::{Problem, ProblemKind};
pub use self::sizes::{ByteCount, DiskSpace};
use super::cursor;
use crate::{Error, LogId, Offset, Result, Time};

/// How a log and its writer are doing.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Health {
    /// The log's id.
    pub id: LogId,
    /// When the check was made.
    pub checked: Time,
    /// Whether a writer has the log open.
    pub writer: WriterState,
    /// What that writer, or the last one, has reported. Writers of format 1 and mirrors do not.
    pub report: Option<WriterReport>,
    /// The last entry's stamp, unless the log has none near its end.
    pub last_entry: Option<Time>,
    /// What is written and not yet durable.
    pub unsynced: ByteCount,
    /// What the parts and the base take on the disk.
    pub size: ByteCount,
    /// The file system's size and room, if it tells them.
    pub disk: Option<DiskSpace>,
    /// The cursors, by name.
    pub cursors: Vec<CursorHealth>,
    /// All that is wrong.
    pub problems: Vec<Problem>,
}

/// Whether a log has a writer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WriterState {
    /// It has. The pid is zero if it is unknown, or belongs to another namespace.
    Alive(u32),
    /// The last one closed the log.
    Closed,
    /// The last one died, or failed to close the log.
    Dead,
    /// It is a mirror that no `race mirror` is filling, and its source may have more.
    StoppedMirror,
}

/// A writer's counters since it opened the log. It reports them twice a second, between syncs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct WriterReport {
    /// How much of the queue is in use.
    pub queue_bytes: u64,
    /// The queue's size.
    pub queue_capacity_bytes: u64,
    /// Discardable entries that were dropped.
    pub discarded: u64,
    /// Entries whose append failed for any other reason.
    pub refused: u64,
    /// Attempts to write that have failed.
    pub write_failures: u64,
}

/// How far a cursor is behind.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct CursorHealth {
    /// Its name.
    pub name: String,
    /// Where it was committed, unless it never was or cannot be read.
    pub position: Option<Offset>,
    /// How much of the log lies beyond it.
    pub lag: ByteCount,
    /// The stamp of the first entry that it has yet to pass, if there is one.
    pub next_entry: Option<Time>,
    /// Whether entries beyond it are gone, or it cannot be used.
    pub is_lost: bool,
}

impl Health {
    /// Checks the log in `dir`. This takes no lock and changes no file.
    pub fn check(dir: impl AsRef<Path>) -> Result<Self> {
        let root = Directory::root(Arc::new(Disk::default()));
        let dir = root.find_log(dir.as_ref())?.ok_or_else(|| Error::not_a_log(dir.as_ref()))?;
        let status_file = StatusFile::open(&dir)?;
        let mut log = Survey::glance(dir, status_file.as_ref())?;
        // Before the base is read: a part that is gone by then has expired, or is missing.
        let has_last_part = log.has_part(log.end().part);
        let base = log.open_base()?;
        let stored = status_file.as_ref().map_or(Ok(None), StatusFile::vitals)?;
        let vitals = stored.filter(|it| log.status().is_some_and(|s| s.timeline == it.timeline));
        let reported_entry = stored.map(|it| it.last_entry).filter(|&time| time != Time(0));
        let durable = log.status().map_or(log.end(), |status| status.durable);
        let base_bytes = base.map_or(0, |base| base.size_bytes());

        let mut health = Self {
            id: log.id(),
            checked: Time::now(),
            writer: writer_state(&log),
            report: vitals.as_ref().map(WriterReport::from),
            last_entry: stamps::of_last_entry(&log)?.or(reported_entry),
            unsynced: sizes::bytes_from(&log, durable)?,
            size: sizes::parts_on_disk(&log)?.plus(base_bytes),
            disk: DiskSpace::of(log.dir()),
            cursors: Vec::new(),
            problems: Vec::new(),
        };
        health.judge_files(&log, has_last_part);
        health.judge_writer(vitals.as_ref());
        health.judge_disk();
        if let Some(file) = &status_file {
            health.judge_retention(&file.note(Note::Retention)?);
        }
        for (name, position) in cursor::read_all(&log)? {
            health.add_cursor(&log, name, position)?;
        }
        Ok(health)
    }

    /// How long before the check `time` was. Zero if it is later.
    pub fn age_of(&self, time: Time) -> Duration {
        Duration::from_nanos(self.checked.0.saturating_sub(time.0).max(0) as u64)
    }

    fn add_cursor(
        &mut self,
        log: &Survey,
        name: String,
        read: Result<Option<Offset>>,
    ) -> Result<()> {
        let position = read.clone().ok().flatten();
        let from = position.unwrap_or(log.start());
        let (next_entry, has_missed) = stamps::of_next_entry(log, from)?;
        // Parts that were restored for it must reach to the last entry that has expired.
        let expired_until = log.base().entries_end;
        let has_missed = has_missed || from < expired_until && !log.has_part(expired_until.part);
        let loss = match read {
            Err(error) => Some(error.to_string()),
            Ok(_) => position.filter(|_| has_missed).map(|position| {
                format!("entries have expired or gone before the cursor {name}, at {position}, had passed them")
            }),
        };
        let lag = sizes::bytes_from(log, from)?;
        self.cursors.push(CursorHealth {
            name,
            position,
            lag,
            next_entry,
            is_lost: loss.is_some(),
        });
        self.problems.extend(loss.map(|text| Problem { kind: ProblemKind::LostCursor, text }));
        Ok(())
    }
}

fn writer_state(log: &Survey) -> WriterState {
    match (log.writer(), log.status().map(|status| status.condition)) {
        (Some(pid), _) => WriterState::Alive(pid),
        (None, Some(Condition::UNCLEAN)) => WriterState::Dead,
        (None, Some(Condition::MIRROR)) => WriterState::StoppedMirror,
        (None, _) => WriterState::Closed,
    }
}

impl From<&Vitals> for WriterReport {
    fn from(vitals: &Vitals) -> Self {
        let Vitals { queue_bytes, queue_capacity_bytes, discarded, refused, .. } = *vitals;
        let write_failures = vitals.write_failures;
        Self { queue_bytes, queue_capacity_bytes, discarded, refused, write_failures }
    }
}
