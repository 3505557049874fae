//! The options that choose entries, which several commands share.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::str::FromStr;

use anyhow::{Result, bail, ensure};
use clap::Args;
use racelog::schema::{Declaration, Encoding, STATEMENT_NAME};
use racelog::{Entry, Filter, Log, Offset, Query, Type};

use crate::report::Usage;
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

    /// Only entries with this key
    #[arg(long)]
    key: Option<OsString>,
}

impl FilterArgs {
    pub fn filter(&self, log: &Log) -> Result<Filter> {
        Ok(Filter {
            types: resolve_types(log, &self.types)?,
            key: self.key.as_ref().map(|key| key.as_bytes().into()),
        })
    }

    /// Whether an entry that passed the filter is wanted: its number may have had another name in another run.
    pub fn wants(&self, entry: &Entry<'_>) -> bool {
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
        Ok(Query { filter: self.which.filter(log)?, since, until, from, tail, ..Query::default() })
    }
}
