//! A canonical Huffman code, which is decoded through a table.

use alloc::boxed::Box;
use alloc::vec;

use super::Error;
use super::bits::BitReader;

pub const MAX_CODE_BITS: usize = 16;
/// The low bits of a table entry hold a code's length, and the others its symbol.
const LENGTH_BITS: usize = 4;
/// The table entry for a prefix of codes that are too long for the table.
const LONG: u16 = u16::MAX;

/// A code for up to `SYMBOLS` symbols. `TABLE` is a power of two.
pub struct Code<const SYMBOLS: usize, const TABLE: usize> {
    /// An entry for each value that the next bits can have.
    table: Box<[u16; TABLE]>,
    /// The symbols in the order of their codes.
    sorted: [u16; SYMBOLS],
    /// For each length, how many codes are that long or shorter.
    counts: [u16; MAX_CODE_BITS + 1],
    /// For each length, the first value of the next 16 bits that starts a longer code.
    ends: [u32; MAX_CODE_BITS + 1],
}

impl<const SYMBOLS: usize, const TABLE: usize> Default for Code<SYMBOLS, TABLE> {
    fn default() -> Self {
        // Made in place, since moving the table would cost as much as a small file.
        let table = vec![0; TABLE].try_into().expect("it has that length");
        Self { table, sorted: [0; _], counts: [0; _], ends: [0; _] }
    }
}

impl<const SYMBOLS: usize, const TABLE: usize> Code<SYMBOLS, TABLE> {
    const TABLE_BITS: usize = TABLE.ilog2() as usize;

    /// Makes this the code of a single symbol, which takes no bits.
    pub fn set_single(&mut self, symbol: usize) -> Result<(), Error> {
        if symbol >= SYMBOLS {
            return Err(Error::Damaged);
        }
        self.table.fill((symbol << LENGTH_BITS) as u16);
        Ok(())
    }

    /// Builds the code from each symbol's length, which is 0 if it is unused. Fails unless every sequence of bits
    /// starts with exactly one code.
    pub fn set_lengths(&mut self, lengths: &[u8]) -> Result<(), Error> {
        let mut of_length = [0_u16; MAX_CODE_BITS + 1];
        for length in lengths {
            *of_length.get_mut(usize::from(*length)).ok_or(Error::Damaged)? += 1;
        }
        for (length, count) in of_length.into_iter().enumerate().skip(1) {
            self.counts[length] = self.counts[length - 1] + count;
            self.ends[length] = self.ends[length - 1] + (u32::from(count) << (MAX_CODE_BITS - length));
        }
        if self.ends[MAX_CODE_BITS] != 1 << MAX_CODE_BITS {
            return Err(Error::Damaged);
        }

        // The codes of each length follow those that are shorter.
        let mut next_index = self.counts;
        for (symbol, length) in lengths.iter().enumerate().filter(|(_, length)| **length > 0) {
            let index = &mut next_index[usize::from(*length) - 1];
            self.sorted[usize::from(*index)] = symbol as u16;
            *index += 1;
        }

        let mut filled = 0;
        for symbol in &self.sorted[..usize::from(self.counts[Self::TABLE_BITS])] {
            let length = lengths[usize::from(*symbol)];
            let entries = TABLE >> length;
            self.table[filled..][..entries].fill(symbol << LENGTH_BITS | u16::from(length));
            filled += entries;
        }
        self.table[filled..].fill(LONG);
        Ok(())
    }

    /// Reads one symbol.
    #[inline(always)]
    pub fn read(&self, bits: &mut BitReader<'_>) -> usize {
        let next = bits.peek();
        let (symbol, length) = match self.table[(next >> (32 - Self::TABLE_BITS)) as usize] {
            LONG => self.find_long(next >> (32 - MAX_CODE_BITS)),
            entry => (usize::from(entry) >> LENGTH_BITS, usize::from(entry) % (1 << LENGTH_BITS)),
        };
        bits.position += length;
        symbol
    }

    /// The symbol and the length of the long code that these 16 bits start with.
    #[cold]
    fn find_long(&self, next: u32) -> (usize, usize) {
        let length = (Self::TABLE_BITS + 1..MAX_CODE_BITS).find(|length| next < self.ends[*length]);
        let length = length.unwrap_or(MAX_CODE_BITS);
        let rank = (next - self.ends[length - 1]) >> (MAX_CODE_BITS - length);
        (self.sorted[usize::from(self.counts[length - 1]) + rank as usize].into(), length)
    }
}
