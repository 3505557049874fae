//! Snapshots. The input is a part, of which only the payloads of its snapshots are used.
#![no_main]

use std::{ops::Range, sync::LazyLock};

use race_fuzz::{KEPT, exercise, mutate, seal};
use race_logfile::{HEADER_BYTES, Offset, RawItem};
use race_snapshot::{Keyed, Whole};

/// Where those payloads are in the kept log's last part.
static PAYLOADS: LazyLock<Vec<Range<usize>>> = LazyLock::new(|| {
    let (mut reader, mut payloads) = (KEPT.log.reader(), Vec::new());
    while let Some(item) = reader.next().unwrap() {
        if let RawItem::Entry(offset, entry) = item
            && entry.header.kind.is_of_snapshot()
            && offset.part == KEPT.log.end().part
        {
            let start = offset.byte as usize + HEADER_BYTES;
            payloads.push(start..start + entry.payload.len());
        }
    }
    payloads
});

libfuzzer_sys::fuzz_mutator!(|data: &mut [u8], size: usize, most: usize, seed: u32| {
    let (range, size) = (&PAYLOADS[seed as usize % PAYLOADS.len()], size.min(most));
    match data[..size].get_mut(range.clone()) {
        Some(payload) => {
            if !mutate::fields(payload, seed) {
                libfuzzer_sys::fuzzer_mutate(payload, range.len(), range.len());
            }
            size
        }
        None => libfuzzer_sys::fuzzer_mutate(data, size, most),
    }
});

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    Keyed::decode(input, Offset::MAX);
    Whole::decode(input, Offset::MAX);

    let mut file = KEPT.files[&KEPT.last_part].clone();
    for range in PAYLOADS.iter().filter(|range| range.end <= input.len()) {
        file[range.clone()].copy_from_slice(&input[range.clone()]);
    }
    seal::part(&mut file);
    exercise(&KEPT.last_part, &file);
});
