//! Times that are written as a date, a clock's reading and a zone, of which some may be left out.

use anyhow::{Context, Result, anyhow, bail, ensure};
use jiff::Timestamp;
use jiff::civil::{self, Date};
use jiff::fmt::strtime::{self, BrokenDownTime};
use jiff::fmt::temporal::Pieces;
use jiff::tz::TimeZone;
use race_logfile::Time;

use super::zone::{LocalZone, Zone};
use super::{Period, to_time};

/// What is left of a time without its clock and zone. jiff checks the weekday.
const DATES: &[&str] = &[
    "%F",
    "%a %F",       // journalctl -o short-full, systemctl
    "%b %d",       // journalctl, syslog
    "%a %b %d %Y", // date
    "%a %d %b %Y", // date in other English locales
    "%a, %d %b %y",
    "%a, %d %b %Y", // mail, HTTP, date -R
    "%d %b %y",
    "%d %b %Y",
    "%b %d %Y",
];
const CLOCKS: &[&str] = &["%T%.f", "%R", "%I:%M:%S%.f %p", "%I:%M %p"];
const ACCESS_LOG: &str = "%d/%b/%Y:%T";

const ADVICE: &str = "write it as in '2026-03-01 14:00' or 2026-03-01T14:00:00Z";

/// A time as far as its text gives it.
pub struct Written<'a> {
    /// `None` if there is only a clock. It may lack the year.
    date: Option<BrokenDownTime>,
    clock: Option<civil::Time>,
    zone: Zone<'a>,
    /// The time of the line before it in a log.
    previous: Option<Timestamp>,
}

impl<'a> Written<'a> {
    fn new(date: Option<BrokenDownTime>, clock: Option<civil::Time>, zone: Zone<'a>) -> Self {
        Self { date, clock, zone, previous: None }
    }

    pub fn day(date: Date) -> Self {
        Self::new(Some(date.into()), None, Zone::Local)
    }

    /// What a format of `strptime` has found.
    pub fn of_fields(fields: BrokenDownTime) -> Result<Self> {
        let zone = match (fields.offset(), fields.iana_time_zone()) {
            (Some(offset), _) => Zone::Given(TimeZone::fixed(offset)),
            (None, Some(name)) => Zone::Given(TimeZone::get(name)?),
            (None, None) => Zone::Local,
        };
        let clock = fields.hour().map(|_| fields.to_time()).transpose()?;
        Ok(Self::new(Some(fields), clock, zone))
    }

    pub fn after(self, previous: Option<Timestamp>) -> Self {
        Self { previous, ..self }
    }

    /// Its month and day, if it has those and no year.
    pub fn yearless_date(&self) -> Option<(i8, i8)> {
        let date = self.date.as_ref().filter(|date| date.year().is_none())?;
        date.month().zip(date.day())
    }

    pub fn parse(text: &'a str) -> Result<Self> {
        if let Ok(pieces) = Pieces::parse(text) {
            return Self::iso(&pieces);
        }
        let (stamp, zone) = split_off_zone(text);
        let mut written = Self::without_zone_words(&stamp)?;
        match written.zone {
            Zone::Local => written.zone = Zone::parse(&zone, text)?,
            _ => ensure!(zone.is_empty(), "there is more after its zone; {ADVICE}"),
        }
        Ok(written)
    }

    fn iso(pieces: &Pieces<'_>) -> Result<Self> {
        let zone = match pieces.to_numeric_offset() {
            Some(offset) => Some(TimeZone::fixed(offset)),
            None => pieces.to_time_zone()?,
        };
        let zone = zone.map_or(Zone::Local, Zone::Given);
        Ok(Self::new(Some(pieces.date().into()), pieces.time(), zone))
    }

