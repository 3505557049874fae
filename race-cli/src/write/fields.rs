//! The user's own JSON lines, recorded as they are, with the key and the time taken from their fields.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::time::Instant;

use anyhow::{Context, Result, anyhow, bail, ensure};
use racelog::schema::KeyShape;
use racelog::{AppendError, MAX_KEY_BYTES, MAX_PAYLOAD_BYTES, Time};
use serde::Deserialize;
use serde_json::value::RawValue;

use super::lines::{CR_ALONE, Lines};
use super::recorder::Recorder;
use super::source::Source;
use super::{Importer, Times};

const EXPECTED: &str = "expected one JSON object on each line";

/// Values stay as they were written, so that a number keeps all its digits.
type Object<'a> = BTreeMap<String, &'a RawValue>;

#[derive(Clone, Copy)]
pub struct LineFields<'a> {
    pub key: Option<&'a str>,
    pub time: Option<&'a str>,
    pub times: &'a Times,
}

/// What a line's fields say. A line with a problem has no key, so that the state rests on no guess.
#[derive(Default)]
struct Facts {
    key: Option<String>,
    time: Option<Time>,
    problem: Option<anyhow::Error>,
}

impl LineFields<'_> {
    /// `None` if the line is blank.
    fn read(&self, line: &[u8]) -> Option<Facts> {
        let mut facts = Facts::default();
        let found = parse(line).transpose()?.and_then(|object| self.fill(&mut facts, &object));
        Some(Facts { problem: found.err(), ..facts })
    }

    fn fill(&self, facts: &mut Facts, object: &Object<'_>) -> Result<()> {
        let field = |name| {
            find(object, name).with_context(|| {
                let names: Vec<_> = object.keys().take(20).collect();
                format!("there is no field {name:?}; the line has {names:?}")
            })
        };
        if let Some(name) = self.time {
            let time = self.times.read(field(name)?);
            facts.time = Some(time.with_context(|| format!("field {name:?}"))?);
        }
        if let Some(name) = self.key {
            let key = scalar(field(name)?).with_context(|| format!("field {name:?}"))?;
            ensure!(key.len() <= MAX_KEY_BYTES, "field {name:?}: {}", AppendError::KeyTooLong);
            facts.key = Some(key.into_owned());
        }
        Ok(())
    }
}

pub struct OwnJson<'a> {
    lines: Lines<'a>,
    fields: LineFields<'a>,
    facts: Facts,
    /// The last time that a line had and, in a stream, when that line came.
    last: Option<(Time, Option<Instant>)>,
}

impl<'a> OwnJson<'a> {
    /// `first_time` is for the lines that come before the first one with a time.
    pub fn new(
        source: Source<'a>,
        fields: LineFields<'a>,
        first_time: Option<Time>,
    ) -> Result<Self> {
        let lines = Lines::new(source, MAX_PAYLOAD_BYTES)?;
        let last = first_time.map(|time| (time, None));
        Ok(Self { lines, fields, facts: Facts::default(), last })
    }

    /// A line without a time stays with the line before it. But a program may crash hours after its last line, so the
    /// whole seconds that have passed since then are added.
    fn nearest_time(&self) -> Option<Time> {
        let (time, came) = self.last?;
        let seconds = came.map_or(0, |came| came.elapsed().as_secs().cast_signed());
        Some(Time(time.0.saturating_add(seconds * 1_000_000_000)))
    }
}

