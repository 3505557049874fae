//! Keeps recorded text from forging a line or commanding a terminal.

use std::fmt::{self, Display};
use std::io::{self, Write};

/// Control characters, Unicode's line separators, and the marks that reorder text.
pub fn is_harmful(character: char) -> bool {
    character.is_control()
        || matches!(character, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// A message for people, with its harmful characters escaped.
pub struct Harmless<T>(pub T);

impl<T: Display> Display for Harmless<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for character in self.0.to_string().chars() {
            if is_harmful(character) {
                character.escape_default().fmt(f)?
            } else {
                character.fmt(f)?
            }
        }
        Ok(())
    }
}

/// Text that runs to the end of the line. A backslash is doubled, so the escapes can be undone.
pub fn write_text(out: &mut impl Write, text: &[u8]) -> io::Result<()> {
    write_escaped(out, text, b'\\')
}

/// Text in double quotes.
pub fn write_quoted(out: &mut impl Write, text: &[u8]) -> io::Result<()> {
    out.write_all(b"\"")?;
    write_escaped(out, text, b'"')?;
    out.write_all(b"\"")
}

/// A name or a key, in quotes if it could be taken for more than one word.
pub fn write_word(out: &mut impl Write, word: &[u8]) -> io::Result<()> {
    if word.is_empty() || word.ends_with(b":") || word.iter().any(|byte| b" \"=".contains(byte)) {
        write_quoted(out, word)
    } else {
        write_text(out, word)
    }
}

/// Whether all is printable ASCII other than a backslash and `special`.
#[inline]
pub fn is_plain(text: &[u8], special: u8) -> bool {
    let is_plain = |byte: u8| (b' '..=b'~').contains(&byte) & (byte != b'\\') & (byte != special);
    // A block has no branch, so it is vectorised. The last overlaps the one before.
    let all = |block: &[u8; 16]| block.iter().fold(true, |plain, &byte| plain & is_plain(byte));
    match text.last_chunk() {
        Some(last) => text.as_chunks().0.iter().all(all) && all(last),
        None => text.iter().all(|&byte| is_plain(byte)),
    }
}

fn write_escaped(out: &mut impl Write, text: &[u8], special: u8) -> io::Result<()> {
    if is_plain(text, special) {
        return out.write_all(text);
    }
    for chunk in text.utf8_chunks() {
        let (valid, mut written) = (chunk.valid().as_bytes(), 0);
        for (place, character) in chunk.valid().char_indices() {
            if is_harmful(character) || character == '\\' || character == special.into() {
                out.write_all(&valid[written..place])?;
                written = place + character.len_utf8();
                match character.is_ascii() {
                    true => write!(out, "{}", valid[place].escape_ascii())?,
                    false => write!(out, "{}", character.escape_unicode())?,
                }
            }
        }
        out.write_all(&valid[written..])?;
        write!(out, "{}", chunk.invalid().escape_ascii())?;
    }
    Ok(())
}

/// Two digits for each byte.
pub fn write_hex(out: &mut impl Write, bytes: &[u8]) -> io::Result<()> {
    const DIGITS: &[u8; 16] = b"0123456789abcdef";
    bytes.iter().try_for_each(|byte| {
        out.write_all(&[byte >> 4, byte & 15].map(|digit| DIGITS[usize::from(digit)]))
    })
}
