//! Living in somebody else's process: keeping off its standard descriptors, and out of its forks.
#![allow(unsafe_code)]

use std::cell::{Cell, UnsafeCell};
use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, IntoRawFd, OwnedFd, RawFd};
use std::sync::{Mutex, MutexGuard, Once, PoisonError};

use rustix::fs::{Mode, OFlags};

const FIRST_FREE_DESCRIPTOR: RawFd = libc::STDERR_FILENO + 1;

/// What a forked child does before it returns from `fork`.
enum AfterFork {
    Close(OwnedFd),
    Wipe { address: usize, size_bytes: usize },
}

struct ForkState {
    /// Rises with each fork and each action.
    serial: u64,
    last_fork: u64,
    actions: Vec<(u64, AfterFork)>,
    /// How many threads are opening something, and what fills the closed standard descriptors.
    openers: u32,
    plugs: Vec<OwnedFd>,
}

static PROCESS: Mutex<ForkState> = Mutex::new(ForkState {
    serial: 0,
    last_fork: 0,
    actions: Vec::new(),
    openers: 0,
    plugs: Vec::new(),
});

/// The guard that the forking thread holds across `fork`.
struct Forking(UnsafeCell<Option<MutexGuard<'static, ForkState>>>);

// SAFETY: only the thread that holds the lock of `PROCESS` touches it.
unsafe impl Sync for Forking {}

static FORKING: Forking = Forking(UnsafeCell::new(None));

thread_local!(static IS_FORKING: Cell<bool> = const { Cell::new(false) });

fn process() -> MutexGuard<'static, ForkState> {
    static HANDLERS: Once = Once::new();
    // SAFETY: the handlers are sound in any thread, and `fork` calls them in matching pairs.
    HANDLERS.call_once(|| unsafe {
        libc::pthread_atfork(Some(before_fork), Some(in_parent), Some(in_child));
    });
    PROCESS.lock().unwrap_or_else(PoisonError::into_inner)
}

unsafe extern "C" fn before_fork() {
    let mut process = PROCESS.lock().unwrap_or_else(PoisonError::into_inner);
    process.serial += 1;
    process.last_fork = process.serial;
    // SAFETY: this thread holds the lock.
    unsafe { *FORKING.0.get() = Some(process) };
    IS_FORKING.set(true);
}

unsafe extern "C" fn in_parent() {
    IS_FORKING.set(false);
    // SAFETY: this thread has held the lock since `before_fork`.
    drop(unsafe { (*FORKING.0.get()).take() });
}

unsafe extern "C" fn in_child() {
    IS_FORKING.set(false);
    // SAFETY: as above.
    let Some(mut process) = (unsafe { (*FORKING.0.get()).take() }) else { return };
    for (_, action) in process.actions.drain(..) {
        if let AfterFork::Wipe { address, size_bytes } = action {
            let address = std::ptr::with_exposed_provenance_mut::<u8>(address);
            // SAFETY: as the caller of `wipe_in_children` has promised.
            unsafe { address.write_bytes(0, size_bytes) };
        }
    }
    process.openers = 0;
    process.unplug();
}

impl ForkState {
    fn add(&mut self, action: AfterFork) -> ParentOnly {
        self.serial += 1;
        self.actions.push((self.serial, action));
        ParentOnly(self.serial)
    }

    /// A descriptor that is only a path fails reads and writes just as a closed one does.
    fn plug(&mut self) {
        while let Ok(plug) = rustix::fs::open("/", OFlags::PATH | OFlags::CLOEXEC, Mode::empty())
            && plug.as_raw_fd() < FIRST_FREE_DESCRIPTOR
        {
            self.plugs.push(plug);
        }
    }

    fn unplug(&mut self) {
        for plug in self.plugs.drain(..) {
            // The host may have put a file of its own there meanwhile.
            if !rustix::fs::fcntl_getfl(&plug).is_ok_and(|flags| flags.contains(OFlags::PATH)) {
                _ = plug.into_raw_fd();
            }
        }
    }
}

/// Runs `call` so that what it opens cannot take the place of a standard descriptor that the host
/// has closed. Moving it away afterwards would be too late for a thread that prints all the same.
pub fn aside<T>(call: impl FnOnce() -> T) -> T {
    {
        let mut process = process();
        process.openers += 1;
        process.plug();
    }
    let outcome = call();
    let mut process = process();
    process.openers -= 1;
    if process.openers == 0 {
        process.unplug();
    }
    outcome
}

/// Opens a descriptor [`aside`], and moves it if the host has closed a standard one meanwhile.
pub fn open_aside(open: impl FnOnce() -> rustix::io::Result<OwnedFd>) -> io::Result<OwnedFd> {
    let opened = aside(open)?;
    match opened.as_raw_fd() {
        FIRST_FREE_DESCRIPTOR.. => Ok(opened),
        _ => Ok(rustix::io::fcntl_dupfd_cloexec(&opened, FIRST_FREE_DESCRIPTOR)?),
    }
}

/// Lets a pipe hold 1 MiB, if it is one and may, so that its two ends take fewer turns.
pub fn widen_pipe(pipe: BorrowedFd<'_>) {
    // SAFETY: this command takes an integer.
    unsafe { libc::fcntl(pipe.as_raw_fd(), libc::F_SETPIPE_SZ, 1 << 20) };
}

/// Holds back any `fork` while `call` runs, so that no child inherits a lock that it takes.
pub fn without_fork<T>(call: impl FnOnce() -> T) -> T {
    // The host's own fork handlers may run while this thread has the lock.
    let _process = (!IS_FORKING.get()).then(process);
    call()
}

/// Keeps something from forked children, until it is dropped.
pub struct ParentOnly(u64);

impl ParentOnly {
    /// Opens a descriptor that no forked child has.
    pub(crate) fn open(mut open: impl FnMut() -> io::Result<OwnedFd>) -> io::Result<Self> {
        loop {
            let before = process().serial;
            let opened = open()?;
            let mut process = process();
            if process.last_fork <= before {
                return Ok(process.add(AfterFork::Close(opened)));
            }
        }
    }

    /// Has each forked child zero its own copy of some memory.
    ///
    /// # Safety
    /// The bytes are private to the process, may be zeroed, and outlive the result.
    pub unsafe fn wipe_in_children(address: *mut u8, size_bytes: usize) -> Self {
        process().add(AfterFork::Wipe { address: address.expose_provenance(), size_bytes })
    }

    /// Calls `call` with the descriptor, unless this is a forked child.
    pub(crate) fn with_descriptor<T>(&self, call: impl FnOnce(BorrowedFd<'_>) -> T) -> Option<T> {
        match process().actions.iter().find(|(serial, _)| *serial == self.0)? {
            (_, AfterFork::Close(descriptor)) => Some(call(descriptor.as_fd())),
            _ => None,
        }
    }
}

impl Drop for ParentOnly {
    fn drop(&mut self) {
        process().actions.retain(|(serial, _)| *serial != self.0);
    }
}
