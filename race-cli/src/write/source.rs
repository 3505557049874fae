//! An input that comes to an orderly end when the user interrupts.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Read};
use std::os::fd::AsFd;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::{Mode, OFlags};
use rustix::io::Errno;

use crate::interrupt::Interrupt;
use crate::report::Usage;

/// Ctrl-C reaches a whole pipeline, and programs such as tcpdump then write out what they hold. This is their time.
const GRACE: Duration = Duration::from_millis(500);

pub struct Source<'a> {
    /// What messages call it.
    pub name: String,
    file: File,
    interrupt: &'a Interrupt,
    /// After an interrupt: when to stop reading, and when to give up on the rest of the last line.
    deadline: Option<Instant>,
    line_deadline: Option<Instant>,
    in_lines: bool,
    last_byte: u8,
}

fn is_standard_input(path: &Path) -> bool {
    path.as_os_str() == "-"
}

/// Finds a mistyped name before anything is recorded, so that the corrected command does not record twice.
pub fn check(path: &Path, log: &Path) -> Result<()> {
    if !is_standard_input(path) {
        let metadata =
            fs::metadata(path).with_context(|| format!("cannot read {}", path.display()))?;
        ensure!(!metadata.is_dir(), "cannot read {}: it is a directory", path.display());
    }
    let is_file = fs::metadata(log).is_ok_and(|metadata| !metadata.is_dir());
    ensure!(
        !is_file,
        Usage(format!(
            "{} is a file; the log's directory comes first, then the input",
            log.display()
        ))
    );
    Ok(())
}

impl<'a> Source<'a> {
    pub fn open(path: &Path, interrupt: &'a Interrupt) -> Result<Self> {
        let (name, descriptor) = if is_standard_input(path) {
            ("standard input".into(), io::stdin().as_fd().try_clone_to_owned())
        } else {
            // Without NONBLOCK, opening a named pipe would wait for its writer, deaf to signals.
            let flags = OFlags::RDONLY | OFlags::NONBLOCK | OFlags::CLOEXEC;
            (
                path.display().to_string(),
                rustix::fs::open(path, flags, Mode::empty()).map_err(io::Error::from),
            )
        };
        let file = descriptor.with_context(|| format!("cannot read {name}"))?.into();
        Ok(Self {
            name,
            file,
            interrupt,
            deadline: None,
            line_deadline: None,
            in_lines: false,
            last_byte: b'\n',
        })
    }

    /// An interrupt then ends the input between two lines, if the rest of the line is to be had.
    pub fn in_lines(self) -> Self {
        Self { in_lines: true, ..self }
    }

    pub fn interrupt(&self) -> &'a Interrupt {
        self.interrupt
    }

    /// Waits for input, and says how many bytes to take at most. Zero ends the input.
    fn wait(&mut self) -> io::Result<usize> {
        if self.deadline.is_none() && self.interrupt.requested() {
            let has_producer = !self.file.metadata()?.is_file();
            self.deadline =
                Some(Instant::now() + if has_producer { GRACE } else { Duration::ZERO });
        }
        let input = PollFd::new(&self.file, PollFlags::IN);
        let Some(deadline) = self.deadline else {
            let mut both = [input, PollFd::new(self.interrupt, PollFlags::IN)];
            poll(&mut both, None)?;
            return if both[1].revents().is_empty() {
                Ok(usize::MAX)
            } else {
                Err(Errno::INTR.into())
            };
        };

        let now = Instant::now();
        let (end, most_bytes) = if now < deadline {
            (deadline, usize::MAX)
        } else if self.in_lines && self.last_byte != b'\n' {
            (*self.line_deadline.get_or_insert(now + GRACE), 1)
        } else {
            return Ok(0);
        };
        if now >= end {
            return Ok(0);
        }
        let timeout = Timespec::try_from(end - now).map_err(io::Error::other)?;
        if poll(&mut [input], Some(&timeout))? > 0 {
            Ok(most_bytes)
        } else {
            Err(Errno::AGAIN.into())
        }
    }
}

impl Read for Source<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            let read = self.wait().and_then(|most_bytes| {
                let length = most_bytes.min(buffer.len());
                if length == 0 { Ok(0) } else { self.file.read(&mut buffer[..length]) }
            });
            match read {
                Err(error)
                    if matches!(error.kind(), ErrorKind::Interrupted | ErrorKind::WouldBlock) => {}
                Ok(length @ 1..) => {
                    self.last_byte = buffer[length - 1];
                    return Ok(length);
                }
                end_or_error => return end_or_error,
            }
        }
    }
}
