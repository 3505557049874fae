//! The one way out to C: a failure or a panic becomes a status and a message.

use std::any::Any;
use std::ffi::c_int;
use std::fmt;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Once;

use race_core::threads::panic_text;
use racelog::AppendError;

use crate::last_error;
use crate::status::{
    self, RACE_INTERNAL, RACE_INVALID_ARGUMENT, RACE_OK, RACE_TOO_LARGE, race_status,
};

pub(crate) type CallResult<T = ()> = Result<T, Failure>;

/// Why a call failed. Appends meet only the variants that own no memory.
pub(crate) enum Failure {
    /// The argument's name, and what is wrong with it.
    Invalid(&'static str, &'static str),
    /// The argument's name, and its limit.
    TooLarge(&'static str, usize),
    Append(AppendError),
    /// A status that says it all.
    Plain(race_status),
    Described(race_status, String),
}

impl Failure {
    fn status(&self) -> race_status {
        match *self {
            Failure::Invalid(..) => RACE_INVALID_ARGUMENT,
            Failure::TooLarge(..) => RACE_TOO_LARGE,
            Failure::Append(error) => status::of_append(error),
            Failure::Plain(status) | Failure::Described(status, _) => status,
        }
    }

    #[cold]
    #[inline(never)]
    fn report(self) -> race_status {
        last_error::set(&self);
        self.status()
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Failure::Invalid(name, problem) => write!(out, "`{name}` {problem}"),
            Failure::TooLarge(name, limit) => write!(out, "`{name}` is above its limit of {limit}"),
            Failure::Append(error) => error.fmt(out),
            Failure::Plain(status) => status::message(*status).to_string_lossy().fmt(out),
            Failure::Described(_, message) => message.fmt(out),
        }
    }
}

impl From<AppendError> for Failure {
    #[inline]
    fn from(error: AppendError) -> Self {
        Failure::Append(error)
    }
}

impl From<racelog::Error> for Failure {
    fn from(error: racelog::Error) -> Self {
        Failure::Described(status::of_kind(error.kind()), error.to_string())
    }
}

/// Runs the body of an ordinary call.
pub(crate) fn guard(body: impl FnOnce() -> CallResult) -> race_status {
    // Rust's own hook prints. The library has its own copy of the runtime, so this one replaces
    // nobody else's.
    static HOOK: Once = Once::new();
    let _uncancellable = Uncancellable::begin();
    HOOK.call_once(|| {
        panic::set_hook(Box::new(|panic| {
            last_error::set(&format_args!("internal error: {panic}"))
        }));
    });
    guard_hot(body)
}

/// Runs the body of an append or a read, and adds no instruction to its success.
#[inline(always)]
pub(crate) fn guard_hot(body: impl FnOnce() -> CallResult) -> race_status {
    catch(|| body().map_or_else(Failure::report, |()| RACE_OK)).unwrap_or_else(report_panic)
}

/// Runs the body of a call that a signal handler may make. It keeps away from the last error,
/// which the interrupted code may be about to read, and whose first use in a thread can allocate.
#[inline(always)]
pub(crate) fn guard_signal_safe(body: impl FnOnce() -> CallResult) -> race_status {
    catch(|| body().map_or_else(|failure| failure.status(), |()| RACE_OK)).unwrap_or(RACE_INTERNAL)
}

/// Frees a handle, if there is one.
pub(crate) fn free<T>(handle: Option<Box<T>>) {
    guard(|| {
        drop(handle);
        Ok(())
    });
}

#[inline(always)]
fn catch(body: impl FnOnce() -> race_status) -> Result<race_status, Box<dyn Any + Send>> {
    panic::catch_unwind(AssertUnwindSafe(body))
}

/// The hook has reported a panic of this thread, with its place in the source. One that was passed
/// on from another thread brings only its text.
#[cold]
#[inline(never)]
fn report_panic(panic: Box<dyn Any + Send>) -> race_status {
    let text = panic_text(&*panic);
    if !last_error::get().ends_with(text) {
        last_error::set(&format_args!("internal error: {text}"));
    }
    RACE_INTERNAL
}

/// Defers `pthread_cancel`, which would unwind through Rust from a system call and abort the host.
struct Uncancellable {
    previous_state: c_int,
}

unsafe extern "C" {
    safe fn pthread_setcancelstate(state: c_int, previous: &mut c_int) -> c_int;
}

impl Uncancellable {
    fn begin() -> Self {
        const PTHREAD_CANCEL_DISABLE: c_int = 1;
        let mut previous_state = 0;
        pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &mut previous_state);
        Self { previous_state }
    }
}

impl Drop for Uncancellable {
    fn drop(&mut self) {
        pthread_setcancelstate(self.previous_state, &mut 0);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_panic_becomes_a_status_and_a_message() {
        assert_eq!(guard(|| panic!("a broken invariant")), RACE_INTERNAL);
        assert!(last_error::get().ends_with("a broken invariant"));
        assert!(last_error::get().contains("guard.rs"));
    }

    #[test]
    fn a_panic_on_the_thread_that_opens_a_log_reaches_the_callers_last_error() {
        let open = || race_core::threads::run(c"race-open", || panic!("broken at part {}", 1 + 1));
        assert_eq!(guard(|| Ok(open()?)), RACE_INTERNAL);
        assert_eq!(last_error::get(), "internal error: broken at part 2");
    }
}
