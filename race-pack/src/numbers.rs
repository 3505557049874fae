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

use zstd::bulk::Decompressor;

use crate::pieces::{PieceReader, PieceWriter, StoredBytes};
use crate::transforms::{self, Trend};

const OFFSETS: u8 = 0;
const DELTAS: u8 = 1;
const DICTIONARY: u8 = 2;
const DECIMALS: u8 = 3;

/// Writes a column in the codec that suits it.
pub fn write_numbers(out: &mut PieceWriter, numbers: &[u64]) {
    let decimals = transforms::as_decimals(numbers);
    if let Some((scale, _)) = decimals {
        out.byte(DECIMALS);
        out.byte(scale);
    }
    let numbers = decimals.as_ref().map_or(numbers, |(_, integers)| integers);
    let trend = Trend::of(numbers);
    if trend.span > u8::MAX.into()
        && let Some((distinct, indexes)) = transforms::as_dictionary(numbers)
    {
        out.byte(DICTIONARY);
        out.varint(distinct.len() as u64);
        write_residuals(out, &distinct, Trend::of(&distinct));
        write_residuals(out, &indexes, Trend::of(&indexes));
    } else {
        write_residuals(out, numbers, trend);
    }
}

fn write_residuals(out: &mut PieceWriter, numbers: &[u64], trend: Trend) {
    let (residuals, step) = trend.residuals(numbers);
    let planes = transforms::bits(trend.span / step).div_ceil(8) as u8;
    out.byte(if trend.start.is_some() { DELTAS } else { OFFSETS });
    trend.start.inspect(|&start| out.signed(start));
    out.signed(trend.least);
    out.varint(step);
    out.byte(planes);
    let mut plane = Vec::new();
    for shift in (0..8 * planes).step_by(8) {
        plane.clear();
        plane.extend(residuals.iter().map(|value| (value >> shift) as u8));
        out.plane(&plane);
    }
}

/// A column that has been found in a block, and not yet decoded.
pub struct StoredNumbers<'a> {
    scale: Option<u8>,
    dictionary: Option<Box<StoredResiduals<'a>>>,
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
            dictionary = Some(StoredResiduals::read(input.byte()?, input, size)?.into());
            codec = input.byte()?;
        }
        Some(Self { scale, dictionary, residuals: StoredResiduals::read(codec, input, count)? })
    }

    /// Replaces the contents of `numbers`.
    pub fn load(&self, zstd: &mut Decompressor<'_>, numbers: &mut Vec<u64>) -> Option<()> {
        let unscale = |numbers: &mut [u64]| {
            self.scale.inspect(|&scale| transforms::from_decimals(numbers, scale));
        };
        self.residuals.load(zstd, numbers)?;
        let Some(dictionary) = &self.dictionary else {
            unscale(numbers);
            return Some(());
        };
        let mut distinct = Vec::new();
        dictionary.load(zstd, &mut distinct)?;
        unscale(&mut distinct);
        for number in numbers {
            *number = *distinct.get(*number as usize)?;
        }
        Some(())
    }
}

struct StoredResiduals<'a> {
    count: usize,
    start: Option<u64>,
    least: u64,
    step: u64,
    planes: Vec<StoredBytes<'a>>,
}

impl<'a> StoredResiduals<'a> {
    fn read(codec: u8, input: &mut PieceReader<'a>, count: usize) -> Option<Self> {
        let start = match codec {
            OFFSETS => None,
            DELTAS => Some(input.signed()?),
            _ => return None,
        };
        let (least, step) = (input.signed()?, input.varint()?);
        let planes = (0..input.count(8)?).map(|_| input.piece(count)).collect::<Option<_>>()?;
        Some(Self { count, start, least, step, planes })
    }

    fn load(&self, zstd: &mut Decompressor<'_>, numbers: &mut Vec<u64>) -> Option<()> {
        numbers.clear();
        let Some((lowest, higher)) = self.planes.split_first() else {
            let stride = if self.start.is_some() { self.least } else { 0 };
            let first = self.start.unwrap_or(0).wrapping_add(self.least);
            numbers.extend(
                (0..self.count as u64).map(|at| first.wrapping_add(at.wrapping_mul(stride))),
            );
            return Some(());
        };
        numbers.extend(lowest.load(zstd)?.iter().map(|&byte| u64::from(byte)));
        for (plane, shift) in higher.iter().zip((8..).step_by(8)) {
            for (number, &byte) in numbers.iter_mut().zip(&*plane.load(zstd)?) {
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
