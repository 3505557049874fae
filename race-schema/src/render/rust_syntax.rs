//! The syntax of Rust's `format!`. The statement macros compile this file too, so that they and the
//! readers cannot disagree on a format. It therefore uses nothing but `std`.
#![allow(dead_code, reason = "the macros need the references, and the readers the texts")]

/// The formatting traits, as a placeholder names them. Longer names come before their prefixes.
const STYLES: [&str; 11] = ["x?", "X?", "?", "x", "X", "o", "b", "e", "E", "p", ""];

/// A placeholder, and the text before it.
pub struct Placeholder {
    pub before: String,
    pub argument: Reference,
    pub fill: char,
    /// One of `<`, `^` and `>`.
    pub align: Option<char>,
    pub has_plus: bool,
    pub is_alternate: bool,
    pub pads_with_zeros: bool,
    pub width: Option<Amount>,
    pub precision: Option<Amount>,
    pub style: &'static str,
}

/// Which argument a placeholder means.
pub enum Reference {
    Next,
    Position(usize),
    Name(String),
}

/// A width or a precision.
pub enum Amount {
    Fixed(usize),
    Argument(Reference),
}

/// The placeholders, and the text after the last. `None` if `format!` would not compile it.
pub fn parse(format: &str) -> Option<(Vec<Placeholder>, String)> {
    let (mut rest, mut placeholders, mut text) = (Rest(format), Vec::new(), String::new());
    while let Some(next) = rest.next() {
        match next {
            '{' if !rest.skip("{") => {
                placeholders.push(rest.placeholder(std::mem::take(&mut text))?)
            }
            '}' if !rest.skip("}") => return None,
            _ => text.push(next),
        }
    }
    Some((placeholders, text))
}

#[derive(Clone, Copy)]
struct Rest<'a>(&'a str);

impl<'a> Rest<'a> {
    fn next(&mut self) -> Option<char> {
        let mut characters = self.0.chars();
        characters.next().inspect(|_| self.0 = characters.as_str())
    }

    fn skip(&mut self, prefix: &str) -> bool {
        self.0.strip_prefix(prefix).map(|rest| self.0 = rest).is_some()
    }

    fn take_while(&mut self, belongs: impl Fn(char) -> bool) -> &'a str {
        let end = self.0.find(|next| !belongs(next)).unwrap_or(self.0.len());
        let taken;
        (taken, self.0) = self.0.split_at(end);
        taken
    }

    /// Runs `parse`, and goes back if it finds nothing.
    fn attempt<T>(&mut self, parse: impl FnOnce(&mut Self) -> Option<T>) -> Option<T> {
        let mut ahead = *self;
        parse(&mut ahead).inspect(|_| *self = ahead)
    }

    fn number(&mut self) -> Option<usize> {
        let digits = self.take_while(|next| next.is_ascii_digit());
        (!digits.is_empty()).then(|| digits.parse().unwrap_or(usize::MAX))
    }

    fn reference(&mut self) -> Option<Reference> {
        self.number().map(Reference::Position).or_else(|| {
            let name = self.take_while(|next| {
                next == '_' || next.is_alphanumeric() || !(next.is_ascii() || next.is_whitespace())
            });
            (!name.is_empty()).then(|| Reference::Name(name.into()))
        })
    }

    fn amount(&mut self) -> Option<Amount> {
        let argument = self.attempt(|rest| rest.reference().filter(|_| rest.skip("$")));
        argument.map(Amount::Argument).or_else(|| self.number().map(Amount::Fixed))
    }

    fn align(&mut self) -> Option<char> {
        self.attempt(|rest| rest.next().filter(|next| "<^>".contains(*next)))
    }

    fn placeholder(&mut self, before: String) -> Option<Placeholder> {
        self.take_while(char::is_whitespace);
        let argument = self.reference().unwrap_or(Reference::Next);
        self.take_while(char::is_whitespace);
        let mut nothing = Rest("");
        let spec = if self.skip(":") { &mut *self } else { &mut nothing };

        let filled = spec.attempt(|rest| Some((rest.next()?, Some(rest.align()?))));
        let (fill, align) = filled.unwrap_or_else(|| (' ', spec.align()));
        let has_plus = !spec.skip("-") && spec.skip("+");
        let is_alternate = spec.skip("#");
        let pads_with_zeros = !spec.0.starts_with("0$") && spec.skip("0");
        let width = spec.amount();
        let precision = match spec.skip(".") {
            true if spec.skip("*") => Some(Amount::Argument(Reference::Next)),
            true => spec.amount(),
            false => None,
        };
        let style = STYLES.into_iter().find(|style| spec.skip(style))?;

        self.take_while(char::is_whitespace);
        self.skip("}").then_some(Placeholder {
            before,
            argument,
            fill,
            align,
            has_plus,
            is_alternate,
            pads_with_zeros,
            width,
            precision,
            style,
        })
    }
}
