//! Where a condition's field is in the payloads of one declaration, so that nothing else need be decoded.

use super::condition::{Condition, descend, split_index};
use crate::Declaration;
use crate::schema::{ByteOrder, Decoded, Encoding, Field, NULL_LENGTH, Shape, Site, Value};
use crate::text::without_newline;

/// What statements have besides their arguments, and what messages have.
pub const STATEMENT_FIELDS: &[&str] =
    &["level", "category", "text", "thread", "file", "line", "function", "left_out"];
pub const MESSAGE_FIELDS: &[&str] = &["level", "category", "text", "thread", "pid"];

#[derive(Clone)]
pub struct Probe {
    place: FieldPlace,
    /// What is left of the condition's path within the value there.
    rest: String,
    variant: Option<i128>,
    /// Why the condition's value does not suit the field.
    pub objection: Option<String>,
}

#[derive(Clone)]
enum FieldPlace {
    /// In the declaration itself, where the condition holds or not.
    Constant(bool),
    /// So many bytes and a value of each shape come first, and then `offset` bytes.
    Stored { skips: Vec<(usize, Shape)>, offset: usize, shape: Shape },
    /// The field of this name, once the whole payload is decoded.
    Decoded(String),
}

impl Probe {
    /// `None` if the declaration lacks the field.
    pub fn new(condition: &Condition, declaration: &Declaration) -> Option<Self> {
        let path = &*condition.path;
        let stored = |field: &Field| (field.name.clone(), field.shape.clone());
        match declaration.encoding() {
            Encoding::Struct(layout) => layout.fields.iter().find_map(|field| {
                let place = match layout.byte_order {
                    ByteOrder::Little => {
                        FieldPlace::after(field.offset as usize, &[], &field.shape)
                    }
                    ByteOrder::Big => FieldPlace::Decoded(field.name.clone()),
                };
                Self::at(place, condition, &field.shape, descend(path, &field.name)?)
            }),
            Encoding::Record(record) => {
                Self::among(condition, path, 0, record.fields.iter().map(stored))
            }
            Encoding::Statement(site) => Self::in_statement(condition, site),
            Encoding::Message => {
                let shape = if matches!(path, "pid" | "thread") { Shape::U32 } else { Shape::Text };
                let probe = Self::at(FieldPlace::Decoded(path.into()), condition, &shape, "");
                probe
                    .filter(|_| MESSAGE_FIELDS.contains(&path))
                    .map(|probe| probe.minding_level(condition))
            }
            _ => None,
        }
    }

    /// An argument hides a field of its name.
    fn in_statement(condition: &Condition, site: &Site) -> Option<Self> {
        let path = &*condition.path;
        let head_bytes = size_of::<u32>() + if site.is_limited { size_of::<u64>() } else { 0 };
        let argument = |path| {
            let shapes = site.arguments.iter().map(|argument| argument.shape.clone());
            Self::among(condition, path, head_bytes, site.field_names().iter().cloned().zip(shapes))
        };
        if let Some(probe) = argument(path).or_else(|| argument(descend(path, "arguments")?)) {
            return Some(probe);
        }
        let constant = |value| FieldPlace::Constant(condition.holds_within(value, "", None));
        let (place, shape) = match path {
            "level" => (FieldPlace::Constant(condition.holds_for_level(site.level)), Shape::Text),
            "category" => (constant(Value::Text(&site.category)), Shape::Text),
            "file" => (constant(Value::Text(&site.file)), Shape::Text),
            "function" => (constant(Value::Text(&site.function)), Shape::Text),
            "line" => (constant(Value::Unsigned(site.line.into())), Shape::U32),
            "thread" | "left_out" => (FieldPlace::Decoded(path.into()), Shape::U64),
            "text" => (FieldPlace::Decoded(path.into()), Shape::Text),
            _ => return None,
        };
        Self::at(place, condition, &shape, "").map(|probe| probe.minding_level(condition))
    }

    fn minding_level(self, condition: &Condition) -> Self {
        if condition.path == "level" {
            Self { objection: condition.objection_as_level(), ..self }
        } else {
            self
        }
    }

    /// Among named values that follow one another from `offset` on.
    fn among(
        condition: &Condition,
        path: &str,
        offset: usize,
        values: impl Iterator<Item = (String, Shape)>,
    ) -> Option<Self> {
        let (names, shapes): (Vec<_>, Vec<_>) = values.unzip();
        names.iter().zip(&shapes).enumerate().find_map(|(index, (name, shape))| {
            let rest = descend(path, name)?;
            Self::at(FieldPlace::after(offset, &shapes[..index], shape), condition, shape, rest)
        })
    }

    fn at(place: FieldPlace, condition: &Condition, shape: &Shape, rest: &str) -> Option<Self> {
        let leaf = leaf_of(shape, rest)?;
        Some(Self {
            place,
            rest: rest.into(),
            variant: condition.variant_in(leaf),
            objection: condition.objection(leaf),
        })
    }

