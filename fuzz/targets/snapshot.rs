//! Snapshots. The input is XORed over their payloads, the newest first, so it needs no seed.
#![no_main]

use race_fuzz::{KEPT, exercise, seal};
use race_logfile::{Access, HEADER_BYTES, Item, Offset};
use race_snapshot::{Keyed, Whole};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    Keyed::decode(input, Offset::MAX);
    Whole::decode(input, Offset::MAX);

    let (mut reader, mut payloads) = (KEPT.log.reader(Access::Read), Vec::new());
    while let Some(item) = reader.next().unwrap() {
        if let Item::Entry(offset, entry) = item
            && entry.header.kind.is_of_snapshot()
            && offset.part == KEPT.log.end().part
        {
            let start = offset.byte as usize + HEADER_BYTES;
            payloads.push(start..start + entry.payload.len());
        }
    }
    let mut file = KEPT.files[&KEPT.last_part].clone();
    payloads.into_iter().rev().flatten().zip(input).for_each(|(at, mask)| file[at] ^= mask);
    seal::part(&mut file);
    exercise(&KEPT.last_part, &file);
});
