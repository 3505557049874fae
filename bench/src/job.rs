//! The protocol between the suite and a driver: a job goes in as arguments, and readings come out as lines.

use std::collections::BTreeMap;
use std::fmt::Display;

use anyhow::{Context, Result};

/// One run of a driver.
#[derive(Clone)]
pub struct Job {
    pub entries: u64,
    pub payload_bytes: u64,
    /// The entries are a multiple of this, so that all threads, or all bursts, have as many.
    group: u64,
    settings: Vec<String>,
}

impl Job {
    /// Appends flat out.
    pub fn rate(entries: u64, payload_bytes: u64, threads: u64) -> Self {
        Self::new("rate", entries, payload_bytes, threads).with("threads", threads)
    }

    /// Times `burst` calls every `period_ns`, and leaves the first tenth out.
    pub fn calls(entries: u64, payload_bytes: u64, burst: u64, period_ns: u64) -> Self {
        Self::new("calls", entries, payload_bytes, burst)
            .with("burst", burst)
            .with("period_ns", period_ns)
            .with("warm", entries / 10)
    }

    /// Sleeps for `period_ns` after each append.
    pub fn trickle(entries: u64, payload_bytes: u64, period_ns: u64) -> Self {
        Self::new("trickle", entries, payload_bytes, 1).with("period_ns", period_ns)
    }

    fn new(workload: &str, entries: u64, payload_bytes: u64, group: u64) -> Self {
        Self { entries, payload_bytes, group, settings: Vec::new() }
            .shortened(1)
            .with("workload", workload)
    }

    pub fn with(mut self, name: &str, value: impl Display) -> Self {
        self.settings.push(format!("{name}={value}"));
        self
    }

    /// The same job with a `divisor`th of the entries.
    pub fn shortened(&self, divisor: u64) -> Self {
        Self {
            entries: self.entries.div_ceil(divisor).next_multiple_of(self.group),
            ..self.clone()
        }
    }

    pub fn total_payload_bytes(&self) -> u64 {
        self.entries * self.payload_bytes
    }

    pub fn arguments(&self) -> impl Iterator<Item = String> {
        let sizes = [format!("entries={}", self.entries), format!("bytes={}", self.payload_bytes)];
        sizes.into_iter().chain(self.settings.iter().cloned())
    }
}

/// The named numbers that one run gave.
#[derive(Clone, Default)]
pub struct Readings(BTreeMap<String, f64>);

impl Readings {
    /// Reads lines such as `seconds 0.25`.
    pub fn parse(output: &str) -> Result<Self> {
        output.lines().try_fold(Self::default(), |readings, line| {
            let reading =
                line.split_once(' ').and_then(|(name, value)| Some((name, value.parse().ok()?)));
            let (name, value) =
                reading.with_context(|| format!("expected a name and a number, got {line:?}"))?;
            Ok(readings.with(name, value))
        })
    }

    pub fn of(name: &str, value: f64) -> Self {
        Self::default().with(name, value)
    }

    pub fn with(mut self, name: &str, value: f64) -> Self {
        self.0.insert(name.to_owned(), value);
        self
    }

    pub fn get(&self, name: &str) -> Result<f64> {
        self.0.get(name).copied().with_context(|| format!("the driver did not print {name}"))
    }

    pub fn entries_per_second(&self) -> Result<f64> {
        Ok(self.get("entries")? / self.get("seconds")?)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_shortened_job_still_divides_among_its_threads() {
        assert_eq!(Job::rate(1000, 32, 64).entries, 1024);
        assert_eq!(Job::rate(1000, 32, 64).shortened(20).entries, 64);
    }

    #[test]
    fn a_line_that_is_no_reading_is_quoted_in_the_error() {
        assert_eq!(Readings::parse("seconds 2.5e-1\n").unwrap().get("seconds").unwrap(), 0.25);
        let error = Readings::parse("seconds 1\nqueue is full\n").err().unwrap();
        assert!(error.to_string().contains("queue is full"));
    }
}
