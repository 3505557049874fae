//! `race write`.

mod capture;
mod fields;
mod jsonl;
mod lines;
mod recorder;
mod source;

use std::fmt::Write as _;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use clap::{ArgGroup, Args, ValueEnum, ValueHint};
use racelog::schema::Encoding;
use racelog::{Logger, MAX_PAYLOAD_BYTES, OPTIONS, Options, Time, Type};
use serde_json::value::RawValue;

use crate::interrupt::Interrupt;
use crate::report::{Outcome, Usage, count, warn};
use crate::select::TypeArg;
use crate::time::{self, LocalZone, Unit};
use fields::Fields;
use recorder::Recorder;
use source::Source;

/// Record lines, JSON lines or packets
///
/// Creates the log, or appends to it. Bad input ends the command, and all before it stays recorded.
/// So does all that has been read when SIGINT or SIGTERM arrives.
#[derive(Args)]
#[command(after_help = options_help(), group(ArgGroup::new("own_json").args(["key_field", "time_field"]).multiple(true)))]
pub struct Write {
    /// The log's directory
    #[arg(value_hint = ValueHint::DirPath)]
    dir: PathBuf,

    /// What to read; - is standard input
    #[arg(value_name = "FILE", default_value = "-")]
    files: Vec<PathBuf>,

    /// What the input is
    #[arg(long, value_enum, default_value_t)]
    format: Format,

    /// The entries' type: a number, or a name, which is declared if it is new [default: 0, or "packet"]
    #[arg(long = "type", value_name = "TYPE")]
    kind: Option<TypeArg>,

    /// Record your own JSON lines as they are, with this field as the key; a.b reaches into an object
    #[arg(long, value_name = "FIELD")]
    key_field: Option<String>,

    /// Record your own JSON lines as they are, with this field as the time; a.b reaches into an object
    #[arg(long, value_name = "FIELD")]
    time_field: Option<String>,

    /// The unit of times that are numbers [default: the one that gives a date after September 2001]
    #[arg(long, value_enum, value_name = "UNIT")]
    time_unit: Option<Unit>,

    /// Set one of the log's options, which are listed below; may be repeated
    #[arg(short = 'o', long = "option", value_name = "NAME=VALUE")]
    options: Vec<String>,
}

#[derive(Clone, Copy, Default, PartialEq, ValueEnum)]
enum Format {
    /// Each line is an entry
    #[default]
    Lines,
    /// What `race cat --format jsonl` prints; only "data" is needed
    Jsonl,
    /// A capture in pcap or pcapng, such as that of `tcpdump -w -`
    #[value(alias = "pcapng")]
    Pcap,
}

fn options_help() -> String {
    let mut help = String::from("The log's options, with their defaults:");
    for option in OPTIONS {
        write!(help, "\n  {}={}\n          {}", option.name, option.default, option.help)
            .expect("a string can grow");
    }
    help
}

impl Write {
    pub fn run(self) -> Result<Outcome> {
        // What can be found wrong at once is found before a log is created.
        ensure!(
            !(self.format == Format::Pcap && self.has_own_json()),
            Usage("--key-field and --time-field are for JSON lines, not for --format pcap".into())
        );
        let mut options = Options::new();
        for pair in &self.options {
            options.set_pair(pair)?;
        }
        self.files.iter().try_for_each(|file| source::check(file, &self.dir))?;

        let interrupt = Interrupt::catch()?;
        let logger = options.open(&self.dir)?;
        report_opening(&logger, &self.dir);
        let recorded = self.record(&logger, &interrupt);
        let closed = logger.close();
        if let Some(problem) = logger.retention_problem() {
            warn(problem);
        }
        if let (Err(first), Err(_)) = (&recorded, &closed) {
            warn(format_args!("{first:#}"));
        }
        closed?;
        recorded.map(|()| Outcome::Done)
    }

    fn has_own_json(&self) -> bool {
        self.key_field.is_some() || self.time_field.is_some()
    }

    fn record(&self, logger: &Logger, interrupt: &Interrupt) -> Result<()> {
        let (default_type, encoding) = match self.format {
            Format::Pcap => (TypeArg::Name(capture::TYPE_NAME.into()), None),
            _ if self.has_own_json() => (TypeArg::Number(Type(0)), Some(Encoding::Json)),
            _ => (TypeArg::Number(Type(0)), Some(Encoding::Text)),
        };
        let mut recorder = Recorder::new(
            logger,
            &self.dir,
            self.kind.as_ref().unwrap_or(&default_type),
            encoding,
        )?;
        let times = Times { unit: self.time_unit, local: LocalZone::system() };
        let fields = Fields {
            key: self.key_field.as_deref(),
            time: self.time_field.as_deref(),
            times: &times,
        };

        for file in &self.files {
            let source = Source::open(file, interrupt)?;
            match self.format {
                Format::Pcap => capture::record(source, &mut recorder)?,
                _ if self.has_own_json() => {
                    lines::each(source, MAX_PAYLOAD_BYTES, |line| fields.record(line, &recorder))?
                }
                Format::Jsonl => lines::each(source, jsonl::MAX_LINE_BYTES, |line| {
                    jsonl::record(line, &times, &mut recorder)
                })?,
                Format::Lines => lines::each(source, MAX_PAYLOAD_BYTES, |line| {
                    Ok(recorder.entry().copy(line).map(drop)?)
                })?,
            }
            if interrupt.requested() {
                break;
            }
        }
        Ok(())
    }
}

fn report_opening(logger: &Logger, dir: &Path) {
    let opening = logger.opening();
    if !opening.clean {
        let entries = count(opening.recovered_entries, "entry", "entries");
        warn(format_args!(
            "{}: the last writer did not close the log; recovered {entries} from its queue",
            dir.display()
        ));
    }
    if opening.unreadable_bytes > 0 {
        warn(format_args!(
            "{}: {} bytes of what it left are unreadable",
            dir.display(),
            opening.unreadable_bytes
        ));
    }
}

/// How the times in JSON input are read.
struct Times {
    unit: Option<Unit>,
    local: LocalZone,
}

impl Times {
    fn read(&self, value: &RawValue) -> Result<Time> {
        let text = fields::scalar(value)?;
        time::absolute(&text, self.unit, &self.local)
            .map_err(|why| why.context(format!("cannot read the time {:.80}", value.get())))
    }
}
