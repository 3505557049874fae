//! A declaration as it is stored in a log. This encoding is permanent; docs/format.md describes it.
//!
//! ```text
//! declaration  encoding u8 | name length u8 | name | details | [1 | the key's shape u8] | (later additions)
//! packet       link type u32 | snap length u32
//! flat struct  size u32 | byte order u8 | field count u16 | fields
//! field        length of the rest u16 | shape u8 | offset u32 | count u32 | name length u8 | name | (later additions)
//! statement    level u8 | syntax u8 | flags u8 | line u32 | category | file | function | format | count u8 | arguments
//! argument     name length u8 | name | shape
//! ```

use crate::shape_wire::{Parsed, ShapeParser, Unreadable};
use crate::shape_wire::{put_layout, put_record, put_shape, put_struct};
use crate::{
    Argument, CallSite, Declaration, Encoding, Field, KeyShape, Level, Shape, Site, Syntax,
};
use crate::{Error, ErrorKind, Result};

const BYTES: u8 = 0;
const TEXT: u8 = 1;
const JSON: u8 = 2;
const PACKET: u8 = 3;
const MESSAGE: u8 = 4;
/// A struct of numbers and arrays of them, which every release can read.
const FLAT_STRUCT: u8 = 5;
const STATEMENT: u8 = 6;
/// Any other struct, or a record.
const SHAPED: u8 = 7;

/// After the details, it says that the shape of the keys follows.
const KEY: u8 = 1;

impl Declaration {
    /// The declaration as it is stored in a log.
    pub fn encode(&self) -> Vec<u8> {
        let code = match &self.encoding {
            Encoding::Bytes => BYTES,
            Encoding::Text => TEXT,
            Encoding::Json => JSON,
            Encoding::Packet { .. } => PACKET,
            Encoding::Message => MESSAGE,
            Encoding::Struct(layout) if layout.fields.iter().all(is_flat) => FLAT_STRUCT,
            Encoding::Statement(_) => STATEMENT,
            Encoding::Struct(_) | Encoding::Record(_) => SHAPED,
        };
        let mut out = vec![code];
        put_name(&mut out, &self.name);
        match &self.encoding {
            Encoding::Packet { link_type, snap_bytes } => {
                out.extend(link_type.to_le_bytes());
                out.extend(snap_bytes.to_le_bytes());
            }
            Encoding::Struct(layout) if code == FLAT_STRUCT => {
                put_layout(&mut out, layout, put_flat)
            }
            Encoding::Struct(layout) => put_struct(&mut out, layout),
            Encoding::Record(record) => put_record(&mut out, record),
            Encoding::Statement(site) => put_site(&mut out, site),
            Encoding::Bytes | Encoding::Text | Encoding::Json | Encoding::Message => {}
        }
        out.extend(self.key.into_iter().flat_map(|key| [KEY, key.shape().code()]));
        out
    }

    /// The reverse of [`encode`](Self::encode). What only a later release understands reads as [`Encoding::Bytes`].
    pub fn decode(bytes: &[u8]) -> Result<Self> {
        let damaged =
            |why: &str| Error::new(ErrorKind::Damaged, format!("a declaration is damaged: {why}"));
        let (broken, mut parser) = ("it cannot be parsed", ShapeParser::new(bytes));
        let head = parser.input.u8().zip(parser.input.name());
        let (code, name) = head.ok_or_else(|| damaged(broken))?;
        let (encoding, key) = match (encoding(code, &mut parser), parser.input.0) {
            (Ok(encoding), &[KEY, key, ..]) => (encoding, Shape::from_code(key)),
            (Ok(encoding), _) => (encoding, None),
            (Err(Unreadable::Newer), _) => (Encoding::Bytes, None),
            (Err(Unreadable::Broken), _) => return Err(damaged(broken)),
            (Err(Unreadable::PastLimits), _) => return Err(damaged("it is too deep or too large")),
        };
        let declaration = Self::new(name, encoding).map_err(|error| damaged(&error.to_string()))?;
        Ok(declaration.with_key(key.as_ref().and_then(KeyShape::of)))
    }
}

/// A field's shape without its array, and the array's count or zero.
fn unrolled(field: &Field) -> (&Shape, u32) {
    match &field.shape {
        Shape::Array(element, count) => (element, *count),
        single => (single, 0),
    }
}

fn is_flat(field: &Field) -> bool {
    unrolled(field).0.code() <= Shape::Char.code()
}

// The casts below lose nothing: `Declaration::new` and `Site::new` have bounded every length.

