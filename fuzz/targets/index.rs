//! `race.idx`: its header and its tree of blocks.
#![no_main]

use race_fuzz::seal;
use race_logfile::{INDEX_NAME, crc::Crc};

race_fuzz::file_target!(|_| INDEX_NAME.into(), |sample, file| {
    seal::header(file, 16);
    for (slot, block) in (0..).zip(file.as_chunks_mut::<64>().0.iter_mut().skip(1)) {
        block[60..].fill(0);
        let checksum = Crc::of(block).value() ^ (seal::salt(sample).0 ^ slot) as u32;
        block[60..].copy_from_slice(&checksum.to_le_bytes());
    }
});
