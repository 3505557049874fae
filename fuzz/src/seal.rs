//! Gives bytes the checksums that `docs/format.md` asks for.

use race_logfile::file_header::{FRAME_BYTES, checksum};
use race_logfile::{Binding, HEADER_BYTES, Header, Offset, PART_HEADER_BYTES, PartHeader};
use race_logfile::{Salt, crc::Crc};

use crate::Sample;

/// What a sample's entries are bound with.
pub fn salt(sample: &Sample) -> Salt {
    sample.log.id().into()
}

/// The little-endian word at `at`, or zero beyond the end.
pub fn word(bytes: &[u8], at: usize) -> u64 {
    bytes.get(at..).and_then(<[u8]>::first_chunk).map_or(0, |word| u64::from_le_bytes(*word))
}

/// Seals the header of a file, whose body had `first_body_bytes` in version 1.
pub fn header(file: &mut [u8], first_body_bytes: usize) {
    let sum = match file.get(8..12) {
        Some([1, 0, 0, 0]) => {
            file.get(FRAME_BYTES..FRAME_BYTES + first_body_bytes).map(|body| Crc::of(body).value())
        }
        Some(&[_, words, ..]) => file.get(..64 + 8 * usize::from(words)).map(checksum),
        _ => None,
    };
    if let Some(sum) = sum {
        file[12..FRAME_BYTES].copy_from_slice(&sum.to_le_bytes());
    }
}

/// Seals the entry at the start of `bytes`, if they can be one, and returns its size. Where the
/// checksum's last byte is zero only the header is sealed, so that inputs can hold damage too.
pub fn entry(bytes: &mut [u8], binding: Binding) -> Option<usize> {
    let header = Some(Header::from_words(Header::words(bytes)?)).filter(Header::is_plausible)?;
    let size = header.size_bytes() as usize;
    let body = bytes.get(HEADER_BYTES..size)?;
    let sum = if bytes[HEADER_BYTES - 1] == 0 { Crc::of(b"other") } else { Crc::of(body) };
    bytes[16..HEADER_BYTES].copy_from_slice(&header.seal(sum, binding)[2].to_le_bytes());
    Some(size)
}

/// Seals a sample's last part.
pub fn part(sample: &Sample, file: &mut [u8]) {
    header(file, size_of::<PartHeader>());
    let mut at = PART_HEADER_BYTES as usize;
    while at < file.len() {
        let offset = Offset::new(sample.log.end().part, at as u32);
        at += entry(&mut file[at..], salt(sample).at(offset)).unwrap_or(8);
    }
}

/// Seals a sample's last part, which is packed: its first header, its frames and its table.
pub fn packed_part(sample: &Sample, file: &mut [u8]) {
    const FRAME_BYTES: usize = 20;
    let half = |file: &[u8], at| word(file, at) as u32 as usize;
    let (table, blocks) = (half(file, 88), half(file, 84));
    header(file, 0);
    let mut at = 96;
    while let next = at + FRAME_BYTES + half(file, at + 8)
        && next <= table.min(file.len())
    {
        let place =
            sample.log.id().seed() ^ Offset::new(sample.log.end().part, at as u32).to_bits();
        let (frame, block) = file[at..next].split_at_mut(FRAME_BYTES);
        frame[12..16].copy_from_slice(&Crc::of(block).value().to_le_bytes());
        let check = Crc::of(&frame[..16]).and(&place.to_le_bytes()).value();
        frame[16..].copy_from_slice(&check.to_le_bytes());
        at = next;
    }
    if let Some((rows, sum)) =
        file.get_mut(table..table + 8 * blocks + 4).and_then(<[u8]>::split_last_chunk_mut)
    {
        *sum = Crc::of(rows).value().to_le_bytes();
    }
}
