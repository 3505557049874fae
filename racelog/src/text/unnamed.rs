//! Whether the payload of a type that has only a number is text.
//!
//! Readers guess. Where they would take a line for binary, `race write` declares the type as [`lines`]. The number may
//! be an application's too, so after its last line it declares the type as [`undeclared`], and readers guess again.
//! As both are ordinary declarations, every copy of the log carries them.

use super::escape::is_plain;
use crate::schema::{Declaration, Encoding};

const LINES: &str = "(lines)";
const UNDECLARED: &str = "(undeclared)";

/// Says that the payloads are text.
pub fn lines() -> Declaration {
    Declaration::new(LINES, Encoding::Text).expect("the name is valid")
}

/// Has readers guess. It is text, because jsonl and Parquet carry that as they do an undeclared payload.
pub fn undeclared() -> Declaration {
    Declaration::new(UNDECLARED, Encoding::Text).expect("the name is valid")
}

/// Whether it is [`lines`].
pub fn is_lines(declaration: &Declaration) -> bool {
    declaration.name() == LINES
}

/// Whether it is [`undeclared`].
pub fn is_undeclared(declaration: &Declaration) -> bool {
    declaration.name() == UNDECLARED
}

/// Whether the name is one that a user gave.
pub fn has_name(declaration: &Declaration) -> bool {
    !is_lines(declaration) && !is_undeclared(declaration)
}

/// Text has no control characters but those of terminals (BEL to CR, and ESC). It is UTF-8, except that one byte in
/// eight may be something else, so that a line is not turned into hex by one accent in Latin-1.
pub fn looks_like_text(payload: &[u8]) -> bool {
    // C programs log strings with their terminator. In a short payload, the zero is more likely part of a number.
    let payload = payload.strip_suffix(b"\0").filter(|text| text.len() >= 8).unwrap_or(payload);
    let foreign_bytes = || payload.utf8_chunks().map(|chunk| chunk.invalid().len()).sum::<usize>();
    is_plain(payload, b'\\')
        || payload.iter().all(|byte| matches!(byte, 0x07..=b'\r' | 0x1b | b' '..))
            && foreign_bytes() <= payload.len() / 8
}
