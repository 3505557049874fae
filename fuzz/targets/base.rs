//! `race.base`: its header, and its offsets and entries.
#![no_main]

use race_fuzz::seal;
use race_logfile::{BASE_NAME, Offset};

race_fuzz::file_target!(|_| BASE_NAME.into(), |sample, file| {
    file.chunks_mut(256).take(2).for_each(|header| seal::header(header, 80));
    let mut at = 512;
    while at + 8 < file.len() {
        let halves = seal::word(file, at);
        let offset = Offset::new(halves as u32, (halves >> 32) as u32);
        at += 8 + seal::entry(&mut file[at + 8..], seal::salt(sample).at(offset)).unwrap_or(0);
    }
});
