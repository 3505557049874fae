//! Which levels are recorded in which categories: `info,net=debug`.

use std::fmt;

use crate::schema::Level;
use crate::{Error, ErrorKind, Result};

/// The longest text of a filter.
pub(super) const MAX_FILTER_BYTES: usize = 1018;
/// The floor that no level reaches.
const OFF: u8 = 100;

/// A level for all statements, and others for some categories. It displays as `info,net=debug`.
///
/// A category covers those beneath it: `net` covers `net::tcp`, `net.tcp` and `net/tcp`. The longest
/// that covers a statement's own decides.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LevelFilter(pub(super) String);

impl Default for LevelFilter {
    fn default() -> Self {
        Self("info".into())
    }
}

impl LevelFilter {
    /// This filter after `changes`. If they have a level for all, as `info,net=debug` does, they
    /// replace it. `net=debug` alone leaves the rest as it is.
    pub fn with(&self, changes: &str) -> Result<Self> {
        let changes: Vec<_> = changes.split(',').map(parse_rule).collect::<Result<_>>()?;
        let replaces = changes.iter().any(|(category, _)| category.is_empty());
        let kept = rules(&self.0).filter(|_| !replaces);
        let all: std::collections::BTreeMap<_, _> = kept.chain(changes).collect();
        let show = |(category, floor): (&str, u8)| {
            let name = Level(floor).name().unwrap_or("off").to_lowercase();
            if category.is_empty() { name } else { format!("{category}={name}") }
        };
        let text = all.into_iter().map(show).collect::<Vec<_>>().join(",");
        if text.len() > MAX_FILTER_BYTES {
            return Err(invalid(format!("the levels take over {MAX_FILTER_BYTES} bytes")));
        }
        Ok(Self(text))
    }
}

impl fmt::Display for LevelFilter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// The least level that `filter` records in `category`.
pub(super) fn floor_in(filter: &str, category: &[u8]) -> u8 {
    let covers = |rule: &str| {
        let beneath = |rest: &[u8]| matches!(rest, [] | [b':' | b'.' | b'/', ..]);
        rule.is_empty() || category.strip_prefix(rule.as_bytes()).is_some_and(beneath)
    };
    let closest = rules(filter).filter(|(rule, _)| covers(rule)).max_by_key(|(rule, _)| rule.len());
    closest.map_or(OFF, |(_, floor)| floor)
}

/// The least level that `filter` records anywhere.
pub(super) fn lowest_floor(filter: &str) -> u8 {
    rules(filter).map(|(_, floor)| floor).min().unwrap_or(OFF)
}

fn rules(filter: &str) -> impl Iterator<Item = (&str, u8)> {
    filter.split(',').filter_map(|rule| parse_rule(rule).ok())
}

/// A category, which is empty for all, and its floor.
fn parse_rule(rule: &str) -> Result<(&str, u8)> {
    match rule.rsplit_once('=').map(|(category, level)| (category.trim(), level)) {
        None => Ok(("", parse_floor(rule)?.unwrap_or(OFF))),
        Some((category, _)) if category.is_empty() || category.contains(char::is_control) => {
            Err(invalid(format!("{rule:?} is not of the form category=level")))
        }
        Some((category, level)) => Ok((category, parse_floor(level)?.unwrap_or(OFF))),
    }
}

/// The number of a level, or `None` for `off`.
pub fn parse_floor(text: &str) -> Result<Option<u8>> {
    match Level::from_name(text.trim()) {
        Some(Level(floor)) if floor <= Level::CRITICAL.0 => Ok(Some(floor)),
        None if text.trim().eq_ignore_ascii_case("off") => Ok(None),
        _ => Err(invalid(format!(
            "{text:?} is not a level; there are trace, debug, info, notice, warning, error, critical and off"
        ))),
    }
}

fn invalid(message: String) -> Error {
    Error::new(ErrorKind::InvalidArgument, message)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn after(changes: &[&str]) -> Result<LevelFilter> {
        changes.iter().try_fold(LevelFilter::default(), |filter, change| filter.with(change))
    }

    #[test]
    fn a_level_for_all_replaces_the_filter_and_a_category_amends_it() {
        assert_eq!(after(&["net=debug"]).unwrap().0, "info,net=debug");
        assert_eq!(after(&["db = OFF, Warn", "net=trace"]).unwrap().0, "warning,db=off,net=trace");
        assert_eq!(after(&["net=debug", "net=error"]).unwrap().0, "info,net=error");
        assert_eq!(after(&["net=debug", "error"]).unwrap().0, "error");
    }

    #[test]
    fn the_longest_category_that_covers_a_statement_decides() {
        let filter = after(&["error,net=debug,net::tcp=off"]).unwrap().0;
        for (category, floor) in [
            ("", 5),
            ("net", 1),
            ("network", 5),
            ("net.udp", 1),
            ("net/udp", 1),
            ("net::tcp::dial", OFF),
        ] {
            assert_eq!(floor_in(&filter, category.as_bytes()), floor, "{category}");
        }
        assert_eq!(lowest_floor(&filter), 1);
    }

    #[test]
    fn a_wrong_filter_is_refused_with_the_cause() {
        let long = format!("{}=info", "n".repeat(MAX_FILTER_BYTES));
        for (text, cause) in [
            ("", "not a level"),
            ("net", "\"net\" is not a level"),
            ("net=loud", "\"loud\" is not a level"),
            ("startup", "not a level"),
            ("=info", "category=level"),
            ("a\nb=info", "category=level"),
            (&long, "over 1018 bytes"),
        ] {
            let message = after(&[text]).unwrap_err().to_string();
            assert!(message.contains(cause), "{message}");
        }
    }
}
