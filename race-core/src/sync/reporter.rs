//! Keeps the writer's [`Vitals`] in the status file up to date.

use std::sync::Arc;

use race_logfile::{StatusFile, Time, TimelineId, Vitals};

use super::{Mark, Progress};
use crate::queue::{Queue, STOPPED};

/// A writer that has nothing new to say still shows this often that it is running.
const LONGEST_SILENCE_NS: u64 = 15_000_000_000;

pub struct Reporter {
    status: StatusFile,
    queue: Arc<Queue>,
    progress: Arc<Progress>,
    /// What the last look found, and what the file says.
    written: Mark,
    current: Vitals,
    stored: Vitals,
}

impl Reporter {
    pub fn new(
        status: StatusFile,
        timeline: TimelineId,
        last_entry: Time,
        queue: Arc<Queue>,
        progress: Arc<Progress>,
    ) -> Self {
        let current = Vitals {
            timeline,
            active: Time::now(),
            last_entry,
            queue_capacity_bytes: queue.capacity(),
            ..Vitals::default()
        };
        Self {
            status,
            queue,
            progress,
            written: Mark::default(),
            current,
            stored: Vitals::default(),
        }
    }

    /// If the report cannot be written, the next one tries again.
    pub fn report(&mut self) {
        self.look();
        let is_news = Vitals { active: self.stored.active, ..self.current } != self.stored;
        let is_due = self.current.active.0.abs_diff(self.stored.active.0) >= LONGEST_SILENCE_NS;
        if (is_news || is_due) && self.status.set_vitals(&self.current).is_ok() {
            self.stored = self.current;
        }
    }

    fn look(&mut self) {
        let (now, [written, _], before) = (Time::now(), self.progress.marks(), self.current);
        let earlier = std::mem::replace(&mut self.written, written);
        let now_if = |has_happened, otherwise| if has_happened { now } else { otherwise };
        let (discarded, refused) = (self.queue.discards().total(), self.queue.refusals());
        let (queue_bytes, sync_error) = (self.queue.level(), self.progress.sync_error());
        let has_lost = (discarded, refused) != (before.discarded, before.refused);
        self.current = Vitals {
            active: now_if(queue_bytes == 0 || written != earlier, before.active),
            last_entry: now_if(written.entries != earlier.entries, before.last_entry),
            last_loss: now_if(has_lost, before.last_loss),
            queue_bytes,
            discarded,
            refused,
            write_failures: self.progress.write_failures(),
            write_errno: self.progress.write_errno().unwrap_or(0),
            sync_errno: sync_error.map_or(0, |error| error.os_error().unwrap_or(Vitals::TAMPERED)),
            has_stopped: (self.queue.flags() & STOPPED != 0).into(),
            ..before
        };
    }
}
