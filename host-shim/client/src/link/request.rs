//! What a caller hands to the link: the request, and its stream of data.

use std::io::{Read, Write};

use protocol::link::MAX_CHUNK;
use protocol::link::chunk::Chunk;
use protocol::link::codec::Codec;
use protocol::{Method, MethodInfo};

use super::packing::Packing;

/// This end of a call's stream.
pub enum Data<'a> {
    /// The method has none.
    None,
    /// What to send.
    From(&'a mut (dyn Read + Send)),
    /// Where to put what comes.
    Into(&'a mut (dyn Write + Send)),
}

/// A call's stream, and what has passed through it. One value can serve several attempts.
#[derive(Clone)]
pub struct Transfer {
    /// Whether to pack chunks.
    pub packing: Packing,
    /// The most data in a chunk that we send.
    pub chunk_size: usize,
    /// How far the whole transfer is, for progress reports.
    pub position: u64,
    /// Its whole length, if that is known.
    pub total: Option<u64>,
    /// Bytes of data as they travelled.
    pub packed_bytes: u64,
    /// Chunks.
    pub chunks: u64,
    /// Chunks that were packed.
    pub packed_chunks: u64,
    /// Whether the data went outside the cipher.
    pub clear: bool,
}

impl Default for Transfer {
    fn default() -> Self {
        let (packing, chunk_size) = (Packing::AUTO, MAX_CHUNK);
        Self {
            packing,
            chunk_size,
            position: 0,
            total: None,
            packed_bytes: 0,
            chunks: 0,
            packed_chunks: 0,
            clear: false,
        }
    }
}

impl Transfer {
    pub(super) fn count(&mut self, chunk: &Chunk) {
        self.chunks += 1;
        self.packed_chunks += u64::from(chunk.codec != Codec::NONE);
        self.packed_bytes += chunk.data().len() as u64;
    }
}

/// An encoded request.
pub struct Request {
    /// Its method.
    pub method: &'static MethodInfo,
    /// Its fields.
    pub bytes: Vec<u8>,
    /// Whether the user confirmed it.
    pub confirmed: bool,
}

impl<M: Method> From<&M> for Request {
    fn from(request: &M) -> Self {
        Self { method: M::INFO, bytes: request.encode(), confirmed: false }
    }
}
