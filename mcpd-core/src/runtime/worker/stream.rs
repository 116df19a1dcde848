//! A handler's end of a stream. Encryption and compression happen here, in the worker.

use alloc::format;

use protocol::link::chunk::{Chunk, ChunkLane, Joiner, Parts};
use protocol::link::codec::{self, ChunkCompressor, Codec};
use protocol::link::{INITIAL_CREDIT, LinkError, MAX_CHUNK, WINDOW};
use protocol::{Error, ErrorCode, Result};

use super::{Context, ReportKind};
use crate::base::errors::short_of_memory;

/// The lowest limit on a frame's data that a caller can set.
const MIN_PIECE: u32 = 256;

/// The cipher, compression and framing state of one stream.
pub(crate) struct StreamEnd {
    lane: ChunkLane,
    /// The compression for outgoing chunks.
    compression: Codec,
    /// The most bytes of data in an outgoing frame, or 0 to send whole chunks.
    piece: u32,
    packer: ChunkCompressor,
    /// Reassembles incoming frames into chunks.
    joiner: Joiner,
    /// Whether the caller's initial credit has been raised to a full window.
    window_is_open: bool,
}

impl StreamEnd {
    pub fn new(lane: ChunkLane, compression: Codec) -> Self {
        Self {
            lane,
            compression,
            piece: 0,
            packer: ChunkCompressor::default(),
            joiner: Joiner::default(),
            window_is_open: false,
        }
    }

    /// Sets the frame size and compression that the caller has chosen for the link's speed. 0 and `None` change
    /// nothing.
    pub fn pace(&mut self, piece: u32, compression: Option<Codec>) {
        if piece != 0 {
            self.piece = piece.max(MIN_PIECE);
        }
        self.compression = compression.unwrap_or(self.compression);
    }
}

/// Converts a link error into the call's error.
fn stream_error(error: LinkError) -> Error {
    match error {
        LinkError::NoMemory => short_of_memory(),
        other => Error::new(ErrorCode::INTERRUPTED, format!("The transfer stopped: {other}")).hint("Repeat the call"),
    }
}

impl Context<'_> {
    /// Waits for the next chunk from the caller, and returns it verified and decompressed. Do not call it again after
    /// the last.
    pub fn receive_chunk(&mut self) -> Result<Chunk> {
        if let Some(mut local_stream) = self.local_stream.take() {
            let chunk = local_stream.read(self);
            self.local_stream = Some(local_stream);
            return chunk;
        }
        if self.content.is_some() {
            self.check_abort()?;
        }
        if let Some(content) = &mut self.content {
            return content.read();
        }
        loop {
            if let Some(chunk) = self.receive_frame()? {
                return codec::decompress_chunk(chunk).map_err(stream_error);
            }
        }
    }

    /// Waits for one frame, and gives the caller new credit for it. Returns the chunk if this frame completes one.
    fn receive_frame(&mut self) -> Result<Option<Chunk>> {
        // Frames that came before the connection broke are still good, and may complete the file.
        self.wait_until(|state| !state.frames.is_empty())?;
        if let Some(cancelled) = self.state.abort.as_ref().filter(|error| error.code == ErrorCode::CANCELLED) {
            return Err(cancelled.clone());
        }
        let frame = self.state.frames.pop_front().ok_or_else(no_stream)?;
        let stream = self.state.stream.as_mut().ok_or_else(no_stream)?;

        // The credit for the first frame also opens the window fully.
        let extra_credit = if stream.window_is_open { 0 } else { WINDOW - INITIAL_CREDIT };
        let credit = frame.cost() + extra_credit;
        stream.window_is_open = true;
        let chunk = stream.lane.open(frame).and_then(|part| stream.joiner.push(part)).map_err(stream_error)?;
        if !chunk.as_ref().is_some_and(|chunk| chunk.last) {
            self.report(ReportKind::Credit(credit));
        }
        Ok(chunk)
    }

    /// Allocates a chunk to fill and send. It has `length` bytes, or the most that a chunk can hold.
    pub fn blank_chunk(&self, length: u64) -> Result<Chunk> {
        Chunk::blank(length.min(MAX_CHUNK as u64) as usize).map_err(stream_error)
    }

    /// Sends a chunk once the caller has room for it.
    pub fn send_chunk(&mut self, chunk: Chunk) -> Result<()> {
        self.check_abort()?;
        if let Some(mut local_stream) = self.local_stream.take() {
            let sent = local_stream.write(self, chunk);
            self.local_stream = Some(local_stream);
            return sent;
        }
        if self.content.is_some() {
            // The command's output may go to a file in RAM:, so check that memory is left.
            self.need_memory(0)?;
        }
        if let Some(content) = &mut self.content {
            return content.write(chunk.data());
        }
        self.wait_until(|state| state.credit > 0)?;
        let stream = self.state.stream.as_mut().ok_or_else(no_stream)?;
        let mut parts = Parts::of(stream.packer.compress(chunk, stream.compression).map_err(stream_error)?);
        while !parts.is_empty() {
            self.wait_until(|state| state.credit > 0)?;
            let stream = self.state.stream.as_mut().ok_or_else(no_stream)?;
            let Some(part) = parts.take(stream.piece).map_err(stream_error)? else { break };
            let frame = stream.lane.seal(part).map_err(stream_error)?;
            self.state.credit -= i64::from(frame.cost());
            self.report(ReportKind::Frame(frame));
        }
        Ok(())
    }

    /// Sends these bytes as the whole stream.
    pub fn send_all(&mut self, mut rest: &[u8]) -> Result<()> {
        loop {
            let (part, after) = rest.split_at(rest.len().min(MAX_CHUNK));
            rest = after;
            self.send_chunk(Chunk::copy_of(part, rest.is_empty()).map_err(stream_error)?)?;
            if rest.is_empty() {
                return Ok(());
            }
        }
    }
}

fn no_stream() -> Error {
    Error::new(ErrorCode::INTERNAL, "The method has no stream")
}
