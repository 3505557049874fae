//! Types for the shapes that Rust has none of its own for.

use std::fmt;

use super::readable::take_bytes;
use super::{Mismatch, Readable, Shape, Shaped, Value, ValueOutput};

/// A string of fixed size, like C's `char[N]`. Zero bytes fill what the text leaves.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(transparent)]
pub struct Chars<const N: usize>(pub [u8; N]);

impl<const N: usize> Chars<N> {
    /// `None` if the text is longer than `N` bytes.
    pub fn new(text: &str) -> Option<Self> {
        let mut bytes = [0; N];
        bytes.get_mut(..text.len())?.copy_from_slice(text.as_bytes());
        Some(Self(bytes))
    }
}

impl<const N: usize> Default for Chars<N> {
    fn default() -> Self {
        Self([0; N])
    }
}

impl<const N: usize> Shaped for Chars<N> {
    const FIXED_BYTES: Option<usize> = Some(N);
    const DEPTH: usize = 1;

    fn shape() -> Shape {
        Shape::Array(Shape::Char.into(), N as u32)
    }

    #[inline(always)]
    fn store(&self, out: &mut impl ValueOutput) {
        out.write(&self.0);
    }
}

impl<const N: usize> Readable for Chars<N> {
    fn take(converted: &mut &[u8]) -> Result<Self, Mismatch> {
        Ok(Self(take_bytes(converted)))
    }
}

/// A fixed-point number with `SCALE` digits after its point: `Decimal::<2>(101_25)` is 101.25.
/// It is counted in an `i64`, or in the integer that is named.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[repr(transparent)]
pub struct Decimal<const SCALE: u8, Units = i64>(pub Units);

impl<const SCALE: u8, Units: Shaped + Into<i128>> Shaped for Decimal<SCALE, Units> {
    const FIXED_BYTES: Option<usize> = Units::FIXED_BYTES;

    fn shape() -> Shape {
        const { assert!(SCALE <= super::MAX_SCALE, "a decimal has at most 38 digits after its point") };
        Shape::Decimal { units: Units::shape().into(), scale: SCALE }
    }

    #[inline(always)]
    fn store(&self, out: &mut impl ValueOutput) {
        self.0.store(out);
    }
}

impl<const SCALE: u8, Units: Readable + Into<i128>> Readable for Decimal<SCALE, Units> {
    fn take(converted: &mut &[u8]) -> Result<Self, Mismatch> {
        Units::take(converted).map(Self)
    }
}

impl<const SCALE: u8, Units: Copy + Into<i128>> fmt::Display for Decimal<SCALE, Units> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let text = Value::Decimal { units: self.0.into(), scale: SCALE }.to_string();
        f.pad_integral(!text.starts_with('-'), "", text.trim_start_matches('-'))
    }
}

impl<const SCALE: u8, Units: Copy + Into<i128>> fmt::Debug for Decimal<SCALE, Units> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
