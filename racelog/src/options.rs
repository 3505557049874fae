//! The one table of options, which serves Rust, C, the command line, `svc.conf` and the docs.

use std::path::{self, Path};
use std::{ops::RangeInclusive, sync::Arc, time::Duration};

use race_core::{Config, Cpus, MAX_QUEUE_BYTES, MIN_QUEUE_BYTES, PartTimes};
use race_logfile::{Directory, Disk, MAX_PART_BYTES, Permissions};

use crate::statement::{LevelFilter, parse_floor};
use crate::write::RetentionLimits;
use crate::{Error, ErrorKind, Logger, PartLimits, QueueStrategy, Result, Storage, SwitchStrategy};

/// An option's name, default and meaning.
#[derive(Clone, Copy, Debug)]
pub struct OptionSpec {
    /// The name.
    pub name: &'static str,
    /// The default, as it would be typed.
    pub default: &'static str,
    /// One line on what it does.
    pub help: &'static str,
    set: fn(&mut Options, &str) -> Result<()>,
}

macro_rules! options {
    ($($name:literal = $default:literal, $help:literal, |$options:ident, $value:ident| $set:expr;)*) => {
        /// All options.
        pub const OPTIONS: &[OptionSpec] = &[$(OptionSpec {
            name: $name,
            default: $default,
            help: $help,
            set: |$options, $value| {
                $set;
                Ok(())
            },
        }),*];
    };
}

options! {
    "level" = "info", "Statements below this level are not recorded; info,net=debug sets categories",
        |o, v| o.levels = o.levels.with(v)?;
    "discardable-below" = "off", "Statements below this level are dropped when the queue is filling, and never wait",
        |o, v| o.discardable_below = parse_floor(v)?.unwrap_or(0);
    "queue-size" = "16MiB", "The queue's size, from 4KiB to 1GiB, rounded up to a power of two",
        |o, v| o.core.queue_bytes = size_within(v, MIN_QUEUE_BYTES..=MAX_QUEUE_BYTES)?;
    "queue-dir" = "", "Where the queue's file goes, if not in the log's directory",
        |o, v| o.core.queue_dir = (!v.is_empty()).then(|| absolute(v)).transpose()?;
    "full-timeout" = "5s", "How long an append waits for a full queue that does not drain at all",
        |o, v| o.core.full_timeout = parse_duration(v)?;
    "sync-interval" = "1s", "How long written entries may stay unsynced",
        |o, v| o.core.sync_interval = parse_duration(v)?;
    "reference-budget" = "256MiB", "How many bytes entries that go by reference may hold",
        |o, v| o.core.reference_budget_bytes = size_within(v, 1..=1 << 50)?;
    "cpus" = "inherited", "The processors that RACE's own threads run on, such as 0-1,6",
        |o, v| o.cpus = (v != "inherited").then(|| v.parse()).transpose()?;
    "file-mode" = "0640", "The permissions of new files, in octal. The log remembers them; the umask narrows only the default",
        |o, v| o.file_mode = Some(parse_mode(v)?);
    "part-soft-limit" = "256MiB", "From this size on, a part ends with the next whole snapshot",
        |o, v| o.soft_bytes = Some(size_within(v, PART_BYTES)?);
    "part-hard-limit" = "512MiB", "No part grows past this, unless it holds one larger entry; at most 2GiB",
        |o, v| o.hard_bytes = Some(size_within(v, PART_BYTES)?);
    "part-every" = "off", "Parts end at multiples of this duration, such as 1h",
        |o, v| o.core.part_times.every = unless_off(v, parse_duration, Duration::ZERO)?;
    "snapshot-every" = "64MiB", "How much log there is between two automatic snapshots",
        |o, v| o.snapshot_every_bytes = size_within(v, 1 << 10..=1 << 50)?;
    "snapshot-timeout" = "30s", "How long a snapshot waits for members that the application has promised",
        |o, v| o.snapshot_timeout = parse_duration(v)?;
    "retain-age" = "off", "Parts expire this long after their last write",
        |o, v| o.retention.age = unless_off(v, parse_duration, Duration::ZERO)?;
    "retain-size" = "off", "The oldest parts expire while the finished parts and the base take more than this",
        |o, v| o.retention.size_bytes = unless_off(v, parse_size, 0)?;
    "pack" = "off", "on: finished parts are compressed in the background, with processor time that nothing else wants",
        |o, v| o.packs = parse_switch(v)?;
}

