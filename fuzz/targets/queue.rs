//! A dead writer's `race.queue`: its header, bookmarks and ring.
#![no_main]

use race_fuzz::{KEPT, exercise, seal};
use race_logfile::{Salt, crc::Crc};

const NAME: &str = "race.queue";
const BODY_BYTES: usize = 48;
const BOOKMARK_BYTES: usize = 72;

race_fuzz::mutate_fields!();

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    // A file of another length is refused before any of it is parsed.
    let (kept, mut file) = (&KEPT.files[NAME], input.to_vec());
    file.resize(kept.len(), 0);
    // The ring is read by other rules in the boot that wrote it.
    if seal::word(&file, 40).is_multiple_of(2) {
        file[40..48].copy_from_slice(&KEPT.log.dir().page_cache().boot_id.to_le_bytes());
    }
    seal::record(&mut file, BODY_BYTES);

    let salt = Salt(seal::word(&file, 32));
    let bookmarks = [128, 256].map(|at| {
        let checksum = salt.0 ^ u64::from(Crc::of(&file[at..][..BOOKMARK_BYTES]).value());
        file[at + BOOKMARK_BYTES..][..8].copy_from_slice(&checksum.to_le_bytes());
        (seal::word(&file, at), seal::word(&file, at + 16))
    });
    let (_serial, start) = bookmarks[0].max(bookmarks[1]);

    let ring = &mut file[seal::word(kept, 48) as usize..];
    let (turn, mut at) = (start as usize % ring.len(), 0);
    ring.rotate_left(turn);
    while at < ring.len() {
        at += seal::entry(&mut ring[at..], salt.bind(start.wrapping_add(at as u64))).unwrap_or(8);
    }
    ring.rotate_right(turn);
    exercise(NAME, &file);
});
