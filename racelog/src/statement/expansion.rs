//! What the statement macros expand to. None of it is for programs to use.
#![allow(missing_docs)]

use std::sync::atomic::AtomicU16;
use std::{fmt, ptr::NonNull, sync::OnceLock};

pub use race_macros::expand_statement;

pub use super::payload::Payload;
use super::payload::Thin;
use super::{RegisteredSite, register};
use crate::schema::{Argument, CallSite, Level, Shape, Shaped, Site, Syntax};
use crate::{AppendError, Logger};

/// Whether statements of `level` are compiled, if `RACE_LEVEL_FLOOR` is `floor`.
pub const fn is_compiled(level: Level, floor: Option<&str>) -> bool {
    match floor {
        None => true,
        Some(off) if off.eq_ignore_ascii_case("off") => false,
        Some(name) => match Level::from_name(name) {
            Some(floor) => level.0 >= floor.0,
            None => panic!("RACE_LEVEL_FLOOR is not a level, such as debug, info or off"),
        },
    }
}

/// Makes the shape of an argument, which only a site's first statement needs.
pub type MakeShape = fn() -> Shape;

/// What is known of a call site when it is compiled.
pub struct SourceSite {
    pub level: Level,
    pub category: &'static str,
    pub file: &'static str,
    pub line: u32,
    pub format: &'static str,
    pub names: &'static [&'static str],
    pub is_limited: bool,
}

/// A call site's static.
pub struct StaticSite {
    source: SourceSite,
    slot: AtomicU16,
    /// `None` for a site that is past a limit.
    registered: OnceLock<Option<&'static RegisteredSite>>,
}

impl StaticSite {
    pub const fn new(source: SourceSite) -> Self {
        Self { source, slot: AtomicU16::new(0), registered: OnceLock::new() }
    }

    /// `level` and `category` are the site's own, as constants.
    #[inline(always)]
    pub fn is_enabled(&self, logger: &Logger, category: &str, level: Level) -> bool {
        logger.is_enabled(&self.slot, category.as_bytes(), level)
    }

    /// `marker` is the type name of an item in the calling function. Only a call has the types of
    /// the arguments, so the first one completes the site.
    #[inline(always)]
    pub fn record<const N: usize>(
        &self,
        logger: &Logger,
        payload: &mut Payload,
        marker: &str,
        shapes: [MakeShape; N],
    ) {
        let site = match self.registered.get() {
            Some(&site) => site,
            None => self.register(marker, &shapes),
        };
        record(logger, site, payload);
    }

    #[cold]
    fn register(&self, marker: &str, shapes: &[MakeShape]) -> Option<&'static RegisteredSite> {
        let SourceSite { level, category, file, line, format, names, is_limited } = self.source;
        let function = marker.rsplit("::").skip(1).find(|name| *name != "{{closure}}");
        let argument = |(name, shape): (&&str, &MakeShape)| Argument {
            name: name.to_string(),
            shape: shape(),
        };
        let site = Site::new(CallSite {
            level,
            category: category.into(),
            file: file.into(),
            line,
            function: function.unwrap_or_default().into(),
            syntax: Syntax::Rust,
            format: format.into(),
            arguments: names.iter().zip(shapes).map(argument).collect(),
            is_limited,
        });
        let registered = site.and_then(|site| register(&site)).ok();
        // A child that was forked halfway through this would wait for ever.
        race_logfile::host::without_fork(|| *self.registered.get_or_init(|| registered))
    }
}

/// All call sites share this copy of the append.
#[inline(never)]
pub(super) fn record(logger: &Logger, site: Option<&RegisteredSite>, payload: &mut Payload) {
    let Some(site) = site else { return logger.note_lost_statement(AppendError::PayloadTooLarge) };
    let payload = payload.bytes();
    if let Err(error) = logger.statement(site).and_then(|draft| draft.copy(payload)) {
        logger.note_lost_statement(error);
    }
}

/// An argument. `(&Given(&value)).put(…)` finds the method of [`AsItIs`] if the type allows, and
/// otherwise that of [`OnTheSpot`], which takes one more reference. Either returns the shape.
pub struct Given<'a, T: ?Sized>(pub &'a T);

/// The same for the argument of a `{:p}`, which shows a reference and not what it refers to.
pub struct GivenPointer<'a, T: ?Sized>(pub &'a T);

/// `shown` is the argument under its placeholder, and `is_debug` says whether that has a `?`.
pub trait AsItIs {
    fn put_argument(
        &self,
        payload: &mut Payload,
        shown: fmt::Arguments<'_>,
        is_debug: bool,
    ) -> MakeShape;
}

pub trait OnTheSpot {
    #[inline(always)]
    fn put_argument(&self, payload: &mut Payload, shown: fmt::Arguments<'_>, _: bool) -> MakeShape {
        payload.put_formatted(shown);
        || Shape::Formatted
    }
}

impl<T: ?Sized> OnTheSpot for &Given<'_, T> {}
impl<T: ?Sized> OnTheSpot for &GivenPointer<'_, T> {}

impl<T: Shaped + ?Sized> AsItIs for Given<'_, T> {
    #[inline(always)]
    fn put_argument(
        &self,
        payload: &mut Payload,
        shown: fmt::Arguments<'_>,
        is_debug: bool,
    ) -> MakeShape {
        if T::HAS_OWN_FORMATS && !is_debug {
            return OnTheSpot::put_argument(&self, payload, shown, is_debug);
        }
        self.0.store(payload);
        T::shape
    }
}

macro_rules! addresses {
    ($([$($bound:ident)?] $given:ty),+) => {$(
        impl<T $(: $bound)?> AsItIs for $given {
            #[inline(always)]
            fn put_argument(&self, payload: &mut Payload, _: fmt::Arguments<'_>, _: bool) -> MakeShape {
                self.0.address().store(payload);
                || Shape::Address
            }
        }
    )+};
}

addresses!([Thin] GivenPointer<'_, T>, [] Given<'_, *const T>, [] Given<'_, *mut T>, [] Given<'_, NonNull<T>>);

/// Records a width or a precision.
#[inline(always)]
pub fn put_amount(payload: &mut Payload, amount: &usize) -> MakeShape {
    amount.store(payload);
    usize::shape
}
