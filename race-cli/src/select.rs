//! The options that choose entries, which several commands share.

use std::cell::OnceCell;
use std::collections::BTreeSet;
use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::str::FromStr;

use anyhow::{Result, bail, ensure};
use clap::Args;
use racelog::schema::{Declaration, Encoding, STATEMENT_NAME};
use racelog::{Entry, Filter, Log, Offset, Query, Type};

use crate::report::Usage;
use crate::sought_key::SoughtKey;
use crate::time::{self, Period};

/// A type as the user gives it.
#[derive(Clone, PartialEq)]
pub enum TypeArg {
    Number(Type),
    Name(String),
}

impl FromStr for TypeArg {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        if text.is_empty() || !text.bytes().all(|byte| byte.is_ascii_digit()) {
            return Ok(Self::Name(Declaration::new(text, Encoding::Bytes)?.name().into()));
        }
        Ok(Self::Number(user_type(text.parse().unwrap_or(u64::MAX))?))
    }
}

pub fn user_type(number: u64) -> Result<Type> {
    match number.try_into().map(Type) {
        Ok(kind) if !kind.is_reserved() => Ok(kind),
        _ => bail!("a type's number is at most {}", i32::MAX),
    }
}

/// The numbers that the types have in this log.
pub fn resolve_types(log: &Log, types: &[TypeArg]) -> Result<Vec<Type>> {
    let any_name = types.iter().any(|wanted| matches!(wanted, TypeArg::Name(_)));
    let declarations = if any_name { log.declarations()? } else { Vec::new() };
    let mut numbers = Vec::new();
    for wanted in types {
        match wanted {
            TypeArg::Number(kind) => numbers.push(*kind),
            TypeArg::Name(name) => {
                // A program that is followed may not have made one yet.
                numbers.extend((name == STATEMENT_NAME).then_some(Type::STATEMENT));
                let found = numbers.len();
                numbers.extend(
                    declarations
                        .iter()
                        .filter(|(_, each)| each.name() == name)
                        .map(|(kind, _)| *kind),
                );
                if numbers.len() == found && name != STATEMENT_NAME {
                    let names: BTreeSet<_> =
                        declarations.iter().map(|(_, each)| each.name()).collect();
                    let known = if names.is_empty() {
                        "none".into()
                    } else {
                        Vec::from_iter(names).join(", ")
                    };
                    bail!("no type is named {name:?}; the log declares {known}");
                }
            }
        }
    }
    numbers.dedup();
    Ok(numbers)
}

/// Which entries, by type and key.
#[derive(Args)]
#[command(next_help_heading = "Filters")]
pub struct FilterArgs {
    /// Only this type, by number or name; may be repeated
    #[arg(long = "type", value_name = "TYPE")]
    types: Vec<TypeArg>,

    /// Only entries with this key, which is a number for a type that declares so
    #[arg(long, allow_negative_numbers = true)]
    key: Option<OsString>,

    #[arg(skip)]
    sought: OnceCell<SoughtKey>,
}

impl FilterArgs {
    /// It lets all keys through if the one that is wanted has several spellings. [`wants`](Self::wants) then chooses.
    pub fn filter(&self, log: &Log) -> Result<Filter> {
        let types = resolve_types(log, &self.types)?;
        let mut key: Option<Vec<u8>> = self.key.as_ref().map(|key| key.as_bytes().into());
        if let Some(text) = &key
            && let Some(sought) =
                SoughtKey::new(text, log, &types, |kind, it| self.includes(kind, it))?
        {
            key = self.sought.get_or_init(|| sought).only_spelling();
        }
        Ok(Filter { types, key })
    }

    /// Has a filter choose the key itself, as it must to count entries, or to say what a copy holds.
    pub fn make_exact(&self, log: &Log, filter: &mut Filter) -> Result<()> {
        if let (Some(sought), None) = (self.sought.get(), &filter.key) {
            filter.key = Some(sought.spelling_in(log, &filter.types)?);
        }
        Ok(())
    }

    /// Whether an entry that passed the filter is wanted: its number may have had another name in another run.
    pub fn wants(&self, entry: &Entry<'_>) -> bool {
        self.wants_type(entry) && self.sought.get().is_none_or(|sought| sought.matches(entry))
    }

    fn wants_type(&self, entry: &Entry<'_>) -> bool {
        self.types.is_empty()
            || self.types.iter().any(|wanted| match wanted {
                TypeArg::Number(kind) => *kind == entry.kind(),
                TypeArg::Name(name) => {
                    entry.declaration().is_none_or(|declaration| declaration.name() == name)
                }
            })
    }

    /// Whether entries of a declared type can be among the chosen.
    pub fn includes(&self, kind: Type, declaration: &Declaration) -> bool {
        self.types.is_empty()
            || self.types.contains(&TypeArg::Number(kind))
            || self.types.contains(&TypeArg::Name(declaration.name().into()))
    }
}

/// Which entries, by type, key, time and place.
#[derive(Args)]
#[command(next_help_heading = "Filters")]
pub struct WindowArgs {
    #[command(flatten)]
    pub which: FilterArgs,

    /// Only entries stamped at this time or later
    #[arg(long, value_name = "TIME", value_parser = time::parse_argument, allow_hyphen_values = true)]
    since: Option<Period>,

    /// Only entries stamped at this time or earlier
    #[arg(long, value_name = "TIME", value_parser = time::parse_argument, allow_hyphen_values = true)]
    until: Option<Period>,

    /// Start at this offset, such as 3:4096
    #[arg(long, value_name = "OFFSET")]
    from: Option<Offset>,

    /// Only the last N of the entries that match
    #[arg(long, value_name = "N")]
    tail: Option<u64>,

    /// Begin with the state as it was just before the first entry
    #[arg(long)]
    pub with_state: bool,
}

impl WindowArgs {
    pub fn query(&self, log: &Log) -> Result<Query> {
        let Self { since, until, from, tail, .. } = *self;
        let since = since.map(|since| since.first);
        // A range that begins on the day of --until cannot mean to end as that day starts.
        let until =
            until.map(|until| if since >= Some(until.first) { until.last } else { until.first });
        if let (Some(since), Some(until)) = (since, until) {
            ensure!(
                since <= until,
                Usage(format!("--since ({since}) is later than --until ({until})"))
            );
        }
        let mut filter = self.which.filter(log)?;
        if tail.is_some() {
            self.which.make_exact(log, &mut filter)?;
        }
        Ok(Query { filter, since, until, from, tail, ..Query::default() })
    }
}
