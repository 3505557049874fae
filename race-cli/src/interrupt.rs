//! SIGINT and SIGTERM as a request to stop.

use std::io::{self, PipeReader, PipeWriter, Read, Write};
use std::os::fd::{AsFd, BorrowedFd};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;
use std::{process, thread};

use anyhow::{Context, Result};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};

/// Whether the user has asked the command to stop. As a descriptor, it becomes readable at that moment.
pub struct Interrupt {
    requested: Arc<AtomicBool>,
    abandoned: AtomicBool,
    wake: PipeReader,
    waker: PipeWriter,
}

/// From now on, the process goes on when its terminal closes.
pub fn ignore_hangup() -> Result<()> {
    signal_hook::flag::register(SIGHUP, Arc::default()).map(drop).context("cannot catch signals")
}

impl Interrupt {
    /// From now on, the signals no longer end the process.
    pub fn catch() -> Result<Self> {
        Self::register().context("cannot catch signals")
    }

    fn register() -> io::Result<Self> {
        let requested = Arc::default();
        let (wake, waker) = io::pipe()?;
        for signal in [SIGINT, SIGTERM] {
            signal_hook::flag::register(signal, Arc::clone(&requested))?;
            signal_hook::low_level::pipe::register(signal, waker.try_clone()?)?;
        }
        Ok(Self { requested, abandoned: false.into(), wake, waker })
    }

    /// Like [`catch`](Self::catch), for a command that may be stuck on an output that nobody reads:
    /// if it is still running `grace` after the signal, it fails.
    pub fn catch_for(grace: Duration) -> Result<Self> {
        let mut wake = Self::catch()?.wake;
        thread::spawn(move || {
            if wake.read_exact(&mut [0]).is_ok() {
                thread::sleep(grace);
                process::exit(1);
            }
        });
        Self::catch()
    }

    pub fn requested(&self) -> bool {
        self.requested.load(Ordering::Relaxed)
    }

    /// Asks the command to stop without finishing anything, because its work has nowhere to go.
    pub fn abandon(&self) {
        self.abandoned.store(true, Ordering::Relaxed);
        self.requested.store(true, Ordering::Relaxed);
        // It fails only if the pipe is full, and then it is readable already.
        let _ = (&self.waker).write(&[0]);
    }

    pub fn is_abandoned(&self) -> bool {
        self.abandoned.load(Ordering::Relaxed)
    }
}

impl AsFd for Interrupt {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.wake.as_fd()
    }
}
