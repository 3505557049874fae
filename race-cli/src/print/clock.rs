//! Prints times as RFC 3339, in UTC or in the local zone.

use std::io::{self, Write};

use anyhow::Result;
use jiff::{Timestamp, tz::TimeZone};
use race_time::LocalZone;
use racelog::Time;

const SECOND: i64 = 1_000_000_000;

pub struct Clock {
    local: Option<TimeZone>,
    /// The last second that was printed, and what stands before and after its fraction. Most entries have their neighbour's.
    last: (Option<i64>, String, String),
}

impl Clock {
    pub fn new(is_local: bool) -> Result<Self> {
        let local = is_local.then(|| LocalZone::system().get().cloned()).transpose()?;
        Ok(Self { local, last: Default::default() })
    }

    #[inline]
    pub fn write(&mut self, out: &mut impl Write, time: Time) -> io::Result<()> {
        let second = Some(time.0.div_euclid(SECOND));
        if self.last.0 != second {
            let (date, zone) = self.around_fraction(time);
            self.last = (second, date + ".", zone);
        }
        // The leading 1 keeps the zeros that follow it.
        let mut digits = itoa::Buffer::new();
        let digits = digits.format((SECOND + time.0.rem_euclid(SECOND)) as u32).as_bytes();
        out.write_all(self.last.1.as_bytes())?;
        out.write_all(digits.last_chunk::<9>().expect("there are ten"))?;
        out.write_all(self.last.2.as_bytes())
    }

    /// The time to the second or, if it is `with_fraction`, to the millisecond.
    pub fn briefly(&self, time: Time, with_fraction: bool) -> String {
        let (date, zone) = self.around_fraction(time);
        match with_fraction {
            true => format!("{date}.{:03}{zone}", time.0.rem_euclid(SECOND) / 1_000_000),
            false => date + &zone,
        }
    }

    fn around_fraction(&self, time: Time) -> (String, String) {
        let second = Timestamp::from_second(time.0.div_euclid(SECOND))
            .expect("every time lies in jiff's range");
        let zoned = second.to_zoned_datetime(self.local.clone().unwrap_or(TimeZone::UTC));
        let zone = self.local.as_ref().map_or("Z".into(), |_| zoned.strftime("%:z").to_string());
        (zoned.strftime("%FT%T").to_string(), zone)
    }
}
