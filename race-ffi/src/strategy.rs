//! The two strategies, as tables of C functions.

use std::ffi::c_void;

use racelog::{Levels, PartLimits, PartProgress, QueueStrategy, Reaction, SwitchStrategy};

use crate::args::required;
use crate::draft::race_time;
use crate::dumpable::Context;
use crate::growable::{self, Growable};
use crate::guard::guard;
use crate::options::race_options;
use crate::status::race_status;

/// What follows when an append waits, and the queue does not drain at all for "full-timeout".
pub type race_reaction = u32;

/// Reaction: appends fail at once until the queue drains again. This is the default.
pub const RACE_FAIL_FAST: race_reaction = 0;
/// Reaction: only that append fails, and later ones wait again.
pub const RACE_KEEP_WAITING: race_reaction = 1;
/// Reaction: every later append gets `RACE_STOPPED`.
pub const RACE_STOP: race_reaction = 2;

/// When the queue counts as full, and what follows. Any function may be NULL.
#[repr(C)]
pub struct race_queue_strategy {
    /// Set by `RACE_INIT`.
    pub size: usize,
    /// Passed to each function.
    pub context: *mut c_void,
    /// Asked at open, for the queue and for the reference budget: above which level are
    /// discardable entries dropped, and above which do the others wait? Both arrive with their defaults.
    pub levels: Option<
        unsafe extern "C" fn(
            context: *mut c_void,
            capacity_bytes: u64,
            discard_bytes: &mut u64,
            full_bytes: &mut u64,
        ),
    >,
    /// Asked on each thread whose wait has run out. An unknown answer counts as `RACE_FAIL_FAST`.
    pub on_timeout: Option<unsafe extern "C" fn(context: *mut c_void) -> race_reaction>,
    /// Called once, when neither the options nor a logger need the strategy any more.
    pub release: Option<unsafe extern "C" fn(context: *mut c_void)>,
}

/// The part that is being written.
#[repr(C)]
pub struct race_part {
    /// The size of this struct in the library.
    pub size: usize,
    /// Its number, from 1.
    pub number: u64,
    /// Its length so far.
    pub size_bytes: u64,
    /// When it was created.
    pub created: race_time,
}

/// When one part ends and the next begins.
#[repr(C)]
pub struct race_switch_strategy {
    /// Set by `RACE_INIT`.
    pub size: usize,
    /// Passed to each function.
    pub context: *mut c_void,
    /// Asked on the logger's thread before each write; it stores both limits. At the soft limit
    /// the part ends with a snapshot, and at the hard limit it ends at once.
    pub limits: Option<
        unsafe extern "C" fn(
            context: *mut c_void,
            part: &race_part,
            soft_bytes: &mut u64,
            hard_bytes: &mut u64,
        ),
    >,
    /// NULL, or called once, when neither the options nor a logger need the strategy any more.
    pub release: Option<unsafe extern "C" fn(context: *mut c_void)>,
}

// SAFETY: pointers that start with the size.
unsafe impl Growable for race_queue_strategy {}
// SAFETY: pointers that start with the size.
unsafe impl Growable for race_switch_strategy {}

struct ForeignQueueStrategy {
    context: Context,
    levels: Option<unsafe extern "C" fn(*mut c_void, u64, &mut u64, &mut u64)>,
    on_timeout: Option<unsafe extern "C" fn(*mut c_void) -> race_reaction>,
}

impl QueueStrategy for ForeignQueueStrategy {
    fn levels(&self, capacity_bytes: u64) -> Levels {
        let Levels { mut discard_bytes, mut full_bytes } =
            Reaction::FailFast.levels(capacity_bytes);
        if let Some(ask) = self.levels {
            // SAFETY: the context has not been released yet.
            unsafe {
                ask(self.context.pointer, capacity_bytes, &mut discard_bytes, &mut full_bytes)
            };
        }
        Levels { discard_bytes, full_bytes }
    }

    fn on_timeout(&self) -> Reaction {
        // SAFETY: the context has not been released yet.
        match self.on_timeout.map(|ask| unsafe { ask(self.context.pointer) }) {
            Some(RACE_KEEP_WAITING) => Reaction::KeepWaiting,
            Some(RACE_STOP) => Reaction::Stop,
            _ => Reaction::FailFast,
        }
    }
}

struct ForeignSwitchStrategy {
    context: Context,
    limits: unsafe extern "C" fn(*mut c_void, &race_part, &mut u64, &mut u64),
}

impl SwitchStrategy for ForeignSwitchStrategy {
    fn limits(&self, part: &PartProgress) -> PartLimits {
        let part = race_part {
            size: size_of::<race_part>(),
            number: part.number.into(),
            size_bytes: part.size_bytes,
            created: part.created.0,
        };
        let (mut soft_bytes, mut hard_bytes) = (u64::MAX, u64::MAX);
        // SAFETY: the context has not been released yet.
        unsafe { (self.limits)(self.context.pointer, &part, &mut soft_bytes, &mut hard_bytes) };
        PartLimits { soft_bytes, hard_bytes }
    }
}

/// Replaces the queue-level strategy. On failure its `release` is not called.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn race_options_set_queue_strategy(
    options: Option<&mut race_options>,
    strategy: *const race_queue_strategy,
) -> race_status {
    guard(|| {
        let options = required("options", options)?;
        // SAFETY: the conventions of race.h.
        let strategy = unsafe {
            let race_queue_strategy { context, levels, on_timeout, release, .. } =
                growable::read("strategy", strategy)?;
            ForeignQueueStrategy { context: Context::new(context, release), levels, on_timeout }
        };
        options.0.queue_strategy(strategy);
        Ok(())
    })
}

/// Replaces the switching strategy, and with it "part-soft-limit" and "part-hard-limit".
/// On failure its `release` is not called.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn race_options_set_switch_strategy(
    options: Option<&mut race_options>,
    strategy: *const race_switch_strategy,
) -> race_status {
    guard(|| {
        let options = required("options", options)?;
        // SAFETY: the conventions of race.h.
        let strategy = unsafe {
            let race_switch_strategy { context, limits, release, .. } =
                growable::read("strategy", strategy)?;
            let limits = required("strategy.limits", limits)?;
            ForeignSwitchStrategy { context: Context::new(context, release), limits }
        };
        options.0.switch_strategy(strategy);
        Ok(())
    })
}
