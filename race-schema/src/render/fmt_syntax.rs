//! The syntax of {fmt}'s formats. include/race/format_check.hpp has checked those of C++ programs.

use smallvec::SmallVec;

use super::pad::Unparsed;
use crate::{Argument, Shape};

/// A format, taken apart.
pub struct FmtFormat<'a> {
    pub replacements: Vec<Replacement>,
    /// The text after the last.
    pub end: Vec<u8>,
    /// What the format calls its first arguments. A name may be empty.
    pub names: Vec<&'a [u8]>,
    arguments: &'a [Argument],
    rest: Unparsed<'a>,
}

/// A replacement field, and the text before it.
pub struct Replacement {
    pub before: Vec<u8>,
    pub argument: usize,
    /// That of the argument, unless it has details, which a copy for each field would multiply.
    pub shape: Option<Shape>,
    pub spec: FmtSpec,
}

/// `[[fill]align][sign][#][0][width][.precision][type]`
#[derive(Default)]
pub struct FmtSpec {
    /// One character, or none for a space.
    pub fill: SmallVec<[u8; 4]>,
    /// One of `<`, `^` and `>`; or `0`, for zeros after any sign.
    pub align: Option<u8>,
    pub sign: Option<u8>,
    pub is_alternate: bool,
    pub width: Option<FmtExtent>,
    pub precision: Option<FmtExtent>,
    /// Zero if there is none.
    pub letter: u8,
}

/// A width or a precision.
#[derive(Clone, Copy)]
pub enum FmtExtent {
    Given(usize),
    Argument(usize),
}

/// What a format in {fmt}'s syntax calls its first arguments. A name may be empty.
///
/// A name stands for the next argument when it first appears, as `{}` does.
pub fn names_in_fmt_format(format: &[u8], arguments: &[Argument]) -> Vec<String> {
    let names = FmtFormat::parse(format, arguments).map_or(Vec::new(), |parsed| parsed.names);
    names.into_iter().map(|name| String::from_utf8_lossy(name).into()).collect()
}

impl<'a> FmtFormat<'a> {
    pub fn parse(format: &'a [u8], arguments: &'a [Argument]) -> Option<Self> {
        let (replacements, end, names) = Default::default();
        let mut parsed = Self { replacements, end, names, arguments, rest: Unparsed(format) };
        while let Some(next) = parsed.rest.take_if(|_| true) {
            match next {
                b'{' if !parsed.rest.take(b'{') => parsed.replacement()?,
                b'}' if !parsed.rest.take(b'}') => return None,
                _ => parsed.end.push(next),
            }
        }
        Some(parsed)
    }

    fn replacement(&mut self) -> Option<()> {
        let argument = self.reference()?;
        let shape = Shape::from_code(self.arguments[argument].shape.code());
        let mut spec = FmtSpec::default();
        match self.rest.take(b':') {
            true if shape == Some(Shape::Formatted) => {
                _ = self.rest.take_while(|next| next != b'}')
            }
            true => spec = self.spec()?,
            false => {}
        }
        let before = std::mem::take(&mut self.end);
        self.replacements.push(Replacement { before, argument, shape, spec });
        self.rest.take(b'}').then_some(())
    }

    fn reference(&mut self) -> Option<usize> {
        let argument = self.rest.number().unwrap_or_else(|| {
            let name = self.rest.take_while(|next| next.is_ascii_alphanumeric() || next == b'_');
            let known = self.names.iter().position(|known| !name.is_empty() && *known == name);
            known.unwrap_or_else(|| {
                self.names.push(name);
                self.names.len() - 1
            })
        });
        (argument < self.arguments.len()).then_some(argument)
    }

    fn spec(&mut self) -> Option<FmtSpec> {
        let is_align = |byte: u8| b"<^>".contains(&byte);
        let lead = *self.rest.0.first()?;
        let fill_bytes = (lead.leading_ones() as usize).clamp(1, 4);
        let mut spec = FmtSpec::default();
        if lead != b'}' && self.rest.0.get(fill_bytes).copied().is_some_and(is_align) {
            spec.fill = self.rest.0.split_off(..fill_bytes)?.into();
        }
        spec.align = self.rest.take_if(is_align);
        spec.sign = self.rest.take_if(|next| b"+- ".contains(&next)).filter(|&sign| sign != b'-');
        spec.is_alternate = self.rest.take(b'#');
        if self.rest.take(b'0') && spec.align.is_none() {
            (spec.align, spec.fill) = (Some(b'0'), b"0"[..].into());
        }
        spec.width = self.extent()?;
        if self.rest.take(b'.') {
            spec.precision = Some(self.extent()??);
        }
        spec.letter = self.rest.take_if(|next| b"dxXobBceEfFgGaAsp?".contains(&next)).unwrap_or(0);
        Some(spec)
    }

    /// `None` is a mistake, and `Some(None)` says that there is none.
    fn extent(&mut self) -> Option<Option<FmtExtent>> {
        if !self.rest.take(b'{') {
            return Some(self.rest.number().map(FmtExtent::Given));
        }
        let argument = self.reference()?;
        self.rest.take(b'}').then_some(Some(FmtExtent::Argument(argument)))
    }
}
