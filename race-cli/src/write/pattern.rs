//! `--pattern`: how the lines of a text log give their time, level and category.

use std::borrow::Cow;
use std::cell::RefCell;
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::{fs, iter};

use anyhow::{Result, bail, ensure};
use clap::Args;
use race_time::{Stamps, TimeFormat};
use racelog::MAX_PAYLOAD_BYTES;
use racelog::schema::Level;
use racelog::search::level_named;
use regex::bytes::{CaptureLocations, Regex};

use super::lines::Lines;
use super::source::Source;
use super::{Importer, Times, feed};
use crate::interrupt::Interrupt;
use crate::report::Usage;

const NO_BREAK_SPACES: [char; 3] = ['\u{a0}', '\u{2007}', '\u{202f}'];

/// By their numbers in syslog.
const SEVERITIES: [Level; 8] = [
    Level::EMERGENCY,
    Level::ALERT,
    Level::CRITICAL,
    Level::ERROR,
    Level::WARNING,
    Level::NOTICE,
    Level::INFO,
    Level::DEBUG,
];

#[derive(Args)]
pub struct PatternArgs {
    /// Import a text log: the groups (?<time>…), (?<level>…) and (?<category>…) give those of each line
    ///
    /// A line that does not match continues the entry before it, as in a stack trace.
    #[arg(long, value_name = "REGEX", conflicts_with = "own_json", allow_hyphen_values = true)]
    pub pattern: Option<LinePattern>,

    /// How the pattern's time is written, as for strptime: '%y%m%d %H%M%S' [default: any usual way]
    #[arg(long, value_name = "FORMAT", requires = "pattern")]
    time_format: Option<TimeFormat>,

    /// The year of each input's first line, if its times lack one [default: found from the file's date]
    #[arg(long, requires = "pattern", value_parser = clap::value_parser!(i16).range(1678..=2261))]
    year: Option<i16>,

    /// A merge opens each file twice.
    #[arg(skip)]
    first_years: RefCell<HashMap<PathBuf, Option<i16>>>,
}

impl PatternArgs {
    pub fn check(&self, is_of_lines: bool) -> Result<()> {
        ensure!(
            is_of_lines || self.pattern.is_none(),
            Usage("--pattern is for --format lines".into())
        );
        ensure!(
            self.has_times() || self.time_format.is_none() && self.year.is_none(),
            Usage("the pattern has no group (?<time>…) for --time-format or --year".into())
        );
        Ok(())
    }

    pub fn has_times(&self) -> bool {
        self.pattern.as_ref().is_some_and(|pattern| pattern.time.is_some())
    }

    /// What reads the times of `file`.
    pub fn stamps<'a>(
        &'a self,
        file: &Path,
        times: &'a Times,
        interrupt: &Interrupt,
    ) -> Result<Stamps<'a>> {
        let stamps = |year| Stamps::new(self.time_format.as_ref(), times.unit, &times.local, year);
        let needs_year = self.has_times() && self.year.is_none() && !feed::is_stream(file);
        let Some(mut pattern) = self.pattern.clone().filter(|_| needs_year) else {
            return Ok(stamps(self.year));
        };
        if let Some(&known) = self.first_years.borrow().get(file) {
            return Ok(stamps(known));
        }
        // An error is left for the reading that records.
        let mut lines = Lines::new(Source::open(file, interrupt, true)?, MAX_PAYLOAD_BYTES)?;
        let texts = iter::from_fn(|| {
            lines.advance().ok().filter(|&has_line| has_line)?;
            Some(
                pattern
                    .find(&as_seen(lines.line()))
                    .and_then(|it| it.time)
                    .map(|it| String::from_utf8_lossy(it).into()),
            )
        });
        let year = stamps(None).first_year(texts.flatten(), fs::metadata(file)?.modified()?)?;
        self.first_years.borrow_mut().insert(file.into(), year);
        Ok(stamps(year))
    }
}

#[derive(Clone)]
pub struct LinePattern {
    regex: Regex,
    found: CaptureLocations,
    /// The numbers of the groups.
    time: Option<usize>,
    level: Option<usize>,
    category: Option<usize>,
}

/// What the groups have found in a line.
pub struct LineGroups<'a> {
    pub time: Option<&'a [u8]>,
    pub level: Option<&'a [u8]>,
    pub category: Option<&'a [u8]>,
}

impl FromStr for LinePattern {
    type Err = anyhow::Error;

    fn from_str(pattern: &str) -> Result<Self> {
        let regex = Regex::new(&pattern.replace(NO_BREAK_SPACES, " "))?;
        let group = |name| regex.capture_names().position(|each| each == Some(name));
        let (time, level, category) = (group("time"), group("level"), group("category"));
        // With a slip in this name, all lines would get the present time.
        let mut others =
            regex.capture_names().flatten().filter(|name| !["level", "category"].contains(name));
        if let (None, Some(other)) = (time, others.next()) {
            bail!("it has a group named {other}, and none named time");
        }
        Ok(Self { found: regex.capture_locations(), regex, time, level, category })
    }
}

impl LinePattern {
    pub fn find<'a>(&mut self, line: &'a [u8]) -> Option<LineGroups<'a>> {
        self.regex.captures_read(&mut self.found, line)?;
        let text =
            |group: Option<usize>| self.found.get(group?).map(|(start, end)| &line[start..end]);
        Some(LineGroups {
            time: text(self.time),
            level: text(self.level),
            category: text(self.category),
        })
    }

    /// Whether another entry seems to begin within `line`, after a CR. Any other CR is text, as in a progress bar.
    pub fn matches_after_cr(&self, line: &[u8]) -> bool {
        let mut pieces = line.split(|&byte| byte == b'\r').skip(1);
        line.contains(&b'\r') && pieces.any(|it| !it.is_empty() && self.regex.is_match(it))
    }
}

/// A line as its reader sees it, so that nothing unseen keeps the pattern from matching.
pub fn as_seen(line: &[u8]) -> Cow<'_, [u8]> {
    // Joined files have a byte-order mark in the middle, and truncated ones zeros before a line.
    const BEFORE_A_LINE: [char; 3] = ['\u{feff}', '\0', '\r'];
    let line = match line.contains(&0x1b) {
        true => anstream::adapter::strip_bytes(line).into_vec().into(),
        false => Cow::from(line),
    };
    if line.is_ascii() && !matches!(*line, [0 | b'\r', ..]) {
        return line;
    }
    // Not even `.` matches a byte that is not UTF-8.
    let text = String::from_utf8_lossy(&line);
    text.trim_start_matches(BEFORE_A_LINE).replace(NO_BREAK_SPACES, " ").into_bytes().into()
}

/// A level's name, a status of HTTP, or a severity of syslog. A whole priority stands in a line that begins `<`.
pub fn level_of(word: &str, has_priority: bool) -> Option<Level> {
    match word.parse::<usize>() {
        Ok(priority) if has_priority || word.len() == 1 => {
            Some(SEVERITIES[priority % SEVERITIES.len()])
        }
        Ok(100..400) => Some(Level::INFO),
        Ok(400..500) => Some(Level::WARNING),
        Ok(500..600) => Some(Level::ERROR),
        _ => level_named(word),
    }
}
