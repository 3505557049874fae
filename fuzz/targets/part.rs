//! A part: its header, entries, gaps and declarations.
#![no_main]

use race_fuzz::{KEPT, exercise, seal};

race_fuzz::mutate_fields!();

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let mut file = input.to_vec();
    seal::part(&mut file);
    exercise(&KEPT.last_part, &file);
});
