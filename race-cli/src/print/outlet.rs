//! Standard output, and how much of it the consumer has taken.
//!
//! What was written to a pipe or a socket is lost if the consumer dies before it reads it.

use std::fs::File;
use std::io::{self, Write};
use std::net::{Shutdown, TcpStream};
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::os::unix::fs::FileTypeExt;
use std::os::unix::net::UnixStream;

use rustix::event::{PollFd, PollFlags, Timespec, poll};

#[derive(Clone, Copy, PartialEq, Eq)]
enum OutletKind {
    /// A file or a terminal, which has all that was written.
    Plain,
    Pipe,
    LocalSocket,
    /// The other machine acknowledges bytes that nobody has read. Only an orderly close shows that all were.
    NetworkSocket,
}

pub struct Outlet {
    file: File,
    kind: OutletKind,
    written_bytes: u64,
    /// A failed write takes a socket's error away, which is all that tells of dropped bytes.
    has_failed: bool,
    is_closed: bool,
}

impl Outlet {
    pub fn stdout() -> io::Result<Self> {
        // Rust's own standard output would search every write for line ends.
        let file = File::from(io::stdout().as_fd().try_clone_to_owned()?);
        let kind = match file.metadata()?.file_type() {
            found if found.is_fifo() => OutletKind::Pipe,
            found if !found.is_socket() => OutletKind::Plain,
            _ if UnixStream::from(OwnedFd::from(file.try_clone()?)).local_addr().is_ok() => {
                OutletKind::LocalSocket
            }
            _ => OutletKind::NetworkSocket,
        };
        Ok(Self { file, kind, written_bytes: 0, has_failed: false, is_closed: false })
    }

    pub fn written_bytes(&self) -> u64 {
        self.written_bytes
    }

    /// Whether [`taken_bytes`](Self::taken_bytes) moves before the output is closed.
    pub fn shows_progress(&self) -> bool {
        self.kind != OutletKind::NetworkSocket
    }

    /// How many bytes the consumer has read, at least.
    pub fn taken_bytes(&self) -> io::Result<u64> {
        let unread_bytes = match self.kind {
            OutletKind::Plain => 0,
            OutletKind::Pipe => rustix::io::ioctl_fionread(&self.file)?,
            OutletKind::NetworkSocket if !(self.is_closed && self.is_abandoned()) => return Ok(0),
            OutletKind::LocalSocket | OutletKind::NetworkSocket => {
                let queued_bytes = self.queued_bytes()?;
                // A consumer's death empties the queue too, so this is asked second.
                if self.has_failed || self.events().contains(PollFlags::ERR) {
                    return Ok(0);
                }
                queued_bytes
            }
        };
        Ok(self.written_bytes.saturating_sub(unread_bytes))
    }

    /// Says that no more follows, where the consumer's answer to that is needed.
    pub fn close(&mut self) -> io::Result<()> {
        if self.kind == OutletKind::NetworkSocket {
            let socket = TcpStream::from(OwnedFd::from(self.file.try_clone()?));
            // It fails only if the consumer has gone.
            self.is_closed = socket.shutdown(Shutdown::Write).is_ok();
        }
        Ok(())
    }

    /// Whether the consumer has gone.
    pub fn is_abandoned(&self) -> bool {
        !self.events().is_empty()
    }

    fn events(&self) -> PollFlags {
        let mut output = [PollFd::new(&self.file, PollFlags::empty())];
        match rustix::io::retry_on_intr(|| poll(&mut output, Some(&Timespec::default()))) {
            Ok(_) => output[0].revents(),
            Err(_) => PollFlags::ERR,
        }
    }

    /// What a socket still holds. A local one counts its overhead too, which errs on the safe side.
    #[allow(unsafe_code, reason = "rustix has no call for this request")]
    fn queued_bytes(&self) -> io::Result<u64> {
        let mut bytes: libc::c_int = 0;
        // SAFETY: the request stores one int.
        match unsafe { libc::ioctl(self.file.as_raw_fd(), libc::TIOCOUTQ, &raw mut bytes) } {
            0 => Ok(bytes as u64),
            _ => Err(io::Error::last_os_error()),
        }
    }
}

impl Write for Outlet {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let written = self.file.write(bytes).map_err(|error| match error.kind() {
            // This is how a socket says that its reader has left.
            io::ErrorKind::ConnectionReset => io::ErrorKind::BrokenPipe.into(),
            _ => error,
        });
        match &written {
            Ok(count) => self.written_bytes += *count as u64,
            Err(error) => self.has_failed |= error.kind() != io::ErrorKind::Interrupted,
        }
        written
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
