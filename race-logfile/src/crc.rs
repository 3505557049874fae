//! CRC32C. For an entry of a few words a library call costs more than the sum does, so short
//! inputs use the processor's instruction in line.
#![allow(unsafe_code)]

use crc_fast::{CrcAlgorithm, Digest};

pub use unit::CrcInstruction;

/// Up to here one instruction a word beats the library's setting up of its vector loop.
pub const SHORT_BYTES: usize = 256;

/// A CRC32C in progress. It is held in 64 bits because the instruction leaves it so.
#[derive(Clone, Copy, Debug)]
pub struct Crc(u64);

impl Crc {
    /// The sum of no bytes.
    pub const NEW: Self = Self(u32::MAX as u64);

    /// Starts a sum with `bytes`.
    #[inline(always)]
    pub fn of(bytes: &[u8]) -> Self {
        if let (words, []) = bytes.as_chunks::<8>()
            && bytes.len() <= SHORT_BYTES
            && let Some(unit) = CrcInstruction::detect()
        {
            return Self::NEW.and_words(unit, words);
        }
        Self::of_any(bytes)
    }

    /// The sums of three short bodies, each of whole words. The instruction takes three cycles but
    /// can start on every one, so they cost what one does.
    #[inline(always)]
    pub(crate) fn of_three(unit: CrcInstruction, bodies: [&[u8]; 3]) -> [Self; 3] {
        let [a, b, c] = bodies.map(|body| body.as_chunks::<8>().0);
        let ([mut x, mut y, mut z], mut done) = ([Self::NEW; 3], 0);
        let fours = |words| <[[u8; 8]]>::as_chunks::<4>(words).0.iter();
        for ((a, b), c) in fours(a).zip(fours(b)).zip(fours(c)) {
            for at in 0..4 {
                (x, y, z) =
                    (x.and_word(unit, &a[at]), y.and_word(unit, &b[at]), z.and_word(unit, &c[at]));
            }
            done += 4;
        }
        [
            x.and_words(unit, &a[done..]),
            y.and_words(unit, &b[done..]),
            z.and_words(unit, &c[done..]),
        ]
    }

    #[inline(always)]
    fn and_word(self, unit: CrcInstruction, word: &[u8; 8]) -> Self {
        unit.add(self, u64::from_le_bytes(*word))
    }

    #[inline(always)]
    fn and_words(self, unit: CrcInstruction, words: &[[u8; 8]]) -> Self {
        let add = |sum: Self, word| sum.and_word(unit, word);
        let (fours, rest) = words.as_chunks::<4>();
        rest.iter().fold(fours.iter().fold(self, |sum, four| four.iter().fold(sum, add)), add)
    }

    #[inline(never)]
    fn of_any(bytes: &[u8]) -> Self {
        Self((!crc_fast::crc32_iscsi(bytes)).into())
    }

    /// Continues the sum with `bytes`.
    #[inline(never)]
    #[must_use]
    pub fn and(self, bytes: &[u8]) -> Self {
        let mut digest = Digest::new_with_init_state(CrcAlgorithm::Crc32Iscsi, self.0);
        digest.update(bytes);
        Self(digest.get_state())
    }

    /// Continues the sum with the 20 bytes of an entry's header that it covers.
    #[inline(always)]
    pub(crate) fn and_header(
        self,
        unit: Option<CrcInstruction>,
        [first, second, third]: [u64; 3],
    ) -> Self {
        match unit {
            Some(unit) => unit.add_half(unit.add(unit.add(self, first), second), third as u32),
            None => self.and_header_portably(first, second, third),
        }
    }

    #[cold]
    fn and_header_portably(self, first: u64, second: u64, third: u64) -> Self {
        self.and(&zerocopy::IntoBytes::as_bytes(&[first, second, third])[..20])
    }

    /// The sum that has this [`value`](Self::value).
    #[inline(always)]
    pub fn with_value(value: u32) -> Self {
        Self((!value).into())
    }

    /// The checksum.
    #[inline(always)]
    pub fn value(self) -> u32 {
        !self.0 as u32
    }
}

#[cfg(target_arch = "x86_64")]
mod unit {
    use std::arch::asm;

    use super::Crc;

    /// Proof that the processor has the `crc32` instruction. The intrinsics would not inline into
    /// code that is built for every x86-64.
    #[derive(Clone, Copy, Debug)]
    pub struct CrcInstruction(());

    impl CrcInstruction {
        /// Asks the processor, once.
        #[inline(always)]
        pub fn detect() -> Option<Self> {
            is_x86_feature_detected!("sse4.2").then_some(Self(()))
        }

        /// Continues a sum with one word.
        #[inline(always)]
        pub fn add(self, Crc(mut sum): Crc, word: u64) -> Crc {
            // SAFETY: self exists only where the instruction does. That touches registers alone.
            unsafe {
                asm!("crc32 {}, {}", inout(reg) sum, in(reg) word, options(nomem, nostack, preserves_flags))
            };
            Crc(sum)
        }

        #[inline(always)]
        pub(super) fn add_half(self, Crc(mut sum): Crc, half: u32) -> Crc {
            // SAFETY: as above.
            unsafe {
                asm!("crc32 {:e}, {:e}", inout(reg) sum, in(reg) half, options(nomem, nostack, preserves_flags))
            };
            Crc(sum)
        }
    }
}

#[cfg(not(target_arch = "x86_64"))]
mod unit {
    use super::Crc;

    /// Other processors leave all sums to the library.
    #[derive(Clone, Copy, Debug)]
    pub enum CrcInstruction {}

    impl CrcInstruction {
        /// There is none.
        pub fn detect() -> Option<Self> {
            None
        }

        /// Cannot be called.
        pub fn add(self, _: Crc, _: u64) -> Crc {
            match self {}
        }

        pub(super) fn add_half(self, _: Crc, _: u32) -> Crc {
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
        for length in (0..bytes.len()).step_by(if cfg!(miri) { 43 } else { 1 }) {
            let (front, back) = bytes[..length].split_at(length / 3);
            let expected = crc_fast::crc32_iscsi(&bytes[..length]);
            assert_eq!(Crc::of(&bytes[..length]).value(), expected);
            assert_eq!(Crc::of(front).and(back).value(), expected);
        }
        let start = Crc::of(&bytes);
        let sums =
            [CrcInstruction::detect(), None].map(|unit| start.and_header(unit, [1, 2, 3]).value());
        assert_eq!(sums[0], sums[1]);
    }
}
