//! Times that are numbers since 1970.

use std::str::FromStr;

use anyhow::{Context, Result, bail};
use race_logfile::Time;

use super::OUT_OF_RANGE;

/// The unit of a time that is given as a number since 1970. The value is its power of ten in nanoseconds.
#[derive(Clone, Copy)]
#[allow(missing_docs, reason = "they are seconds and their fractions")]
pub enum Unit {
    S = 9,
    Ms = 6,
    Us = 3,
    Ns = 0,
}

impl FromStr for Unit {
    type Err = anyhow::Error;

    fn from_str(name: &str) -> Result<Self> {
        Ok(match name {
            "s" => Self::S,
            "ms" => Self::Ms,
            "us" => Self::Us,
            "ns" => Self::Ns,
            _ => bail!("the units are s, ms, us and ns"),
        })
    }
}

/// `digits` × 10^`exponent`. A float would lose the nanoseconds.
#[derive(Clone, Copy)]
pub struct Numeral {
    digits: i128,
    exponent: i32,
}

impl Numeral {
    pub fn parse(text: &str) -> Option<Self> {
        let (mantissa, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
        let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
        let exponent =
            i32::from(exponent.parse::<i8>().ok()?) - i32::try_from(fraction.len()).ok()?;
        let digits = [whole, fraction].concat().parse().ok()?;
        fraction.bytes().all(|byte| byte.is_ascii_digit()).then_some(Self { digits, exponent })
    }

    pub fn to_time(self, unit: Unit) -> Option<Time> {
        let exponent = self.exponent + unit as i32;
        let scale = 10_i128.checked_pow(exponent.unsigned_abs())?;
        let nanoseconds = if exponent < 0 {
            self.digits.div_euclid(scale)
        } else {
            self.digits.checked_mul(scale)?
        };
        nanoseconds.try_into().ok().map(Time)
    }

    pub fn since_1970(self, unit: Option<Unit>) -> Result<Time> {
        /// From here to the last time is less than a factor of 1000, so at most one unit lands in between.
        const SEPTEMBER_2001: Time = Time(1_000_000_000_000_000_000);
        match unit {
            Some(unit) => self.to_time(unit).context(OUT_OF_RANGE),
            None => [Unit::S, Unit::Ms, Unit::Us, Unit::Ns]
                .iter()
                .find_map(|unit| self.to_time(*unit).filter(|time| *time >= SEPTEMBER_2001))
                .context("the unit of this number is ambiguous; write @SECONDS, or give `race write` a --time-unit"),
        }
    }
}
