//! `race write`.

mod batch;
mod capture;
mod failures;
mod feed;
mod fields;
mod jsonl;
mod lines;
mod merge;
mod pattern;
mod recorder;
mod records;
mod source;
mod statements;
mod text_log;

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use clap::{ArgGroup, Args, ValueEnum, ValueHint};
use race_time::{LocalZone, Unit};
use racelog::schema::Encoding;
use racelog::search::TypeChoice;
use racelog::{Logger, MAX_PAYLOAD_BYTES, OPTIONS, Opening, OptionSpec, Options, Time, Type};
use serde_json::value::RawValue;

use crate::interrupt::{self, Interrupt};
use crate::report::{Outcome, Usage, count, warn};
use capture::Packets;
use failures::Failures;
use fields::{LineFields, OwnJson};
use lines::Lines;
use pattern::PatternArgs;
use recorder::{Recorder, outlast_stalls};
use records::Records;
use source::Source;
use text_log::TextLog;

/// Record lines, JSON lines or packets
///
/// Creates the log, or appends to it. Input may be compressed with gzip, zstd, xz or bzip2. Inputs that have times are
/// merged by time. All that has been read stays recorded, after bad input, SIGINT or SIGTERM too.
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
    format: InputFormat,

    /// The entries' type: a number, or a name, which is declared if it is new [default: 0, "line" with --pattern, or "packet"]
    #[arg(long = "type", value_name = "TYPE")]
    kind: Option<TypeChoice>,

    /// Record your own JSON lines as they are, with this field as the key; a.b reaches into an object
    #[arg(long, value_name = "FIELD")]
    key_field: Option<String>,

    /// Record your own JSON lines as they are, with this field as the time; a.b reaches into an object
    #[arg(long, value_name = "FIELD")]
    time_field: Option<String>,

    #[command(flatten)]
    text_log: PatternArgs,

    /// The unit of times that are numbers: s, ms, us or ns [default: the one that gives a date after September 2001]
    #[arg(long, value_name = "UNIT")]
    time_unit: Option<Unit>,

    /// Set one of the log's options, which are listed below; may be repeated
    #[arg(short = 'o', long = "option", value_name = "NAME=VALUE")]
    options: Vec<String>,
}

#[derive(Clone, Copy, Default, PartialEq, ValueEnum)]
enum InputFormat {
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
    let describe =
        |it: &OptionSpec| format!("\n  {}={}\n          {}", it.name, it.default, it.help);
    format!(
        "The log's options, with their defaults:{}",
        String::from_iter(OPTIONS.iter().map(describe))
    )
}

impl Write {
    pub fn run(self) -> Result<Outcome> {
        // What can be found wrong at once is found before a log is created.
        ensure!(
            !(self.format == InputFormat::Pcap && self.has_own_json()),
            Usage("--key-field and --time-field are for JSON lines, not for --format pcap".into())
        );
        ensure!(
            self.files.iter().filter(|file| feed::is_standard_input(file)).count() <= 1,
            Usage("standard input can be read only once".into())
        );
        self.text_log.check(self.format == InputFormat::Lines)?;
        let mut options = Options::new();
        for pair in &self.options {
            options.set_pair(pair)?;
        }
        self.files.iter().try_for_each(|file| feed::check(file, &self.dir))?;

        let interrupt = Interrupt::catch()?;
        // A hangup that ends the producer ends the pipe too, and one that does not must not cost its lines.
        interrupt::ignore_hangup()?;
        let logger = options.open(&self.dir)?;
        report_opening(&logger, &self.dir);
        let mut failures = Failures::default();
        let recorded = failures.watch(&logger, &interrupt, || {
            let recorded = self.record(&logger, &interrupt);
            // Closing gives up on a stalled disk. It reports any other failure of this sync.
            let _ = outlast_stalls(|| Ok(logger.sync()?));
            recorded
        });
        let closed = logger.close();
        if let Some(problem) = logger.retention_problem() {
            warn(problem);
        }
        if options.packs() && closed.is_ok() {
            crate::pack::catch_up(&self.dir, &interrupt);
        }
        failures.conclude(recorded, closed)
    }

    fn has_own_json(&self) -> bool {
        self.key_field.is_some() || self.time_field.is_some()
    }

