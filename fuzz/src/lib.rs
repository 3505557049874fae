//! What the fuzz targets share.
//!
//! A target takes its input for one file of a [`Sample`], [`seal`]s it so that the checksums hold
//! and the parsers behind them are reached, and calls [`exercise()`]. Such a log may lie, so no
//! answer counts as wrong: a finding is a panic, a hang, a large allocation, or a reader that goes
//! backwards.

mod exercise;
mod memory;
pub mod mutate;
mod sample;
pub mod seal;

use std::fs;

pub use memory::{BOOT_ID, Memory};
use race_logfile::crc::Crc;
use racelog::Log;
pub use sample::{CURSOR_FILE, PACKED, SAMPLES, Sample, in_crate, save};

/// A writer needs threads and real files, and so costs as much as hundreds of readers.
const INPUTS_PER_WRITER: u32 = 509;

/// Puts each sample's file of that name into the corpus of `target`.
pub fn seed(target: &str, name: impl Fn(&Sample) -> String) {
    for (format, sample) in (1..).zip(&*SAMPLES) {
        let path = sample::in_crate(&format!("corpus/{target}/format-{format}"));
        fs::write(path, &sample.files[&*name(sample)]).unwrap();
    }
}

/// Uses a copy of `sample` in which the file `name` holds `bytes`. The bytes choose how.
pub fn exercise(sample: &Sample, name: &str, bytes: &[u8]) {
    let (mut files, choice) = (sample.files.clone(), Crc::of(bytes).value());
    files.insert(name.into(), bytes.into());
    if choice.is_multiple_of(INPUTS_PER_WRITER) {
        let dir = tempfile::tempdir().unwrap();
        sample::save(&files, dir.path());
        exercise::write(dir.path());
        let _ = Log::open(&dir).map(|log| exercise::READS.map(|read| read(&log)));
    } else if let Ok(log) = Log::open_on(memory::Memory::of(files), ".") {
        let _ = exercise::READS[choice as usize % exercise::READS.len()](&log);
    }
}

/// Defines a target whose input is the file `$name` of a sample, once `$seal` has been at it.
#[macro_export]
macro_rules! file_target {
    ($name:expr, $seal:expr) => {
        libfuzzer_sys::fuzz_mutator!(|data: &mut [u8], size: usize, most: usize, seed: u32| {
            match $crate::mutate::fields(&mut data[..size.min(most)], seed) {
                true => size.min(most),
                false => libfuzzer_sys::fuzzer_mutate(data, size, most),
            }
        });

        const NAME: fn(&$crate::Sample) -> String = $name;

        libfuzzer_sys::fuzz_target!(init: $crate::seed(env!("CARGO_BIN_NAME"), NAME), |input: &[u8]| {
            let (sample, mut file) = (&$crate::SAMPLES[$crate::Sample::index_for(input)], input.to_vec());
            let seal: fn(&$crate::Sample, &mut Vec<u8>) = $seal;
            seal(sample, &mut file);
            $crate::exercise(sample, &NAME(sample), &file);
        });
    };
}