pub(crate) fn put_name(out: &mut Vec<u8>, name: &str) {
    out.push(name.len() as u8);
    out.extend(name.as_bytes());
}

fn put_flat(out: &mut Vec<u8>, field: &Field) {
    let (shape, count) = unrolled(field);
    let mut rest = vec![shape.code()];
    rest.extend([field.offset, count].map(u32::to_le_bytes).as_flattened());
    put_name(&mut rest, &field.name);
    out.extend((rest.len() as u16).to_le_bytes());
    out.extend(rest);
}

pub(crate) fn put_site(out: &mut Vec<u8>, site: &CallSite) {
    out.extend([site.level.0, site.syntax as u8, site.is_limited.into()]);
    out.extend(site.line.to_le_bytes());
    for text in [&site.category, &site.file, &site.function, &site.format] {
        out.extend((text.len() as u16).to_le_bytes());
        out.extend(text);
    }
    out.push(site.arguments.len() as u8);
    for Argument { name, shape } in &site.arguments {
        put_name(out, name);
        put_shape(out, shape);
    }
}

fn encoding(code: u8, parser: &mut ShapeParser<'_>) -> Parsed<Encoding> {
    Ok(match code {
        BYTES => Encoding::Bytes,
        TEXT => Encoding::Text,
        JSON => Encoding::Json,
        PACKET => Encoding::Packet {
            link_type: parser.take(Input::u32)?,
            snap_bytes: parser.take(Input::u32)?,
        },
        MESSAGE => Encoding::Message,
        FLAT_STRUCT => Encoding::Struct(parser.layout(flat_field)?),
        STATEMENT => Encoding::Statement(site(parser)?),
        SHAPED => Encoding::of(parser.shape(0)?).ok_or(Unreadable::Newer)?,
        _ => return Err(Unreadable::Newer),
    })
}

fn flat_field(outer: &mut ShapeParser<'_>) -> Parsed<Field> {
    let length = outer.take(Input::u16)?;
    let mut parser = ShapeParser::new(outer.take(|input| input.bytes(length))?);
    let (shape, offset, count) =
        (parser.plain()?, parser.take(Input::u32)?, parser.take(Input::u32)?);
    Ok(Field::new(parser.name()?, shape.times((count > 0).then_some(count))).at(offset))
}

fn site(parser: &mut ShapeParser<'_>) -> Parsed<Site> {
    let [level, syntax, flags] = parser.take(Input::array)?;
    let (Some(syntax), 0 | 1) = (Syntax::from_code(syntax), flags) else {
        return Err(Unreadable::Newer);
    };
    let mut site = CallSite {
        level: Level(level),
        syntax,
        is_limited: flags == 1,
        line: parser.take(Input::u32)?,
        category: parser.take(Input::text)?,
        file: parser.take(Input::text)?,
        function: parser.take(Input::text)?,
        format: parser.take(Input::text)?,
        arguments: Vec::new(),
    };
    for _ in 0..parser.take(Input::u8)? {
        site.arguments.push(Argument { name: parser.name()?, shape: parser.shape(0)? });
    }
    Site::new(site).map_err(|_| Unreadable::Broken)
}

/// Bytes not yet parsed. Each method gives `None` if they are too few, or a name is not UTF-8.
pub(crate) struct Input<'a>(pub &'a [u8]);

impl<'a> Input<'a> {
    #[inline]
    pub fn bytes(&mut self, count: impl Into<usize>) -> Option<&'a [u8]> {
        self.0.split_off(..count.into())
    }

    #[inline]
    pub fn array<const N: usize>(&mut self) -> Option<[u8; N]> {
        self.bytes(N)?.try_into().ok()
    }

    #[inline]
    pub fn u8(&mut self) -> Option<u8> {
        self.array().map(u8::from_le_bytes)
    }

    #[inline]
    pub fn u16(&mut self) -> Option<u16> {
        self.array().map(u16::from_le_bytes)
    }

    #[inline]
    pub fn u32(&mut self) -> Option<u32> {
        self.array().map(u32::from_le_bytes)
    }

    #[inline]
    pub fn u64(&mut self) -> Option<u64> {
        self.array().map(u64::from_le_bytes)
    }

    fn text(&mut self) -> Option<Vec<u8>> {
        let length = self.u16()?;
        self.bytes(length).map(Vec::from)
    }

    pub fn name(&mut self) -> Option<&'a str> {
        let length = self.u8()?;
        str::from_utf8(self.bytes(length)?).ok()
    }
}
