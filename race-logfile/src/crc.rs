//! CRC32C. For an entry of a few words a library call costs more than the sum does, so short
//! inputs use the processor's instruction in line.
#![allow(unsafe_code)]

use crc_fast::{CrcAlgorithm, Digest};

/// Up to here one instruction a word beats the library's setting up of its vector loop.
const SHORT_BYTES: usize = 256;

/// A CRC32C in progress.
#[derive(Clone, Copy, Debug)]
pub struct Crc(u32);

impl Crc {
    /// The sum of no bytes.
    pub const NEW: Self = Self(!0);

    /// Starts a sum with `bytes`.
    #[inline(always)]
    pub fn of(bytes: &[u8]) -> Self {
        if let (words, []) = bytes.as_chunks::<8>()
            && bytes.len() <= SHORT_BYTES
            && let Some(unit) = unit::Unit::detect()
        {
            let add = |state, word: &[u8; 8]| unit.add_u64(state, u64::from_le_bytes(*word));
            return Self(words.iter().fold(u64::from(Self::NEW.0), add) as u32);
        }
        Self::of_any(bytes)
    }

    #[inline(never)]
    fn of_any(bytes: &[u8]) -> Self {
        Self(!crc_fast::crc32_iscsi(bytes))
    }

    /// Continues the sum with `bytes`.
    #[inline(never)]
    #[must_use]
    pub fn and(self, bytes: &[u8]) -> Self {
        let mut digest = Digest::new_with_init_state(CrcAlgorithm::Crc32Iscsi, self.0.into());
        digest.update(bytes);
        Self(digest.get_state() as u32)
    }

    /// Continues the sum with the 20 bytes of an entry's header that it covers.
    #[inline(always)]
    pub(crate) fn and_header(self, first: u64, second: u64, rest: u32) -> Self {
        match unit::Unit::detect() {
            Some(unit) => {
                let state = unit.add_u64(unit.add_u64(self.0.into(), first), second);
                Self(unit.add_u32(state as u32, rest))
            }
            None => self.and_header_portably(first, second, rest),
        }
    }

    #[cold]
    fn and_header_portably(self, first: u64, second: u64, rest: u32) -> Self {
        self.and(&zerocopy::IntoBytes::as_bytes(&[first, second, rest.into()])[..20])
    }

    /// The checksum.
    #[inline(always)]
    pub fn value(self) -> u32 {
        !self.0
    }
}

#[cfg(target_arch = "x86_64")]
mod unit {
    use std::arch::asm;

    /// Proof that the processor has the `crc32` instruction. The intrinsics would not inline into
    /// code that is built for every x86-64.
    #[derive(Clone, Copy)]
    pub struct Unit(());

    impl Unit {
        #[inline(always)]
        pub fn detect() -> Option<Self> {
            is_x86_feature_detected!("sse4.2").then_some(Self(()))
        }

        #[inline(always)]
        pub fn add_u64(self, mut state: u64, word: u64) -> u64 {
            // SAFETY: a Unit exists only where the instruction does. It touches registers alone.
            unsafe {
                asm!("crc32 {}, {}", inout(reg) state, in(reg) word, options(nomem, nostack))
            };
            state
        }

        #[inline(always)]
        pub fn add_u32(self, mut state: u32, word: u32) -> u32 {
            // SAFETY: as above.
            unsafe {
                asm!("crc32 {:e}, {:e}", inout(reg) state, in(reg) word, options(nomem, nostack));
            }
            state
        }
    }
}

#[cfg(not(target_arch = "x86_64"))]
mod unit {
    /// Other processors leave all sums to the library.
    #[derive(Clone, Copy)]
    pub enum Unit {}

    impl Unit {
        pub fn detect() -> Option<Self> {
            None
        }

        pub fn add_u64(self, _: u64, _: u64) -> u64 {
            match self {}
        }

        pub fn add_u32(self, _: u32, _: u32) -> u32 {
            match self {}
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_standard_check_value_comes_out() {
        assert_eq!(Crc::of(b"123456789").value(), 0xE306_9283);
    }

    #[test]
    fn every_route_gives_the_same_sum() {
        let bytes: Vec<u8> = (0..600u32).map(|i| (i * 31 % 251) as u8).collect();
        for length in 0..bytes.len() {
            let (front, back) = bytes[..length].split_at(length / 3);
            let expected = crc_fast::crc32_iscsi(&bytes[..length]);
            assert_eq!(Crc::of(&bytes[..length]).value(), expected);
            assert_eq!(Crc::of(front).and(back).value(), expected);
        }
        let start = Crc::of(&bytes);
        assert_eq!(start.and_header(1, 2, 3).value(), start.and_header_portably(1, 2, 3).value());
    }
}
