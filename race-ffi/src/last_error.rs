//! Each thread's last failure, in words.

use std::cell::Cell;
use std::ffi::{CStr, c_char};
use std::fmt::{self, Display, Write};

const CAPACITY_BYTES: usize = 1024;

thread_local! {
    // Plain bytes have no destructor, so they outlast the host's own thread-local and static
    // destructors, and leave nothing to free when a thread ends.
    static MESSAGE: Cell<[u8; CAPACITY_BYTES]> = const { Cell::new([0; CAPACITY_BYTES]) };
}

/// This thread's last failure, in words; empty if there was none. The text is valid until the
/// thread's next failure. Success leaves it alone, and so do the `race_try_` calls.
#[unsafe(no_mangle)]
pub extern "C" fn race_last_error() -> *const c_char {
    MESSAGE.with(|message| message.as_ptr().cast_const().cast())
}

pub(crate) fn get() -> String {
    let bytes = MESSAGE.get();
    CStr::from_bytes_until_nul(&bytes).unwrap_or_default().to_string_lossy().into_owned()
}

pub(crate) fn set(message: &dyn Display) {
    let mut text = Text { bytes: [0; CAPACITY_BYTES], len: 0, shortened: false };
    // Writing to a Text cannot fail.
    let _ = write!(text, "{message}");
    MESSAGE.set(text.finish());
}

/// Keeps both ends of a message that is too long: a path may come first, but the cause comes last.
struct Text {
    bytes: [u8; CAPACITY_BYTES],
    len: usize,
    shortened: bool,
}

impl Text {
    const MIDDLE: usize = CAPACITY_BYTES / 2;

    fn push(&mut self, byte: u8) {
        if self.len == CAPACITY_BYTES - 1 {
            const DROPPED_BYTES: usize = 128;
            self.bytes.copy_within(Self::MIDDLE + DROPPED_BYTES..self.len, Self::MIDDLE);
            self.len -= DROPPED_BYTES;
            self.shortened = true;
        }
        self.bytes[self.len] = if byte == 0 { b'?' } else { byte };
        self.len += 1;
    }

    fn finish(mut self) -> [u8; CAPACITY_BYTES] {
        if self.shortened {
            // The dots cover whole characters, so that the text stays UTF-8.
            let starts_character = |at: &usize| self.bytes[*at] & 0xc0 != 0x80;
            let from = (0..Self::MIDDLE - 2).rev().find(starts_character).unwrap_or(0);
            let to = (Self::MIDDLE..self.len).find(starts_character).unwrap_or(self.len);
            self.bytes[from..to].fill(b'.');
        }
        self.bytes[self.len] = 0;
        self.bytes
    }
}

impl Write for Text {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        text.bytes().for_each(|byte| self.push(byte));
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_message_keeps_both_ends_and_stays_utf8() {
        for shift in 0..4 {
            set(&format!("cannot open {}{}: no such file", "x".repeat(shift), "🦀".repeat(900)));
            let message = get();
            assert!(message.starts_with("cannot open "), "{message}");
            assert!(message.contains("🦀..."), "{message}");
            assert!(!message.contains(char::REPLACEMENT_CHARACTER), "{message}");
            assert!(message.ends_with("🦀: no such file"), "{message}");
        }
    }

    #[test]
    fn a_nul_does_not_cut_the_message_short() {
        set(&"before\0after");
        assert_eq!(get(), "before?after");
    }
}
