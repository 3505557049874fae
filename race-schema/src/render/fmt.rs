//! Renders the formats of C++'s {fmt}, as its version 12 does.

use std::io::Write;

use super::float::{self, Notation};
use super::fmt_syntax::{FmtExtent, FmtFormat, FmtSpec, Replacement};
use super::{MAX_WIDTH, fmt_chrono, fmt_text, pad};
use crate::{Argument, Shape, Value};

pub struct FmtTemplate {
    replacements: Vec<Replacement>,
    end: Vec<u8>,
}

impl FmtTemplate {
    pub fn parse(format: &[u8], arguments: &[Argument]) -> Option<Self> {
        let FmtFormat { replacements, end, .. } = FmtFormat::parse(format, arguments)?;
        Some(Self { replacements, end })
    }

    pub fn render(&self, values: &[Value<'_>], out: &mut Vec<u8>, limit: usize) {
        let resolve = |extent| match extent {
            FmtExtent::Given(number) => Some(number),
            FmtExtent::Argument(index) => match *values.get(index)? {
                Value::Signed(number) => number.try_into().ok(),
                Value::Unsigned(number) => number.try_into().ok(),
                Value::I128(number) => number.try_into().ok(),
                Value::U128(number) => number.try_into().ok(),
                _ => None,
            },
        };
        for Replacement { before, argument, shape, spec } in &self.replacements {
            out.extend_from_slice(before);
            let Some(value) = values.get(*argument).filter(|_| out.len() <= limit) else { return };
            let width = spec.width.and_then(resolve).map_or(0, |width| width.min(MAX_WIDTH));
            let precision = spec.precision.and_then(resolve);
            FieldWriter { spec, width, precision, start: out.len(), out, limit }
                .value(value, shape);
        }
        out.extend_from_slice(&self.end);
    }
}

/// Writes one replacement field, from `start` on.
struct FieldWriter<'a> {
    spec: &'a FmtSpec,
    width: usize,
    precision: Option<usize>,
    start: usize,
    out: &'a mut Vec<u8>,
    limit: usize,
}

