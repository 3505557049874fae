//! The two threads of `pack=on`.
//!
//! A thread of the lowest priority may not run for a long time. If it then held a lock, of the
//! process's or of the file system's, the logger thread could wait for it, and appends after that. So
//! that thread only reads and computes, in buffers that it keeps. The other, which mostly sleeps, opens, writes and renames.
//! Neither is told anything by the logger: they learn from the status, as another process would.

use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use race_core::threads::{self, Thread, lock};
use race_logfile::{Directory, PartPacker};

use super::{Packer, is_lasting};
use crate::{Error, Result};

const PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(60);
/// How long `stop` waits for a stalled disk. The threads are harmless if they take longer.
const GRACE: Duration = Duration::from_secs(1);

/// Packs a log's parts as they are finished, until it is stopped or dropped.
pub struct BackgroundPacker {
    handover: Arc<Handover>,
    manager: Mutex<Option<Thread>>,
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
    has_ended: bool,
    problem: Option<Error>,
}

impl BackgroundPacker {
    pub fn start(dir: &Directory) -> Result<Self> {
        let (handover, manager) = Default::default();
        let this = Self { handover, manager, pid: std::process::id() };
        let (packer, handover) =
            (Packer::of(dir.clone()).sparing_last_part(), Arc::clone(&this.handover));
        *lock(&this.manager) = Some(Thread::spawn(c"race-pack", move || {
            handover.manage(packer);
            handover.update(|state| state.has_ended = true);
        })?);
        // Nobody waits for this one, which may not get to run for a long time.
        let handover = Arc::clone(&this.handover);
        Thread::spawn(c"race-pack-idle", move || handover.compute())?;
        Ok(this)
    }

    /// A forked child has neither the threads nor any right to their locks.
    fn is_forked(&self) -> bool {
        self.pid != std::process::id()
    }

    /// Why a finished part is still plain, if packing it has failed.
    pub fn problem(&self) -> Option<Error> {
        if self.is_forked() { None } else { lock(&self.handover.state).problem.clone() }
    }

    /// Gives up the part that is being packed. A later packer begins it again.
    pub fn stop(&self) {
        if !self.is_forked()
            && let Some(manager) = lock(&self.manager).take()
        {
            self.handover.update(|state| state.is_stopped = true);
            if self.handover.wait(GRACE, |state| state.has_ended).has_ended {
                manager.join();
            }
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
            let packed = threads::catch("packing", || packer.pack_by(&mut |it, _| self.step(it)));
            let failure = packed.map_or_else(Some, |mut report| report.refusals.pop());
            pause = match failure {
                // A full disk, say. Each attempt may pack most of a part in vain.
                Some(_) => (2 * pause).max(4 * began.elapsed()).clamp(PAUSE, LONGEST_PAUSE),
                None => PAUSE,
            };
            let problem = &mut lock(&self.state).problem;
            *problem = failure.or(problem.take().filter(is_lasting));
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
