//! The two threads of `pack=on`.
//!
//! A thread of the lowest priority may not run for a long time. If it then held a lock, of the
//! process's or of the file system's, the logger thread could wait for it, and appends after that. So
//! that thread only reads and computes. The other, which mostly sleeps, opens, writes and renames.
//! Neither is told anything by the logger: they learn from the status, as another process would.

use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use race_core::threads::{self, Thread, lock};
use race_logfile::{Directory, PartPacker};

use super::Packer;
use crate::Result;

const PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(60);
/// How long the threads get to end. They are harmless if they take longer.
const GRACE: Duration = Duration::from_secs(1);

/// Packs a log's parts as they are finished, until it is stopped or dropped.
pub struct BackgroundPacker {
    handover: Arc<Handover>,
    threads: Mutex<Vec<Thread>>,
    pid: u32,
}

#[derive(Default)]
struct Handover {
    state: Mutex<HandoverState>,
    changed: Condvar,
}

#[derive(Default)]
struct HandoverState {
    to_step: Option<PartPacker>,
    stepped: Option<(PartPacker, Result<()>)>,
    is_stopped: bool,
    ended_threads: usize,
}

impl BackgroundPacker {
    pub fn start(dir: &Directory) -> Result<Self> {
        let (handover, threads) = Default::default();
        let this = Self { handover, threads, pid: std::process::id() };
        let packer = Packer::of(dir.clone()).sparing_last_part();
        this.spawn(c"race-pack", move |handover| handover.manage(packer))?;
        this.spawn(c"race-pack-idle", Handover::compute)?;
        Ok(this)
    }

    fn spawn(
        &self,
        name: &'static std::ffi::CStr,
        body: impl FnOnce(&Handover) + Send + 'static,
    ) -> Result<()> {
        let handover = Arc::clone(&self.handover);
        let thread = Thread::spawn(name, move || {
            body(&handover);
            handover.update(|state| state.ended_threads += 1);
        })?;
        lock(&self.threads).push(thread);
        Ok(())
    }

    /// Gives up the part that is being packed. A later packer begins it again.
    pub fn stop(&self) {
        // A forked child has neither the threads nor any right to their locks.
        if self.pid != std::process::id() {
            return;
        }
        let threads = std::mem::take(&mut *lock(&self.threads));
        self.handover.update(|state| state.is_stopped = true);
        let have_ended = |state: &HandoverState| state.ended_threads >= threads.len();
        if have_ended(&self.handover.wait(GRACE, have_ended)) {
            threads.into_iter().for_each(Thread::join);
        }
    }
}

impl Drop for BackgroundPacker {
    fn drop(&mut self) {
        self.stop();
    }
}

impl Handover {
    fn manage(&self, mut packer: Packer) {
        let mut pause = Duration::ZERO;
        while !self.wait(pause, |state| state.is_stopped).is_stopped {
            let began = Instant::now();
            pause = match threads::catch("packing", || packer.pack_by(&mut |it, _| self.step(it))) {
                Ok(report) if report.parts > 0 => Duration::ZERO,
                Ok(_) => PAUSE,
                // A full disk, say. Each attempt may pack most of a part in vain.
                Err(_) => (2 * pause).max(4 * began.elapsed()).clamp(PAUSE, LONGEST_PAUSE),
            };
        }
    }

    fn step(&self, packer: PartPacker) -> Result<Option<PartPacker>> {
        self.update(|state| state.to_step = Some(packer));
        let mut state =
            self.wait(Duration::MAX, |state| state.stepped.is_some() || state.is_stopped);
        let stepped = state.stepped.take().filter(|_| !state.is_stopped);
        state.to_step = None;
        stepped.map(|(packer, outcome)| outcome.map(|()| packer)).transpose()
    }

    fn compute(&self) {
        threads::give_way();
        loop {
            let has_news = |state: &HandoverState| state.to_step.is_some() || state.is_stopped;
            let Some(mut packer) = self.wait(Duration::MAX, has_news).to_step.take() else {
                return;
            };
            let outcome = threads::catch("packing", || packer.step());
            // Even a failed one goes back, since closing its file may free the file's blocks.
            self.update(|state| {
                state.stepped = Some((packer, outcome)).filter(|_| !state.is_stopped)
            });
        }
    }

    fn update(&self, change: impl FnOnce(&mut HandoverState)) {
        change(&mut lock(&self.state));
        self.changed.notify_all();
    }

    fn wait(
        &self,
        timeout: Duration,
        until: impl Fn(&HandoverState) -> bool,
    ) -> MutexGuard<'_, HandoverState> {
        let waited = self.changed.wait_timeout_while(lock(&self.state), timeout, |it| !until(it));
        waited.unwrap_or_else(PoisonError::into_inner).0
    }
}
