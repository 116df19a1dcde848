//! The host's encoders, and the codecs for a compression mode.
//!
//! For `auto`, the sender of a stream chooses by [`protocol::link::choice`]. The rules here are for the other modes, for
//! long replies, and for a daemon that gives no receipts.

use std::io::Write;

use flate2::Compression;
use flate2::write::DeflateEncoder;
use protocol::link::codec::{self, Codec};

use super::pace::{Rate, TransferDirection};

/// The codecs that the host compresses with.
pub const HOST_CODECS: &[Codec] = &[Codec::LZ4, Codec::DEFLATE, Codec::ZSTD];
/// Below this rate, LZ4 pays on any Amiga.
const MODEST_RATE: Rate = 2 << 20;
/// Below this rate the line is the bottleneck, so deflate pays too.
const SLOW_RATE: Rate = 256 << 10;
const ZSTD_LEVEL: i32 = 17;

protocol::named! {
    /// Whether a transfer compresses its chunks.
    pub enum CompressionMode {
        /// Wherever that is faster.
        AUTO = 0 "auto",
        /// Never.
        NONE = 1 "none",
        /// With deflate, wherever that makes a chunk smaller.
        ZLIB = 2 "zlib",
        /// With zstd towards the Amiga. Downloads use deflate, since compressing with zstd is too slow on an Amiga.
        ZSTD = 3 "zstd",
    }
}

/// The codec for a stream in this direction.
pub fn for_stream(mode: CompressionMode, way: TransferDirection, rate: Option<Rate>) -> Codec {
    match (mode, rate) {
        (CompressionMode::NONE, _) => Codec::NONE,
        (CompressionMode::ZSTD, _) if way == TransferDirection::ToAmiga => Codec::ZSTD,
        (CompressionMode::ZLIB | CompressionMode::ZSTD, _) | (_, Some(..SLOW_RATE)) => Codec::DEFLATE,
        (_, Some(..MODEST_RATE)) => Codec::LZ4,
        _ => Codec::NONE,
    }
}

/// The codec for a long reply, which is mostly too short for LZ4 to be worth it.
pub fn for_reply(mode: CompressionMode, rate: Option<Rate>) -> Codec {
    match for_stream(mode, TransferDirection::FromAmiga, rate) {
        Codec::LZ4 => Codec::NONE,
        codec => codec,
    }
}

/// The encoder for [`HOST_CODECS`], which compresses harder than an Amiga's.
pub fn encode(codec: Codec, data: &[u8]) -> Option<Vec<u8>> {
    match codec {
        Codec::ZSTD => zstd::bulk::compress(data, ZSTD_LEVEL).ok(),
        Codec::DEFLATE => {
            let mut encoder = DeflateEncoder::new(Vec::new(), Compression::default());
            encoder.write_all(data).and_then(|()| encoder.finish()).ok()
        }
        _ => codec::encode(codec, data),
    }
}

#[cfg(test)]
mod tests {
    use protocol::link::chunk::Chunk;
    use protocol::link::codec::decompress_chunk;

    use super::*;

    #[test]
    fn without_receipts_the_slower_the_link_the_tighter_the_codec() {
        let rates = [None, Some(8000), Some(1 << 20), Some(50 << 20)];
        assert_eq!(
            rates.map(|rate| for_stream(CompressionMode::AUTO, TransferDirection::ToAmiga, rate)),
            [Codec::NONE, Codec::DEFLATE, Codec::LZ4, Codec::NONE]
        );
    }

    #[test]
    fn the_daemons_decoders_read_what_we_pack() {
        let text = "The quick brown fox. ".repeat(3120);
        for &codec in HOST_CODECS {
            let mut packed = Chunk::copy_of(&encode(codec, text.as_bytes()).unwrap(), true).unwrap();
            packed.codec = codec;
            assert!(packed.data().len() < 1000);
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