const PART_BYTES: RangeInclusive<u64> = 1 << 10..=MAX_PART_BYTES;

/// How to open a log for writing.
///
/// ```
/// # let dir = tempfile::tempdir()?;
/// let logger = racelog::Options::new().set("retain-size", "10GiB")?.set("sync-interval", "200ms")?.open(&dir)?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone)]
pub struct Options {
    core: Config,
    storage: Arc<dyn Storage>,
    file_mode: Option<u32>,
    soft_bytes: Option<u64>,
    hard_bytes: Option<u64>,
    switch_strategy: Option<Arc<dyn SwitchStrategy>>,
    pub(crate) cpus: Option<Cpus>,
    pub(crate) levels: LevelFilter,
    pub(crate) discardable_below: u8,
    pub(crate) snapshot_every_bytes: u64,
    pub(crate) snapshot_timeout: Duration,
    pub(crate) retention: RetentionLimits,
    packs: bool,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            core: Config::default(),
            storage: Arc::new(Disk::default()),
            file_mode: None,
            soft_bytes: None,
            hard_bytes: None,
            switch_strategy: None,
            cpus: None,
            levels: LevelFilter::default(),
            discardable_below: 0,
            snapshot_every_bytes: 64 << 20,
            snapshot_timeout: Duration::from_secs(30),
            retention: RetentionLimits::default(),
            packs: false,
        }
    }
}

impl Options {
    /// The defaults.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets one of the [`OPTIONS`].
    pub fn set(&mut self, name: &str, value: &str) -> Result<&mut Self> {
        let Some(option) = OPTIONS.iter().find(|option| option.name == name.trim()) else {
            let names: Vec<_> = OPTIONS.iter().map(|option| option.name).collect();
            return Err(invalid(format!(
                "there is no option {name:?}; there are {}",
                names.join(", ")
            )));
        };
        (option.set)(self, value.trim())
            .map_err(|cause| invalid(format!("{}: {cause}", option.name)))?;
        Ok(self)
    }

    /// Sets an option that is written `name=value`.
    pub fn set_pair(&mut self, pair: &str) -> Result<&mut Self> {
        let split = pair.split_once('=');
        let (name, value) =
            split.ok_or_else(|| invalid(format!("{pair:?} is not of the form name=value")))?;
        self.set(name, value)
    }

    /// Whether `pack` is on.
    pub fn packs(&self) -> bool {
        self.packs
    }

    /// Replaces the queue-level strategy.
    pub fn queue_strategy(&mut self, strategy: impl QueueStrategy) -> &mut Self {
        self.core.queue_strategy = Arc::new(strategy);
        self
    }

    /// Replaces the switching strategy, and with it the two part limits.
    pub fn switch_strategy(&mut self, strategy: impl SwitchStrategy) -> &mut Self {
        self.switch_strategy = Some(Arc::new(strategy));
        self
    }

    /// Puts another file system beneath the logger.
    pub fn storage(&mut self, storage: Arc<dyn Storage>) -> &mut Self {
        self.storage = storage;
        self
    }

    /// Opens the log in `dir` for writing. See [`Logger::open`].
    pub fn open(&self, dir: impl AsRef<Path>) -> Result<Logger> {
        let config = self.config()?;
        Logger::start(&self.root().create_dir(dir)?, self, &config)
    }

    /// Where the paths of logs begin.
    pub(crate) fn root(&self) -> Directory {
        let permissions = Permissions::default().unless_chosen(self.file_mode);
        Directory::root(Arc::clone(&self.storage)).with_permissions(permissions)
    }

