//! Statements. The macros of race/statement.h and race/statement.hpp are made of these calls.
//!
//! A call site is described once, which gives it a [`SitePlan`]. After that a statement passes its
//! arguments as words, and the plan says how they become a payload. The usual one is faster: the
//! caller, whose compiler knows the types, packs the payload itself.

// In the order in which race.h presents them.
pub mod argument;

pub mod write;

pub mod read;

mod names;
mod plan;
mod printf;

use std::ffi::{CStr, c_char, c_int, c_void};
use std::mem::offset_of;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicPtr, AtomicU16, AtomicU64, fence};
use std::time::Duration;

use racelog::schema::{CallSite, Level, Syntax};
use racelog::statement::{Limiter, RegisteredSite};

use self::argument::race_argument;
use self::plan::SitePlan;
use crate::args::{self, required};
use crate::growable::{self, Growable};
use crate::guard::{CallResult, Failure, guard};
use crate::logger::race_logger;
use crate::message::{RACE_LEVEL_CRITICAL, race_level};
use crate::status::race_status;

/// Changes which statements are recorded, at once. "info,net=debug" replaces all levels, and
/// "net=debug" changes one category.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn race_set_levels(
    logger: Option<&race_logger>,
    levels: *const c_char,
) -> race_status {
    guard(|| {
        // SAFETY: race.h asks for a C string.
        let levels = unsafe { args::text("levels", levels) }?;
        Ok(required("logger", logger)?.0.set_levels(levels)?)
    })
}

/// The most arguments of a statement in {fmt}'s syntax. printf's may have more, but is then
/// formatted on the spot.
pub const RACE_MAX_ARGUMENTS: usize = 64;

/// The state of a call site: zeros at first, and private to RACE. Any number of threads and loggers
/// may share it, and RACE keeps no pointer to it.
///
/// `RACE_INFO` and its siblings have one each. You need it, and the `race_site_` calls, only to
/// connect another logging library, as race_spdlog.hpp does.
#[repr(C)]
pub struct race_site {
    /// Where a logger has the lowest level of its category.
    pub slot: u16,
    /// How its arguments are recorded.
    pub plan: *const c_void,
    /// NULL unless `race_site_append_packed` takes its statements.
    pub packed: *const c_void,
    /// How to read printf's variable arguments.
    pub types: *const c_char,
    /// What a limited site has left out.
    pub limiter: [u64; 3],
}

/// A `race_site`, as the threads share it.
#[repr(C)]
struct SiteState {
    slot: AtomicU16,
    plan: AtomicPtr<SitePlan>,
    packed: AtomicPtr<RegisteredSite>,
    types: AtomicPtr<c_char>,
    limiter: Limiter,
    /// What the next statement reports as left out.
    left_out: AtomicU64,
}

const _: () = assert!(
    size_of::<SiteState>() == size_of::<race_site>()
        && offset_of!(SiteState, types) == offset_of!(race_site, types)
);

impl SiteState {
    /// # Safety
    /// Unless it is NULL, `site` began as zeros, only RACE has changed it, and it outlives `'a`.
    #[inline(always)]
    unsafe fn of<'a>(site: *mut race_site) -> Option<&'a Self> {
        // SAFETY: the caller's promise, and the two have one layout.
        unsafe { site.cast::<Self>().as_ref() }
    }

    #[inline(always)]
    fn plan(&self) -> Option<&'static SitePlan> {
        // SAFETY: only `race_site_describe` stores it, and plans are never freed.
        unsafe { self.plan.load(Acquire).as_ref() }
    }

    fn admit(&self, verdict: impl FnOnce(&Limiter) -> Option<u64>) -> c_int {
        verdict(&self.limiter).map(|more| self.left_out.fetch_add(more, Relaxed)).is_some().into()
    }
}

/// Any of `RACE_SITE_FMT` and `RACE_SITE_LIMITED`, joined with `|`.
pub type race_site_flags = u32;

/// Flag: the format has {fmt}'s syntax, and not printf's.
pub const RACE_SITE_FMT: race_site_flags = 1;
/// Flag: its statements record how many were left out.
pub const RACE_SITE_LIMITED: race_site_flags = 2;

