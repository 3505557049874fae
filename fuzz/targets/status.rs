//! `race.status`: both copies, and its three notes.
#![no_main]

use race_fuzz::seal;
use race_logfile::{STATUS_NAME, crc::Crc};

const QUEUE_PATH_NOTE: usize = 1024;

race_fuzz::file_target!(|_| STATUS_NAME.into(), |_, file| {
    file.chunks_mut(256).take(2).for_each(|header| seal::header(header, 48));
    for at in [512, QUEUE_PATH_NOTE, 2048] {
        let length = seal::word(file, at) as u32 as usize;
        if let Some(text) = file.get_mut(at + 8..at + 8 + length) {
            // The queue's path must not lead a writer out of its scratch directory.
            let slashes = text.iter_mut().filter(|byte| at == QUEUE_PATH_NOTE && **byte == b'/');
            slashes.for_each(|byte| *byte = b'_');
            let checksum = Crc::of(text).value();
            file[at + 4..at + 8].copy_from_slice(&checksum.to_le_bytes());
        }
    }
});
