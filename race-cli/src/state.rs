//! `race state`.

use std::path::PathBuf;

use anyhow::Result;
use clap::{Args, ValueHint};
use racelog::{At, Log};

use crate::print::{Format, Printer};
use crate::relay::Relay;
use crate::report::Outcome;
use crate::select::Which;
use crate::time;

/// Print the latest entry of every live key, now or at an earlier moment
#[derive(Args)]
#[command(after_help = time::HELP)]
pub struct State {
    /// The log's directory
    #[arg(value_hint = ValueHint::DirPath)]
    dir: PathBuf,

    /// The moment: a time, or an offset such as 3:4096, whose entry counts [default: the end of the log]
    #[arg(long, value_name = "TIME|OFFSET", value_parser = time::parse_moment, allow_hyphen_values = true)]
    at: Option<At>,

    /// How to print
    #[arg(long, value_enum, default_value_t)]
    format: Format,

    #[command(flatten)]
    which: Which,
}

impl State {
    pub fn run(self) -> Result<Outcome> {
        let log = Log::open(&self.dir)?;
        let state = log.state(self.at.unwrap_or(At::End), &self.which.filter(&log)?)?;
        let mut relay = Relay::new(&self.which, Printer::new(self.format, &log, false)?);
        relay.state(state)?;
        relay.sink.finish()?;
        Ok(relay.outcome())
    }
}
