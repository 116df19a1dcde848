//! Writing a call's stream to a file.

use alloc::boxed::Box;
use alloc::format;
use alloc::string::ToString;
use alloc::vec::Vec;

use miniz_oxide::inflate::stream::{InflateState, inflate};
use miniz_oxide::{DataFormat, MZError, MZFlush, MZStatus};
use protocol::amiga::charset::Charset;
use protocol::amiga::protection::{self, EXDF_NO_EXECUTE};
use protocol::link::MAX_CHUNK;
use protocol::messages::fs::{
    ChangeKind, Compression, GetPartial, Partial, Patch, Prefix, Put, Undoable, Write, Written,
};
use protocol::{Error, ErrorCode, Result};

use super::appending::append;
use super::make_parents;
use crate::base::dos_error::{DosError, Explain};
use crate::base::path::Path;
use crate::base::{charset, limits, unix_habits};
use crate::platform::{File, FileOpenMode, Files};
use crate::runtime::files;
use crate::runtime::files::replace::{FileAttributes, Neighbours, Replacement};
use crate::runtime::worker::Context;
use crate::services::fs::access::{self, PathTarget};
use crate::services::fs::blocks::BlockReader;
use crate::services::fs::tree::check_xxh64;
use crate::services::fs::{history, version};

/// The bytes written between flushes. A power cut loses at most this much of an upload that could be resumed.
const FLUSH_INTERVAL: u64 = 16 << 20;

pub fn write(context: &mut Context<'_>, request: Write) -> Result<Written> {
    context.need_memory(limits::TRANSFER_BUDGET)?;
    let os = context.os;
    let path = match access::place(context, "path", &request.path)? {
        PathTarget::Disk(path) => path,
        PathTarget::Handler(path) => return write_to_handler(context, request, &path),
    };
    let xxh64 = request.xxh64.as_deref().map(parse_xxh64).transpose()?;
    if request.append {
        if request.resume.is_some() || request.sha256.is_some() || xxh64.is_some() {
            return Err(Error::invalid("append", "`append` cannot be combined with `resume`, `sha256` or `xxh64`"));
        }
        let real = access::admit_settled(context, &path)?;
        context.claim(&real)?;
        if let Some(info) = os.examine(&real).found().or_cannot("write", &path)? {
            version::require(context, &real, request.if_version.as_deref())?;
            return append(context, request, &real, &info);
        }
    }
    replace(context, request, &path, ReplaceOptions { xxh64, ..ReplaceOptions::default() })
}

fn parse_xxh64(hex: &str) -> Result<u64> {
    u64::from_str_radix(hex, 16).map_err(|_| Error::invalid("xxh64", "An xxHash64 is 16 hexadecimal digits"))
}

/// Writes the stream straight to a handler such as `SER:`.
fn write_to_handler(context: &mut Context<'_>, request: Write, path: &Path) -> Result<Written> {
    if request.sha256.is_some() || request.xxh64.is_some() {
        let message = format!("What is written to {path} cannot be read back");
        return Err(Error::invalid("path", message).hint("Leave out `verify`, `sha256` and `xxh64`"));
    }
    let os = context.os;
    let mut file = os.open(path, FileOpenMode::New).or_cannot("open", path)?;
    let size = receive(context, request.compression, |bytes| file.write(bytes).or_cannot("write", path));
    let size = size.map_err(|error| match error.code {
        ErrorCode::INTERRUPTED => Error::may_have_run(&format!("the link broke, and {path} has some of the data")),
        _ => error,
    })?;
    file.close().or_cannot("write", path)?;
    let undo = Undoable::no("it went to a handler");
    Ok(Written { path: request.path, size, undo, ..Written::default() })
}

/// What `put` and `patch` ask for beyond a plain write.
#[derive(Default)]
struct ReplaceOptions {
    /// The hash that the new content must read back with.
    xxh64: Option<u64>,
    /// The attributes for the new file. Without them it inherits those of the old one.
    attributes: Option<FileAttributes>,
    /// Whether to overrule the old file's protection.
    force: bool,
    /// The length of the new content, if the stream is a patch.
    patched_size: Option<u64>,
}