    fn without_zone_words(words: &[&str]) -> Result<Self> {
        let mut stamp = words.join(" ");
        let digits = stamp.bytes().take_while(u8::is_ascii_digit).count();
        match (digits, &stamp.as_bytes()[digits..]) {
            (1 | 2, [b'/' | b'.' | b'-', b'0'..=b'9', ..]) => {
                bail!("the order of day, month and year is ambiguous; write it as in 2026-03-01")
            }
            (4, [b'/', ..]) => stamp = stamp.replacen('/', "-", 2),
            _ => {}
        }
        let iso_error = match Pieces::parse(&stamp) {
            Ok(pieces) => return Self::iso(&pieces),
            Err(error) => error,
        };
        Self::by_formats(&stamp).ok_or_else(|| match digits {
            4 => anyhow!("{iso_error}; {ADVICE}"),
            _ => anyhow!("it is not a time; {ADVICE}"),
        })
    }

    fn by_formats(stamp: &str) -> Option<Self> {
        if let Ok(both) = strtime::parse(ACCESS_LOG, stamp) {
            return Self::of_fields(both).ok();
        }
        let (clock, date): (Vec<_>, Vec<_>) =
            stamp.split(' ').partition(|word| word.contains(':') || is_meridiem(word));
        let by_any = |formats: &[&str], words: Vec<&str>| match words.join(" ") {
            text if text.is_empty() => Some(None),
            text => formats.iter().find_map(|format| strtime::parse(format, &text).ok()).map(Some),
        };
        let date = by_any(DATES, date)?;
        let clock = by_any(CLOCKS, clock)?.map(|clock| clock.to_time()).transpose().ok()?;
        (date.is_some() || clock.is_some()).then_some(Self::new(date, clock, Zone::Local))
    }

    /// Its first instant. Without `now`, a date or a year that is left out is an error.
    pub fn start(&self, now: Option<Timestamp>, local: &LocalZone) -> Result<Time> {
        self.on(self.date(now, local)?, local)
    }

    pub fn period(&self, now: Timestamp, local: &LocalZone) -> Result<Period> {
        let date = self.date(Some(now), local)?;
        let first = self.on(date, local)?;
        if self.clock.is_some() {
            return Ok(first.into());
        }
        let next_day = self.zone.for_dates(local)?.to_timestamp(date.tomorrow()?.into())?;
        Ok(Period { first, last: to_time(next_day).map_or(Time::MAX, |next| Time(next.0 - 1)) })
    }

    pub fn on(&self, date: Date, local: &LocalZone) -> Result<Time> {
        to_time(match (self.clock, &self.zone) {
            // Where summer time skips midnight, the day still has a start.
            (None, Zone::Local | Zone::Given(_)) => {
                self.zone.for_dates(local)?.to_timestamp(date.into())?
            }
            (clock, zone) => {
                zone.instant(date.to_datetime(clock.unwrap_or_default()), local, self.previous)?
            }
        })
    }

    pub fn date(&self, now: Option<Timestamp>, local: &LocalZone) -> Result<Date> {
        let today = |missing| {
            let now = now.with_context(|| format!("it has no {missing}; {ADVICE}"))?;
            anyhow::Ok(self.zone.for_dates(local)?.to_datetime(now).date())
        };
        let Some(date) = &self.date else { return today("date") };
        let Some((month, day)) = self.yearless_date() else { return Ok(date.to_date()?) };
        // A log holds the past, but tomorrow is a natural end for a range. Leap days can be 8 years apart.
        let latest = today("year")?.tomorrow()?;
        (0..=8)
            .filter_map(|back| Date::new(latest.year() - back, month, day).ok())
            .find(|date| *date <= latest)
            .context("that month has no such day")
    }
}

fn is_meridiem(word: &str) -> bool {
    word.eq_ignore_ascii_case("am") || word.eq_ignore_ascii_case("pm")
}

/// The words of the date and clock, and those of the zone. Only the year may follow the zone, as `date` has it.
fn split_off_zone(text: &str) -> (Vec<&str>, Vec<&str>) {
    let words: Vec<_> = text.split_whitespace().collect();
    let is_numeric = |word: &&str| word.starts_with(|first: char| first.is_ascii_digit());
    let clock = words.iter().position(|word| word.contains(':'));
    let end = clock.or_else(|| words.iter().rposition(is_numeric)).map_or(words.len(), |at| at + 1);
    let (year, zone): (Vec<_>, _) =
        words[end..].iter().partition(|word| is_numeric(word) || is_meridiem(word));
    ([&words[..end], &year].concat(), zone)
}
