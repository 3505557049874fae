//! Threads that behave in somebody else's process: named, and deaf to its signals.
#![allow(unsafe_code)]

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::{io, mem::MaybeUninit, path::Path, thread};

use race_logfile::{Error, Result};

/// Starts a thread that blocks every signal.
pub fn spawn(name: &str, body: impl FnOnce() + Send + 'static) -> Result<thread::JoinHandle<()>> {
    start_masked(name, |builder| builder.spawn(body))
}

/// Runs `body` on such a thread and waits for it. Beyond the file size limit a write then fails,
/// where on the host's own thread it would raise `SIGXFSZ`.
pub fn run<T: Send>(name: &str, body: impl FnOnce() -> Result<T> + Send) -> Result<T> {
    thread::scope(|scope| {
        let thread = start_masked(name, |builder| builder.spawn_scoped(scope, body))?;
        thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}

/// A thread inherits its creator's mask, so there is no moment in which it could take a signal.
fn start_masked<T>(name: &str, start: impl FnOnce(thread::Builder) -> io::Result<T>) -> Result<T> {
    let (mut all, mut before) = (MaybeUninit::uninit(), MaybeUninit::uninit());
    // SAFETY: each set is filled before it is read.
    unsafe {
        libc::sigfillset(all.as_mut_ptr());
        libc::pthread_sigmask(libc::SIG_SETMASK, all.as_ptr(), before.as_mut_ptr());
    }
    let started = start(thread::Builder::new().name(name.into()));
    // SAFETY: the call above filled `before`.
    unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, before.as_ptr(), std::ptr::null_mut()) };
    started.map_err(|cause| Error::io("start the thread", Path::new(name), cause))
}

/// Tells the calling thread from all others. Async-signal-safe, unlike a thread-local.
pub(crate) fn current() -> usize {
    // SAFETY: the call has no preconditions.
    unsafe { libc::pthread_self() as usize }
}

/// Locks a mutex whose contents are valid at every step, so that a panic elsewhere is no reason
/// for another.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
