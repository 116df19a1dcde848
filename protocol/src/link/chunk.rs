//! The pieces of a stream or a long reply. A chunk becomes a frame, and back, in the buffer that it was made in.
//!
//! A body is the data, then a flag byte (the codec, plus 64 if the chunk goes on in the next frame, or 128 on the
//! last). In a clear frame only that byte and
//! the data's xxHash32 are inside the cipher.

use alloc::vec::Vec;

use xxhash_rust::xxh32::xxh32;

use super::cipher::{Cipher, Keys, Lane, TAG};
use super::codec::Codec;
use super::frame::{Frame, HEADER, Kind, MAX_TRAILER};
use super::{LinkError, MAX_CHUNK};

const LAST: u8 = 0x80;
const GOES_ON: u8 = 0x40;
const CHECKSUM: usize = 4;

/// At most [`MAX_CHUNK`] bytes, with room around them for a frame's header and trailer.
#[derive(Debug)]
pub struct Chunk {
    buffer: Vec<u8>,
    /// How the data is packed.
    pub codec: Codec,
    /// Whether the stream ends here.
    pub last: bool,
    /// Whether it is a part of a packed chunk, and not its end.
    goes_on: bool,
}

impl Chunk {
    /// A chunk of `length` bytes to fill, or of [`MAX_CHUNK`] if that is less.
    pub fn blank(length: usize) -> Result<Self, LinkError> {
        let end = HEADER + length.min(MAX_CHUNK);
        let mut buffer = Vec::new();
        buffer.try_reserve_exact(end + MAX_TRAILER).map_err(|_| LinkError::NoMemory)?;
        amiga_bulk::resize(&mut buffer, end);
        Ok(Self { buffer, codec: Codec::NONE, last: false, goes_on: false })
    }

    /// A chunk that holds `data`.
    pub fn copy_of(data: &[u8], last: bool) -> Result<Self, LinkError> {
        if data.len() > MAX_CHUNK {
            return Err(LinkError::BadFrame);
        }
        let mut chunk = Self::blank(data.len())?;
        chunk.data_mut().copy_from_slice(data);
        Ok(Self { last, ..chunk })
    }

    /// The data.
    pub fn data(&self) -> &[u8] {
        &self.buffer[HEADER..]
    }

    /// The data, to fill.
    pub fn data_mut(&mut self) -> &mut [u8] {
        &mut self.buffer[HEADER..]
    }

    /// Keeps only the first `length` bytes.
    pub fn truncate(&mut self, length: usize) {
        self.buffer.truncate(HEADER + length);
    }
}

/// Cuts a chunk into frames that hold a slow line only briefly. It is packed first, since small pieces pack badly.
#[derive(Default)]
pub struct Parts {
    chunk: Option<Chunk>,
    taken: usize,
}

impl Parts {
    /// A receiver that is not known to have a [`Joiner`] must get packed chunks whole.
    pub fn of(chunk: Chunk) -> Self {
        Self { chunk: Some(chunk), taken: 0 }
    }

    /// Whether the last part has been taken.
    pub fn is_empty(&self) -> bool {
        self.chunk.is_none()
    }

    /// The next part, of at most this many bytes; for 0, all the rest.
    pub fn take(&mut self, piece: u32) -> Result<Option<Chunk>, LinkError> {
        let Some(chunk) = &self.chunk else { return Ok(None) };
        let rest = &chunk.data()[self.taken..];
        let length = if piece == 0 { rest.len() } else { rest.len().min(piece as usize) };
        let is_end = length == rest.len();
        if is_end && self.taken == 0 {
            return Ok(self.chunk.take());
        }
        let mut part = Chunk::copy_of(&rest[..length], chunk.last && is_end)?;
        (part.codec, part.goes_on) = (chunk.codec, chunk.codec != Codec::NONE && !is_end);
        self.taken += length;
        self.chunk.take_if(|_| is_end);
        Ok(Some(part))
    }
}

