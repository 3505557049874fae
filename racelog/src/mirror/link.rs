//! Carries messages between the two ends, each in a frame with checksums.
//!
//! ```text
//!  0          4            8                  12                   16
//!  | kind u32 | length u32 | body's checksum  | checksum of those  | body …
//! ```

use std::io::{self, BufReader, BufWriter, Read, Write};
use std::{ops::Range, os::fd::BorrowedFd, time::Duration};

use race_logfile::{MAX_PART_BYTES, crc::Crc};
use rustix::event::PollFlags;
use zerocopy::IntoBytes;

use super::message::{Message, MessageBytes, PeerError, PeerEvent};
use super::pipe::WatchedPipe;
use super::{MirrorEvent, MirrorPipes};
use crate::{Error, ErrorKind, Result};

const MAGIC: [u8; 8] = *b"RACEmirr";
const VERSION: u32 = 1;
const BUFFER_BYTES: usize = 32 << 10;
/// A source speaks twice a second, and a target answers once it has synced. An end that waited for
/// ever would keep its lock when the other's machine has died.
pub const WORKING_TIMEOUT: Duration = Duration::from_millis(if cfg!(test) { 100 } else { 60_000 });
/// Until the target has accepted the source, a user may type a password, or a tail be set aside.
pub const OPENING_TIMEOUT: Duration = Duration::from_millis(if cfg!(test) { 500 } else { 600_000 });
/// The kinds of error that cross the link, by their number.
const KINDS: [ErrorKind; 11] = {
    use ErrorKind::*;
    [
        Io,
        DiskFull,
        Locked,
        NotALog,
        NewerFormat,
        Damaged,
        InvalidOption,
        InvalidArgument,
        TimedOut,
        Closed,
        Refused,
    ]
};

/// One end of the connection between a source and its target.
///
/// If the other end goes away, or `stop` returns true, the error is [`Closed`](ErrorKind::Closed).
/// If it fails, the error is its own.
pub struct MirrorLink<'a> {
    input: BufReader<WatchedPipe<'a>>,
    output: BufWriter<WatchedPipe<'a>>,
    report: &'a mut dyn FnMut(MirrorEvent<'_>),
    breach: Option<Breach>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Breach {
    Input,
    /// The other end no longer listens, and may have said why.
    Output,
    PeerFailed,
}

