//! The levels of entries of all kinds, on one scale.

use super::{invalid, json::level_in_json};
use crate::schema::{Decoded, Encoding, Level};
use crate::{Declaration, Entry, Result};

/// What syslog, log4j, `java.util.logging`, Serilog, glog and their like call the levels.
const OTHER_NAMES: &[(Level, &[&str])] = &[
    (Level::TRACE, &["t", "v", "trc", "vrb", "verbose", "finer", "finest"]),
    (Level::DEBUG, &["d", "dbg", "fine"]),
    (Level::INFO, &["i", "inf", "information", "informational", "config", "log"]),
    (Level::NOTICE, &["n", "note"]),
    (Level::WARNING, &["w", "wrn"]),
    (Level::ERROR, &["e", "err", "severe"]),
    (Level::CRITICAL, &["c", "f", "crit", "ftl", "fatal"]),
    (Level::EMERGENCY, &["emerg", "panic"]),
];

/// The level that RACE or another logger calls so, in any case.
pub fn level_named(name: &str) -> Option<Level> {
    let is_named = |names: &[&str]| names.iter().any(|each| each.eq_ignore_ascii_case(name));
    Level::from_name(name)
        .or_else(|| Some(OTHER_NAMES.iter().find(|(_, names)| is_named(names))?.0))
}

/// Like [`level_named`], with an error that lists the levels.
pub fn parse_level(name: &str) -> Result<Level> {
    let levels = "trace, debug, info, notice, warning, error, critical, alert and emergency";
    level_named(name).ok_or_else(|| invalid(format!("{name:?} is not a level; they are {levels}")))
}

/// How grave a level is. ACE's startup and shutdown rank as info.
#[inline]
pub fn rank(level: Level) -> u8 {
    if matches!(level, Level::STARTUP | Level::SHUTDOWN) { Level::INFO.0 } else { level.0 }
}

impl Entry<'_> {
    /// The level of a statement, a message or an imported line, or that which a JSON object such as an event names.
    #[inline]
    pub fn level(&self) -> Option<Level> {
        let (declaration, payload) = (self.declaration(), self.payload());
        match declaration.map(Declaration::encoding) {
            Some(Encoding::Statement(site)) => Some(site.level),
            Some(Encoding::Message) => match declaration?.read(payload)? {
                Decoded::Message(message) => Some(message.level),
                _ => None,
            },
            None | Some(Encoding::Text | Encoding::Json) => level_in_json(payload),
            Some(_) => None,
        }
    }
}
