//! The `-lh5-` method and its variants with larger windows: matches, in blocks that each have their own Huffman codes.

use crate::huffman::{Bits, Code};

/// The most bytes for one block, whose count of commands has 16 bits.
pub const BLOCK: usize = 60_000;
const SHORTEST_MATCH: usize = 3;
const LONGEST_MATCH: usize = 256;
const MATCHES_TRIED: usize = 16;
const HASH_BITS: u32 = 15;

const LITERALS: usize = 256;
const COMMANDS: usize = LITERALS + LONGEST_MATCH - SHORTEST_MATCH + 1;
const LENGTH_SYMBOLS: usize = 19;

/// A literal byte, or the length of a match with its distance less one.
struct Command {
    symbol: usize,
    offset: Option<usize>,
}

pub struct Encoder {
    /// The size of the window, as a power of two.
    window_bits: usize,
    history: Vec<u8>,
    bits: Bits,
}

impl Encoder {
    pub fn new(window_bits: usize) -> Self {
        Self { window_bits, history: Vec::new(), bits: Bits::default() }
    }

    /// Returns the whole bytes that are ready.
    pub fn block(&mut self, bytes: &[u8]) -> Vec<u8> {
        let (start, window) = (self.history.len(), (1 << self.window_bits) - 1);
        self.history.extend(bytes);
        write_block(&mut self.bits, &commands(&self.history, start, window), self.window_bits);
        self.history.drain(..self.history.len().saturating_sub(window));
        std::mem::take(&mut self.bits.bytes)
    }

    pub fn finish(mut self) -> Vec<u8> {
        self.bits.put(7, 0);
        self.bits.bytes
    }
}

fn commands(bytes: &[u8], start: usize, window: usize) -> Vec<Command> {
    const NONE: u32 = u32::MAX;
    let (mut latest, mut earlier) = (vec![NONE; 1 << HASH_BITS], vec![NONE; bytes.len()]);
    for (at, three) in bytes.windows(SHORTEST_MATCH).enumerate() {
        let hash = u32::from_le_bytes([three[0], three[1], three[2], 0]).wrapping_mul(0x9E37_79B1) >> (32 - HASH_BITS);
        earlier[at] = std::mem::replace(&mut latest[hash as usize], at as u32);
    }
    let (mut commands, mut at) = (Vec::with_capacity(bytes.len()), start);
    while at < bytes.len() {
        let ahead = &bytes[at..bytes.len().min(at + LONGEST_MATCH)];
        let (mut longest, mut distance, mut from) = (0, 0, at);
        for _ in 0..MATCHES_TRIED {
            from = earlier[from] as usize;
            if from == NONE as usize || at - from > window || longest == ahead.len() {
                break;
            }
            let length = ahead.iter().zip(&bytes[from..]).take_while(|(left, right)| left == right).count();
            if length > longest {
                (longest, distance) = (length, at - from);
            }
        }
        if longest >= SHORTEST_MATCH {
            commands.push(Command { symbol: LITERALS + longest - SHORTEST_MATCH, offset: Some(distance - 1) });
            at += longest;
        } else {
            commands.push(Command { symbol: bytes[at].into(), offset: None });
            at += 1;
        }
    }
    commands
}

fn write_block(bits: &mut Bits, commands: &[Command], window_bits: usize) {
    let width = |offset: usize| (usize::BITS - offset.leading_zeros()) as usize;
    let symbols = Code::new(COMMANDS, commands.iter().map(|command| command.symbol));
    let widths = Code::new(window_bits + 1, commands.iter().filter_map(|command| command.offset).map(width));
    bits.put(16, commands.len());
    write_command_lengths(bits, &symbols.lengths);
    bits.put(if window_bits <= 13 { 4 } else { 5 }, widths.lengths.len());
    write_plain_lengths(bits, &widths.lengths);
    for command in commands {
        symbols.put(bits, command.symbol);
        if let Some(offset) = command.offset {
            widths.put(bits, width(offset));
            // The highest bit goes without saying.
            let rest = width(offset).saturating_sub(1);
            bits.put(rest as u8, offset & ((1 << rest) - 1));
        }
    }
}

/// They have a code of their own, in which 0, 1 and 2 stand for runs of unused commands.
fn write_command_lengths(bits: &mut Bits, lengths: &[u8]) {
    let mut items = Vec::new();
    for run in lengths.chunk_by(|left, right| *left == 0 && *right == 0) {
        match (run[0], run.len()) {
            (0, count @ ..=2) => items.extend(vec![(0, 0, 0); count]),
            (0, count @ ..=18) => items.push((1, 4, count - 3)),
            (0, 19) => items.extend([(0, 0, 0), (1, 4, 15)]),
            (0, count) => items.push((2, 9, count - 20)),
            (length, _) => items.push((usize::from(length) + 2, 0, 0)),
        }
    }
    let code = Code::new(LENGTH_SYMBOLS, items.iter().map(|item| item.0));
    bits.put(5, code.lengths.len());
    let (first, rest) = code.lengths.split_at(code.lengths.len().min(3));
    write_plain_lengths(bits, first);
    let skipped = rest.iter().take(3).take_while(|length| **length == 0).count();
    bits.put(2, skipped);
    write_plain_lengths(bits, &rest[skipped..]);
    bits.put(9, lengths.len());
    for (symbol, count, extra) in items {
        code.put(bits, symbol);
        bits.put(count, extra);
    }
}

fn write_plain_lengths(bits: &mut Bits, lengths: &[u8]) {
    for &length in lengths {
        if length < 7 { bits.put(3, length.into()) } else { bits.put(length - 3, (1 << (length - 3)) - 2) }
    }
}
