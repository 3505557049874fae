//! What was measured, and whether it meets its target.

use std::fmt;

use serde::{Deserialize, Serialize};

/// One quantity, for a subject and for what it is compared with.
#[derive(Serialize, Deserialize)]
pub struct Figure {
    pub title: String,
    pub unit: String,
    pub subject: String,
    pub series: Vec<Series>,
    /// Whether the chart shows it.
    pub charted: bool,
}

/// One value a round, in ascending order. A missing contender has none.
#[derive(Serialize, Deserialize)]
pub struct Series {
    pub name: String,
    pub values: Vec<f64>,
    pub outside: bool,
    /// On the subject it bounds the median; on any other, the subject's median divided by this one's.
    pub target: Option<Goal>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub enum Goal {
    AtLeast(f64),
    AtMost(f64),
    Under(f64),
}

impl Figure {
    pub fn new(title: &str, unit: &str, subject: &str, series: Vec<Series>) -> Self {
        Self {
            title: title.into(),
            unit: unit.into(),
            subject: subject.into(),
            series,
            charted: false,
        }
    }

    pub fn target(self, name: &str, target: Goal) -> Self {
        self.target_for(|series| series.name == name, target)
    }

    pub fn target_for_outsiders(self, target: Goal) -> Self {
        self.target_for(|series| series.outside, target)
    }

    fn target_for(mut self, is_meant: impl Fn(&&mut Series) -> bool, target: Goal) -> Self {
        self.series.iter_mut().filter(is_meant).for_each(|series| series.target = Some(target));
        self
    }

    pub fn charted(self, charted: bool) -> Self {
        Self { charted, ..self }
    }

    pub fn subject_median(&self) -> Option<f64> {
        self.series.iter().find(|series| series.name == self.subject)?.median()
    }

    /// The subject's median divided by that of another series.
    pub fn ratio(&self, other: &Series) -> Option<f64> {
        Some(self.subject_median()? / other.median()?).filter(|_| other.name != self.subject)
    }

    /// `None` if there is no target, or nothing to judge it by.
    pub fn meets_target(&self, series: &Series) -> Option<bool> {
        let value = if series.name == self.subject { series.median() } else { self.ratio(series) }?;
        Some(match series.target? {
            Goal::AtLeast(bound) => value >= bound,
            Goal::AtMost(bound) => value <= bound,
            Goal::Under(bound) => value < bound,
        })
    }
}

impl Series {
    pub fn new(name: &str, mut values: Vec<f64>, outside: bool) -> Self {
        values.sort_by(f64::total_cmp);
        Self { name: name.to_owned(), values, outside, target: None }
    }

    pub fn median(&self) -> Option<f64> {
        let last = self.values.len().checked_sub(1)?;
        Some(self.values[last / 2].midpoint(self.values[last.div_ceil(2)]))
    }

    pub fn range(&self) -> Option<(f64, f64)> {
        Some((*self.values.first()?, *self.values.last()?))
    }
}

impl fmt::Display for Goal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::AtLeast(bound) => write!(f, "≥ {bound}"),
            Self::AtMost(bound) => write!(f, "≤ {bound}"),
            Self::Under(bound) => write!(f, "< {bound}"),
        }
    }
}

/// Three significant digits, or all of the whole ones.
pub fn rounded(value: f64) -> String {
    let decimals =
        if value == 0.0 { 0.0 } else { (2.0 - value.abs().log10().floor()).clamp(0.0, 6.0) };
    format!("{value:.0$}", decimals as usize)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn verdicts(race: &[f64], peer: &[f64], name: &str, target: Goal) -> Vec<Option<bool>> {
        let series = vec![
            Series::new("race", race.to_vec(), false),
            Series::new("peer", peer.to_vec(), false),
        ];
        let figure = Figure::new("Rate", "M/s", "race", series).target(name, target);
        figure.series.iter().map(|series| figure.meets_target(series)).collect()
    }

    #[test]
    fn a_peers_target_bounds_the_ratio_of_the_medians() {
        let (race, peer) = ([90.0, 1.0, 30.0], [12.0, 8.0]);
        assert_eq!(verdicts(&race, &peer, "peer", Goal::AtLeast(3.0)), [None, Some(true)]);
        assert_eq!(verdicts(&race, &peer, "peer", Goal::AtLeast(3.1)), [None, Some(false)]);
        assert_eq!(verdicts(&race, &peer, "peer", Goal::Under(3.0)), [None, Some(false)]);
    }

    #[test]
    fn the_subjects_target_bounds_its_own_median() {
        assert_eq!(verdicts(&[30.0], &[10.0], "race", Goal::AtMost(29.0)), [Some(false), None]);
    }

    #[test]
    fn a_target_against_a_missing_peer_is_never_met() {
        assert_eq!(verdicts(&[30.0], &[], "peer", Goal::AtLeast(1.0)), [None, None]);
    }

    #[test]
    fn numbers_keep_three_significant_digits() {
        assert_eq!(
            [0.0, 0.004567, 1.0, 36.04, 12345.6].map(rounded),
            ["0", "0.00457", "1.00", "36.0", "12346"]
        );
    }
}
