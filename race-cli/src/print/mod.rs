//! Entries on standard output.

mod capture;
mod clock;
pub mod jsonl;
mod outlet;
mod paint;
mod text;

use std::collections::{HashMap, HashSet};
use std::fmt::Display;
use std::io::{self, BufWriter, IsTerminal, Write};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use clap::{Args, ValueEnum};
use racelog::schema::{Declaration, Decoded, Encoding, Site};
use racelog::search::{Search, Sieve};
use racelog::text::{is_imported, unnamed};
use racelog::{Edges, Entry, Gap, Log, Offset, Type};

use crate::relay::Sink;
use crate::report::{Usage, warn};
use capture::Capture;
pub use clock::Clock;
use outlet::Outlet;
use paint::Painter;
pub use paint::{ColorArg, style_of};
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

/// The options of the commands that print entries.
#[derive(Args)]
pub struct PrintArgs {
    /// How to print
    #[arg(long, value_enum, default_value_t)]
    format: Format,

    /// Print times in the local zone, and not in UTC
    #[arg(long)]
    local: bool,

    #[command(flatten)]
    color: ColorArg,

    /// The logs may yet bring types which they do not declare now.
    #[arg(skip)]
    pub follows: bool,
}

pub struct Printer {
    out: BufWriter<Outlet>,
    /// Somebody watches, who should not wait for a buffer to fill.
    is_terminal: bool,
    style: Style,
    clock: Clock,
    /// The names of the logs, if there are several, and the one that entries come from now.
    sources: Vec<String>,
    source: usize,
    /// For the next JSON line.
    remarks: Vec<jsonl::Remark>,
}

enum Style {
    Text(Box<TextStyle>),
    Raw,
    Jsonl(Declared),
    Capture(Box<Capture>),
}

impl Printer {
    /// For what `search` finds in some logs, each with its path.
    pub fn new(args: &PrintArgs, search: &Search, logs: &[(&Path, &Log)]) -> Result<Self> {
        let out = Outlet::stdout().context(CANNOT_PRINT)?;
        let names = logs.iter().map(|(path, _)| path.display().to_string());
        let sources: Vec<_> = names.filter(|_| logs.len() > 1).collect();
        let is_terminal = io::stdout().is_terminal();
        let style = match args.format {
            Format::Text => {
                let painter = args.color.is_on().then(|| Painter::new(search.grep.as_deref()));
                Style::Text(Box::new(TextStyle::new(&sources, painter)))
            }
            Format::Raw => Style::Raw,
            Format::Jsonl => Style::Jsonl(Declared::default()),
            Format::Pcap | Format::Pcapng => {
                ensure!(
                    !is_terminal,
                    Usage("a capture is binary: send it to a file, or to `tcpdump -r -`".into())
                );
                let logs = logs.iter().map(|(_, log)| *log);
                Style::Capture(Box::new(Capture::new(args.format, logs, args.follows)?))
            }
        };
        let (out, clock) = (BufWriter::with_capacity(BUFFER_BYTES, out), Clock::new(args.local)?);
        Ok(Self { out, is_terminal, style, clock, sources, source: 0, remarks: Vec::new() })
    }

    /// Says which of the logs the next items come from.
    pub fn turn_to(&mut self, log: usize) {
        self.source = log;
    }

    /// Prints a message about that log.
    pub fn warn(&self, message: impl Display) {
        match self.sources.get(self.source) {
            Some(source) => warn(format_args!("{source}: {message}")),
            None => warn(message),
        }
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
            self.remark("lacks_supplied", true.into());
        }
        Ok(())
    }

    /// A log that is made of JSON lines must refuse the states that they do not give. So the first line has their
    /// edges, unless they are all entries of the chosen types and keys.
    pub fn mark_edges(&mut self, sieve: &Sieve, with_state: bool, is_reversed: bool) -> Result<()> {
        if matches!(self.style, Style::Jsonl(_)) {
            let log = sieve.log();
            let edges = sieve.narrow(log.edges_of_entries(sieve.query(), with_state)?)?;
            let is_cut =
                edges.since.is_some() || !edges.ends.is_empty() || log.edges()? != Edges::default();
            // One log's edges say nothing of a merge.
            let is_sifted = is_reversed || is_cut && !self.sources.is_empty();
            if is_cut || is_sifted {
                let edges = if is_sifted { edges.sifted() } else { edges };
                self.remark("edges", BASE64_STANDARD.encode(edges.encode()).into());
            }
        }
        Ok(())
    }

    fn remark(&mut self, name: &'static str, value: serde_json::Value) {
        self.remarks.retain(|(other, _)| *other != name);
        self.remarks.push((name, value));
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
        let Self { out, clock, source, .. } = self;
        let line = match &mut self.style {
            Style::Text(style) => style.write_entry(out, entry, *source, clock),
            Style::Raw => out.write_all(imported_line(entry).unwrap_or(entry.payload())),
            Style::Jsonl(declared) => {
                let source = self.sources.get(*source).map(|name| &**name);
                // Another of the logs may have declared the number.
                let forgotten = source.and_then(|_| declared.forget_undeclared(entry));
                let announce = declared.news(entry).or(forgotten.as_ref());
                let remarks = std::mem::take(&mut self.remarks);
                jsonl::write_entry(out, entry, source, clock, announce, remarks)
            }
            Style::Capture(capture) => return capture.entry(out, entry),
        };
        line.and_then(|()| out.write_all(b"\n")).context(CANNOT_PRINT)?;
        if self.is_terminal { self.flush() } else { Ok(()) }
    }

    fn gap(&mut self, gap: Gap) -> Result<()> {
        // On a terminal, the gap then appears between its neighbours.
        self.flush()?;
        self.warn(gap);
        Ok(())
    }
}

/// The line that `race write --pattern` made an entry of.
fn imported_line(entry: Entry<'_>) -> Option<&[u8]> {
    match entry
        .declaration()
        .filter(|it| matches!(it.encoding(), Encoding::Message))?
        .read(entry.payload())?
    {
        Decoded::Message(message) if is_imported(&message) => Some(message.text),
        _ => None,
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

    /// If the entry has no declaration though the output has one for its type, what takes that back.
    fn forget_undeclared(&mut self, entry: Entry<'_>) -> Option<Declaration> {
        (entry.declaration().is_none() && self.types.remove(&entry.kind()).is_some())
            .then(unnamed::undeclared)
    }
}

/// The call site of a statement, whether or not its arguments fit.
pub fn site_of(entry: Entry<'_>) -> Option<&Site> {
    (entry.kind() == Type::STATEMENT).then(|| entry.declaration()?.site())?
}

// These two print what `Display` would, at a fraction of its cost.

fn write_integer(out: &mut impl Write, number: impl itoa::Integer) -> io::Result<()> {
    out.write_all(itoa::Buffer::new().format(number).as_bytes())
}

fn write_offset(out: &mut impl Write, offset: Offset) -> io::Result<()> {
    write_integer(out, offset.part)?;
    out.write_all(b":")?;
    write_integer(out, offset.byte)
}
