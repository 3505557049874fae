//! Times as people type them and programs print them. A spelling with two meanings is refused.

use anyhow::{Context, Result, anyhow, bail, ensure};
use clap::ValueEnum;
use jiff::civil::{self, DateTime};
use jiff::fmt::temporal::Pieces;
use jiff::fmt::{rfc2822, strtime};
use jiff::tz::{AmbiguousOffset, TimeZone};
use jiff::{Span, Timestamp, ZonedDateTime};
use racelog::{At, Time};

/// For the help of the commands that take a time.
pub const HELP: &str = "\
A TIME is one of:
  2026-03-01T14:00:00.5Z    RFC 3339, with Z or an offset
  '2026-03-01 14:00'        in the local zone
  2026-03-01                the start of that day, in the local zone
  -15m, -1h30m, -7d         before now
  now, today, yesterday
  @1772373600               seconds since 1970";

const OUT_OF_RANGE: &str = "a log holds times from 1678 to 2261";

/// The unit of a time that is given as a number since 1970. The value is its power of ten in nanoseconds.
#[derive(Clone, Copy, ValueEnum)]
pub enum Unit {
    S = 9,
    Ms = 6,
    Us = 3,
    Ns = 0,
}

/// A time on the command line.
pub fn parse_argument(text: &str) -> Result<Time> {
    relative(text.trim(), &ZonedDateTime::now())
}

/// A time or an offset on the command line.
pub fn parse_moment(text: &str) -> Result<At> {
    let Ok(offset) = text.parse() else { return parse_argument(text).map(At::Time) };
    ensure!(
        civil::Time::strptime("%H:%M", text).is_err(),
        "it could be an offset or a time of day; give a time with its date, as in '2026-03-01 {text}'"
    );
    Ok(At::Offset(offset))
}

fn relative(text: &str, now: &ZonedDateTime) -> Result<Time> {
    let moment = match text {
        "now" => now.clone(),
        "today" => now.start_of_day()?,
        "yesterday" => now.yesterday()?.start_of_day()?,
        _ => match text.parse::<Span>() {
            Ok(span) if span.is_negative() || span.is_zero() || text.starts_with('+') => {
                now.checked_add(span)?
            }
            Ok(_) if !text.contains(':') => {
                bail!("it is a duration; for that long before now, write -{text}")
            }
            _ => return absolute(text, None, now.time_zone()),
        },
    };
    to_time(moment.timestamp())
}

/// A time that does not depend on when it is read. One that names no zone is in `local`.
pub fn absolute(text: &str, unit: Option<Unit>, local: &TimeZone) -> Result<Time> {
    let text = text.trim();
    if let Some(seconds) = text.strip_prefix('@').and_then(Decimal::parse) {
        return seconds.to_time(Unit::S).context(OUT_OF_RANGE);
    }
    match Decimal::parse(text) {
        Some(number) => number.since_1970(unit),
        None => to_time(calendar(text, local)?),
    }
}

fn to_time(timestamp: Timestamp) -> Result<Time> {
    timestamp.as_nanosecond().try_into().map(Time).map_err(|_| anyhow!(OUT_OF_RANGE))
}

fn calendar(text: &str, local: &TimeZone) -> Result<Timestamp> {
    if let Ok(timestamp) = text.parse() {
        return Ok(timestamp);
    }
    let iso = to_iso(text);
    let iso_error = match Pieces::parse(&iso) {
        Ok(pieces) => {
            let zone = match pieces.to_numeric_offset() {
                Some(offset) => Some(TimeZone::fixed(offset)),
                None => pieces.to_time_zone()?,
            };
            let clock = pieces.date().to_datetime(pieces.time().unwrap_or_default());
            return match (zone.as_ref().unwrap_or(local), pieces.time()) {
                (zone, Some(_)) => on_the_clock(clock, zone),
                // Where summer time skips midnight, the day still has a start.
                (zone, None) => Ok(zone.to_timestamp(clock)?),
            };
        }
        Err(error) => error,
    };
    // Mail and HTTP, then the access logs of web servers.
    if let Ok(zoned) = rfc2822::parse(text) {
        return Ok(zoned.timestamp());
    }
    if let Ok(timestamp) =
        strtime::parse("%d/%b/%Y:%T %z", text).and_then(|parsed| parsed.to_timestamp())
    {
        return Ok(timestamp);
    }
    let digits = text.bytes().take_while(u8::is_ascii_digit).count();
    match (digits, text.as_bytes().get(digits)) {
        (1 | 2, Some(b'/' | b'.' | b'-')) => {
            bail!("the order of day, month and year is ambiguous; write it as in 2026-03-01")
        }
        (1 | 2, Some(b':')) => bail!("it has no date; write it as in '2026-03-01 14:00'"),
        (4, _) => bail!("{iso_error}; write it as in '2026-03-01 14:00' or 2026-03-01T14:00:00Z"),
        _ => bail!("it is not a time; write it as in '2026-03-01 14:00' or 2026-03-01T14:00:00Z"),
    }
}

/// Respells the near relatives of ISO 8601: `2026/03/01`, `14:00 UTC`, `14:00 +0100`, Go's `14:00 +0100 CET`.
fn to_iso(text: &str) -> String {
    let words: Vec<_> = text.split_whitespace().collect();
    let is_offset = |word: &str| word.starts_with(['+', '-']);
    let (stamp, zone) = match words[..] {
        [ref stamp @ .., offset, name]
            if is_offset(offset) && name.chars().all(char::is_alphabetic) =>
        {
            (stamp, offset)
        }
        [ref stamp @ .., offset] if is_offset(offset) => (stamp, offset),
        [ref stamp @ .., "UTC" | "GMT" | "Z"] => (stamp, "Z"),
        ref stamp => (stamp, ""),
    };
    let stamp = stamp.join("T") + zone;
    if stamp.get(4..5) == Some("/") { stamp.replacen('/', "-", 2) } else { stamp }
}

