//! A comparison of a field with a value, such as `price>100`.

use std::cmp::Ordering;

use super::number::ExactNumber;
use super::{invalid, level_named, parse_time, rank};
use crate::schema::{Level, Shape, Value};
use crate::{Result, parse_duration};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Operator {
    Equal,
    Unequal,
    Less,
    AtMost,
    Greater,
    AtLeast,
    /// Users cannot write this one. It finds out whether any JSON has the field.
    Exists,
}

/// The longer spellings come first.
const OPERATORS: &[(&str, Operator)] = &[
    ("==", Operator::Equal),
    ("!=", Operator::Unequal),
    ("<>", Operator::Unequal),
    ("<=", Operator::AtMost),
    (">=", Operator::AtLeast),
    ("=", Operator::Equal),
    ("<", Operator::Less),
    (">", Operator::Greater),
];

/// The value is kept in each form that it can take, since one name may be a number in one type and a text in another.
#[derive(Clone)]
pub struct Condition {
    /// The field, such as `order.fills[0].price`.
    pub path: String,
    pub operator: Operator,
    text: String,
    is_null: bool,
    number: Option<ExactNumber>,
    floats: Option<(f32, f64)>,
    /// Both in nanoseconds.
    duration: Option<i128>,
    time: Result<i128>,
    level: Option<Level>,
}

impl Condition {
    pub fn parse(whole: &str) -> Result<Self> {
        let refuse =
            |why| invalid(format!("{whole:?} is not a condition such as 'price>100': {why}"));
        let (path, rest) = whole.split_at(whole.find(['=', '!', '<', '>']).unwrap_or(whole.len()));
        let found = OPERATORS
            .iter()
            .find_map(|(sign, operator)| Some((*operator, rest.strip_prefix(sign)?)));
        let (operator, value) = found.ok_or_else(|| refuse("it needs one of = != < <= > >="))?;
        let (path, value) = (path.trim(), value.trim());
        let quoted =
            ['"', '\''].iter().find_map(|&quote| value.strip_prefix(quote)?.strip_suffix(quote));
        let is_joined =
            [" and ", " or ", "&&", "||"].iter().any(|word| value.to_lowercase().contains(word));
        if path.is_empty() || value.is_empty() || value.starts_with(['=', '<', '>', '~']) {
            return Err(refuse(
                "it needs a field, one of = != < <= > >=, and a value, which may be in quotes",
            ));
        } else if is_joined
            && value.contains(['=', '<', '>'])
            && quoted.is_none_or(|it| it.contains(['"', '\'']))
        {
            return Err(refuse(
                "give each comparison as a condition of its own, and all must hold",
            ));
        }
        let text = quoted.unwrap_or(value);
        let number = ExactNumber::parse(text);
        let (sign, unsigned) = text.strip_prefix('-').map_or((1, text), |rest| (-1, rest));
        Ok(Self {
            path: path.into(),
            operator,
            text: text.into(),
            is_null: value == "null",
            number,
            floats: text.parse().ok().zip(text.parse().ok()),
            duration: parse_duration(unsigned).ok().map(|it| sign * it.as_nanos() as i128),
            time: parse_time(text).map(|period| period.first.0.into()),
            level: level_named(text),
        })
    }

    /// One that holds wherever JSON has the field, with a value that can be compared with this one.
    pub fn about_existence(&self) -> Self {
        Self { operator: Operator::Exists, ..self.clone() }
    }

    /// Whether it holds for what lies at `path` within a value. `variant` is from [`variant_in`](Self::variant_in).
    #[inline]
    pub fn holds_within(&self, value: Value<'_>, path: &str, variant: Option<i128>) -> bool {
        match value {
            Value::Null => self.holds_for_null(),
            _ if path.is_empty() && self.is_null => self.operator == Operator::Unequal,
            Value::Array(_) | Value::Record(_) => self.holds_for_part(value, path, variant),
            _ => path.is_empty() && self.accepts(self.place_of(value, variant)),
        }
    }

