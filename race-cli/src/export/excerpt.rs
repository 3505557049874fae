//! A window of a log, as a log of its own.

use std::path::Path;

use anyhow::Result;
use racelog::{Entry, Gap, Logger, Options};

use super::Output;
use super::target::Audience;
use crate::print::Declared;
use crate::relay::Sink;

pub struct Excerpt {
    logger: Logger,
    declared: Declared,
}

impl Excerpt {
    pub fn create(dir: &Path, audience: Audience) -> Result<Self> {
        let mut options = Options::new();
        // The default admits the group, and unlike a mode that is set, it heeds the umask.
        if let Audience::Owner = audience {
            options.set("file-mode", "0600")?;
        }
        // A small queue, as its file travels with the log. Nothing is waiting on a copy, so a slow disk may take its time.
        let logger = options.set("queue-size", "1MiB")?.set("full-timeout", "60s")?.open(dir)?;
        Ok(Self { logger, declared: Declared::default() })
    }
}

impl Sink for Excerpt {
    fn entry(&mut self, entry: Entry<'_>) -> Result<()> {
        if let Some(declaration) = self.declared.news(entry) {
            self.logger.declare(entry.kind(), declaration)?;
        }
        let draft = self.logger.entry(entry.kind()).time(entry.time());
        let draft = match entry.key() {
            Some(key) if entry.is_delete() => draft.delete(key),
            Some(key) => draft.key(key),
            None => draft,
        };
        draft.copy(entry.payload())?;
        Ok(())
    }

    fn gap(&mut self, gap: Gap) -> Result<()> {
        Ok(self.logger.record_gap(&gap)?)
    }
}

impl Output for Excerpt {
    fn finish(self) -> Result<()> {
        Ok(self.logger.close()?)
    }
}