pub fn put(context: &mut Context<'_>, request: Put) -> Result<Written> {
    context.need_memory(limits::TRANSFER_BUDGET)?;
    let Put { path: spelling, size, xxh64, bits, date, mut comment, resume, force } = request;
    // A peer that pushes on a ticket sends the comment's bytes as Latin-1.
    if context.key().is_some_and(|key| key.only_file.is_some()) {
        comment = Charset::LATIN_1.as_read_by(&charset::current(), &comment);
    }
    let attributes = Some(FileAttributes::from_wire(bits, date.as_ref(), &comment)?);
    let path = access::on_disk(context.os, "path", &spelling)?;
    let write = Write { path: spelling, raw_size: Some(size), resume, ..Write::default() };
    replace(context, write, &path, ReplaceOptions { xxh64: Some(xxh64), attributes, force, patched_size: None })
}

pub fn patch(context: &mut Context<'_>, request: Patch) -> Result<Written> {
    let Patch { path: spelling, size, xxh64, resume, attributes, force, sha256 } = request;
    let attributes = attributes
        .map(|given| FileAttributes::from_wire(given.bits, given.date.as_ref(), &given.comment))
        .transpose()?;
    let path = access::on_disk(context.os, "path", &spelling)?;
    let write = Write { path: spelling, raw_size: Some(size), resume, sha256, ..Write::default() };
    replace(context, write, &path, ReplaceOptions { xxh64: Some(xxh64), attributes, force, patched_size: Some(size) })
}

/// The old file's attributes, made executable if the new content is a program.
fn inherited_attributes(files: &dyn Files, replacement: &Replacement<'_>) -> FileAttributes {
    let mut attributes = replacement.inherited();
    if attributes.protection & EXDF_NO_EXECUTE != 0 && is_program(files, replacement.new_path()) {
        attributes.protection &= !EXDF_NO_EXECUTE;
    }
    attributes
}

/// Receives the new content beside the old, checks it, and swaps it in.
fn replace(context: &mut Context<'_>, request: Write, path: &Path, options: ReplaceOptions) -> Result<Written> {
    let os = context.os;
    let real = access::claim_file(context, path, &request.path)?;
    version::require(context, &real, request.if_version.as_deref())?;
    if let Some((drawer, _)) = real.split().filter(|_| request.parents) {
        make_parents(os, &drawer)?;
    }

    let mut replacement = Replacement::begin_with(os, &real, options.force)?;
    if let Some(size) = request.raw_size.filter(|size| *size > MAX_CHUNK as u64) {
        if os.largest_file(&real.root()).is_some_and(|largest| size > largest) {
            return Err(DosError::OBJECT_TOO_LARGE.while_trying("write", path));
        }
        history::make_room_for(context, &real, size);
    }

    let received =
        write_new_content(context, &request, path, &real, &mut replacement, options.patched_size).and_then(|size| {
            check_size(request.raw_size, size)?;
            check_hashes(context, &replacement, options.xxh64, request.sha256.as_deref())?;
            Ok(size)
        });
    let size = match received {
        Ok(size) => size,
        Err(error) => return Err(abandon(replacement, error, &request.path)),
    };

    // Only a mirror or a peer sends attributes, and their many files would crowd all else out of the history.
    let is_bulk = options.attributes.is_some();
    let attributes = options.attributes.unwrap_or_else(|| inherited_attributes(os, &replacement));
    let undo = if is_bulk {
        context.begin_swap();
        replacement.commit(&attributes)?;
        Undoable::no("it is part of a copy")
    } else {
        history::commit(context, replacement, &attributes, ChangeKind::REPLACED)?
    };
    let version = version::token_if(context, &real, request.if_version.is_some());
    Ok(Written { path: request.path, size, protection: protection::letters(attributes.protection), undo, version })
}

