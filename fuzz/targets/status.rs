//! `race.status`, with its two notes.
#![no_main]

use race_fuzz::{exercise, seal};
use race_logfile::{STATUS_NAME, Status, crc::Crc};

race_fuzz::mutate_fields!();

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let mut file = input.to_vec();
    seal::record(&mut file, size_of::<Status>());
    for at in [512, 1024] {
        let length = seal::word(&file, at) as u32 as usize;
        if let Some(text) = file.get_mut(at + 8..at + 8 + length) {
            // The second note is the queue's path, which must not lead out of the scratch directory.
            text.iter_mut().filter(|byte| **byte == b'/').for_each(|byte| *byte = b'_');
            let checksum = Crc::of(text).value();
            file[at + 4..at + 8].copy_from_slice(&checksum.to_le_bytes());
        }
    }
    exercise(STATUS_NAME, &file);
});
