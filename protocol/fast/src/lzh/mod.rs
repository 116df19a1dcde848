//! Decompressing LHA's methods `-lh4-` to `-lh7-`: literals and matches, in blocks that each have their own Huffman
//! codes.
//!
//! The crate `delharc` walks its codes a bit at a time, and so takes three times as long. The tests compare the two.

mod bits;
mod block;
mod code;
#[cfg(test)]
mod tests;

use alloc::boxed::Box;
use alloc::vec;
use alloc::vec::Vec;

use self::bits::Input;
use self::block::Block;

/// The size of each piece of output but the last.
const PIECE_BYTES: usize = 256 << 10;
/// The commands below this are literal bytes. The others are the lengths of matches.
const LITERALS: usize = 256;
const MIN_MATCH: usize = 3;
const MAX_MATCH: usize = 256;
/// A match is copied in steps of this many bytes, so up to that many are written beyond its end.
const COPY_STEP: usize = 8;

/// The methods differ only in how far back a match can refer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Method {
    /// `-lh5-`, or `-lh4-`.
    Lh5,
    /// `-lh7-`, or `-lh6-`.
    Lh7,
}

impl Method {
    /// The size of the window, as a power of two.
    fn window_bits(self) -> usize {
        match self {
            Self::Lh5 => 13,
            Self::Lh7 => 16,
        }
    }
}

/// Why decompression has failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Error {
    /// The data is invalid, or ends early.
    Damaged,
    /// The source has failed.
    Source,
}

/// Fills its argument with the next compressed bytes.
pub type Source<'a> = &'a mut dyn FnMut(&mut [u8]) -> Result<(), Error>;

/// Decompresses one member of an archive, piece by piece.
pub struct Decoder<'a> {
    method: Method,
    input: Input<'a>,
    block: Box<Block>,
    /// The window of earlier output, the current piece, and room for a match that goes beyond it.
    output: Vec<u8>,
    /// The offset in `output` of the first byte that has not been returned.
    returned: usize,
    /// How many bytes of `output` are valid.
    written: usize,
    /// How many bytes are still to be returned.
    remaining: u64,
}

impl<'a> Decoder<'a> {
    /// Starts on `compressed_size` bytes from `source`, which hold `size` bytes.
    pub fn new(method: Method, source: Source<'a>, compressed_size: u64, size: u64) -> Self {
        let capacity = size.min(((1 << method.window_bits()) + PIECE_BYTES) as u64) as usize;
        Self {
            method,
            input: Input::new(source, compressed_size),
            block: Box::default(),
            output: vec![0; capacity + MAX_MATCH + COPY_STEP],
            returned: 0,
            written: 0,
            remaining: size,
        }
    }

    /// The next piece of up to 256 KiB, or `None` at the end.
    pub fn next_piece(&mut self) -> Result<Option<&[u8]>, Error> {
        if self.remaining == 0 {
            return Ok(None);
        }
        let dropped = self.returned.saturating_sub(1 << self.method.window_bits());
        self.output.copy_within(dropped..self.written, 0);
        self.written -= dropped;

        let start = self.returned - dropped;
        let end = start + self.remaining.min(PIECE_BYTES as u64) as usize;
        while self.written < end {
            self.input.refill()?;
            if self.block.commands_left == 0 {
                let mut bits = self.input.bits();
                self.block.read_header(&mut bits, self.method)?;
                self.input.position = bits.position;
            } else {
                self.run_commands(end);
            }
            self.input.check_end()?;
        }
        self.returned = end;
        self.remaining -= (end - start) as u64;
        Ok(Some(&self.output[start..end]))
    }

    /// Runs commands until the output reaches `end`, the block ends, or the input needs a refill.
    #[inline(never)]
    fn run_commands(&mut self, end: usize) {
        let count = self.block.commands_left.min(self.input.commands_buffered());
        // The compiler keeps these copies in registers.
        let (block, output) = (&*self.block, &mut self.output[..]);
        let (mut bits, mut written, mut left) = (self.input.bits(), self.written, count);
        while left > 0 && written < end {
            left -= 1;
            let command = block.commands.read(&mut bits);
            if command < LITERALS {
                output[written] = command as u8;
                written += 1;
            } else {
                let length = command - LITERALS + MIN_MATCH;
                copy_match(output, written, block.read_distance(&mut bits), length);
                written += length;
            }
        }
        self.input.position = bits.position;
        self.written = written;
        self.block.commands_left -= count - left;
    }
}

/// Writes `length` bytes at `to`, each a copy of the byte that lies `distance` before it.
#[inline(always)]
fn copy_match(output: &mut [u8], mut to: usize, distance: usize, length: usize) {
    let end = to + length;
    if (COPY_STEP..=to).contains(&distance) {
        while to < end {
            output.copy_within(to - distance..to - distance + COPY_STEP, to);
            to += COPY_STEP;
        }
    } else {
        for to in to..end {
            // The window is full of spaces at the start.
            output[to] = output.get(to.wrapping_sub(distance)).copied().unwrap_or(b' ');
        }
    }
}
