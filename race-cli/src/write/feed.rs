//! The bytes of a file or a pipe, which come to an orderly end when the user interrupts.

use std::cell::Cell;
use std::fs::{self, File};
use std::io::{self, IsTerminal, Read};
use std::os::fd::AsFd;
use std::path::Path;
use std::rc::Rc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::{Mode, OFlags};
use rustix::io::{Errno, ioctl_fionread};

use crate::interrupt::Interrupt;
use crate::report::Usage;

/// Ctrl-C reaches a whole pipeline, and programs such as tcpdump then write out what they hold. This is their time.
const GRACE: Duration = Duration::from_millis(500);

/// How long a read waits for input before it fails with [`io::ErrorKind::WouldBlock`]. It is shared with the reader at
/// the far end of the decoders, which pass that error on and can be called again.
pub type ReadTimeout = Rc<Cell<Option<Duration>>>;

pub struct Feed<'a> {
    file: File,
    pub timeout: ReadTimeout,
    is_terminal: bool,
    /// A terminal can be read on after its end, which would ask for a second Ctrl-D.
    has_ended: bool,
    interrupt: &'a Interrupt,
    /// After an interrupt: when to stop reading, and when to give up on the rest of the last line.
    deadline: Option<Instant>,
    line_deadline: Option<Instant>,
    /// What a pipe held at the deadline. Its producer counts it as delivered, so it is read all the same.
    owed_bytes: Option<usize>,
    in_lines: bool,
    last_byte: u8,
}

pub fn is_standard_input(path: &Path) -> bool {
    path.as_os_str() == "-"
}

/// Whether the input can be read only once.
pub fn is_stream(path: &Path) -> bool {
    is_standard_input(path) || fs::metadata(path).is_ok_and(|metadata| !metadata.is_file())
}

/// Finds a mistyped name before anything is recorded, so that the corrected command does not record twice.
pub fn check(path: &Path, log: &Path) -> Result<()> {
    if !is_standard_input(path) {
        let metadata =
            fs::metadata(path).with_context(|| format!("cannot read {}", path.display()))?;
        ensure!(!metadata.is_dir(), "cannot read {}: it is a directory", path.display());
    }
    if fs::metadata(log).is_ok_and(|metadata| !metadata.is_dir()) {
        let log = log.display();
        bail!(Usage(format!("{log} is a file; the log's directory comes first, then the input")));
    }
    Ok(())
}

impl<'a> Feed<'a> {
    /// With `in_lines`, an interrupt ends the input between two lines, if the rest of the line is to be had.
    pub fn open(path: &Path, interrupt: &'a Interrupt, in_lines: bool) -> io::Result<Self> {
        let file = File::from(if is_standard_input(path) {
            io::stdin().as_fd().try_clone_to_owned()?
        } else {
            // Without NONBLOCK, opening a named pipe would wait for its writer, deaf to signals.
            let flags = OFlags::RDONLY | OFlags::NONBLOCK | OFlags::CLOEXEC;
            rustix::fs::open(path, flags, Mode::empty())?
        });
        Ok(Self {
            is_terminal: file.is_terminal(),
            has_ended: false,
            file,
            timeout: ReadTimeout::default(),
            interrupt,
            deadline: None,
            line_deadline: None,
            owed_bytes: None,
            in_lines,
            last_byte: b'\n',
        })
    }

    /// Waits for input, and says how many bytes to take at most. Zero ends the input.
    fn wait(&mut self) -> io::Result<usize> {
        if self.interrupt.is_abandoned() {
            return Ok(0);
        }
        if self.deadline.is_none() && self.interrupt.requested() {
            let is_file = self.file.metadata()?.is_file();
            self.deadline = Some(Instant::now() + if is_file { Duration::ZERO } else { GRACE });
            self.owed_bytes = is_file.then_some(0);
        }
        let input = PollFd::new(&self.file, PollFlags::IN);
        let Some(deadline) = self.deadline else {
            let mut both = [input, PollFd::new(self.interrupt, PollFlags::IN)];
            let timeout = self.timeout.get().and_then(|timeout| Timespec::try_from(timeout).ok());
            if poll(&mut both, timeout.as_ref())? == 0 {
                return Err(io::ErrorKind::WouldBlock.into());
            }
            return both[1].revents().is_empty().then_some(usize::MAX).ok_or(Errno::INTR.into());
        };

        let now = Instant::now();
        let held_bytes = || ioctl_fionread(&self.file).unwrap_or(0) as usize;
        let (end, most_bytes) = if now < deadline {
            (deadline, usize::MAX)
        } else if let owed_bytes @ 1.. = *self.owed_bytes.get_or_insert_with(held_bytes) {
            return Ok(owed_bytes);
        } else if self.in_lines && self.last_byte != b'\n' {
            (*self.line_deadline.get_or_insert(now + GRACE), 1)
        } else {
            return Ok(0);
        };
        if now >= end {
            return Ok(0);
        }
        let timeout = Timespec::try_from(end - now).map_err(io::Error::other)?;
        (poll(&mut [input], Some(&timeout))? > 0).then_some(most_bytes).ok_or(Errno::AGAIN.into())
    }
}

impl Read for Feed<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while !buffer.is_empty() && !self.has_ended {
            let read = self.wait().and_then(|most_bytes| {
                let length = most_bytes.min(buffer.len());
                if length == 0 { Ok(0) } else { self.file.read(&mut buffer[..length]) }
            });
            match read.as_ref().map_err(Errno::from_io_error) {
                Ok(0) => self.has_ended = true,
                Ok(&length) => {
                    self.last_byte = buffer[length - 1];
                    self.owed_bytes = self.owed_bytes.map(|owed| owed.saturating_sub(length));
                    return read;
                }
                Err(Some(Errno::INTR | Errno::AGAIN)) => {}
                // The terminal was closed.
                Err(Some(Errno::IO)) if self.is_terminal => self.has_ended = true,
                Err(_) => return read,
            }
        }
        Ok(0)
    }
}