/// Reads the new content back, once for each hash that is given.
fn check_hashes(
    context: &mut Context<'_>,
    replacement: &Replacement<'_>,
    xxh64: Option<u64>,
    sha256: Option<&str>,
) -> Result<()> {
    if let Some(expected) = xxh64 {
        check_xxh64(context, replacement, expected)?;
    }
    if let Some(expected) = sha256 {
        let blocks = BlockReader::open(context.os, replacement.new_path(), u64::MAX)?;
        if !blocks.sha256(context)?.0.eq_ignore_ascii_case(expected) {
            return Err(replacement.mismatch());
        }
    }
    Ok(())
}

/// Ends a replacement that has failed, and adds a hint to its error. After a broken link, the data received so far is
/// kept for resuming.
fn abandon(replacement: Replacement<'_>, error: Error, path: &str) -> Error {
    if error.code == ErrorCode::NOT_FOUND && error.dos_error.is_some_and(|code| DosError(code).is_not_found()) {
        let hint = unix_habits::path_hint(path)
            .unwrap_or("Make its drawer with fs_makedir, or use fs_write with parents: true");
        return error.hint(hint);
    }
    if error.code != ErrorCode::INTERRUPTED {
        return error;
    }
    replacement.suspend();
    error.about(path).hint("The file is unchanged. Repeat the call, or resume the upload")
}

/// Writes and closes the new content, and returns its length. `real` is the file's real path, and errors name `path`.
fn write_new_content<'a>(
    context: &mut Context<'a>,
    request: &Write,
    path: &Path,
    real: &Path,
    replacement: &mut Replacement<'a>,
    patched_size: Option<u64>,
) -> Result<u64> {
    let os = context.os;
    let mut size = request.resume.as_ref().map_or(0, |prefix| prefix.size);
    let mut file = match &request.resume {
        Some(prefix) => resume(context, prefix, real, replacement)?,
        None => replacement.create()?,
    };

    let room = patched_size.map(|whole| whole.saturating_sub(size));
    let mut store = |bytes: &[u8]| {
        size += bytes.len() as u64;
        // Note a large partial file, so that it is cleared away after a crash.
        if size > MAX_CHUNK as u64 {
            replacement.note();
        }
        file.write(bytes).or_cannot("write", path)?;
        if size % FLUSH_INTERVAL < bytes.len() as u64 {
            files::flush(os, real)?;
        }
        Ok(())
    };
    match room {
        Some(room) => super::deltas::apply(context, real, room, &mut store)?,
        None => receive(context, request.compression, store).map(drop)?,
    }
    file.close().or_cannot("write", path)?;
    Ok(size)
}

/// Opens the new content for writing after `prefix`, once the data on the Amiga has been checked against it.
fn resume<'a>(
    context: &mut Context<'a>,
    prefix: &Prefix,
    real: &Path,
    replacement: &mut Replacement<'a>,
) -> Result<Box<dyn File + 'a>> {
    let (source, size) = resumable_file(context.os, real)?;
    if size != prefix.size
        || !BlockReader::open(context.os, &source, size)?.sha256(context)?.0.eq_ignore_ascii_case(&prefix.sha256)
    {
        let message = format!("What the Amiga has of {real} is not the start of this content");
        return Err(Error::new(ErrorCode::MISMATCH, message).about(real.to_string()).hint("Send it from the start"));
    }
    replacement.note();
    // Without a partial file, the prefix is the old file itself, and has to be copied first.
    if source == *real {
        let mut file = replacement.create()?;
        BlockReader::open(context.os, real, size)?
            .for_each(context, &mut |block| file.write(block).or_cannot("write", real))?;
        return Ok(file);
    }
    let mut file = files::capacity::open(context.os, &source, FileOpenMode::Existing).or_cannot("resume", real)?;
    file.seek(size).or_cannot("resume", real)?;
    Ok(file)
}

/// The file that a write to `real` could continue, and its length: a partial one, or else the file itself.
fn resumable_file(files: &dyn Files, real: &Path) -> Result<(Path, u64)> {
    let partial = Neighbours::of(real).or_cannot("resume", real)?.new;
    let is_no_link = files.real_path(&partial).is_ok_and(|found| found.is_same(&partial));
    let path = if is_no_link { partial } else { real.clone() };
    let size = files.examine(&path).found().or_cannot("resume", real)?.map_or(0, |info| info.size);
    Ok((path, size))
}

