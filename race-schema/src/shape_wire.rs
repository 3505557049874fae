//! A shape as it is stored in a declaration. This encoding is permanent; docs/format.md describes it.

use crate::wire::{Input, put_name};
use crate::{ByteOrder, CountKind, Enumeration, Field, Layout, MAX_DEPTH, MAX_SHAPES};
use crate::{RecordShape, Shape, TickUnit, Variant};

// The codes of the shapes that have details. The others come before them.
const DURATION: u8 = 20;
const TIME: u8 = 21;
const ENUM: u8 = 22;
const DECIMAL: u8 = 23;
const OPTIONAL: u8 = 24;
const LIST: u8 = 25;
const ARRAY: u8 = 26;
const RECORD: u8 = 27;
const STRUCT: u8 = 28;

impl Shape {
    /// Its number in the log's format.
    pub fn code(&self) -> u8 {
        match self {
            Self::Duration(_) => DURATION,
            Self::Time(_) => TIME,
            Self::Enum(_) => ENUM,
            Self::Decimal { .. } => DECIMAL,
            Self::Optional(_) => OPTIONAL,
            Self::List(_) => LIST,
            Self::Array(..) => ARRAY,
            Self::Record(_) => RECORD,
            Self::Struct(_) => STRUCT,
            plain => 1 + PLAIN.iter().take_while(|each| *each != plain).count() as u8,
        }
    }

    /// The shape that has this number, if it needs no details.
    pub fn from_code(code: u8) -> Option<Self> {
        PLAIN.get(usize::from(code).checked_sub(1)?).cloned()
    }
}

/// The shapes without details, in the order of their codes, which begin at 1.
static PLAIN: [Shape; 19] = {
    use Shape::*;
    [
        Bool, I8, I16, I32, I64, U8, U16, U32, U64, F32, F64, Char, I128, U128, CodePoint, Text,
        Bytes, Formatted, Address,
    ]
};

// The casts below lose nothing: the checks of a declaration have bounded every length.

pub fn put_shape(out: &mut Vec<u8>, shape: &Shape) {
    match shape {
        Shape::Record(record) => return put_record(out, record),
        Shape::Struct(layout) => return put_struct(out, layout),
        _ => out.push(shape.code()),
    }
    match shape {
        Shape::Duration(unit) | Shape::Time(unit) => {
            out.push(unit.count.shape().code());
            out.extend([unit.numerator, unit.denominator].map(u64::to_le_bytes).as_flattened());
        }
        Shape::Enum(enumeration) => {
            out.push(enumeration.number().code());
            put_each(out, enumeration.variants(), |out, variant| {
                put_name(out, &variant.name);
                out.extend(variant.number.to_le_bytes());
            });
        }
        Shape::Decimal { units, scale } => out.extend([units.code(), *scale]),
        Shape::Optional(inner) | Shape::List(inner) => put_shape(out, inner),
        Shape::Array(element, count) => {
            out.extend(count.to_le_bytes());
            put_shape(out, element);
        }
        _ => {}
    }
}

pub fn put_record(out: &mut Vec<u8>, record: &RecordShape) {
    out.push(RECORD);
    put_name(out, &record.name);
    put_each(out, &record.fields, |out, field| {
        put_name(out, &field.name);
        put_shape(out, &field.shape);
    });
}

pub fn put_struct(out: &mut Vec<u8>, layout: &Layout) {
    out.push(STRUCT);
    put_layout(out, layout, |out, field| {
        put_name(out, &field.name);
        out.extend(field.offset.to_le_bytes());
        put_shape(out, &field.shape);
    });
}

pub fn put_layout(out: &mut Vec<u8>, layout: &Layout, put_field: impl Fn(&mut Vec<u8>, &Field)) {
    out.extend(layout.size_bytes.to_le_bytes());
    out.push((layout.byte_order == ByteOrder::Big).into());
    put_each(out, &layout.fields, put_field);
}

fn put_each<T>(out: &mut Vec<u8>, items: &[T], put: impl Fn(&mut Vec<u8>, &T)) {
    out.extend((items.len() as u16).to_le_bytes());
    items.iter().for_each(|item| put(out, item));
}

