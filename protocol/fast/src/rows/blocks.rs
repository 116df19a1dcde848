//! A deflate encoder (RFC 1951) for literals and matches, in a zlib stream (RFC 1950). Each block has its own Huffman
//! codes.

use alloc::collections::TryReserveError;
use alloc::vec::Vec;

use super::huffman::{HuffmanCode, codes_for};

/// The longest match that deflate can encode.
pub const MAX_MATCH: usize = 258;
const TOKENS_PER_BLOCK: usize = 32 << 10;
/// The size of deflate's first alphabet: 256 literals, the end of a block, and 29 match lengths.
const LITERAL_LENGTH_SYMBOLS: usize = 286;
const DISTANCE_SYMBOLS: usize = 30;
const END_OF_BLOCK: usize = 256;
/// The length symbol for [`MAX_MATCH`], counted from the first length symbol.
const MAX_MATCH_SYMBOL: usize = 28;
/// A window of 32 KiB, and the fastest level.
const ZLIB_HEADER: [u8; 2] = [0x78, 0x01];
/// The most bytes that a token takes: two codes of 15 bits, and 5 and 13 extra bits.
const MAX_TOKEN_BYTES: usize = 6;
const MAX_HEADER_BYTES: usize = 320;
/// The order in which a block's header lists the lengths of the code-length code (RFC 1951, section 3.2.7).
const LENGTH_ORDER: [usize; 19] = [16, 17, 18, 0, 8, 7, 9, 6, 10, 5, 11, 4, 12, 3, 13, 2, 14, 1, 15];

/// A literal or a match. A literal uses only `symbol`.
#[derive(Clone, Copy, Default)]
struct DeflateToken {
    /// The literal/length symbol.
    symbol: u16,
    /// The distance symbol.
    distance: u8,
    length_extra: ExtraBits,
    distance_extra: ExtraBits,
}

/// The extra bits that follow a symbol (up to 13), and how many there are.
type ExtraBits = (u16, u8);

/// Splits a length or a distance into its symbol and extra bits. From `2 << precision` on, each doubling of the value
/// is covered by `1 << precision` symbols.
#[inline(always)]
fn split_value(value: usize, precision: u32) -> (usize, ExtraBits) {
    let length = (value | 1 << precision).ilog2() - precision;
    (((length as usize) << precision) + (value >> length), ((value & ((1 << length) - 1)) as u16, length as u8))
}

/// Writes bits, 16 at a time, into a buffer that is already large enough.
struct BitWriter<'a> {
    output: core::slice::IterMut<'a, [u8; 2]>,
    /// The bits that have not been written yet, always fewer than 16.
    pending: HuffmanCode,
}

impl BitWriter<'_> {
    /// Appends a code of at most 16 bits.
    #[inline(always)]
    fn put(&mut self, HuffmanCode { bits, length }: HuffmanCode) {
        self.pending.bits |= bits << self.pending.length;
        self.pending.length += length;
        if self.pending.length >= 16 {
            if let Some(pair) = self.output.next() {
                *pair = (self.pending.bits as u16).to_le_bytes();
            }
            self.pending = HuffmanCode { bits: self.pending.bits >> 16, length: self.pending.length - 16 };
        }
    }
}

/// Collects tokens, and writes a block whenever it has enough of them.
pub struct DeflateWriter {
    tokens: Vec<DeflateToken>,
    /// How often each literal/length symbol occurs in `tokens`.
    symbols: [u32; LITERAL_LENGTH_SYMBOLS],
    /// How often each distance symbol occurs in `tokens`.
    distances: [u32; DISTANCE_SYMBOLS],
    /// The stream so far.
    bytes: Vec<u8>,
    /// The last bits of the stream, which are not in `bytes` yet.
    pending: HuffmanCode,
}

impl DeflateWriter {
    pub fn new() -> Result<Self, TryReserveError> {
        let (tokens, pending) = (super::try_with_capacity(TOKENS_PER_BLOCK + 4)?, HuffmanCode::default());
        Ok(Self { tokens, symbols: [0; _], distances: [0; _], bytes: ZLIB_HEADER.into(), pending })
    }

    /// Adds up to four literal bytes.
    #[inline(always)]
    pub fn put_literals(&mut self, bytes: &[u8]) -> Result<(), TryReserveError> {
        for byte in bytes {
            self.symbols[usize::from(*byte)] += 1;
            self.tokens.push(DeflateToken { symbol: (*byte).into(), ..DeflateToken::default() });
        }
        self.flush_if_full()
    }