impl FieldWriter<'_> {
    #[inline(always)]
    fn value(&mut self, value: &Value<'_>, shape: &Option<Shape>) {
        let letter = self.spec.letter;
        match *value {
            Value::Signed(number) => self.integer(number < 0, number.unsigned_abs().into()),
            Value::Unsigned(number) => self.integer(false, number.into()),
            Value::I128(number) => self.integer(number < 0, number.unsigned_abs()),
            Value::U128(number) => self.integer(false, number),
            Value::F64(number) => self.float(number, |out| float::shortest(number.abs(), 16, out)),
            Value::F32(number) => {
                self.float(number.into(), |out| float::shortest(number.abs(), 7, out));
            }
            Value::Bool(truth) if !matches!(letter, 0 | b's') => self.integer(false, truth.into()),
            Value::Bool(truth) => self.text(if truth { b"true" } else { b"false" }),
            Value::Text(&[byte]) if matches!(shape, Some(Shape::Char)) => self.character(byte),
            Value::Text(text) => self.text(text),
            Value::Null if shape.is_some() => self.text(b"(null)"),
            Value::Address(address) => {
                _ = write!(self.out, "{address:#x}");
                self.pad(b'>');
            }
            Value::Bytes(bytes) => {
                let digits = if letter == b'X' { b"0123456789ABCDEF" } else { b"0123456789abcdef" };
                let nibbles = bytes.iter().flat_map(|byte| [byte >> 4, byte & 15]);
                self.out.extend(nibbles.map(|nibble| digits[usize::from(nibble)]));
                self.pad(b'<');
            }
            Value::Duration(ticks) => {
                fmt_chrono::duration(ticks, self.out);
                self.pad(b'<');
            }
            Value::Time(ticks) => {
                fmt_chrono::time(ticks, self.out);
                self.pad(b'<');
            }
            _ => {
                super::display(value, self.out, self.limit);
                self.pad(if matches!(value, Value::Decimal { .. }) { b'>' } else { b'<' });
            }
        }
    }

    #[inline]
    fn text(&mut self, text: &[u8]) {
        match (self.spec.letter, self.precision) {
            (b'?', most) => fmt_text::quote(text, b'"', most.unwrap_or(usize::MAX), self.out),
            (_, Some(most)) => self.out.extend_from_slice(fmt_text::cut(text, most)),
            (_, None) => self.out.extend_from_slice(text),
        }
        self.pad(b'<');
    }

    fn character(&mut self, byte: u8) {
        match self.spec.letter {
            0 | b'c' => self.out.push(byte),
            b'?' => fmt_text::quote(&[byte], b'\'', usize::MAX, self.out),
            _ => return self.integer(false, byte.into()),
        }
        self.pad_with(&self.spec.fill, 1, b'<');
    }

    #[inline]
    fn integer(&mut self, is_negative: bool, magnitude: u128) {
        let FmtSpec { letter, sign, is_alternate, .. } = *self.spec;
        if letter == b'c' {
            return self.character(magnitude as u8);
        }
        pad::sign(is_negative, sign, self.out);
        match letter {
            b'x' | b'X' | b'b' | b'B' if is_alternate => self.out.extend([b'0', letter]),
            b'o' if is_alternate && magnitude != 0 => self.out.push(b'0'),
            _ => {}
        }
        let first = self.out.len();
        pad::digits(magnitude, letter, self.out);
        self.pad_number(first);
    }

    #[inline]
    fn float(&mut self, number: f64, shortest: impl FnOnce(&mut Vec<u8>)) {
        let FmtSpec { letter, sign, is_alternate, ref fill, .. } = *self.spec;
        pad::sign(number.is_sign_negative(), sign, self.out);
        let first = self.out.len();
        let precision = self.precision.map(|digits| digits.min(MAX_WIDTH));
        match Notation::from_letter(letter).or(precision.map(|_| Notation::General)) {
            _ if number.is_nan() => self.out.extend_from_slice(b"nan"),
            _ if number.is_infinite() => self.out.extend_from_slice(b"inf"),
            Some(Notation::Hexadecimal) if number == 0.0 => {
                // {fmt} gives zero the exponent of the subnormal numbers.
                Notation::Hexadecimal.write(0.0, precision, is_alternate, self.out);
                self.out.splice(self.out.len() - "+0".len().., *b"-1022");
            }
            Some(Notation::Hexadecimal) => {
                // It also rounds a tie up, so the last bit is set where it is not shown.
                let has_hidden_bits = precision.is_some_and(|digits| digits < 13);
                let nudged = f64::from_bits(number.abs().to_bits() | u64::from(has_hidden_bits));
                Notation::Hexadecimal.write(nudged, precision, is_alternate, self.out);
            }
            Some(notation) => notation.write(number.abs(), precision, is_alternate, self.out),
            None => {
                shortest(self.out);
                if is_alternate {
                    float::force_point(self.out, first);
                }
            }
        }
        if letter.is_ascii_uppercase() {
            self.out[first..].make_ascii_uppercase();
        }
        if number.is_finite() {
            self.pad_number(first);
        } else {
            let fill: &[u8] = if fill[..] == *b"0" { b" " } else { fill };
            self.pad_with(fill, self.out.len() - self.start, b'<');
        }
    }

    #[inline]
    fn pad_number(&mut self, first_digit: usize) {
        if self.spec.align == Some(b'0') {
            let missing = self.width.saturating_sub(self.out.len() - self.start);
            pad::insert(self.out, first_digit, b"0", missing);
        } else {
            self.pad(b'>');
        }
    }

    #[inline]
    fn pad(&mut self, usual_align: u8) {
        if self.width > 0 {
            let columns = fmt_text::columns(&self.out[self.start..], self.width);
            self.pad_with(&self.spec.fill, columns, usual_align);
        }
    }

    fn pad_with(&mut self, fill: &[u8], columns: usize, usual_align: u8) {
        let fill = if fill.is_empty() { b" " } else { fill };
        let missing = self.width.saturating_sub(columns);
        let before = match self.spec.align.unwrap_or(usual_align) {
            b'<' => 0,
            b'^' => missing / 2,
            _ => missing,
        };
        pad::insert(self.out, self.start, fill, before);
        pad::insert(self.out, self.out.len(), fill, missing - before);
    }
}
