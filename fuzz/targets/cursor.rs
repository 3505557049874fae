//! A cursor, and a read from wherever it points.
#![no_main]

use race_fuzz::{CURSOR_FILE, seal};

race_fuzz::file_target!(|_| CURSOR_FILE.into(), |_, file| seal::header(file, 24));