/// Undoes [`Parts`].
#[derive(Default)]
pub struct Joiner(Option<Chunk>);

impl Joiner {
    /// The chunk that this part completes.
    pub fn push(&mut self, part: Chunk) -> Result<Option<Chunk>, LinkError> {
        let chunk = match self.0.take() {
            None => part,
            Some(start) if start.codec != part.codec || start.data().len() + part.data().len() > MAX_CHUNK => {
                return Err(LinkError::BadFrame);
            }
            Some(Chunk { mut buffer, .. }) => {
                buffer.try_reserve(part.data().len()).map_err(|_| LinkError::NoMemory)?;
                buffer.extend_from_slice(part.data());
                Chunk { buffer, ..part }
            }
        };
        self.0 = Some(chunk);
        Ok(self.0.take_if(|chunk| !chunk.goes_on))
    }
}

/// One end of one lane of chunks.
pub struct ChunkLane {
    cipher: Cipher,
    kind: Kind,
    call: u32,
}

impl ChunkLane {
    /// The sending end. `clear` leaves a stream's data outside the cipher; both ends must agree on it.
    pub fn sending(keys: &Keys, lane: Lane, clear: bool) -> Self {
        Self::new(&keys.send, lane, clear)
    }

    /// The receiving end.
    pub fn receiving(keys: &Keys, lane: Lane, clear: bool) -> Self {
        Self::new(&keys.receive, lane, clear)
    }

    fn new(key: &[u8; 32], lane: Lane, clear: bool) -> Self {
        let (kind, call) = match lane {
            Lane::Stream(call) if clear => (Kind::ClearData, call),
            Lane::Stream(call) => (Kind::Data, call),
            Lane::Reply(call) => (Kind::Reply, call),
            Lane::Control => (Kind::Control, 0),
        };
        Self { cipher: Cipher::new(key, lane), kind, call }
    }

    /// Makes the next frame of the lane.
    pub fn seal(&mut self, chunk: Chunk) -> Result<Frame, LinkError> {
        let checksum = (self.kind == Kind::ClearData).then(|| xxh32(chunk.data(), 0));
        let Chunk { mut buffer, codec, last, goes_on } = chunk;
        let secret_start = if checksum.is_some() { buffer.len() } else { HEADER };
        buffer.extend(checksum.into_iter().flat_map(u32::to_be_bytes));
        buffer.push(codec.0 as u8 | if last { LAST } else { 0 } | if goes_on { GOES_ON } else { 0 });
        let mut frame = Frame::begin(self.kind, self.call, buffer, TAG);
        self.cipher.seal(&mut frame, secret_start)?;
        Ok(frame)
    }

    /// Checks and opens the next frame of the lane.
    pub fn open(&mut self, mut frame: Frame) -> Result<Chunk, LinkError> {
        if frame.kind() != self.kind {
            return Err(LinkError::BadFrame);
        }
        let is_clear = self.kind == Kind::ClearData;
        let trailer = TAG + 1 + if is_clear { CHECKSUM } else { 0 };
        let data_end = frame.bytes.len().checked_sub(trailer).filter(|end| (HEADER..=HEADER + MAX_CHUNK).contains(end));
        let data_end = data_end.ok_or(LinkError::BadFrame)?;
        self.cipher.open(&mut frame, if is_clear { data_end } else { HEADER })?;
        let mut buffer = frame.bytes;
        let flags = buffer.pop().ok_or(LinkError::BadFrame)?;
        if is_clear && buffer[data_end..] != xxh32(&buffer[HEADER..data_end], 0).to_be_bytes() {
            return Err(LinkError::BadSeal);
        }
        buffer.truncate(data_end);
        let (last, goes_on) = (flags & LAST != 0, flags & (LAST | GOES_ON) == GOES_ON);
        Ok(Chunk { buffer, codec: Codec(u32::from(flags & !(LAST | GOES_ON))), last, goes_on })
    }
}
