//! `race state`.

use std::path::PathBuf;

use anyhow::Result;
use clap::{Args, ValueHint};
use racelog::search::parse_moment;
use racelog::{At, Log, Offset, Time};

use crate::print::{PrintArgs, Printer};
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
        let edges = log.edges()?;
        if edges.is_sifted {
            warn("this log holds only what a search found, so keys may be missing or out of date");
        } else if edges.since == Some(Time::MAX) {
            warn("this log was copied without the state at its start, and lacks the earlier keys");
        }
        let has_some_keys = edges.filter.key.is_some() || !edges.keys.is_empty();
        let is_wider = search.types.is_empty() && !edges.filter.types.is_empty()
            || search.keys.len() != 1 && has_some_keys;
        if let Some(selection) = describe(&edges).filter(|_| is_wider) {
            warn(format_args!("this log was exported with only {selection}"));
        }
        Ok(relay.outcome())
    }
}
