//! A mutator that knows that RACE's files are made of aligned numbers.

/// Values at which lengths, offsets and times tend to go wrong.
const EDGES: [u64; 10] =
    [0, 1, 8, 64, 1 << 31, (1 << 31) - 8, u64::MAX, u64::MAX - 1, u64::MAX - 7, 1 << 63];

/// Changes up to three fields of `file` in place. One time in four it returns false instead, and
/// leaves the file to libFuzzer, whose insertions and deletions spoil all that follows them.
pub fn fields(file: &mut [u8], seed: u32) -> bool {
    let mut random = fastrand::Rng::with_seed(seed.into());
    // Most of a status or a queue is padding.
    let is_used = |line: &[u8]| line.iter().any(|&byte| byte != 0);
    let lines = file.chunks(32).enumerate().filter(|(_, line)| is_used(line));
    let places = lines.flat_map(|(index, _)| (32 * index..32 * index + 32).step_by(4));
    let places: Vec<_> = places.filter(|at| at + 8 <= file.len()).collect();
    if places.is_empty() || random.u8(..4) == 0 {
        return false;
    }
    for _ in 0..random.u8(1..=3) {
        // Headers come first, and matter most.
        let most = random.usize(1..=places.len());
        let (at, other) = (places[random.usize(..most)], places[random.usize(..places.len())]);
        let value = match random.u8(..4) {
            0 => crate::seal::word(file, other),
            1 => crate::seal::word(file, at).wrapping_add_signed(random.i64(-9..=9)),
            2 => crate::seal::word(file, at).wrapping_add_signed(8 * random.i64(-20..=20)),
            _ => EDGES[random.usize(..EDGES.len())],
        };
        let width = if at.is_multiple_of(8) && random.bool() { 8 } else { 4 };
        file[at..at + width].copy_from_slice(&value.to_le_bytes()[..width]);
    }
    true
}

/// Makes [`fields`] the mutator of a target.
#[macro_export]
macro_rules! mutate_fields {
    () => {
        libfuzzer_sys::fuzz_mutator!(|data: &mut [u8], size: usize, most: usize, seed: u32| {
            match $crate::mutate::fields(&mut data[..size.min(most)], seed) {
                true => size.min(most),
                false => libfuzzer_sys::fuzzer_mutate(data, size, most),
            }
        });
    };
}
