//! Reading the compressed data as bits, the highest of each byte first.

use alloc::vec::Vec;

use super::{Error, Source};

const READ_BYTES: u64 = 64 << 10;
/// A refill leaves at least this much to read, unless the data ends. It is more than the longest header of a block.
const MIN_BUFFERED_BYTES: usize = 4 << 10;
/// The most bits that a command takes: two codes of 16, and 15 more of the distance.
const MAX_COMMAND_BITS: usize = 47;
/// The zeros after the buffered data, which let its last byte be read as part of a word.
const PADDING: usize = 3;

/// The buffered part of the compressed data.
pub struct Input<'a> {
    source: Source<'a>,
    /// How many bytes the source still has.
    unread: u64,
    buffer: Vec<u8>,
    /// How many bytes of `buffer` are data.
    length: usize,
    /// How many bits of `buffer` have been used.
    pub position: usize,
}

impl<'a> Input<'a> {
    pub fn new(source: Source<'a>, size: u64) -> Self {
        Self { source, unread: size, buffer: Vec::new(), length: 0, position: 0 }
    }

    /// Reads from the source if little is buffered.
    pub fn refill(&mut self) -> Result<(), Error> {
        let used = self.position / 8;
        if self.unread == 0 || self.length - used >= MIN_BUFFERED_BYTES {
            return Ok(());
        }
        let (kept, count) = (self.length - used, self.unread.min(READ_BYTES));
        self.buffer.copy_within(used..self.length, 0);
        self.position %= 8;
        self.length = kept + count as usize;
        self.unread -= count;
        self.buffer.resize(self.length + PADDING, 0);
        self.buffer[self.length..].fill(0);
        (self.source)(&mut self.buffer[kept..self.length])
    }

    /// How many commands can be read before the next refill. At the end of the data it is one.
    pub fn commands_buffered(&self) -> usize {
        ((8 * self.length - self.position) / MAX_COMMAND_BITS).max(1)
    }

    /// Fails if more bits have been read than there are.
    pub fn check_end(&self) -> Result<(), Error> {
        if self.position <= 8 * self.length { Ok(()) } else { Err(Error::Damaged) }
    }

    /// A reader from the current position on. Store its position here afterwards, and call [`Self::check_end`].
    pub fn bits(&self) -> BitReader<'_> {
        BitReader { bytes: &self.buffer, position: self.position }
    }
}

/// Reads bits from a buffer, and zeros beyond its end.
pub struct BitReader<'a> {
    bytes: &'a [u8],
    pub position: usize,
}

impl BitReader<'_> {
    /// At least the next 25 bits, at the top of a word.
    #[inline(always)]
    pub fn peek(&self) -> u32 {
        let start = self.position / 8;
        let word = self.bytes.get(start..start + 4).and_then(<[u8]>::first_chunk);
        word.map_or(0, |word| u32::from_be_bytes(*word)) << (self.position % 8)
    }

    /// Reads a number of 1 to 25 bits.
    #[inline(always)]
    pub fn read(&mut self, count: usize) -> usize {
        let number = self.peek() >> (32 - count);
        self.position += count;
        number as usize
    }
}
