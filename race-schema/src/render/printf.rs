//! Renders printf's formats, as glibc does in the C locale.

use super::float::Notation;
use super::printf_syntax::{Directive, Extent};
use super::{MAX_WIDTH, pad};
use crate::{Argument, Shape, Value};

pub struct PrintfTemplate {
    format: Vec<u8>,
    /// Each with whether its argument was formatted on the spot.
    directives: Vec<(Directive, bool)>,
}

impl PrintfTemplate {
    pub fn parse(format: &[u8], arguments: &[Argument]) -> Option<Self> {
        let mut shapes = arguments.iter().map(|argument| &argument.shape);
        let mut directives = Vec::new();
        for directive in Directive::all(format) {
            for _ in 0..directive.stars() {
                shapes.next().filter(|&shape| *shape == Shape::I32)?;
            }
            let shape = match directive.conversion {
                b'%' | b'n' => None,
                _ => Some(shapes.next().filter(|shape| suits(&directive, shape))?),
            };
            directives.push((directive, shape == Some(&Shape::Formatted)));
        }
        shapes.next().is_none().then(|| Self { format: format.to_vec(), directives })
    }

    pub fn render(&self, values: &[Value<'_>], out: &mut Vec<u8>, limit: usize) {
        let (mut values, mut done) = (values.iter(), 0);
        for (directive, is_formatted) in &self.directives {
            if out.len() > limit {
                return;
            }
            out.extend_from_slice(&self.format[done..directive.place.start]);
            done = directive.place.end;
            let conversion = Conversion::new(directive, || match values.next() {
                Some(&Value::Signed(star)) => star,
                _ => 0,
            });
            match directive.conversion {
                b'%' => out.push(b'%'),
                b'n' => {}
                _ => match values.next() {
                    Some(Value::Text(text)) if *is_formatted => out.extend_from_slice(text),
                    Some(value) => conversion.write(value, out),
                    None => return,
                },
            }
        }
        out.extend_from_slice(&self.format[done..]);
    }
}

fn suits(directive: &Directive, shape: &Shape) -> bool {
    let conversions: &[u8] = match shape {
        Shape::Formatted => return true,
        Shape::I8 | Shape::I16 | Shape::I32 | Shape::I64 => b"di",
        Shape::U8 | Shape::U16 | Shape::U32 | Shape::U64 => b"uoxXbB",
        Shape::F64 => b"fFeEgGaA",
        Shape::Char => b"c",
        Shape::Text => b"sm",
        Shape::Address => b"p",
        _ => b"",
    };
    !directive.needs_libc && conversions.contains(&directive.conversion)
}

/// A directive whose stars have their values.
struct Conversion<'a> {
    directive: &'a Directive,
    is_left: bool,
    width: usize,
    precision: Option<usize>,
}

impl<'a> Conversion<'a> {
    #[inline]
    fn new(directive: &'a Directive, mut next_star: impl FnMut() -> i64) -> Self {
        let mut resolve = |extent| match extent {
            Extent::Given(number) => i64::try_from(number).unwrap_or(i64::MAX),
            Extent::Star => next_star(),
        };
        let width = directive.width.map_or(0, &mut resolve);
        Self {
            directive,
            is_left: directive.is_left || width < 0,
            width: width.unsigned_abs().min(MAX_WIDTH as u64) as usize,
            precision: directive.precision.and_then(|extent| resolve(extent).try_into().ok()),
        }
    }

    #[inline]
    fn write(&self, value: &Value<'_>, out: &mut Vec<u8>) {
        let (start, sign) = (out.len(), self.directive.sign);
        let most = self.precision.unwrap_or(usize::MAX);
        match *value {
            Value::Signed(number) => {
                pad::sign(number < 0, sign, out);
                self.integer(number.unsigned_abs(), self.directive.conversion, start, out);
            }
            Value::Unsigned(number) => {
                let letter = self.directive.conversion;
                if self.directive.is_alternate && number != 0 && b"xXbB".contains(&letter) {
                    out.extend_from_slice(&[b'0', letter]);
                }
                self.integer(number, letter, start, out);
            }
            Value::Address(0) => out.extend_from_slice(b"(nil)"),
            Value::Address(address) => {
                pad::sign(false, sign, out);
                out.extend_from_slice(b"0x");
                self.integer(address, b'x', start, out);
            }
            Value::F64(number) => self.float(number, out),
            Value::Text(text) if self.directive.conversion == b'c' => out.extend_from_slice(text),
            Value::Text(text) => out.extend_from_slice(&text[..text.len().min(most)]),
            Value::Null if most >= "(null)".len() => out.extend_from_slice(b"(null)"),
            _ => {}
        }
        let at = if self.is_left { out.len() } else { start };
        pad::insert(out, at, b" ", self.width.saturating_sub(out.len() - start));
    }

    /// Any sign and prefix are written, from `start` on.
    #[inline]
    fn integer(&self, magnitude: u64, letter: u8, start: usize, out: &mut Vec<u8>) {
        let first = out.len();
        if magnitude != 0 || self.precision != Some(0) {
            pad::digits(magnitude.into(), letter, out);
        }
        if letter == b'o' && self.directive.is_alternate && out.get(first) != Some(&b'0') {
            out.insert(first, b'0');
        }
        match self.precision {
            Some(least) => {
                let missing = least.min(MAX_WIDTH).saturating_sub(out.len() - first);
                pad::insert(out, first, b"0", missing);
            }
            None => self.pad_with_zeros(start, first, out),
        }
    }

    fn float(&self, number: f64, out: &mut Vec<u8>) {
        let Directive { sign, conversion, is_alternate, .. } = *self.directive;
        let start = out.len();
        pad::sign(number.is_sign_negative(), sign, out);
        match Notation::from_letter(conversion).filter(|_| number.is_finite()) {
            Some(notation) => {
                let prefix = if notation == Notation::Hexadecimal { "0x" } else { "" };
                let first = out.len() + prefix.len();
                let precision = self.precision.map(|digits| digits.min(MAX_WIDTH));
                notation.write(number.abs(), precision, is_alternate, out);
                self.pad_with_zeros(start, first, out);
            }
            None => out.extend_from_slice(if number.is_nan() { b"nan" } else { b"inf" }),
        }
        if conversion.is_ascii_uppercase() {
            out[start..].make_ascii_uppercase();
        }
    }

    #[inline]
    fn pad_with_zeros(&self, start: usize, first_digit: usize, out: &mut Vec<u8>) {
        if self.directive.pads_with_zeros && !self.is_left {
            pad::insert(out, first_digit, b"0", self.width.saturating_sub(out.len() - start));
        }
    }
}
