//! `race state`.

use std::path::PathBuf;

use anyhow::Result;
use clap::{Args, ValueHint};
use racelog::search::parse_moment;
use racelog::{At, Log};

use crate::print::{PrintArgs, Printer};
use crate::relay::Relay;
use crate::report::{Outcome, warn};
use crate::select::FilterArgs;
use crate::time;

/// Print the latest entry of every live key, now or at an earlier moment
#[derive(Args)]
#[command(after_help = time::HELP)]
pub struct StateCommand {
    /// The log's directory
    #[arg(value_hint = ValueHint::DirPath)]
    dir: PathBuf,

    /// The moment: a time, or an offset such as 3:4096, whose entry counts [default: the end of the log]
    #[arg(long, value_name = "TIME|OFFSET", value_parser = parse_moment, allow_hyphen_values = true)]
    at: Option<At>,

    #[command(flatten)]
    print: PrintArgs,

    #[command(flatten)]
    which: FilterArgs,
}

impl StateCommand {
    pub fn run(self) -> Result<Outcome> {
        let log = Log::open(&self.dir)?;
        let search = self.which.search();
        let mut state = search.state(&log, self.at.unwrap_or(At::End))?;
        let mut relay = Relay::new(Printer::new(&self.print, &search, &[(&self.dir, &log)])?);
        if self.at.is_none() {
            relay.sink.use_current_key_shapes(&log)?;
        }
        relay.state(&mut state)?;
        relay.sink.finish()?;
        state.notices()?.iter().for_each(warn);
        Ok(relay.outcome())
    }
}
