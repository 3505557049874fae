//! `race.timelines`, beneath a status that is full of them.
#![no_main]

use std::fs;

use race_fuzz::{Memory, in_crate, seal};
use race_logfile::layout::TIMELINES_NAME;
use race_logfile::{Ancestry, Directory, LogId, Offset, crc::Crc};

/// The latest timelines of a log that has had 200, and all of them.
fn timelines() -> (Ancestry, Ancestry) {
    let all = Vec::from_iter((1..=200_u64).flat_map(|id| [id, id].map(u64::to_le_bytes)).flatten());
    (Ancestry::decode(&all[16 * (200 - Ancestry::IN_STATUS)..]), Ancestry::decode(&all))
}

fn seed() {
    let dir = tempfile::tempdir().unwrap();
    timelines().1.save_older(&Directory::on_disk(dir.path()).unwrap(), LogId::default()).unwrap();
    fs::copy(dir.path().join(TIMELINES_NAME), in_crate("corpus/timelines/sound")).unwrap();
}

libfuzzer_sys::fuzz_target!(init: seed(), |input: &[u8]| {
    let mut file = input.to_vec();
    let end = 64 + 16 * seal::word(&file, 32) as u32 as usize;
    if let Some(sum) = file.get(64..end).map(|list| Crc::of(list).value()) {
        file[36..40].copy_from_slice(&sum.to_le_bytes());
    }
    seal::header(&mut file, 24);
    let dir = Directory::root(Memory::of([(TIMELINES_NAME.into(), file.into())].into()));
    let (latest, all) = timelines();
    if let Ok(read) = latest.clone().with_older(&dir) {
        assert_eq!(read.latest(), latest.latest());
        assert_eq!(read.common_end(&all), Some(Offset::MAX));
    }
});
