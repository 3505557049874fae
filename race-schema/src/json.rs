//! Declarations and decoded payloads as JSON.

use base64::display::Base64Display;
use base64::prelude::BASE64_STANDARD;
use serde::ser::{Error as _, SerializeMap};
use serde::{Deserialize, Serialize, Serializer};
use serde_json::value::RawValue;

use crate::{Declaration, Decoded, Encoding, Value};

/// A payload as JSON: an object for a struct, a message or a packet, a string for text, and base64 for bytes.
/// `None` if the payload does not fit the declaration.
///
/// No number is rounded. One that a [`serde_json::Value`] cannot hold, such as an integer of over 64 bits, becomes a
/// string of its digits. Serializing a [`Decoded`] payload gives the same.
pub fn to_json(declaration: &Declaration, payload: &[u8]) -> Option<serde_json::Value> {
    match declaration.read(payload)? {
        Decoded::Json(text) => {
            let valid: &RawValue = serde_json::from_str(text).ok()?;
            serde_json::from_str(&quote_wide_numbers(valid.get())).ok()
        }
        decoded => serde_json::to_value(decoded).ok(),
    }
}

/// serde_json's own remedy, `arbitrary_precision`, would change how the whole host program parses JSON.
fn quote_wide_numbers(mut json: &str) -> String {
    let mut quoted = String::with_capacity(json.len());
    while let Some(start) = json.find(|next| matches!(next, '"' | '-' | '0'..='9')) {
        let (before, rest) = json.split_at(start);
        let mut tokens = serde_json::Deserializer::from_str(rest).into_iter::<&RawValue>();
        let token = tokens.next().and_then(Result::ok).map_or(rest, RawValue::get);
        let quote = if token.starts_with('"') || fits_a_value(token) { "" } else { "\"" };
        quoted.extend([before, quote, token, quote]);
        json = &rest[token.len()..];
    }
    quoted + json
}

/// Whether a number is an integer of 64 bits, or an `f64` as far as it has digits.
fn fits_a_value(number: &str) -> bool {
    const MOST_DIGITS: usize = 17;
    if !number.contains(['.', 'e', 'E']) {
        return number.parse::<i64>().is_ok() || number.parse::<u64>().is_ok();
    }
    let significant = |number: &str| {
        let mantissa = number.split(['e', 'E']).next().unwrap_or(number);
        mantissa.replace(['-', '.'], "").trim_matches('0').to_owned()
    };
    let digits = significant(number);
    let precision = digits.len().clamp(1, MOST_DIGITS) - 1;
    number.parse().is_ok_and(|float: f64| {
        digits == significant(&format!("{float:e}"))
            || digits == significant(&format!("{float:.precision$e}"))
    })
}

/// A declaration as it comes from JSON, which must pass the same checks as any other.
#[derive(Deserialize)]
pub(crate) struct Unchecked {
    name: String,
    #[serde(flatten)]
    encoding: Encoding,
}

impl TryFrom<Unchecked> for Declaration {
    type Error = crate::Error;

    fn try_from(unchecked: Unchecked) -> crate::Result<Self> {
        Self::new(unchecked.name, unchecked.encoding)
    }
}

impl Serialize for Decoded<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match *self {
            Self::Bytes(bytes) => {
                serializer.collect_str(&Base64Display::new(bytes, &BASE64_STANDARD))
            }
            Self::Text(text) => Value::Text(text).serialize(serializer),
            Self::Json(text) => serde_json::from_str::<&RawValue>(text)
                .and_then(|valid| {
                    serde_json::from_str::<serde_json::Value>(&quote_wide_numbers(valid.get()))
                })
                .map_err(S::Error::custom)?
                .serialize(serializer),
            Self::Packet(packet) => {
                let mut map = serializer.serialize_map(Some(2))?;
                map.serialize_entry("original_bytes", &packet.original_bytes)?;
                map.serialize_entry("captured_base64", &Self::Bytes(packet.data))?;
                map.end()
            }
            Self::Message(message) => {
                let mut map = serializer.serialize_map(Some(5))?;
                map.serialize_entry("pid", &message.pid)?;
                map.serialize_entry("thread", &message.thread)?;
                map.serialize_entry("level", &format_args!("{}", message.level))?;
                map.serialize_entry("category", &Value::Text(message.category))?;
                map.serialize_entry("text", &Value::Text(message.text))?;
                map.end()
            }
            Self::Struct(fields) => {
                serializer.collect_map(fields.iter().map(|(field, value)| (&field.name, value)))
            }
        }
    }
}

/// JSON has no number for NaN or infinity, and `null` would not tell them apart. They become the strings
/// `"NaN"`, `"Infinity"` and `"-Infinity"`, which JavaScript, Python and SQL all convert back.
impl Serialize for Value<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match *self {
            Self::Bool(value) => serializer.serialize_bool(value),
            Self::Signed(value) => serializer.serialize_i64(value),
            Self::Unsigned(value) => serializer.serialize_u64(value),
            Self::F32(value) if value.is_finite() => serializer.serialize_f32(value),
            Self::F32(value) => Self::F64(value.into()).serialize(serializer),
            Self::F64(value) if value.is_finite() => serializer.serialize_f64(value),
            Self::F64(f64::INFINITY) => serializer.serialize_str("Infinity"),
            Self::F64(f64::NEG_INFINITY) => serializer.serialize_str("-Infinity"),
            Self::F64(_) => serializer.serialize_str("NaN"),
            Self::Text(text) => serializer.serialize_str(&String::from_utf8_lossy(text)),
            Self::Array(array) => serializer.collect_seq(array.iter()),
        }
    }
}
