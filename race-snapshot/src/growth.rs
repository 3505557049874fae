//! Keeps a large vector from being copied as it grows, which would stop the logger.
//!
//! glibc moves the pages of a block that it has mapped, and copies any other. Whether it maps one
//! below 32 MiB depends on what the process has freed before. A larger one it maps unless the heap
//! has that much free in one piece. So a vector skips the sizes in between, which costs only addresses.

const MOST_COPIED_BYTES: usize = 4 << 20;
const MAPPED_BYTES: usize = 32 << 20;

/// Prepares `vector` to grow by `more` elements.
#[inline(always)]
pub fn skip_copied_sizes<T>(vector: &mut Vec<T>, more: usize) {
    let (count, capacity) = (vector.len() + more, vector.capacity());
    if count > capacity && count.max(2 * capacity) * size_of::<T>() > MOST_COPIED_BYTES {
        vector.reserve_exact((MAPPED_BYTES / size_of::<T>()).saturating_sub(vector.len()));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_vector_is_small_or_mapped_and_doubles_as_before() {
        let (mut pages, mut sizes_mib) = (Vec::with_capacity(3), Vec::new());
        for _ in 0..=MAPPED_BYTES / 4096 {
            skip_copied_sizes(&mut pages, 1);
            pages.push([0_u8; 4096]);
            sizes_mib.push((pages.capacity() * 4096) >> 20);
        }
        sizes_mib.dedup();
        assert_eq!(sizes_mib, [0, 1, 3, 32, 64]);
    }
}
