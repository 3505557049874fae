//! Compares decimal numbers exactly. A float would confuse neighbouring integers of 64 bits.

use std::cmp::Ordering;

use crate::schema::Value;

/// A number of any size: 0.`digits` times ten to the power of `point`.
#[derive(Clone)]
pub struct ExactNumber {
    /// How it compares with zero.
    sign: Ordering,
    /// Neither the first nor the last is zero.
    digits: String,
    point: i64,
    /// The same as the units and scale of a decimal, if it fits in one.
    decimal: Option<(i128, u32)>,
}

impl ExactNumber {
    /// Reads such as `-12`, `0.50`, `1e9` and `0xff`.
    pub fn parse(text: &str) -> Option<Self> {
        if let Some(hex) = text.strip_prefix("0x") {
            return Self::parse(&u128::from_str_radix(hex, 16).ok()?.to_string());
        }
        let unsigned = text.strip_prefix(['-', '+']).unwrap_or(text);
        let (mantissa, exponent) = unsigned.split_once(['e', 'E']).unwrap_or((unsigned, "0"));
        let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
        let all = [whole, fraction].concat();
        if all.is_empty() || !all.bytes().all(|byte| byte.is_ascii_digit()) {
            return None;
        }
        let significant = all.trim_start_matches('0');
        let point = i64::from(exponent.parse::<i32>().ok()?) + significant.len() as i64
            - fraction.len() as i64;
        let digits = significant.trim_end_matches('0');
        if digits.is_empty() {
            return Some(Self {
                sign: Ordering::Equal,
                digits: String::new(),
                point: 0,
                decimal: Some((0, 0)),
            });
        }
        let sign = if text.starts_with('-') { Ordering::Less } else { Ordering::Greater };
        let decimal = || {
            let (units, zeros) =
                (digits.parse::<i128>().ok()? * sign as i128, point - digits.len() as i64);
            Some((scaled(units, zeros.max(0).try_into().ok()?)?, (-zeros).max(0).try_into().ok()?))
        };
        Some(Self { sign, digits: digits.into(), point, decimal: decimal() })
    }

    /// How the decimal of these units and scale compares with this number.
    #[inline]
    pub fn place_of(&self, units: i128, scale: u8) -> Option<Ordering> {
        match self.decimal {
            Some((own, own_scale)) if own_scale == u32::from(scale) => Some(units.cmp(&own)),
            Some((own, own_scale))
                if let (Some(units), Some(own)) =
                    (scaled(units, own_scale), scaled(own, scale.into())) =>
            {
                Some(units.cmp(&own))
            }
            _ => self.place_of_text(&Value::Decimal { units, scale }.to_string()),
        }
    }

    /// How `text` compares with this number, if it is one.
    pub fn place_of_text(&self, text: &str) -> Option<Ordering> {
        let other = Self::parse(text)?;
        let by_size = (other.point, &other.digits).cmp(&(self.point, &self.digits));
        Some(other.sign.cmp(&self.sign).then(if self.sign.is_lt() {
            by_size.reverse()
        } else {
            by_size
        }))
    }
}

#[inline]
fn scaled(units: i128, power: u32) -> Option<i128> {
    units.checked_mul(10_i128.checked_pow(power)?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_order_as_their_values_do_however_they_are_spelled() {
        let rising: &[&[&str]] = &[
            &["-1e400"],
            &["-9223372036854775808"],
            &["-9223372036854775807.5"],
            &["-1", "-1.000", "-10e-1"],
            &["-0.05", "-.05"],
            &["0", "-0.0", "0e9"],
            &["1e-60"],
            &["255", "0xff", "+2.55E2", "00255."],
            &["9007199254740992"],
            &["9007199254740993"],
            &["170141183460469231731687303715884105727"],
            &["340282366920938463463374607431768211455"],
        ];
        let all = || {
            (0..).zip(rising).flat_map(|(place, same)| same.iter().map(move |text| (place, *text)))
        };
        for (place, text) in all() {
            for (other_place, other) in all() {
                let (number, expected) =
                    (ExactNumber::parse(other).unwrap(), Some(i32::cmp(&place, &other_place)));
                assert_eq!(number.place_of_text(text), expected, "{text} and {other}");
                if let Some((units, scale)) = ExactNumber::parse(text).unwrap().decimal {
                    assert_eq!(number.place_of(units, scale as u8), expected, "{text} and {other}");
                }
            }
        }
        assert!(
            ["", "-", ".", "1e", "1.2.3", "--1", "inf", "1,000"]
                .iter()
                .all(|it| ExactNumber::parse(it).is_none())
        );
    }
}
