//! Entries on standard output.

mod capture;
pub mod escape;
pub mod jsonl;
mod text;

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, BufWriter, IsTerminal, Write};
use std::os::fd::AsFd;

use anyhow::{Context, Result, ensure};
use clap::ValueEnum;
use jiff::Timestamp;
use jiff::fmt::StdIoWrite;
use jiff::fmt::temporal::DateTimePrinter;
use racelog::schema::{Declaration, Decoded};
use racelog::{Entry, Gap, Log, Offset, Time, Type};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use serde::de::IgnoredAny;

use crate::relay::Sink;
use crate::report::{Usage, warn};
use capture::Capture;

const BUFFER_BYTES: usize = 64 << 10;
const CANNOT_PRINT: &str = "cannot write to standard output";

#[derive(Clone, Copy, Default, ValueEnum)]
pub enum Format {
    /// A line for each entry, decoded, with control characters escaped
    #[default]
    Text,
    /// Each payload as it is, and a newline
    Raw,
    /// A JSON object for each entry, which `race write` reads back
    Jsonl,
    /// The packets, for tcpdump and Wireshark
    Pcap,
    /// The same, if they have several link types
    Pcapng,
}

pub struct Printer {
    out: BufWriter<File>,
    style: Style,
}

enum Style {
    Text,
    Raw,
    Jsonl(Declared),
    Capture(Box<Capture>),
}

impl Printer {
    /// `follow` says that the log may yet bring types which it does not declare now.
    pub fn new(format: Format, log: &Log, follow: bool) -> Result<Self> {
        // Rust's own standard output would search every write for line ends.
        let out = File::from(io::stdout().as_fd().try_clone_to_owned().context(CANNOT_PRINT)?);
        let style = match format {
            Format::Text => Style::Text,
            Format::Raw => Style::Raw,
            Format::Jsonl => Style::Jsonl(Declared::default()),
            Format::Pcap | Format::Pcapng => {
                ensure!(
                    !out.is_terminal(),
                    Usage("a capture is binary: send it to a file, or to `tcpdump -r -`".into())
                );
                Style::Capture(Box::new(Capture::new(format, log, follow)?))
            }
        };
        Ok(Self { out: BufWriter::with_capacity(BUFFER_BYTES, out), style })
    }

    pub fn flush(&mut self) -> Result<()> {
        self.out.flush().context(CANNOT_PRINT)
    }

    /// Fails as a write would if the other end of the pipe has gone, so that an idle follower does not linger.
    pub fn check_reader(&self) -> io::Result<()> {
        let mut output = [PollFd::new(self.out.get_ref(), PollFlags::empty())];
        match poll(&mut output, Some(&Timespec::default())) {
            Ok(1) => Err(io::ErrorKind::BrokenPipe.into()),
            _ => Ok(()),
        }
    }

    pub fn finish(&mut self) -> Result<()> {
        if let Style::Capture(capture) = &mut self.style {
            capture.finish(&mut self.out)?;
        }
        self.flush()
    }
}

impl Sink for Printer {
    fn entry(&mut self, entry: Entry<'_>) -> Result<()> {
        let out = &mut self.out;
        let line = match &mut self.style {
            Style::Text => text::write_entry(out, entry),
            Style::Raw => out.write_all(entry.payload()),
            Style::Jsonl(declared) => jsonl::write_entry(out, entry, declared.news(entry)),
            Style::Capture(capture) => return capture.entry(out, entry),
        };
        line.and_then(|()| out.write_all(b"\n")).context(CANNOT_PRINT)
    }

    fn gap(&mut self, gap: Gap) -> Result<()> {
        // On a terminal, the gap then appears between its neighbours.
        self.flush()?;
        warn(gap);
        Ok(())
    }
}

/// The declarations that an output has been given so far.
#[derive(Default)]
pub struct Declared(HashMap<Type, Declaration>);

impl Declared {
    /// The entry's declaration, unless it is the one that its type had the last time.
    pub fn news<'a>(&mut self, entry: Entry<'a>) -> Option<&'a Declaration> {
        let declaration =
            entry.declaration().filter(|now| self.0.get(&entry.kind()) != Some(now))?;
        self.0.insert(entry.kind(), declaration.clone());
        Some(declaration)
    }
}

/// What an entry's declaration makes of its payload.
pub enum Content<'a> {
    /// A delete, which has no payload.
    Nothing,
    Undeclared,
    Misfit,
    Fits(Decoded<'a>),
}

impl<'a> Content<'a> {
    pub fn of(entry: Entry<'a>) -> Self {
        if entry.is_delete() {
            return Self::Nothing;
        }
        match entry.declaration().map(|declaration| declaration.read(entry.payload())) {
            None => Self::Undeclared,
            Some(None) => Self::Misfit,
            Some(Some(Decoded::Json(text)))
                if serde_json::from_str::<IgnoredAny>(text).is_err() =>
            {
                Self::Misfit
            }
            Some(Some(decoded)) => Self::Fits(decoded),
        }
    }
}

// These three print what `Display` would, at a fraction of its cost.

fn write_integer(out: &mut impl Write, number: impl itoa::Integer) -> io::Result<()> {
    out.write_all(itoa::Buffer::new().format(number).as_bytes())
}

fn write_offset(out: &mut impl Write, offset: Offset) -> io::Result<()> {
    write_integer(out, offset.part)?;
    out.write_all(b":")?;
    write_integer(out, offset.byte)
}

fn write_time(out: &mut impl Write, time: Time) -> io::Result<()> {
    const PRINTER: DateTimePrinter = DateTimePrinter::new().precision(Some(9));
    // jiff would hide an I/O error in one of its own, so it prints to memory.
    let mut text = [0; "2026-01-02T03:04:05.000000006Z".len()];
    Timestamp::from_nanosecond(time.0.into())
        .and_then(|timestamp| PRINTER.print_timestamp(&timestamp, StdIoWrite(&mut text[..])))
        .expect("every time has a year of four digits");
    out.write_all(&text)
}
