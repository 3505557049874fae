//! Makes messages of the lines of a text log. Those that do not match the pattern continue the one before.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, ensure};
use race_time::Stamps;
use racelog::schema::{Level, Message};
use racelog::{MAX_PAYLOAD_BYTES, Time};

use super::Importer;
use super::lines::{CR_ALONE, Lines};
use super::pattern::{LinePattern, as_seen, level_of};
use super::recorder::{Recorder, append};
use super::source::Source;
use crate::report::warn;

pub const TYPE_NAME: &str = "line";

/// How long an entry waits for a line that continues it.
const SILENCE: Duration = Duration::from_millis(100);
/// Lines that trickle in must not keep an entry from the log, where it would survive a kill.
const LONGEST_WAIT: Duration = Duration::from_secs(1);
/// Further lines go into another entry, so that memory is bounded where nothing matches any more.
const MOST_JOINED_BYTES: usize = 1 << 20;
const MOST_CATEGORY_BYTES: usize = u16::MAX as usize;

pub struct TextLog<'a> {
    lines: Lines<'a>,
    pattern: LinePattern,
    stamps: Stamps<'a>,
    /// The entry's lines, and the heading of the last line that matched.
    text: Vec<u8>,
    heading: Heading,
    /// What has ended the entry, and comes next: a line, with its heading if it matches, or an error.
    ahead: Option<Result<Option<Heading>>>,
    /// The time of the lines before the first that has one, if it is known.
    first_time: Option<Time>,
    has_matched: bool,
    has_unmatched: bool,
    has_warned: bool,
    /// How the last line that matched begins, if that is with a digit or a bracket, as times do and stack traces do not.
    matched_start: Option<[u8; 4]>,
    has_doubted: bool,
    /// What to say of the lines that have been read, and seem to be several.
    bad_ends: Vec<anyhow::Error>,
}

struct Heading {
    time: Option<Time>,
    level: Level,
    category: Vec<u8>,
    /// Why the line's time is that of the one before.
    bad_time: Option<anyhow::Error>,
    /// What to say of a word that is no level.
    bad_level: Option<String>,
}

impl Default for Heading {
    fn default() -> Self {
        Self {
            time: None,
            level: Level::INFO,
            category: Vec::new(),
            bad_time: None,
            bad_level: None,
        }
    }
}

impl<'a> TextLog<'a> {
    pub fn new(
        source: Source<'a>,
        pattern: &LinePattern,
        stamps: Stamps<'a>,
        first_time: Option<Time>,
    ) -> Result<Self> {
        Ok(Self {
            lines: Lines::new(source, MAX_PAYLOAD_BYTES - 2 * MOST_CATEGORY_BYTES)?,
            pattern: pattern.clone(),
            stamps,
            text: Vec::new(),
            heading: Heading::default(),
            ahead: None,
            first_time,
            has_matched: false,
            has_unmatched: false,
            has_warned: false,
            matched_start: None,
            has_doubted: false,
            bad_ends: Vec::new(),
        })
    }

    fn heading_of_line(&mut self) -> Option<Heading> {
        let line = as_seen(self.lines.line());
        if self.pattern.matches_after_cr(&line) {
            self.bad_ends.push(anyhow!("{}: {CR_ALONE}", self.lines.place()));
        }
        let groups = self.pattern.find(&line)?;
        let start = self.lines.line().first_chunk();
        self.matched_start = start.filter(|it| matches!(it[0], b'0'..=b'9' | b'[')).copied();
        let mut heading = Heading { time: self.heading.time, ..Heading::default() };
        if let Some(text) = groups.time.map(String::from_utf8_lossy) {
            let why = || {
                format!(
                    "{}: cannot read the time \"{text:.80}\" (see --time-format)",
                    self.lines.place()
                )
            };
            match self.stamps.read(&text).with_context(why) {
                Ok(time) => heading.time = Some(time),
                Err(why) => heading.bad_time = Some(why),
            }
        }
        if let Some(word) =
            groups.level.map(String::from_utf8_lossy).filter(|word| !word.trim().is_empty())
        {
            match level_of(word.trim(), line.starts_with(b"<")) {
                Some(level) => heading.level = level,
                None => {
                    heading.bad_level =
                        Some(format!("{}: \"{word:.80}\" is not a level", self.lines.place()))
                }
            }
        }
        heading.category.extend(
            groups.category.unwrap_or_default().trim_ascii().iter().take(MOST_CATEGORY_BYTES),
        );
        Some(heading)
    }

    /// Adds the lines that continue the entry.
    fn gather(&mut self) {
        let begun = self.lines.is_stream().then(Instant::now);
        self.ahead = loop {
            match self.lines.advance_within(Some(SILENCE)) {
                Ok(Some(true)) => {}
                Ok(_) => break None,
                Err(error) => break Some(Err(error)),
            }
            if let Some(heading) = self.heading_of_line() {
                break Some(Ok(Some(heading)));
            }
            let line = self.lines.line();
            let is_full = self.text.len() + line.len() >= MOST_JOINED_BYTES;
            let looks_alike =
                line.first_chunk().is_some_and(|start| Some(*start) == self.matched_start);
            if (is_full || looks_alike) && !std::mem::replace(&mut self.has_doubted, true) {
                let place = self.lines.place();
                warn(format_args!(
                    "{place}: the pattern may not fit any more; such lines continue the entry before"
                ));
            }
            if is_full || begun.is_some_and(|begun| begun.elapsed() > LONGEST_WAIT) {
                break Some(Ok(None));
            }
            self.text.push(b'\n');
            self.text.extend_from_slice(line);
        };
    }
}

impl Importer for TextLog<'_> {
    fn advance(&mut self) -> Result<bool> {
        let heading = match self.ahead.take() {
            Some(heading) => heading?,
            None if self.lines.advance()? => self.heading_of_line(),
            None => {
                let (name, is_wrong) = (self.lines.name(), self.has_unmatched && !self.has_matched);
                ensure!(
                    !is_wrong,
                    "no line of {name} matches the pattern; they are kept, with the present time"
                );
                return Ok(false);
            }
        };
        self.has_matched |= heading.is_some();
        self.has_unmatched |= heading.is_none();
        if let Some(heading) = heading {
            self.heading = heading;
        }
        self.lines.line().clone_into(&mut self.text);
        // Before the first match there is nothing to continue.
        if self.has_matched {
            self.gather();
        }
        Ok(true)
    }

    fn time(&self) -> Option<Time> {
        self.heading.time
    }

    fn record(&mut self, recorder: &mut Recorder<'_>) -> Result<()> {
        let Heading { time, level, ref category, .. } = self.heading;
        let message = Message { pid: 0, thread: 0, level, category, text: &self.text };
        let payload =
            [&message.header().expect("the category has been cut"), &**category, &self.text]
                .concat();
        let draft = recorder.entry();
        let draft = time.or(self.first_time).map_or(draft, |time| draft.time(time));
        append(draft, &payload).with_context(|| self.lines.place())?;
        for why in self.heading.bad_time.take().into_iter().chain(self.bad_ends.drain(..)) {
            recorder.count_bad_line(&why);
        }
        if let Some(why) = self.heading.bad_level.take().filter(|_| !self.has_warned) {
            warn(format_args!("{why}; such lines count as info"));
            self.has_warned = true;
        }
        Ok(())
    }
}
