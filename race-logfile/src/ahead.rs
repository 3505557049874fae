//! A scan's inner loop. It checks some KiB of entries ahead of the reader, three at a time.

use crate::crc::{Crc, CrcInstruction};
use crate::{Header, Offset, RawEntry, Salt, entry::UncheckedEntry};

/// How many of `bytes`, which lie at `offset`, are valid entries and whole batches that begin within
/// `enough_bytes`.
#[inline(never)]
pub fn valid_bytes(bytes: &[u8], offset: Offset, salt: Salt, enough_bytes: usize) -> usize {
    let binding = |at: usize| salt.bind(offset.to_bits() + at as u64);
    if Header::words(bytes).is_some_and(|words| Header::from_words(words).continues()) {
        return 0;
    }
    let (mut valid, mut whole) = (0, 0);
    if let Some(unit) = CrcInstruction::detect() {
        let short = |at| UncheckedEntry::short(bytes.get(at..)?);
        while let Some(first) = short(valid)
            && let second_at = valid + first.size_bytes()
            && let Some(second) = short(second_at)
            && let third_at = second_at + second.size_bytes()
            && let Some(third) = short(third_at).filter(|_| third_at < enough_bytes)
            && let sums = Crc::of_three(unit, [first.body, second.body, third.body])
            && first.is_valid(Some(unit), sums[0], binding(valid))
            && second.is_valid(Some(unit), sums[1], binding(second_at))
            && third.is_valid(Some(unit), sums[2], binding(third_at))
        {
            valid = third_at + third.size_bytes();
            if !third.has_more() {
                whole = valid;
            } else if !second.has_more() {
                whole = third_at;
            } else if !first.has_more() {
                whole = second_at;
            }
        }
    }
    while whole < enough_bytes
        && let Some(entry) = RawEntry::parse(&bytes[valid..], binding(valid))
    {
        valid += entry.header.size_bytes() as usize;
        whole = if entry.header.has_more() { whole } else { valid };
    }
    whole
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Time, Type};

    const START: Offset = Offset::new(1, 64);
    const SALT: Salt = Salt(0x0123_4567_89AB_CDEF);

    /// Entries of many sizes, every fourth with a key, and where each begins.
    fn entries() -> (Vec<u8>, Vec<usize>) {
        let (mut bytes, mut starts) = (Vec::new(), Vec::new());
        let text: Vec<u8> = (0..=255).cycle().take(300).collect();
        let sizes = [128, 128, 128, 0, 255, 33, 256, 70, 101, 5, 64, 8, 257, 1, 40, 300];
        for (number, size) in sizes.into_iter().enumerate() {
            let (kind, time, payload) = (Type(7), Time(number as i64), &text[..size]);
            let entry = match number % 4 {
                3 => RawEntry::keyed(kind, time, b"key", Some(payload)),
                _ => RawEntry::new(kind, time, payload),
            };
            starts.push(bytes.len());
            entry.encode(SALT.at(START.plus(bytes.len() as u32)), &mut bytes);
        }
        (bytes, starts)
    }

    #[test]
    fn it_stops_at_the_entry_that_has_a_flipped_bit_or_is_cut_short() {
        let (mut bytes, starts) = entries();
        for bit in 0..bytes.len() * 8 {
            let start = *starts.iter().rfind(|&&start| start <= bit / 8).unwrap();
            assert_eq!(valid_bytes(&bytes[..bit / 8], START, SALT, usize::MAX), start);
            bytes[bit / 8] ^= 1 << (bit % 8);
            assert_eq!(valid_bytes(&bytes, START, SALT, usize::MAX), start, "bit {bit}");
            bytes[bit / 8] ^= 1 << (bit % 8);
        }
    }

    #[test]
    fn it_takes_no_entry_that_begins_beyond_enough() {
        let (bytes, starts) = entries();
        for enough in 0..bytes.len() {
            let end = starts.iter().copied().find(|&start| start >= enough).unwrap_or(bytes.len());
            assert_eq!(valid_bytes(&bytes, START, SALT, enough), end);
        }
    }
}
