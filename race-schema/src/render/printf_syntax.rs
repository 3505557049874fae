//! The syntax of printf's formats, for those who record a call and those who render it.

use std::ops::Range;

use super::pad::Unparsed;

/// One `%` of a format, and what belongs to it.
#[derive(Clone, Debug)]
pub struct Directive {
    /// Where it stands in the format.
    pub place: Range<usize>,
    /// The `1$` that names its argument, or nothing.
    pub position: Range<usize>,
    /// The flag `-`.
    pub is_left: bool,
    /// The flag `+`, or else the space.
    pub sign: Option<u8>,
    /// The flag `#`.
    pub is_alternate: bool,
    /// The flag `0`.
    pub pads_with_zeros: bool,
    /// Its width.
    pub width: Option<Extent>,
    /// Its precision.
    pub precision: Option<Extent>,
    /// Its length modifier.
    pub length: LengthModifier,
    /// Its last letter, or `%`.
    pub conversion: u8,
    /// Whether only the program's own C library can say what it prints: it depends on the locale,
    /// takes wide characters or a `long double`, or names its arguments by position.
    pub needs_libc: bool,
}

/// A directive's width or precision.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Extent {
    /// A number in the format.
    Given(usize),
    /// An `int` before the argument.
    Star,
}

/// The size of the integer that a directive takes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum LengthModifier {
    /// `hh`
    Char,
    /// `h`
    Short,
    /// There is none.
    Int,
    /// `l`, `z` or `t`
    Long,
    /// `ll`, `L`, `q` or `j`
    LongLong,
}

impl Directive {
    /// The directives of a format, up to the first that C does not know. Nobody can tell which
    /// arguments that one takes, so all from there on is text.
    pub fn all(format: &[u8]) -> impl Iterator<Item = Self> {
        let mut rest = Unparsed(format);
        std::iter::from_fn(move || {
            rest.take_while(|next| next != b'%');
            Self::parse(&mut rest, format.len())
        })
        .fuse()
    }

    /// How many `int`s come before its argument.
    pub fn stars(&self) -> usize {
        [self.width, self.precision].iter().filter(|extent| **extent == Some(Extent::Star)).count()
    }

    fn parse(rest: &mut Unparsed<'_>, format_bytes: usize) -> Option<Self> {
        let at = |rest: &Unparsed<'_>| format_bytes - rest.0.len();
        let start = at(rest);
        rest.take(b'%').then_some(())?;
        let mut needs_libc = skip_position(rest);
        let position = start + 1..at(rest);

        let flags = rest.take_while(|next| b"-+ #0'I".contains(&next));
        let has = |flag| flags.contains(&flag);
        let mut extent = |rest: &mut Unparsed<'_>| {
            let star = rest.take(b'*').then_some(Extent::Star);
            needs_libc |= star.is_some() && skip_position(rest);
            star.or_else(|| rest.number().map(Extent::Given))
        };
        let width = extent(rest);
        let precision = rest.take(b'.').then(|| extent(rest).unwrap_or(Extent::Given(0)));

        let length = match rest.take_if(|next| b"hlLqjzZt".contains(&next)) {
            None => LengthModifier::Int,
            Some(b'h') if rest.take(b'h') => LengthModifier::Char,
            Some(b'h') => LengthModifier::Short,
            Some(b'l') if rest.take(b'l') => LengthModifier::LongLong,
            Some(b'L' | b'q' | b'j') => LengthModifier::LongLong,
            Some(_) => LengthModifier::Long,
        };
        let conversion = rest.take_if(|next| b"diuoxXbBfFeEgGaAcspnmCS%".contains(&next))?;
        needs_libc |= has(b'\'') || has(b'I');
        needs_libc |= match conversion.to_ascii_lowercase() {
            b'f' | b'e' | b'g' | b'a' => length == LengthModifier::LongLong,
            b'c' | b's' => length != LengthModifier::Int || conversion.is_ascii_uppercase(),
            b'm' => has(b'#'),
            _ => false,
        };
        Some(Self {
            place: start..at(rest),
            position,
            is_left: has(b'-'),
            sign: [b'+', b' '].into_iter().find(|&flag| has(flag)),
            is_alternate: has(b'#'),
            pads_with_zeros: has(b'0'),
            width,
            precision,
            length,
            conversion,
            needs_libc,
        })
    }
}

fn skip_position(rest: &mut Unparsed<'_>) -> bool {
    let mut ahead = Unparsed(rest.0);
    let is_there = ahead.number().is_some_and(|position| position > 0) && ahead.take(b'$');
    if is_there {
        *rest = ahead;
    }
    is_there
}