pub fn partial(context: &mut Context<'_>, request: GetPartial) -> Result<Partial> {
    let real = access::admit(context.os, "path", &request.path)?;
    // An interrupted write may still be storing its last chunks.
    context.claim(&real)?;
    Ok(Partial { size: resumable_file(context.os, &real)?.1 })
}

/// Fails if the caller announced a size, and `size` differs from it.
pub(super) fn check_size(expected: Option<u64>, size: u64) -> Result<()> {
    let Some(expected) = expected.filter(|expected| *expected != size) else { return Ok(()) };
    let message = format!("The content has {size} bytes, and {expected} were announced");
    Err(Error::new(ErrorCode::MISMATCH, message).about("raw_size").hint("The file is unchanged; send it again"))
}

fn is_program(files: &dyn Files, path: &Path) -> bool {
    files::read_range(files, path, 0, 4).is_ok_and(|(start, _)| protection::is_program(&start))
}

/// Passes the call's whole stream to `store`, decompressed, and returns its length.
pub(super) fn receive(
    context: &mut Context<'_>,
    compression: Compression,
    mut store: impl FnMut(&[u8]) -> Result<()>,
) -> Result<u64> {
    let mut zlib = match compression {
        Compression::NONE => None,
        Compression::ZLIB => Some(ZlibDecoder::new()?),
        _ => return Err(Error::invalid("compression", "This daemon knows only the compressions none and zlib")),
    };
    let mut size = 0;
    loop {
        let chunk = context.receive_chunk()?;
        // The file may be in RAM:, so stop before memory runs out.
        context.need_memory(0)?;
        match &mut zlib {
            Some(zlib) => size = zlib.decompress(chunk.data(), chunk.last, &mut store)?,
            None if chunk.data().is_empty() => {}
            None => {
                store(chunk.data())?;
                size += chunk.data().len() as u64;
            }
        }
        if chunk.last {
            return Ok(size);
        }
    }
}

/// Decompresses a zlib stream that arrives in chunks.
struct ZlibDecoder {
    state: Box<InflateState>,
    /// The output buffer.
    block: Vec<u8>,
    size: u64,
    ended: bool,
}

impl ZlibDecoder {
    fn new() -> Result<Self> {
        Ok(Self {
            state: InflateState::new_boxed(DataFormat::Zlib),
            block: files::buffer(MAX_CHUNK)?,
            size: 0,
            ended: false,
        })
    }

    /// Decompresses one chunk into `store`. Returns the length of all output so far.
    fn decompress(
        &mut self,
        mut compressed: &[u8],
        last: bool,
        store: &mut impl FnMut(&[u8]) -> Result<()>,
    ) -> Result<u64> {
        let refuse = |problem: &str| Err(Error::invalid("content_b64", format!("The zlib content {problem}")));
        while !self.ended {
            let step = inflate(&mut self.state, compressed, &mut self.block, MZFlush::None);
            compressed = &compressed[step.bytes_consumed..];
            self.size += step.bytes_written as u64;
            if self.size > limits::DECOMPRESSED_CONTENT {
                return refuse(&format!("unpacks to more than {} bytes; use fs_upload", limits::DECOMPRESSED_CONTENT));
            }
            match step.status {
                Ok(status) => self.ended = status == MZStatus::StreamEnd,
                Err(MZError::Buf) => {}
                Err(_) => return refuse("is damaged, or is not a zlib stream"),
            }
            if step.bytes_written > 0 {
                store(&self.block[..step.bytes_written])?;
            } else if step.bytes_consumed == 0 {
                break;
            }
        }
        match (self.ended, compressed.is_empty()) {
            (true, false) => refuse("goes on after its end"),
            (false, _) if last => refuse("is cut short"),
            _ => Ok(self.size),
        }
    }
}
