//! The plan for a call in printf's syntax, which follows from its format.
//!
//! Its `types` tell `race_printf_` what to take from the variable arguments: `i` an int, `l` 64 bits,
//! `d` a double, `s` a string and `p` another pointer. Or they are `=` and a format, for `vsnprintf`.

use std::ffi::{CString, c_long};

use racelog::schema::{Argument, CallSite, Directive, Extent, LengthModifier, Shape};

use super::plan::{SitePlan, WordStep};
use super::{RACE_MAX_ARGUMENTS, names};
use crate::guard::CallResult;

pub fn plan(mut site: CallSite, source: &[u8]) -> CallResult<&'static SitePlan> {
    let directives: Vec<_> = Directive::all(&site.format).collect();
    let parameters: Vec<_> = directives.iter().flat_map(parameters).collect();
    if parameters.len() > RACE_MAX_ARGUMENTS || directives.iter().any(|it| it.needs_libc) {
        let types = [&b"="[..], &disarmed(&site.format, &directives)].concat();
        site.format = "%s".into();
        site.arguments = vec![Argument { name: "text".into(), shape: Shape::Formatted }];
        return SitePlan::intern(site, vec![WordStep::Slice], c_string(types));
    }

    let types: Vec<_> = parameters.iter().filter_map(|parameter| parameter.passed_as).collect();
    let mut names = names::in_source(source, types.len()).into_iter();
    for Parameter { passed_as, shape, .. } in &parameters {
        let name = passed_as.map_or(Some("errno".into()), |_| names.next()).unwrap_or_default();
        site.arguments.extend(shape.clone().map(|shape| Argument { name, shape }));
    }
    SitePlan::intern(
        site,
        parameters.iter().map(|parameter| parameter.step).collect(),
        c_string(types),
    )
}

fn c_string(bytes: Vec<u8>) -> CString {
    CString::new(bytes).expect("a C string has no NUL inside")
}

/// What a directive takes from the call, and what it records.
#[derive(Clone)]
struct Parameter {
    passed_as: Option<u8>,
    shape: Option<Shape>,
    step: WordStep,
}

impl Parameter {
    fn fixed(passed_as: u8, shape: Shape) -> Self {
        let step = WordStep::Low(shape.fixed_bytes().expect("the shape has a size") as u8);
        Self { passed_as: Some(passed_as), shape: Some(shape), step }
    }

    fn integer(length: LengthModifier, [byte, short, int, wide]: [Shape; 4]) -> Self {
        match length {
            LengthModifier::Char => Self::fixed(b'i', byte),
            LengthModifier::Short => Self::fixed(b'i', short),
            LengthModifier::Int => Self::fixed(b'i', int),
            LengthModifier::Long if size_of::<c_long>() == 4 => Self::fixed(b'i', int),
            LengthModifier::Long | LengthModifier::LongLong => Self::fixed(b'l', wide),
        }
    }

    fn string(precision: Option<Extent>) -> Self {
        let step = match precision {
            None => WordStep::CString,
            Some(Extent::Given(most)) => WordStep::Prefix(most.try_into().unwrap_or(u32::MAX)),
            Some(Extent::Star) => WordStep::StarPrefix,
        };
        Self { passed_as: Some(b's'), shape: Some(Shape::Text), step }
    }
}

fn parameters(directive: &Directive) -> impl Iterator<Item = Parameter> {
    use Shape::*;
    let own = match directive.conversion {
        b'%' => None,
        b'd' | b'i' => Some(Parameter::integer(directive.length, [I8, I16, I32, I64])),
        b'u' | b'o' | b'x' | b'X' | b'b' | b'B' => {
            Some(Parameter::integer(directive.length, [U8, U16, U32, U64]))
        }
        b'c' | b'C' => Some(Parameter::fixed(b'i', Char)),
        b's' | b'S' => Some(Parameter::string(directive.precision)),
        b'p' => Some(Parameter::fixed(b'p', Address)),
        b'm' => Some(Parameter { passed_as: None, shape: Some(Text), step: WordStep::Errno }),
        b'n' => Some(Parameter { passed_as: Some(b'p'), shape: None, step: WordStep::Low(0) }),
        _ => Some(Parameter::fixed(b'd', F64)),
    };
    std::iter::repeat_n(Parameter::fixed(b'i', I32), directive.stars()).chain(own)
}

/// The format for `vsnprintf`, in which nothing can write: `%n` becomes `%.0s`, which takes the same
/// pointer and does not follow it. From the first directive that is not understood, all is text.
fn disarmed(format: &[u8], directives: &[Directive]) -> Vec<u8> {
    let (mut safe, mut done) = (Vec::new(), 0);
    for directive in directives.iter().take_while(|it| it.conversion != b'n' || it.stars() == 0) {
        if directive.conversion == b'n' {
            safe.extend([&format[done..directive.position.end], b".0s"].concat());
        } else {
            safe.extend(&format[done..directive.place.end]);
        }
        done = directive.place.end;
    }
    for &byte in &format[done..] {
        safe.extend(std::iter::repeat_n(byte, if byte == b'%' { 2 } else { 1 }));
    }
    safe
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_spelling_of_percent_n_reaches_vsnprintf() {
        for (format, expected) in [
            ("%ls%n %hhn.", "%ls%.0s %.0s."),
            ("%2$lln%1$d", "%2$.0s%1$d"),
            ("%%n %-08.3n", "%%n %.0s"),
            ("%Lf %*n %d", "%Lf %%*n %%d"),
            ("%Lf %w32n %n %", "%Lf %%w32n %%n %%"),
        ] {
            let directives: Vec<_> = Directive::all(format.as_bytes()).collect();
            assert_eq!(disarmed(format.as_bytes(), &directives), expected.as_bytes());
        }
    }
}
