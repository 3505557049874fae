//! Hands a locked log to a mirror, which writes it without a logger and without a queue.

use race_logfile::{Condition, LogId, Note, Offset, Result, Status, StatusFile};

use super::LockedLog;

impl LockedLog {
    /// Makes all that is valid durable, and durably marks the log as a mirror of the log `id`. A dead
    /// writer's queue is removed, whatever it holds. Returns the status, for the mirror to keep up.
    ///
    /// What an earlier run has taken beyond the log's end stays, up to `kept`.
    pub fn become_mirror(&mut self, id: LogId, kept: Offset) -> Result<(StatusFile, Status)> {
        if let Some(log) = &self.log {
            self.secure(log, kept.part)?;
        }
        self.status = Status {
            id,
            durable: self.status.written,
            condition: Condition::MIRROR,
            timeline: self.log.as_ref().map(|log| log.ancestry().latest()).unwrap_or_default(),
            mirrored: kept.max(self.status.written),
            queue_seen: 0,
            ..self.status
        };
        self.reserve(0)?;
        self.remove_old_queue()?;
        self.status_file.set_note(Note::QueuePath, &[])?;
        self.status_file.set_note(Note::Retention, &[])?;
        self.dir.sync()?;
        Ok((self.status_file.clone(), self.status))
    }
}
