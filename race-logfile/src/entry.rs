//! An entry: the same bytes in the queue, in a part and in the base.
//!
//! ```text
//!  0               4               8                              16
//!  | length u32    | type u32      | time i64                      |
//!  16      18      20              24
//!  | key   | flags | checksum u32  | payload | key | zeros to a multiple of 8
//!  | u16   | 4+12  |
//!            `--------------------'  bound to the entry's place
//! ```
//!
//! The twelve high bits of the flags check the header alone, so that a search through damage
//! rarely sums a body. They and the checksum are XORed with a [`Binding`], so that an entry is
//! valid in one place of one log only. Moving an entry is one XOR of its third word.

use zerocopy::{FromBytes, IntoBytes};

use crate::crc::{Crc, CrcInstruction, SHORT_BYTES};
use crate::{Gap, LogId, Offset, Time, Type};

/// The size of an entry's header.
pub const HEADER_BYTES: usize = 24;
/// The largest payload: 1 GiB.
pub const MAX_PAYLOAD_BYTES: usize = 1 << 30;
/// The largest key.
pub const MAX_KEY_BYTES: usize = u16::MAX as usize;

const KEYED: u16 = 1;
const DELETED: u16 = 2;
/// The next entry, and the one before, belong to the same batch.
const MORE: u16 = 4;
const CONTINUES: u16 = 8;
const BATCHED: u16 = MORE | CONTINUES;
/// The bits of the third word that are not checks: the key's length and the four flags.
const PLAIN_BITS: u64 = 0xF_FFFF;

/// What tells one log's, or one queue's, bindings from another's.
#[derive(Clone, Copy, Debug)]
pub struct Salt(pub u64);

impl Salt {
    /// The binding for a place: an offset's bits, or a position in the queue.
    #[inline(always)]
    pub fn bind(self, place: u64) -> Binding {
        let product = u128::from(self.0 ^ place) * 0x9E37_79B9_7F4A_7C15;
        Binding((product as u64 ^ (product >> 64) as u64) & !PLAIN_BITS)
    }

    /// The binding for an offset.
    #[inline(always)]
    pub fn at(self, offset: Offset) -> Binding {
        self.bind(offset.to_bits())
    }
}

impl From<LogId> for Salt {
    fn from(id: LogId) -> Self {
        Self(id.seed())
    }
}

/// The mask over an entry's checks that ties it to one place.
#[derive(Clone, Copy, Debug)]
pub struct Binding(u64);

impl Binding {
    /// Rewrites an entry's third word, which is bound to `self`, so that it is bound to `to`.
    #[inline(always)]
    pub fn rebind(self, third_word: u64, to: Self) -> u64 {
        third_word ^ self.0 ^ to.0
    }
}

/// An entry's header, less its checks.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Header {
    /// The bytes of header, payload and key.
    pub length: u32,
    /// The entry's type.
    pub kind: Type,
    /// The entry's stamp.
    pub time: Time,
    key_bytes: u16,
    flags: u16,
}

impl Header {
    /// A header for a payload and a key that are within their limits.
    #[inline(always)]
    pub fn new(kind: Type, time: Time, payload_bytes: usize, key_bytes: Option<usize>) -> Self {
        let flags = if key_bytes.is_some() { KEYED } else { 0 };
        let key_bytes = key_bytes.unwrap_or(0);
        debug_assert!(payload_bytes <= MAX_PAYLOAD_BYTES && key_bytes <= MAX_KEY_BYTES);
        let length = (HEADER_BYTES + payload_bytes + key_bytes) as u32;
        Self { length, kind, time, key_bytes: key_bytes as u16, flags }
    }

    /// Marks a keyed entry as a delete.
    #[inline(always)]
    #[must_use]
    pub fn deleting(self, deleted: bool) -> Self {
        Self { flags: self.flags | if deleted { DELETED } else { 0 }, ..self }
    }

    /// Gives the entry its place in a batch, or with neither neighbour takes it out of one.
    #[inline(always)]
    #[must_use]
    pub fn batched(self, continues: bool, has_more: bool) -> Self {
        let bits = (u16::from(continues) * CONTINUES) | (u16::from(has_more) * MORE);
        Self { flags: self.flags & !BATCHED | bits, ..self }
    }

    /// The bytes that the entry occupies, padding included.
    #[inline(always)]
    pub fn size_bytes(&self) -> u32 {
        self.length.wrapping_add(7) & !7
    }

    /// The payload's length.
    #[inline(always)]
    pub fn payload_bytes(&self) -> usize {
        self.length as usize - HEADER_BYTES - usize::from(self.key_bytes)
    }

