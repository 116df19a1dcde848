//! Compressing and decompressing chunks. Each is compressed by itself, so a decoder needs only one chunk's memory.

use alloc::boxed::Box;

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

/// Compresses a stream's chunks. On data that does not shrink it backs off, and tries ever fewer chunks.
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

    /// Compresses the chunk with `compress`, which must produce `codec`'s format. If that saves less than 5%, the chunk
    /// is returned unchanged.
    pub fn compress_with(
        &mut self,
        chunk: Chunk,
        codec: Codec,
        compress: impl FnOnce(&[u8]) -> Option<alloc::vec::Vec<u8>>,
    ) -> Result<Chunk, LinkError> {
        let length = chunk.data().len();
        if codec == Codec::NONE || length < Self::MIN_LENGTH {
            return Ok(chunk);
        }
        if self.chunks_to_skip > 0 {
            self.chunks_to_skip -= 1;
            return Ok(chunk);
        }
        let Some(smaller) = compress(chunk.data()).filter(|compressed| compressed.len() <= length - length / 20) else {
            self.misses = (self.misses + 1).min(Self::MAX_MISSES);
            self.chunks_to_skip = (1 << self.misses) - 1;
            return Ok(chunk);
        };
        self.misses = 0;
        let mut compressed = Chunk::copy_of(&smaller, chunk.last)?;
        compressed.codec = codec;
        Ok(compressed)
    }

    /// Like [`compress_with`](Self::compress_with), for the codecs that an Amiga can afford. Any other leaves the chunk
    /// unchanged.
    pub fn compress(&mut self, chunk: Chunk, codec: Codec) -> Result<Chunk, LinkError> {
        self.compress_with(chunk, codec, |data| match codec {
            Codec::LZ4 => Some(lz4_flex::block::compress(data)),
            Codec::DEFLATE => Some(miniz_oxide::deflate::compress_to_vec(data, 1)),
            _ => None,
        })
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
