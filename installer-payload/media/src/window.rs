//! Reading from a source with bounds checks, and with a cache that saves calls.

use alloc::vec;
use alloc::vec::Vec;

use crate::{Error, MAX_PIECE_BYTES, MediaSource, Sink, bad};

pub const CUT_SHORT: &str = "it is cut short";
const READ_AHEAD: u64 = 4096;

/// A cache of the part of a source that was read last.
#[derive(Default)]
pub struct ReadCache {
    /// The offset of `bytes` in the source.
    start: u64,
    bytes: Vec<u8>,
}

impl ReadCache {
    /// Returns `length` bytes at `offset`. If they are not cached, it reads them and some more.
    pub fn get(&mut self, source: &mut dyn MediaSource, offset: u64, length: usize) -> Result<&[u8], Error> {
        let is_cached = offset >= self.start && offset + length as u64 <= self.start + self.bytes.len() as u64;
        if !is_cached {
            check_bounds(source, offset, length as u64)?;
            self.start = offset;
            let read_ahead = READ_AHEAD.min(source.size().saturating_sub(offset));
            self.bytes.resize(read_ahead.max(length as u64) as usize, 0);
            source.read_at(offset, &mut self.bytes)?;
        }
        Ok(&self.bytes[(offset - self.start) as usize..][..length])
    }
}

/// Fails if the range goes past the end of the source.
pub fn check_bounds(source: &dyn MediaSource, offset: u64, length: u64) -> Result<(), Error> {
    if length == 0 || offset + length <= source.size() { Ok(()) } else { Err(bad(CUT_SHORT)) }
}

/// Passes a range of the source to `sink`.
pub fn copy(source: &mut dyn MediaSource, mut offset: u64, length: u64, sink: Sink<'_>) -> Result<(), Error> {
    check_bounds(source, offset, length)?;
    in_pieces(length, sink, &mut |piece| {
        source.read_at(offset, piece)?;
        offset += piece.len() as u64;
        Ok(())
    })
}

type Fill<'a> = &'a mut dyn FnMut(&mut [u8]) -> Result<(), Error>;

/// Passes `remaining` bytes to `sink`, through a buffer that `fill` fills for each piece.
pub fn in_pieces(mut remaining: u64, sink: Sink<'_>, fill: Fill<'_>) -> Result<(), Error> {
    let mut buffer = vec![0; remaining.min(MAX_PIECE_BYTES) as usize];
    while remaining > 0 {
        let piece = &mut buffer[..remaining.min(MAX_PIECE_BYTES) as usize];
        fill(piece)?;
        sink(piece)?;
        remaining -= piece.len() as u64;
    }
    Ok(())
}

/// The little-endian number of up to four bytes at an offset. Bytes that are not there count as 0.
pub fn little_endian(bytes: &[u8], offset: usize, width: usize) -> u32 {
    let rest = bytes.get(offset..).unwrap_or_default();
    let byte = |index: usize| if index < width { rest.get(index).copied().unwrap_or(0) } else { 0 };
    u32::from_le_bytes([byte(0), byte(1), byte(2), byte(3)])
}
