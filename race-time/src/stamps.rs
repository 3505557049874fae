//! The times of the lines of a text log, where each line helps to read the next.

use std::str::FromStr;
use std::time::SystemTime;

use anyhow::{Context, Result, ensure};
use jiff::civil::{Date, date};
use jiff::fmt::strtime;
use jiff::{Timestamp, tz::TimeZone};
use race_logfile::Time;

use super::calendar::Written;
use super::{LocalZone, Unit, number, to_time};

/// A format of `strptime` that gives a date.
#[derive(Clone, Debug)]
pub struct TimeFormat(String);

impl FromStr for TimeFormat {
    type Err = anyhow::Error;

    fn from_str(format: &str) -> Result<Self> {
        ensure!(
            !format.contains("%Z"),
            "%Z is ambiguous, since zones share abbreviations; leave the zone out of the group, and set TZ"
        );
        let sample = date(2026, 11, 23).at(14, 15, 16, 0).to_zoned_datetime(TimeZone::UTC)?;
        let fields = strtime::parse(format, strtime::format(format, &sample)?)?;
        let has_day = fields.month().and(fields.day()).is_some() || fields.to_date().is_ok();
        ensure!(has_day || fields.timestamp().is_some(), "it needs a month and a day, or %s");
        Ok(Self(format.into()))
    }
}

/// Reads the times of one input, in their order.
pub struct Stamps<'a> {
    format: Option<&'a TimeFormat>,
    unit: Option<Unit>,
    local: &'a LocalZone,
    /// Without it, a date that lacks its year is the latest up to tomorrow.
    years: Option<YearCount>,
    /// The last time that was read, and its text. Most lines have their neighbour's.
    previous: Option<Time>,
    text: String,
}

impl<'a> Stamps<'a> {
    /// Without a format, it reads all absolute times. `first_year` is that of the first date which lacks one.
    pub fn new(
        format: Option<&'a TimeFormat>,
        unit: Option<Unit>,
        local: &'a LocalZone,
        first_year: Option<i16>,
    ) -> Self {
        let years = first_year.map(|year| YearCount { year, day: None, fall: None });
        Self { format, unit, local, years, previous: None, text: String::new() }
    }

    /// The time of the next line.
    pub fn read(&mut self, text: &str) -> Result<Time> {
        if let Some(previous) = self.previous.filter(|_| text == self.text) {
            return Ok(previous);
        }
        let time = match self.parse(text)? {
            Stamp::Instant(time) => time,
            Stamp::Written(written) => self.complete(written)?,
        };
        self.previous = Some(time);
        text.clone_into(&mut self.text);
        Ok(time)
    }

    /// The year in which `texts` must begin so as to end by the day after `modified`. `None` if they have years.
    pub fn first_year(
        &self,
        texts: impl Iterator<Item = String>,
        modified: SystemTime,
    ) -> Result<Option<i16>> {
        let (mut count, mut last) = (YearCount { year: 0, day: None, fall: None }, None);
        for text in texts {
            match self.parse(&text) {
                Ok(Stamp::Written(written)) if let Some(date) = written.yearless_date() => {
                    count.year_of(date);
                    last = Some(text);
                }
                Ok(_) => break,
                Err(_) => {}
            }
        }
        let Some(Ok(Stamp::Written(last))) = last.as_ref().map(|text| self.parse(text)) else {
            return Ok(None);
        };
        Ok(Some(
            last.date(Some(modified.try_into()?), self.local)?.year().saturating_sub(count.year),
        ))
    }

    fn parse<'t>(&self, text: &'t str) -> Result<Stamp<'t>> {
        let text = text.trim();
        Ok(match self.format {
            Some(TimeFormat(format)) => match strtime::parse(format, text)? {
                fields if let Some(instant) = fields.timestamp() => {
                    let fraction =
                        fields.subsec_nanosecond().filter(|_| instant.subsec_nanosecond() == 0);
                    Stamp::Instant(Time(
                        to_time(instant)?.0.saturating_add(fraction.unwrap_or(0).into()),
                    ))
                }
                fields => Stamp::Written(Written::of_fields(fields)?),
            },
            None if let Some(time) = number(text, self.unit) => Stamp::Instant(time?),
            None => Stamp::Written(Written::parse(text)?),
        })
    }

    fn complete(&mut self, written: Written<'_>) -> Result<Time> {
        let previous = self.previous.map(|time| Timestamp::from_nanosecond(time.0.into()));
        let written = written.after(previous.transpose()?);
        match (written.yearless_date(), &mut self.years) {
            (Some((month, day)), Some(years)) => {
                let year = years.year_of((month, day));
                let date = Date::new(year, month, day);
                let why = || {
                    format!("the year {year} has no such day; give the first line's with --year")
                };
                written.on(date.ok().with_context(why)?, self.local)
            }
            (yearless, _) => written.start(yearless.map(|_| Timestamp::now()), self.local),
        }
    }
}

enum Stamp<'a> {
    Instant(Time),
    Written(Written<'a>),
}

/// Counts the New Years that dates pass.
struct YearCount {
    year: i16,
    /// The last date, as the day of a year whose months all have 31.
    day: Option<i16>,
    /// The dates before and after the last New Year, for as long as that may turn out to be none.
    fall: Option<(i16, i16)>,
}

impl YearCount {
    fn year_of(&mut self, (month, day): (i8, i8)) -> i16 {
        const MONTH: i16 = 31;
        let day = MONTH * i16::from(month) + i16::from(day);
        let last = self.day.replace(day).unwrap_or(day);
        if day < last - MONTH {
            (self.year, self.fall) = (self.year.saturating_add(1), Some((last, day)));
        } else if let Some((before, _)) = self.fall.take_if(|(_, after)| day > *after + MONTH) {
            // The dates are back where they were: a line came late, or a machine started without its clock.
            self.year -= i16::from((day - before).abs() <= MONTH && day > last + MONTH);
        }
        self.year
    }
}