impl Importer for OwnJson<'_> {
    fn advance(&mut self) -> Result<bool> {
        while self.lines.advance()? {
            if let Some(facts) = self.fields.read(self.lines.line()) {
                if let Some(time) = facts.time {
                    self.last = Some((time, self.lines.is_stream().then(Instant::now)));
                }
                self.facts = facts;
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn time(&self) -> Option<Time> {
        self.facts.time
    }

    fn record(&mut self, recorder: &mut Recorder<'_>) -> Result<()> {
        let shape = recorder.logger.key_shape(recorder.kind);
        let key = self.facts.key.as_deref().map(|text| key_from(text.into(), shape)).transpose();
        let key = key.map_err(|problem| self.facts.problem = Some(problem)).unwrap_or_default();
        let mut draft = recorder.entry();
        if let Some(time) = self.facts.time.or_else(|| self.nearest_time()) {
            draft = draft.time(time);
        }
        if let Some(key) = &key {
            draft = draft.key(key);
        }
        let (line, place) = (self.lines.line(), || self.lines.place());
        let recorded = match self.facts.problem.take() {
            None => recorder.json_line(draft, line),
            Some(problem) => recorder.bad_line(draft, line, &problem.context(place())),
        };
        recorded.with_context(place)
    }
}

/// The key that a text stands for, in a type whose keys may be numbers.
pub fn key_from(text: Cow<'_, str>, shape: Option<KeyShape>) -> Result<Cow<'_, [u8]>> {
    Ok(match (shape.filter(|_| !text.is_empty()), text) {
        (Some(shape), text) => {
            let key = text.parse().ok().and_then(|number| shape.encode(number));
            let misfit =
                || format!("the keys of its type are {}, and {text:.40?} is none", shape.shape());
            key.with_context(misfit)?.to_vec().into()
        }
        (None, Cow::Borrowed(text)) => text.as_bytes().into(),
        (None, Cow::Owned(text)) => text.into_bytes().into(),
    })
}

/// The object on a line, or `None` if the line is blank.
pub fn parse<'a, T: Deserialize<'a>>(line: &'a [u8]) -> Result<Option<T>> {
    let text = str::from_utf8(line).map_err(|error| {
        anyhow!("JSON is UTF-8, and byte {} is not; iconv converts it", error.valid_up_to() + 1)
    })?;
    // Files that were joined with `cat` have a byte-order mark in the middle.
    let text = text.trim_start_matches('\u{feff}');
    if text.trim().is_empty() {
        return Ok(None);
    }
    ensure!(!text.contains('\0'), "the line holds zero bytes; if it is UTF-16, iconv converts it");
    match text.trim_start().as_bytes() {
        [b'{', ..] => serde_json::from_str(text).map(Some).map_err(|error| explain(&error, text)),
        [b'[', ..] => bail!("{EXPECTED}, found an array; `jq -c '.[]'` converts one"),
        _ => bail!("{EXPECTED}, found `{text:.40}`"),
    }
}

/// The parser names neither the member nor the value, and its line is always 1, so this quotes the place.
fn explain(error: &serde_json::Error, text: &str) -> anyhow::Error {
    let column = error.column();
    let near = &text
        [text.floor_char_boundary(column.saturating_sub(24))..text.ceil_char_boundary(column + 8)];
    let cause = error.to_string().replace(" at line 1 column ", " at column ");
    if error.is_data() {
        anyhow!("{cause}, near `{near}`")
    } else if near.contains("}\r{") {
        anyhow!("{EXPECTED}, but {CR_ALONE}")
    } else if error.is_eof() {
        anyhow!(
            "{EXPECTED}, but it is unfinished at column {column}; `jq -c .` joins one that spans lines"
        )
    } else {
        anyhow!("{EXPECTED}: {cause}, near `{near}`")
    }
}

/// A field by its name, or else by a path with dots.
fn find<'a>(object: &Object<'a>, path: &str) -> Option<&'a RawValue> {
    object.get(path).copied().or_else(|| {
        let (outer, rest) = path.split_once('.')?;
        find(&serde_json::from_str(object.get(outer)?.get()).ok()?, rest)
    })
}

/// A string's text, or a number or a truth value as it was written.
pub fn scalar(value: &RawValue) -> Result<Cow<'_, str>> {
    match value.get().as_bytes() {
        [b'"', ..] => Ok(Cow::Owned(serde_json::from_str(value.get())?)),
        [b'{' | b'[' | b'n', ..] => {
            bail!("expected a string or a number, found {:.40}", value.get())
        }
        _ => Ok(Cow::Borrowed(value.get())),
    }
}