impl<'a> MirrorLink<'a> {
    /// A link over `pipes`, which tells `report` what happens at either end.
    pub fn new(
        pipes: MirrorPipes,
        stop: &'a dyn Fn() -> bool,
        report: &'a mut dyn FnMut(MirrorEvent<'_>),
    ) -> Result<Self> {
        let watched = |descriptor| WatchedPipe::new(descriptor, stop).map_err(link_error);
        Ok(Self {
            input: BufReader::with_capacity(BUFFER_BYTES, watched(pipes.input)?),
            output: BufWriter::with_capacity(BUFFER_BYTES, watched(pipes.output)?),
            report,
            breach: None,
        })
    }

    /// Greets the other end, runs `session`, and sees to it that both ends learn why it failed.
    pub(super) fn run<T>(mut self, session: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.greet()?;
        let outcome = session(&mut self).and_then(|done| self.flush().map(|()| done));
        let Err(error) = &outcome else { return outcome };
        match self.breach {
            Some(Breach::PeerFailed) => {}
            Some(Breach::Output) => {
                let last_words =
                    std::iter::repeat_with(|| self.read_message()).find_map(Result::err);
                if let Some(theirs) = last_words.filter(|_| self.breach == Some(Breach::PeerFailed))
                {
                    return Err(theirs);
                }
            }
            None | Some(Breach::Input) => {
                let kind = KINDS.iter().position(|&kind| kind == error.kind()).unwrap_or(0) as u32;
                // If it cannot be told, it sees the link end.
                let _ = self.send_with(PeerError { kind }, error.to_string().as_bytes());
                let _ = self.flush();
            }
        }
        outcome
    }

    pub(super) fn greet(&mut self) -> Result<()> {
        // An end that has gone already may have said why.
        let _ = self.write(&[&MAGIC, VERSION.as_bytes()].concat()).and_then(|()| self.flush());
        let (mut magic, mut version) = ([0; 8], 0_u32);
        self.read_exact(&mut magic).map_err(|error| error.and("it never answered"))?;
        if magic != MAGIC {
            let message = format!(
                "the other end is not `race mirror`: it began with \"{}\". Does its shell print something?",
                magic.escape_ascii()
            );
            return Err(Error::new(ErrorKind::InvalidArgument, message));
        }
        self.read_exact(version.as_mut_bytes())?;
        if version != VERSION {
            let message = format!(
                "the other end speaks version {version} of the mirror's protocol, and this one version {VERSION}: install the same release on both"
            );
            return Err(Error::new(ErrorKind::NewerFormat, message));
        }
        Ok(())
    }

    /// From now on, a silence of this length is a failure.
    pub(super) fn set_timeout(&mut self, timeout: Duration) {
        (self.input.get_mut().timeout, self.output.get_mut().timeout) = (timeout, timeout);
    }

    pub(super) fn is_stopped(&self) -> bool {
        self.input.get_ref().is_stopped()
    }

    /// Whether it is the link or the other end that has failed.
    pub(super) fn is_broken(&self) -> bool {
        self.breach.is_some()
    }

    /// The error for something that no sound end would have sent.
    pub(super) fn garbled(&mut self, what: &str) -> Error {
        self.breach = Some(Breach::Input);
        Error::new(ErrorKind::Io, format!("the mirror's stream is garbled: {what}"))
    }

    fn fail(&mut self, breach: Breach, cause: io::Error) -> Error {
        self.breach = Some(breach);
        link_error(cause)
    }

    /// Reports an event at both ends.
    pub(super) fn tell(&mut self, event: MirrorEvent<'_>) -> Result<()> {
        (self.report)(event);
        let (kind, sent_bytes, left_bytes, text) = match event {
            MirrorEvent::Progress { sent_bytes, left_bytes } => (0, sent_bytes, left_bytes, ""),
            MirrorEvent::Loss(text) => (1, 0, 0, text),
            MirrorEvent::Notice(text) => (2, 0, 0, text),
        };
        self.send_with(PeerEvent { kind, sent_bytes, left_bytes }, text.as_bytes())
    }

    pub(super) fn send(&mut self, message: impl Message) -> Result<()> {
        self.send_with(message, &[])
    }

    pub(super) fn send_with<M: Message>(&mut self, message: M, tail: &[u8]) -> Result<()> {
        let body = message.as_bytes();
        let frame = [M::KIND, (body.len() + tail.len()) as u32, Crc::of(body).and(tail).value()];
        let checksum = Crc::of(frame.as_bytes()).value();
        [frame.as_bytes(), checksum.as_bytes(), body, tail].iter().try_for_each(|it| self.write(it))
    }

    /// Sends bytes outside any frame.
    pub(super) fn write(&mut self, bytes: &[u8]) -> Result<()> {
        self.output.write_all(bytes).map_err(|cause| self.fail(Breach::Output, cause))
    }

    /// The same for a range of a file. Zeros stand in for what cannot be read: the target refuses
    /// them, and the source then looks into it.
    pub(super) fn write_file(&mut self, file: BorrowedFd<'_>, range: Range<u64>) -> Result<()> {
        self.flush()?;
        let (pipe, mut at) = (self.output.get_mut(), range.start);
        while let left @ 1.. = (range.end - at) as usize {
            let send = |pipe: BorrowedFd<'_>| rustix::fs::sendfile(pipe, file, Some(&mut at), left);
            if !matches!(pipe.attempt(PollFlags::OUT, send), Ok(1..)) {
                return self.write(&vec![0; left]);
            }
        }
        Ok(())
    }

    pub(super) fn flush(&mut self) -> Result<()> {
        self.output.flush().map_err(|cause| self.fail(Breach::Output, cause))
    }

    /// Sends what is buffered, and waits for the next message that is no event.
    pub(super) fn receive(&mut self) -> Result<MessageBytes> {
        self.flush()?;
        if self.is_stopped() {
            return Err(self.fail(Breach::Input, io::ErrorKind::ConnectionAborted.into()));
        }
        self.read_message()
    }

    /// Like [`receive`](Self::receive), where only one kind of message can come.
    pub(super) fn expect<M: Message>(&mut self) -> Result<M> {
        let found = self.receive()?.open().map(|(message, _)| message);
        found.ok_or_else(|| self.garbled("a message came out of turn"))
    }

    fn read_message(&mut self) -> Result<MessageBytes> {
        loop {
            let message = self.read_frame()?;
            if let Some((PeerError { kind }, text)) = message.open() {
                self.breach = Some(Breach::PeerFailed);
                let kind = KINDS.get(kind as usize).copied().unwrap_or(ErrorKind::Io);
                return Err(Error::new(kind, String::from_utf8_lossy(text)));
            }
            let Some((PeerEvent { kind, sent_bytes, left_bytes }, text)) = message.open() else {
                return Ok(message);
            };
            let text = String::from_utf8_lossy(text);
            (self.report)(match kind {
                0 => MirrorEvent::Progress { sent_bytes, left_bytes },
                1 => MirrorEvent::Loss(&text),
                _ => MirrorEvent::Notice(&text),
            });
        }
    }

    fn read_frame(&mut self) -> Result<MessageBytes> {
        let mut frame = [0_u32; 4];
        self.read_exact(frame.as_mut_bytes())?;
        let [kind, length, body_checksum, checksum] = frame;
        if Crc::of(frame[..3].as_bytes()).value() != checksum || u64::from(length) > MAX_PART_BYTES
        {
            return Err(self.garbled("a frame does not check"));
        }
        // It grows only as bytes arrive, whatever length is claimed.
        let mut body = Vec::new();
        while let left @ 1.. = length as usize - body.len() {
            let have = body.len();
            body.resize(have + left.min(have.max(BUFFER_BYTES)), 0);
            self.read_exact(&mut body[have..])?;
        }
        if Crc::of(&body).value() != body_checksum {
            return Err(self.garbled("a message does not check"));
        }
        Ok(MessageBytes { kind, body })
    }

    /// Receives bytes outside any frame.
    pub(super) fn read_exact(&mut self, buffer: &mut [u8]) -> Result<()> {
        self.input.read_exact(buffer).map_err(|cause| self.fail(Breach::Input, cause))
    }
}

fn link_error(cause: io::Error) -> Error {
    use io::ErrorKind::{BrokenPipe, ConnectionAborted, ConnectionReset, TimedOut, UnexpectedEof};
    match cause.kind() {
        ConnectionAborted => Error::new(ErrorKind::Closed, "the mirror was asked to stop"),
        BrokenPipe | ConnectionReset | UnexpectedEof => {
            Error::new(ErrorKind::Closed, "the mirror's other end has gone")
        }
        TimedOut => Error::new(ErrorKind::TimedOut, "the mirror's other end has gone silent"),
        _ => Error::io("use", "the mirror's link".as_ref(), cause),
    }
}
