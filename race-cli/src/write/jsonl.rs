//! Reads back what `print/jsonl.rs` writes.

use std::borrow::Cow;

use anyhow::{Context, Result, anyhow, bail, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use racelog::schema::{Declaration, KeyShape};
use racelog::{MAX_PAYLOAD_BYTES, Type};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::value::RawValue;

use super::batch::{BatchRole, PendingBatch};
use super::recorder::Recorder;
use super::{Times, fields};

/// Room for the largest payload in base64.
pub const MAX_LINE_BYTES: usize = 2 * MAX_PAYLOAD_BYTES;

const OWN_JSON_HINT: &str = "to record your own JSON lines as they are, leave out --format jsonl";

/// An unknown member is refused, as dropping it would lose the user's data.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct JsonLine<'a> {
    #[serde(borrow)]
    time: Option<&'a RawValue>,
    #[serde(rename = "type")]
    kind: Option<u64>,
    key: Option<JsonKey>,
    key_base64: Option<String>,
    data: Option<String>,
    data_base64: Option<String>,
    deleted: Option<bool>,
    batch: Option<BatchRole>,
    edges: Option<String>,
    declaration: Option<Declaration>,
    lacks_supplied: Option<bool>,
    site: Option<String>,
    #[serde(borrow)]
    fields: Option<&'a RawValue>,

    // The new log gives the offset, and the rest follows from the declaration and the data.
    #[serde(rename = "offset")]
    _offset: Option<IgnoredAny>,
    #[serde(rename = "source")]
    _source: Option<IgnoredAny>,
    #[serde(rename = "type_name")]
    _type_name: Option<IgnoredAny>,
    #[serde(rename = "misfit")]
    _misfit: Option<IgnoredAny>,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "expected a string or an integer for the key")]
enum JsonKey {
    Text(String),
    Signed(i64),
    Unsigned(u64),
}

pub fn record(
    text: &[u8],
    times: &Times,
    batch: &mut PendingBatch,
    recorder: &mut Recorder<'_>,
) -> Result<()> {
    let Some(line) = parse(text)? else { return Ok(()) };
    batch.expect(line.batch)?;
    if let Some(edges) = &line.edges {
        let edges = BASE64_STANDARD.decode(edges).ok().and_then(|it| racelog::Edges::decode(&it));
        recorder.adopt_edges(&edges.context("\"edges\" is not as `race cat` prints it")?)?;
        let has_entry = line.data.is_some() || line.data_base64.is_some() || line.deleted.is_some();
        if !has_entry && line.lacks_supplied.is_none() {
            return Ok(());
        }
    }
    if line.lacks_supplied == Some(true) {
        bail!(
            "these lines lack the snapshots that their log's application supplied, so a copy would not recover alike; \
             `race export` copies those too, and without \"lacks_supplied\" the entries alone are taken"
        );
    }
    if line.kind == Some(Type::STATEMENT.0.into()) {
        return record_statement(&line, times, recorder);
    }
    let kind = line.kind.map_or(Ok(recorder.kind), user_type)?;
    let data = bytes("data", line.data.as_deref(), &line.data_base64)?;
    let declared = line.declaration.as_ref().map(Declaration::key);
    let key = key(&line, declared.unwrap_or_else(|| recorder.logger.key_shape(kind)))?;

    let mut draft = recorder.logger.entry(kind);
    draft = match (line.deleted.unwrap_or(false), &key, &data) {
        (true, _, Some(data)) if !data.is_empty() => bail!("a delete has no \"data\""),
        (true, Some(key), _) => draft.delete(key),
        (true, None, _) => bail!("a delete needs a \"key\""),
        (false, _, None) => bail!("there is no \"data\"; {OWN_JSON_HINT}"),
        (false, Some(key), _) => draft.key(key),
        (false, None, _) => draft,
    };
    let time = line.time.map(|time| times.read(time)).transpose()?;
    if let Some(declaration) = &line.declaration {
        recorder.declare(kind, declaration.clone())?;
    }
    let data = data.as_deref().unwrap_or_default();
    let Some(role) = line.batch else {
        time.map_or(draft, |time| draft.time(time)).copy(data)?;
        return Ok(());
    };
    batch.stamp(time)?;
    match &key {
        Some(key) if line.deleted == Some(true) => batch.entries.delete(kind, key),
        Some(key) => batch.entries.put(kind, key, data),
        None => batch.entries.append(kind, data),
    }?;
    if role == BatchRole::Last { batch.commit(recorder.logger) } else { Ok(()) }
}

fn user_type(number: u64) -> Result<Type> {
    let kind = number.try_into().ok().map(Type).filter(|kind| !kind.is_reserved());
    kind.with_context(|| format!("a type's number is at most {}", i32::MAX))
}

fn key<'a>(line: &'a JsonLine<'_>, shape: Option<KeyShape>) -> Result<Option<Cow<'a, [u8]>>> {
    let text: Cow<'_, str> = match &line.key {
        None => return bytes("key", None, &line.key_base64),
        Some(_) if line.key_base64.is_some() => bail!("there is both \"key\" and \"key_base64\""),
        Some(JsonKey::Text(text)) => text.into(),
        Some(_) if shape.is_none() => {
            bail!("\"key\" is a number, but its type does not declare such keys")
        }
        Some(JsonKey::Signed(number)) => number.to_string().into(),
        Some(JsonKey::Unsigned(number)) => number.to_string().into(),
    };
    fields::key_from(text, shape).map(Some)
}

fn record_statement(line: &JsonLine<'_>, times: &Times, recorder: &mut Recorder<'_>) -> Result<()> {
    ensure!(line.key.is_none() && line.key_base64.is_none(), "a statement has no key");
    ensure!(line.batch.is_none(), "a statement is in no batch");
    let data =
        bytes("data", line.data.as_deref(), &line.data_base64)?.context("there is no \"data\"")?;
    let (time, mut payload) =
        (line.time.map(|time| times.read(time)).transpose()?, data.into_owned());
    let (id, declaration) = (line.site.as_deref(), line.declaration.as_ref());
    let draft =
        recorder.sites.begin(recorder.logger, id, declaration, line.fields, &mut payload)?;
    time.map_or(draft, |time| draft.time(time)).copy(&payload)?;
    Ok(())
}

fn parse(text: &[u8]) -> Result<Option<JsonLine<'_>>> {
    fields::parse(text).map_err(|error| match fields::parse::<IgnoredAny>(text) {
        Ok(_) => anyhow!("{error}; {OWN_JSON_HINT}"),
        Err(syntax) => syntax,
    })
}

fn bytes<'a>(
    name: &str,
    text: Option<&'a str>,
    base64: &Option<String>,
) -> Result<Option<Cow<'a, [u8]>>> {
    match (text, base64) {
        (Some(_), Some(_)) => bail!("there is both \"{name}\" and \"{name}_base64\""),
        (None, Some(encoded)) => Ok(Some(
            BASE64_STANDARD
                .decode(encoded)
                .with_context(|| format!("\"{name}_base64\" is not base64"))?
                .into(),
        )),
        (text, None) => Ok(text.map(|text| text.as_bytes().into())),
    }
}
