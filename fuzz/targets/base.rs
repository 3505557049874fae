//! `race.base`: its header, and its offsets and entries.
#![no_main]

use race_fuzz::{exercise, seal};
use race_logfile::Offset;
use race_logfile::base::{BASE_NAME, BaseHeader};

race_fuzz::mutate_fields!();

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let mut file = input.to_vec();
    for header in file.chunks_mut(256).take(2) {
        seal::record(header, size_of::<BaseHeader>());
    }
    let mut at = 512;
    while at + 8 < file.len() {
        let halves = seal::word(&file, at);
        let offset = Offset::new(halves as u32, (halves >> 32) as u32);
        at += 8 + seal::entry(&mut file[at + 8..], seal::salt().at(offset)).unwrap_or(0);
    }
    exercise(BASE_NAME, &file);
});
