//! Compressing and decompressing chunks. Each is compressed by itself, so a decoder needs only one chunk's memory.

use alloc::boxed::Box;
use alloc::vec::Vec;

use miniz_oxide::inflate::TINFLStatus;
use miniz_oxide::inflate::core::{DecompressorOxide, decompress, inflate_flags};

use super::chunk::Chunk;
use super::{LinkError, MAX_CHUNK};
use crate::named;

named! {
    /// How a chunk is compressed.
    pub enum Codec {
        /// Uncompressed.
        NONE = 0 "none",
        /// An LZ4 block: cheap enough for an Amiga to compress on a fast link.
        LZ4 = 1 "lz4",
        /// Raw deflate.
        DEFLATE = 2 "deflate",
        /// One zstd frame that states its size. Only hosts compress with it.
        ZSTD = 3 "zstd",
    }
}

/// The codecs that an Amiga can afford to compress with.
pub const AMIGA_CODECS: &[Codec] = &[Codec::LZ4, Codec::DEFLATE];

/// Compresses data into a codec's format. `None` if it lacks that codec.
pub type Encoder = fn(Codec, &[u8]) -> Option<Vec<u8>>;

/// The [`Encoder`] for [`AMIGA_CODECS`].
pub fn encode(codec: Codec, data: &[u8]) -> Option<Vec<u8>> {
    match codec {
        Codec::LZ4 => Some(lz4_of_zeros(data).unwrap_or_else(|| lz4_flex::block::compress(data))),
        Codec::DEFLATE => Some(miniz_oxide::deflate::compress_to_vec(data, 1)),
        _ => None,
    }
}

/// The LZ4 block for data that is all zeros, as much of a disk image is. Checking that is much quicker than the crate.
fn lz4_of_zeros(data: &[u8]) -> Option<Vec<u8>> {
    /// One literal, and a match at the offset 1 whose length is continued in further bytes.
    const START: [u8; 4] = [0x1f, 0, 1, 0];
    /// The five literals that a block must end with.
    const END: [u8; 6] = [0x50, 0, 0, 0, 0, 0];
    /// The six literals, and the 19 bytes of the match that its token stands for.
    const BYTES_IN_THOSE: usize = 25;

    let further = data.len().checked_sub(BYTES_IN_THOSE).filter(|_| amiga_bulk::is_all_zero(data))?;
    let mut block = Vec::from(START);
    block.resize(START.len() + further / 255, 255);
    block.push((further % 255) as u8);
    block.extend_from_slice(&END);
    Some(block)
}

/// Whether no codec is likely to shrink the data: its bytes are evenly spread, and LZ4 finds no repeats. That is much
/// cheaper to find out than by trying deflate.
pub fn looks_random(data: &[u8]) -> bool {
    const SAMPLES: usize = 512;
    /// That many random bytes have 221 different values on average, and fewer than this hardly ever.
    const EVEN_SPREAD: usize = 205;

    let mut is_seen = [false; 256];
    for byte in data.iter().step_by((data.len() / SAMPLES) | 1).take(SAMPLES) {
        is_seen[usize::from(*byte)] = true;
    }
    is_seen.into_iter().filter(|is_seen| *is_seen).count() >= EVEN_SPREAD
        && !saves_enough(data.len(), &lz4_flex::block::compress(data))
}

/// Whether compression has saved at least 5%.
fn saves_enough(length: usize, compressed: &[u8]) -> bool {
    compressed.len() <= length - length / 20
}

/// Decides which of a stream's chunks are worth an attempt at compression. On data that does not shrink it backs off,
/// and tries ever fewer chunks.
#[derive(Default)]
pub struct ChunkCompressor {
    chunks_to_skip: u32,
    /// How many attempts in a row have saved too little.
    misses: u32,
}

