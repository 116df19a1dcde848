//! The loops that touch every byte of a transfer, an archive, a text or a screenshot. They are compiled for speed,
//! and the rest of the daemon for size.

#![no_std]
#![forbid(unsafe_code)]

extern crate alloc;
#[cfg(test)]
extern crate std;

pub mod aead;
pub mod base64;
pub mod lzh;
mod names;
pub mod rows;
pub mod shrink;
pub mod text;

pub use names::{before_nul, compare_paths};

/// The bytes as the coefficients of a polynomial, from the highest power down, at `base` and modulo 2³².
#[inline(never)]
pub fn polynomial(bytes: &[u8], base: u32) -> u32 {
    let step = |sum: u32, byte: &u8| sum.wrapping_mul(base).wrapping_add((*byte).into());
    // A loop of a fixed length is unrolled.
    let (groups, rest) = bytes.as_chunks::<32>();
    let sum = groups.iter().fold(0, |sum, group| group.iter().fold(sum, step));
    rest.iter().fold(sum, step)
}

/// Whether every byte is 0.
#[inline(never)]
pub fn is_all_zero(bytes: &[u8]) -> bool {
    let (groups, rest) = bytes.as_chunks::<128>();
    let bits_of = |group: &[u8; 128]| group.as_chunks().0.iter().fold(0, |bits, word| bits | u32::from_ne_bytes(*word));
    groups.iter().all(|group| bits_of(group) == 0) && rest.iter().all(|byte| *byte == 0)
}

/// `bytes.resize(length, 0)`, which compiled for size would store one byte at a time.
#[inline(never)]
pub fn resize(bytes: &mut alloc::vec::Vec<u8>, length: usize) {
    bytes.resize(length, 0);
}
