//! A handler's end of a stream. Encryption and compression happen here, in the worker.

use alloc::boxed::Box;
use alloc::format;

use protocol::link::choice::CodecChooser;
use protocol::link::chunk::{Chunk, ChunkLane};
use protocol::link::codec::{self, AMIGA_CODECS, Codec};
use protocol::link::control::{Call, Credit};
use protocol::link::stream::{Activity, ChunkReceiver, ChunkSender};
use protocol::link::{INITIAL_CREDIT, LinkError, MAX_CHUNK, WINDOW};
use protocol::{Error, ErrorCode, Result};

use super::{Context, ReportKind};
use crate::base::errors::short_of_memory;

/// The lowest limit on a frame's data that a caller can set.
const MIN_PIECE: u32 = 256;

/// The cipher, compression and framing state of one stream.
pub(crate) struct StreamEnd {
    lane: ChunkLane,
    /// The most bytes of data in an outgoing frame, or 0 to send whole chunks.
    piece: u32,
    sender: ChunkSender,
    receiver: ChunkReceiver,
    /// Whether the caller's initial credit has been raised to a full window.
    window_is_open: bool,
}

impl StreamEnd {
    pub fn new(lane: ChunkLane, compression: Codec, chooser: Option<CodecChooser>) -> Box<Self> {
        let sender = ChunkSender::new(codec::encode, compression, chooser);
        Box::new(Self { lane, piece: 0, sender, receiver: ChunkReceiver::default(), window_is_open: false })
    }

    /// The end of a call's stream, with the frame size and compression that the call asks for.
    pub fn of_call(lane: ChunkLane, call: &Call) -> Box<Self> {
        let chooser =
            call.round_trip_us.map(|round_trip_us| CodecChooser::new(AMIGA_CODECS, call.clear, round_trip_us));
        let mut end = Self::new(lane, call.packing, chooser);
        end.set_piece(call.piece);
        end
    }

    /// Applies the frame size, compression and receipt that come with a caller's credit.
    pub fn take_credit(&mut self, credit: &Credit) {
        self.set_piece(credit.piece);
        if let Some(codec) = credit.packing {
            self.sender.fixed_codec = codec;
        }
        if let Some(receipt) = &credit.receipt {
            self.sender.received(receipt);
        }
    }

    /// Sets the frame size, unless `piece` is 0.
    fn set_piece(&mut self, piece: u32) {
        if piece != 0 {
            self.piece = piece.max(MIN_PIECE);
        }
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
                return Ok(chunk);
            }
        }
    }

    /// Waits for one frame, and gives the caller new credit for it. Returns the chunk if this frame completes one.
    fn receive_frame(&mut self) -> Result<Option<Chunk>> {
        let os = self.os;
        let clock = &|| os.uptime_us();
        self.stream_end()?.receiver.finish(Activity::File, clock);
        // Frames that came before the connection broke are still good, and may complete the file.
        self.wait_until(|state| !state.frames.is_empty())?;
        if let Some(cancelled) = self.state.abort.as_ref().filter(|error| error.code == ErrorCode::CANCELLED) {
            return Err(cancelled.clone());
        }
        let frame = self.state.frames.pop_front().ok_or_else(no_stream)?;
        let stream = self.stream_end()?;
        stream.receiver.finish(Activity::Waiting, clock);

        // The credit for the first frame also opens the window fully.
        let extra_credit = if stream.window_is_open { 0 } else { WINDOW - INITIAL_CREDIT };
        let credit = frame.cost() + extra_credit;
        stream.window_is_open = true;
        let chunk =
            stream.lane.open(frame).and_then(|part| stream.receiver.accept(part, clock)).map_err(stream_error)?;
        if !chunk.as_ref().is_some_and(|chunk| chunk.last) {
            let receipt = stream.receiver.receipt();
            self.report(ReportKind::Credit(credit, receipt));
        }
        Ok(chunk)
    }

    fn stream_end(&mut self) -> Result<&mut StreamEnd> {
        self.state.stream.as_deref_mut().ok_or_else(no_stream)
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
        let os = self.os;
        let clock = &|| os.uptime_us();
        self.stream_end()?.sender.load(chunk, clock);
        while !self.stream_end()?.sender.is_empty() {
            self.wait_until(|state| {
                state.credit > 0 && state.stream.as_ref().is_some_and(|end| end.sender.may_send())
            })?;
            let stream = self.stream_end()?;
            let part = stream.sender.next_part(stream.piece, clock).map_err(stream_error)?;
            let frame = stream.lane.seal(part).map_err(stream_error)?;
            stream.sender.sent(clock);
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
