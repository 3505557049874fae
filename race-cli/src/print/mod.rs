//! Entries on standard output.

mod capture;
pub mod escape;
pub mod jsonl;
mod outlet;
mod sentence;
mod text;

use std::cell::Cell;
use std::collections::{HashMap, HashSet};
use std::io::{self, BufWriter, IsTerminal, Write};

use anyhow::{Context, Result, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use clap::ValueEnum;
use racelog::schema::{Declaration, Decoded, Site};
use racelog::{Edges, Entry, Gap, Log, Offset, Query, Time, Type};
use serde::de::IgnoredAny;

use crate::relay::Sink;
use crate::report::{Usage, warn};
use capture::Capture;
use outlet::Outlet;
use text::TextStyle;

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
    out: BufWriter<Outlet>,
    style: Style,
    /// For the next JSON line.
    remarks: Vec<jsonl::Remark>,
}

enum Style {
    Text(TextStyle),
    Raw,
    Jsonl(Declared),
    Capture(Box<Capture>),
}

impl Printer {
    /// `follow` says that the log may yet bring types which it does not declare now.
    pub fn new(format: Format, log: &Log, follow: bool) -> Result<Self> {
        let out = Outlet::stdout().context(CANNOT_PRINT)?;
        let style = match format {
            Format::Text => Style::Text(TextStyle::default()),
            Format::Raw => Style::Raw,
            Format::Jsonl => Style::Jsonl(Declared::default()),
            Format::Pcap | Format::Pcapng => {
                ensure!(
                    !io::stdout().is_terminal(),
                    Usage("a capture is binary: send it to a file, or to `tcpdump -r -`".into())
                );
                Style::Capture(Box::new(Capture::new(format, log, follow)?))
            }
        };
        Ok(Self { out: BufWriter::with_capacity(BUFFER_BYTES, out), style, remarks: Vec::new() })
    }

    /// For the state at the end, all of whose keys fit the shape that their type has now.
    pub fn use_current_key_shapes(&mut self, log: &Log) -> Result<()> {
        if let Style::Text(style) = &mut self.style {
            let in_force = log.declarations_in_force()?;
            style.key_shapes = in_force.filter_map(|(kind, it)| Some((kind, it.key()?))).collect();
        }
        Ok(())
    }

    /// JSON lines can be made into a log, which without the supplied snapshots would recover wrongly. So the first
    /// line says if there are any, and `race write` refuses it.
    pub fn mark_supplied(&mut self, log: &Log) -> Result<()> {
        if matches!(self.style, Style::Jsonl(_)) && log.has_promised()? {
            self.remarks.push(("lacks_supplied", true.into()));
        }
        Ok(())
    }

    /// A log that is made of JSON lines must refuse the states that they do not give. So the first line has their
    /// edges, unless they are all entries of the chosen types and key.
    pub fn mark_edges(&mut self, log: &Log, query: &Query, with_state: bool) -> Result<()> {
        if matches!(self.style, Style::Jsonl(_)) {
            let edges = log.edges_of_entries(query, with_state)?;
            if edges.since.is_some() || !edges.ends.is_empty() || log.edges()? != Edges::default() {
                self.remarks.push(("edges", BASE64_STANDARD.encode(edges.encode()).into()));
            }
        }
        Ok(())
    }

    /// Gives the marks a line of their own, if there has been no entry to bear them.
    pub fn print_mark(&mut self) -> Result<()> {
        if !self.remarks.is_empty() {
            let line = serde_json::Value::from_iter(self.remarks.drain(..));
            writeln!(self.out, "{line}").context(CANNOT_PRINT)?;
        }
        Ok(())
    }

    pub fn outlet(&self) -> &Outlet {
        self.out.get_ref()
    }

    /// All so far, be it written or still in the buffer.
    pub fn printed_bytes(&self) -> u64 {
        self.outlet().written_bytes() + self.out.buffer().len() as u64
    }

    /// Ends the output, so that the consumer's receipt of all of it can be awaited.
    pub fn close(&mut self) -> Result<()> {
        self.out.get_mut().close().context(CANNOT_PRINT)
    }

    pub fn flush(&mut self) -> Result<()> {
        self.out.flush().context(CANNOT_PRINT)
    }

    /// Fails as a write would if the other end of the pipe has gone, so that an idle follower does not linger.
    pub fn check_reader(&self) -> io::Result<()> {
        if self.outlet().is_abandoned() { Err(io::ErrorKind::BrokenPipe.into()) } else { Ok(()) }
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
            Style::Text(style) => text::write_entry(out, entry, style),
            Style::Raw => out.write_all(entry.payload()),
            Style::Jsonl(declared) => jsonl::write_entry(
                out,
                entry,
                declared.news(entry),
                std::mem::take(&mut self.remarks),
            ),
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
pub struct Declared {
    types: HashMap<Type, Declaration>,
    sites: HashSet<u64>,
}

impl Declared {
    /// The entry's declaration, unless it is the one that its type had the last time, or that of a site met before.
    pub fn news<'a>(&mut self, entry: Entry<'a>) -> Option<&'a Declaration> {
        if let Some(site) = site_of(entry) {
            return entry.declaration().filter(|_| self.sites.insert(site.id()));
        }
        let declaration =
            entry.declaration().filter(|now| self.types.get(&entry.kind()) != Some(now))?;
        self.types.insert(entry.kind(), declaration.clone());
        Some(declaration)
    }
}

/// The call site of a statement, whether or not its arguments fit.
pub fn site_of(entry: Entry<'_>) -> Option<&Site> {
    (entry.kind() == Type::STATEMENT).then(|| entry.declaration()?.site())?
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
    const SECOND: i64 = 1_000_000_000;
    const DATE_BYTES: usize = "2026-01-02T03:04:05.".len();
    thread_local! {
        /// The last second that was printed. Most entries have their neighbour's.
        static LAST: Cell<Option<(i64, [u8; DATE_BYTES])>> = const { Cell::new(None) };
    }
    let second = time.0.div_euclid(SECOND);
    let (_, date) = LAST.get().filter(|last| last.0 == second).unwrap_or_else(|| {
        let text = time.to_string();
        let last =
            (second, *text.as_bytes().first_chunk().expect("every time has a year of four digits"));
        LAST.set(Some(last));
        last
    });
    // The leading 1 keeps the zeros that follow it.
    let mut digits = itoa::Buffer::new();
    let digits = digits.format((SECOND + time.0.rem_euclid(SECOND)) as u32).as_bytes();
    out.write_all(&date)?;
    out.write_all(digits.last_chunk::<9>().expect("there are ten"))?;
    out.write_all(b"Z")
}
