//! Threads that behave in somebody else's process: named, and with all signals blocked but their own
//! faults.
//!
//! They are plain pthreads. One of the standard library's takes the dynamic loader's lock as it
//! starts, so a library that opened a log in its constructor would wait for it for ever.

use std::any::Any;
use std::ffi::{CStr, OsStr, c_int, c_void};
use std::mem::{ManuallyDrop, MaybeUninit};
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::{io, os::unix::ffi::OsStrExt, ptr::null_mut};

use race_logfile::{Error, ErrorKind, Result, host};

/// The default is larger with glibc, and allows for the host's thread-locals. Elsewhere it is tiny.
const LEAST_STACK_BYTES: usize = 2 << 20;

/// The signals that an instruction raises in its own thread. If one is blocked, the kernel ends the
/// process without running the host's handler.
const FAULTS: [c_int; 6] =
    [libc::SIGSEGV, libc::SIGBUS, libc::SIGFPE, libc::SIGILL, libc::SIGTRAP, libc::SIGSYS];

/// A thread of RACE's. Dropping the handle lets it run on.
pub struct Thread(libc::pthread_t);

// SAFETY: any thread may join or detach another. With musl the handle is a pointer.
unsafe impl Send for Thread {}

impl Thread {
    /// Starts a thread that blocks every signal but the faults. Its name has at most 15 bytes.
    /// It runs on the caller's processors, so start it from a thread that has moved to `cpus`.
    pub fn spawn(name: &'static CStr, body: impl FnOnce() + Send + 'static) -> Result<Self> {
        // SAFETY: `body` borrows nothing.
        unsafe { Self::spawn_unchecked(name, body) }
    }

    /// # Safety
    /// The thread is joined before anything that `body` borrows goes.
    unsafe fn spawn_unchecked<F: FnOnce() + Send>(name: &CStr, body: F) -> Result<Self> {
        extern "C" fn start<F: FnOnce()>(body: *mut c_void) -> *mut c_void {
            // SAFETY: this is the box that was leaked below, and nobody else takes it back.
            let body = unsafe { Box::from_raw(body.cast::<F>()) };
            shielded(body);
            null_mut()
        }
        let body = Box::into_raw(Box::new(body));
        let (mut blocked, mut before) = (MaybeUninit::uninit(), MaybeUninit::uninit());
        let (mut thread, mut attributes) = (MaybeUninit::uninit(), MaybeUninit::uninit());
        let attributes = attributes.as_mut_ptr();
        // SAFETY: each of the four is filled before it is read. The thread inherits the mask, so
        // there is no moment in which it could take one of the host's signals.
        let errno = unsafe {
            libc::pthread_attr_init(attributes);
            let mut stack_bytes = 0;
            libc::pthread_attr_getstacksize(attributes, &raw mut stack_bytes);
            libc::pthread_attr_setstacksize(attributes, stack_bytes.max(LEAST_STACK_BYTES));
            libc::sigfillset(blocked.as_mut_ptr());
            for fault in FAULTS {
                libc::sigdelset(blocked.as_mut_ptr(), fault);
            }
            libc::pthread_sigmask(libc::SIG_SETMASK, blocked.as_ptr(), before.as_mut_ptr());
            let errno =
                libc::pthread_create(thread.as_mut_ptr(), attributes, start::<F>, body.cast());
            libc::pthread_sigmask(libc::SIG_SETMASK, before.as_ptr(), null_mut());
            libc::pthread_attr_destroy(attributes);
            errno
        };
        if errno != 0 {
            // SAFETY: no thread has started, so the box is still ours.
            drop(unsafe { Box::from_raw(body) });
            let name = OsStr::from_bytes(name.to_bytes()).as_ref();
            return Err(Error::io("start the thread", name, io::Error::from_raw_os_error(errno)));
        }
        // SAFETY: the thread was created, and is neither joined nor detached.
        unsafe {
            // It opens a file in /proc.
            host::aside(|| libc::pthread_setname_np(thread.assume_init(), name.as_ptr()));
            Ok(Self(thread.assume_init()))
        }
    }

    /// Waits for the thread to end.
    pub fn join(self) {
        // SAFETY: the handle is the thread's only one, and is used up.
        unsafe { libc::pthread_join(ManuallyDrop::new(self).0, null_mut()) };
    }
}

impl Drop for Thread {
    fn drop(&mut self) {
        // SAFETY: the handle is the thread's only one, and is used up.
        unsafe { libc::pthread_detach(self.0) };
    }
}

/// Runs `body` on such a thread and waits for it. Beyond the file size limit a write then fails,
/// where on the host's own thread it would raise `SIGXFSZ`.
pub fn run<T: Send>(name: &CStr, body: impl FnOnce() -> Result<T> + Send) -> Result<T> {
    let mut outcome = None;
    let keep = || outcome = Some(catch_unwind(AssertUnwindSafe(body)));
    // SAFETY: it is joined at once.
    unsafe { Thread::spawn_unchecked(name, keep) }?.join();
    outcome.expect("the thread has run").unwrap_or_else(|panic| resume_unwind(panic))
}

/// Turns a panic in `body` into an error with the panic's text, for whoever waits for this thread.
/// `job` completes "the … thread".
pub fn catch<T>(job: &str, body: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(body)).unwrap_or_else(|panic| {
        let message = format!("the {job} thread panicked: {}", panic_text(&*panic));
        Err(Error::new(ErrorKind::Io, message))
    })
}

/// From now on the calling thread runs only when a processor has next to nothing else to do, and
/// gives it up at once to any thread that wakes. A sandbox may refuse that.
pub fn give_way() {
    // SAFETY: zeros are a valid `sched_param`, with the priority that this policy needs.
    unsafe {
        libc::pthread_setschedparam(libc::pthread_self(), libc::SCHED_IDLE, &std::mem::zeroed())
    };
}

/// Runs a callback or a release, whose panic must not end the logging.
pub(crate) fn shielded(call: impl FnOnce()) {
    let _ = catch_unwind(AssertUnwindSafe(call));
}

/// What a panic said.
pub fn panic_text(panic: &(dyn Any + Send)) -> &str {
    let formatted = || panic.downcast_ref::<String>().map(String::as_str);
    panic.downcast_ref::<&str>().copied().or_else(formatted).unwrap_or("a panic without a text")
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