impl ChunkCompressor {
    /// Shorter chunks are not compressed, since a frame's own header and tag outweigh the gain.
    const MIN_LENGTH: usize = 128;
    /// After `n` misses, `2^n - 1` chunks are skipped. `n` stops growing here.
    const MAX_MISSES: u32 = 5;

    /// Compresses `length` bytes with `encode`. `None` if they are skipped, or if that saves too little.
    pub fn compress(&mut self, length: usize, encode: impl FnOnce() -> Option<Vec<u8>>) -> Option<Vec<u8>> {
        if length < Self::MIN_LENGTH {
            return None;
        }
        if self.chunks_to_skip > 0 {
            self.chunks_to_skip -= 1;
            return None;
        }
        let compressed = encode().filter(|compressed| saves_enough(length, compressed));
        self.misses = if compressed.is_some() { 0 } else { (self.misses + 1).min(Self::MAX_MISSES) };
        self.chunks_to_skip = (1 << self.misses) - 1;
        compressed
    }
}

/// Decompresses a chunk, if it is compressed.
pub fn decompress_chunk(chunk: Chunk) -> Result<Chunk, LinkError> {
    if chunk.codec == Codec::NONE {
        return Ok(chunk);
    }
    let mut plain = Chunk::blank(MAX_CHUNK)?;
    let length = match chunk.codec {
        Codec::LZ4 => lz4_flex::block::decompress_into(chunk.data(), plain.data_mut()).ok(),
        Codec::DEFLATE => inflate(chunk.data(), plain.data_mut()),
        Codec::ZSTD => unzstd(chunk.data(), plain.data_mut()),
        _ => None,
    };
    plain.truncate(length.ok_or(LinkError::BadMessage)?);
    plain.last = chunk.last;
    Ok(plain)
}

/// Decompresses into `plain`, and returns the length. `None` if the data is damaged or does not fit.
fn inflate(compressed: &[u8], plain: &mut [u8]) -> Option<usize> {
    let flags = inflate_flags::TINFL_FLAG_USING_NON_WRAPPING_OUTPUT_BUF;
    let (status, _, length) = decompress(&mut Box::<DecompressorOxide>::default(), compressed, plain, 0, flags);
    (status == TINFLStatus::Done).then_some(length)
}

/// Like [`inflate`], for zstd.
fn unzstd(mut compressed: &[u8], plain: &mut [u8]) -> Option<usize> {
    use ruzstd::decoding::{BlockDecodingStrategy, FrameDecoder};
    use ruzstd::io::Read;

    // In a single-segment frame the window is the stated size, which bounds what the decoder reserves.
    const SINGLE_SEGMENT: u8 = 0x20;
    const HEADER_DESCRIPTOR_OFFSET: usize = 4;
    if compressed.get(HEADER_DESCRIPTOR_OFFSET)? & SINGLE_SEGMENT == 0 {
        return None;
    }
    let mut decoder = FrameDecoder::new();
    decoder.init(&mut compressed).ok()?;
    if decoder.content_size() > plain.len() as u64 {
        return None;
    }
    let finished = decoder.decode_blocks(&mut compressed, BlockDecodingStrategy::UptoBytes(plain.len() + 1)).ok()?;
    if !finished || decoder.can_collect() > plain.len() {
        return None;
    }
    decoder.read(plain).ok()
}

#[cfg(test)]
mod tests {
    use alloc::vec;

    use super::*;

    #[test]
    fn the_crate_reads_our_block_of_zeros_and_one_other_byte_is_not_lost() {
        for length in (1..600).chain([MAX_CHUNK - 1, MAX_CHUNK]) {
            let mut data = vec![0; length];
            for place in [None, Some(length - 1), Some(length / 2)] {
                if let Some(place) = place {
                    data[place] = 1;
                }
                let block = encode(Codec::LZ4, &data).unwrap();
                assert_eq!(lz4_flex::block::decompress(&block, MAX_CHUNK).unwrap(), data);
            }
        }
    }
}
