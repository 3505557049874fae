//! How an entry becomes a record.

use std::collections::HashMap;
use std::fmt::Display;
use std::io::Write;

use base64::prelude::{BASE64_STANDARD, Engine};
use racelog::schema::{Declaration, Decoded, Value};
use racelog::{Ancestry, Entry, LogId, Offset, Time, Type};
use rdkafka::message::{Header, OwnedHeaders};
use serde::de::IgnoredAny;
use serde_json::json;

/// What a record's value holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ValueFormat {
    /// The payload as it is. The type's declaration travels in a header.
    Raw,
    /// The payload as JSON, decoded by the type's declaration.
    Json,
}

/// A record, borrowed from its entry and its [`RecordMaker`].
pub(crate) struct KafkaRecord<'a> {
    pub key: Option<&'a [u8]>,
    /// `None` is a tombstone.
    pub value: Option<&'a [u8]>,
    /// What chooses the partition: the key, or else the log, whose keyless entries so stay in order.
    pub placement: &'a [u8],
    pub time: Time,
    pub headers: OwnedHeaders,
    pub size_bytes: usize,
}

/// Makes the records of one log, in buffers that it reuses.
pub(crate) struct RecordMaker {
    log: String,
    ancestry: Ancestry,
    format: ValueFormat,
    /// Types that share a topic have their number before each key, or compaction would mix them up.
    prefix_keys: bool,
    declarations: HashMap<Type, (Declaration, String)>,
    key: Vec<u8>,
    value: Vec<u8>,
    text: Vec<u8>,
    /// The entries so far of the latest batch.
    batch_entries: u64,
}

impl RecordMaker {
    pub fn new(log: LogId, format: ValueFormat, prefix_keys: bool) -> Self {
        let (key, value, text) = Default::default();
        Self {
            log: log.to_string(),
            ancestry: Ancestry::default(),
            format,
            prefix_keys,
            declarations: HashMap::new(),
            key,
            value,
            text,
            batch_entries: 0,
        }
    }

    /// Takes note of the timelines, before any entry of a new one comes.
    pub fn learn(&mut self, ancestry: &Ancestry) {
        if ancestry.latest() != self.ancestry.latest() {
            self.ancestry.clone_from(ancestry);
        }
    }

    /// Takes note of the next entry, whether or not it becomes a record.
    pub fn count(&mut self, entry: Entry<'_>) {
        self.batch_entries = if entry.begins_batch() { 1 } else { self.batch_entries + 1 };
    }

    pub fn make<'a>(&'a mut self, entry: Entry<'a>, offset: Offset) -> KafkaRecord<'a> {
        let kind = entry.kind();
        let mut headers = Headers { list: OwnedHeaders::new_with_capacity(7), size_bytes: 0 }
            .with("race.log", self.log.as_bytes())
            .with("race.timeline", print(&mut self.text, self.ancestry.of_entry(offset)))
            .with("race.offset", print(&mut self.text, offset))
            .with("race.type", print(&mut self.text, kind.0))
            .with("race.time", print(&mut self.text, entry.time().0));
        if !(entry.begins_batch() && entry.ends_batch()) {
            let (first, number) = (entry.batch_offset().unwrap_or(offset), self.batch_entries);
            let role = if entry.ends_batch() { "last" } else { "more" };
            let text = print(&mut self.text, format_args!("{first} {number} {role}"));
            headers = headers.with("race.batch", text);
        }
        if let Some(declaration) = entry.declaration() {
            headers = headers.with("race.name", declaration.name().as_bytes());
        }

        let value = match (self.format, entry.declaration()) {
            _ if entry.is_delete() => None,
            (ValueFormat::Raw, None) => Some(entry.payload()),
            // In each record, since a consumer may get any partition, from any point on.
            (ValueFormat::Raw, Some(declaration)) => {
                let json = declaration_json(&mut self.declarations, kind, declaration);
                headers = headers.with("race.declaration", json.as_bytes());
                Some(entry.payload())
            }
            (ValueFormat::Json, declaration) => {
                if let Err(why) = write_json(&mut self.value, declaration, entry.payload()) {
                    headers = headers.with("race.undecoded", why.as_bytes());
                }
                Some(&self.value[..])
            }
        };
        let key = match entry.key() {
            Some(key) if self.prefix_keys => {
                print(&mut self.key, format_args!("{}:", kind.0));
                self.key.extend_from_slice(key);
                Some(&self.key[..])
            }
            key => key,
        };
        KafkaRecord {
            key,
            value,
            placement: key.unwrap_or(self.log.as_bytes()),
            time: entry.time(),
            size_bytes: headers.size_bytes
                + key.map_or(0, <[u8]>::len)
                + value.map_or(0, <[u8]>::len),
            headers: headers.list,
        }
    }
}

struct Headers {
    list: OwnedHeaders,
    size_bytes: usize,
}

impl Headers {
    fn with(self, key: &str, value: &[u8]) -> Self {
        let size_bytes = self.size_bytes + key.len() + value.len();
        Self { list: self.list.insert(Header { key, value: Some(value) }), size_bytes }
    }
}

fn print(buffer: &mut Vec<u8>, value: impl Display) -> &[u8] {
    buffer.clear();
    write!(buffer, "{value}").expect("a Vec takes any write");
    buffer
}

