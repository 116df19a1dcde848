//! The Amiga's part of a delta transfer: hashing blocks, reading ranges and applying a patch.

use alloc::boxed::Box;
use alloc::format;
use alloc::vec::Vec;

use protocol::delta::{self, BLOCK_SIZES, MAX_RANGES, PatchStep};
use protocol::link::MAX_CHUNK;
use protocol::messages::fs::{ContentHasher, GetSignatures, Range, RangesRead, ReadRanges, Signed};
use protocol::{Error, ErrorCode, Result};

use super::pieces::PieceWriter;
use crate::base::dos_error::Explain;
use crate::base::errors::check_range;
use crate::base::limits;
use crate::base::path::Path;
use crate::platform::{File, FileOpenMode};
use crate::runtime::files;
use crate::runtime::worker::Context;
use crate::services::fs::access;
use crate::services::fs::version::FileVersion;

/// The callback that receives what a [`RangeReader`] reads.
type OnBytes<'t, 'a> = &'t mut dyn FnMut(&mut Context<'a>, &[u8]) -> Result<()>;

/// Reads ranges of a file through one buffer.
pub(super) struct RangeReader<'a> {
    file: Box<dyn File + 'a>,
    path: Path,
    size: u64,
    buffer: Vec<u8>,
    /// The bytes read so far, for reporting progress.
    done: u64,
}

impl<'a> RangeReader<'a> {
    /// Opens a file, with a buffer whose size is a multiple of `unit`.
    fn open(context: &Context<'a>, path: Path, unit: usize) -> Result<Self> {
        context.need_memory(limits::TRANSFER_BUDGET)?;
        let mut file = context.os.open(&path, FileOpenMode::Existing).or_cannot("read", &path)?;
        let size = file.size().or_cannot("measure", &path)?;
        Ok(Self { file, path, size, buffer: files::buffer(MAX_CHUNK / unit * unit)?, done: 0 })
    }

    fn read(
        &mut self,
        context: &mut Context<'a>,
        &Range { offset, length }: &Range,
        on_bytes: OnBytes<'_, 'a>,
    ) -> Result<()> {
        let Self { file, path, buffer, .. } = self;
        let changed = || {
            let message = format!("{path} has no {length} bytes at offset {offset}");
            Error::new(ErrorCode::MISMATCH, message)
                .about(format!("{path}"))
                .hint("It may have changed; repeat the transfer")
        };
        if offset.checked_add(length).is_none_or(|end| end > self.size) {
            return Err(changed());
        }
        file.seek(offset).or_cannot("read", path)?;
        let mut left = length;
        while left > 0 {
            let wanted = left.min(buffer.len() as u64) as usize;
            if files::fill(&mut **file, &mut buffer[..wanted]).or_cannot("read", path)? < wanted {
                return Err(changed());
            }
            on_bytes(context, &buffer[..wanted])?;
            left -= wanted as u64;
            self.done += wanted as u64;
            context.checkpoint(self.done, None)?;
        }
        Ok(())
    }
}

pub fn signatures(context: &mut Context<'_>, request: GetSignatures) -> Result<Signed> {
    let block = check_range("block", request.block, BLOCK_SIZES)? as usize;
    check_range("ranges", request.ranges.len(), 0..=MAX_RANGES)?;
    let path = access::admit_to_read(context, "path", &request.path)?;
    let mut source = RangeReader::open(context, path, block)?;
    let mut writer = PieceWriter::default();

    // Without ranges, the whole file is signed and also hashed.
    let is_whole_file = request.ranges.is_empty();
    let mut whole_hasher = is_whole_file.then(|| ContentHasher::new(0));
    let whole_range = is_whole_file.then_some(Range { offset: 0, length: source.size });
    // The caller checks what it has assembled against that hash, so the file must not change meanwhile.
    let version =
        if is_whole_file { Some(FileVersion::exact(context.os, &mut *source.file, &source.path)?) } else { None };

    for range in request.ranges.iter().chain(&whole_range) {
        source.read(context, range, &mut |context, bytes| {
            if let Some(hasher) = &mut whole_hasher {
                hasher.update(bytes);
            }
            for block in bytes.chunks_exact(block) {
                writer.write(context, &delta::signature(block).to_be_bytes())?;
            }
            Ok(())
        })?;
    }
    if let Some(version) = version {
        version.confirm(&mut *source.file, &source.path)?;
    }
    writer.send(context, true)?;
    Ok(Signed { size: source.size, xxh64: whole_hasher.map(|hasher| hasher.digest()) })
}

pub fn read_ranges(context: &mut Context<'_>, request: ReadRanges) -> Result<RangesRead> {
    check_range("ranges", request.ranges.len(), 0..=MAX_RANGES)?;
    let path = access::admit_to_read(context, "path", &request.path)?;
    let mut source = RangeReader::open(context, path, 1)?;
    let mut writer = PieceWriter::default();
    for range in &request.ranges {
        source.read(context, range, &mut |context, bytes| writer.write(context, bytes))?;
    }
    writer.send(context, true)?;
    Ok(RangesRead {})
}

/// Applies the patch in the call's stream to the file `old`, and passes the result, of at most `room` bytes, to
/// `store`.
///
/// Each step of a patch either copies a range of `old` or is followed by literal bytes. `old` is closed on return.
pub(super) fn apply(
    context: &mut Context<'_>,
    old: &Path,
    mut room: u64,
    store: &mut dyn FnMut(&[u8]) -> Result<()>,
) -> Result<()> {
    let malformed = || Error::invalid("steps", "The patch is cut short, or produces more than `size` bytes");
    let mut source = RangeReader::open(context, old.clone(), 1)?;
    // A step's header, or its literal bytes, may be split across chunks.
    let mut header = Vec::new();
    let mut literal_left = 0;
    loop {
        let chunk = context.receive_chunk()?;
        let mut rest = chunk.data();
        while !rest.is_empty() {
            // The file may be in RAM:, so stop before memory runs out.
            context.need_memory(0)?;
            let wanted = if literal_left > 0 { literal_left } else { PatchStep::SIZE - header.len() };
            let part;
            (part, rest) = rest.split_at(rest.len().min(wanted));
            if literal_left > 0 {
                store(part)?;
                literal_left -= part.len();
                continue;
            }

            header.extend_from_slice(part);
            let Ok(PatchStep { length, from }) = header[..].try_into().map(PatchStep::decode) else { continue };
            header.clear();
            room = room.checked_sub(length.into()).ok_or_else(malformed)?;
            match from {
                Some(offset) => {
                    source.read(context, &Range { offset, length: length.into() }, &mut |context, bytes| {
                        context.need_memory(0).and_then(|()| store(bytes))
                    })?
                }
                None => literal_left = length as usize,
            }
        }
        if chunk.last {
            return if header.is_empty() && literal_left == 0 { Ok(()) } else { Err(malformed()) };
        }
    }
}
