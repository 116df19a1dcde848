//! The reader of one legacy connection. It reads a request's frame, and then nothing but that request's stream until
//! the request has been answered.

use alloc::string::String;
use alloc::vec::Vec;

use protocol::legacy::{HEADER, MAX_BODY};
use protocol::link::chunk::Chunk;
use protocol::link::{MAX_CHUNK, WINDOW};

use crate::base::limits;
use crate::platform::{NetError, Socket, Sockets};
use crate::runtime::worker::unframed::{LegacyArrival, LegacyClientState};

/// The factor by which a body's buffer grows as its bytes arrive. It is not allocated at once, so that a four-byte
/// header cannot tie up a whole frame's memory.
const GROWTH: usize = 8;
/// Reading pauses after this many bytes. The hub's priority is above the desktop's, so it must not read a long frame in
/// one go.
const BYTES_BETWEEN_PAUSES: usize = 512 << 10;
const READ_PAUSE_MS: u64 = 5;
const CHUNKS_IN_WINDOW: u32 = WINDOW / MAX_CHUNK as u32;

/// How far the current request has got.
pub enum LegacyStage {
    /// Reading the header, which is the body's length: the buffer, and how many bytes it has so far.
    Header([u8; HEADER], usize),
    /// A worker is checking the gate, before a body of this length is read.
    AskingGate(usize),
    /// Reading the body.
    Body(RequestBody),
    /// A worker has the request.
    Working(LegacyWork),
}

/// The body of a request, as far as it has arrived.
pub struct RequestBody {
    kept: Vec<u8>,
    /// The number of bytes in `kept` that have arrived. The rest of it is free space.
    filled: usize,
    /// The number of bytes that the client has yet to send.
    left: usize,
    /// Set if the request will be refused, so that only its start is kept. It is the variant to report that start in.
    refusal: Option<fn(Vec<u8>) -> LegacyArrival>,
}

/// The state of a request that a worker has.
#[derive(Default)]
pub struct LegacyWork {
    /// The request's id as JSON, once it is known.
    pub id: Option<String>,
    pub has_replied: bool,
    /// The worker's index, once the request has started a stream.
    pub worker: Option<usize>,
    /// Stream bytes that the worker has sent and not yet got new credit for.
    pub uncredited: u32,
    /// Stream bytes that the client has yet to send.
    pub expected: u64,
    /// The chunk that is being received, and how many bytes it has so far.
    filling: Option<(Chunk, usize)>,
    /// The number of chunks that were posted to the worker and that it has yet to take.
    pub untaken_chunks: u32,
}

/// The result of reading from a legacy connection.
pub enum LegacyRead {
    /// Nothing more until the socket is readable again.
    Nothing,
    /// Some bytes, which complete nothing yet.
    Part,
    /// A header has come from a client that has not been let in yet.
    GateCheck,
    /// A request's frame has ended.
    Request(LegacyArrival),
    /// A chunk of a stream, for the worker with this index.
    Data(usize, Chunk),
    Closed,
}

/// The state of one legacy connection.
pub struct LegacyLine {
    pub stage: LegacyStage,
    /// Whether the client has passed the gate. Until then it counts as an unauthenticated connection.
    pub is_admitted: bool,
    /// The socket is not read before this time.
    pub paused_until_ms: u64,
    pub memory: LegacyClientState,
    /// The version of the event ring that was last checked for this client.
    pub seen_version: u32,
}

impl LegacyLine {
    /// The state of a new connection, whose first byte has been read already.
    pub fn starting_with(byte: u8) -> Self {
        let stage = LegacyStage::Header([byte, 0, 0, 0], 1);
        Self { stage, is_admitted: false, paused_until_ms: 0, memory: LegacyClientState::default(), seen_version: 0 }
    }

    /// Whether the connection is between requests.
    pub fn is_idle(&self) -> bool {
        matches!(self.stage, LegacyStage::Header(_, 0))
    }

    /// Whether the client is in the middle of a frame or a stream, and there is room for its next bytes.
    pub fn expects_bytes(&self) -> bool {
        match &self.stage {
            LegacyStage::Header(_, count) => *count > 0,
            LegacyStage::AskingGate(_) => false,
            LegacyStage::Body(_) => true,
            LegacyStage::Working(work) => work.expected > 0 && work.untaken_chunks < CHUNKS_IN_WINDOW,
        }
    }

    /// Starts to read a body of this length. It will be refused unless the client has been admitted.
    pub fn begin_body(&mut self, length: usize) {
        let refusal: Option<fn(Vec<u8>) -> LegacyArrival> =
            if self.is_admitted { None } else { Some(LegacyArrival::GateShut) };
        self.stage = LegacyStage::Body(RequestBody { kept: Vec::new(), filled: 0, left: length, refusal });
    }

