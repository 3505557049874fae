//! Renders the formats of Rust's `format!`.
//!
//! A `Formatter` cannot be given its flags at run time. So `std` writes each bare value, and signs
//! and padding are added here.

mod nested;

use std::fmt::{Debug, Display, LowerExp, UpperExp};
use std::io::Write;
use std::time::Duration;

use super::rust_syntax::{self, Amount, Placeholder};
use super::{MAX_WIDTH, float};
use crate::{Argument, Shape, Value};

pub struct RustTemplate {
    /// Each with the shape of its value.
    placeholders: Vec<(Placeholder, Shape)>,
    end: String,
}

impl RustTemplate {
    pub fn parse(format: &[u8], arguments: &[Argument]) -> Option<Self> {
        let (parsed, end) = rust_syntax::parse(str::from_utf8(format).ok()?)?;
        let mut shapes = arguments.iter().map(|argument| &argument.shape);
        let mut placeholders = Vec::new();
        for placeholder in parsed {
            for amount in [&placeholder.width, &placeholder.precision] {
                if matches!(amount, Some(Amount::Argument(_))) && shapes.next()? != &Shape::U64 {
                    return None;
                }
            }
            placeholders.push((placeholder, shapes.next()?.clone()));
        }
        shapes.next().is_none().then_some(Self { placeholders, end })
    }

    pub fn render(&self, values: &[Value<'_>], out: &mut Vec<u8>, limit: usize) {
        let mut values = values.iter();
        for (spec, shape) in &self.placeholders {
            out.extend_from_slice(spec.before.as_bytes());
            let mut resolve = |amount: &Option<Amount>| match amount.as_ref()? {
                Amount::Fixed(fixed) => Some(MAX_WIDTH.min(*fixed)),
                Amount::Argument(_) => match values.next()? {
                    Value::Unsigned(given) => Some(*given.min(&(MAX_WIDTH as u64)) as usize),
                    _ => None,
                },
            };
            let (width, precision) = (resolve(&spec.width), resolve(&spec.precision));
            match values.next() {
                Some(value) if out.len() <= limit => {
                    Pen { spec, width, precision, out, limit, depth: 0 }.value(value, shape);
                }
                _ => return,
            }
        }
        out.extend_from_slice(self.end.as_bytes());
    }
}

/// Writes values as one placeholder asks.
struct Pen<'a> {
    spec: &'a Placeholder,
    width: Option<usize>,
    precision: Option<usize>,
    out: &'a mut Vec<u8>,
    limit: usize,
    /// How many lists, records and options are open.
    depth: usize,
}

