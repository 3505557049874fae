//! What printf and {fmt} share: the digits of integers, and room around a field.

use std::io::Write;

/// Writes a magnitude in the radix that a conversion's letter stands for, or else in decimal.
#[inline]
pub fn digits(magnitude: u128, letter: u8, out: &mut Vec<u8>) {
    match (letter, u64::try_from(magnitude)) {
        (b'x', _) => _ = write!(out, "{magnitude:x}"),
        (b'X', _) => _ = write!(out, "{magnitude:X}"),
        (b'o', _) => _ = write!(out, "{magnitude:o}"),
        (b'b' | b'B', _) => _ = write!(out, "{magnitude:b}"),
        (_, Ok(small)) => out.extend_from_slice(itoa::Buffer::new().format(small).as_bytes()),
        (_, Err(_)) => out.extend_from_slice(itoa::Buffer::new().format(magnitude).as_bytes()),
    }
}

/// Writes a minus, or else what a format wants before other numbers.
#[inline]
pub fn sign(is_negative: bool, otherwise: Option<u8>, out: &mut Vec<u8>) {
    if let Some(sign) = if is_negative { Some(b'-') } else { otherwise } {
        out.push(sign);
    }
}

/// Puts `count` copies of `fill` in at `at`.
#[inline]
pub fn insert(out: &mut Vec<u8>, at: usize, fill: &[u8], count: usize) {
    if count > 0 {
        let (end, added) = (out.len(), fill.len() * count);
        out.resize(end + added, 0);
        out.copy_within(at..end, at + added);
        let places = out[at..at + added].iter_mut();
        places.zip(fill.iter().cycle()).for_each(|(place, byte)| *place = *byte);
    }
}

/// The rest of a format that is being parsed.
pub struct Unparsed<'a>(pub &'a [u8]);

impl<'a> Unparsed<'a> {
    pub fn take_if(&mut self, is_wanted: impl FnOnce(u8) -> bool) -> Option<u8> {
        self.0.first().filter(|&&next| is_wanted(next))?;
        self.0.split_off_first().copied()
    }

    pub fn take(&mut self, wanted: u8) -> bool {
        self.take_if(|next| next == wanted).is_some()
    }

    pub fn take_while(&mut self, is_wanted: impl Fn(u8) -> bool) -> &'a [u8] {
        let taken;
        (taken, self.0) = self.0.split_at(self.0.iter().take_while(|&&b| is_wanted(b)).count());
        taken
    }

    pub fn number(&mut self) -> Option<usize> {
        let digits = self.take_while(|next| next.is_ascii_digit());
        let shift_in = |number: usize, digit: &u8| {
            number.saturating_mul(10).saturating_add((digit - b'0').into())
        };
        (!digits.is_empty()).then(|| digits.iter().fold(0, shift_in))
    }
}
