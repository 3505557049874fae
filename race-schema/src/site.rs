//! A call site: all that the statements from one place in a program have in common.

use std::collections::HashSet;
use std::hash::{Hash, Hasher};
use std::sync::{Arc, OnceLock};
use std::{fmt, ops::Deref};

use race_logfile::{Error, ErrorKind, Result};

use crate::render::Template;
use crate::{Declaration, Encoding, Level, Shape, check_name};

/// The name in the declaration of every call site.
pub const STATEMENT_NAME: &str = "statement";
/// The most arguments of a statement.
pub const MAX_ARGUMENTS: usize = 255;
/// The longest format, category, file name or function name of a call site.
pub const MAX_SITE_TEXT_BYTES: usize = 65_535;

/// What a program says of a call site. Its texts are bytes, since C sources need not be UTF-8.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "json", derive(serde::Serialize, serde::Deserialize))]
pub struct CallSite {
    /// How grave its statements are.
    pub level: Level,
    /// The part of the program that it belongs to. It may be empty.
    #[cfg_attr(feature = "json", serde(with = "crate::json::text_or_bytes"))]
    pub category: Vec<u8>,
    /// The source file.
    #[cfg_attr(feature = "json", serde(with = "crate::json::text_or_bytes"))]
    pub file: Vec<u8>,
    /// The line in that file.
    pub line: u32,
    /// The function.
    #[cfg_attr(feature = "json", serde(with = "crate::json::text_or_bytes"))]
    pub function: Vec<u8>,
    /// The language of the format.
    pub syntax: Syntax,
    /// The format, as it stands in the source.
    #[cfg_attr(feature = "json", serde(with = "crate::json::text_or_bytes"))]
    pub format: Vec<u8>,
    /// The arguments, in the order in which a statement holds them.
    pub arguments: Vec<Argument>,
    /// Whether it leaves statements out, so that each one holds how many went before it.
    pub is_limited: bool,
}

/// The language of a format. The numbers are part of the log's format.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(
    feature = "json",
    derive(serde::Serialize, serde::Deserialize),
    serde(rename_all = "lowercase")
)]
#[repr(u8)]
pub enum Syntax {
    /// That of C's `printf`.
    Printf = 1,
    /// That of C++'s {fmt}.
    Fmt = 2,
    /// That of Rust's `format!`. Each placeholder has arguments of its own, in the order of the
    /// format: its width and its precision if they vary, then its value.
    Rust = 3,
}

impl Syntax {
    /// The syntax that has this number.
    pub fn from_code(code: u8) -> Option<Self> {
        [Self::Printf, Self::Fmt, Self::Rust].into_iter().find(|syntax| *syntax as u8 == code)
    }
}

/// One argument of a call site.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "json", derive(serde::Serialize, serde::Deserialize))]
pub struct Argument {
    /// Its name, which may be empty.
    pub name: String,
    /// Its shape.
    pub shape: Shape,
}

/// A [`CallSite`] that has been checked. Clones are cheap.
#[derive(Clone)]
#[cfg_attr(
    feature = "json",
    derive(serde::Serialize, serde::Deserialize),
    serde(try_from = "CallSite", into = "CallSite")
)]
pub struct Site(Arc<Checked>);

struct Checked {
    described: CallSite,
    id: u64,
    // Only readers need these, and only for the sites that they show.
    template: OnceLock<Template>,
    field_names: OnceLock<Vec<String>>,
}

impl Site {
    /// Checks the limits. A format that does not fit its arguments is no error: readers then print
    /// the format as it is, and the values after it.
    pub fn new(described: CallSite) -> Result<Self> {
        described.check().map_err(|why| {
            let file = &described.file[..described.file.len().min(crate::MAX_NAME_BYTES)];
            let place = format!("{}:{}", file.escape_ascii(), described.line);
            Error::new(ErrorKind::InvalidArgument, format!("the statement at {place}: {why}"))
        })?;
        let mut stored = Vec::new();
        crate::wire::put_site(&mut stored, &described);
        let (id, template, field_names) =
            (xxhash_rust::xxh3::xxh3_64(&stored), OnceLock::new(), OnceLock::new());
        Ok(Self(Arc::new(Checked { described, id, template, field_names })))
    }

    /// A hash of all that describes it, which is the same in every run and every log.
    pub fn id(&self) -> u64 {
        self.0.id
    }

    /// The declaration of its statements.
    pub fn declaration(&self) -> Declaration {
        Declaration::unchecked(STATEMENT_NAME.into(), Encoding::Statement(self.clone()))
    }

    /// Whether the format fits the arguments.
    pub fn is_renderable(&self) -> bool {
        !matches!(self.template(), Template::Verbatim(_))
    }

    pub(crate) fn template(&self) -> &Template {
        self.0.template.get_or_init(|| Template::new(self))
    }

    /// A distinct name for each argument. One without a name of its own is `arg0`, `arg1` and so
    /// on, by its position.
    pub fn field_names(&self) -> &[String] {
        self.0.field_names.get_or_init(|| {
            let mut taken = HashSet::from([String::new()]);
            let name = |(position, argument): (usize, &Argument)| {
                let by_position = (0..).map(|more| format!("arg{position}{}", "_".repeat(more)));
                let mut names = std::iter::once(argument.name.clone()).chain(by_position);
                names.find(|name| taken.insert(name.clone())).expect("the names do not end")
            };
            self.arguments.iter().enumerate().map(name).collect()
        })
    }
}

impl CallSite {
    /// A site whose statements are formatted whole on the spot.
    pub fn of_text(level: Level, category: &[u8], file: &[u8], line: u32) -> Self {
        Self {
            level,
            category: category.into(),
            file: file.into(),
            line,
            function: Vec::new(),
            syntax: Syntax::Rust,
            format: "{message}".into(),
            arguments: vec![Argument { name: "message".into(), shape: Shape::Formatted }],
            is_limited: false,
        }
    }

    fn check(&self) -> Result<(), String> {
        let Self { category, file, function, format, arguments, .. } = self;
        let texts =
            [("category", category), ("file", file), ("function", function), ("format", format)];
        if let Some((name, _)) = texts.iter().find(|(_, text)| text.len() > MAX_SITE_TEXT_BYTES) {
            return Err(format!("its {name} is longer than {MAX_SITE_TEXT_BYTES} bytes"));
        }
        if arguments.len() > MAX_ARGUMENTS {
            return Err(format!("it has over {MAX_ARGUMENTS} arguments"));
        }
        let mut checker = crate::Checker::default();
        arguments.iter().try_for_each(|Argument { name, shape }| {
            checker.shape(shape)?;
            if name.is_empty() { Ok(()) } else { check_name(name) }
        })
    }
}

impl Declaration {
    /// The call site that it declares, if it is of one.
    pub fn site(&self) -> Option<&Site> {
        match &self.encoding {
            Encoding::Statement(site) => Some(site),
            _ => None,
        }
    }
}

impl Deref for Site {
    type Target = CallSite;

    #[inline]
    fn deref(&self) -> &CallSite {
        &self.0.described
    }
}

impl TryFrom<CallSite> for Site {
    type Error = Error;

    fn try_from(described: CallSite) -> Result<Self> {
        Self::new(described)
    }
}

impl From<Site> for CallSite {
    fn from(site: Site) -> Self {
        site.0.described.clone()
    }
}

impl PartialEq for Site {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0) || **self == **other
    }
}

impl Eq for Site {}

impl Hash for Site {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.id().hash(state);
    }
}

impl fmt::Debug for Site {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.described.fmt(f)
    }
}
