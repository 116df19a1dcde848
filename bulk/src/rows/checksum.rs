//! Adler-32, of which a run of one colour costs the same however long it is.

use adler2::Adler32;

const MODULUS: u32 = 65_521;

#[derive(Default)]
pub struct Checksum(Adler32);

impl Checksum {
    pub fn add(&mut self, bytes: &[u8]) {
        // The crate is quick only once it has got going.
        if bytes.len() > 32 { self.0.write_slice(bytes) } else { self.add_run(bytes, 1) }
    }

    /// The same as adding a few bytes this often, up to 65,535 times.
    pub fn add_run(&mut self, bytes: &[u8], times: u32) {
        let (sum, weighted) =
            bytes.iter().map(|byte| u32::from(*byte)).fold((0, 0), |(sum, all), it| (sum + it, all + sum + it));
        let (low, high, length) = (self.value() & 0xffff, self.value() >> 16, bytes.len() as u32);
        let product = |one: u32, other: u32| (one % MODULUS) * (other % MODULUS) % MODULUS;
        let pairs = times * times.saturating_sub(1) / 2;
        let high = high + product(times, length * low + weighted) + product(pairs, length * sum);
        self.0 = Adler32::from_checksum((high % MODULUS) << 16 | ((low + times * sum) % MODULUS));
    }

    pub fn value(&self) -> u32 {
        self.0.checksum()
    }
}
