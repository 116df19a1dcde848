//! Adler-32, of which a run of one colour costs the same however long it is. The usual crates cannot add a run, and take
//! long to get going on the short pieces between two.

const MODULUS: u32 = 65_521;
/// So many bytes can be added before a sum could overflow.
const SAFE_LENGTH: usize = 5552;

pub struct Checksum {
    low: u32,
    high: u32,
}

impl Default for Checksum {
    fn default() -> Self {
        Self { low: 1, high: 0 }
    }
}

#[inline(always)]
fn summed(sums: (u32, u32), bytes: &[u8]) -> (u32, u32) {
    bytes.iter().map(|byte| u32::from(*byte)).fold(sums, |(low, high), byte| (low + byte, high + low + byte))
}

impl Checksum {
    pub fn add(&mut self, bytes: &[u8]) {
        for part in bytes.chunks(SAFE_LENGTH) {
            let (blocks, rest) = part.as_chunks::<16>();
            let (low, high) = summed(blocks.iter().fold((self.low, self.high), |sums, it| summed(sums, it)), rest);
            (self.low, self.high) = (low % MODULUS, high % MODULUS);
        }
    }

    /// The same as adding a few bytes this often, up to 65,535 times.
    pub fn add_run(&mut self, bytes: &[u8], times: u32) {
        let ((sum, weighted), length) = (summed((0, 0), bytes), bytes.len() as u32);
        let product = |one: u32, other: u32| (one % MODULUS) * (other % MODULUS) % MODULUS;
        let pairs = times * times.saturating_sub(1) / 2;
        let high = self.high + product(times, length * self.low + weighted) + product(pairs, length * sum);
        (self.low, self.high) = ((self.low + times * sum) % MODULUS, high % MODULUS);
    }

    pub fn value(&self) -> u32 {
        self.high << 16 | self.low
    }
}
