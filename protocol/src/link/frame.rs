//! Frames, and finding them in a byte stream. A frame is its kind (1 byte), body length (3), call (4) and body. Numbers
//! are big-endian.

use alloc::vec;
use alloc::vec::Vec;

use super::{LinkError, MAX_CHUNK};

/// The length of a frame's header.
pub const HEADER: usize = 8;
/// The most bytes that a chunk's flags, checksum and tag add to its data.
pub(super) const MAX_TRAILER: usize = 32;
const MAX_BODY: usize = MAX_CHUNK + MAX_TRAILER;
const STAGING_BYTES: usize = 2048;

/// What a frame holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FrameKind {
    /// A control message.
    Control = 1,
    /// A chunk of a call's stream.
    Data = 2,
    /// A chunk of a call's stream whose data is not encrypted. Its checksum is.
    ClearData = 3,
    /// A chunk of a long reply.
    Reply = 4,
}

/// One whole frame, header included.
#[derive(Debug)]
pub struct LinkFrame {
    kind: FrameKind,
    pub(super) bytes: Vec<u8>,
}

impl LinkFrame {
    /// Writes the header at the start of `bytes`. The length in it includes `trailer` bytes that are still to be
    /// appended.
    pub(super) fn begin(kind: FrameKind, call: u32, mut bytes: Vec<u8>, trailer: usize) -> Self {
        let body = (bytes.len() - HEADER + trailer) as u32;
        bytes[..4].copy_from_slice(&((kind as u32) << 24 | body).to_be_bytes());
        bytes[4..HEADER].copy_from_slice(&call.to_be_bytes());
        Self { kind, bytes }
    }

    /// What it holds.
    pub fn kind(&self) -> FrameKind {
        self.kind
    }

    /// The sequence number of the call that it belongs to; 0 for a control frame.
    pub fn call(&self) -> u32 {
        u32::from_be_bytes([self.bytes[4], self.bytes[5], self.bytes[6], self.bytes[7]])
    }

    /// The credit that it uses up: its length on the wire.
    pub fn cost(&self) -> u32 {
        self.bytes.len() as u32
    }

    /// The size of its allocation.
    pub fn capacity(&self) -> usize {
        self.bytes.capacity()
    }

    /// Its bytes on the wire.
    pub fn into_bytes(self) -> Vec<u8> {
        self.bytes
    }
}

/// Reassembles frames from received bytes. Receive into [`space`](Self::space), report the count with
/// [`filled`](Self::filled), then call [`next_frame`](Self::next_frame) until it returns `None`.
pub struct FrameReader {
    /// A buffer into which one receive can bring several small frames. The rest of a long frame bypasses it.
    staging: Vec<u8>,
    /// The unread bytes in `staging` are `start..end`.
    start: usize,
    end: usize,
    unfinished: Option<PartialFrame>,
}

/// A frame whose header has arrived. Its buffer already has the full length.
struct PartialFrame {
    frame: LinkFrame,
    /// How many bytes of it have arrived.
    received: usize,
}

impl Default for FrameReader {
    fn default() -> Self {
        Self { staging: vec![0; STAGING_BYTES], start: 0, end: 0, unfinished: None }
    }
}

impl FrameReader {
    /// The buffer to receive into. It is never empty.
    pub fn space(&mut self) -> &mut [u8] {
        if let Some(PartialFrame { frame, received }) = &mut self.unfinished {
            return &mut frame.bytes[*received..];
        }
        self.staging.copy_within(self.start..self.end, 0);
        self.end -= self.start;
        self.start = 0;
        &mut self.staging[self.end..]
    }

    /// Records that `count` bytes were received at the start of [`space`](Self::space).
    pub fn filled(&mut self, count: usize) {
        match &mut self.unfinished {
            Some(partial) => partial.received += count,
            None => self.end += count,
        }
    }

    /// Whether part of a frame has arrived and the rest has not.
    pub fn is_inside_frame(&self) -> bool {
        self.unfinished.is_some() || self.start < self.end
    }

    /// The next complete frame.
    pub fn next_frame(&mut self) -> Result<Option<LinkFrame>, LinkError> {
        if self.unfinished.is_none() && self.end - self.start >= HEADER {
            self.unfinished = Some(self.begin_frame()?);
        }
        let complete = self.unfinished.take_if(|partial| partial.received == partial.frame.bytes.len());
        Ok(complete.map(|partial| partial.frame))
    }

    /// Parses the header in `staging`, and moves as much of the frame as has arrived into a buffer of its own.
    fn begin_frame(&mut self) -> Result<PartialFrame, LinkError> {
        let staged = &self.staging[self.start..self.end];
        let kinds = [FrameKind::Control, FrameKind::Data, FrameKind::ClearData, FrameKind::Reply];
        let kind = kinds.into_iter().find(|kind| *kind as u8 == staged[0]).ok_or(LinkError::BadFrame)?;
        let body = u32::from_be_bytes([0, staged[1], staged[2], staged[3]]) as usize;
        if body > MAX_BODY {
            return Err(LinkError::BadFrame);
        }

        let received = staged.len().min(HEADER + body);
        let mut bytes = Vec::new();
        bytes.try_reserve_exact(HEADER + body).map_err(|_| LinkError::NoMemory)?;
        bytes.extend_from_slice(&staged[..received]);
        amiga_bulk::resize(&mut bytes, HEADER + body);
        self.start += received;
        Ok(PartialFrame { frame: LinkFrame { kind, bytes }, received })
    }
}
