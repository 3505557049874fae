//! Shapes as they stand in a declaration's JSON.

use serde::{Deserialize, Serialize};

use crate::{Argument, Enumeration, Field, RecordShape, Shape, Variant};

/// A field of a struct. An array is the shape of its elements, and their count.
#[derive(Serialize, Deserialize)]
pub struct JsonField {
    name: String,
    kind: Shape,
    offset: u32,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    count: Option<u32>,
}

impl From<Field> for JsonField {
    fn from(Field { name, shape, offset, .. }: Field) -> Self {
        match shape {
            Shape::Array(element, count) => {
                Self { name, kind: *element, offset, count: Some(count) }
            }
            kind => Self { name, kind, offset, count: None },
        }
    }
}

impl From<JsonField> for Field {
    fn from(JsonField { name, kind, offset, count }: JsonField) -> Self {
        Self::new(name, kind.times(count)).at(offset)
    }
}

/// The fields of a record have no offsets.
#[derive(Serialize, Deserialize)]
pub struct JsonRecord {
    #[serde(default)]
    type_name: String,
    fields: Vec<Argument>,
}

impl From<RecordShape> for JsonRecord {
    fn from(RecordShape { name, fields }: RecordShape) -> Self {
        let fields = fields.into_iter().map(|Field { name, shape, .. }| Argument { name, shape });
        Self { type_name: name, fields: fields.collect() }
    }
}

impl From<JsonRecord> for RecordShape {
    fn from(JsonRecord { type_name, fields }: JsonRecord) -> Self {
        let fields = fields.into_iter().map(|Argument { name, shape }| Field::new(name, shape));
        Self { name: type_name, fields: fields.collect() }
    }
}

/// Its variants may be in any order.
#[derive(Deserialize)]
pub struct JsonEnum {
    number: Shape,
    variants: Vec<Variant>,
}

impl From<JsonEnum> for Enumeration {
    fn from(JsonEnum { number, variants }: JsonEnum) -> Self {
        Self::new(number, variants)
    }
}
