//! Strings as {fmt} sees them: measured in a terminal's columns, and quoted for `{:?}`.

use std::io::Write;
use std::ops::RangeInclusive;

/// The code points that {fmt} takes to fill two columns: East Asian scripts, and emoji.
const WIDE: [RangeInclusive<u32>; 14] = [
    0x1100..=0x115f,
    0x2329..=0x232a,
    0x2e80..=0x303e,
    0x3040..=0xa4cf,
    0xac00..=0xd7a3,
    0xf900..=0xfaff,
    0xfe10..=0xfe19,
    0xfe30..=0xfe6f,
    0xff00..=0xff60,
    0xffe0..=0xffe6,
    0x1f300..=0x1f64f,
    0x1f900..=0x1f9ff,
    0x20000..=0x2fffd,
    0x30000..=0x3fffd,
];

/// Each character, or each byte that is no UTF-8. It looks no further ahead than it is asked to.
fn characters(mut text: &[u8]) -> impl Iterator<Item = Result<char, u8>> {
    std::iter::from_fn(move || {
        let valid = text[..text.len().min(4)].utf8_chunks().next()?.valid();
        let character = valid.chars().next().ok_or(text[0]);
        text = &text[character.map_or(1, char::len_utf8)..];
        Some(character)
    })
}

fn columns_of(character: Result<char, u8>) -> usize {
    let is_wide = |wide: char| WIDE.iter().any(|range| range.contains(&wide.into()));
    1 + usize::from(character.is_ok_and(|known| !known.is_ascii() && is_wide(known)))
}

/// How wide the text is, or any number from `enough` on.
pub fn columns(text: &[u8], enough: usize) -> usize {
    if text.is_ascii() { text.len() } else { characters(text).take(enough).map(columns_of).sum() }
}

/// As much of the text as fits in so many columns.
pub fn cut(text: &[u8], mut room: usize) -> &[u8] {
    let fitting = characters(text).map_while(|character| {
        room = room.checked_sub(columns_of(character))?;
        Some(character.map_or(1, char::len_utf8))
    });
    &text[..fitting.sum()]
}

/// Writes the text between two `mark`s, with escapes, and cuts all that to `room` columns.
pub fn quote(text: &[u8], mark: u8, room: usize, out: &mut Vec<u8>) {
    let start = out.len();
    out.push(mark);
    for character in characters(text).take(room) {
        _ = match character {
            Ok('\n') => write!(out, "\\n"),
            Ok('\r') => write!(out, "\\r"),
            Ok('\t') => write!(out, "\\t"),
            Ok(special) if special == '\\' || special == mark.into() => write!(out, "\\{special}"),
            Ok(plain) if is_printable(plain) => write!(out, "{plain}"),
            Ok(other @ ..='\u{ff}') => write!(out, "\\x{:02x}", u32::from(other)),
            Ok(other @ ..='\u{ffff}') => write!(out, "\\u{:04x}", u32::from(other)),
            Ok(other) => write!(out, "\\U{:08x}", u32::from(other)),
            Err(byte) => write!(out, "\\x{byte:02x}"),
        };
    }
    out.push(mark);
    out.truncate(start + cut(&out[start..], room).len());
}

/// {fmt} took its rule from Rust, which shows it only for a character that does not begin a string.
fn is_printable(character: char) -> bool {
    if character.is_ascii() {
        return !character.is_ascii_control();
    }
    String::from_iter([' ', character]).escape_debug().count() == 2
}