    /// The zeros that follow the key.
    pub fn padding(&self) -> &'static [u8] {
        &[0; 7][..(self.size_bytes() - self.length) as usize]
    }

    /// Whether the entry has a key, which may be empty.
    #[inline(always)]
    pub fn is_keyed(&self) -> bool {
        self.flags & KEYED != 0
    }

    /// Whether the entry is a put or a delete. RACE's own entries use keys for other ends.
    #[inline(always)]
    pub fn changes_state(&self) -> bool {
        self.is_keyed() && !self.kind.is_own()
    }

    /// Whether the entry removes its key from the state.
    #[inline(always)]
    pub fn is_delete(&self) -> bool {
        self.flags & DELETED != 0
    }

    /// Whether the entry is one of several in a batch.
    #[inline(always)]
    pub fn is_batched(&self) -> bool {
        self.flags & BATCHED != 0
    }

    /// Whether the entry before it belongs to its batch.
    #[inline(always)]
    pub fn continues(&self) -> bool {
        self.flags & CONTINUES != 0
    }

    /// Whether the next entry belongs to its batch.
    #[inline(always)]
    pub fn has_more(&self) -> bool {
        self.flags & MORE != 0
    }

    /// The header's three words, with zeros for its checks.
    #[inline(always)]
    pub fn unsealed(&self) -> [u64; 3] {
        let first = u64::from(self.length) | u64::from(self.kind.0) << 32;
        [first, self.time.0 as u64, u64::from(self.key_bytes) | u64::from(self.flags) << 16]
    }

    /// The header's three words, given the sum of payload, key and padding.
    #[inline(always)]
    pub fn seal(&self, body: Crc, binding: Binding) -> [u64; 3] {
        self.seal_with(CrcInstruction::detect(), body, binding)
    }

    /// Like [`seal`](Self::seal), for a caller that has detected the instruction already.
    #[inline(always)]
    pub fn seal_with(&self, unit: Option<CrcInstruction>, body: Crc, binding: Binding) -> [u64; 3] {
        let words @ [first, second, plain] = self.unsealed();
        let check = Crc::NEW.and_header(unit, words).value() << 20;
        let checksum = body.and_header(unit, words).value();
        [first, second, (plain | u64::from(check) | u64::from(checksum) << 32) ^ binding.0]
    }

    /// Takes a header's fields on trust. Only [`is_plausible`](Self::is_plausible) makes its
    /// lengths safe to use.
    #[inline(always)]
    pub fn from_words([first, second, third]: [u64; 3]) -> Self {
        Self {
            length: first as u32,
            kind: Type((first >> 32) as u32),
            time: Time(second as i64),
            key_bytes: third as u16,
            flags: (third >> 16) as u16 & 0xF,
        }
    }

    /// Whether the three words are those of an entry with no key and no flags.
    #[inline(always)]
    pub fn is_keyless(words: [u64; 3]) -> bool {
        words[2] & PLAIN_BITS == 0
    }

    /// Whether lengths and flags are such as a writer produces.
    #[inline(always)]
    pub fn is_plausible(&self) -> bool {
        let payload_bytes =
            u64::from(self.length).wrapping_sub(HEADER_BYTES as u64 + u64::from(self.key_bytes));
        match self.flags & !BATCHED {
            0 => self.key_bytes == 0 && payload_bytes <= MAX_PAYLOAD_BYTES as u64,
            KEYED => payload_bytes <= MAX_PAYLOAD_BYTES as u64,
            flags => flags == KEYED | DELETED && payload_bytes == 0,
        }
    }

    /// The header at the start of `bytes`, if its own twelve-bit check holds.
    #[inline(always)]
    pub fn parse(bytes: &[u8], binding: Binding) -> Option<Self> {
        let words = Self::words(bytes)?;
        let header = Self::from_words(words);
        let checks = || header.seal(Crc::NEW, binding)[2] as u32 == words[2] as u32;
        (header.is_plausible() && checks()).then_some(header)
    }

    /// The three words at the start of `bytes`, if there are that many.
    #[inline(always)]
    pub fn words(bytes: &[u8]) -> Option<[u64; 3]> {
        <[u64; 3]>::read_from_prefix(bytes).ok().map(|(words, _)| words)
    }
}

/// A plausible header and the bytes that it claims, none of them checked yet.
pub(crate) struct UncheckedEntry<'a> {
    words: [u64; 3],
    pub body: &'a [u8],
}

impl<'a> UncheckedEntry<'a> {
    #[inline(always)]
    pub fn at(bytes: &'a [u8]) -> Option<Self> {
        let words = Header::words(bytes)?;
        let header = Some(Header::from_words(words)).filter(Header::is_plausible)?;
        Some(Self { words, body: bytes.get(HEADER_BYTES..header.size_bytes() as usize)? })
    }

    /// Like [`at`](Self::at), for a body of at most [`SHORT_BYTES`]. It needs fewer bounds checks.
    #[inline(always)]
    pub fn short(bytes: &'a [u8]) -> Option<Self> {
        let bytes: &[u8; HEADER_BYTES + SHORT_BYTES] = bytes.first_chunk()?;
        let words = Header::words(bytes)?;
        let header = Header::from_words(words);
        let body = bytes.get(HEADER_BYTES..header.length as usize)?;
        (Header::is_keyless(words) || header.is_plausible())
            .then(|| Self { words, body: &bytes[HEADER_BYTES..][..(body.len() + 7) & !7] })
    }

    #[inline(always)]
    pub fn size_bytes(&self) -> usize {
        HEADER_BYTES + self.body.len()
    }

    #[inline(always)]
    pub fn has_more(&self) -> bool {
        Header::from_words(self.words).has_more()
    }

