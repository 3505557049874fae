//! A dead writer's `race.queue`: its header, bookmarks and ring.
#![no_main]

use race_fuzz::{BOOT_ID, seal};
use race_logfile::{Salt, crc::Crc, layout::QUEUE_NAME};

const BOOKMARK_BYTES: usize = 80;

race_fuzz::file_target!(|_| QUEUE_NAME.into(), |sample, file| {
    // A file of another length is refused before any of it is parsed.
    let sound = &sample.files[QUEUE_NAME];
    file.resize(sound.len(), 0);
    // The ring is read by other rules in the boot that wrote it.
    if seal::word(file, 40).is_multiple_of(2) {
        file[40..48].copy_from_slice(&BOOT_ID.to_le_bytes());
    }
    seal::header(file, 48);

    let salt = Salt(seal::word(file, 32));
    let bookmarks = [128, 256].map(|at| {
        let checksum = salt.0 ^ u64::from(Crc::of(&file[at..][..BOOKMARK_BYTES]).value());
        file[at + BOOKMARK_BYTES..][..8].copy_from_slice(&checksum.to_le_bytes());
        (seal::word(file, at), seal::word(file, at + 16))
    });
    let (_serial, start) = bookmarks[0].max(bookmarks[1]);

    let ring = &mut file[seal::word(sound, 48) as usize..];
    let (turn, mut at) = (start as usize % ring.len(), 0);
    ring.rotate_left(turn);
    while at < ring.len() {
        at += seal::entry(&mut ring[at..], salt.bind(start.wrapping_add(at as u64))).unwrap_or(8);
    }
    ring.rotate_right(turn);
});
