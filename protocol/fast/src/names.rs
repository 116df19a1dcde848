//! Scanning names and paths a word at a time.

use core::cmp::Ordering;

/// The bytes before the first NUL, or all of them.
#[inline(never)]
pub fn before_nul(bytes: &[u8]) -> &[u8] {
    let has_nul = |word: u32| word.wrapping_sub(0x0101_0101) & !word & 0x8080_8080 != 0;
    let mut rest = bytes;
    while let Some((word, after)) = rest.split_first_chunk()
        && !has_nul(u32::from_ne_bytes(*word))
    {
        rest = after;
    }
    match rest.iter().position(|byte| *byte == 0) {
        Some(index) => &bytes[..bytes.len() - rest.len() + index],
        None => bytes,
    }
}

/// The order of two paths by the ranks of their bytes.
#[inline(never)]
pub fn compare_paths(left: &[u8], right: &[u8], ranks: &[u8; 256]) -> Ordering {
    // Neighbours in a sorted list share a long start.
    let (mut left_rest, mut right_rest) = (left, right);
    while let Some((left_start, left_after)) = left_rest.split_first_chunk::<8>()
        && let Some((right_start, right_after)) = right_rest.split_first_chunk::<8>()
        && u64::from_ne_bytes(*left_start) == u64::from_ne_bytes(*right_start)
    {
        (left_rest, right_rest) = (left_after, right_after);
    }
    for (left, right) in left_rest.iter().zip(right_rest) {
        let (left, right) = (ranks[usize::from(*left)], ranks[usize::from(*right)]);
        if left != right {
            return left.cmp(&right);
        }
    }
    left.len().cmp(&right.len())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_nul_or_a_difference_is_found_at_any_place() {
        for filler in [1, 0x7f, 0x80, 0xff] {
            for place in 0..=11 {
                let mut bytes = [filler; 12];
                bytes[place] = 0;
                assert_eq!(before_nul(&bytes[..11]).len(), place);
                let ranks = core::array::from_fn(|byte| byte as u8);
                assert_eq!(compare_paths(&bytes, &[filler; 11], &ranks), bytes[..].cmp(&[filler; 11]));
            }
        }
    }
}
