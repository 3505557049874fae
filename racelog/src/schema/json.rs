//! Declarations and decoded payloads as JSON.

use base64::display::Base64Display;
use base64::prelude::BASE64_STANDARD;
use serde::ser::{Error as _, SerializeMap};
use serde::{Deserialize, Serialize, Serializer};

use super::{Declaration, Decoded, Encoding, Value};

/// A payload as JSON: an object for a struct, a message or a packet, a string for text, and base64 for bytes.
/// `None` if the payload does not fit the declaration.
pub fn to_json(declaration: &Declaration, payload: &[u8]) -> Option<serde_json::Value> {
    serde_json::to_value(declaration.read(payload)?).ok()
}

/// A declaration as it comes from JSON, which must pass the same checks as any other.
#[derive(Deserialize)]
pub(super) struct Unchecked {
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
            Self::Json(text) => serde_json::from_str::<serde_json::Value>(text)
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
