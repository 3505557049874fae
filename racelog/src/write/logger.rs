//! The handle that applications write through.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};
use std::{collections::BTreeSet, path::Path};

use race_core::threads::{self, lock};
use race_core::{Config, Cpus, LockedLog};
use race_logfile::Directory;
use race_snapshot::{Promises, Request};

use super::cursor_wait::CursorWatch;
use super::declare::DeclaredTypes;
use super::recorder::Notice;
use super::reopen;
use super::retention::{Retainer, Retention};
use crate::pack::BackgroundPacker;
use crate::statement::StatementState;
use crate::{AppendError, Counters, Draft, Error, ErrorKind, Gap, GapCause, LogId};
use crate::{Edges, Opening, Options, Promise, Result, SnapshotProgress, Ticket, Type};

/// The one writer of a log. Share it between threads by reference; dropping it closes it.
pub struct Logger {
    pub(crate) core: race_core::CoreLogger,
    pub(crate) statements: StatementState,
    pub(super) types: DeclaredTypes,
    pub(super) cursors: CursorWatch,
    retainer: Option<Arc<Retainer>>,
    packer: Option<BackgroundPacker>,
    snapshots: Arc<Mutex<SnapshotProgress>>,
    snapshot_timeout: Duration,
    stall_timeout: Duration,
    last_request: AtomicU64,
}

impl Logger {
    /// Opens the log in `dir` with the default [`Options`], creating it if need be. If the last
    /// writer died, all that it had accepted is recovered first.
    pub fn open(dir: impl AsRef<Path>) -> Result<Self> {
        Options::new().open(dir)
    }

    pub(crate) fn start(dir: &Directory, options: &Options, config: &Config) -> Result<Self> {
        let attempt = |make_room| Self::try_start(dir, options, config, make_room);
        let has_retention = !options.retention.is_off();
        threads::run(c"race-open", || {
            // This thread starts all the others, which thus never run anywhere else.
            options.cpus.as_ref().map_or(Ok(()), Cpus::confine_this_thread)?;
            match attempt(false) {
                Err(error) if error.kind() == ErrorKind::DiskFull && has_retention => attempt(true),
                outcome => outcome,
            }
        })
    }

    fn try_start(
        dir: &Directory,
        options: &Options,
        config: &Config,
        make_room: bool,
    ) -> Result<Self> {
        let locked = LockedLog::acquire(dir.clone())?;
        let mut recorder = reopen::catch_up(&locked, options)?;
        let limits = options.retention;
        Retention::prepare(locked.dir(), locked.id(), locked.log().is_none())?;
        if let Some(log) = locked.log().filter(|_| make_room) {
            Retention::new(locked.dir(), limits).make_room(log, recorder.needs())?;
        }
        let retention = Retention::new(locked.dir(), limits);
        let slack_bytes = limits.slack_bytes(config.queue_bytes);
        let retainer = (!limits.is_off())
            .then(|| Arc::new(Retainer::new(slack_bytes, config.full_timeout / 2)));
        recorder.retainer = retainer.clone();
        let (snapshots, share) = (Arc::clone(&recorder.snapshots), locked.share());
        let packed_dir = options.packs().then(|| locked.dir().clone());
        let cursors = CursorWatch::new(locked.dir(), locked.timeline());
        let mut core = race_core::CoreLogger::start(locked, config.clone(), recorder)?;
        let types = DeclaredTypes::resume(&core.take_declarations(), &core)?;
        if let Some(retainer) = &retainer {
            retainer.start(retention, core.clone(), share)?;
        }
        let (snapshot_timeout, stall_timeout) = (options.snapshot_timeout, config.stall_timeout);
        Ok(Self {
            statements: StatementState::new(&core, options),
            core,
            types,
            cursors,
            retainer,
            packer: packed_dir.as_ref().map(BackgroundPacker::start).transpose()?,
            snapshots,
            snapshot_timeout,
            stall_timeout,
            last_request: 0.into(),
        })
    }

    /// Appends a copy of `payload`. Once this returns, the entry survives the process's death.
    #[inline(always)]
    pub fn append(&self, kind: Type, payload: &[u8]) -> Result<Ticket, AppendError> {
        self.entry(kind).copy(payload)
    }

    /// Appends an entry that becomes the value of `key` in the state.
    #[inline(always)]
    pub fn put(&self, kind: Type, key: &[u8], payload: &[u8]) -> Result<Ticket, AppendError> {
        self.entry(kind).key(key).copy(payload)
    }

    /// Appends an entry that removes `key` from the state.
    #[inline]
    pub fn delete(&self, kind: Type, key: &[u8]) -> Result<Ticket, AppendError> {
        self.entry(kind).delete(key).copy(&[])
    }

    /// Appends a periodic collection: an entry that replaces the type's last one in the state, and
    /// that snapshots link as it stands. It is the type's entry with the empty key.
    #[inline]
    pub fn collect(&self, kind: Type, payload: &[u8]) -> Result<Ticket, AppendError> {
        self.put(kind, &[], payload)
    }

