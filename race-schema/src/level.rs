//! Levels, and their names.

use std::fmt;

const NAMES: [&str; 11] = [
    "TRACE",
    "DEBUG",
    "INFO",
    "NOTICE",
    "WARNING",
    "ERROR",
    "CRITICAL",
    "ALERT",
    "EMERGENCY",
    "STARTUP",
    "SHUTDOWN",
];

/// How grave a message or a statement is. It displays as its name in capitals, or as its number if it has no name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "json", derive(serde::Serialize, serde::Deserialize))]
pub struct Level(pub u8);

#[allow(missing_docs, reason = "these are the levels of syslog and ACE")]
impl Level {
    pub const TRACE: Self = Self(0);
    pub const DEBUG: Self = Self(1);
    pub const INFO: Self = Self(2);
    pub const NOTICE: Self = Self(3);
    pub const WARNING: Self = Self(4);
    pub const ERROR: Self = Self(5);
    pub const CRITICAL: Self = Self(6);
    pub const ALERT: Self = Self(7);
    pub const EMERGENCY: Self = Self(8);
    pub const STARTUP: Self = Self(9);
    pub const SHUTDOWN: Self = Self(10);
}

impl Level {
    /// Its name, in capitals.
    #[inline]
    pub fn name(self) -> Option<&'static str> {
        NAMES.get(usize::from(self.0)).copied()
    }

    /// The level of this name, in any case. `warn` is short for `warning`.
    pub const fn from_name(name: &str) -> Option<Self> {
        let mut number = 0;
        while number < NAMES.len() {
            if name.eq_ignore_ascii_case(NAMES[number]) {
                return Some(Self(number as u8));
            }
            number += 1;
        }
        if name.eq_ignore_ascii_case("warn") { Some(Self::WARNING) } else { None }
    }
}

impl fmt::Display for Level {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.name() {
            Some(name) => f.pad(name),
            None => self.0.fmt(f),
        }
    }
}
