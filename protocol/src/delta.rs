//! The formats of delta transfers: the signature of a block, and the steps of a patch.
//!
//! In both directions, the Amiga computes the signatures of its own file's blocks, and the host searches its file for
//! them.

use xxhash_rust::xxh32::xxh32;

/// The length of a block's signature: its [`weak`] hash and then its xxHash32, both big-endian.
pub const SIGNATURE_BYTES: usize = 8;
/// The sizes that a block may have.
pub const BLOCK_SIZES: core::ops::RangeInclusive<u32> = 64..=65_536;
/// The most file ranges that one call may name.
pub const MAX_RANGES: usize = 2000;
/// The base of the polynomial in [`weak`].
pub const MULTIPLIER: u32 = 0x0100_0193;

/// The offset in a step whose bytes follow in the stream.
const NO_OFFSET: u64 = u64::MAX;

/// A block's rolling hash: its bytes as a polynomial, modulo 2³².
pub fn weak(block: &[u8]) -> u32 {
    amiga_bulk::polynomial(block, MULTIPLIER)
}

/// A block's signature: its [`weak`] hash in the high half, and its xxHash32 in the low half.
pub fn signature(block: &[u8]) -> u64 {
    u64::from(weak(block)) << 32 | u64::from(xxh32(block, 0))
}

/// One step of a patch, which appends bytes to the new file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PatchStep {
    /// How many bytes it adds.
    pub length: u32,
    /// Their offset in the old file. `None` if they follow in the stream.
    pub from: Option<u64>,
}

impl PatchStep {
    /// The length of an encoded step: `length` in 32 bits, then `from` in 64 (all ones for `None`), both big-endian.
    pub const SIZE: usize = 12;

    /// Encodes the step for the stream.
    pub fn encode(self) -> [u8; Self::SIZE] {
        let mut bytes = [0; Self::SIZE];
        bytes[..4].copy_from_slice(&self.length.to_be_bytes());
        bytes[4..].copy_from_slice(&self.from.unwrap_or(NO_OFFSET).to_be_bytes());
        bytes
    }

    /// Decodes a step. Any bytes are valid.
    pub fn decode(bytes: [u8; Self::SIZE]) -> Self {
        let [a, b, c, d, offset @ ..] = bytes;
        let offset = u64::from_be_bytes(offset);
        Self { length: u32::from_be_bytes([a, b, c, d]), from: (offset != NO_OFFSET).then_some(offset) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_released_forms_hold() {
        let weak = 97_u32.wrapping_mul(0x0100_0193).wrapping_add(98).wrapping_mul(0x0100_0193).wrapping_add(99);
        assert_eq!(signature(b"abc"), u64::from(weak) << 32 | 0x32d1_53ff);
        let copy = PatchStep { length: 258, from: Some(1 << 32) };
        assert_eq!(copy.encode(), [0, 0, 1, 2, 0, 0, 0, 1, 0, 0, 0, 0]);
        for step in [copy, PatchStep { length: 0, from: None }] {
            assert_eq!(PatchStep::decode(step.encode()), step);
        }
    }
}
