//! Decompressing an LHA member, and checking its CRC.

use alloc::vec::Vec;

use amiga_bulk::lzh;
use delharc::LhaError;
use delharc::crc::Crc16;
use delharc::decode::{Decoder, Lh1Decoder};

use super::header::{DAMAGED, LhaHeader, LhaMethod};
use crate::listing::with_entry_name;
use crate::window::{self, ReadCache};
use crate::{ContentLocation, Error, MediaSource, Sink, bad};

const READ_AHEAD: u64 = 64 << 10;
const DAMAGED_DATA: &str = "its data is damaged";

pub fn extract(source: &mut dyn MediaSource, content: ContentLocation, sink: Sink<'_>) -> Result<(), Error> {
    let header = LhaHeader::read(source, &mut ReadCache::default(), content.position)?;
    let mut crc = Crc16::default();
    let decompressed = decompress(source, &header, content.size, &mut |piece| {
        crc.digest(piece);
        sink(piece)
    });
    let crc_result = if crc.sum16() == header.crc { Ok(()) } else { Err(bad("its data is damaged (wrong CRC)")) };
    decompressed.and(crc_result).map_err(|error| with_entry_name(&header.path, error))
}

fn decompress(source: &mut dyn MediaSource, header: &LhaHeader, size: u64, sink: Sink<'_>) -> Result<(), Error> {
    window::check_bounds(source, header.data_offset, header.compressed_size)?;
    match header.method {
        LhaMethod::Stored => window::copy(source, header.data_offset, size, sink),
        LhaMethod::Lh1 => decode_lh1(source, header, size, sink),
        LhaMethod::Lzh(method) => decode_lzh(method, source, header, size, sink),
        LhaMethod::Drawer | LhaMethod::Other(_) => Err(bad(DAMAGED)),
    }
}

fn decode_lzh(
    method: lzh::Method,
    source: &mut dyn MediaSource,
    header: &LhaHeader,
    size: u64,
    sink: Sink<'_>,
) -> Result<(), Error> {
    let mut offset = header.data_offset;
    let mut read = |buffer: &mut [u8]| {
        source.read_at(offset, buffer).map_err(|_| lzh::Error::Source)?;
        offset += buffer.len() as u64;
        Ok(())
    };
    let explain = |error| match error {
        lzh::Error::Source => Error::Stopped,
        lzh::Error::Damaged => bad(DAMAGED_DATA),
    };
    let mut decoder = lzh::Decoder::new(method, &mut read, header.compressed_size, size);
    while let Some(piece) = decoder.next_piece().map_err(explain)? {
        sink(piece)?;
    }
    Ok(())
}

fn decode_lh1(source: &mut dyn MediaSource, header: &LhaHeader, size: u64, sink: Sink<'_>) -> Result<(), Error> {
    // The decoder keeps its tables and its window on the heap.
    let mut decoder = Lh1Decoder::new(CompressedReader {
        source,
        next_offset: header.data_offset,
        remaining: header.compressed_size,
        buffer: Vec::new(),
        used: 0,
    });
    window::in_pieces(size, sink, &mut |piece| {
        decoder.fill_buffer(piece).map_err(|error| match error {
            LhaError::Io(CompressedReadError::Stopped) => Error::Stopped,
            _ => bad(DAMAGED_DATA),
        })
    })
}

/// A buffered reader of a member's compressed bytes, for the `-lh1-` of `delharc`.
struct CompressedReader<'a> {
    source: &'a mut dyn MediaSource,
    /// The offset in the source of the first byte that is not buffered yet.
    next_offset: u64,
    /// How many of the member's bytes are not buffered yet.
    remaining: u64,
    buffer: Vec<u8>,
    /// How many bytes of `buffer` have been read.
    used: usize,
}

#[derive(Debug)]
enum CompressedReadError {
    /// The source has failed.
    Stopped,
    /// The decoder needs more bytes than the member has.
    Ended,
}

impl core::fmt::Display for CompressedReadError {
    fn fmt(&self, formatter: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
        core::fmt::Debug::fmt(self, formatter)
    }
}

impl core::error::Error for CompressedReadError {}

impl CompressedReader<'_> {
    /// The slow path of `read_all`, which refills the buffer. Returns how many bytes it read.
    #[cold]
    fn read_across_buffers(&mut self, wanted: &mut [u8]) -> Result<usize, CompressedReadError> {
        for (count, byte) in wanted.iter_mut().enumerate() {
            if self.used == self.buffer.len() {
                if self.remaining == 0 {
                    return Ok(count);
                }
                let length = self.remaining.min(READ_AHEAD);
                self.buffer.resize(length as usize, 0);
                self.source.read_at(self.next_offset, &mut self.buffer).map_err(|_| CompressedReadError::Stopped)?;
                self.next_offset += length;
                self.remaining -= length;
                self.used = 0;
            }
            *byte = self.buffer[self.used];
            self.used += 1;
        }
        Ok(wanted.len())
    }
}

impl delharc::Read for CompressedReader<'_> {
    type Error = CompressedReadError;

    fn unexpected_eof() -> CompressedReadError {
        CompressedReadError::Ended
    }

    /// A decoder asks for one machine word at a time.
    #[inline]
    fn read_all(&mut self, wanted: &mut [u8]) -> Result<usize, CompressedReadError> {
        let Some(bytes) = self.buffer.get(self.used..self.used + wanted.len()) else {
            return self.read_across_buffers(wanted);
        };
        wanted.copy_from_slice(bytes);
        self.used += wanted.len();
        Ok(wanted.len())
    }
}
