//! Finds the regularity in a column of numbers. Any choice made here is correct, if not the smallest.

pub const MAX_SCALE: u8 = 15;
/// How many numbers are looked at to choose between offsets and deltas.
const SAMPLE: usize = 64;
const MOST_DISTINCT: usize = 2048;
/// If so many have come with hardly a repeat, there will be too many.
const TELLING_DISTINCT: usize = 256;
/// Numbers that were made to collide get no dictionary, and cost no time.
const MOST_PROBES: usize = 32;

/// What the numbers of a column have in common: they, or their deltas, lie within `span` of `least`.
#[derive(Clone, Copy)]
pub struct Trend {
    /// For deltas, what the first one is added to.
    pub start: Option<u64>,
    pub least: u64,
    pub span: u64,
}

impl Trend {
    pub fn of(numbers: &[u64]) -> Self {
        let first = numbers.first().copied().unwrap_or(0);
        if numbers.iter().all(|&number| number == first) {
            return Self { start: None, least: first, span: 0 };
        }
        if !has_close_neighbours(numbers) {
            return Self::around(None, numbers.iter().copied());
        }
        // The first gets the delta of the second, so that it is no outlier.
        Self::around(Some(first.wrapping_sub(numbers[1].wrapping_sub(first))), deltas(numbers))
    }

    fn around(start: Option<u64>, terms: impl Iterator<Item = u64>) -> Self {
        let extend =
            |(least, most): (i64, i64), it: u64| (least.min(it as i64), most.max(it as i64));
        let (least, most) = terms.fold((i64::MAX, i64::MIN), extend);
        Self { start, least: least as u64, span: most.abs_diff(least) }
    }

    /// Puts what is left of `numbers` without the trend in `residuals`, in units of the step that it returns.
    pub fn remove(self, numbers: &[u64], residuals: &mut Vec<u64>) -> u64 {
        let less_least = |term: u64| term.wrapping_sub(self.least);
        residuals.clear();
        match self.start {
            _ if self.span == 0 => return 1,
            None => residuals.extend(numbers.iter().copied().map(less_least)),
            Some(start) => {
                residuals.push(less_least(numbers[0].wrapping_sub(start)));
                residuals.extend(deltas(numbers).map(less_least));
            }
        }
        let mut step = Divisor::new(self.span);
        for &residual in residuals.iter() {
            if step.divide(residual).is_none() {
                step = Divisor::new(common_factor(residual, step.value));
            }
            if step.value == 1 {
                return 1;
            }
        }
        residuals.iter_mut().for_each(|it| *it = step.divide(*it).unwrap_or_default());
        step.value
    }
}

fn deltas(numbers: &[u64]) -> impl Iterator<Item = u64> {
    numbers[1..].iter().zip(numbers).map(|(number, before)| number.wrapping_sub(*before))
}

pub fn bits(value: u64) -> u32 {
    u64::BITS - value.leading_zeros()
}

/// Whether a number is closer to the next one than to one far away, by a bit or so.
fn has_close_neighbours(numbers: &[u64]) -> bool {
    let distance =
        |a: usize, b: usize| bits((numbers[a].wrapping_sub(numbers[b]) as i64).unsigned_abs());
    let (half, mut near, mut far) = (numbers.len() / 2, 0, 0);
    for at in (0..half).step_by(half.div_ceil(SAMPLE) | 1) {
        near += 2 * (distance(at, at + 1) + distance(at + half - 1, at + half)) + 3;
        far += 4 * distance(at, at + half);
    }
    near < far
}

fn common_factor(a: u64, b: u64) -> u64 {
    if b == 0 { a } else { common_factor(b, a % b) }
}

/// Divides its multiples with one multiplication, which is ten times faster than a division.
struct Divisor {
    value: u64,
    /// The inverse of its odd factor, modulo 2^64.
    inverse: u64,
    greatest_quotient: u64,
}