/// Why a declaration cannot be parsed.
pub enum Unreadable {
    /// It is cut short, or has a name that is not UTF-8.
    Broken,
    /// It is past [`MAX_DEPTH`] or [`MAX_SHAPES`].
    PastLimits,
    /// It has a code that only a later release knows.
    Newer,
}

pub type Parsed<T> = Result<T, Unreadable>;

/// Parses the shapes of one declaration, and gives up as soon as they are past a limit.
pub struct ShapeParser<'a> {
    pub input: Input<'a>,
    shapes: usize,
}

impl<'a> ShapeParser<'a> {
    pub fn new(bytes: &'a [u8]) -> Self {
        Self { input: Input(bytes), shapes: 0 }
    }

    pub fn take<T>(&mut self, take: impl FnOnce(&mut Input<'a>) -> Option<T>) -> Parsed<T> {
        take(&mut self.input).ok_or(Unreadable::Broken)
    }

    /// `depth` is the number of shapes around it.
    pub fn shape(&mut self, depth: usize) -> Parsed<Shape> {
        if depth > MAX_DEPTH {
            return Err(Unreadable::PastLimits);
        }
        let inner = |parser: &mut Self| parser.shape(depth + 1);
        Ok(match self.take(Input::u8)? {
            DURATION => Shape::Duration(self.unit()?),
            TIME => Shape::Time(self.unit()?),
            ENUM => {
                let number = self.plain()?;
                let variants = self.each(|parser| {
                    let (name, number) = (parser.name()?, parser.take(Input::u64)?.cast_signed());
                    Ok(Variant { name, number })
                })?;
                Shape::Enum(Enumeration::new(number, variants).into())
            }
            DECIMAL => Shape::Decimal { units: self.plain()?.into(), scale: self.take(Input::u8)? },
            OPTIONAL => Shape::Optional(inner(self)?.into()),
            LIST => Shape::List(inner(self)?.into()),
            ARRAY => {
                let count = self.take(Input::u32)?;
                Shape::Array(inner(self)?.into(), count)
            }
            RECORD => {
                let name = self.name()?;
                let fields = self.each(|parser| Ok(Field::new(parser.name()?, inner(parser)?)))?;
                Shape::Record(RecordShape { name, fields }.into())
            }
            STRUCT => Shape::Struct(Box::new(self.layout(|parser| {
                let (name, offset) = (parser.name()?, parser.take(Input::u32)?);
                Ok(Field::new(name, inner(parser)?).at(offset))
            })?)),
            code => Shape::from_code(code).ok_or(Unreadable::Newer)?,
        })
    }

    pub fn layout(&mut self, field: impl Fn(&mut Self) -> Parsed<Field>) -> Parsed<Layout> {
        let size_bytes = self.take(Input::u32)?;
        let byte_order = match self.take(Input::u8)? {
            0 => ByteOrder::Little,
            1 => ByteOrder::Big,
            _ => return Err(Unreadable::Newer),
        };
        Ok(Layout { size_bytes, byte_order, fields: self.each(field)? })
    }

    pub fn name(&mut self) -> Parsed<String> {
        self.take(Input::name).map(String::from)
    }

    pub fn plain(&mut self) -> Parsed<Shape> {
        Shape::from_code(self.take(Input::u8)?).ok_or(Unreadable::Newer)
    }

    fn unit(&mut self) -> Parsed<TickUnit> {
        let count = CountKind::from_code(self.take(Input::u8)?).ok_or(Unreadable::Newer)?;
        Ok(TickUnit {
            count,
            numerator: self.take(Input::u64)?,
            denominator: self.take(Input::u64)?,
        })
    }

    fn each<T>(&mut self, item: impl Fn(&mut Self) -> Parsed<T>) -> Parsed<Vec<T>> {
        let count = self.take(Input::u16)?;
        self.shapes += usize::from(count);
        if self.shapes > MAX_SHAPES {
            return Err(Unreadable::PastLimits);
        }
        (0..count).map(|_| item(self)).collect()
    }
}
