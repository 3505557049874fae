//! The logger thread's observer: it feeds the index and the collector, and keeps
//! retention informed.

use std::sync::{Arc, Mutex};
use std::{any::Any, time::Instant};

use race_core::{Backlog, Observer, OwnEntry, threads::lock};
use race_index::IndexWriter;
use race_logfile::{DeclarationMap, RawEntry, Stretch};
use race_snapshot::{Collector, Request};

use super::declare::KeyCheck;
use super::retention::{Needs, Retainer};
use crate::{Offset, SnapshotProgress, Type};

/// With more snapshots than this waiting to be written, the queue waits for them.
const MOST_FROZEN_SNAPSHOTS: usize = 2;

/// What the application's threads send through the queue.
pub enum Notice {
    Snapshot(Request),
    Withdraw(u64, Type),
    CheckKeys(KeyCheck),
}

pub struct LogObserver {
    pub index: IndexWriter,
    pub collector: Collector,
    /// Those that were in force when the log was opened, until the logger has taken them.
    pub declarations: DeclarationMap,
    pub snapshot_every_bytes: u64,
    /// The bytes of the application's entries since the last cut.
    pub uncut_bytes: u64,
    pub snapshots: Arc<Mutex<SnapshotProgress>>,
    pub retainer: Option<Arc<Retainer>>,
    /// The start of the log, as the index was last told it.
    pub start: Offset,
}

impl LogObserver {
    fn begin_snapshot(&mut self, cut: Offset, request: Request) {
        self.collector.begin(cut, request);
        self.uncut_bytes = 0;
        self.publish_progress();
    }

    fn publish_progress(&self) {
        *lock(&self.snapshots) = self.collector.progress();
    }

    pub fn needs(&self) -> Needs {
        Needs {
            log_from: self.collector.needed_from(),
            durable_past: self.collector.supplied_snapshot().max(self.collector.release()),
        }
    }
}

impl Observer for LogObserver {
    fn observe_stretch(&mut self, stretch: &Stretch<'_>) {
        self.uncut_bytes += u64::from(stretch.range.end.byte - stretch.range.start.byte);
        self.index.observe_stretch(stretch);
        self.collector.observe_changes(stretch.changes);
    }

    fn observe(&mut self, offset: Offset, entry: RawEntry<'_>) {
        self.index.observe(offset, entry);
        self.collector.observe(offset, entry);
        if entry.header.kind == Type::WHOLE_SNAPSHOT {
            self.publish_progress();
        } else if !entry.header.kind.is_own() {
            self.uncut_bytes += u64::from(entry.header.size_bytes());
        }
    }

    fn message(&mut self, message: Box<dyn Any + Send>, cut: Offset) {
        match message.downcast().map(|message| *message) {
            Ok(Notice::Snapshot(request)) => self.begin_snapshot(cut, request),
            Ok(Notice::Withdraw(id, kind)) => self.collector.withdraw(id, kind),
            Ok(Notice::CheckKeys(check)) => check.answer(&self.collector),
            Err(_) => {}
        }
    }

    fn soft_limit(&mut self, cut: Offset) {
        self.begin_snapshot(cut, Request { ends_part: Some(cut.part), ..Request::default() });
    }

    fn closing(&mut self, cut: Offset) {
        self.collector.give_up(None);
        if self.uncut_bytes > 0 {
            self.begin_snapshot(cut, Request::default());
        }
    }

    fn tick(&mut self, cut: Offset) {
        self.collector.give_up(Some(Instant::now()));
        if self.uncut_bytes >= self.snapshot_every_bytes && !self.collector.has_output() {
            self.begin_snapshot(cut, Request::default());
        }
    }

    fn is_due(&self) -> bool {
        self.uncut_bytes >= self.snapshot_every_bytes
            || self.collector.deadline().is_some_and(|deadline| deadline <= Instant::now())
    }

    fn deadline(&self) -> Option<Instant> {
        self.collector.deadline()
    }

    #[inline]
    fn backlog(&self) -> Backlog {
        if self.collector.frozen_snapshots() > MOST_FROZEN_SNAPSHOTS {
            Backlog::Urgent
        } else if self.collector.has_output() {
            Backlog::Some
        } else {
            Backlog::None
        }
    }

    fn next_entry(&mut self) -> Option<OwnEntry> {
        let output = self.collector.next_entry()?;
        Some(OwnEntry { ends_part: output.ends_part, ..OwnEntry::new(output.kind, output.payload) })
    }

    fn take_declarations(&mut self) -> DeclarationMap {
        std::mem::take(&mut self.declarations)
    }

    fn switched(&mut self) {
        if let Some(start) = self.retainer.as_ref().map(|retainer| retainer.keep_pace())
            && start > std::mem::replace(&mut self.start, start)
        {
            self.index.expire(start);
        }
    }

    fn written(&mut self, end: Offset) {
        self.index.written(end);
        if let Some(retainer) = &self.retainer {
            retainer.inform(end, self.needs());
        }
    }

    fn closed(&mut self) {
        self.index.finish();
    }
}

impl Drop for LogObserver {
    /// Retention must end with the logger thread, even if nobody is left to call `close`.
    fn drop(&mut self) {
        self.retainer.iter().for_each(|retainer| retainer.wind_down());
    }
}
