//! A deflate encoder (RFC 1951) for literals and matches, in a zlib stream (RFC 1950). Each block has its own Huffman
//! codes.

use alloc::collections::TryReserveError;
use alloc::vec::Vec;

use super::huffman::{HuffmanCode, codes_for};

/// The longest match that deflate can encode.
pub const MAX_MATCH: usize = 258;
/// A block ends once it has this many matches, or this many literals.
const MATCHES_PER_BLOCK: usize = 16 << 10;
const LITERALS_PER_BLOCK: usize = 128 << 10;
/// Of this many literals or more, only a quarter is counted to choose their codes.
const MIN_SAMPLED_LITERALS: usize = 64 << 10;
/// The size of deflate's first alphabet: 256 literals, the end of a block, and 29 match lengths.
const LITERAL_LENGTH_SYMBOLS: usize = 286;
const DISTANCE_SYMBOLS: usize = 30;
const END_OF_BLOCK: usize = 256;
/// The length symbol for [`MAX_MATCH`], counted from the first length symbol.
const MAX_MATCH_SYMBOL: usize = 28;
/// A window of 32 KiB, and the fastest level.
const ZLIB_HEADER: [u8; 2] = [0x78, 0x01];
/// The most bytes that a match takes: two codes of 15 bits, and 5 and 13 extra bits.
const MAX_MATCH_BYTES: usize = 6;
const MAX_LITERAL_BYTES: usize = 2;
/// The most bits that [`BitWriter::put`] takes.
const MAX_PUT_BITS: u32 = 24;
const MAX_HEADER_BYTES: usize = 320;
/// The order in which a block's header lists the lengths of the code-length code (RFC 1951, section 3.2.7).
const LENGTH_ORDER: [usize; 19] = [16, 17, 18, 0, 8, 7, 9, 6, 10, 5, 11, 4, 12, 3, 13, 2, 14, 1, 15];

/// A match, as deflate writes it.
struct DeflateMatch {
    /// How many literals of the block come before it.
    literals_before: u32,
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

/// Writes bits into a buffer that has room for them and for a word more.
struct BitWriter<'a> {
    output: &'a mut [u8],
    /// How many whole bytes have been written.
    length: usize,
    /// The bits after those, always fewer than 8.
    pending: HuffmanCode,
}

impl BitWriter<'_> {
    /// Appends a code. It always stores a whole word, which is cheaper than asking whether one is full.
    #[inline(always)]
    fn put(&mut self, code: HuffmanCode) {
        let HuffmanCode { bits, length } = self.pending.then(code);
        if let Some(word) = self.output.get_mut(self.length..self.length + 4) {
            word.copy_from_slice(&bits.to_le_bytes());
        }
        self.length += length as usize / 8;
        self.pending = HuffmanCode { bits: bits >> (length / 8 * 8), length: length % 8 };
    }

    /// Appends several codes, at once if they are short enough.
    #[inline(always)]
    fn put_all<const COUNT: usize>(&mut self, codes: [HuffmanCode; COUNT]) {
        let all = codes.into_iter().fold(HuffmanCode::default(), HuffmanCode::then);
        if all.length <= MAX_PUT_BITS {
            self.put(all);
        } else {
            core::hint::cold_path();
            for code in codes {
                self.put(code);
            }
        }
    }

    #[inline(always)]
    fn put_literals(&mut self, literals: &[u8], codes: &[HuffmanCode; LITERAL_LENGTH_SYMBOLS]) {
        let (triples, rest) = literals.as_chunks::<3>();
        for triple in triples {
            self.put_all(triple.map(|literal| codes[usize::from(literal)]));
        }
        for literal in rest {
            self.put(codes[usize::from(*literal)]);
        }
    }
}

/// Collects literals and matches, and writes a block whenever it has enough of them.
pub struct DeflateWriter {
    literals: Vec<u8>,
    matches: Vec<DeflateMatch>,
    /// How often each literal/length symbol occurs. The literals are counted when the block is written.
    symbols: [u32; LITERAL_LENGTH_SYMBOLS],
    /// How often each distance symbol occurs in `matches`.
    distances: [u32; DISTANCE_SYMBOLS],
    /// The stream so far, and room for more.
    bytes: Vec<u8>,
    /// How many of those bytes are complete.
    length: usize,
    /// The last bits of the stream, which fill no byte yet.
    pending: HuffmanCode,
}

