//! What a caller hands to the link: the request, and its stream of data.

use std::io::{Read, Write};

use protocol::link::MAX_CHUNK;
use protocol::link::chunk::Chunk;
use protocol::link::codec::Codec;
use protocol::{Method, MethodInfo};

use super::compression::CompressionMode;

/// The host's end of a call's stream.
pub enum StreamData<'a> {
    /// The method has no stream.
    None,
    /// The source of an upload.
    From(&'a mut (dyn Read + Send)),
    /// The destination of a download.
    Into(&'a mut (dyn Write + Send)),
}

/// The options and counters of a call's stream. One value can serve several attempts.
#[derive(Clone)]
pub struct TransferState {
    /// Whether and how chunks are compressed.
    pub compression: CompressionMode,
    /// The maximum bytes of data in a chunk that we send.
    pub chunk_size: usize,
    /// The bytes transferred so far, for progress reports.
    pub position: u64,
    /// The length of the whole transfer, if it is known.
    pub total: Option<u64>,
    /// The bytes of data on the wire, after compression.
    pub wire_bytes: u64,
    /// The number of chunks.
    pub chunks: u64,
    /// The number of chunks that were compressed.
    pub compressed_chunks: u64,
    /// Whether the data was sent unencrypted.
    pub clear: bool,
}

impl Default for TransferState {
    fn default() -> Self {
        Self {
            compression: CompressionMode::AUTO,
            chunk_size: MAX_CHUNK,
            position: 0,
            total: None,
            wire_bytes: 0,
            chunks: 0,
            compressed_chunks: 0,
            clear: false,
        }
    }
}

impl TransferState {
    /// Counts the data of a frame.
    pub(super) fn count(&mut self, part: &Chunk) {
        self.wire_bytes += part.data().len() as u64;
        self.compressed_chunks += u64::from(part.codec != Codec::NONE && !part.continues());
    }
}

/// An encoded request.
pub struct EncodedRequest {
    /// The method to call.
    pub method: &'static MethodInfo,
    /// The encoded parameters.
    pub bytes: Vec<u8>,
    /// Whether the user confirmed it.
    pub confirmed: bool,
}

impl<M: Method> From<&M> for EncodedRequest {
    fn from(request: &M) -> Self {
        Self { method: M::INFO, bytes: request.encode(), confirmed: false }
    }
}
