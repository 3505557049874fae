//! `race.base`: its header, and its list of runs or, in format 1, its offsets and entries.
#![no_main]

use race_fuzz::seal;
use race_logfile::{BASE_NAME, Offset, base::BaseRun, crc::Crc};

race_fuzz::file_target!(|_| BASE_NAME.into(), |sample, file| {
    let list_bytes = size_of::<BaseRun>() * seal::word(file, 120) as u32 as usize;
    if let Some(sum) = file.get(512..512 + list_bytes).map(|list| Crc::of(list).value()) {
        file[124..128].copy_from_slice(&sum.to_le_bytes());
    }
    file.chunks_mut(256).take(2).for_each(|header| seal::header(header, 80));
    let mut at = 512;
    while at + 8 < file.len() {
        let halves = seal::word(file, at);
        let offset = Offset::new(halves as u32, (halves >> 32) as u32);
        at += 8 + seal::entry(&mut file[at + 8..], seal::salt(sample).at(offset)).unwrap_or(0);
    }
});