    fn config(&self) -> Result<Config> {
        let limits = self.part_limits()?;
        let strategy = self.switch_strategy.clone().unwrap_or_else(|| Arc::new(limits));
        Ok(Config {
            stall_timeout: self.core.stall_timeout.max(self.core.full_timeout),
            // Automatic snapshots begin between rounds.
            round_bytes: 1 << self.snapshot_every_bytes.min(self.core.round_bytes.into()).ilog2(),
            switch_strategy: self.retention.cap(strategy),
            part_times: PartTimes { age: self.retention.part_age(), ..self.core.part_times },
            ..self.core.clone()
        })
    }

    /// A limit that is not set makes way for one that is.
    fn part_limits(&self) -> Result<PartLimits> {
        let usual = PartLimits::DEFAULT;
        let soft_bytes = self
            .soft_bytes
            .or(self.hard_bytes.map(|hard| usual.soft_bytes.min(hard / 2)))
            .unwrap_or(usual.soft_bytes);
        let hard_bytes = self.hard_bytes.unwrap_or(usual.hard_bytes.max(2 * soft_bytes));
        if soft_bytes > hard_bytes {
            return Err(invalid(format!(
                "part-soft-limit ({soft_bytes} bytes) is above part-hard-limit ({hard_bytes} bytes)"
            )));
        }
        Ok(PartLimits { soft_bytes, hard_bytes })
    }
}

fn invalid(message: String) -> Error {
    Error::new(ErrorKind::InvalidOption, message)
}

/// Reads a size such as `64MiB`, `64M`, `1.5 GB` or `4096`. All units are powers of 1024.
pub fn parse_size(text: &str) -> Result<u64> {
    let size = parse_size::Config::new().with_binary().parse_size(text.trim());
    size.map_err(|cause| invalid(format!("{text:?} is not a size such as 64MiB ({cause})")))
}

/// Reads a duration such as `500ms`, `1h 30m` or `7d`.
pub fn parse_duration(text: &str) -> Result<Duration> {
    humantime::parse_duration(text.trim()).map_err(|cause| {
        invalid(format!("{text:?} is not a duration such as 500ms or 7d ({cause})"))
    })
}

fn size_within(text: &str, range: RangeInclusive<u64>) -> Result<u64> {
    let (size, (least, most)) = (parse_size(text)?, range.clone().into_inner());
    range
        .contains(&size)
        .then_some(size)
        .ok_or_else(|| invalid(format!("{text:?} is not between {least} and {most} bytes")))
}

/// Elsewhere zero often means "no limit". Here it would delete the whole log, so it is refused.
fn unless_off<T: PartialEq>(
    text: &str,
    parse: fn(&str) -> Result<T>,
    zero: T,
) -> Result<Option<T>> {
    match (!text.eq_ignore_ascii_case("off")).then(|| parse(text)).transpose()? {
        Some(limit) if limit == zero => {
            Err(invalid(format!("{text:?} would keep nothing: to have no limit, write off")))
        }
        limit => Ok(limit),
    }
}

fn parse_switch(text: &str) -> Result<bool> {
    match &*text.to_ascii_lowercase() {
        "on" => Ok(true),
        "off" => Ok(false),
        _ => Err(invalid(format!("{text:?} is neither on nor off"))),
    }
}

fn parse_mode(text: &str) -> Result<u32> {
    let bits = u32::from_str_radix(text.trim_start_matches("0o"), 8)
        .ok()
        .filter(|bits| bits & !0o177 == 0o600);
    let wrong = || {
        invalid(format!(
            "{text:?} is not an octal mode that lets the owner read and write, such as 0640"
        ))
    };
    bits.ok_or_else(wrong)
}

fn absolute(text: &str) -> Result<path::PathBuf> {
    path::absolute(text).map_err(|cause| Error::io("locate", text.as_ref(), cause))
}
