//! Turns a format and its arguments into text, as the program's own language would have.
//!
//! A format comes from a log, so it may be anything. A renderer never panics, spends time in
//! proportion to what it writes, and stops soon after it has passed the limit that it is given.

mod float;
mod fmt;
mod fmt_chrono;
mod fmt_syntax;
mod fmt_text;
#[cfg(test)]
mod hostile;
mod pad;
mod printf;
mod printf_syntax;
mod rust;
mod rust_syntax;

use std::fmt::Write;

use crate::{CallSite, Syntax, Value};
use fmt::FmtTemplate;
pub use fmt_syntax::names_in_fmt_format;
use printf::PrintfTemplate;
pub use printf_syntax::{Directive, Extent, LengthModifier};
use rust::RustTemplate;

/// A greater width or precision counts as this one.
pub const MAX_WIDTH: usize = 65_535;

/// A format, parsed once for all the statements of its site.
pub enum Template {
    Printf(PrintfTemplate),
    Fmt(FmtTemplate),
    Rust(RustTemplate),
    /// A format that makes no sense with its arguments. It is shown as it is, and they after it.
    Verbatim(Vec<u8>),
}

impl Template {
    pub fn new(site: &CallSite) -> Self {
        let CallSite { format, arguments, .. } = site;
        let parsed = match site.syntax {
            Syntax::Printf => PrintfTemplate::parse(format, arguments).map(Self::Printf),
            Syntax::Fmt => FmtTemplate::parse(format, arguments).map(Self::Fmt),
            Syntax::Rust => RustTemplate::parse(format, arguments).map(Self::Rust),
        };
        parsed.unwrap_or_else(|| Self::Verbatim(format.clone()))
    }

    /// Appends to `out`. Each value has the shape of its argument.
    pub fn render(&self, values: &[Value<'_>], out: &mut Vec<u8>, limit: usize) {
        match self {
            Self::Printf(template) => template.render(values, out, limit),
            Self::Fmt(template) => template.render(values, out, limit),
            Self::Rust(template) => template.render(values, out, limit),
            Self::Verbatim(format) => {
                out.extend_from_slice(format);
                for value in values {
                    out.push(b' ');
                    display(value, out, limit);
                }
            }
        }
    }
}

/// Appends a value as it displays, and stops within a list once the limit is passed.
fn display(value: &Value<'_>, out: &mut Vec<u8>, limit: usize) {
    struct Limited<'a>(&'a mut Vec<u8>, usize);
    impl Write for Limited<'_> {
        fn write_str(&mut self, text: &str) -> std::fmt::Result {
            self.0.extend_from_slice(text.as_bytes());
            if self.0.len() > self.1 { Err(std::fmt::Error) } else { Ok(()) }
        }
    }
    _ = write!(Limited(out, limit), "{value}");
}
