//! Writing into a file in place: chunks at an offset, and appending.

use alloc::format;
use alloc::vec::Vec;

use protocol::amiga::protection::{self, EXDF_NO_WRITE};
use protocol::messages::fs::{ChangeKind, ChunkWritten, Compression, Write, WriteChunk, Written};
use protocol::{Error, ErrorCode, Result};

use super::writing::{check_size, receive, write};
use crate::base::dos_error::{DosError, Explain};
use crate::base::limits;
use crate::base::path::Path;
use crate::platform::{DiskSpace, FileInfo, FileOpenMode};
use crate::runtime::files;
use crate::runtime::tables::file_locks::LockAccess;
use crate::runtime::worker::Context;
use crate::services::fs::{access, history, version};

/// The largest block size. Up to this much may still fit into a file's last block on a full disk.
const LARGEST_BLOCK: u64 = 32 << 10;

pub fn write_chunk(context: &mut Context<'_>, request: WriteChunk) -> Result<ChunkWritten> {
    context.need_memory(limits::TRANSFER_BUDGET)?;
    let os = context.os;
    let offset = request.offset;
    let real = access::admit_settled(context, &access::on_disk(os, "path", &request.path)?)?;
    context.claim(&real)?;
    let existing = os.examine(&real).found().or_cannot("write", &real)?;
    let size = existing.as_ref().map_or(0, |info| info.size);
    if offset > size {
        let error = DosError::SEEK_ERROR.while_trying("write", &real);
        return Err(error.hint(format!("The file has {size} bytes; send the chunks before offset {offset} first")));
    }

    let WriteChunk { path, compression, raw_size, truncate, .. } = request;
    let Some(info) = existing.filter(|_| offset > 0 || truncate == Some(false)) else {
        // This chunk starts the file anew. Write it as a replacement, so that the old content survives a bad or cut
        // chunk.
        let whole = Write { path, compression, raw_size, ..Write::default() };
        let Written { path, size, undo, .. } = write(context, whole)?;
        return Ok(ChunkWritten { path, offset, written: size, total_so_far: size, undo });
    };

    check_writable(&real, &info)?;
    let undo = history::before_write(context, &real, ChangeKind::EDITED).undo;
    let written = write_in_place(context, &real, offset, compression)?;
    check_size(raw_size, written).map_err(|error| error.hint("The chunk was written all the same"))?;
    Ok(ChunkWritten { path, offset, written, total_so_far: offset + written, undo })
}

/// Adds the stream to a file that exists and is claimed. Its earlier bytes are not touched, however large it is.
pub(super) fn append(context: &mut Context<'_>, request: Write, real: &Path, info: &FileInfo) -> Result<Written> {
    check_writable(real, info)?;
    let os = context.os;
    // Check for room first, since what has been appended cannot safely be cut off again.
    if let Some(size) = request.raw_size
        && let Ok(space) = os.disk_space(&real.root())
        && lacks_room(real, space, size)
    {
        return Err(DosError::DISK_FULL.while_trying("append to", real));
    }

    let undo = history::before_write(context, real, ChangeKind::EDITED).undo;
    let added = write_in_place(context, real, info.size, request.compression).map_err(|mut error| {
        if error.code == ErrorCode::INTERRUPTED {
            return Error::may_have_run(&format!("the link broke, and {real} may have some of the data"));
        }
        if let Some(added @ 1..) = os.examine(real).ok().and_then(|now| now.size.checked_sub(info.size)) {
            let can = if undo.0.undoable { "can" } else { "cannot" };
            error.message += &format!("; {added} bytes were appended before that, which {can} be undone");
        }
        error
    })?;
    files::flush(context.os, real)?;
    check_size(request.raw_size, added).map_err(|error| error.hint("It was appended all the same"))?;
    Ok(Written {
        version: version::token_if(context, real, request.if_version.is_some()),
        path: request.path,
        size: info.size + added,
        protection: protection::letters(info.protection),
        undo,
    })
}

/// Writes the stream at an offset of a file that is claimed, and returns its length.
pub fn write_in_place(context: &mut Context<'_>, real: &Path, offset: u64, compression: Compression) -> Result<u64> {
    context.lock_files(LockAccess::InPlace, Vec::from([real.clone()]))?;
    let mut file = files::capacity::open(context.os, real, FileOpenMode::Existing).or_cannot("write", real)?;
    file.seek(offset).or_cannot("write", real)?;
    let written = receive(context, compression, |bytes| file.write(bytes).or_cannot("write", real))?;
    file.close().or_cannot("write", real)?;
    Ok(written)
}

/// Whether `size` more bytes cannot fit on the volume. Never for `RAM:`, which grows as needed but may report being
/// full.
fn lacks_room(real: &Path, space: DiskSpace, size: u64) -> bool {
    size > space.free + LARGEST_BLOCK && !real.is_within(&Path::from_bytes(b"RAM:"))
}

/// Refuses a write that is sure to fail, before it is recorded in the history.
fn check_writable(real: &Path, info: &FileInfo) -> Result<()> {
    if info.is_drawer() {
        return Err(DosError::OBJECT_WRONG_TYPE.while_trying("write", real));
    }
    if info.protection & EXDF_NO_WRITE != 0 {
        return Err(DosError::WRITE_PROTECTED.while_trying("write", real));
    }
    Ok(())
}
