//! `race cat`.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use clap::{Args, ValueHint};
use racelog::schema::Level;
use racelog::search::{Matches, Search, Sieve};
use racelog::{Cursor, ErrorKind, Gap, GapCause, Item, Log, Offset, Query, Reach, Time, Withheld};

use crate::files::allow_many_files;
use crate::interrupt::Interrupt;
use crate::print::{PrintArgs, Printer};
use crate::receipts::Receipts;
use crate::relay::Relay;
use crate::report::{Outcome, warn};
use crate::select::WindowArgs;
use crate::time;

/// How long a follower waits, after a signal, for its output to be read.
const LINGER: Duration = Duration::from_secs(2);
/// How long an idle follower sleeps before it looks whether anybody still reads its output. New entries wake it at once.
const IDLE_INTERVAL: Duration = Duration::from_secs(1);
/// How long a follower has, after a signal, to get rid of its output and commit its cursor.
const PATIENCE: Duration = Duration::from_secs(5);
/// How long a follower goes on after the time of `--until`, for entries that are stamped but not yet written.
const GRACE_NS: i64 = 1_000_000_000;
/// Entries between two looks at the clock.
const STRIDE: usize = 256;

/// Print or search a log's entries, or those of several merged by time
///
/// Gaps (entries that were discarded, have expired or are damaged) are reported on standard error.
#[derive(Args)]
#[command(after_help = time::HELP)]
pub struct Cat {
    /// The logs' directories
    #[arg(value_name = "DIR", required = true, value_hint = ValueHint::DirPath)]
    dirs: Vec<PathBuf>,

    #[command(flatten)]
    print: PrintArgs,

    /// At the end, wait for more, across restarts of the writer
    #[arg(short, long, conflicts_with = "reverse")]
    follow: bool,

    /// Resume where the last reader of this name stopped, and remember the place
    ///
    /// Once the cursor has a place, --since, --from, --tail and --with-state have no effect. It cannot be used with
    /// --until, as it would pass the later entries for good. If retention has overtaken it, the exit status is 3.
    #[arg(long, value_name = "NAME", conflicts_with_all = ["until", "reverse"])]
    cursor: Option<String>,

    #[command(flatten)]
    window: WindowArgs,
}

impl Cat {
    pub fn run(mut self) -> Result<Outcome> {
        allow_many_files();
        let logs = self.dirs.iter().map(Log::open).collect::<Result<Vec<_>, _>>()?;
        let mut search = self.window.search()?;
        if self.follow || self.cursor.is_some() {
            // An entry that is still in the queue has no offset to go on from.
            search.reach = Reach::Written;
        }
        let mut sieves = search.sieves(&logs)?;
        sieves[0].notices().iter().for_each(warn);
        let sources: Vec<_> = self.dirs.iter().map(PathBuf::as_path).zip(&logs).collect();
        self.print.follows = self.follow;
        let printer = Printer::new(&self.print, &search, &sources)?;
        let cursors = logs.iter().filter_map(|log| Some(log.cursor(self.cursor.as_deref()?)));
        let cursors = cursors.collect::<Result<Vec<_>, _>>()?;
        let places: Vec<_> =
            (0..logs.len()).map(|log| cursors.get(log).and_then(Cursor::position)).collect();
        for (sieve, place) in sieves.iter_mut().zip(&places) {
            place.inspect(|&position| sieve.resume_at(position));
        }

        let interrupt =
            self.follow.then(|| Interrupt::catch_for(PATIENCE).map(Arc::new)).transpose()?;
        search.keep_going = interrupt.clone().map(|it| Arc::new(move || !it.requested()) as _);
        let matches = match search.run_on(sieves) {
            Err(error) if error.kind() == ErrorKind::Closed => return Ok(Outcome::Done),
            matches => matches?,
        };
        let mut run = CatRun {
            matches,
            relay: Relay::new(printer),
            receipts: cursors.into_iter().map(Receipts::new).collect(),
            withheld: logs.iter().map(|_| Withheld::new(search.reach)).collect(),
            is_overtaken: false,
            has_found: false,
            has_lost_log: false,
        };
        for (log, place) in places.iter().enumerate() {
            run.begin(log, &self, place.is_none())?;
        }
        let is_whole = |sieve: &Sieve| !sieve.is_selective() && *sieve.query() == Query::default();
        let printed = match &interrupt {
            Some(interrupt) => run.follow(interrupt, search.until),
            None => run.print_all(search.last.is_none() && is_whole(run.matches.sieve(0))),
        }
        .and_then(|()| run.relay.sink.finish());
        run.settle(printed, interrupt.as_deref())?;
        let is_answer = !self.follow && self.cursor.is_none();
        if search.level.is_some() && is_answer && !run.has_found && !has_levels(&search, &logs)? {
            warn(
                "no entry has a level; `race write --pattern` takes it from the lines of a text log",
            );
        }
        Ok(match run {
            CatRun { has_lost_log: true, .. } => Outcome::Failed,
            CatRun { is_overtaken: true, .. } => Outcome::Damaged,
            _ => run.relay.outcome(),
        })
    }
}

