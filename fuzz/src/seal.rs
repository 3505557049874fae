//! Gives bytes the checksums that `docs/format.md` asks for.

use race_logfile::file_header::FRAME_BYTES;
use race_logfile::{Binding, HEADER_BYTES, Header, Offset, PART_HEADER_BYTES, PartHeader};
use race_logfile::{Salt, crc::Crc};

use crate::KEPT;

/// What the kept log's entries are bound with.
pub fn salt() -> Salt {
    KEPT.log.id().into()
}

/// The little-endian word at `at`, or zero beyond the end.
pub fn word(bytes: &[u8], at: usize) -> u64 {
    bytes.get(at..).and_then(<[u8]>::first_chunk).map_or(0, |word| u64::from_le_bytes(*word))
}

/// Seals the header of a file, whose body has `body_bytes`.
pub fn record(file: &mut [u8], body_bytes: usize) {
    if let Some(body) = file.get(FRAME_BYTES..FRAME_BYTES + body_bytes) {
        let checksum = Crc::of(body).value();
        file[12..FRAME_BYTES].copy_from_slice(&checksum.to_le_bytes());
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

/// Seals the kept log's last part.
pub fn part(file: &mut [u8]) {
    record(file, size_of::<PartHeader>());
    let mut at = PART_HEADER_BYTES as usize;
    while at < file.len() {
        let offset = Offset::new(KEPT.log.end().part, at as u32);
        at += entry(&mut file[at..], salt().at(offset)).unwrap_or(8);
    }
}