    /// Whether no payload can meet the condition.
    pub fn is_hopeless(&self) -> bool {
        matches!(self.place, FieldPlace::Constant(false))
    }

    /// Whether the field's bytes alone show that the condition fails.
    #[inline(always)]
    pub fn rules_out(&self, condition: &Condition, payload: &[u8]) -> bool {
        let FieldPlace::Stored { skips, offset, shape } = &self.place else { return false };
        let holds =
            || {
                let mut bytes = payload;
                for (fixed_bytes, skipped) in skips {
                    bytes = after(skipped, bytes.get(*fixed_bytes..)?)?;
                }
                bytes = bytes.get(*offset..)?;
                // The usual shapes are spared the way through a `Value`.
                Some(match shape {
                    Shape::F64 => {
                        condition.holds_for_float(f64::from_le_bytes(*bytes.first_chunk()?))
                    }
                    Shape::I64 => condition
                        .holds_for_integer(i64::from_le_bytes(*bytes.first_chunk()?).into()),
                    Shape::U64 => condition
                        .holds_for_integer(u64::from_le_bytes(*bytes.first_chunk()?).into()),
                    Shape::I32 => condition
                        .holds_for_integer(i32::from_le_bytes(*bytes.first_chunk()?).into()),
                    Shape::U32 => condition
                        .holds_for_integer(u32::from_le_bytes(*bytes.first_chunk()?).into()),
                    _ => self.holds_at(condition, shape, bytes)?,
                })
            };
        holds() != Some(true)
    }

    #[inline(never)]
    fn holds_at(&self, condition: &Condition, shape: &Shape, mut bytes: &[u8]) -> Option<bool> {
        Some(condition.holds_within(
            shape.value(shape.split(&mut bytes)?)?,
            &self.rest,
            self.variant,
        ))
    }

    /// Whether the condition holds for a payload that has not been [ruled out](Self::rules_out).
    pub fn holds(&self, condition: &Condition, decoded: Decoded<'_>) -> bool {
        match &self.place {
            FieldPlace::Constant(holds) => *holds,
            FieldPlace::Stored { .. } => true,
            FieldPlace::Decoded(name) => self.holds_in(condition, decoded, name),
        }
    }

    fn holds_in(&self, condition: &Condition, decoded: Decoded<'_>, name: &str) -> bool {
        let mut rendered = Vec::new();
        let value = match (decoded, name) {
            (Decoded::Struct(fields), _) => fields.get(name).unwrap_or(Value::Null),
            (Decoded::Statement(statement), "thread") => Value::Unsigned(statement.thread.into()),
            (Decoded::Statement(statement), "left_out") => Value::Unsigned(statement.left_out),
            (Decoded::Statement(statement), _) => {
                statement.render(&mut rendered);
                Value::Text(without_newline(&rendered))
            }
            (Decoded::Message(message), "level") => {
                return condition.holds_for_level(message.level);
            }
            (Decoded::Message(message), "pid") => Value::Unsigned(message.pid.into()),
            (Decoded::Message(message), "thread") => Value::Unsigned(message.thread.into()),
            (Decoded::Message(message), "category") => Value::Text(message.category),
            (Decoded::Message(message), _) => Value::Text(without_newline(message.text)),
            _ => return false,
        };
        condition.holds_within(value, &self.rest, self.variant)
    }
}

impl FieldPlace {
    fn after(mut offset: usize, earlier: &[Shape], shape: &Shape) -> Self {
        let mut skips = Vec::new();
        for skipped in earlier {
            match skipped.fixed_bytes() {
                Some(size_bytes) => offset = offset.saturating_add(size_bytes),
                None => skips.push((std::mem::take(&mut offset), skipped.clone())),
            }
        }
        Self::Stored { skips, offset, shape: shape.clone() }
    }
}

/// The bytes that follow a value of this shape.
#[inline(always)]
fn after<'a>(shape: &Shape, mut bytes: &'a [u8]) -> Option<&'a [u8]> {
    match (shape, bytes.split_first_chunk()) {
        (Shape::Text, Some((&length, rest))) if u32::from_le_bytes(length) != NULL_LENGTH => {
            rest.get(u32::from_le_bytes(length) as usize..)
        }
        _ => shape.split(&mut bytes).map(|_| bytes),
    }
}

/// The shape of the values that are compared at `path` within `shape`.
fn leaf_of<'a>(shape: &'a Shape, path: &str) -> Option<&'a Shape> {
    match shape {
        Shape::Optional(inner) => leaf_of(inner, path),
        Shape::Array(element, _) if **element == Shape::Char => path.is_empty().then_some(shape),
        Shape::List(element) | Shape::Array(element, _) => {
            leaf_of(element, split_index(path).map_or(path, |(_, rest)| rest))
        }
        _ if path.is_empty() => Some(shape),
        _ => shape
            .fields()?
            .iter()
            .find_map(|field| leaf_of(&field.shape, descend(path, &field.name)?)),
    }
}