/// What all statements of a call site have in common. Each text is a C string, and NULL is empty.
#[repr(C)]
pub struct race_site_info {
    /// Set by `RACE_INIT`.
    pub size: usize,
    /// From `RACE_LEVEL_TRACE` to `RACE_LEVEL_CRITICAL`.
    pub level: race_level,
    /// What kind of site it is.
    pub flags: race_site_flags,
    /// The part of the program that it belongs to.
    pub category: *const c_char,
    /// The source file.
    pub file: *const c_char,
    /// The line in that file.
    pub line: u32,
    /// The function.
    pub function: *const c_char,
    /// The format.
    pub format: *const c_char,
    /// The arguments as they stand in the source, each followed by a comma. They get their names from it.
    pub source: *const c_char,
    /// With `RACE_SITE_FMT`, the arguments. printf's follow from the format.
    pub arguments: *const race_argument,
    /// The length of `arguments`.
    pub argument_count: usize,
}

// SAFETY: integers and pointers that start with the size.
unsafe impl Growable for race_site_info {}

/// # Safety
/// `info` keeps to the conventions of race.h.
unsafe fn plan_for(info: *const race_site_info) -> CallResult<&'static SitePlan> {
    // SAFETY: the caller's promise.
    let info = unsafe { growable::read("info", info) }?;
    // SAFETY: as above.
    let arguments = unsafe { args::array("arguments", info.arguments, info.argument_count) }?;
    // SAFETY: as above.
    let bytes = |text| unsafe { args::optional_string(text) }.map_or(&[][..], CStr::to_bytes);
    if info.level > RACE_LEVEL_CRITICAL || info.flags & !(RACE_SITE_FMT | RACE_SITE_LIMITED) != 0 {
        return Err(Failure::Invalid("info", "has an unknown level or flag"));
    }
    let site = CallSite {
        level: Level(info.level as u8),
        category: bytes(info.category).into(),
        file: bytes(info.file).into(),
        line: info.line,
        function: bytes(info.function).into(),
        syntax: if info.flags & RACE_SITE_FMT == 0 { Syntax::Printf } else { Syntax::Fmt },
        format: bytes(info.format).into(),
        arguments: Vec::new(),
        is_limited: info.flags & RACE_SITE_LIMITED != 0,
    };
    match site.syntax {
        Syntax::Printf => printf::plan(site, bytes(info.source)),
        _ => argument::plan(site, arguments, bytes(info.source)),
    }
}

/// Describes a call site, unless that has been done. All of `info` is copied.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn race_site_describe(
    site: *mut race_site,
    info: *const race_site_info,
) -> race_status {
    guard(|| {
        // SAFETY: race.h asks for a site that began as zeros.
        let site = required("site", unsafe { SiteState::of(site) })?;
        if site.plan().is_none() {
            // SAFETY: the conventions of race.h.
            let plan = unsafe { plan_for(info) }?;
            site.types.store(plan.types.as_ptr().cast_mut(), Release);
            if plan.is_packable() {
                site.packed.store(std::ptr::from_ref(plan.site).cast_mut(), Release);
            }
            site.plan.store(std::ptr::from_ref(plan).cast_mut(), Release);
        }
        Ok(())
    })
}

/// Whether the logger's levels let the site's statements through. They do for a site that could not
/// be described, so that `race_site_append` leaves a gap.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn race_site_is_enabled(
    logger: Option<&race_logger>,
    site: *mut race_site,
) -> c_int {
    let mut is_enabled = false;
    guard(|| {
        // SAFETY: race.h asks for a site that began as zeros.
        if let Some((logger, site)) = logger.zip(unsafe { SiteState::of(site) }) {
            is_enabled = site.plan().is_none_or(|plan| {
                // A thread that finds the slot set goes straight to the plan.
                fence(Release);
                logger.0.is_enabled(&site.slot, &plan.category, plan.level)
            });
        }
        Ok(())
    });
    is_enabled.into()
}

/// For a limited site: whether this is the first call, or `n` after the last that was let through.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn race_site_every_nth(site: *mut race_site, n: u64) -> c_int {
    // SAFETY: race.h asks for a site that began as zeros.
    unsafe { SiteState::of(site) }.map_or(0, |site| site.admit(|limiter| limiter.every(n)))
}

/// For a limited site: whether no call has been let through in the last `interval_ns`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn race_site_at_most_every(site: *mut race_site, interval_ns: i64) -> c_int {
    let interval = Duration::from_nanos(interval_ns.try_into().unwrap_or(0));
    // SAFETY: race.h asks for a site that began as zeros.
    unsafe { SiteState::of(site) }.map_or(0, |site| site.admit(|it| it.interval(interval)))
}
