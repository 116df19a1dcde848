//! Choosing a compression codec. The Amiga's CPU and the line are scarce; this computer's CPU is not.

use std::io::Write;

use flate2::Compression;
use flate2::write::DeflateEncoder;
use protocol::link::LinkError;
use protocol::link::chunk::Chunk;
use protocol::link::codec::{ChunkCompressor, Codec};

use super::pace::Rate;

/// At this rate or above, decompressing takes an Amiga about as long as the saved bytes would have taken to arrive.
const FAST_RATE: Rate = 20 << 20;
/// Below this rate the line is the bottleneck, so the strongest codec wins whatever it costs.
const SLOW_RATE: Rate = 256 << 10;
const ZSTD_LEVEL: i32 = 17;

protocol::named! {
    /// Whether a transfer compresses its chunks.
    pub enum CompressionMode {
        /// As the link's speed and the data suggest.
        AUTO = 0 "auto",
        /// Never.
        NONE = 1 "none",
        /// With deflate, wherever that makes a chunk smaller.
        ZLIB = 2 "zlib",
        /// With zstd towards the Amiga. Downloads use deflate, since compressing with zstd is too slow on an Amiga.
        ZSTD = 3 "zstd",
    }
}

/// The codec for an upload to a daemon that can decompress the `supported` ones.
pub fn to_amiga(mode: CompressionMode, rate: Option<Rate>, supported: &[Codec]) -> Codec {
    let wanted = match (mode, rate) {
        (CompressionMode::NONE, _) | (CompressionMode::AUTO, Some(FAST_RATE..)) => Codec::NONE,
        (CompressionMode::ZSTD, _) | (CompressionMode::AUTO, Some(..SLOW_RATE)) => Codec::ZSTD,
        _ => Codec::DEFLATE,
    };
    if supported.contains(&wanted) { wanted } else { Codec::NONE }
}

/// The codec to request from a daemon: for a download if `is_stream`, and otherwise for a long reply.
pub fn from_amiga(mode: CompressionMode, is_stream: bool, rate: Option<Rate>) -> Codec {
    match (mode, rate) {
        (CompressionMode::NONE, _) | (CompressionMode::AUTO, Some(FAST_RATE..)) => Codec::NONE,
        (CompressionMode::ZLIB | CompressionMode::ZSTD, _) | (_, Some(..SLOW_RATE)) => Codec::DEFLATE,
        _ if is_stream => Codec::LZ4,
        _ => Codec::NONE,
    }
}

/// Compresses chunks with the host's encoders.
#[derive(Default)]
pub struct HostCompressor(ChunkCompressor);

impl HostCompressor {
    pub fn compress(&mut self, chunk: Chunk, codec: Codec) -> Result<Chunk, LinkError> {
        self.0.compress_with(chunk, codec, |data| match codec {
            Codec::ZSTD => zstd::bulk::compress(data, ZSTD_LEVEL).ok(),
            _ => {
                let mut encoder = DeflateEncoder::new(Vec::new(), Compression::default());
                encoder.write_all(data).and_then(|()| encoder.finish()).ok()
            }
        })
    }
}

#[cfg(test)]
mod tests {
    use protocol::link::codec::decompress_chunk;

    use super::*;

    const ALL: &[Codec] = &[Codec::LZ4, Codec::DEFLATE, Codec::ZSTD];

    #[test]
    fn the_slower_the_link_the_tighter_the_codec() {
        let rates = [None, Some(8000), Some(2 << 20), Some(50 << 20)];
        assert_eq!(
            rates.map(|rate| to_amiga(CompressionMode::AUTO, rate, ALL)),
            [Codec::DEFLATE, Codec::ZSTD, Codec::DEFLATE, Codec::NONE]
        );
        assert_eq!(
            rates.map(|rate| from_amiga(CompressionMode::AUTO, true, rate)),
            [Codec::LZ4, Codec::DEFLATE, Codec::LZ4, Codec::NONE]
        );
        assert_eq!(to_amiga(CompressionMode::AUTO, Some(8000), &[]), Codec::NONE);
    }

    #[test]
    fn the_daemons_decoders_read_what_we_pack() {
        let text = "The quick brown fox. ".repeat(3120);
        for codec in [Codec::DEFLATE, Codec::ZSTD] {
            let packed =
                HostCompressor::default().compress(Chunk::copy_of(text.as_bytes(), true).unwrap(), codec).unwrap();
            assert!(packed.codec == codec && packed.data().len() < 1000);
            assert_eq!(decompress_chunk(packed).unwrap().data(), text.as_bytes());
        }
    }

    #[test]
    fn a_chunk_cannot_unpack_to_more_than_a_chunk() {
        let mut bomb = Chunk::copy_of(&zstd::bulk::compress(&vec![0; 64 << 20], 1).unwrap(), true).unwrap();
        bomb.codec = Codec::ZSTD;
        assert!(decompress_chunk(bomb).is_err());
    }
}
