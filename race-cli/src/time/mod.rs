//! Times as people type them and programs print them. A spelling with two meanings is refused.

mod calendar;
mod number;
#[cfg(test)]
mod tests;
mod zone;

use anyhow::{Context, Result, anyhow, bail};
use jiff::{Span, Timestamp, ZonedDateTime, civil};
use racelog::{At, Time};

use calendar::Written;
use number::Numeral;
pub use number::Unit;
pub use zone::LocalZone;

/// For the help of the commands that take a time.
pub const HELP: &str = "\
A TIME is one of:
  2026-03-01T14:00:00.5Z    RFC 3339, with Z or an offset
  '2026-03-01 14:00'        in the local zone
  14:00                     today
  2026-03-01                the start of that day; as both --since and --until, the whole day
  'Mar 01 14:00:00'         and all else that date and journalctl print
  -15m, -1h30m, -7d         before now
  now, today, yesterday
  @1772373600               seconds since 1970";

const OUT_OF_RANGE: &str = "a log holds times from 1678 to 2261";

/// What a spelling covers: a whole day, or one instant.
#[derive(Clone, Copy)]
pub struct Period {
    pub first: Time,
    pub last: Time,
}

impl From<Time> for Period {
    fn from(instant: Time) -> Self {
        Self { first: instant, last: instant }
    }
}

/// A time on the command line.
pub fn parse_argument(text: &str) -> Result<Period> {
    relative(text.trim(), Timestamp::now(), &LocalZone::system())
}

/// A time or an offset on the command line.
pub fn parse_moment(text: &str) -> Result<At> {
    // `14:40` is no entry's offset, since a part's header fills more than its first 59 bytes.
    match text.parse() {
        Ok(offset) if civil::Time::strptime("%R", text).is_err() => Ok(At::Offset(offset)),
        _ => Ok(At::Time(parse_argument(text)?.first)),
    }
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