    /// Without an index, any element of a list will do.
    fn holds_for_part(&self, value: Value<'_>, path: &str, variant: Option<i128>) -> bool {
        let holds = |part, rest| self.holds_within(part, rest, variant);
        match (value, split_index(path)) {
            (Value::Array(array), Some((index, rest))) => {
                array.iter().nth(index).is_some_and(|it| holds(it, rest))
            }
            (Value::Array(array), None) => array.iter().any(|element| holds(element, path)),
            (Value::Record(fields), _) => fields
                .iter()
                .any(|(field, it)| descend(path, &field.name).is_some_and(|rest| holds(it, rest))),
            _ => false,
        }
    }

    pub fn holds_for_null(&self) -> bool {
        self.is_null && self.operator == Operator::Equal
    }

    /// Whether it only asks if a value is null.
    pub fn is_about_null(&self) -> bool {
        self.is_null
    }

    pub fn holds_for_level(&self, level: Level) -> bool {
        match self.level {
            Some(own) if self.is_about_equality() => self.accepts(Some(level.0.cmp(&own.0))),
            own => self.accepts(own.map(|own| rank(level).cmp(&rank(own)))),
        }
    }

    /// For a text of JSON, which is a level if it is in the field of that name and both sides name one.
    pub fn holds_for_string(&self, text: &str) -> bool {
        match self.level.filter(|_| self.path == "level").and_then(|_| level_named(text)) {
            Some(level) => self.holds_for_level(level),
            None => self.accepts(self.place_of_text(text.as_bytes())),
        }
    }

    #[inline(always)]
    pub fn holds_for_integer(&self, integer: i128) -> bool {
        self.accepts(self.number.as_ref().and_then(|number| number.place_of(integer, 0)))
    }

    #[inline(always)]
    pub fn holds_for_float(&self, float: f64) -> bool {
        self.accepts(self.floats.and_then(|(_, own)| float.partial_cmp(&own)))
    }

    pub fn holds_for_digits(&self, digits: &str) -> bool {
        self.accepts(self.number.as_ref().and_then(|number| number.place_of_text(digits)))
    }

    fn is_about_equality(&self) -> bool {
        matches!(self.operator, Operator::Equal | Operator::Unequal)
    }

    /// `None` stands for values that have no order, such as NaN and a number. They are only unequal.
    #[inline(always)]
    fn accepts(&self, order: Option<Ordering>) -> bool {
        match self.operator {
            Operator::Equal => order.is_some_and(Ordering::is_eq),
            Operator::Unequal => order.is_none_or(Ordering::is_ne),
            Operator::Less => order.is_some_and(Ordering::is_lt),
            Operator::AtMost => order.is_some_and(Ordering::is_le),
            Operator::Greater => order.is_some_and(Ordering::is_gt),
            Operator::AtLeast => order.is_some_and(Ordering::is_ge),
            Operator::Exists => true,
        }
    }

    /// How a value compares with the condition's.
    #[inline]
    fn place_of(&self, value: Value<'_>, variant: Option<i128>) -> Option<Ordering> {
        let exactly = |units, scale| self.number.as_ref()?.place_of(units, scale);
        let against = |own: Option<i128>, units: i128| {
            own.map(|own| units.cmp(&own)).or_else(|| exactly(units, 0))
        };
        match value {
            Value::Signed(number) => exactly(number.into(), 0),
            Value::Unsigned(number) | Value::Address(number) => exactly(number.into(), 0),
            Value::I128(number) => exactly(number, 0),
            Value::U128(number) => self.number.as_ref()?.place_of_text(&number.to_string()),
            Value::Decimal { units, scale } => exactly(units, scale),
            Value::F32(number) => number.partial_cmp(&self.floats?.0),
            Value::F64(number) => number.partial_cmp(&self.floats?.1),
            Value::Bool(truth) => {
                against(self.text.parse::<bool>().ok().map(i128::from), truth.into())
            }
            Value::Enum(value) => against(variant, value.number),
            Value::Duration(ticks) => against(self.duration, ticks.nanoseconds()),
            Value::Time(ticks) => Some(ticks.nanoseconds().cmp(self.time.as_ref().ok()?)),
            Value::Text(text) => self.place_of_text(text),
            Value::Char(character) => {
                self.place_of_text(character.encode_utf8(&mut [0; 4]).as_bytes())
            }
            Value::Bytes(_) => Some(value.to_string().cmp(&self.text.to_lowercase())),
            Value::Null | Value::Array(_) | Value::Record(_) => None,
        }
    }

