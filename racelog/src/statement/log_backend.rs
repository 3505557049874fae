//! A backend for the `log` crate.

use std::collections::HashMap;
use std::fmt::{self, Write};
use std::hash::BuildHasher;
use std::sync::{Arc, PoisonError, RwLock};

use log::kv::{self, VisitSource};
use log::{Metadata, Record};

use super::payload::Payload;
use super::{RegisteredSite, expansion, register};
use crate::Logger;
use crate::schema::{CallSite, Level, Site};

/// Records what the macros of the `log` crate say as statements, with the target as the category.
/// The logger's levels decide which, and `race level` changes them.
///
/// ```
/// use std::sync::Arc;
/// # let dir = tempfile::tempdir()?;
/// let logger = Arc::new(racelog::Logger::open(&dir)?);
/// racelog::LogBackend::new(Arc::clone(&logger)).install()?;
///
/// log::warn!("{} left", 2);
/// logger.close()?; // The backend is never dropped.
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct LogBackend {
    logger: Arc<Logger>,
    /// By a keyed hash of what tells sites apart, as a record only lends that.
    sites: RwLock<HashMap<u64, &'static RegisteredSite>>,
}

impl LogBackend {
    /// A backend that records to `logger`.
    pub fn new(logger: Arc<Logger>) -> Self {
        Self { logger, sites: RwLock::default() }
    }

    /// Makes it the program's backend. That fails if there is one already.
    pub fn install(self) -> Result<(), log::SetLoggerError> {
        log::set_boxed_logger(Box::new(self))?;
        // Another process may lower the levels at any time, so `log` must not keep any back.
        log::set_max_level(log::LevelFilter::Trace);
        Ok(())
    }

    fn site(&self, record: &Record<'_>) -> Option<&'static RegisteredSite> {
        let sites = self.sites.read().unwrap_or_else(PoisonError::into_inner);
        let place = (record.level(), record.target(), record.file(), record.line());
        let hash = sites.hasher().hash_one(place);
        if let Some(&known) = sites.get(&hash) {
            return Some(known);
        }
        drop(sites);
        let (file, line) = (record.file().unwrap_or_default(), record.line().unwrap_or_default());
        let (level, category) = (level_of(record.level()), record.target().as_bytes());
        let site = Site::new(CallSite::of_text(level, category, file.as_bytes(), line));
        let site = site.and_then(|site| register(&site)).ok()?;
        // A child that was forked meanwhile would find the lock taken for ever.
        race_logfile::host::without_fork(|| {
            self.sites.write().unwrap_or_else(PoisonError::into_inner).insert(hash, site)
        });
        Some(site)
    }
}

fn level_of(level: log::Level) -> Level {
    match level {
        log::Level::Trace => Level::TRACE,
        log::Level::Debug => Level::DEBUG,
        log::Level::Info => Level::INFO,
        log::Level::Warn => Level::WARNING,
        log::Level::Error => Level::ERROR,
    }
}

impl log::Log for LogBackend {
    fn enabled(&self, metadata: &Metadata<'_>) -> bool {
        self.logger.is_category_enabled(metadata.target().as_bytes(), level_of(metadata.level()))
    }

    fn log(&self, record: &Record<'_>) {
        // A forked child may have inherited the lock of the sites.
        if !self.logger.core.is_forked() && self.enabled(record.metadata()) {
            let pairs =
                fmt::from_fn(|f| record.key_values().visit(&mut Pairs(f)).map_err(|_| fmt::Error));
            let mut payload = Payload::new(&self.logger);
            payload.put_formatted(format_args!("{}{pairs}", record.args()));
            expansion::record(&self.logger, self.site(record), &mut payload);
        }
    }

    fn flush(&self) {
        // `Logger::failure` tells of what went wrong.
        _ = self.logger.flush();
    }
}

/// Writes a record's keys and values after its message.
struct Pairs<W>(W);

impl<'a, W: Write> VisitSource<'a> for Pairs<W> {
    fn visit_pair(&mut self, key: kv::Key<'a>, value: kv::Value<'a>) -> Result<(), kv::Error> {
        Ok(write!(self.0, " {key}={value}")?)
    }
}
