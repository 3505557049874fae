//! Described structs, against a plain append of as many bytes from the same language.

use anyhow::Result;

use crate::figure::Figure;
use crate::figure::Goal::AtMost;
use crate::job::Job;
use crate::suite::Suite;

/// What the drivers call each, its title, its size, and how many plain appends it may cost.
const RECORDS: [(&str, &str, u64, f64); 2] = [
    ("fixed", "A fixed struct", 32, 1.05),
    ("order", "A record with a string and a list", 64, 1.5),
];

pub fn calls(suite: &Suite) -> Result<Vec<Figure>> {
    let mut figures = Vec::new();
    for (record, title, bytes, most) in RECORDS {
        let job = Job::calls(suite.scaled(200_000), bytes, 20, 100_000);
        let cases =
            [("typed", job.clone().with("record", record)), ("plain", job.with("record", "plain"))];
        for (name, language) in [("race-cpp", "C++"), ("race-rust", "Rust")] {
            let contender = suite.contender(name)?;
            let trials = suite.interleave(&cases, 7, |job| suite.run(contender, job))?;
            let title = format!("{title}, {bytes} B, from {language}: call time in bursts, p50");
            figures.push(
                trials.figure(&title, "ns", |it| it.get("p50_ns"))?.target("plain", AtMost(most)),
            );
        }
    }
    Ok(figures)
}
