//! `race generate`, which `make install` runs.

use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::{Args, CommandFactory};
use clap_complete::Shell;

use crate::Cli;
use crate::report::Outcome;

/// Write the man pages to DIR/man1 and the shell completions to DIR/completions
#[derive(Args)]
pub struct Generate {
    dir: PathBuf,
}

impl Generate {
    pub fn run(self) -> Result<Outcome> {
        self.write().with_context(|| format!("cannot write to {}", self.dir.display()))?;
        Ok(Outcome::Done)
    }

    fn write(&self) -> Result<()> {
        let (manuals, completions) = (self.dir.join("man1"), self.dir.join("completions"));
        fs::create_dir_all(&manuals)?;
        fs::create_dir_all(&completions)?;
        clap_mangen::generate_to(Cli::command(), manuals)?;
        for shell in [Shell::Bash, Shell::Zsh, Shell::Fish] {
            clap_complete::generate_to(shell, &mut Cli::command(), "race", &completions)?;
        }
        Ok(())
    }
}