impl Divisor {
    fn new(value: u64) -> Self {
        let odd = value >> value.trailing_zeros();
        // Each round of Newton's method doubles the bits that are right, from three.
        let improve = |it: u64, _| it.wrapping_mul(2_u64.wrapping_sub(odd.wrapping_mul(it)));
        Self { value, inverse: (0..5).fold(odd, improve), greatest_quotient: u64::MAX / value }
    }

    fn divide(&self, number: u64) -> Option<u64> {
        let quotient = number.wrapping_mul(self.inverse).rotate_right(self.value.trailing_zeros());
        (quotient <= self.greatest_quotient).then_some(quotient)
    }
}

fn power_of_ten(scale: u8) -> f64 {
    10_u64.pow(scale.into()) as f64
}

/// If all the numbers are doubles with few decimal places, as prices are, returns those places
/// and puts their units in `integers`.
pub fn to_decimals(numbers: &[u64], integers: &mut Vec<u64>) -> Option<u8> {
    let units = |number: u64, scale| {
        let (value, factor) = (f64::from_bits(number), power_of_ten(scale));
        let units = (value * factor + 0.5_f64.copysign(value)) as i64;
        ((units as f64 / factor).to_bits() == number).then_some(units as u64)
    };
    // Small integers are tiny doubles, and end the search here.
    let unusual = *numbers.iter().find(|&&number| number != 0)?;
    if !(1e-15..1e15).contains(&f64::from_bits(unusual).abs()) {
        return None;
    }
    let mut scale = 0;
    integers.clear();
    while let Some(&number) = numbers.get(integers.len()) {
        match units(number, scale) {
            Some(units) => integers.push(units),
            None => {
                scale = (scale + 1..=MAX_SCALE).find(|&scale| units(number, scale).is_some())?;
                integers.clear();
            }
        }
    }
    Some(scale)
}

pub fn from_decimals(integers: &mut [u64], scale: u8) {
    let factor = power_of_ten(scale);
    integers.iter_mut().for_each(|units| *units = (*units as i64 as f64 / factor).to_bits());
}

/// Finds the distinct numbers of a column.
#[derive(Default)]
pub struct Dictionary {
    /// Indexes into `seen`, by hash, and later their ranks.
    table: Vec<u16>,
    /// Each number, and the order in which it first came.
    seen: Vec<(u64, u16)>,
    distinct: Vec<u64>,
    indexes: Vec<u64>,
}

impl Dictionary {
    /// If few of the numbers are distinct: those in order, and each number's index among them.
    pub fn split(&mut self, numbers: &[u64]) -> Option<[&[u64]; 2]> {
        let Self { table, seen, distinct, indexes } = self;
        let most = (numbers.len() / 4).min(MOST_DISTINCT);
        let table_bits = bits(4 * most as u64).max(1);
        table.clear();
        table.resize((1 << table_bits) + MOST_PROBES, u16::MAX);
        seen.clear();
        indexes.resize(numbers.len(), 0);
        for (done, (&number, index)) in numbers.iter().zip(indexes.iter_mut()).enumerate() {
            let home = (number.wrapping_mul(0x9E37_79B9_7F4A_7C15) >> (64 - table_bits)) as usize;
            let is_its_slot =
                |slot: &&mut u16| seen.get(usize::from(**slot)).is_none_or(|it| it.0 == number);
            let slot = table[home..][..MOST_PROBES].iter_mut().find(is_its_slot)?;
            if *slot == u16::MAX {
                if seen.len() == most
                    || seen.len() == TELLING_DISTINCT && done < TELLING_DISTINCT + 8
                {
                    return None;
                }
                *slot = seen.len() as u16;
                seen.push((number, *slot));
            }
            *index = u64::from(*slot);
        }
        // In order, close numbers have close indexes.
        seen.sort_unstable();
        distinct.clear();
        for &(number, first_index) in seen.iter() {
            table[usize::from(first_index)] = distinct.len() as u16;
            distinct.push(number);
        }
        indexes.iter_mut().for_each(|index| *index = table[*index as usize].into());
        Some([distinct, indexes])
    }
}
