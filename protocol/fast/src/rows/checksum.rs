//! Adler-32, with a shortcut that adds a run of one colour in constant time. The usual crates have no such shortcut,
//! and their set-up is slow for the short pieces between runs.

const MODULUS: u32 = 65_521;
/// How many bytes can be added before a sum could overflow.
const SAFE_LENGTH: usize = 5552;
const BLOCK: usize = 32;

pub struct Checksum {
    /// One plus the sum of all bytes.
    low: u32,
    /// The sum of the values that `low` had after each byte.
    high: u32,
}

impl Default for Checksum {
    fn default() -> Self {
        Self { low: 1, high: 0 }
    }
}

/// Adds bytes to the sums `(low, high)`, without reducing them.
#[inline(always)]
fn add_bytes(sums: (u32, u32), bytes: &[u8]) -> (u32, u32) {
    bytes.iter().map(|byte| u32::from(*byte)).fold(sums, |(low, high), byte| (low + byte, high + low + byte))
}

/// Like [`add_bytes`], but a word at a time. Each 16-bit half of a word is a lane that sums its two bytes, and a block
/// is too short to overflow a lane.
#[inline(always)]
fn add_block((low, high): (u32, u32), block: &[u8; BLOCK]) -> (u32, u32) {
    const SECOND_BYTES: u32 = 0x00ff_00ff;
    let (mut lane_sums, mut second_byte_sums, mut weighted_sums) = (0, 0, 0);
    for word in block.as_chunks().0.iter().map(|word| u32::from_be_bytes(*word)) {
        second_byte_sums += word & SECOND_BYTES;
        lane_sums += (word >> 8 & SECOND_BYTES) + (word & SECOND_BYTES);
        weighted_sums += lane_sums;
    }
    let add_halves = |word: u32| (word >> 16) + (word & 0xffff);
    // `weighted_sums` weights each byte as if it were the first of its word. This is the correction.
    let excess = add_halves(second_byte_sums) + 2 * (lane_sums & 0xffff);
    (low + add_halves(lane_sums), high + BLOCK as u32 * low + 4 * add_halves(weighted_sums) - excess)
}

impl Checksum {
    pub fn add(&mut self, bytes: &[u8]) {
        for part in bytes.chunks(SAFE_LENGTH) {
            let (blocks, rest) = part.as_chunks();
            let (low, high) = add_bytes(blocks.iter().fold((self.low, self.high), add_block), rest);
            (self.low, self.high) = (low % MODULUS, high % MODULUS);
        }
    }

    /// Adds `times` copies of a few bytes, such as a pixel. `times` is at most 65,535.
    pub fn add_run(&mut self, bytes: &[u8], times: u32) {
        let ((sum, weighted), length) = (add_bytes((0, 0), bytes), bytes.len() as u32);
        let product = |one: u32, other: u32| (one % MODULUS) * (other % MODULUS) % MODULUS;
        // Each copy adds its sum to `high` once for every byte of every later copy.
        let pairs = times * times.saturating_sub(1) / 2;
        let high = self.high + product(times, length * self.low + weighted) + product(pairs, length * sum);
        (self.low, self.high) = ((self.low + times * sum) % MODULUS, high % MODULUS);
    }

    pub fn value(&self) -> u32 {
        self.high << 16 | self.low
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_largest_sums_do_not_overflow() {
        let (mut checksum, mut expected) = (Checksum { low: MODULUS - 1, high: MODULUS - 1 }, [MODULUS - 1; 2]);
        checksum.add(&[0xff; 3 * SAFE_LENGTH]);
        for _ in 0..3 * SAFE_LENGTH {
            expected = [expected[0] + 0xff, expected[1] + expected[0] + 0xff].map(|sum| sum % MODULUS);
        }
        assert_eq!([checksum.low, checksum.high], expected);
    }
}
