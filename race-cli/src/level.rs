//! `race level`.

use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::Result;
use clap::{Args, ValueHint};
use racelog::statement::{LevelFilter, RunningLevels};
use racelog::text::escape::Harmless;

use crate::report::Outcome;

/// Show or change which statements a running program records
///
/// A change holds at once, and until the program closes the log. The levels that are then in force are printed.
#[derive(Args)]
pub struct LevelCommand {
    /// The log's directory
    #[arg(value_hint = ValueHint::DirPath)]
    dir: PathBuf,

    /// `net=debug` changes one category, and those beneath it; `info` or `warning,net=debug` replaces all
    ///
    /// The levels are trace, debug, info, notice, warning, error, critical and off.
    #[arg(value_parser = check)]
    levels: Option<String>,
}

fn check(levels: &str) -> racelog::Result<String> {
    LevelFilter::default().with(levels).map(|_| levels.into())
}

impl LevelCommand {
    pub fn run(self) -> Result<Outcome> {
        let levels = match &self.levels {
            None => RunningLevels::open(&self.dir)?.get()?,
            Some(changes) => RunningLevels::open_to_change(&self.dir)?.set(changes)?,
        };
        writeln!(io::stdout(), "{}", Harmless(levels))?;
        Ok(Outcome::Done)
    }
}