    /// Whether it is an entry, given the sum of its body. This is [`Header::seal`] in reverse, which
    /// leaves less work after the sum than sealing again and comparing.
    #[inline(always)]
    pub fn is_valid(&self, unit: Option<CrcInstruction>, body: Crc, binding: Binding) -> bool {
        let [first, second, third] = self.words;
        let (unsealed, unbound) = ([first, second, third & PLAIN_BITS], third ^ binding.0);
        Crc::NEW.and_header(unit, unsealed).value() << 20 == (unbound & !PLAIN_BITS) as u32
            && body.and_header(unit, unsealed).value() == (unbound >> 32) as u32
    }
}

/// An entry whose bytes are held elsewhere.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RawEntry<'a> {
    /// Length, type, time and flags.
    pub header: Header,
    /// The application's bytes.
    pub payload: &'a [u8],
    /// The key, if the entry has one.
    pub key: Option<&'a [u8]>,
}

impl<'a> RawEntry<'a> {
    /// An entry without a key.
    pub fn new(kind: Type, time: Time, payload: &'a [u8]) -> Self {
        Self { header: Header::new(kind, time, payload.len(), None), payload, key: None }
    }

    /// An entry with a key: a put, or without a payload a delete.
    pub fn keyed(kind: Type, time: Time, key: &'a [u8], payload: Option<&'a [u8]>) -> Self {
        let bytes = payload.unwrap_or_default();
        let header = Header::new(kind, time, bytes.len(), Some(key.len()));
        Self { header: header.deleting(payload.is_none()), payload: bytes, key: Some(key) }
    }

    /// The same entry, outside any batch.
    #[inline(always)]
    #[must_use]
    pub fn alone(self) -> Self {
        Self { header: self.header.batched(false, false), ..self }
    }

    /// Splits the bytes that follow a plausible header, without checking them.
    #[inline(always)]
    pub fn split(header: Header, body: &'a [u8]) -> Self {
        let (payload, key) =
            body[..header.length as usize - HEADER_BYTES].split_at(header.payload_bytes());
        Self { header, payload, key: header.is_keyed().then_some(key) }
    }

    /// The entry at the start of `bytes`, if it is whole and belongs in that place. A search tries
    /// [`Header::parse`] first, which sums no body.
    #[inline(always)]
    pub fn parse(bytes: &'a [u8], binding: Binding) -> Option<Self> {
        let frame = UncheckedEntry::at(bytes)?;
        let is_valid = frame.is_valid(CrcInstruction::detect(), Crc::of(frame.body), binding);
        is_valid.then(|| Self::split(Header::from_words(frame.words), frame.body))
    }

    /// Appends the entry's bytes, padding included, to `out`.
    pub fn encode(&self, binding: Binding, out: &mut Vec<u8>) {
        let start = out.len();
        out.extend_from_slice(&[0; HEADER_BYTES]);
        for piece in [self.payload, self.key.unwrap_or_default(), self.header.padding()] {
            out.extend_from_slice(piece);
        }
        let (header, body) = out[start..].split_at_mut(HEADER_BYTES);
        header.copy_from_slice(self.header.seal(Crc::of(body), binding).as_bytes());
    }

    /// The gap that the entry records, if it is of that type.
    pub fn gap(&self, offset: Option<Offset>) -> Option<Gap> {
        (self.header.kind == Type::GAP).then(|| Gap::decode(self.payload, offset))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const HERE: Offset = Offset::new(1, 64);
    const SALT: Salt = Salt(0x0123_4567_89AB_CDEF);

    fn encoded() -> (RawEntry<'static>, Vec<u8>) {
        let entry = RawEntry::keyed(Type(7), Time(1_000_000_000), b"k", Some(b"hello"));
        let mut bytes = Vec::new();
        entry.encode(SALT.at(HERE), &mut bytes);
        (entry, bytes)
    }

    #[test]
    fn an_entry_is_valid_only_in_its_own_place_and_log() {
        let (entry, bytes) = encoded();
        assert_eq!(RawEntry::parse(&bytes, SALT.at(HERE)), Some(entry));
        assert_eq!(RawEntry::parse(&bytes, SALT.at(HERE.plus(8))), None);
        assert_eq!(RawEntry::parse(&bytes, Salt(1).at(HERE)), None);
    }

    #[test]
    fn every_flipped_bit_is_caught_even_in_the_padding() {
        let (_, mut bytes) = encoded();
        for bit in 0..bytes.len() * 8 {
            bytes[bit / 8] ^= 1 << (bit % 8);
            assert_eq!(RawEntry::parse(&bytes, SALT.at(HERE)), None, "bit {bit}");
            bytes[bit / 8] ^= 1 << (bit % 8);
        }
    }

    #[test]
    fn the_worked_example_of_the_format_page_is_right() {
        let hex: Vec<_> = encoded().1.iter().map(|byte| format!("{byte:02x}")).collect();
        for row in hex.chunks(8).map(|row| row.join(" ")) {
            assert!(include_str!("../../docs/format.md").contains(&row), "{row} of {hex:?}");
        }
    }
}
