//! `race export`.

mod cell;
mod column;
mod column_shape;
mod excerpt;
mod plan;
mod table;
mod target;

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use clap::{Args, ValueHint};
use indicatif::ProgressBar;
use racelog::search::Matches;
use racelog::{Entry, Gap, Log, Packer};

use crate::interrupt::Interrupt;
use crate::relay::{Relay, Sink};
use crate::report::{Outcome, Usage, progress_bar, warn};
use crate::select::WindowArgs;
use crate::time;
use excerpt::Excerpt;
use table::Table;
use target::{Target, TargetKind};

/// Entries between two updates of the progress bar.
const PROGRESS_STEP: u64 = 256;

/// Copy entries to a Parquet file, or to a new log
///
/// A Parquet file has a typed column for each declared field. A new log is self-contained: it starts with the state at
/// the beginning of the window, and keeps declarations, gaps and supplied snapshots. OUT appears only once it is complete.
#[derive(Args)]
#[command(after_help = time::HELP)]
pub struct Export {
    /// The log's directory
    #[arg(value_hint = ValueHint::DirPath)]
    dir: PathBuf,

    /// NAME.parquet, or the directory of the new log
    out: PathBuf,

    /// Replace OUT if it exists; a directory is replaced only if it holds a log and nothing else
    #[arg(long)]
    force: bool,

    /// Pack the new log, as `race pack` does
    #[arg(long)]
    pack: bool,

    #[command(flatten)]
    window: WindowArgs,
}

/// An output that is of use only once it is finished.
trait Output: Sink {
    /// Says that the state is done, and that the window's own entries follow.
    fn begin_window(&mut self) {}

    fn finish(self) -> Result<()>;
}

impl Export {
    pub fn run(self) -> Result<Outcome> {
        let kind = TargetKind::of(&self.out)?;
        ensure!(
            !(self.window.which.reverse && matches!(kind, TargetKind::Log)),
            Usage("a log keeps its order; --reverse is for Parquet".into())
        );
        ensure!(
            !self.pack || matches!(kind, TargetKind::Log),
            Usage("--pack is for a new log: a Parquet file is compressed anyway".into())
        );
        let log = Log::open(&self.dir)?;
        let mut search = self.window.search()?;
        // A signal becomes an error, so that the unfinished output is removed.
        let interrupt = Arc::new(Interrupt::catch()?);
        let signal = Arc::clone(&interrupt);
        search.keep_going = Some(Arc::new(move || !signal.requested()));
        let mut matches = search.run(std::slice::from_ref(&log))?;
        let target = Target::prepare(&self.out, kind, self.force, &self.dir)?;
        let audience = target.audience()?;
        let outcome = match kind {
            TargetKind::Parquet => Table::create(&target.draft(), audience, &log, matches.sieve(0))
                .and_then(|table| {
                    self.copy(&mut matches, self.window.with_state, table, &interrupt)
                }),
            TargetKind::Log => Excerpt::create(&target.draft(), audience, matches.sieve(0))
                .and_then(|excerpt| self.copy(&mut matches, true, excerpt, &interrupt)),
        }
        .with_context(|| format!("cannot export to {}", self.out.display()))?;
        if self.pack {
            let packed = crate::pack::pack(&mut Packer::open(target.draft())?, &interrupt)?;
            ensure!(packed.refusals.is_empty(), "cannot pack {}", self.out.display());
        }
        // A filter may have let no entry through since the signal.
        ensure!(!interrupt.requested(), "cannot export to {}: interrupted", self.out.display());
        target.publish()?;
        Ok(outcome)
    }

    fn copy(
        &self,
        matches: &mut Matches,
        with_state: bool,
        output: impl Output,
        interrupt: &Interrupt,
    ) -> Result<Outcome> {
        let bar = progress_bar("exporting");
        let mut relay = Relay::new(Watched { output, bar: &bar, interrupt });
        if with_state {
            relay.state(&mut matches.state_at_start(0)?)?;
        }
        relay.sink.output.begin_window();
        let (log, start) = (matches.sieve(0).log().clone(), matches.position(0));
        bar.set_length(log.bytes_between(start, log.end()));
        for number in 0_u64.. {
            let Some((_, item)) = matches.next()? else { break };
            relay.item(item)?;
            if number.is_multiple_of(PROGRESS_STEP) && !bar.is_hidden() {
                bar.set_position(log.bytes_between(start, matches.position(0)));
            }
        }
        let outcome = relay.outcome();
        relay.sink.output.finish()?;
        Ok(outcome)
    }
}

/// An output with the user looking on: gaps are reported, and a signal stops it.
struct Watched<'a, O> {
    output: O,
    bar: &'a ProgressBar,
    interrupt: &'a Interrupt,
}

impl<O: Output> Sink for Watched<'_, O> {
    fn entry(&mut self, entry: Entry<'_>) -> Result<()> {
        ensure!(!self.interrupt.requested(), "interrupted");
        self.output.entry(entry)
    }

    fn gap(&mut self, gap: Gap) -> Result<()> {
        self.bar.suspend(|| warn(gap));
        self.output.gap(gap)
    }
}
