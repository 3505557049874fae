//! The sync thread: it makes parts durable, reserves part numbers ahead of the logger thread,
//! watches over the files and the page cache, reports the writer's health, and at the end marks
//! the log clean.

use std::{sync::Arc, time::Duration};

use race_logfile::{Condition, Directory, Result, Status, Time};

use super::progress::{Pass, Task};
use super::tampering::{Inspector, lost_part};
use super::{LiveStatus, Progress, eviction::Evictor, reporter::Reporter};
use crate::queue::{Queue, QueuePath, STOPPED};
use crate::sys::{threads, timeout::SLICE};

pub struct Syncer {
    dir: Directory,
    progress: Arc<Progress>,
    status: Arc<LiveStatus>,
    queue: Arc<Queue>,
    queue_path: QueuePath,
    /// A sync has failed. The kernel has dropped the pages, so a second attempt would prove nothing.
    has_failed: bool,
    inspector: Inspector,
    evictor: Evictor,
    reporter: Reporter,
}

impl Syncer {
    pub fn new(
        dir: Directory,
        progress: Arc<Progress>,
        status: Arc<LiveStatus>,
        queue: Arc<Queue>,
        queue_path: QueuePath,
        last_entry: Time,
    ) -> Self {
        let (file, Status { written, timeline, .. }) = (status.file(), status.current());
        let mut reporter =
            Reporter::new(file.clone(), timeline, last_entry, queue.clone(), progress.clone());
        reporter.report();
        Self {
            inspector: Inspector::new(),
            evictor: Evictor::new(dir.clone(), file.clone(), written.part),
            reporter,
            dir,
            progress,
            status,
            queue,
            queue_path,
            has_failed: false,
        }
    }

    /// The log stays locked until the logger thread has ended too.
    pub fn run(mut self, log_lock: impl Send) {
        let outcome = threads::catch("sync", || self.sync_until_closed());
        if let Err(error) = &outcome {
            self.progress.give_up_syncing(error);
        }
        drop(log_lock);
        self.progress.end_syncing(outcome);
    }

    fn sync_until_closed(&mut self) -> Result<()> {
        let written = loop {
            self.reserve();
            if self.inspector.time_left().is_zero() {
                let _ = self.inspect();
            }
            let is_evicting = self.evictor.step();
            let sleep = if is_evicting { Duration::ZERO } else { self.inspector.time_left() };
            match self.progress.next_task(sleep) {
                Task::Sync(pass) => self.run_pass(pass),
                Task::Wait => {}
                Task::End(outcome) => break outcome,
            }
        };
        while self.evictor.step() {}
        self.inspect()?;
        written.map_err(|error| error.and(self.fate_of_queue()))?;
        self.progress.failure().map_or_else(|| self.mark_clean(), Err)
    }

    /// Stops the logging if the log has been deleted, and gives up a part that has been harmed.
    fn inspect(&mut self) -> Result<()> {
        if let Err(removal) = self.inspector.check_log(&self.dir, self.status.file().file()) {
            self.queue.raise(STOPPED);
            return Err(self.progress.report_removal(removal));
        }
        if let Some((part, end)) = self.progress.current_part()
            && let Err(harm) = self.inspector.check_part(&self.dir, &part, end)
        {
            self.progress.report_harm(end.part, harm);
            self.queue.wake_consumer();
        }
        self.reporter.report();
        Ok(())
    }

    fn run_pass(&mut self, pass: Pass) {
        let (outcome, part) = (self.sync(&pass), pass.goal.offset.part);
        let is_failure = outcome.is_err();
        self.progress.end_pass(pass, outcome);
        if is_failure {
            self.reporter.report();
        } else if !self.has_failed {
            // After a failure the cache has the only good copy, which the next open writes again.
            self.evictor.note_durable(part);
        }
    }

    fn fate_of_queue(&self) -> &'static str {
        match self.queue_path.dir.examine(&self.queue_path.name) {
            Ok(None) => "the queue's file has been deleted, so what it held is lost",
            _ => "what was accepted is in the queue's file, and the next open recovers it",
        }
    }

    fn sync(&mut self, Pass { parts, types, from, goal, .. }: &Pass) -> Result<()> {
        let (mut outcome, mut deleted) = (types.as_ref().map_or(Ok(()), |it| it.sync()), Ok(()));
        for (index, part) in parts.iter().enumerate() {
            if index > 0 {
                self.reserve();
                self.reporter.report();
            }
            outcome = outcome.and(part.sync());
            if part.info().is_ok_and(|info| !info.linked) {
                deleted = Err(lost_part(part));
                if index + 1 == parts.len() {
                    self.progress.give_up_part(goal.offset.part);
                    self.queue.wake_consumer();
                }
            }
            self.progress.note_file_synced();
        }
        if goal.offset.part != from.part {
            outcome = outcome.and(self.sync_dir());
        }
        self.has_failed |= outcome.is_err();
        // After a deletion the offset still moves on, so that readers see damage and not a torn tail.
        let published = self.status.update(|status| {
            status.durable = if self.has_failed { status.durable } else { goal.offset };
            status.written = status.written.max(status.durable);
        });
        outcome.and(deleted).and(published)
    }

    /// A host that is out of descriptors for a moment has not had a sync fail.
    fn sync_dir(&self) -> Result<()> {
        loop {
            match self.dir.sync() {
                Err(error) if matches!(error.os_error(), Some(libc::EMFILE | libc::ENFILE)) => {
                    std::thread::sleep(SLICE)
                }
                outcome => return outcome,
            }
        }
    }

    /// Offsets are revealed as soon as they are written, and a power cut can take back a whole
    /// part. So a part's number is on the disk before the part exists, and is never used again.
    fn reserve(&self) {
        let make_durable = |part| self.status.update_durably(|status| status.reserved_part = part);
        self.progress.reserve_parts(make_durable);
    }

    fn mark_clean(&self) -> Result<()> {
        self.status.update_durably(|status| {
            status.condition = Condition::CLEAN;
            status.reserved_part = status.durable.part;
        })?;
        self.queue_path.dir.remove(&self.queue_path.name)
    }
}