    /// Begins an entry, for all the other ways to append.
    #[inline(always)]
    pub fn entry(&self, kind: Type) -> Draft<'_> {
        self.core.entry(kind)
    }

    /// Records that this log is a window of another, so that it refuses the states that it does not
    /// know. It must be the first thing that a new log is given.
    pub fn record_edges(&self, edges: &Edges) -> Result<()> {
        if *edges == Edges::default() {
            return Ok(());
        }
        self.append_declaration(Type::EDGES, &edges.encode())
    }

    pub(super) fn append_declaration(&self, kind: Type, payload: &[u8]) -> Result<()> {
        self.core.own_entry(Type::DECLARATION).key(&kind.0.to_le_bytes()).copy(payload)?;
        Ok(())
    }

    /// Records a gap that was met in another log, so that a copy of that log shows what it lacks.
    pub fn record_gap(&self, gap: &Gap) -> Result<()> {
        let is_flaw = gap.casts_doubt() && !gap.is_carried_on();
        let cause = if is_flaw { GapCause::Copied } else { gap.cause };
        self.core.own_entry(Type::GAP).copy(&Gap { cause, ..*gap }.encode())?;
        Ok(())
    }

    /// Requests a snapshot whose cut lies after all earlier appends and before all later ones. It
    /// returns at once; a later [`flush`](Self::flush) or [`sync`](Self::sync) covers the snapshot.
    pub fn snapshot(&self) -> Result<()> {
        self.snapshot_with(&[]).map(drop)
    }

    /// Like [`snapshot`](Self::snapshot), and promises a snapshot of the application's own for
    /// each of `kinds`, as of this cut. Call it where no append can come between the cut and the
    /// moment at which you capture your state; supply the bytes later, from any thread.
    pub fn snapshot_with(&self, kinds: &[Type]) -> Result<Vec<Promise>> {
        if kinds.iter().any(|kind| kind.is_reserved()) {
            return Err(AppendError::ReservedType.into());
        }
        if kinds.iter().collect::<BTreeSet<_>>().len() < kinds.len() {
            return Err(Error::new(
                ErrorKind::InvalidArgument,
                "a snapshot has one member for each type",
            ));
        }
        let id = self.last_request.fetch_add(1, Relaxed) + 1;
        let deadline = Instant::now().checked_add(self.snapshot_timeout);
        let promises = (!kinds.is_empty()).then(|| Promises { id, kinds: kinds.into(), deadline });
        self.core.send(Notice::Snapshot(Request { promises, ..Request::default() }))?;
        Ok(kinds.iter().map(|&kind| Promise::new(self.core.clone(), id, kind, deadline)).collect())
    }

    /// Says that the application no longer recovers from the snapshots that it has supplied, so
    /// that retention need not keep the log since the newest of them. Open promises are given up.
    /// It returns at once, and holds for later writers too, once a flush or sync has covered it.
    pub fn release_supplied(&self) -> Result<()> {
        let request = Request { releases_supplied: true, ..Request::default() };
        self.core.send(Notice::Snapshot(request))?;
        Ok(())
    }

    /// Waits until the entry, and all before it, is in the kernel's hands.
    pub fn wait_written(&self, ticket: Ticket) -> Result<()> {
        self.core.wait_written(ticket)
    }

    /// Waits until the entry, and all before it, is on the disk. Waiters share one sync.
    pub fn wait_durable(&self, ticket: Ticket) -> Result<()> {
        self.core.wait_durable(ticket)
    }

    /// Waits until all that came before is in the kernel's hands, and so visible to readers.
    pub fn flush(&self) -> Result<()> {
        self.core.flush()
    }

    /// Waits until all that came before is on the disk.
    pub fn sync(&self) -> Result<()> {
        self.core.sync()
    }

    /// Writes a last snapshot, syncs, and frees the log for another writer. Appends that race with
    /// it either come before it or fail. After an error, the next open recovers what was accepted.
    pub fn close(&self) -> Result<()> {
        self.core.check_may_wait()?;
        let closed = self.core.close();
        let is_stalled = closed.as_ref().is_err_and(|error| error.kind() == ErrorKind::TimedOut);
        if let Some(retainer) = &self.retainer {
            retainer.finish(if is_stalled { Duration::from_secs(1) } else { self.stall_timeout });
        }
        self.packer.iter().for_each(BackgroundPacker::stop);
        closed
    }

    /// What has gone wrong for good, if anything has: a sync failed, or the log's files were
    /// deleted or cut. It never waits, and [`close`](Self::close) reports the same.
    pub fn failure(&self) -> Option<Error> {
        self.core.failure()
    }

    /// Whether the logging has stopped, so that every further append fails.
    pub fn has_stopped(&self) -> bool {
        self.core.has_stopped()
    }

    /// Whether no callback or release can follow. One can, after a close that timed out.
    pub fn has_ended(&self) -> bool {
        self.core.has_ended()
    }

    /// Whether the queue has so much room that an append of this size is all but sure not to wait.
    /// It is for callers that would first let go of something, as Python does of its GIL.
    #[inline]
    pub fn has_ample_room(&self, size_bytes: usize) -> bool {
        self.core.has_ample_room(size_bytes)
    }

    /// The counters.
    pub fn counters(&self) -> Counters {
        self.core.counters()
    }

    /// How far this logger's snapshots have got.
    pub fn snapshot_progress(&self) -> SnapshotProgress {
        if self.core.is_forked() { SnapshotProgress::default() } else { *lock(&self.snapshots) }
    }

    /// Why retention keeps more than it was asked to, if it does.
    pub fn retention_problem(&self) -> Option<String> {
        self.retainer.as_ref().filter(|_| !self.core.is_forked())?.problem()
    }

    /// Under `pack=on`, why a finished part is still plain, if packing it has failed.
    pub fn packing_problem(&self) -> Option<Error> {
        self.packer.as_ref()?.problem()
    }

    /// What opening the log found.
    pub fn opening(&self) -> &Opening {
        self.core.opening()
    }

    /// The log's id.
    pub fn id(&self) -> LogId {
        self.core.id()
    }
}

impl Drop for Logger {
    fn drop(&mut self) {
        // Whoever cares about the outcome has called `close`.
        let _ = self.close();
    }
}
