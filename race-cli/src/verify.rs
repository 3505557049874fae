//! `race verify`.

use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::Result;
use clap::{Args, ValueHint};
use racelog::text::escape::Harmless;
use racelog::{Log, Verdict};

use crate::report::{Outcome, count, progress};

/// Check every checksum, the chain of parts, the snapshots' links and the index
///
/// Changes nothing, and may run while the log is written. The exit status is 3 if there is damage.
#[derive(Args)]
pub struct Verify {
    /// The log's directory
    #[arg(value_hint = ValueHint::DirPath)]
    dir: PathBuf,
}

impl Verify {
    pub fn run(self) -> Result<Outcome> {
        let verdict = Log::open(&self.dir)?.verify(progress("verifying"))?;
        match write_verdict(&mut io::stdout().lock(), &verdict) {
            // The status is the verdict, and must not change because `head` left early.
            Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error.into()),
            _ => Ok(Outcome::damaged_if(!verdict.damage.is_empty())),
        }
    }
}

fn write_verdict(out: &mut impl Write, verdict: &Verdict) -> io::Result<()> {
    for note in &verdict.notes {
        writeln!(out, "note: {}", Harmless(note))?;
    }
    for damage in &verdict.damage {
        writeln!(out, "{}", Harmless(damage))?;
    }
    let word = if verdict.damage.is_empty() { "sound" } else { "damaged" };
    let entries = count(verdict.entries, "entry", "entries");
    let snapshots = count(verdict.snapshots, "snapshot", "snapshots");
    writeln!(out, "{word}: {entries} and {snapshots} are intact")
}
