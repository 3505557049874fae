//! A column of numbers. Each is 64 bits, and all arithmetic wraps.
//!
//! | Codec | Then | A number is |
//! |---|---|---|
//! | offsets | least, step, planes | least + step × residual |
//! | deltas | start, least, step, planes | the one before + least + step × residual |
//! | dictionary | size, the distinct numbers, indexes | the one at its index |
//! | decimals | scale, integers | the double that is its integer / 10^scale |
//!
//! A *plane* has the same byte of each residual. High planes are nearly constant and low ones nearly
//! noise, so each is compressed apart.

use crate::pieces::{PieceLoader, PieceReader, PieceWriter, StoredBytes};
use crate::transforms::{self, Dictionary, Trend};

const OFFSETS: u8 = 0;
const DELTAS: u8 = 1;
const DICTIONARY: u8 = 2;
const DECIMALS: u8 = 3;

/// Writes columns of numbers.
#[derive(Default)]
pub struct NumberWriter {
    integers: Vec<u64>,
    dictionary: Dictionary,
    residuals: ResidualWriter,
}

impl NumberWriter {
    /// Writes a column in the codec that suits it.
    pub fn write<'a>(&'a mut self, out: &mut PieceWriter, mut numbers: &'a [u64]) {
        if let Some(scale) = transforms::to_decimals(numbers, &mut self.integers) {
            out.byte(DECIMALS);
            out.byte(scale);
            numbers = &self.integers;
        }
        let trend = Trend::of(numbers);
        if trend.span > u8::MAX.into()
            && let Some([distinct, indexes]) = self.dictionary.split(numbers)
        {
            out.byte(DICTIONARY);
            out.varint(distinct.len() as u64);
            self.residuals.write(out, distinct, Trend::of(distinct));
            self.residuals.write(out, indexes, Trend::of(indexes));
        } else {
            self.residuals.write(out, numbers, trend);
        }
    }
}

#[derive(Default)]
struct ResidualWriter {
    residuals: Vec<u64>,
    plane: Vec<u8>,
}

impl ResidualWriter {
    fn write(&mut self, out: &mut PieceWriter, numbers: &[u64], trend: Trend) {
        let step = trend.remove(numbers, &mut self.residuals);
        let planes = transforms::bits(trend.span / step).div_ceil(8) as u8;
        out.byte(if trend.start.is_some() { DELTAS } else { OFFSETS });
        trend.start.inspect(|&start| out.signed(start));
        out.signed(trend.least);
        out.varint(step);
        out.byte(planes);
        for shift in (0..8 * planes).step_by(8) {
            self.plane.clear();
            self.plane.extend(self.residuals.iter().map(|value| (value >> shift) as u8));
            out.plane(&self.plane);
        }
    }
}

/// A column that has been found in a block, and not yet decoded.
pub struct StoredNumbers<'a> {
    scale: Option<u8>,
    dictionary: Option<&'a StoredResiduals<'a>>,
    residuals: StoredResiduals<'a>,
}

impl<'a> StoredNumbers<'a> {
    pub fn read(input: &mut PieceReader<'a>, count: usize) -> Option<Self> {
        let (mut codec, mut scale, mut dictionary) = (input.byte()?, None, None);
        if codec == DECIMALS {
            scale = Some(input.byte().filter(|&scale| scale <= transforms::MAX_SCALE)?);
            codec = input.byte()?;
        }
        if codec == DICTIONARY {
            let size = input.count(count)?;
            dictionary =
                Some(&*input.arena.alloc(StoredResiduals::read(input.byte()?, input, size)?));
            codec = input.byte()?;
        }
        Some(Self { scale, dictionary, residuals: StoredResiduals::read(codec, input, count)? })
    }
}

/// Decodes columns of numbers.
#[derive(Default)]
pub struct NumberLoader {
    pub pieces: PieceLoader,
    distinct: Vec<u64>,
}

impl NumberLoader {
    /// Replaces the contents of `numbers`.
    pub fn load(&mut self, stored: &StoredNumbers<'_>, numbers: &mut Vec<u64>) -> Option<()> {
        let unscale = |numbers: &mut [u64]| {
            stored.scale.inspect(|&scale| transforms::from_decimals(numbers, scale));
        };
        stored.residuals.load(&mut self.pieces, numbers)?;
        let Some(dictionary) = stored.dictionary else {
            unscale(numbers);
            return Some(());
        };
        dictionary.load(&mut self.pieces, &mut self.distinct)?;
        unscale(&mut self.distinct);
        for number in numbers {
            *number = *self.distinct.get(*number as usize)?;
        }
        Some(())
    }
}

struct StoredResiduals<'a> {
    count: usize,
    start: Option<u64>,
    least: u64,
    step: u64,
    planes: &'a [StoredBytes<'a>],
}

impl<'a> StoredResiduals<'a> {
    fn read(codec: u8, input: &mut PieceReader<'a>, count: usize) -> Option<Self> {
        let start = match codec {
            OFFSETS => None,
            DELTAS => Some(input.signed()?),
            _ => return None,
        };
        let (least, step, planes) = (input.signed()?, input.varint()?, input.count(8)?);
        let planes =
            input.arena.alloc_slice_try_fill_with(planes, |_| input.piece(count).ok_or(())).ok()?;
        Some(Self { count, start, least, step, planes })
    }

    fn load(&self, loader: &mut PieceLoader, numbers: &mut Vec<u64>) -> Option<()> {
        numbers.clear();
        let Some((lowest, higher)) = self.planes.split_first() else {
            let stride = if self.start.is_some() { self.least } else { 0 };
            let first = self.start.unwrap_or(0).wrapping_add(self.least);
            numbers.extend(
                (0..self.count as u64).map(|at| first.wrapping_add(at.wrapping_mul(stride))),
            );
            return Some(());
        };
        numbers.extend(loader.lend(*lowest)?.iter().map(|&byte| u64::from(byte)));
        for (plane, shift) in higher.iter().zip((8..).step_by(8)) {
            for (number, &byte) in numbers.iter_mut().zip(loader.lend(*plane)?) {
                *number |= u64::from(byte) << shift;
            }
        }
        let Self { least, step, .. } = *self;
        let term = |residual: u64| residual.wrapping_mul(step).wrapping_add(least);
        match self.start {
            None if (least, step) == (0, 1) => {}
            None => numbers.iter_mut().for_each(|number| *number = term(*number)),
            Some(mut sum) => numbers.iter_mut().for_each(|number| {
                sum = sum.wrapping_add(term(*number));
                *number = sum;
            }),
        }
        Some(())
    }
}