/// Without any, `--level error` would look like good news.
fn has_levels(search: &Search, logs: &[Log]) -> Result<bool> {
    let Search { since, until, from, .. } = *search;
    let mut matches =
        Search { since, until, from, level: Some(Level::TRACE), ..Search::default() }.run(logs)?;
    while let Some((_, item)) = matches.next()? {
        if matches!(item, Item::Entry(_)) {
            return Ok(true);
        }
    }
    // A window may be empty.
    Ok(Search { since, until, from, ..Search::default() }.run(logs)?.next()?.is_none())
}

struct CatRun {
    matches: Matches,
    relay: Relay<Printer>,
    /// For each log, if there is a cursor.
    receipts: Vec<Receipts>,
    withheld: Vec<Withheld>,
    /// Entries have expired before the cursor had passed them.
    is_overtaken: bool,
    has_found: bool,
    has_lost_log: bool,
}

impl CatRun {
    /// All that comes before a log's entries. A reader that resumes has had some of it.
    fn begin(&mut self, log: usize, cat: &Cat, is_first_run: bool) -> Result<()> {
        let notice = self.withheld[log].notice(self.matches.sieve(log).log());
        self.tell_withheld(log, notice);
        let (sieve, printer) = (self.matches.sieve(log), &mut self.relay.sink);
        if cat.cursor.is_none() && !sieve.is_selective() {
            printer.mark_supplied(sieve.log())?;
        }
        if is_first_run {
            printer.mark_edges(sieve, cat.window.with_state, cat.window.which.reverse)?;
        }
        if is_first_run && cat.window.with_state {
            self.relay.state(&mut self.matches.state_at_start(log)?)?;
        }
        Ok(())
    }

    fn tell_withheld(&mut self, log: usize, notice: Option<String>) {
        self.relay.sink.turn_to(log);
        if let Some(notice) = notice {
            let way_out = "without --follow and --cursor, `race cat` prints the queue too";
            self.relay.sink.warn(format_args!("{notice}; {way_out}"));
        }
    }

    fn print_all(&mut self, is_whole_log: bool) -> Result<()> {
        while self.print_some()? {}
        if is_whole_log { self.relay.sink.print_mark() } else { Ok(()) }
    }

    /// False at the end of the logs. It does not stop within a batch, so no signal splits one.
    fn print_some(&mut self) -> Result<bool> {
        self.receipts.iter_mut().try_for_each(|receipts| receipts.collect(&self.relay.sink))?;
        let (mut left, mut is_in_batch) = (STRIDE, false);
        while left > 0 || is_in_batch {
            let (log, item) = match self.matches.next() {
                Ok(Some(found)) => found,
                // A follower has got a signal.
                Err(error) if error.kind() == ErrorKind::Closed => break,
                Ok(None) => break,
                Err(error) => return Err(error.into()),
            };
            match (self.receipts.get_mut(log), item) {
                (Some(receipts), Item::Entry(entry)) if let Some(offset) = entry.batch_offset() => {
                    receipts.expect(offset, &self.relay.sink);
                }
                (Some(receipts), Item::Gap(Gap { cause, from: Some(from), to: Some(to), .. })) => {
                    self.is_overtaken |= cause == GapCause::Expired && from > Offset::ZERO;
                    receipts.skip(from..to);
                }
                _ => {}
            }
            self.has_found |= matches!(item, Item::Entry(_));
            is_in_batch = matches!(item, Item::Entry(entry) if !entry.ends_batch());
            self.relay.sink.turn_to(log);
            self.relay.item(item)?;
            left = left.saturating_sub(1);
        }
        for (log, receipts) in self.receipts.iter_mut().enumerate() {
            receipts.expect(self.matches.position(log), &self.relay.sink);
        }
        Ok(left == 0)
    }

    fn follow(&mut self, interrupt: &Interrupt, until: Option<Time>) -> Result<()> {
        let deadline = until.map(|until| Time(until.0.saturating_add(GRACE_NS)));
        let mut is_last_round = false;
        while !interrupt.requested() {
            if self.print_some()? {
                continue;
            }
            self.relay.sink.flush()?;
            if is_last_round {
                break;
            }
            // A round reads only up to the end that its wait saw, so a busy writer cannot prolong the last.
            is_last_round = deadline.is_some_and(|deadline| deadline < Time::now());
            let has_grown =
                match self.matches.wait(if is_last_round { Duration::ZERO } else { IDLE_INTERVAL })
                {
                    Err(error) if error.kind() == ErrorKind::NotALog && self.matches.has_logs() => {
                        warn(format_args!("{error} any more; the others are still followed"));
                        self.has_lost_log = true;
                        true
                    }
                    has_grown => has_grown?,
                };
            if !has_grown {
                for log in 0..self.withheld.len() {
                    let notice = self.withheld[log].look_again(self.matches.position(log));
                    self.tell_withheld(log, notice);
                }
            }
            self.relay.sink.check_reader()?;
        }
        Ok(())
    }

    /// Commits the cursors as far as the consumer reads, however the printing has ended.
    fn settle(&mut self, printed: Result<()>, interrupt: Option<&Interrupt>) -> Result<()> {
        if self.receipts.is_empty() {
            return printed;
        }
        let printed = printed.and_then(|()| self.relay.sink.close());
        let mut signalled = None;
        let mut gives_up = || {
            printed.is_err()
                || interrupt.is_some_and(Interrupt::requested)
                    && signalled.get_or_insert_with(Instant::now).elapsed() > LINGER
        };
        self.receipts.iter_mut().try_for_each(|it| it.settle(&self.relay.sink, &mut gives_up))?;
        printed
    }
}
