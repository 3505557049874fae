//! A cursor, and a read from wherever it points.
#![no_main]

use race_fuzz::{CURSOR_FILE, exercise, seal};
use race_logfile::{LogId, Offset};

race_fuzz::mutate_fields!();

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let mut file = input.to_vec();
    seal::record(&mut file, size_of::<LogId>() + size_of::<Offset>());
    exercise(CURSOR_FILE, &file);
});
