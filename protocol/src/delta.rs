//! What both ends of a delta agree on: the signature of a block, and the steps of a patch.
//!
//! The Amiga only ever signs blocks of its own file. The host looks for them in its file, whichever is the newer.

use xxhash_rust::xxh32::xxh32;

/// The bytes of a block's signature: [`weak`] and then its xxHash32, both big-endian.
pub const SIGNATURE: usize = 8;
/// The sizes that a block may have.
pub const BLOCKS: core::ops::RangeInclusive<u32> = 64..=65_536;
/// The most ranges in one call.
pub const RANGES: usize = 2000;
/// The base of [`weak`].
pub const MULTIPLIER: u32 = 0x0100_0193;

/// The block as a polynomial, modulo 2³², so that it can be rolled along a file.
pub fn weak(block: &[u8]) -> u32 {
    block.iter().fold(0, |sum: u32, byte| sum.wrapping_mul(MULTIPLIER).wrapping_add((*byte).into()))
}

/// Its first half is [`weak`].
pub fn signature(block: &[u8]) -> u64 {
    u64::from(weak(block)) << 32 | u64::from(xxh32(block, 0))
}

/// One step in making a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Step {
    /// How many bytes it adds.
    pub length: u32,
    /// Where in the old file they are. Without it they follow in the stream.
    pub from: Option<u64>,
}

impl Step {
    /// Its bytes in a stream: the length in 32 bits, and the offset in 64 or all ones, both big-endian.
    pub const SIZE: usize = 12;

    /// For the stream.
    pub fn encode(self) -> [u8; Self::SIZE] {
        let [_, _, _, _, bytes @ ..] =
            (u128::from(self.length) << 64 | u128::from(self.from.unwrap_or(u64::MAX))).to_be_bytes();
        bytes
    }

    /// Any bytes are a step.
    pub fn decode([a, b, c, d, offset @ ..]: [u8; Self::SIZE]) -> Self {
        Self {
            length: u32::from_be_bytes([a, b, c, d]),
            from: Some(u64::from_be_bytes(offset)).filter(|it| *it != u64::MAX),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_released_forms_hold() {
        assert_eq!(
            signature(b"abc"),
            u64::from(97_u32.wrapping_mul(0x0100_0193).wrapping_add(98).wrapping_mul(0x0100_0193).wrapping_add(99))
                << 32
                | 0x32d1_53ff
        );
        let copy = Step { length: 258, from: Some(1 << 32) };
        assert_eq!(copy.encode(), [0, 0, 1, 2, 0, 0, 0, 1, 0, 0, 0, 0]);
        for step in [copy, Step { length: 0, from: None }] {
            assert_eq!(Step::decode(step.encode()), step);
        }
    }
}
