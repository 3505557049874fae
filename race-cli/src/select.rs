//! The options that choose entries, which several commands share.

use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;

use anyhow::Result;
use clap::Args;
use racelog::Offset;
use racelog::schema::Level;
use racelog::search::{Period, Search, TypeChoice, parse_level, parse_time, window};

/// Which entries, by what they are and say.
#[derive(Args)]
#[command(next_help_heading = "Filters")]
pub struct FilterArgs {
    /// Only this type, by number or name; may be repeated
    #[arg(long = "type", value_name = "TYPE")]
    types: Vec<TypeChoice>,

    /// Only entries with this key, which is a number for a type that declares so; may be repeated
    #[arg(long = "key", value_name = "KEY", allow_negative_numbers = true)]
    keys: Vec<OsString>,

    /// Only entries of this level or a graver one, such as warning
    #[arg(long, value_parser = parse_level)]
    level: Option<Level>,

    /// Only entries whose payload matches, as the text format shows it; (?i) ignores case
    #[arg(long, value_name = "REGEX", allow_hyphen_values = true)]
    pub grep: Option<String>,

    /// Only entries with such a field, as in 'price>100'; OP is one of = != < <= > >=. If it is repeated, all must hold
    #[arg(long = "where", value_name = "FIELD OP VALUE")]
    conditions: Vec<String>,

    /// Only the last N of the entries that match
    #[arg(short = 'n', long, value_name = "N")]
    tail: Option<u64>,

    /// The last entry first
    #[arg(short, long)]
    pub reverse: bool,
}

impl FilterArgs {
    pub fn search(&self) -> Search {
        Search {
            types: self.types.clone(),
            keys: self.keys.iter().map(|key| key.as_bytes().into()).collect(),
            level: self.level,
            grep: self.grep.clone(),
            conditions: self.conditions.clone(),
            last: self.tail,
            reverse: self.reverse,
            ..Search::default()
        }
    }
}

/// Which entries, also by time and place.
#[derive(Args)]
#[command(next_help_heading = "Filters")]
pub struct WindowArgs {
    #[command(flatten)]
    pub which: FilterArgs,

    /// Only entries stamped at this time or later
    #[arg(long, value_name = "TIME", value_parser = parse_time, allow_hyphen_values = true)]
    since: Option<Period>,

    /// Only entries stamped at this time or earlier
    #[arg(long, value_name = "TIME", value_parser = parse_time, allow_hyphen_values = true)]
    until: Option<Period>,

    /// Start at this offset, such as 3:4096
    #[arg(long, value_name = "OFFSET")]
    from: Option<Offset>,

    /// Begin with the state as it was just before the first entry
    #[arg(long, conflicts_with = "reverse")]
    pub with_state: bool,
}

impl WindowArgs {
    pub fn search(&self) -> Result<Search> {
        let (since, until) = window(self.since, self.until)?;
        Ok(Search { since, until, from: self.from, ..self.which.search() })
    }
}
