//! Durations and points in time, in the unit that the program had them in.

use race_logfile::Time;

use crate::Shape;

const NANOSECONDS_A_SECOND: u64 = 1_000_000_000;

/// How ticks are counted. One lasts `numerator / denominator` seconds, and neither is zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "json", derive(serde::Serialize, serde::Deserialize))]
#[allow(missing_docs, reason = "they are those of C++'s std::ratio")]
pub struct TickUnit {
    /// How the count is stored.
    pub count: CountKind,
    pub numerator: u64,
    pub denominator: u64,
}

impl TickUnit {
    /// Nanoseconds in 64 bits.
    pub const NANOSECONDS: Self = Self { count: CountKind::I64, ..Self::WIDE_NANOSECONDS };
    /// Nanoseconds in 128 bits, which hold any `Duration` or `SystemTime`.
    pub const WIDE_NANOSECONDS: Self =
        Self { count: CountKind::I128, numerator: 1, denominator: NANOSECONDS_A_SECOND };
}

/// The kinds of number that count ticks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(
    feature = "json",
    derive(serde::Serialize, serde::Deserialize),
    serde(rename_all = "lowercase")
)]
#[allow(missing_docs, reason = "they are Rust's types of the same names")]
pub enum CountKind {
    I64,
    F64,
    I128,
}

impl CountKind {
    /// The shape of the count.
    pub fn shape(self) -> Shape {
        match self {
            Self::I64 => Shape::I64,
            Self::F64 => Shape::F64,
            Self::I128 => Shape::I128,
        }
    }

    /// The kind whose shape has this code.
    pub fn from_code(code: u8) -> Option<Self> {
        [Self::I64, Self::F64, Self::I128].into_iter().find(|kind| kind.shape().code() == code)
    }
}

/// A number of ticks.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Count {
    /// A whole number.
    Integer(i128),
    /// Any `double`.
    Float(f64),
}

/// A duration, or the time since 1970.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Ticks<'a> {
    /// How many.
    pub count: Count,
    /// How long each is.
    pub unit: &'a TickUnit,
}

impl Ticks<'_> {
    /// The whole nanoseconds. They saturate, and NaN is zero.
    pub fn nanoseconds(self) -> i128 {
        let numerator = i128::from(self.unit.numerator) * i128::from(NANOSECONDS_A_SECOND);
        let denominator = i128::from(self.unit.denominator.max(1));
        let roughly = |count: f64| (count * numerator as f64 / denominator as f64).round() as i128;
        match self.count {
            Count::Integer(count) if numerator == denominator => count,
            Count::Integer(count) => count
                .checked_mul(numerator)
                .map_or_else(|| roughly(count as f64), |product| product.div_euclid(denominator)),
            Count::Float(count) => roughly(count),
        }
    }

    /// The time so long after 1970, if it lies between 1677 and 2262.
    pub fn time(self) -> Option<Time> {
        self.nanoseconds().try_into().ok().map(Time)
    }
}
