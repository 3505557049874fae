//! Declarations and decoded payloads as JSON.

use base64::display::Base64Display;
use base64::prelude::BASE64_STANDARD;
use serde::ser::{Error as _, SerializeMap};
use serde::{Deserialize, Serialize, Serializer};
use serde_json::value::RawValue;

use crate::{Declaration, Decoded, Encoding, EnumValue, KeyShape, Statement, Value};

/// A payload as JSON: an object for a record, a statement, a message or a packet, a string for text, and base64 for bytes.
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
        values @ (Decoded::Statement(_) | Decoded::Struct(_)) => {
            serde_json::from_str(&quote_wide_numbers(&serde_json::to_string(&values).ok()?)).ok()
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
    key: Option<KeyShape>,
}

impl TryFrom<Unchecked> for Declaration {
    type Error = crate::Error;

    fn try_from(unchecked: Unchecked) -> crate::Result<Self> {
        Ok(Self::new(unchecked.name, unchecked.encoding)?.with_key(unchecked.key))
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
            Self::Statement(statement) => statement.serialize(serializer),
        }
    }
}

impl<'a> Statement<'a> {
    /// The [`fields`](Self::fields), to be serialized as an object.
    pub fn named_values(self) -> impl Serialize + use<'a> {
        struct NamedValues<'a>(Statement<'a>);
        impl Serialize for NamedValues<'_> {
            fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.collect_map(self.0.fields())
            }
        }
        NamedValues(self)
    }
}

impl Serialize for Statement<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(None)?;
        map.serialize_entry("thread", &self.thread)?;
        map.serialize_entry("level", &format_args!("{}", self.site.level))?;
        map.serialize_entry("category", &Value::Text(&self.site.category))?;
        map.serialize_entry("text", &self.text())?;
        map.serialize_entry("file", &Value::Text(&self.site.file))?;
        map.serialize_entry("line", &self.site.line)?;
        map.serialize_entry("function", &Value::Text(&self.site.function))?;
        map.serialize_entry("arguments", &self.named_values())?;
        if self.left_out > 0 {
            map.serialize_entry("left_out", &self.left_out)?;
        }
        map.end()
    }
}

/// A call site's text is a string, or a list of numbers if it is not UTF-8.
pub(crate) mod text_or_bytes {
    use serde::{Deserialize, Deserializer, Serializer};

    pub fn serialize<S: Serializer>(bytes: &[u8], serializer: S) -> Result<S::Ok, S::Error> {
        match str::from_utf8(bytes) {
            Ok(text) => serializer.serialize_str(text),
            Err(_) => serializer.collect_seq(bytes),
        }
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<u8>, D::Error> {
        #[derive(Deserialize)]
        #[serde(untagged)]
        enum Either {
            Text(String),
            Bytes(Vec<u8>),
        }
        Ok(match Either::deserialize(deserializer)? {
            Either::Text(text) => text.into(),
            Either::Bytes(bytes) => bytes,
        })
    }
}

/// JSON has no number for NaN or infinity, and `null` would not tell them apart. They become the strings
/// `"NaN"`, `"Infinity"` and `"-Infinity"`, which JavaScript, Python and SQL all convert back.
///
/// Bytes are base64, a duration is nanoseconds, and a time and an address are strings, as they display. An enum is its
/// name, or a number that has none. A decimal is a number with all its digits.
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
            Self::I128(value) => serializer.serialize_i128(value),
            Self::U128(value) => serializer.serialize_u128(value),
            Self::Char(value) => serializer.serialize_char(value),
            Self::Bytes(bytes) => Decoded::Bytes(bytes).serialize(serializer),
            Self::Null => serializer.serialize_none(),
            Self::Duration(ticks) => serializer.serialize_i128(ticks.nanoseconds()),
            Self::Address(_) | Self::Time(_) => serializer.collect_str(self),
            Self::Enum(EnumValue { name: Some(name), .. }) => serializer.serialize_str(name),
            Self::Enum(EnumValue { number, .. }) => serializer.serialize_i128(number),
            Self::Decimal { .. } => RawValue::from_string(self.to_string())
                .map_err(S::Error::custom)?
                .serialize(serializer),
            Self::Record(fields) => Decoded::Struct(fields).serialize(serializer),
        }
    }
}
