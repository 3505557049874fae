//! What counts as wrong with a log.

use std::{io, time::Duration};

use race_logfile::{Survey, Vitals, part_name};

use super::{Health, WriterState};
use crate::Time;

/// A writer has stalled once it has shown no progress for this long, and a loss is news this long.
const MINUTE: Duration = Duration::from_secs(60);

/// Something that needs an operator.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Problem {
    /// What it is about.
    pub kind: ProblemKind,
    /// One line that says what is wrong.
    pub text: String,
}

/// The kinds of [`Problem`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ProblemKind {
    /// `race.status` is missing or damaged, or the last part is missing.
    MissingFile,
    /// The last writer did not close the log, and no other has opened it.
    DeadWriter,
    /// The writer is alive, and has made no progress for a minute.
    Stalled,
    /// The logging has stopped, so that every append fails.
    Stopped,
    /// Writes fail.
    Writes,
    /// A sync has failed, so that nothing more becomes durable.
    Syncs,
    /// Entries were discarded or refused within the last minute.
    Losses,
    /// Retention fails, or keeps more than it was asked to.
    Retention,
    /// The file system has no room.
    DiskFull,
    /// Entries that a cursor had yet to pass are gone, or it cannot be used.
    LostCursor,
}

impl ProblemKind {
    /// All kinds.
    pub const ALL: &[Self] = &[
        Self::MissingFile,
        Self::DeadWriter,
        Self::Stalled,
        Self::Stopped,
        Self::Writes,
        Self::Syncs,
        Self::Losses,
        Self::Retention,
        Self::DiskFull,
        Self::LostCursor,
    ];

    /// Its name in JSON and in metrics.
    pub fn name(self) -> &'static str {
        match self {
            Self::MissingFile => "missing_file",
            Self::DeadWriter => "dead_writer",
            Self::Stalled => "stalled",
            Self::Stopped => "stopped",
            Self::Writes => "writes",
            Self::Syncs => "syncs",
            Self::Losses => "losses",
            Self::Retention => "retention",
            Self::DiskFull => "disk_full",
            Self::LostCursor => "lost_cursor",
        }
    }
}

impl Health {
    fn add(&mut self, kind: ProblemKind, text: impl Into<String>) {
        self.problems.push(Problem { kind, text: text.into() });
    }

    pub(super) fn judge_files(&mut self, log: &Survey, has_last_part: bool) {
        if log.status().is_none() {
            self.add(ProblemKind::MissingFile, "race.status is missing or damaged");
        } else if !has_last_part && log.end() > log.start() {
            self.add(ProblemKind::MissingFile, format!("{} is missing", part_name(log.end().part)));
        }
    }

    pub(super) fn judge_writer(&mut self, vitals: Option<&Vitals>) {
        if self.writer == WriterState::Dead {
            let text = "the last writer did not close the log; the next one recovers its queue";
            self.add(ProblemKind::DeadWriter, text);
        }
        let Some(vitals) = vitals else { return };
        let (is_alive, idle) =
            (matches!(self.writer, WriterState::Alive(_)), self.age_of(vitals.active));
        if is_alive && idle > MINUTE {
            let text = format!(
                "the writer has made no progress for {} s: it is stopped, or waits for its disk, \
                 a callback or a claim",
                idle.as_secs()
            );
            self.add(ProblemKind::Stalled, text);
        }
        if vitals.has_stopped != 0 && self.writer != WriterState::Closed {
            self.add(ProblemKind::Stopped, "the logging has stopped, and every append fails");
        }
        if vitals.write_errno != 0 {
            let cause = io::Error::from_raw_os_error(vitals.write_errno);
            self.add(ProblemKind::Writes, format!("writes fail: {cause}"));
        }
        if vitals.sync_errno != 0 {
            let cause = match vitals.sync_errno {
                Vitals::TAMPERED => "a part was deleted or cut while it was being written".into(),
                errno => format!("a sync has failed: {}", io::Error::from_raw_os_error(errno)),
            };
            let text = format!("{cause}; nothing more is durable until the log is reopened");
            self.add(ProblemKind::Syncs, text);
        }
        if vitals.last_loss != Time(0) && self.age_of(vitals.last_loss) < MINUTE {
            self.add(ProblemKind::Losses, "entries were discarded or refused in the last minute");
        }
    }

    pub(super) fn judge_disk(&mut self) {
        if self.disk.is_some_and(|disk| disk.is_full) {
            self.add(ProblemKind::DiskFull, "the disk is full");
        }
    }

    pub(super) fn judge_retention(&mut self, note: &[u8]) {
        if !note.is_empty() {
            self.add(
                ProblemKind::Retention,
                format!("retention: {}", String::from_utf8_lossy(note)),
            );
        }
    }
}
