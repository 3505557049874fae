//! Statements: a sentence with a few values, which is recorded raw and formatted when it is read.
//!
//! Programs use [`info!`](crate::info) and its siblings. This module is what those, the C interface
//! and copies of a log are made of: [`register`] a call site once, ask [`Logger::is_enabled`], and
//! give the arguments to [`Logger::statement`].

#[doc(hidden)]
pub mod expansion;
mod filter;
mod gate;
mod limiter;
#[cfg(feature = "log")]
mod log_backend;
mod macros;
mod payload;
mod registry;

use std::cell::Cell;
use std::sync::Mutex;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{Acquire, Release};

use race_core::Appender;
use zerocopy::FromZeros;

pub use filter::LevelFilter;
pub(crate) use filter::parse_floor;
pub use gate::{FLOOR_SLOTS, RunningLevels};
pub use limiter::Limiter;
#[cfg(feature = "log")]
pub use log_backend::LogBackend;
pub use registry::{RegisteredSite, register};

use crate::{AppendError, Draft, Logger, Options, Type};

type SiteTable = [AtomicU32; 1 << u16::BITS];

/// What a logger keeps for its statements.
pub(crate) struct StatementState {
    /// By a site's number, the type that this logger has declared. Sites that share a number take
    /// turns, and declare themselves again.
    declared: Box<SiteTable>,
    /// The levels that it was opened with.
    first_levels: LevelFilter,
    changing_levels: Mutex<()>,
    discardable_below: u8,
    pid: u32,
}

impl StatementState {
    pub fn new(core: &Appender, options: &Options) -> Self {
        gate::publish(core, &options.levels);
        Self {
            declared: SiteTable::new_box_zeroed().expect("there is memory for a table of sites"),
            first_levels: options.levels.clone(),
            changing_levels: Mutex::default(),
            discardable_below: options.discardable_below,
            pid: std::process::id(),
        }
    }
}

impl Logger {
    /// Begins a statement of `site`, whatever its level. Its payload is the [thread](Self::thread_id),
    /// how many were left out if the site is limited, and the arguments.
    ///
    /// The first one declares the site, through the queue. So whatever holds a statement also holds
    /// its declaration, and neither points into the program.
    #[inline(always)]
    pub fn statement(&self, site: &RegisteredSite) -> Result<Draft<'_>, AppendError> {
        if self.statements.declared[usize::from(site.number)].load(Acquire) != site.kind.0 {
            self.declare_site(site)?;
        }
        Ok(self.on_terms_of(site, self.core.statement_entry(site.kind)))
    }

    /// Begins the copy of a statement whose declaration its own log has lost to damage.
    pub fn statement_without_site(&self) -> Draft<'_> {
        self.core.statement_entry(Type::STATEMENT)
    }

    /// Threads that race here each declare the site, and so none waits for another.
    #[cold]
    fn declare_site(&self, site: &RegisteredSite) -> Result<(), AppendError> {
        let draft = self.on_terms_of(site, self.core.own_entry(Type::DECLARATION));
        draft.key(&site.kind.0.to_le_bytes()).copy(&site.declaration)?;
        self.statements.declared[usize::from(site.number)].store(site.kind.0, Release);
        Ok(())
    }

    #[inline(always)]
    fn on_terms_of<'a>(&self, site: &RegisteredSite, draft: Draft<'a>) -> Draft<'a> {
        if site.level.0 < self.statements.discardable_below { draft.discardable() } else { draft }
    }

    /// Leaves a gap for a statement that failed with `error`, and has no caller to tell.
    #[cold]
    pub fn note_lost_statement(&self, error: AppendError) {
        if !matches!(error, AppendError::Discarded | AppendError::Closed | AppendError::Forked) {
            self.core.count_discard();
        }
    }

    /// The calling thread's id, as the kernel and `top` have it.
    #[inline(always)]
    pub fn thread_id(&self) -> u32 {
        thread_local! {
            /// The thread's id, after that of the process in which it had it. `fork` changes both.
            static IDS: Cell<(u32, u32)> = const { Cell::new((0, 0)) };
        }
        #[cold]
        fn ask(pid: u32) -> u32 {
            let thread = rustix::thread::gettid().as_raw_pid() as u32;
            IDS.set((pid, thread));
            thread
        }
        match IDS.get() {
            (pid, thread) if pid == self.statements.pid => thread,
            _ => ask(self.statements.pid),
        }
    }
}
