//! Chunks, the pieces of a stream or a long reply. A chunk is turned into a frame, and back, without copying.
//!
//! A frame's body is the data and then a flag byte: the codec, plus `CONTINUES` or `LAST`. In a clear frame the data
//! is not encrypted, and its xxHash32 comes before the flag byte. Only those two are then encrypted.

use alloc::vec::Vec;

use xxhash_rust::xxh32::xxh32;

use super::cipher::{Cipher, ConnectionKeys, Lane, TAG};
use super::codec::Codec;
use super::frame::{FrameKind, HEADER, LinkFrame, MAX_TRAILER};
use super::{LinkError, MAX_CHUNK};

/// The flag on the last chunk of a stream.
const LAST: u8 = 0x80;
/// The flag on a part of a compressed chunk that continues in the next frame.
const CONTINUES: u8 = 0x40;
const CHECKSUM_BYTES: usize = 4;

/// At most [`MAX_CHUNK`] bytes, with room around them for a frame's header and trailer.
#[derive(Debug)]
pub struct Chunk {
    buffer: Vec<u8>,
    /// How the data is compressed.
    pub codec: Codec,
    /// Whether the stream ends here.
    pub last: bool,
    continues: bool,
}

impl Chunk {
    /// A chunk of `length` bytes to fill, or of [`MAX_CHUNK`] if that is less.
    pub fn blank(length: usize) -> Result<Self, LinkError> {
        let length = length.min(MAX_CHUNK);
        let mut chunk = Self::with_room_for(length)?;
        amiga_bulk::resize(&mut chunk.buffer, HEADER + length);
        Ok(chunk)
    }

    fn with_room_for(length: usize) -> Result<Self, LinkError> {
        let mut buffer = Vec::new();
        buffer.try_reserve_exact(HEADER + length + MAX_TRAILER).map_err(|_| LinkError::NoMemory)?;
        buffer.extend_from_slice(&[0; HEADER]);
        Ok(Self { buffer, codec: Codec::NONE, last: false, continues: false })
    }

    /// A chunk that holds `data`.
    pub fn copy_of(data: &[u8], last: bool) -> Result<Self, LinkError> {
        if data.len() > MAX_CHUNK {
            return Err(LinkError::BadFrame);
        }
        let mut chunk = Self::with_room_for(data.len())?;
        chunk.buffer.extend_from_slice(data);
        Ok(Self { last, ..chunk })
    }

    /// The data.
    pub fn data(&self) -> &[u8] {
        &self.buffer[HEADER..]
    }

    /// Whether it is a part of a compressed chunk, and more parts follow.
    pub fn continues(&self) -> bool {
        self.continues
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

/// Splits a chunk into parts, so that no frame occupies a slow line for long. The chunk is compressed as a whole
/// beforehand, since small parts compress badly.
#[derive(Default)]
pub struct Parts {
    chunk: Option<Chunk>,
    /// How many bytes of the chunk have been handed out.
    taken: usize,
}

impl Parts {
    /// Starts to split a chunk. Split a compressed one only if the receiver is known to have a [`Joiner`].
    pub fn of(chunk: Chunk) -> Self {
        Self { chunk: Some(chunk), taken: 0 }
    }

    /// Whether the last part has been taken.
    pub fn is_empty(&self) -> bool {
        self.chunk.is_none()
    }

    /// The data that has yet to be taken.
    pub fn rest(&self) -> &[u8] {
        self.chunk.as_ref().map_or(&[], |chunk| &chunk.data()[self.taken..])
    }

    /// Replaces the rest of an uncompressed chunk by its compressed form.
    pub fn replace_rest(&mut self, compressed: &[u8], codec: Codec) -> Result<(), LinkError> {
        let last = self.chunk.as_ref().is_some_and(|chunk| chunk.last);
        *self = Self::of(Chunk { codec, ..Chunk::copy_of(compressed, last)? });
        Ok(())
    }

    /// Takes the next part, of at most `max_bytes`. With 0, it takes all the rest.
    pub fn take(&mut self, max_bytes: u32) -> Result<Option<Chunk>, LinkError> {
        let Some(chunk) = &self.chunk else { return Ok(None) };
        let rest = &chunk.data()[self.taken..];
        let length = if max_bytes == 0 { rest.len() } else { rest.len().min(max_bytes as usize) };
        let is_end = length == rest.len();
        if is_end && self.taken == 0 {
            return Ok(self.chunk.take());
        }
        let mut part = Chunk::copy_of(&rest[..length], chunk.last && is_end)?;
        part.codec = chunk.codec;
        part.continues = chunk.codec != Codec::NONE && !is_end;
        self.taken += length;
        if is_end {
            self.chunk = None;
        }
        Ok(Some(part))
    }
}

/// Reassembles the compressed chunks that [`Parts`] has split.
#[derive(Default)]
pub struct Joiner(Option<Chunk>);

impl Joiner {
    /// Adds a part, and returns the chunk if that completes it.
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
        if chunk.continues {
            self.0 = Some(chunk);
            return Ok(None);
        }
        Ok(Some(chunk))
    }
}

/// The sending or the receiving end of a lane of chunks.
pub struct ChunkLane {
    cipher: Cipher,
    kind: FrameKind,
    call: u32,
}

impl ChunkLane {
    /// Makes the sending end. With `clear`, a stream's data is not encrypted; both ends must agree on that.
    pub fn sending(keys: &ConnectionKeys, lane: Lane, clear: bool) -> Self {
        Self::new(&keys.send, lane, clear)
    }

