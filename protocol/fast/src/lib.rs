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

pub use names::{before_nul, common_prefix_length};

/// `bytes.resize(length, 0)`, which compiled for size would store one byte at a time.
#[inline(never)]
pub fn resize(bytes: &mut alloc::vec::Vec<u8>, length: usize) {
    bytes.resize(length, 0);
}