impl DeflateWriter {
    /// No call of [`Self::put_literals`] may have more than `longest_run` bytes.
    pub fn new(longest_run: usize) -> Result<Self, TryReserveError> {
        Ok(Self {
            literals: super::try_with_capacity(LITERALS_PER_BLOCK + longest_run)?,
            matches: super::try_with_capacity(MATCHES_PER_BLOCK)?,
            symbols: [0; _],
            distances: [0; _],
            bytes: ZLIB_HEADER.into(),
            length: ZLIB_HEADER.len(),
            pending: HuffmanCode::default(),
        })
    }

    /// Adds literal bytes.
    #[inline(always)]
    pub fn put_literals(&mut self, bytes: &[u8]) -> Result<(), TryReserveError> {
        // A single pixel is not worth a call of `memcpy`.
        match bytes {
            [] => return Ok(()),
            [_, _, _] => self.literals.extend_from_slice(&bytes[..3]),
            _ => self.literals.extend_from_slice(bytes),
        }
        if self.literals.len() < LITERALS_PER_BLOCK { Ok(()) } else { self.write_block(false) }
    }

    /// Adds a match of 3 to [`MAX_MATCH`] bytes.
    #[inline(always)]
    pub fn put_match(&mut self, length: usize, distance: usize) -> Result<(), TryReserveError> {
        let (length_symbol, length_extra) =
            if length == MAX_MATCH { (MAX_MATCH_SYMBOL, (0, 0)) } else { split_value(length - 3, 2) };
        let (symbol, (distance, distance_extra)) = (END_OF_BLOCK + 1 + length_symbol, split_value(distance - 1, 1));
        self.symbols[symbol] += 1;
        self.distances[distance] += 1;
        self.matches.push(DeflateMatch {
            literals_before: self.literals.len() as u32,
            symbol: symbol as u16,
            distance: distance as u8,
            length_extra,
            distance_extra,
        });
        if self.matches.len() < MATCHES_PER_BLOCK { Ok(()) } else { self.write_block(false) }
    }

    /// Adds a match of 3 bytes or more, split so that no part is too long or too short.
    #[inline(always)]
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

    /// Writes the last block and the Adler-32 checksum, and returns the stream.
    pub fn finish(mut self, checksum: u32) -> Result<Vec<u8>, TryReserveError> {
        self.write_block(true)?;
        // The writer has stored the pending bits already.
        self.bytes.truncate(self.length + self.pending.length.div_ceil(8) as usize);
        self.bytes.extend(checksum.to_be_bytes());
        Ok(self.bytes)
    }

    fn count_literals(&mut self) {
        let counts = &mut self.symbols[..END_OF_BLOCK];
        if self.literals.len() < MIN_SAMPLED_LITERALS {
            for literal in &self.literals {
                counts[usize::from(*literal)] += 1;
            }
            return;
        }
        // Any byte may be among those that are not counted, and so needs a code.
        counts.fill(1);
        for group in self.literals.as_chunks::<48>().0 {
            for literal in &group[..12] {
                counts[usize::from(*literal)] += 4;
            }
        }
    }

    #[inline(never)]
    fn write_block(&mut self, is_last: bool) -> Result<(), TryReserveError> {
        let room = MAX_HEADER_BYTES + self.literals.len() * MAX_LITERAL_BYTES + self.matches.len() * MAX_MATCH_BYTES;
        let missing = (self.length + room).saturating_sub(self.bytes.len());
        self.bytes.try_reserve(missing)?;
        self.bytes.resize(self.bytes.len() + missing, 0);
        self.count_literals();
        self.symbols[END_OF_BLOCK] = 1;

        let (symbols, distances) = (codes_for(&self.symbols, 15), codes_for(&self.distances, 15));
        let mut out = BitWriter { output: &mut self.bytes, length: self.length, pending: self.pending };
        block_header(is_last, &symbols, &distances).into_iter().for_each(|code| out.put(code));
        let extra = |(bits, length): ExtraBits| HuffmanCode { bits: bits.into(), length: length.into() };
        let mut written = 0;
        for found in &self.matches {
            if written < found.literals_before as usize {
                out.put_literals(&self.literals[written..found.literals_before as usize], &symbols);
                written = found.literals_before as usize;
            }
            let (length, distance) = (symbols[usize::from(found.symbol)], distances[usize::from(found.distance)]);
            out.put_all([length, extra(found.length_extra), distance, extra(found.distance_extra)]);
        }
        out.put_literals(&self.literals[written..], &symbols);
        out.put(symbols[END_OF_BLOCK]);

        (self.length, self.pending) = (out.length, out.pending);
        self.literals.clear();
        self.matches.clear();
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
