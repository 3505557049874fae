//! `race cursors`.

use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::Result;
use clap::{Args, ValueHint};
use racelog::Log;

use crate::info::write_cursors;
use crate::report::Outcome;

/// List a log's cursors, or remove one that is abandoned
///
/// Retention keeps each delete until all cursors have passed it.
#[derive(Args)]
pub struct CursorsCommand {
    /// The log's directory
    #[arg(value_hint = ValueHint::DirPath)]
    dir: PathBuf,

    /// Remove this cursor, unless a consumer holds it
    #[arg(long, value_name = "NAME")]
    remove: Option<String>,
}

impl CursorsCommand {
    pub fn run(self) -> Result<Outcome> {
        let log = Log::open(&self.dir)?;
        match &self.remove {
            Some(name) => log.remove_cursor(name)?,
            None => {
                let mut table = Vec::new();
                write_cursors(&mut table, &log.cursors()?)?;
                io::stdout().write_all(table.trim_ascii_start())?;
            }
        }
        Ok(Outcome::Done)
    }
}
