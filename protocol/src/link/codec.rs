//! Packing chunks. Each is packed by itself, so a decoder never needs more than one chunk's memory.

use alloc::boxed::Box;

use miniz_oxide::inflate::TINFLStatus;
use miniz_oxide::inflate::core::{DecompressorOxide, decompress, inflate_flags};

use super::chunk::Chunk;
use super::{LinkError, MAX_CHUNK};
use crate::named;

named! {
    /// How a chunk is packed.
    pub enum Codec {
        /// Not at all.
        NONE = 0 "none",
        /// An LZ4 block: cheap enough for an Amiga to pack on a fast link.
        LZ4 = 1 "lz4",
        /// Raw deflate.
        DEFLATE = 2 "deflate",
        /// One zstd frame that states its size. Only hosts pack it.
        ZSTD = 3 "zstd",
    }
}

/// Packs a stream's chunks while that pays, and tries ever less often on data that is packed already.
#[derive(Default)]
pub struct Packer {
    chunks_to_skip: u32,
    misses: u32,
}

impl Packer {
    /// Below this a frame's own header and tag outweigh the gain.
    const SMALLEST: usize = 128;

    /// `chunk` as `pack` packs it in `codec`'s format if that saves a twentieth, else as it is.
    pub fn pack_with(
        &mut self,
        chunk: Chunk,
        codec: Codec,
        pack: impl FnOnce(&[u8]) -> Option<alloc::vec::Vec<u8>>,
    ) -> Result<Chunk, LinkError> {
        let length = chunk.data().len();
        if codec == Codec::NONE || length < Self::SMALLEST {
            return Ok(chunk);
        }
        if self.chunks_to_skip > 0 {
            self.chunks_to_skip -= 1;
            return Ok(chunk);
        }
        let Some(smaller) = pack(chunk.data()).filter(|packed| packed.len() <= length - length / 20) else {
            self.misses = (self.misses + 1).min(5);
            self.chunks_to_skip = (1 << self.misses) - 1;
            return Ok(chunk);
        };
        self.misses = 0;
        let mut packed = Chunk::copy_of(&smaller, chunk.last)?;
        packed.codec = codec;
        Ok(packed)
    }

    /// The same with the packers that an Amiga can afford. Any other codec leaves the chunk as it is.
    pub fn pack(&mut self, chunk: Chunk, codec: Codec) -> Result<Chunk, LinkError> {
        self.pack_with(chunk, codec, |data| match codec {
            Codec::LZ4 => Some(lz4_flex::block::compress(data)),
            Codec::DEFLATE => Some(miniz_oxide::deflate::compress_to_vec(data, 1)),
            _ => None,
        })
    }
}

/// The chunk with its data unpacked.
pub fn unpack(chunk: Chunk) -> Result<Chunk, LinkError> {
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

fn inflate(packed: &[u8], plain: &mut [u8]) -> Option<usize> {
    let flags = inflate_flags::TINFL_FLAG_USING_NON_WRAPPING_OUTPUT_BUF;
    let (status, _, length) = decompress(&mut Box::<DecompressorOxide>::default(), packed, plain, 0, flags);
    (status == TINFLStatus::Done).then_some(length)
}

fn unzstd(mut packed: &[u8], plain: &mut [u8]) -> Option<usize> {
    use ruzstd::decoding::{BlockDecodingStrategy, FrameDecoder};
    use ruzstd::io::Read;

    // In a single-segment frame the window is the stated size, which bounds what the decoder reserves.
    const SINGLE_SEGMENT: u8 = 0x20;
    if packed.get(4)? & SINGLE_SEGMENT == 0 {
        return None;
    }
    let mut decoder = FrameDecoder::new();
    decoder.init(&mut packed).ok()?;
    if decoder.content_size() > plain.len() as u64 {
        return None;
    }
    let finished = decoder.decode_blocks(&mut packed, BlockDecodingStrategy::UptoBytes(plain.len() + 1)).ok()?;
    (finished && decoder.can_collect() <= plain.len()).then(|| decoder.read(plain).ok())?
}
