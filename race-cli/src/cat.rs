//! `race cat`.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::Result;
use clap::{Args, ValueHint};
use racelog::{
    Cursor, Filter, Gap, GapCause, Item, Log, Offset, Query, Reach, Reader, Time, Withheld,
};

use crate::interrupt::Interrupt;
use crate::print::{Format, Printer};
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

/// Print a log's entries
///
/// Gaps (entries that were discarded, have expired or are damaged) are reported on standard error.
#[derive(Args)]
#[command(after_help = time::HELP)]
pub struct Cat {
    /// The log's directory
    #[arg(value_hint = ValueHint::DirPath)]
    dir: PathBuf,

    /// How to print
    #[arg(long, value_enum, default_value_t)]
    format: Format,

    /// At the end, wait for more, across restarts of the writer
    #[arg(short, long)]
    follow: bool,

    /// Resume where the last reader of this name stopped, and remember the place
    ///
    /// Once the cursor has a place, --since, --from, --tail and --with-state have no effect. It cannot be used with
    /// --until, as it would pass the later entries for good. If retention has overtaken it, the exit status is 3.
    #[arg(long, value_name = "NAME", conflicts_with = "until")]
    cursor: Option<String>,

    #[command(flatten)]
    window: WindowArgs,
}

impl Cat {
    pub fn run(self) -> Result<Outcome> {
        let log = Log::open(&self.dir)?;
        let mut query = self.window.query(&log)?;
        let mut printer = Printer::new(self.format, &log, self.follow)?;
        let interrupt = self.follow.then(|| Interrupt::catch_for(PATIENCE)).transpose()?;
        let cursor = self.cursor.as_deref().map(|name| log.cursor(name)).transpose()?;
        let mut withheld = Withheld::new(Reach::Written);
        if self.follow || cursor.is_some() {
            // An entry that is still in the queue has no offset to go on from.
            query.reach = Reach::Written;
            tell_withheld(withheld.notice(&log));
        }

        if cursor.is_none() && query.filter == Filter::default() {
            printer.mark_supplied(&log)?;
        }
        if cursor.as_ref().and_then(Cursor::position).is_none() {
            printer.mark_edges(&log, &query, self.window.with_state)?;
        }

        let mut relay = Relay::new(&self.window.which, printer);
        match cursor.as_ref().and_then(Cursor::position) {
            Some(position) => (query.from, query.since, query.tail) = (Some(position), None, None),
            None if self.window.with_state => relay.state(&mut log.state_at_start(&query)?)?,
            None => {}
        }

        let mut run = CatRun {
            reader: log.read(&query)?,
            relay,
            receipts: cursor.map(Receipts::new),
            is_overtaken: false,
        };
        let printed = match &interrupt {
            Some(interrupt) => run.follow(interrupt, query.until, withheld),
            None => run.print_all(query == Query::default()),
        }
        .and_then(|()| run.relay.sink.finish());
        run.settle(printed, interrupt.as_ref())?;
        Ok(if run.is_overtaken { Outcome::Damaged } else { run.relay.outcome() })
    }
}

fn tell_withheld(notice: Option<String>) {
    if let Some(notice) = notice {
        warn(format_args!(
            "{notice}; without --follow and --cursor, `race cat` prints the queue too"
        ));
    }
}

struct CatRun<'a> {
    reader: Reader,
    relay: Relay<'a, Printer>,
    receipts: Option<Receipts>,
    /// Entries have expired before the cursor had passed them.
    is_overtaken: bool,
}

impl CatRun<'_> {
    fn print_all(&mut self, is_whole_log: bool) -> Result<()> {
        while self.print_some()? {}
        if is_whole_log { self.relay.sink.print_mark() } else { Ok(()) }
    }

    /// False at the end of the log. It does not stop within a batch, so no signal splits one.
    fn print_some(&mut self) -> Result<bool> {
        if let Some(receipts) = &mut self.receipts {
            receipts.collect(&self.relay.sink)?;
        }
        let (mut left, mut is_in_batch) = (STRIDE, false);
        while (left > 0 || is_in_batch)
            && let Some(item) = self.relay.next(&mut self.reader)?
        {
            if let (Some(receipts), Item::Entry(entry)) = (&mut self.receipts, &item)
                && let Some(offset) = entry.batch_offset()
            {
                receipts.expect(offset, &self.relay.sink);
            }
            if let Item::Gap(Gap { cause: GapCause::Expired, from, to: Some(_), .. }) = item {
                self.is_overtaken |= self.receipts.is_some() && from > Some(Offset::ZERO);
            }
            is_in_batch = matches!(item, Item::Entry(entry) if !entry.ends_batch());
            self.relay.item(item)?;
            left = left.saturating_sub(1);
        }
        if let Some(receipts) = &mut self.receipts {
            receipts.expect(self.reader.position(), &self.relay.sink);
        }
        Ok(left == 0)
    }

    fn follow(
        &mut self,
        interrupt: &Interrupt,
        until: Option<Time>,
        mut withheld: Withheld,
    ) -> Result<()> {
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
            if !self.reader.wait(if is_last_round { Duration::ZERO } else { IDLE_INTERVAL })? {
                tell_withheld(withheld.look_again(self.reader.position()));
            }
            self.relay.sink.check_reader()?;
        }
        Ok(())
    }

    /// Commits the cursor as far as the consumer reads, however the printing has ended.
    fn settle(&mut self, printed: Result<()>, interrupt: Option<&Interrupt>) -> Result<()> {
        let Some(receipts) = &mut self.receipts else { return printed };
        let printed = printed.and_then(|()| self.relay.sink.close());
        let mut signalled = None;
        receipts.settle(&self.relay.sink, || {
            printed.is_err()
                || interrupt.is_some_and(Interrupt::requested)
                    && signalled.get_or_insert_with(Instant::now).elapsed() > LINGER
        })?;
        printed
    }
}
