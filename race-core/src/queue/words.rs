//! Walks an entry's body a word at a time, so that copying and summing it can be one loop.

/// Visits the words of `payload`, `key` and their padding: `(payload + key).div_ceil(8)` of them.
#[inline(always)]
pub fn for_each(payload: &[u8], key: &[u8], mut visit: impl FnMut(u64)) {
    let rest = whole_words(payload, &mut visit);
    let mut key = key;
    if rest > 0 {
        let (head, tail) = key.split_at(key.len().min(8 - rest));
        visit(last_bytes(payload, rest) | last_bytes(head, head.len()) << (8 * rest));
        key = tail;
    }
    let rest = whole_words(key, &mut visit);
    if rest > 0 {
        visit(last_bytes(key, rest));
    }
}

/// Returns how many bytes are left over.
#[inline(always)]
fn whole_words(bytes: &[u8], visit: &mut impl FnMut(u64)) -> usize {
    let mut visit_all = |words: &[u8]| {
        words.as_chunks().0.iter().for_each(|word| visit(u64::from_le_bytes(*word)));
    };
    let (fours, rest) = bytes.as_chunks::<32>();
    fours.iter().for_each(|four| visit_all(four));
    if rest.is_empty() {
        return 0;
    }
    if let Some(two) = rest.first_chunk::<16>() {
        visit_all(two);
    }
    if rest.len() & 8 != 0 {
        visit_all(&rest[rest.len() & 16..][..8]);
    }
    rest.len() % 8
}

/// The last `count` of `bytes`, which is less than 8, as the low end of a word.
#[inline(always)]
fn last_bytes(bytes: &[u8], count: usize) -> u64 {
    match bytes.last_chunk() {
        Some(&last) => u64::from_le_bytes(last) >> (64 - 8 * count),
        None => {
            bytes[bytes.len() - count..].iter().rfold(0, |word, &byte| word << 8 | u64::from(byte))
        }
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_words_are_payload_key_and_zeros_for_all_lengths() {
        let bytes: Vec<u8> = (1..=200).collect();
        let lengths = (0..80).flat_map(|payload| (0..50).map(move |key| (payload, key)));
        for (payload_bytes, key_bytes) in lengths.step_by(if cfg!(miri) { 61 } else { 1 }) {
            let (payload, key) = (&bytes[..payload_bytes], &bytes[100..][..key_bytes]);
            let mut expected = [payload, key].concat();
            expected.resize(expected.len().next_multiple_of(8), 0);
            let mut visited = Vec::new();
            super::for_each(payload, key, |word| visited.extend(word.to_le_bytes()));
            assert_eq!(visited, expected);
        }
    }
}
