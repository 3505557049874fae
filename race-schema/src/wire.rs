//! A declaration as it is stored in a log. This encoding is permanent; docs/types.md describes it.
//!
//! ```text
//! declaration  encoding u8 | name length u8 | name | details | (later additions)
//! packet       link type u32 | snap length u32
//! struct       size u32 | byte order u8 | field count u16 | fields
//! field        length of the rest u16 | kind u8 | offset u32 | count u32 | name length u8 | name | (later additions)
//! statement    level u8 | syntax u8 | flags u8 | line u32 | category | file | function | format | count u8 | arguments
//! argument     name length u8 | name | shape u8 | for a duration or a time: the count's shape u8, numerator u64, denominator u64
//! ```

use crate::{Argument, CallSite, CountKind, Level, Shape, Site, Syntax, TickUnit};
use crate::{ByteOrder, Declaration, Encoding, Field, FieldKind, Layout};
use crate::{Error, ErrorKind, Result};

const BYTES: u8 = 0;
const TEXT: u8 = 1;
const JSON: u8 = 2;
const PACKET: u8 = 3;
const MESSAGE: u8 = 4;
const STRUCT: u8 = 5;
const STATEMENT: u8 = 6;

const LITTLE_ENDIAN: u8 = 0;
const BIG_ENDIAN: u8 = 1;

impl Declaration {
    /// The declaration as it is stored in a log.
    pub fn encode(&self) -> Vec<u8> {
        let mut out = vec![match self.encoding {
            Encoding::Bytes => BYTES,
            Encoding::Text => TEXT,
            Encoding::Json => JSON,
            Encoding::Packet { .. } => PACKET,
            Encoding::Message => MESSAGE,
            Encoding::Struct(_) => STRUCT,
            Encoding::Statement(_) => STATEMENT,
        }];
        put_name(&mut out, &self.name);
        match &self.encoding {
            Encoding::Packet { link_type, snap_bytes } => {
                out.extend(link_type.to_le_bytes());
                out.extend(snap_bytes.to_le_bytes());
            }
            Encoding::Struct(layout) => put_layout(&mut out, layout),
            Encoding::Statement(site) => put_site(&mut out, site),
            Encoding::Bytes | Encoding::Text | Encoding::Json | Encoding::Message => {}
        }
        out
    }

    /// The reverse of [`encode`](Self::encode). What only a later release understands reads as [`Encoding::Bytes`].
    pub fn decode(bytes: &[u8]) -> Result<Self> {
        let damaged =
            |why| Error::new(ErrorKind::Damaged, format!("a declaration is damaged: {why}"));
        let (name, encoding) =
            Input(bytes).declaration().ok_or_else(|| damaged("it cannot be parsed".into()))?;
        Self::new(name, encoding).map_err(|error| damaged(error.to_string()))
    }
}

// The casts below lose nothing: `Declaration::new` and `Site::new` have bounded every length.

fn put_name(out: &mut Vec<u8>, name: &str) {
    out.push(name.len() as u8);
    out.extend(name.as_bytes());
}

fn put_layout(out: &mut Vec<u8>, layout: &Layout) {
    out.extend(layout.size_bytes.to_le_bytes());
    out.push(match layout.byte_order {
        ByteOrder::Little => LITTLE_ENDIAN,
        ByteOrder::Big => BIG_ENDIAN,
    });
    out.extend((layout.fields.len() as u16).to_le_bytes());
    for field in &layout.fields {
        let mut rest = vec![field.kind as u8];
        rest.extend(field.offset.to_le_bytes());
        rest.extend(field.count.unwrap_or(0).to_le_bytes());
        put_name(&mut rest, &field.name);
        out.extend((rest.len() as u16).to_le_bytes());
        out.extend(rest);
    }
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
        out.push(shape.code());
        if let Shape::Duration(unit) | Shape::Time(unit) = shape {
            out.push(unit.count.shape().code());
            out.extend([unit.numerator, unit.denominator].map(u64::to_le_bytes).as_flattened());
        }
    }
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

    fn name(&mut self) -> Option<&'a str> {
        let length = self.u8()?;
        str::from_utf8(self.bytes(length)?).ok()
    }

    fn declaration(mut self) -> Option<(&'a str, Encoding)> {
        let (code, name) = (self.u8()?, self.name()?);
        let encoding = match code {
            TEXT => Encoding::Text,
            JSON => Encoding::Json,
            PACKET => Encoding::Packet { link_type: self.u32()?, snap_bytes: self.u32()? },
            MESSAGE => Encoding::Message,
            STRUCT => self.layout()?,
            STATEMENT => self.site()?,
            _ => Encoding::Bytes,
        };
        Some((name, encoding))
    }

    fn layout(mut self) -> Option<Encoding> {
        let size_bytes = self.u32()?;
        let byte_order = match self.u8()? {
            LITTLE_ENDIAN => ByteOrder::Little,
            BIG_ENDIAN => ByteOrder::Big,
            _ => return Some(Encoding::Bytes),
        };
        let mut fields = Vec::new();
        for _ in 0..self.u16()? {
            let length = self.u16()?;
            let mut field = Input(self.bytes(length)?);
            let Some(kind) = FieldKind::from_code(field.u8()?) else {
                return Some(Encoding::Bytes);
            };
            let (offset, count, name) = (field.u32()?, field.u32()?, field.name()?);
            fields.push(Field {
                name: name.into(),
                kind,
                offset,
                count: (count > 0).then_some(count),
            });
        }
        Some(Encoding::Struct(Layout { size_bytes, byte_order, fields }))
    }

    fn site(mut self) -> Option<Encoding> {
        let (level, syntax, flags) = (Level(self.u8()?), Syntax::from_code(self.u8()?), self.u8()?);
        let (Some(syntax), 0 | 1) = (syntax, flags) else { return Some(Encoding::Bytes) };
        let mut site = CallSite {
            level,
            syntax,
            is_limited: flags == 1,
            line: self.u32()?,
            category: self.text()?,
            file: self.text()?,
            function: self.text()?,
            format: self.text()?,
            arguments: Vec::new(),
        };
        for _ in 0..self.u8()? {
            let name = self.name()?.into();
            let shape = match self.u8()? {
                Shape::DURATION_CODE => self.unit()?.map(Shape::Duration),
                Shape::TIME_CODE => self.unit()?.map(Shape::Time),
                code => Shape::from_code(code),
            };
            let Some(shape) = shape else { return Some(Encoding::Bytes) };
            site.arguments.push(Argument { name, shape });
        }
        Site::new(site).ok().map(Encoding::Statement)
    }

    /// The inner `None` is a count that only a later release knows.
    fn unit(&mut self) -> Option<Option<TickUnit>> {
        let (count, numerator, denominator) = (self.u8()?, self.u64()?, self.u64()?);
        Some(CountKind::from_code(count).map(|count| TickUnit { count, numerator, denominator }))
    }
}
