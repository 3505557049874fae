//! The user's own JSON lines, recorded as they are, with the key and the time taken from their fields.

use std::borrow::Cow;
use std::collections::BTreeMap;

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde::Deserialize;
use serde_json::value::RawValue;

use super::Times;
use super::recorder::Recorder;

const EXPECTED: &str = "expected one JSON object on each line";

/// Values stay as they were written, so that a number keeps all its digits.
type Object<'a> = BTreeMap<String, &'a RawValue>;

pub struct Fields<'a> {
    pub key: Option<&'a str>,
    pub time: Option<&'a str>,
    pub times: &'a Times,
}

impl Fields<'_> {
    pub fn record(&self, line: &[u8], recorder: &Recorder<'_>) -> Result<()> {
        let Some(object) = parse::<Object<'_>>(line)? else { return Ok(()) };
        let field = |name| {
            find(&object, name).with_context(|| {
                let names: Vec<_> = object.keys().take(20).collect();
                format!("there is no field {name:?}; the line has {names:?}")
            })
        };
        let key = self
            .key
            .map(|name| scalar(field(name)?).with_context(|| format!("field {name:?}")))
            .transpose()?;
        let mut draft = recorder.entry();
        if let Some(key) = &key {
            draft = draft.key(key.as_bytes());
        }
        if let Some(name) = self.time {
            draft = draft
                .time(self.times.read(field(name)?).with_context(|| format!("field {name:?}"))?);
        }
        draft.copy(line)?;
        Ok(())
    }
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
        anyhow!("{EXPECTED}, but the lines end with CR alone; `tr '\\r' '\\n'` converts them")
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
