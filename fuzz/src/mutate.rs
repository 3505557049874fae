//! A mutator that knows that RACE's files are made of aligned numbers.

use crate::seal::word;

/// Values at which lengths, offsets and times tend to go wrong.
const EDGES: [u64; 10] =
    [0, 1, 8, 64, 1 << 31, (1 << 31) - 8, u64::MAX, u64::MAX - 1, u64::MAX - 7, 1 << 63];

/// The place of a word, if possible one that is near other values: most of a status or a queue is
/// one byte over and over.
fn field(file: &[u8], random: &mut fastrand::Rng) -> usize {
    let mut places = std::iter::repeat_with(|| random.usize(..=file.len() - 8) & !3);
    let is_used =
        |&at: &usize| (0..4).any(|back| word(file, at.saturating_sub(8 * back)) != word(file, at));
    places.by_ref().take(50).find(is_used).unwrap_or(0)
}

/// Changes up to three fields of `file` in place. One time in four it returns false instead, and
/// leaves the file to libFuzzer, whose insertions and deletions spoil all that follows them.
pub fn fields(file: &mut [u8], seed: u32) -> bool {
    let mut random = fastrand::Rng::with_seed(seed.into());
    if file.len() < 8 || random.u8(..4) == 0 {
        return false;
    }
    for _ in 0..random.u8(1..=3) {
        // Headers come first, and matter most.
        let most_bytes = random.usize(8..=file.len());
        let (at, other) = (field(&file[..most_bytes], &mut random), field(file, &mut random));
        let value = match random.u8(..4) {
            0 => word(file, other),
            1 => word(file, at).wrapping_add_signed(random.i64(-9..=9)),
            2 => word(file, at).wrapping_add_signed(8 * random.i64(-20..=20)),
            _ => EDGES[random.usize(..EDGES.len())],
        };
        let width = if at.is_multiple_of(8) && random.bool() { 8 } else { 4 };
        file[at..at + width].copy_from_slice(&value.to_le_bytes()[..width]);
    }
    true
}