    /// By its bytes, "99" would be greater than 100.
    fn place_of_text(&self, text: &[u8]) -> Option<Ordering> {
        match &self.number {
            Some(number) if !self.is_about_equality() => {
                number.place_of_text(str::from_utf8(text).ok()?)
            }
            _ => Some(text.cmp(self.text.as_bytes())),
        }
    }

    /// The number that the value names, if `shape` is an enum.
    pub fn variant_in(&self, shape: &Shape) -> Option<i128> {
        let Shape::Enum(enumeration) = shape else { return None };
        let number =
            enumeration.variants().iter().find(|variant| variant.name == self.text)?.number;
        Some(if *enumeration.number() == Shape::U64 {
            number.cast_unsigned().into()
        } else {
            number.into()
        })
    }

    /// Why the value cannot be compared with a field of this shape, which is no list and not optional.
    pub fn objection(&self, shape: &Shape) -> Option<String> {
        let is_number = self.number.is_some();
        let (fits, wanted) = match shape {
            _ if self.is_null => return None,
            Shape::Char | Shape::CodePoint | Shape::Text | Shape::Formatted | Shape::Array(..) => {
                return None;
            }
            Shape::Bytes => {
                (self.text.bytes().all(|byte| byte.is_ascii_hexdigit()), "bytes in hex".into())
            }
            Shape::Bool => (is_number || self.text.parse::<bool>().is_ok(), "true or false".into()),
            Shape::F32 | Shape::F64 => (self.floats.is_some(), "a number".into()),
            Shape::Duration(_) => {
                (is_number || self.duration.is_some(), "a duration such as 5ms".into())
            }
            Shape::Time(_) => (false, format!("a time ({})", self.time.as_ref().err()?)),
            Shape::Enum(enumeration) => {
                let names =
                    Vec::from_iter(enumeration.variants().iter().map(|variant| &*variant.name));
                (
                    is_number || self.variant_in(shape).is_some(),
                    format!("one of {}", names.join(", ")),
                )
            }
            _ if let Some(fields) = shape.fields() => {
                let names = Vec::from_iter(
                    fields.iter().map(|field| format!("{}.{}", self.path, field.name)),
                );
                (false, format!("a record, with the fields {}", names.join(", ")))
            }
            _ => (is_number, "a number".into()),
        };
        (!fits).then(|| self.objection_to(&wanted))
    }

    /// The same for the JSON value that begins with this byte.
    pub fn suits_json(&self, first: u8) -> bool {
        match first {
            _ if self.is_null => true,
            b'"' | b'[' | b'n' => true,
            b'{' => false,
            b't' | b'f' => self.objection(&Shape::Bool).is_none(),
            _ => self.number.is_some(),
        }
    }

    pub fn objection_as_level(&self) -> Option<String> {
        self.level.is_none().then(|| self.objection_to("a level"))
    }

    pub fn objection_to(&self, wanted: &str) -> String {
        format!("the field {} cannot be compared with {:?}: it is {wanted}", self.path, self.text)
    }
}

/// What is left of `path` within the field `name`, if it leads there. A name may have dots of its own.
pub fn descend<'a>(path: &'a str, name: &str) -> Option<&'a str> {
    let rest = path.strip_prefix(name)?;
    if rest.is_empty() || rest.starts_with('[') { Some(rest) } else { rest.strip_prefix('.') }
}

/// The index that `path` begins with, and what follows it.
pub fn split_index(path: &str) -> Option<(usize, &str)> {
    let (index, rest) = path.strip_prefix('[')?.split_once(']')?;
    Some((index.parse().ok()?, rest.strip_prefix('.').unwrap_or(rest)))
}
