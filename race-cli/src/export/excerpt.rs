//! A window of a log, as a log of its own.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use racelog::search::Sieve;
use racelog::statement::{RegisteredSite, register};
use racelog::{
    AppendError, Batch, Entry, Gap, GapCause, Log, Logger, Offset, Options, Supplied, Type,
};

use super::Output;
use super::target::Audience;
use crate::print::{Declared, site_of};
use crate::relay::Sink;

pub struct Excerpt {
    logger: Logger,
    options: Options,
    dir: PathBuf,
    batch: Batch,
    declared: Declared,
    sites: HashMap<u64, &'static RegisteredSite>,
    source: Log,
    /// Those that are still to be copied, newest first.
    supplied: Vec<Supplied>,
    is_in_window: bool,
}

impl Excerpt {
    pub fn create(dir: &Path, audience: Audience, sieve: &Sieve) -> Result<Self> {
        let (source, query) = (sieve.log(), sieve.query());
        let mut options = Options::new();
        // The default admits the group, and unlike a mode that is set, it heeds the umask.
        if let Audience::Owner = audience {
            options.set("file-mode", "0600")?;
        }
        // A small queue, as its file travels with the log. Nothing is waiting on a copy, so a slow disk may take its time.
        let logger = options.set("queue-size", "1MiB")?.set("full-timeout", "60s")?.open(dir)?;
        logger.record_edges(&sieve.narrow(source.edges_of(query)?)?)?;
        let supplied =
            if sieve.is_selective() { Vec::new() } else { source.supplied_within(query)? };
        Ok(Self {
            logger,
            options,
            dir: dir.into(),
            batch: Batch::new(),
            declared: Declared::default(),
            sites: HashMap::new(),
            source: source.clone(),
            supplied,
            is_in_window: false,
        })
    }

    fn add_to_batch(&mut self, entry: Entry<'_>) -> Result<()> {
        match entry.key() {
            Some(key) if entry.is_delete() => self.batch.delete(entry.kind(), key),
            Some(key) => self.batch.put(entry.kind(), key, entry.payload()),
            None => self.batch.append(entry.kind(), entry.payload()),
        }?;
        if entry.ends_batch() {
            self.batch.set_time(entry.time());
            if let Err(error) = self.logger.commit(&mut self.batch) {
                ensure!(matches!(error, AppendError::BatchTooLarge { .. }), error);
                self.logger.close()?;
                let queue_size = (2 * self.batch.size_bytes()).to_string();
                self.logger = self.options.set("queue-size", &queue_size)?.open(&self.dir)?;
                self.logger.commit(&mut self.batch)?;
            }
        }
        Ok(())
    }

    /// Copies the snapshots whose cuts come before an entry or a gap. Without an offset, it comes after all.
    fn reach(&mut self, offset: Option<Offset>) -> Result<()> {
        let is_due = |next: &mut Supplied| {
            self.is_in_window && offset.is_none_or(|offset| next.cut() <= offset)
        };
        while let Some(snapshot) = self.supplied.pop_if(is_due) {
            let (kinds, members): (Vec<_>, Vec<_>) =
                snapshot.read(&self.source)?.into_iter().unzip();
            for (promise, bytes) in self.logger.snapshot_with(&kinds)?.into_iter().zip(members) {
                promise.supply(&bytes)?;
            }
        }
        Ok(())
    }
}

impl Sink for Excerpt {
    fn entry(&mut self, entry: Entry<'_>) -> Result<()> {
        self.reach(entry.offset())?;
        let draft = match site_of(entry) {
            Some(site) => self.logger.statement(match self.sites.get(&site.id()) {
                Some(known) => known,
                None => self.sites.entry(site.id()).or_insert(register(site)?),
            })?,
            None if entry.kind() == Type::STATEMENT => self.logger.statement_without_site(),
            None => {
                if let Some(declaration) = self.declared.news(entry) {
                    self.logger.declare_exactly(entry.kind(), declaration)?;
                }
                if !(entry.begins_batch() && entry.ends_batch()) {
                    return self.add_to_batch(entry);
                }
                self.logger.entry(entry.kind())
            }
        };
        let draft = draft.time(entry.time());
        let draft = match entry.key() {
            Some(key) if entry.is_delete() => draft.delete(key),
            Some(key) => draft.key(key),
            None => draft,
        };
        draft.copy(entry.payload())?;
        Ok(())
    }

    fn gap(&mut self, gap: Gap) -> Result<()> {
        self.reach(gap.from)?;
        // The original's base has the puts and deletes that expired in mid-window, and this log has not.
        // Where the window begins in no part, the state at its start has them.
        let follows_part = gap.from.is_some_and(|from| self.source.has_part(from.part));
        let is_hole = follows_part && gap.cause == GapCause::Expired && gap.to.is_some();
        let cause = if is_hole { GapCause::Absent } else { gap.cause };
        Ok(self.logger.record_gap(&Gap { cause, ..gap })?)
    }
}

impl Output for Excerpt {
    fn begin_window(&mut self) {
        self.is_in_window = true;
    }

    fn finish(mut self) -> Result<()> {
        self.reach(None)?;
        Ok(self.logger.close()?)
    }
}
