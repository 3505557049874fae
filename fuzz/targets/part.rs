//! A part: its header, entries, gaps and declarations.
#![no_main]

use race_fuzz::{Sample, seal};

race_fuzz::file_target!(Sample::last_part, |sample, file| seal::part(sample, file));
