//! Types and times as users type them.

use std::str::FromStr;

use super::{Period, invalid};
use crate::schema::Encoding;
use crate::{At, Declaration, Error, Result, Time, Type};

/// A type, by its number or its declared name.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum TypeChoice {
    /// This number, whatever it is declared as.
    Number(Type),
    /// Each number, while it has this name. All statements are `statement`.
    Name(String),
}

impl FromStr for TypeChoice {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        if text.is_empty() || !text.bytes().all(|byte| byte.is_ascii_digit()) {
            return Ok(Self::Name(Declaration::new(text, Encoding::Bytes)?.name().into()));
        }
        let kind = text.parse().ok().map(Type).filter(|kind| !kind.is_reserved());
        kind.map(Self::Number)
            .ok_or_else(|| invalid(format!("a type's number is at most {}", i32::MAX)))
    }
}

/// A time in any spelling that the `race` command takes, such as `2026-03-01 14:00` or `-15m`.
pub fn parse_time(text: &str) -> Result<Period> {
    race_time::parse_argument(text).map_err(|why| invalid(format!("{why:#}")))
}

/// A time or an offset.
pub fn parse_moment(text: &str) -> Result<At> {
    // `14:40` is no entry's offset, since a part's header fills more than its first 59 bytes.
    match text.parse() {
        Ok(offset) if !race_time::is_time_of_day(text) => Ok(At::Offset(offset)),
        _ => Ok(At::Time(parse_time(text)?.first)),
    }
}

/// The first and the last time of a range. A date is its first instant, unless the range begins and ends on it.
pub fn window(
    since: Option<Period>,
    until: Option<Period>,
) -> Result<(Option<Time>, Option<Time>)> {
    let since = since.map(|since| since.first);
    match (
        since,
        until.map(|until| if since >= Some(until.first) { until.last } else { until.first }),
    ) {
        (Some(since), Some(until)) if since > until => {
            Err(invalid(format!("--since ({since}) is later than --until ({until})")))
        }
        window => Ok(window),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_time_of_day_is_not_taken_for_an_offset() {
        assert!(matches!(parse_moment("14:4096"), Ok(At::Offset(_))));
        assert!(matches!(parse_moment("14:64"), Ok(At::Offset(_))));
        assert!(!matches!(parse_moment("14:40"), Ok(At::Offset(_))));
    }
}
