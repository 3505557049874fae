//! The digits of floats, exact to the last place. Every function here takes a finite value.

use std::io::Write;

/// No double has more digits than this that are not zeros, before or after its point.
const MAX_DIGITS: usize = 1100;

/// `%.*f`, with its minus sign. A tie goes to the even digit.
#[inline]
pub fn fixed(value: f64, precision: usize, out: &mut Vec<u8>) {
    let Some(scaled) = scaled(value, precision) else {
        let exact = precision.min(MAX_DIGITS);
        _ = write!(out, "{value:.exact$}");
        return out.resize(out.len() + precision - exact, b'0');
    };
    if value.is_sign_negative() {
        out.push(b'-');
    }
    let mut buffer = itoa::Buffer::new();
    let digits = buffer.format(scaled).as_bytes();
    let (whole, fraction) = digits.split_at(digits.len().saturating_sub(precision));
    out.extend_from_slice(if whole.is_empty() { b"0" } else { whole });
    if precision > 0 {
        out.push(b'.');
        out.resize(out.len() + precision - fraction.len(), b'0');
        out.extend_from_slice(fraction);
    }
}

/// The magnitude times 10^`precision`, rounded, if integers are enough to work that out.
#[inline]
fn scaled(value: f64, precision: usize) -> Option<u64> {
    let (significand, exponent) = binary(value);
    let shift = u32::try_from(52 - exponent).ok().filter(|&shift| shift > 0)?.min(127);
    let product = u128::from(significand) * u128::from(10u64.checked_pow(precision as u32)?);
    let (floor, rest, half) = (product >> shift, product & ((1 << shift) - 1), 1 << (shift - 1));
    u64::try_from(floor + u128::from(rest > half || (rest == half && floor % 2 == 1))).ok()
}

/// The magnitude is `significand` × 2^(`exponent` − 52).
#[inline]
fn binary(value: f64) -> (u64, i32) {
    let fraction = value.to_bits() & ((1 << 52) - 1);
    match (value.to_bits() >> 52) as i32 & 0x7ff {
        0 => (fraction, -1022),
        biased => (fraction | 1 << 52, biased - 1023),
    }
}

/// What `%f`, `%e`, `%g` and `%a` stand for.
#[derive(Clone, Copy, PartialEq)]
pub enum Notation {
    Fixed,
    Exponential,
    General,
    Hexadecimal,
}

impl Notation {
    pub fn from_letter(letter: u8) -> Option<Self> {
        match letter.to_ascii_lowercase() {
            b'f' => Some(Self::Fixed),
            b'e' => Some(Self::Exponential),
            b'g' => Some(Self::General),
            b'a' => Some(Self::Hexadecimal),
            _ => None,
        }
    }

    /// Writes a magnitude in lower case. The alternate form always has a point, and keeps its zeros.
    #[inline]
    pub fn write(self, value: f64, precision: Option<usize>, alternate: bool, out: &mut Vec<u8>) {
        let (start, decimals) = (out.len(), precision.unwrap_or(6));
        match self {
            Self::Fixed => fixed(value, decimals, out),
            Self::Exponential => _ = exponential(value, decimals, out),
            Self::General if alternate => general(value, decimals.max(1), out),
            Self::General => {
                general(value, decimals.clamp(1, MAX_DIGITS), out);
                trim_zeros(out, start);
            }
            Self::Hexadecimal => hexadecimal(value, precision, out),
        }
        if alternate {
            force_point(out, start);
        }
    }
}

/// Returns the exponent.
fn exponential(value: f64, precision: usize, out: &mut Vec<u8>) -> i32 {
    let (start, exact) = (out.len(), precision.min(MAX_DIGITS));
    _ = write!(out, "{value:.exact$e}");
    let (digits, exponent) = split_exponent(&out[start..]);
    let end = start + digits.len();
    out.truncate(end);
    out.resize(end + precision - exact, b'0');
    put_exponent(exponent, out);
    exponent
}

fn general(value: f64, digits: usize, out: &mut Vec<u8>) {
    let start = out.len();
    let exponent = exponential(value, digits - 1, out);
    if (-4..digits as i32).contains(&exponent) {
        out.truncate(start);
        fixed(value, (digits as i32 - 1 - exponent) as usize, out);
    }
}

fn hexadecimal(value: f64, precision: Option<usize>, out: &mut Vec<u8>) {
    const NIBBLES: usize = 13;
    let (mut significand, exponent) = binary(value);
    let shortest = NIBBLES.saturating_sub(significand.trailing_zeros() as usize / 4);
    let precision = precision.unwrap_or(shortest);
    let kept = precision.min(NIBBLES);
    let dropped = 4 * (NIBBLES - kept);
    if dropped > 0 {
        significand += (1 << (dropped - 1)) - 1 + (significand >> dropped & 1);
    }
    _ = write!(out, "0x{}", significand >> 52);
    if precision > 0 {
        _ = write!(out, ".{:0kept$x}", (significand & ((1 << 52) - 1)) >> dropped);
        out.resize(out.len() + precision - kept, b'0');
    }
    _ = write!(out, "p{:+}", if value == 0.0 { 0 } else { exponent });
}

/// The fewest digits that read back as this magnitude, as {fmt} lays them out: with an exponent
/// below 0.0001, and from 10^`fixed_digits` on.
#[inline]
pub fn shortest(value: impl zmij::Float, fixed_digits: usize, out: &mut Vec<u8>) {
    let mut buffer = zmij::Buffer::new();
    let text = buffer.format_finite(value).as_bytes();
    let (mantissa, exponent) = split_exponent(text);
    let point = mantissa.iter().position(|&byte| byte == b'.').unwrap_or(mantissa.len());
    if exponent == 0 && point <= fixed_digits && !text.starts_with(b"0.0000") {
        return out.extend_from_slice(text.strip_suffix(b".0").unwrap_or(text));
    }
    let digits = || mantissa.iter().copied().filter(|&byte| byte != b'.');
    let zeros = digits().take_while(|&digit| digit == b'0').count();
    let exponent = exponent + point as i32 - zeros as i32 - 1;
    let start = out.len();
    out.extend(digits().skip(zeros));
    out.insert(start + 1, b'.');
    trim_zeros(out, start);
    put_exponent(exponent, out);
}

/// Gives the number from `start` on a point, if it has none.
pub fn force_point(out: &mut Vec<u8>, start: usize) {
    if !out[start..].contains(&b'.') {
        out.insert(mantissa_end(out, start), b'.');
    }
}

fn trim_zeros(out: &mut Vec<u8>, start: usize) {
    let end = mantissa_end(out, start);
    if let Some(point) = out[start..end].iter().position(|&byte| byte == b'.') {
        let last = out[start + point + 1..end].iter().rposition(|&digit| digit != b'0');
        out.drain(start + point + last.map_or(0, |last| last + 2)..end);
    }
}

/// A hexadecimal `e` comes only after a point, so the last letter marks the exponent.
fn mantissa_end(out: &[u8], start: usize) -> usize {
    out[start..].iter().rposition(u8::is_ascii_alphabetic).map_or(out.len(), |at| start + at)
}

#[inline]
fn split_exponent(text: &[u8]) -> (&[u8], i32) {
    let Some(at) = text.iter().rposition(|&byte| byte == b'e') else { return (text, 0) };
    let exponent = str::from_utf8(&text[at + 1..]).ok().and_then(|text| text.parse().ok());
    (&text[..at], exponent.unwrap_or(0))
}

fn put_exponent(exponent: i32, out: &mut Vec<u8>) {
    _ = write!(out, "e{exponent:+03}");
}