fn declaration_json<'a>(
    known: &'a mut HashMap<Type, (Declaration, String)>,
    kind: Type,
    declaration: &Declaration,
) -> &'a str {
    if known.get(&kind).is_none_or(|(known, _)| known != declaration) {
        let json =
            serde_json::to_string(declaration).expect("a declaration has only names and numbers");
        known.insert(kind, (declaration.clone(), json));
    }
    &known[&kind].1
}

/// Leaves JSON in `out` in any case, so that a consumer's parser never stops. An error says why it is not decoded.
fn write_json(
    out: &mut Vec<u8>,
    declaration: Option<&Declaration>,
    payload: &[u8],
) -> Result<(), &'static str> {
    out.clear();
    let why = match declaration.map(|declaration| declaration.read(payload)) {
        None => "undeclared",
        // Copied, not parsed, so that numbers keep their digits.
        Some(Some(Decoded::Json(text))) if serde_json::from_str::<IgnoredAny>(text).is_ok() => {
            out.extend_from_slice(text.as_bytes());
            return Ok(());
        }
        Some(None | Some(Decoded::Json(_))) => "misfit",
        // Without its declaration the payload alone would say nothing.
        Some(Some(decoded @ Decoded::Statement(_))) if !is_all_utf8(&decoded) => {
            serde_json::to_writer(&mut *out, &decoded).expect("JSON can hold any decoded payload");
            out.pop();
            out.extend(
                format!(r#","data_base64":"{}"}}"#, BASE64_STANDARD.encode(payload)).bytes(),
            );
            return Err("not-utf8");
        }
        Some(Some(decoded)) if !is_all_utf8(&decoded) => "not-utf8",
        Some(Some(decoded)) => {
            serde_json::to_writer(out, &decoded).expect("JSON can hold any decoded payload");
            return Ok(());
        }
    };
    match str::from_utf8(payload) {
        Ok(text) => print(out, json!({ "data": text })),
        Err(_) => print(out, json!({ "data_base64": BASE64_STANDARD.encode(payload) })),
    };
    Err(why)
}

fn has_only_utf8(value: Value<'_>) -> bool {
    match value {
        Value::Text(text) => str::from_utf8(text).is_ok(),
        Value::Array(array) => array.iter().all(has_only_utf8),
        Value::Record(fields) => fields.iter().all(|(_, value)| has_only_utf8(value)),
        _ => true,
    }
}

/// Whether JSON strings can hold the payload's text unchanged.
fn is_all_utf8(decoded: &Decoded<'_>) -> bool {
    let is_utf8 = |text: &[u8]| str::from_utf8(text).is_ok();
    match decoded {
        Decoded::Text(text) => is_utf8(text),
        Decoded::Message(message) => is_utf8(message.category) && is_utf8(message.text),
        Decoded::Struct(fields) => has_only_utf8(Value::Record(*fields)),
        Decoded::Statement(statement) => {
            let site = statement.site;
            [&site.category, &site.file, &site.function, &site.format].iter().all(|it| is_utf8(it))
                && statement.values().all(has_only_utf8)
        }
        Decoded::Bytes(_) | Decoded::Json(_) | Decoded::Packet(_) => true,
    }
}

#[cfg(test)]
mod tests {
    use racelog::schema::{CallSite, Encoding, Level, Site};

    use super::*;

    fn value(encoding: Encoding, payload: &[u8]) -> (String, Result<(), &'static str>) {
        let (declaration, mut out) = (Declaration::new("name", encoding).unwrap(), Vec::new());
        let decoded = write_json(&mut out, Some(&declaration), payload);
        (String::from_utf8(out).unwrap(), decoded)
    }

    #[test]
    fn json_goes_byte_for_byte_if_it_is_valid() {
        let json = r#"{"z": 123456789012345678901234567890, "a": 0.10000000000000000001}"#;
        assert_eq!(value(Encoding::Json, json.as_bytes()), (json.into(), Ok(())));
        assert_eq!(value(Encoding::Json, b"1 2"), (r#"{"data":"1 2"}"#.into(), Err("misfit")));
    }

    #[test]
    fn a_statement_goes_rendered_even_if_it_is_not_utf8() {
        let site = Site::new(CallSite::of_text(Level::ERROR, b"net", b"a.c", 3)).unwrap();
        let sent = |text: &[u8]| {
            let payload = [b"\x07\0\0\0\x04\0\0\0", text].concat();
            let (json, decoded) = value(Encoding::Statement(site.clone()), &payload);
            let json: serde_json::Value = serde_json::from_str(&json).unwrap();
            (json!([json["level"], json["text"], json["data_base64"]]), decoded)
        };
        assert_eq!(sent(b"down"), (json!(["ERROR", "down", null]), Ok(())));
        assert_eq!(
            sent(b"caf\xe9"),
            (json!(["ERROR", "caf\u{fffd}", "BwAAAAQAAABjYWbp"]), Err("not-utf8"))
        );
    }

    #[test]
    fn text_that_is_not_utf8_goes_as_base64_and_is_marked() {
        assert_eq!(value(Encoding::Text, "café".as_bytes()), (r#""café""#.into(), Ok(())));
        let encoded = r#"{"data_base64":"Y2Fm6Q=="}"#;
        assert_eq!(value(Encoding::Text, b"caf\xe9"), (encoded.into(), Err("not-utf8")));
        let message = [&[0; 12][..], b"caf\xe9"].concat();
        assert_eq!(value(Encoding::Message, &message).1, Err("not-utf8"));
    }
}
