//! The fields of an entry's header, less its checks.

pub const HEADER_BYTES: usize = 24;
pub const MAX_KEY_BYTES: usize = u16::MAX as usize;

/// The two low flags, which all entries of a group share.
pub const KEYED: u8 = 1;
pub const DELETED: u8 = 2;
/// The two high flags, shifted down.
pub const MORE: u64 = 1;
pub const CONTINUES: u64 = 2;

#[derive(Clone, Copy)]
pub struct EntryFields {
    /// The bytes of header, payload and key.
    pub length: u32,
    pub kind: u32,
    pub time: u64,
    pub key_bytes: u16,
    pub flags: u8,
}

impl EntryFields {
    #[inline(always)]
    pub fn read(header: &[u8; HEADER_BYTES]) -> Self {
        let word = |index: usize| u64::from_le_bytes(header.as_chunks().0[index]);
        let (first, third) = (word(0), word(2));
        Self {
            length: first as u32,
            kind: (first >> 32) as u32,
            time: word(1),
            key_bytes: third as u16,
            flags: (third >> 16) as u8 & 0xF,
        }
    }

    #[inline(always)]
    pub fn write(self, header: &mut [u8]) {
        let first = u64::from(self.length) | u64::from(self.kind) << 32;
        let third = u64::from(self.key_bytes) | u64::from(self.flags) << 16;
        let words = [first, self.time, third].map(u64::to_le_bytes);
        header[..HEADER_BYTES].copy_from_slice(words.as_flattened());
    }

    /// The bytes that the entry occupies, padding included.
    #[inline(always)]
    pub fn size_bytes(self) -> usize {
        (self.length as usize).next_multiple_of(8)
    }
}
