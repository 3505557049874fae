//! Finds entries by what they say, in one log or in many that are merged by time. It needs the cargo feature `search`.
//!
//! ```
//! use racelog::search::Search;
//! use racelog::{Item, Log, Logger};
//!
//! # let (shop, bank) = (tempfile::tempdir()?, tempfile::tempdir()?);
//! for (dir, lots) in [(&shop, 7), (&bank, 3), (&bank, 9)] {
//!     let logger = Logger::open(dir)?;
//!     racelog::warn!(logger, "{lots} lots are late");
//!     logger.close()?;
//! }
//!
//! let search = Search { conditions: vec!["lots>5".into()], reverse: true, ..Search::default() };
//! let mut matches = search.run(&[Log::open(&shop)?, Log::open(&bank)?])?;
//! let Some((log, Item::Entry(entry))) = matches.next()? else { panic!("two match") };
//! assert_eq!((log, entry.statement().unwrap().text().as_str()), (1, "9 lots are late"));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod chunks;
mod condition;
mod content;
mod cutter;
mod grep;
mod held;
mod json;
mod keys;
mod lane;
mod levels;
mod matches;
mod names;
mod notices;
mod number;
mod probe;
mod rules;
mod sample;
mod sieve;
mod sifter;
mod state;
mod words;

use std::sync::Arc;

use crate::schema::Level;
use crate::{At, Error, ErrorKind, Log, Offset, Reach, Result, Time};
use content::ContentTests;
pub use json::{JsonString, json_members};
pub use levels::{level_named, parse_level, rank};
pub use matches::Matches;
pub use race_time::Period;
pub use sieve::Sieve;
pub use state::StateMatches;
pub use words::{TypeChoice, parse_moment, parse_time, window};

/// What to find. An entry must meet all of it, and the default finds every entry. No part of it
/// hides a gap in what is read.
#[derive(Clone, Default)]
pub struct Search {
    /// Any of these types, or none for all.
    pub types: Vec<TypeChoice>,
    /// Any of these keys, or none for all entries. Digits are a number to a type whose keys are numbers.
    pub keys: Vec<Vec<u8>>,
    /// This [level](crate::Entry::level) or a graver one.
    pub level: Option<Level>,
    /// A regular expression that the payload matches, [as it is shown](crate::text).
    pub grep: Option<String>,
    /// Comparisons of fields with values, such as `price>100`.
    pub conditions: Vec<String>,
    /// Stamped then or later.
    pub since: Option<Time>,
    /// Stamped then or earlier.
    pub until: Option<Time>,
    /// At this offset or after it. It is for one log only.
    pub from: Option<Offset>,
    /// Only the last so many that match, and more if that would split a batch.
    pub last: Option<u64>,
    /// The same entries and gaps, last first.
    pub reverse: bool,
    /// How far to go. With the reach of a follower, a field that may be yet to come gives [a notice](Sieve::notices) and no error.
    pub reach: Reach,
    /// How many threads may read ahead of the caller's. The default is one for each processor, up to 8.
    pub threads: Option<usize>,
    /// Asked on the caller's thread after every few MiB. If it says no, the call fails with
    /// [`ErrorKind::Closed`], and can be made again.
    pub keep_going: Option<Arc<dyn Fn() -> bool + Send + Sync>>,
}

impl Search {
    /// Begins to read `logs`. It fails with [`ErrorKind::InvalidOption`] if the search is malformed, or names a field
    /// that none of them has.
    pub fn run(&self, logs: &[Log]) -> Result<Matches> {
        self.run_on(self.sieves(logs)?)
    }

    /// The first half of [`run`](Self::run): what the search means in each log.
    pub fn sieves(&self, logs: &[Log]) -> Result<Vec<Sieve>> {
        self.sieves_at(logs, None)
    }

    fn sieves_at(&self, logs: &[Log], at: Option<At>) -> Result<Vec<Sieve>> {
        if self.from.is_some() && logs.len() > 1 {
            return Err(invalid(
                "an offset is a place in one log; to merge logs, give a time".into(),
            ));
        }
        let tests = ContentTests::new(self)?;
        let sieves = logs.iter().map(|log| Sieve::new(self, log, tests.clone()));
        let mut sieves = sieves.collect::<Result<Vec<_>>>()?;
        let notices = names::check(self, &sieves, at)?;
        sieves.iter_mut().for_each(|sieve| sieve.notices.clone_from(&notices));
        Ok(sieves)
    }

    /// The second half of [`run`](Self::run).
    pub fn run_on(&self, mut sieves: Vec<Sieve>) -> Result<Matches> {
        match self.last {
            _ if self.reverse => Matches::backwards(self, sieves),
            Some(_) => Matches::find_starts(self, &mut sieves)
                .and_then(|()| Matches::forwards(self, sieves)),
            None => Matches::forwards(self, sieves),
        }
    }

    fn check_in(&self) -> Result<()> {
        match self.keep_going.as_ref().is_none_or(|keep_going| keep_going()) {
            true => Ok(()),
            false => Err(Error::new(ErrorKind::Closed, "the search was interrupted")),
        }
    }
}

fn invalid(message: String) -> Error {
    Error::new(ErrorKind::InvalidOption, message)
}
