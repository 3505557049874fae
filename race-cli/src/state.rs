//! `race state`.

use std::path::PathBuf;

use anyhow::Result;
use clap::{Args, ValueHint};
use racelog::{At, Edges, Log, Offset, Time};

use crate::print::{Format, Printer};
use crate::relay::Relay;
use crate::report::{Outcome, count, describe, warn};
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
    #[arg(long, value_name = "TIME|OFFSET", value_parser = time::parse_moment, allow_hyphen_values = true)]
    at: Option<At>,

    /// How to print
    #[arg(long, value_enum, default_value_t)]
    format: Format,

    #[command(flatten)]
    which: FilterArgs,
}

impl StateCommand {
    pub fn run(self) -> Result<Outcome> {
        let log = Log::open(&self.dir)?;
        let filter = self.which.filter(&log)?;
        let mut state = log.state(self.at.unwrap_or(At::End), &filter)?;
        let mut relay = Relay::new(&self.which, Printer::new(self.format, &log, false)?);
        if self.at.is_none() {
            relay.sink.use_current_key_shapes(&log)?;
        }
        relay.state(&mut state)?;
        relay.sink.finish()?;
        // A gap that is still in the queue has no offset, and is the latest.
        if let Some(latest) =
            state.losses().iter().max_by_key(|gap| gap.from.unwrap_or(Offset::MAX))
        {
            let earlier = match state.losses().len() as u64 - 1 {
                0 => String::new(),
                gaps => format!(", after {}", count(gaps, "such gap", "such gaps")),
            };
            warn(format_args!(
                "{latest}{earlier}; the state lacks any puts and deletes among them"
            ));
        }
        let Edges { since, filter: window, .. } = log.edges()?;
        if since == Some(Time::MAX) {
            warn("this log was copied without the state at its start, and lacks the earlier keys");
        }
        let is_wider = filter.types.is_empty() && !window.types.is_empty()
            || filter.key.is_none() && window.key.is_some();
        if let Some(selection) = describe(&window).filter(|_| is_wider) {
            warn(format_args!("this log was exported with only {selection}"));
        }
        Ok(relay.outcome())
    }
}