    fn record(&self, logger: &Logger, interrupt: &Interrupt) -> Result<Outcome> {
        let (default_type, encoding) = match self.format {
            InputFormat::Pcap => (TypeChoice::Name(capture::TYPE_NAME.into()), None),
            _ if self.text_log.pattern.is_some() => {
                (TypeChoice::Name(text_log::TYPE_NAME.into()), None)
            }
            _ if self.has_own_json() => (TypeChoice::Number(Type(0)), Some(Encoding::Json)),
            _ => (TypeChoice::Number(Type(0)), Some(Encoding::Text)),
        };
        let kind = self.kind.as_ref().unwrap_or(&default_type);
        let mut recorder = Recorder::new(logger, &self.dir, kind, encoding)?;
        if self.text_log.pattern.is_some() {
            recorder.begin_messages()?;
        }
        let times = Times { unit: self.time_unit, local: LocalZone::system() };
        let open = |file: &Path, first_time| self.open(file, first_time, &times, interrupt);

        let by_time = match self.has_own_json() {
            true => self.time_field.is_some(),
            false if self.text_log.has_times() => true,
            false => self.format != InputFormat::Lines && self.files.len() > 1,
        };
        let recorded = if by_time {
            merge::record(&self.files, open, &mut recorder)
        } else {
            self.files
                .iter()
                .try_for_each(|file| record_all(&mut *open(file, None)?, &mut recorder))
                .map(|()| Outcome::Done)
        };
        let ended = recorder.end_lines();
        let outcome = recorded.and_then(|outcome| ended.and(Ok(outcome)));
        if recorder.bad_lines() == 0 {
            return outcome;
        }
        let lines = count(recorder.bad_lines(), "line was", "lines were");
        warn(format_args!("{lines} not as expected, and kept as text"));
        outcome.and(Ok(Outcome::Failed))
    }

    fn open<'a>(
        &'a self,
        file: &Path,
        first_time: Option<Time>,
        times: &'a Times,
        interrupt: &'a Interrupt,
    ) -> Result<Box<dyn Importer + 'a>> {
        let source = Source::open(file, interrupt, self.format != InputFormat::Pcap)?;
        let (key, time) = (self.key_field.as_deref(), self.time_field.as_deref());
        Ok(match self.format {
            InputFormat::Pcap => Box::new(Packets::open(source)?),
            _ if self.has_own_json() => {
                Box::new(OwnJson::new(source, LineFields { key, time, times }, first_time)?)
            }
            _ if let Some(pattern) = &self.text_log.pattern => {
                let stamps = self.text_log.stamps(file, times, interrupt)?;
                Box::new(TextLog::new(source, pattern, stamps, first_time)?)
            }
            InputFormat::Jsonl => Box::new(Records::new(source, times)?),
            InputFormat::Lines => Box::new(Lines::new(source, MAX_PAYLOAD_BYTES)?),
        })
    }
}

/// A file or a pipe, as items that become entries. Its errors name their place.
trait Importer {
    /// Reads the next item. False at the end.
    fn advance(&mut self) -> Result<bool>;

    /// The item's time, if it has one of its own.
    fn time(&self) -> Option<Time>;

    fn record(&mut self, recorder: &mut Recorder<'_>) -> Result<()>;
}

fn record_all(input: &mut dyn Importer, recorder: &mut Recorder<'_>) -> Result<()> {
    while input.advance()? {
        input.record(recorder)?;
    }
    Ok(())
}

fn report_opening(logger: &Logger, dir: &Path) {
    let (&Opening { clean, recovered_entries, unreadable_bytes }, dir) =
        (logger.opening(), dir.display());
    if !clean {
        let entries = count(recovered_entries, "entry", "entries");
        warn(format_args!(
            "{dir}: the last writer did not close the log; recovered {entries} from its queue"
        ));
    }
    if unreadable_bytes > 0 {
        warn(format_args!("{dir}: {unreadable_bytes} bytes of what it left are unreadable"));
    }
}

/// How the times in the input are read.
struct Times {
    unit: Option<Unit>,
    local: LocalZone,
}

impl Times {
    fn read(&self, value: &RawValue) -> Result<Time> {
        let text = fields::scalar(value)?;
        race_time::absolute(&text, self.unit, &self.local)
            .map_err(|why| why.context(format!("cannot read the time {:.80}", value.get())))
    }
}
