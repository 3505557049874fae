//! The pipes beneath a link. No call on one waits for longer than the user allows.

use std::io::{self, Read, Write};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::path::Path;
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::OFlags;
use rustix::io::Errno;

use crate::{Error, Result};

/// How often a wait asks whether it is to stop.
pub const SLICE: Duration = Duration::from_millis(100);

/// One end's way to the other: two pipes, or a socket twice.
pub struct MirrorPipes {
    /// What the other end says.
    pub input: OwnedFd,
    /// Where this end speaks.
    pub output: OwnedFd,
}

impl MirrorPipes {
    /// Two ends that are joined.
    pub fn pair() -> Result<[Self; 2]> {
        let pipe = || io::pipe().map_err(|cause| Error::io("create", Path::new("a pipe"), cause));
        let (there, back) = (pipe()?, pipe()?);
        Ok([
            Self { input: there.0.into(), output: back.1.into() },
            Self { input: back.0.into(), output: there.1.into() },
        ])
    }
}

pub struct WatchedPipe<'a> {
    descriptor: OwnedFd,
    stop: &'a dyn Fn() -> bool,
    pub timeout: Duration,
    /// Why a wait was given up. What was being written is then cut short, so nothing may follow it.
    halt: Option<io::ErrorKind>,
}

impl<'a> WatchedPipe<'a> {
    pub fn new(descriptor: OwnedFd, stop: &'a dyn Fn() -> bool) -> io::Result<Self> {
        let flags = rustix::fs::fcntl_getfl(&descriptor)?;
        rustix::fs::fcntl_setfl(&descriptor, flags | OFlags::NONBLOCK)?;
        race_logfile::host::widen_pipe(descriptor.as_fd());
        Ok(Self { descriptor, stop, timeout: Duration::MAX, halt: None })
    }

    pub fn is_stopped(&self) -> bool {
        (self.stop)()
    }

    /// Makes `call` until the pipe is ready for it. Time in which this process was stopped does not count.
    pub fn attempt<T>(
        &mut self,
        ready: PollFlags,
        mut call: impl FnMut(BorrowedFd<'_>) -> rustix::io::Result<T>,
    ) -> io::Result<T> {
        let mut waited = Duration::ZERO;
        loop {
            self.halt.map_or(Ok(()), Err)?;
            match call(self.descriptor.as_fd()) {
                Err(Errno::AGAIN | Errno::INTR) => {}
                outcome => return Ok(outcome?),
            }
            let (slice, began) = (Timespec::try_from(SLICE).ok(), Instant::now());
            match poll(&mut [PollFd::new(&self.descriptor, ready)], slice.as_ref()) {
                Ok(1..) => {}
                _ if self.is_stopped() => self.halt = Some(io::ErrorKind::ConnectionAborted),
                _ if waited >= self.timeout => self.halt = Some(io::ErrorKind::TimedOut),
                // A signal ends the poll early.
                _ => waited += began.elapsed().min(SLICE),
            }
        }
    }
}

impl Read for WatchedPipe<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.attempt(PollFlags::IN, |pipe| rustix::io::read(pipe, &mut *buffer))
    }
}

impl Write for WatchedPipe<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.attempt(PollFlags::OUT, |pipe| rustix::io::write(pipe, bytes))
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
