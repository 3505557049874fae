//! A packed part: its headers, frames and table, and how readers take its blocks.
#![no_main]

use race_fuzz::{PACKED, seal};

fn seed() {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/corpus/packed/sample");
    std::fs::write(path, &PACKED.files[&*PACKED.last_part()]).unwrap();
}

libfuzzer_sys::fuzz_target!(init: seed(), |input: &[u8]| {
    let mut file = input.to_vec();
    seal::packed_part(&PACKED, &mut file);
    race_fuzz::exercise(&PACKED, &PACKED.last_part(), &file);
});
