//! The values that have members, as a derived `Debug` writes them.

use std::io::Write;

use super::Pen;
use crate::{Array, Shape, Value};

const NANOSECONDS_A_SECOND: i128 = 1_000_000_000;

impl Pen<'_> {
    #[inline(never)]
    pub(super) fn compound(&mut self, value: &Value<'_>, shape: &Shape) {
        let start = self.out.len();
        match (*value, shape) {
            (Value::Null, Shape::Optional(_)) => self.put(b"None"),
            (mut value, Shape::Optional(inner)) => {
                if let (Value::Array(mut wrapper), Shape::Optional(_)) = (value, &**inner) {
                    value = wrapper.pop_first().unwrap_or(Value::Null);
                }
                self.members(["Some(", "", ")"], [("", value, &**inner)].into_iter());
            }
            (Value::Bytes(bytes), _) => self.list(Array::of_bytes(bytes)),
            (Value::Array(array), _) => self.list(array),
            (Value::Record(fields), _) => {
                if let Shape::Record(record) = shape {
                    self.put(record.name.as_bytes());
                }
                let members = fields.iter().map(|(it, value)| (&*it.name, value, &it.shape));
                self.members([" {", " ", "}"], members);
            }
            (Value::Decimal { .. }, _) => {
                _ = write!(self.out, "{value}");
                self.finish_number(start, "", true);
            }
            _ => _ = write!(self.out, "{value}"),
        }
    }

    pub(super) fn time(&mut self, nanoseconds: i128) {
        let seconds = nanoseconds.div_euclid(NANOSECONDS_A_SECOND);
        let members =
            [("tv_sec", seconds), ("tv_nsec", nanoseconds.rem_euclid(NANOSECONDS_A_SECOND))];
        let members = members.map(|(name, number)| (name, Value::I128(number), &Shape::I64));
        self.members(["SystemTime {", " ", "}"], members.into_iter());
    }

    fn list(&mut self, array: Array<'_>) {
        match array.count {
            0 => self.put(b"[]"),
            _ => self.members(["[", "", "]"], array.iter().map(|it| ("", it, array.element))),
        }
    }

    /// A struct or a list, each of whose members heeds the placeholder's flags.
    #[inline(never)]
    fn members<'v>(
        &mut self,
        [open, margin, close]: [&str; 3],
        members: impl Iterator<Item = (&'v str, Value<'v>, &'v Shape)>,
    ) {
        self.put(open.as_bytes());
        self.depth += 1;
        for (index, (name, value, shape)) in members.enumerate() {
            if self.out.len() > self.limit {
                break;
            }
            self.separate(index > 0, if index == 0 { margin } else { " " });
            if !name.is_empty() {
                _ = write!(self.out, "{name}: ");
            }
            self.member(&value, shape);
        }
        self.depth -= 1;
        self.separate(self.spec.is_alternate, margin);
        self.put(close.as_bytes());
    }

    #[inline(never)]
    fn member(&mut self, value: &Value<'_>, shape: &Shape) {
        // `{:#p}` sets a width, which is for that address alone.
        let width = self.width;
        self.value(value, shape);
        self.width = width;
    }

    /// Any comma, and then `space` or, with `#`, a new line.
    fn separate(&mut self, has_comma: bool, space: &str) {
        let comma = if has_comma { "," } else { "" };
        _ = match self.spec.is_alternate {
            true => write!(self.out, "{comma}\n{:1$}", "", 4 * self.depth),
            false => write!(self.out, "{comma}{space}"),
        };
    }
}
