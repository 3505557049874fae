//! `race export`.

mod chosen;
mod excerpt;
mod parquet_file;
mod target;

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use clap::{Args, ValueHint};
use race_arrow::{ColumnPlan, JsonFields};
use racelog::search::{Search, Sieve, parse_moment};
use racelog::{At, Log, Packer};

use crate::interrupt::Interrupt;
use crate::relay::Sink;
use crate::report::{Outcome, Usage, warn};
use crate::select::WindowArgs;
use crate::time;
use chosen::Chosen;
use excerpt::Excerpt;
use parquet_file::ParquetFile;
use target::{Target, TargetKind};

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

    /// Export what `race state` prints: the latest entry of every live key (Parquet only)
    #[arg(long, conflicts_with_all = ["since", "until", "from", "with_state"])]
    state: bool,

    /// The moment of --state: a time, or an offset such as 3:4096 [default: the end of the log]
    #[arg(long, value_name = "TIME|OFFSET", value_parser = parse_moment, allow_hyphen_values = true, requires = "state")]
    at: Option<At>,

    /// Give each member of JSON objects a typed column; this reads the entries twice (Parquet only)
    #[arg(long)]
    json_fields: bool,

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
        if let TargetKind::Log = kind {
            self.check_for_log()?;
        }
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
        let choose = || self.choose(&log, &search, kind);
        let chosen = choose()?;
        let target = Target::prepare(&self.out, kind, self.force, &self.dir)?;
        let (draft, audience) = (target.draft(), target.audience()?);
        let outcome = match kind {
            TargetKind::Parquet => (self.plan(chosen.sieve(), choose, &interrupt))
                .and_then(|plan| ParquetFile::create(&draft, audience, log.id(), plan))
                .and_then(|file| chosen.copy(file, &interrupt)),
            TargetKind::Log => Excerpt::create(&draft, audience, chosen.sieve())
                .and_then(|excerpt| chosen.copy(excerpt, &interrupt)),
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

    fn check_for_log(&self) -> Result<()> {
        let refuse = |why: &str| Usage(why.into());
        ensure!(
            !self.window.which.reverse,
            refuse("a log keeps its order; --reverse is for Parquet")
        );
        ensure!(!self.json_fields, refuse("a log has no columns; --json-fields is for Parquet"));
        ensure!(
            !self.state,
            refuse(
                "--state is for Parquet; a log begins with the state, so give its moment as both --since and --until"
            )
        );
        Ok(())
    }

    fn choose(&self, log: &Log, search: &Search, kind: TargetKind) -> Result<Chosen> {
        Ok(if self.state {
            Chosen::State(search.state(log, self.at.unwrap_or(At::End))?.into())
        } else {
            let with_state = self.window.with_state || matches!(kind, TargetKind::Log);
            Chosen::Window { matches: search.run(std::slice::from_ref(log))?.into(), with_state }
        })
    }

    fn plan(
        &self,
        sieve: &Sieve,
        choose: impl Fn() -> Result<Chosen>,
        interrupt: &Interrupt,
    ) -> Result<ColumnPlan> {
        let declarations = sieve.log().declarations()?.into_iter();
        let included = declarations.filter(|(kind, it)| sieve.includes(*kind, it));
        let mut plan = ColumnPlan::new(&[], included.map(|(_, declaration)| declaration));
        if self.json_fields {
            let mut fields = JsonFields::default();
            choose()?.preview(interrupt, |entry| fields.observe(entry))?;
            plan = plan.with_json(&fields);
        }
        plan.notices().iter().for_each(warn);
        Ok(plan)
    }
}
