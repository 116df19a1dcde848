//! `fs.read` and `fs.hash`: streaming a file's bytes, and hashing them.

use alloc::format;

use protocol::link::MAX_CHUNK;
use protocol::messages::fs::{Hash, Hashed, Read, ReadRange};
use protocol::{Error, ErrorCode, Result};

use crate::base::dos_error::Explain;
use crate::base::limits;
use crate::base::path::Path;
use crate::platform::{File, FileOpenMode};
use crate::runtime::files::fill;
use crate::runtime::worker::Context;
use crate::services::fs::access::{self, PathTarget};
use crate::services::fs::blocks::BlockReader;
use crate::services::fs::version::FileVersion;

pub fn read(context: &mut Context<'_>, request: Read) -> Result<ReadRange> {
    context.need_memory(limits::TRANSFER_BUDGET)?;
    let os = context.os;
    let offset = request.offset.unwrap_or(0);
    let path = match access::place(context, "path", &request.path)? {
        PathTarget::Disk(path) => {
            let real = access::admit_settled(context, &path)?;
            context.lock_for_reading(&[real])?;
            path
        }
        PathTarget::Handler(path) => {
            let length = request.length.or(request.max_bytes).unwrap_or(u64::MAX);
            let mut file = os.open(&path, FileOpenMode::Existing).or_cannot("open", &path)?;
            let size = stream(context, &mut *file, &path, length, None)?;
            return Ok(ReadRange { path: request.path, size, total_size: size, offset: 0 });
        }
    };

    let mut file = os.open(&path, FileOpenMode::Existing).or_cannot("read", &path)?;
    let total_size = file.size().or_cannot("measure", &path)?;
    let length = total_size.saturating_sub(offset).min(request.length.unwrap_or(u64::MAX));
    if let Some(max_bytes) = request.max_bytes.filter(|max_bytes| length > *max_bytes) {
        let message = format!("That is {length} bytes of {path}, and this call returns at most {max_bytes}");
        let hint = "Read it with fs_read_text, fetch it with fs_download, or ask for a range with offset and length";
        return Err(Error::invalid("length", message).hint(hint));
    }

    // Seeking past the end fails.
    if length > 0 {
        file.seek(offset).or_cannot("read", &path)?;
    }
    // No write can come between the bytes of one DOS call, so only a longer read has to check for changes.
    let version = if length > MAX_CHUNK as u64 { Some(FileVersion::of(os, &mut *file, &path, offset)?) } else { None };
    let size = stream(context, &mut *file, &path, length, version)?;
    Ok(ReadRange { path: request.path, size, total_size, offset })
}

/// Sends at most `length` bytes as the call's stream, and returns how many there were. If the file no longer has
/// `version` at the end, it fails instead of sending the last chunk.
fn stream(
    context: &mut Context<'_>,
    file: &mut dyn File,
    path: &Path,
    length: u64,
    mut version: Option<FileVersion>,
) -> Result<u64> {
    let mut sent = 0;
    loop {
        let mut chunk = context.blank_chunk(length - sent)?;
        let count = fill(file, chunk.data_mut()).or_cannot("read", path)?;
        sent += count as u64;
        let last = sent == length || count < chunk.data().len();
        if let Some(version) = &mut version {
            version.note(&chunk.data()[..count]);
            if last {
                version.confirm(file, path)?;
            }
        }
        chunk.truncate(count);
        chunk.last = last;
        context.send_chunk(chunk)?;
        if last {
            return Ok(sent);
        }
        context.checkpoint(sent, Some(length))?;
    }
}

pub fn hash(context: &mut Context<'_>, request: Hash) -> Result<Hashed> {
    let algo = request.algo.to_ascii_lowercase();
    if algo != "sha256" && algo != "xxh64" {
        let message = format!("This daemon has no hash called {:?}", request.algo);
        return Err(Error::new(ErrorCode::NOT_CAPABLE, message).hint("Use sha256 or xxh64"));
    }
    let path = access::admit_to_read(context, "path", &request.path)?;
    let blocks = match request.length {
        // A prefix may be hashed while the file is written: the start of a log stays the same while it grows.
        Some(length) => BlockReader::open(context.os, &path, length)?,
        None => BlockReader::open_one_version(context.os, &path)?,
    };
    let (hash, size) = if algo == "sha256" {
        blocks.sha256(context)?
    } else {
        let (hash, size) = blocks.xxh64(context)?;
        (format!("{hash:016x}"), size)
    };
    Ok(Hashed { path: request.path, algo, hash, size })
}
