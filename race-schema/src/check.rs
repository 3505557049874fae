//! What a shape must be like to be declared. A declaration may come from any log, so these limits
//! bound what it costs to parse, and to read a payload by.

use std::collections::HashSet;

use race_logfile::MAX_PAYLOAD_BYTES;

use crate::{Enumeration, Field, Layout, MAX_FIELDS, RecordShape, Shape, check_name};

/// How many records, structs, lists, arrays and optionals may lie within one another.
pub const MAX_DEPTH: usize = 16;
/// The most fields, elements and variants in one declaration, at all depths together.
pub const MAX_SHAPES: usize = 16_384;
/// The most digits after a decimal's point.
pub const MAX_SCALE: u8 = 38;

type CheckResult = Result<(), String>;

/// Checks the shapes of one declaration.
#[derive(Default)]
pub struct Checker {
    depth: usize,
    shapes: usize,
}

impl Checker {
    pub fn shape(&mut self, shape: &Shape) -> CheckResult {
        self.count(1)?;
        match shape {
            Shape::Duration(unit) | Shape::Time(unit)
                if unit.numerator == 0 || unit.denominator == 0 =>
            {
                Err("the ratio of a unit of time has a zero in it".into())
            }
            Shape::Decimal { units, .. } if units.range().is_none() => {
                Err(format!("a decimal counts its units in an integer, not in {units}"))
            }
            Shape::Decimal { scale, .. } if *scale > MAX_SCALE => {
                Err(format!("a decimal has at most {MAX_SCALE} digits after its point"))
            }
            Shape::Enum(enumeration) => self.enumeration(enumeration),
            // With values of no size, a few bytes could stand for billions.
            Shape::Array(_, 0) => Err("an array needs at least one element".into()),
            Shape::Optional(inner) | Shape::List(inner) | Shape::Array(inner, _) => {
                self.within(|checker| checker.shape(inner))
            }
            Shape::Record(record) => self.record(record),
            Shape::Struct(layout) => self.layout(layout),
            _ => Ok(()),
        }
    }

    pub fn record(&mut self, record: &RecordShape) -> CheckResult {
        if !record.name.is_empty() {
            check_name(&record.name)?;
        }
        self.fields(&record.fields, |field| match field.offset {
            0 => Ok(()),
            _ => Err("a field of a record has no offset".into()),
        })
    }

    pub fn layout(&mut self, layout: &Layout) -> CheckResult {
        let &Layout { size_bytes, ref fields, .. } = layout;
        if size_bytes as usize > MAX_PAYLOAD_BYTES {
            return Err(format!(
                "a struct has at most {MAX_PAYLOAD_BYTES} bytes, not {size_bytes}"
            ));
        }
        self.fields(fields, |field| {
            let bytes =
                field.shape.fixed_bytes().ok_or("a field of a struct needs a fixed size")?;
            match bytes.saturating_add(field.offset as usize) {
                end if end <= size_bytes as usize => Ok(()),
                end => Err(format!("it ends at byte {end} of a struct of {size_bytes} bytes")),
            }
        })?;
        // Overlaps within overlaps multiply what a payload stands for.
        if bytes_of_fields(fields) > MAX_FIELDS * size_bytes as usize {
            return Err(format!("its fields cover it more than {MAX_FIELDS} times over"));
        }
        Ok(())
    }

    fn fields(&mut self, fields: &[Field], place: impl Fn(&Field) -> CheckResult) -> CheckResult {
        if fields.is_empty() || fields.len() > MAX_FIELDS {
            return Err(format!("a struct has 1 to {MAX_FIELDS} fields, not {}", fields.len()));
        }
        distinct("fields", fields.iter().map(|field| &*field.name))?;
        self.within(|checker| {
            fields.iter().try_for_each(|field| {
                let verdict = checker.shape(&field.shape).and_then(|()| place(field));
                verdict.map_err(|why| format!("field {:?}: {why}", field.name))
            })
        })
    }

    fn enumeration(&mut self, enumeration: &Enumeration) -> CheckResult {
        let (number, variants) = (enumeration.number(), enumeration.variants());
        let range = number.range().filter(|_| number.fixed_bytes() <= Some(8));
        let range = range.ok_or_else(|| format!("an enum cannot be stored as {number}"))?;
        self.count(variants.len())?;
        distinct("variants", variants.iter().map(|variant| &*variant.name))?;
        let fits = |value: i64| *number == Shape::U64 || range.contains(&value.into());
        match variants.iter().find(|variant| !fits(variant.number)) {
            Some(it) => {
                Err(format!("variant {:?} is {}, which is no {number}", it.name, it.number))
            }
            None => Ok(()),
        }
    }

    fn count(&mut self, more: usize) -> CheckResult {
        self.shapes += more;
        if self.shapes > MAX_SHAPES {
            return Err(format!(
                "there are over {MAX_SHAPES} fields, elements and variants in all"
            ));
        }
        Ok(())
    }

    fn within(&mut self, check: impl FnOnce(&mut Self) -> CheckResult) -> CheckResult {
        if self.depth == MAX_DEPTH {
            return Err(format!("shapes are nested more than {MAX_DEPTH} deep"));
        }
        self.depth += 1;
        check(self).inspect(|()| self.depth -= 1)
    }
}

/// The bytes of the values in fields of a fixed size, as if none overlapped.
fn bytes_of_fields(fields: &[Field]) -> usize {
    fields.iter().map(|field| bytes_of_values(&field.shape)).fold(0, usize::saturating_add)
}

fn bytes_of_values(shape: &Shape) -> usize {
    match (shape, shape.fields()) {
        (_, Some(fields)) => bytes_of_fields(fields),
        (Shape::Array(element, count), _) => {
            bytes_of_values(element).saturating_mul(*count as usize)
        }
        _ => shape.fixed_bytes().unwrap_or(0),
    }
}

fn distinct<'a>(what: &str, mut names: impl Iterator<Item = &'a str>) -> CheckResult {
    let mut taken = HashSet::new();
    names.try_for_each(|name| {
        check_name(name)?;
        if taken.insert(name) { Ok(()) } else { Err(format!("two {what} are named {name:?}")) }
    })
}