    /// Adds a match of 3 to [`MAX_MATCH`] bytes.
    #[inline(always)]
    pub fn put_match(&mut self, length: usize, distance: usize) -> Result<(), TryReserveError> {
        let (length_symbol, length_extra) =
            if length == MAX_MATCH { (MAX_MATCH_SYMBOL, (0, 0)) } else { split_value(length - 3, 2) };
        let (symbol, (distance, distance_extra)) = (END_OF_BLOCK + 1 + length_symbol, split_value(distance - 1, 1));
        self.symbols[symbol] += 1;
        self.distances[distance] += 1;
        self.tokens.push(DeflateToken {
            symbol: symbol as u16,
            distance: distance as u8,
            length_extra,
            distance_extra,
        });
        self.flush_if_full()
    }

    /// Adds a match of 3 bytes or more, split so that no part is too long or too short.
    pub fn put_long_match(&mut self, mut length: usize, distance: usize) -> Result<(), TryReserveError> {
        while length >= MAX_MATCH + 3 {
            self.put_match(MAX_MATCH, distance)?;
            length -= MAX_MATCH;
        }
        if length > MAX_MATCH {
            self.put_match(3, distance)?;
            length -= 3;
        }
        self.put_match(length, distance)
    }

    #[inline(always)]
    fn flush_if_full(&mut self) -> Result<(), TryReserveError> {
        if self.tokens.len() < TOKENS_PER_BLOCK { Ok(()) } else { self.write_block(false) }
    }

    /// Writes the last block and the Adler-32 checksum, and returns the stream.
    pub fn finish(mut self, checksum: u32) -> Result<Vec<u8>, TryReserveError> {
        self.write_block(true)?;
        let Self { mut bytes, pending, .. } = self;
        bytes.extend(&pending.bits.to_le_bytes()[..pending.length.div_ceil(8) as usize]);
        bytes.extend(checksum.to_be_bytes());
        Ok(bytes)
    }

    #[inline(never)]
    fn write_block(&mut self, is_last: bool) -> Result<(), TryReserveError> {
        let reserved = MAX_HEADER_BYTES + self.tokens.len() * MAX_TOKEN_BYTES;
        self.bytes.try_reserve(reserved)?;
        let start = self.bytes.len();
        self.bytes.resize(start + reserved, 0);
        self.symbols[END_OF_BLOCK] = 1;

        let (symbols, distances) = (codes_for(&self.symbols, 15), codes_for(&self.distances, 15));
        let mut out = BitWriter { output: self.bytes[start..].as_chunks_mut().0.iter_mut(), pending: self.pending };
        block_header(is_last, &symbols, &distances).into_iter().for_each(|code| out.put(code));
        let extra = |(bits, length): ExtraBits| HuffmanCode { bits: bits.into(), length: length.into() };
        for token in &self.tokens {
            out.put(symbols[usize::from(token.symbol)]);
            if usize::from(token.symbol) > END_OF_BLOCK {
                out.put(extra(token.length_extra));
                out.put(distances[usize::from(token.distance)]);
                out.put(extra(token.distance_extra));
            }
        }
        out.put(symbols[END_OF_BLOCK]);

        let unused = 2 * out.output.len();
        self.pending = out.pending;
        self.bytes.truncate(start + reserved - unused);
        self.tokens.clear();
        (self.symbols, self.distances) = ([0; _], [0; _]);
        Ok(())
    }
}

/// The bit fields of a block's header, which describe its two Huffman codes.
#[inline(never)]
fn block_header(is_last: bool, symbols: &[HuffmanCode], distances: &[HuffmanCode]) -> Vec<HuffmanCode> {
    const DYNAMIC_HUFFMAN: usize = 2;
    let (lengths, mut counts) = (symbols.iter().chain(distances).map(|code| code.length as usize), [0; 19]);
    lengths.clone().for_each(|length| counts[length] += 1);
    let codes = codes_for(&counts, 7);
    // Each pair is a value and its width in bits. These three are HLIT, HDIST and HCLEN.
    let sizes = [(LITERAL_LENGTH_SYMBOLS - 257, 5), (DISTANCE_SYMBOLS - 1, 5), (LENGTH_ORDER.len() - 4, 4)];
    let code_lengths = LENGTH_ORDER.map(|symbol| (codes[symbol].length as usize, 3));
    let numbers = [(is_last.into(), 1), (DYNAMIC_HUFFMAN, 2)].into_iter().chain(sizes).chain(code_lengths);
    let numbers = numbers.map(|(number, length)| HuffmanCode { bits: number as u32, length });
    numbers.chain(lengths.map(|length| codes[length])).collect()
}