impl Pen<'_> {
    #[inline(always)]
    fn value(&mut self, value: &Value<'_>, shape: &Shape) {
        let is_debug = || self.spec.style.ends_with('?');
        let size_bytes = || shape.fixed_bytes().unwrap_or(16);
        match *value {
            _ if matches!(shape, Shape::Optional(_)) => self.compound(value, shape),
            Value::Text(text) if matches!(shape, Shape::Formatted) => self.put(text),
            Value::Text(text) if is_debug() => self.debug(String::from_utf8_lossy(text)),
            Value::Text(text) => self.text(text),
            Value::Char(character) if is_debug() => self.debug(character),
            Value::Char(character) => self.text(character.encode_utf8(&mut [0; 4]).as_bytes()),
            Value::Bool(truth) => self.text(if truth { b"true" } else { b"false" }),
            Value::Signed(number) => self.integer(number, number as u128, size_bytes),
            Value::Unsigned(number) => self.integer(number, number.into(), size_bytes),
            Value::I128(number) => self.integer(number, number as u128, size_bytes),
            Value::U128(number) => self.integer(number, number, size_bytes),
            Value::F32(number) => self.float(number, number.is_nan()),
            Value::F64(number) if self.usual_float(number) => {}
            Value::F64(number) => self.float(number, number.is_nan()),
            Value::Address(address) => self.address(address),
            Value::Duration(ticks) => self.duration(ticks.nanoseconds()),
            Value::Time(ticks) => self.time(ticks.nanoseconds()),
            _ => self.compound(value, shape),
        }
    }

    #[inline]
    fn put(&mut self, bytes: &[u8]) {
        self.out.extend_from_slice(bytes);
    }

    /// Strings and characters in quotes heed no width.
    fn debug(&mut self, value: impl Debug) {
        _ = write!(self.out, "{value:?}");
    }

    #[inline]
    fn text(&mut self, text: &[u8]) {
        let end = self.precision.and_then(|most| character_starts(text).nth(most));
        let start = self.out.len();
        self.put(&text[..end.unwrap_or(text.len())]);
        self.pad(start, '<');
    }

    /// `bits` is the number's two's complement, of which `size_bytes` count.
    #[inline]
    fn integer<N>(&mut self, number: N, bits: u128, size_bytes: impl Fn() -> usize)
    where
        N: itoa::Integer + LowerExp + UpperExp,
    {
        let start = self.out.len();
        let bits = || bits & u128::MAX >> (128 - 8 * size_bytes());
        let (prefix, _) = match self.spec.style {
            "" | "?" | "p" => {
                ("", self.out.write_all(itoa::Buffer::new().format(number).as_bytes()))
            }
            "x" | "x?" => ("0x", write!(self.out, "{:x}", bits())),
            "X" | "X?" => ("0x", write!(self.out, "{:X}", bits())),
            "o" => ("0o", write!(self.out, "{:o}", bits())),
            "b" => ("0b", write!(self.out, "{:b}", bits())),
            _ => ("", self.exponential(number)),
        };
        self.finish_number(start, if self.spec.is_alternate { prefix } else { "" }, true);
    }

    fn exponential(&mut self, number: impl LowerExp + UpperExp) -> std::io::Result<()> {
        // `std` counts the digits, which are one more, in 16 bits.
        match (self.spec.style, self.precision.map(|digits| digits.min(MAX_WIDTH - 1))) {
            ("e", None) => write!(self.out, "{number:e}"),
            ("e", Some(digits)) => write!(self.out, "{number:.digits$e}"),
            (_, None) => write!(self.out, "{number:E}"),
            (_, Some(digits)) => write!(self.out, "{number:.digits$E}"),
        }
    }

    /// The usual floats, several times faster than `std`. Returns false for the others.
    #[inline]
    fn usual_float(&mut self, number: f64) -> bool {
        let (mut buffer, start) = (zmij::Buffer::new(), self.out.len());
        match self.precision {
            _ if !self.spec.style.is_empty() || !number.is_finite() => return false,
            Some(precision) => float::fixed(number, precision, self.out),
            None => match buffer.format_finite(number).as_bytes() {
                // Up to 15 digits, only one is the shortest that reads back as the number.
                digits if digits.len() > 16 || digits.contains(&b'e') => return false,
                digits => self.put(digits.strip_suffix(b".0").unwrap_or(digits)),
            },
        }
        self.finish_number(start, "", true);
        true
    }

    fn float(&mut self, number: impl Display + Debug + LowerExp + UpperExp, is_nan: bool) {
        let start = self.out.len();
        _ = match (self.spec.style, self.precision) {
            ("e" | "E", _) => self.exponential(number),
            (_, Some(digits)) => write!(self.out, "{number:.digits$}"),
            ("", None) => write!(self.out, "{number}"),
            (_, None) => write!(self.out, "{number:?}"),
        };
        self.finish_number(start, "", !is_nan);
    }

    fn address(&mut self, address: u64) {
        const FULL_WIDTH: usize = "0x".len() + 16;
        let (start, is_full) = (self.out.len(), self.spec.is_alternate);
        _ = write!(self.out, "{address:x}");
        self.width = self.width.or(is_full.then_some(FULL_WIDTH));
        self.dress_number(start, "0x", true, is_full || self.spec.pads_with_zeros);
    }

    fn duration(&mut self, nanoseconds: i128) {
        let start = self.out.len();
        let most = Duration::MAX.as_nanos();
        let duration = Duration::from_nanos_u128(nanoseconds.unsigned_abs().min(most));
        let plus = if self.spec.has_plus { "+" } else { "" };
        let sign = if nanoseconds < 0 { "-" } else { plus };
        _ = match self.precision {
            Some(digits) => write!(self.out, "{sign}{duration:.digits$?}"),
            None => write!(self.out, "{sign}{duration:?}"),
        };
        self.pad(start, '<');
    }

    #[inline]
    fn finish_number(&mut self, start: usize, prefix: &str, has_sign: bool) {
        if self.spec.has_plus || self.width.is_some() || !prefix.is_empty() {
            self.dress_number(start, prefix, has_sign, self.spec.pads_with_zeros);
        }
    }

    /// Gives the digits from `start` on their sign, prefix and padding.
    fn dress_number(&mut self, start: usize, prefix: &str, has_sign: bool, with_zeros: bool) {
        let is_negative = self.out.get(start) == Some(&b'-');
        let plus = if self.spec.has_plus && has_sign && !is_negative { "+" } else { "" };
        let length = self.out.len() - start + plus.len() + prefix.len();
        let zeros = self.width.filter(|_| with_zeros).unwrap_or(0).saturating_sub(length);
        let digits = start + usize::from(is_negative);
        let head = plus.bytes().chain(prefix.bytes()).chain(std::iter::repeat_n(b'0', zeros));
        self.out.splice(digits..digits, head);
        self.pad(start, '>');
    }

    /// Pads all from `start` on to the width.
    #[inline]
    fn pad(&mut self, start: usize, usual_align: char) {
        let Some(width) = self.width else { return };
        let missing = width - character_starts(&self.out[start..]).take(width).count();
        let before = match self.spec.align.unwrap_or(usual_align) {
            '<' => 0,
            '^' => missing / 2,
            _ => missing,
        };
        let mut fill = [0; 4];
        let fill = self.spec.fill.encode_utf8(&mut fill).as_bytes();
        (0..missing).for_each(|_| self.put(fill));
        self.out[start..].rotate_right(before * fill.len());
    }
}

fn character_starts(text: &[u8]) -> impl Iterator<Item = usize> {
    (0..text.len()).filter(|&at| text[at] & 0xC0 != 0x80)
}