    /// Makes the receiving end.
    pub fn receiving(keys: &ConnectionKeys, lane: Lane, clear: bool) -> Self {
        Self::new(&keys.receive, lane, clear)
    }

    fn new(key: &[u8; 32], lane: Lane, clear: bool) -> Self {
        let (kind, call) = match lane {
            Lane::Stream(call) if clear => (FrameKind::ClearData, call),
            Lane::Stream(call) => (FrameKind::Data, call),
            Lane::Reply(call) => (FrameKind::Reply, call),
            Lane::Control => (FrameKind::Control, 0),
        };
        Self { cipher: Cipher::new(key, lane), kind, call }
    }

    /// Encrypts a chunk as the lane's next frame.
    pub fn seal(&mut self, chunk: Chunk) -> Result<LinkFrame, LinkError> {
        let Chunk { mut buffer, codec, last, continues } = chunk;
        let mut encrypt_from = HEADER;
        if self.kind == FrameKind::ClearData {
            let checksum = xxh32(&buffer[HEADER..], 0);
            encrypt_from = buffer.len();
            buffer.extend_from_slice(&checksum.to_be_bytes());
        }

        let mut flags = codec.0 as u8;
        if last {
            flags |= LAST;
        }
        if continues {
            flags |= CONTINUES;
        }
        buffer.push(flags);

        let mut frame = LinkFrame::begin(self.kind, self.call, buffer, TAG);
        self.cipher.seal(&mut frame, encrypt_from)?;
        Ok(frame)
    }

    /// Authenticates and decrypts the lane's next frame.
    pub fn open(&mut self, mut frame: LinkFrame) -> Result<Chunk, LinkError> {
        if frame.kind() != self.kind {
            return Err(LinkError::BadFrame);
        }
        let is_clear = self.kind == FrameKind::ClearData;
        let trailer = TAG + 1 + if is_clear { CHECKSUM_BYTES } else { 0 };
        let data_end = frame.bytes.len().checked_sub(trailer).filter(|end| (HEADER..=HEADER + MAX_CHUNK).contains(end));
        let data_end = data_end.ok_or(LinkError::BadFrame)?;
        self.cipher.open(&mut frame, if is_clear { data_end } else { HEADER })?;

        let mut buffer = frame.bytes;
        let flags = buffer.pop().ok_or(LinkError::BadFrame)?;
        if is_clear && buffer[data_end..] != xxh32(&buffer[HEADER..data_end], 0).to_be_bytes() {
            return Err(LinkError::BadSeal);
        }
        buffer.truncate(data_end);
        let codec = Codec(u32::from(flags & !(LAST | CONTINUES)));
        let last = flags & LAST != 0;
        let continues = flags & CONTINUES != 0 && !last;
        Ok(Chunk { buffer, codec, last, continues })
    }
}
