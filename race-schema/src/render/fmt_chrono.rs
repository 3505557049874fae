//! Durations and times, as `{}` prints those of `std::chrono`.

use std::io::Write;

use super::float::Notation;
use super::pad;
use crate::{Count, TickUnit, Ticks};

const KILO: u64 = 1000;

/// Each unit that has a symbol, as a ratio of seconds.
const UNITS: [(u64, u64, &str); 20] = [
    (1, KILO.pow(3), "ns"),
    (1, KILO.pow(2), "µs"),
    (1, KILO, "ms"),
    (1, 1, "s"),
    (60, 1, "min"),
    (3600, 1, "h"),
    (86400, 1, "d"),
    (1, KILO.pow(6), "as"),
    (1, KILO.pow(5), "fs"),
    (1, KILO.pow(4), "ps"),
    (1, 100, "cs"),
    (1, 10, "ds"),
    (10, 1, "das"),
    (100, 1, "hs"),
    (KILO, 1, "ks"),
    (KILO.pow(2), 1, "Ms"),
    (KILO.pow(3), 1, "Gs"),
    (KILO.pow(4), 1, "Ts"),
    (KILO.pow(5), 1, "Ps"),
    (KILO.pow(6), 1, "Es"),
];

/// `42ms`
pub fn duration(ticks: Ticks<'_>, out: &mut Vec<u8>) {
    match ticks.count {
        Count::Integer(count) => {
            pad::sign(count < 0, None, out);
            pad::digits(count.unsigned_abs(), b'd', out);
        }
        Count::Float(count) => {
            pad::sign(count.is_sign_negative(), None, out);
            match count.abs() {
                finite if finite.is_finite() => Notation::General.write(finite, None, false, out),
                other => out.extend_from_slice(if other.is_nan() { b"nan" } else { b"inf" }),
            }
        }
    }
    let TickUnit { numerator, denominator, .. } = *ticks.unit;
    match UNITS.iter().find(|unit| (unit.0, unit.1) == (numerator, denominator)) {
        Some((.., symbol)) => out.extend_from_slice(symbol.as_bytes()),
        None if denominator == 1 => _ = write!(out, "[{numerator}]s"),
        None => _ = write!(out, "[{numerator}/{denominator}]s"),
    }
}

/// `2026-03-01 14:00:00.250`: in UTC, with as many decimals as the unit needs.
pub fn time(ticks: Ticks<'_>, out: &mut Vec<u8>) {
    let (numerator, denominator) = (ticks.unit.numerator.into(), ticks.unit.denominator.into());
    let scaled = match ticks.count {
        Count::Integer(count) => count.checked_mul(numerator),
        Count::Float(_) => None,
    };
    let Some((seconds, rest)) = scaled.and_then(|scaled| {
        let seconds = i64::try_from(scaled.checked_div_euclid(denominator)?).ok()?;
        Some((seconds, scaled.rem_euclid(denominator)))
    }) else {
        return duration(ticks, out);
    };
    let ((year, month, day), clock) = (date(seconds.div_euclid(86400)), seconds.rem_euclid(86400));
    let (hour, minute, second) = (clock / 3600, clock / 60 % 60, clock % 60);
    _ = write!(out, "{year:04}-{month:02}-{day:02} {hour:02}:{minute:02}:{second:02}");

    let is_exact = |&digits: &u32| numerator * 10i128.pow(digits) % denominator == 0;
    let digits = (0..=18).find(is_exact).unwrap_or(6);
    if digits > 0 {
        _ = write!(out, ".{:01$}", rest * 10i128.pow(digits) / denominator, digits as usize);
    }
}

/// The Gregorian date so many days after 1970 began. Years are counted from March, so that a leap
/// day comes last, in eras of 400 years.
fn date(days: i64) -> (i64, i64, i64) {
    const ERA_DAYS: i64 = 146_097;
    const DAYS_BEFORE_1970: i64 = 719_468;
    let days = days + DAYS_BEFORE_1970;
    let (era, day) = (days.div_euclid(ERA_DAYS), days.rem_euclid(ERA_DAYS));
    let year = (day - day / 1460 + day / 36_524 - day / 146_096) / 365;
    let day = day - (365 * year + year / 4 - year / 100);
    let month = (5 * day + 2) / 153;
    (400 * era + year + month / 10, (month + 2) % 12 + 1, day - (153 * month + 2) / 5 + 1)
}
