//! SIGINT and SIGTERM as a request to stop.

use std::io::{self, PipeReader, Read};
use std::os::fd::{AsFd, BorrowedFd};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;
use std::{process, thread};

use anyhow::{Context, Result};
use signal_hook::consts::{SIGINT, SIGTERM};

/// Whether the user has asked the command to stop. As a descriptor, it becomes readable at that moment.
pub struct Interrupt {
    requested: Arc<AtomicBool>,
    wake: PipeReader,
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
        Ok(Self { requested, wake })
    }

    /// Like [`catch`](Self::catch), for a command that may be stuck on an output that nobody reads:
    /// if it is still running `patience` after the signal, it fails.
    pub fn catch_for(patience: Duration) -> Result<Self> {
        let mut wake = Self::catch()?.wake;
        thread::spawn(move || {
            if wake.read_exact(&mut [0]).is_ok() {
                thread::sleep(patience);
                process::exit(1);
            }
        });
        Self::catch()
    }

    pub fn requested(&self) -> bool {
        self.requested.load(Ordering::Relaxed)
    }
}

impl AsFd for Interrupt {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.wake.as_fd()
    }
}
