//! Deflate's canonical Huffman codes.

use alloc::collections::BinaryHeap;
use alloc::vec;
use alloc::vec::Vec;
use core::cmp::Reverse;

/// A code of `length` bits. The lowest bit is sent first.
#[derive(Clone, Copy, Default)]
pub struct HuffmanCode {
    pub bits: u32,
    pub length: u32,
}

impl HuffmanCode {
    /// This code followed by another. The bits are valid only if they fit a word.
    #[inline(always)]
    pub fn then(self, next: Self) -> Self {
        Self { bits: self.bits | next.bits.wrapping_shl(self.length), length: self.length + next.length }
    }
}

/// The depth of each symbol in the Huffman tree for these counts, which is the length of its code.
fn depths(counts: &[u32]) -> Vec<u32> {
    let (mut parents, mut trees) = (vec![0; counts.len()], BinaryHeap::new());
    for (symbol, count) in counts.iter().enumerate().filter(|(_, count)| **count > 0) {
        trees.push(Reverse((*count, symbol)));
    }
    // Join the two lightest trees, each a weight and a root node, until one is left.
    while let (Some(Reverse(lightest)), Some(Reverse(second_lightest))) = (trees.pop(), trees.pop()) {
        (parents[lightest.1], parents[second_lightest.1]) = (parents.len(), parents.len());
        trees.push(Reverse((lightest.0 + second_lightest.0, parents.len())));
        parents.push(0);
    }
    // A parent comes after its children, so going backwards visits it first. Parent 0 means "none".
    let mut depths = vec![0; parents.len()];
    for (node, parent) in parents.into_iter().enumerate().rev().filter(|(_, parent)| *parent > 0) {
        depths[node] = depths[parent] + 1;
    }
    depths.truncate(counts.len());
    depths
}

/// Builds a code for each symbol that occurs, none of them longer than `max_length` bits.
pub fn codes_for<const SYMBOLS: usize>(counts: &[u32; SYMBOLS], max_length: u32) -> [HuffmanCode; SYMBOLS] {
    let mut codes = [HuffmanCode::default(); SYMBOLS];
    fill_codes(&mut codes, counts, max_length);
    codes
}

#[inline(never)]
fn fill_codes(codes: &mut [HuffmanCode], counts: &[u32], max_length: u32) {
    let mut counts = counts.to_vec();
    // Decoders require a complete tree, which has at least two leaves.
    counts[..2].iter_mut().for_each(|count| *count += 1);

    // A rarer symbol would often get too long a code, and the tree would have to be built again.
    let least = counts.iter().sum::<u32>() >> (max_length - 2);
    for count in counts.iter_mut().filter(|count| **count > 0) {
        *count = least.max(*count);
    }

    // Halving the counts flattens the tree, until it is shallow enough.
    let lengths = loop {
        let lengths = depths(&counts);
        if lengths.iter().all(|length| *length <= max_length) {
            break lengths;
        }
        counts.iter_mut().for_each(|count| *count = count.div_ceil(2));
    };

    // Canonical codes count upwards, by length and then by symbol.
    let mut next = 0_u32;
    for length in 1..=max_length {
        for (code, _) in codes.iter_mut().zip(&lengths).filter(|(_, code_length)| **code_length == length) {
            *code = HuffmanCode { bits: next.reverse_bits() >> (32 - length), length };
            next += 1;
        }
        next <<= 1;
    }
}
