//! The real ring and the real progress, compiled against loom's atomics and locks. Each model runs
//! through all interleavings up to a bound on the number of preemptions.

use race_core::{AppendError, Config};

#[allow(dead_code, unused_imports, reason = "the models do not call all of it")]
#[path = "../../src/sync/progress/mod.rs"]
mod progress;
#[allow(dead_code, reason = "the models do not call all of it")]
#[path = "../../src/queue/ring.rs"]
mod queue;
#[path = "../../src/sys/timeout.rs"]
mod timeout;

mod sys {
    pub use loom::sync::{Condvar, Mutex, MutexGuard, atomic};

    pub(crate) use crate::timeout;

    pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
        mutex.lock().unwrap()
    }
}

mod ring;
mod waits;

fn model(preemptions: usize, body: impl Fn() + Send + Sync + 'static) {
    let mut builder = loom::model::Builder::new();
    builder.preemption_bound = Some(preemptions);
    builder.check(body);
}
