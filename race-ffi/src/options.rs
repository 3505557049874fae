//! The table of options, by name.

use std::ffi::c_char;

use racelog::Options;

use crate::args::{required, text};
use crate::guard::{free, guard};
use crate::status::race_status;

/// The settings of a logger, for `race_open`.
pub struct race_options(pub(crate) Options);

/// The default options.
#[unsafe(no_mangle)]
pub extern "C" fn race_options_new() -> Box<race_options> {
    Box::new(race_options(Options::new()))
}

/// Sets an option, such as "queue-size" to "64MiB" or "retain-age" to "7d".
#[unsafe(no_mangle)]
pub unsafe extern "C" fn race_options_set(
    options: Option<&mut race_options>,
    name: *const c_char,
    value: *const c_char,
) -> race_status {
    guard(|| {
        // SAFETY: race.h asks for C strings.
        let (name, value) = unsafe { (text("name", name)?, text("value", value)?) };
        required("options", options)?.0.set(name, value)?;
        Ok(())
    })
}

/// Frees options. The loggers that were opened with them do not need them.
#[unsafe(no_mangle)]
pub extern "C" fn race_options_free(options: Option<Box<race_options>>) {
    free(options);
}