fn on_the_clock(clock: DateTime, zone: &TimeZone) -> Result<Timestamp> {
    match zone.to_ambiguous_timestamp(clock).offset() {
        AmbiguousOffset::Unambiguous { offset } => Ok(offset.to_timestamp(clock)?),
        AmbiguousOffset::Fold { before, after } => {
            bail!(
                "it is ambiguous, as the clocks went back and showed it twice; add the offset {before} or {after}"
            )
        }
        AmbiguousOffset::Gap { .. } => {
            bail!("the clocks went forward and skipped it; add an offset, such as Z")
        }
    }
}

/// `digits` × 10^`exponent`. A float would lose the nanoseconds.
#[derive(Clone, Copy)]
struct Decimal {
    digits: i128,
    exponent: i32,
}

impl Decimal {
    fn parse(text: &str) -> Option<Self> {
        let (mantissa, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
        let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
        let exponent =
            i32::from(exponent.parse::<i8>().ok()?) - i32::try_from(fraction.len()).ok()?;
        let digits = [whole, fraction].concat().parse().ok()?;
        fraction.bytes().all(|byte| byte.is_ascii_digit()).then_some(Self { digits, exponent })
    }

    fn to_time(self, unit: Unit) -> Option<Time> {
        let exponent = self.exponent + unit as i32;
        let scale = 10_i128.checked_pow(exponent.unsigned_abs())?;
        let nanoseconds = if exponent < 0 {
            self.digits.div_euclid(scale)
        } else {
            self.digits.checked_mul(scale)?
        };
        nanoseconds.try_into().ok().map(Time)
    }

    fn since_1970(self, unit: Option<Unit>) -> Result<Time> {
        /// From here to the last time is less than a factor of 1000, so at most one unit lands in between.
        const SEPTEMBER_2001: Time = Time(1_000_000_000_000_000_000);
        match unit {
            Some(unit) => self.to_time(unit).context(OUT_OF_RANGE),
            None => Unit::value_variants()
                .iter()
                .find_map(|unit| self.to_time(*unit).filter(|time| *time >= SEPTEMBER_2001))
                .context("the unit of this number is ambiguous; write @SECONDS, or give `race write` a --time-unit"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &str) -> Result<String> {
        let berlin = TimeZone::posix("CET-1CEST,M3.5.0,M10.5.0/3")?;
        let now = ZonedDateTime::new("2026-03-01T13:15:00Z".parse()?, berlin);
        relative(text, &now).map(|time| time.to_string())
    }

    #[test]
    fn many_spellings_give_one_instant() {
        for text in [
            "2026-03-01T13:00:00Z",
            "2026-03-01t13:00:00,000z",
            "2026-03-01T08:00-05:00",
            "2026-03-01 14:00",
            "2026/03/01 14:00:00",
            "2026-03-01 13:00:00 UTC",
            "2026-03-01 15:00:00 +0200",
            "2026-03-01 14:00:00 +0100 CET",
            "20260301T130000Z",
            "Sun, 01 Mar 2026 13:00:00 GMT",
            "01/Mar/2026:14:00:00 +0100",
            "1772370000",
            "1772370000000",
            "1772370000000000",
            "1772370000000000000",
            "1.77237e9",
            "@1772370000",
            "-15m",
            "15m ago",
        ] {
            assert_eq!(read(text).unwrap(), "2026-03-01T13:00:00.000000000Z", "{text}");
        }
    }

    #[test]
    fn a_day_starts_at_local_midnight() {
        assert_eq!(read("2026-07-01").unwrap(), "2026-06-30T22:00:00.000000000Z");
        assert_eq!(read("today").unwrap(), "2026-02-28T23:00:00.000000000Z");
        assert_eq!(read("yesterday").unwrap(), "2026-02-27T23:00:00.000000000Z");
    }

    #[test]
    fn a_fraction_keeps_every_nanosecond() {
        assert_eq!(read("1772370000.123456789").unwrap(), "2026-03-01T13:00:00.123456789Z");
        assert_eq!(read("@-0.000000001").unwrap(), "1969-12-31T23:59:59.999999999Z");
    }

    #[test]
    fn what_is_ambiguous_or_unreadable_is_refused_with_the_reason() {
        for (text, reason) in [
            ("2026-10-25 02:30", "showed it twice"),
            ("2026-03-29 02:30", "skipped"),
            ("01/02/2026", "order of day, month and year"),
            ("14:00", "no date"),
            ("14:00:30", "no date"),
            ("15m", "write -15m"),
            ("20260301", "unit"),
            ("2026-02-30", "day"),
            ("2026-03-01 14:00 CST", "write it as"),
            ("2300-01-01", "2261"),
            ("soon", "not a time"),
            ("", "not a time"),
        ] {
            let message = read(text).unwrap_err().to_string();
            assert!(message.contains(reason), "{text}: {message}");
        }
    }

    #[test]
    fn a_time_of_day_is_not_taken_for_an_offset() {
        assert!(matches!(parse_moment("14:4096"), Ok(At::Offset(_))));
        assert!(parse_moment("14:40").is_err());
    }
}
