//! `race.idx`: its header and its tree of blocks.
#![no_main]

use race_fuzz::{exercise, seal};
use race_logfile::{LogId, crc::Crc};

race_fuzz::mutate_fields!();

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let mut file = input.to_vec();
    seal::record(&mut file, size_of::<LogId>());
    for (slot, block) in (0..).zip(file.as_chunks_mut::<64>().0.iter_mut().skip(1)) {
        block[60..].fill(0);
        let checksum = Crc::of(block).value() ^ (seal::salt().0 ^ slot) as u32;
        block[60..].copy_from_slice(&checksum.to_le_bytes());
    }
    exercise("race.idx", &file);
});