    /// Reads from the socket once. `free_memory` is asked only for a long frame.
    pub fn receive(
        &mut self,
        sockets: &mut dyn Sockets,
        socket: Socket,
        now_ms: u64,
        free_memory: &dyn Fn() -> u64,
    ) -> LegacyRead {
        let mut receive = |space: &mut [u8]| match sockets.receive(socket, space) {
            Err(NetError::WouldBlock) => Err(LegacyRead::Nothing),
            Ok(0) | Err(_) => Err(LegacyRead::Closed),
            Ok(count) => Ok(count),
        };
        match &mut self.stage {
            LegacyStage::Header(header, filled) => match receive(&mut header[*filled..]) {
                Ok(count) => *filled += count,
                Err(no_bytes) => return no_bytes,
            },
            LegacyStage::Body(body) => {
                let count = match body.receive(&mut receive, free_memory) {
                    Ok(count) => count,
                    Err(no_bytes) => return no_bytes,
                };
                let left_before = body.left + count;
                if left_before / BYTES_BETWEEN_PAUSES != body.left / BYTES_BETWEEN_PAUSES {
                    self.paused_until_ms = now_ms + READ_PAUSE_MS;
                }
            }
            LegacyStage::Working(work) => return work.receive(&mut receive).unwrap_or_else(|no_bytes| no_bytes),
            LegacyStage::AskingGate(_) => return LegacyRead::Nothing,
        }
        self.advance()
    }

    /// Moves on to the next stage if the header or the body is complete.
    fn advance(&mut self) -> LegacyRead {
        match &mut self.stage {
            LegacyStage::Header(header, HEADER) => match u32::from_be_bytes(*header) as usize {
                length @ 1..=MAX_BODY if self.is_admitted => self.begin_body(length),
                length @ 1..=MAX_BODY => {
                    self.stage = LegacyStage::AskingGate(length);
                    return LegacyRead::GateCheck;
                }
                _ => return LegacyRead::Closed,
            },
            LegacyStage::Body(RequestBody { kept, filled, left: 0, refusal }) => {
                kept.truncate(*filled);
                let bytes = core::mem::take(kept);
                let arrival = match refusal {
                    Some(refused) => refused(bytes),
                    None => LegacyArrival::Whole(bytes),
                };
                self.stage = LegacyStage::Working(LegacyWork::default());
                return LegacyRead::Request(arrival);
            }
            _ => {}
        }
        LegacyRead::Part
    }
}

/// Reads the socket into a buffer. If no bytes came, the error is the result to pass on: `Nothing` or `Closed`.
type Receive<'a> = &'a mut dyn FnMut(&mut [u8]) -> Result<usize, LegacyRead>;

impl RequestBody {
    /// Reads more of the body, and returns how many bytes came.
    fn receive(&mut self, receive: Receive<'_>, free_memory: &dyn Fn() -> u64) -> Result<usize, LegacyRead> {
        if self.filled == self.kept.len() && !self.make_room(free_memory) {
            // Keep only the start, and refuse the request. If even a refused one finds no memory, give up.
            self.kept = self.kept[..self.filled.min(limits::LEGACY_REFUSED_BYTES)].to_vec();
            self.filled = self.kept.len();
            let was_refused = self.refusal.is_some();
            self.refusal = Some(LegacyArrival::NoMemory);
            return if was_refused { Err(LegacyRead::Closed) } else { Ok(0) };
        }

        let end = self.kept.len().min(self.filled + self.left);
        let count = receive(&mut self.kept[self.filled..end])?;
        // What follows the start of a refused body is overwritten by the next read.
        let max_kept = if self.refusal.is_some() { limits::LEGACY_REFUSED_BYTES } else { MAX_BODY };
        self.filled = max_kept.min(self.filled + count);
        self.left -= count;
        Ok(count)
    }

    /// Extends the buffer for the next read. Returns false if memory is short.
    fn make_room(&mut self, free_memory: &dyn Fn() -> u64) -> bool {
        let is_refused = self.refusal.is_some();
        let max_step = if is_refused { 2 * limits::LEGACY_REFUSED_BYTES } else { MAX_CHUNK };
        let step = max_step.min(self.left);
        if self.kept.capacity() - self.filled < step {
            let growth = if is_refused { step } else { step.max(self.filled * (GROWTH - 1)).min(self.left) };
            let is_affordable =
                growth <= MAX_CHUNK || free_memory() >= (self.filled + growth) as u64 + limits::MEMORY_FOR_OTHERS;
            if !is_affordable || self.kept.try_reserve_exact(growth).is_err() {
                return false;
            }
        }
        amiga_bulk::resize(&mut self.kept, self.filled + step);
        true
    }
}

impl LegacyWork {
    /// Reads more of the client's stream, and returns the chunk once it is full.
    fn receive(&mut self, receive: Receive<'_>) -> Result<LegacyRead, LegacyRead> {
        let filling = match self.filling.take() {
            Some(filling) => filling,
            None => {
                let length = self.expected.min(MAX_CHUNK as u64) as usize;
                (Chunk::blank(length).map_err(|_| LegacyRead::Closed)?, 0)
            }
        };
        let (chunk, filled) = self.filling.insert(filling);
        let count = receive(&mut chunk.data_mut()[*filled..])?;
        *filled += count;
        self.expected -= count as u64;

        let is_full = *filled == chunk.data().len();
        if is_full && let Some((worker, chunk)) = self.take_filled() {
            return Ok(LegacyRead::Data(worker, chunk));
        }
        Ok(LegacyRead::Part)
    }

    /// Takes the chunk that is being received, cut to the bytes that have arrived. Also returns the worker that it is
    /// for.
    pub fn take_filled(&mut self) -> Option<(usize, Chunk)> {
        let (mut chunk, filled) = self.filling.take()?;
        chunk.truncate(filled);
        self.untaken_chunks += 1;
        Some((self.worker?, chunk))
    }
}
