//! Times as people type them and programs print them. A spelling with two meanings is refused.
#![forbid(unsafe_code)]

mod calendar;
mod number;
mod stamps;
#[cfg(test)]
mod tests;
mod zone;

use anyhow::{Context, Result, anyhow, bail};
use jiff::{Span, Timestamp, ZonedDateTime, civil};
use race_logfile::Time;

use calendar::Written;
use number::Numeral;
pub use number::Unit;
pub use stamps::{Stamps, TimeFormat};
pub use zone::LocalZone;

const OUT_OF_RANGE: &str = "a log holds times from 1678 to 2261";

/// What a spelling covers: a whole day, or one instant.
#[derive(Clone, Copy, Debug)]
pub struct Period {
    /// Its first instant.
    pub first: Time,
    /// Its last.
    pub last: Time,
}

impl From<Time> for Period {
    fn from(instant: Time) -> Self {
        Self { first: instant, last: instant }
    }
}

/// A time that somebody typed, which may be counted from now.
pub fn parse_argument(text: &str) -> Result<Period> {
    relative(text.trim(), Timestamp::now(), &LocalZone::system())
}

/// Whether the text is a time of day in hours and minutes, which looks like an offset too.
pub fn is_time_of_day(text: &str) -> bool {
    civil::Time::strptime("%R", text).is_ok()
}

/// A time that does not depend on when it is read.
pub fn absolute(text: &str, unit: Option<Unit>, local: &LocalZone) -> Result<Time> {
    let text = text.trim();
    number(text, unit).unwrap_or_else(|| Written::parse(text)?.start(None, local))
}

fn relative(text: &str, now: Timestamp, local: &LocalZone) -> Result<Period> {
    let today = || anyhow::Ok(local.get()?.to_datetime(now).date());
    let written = match (text, text.parse::<Span>()) {
        ("now", _) => return Ok(to_time(now)?.into()),
        ("today", _) => Written::day(today()?),
        ("yesterday", _) => Written::day(today()?.yesterday()?),
        (_, Ok(span)) if text.starts_with(['-', '+']) || span.is_negative() => {
            // Only days and longer units depend on the zone.
            let then = now.checked_add(span).or_else(|_| {
                anyhow::Ok(
                    ZonedDateTime::new(now, local.get()?.clone()).checked_add(span)?.timestamp(),
                )
            })?;
            return Ok(to_time(then)?.into());
        }
        // With colons, it is a time of day.
        (_, Ok(_)) if !text.contains(':') => {
            bail!("it is a duration; for that long before now, write -{text}")
        }
        _ => match number(text, None) {
            Some(time) => return time.map(Period::from),
            None => Written::parse(text)?,
        },
    };
    written.period(now, local)
}

fn number(text: &str, unit: Option<Unit>) -> Option<Result<Time>> {
    Some(match text.strip_prefix('@') {
        Some(seconds) => Numeral::parse(seconds)?.to_time(Unit::S).context(OUT_OF_RANGE),
        None => Numeral::parse(text)?.since_1970(unit),
    })
}

fn to_time(timestamp: Timestamp) -> Result<Time> {
    timestamp.as_nanosecond().try_into().map(Time).map_err(|_| anyhow!(OUT_OF_RANGE))
}
