//! Scanning names and paths a word at a time.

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

/// The number of equal bytes at the start of both.
#[inline(never)]
pub fn common_prefix_length(left: &[u8], right: &[u8]) -> usize {
    let words = left.as_chunks::<4>().0.iter().zip(right.as_chunks::<4>().0);
    let start = 4 * words.take_while(|(left, right)| left == right).count();
    start + left[start..].iter().zip(&right[start..]).take_while(|(left, right)| left == right).count()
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
                assert_eq!(common_prefix_length(&bytes, &[filler; 11]), place);
            }
        }
    }
}
