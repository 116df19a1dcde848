//! The loops that touch every byte of a transfer or a screenshot. They are compiled for speed, and the rest of the
//! daemon for size.

#![no_std]
#![forbid(unsafe_code)]

extern crate alloc;

pub mod aead;
pub mod rows;

/// `bytes.resize(length, 0)`, which compiled for size would store one byte at a time.
#[inline(never)]
pub fn resize(bytes: &mut alloc::vec::Vec<u8>, length: usize) {
    bytes.resize(length, 0);
}

/// The bytes before the first NUL, or all of them. It tests a word at a time, since names and values seldom have one.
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

#[cfg(test)]
mod nul_tests {
    #[test]
    fn a_nul_is_found_at_any_place() {
        for filler in [1, 0x7f, 0x80, 0xff] {
            for place in 0..=11 {
                let mut bytes = [filler; 12];
                bytes[place] = 0;
                assert_eq!(super::before_nul(&bytes[..11]).len(), place);
            }
        }
    }
}
