//! Snapshots. The input is a part, of which only the payloads of its snapshots are used.
#![no_main]

use std::{ops::Range, sync::LazyLock};

use race_fuzz::{SAMPLES, Sample, exercise, mutate, seal, seed};
use race_logfile::{HEADER_BYTES, Offset, RawItem};
use race_snapshot::{Keyed, Whole};

/// Where those payloads are in each sample's last part.
static PAYLOADS: LazyLock<[Vec<Range<usize>>; 2]> = LazyLock::new(|| {
    SAMPLES.each_ref().map(|sample| {
        let (mut reader, mut payloads) = (sample.log.reader(), Vec::new());
        while let Some(item) = reader.next().unwrap() {
            if let RawItem::Entry(offset, entry) = item
                && entry.header.kind.is_of_snapshot()
                && offset.part == sample.log.end().part
            {
                let start = offset.byte as usize + HEADER_BYTES;
                payloads.push(start..start + entry.payload.len());
            }
        }
        payloads
    })
});

libfuzzer_sys::fuzz_mutator!(|data: &mut [u8], size: usize, most: usize, seed: u32| {
    let (payloads, size) = (&PAYLOADS[Sample::index_for(data)], size.min(most));
    let range = &payloads[seed as usize % payloads.len()];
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

libfuzzer_sys::fuzz_target!(init: seed("snapshot", Sample::last_part), |input: &[u8]| {
    Keyed::decode(input, Offset::MAX);
    Whole::decode(input, Offset::MAX);

    let index = Sample::index_for(input);
    let (sample, name) = (&SAMPLES[index], SAMPLES[index].last_part());
    let mut file = sample.files[&*name].to_vec();
    for range in PAYLOADS[index].iter().filter(|range| range.end <= input.len()) {
        file[range.clone()].copy_from_slice(&input[range.clone()]);
    }
    seal::part(sample, &mut file);
    exercise(sample, &name, &file);
});
